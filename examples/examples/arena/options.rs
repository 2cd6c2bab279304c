//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedI64ValueParser;
use clap::{Args, Parser, Subcommand, value_parser};
use replicate_runtime::quic::Fingerprint;

use crate::bot;
use crate::visitor::parse_name;

/// A small game on replicate. Without a command, a server and bots play it over QUIC on loopback,
/// and the bots' views are checked against the server's truth.
#[derive(Debug, Parser)]
#[command(name = "arena", args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    pub mode: Option<Mode>,
    #[command(flatten)]
    pub demo: Demo,
}

#[derive(Debug, Subcommand)]
pub enum Mode {
    /// Run a server, and print the command that joins it
    Serve(Serve),
    /// Join a server as a bot, and print what its client learns
    Join(Join),
    /// Play in a window, on a server or over a simulated link (needs `--features window`)
    Play(Play),
    /// Run a server, and build and serve a page that joins it (needs `--features web`)
    Web(Web),
}

#[derive(Debug, Args)]
pub struct Demo {
    /// How long the bots play, without the pauses for checks
    #[arg(long, default_value_t = 6, value_parser = value_parser!(u32).range(1..=60))]
    pub seconds: u32,
    /// How many bots play
    #[arg(long, default_value_t = 6, value_parser = bots_from(2))]
    pub bots: u8,
    /// Decides where things appear, and where the bots go
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

#[derive(Debug, Args)]
pub struct Serve {
    /// Where to listen. Port 0 takes a free one, and 0.0.0.0 lets other machines in
    #[arg(long, default_value = "127.0.0.1:0", value_name = "HOST:PORT")]
    pub bind: String,
    /// What a client must present to join [default: a random one]
    #[arg(long, value_parser = parse_token)]
    pub token: Option<String>,
    /// A file for the certificate and key, made if missing, so that the fingerprint lasts
    #[arg(long, value_name = "FILE")]
    pub identity: Option<PathBuf>,
    /// How many bots play in the server's own process
    #[arg(long, default_value_t = 4, value_parser = bots_from(0))]
    pub bots: u8,
    /// Stop after this long, and print the profile [default: run until killed]
    #[arg(long, value_parser = parse_seconds)]
    pub seconds: Option<Duration>,
    /// Decides where things appear, and where the bots go
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

#[derive(Debug, Args)]
pub struct Web {
    /// The page's port on loopback. 0 takes a free one
    #[arg(long, default_value_t = 0)]
    pub port: u16,
    #[command(flatten)]
    pub serve: Serve,
}

#[derive(Debug, Args)]
pub struct Join {
    /// The server's host and port
    pub address: String,
    /// The fingerprint of the server's certificate
    pub fingerprint: Fingerprint,
    /// The server's token
    #[arg(long, value_parser = parse_token)]
    pub token: String,
    /// The player's name
    #[arg(long, default_value = "Guest", value_parser = parse_name)]
    pub name: String,
    /// Watch a player, and have none
    #[arg(long)]
    pub spectate: bool,
    /// Leave after this long [default: play until the server stops]
    #[arg(long, value_parser = parse_seconds)]
    pub seconds: Option<Duration>,
    /// Decides where the bot goes
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

#[derive(Debug, Args)]
pub struct Play {
    /// A server's host and port [default: play over a simulated link]
    #[arg(requires_all = ["fingerprint", "token"], conflicts_with = "bots")]
    pub address: Option<String>,
    /// The fingerprint of that server's certificate
    pub fingerprint: Option<Fingerprint>,
    /// That server's token
    #[arg(long, value_parser = parse_token, requires = "address")]
    pub token: Option<String>,
    /// The player's name
    #[arg(long, default_value = "Hero", value_parser = parse_name)]
    pub name: String,
    /// How many bots play with and against you
    #[arg(long, default_value_t = 5, value_parser = bots_from(0))]
    pub bots: u8,
    /// Close after this long [default: stay open]
    #[arg(long, value_parser = parse_seconds)]
    pub seconds: Option<Duration>,
    /// Decides where things appear, where the bots go, and the link's faults
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

fn bots_from(least: i64) -> RangedI64ValueParser<u8> {
    value_parser!(u8).range(least..=bot::NAMES.len() as i64)
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a number of seconds above 0")
}

/// A token is printed in a command, so it must need no quoting.
fn parse_token(text: &str) -> Result<String, &'static str> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let is_valid = is_plain && (1..=256).contains(&text.len());
    is_valid.then(|| text.to_owned()).ok_or("expected 1 to 256 letters, digits, `-` and `_`")
}
