//! A small game on replicate: two teams of predicted players, on two maps. See `docs/arena.md`.
//!
//! ```text
//! cargo run --release --example arena
//! cargo run --release --example arena -- serve
//! cargo run --release --example arena --features window -- play
//! cargo run --release --example arena --features web -- web
//! ```
//!
//! Start with the crate `examples/arena-client`, which declares what travels and has the step that both
//! sides run. Here, `game` is the server's side, and `bot` and `window` are clients.
//!
//! The exit status is 1 for a wrong view or any other failure, and 2 for a bad flag.

mod bot;
mod check;
mod game;
mod net;
mod options;
#[cfg(any(test, feature = "window"))]
mod simulated;
#[cfg(test)]
mod tests;
mod ticker;
#[cfg(feature = "web")]
mod web;
#[cfg(feature = "window")]
mod window;

use std::io::{self, Write};
use std::process::ExitCode;

use arena_client::{Result, calls, feed, maps, objects, pilot, simulate, visitor};
use clap::Parser;

use crate::options::{Mode, Options};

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
        Some(Mode::Serve(options)) => net::serve::run(&options, out, |_, _, _| Ok(())),
        #[cfg(feature = "web")]
        Some(Mode::Web(options)) => web::run(&options, out),
        #[cfg(not(feature = "web"))]
        Some(Mode::Web(_)) => Err("this build has no page: add `--features web`".into()),
        Some(Mode::Join(options)) => net::join::run(&options, out),
        #[cfg(feature = "window")]
        Some(Mode::Play(options)) => window::run(options),
        #[cfg(not(feature = "window"))]
        Some(Mode::Play(_)) => Err("this build has no window: add `--features window`".into()),
    }
}
