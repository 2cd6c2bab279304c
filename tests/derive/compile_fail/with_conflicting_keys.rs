use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Lobby {
    #[rep(opaque, with = codec)]
    host: u32,
    #[rep(with = codec, post_add)]
    guests: Vec<u32>,
}

fn main() {}
