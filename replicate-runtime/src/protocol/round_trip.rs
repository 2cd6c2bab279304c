//! A smoothed round-trip time, with the weights that TCP uses (RFC 6298).

use std::time::Duration;

#[derive(Clone, Copy)]
pub(crate) struct RoundTrip {
    pub smoothed: Duration,
    pub variation: Duration,
}

impl RoundTrip {
    /// The estimate that follows `last`. The caller caps `sample`, so that the sums cannot overflow.
    #[inline]
    pub fn after(last: Option<Self>, sample: Duration) -> Self {
        match last {
            None => Self { smoothed: sample, variation: sample / 4 },
            Some(Self { smoothed, variation }) => Self {
                smoothed: (smoothed * 7 + sample) / 8,
                variation: (variation * 3 + smoothed.abs_diff(sample)) / 4,
            },
        }
    }
}
