//! The game's settings for inputs and prediction, and the figures that it can read back.

use std::time::Duration;

use crate::base::error::Error;

/// A client's settings for inputs and prediction.
/// [`Client::set_prediction`](crate::Client::set_prediction) checks them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Prediction {
    pub(super) input_delay: u32,
    pub(super) redundancy: u32,
    pub(super) correction_time: Duration,
}

impl Default for Prediction {
    fn default() -> Self {
        Self { input_delay: 0, redundancy: 3, correction_time: Duration::from_millis(250) }
    }
}

impl Prediction {
    /// For how many ticks an input waits before this client acts on it: up to 60, and none unless
    /// set. Each tick of delay is one less that the client predicts, so its errors are smaller.
    pub fn input_delay(mut self, ticks: u32) -> Self {
        self.input_delay = ticks;
        self
    }

    /// In how many packets each input is sent: from 1 to 16, and 3 unless set. A press is sent until
    /// the server has it.
    pub fn redundancy(mut self, packets: u32) -> Self {
        self.redundancy = packets;
        self
    }

    /// How long samples take to absorb a correction: up to a second, and 250 ms unless set.
    pub fn correction_time(mut self, time: Duration) -> Self {
        self.correction_time = time;
        self
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        Error::check_range("`input_delay`", self.input_delay.into(), 0.0, 60.0)?;
        Error::check_range("`redundancy`", self.redundancy.into(), 1.0, 16.0)?;
        Error::check_range(
            "`correction_time` in seconds",
            self.correction_time.as_secs_f64(),
            0.0,
            1.0,
        )
    }
}

/// What prediction has done on a client's connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PredictionStats {
    /// The newest tick that has been predicted, or 0.
    pub tick: u64,
    /// The newest tick whose prediction has been compared with the server's state, or 0.
    pub confirmed_tick: u64,
    /// How often the two differed. An object whose prediction starts or stops is a difference too.
    pub rollbacks: u64,
    /// The ticks that those rollbacks have run again.
    pub replayed_ticks: u64,
}
