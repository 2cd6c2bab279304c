//! A small game on replicate: two teams of predicted players, on two maps. See `docs/arena.md`.
//!
//! ```text
//! cargo run --release --example arena
//! cargo run --release --example arena -- serve
//! cargo run --release --example arena --features window -- play
//! ```
//!
//! Start with `objects` and `calls`, which declare what travels. Both sides run `simulate`. `game` is
//! the server's side, and `feed`, `pilot` and `bot` are a client's.
//!
//! The exit status is 1 for a wrong view or any other
//! failure, and 2 for a bad flag.

mod bot;
mod calls;
mod check;
mod feed;
mod game;
mod maps;
mod net;
mod objects;
mod options;
mod pilot;
mod simulate;
#[cfg(any(test, feature = "window"))]
mod simulated;
#[cfg(test)]
mod tests;
mod ticker;
#[cfg(feature = "window")]
mod window;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::options::{Mode, Options};

type Error = Box<dyn std::error::Error + Send + Sync>;
type Result<T = (), E = Error> = std::result::Result<T, E>;

fn main() -> ExitCode {
    match run(Options::parse(), &mut io::stdout()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: Options, out: &mut dyn Write) -> Result {
    match options.mode {
        None => net::demo::run(&options.demo, out),
        Some(Mode::Serve(options)) => net::serve::run(&options, out),
        Some(Mode::Join(options)) => net::join::run(&options, out),
        #[cfg(feature = "window")]
        Some(Mode::Play(options)) => window::run(options),
        #[cfg(not(feature = "window"))]
        Some(Mode::Play(_)) => Err("this build has no window: add `--features window`".into()),
    }
}
