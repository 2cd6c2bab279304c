use std::time::{Duration, Instant};

use coins::*;
use replicate_runtime::prelude::*;
use replicate_runtime::quic::{Identity, Listener};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:4433".into());
    let identity = Identity::self_signed()?;
    let mut listener = Listener::bind(address, &identity)?;
    println!("cargo run --bin client {} {} A", listener.local_addr(), identity.fingerprint());

    let (mut server, start) = (Server::new(schema()), Instant::now());
    scatter_coins(&mut server)?;
    // Once the coins are gone, it goes on until every client has heard.
    while server.iter::<Coin>().next().is_some() || !server.is_settled() {
        while let Some(request) = listener.poll_join() {
            if let &[letter @ b'A'..=b'Z'] = request.token() {
                let connection = listener.accept(&mut server, request)?;
                add_player(&mut server, connection, letter.into())?;
            } else {
                request.reject("choose a letter from A to Z");
            }
        }
        listener.receive(start.elapsed(), &mut server);
        update(&mut server)?;
        listener.tick(start.elapsed(), &mut server);
        std::thread::sleep(Duration::from_secs(1) / 30);
    }

    let richest = server.iter::<Player>().max_by_key(|(_, player)| player.purse);
    let result = richest.map_or("nobody wins".into(), |(_, it)| format!("{} wins", it.letter));
    listener.shutdown(&mut server, &result);
    Ok(())
}
