use std::time::Duration;

use super::forecast::Forecast;
use crate::base::error::Error;

/// A client's settings for smoothing. [`Client::set_smoothing`](crate::Client::set_smoothing)
/// checks them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Smoothing {
    pub(super) margin: Duration,
    pub(super) max_delay: Duration,
    pub(super) forecast: Option<Forecast>,
}

impl Default for Smoothing {
    fn default() -> Self {
        Self {
            margin: Duration::from_millis(10),
            max_delay: Duration::from_secs(1),
            forecast: Some(Forecast::default()),
        }
    }
}

impl Smoothing {
    /// The delay that is added to what jitter and an object's update rate call for: up to a
    /// minute, and 10 ms unless set.
    pub fn margin(mut self, margin: Duration) -> Self {
        self.margin = margin;
        self
    }

    /// The most that a sample lags the arriving packets: up to a minute, and a second unless set.
    /// The server's [`history_ticks`](crate::ServerConfig::history_ticks) bound it too.
    pub fn max_delay(mut self, delay: Duration) -> Self {
        self.max_delay = delay;
        self
    }

    /// How the objects that replicate physics are forecast: by [`Forecast::default`] unless set.
    /// With `None` they are interpolated.
    pub fn forecast(mut self, forecast: Option<Forecast>) -> Self {
        self.forecast = forecast;
        self
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        Error::check_range("`margin` in seconds", self.margin.as_secs_f64(), 0.0, 60.0)?;
        Error::check_range("`max_delay` in seconds", self.max_delay.as_secs_f64(), 0.0, 60.0)?;
        self.forecast.as_ref().map_or(Ok(()), Forecast::check)
    }
}
