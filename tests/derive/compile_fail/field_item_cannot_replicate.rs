use replicate_runtime::Replicated;

struct Socket;

#[derive(Replicated)]
struct Player {
    #[rep(array_size = 4)]
    sockets: Vec<Socket>,
}

fn main() {}
