//! Holds many QUIC clients at 30 Hz on loopback, checks their views, and reports the server's times
//! and the memory of both sides. The clients run in a second process. With `--links`, it measures
//! what lossy and full links carry instead.

mod bare;
mod clients;
mod links;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../../tests/tests/quic/relay.rs"]
#[rustfmt::skip]
mod relay;
mod server;
mod usage;
mod world;

use std::process::ExitCode;
use std::time::{Duration, Instant};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const HERTZ: u64 = 30;
const FRAME: Duration = Duration::from_nanos(1_000_000_000 / HERTZ);
/// How long joining may take, and so may the last views' settling.
const PATIENCE: Duration = Duration::from_secs(30);
const USAGE: &str =
    "usage: quic-load [--clients 1..=2000] [--objects 10..=100000] [--seconds 10..=3600] | --links";

/// Sleeps between frames. It does not hurry to make up for a late one.
struct Metronome(Instant);

impl Metronome {
    fn wait(&mut self) {
        self.0 = (self.0 + FRAME).max(Instant::now());
        std::thread::sleep(self.0.saturating_duration_since(Instant::now()));
    }
}

fn run() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    if let ["--join", address, fingerprint, count, objects] = arguments[..] {
        return clients::run(
            address.parse()?,
            fingerprint.parse()?,
            count.parse()?,
            objects.parse()?,
        );
    }
    if arguments == ["--links"] {
        return links::run();
    }
    let (mut clients, mut objects, mut seconds) = (200, 300, 60);
    for option in arguments.chunks(2) {
        match (
            option[0],
            option.get(1).and_then(|value| value.parse().ok()),
        ) {
            ("--clients", Some(value @ 1..=2000)) => clients = value as usize,
            ("--objects", Some(value @ 10..=100_000)) => objects = value,
            ("--seconds", Some(value @ 10..=3600)) => seconds = value,
            _ => return Err(USAGE.into()),
        }
    }
    server::run(clients, objects, seconds)
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("quic-load: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
