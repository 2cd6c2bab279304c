//! The command line.

use std::path::PathBuf;

use clap::{Parser, value_parser};
use replicate_runtime::sim::Link;

/// Keeps a handshake, with latency and jitter both ways, inside the connection's time-out.
const MAX_DELAY_MS: i64 = 2000;

/// Replays a trace through the simulator, checks every client, and prints what it cost.
#[derive(Debug, Parser)]
#[command(name = "playback", allow_negative_numbers = true)]
pub struct Options {
    /// A CSV file with the columns tick,id,x,y,z and optionally qx,qy,qz,qw,vx,vy,vz,wx,wy,wz
    /// [default: a generated scene]
    pub file: Option<PathBuf>,
    /// The time that a packet takes, one way
    #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(0..=MAX_DELAY_MS))]
    pub latency_ms: u32,
    /// The most that a packet is delayed beyond that, at random
    #[arg(long, default_value_t = 0, value_parser = value_parser!(u32).range(0..=MAX_DELAY_MS))]
    pub jitter_ms: u32,
    /// The chance that a packet is lost in each direction, from 0 to below 1
    #[arg(long, default_value_t = 0.0, value_parser = parse_loss)]
    pub loss: f64,
    /// How many clients watch
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    pub clients: u32,
    /// Decides the links' faults
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Ticks per second [default: 25 for points, 30 for bodies]
    #[arg(long, value_parser = value_parser!(u32).range(1..=1000))]
    pub hz: Option<u32>,
}

impl Options {
    pub fn link(&self) -> Link {
        Link::default().latency_ms(self.latency_ms).jitter_ms(self.jitter_ms).loss(self.loss)
    }
}

fn parse_loss(text: &str) -> Result<f64, &'static str> {
    let chance = text.parse().ok().filter(|loss| (0.0..1.0).contains(loss));
    chance.ok_or("expected a chance from 0 to below 1, such as 0.1 for 10%")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_flags_are_refused_by_name() {
        for [flag, value] in [
            ["--loss", "1"],
            ["--loss", "-0.1"],
            ["--loss", "NaN"],
            ["--loss", "10%"],
            ["--hz", "0"],
            ["--clients", "0"],
            ["--latency-ms", "-1"],
            ["--jitter-ms", "60000"],
            ["--seed", "x"],
        ] {
            let error = Options::try_parse_from(["playback", flag, value]).unwrap_err();
            assert!(error.to_string().contains(flag), "{error}");
        }
    }
}
