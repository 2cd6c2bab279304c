//! Keeps a loop to the tick rate.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::game::TICK;

pub struct Pace {
    start: Instant,
    due: Duration,
}

impl Pace {
    pub fn start() -> Self {
        Self { start: Instant::now(), due: Duration::ZERO }
    }

    pub fn now(&self) -> Duration {
        self.start.elapsed()
    }

    /// Waits for the next tick and returns the time. After a stall it does not rush to catch up.
    pub fn wait(&mut self) -> Duration {
        sleep(self.due.saturating_sub(self.now()));
        let now = self.now();
        self.due = (self.due + TICK).max(now);
        now
    }
}
