//! Times the stages of a tick.

use std::fmt;
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Stage(Vec<Duration>);

impl Stage {
    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = work();
        self.0.push(start.elapsed());
        outcome
    }

    fn median_micros(&self) -> f64 {
        let mut times = self.0.clone();
        times.sort_unstable();
        times.get(times.len() / 2).map_or(f64::NAN, |time| time.as_secs_f64() * 1e6)
    }
}

#[derive(Default)]
pub struct Timings {
    pub systems: Stage,
    pub copy_in: Stage,
    pub tick: Stage,
    pub receive: Stage,
    pub copy_out: Stage,
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:<28}{:>10}", "median for a tick", "µs")?;
        writeln!(f, "{:<28}{:>10.1}", "server  the game's systems", self.systems.median_micros())?;
        for (side, library, call, copying, name) in [
            ("server", &self.tick, "Server::tick", &self.copy_in, "copying in"),
            ("client", &self.receive, "Client::receive", &self.copy_out, "copying out"),
        ] {
            let (library, copying) = (library.median_micros(), copying.median_micros());
            let share = 100.0 * copying / library;
            writeln!(f, "{side}  {call:<20}{library:>10.1}")?;
            writeln!(f, "{side}  {name:<20}{copying:>10.1}  {share:.0}% of {call}")?;
        }
        Ok(())
    }
}
