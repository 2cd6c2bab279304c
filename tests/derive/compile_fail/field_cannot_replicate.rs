use replicate_runtime::Replicated;

struct Socket;

#[derive(Replicated)]
struct Player {
    socket: Socket,
}

fn main() {}
