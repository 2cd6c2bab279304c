//! Replays recorded motion through the simulator, checks every client against the recording, and
//! prints what it cost.
//!
//! ```text
//! cargo run --release --example playback -- [FILE] [--loss 0.1] [--clients 3]
//! ```
//!
//! # Traces
//!
//! A trace is a CSV file with a header, sorted by tick. Without one, a generated scene is played.
//!
//! ```text
//! tick,id,x,y,z
//! 0,7,1.000,2.000,0.000
//! 1,7,1.040,2.000,0.000
//! 5,7,,,
//! ```
//!
//! Ticks and ids are whole numbers. An id's first row spawns it, later rows set its values, and a
//! row whose values are all empty despawns it. An *update* is a row with values, and an object has
//! at most one in a tick. Play starts at the first row's tick, and ticks without rows are stepped
//! too. The columns, in any order and case, decide the type:
//!
//! | Columns besides `tick,id` | Type | Precision | Rate |
//! |---|---|---|---|
//! | `x,y,z` | point | 0.001 | 25 Hz |
//! | those and `qx,qy,qz,qw,vx,vy,vz,wx,wy,wz` | body | 0.01, `quat_bits = 18` | 30 Hz |
//!
//! Commas, semicolons or tabs separate the fields, and numbers have a decimal point. Other columns,
//! empty rows and lines that start with `#` are skipped.
//!
//! # Flags
//!
//! | Flag | Meaning | Default |
//! |---|---|---|
//! | `--latency-ms` | The time that a packet takes, one way | 50 |
//! | `--jitter-ms` | The most that a packet is delayed beyond that | 0 |
//! | `--loss` | The chance that a packet is lost, in each direction | 0 |
//! | `--clients` | How many clients watch | 1 |
//! | `--seed` | Decides the links' faults | 1 |
//! | `--hz` | Ticks per second | the type's rate |
//!
//! # Results
//!
//! Bits per update are all the packet bytes sent to a client, with the handshake, headers,
//! keep-alives and lost packets, over the trace's updates. The exit status is 1 if a check fails,
//! and 2 for a bad file or flag.
//!
//! The first client also draws four frames a tick, from its newest values and from samples. Each
//! way's positions are compared with the trace's rows, joined by straight lines: at the constant
//! lag that suits it best, and at none. Objects at rest are left out.

mod check;
mod columns;
mod motion;
mod objects;
mod options;
mod read;
mod replay;
mod report;
mod scene;
mod trace;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::options::Options;

const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    let options = Options::parse();
    let trace = match &options.file {
        None => scene::generate(),
        Some(path) => match read::file(path) {
            Ok(trace) => trace,
            Err(error) => {
                eprintln!("error: {}: {error}", path.display());
                return ExitCode::from(BAD_INPUT);
            }
        },
    };
    let report = match replay::run(&trace, &options) {
        Ok(report) => report,
        Err(error) => {
            eprintln!("failed: {error}");
            return ExitCode::FAILURE;
        }
    };
    for warning in &report.warnings {
        eprintln!("warning: {warning}");
    }
    match write!(io::stdout(), "{report}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("error: cannot print the report: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
