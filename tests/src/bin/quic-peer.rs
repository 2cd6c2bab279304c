//! A server or client for the QUIC tests to start and kill. It prints one line once it is playing,
//! and leaves cleanly when its input closes, or after two minutes.

use std::io::{Read, stdin};
use std::time::{Duration, Instant};
use std::{env, thread};

use replicate_runtime::quic::{Fingerprint, Identity, ListenerConfig, Trust};
use replicate_tests::network::{Host, Player, invited};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (start, input) = (Instant::now(), thread::spawn(|| stdin().read(&mut [0])));
    let goes_on = || {
        thread::sleep(Duration::from_secs(1) / 30);
        !input.is_finished() && start.elapsed() < Duration::from_secs(120)
    };
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["server", address, identity, limit] => {
            let config = ListenerConfig::default().max_connections(limit.parse()?);
            let mut host = Host::new(address, Identity::load_or_create(identity)?, config)?;
            println!("{} {}", host.listener.local_addr(), host.identity.fingerprint());
            while goes_on() {
                host.frame();
            }
            host.listener.shutdown(&mut host.server, "closing time");
        }
        ["client", address, trust] => {
            let trust = match trust {
                "system" => Trust::system()?,
                fingerprint => fingerprint.parse::<Fingerprint>()?.into(),
            };
            let mut player = Player::new(address, invited(trust).timeout(Duration::from_secs(4)));
            player.plays(|| {});
            println!("playing");
            while goes_on() {
                player.frame()?;
            }
        }
        _ => return Err("usage: server ADDRESS IDENTITY LIMIT, or client ADDRESS TRUST".into()),
    }
    Ok(())
}
