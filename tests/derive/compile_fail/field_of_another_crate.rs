use replicate_runtime::Replicated;

#[derive(Replicated)]
struct Lobby {
    host: std::net::Ipv4Addr,
}

fn main() {}
