use replicate_runtime::Rpc;

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Buy {
    #[rep(server)]
    price: u16,
}

fn main() {}
