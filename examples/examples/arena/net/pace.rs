//! Keeps a loop to its rate.

use std::thread::sleep;
use std::time::{Duration, Instant};

use replicate_runtime::prelude::*;

use crate::simulate::TICK_RATE;

pub struct Pace(Instant);

impl Pace {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn now(&self) -> Duration {
        self.0.elapsed()
    }

    /// Waits until the server's next tick is due, and returns the time.
    pub fn wait_for(&self, server: &Server) -> Duration {
        sleep(server.until_tick(self.now()));
        self.now()
    }

    /// The same for a bot's next frame, which need not be punctual.
    pub fn wait(&self) -> Duration {
        sleep(Duration::from_secs(1) / TICK_RATE);
        self.now()
    }
}
