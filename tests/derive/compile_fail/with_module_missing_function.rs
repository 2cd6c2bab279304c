use replicate_runtime::Replicated;

mod address {
    pub fn to_wire(address: &std::net::Ipv4Addr) -> [u8; 4] {
        address.octets()
    }
}

#[derive(Replicated)]
struct Lobby {
    #[rep(with = address)]
    host: std::net::Ipv4Addr,
}

fn main() {}
