//! How many bytes a connection may be sent now.

use std::collections::VecDeque;
use std::time::Duration;

use crate::base::error::Error;
use crate::base::limits::MIN_PACKET_SIZE;

const WINDOW: Duration = Duration::from_secs(1);

/// Credit spreads the bytes evenly over ticks, and a record of the last second keeps every second
/// within the game's rate, whatever credit was saved. The transport's rate only earns credit, or each
/// cut in it would be followed by a silence.
#[derive(Default)]
pub(crate) struct Budget {
    /// What the game and the transport allow, in bytes per second.
    pub game: Option<u32>,
    pub transport: Option<u32>,
    credit: f64,
    last_tick: Option<Duration>,
    /// What was sent in the last second, merged by the millisecond.
    recent: VecDeque<(Duration, usize)>,
    recent_bytes: usize,
    /// By how many bytes the stream is ahead of the other updates, since it last had none.
    pub stream_lead: isize,
}

impl Budget {
    /// The smallest packet and a second's keep-alives fit in it.
    const MIN_BYTES_PER_SECOND: u32 = 300;

    pub fn check_rate(bytes_per_second: u32) -> Result<(), Error> {
        let (min, max) = (Self::MIN_BYTES_PER_SECOND.into(), u32::MAX.into());
        Error::check_range("the bytes per second", bytes_per_second.into(), min, max)
    }

    fn bytes_per_second(&self) -> u32 {
        self.game.unwrap_or(u32::MAX).min(self.transport.unwrap_or(u32::MAX))
    }

    /// The largest packet for which credit can be saved while others are still in the window.
    pub fn packet_size(&self, largest: usize) -> usize {
        (self.bytes_per_second() as usize / 4).clamp(MIN_PACKET_SIZE, largest)
    }

    /// Starts a tick, and returns the bytes that it may send.
    pub fn allowance(&mut self, now: Duration, packet_size: usize) -> usize {
        let elapsed = self.last_tick.replace(now).map(|last| now.saturating_sub(last));
        let earned =
            f64::from(self.bytes_per_second()) * elapsed.unwrap_or(WINDOW / 30).as_secs_f64();
        self.credit = self.credit.min(packet_size as f64) + earned;
        let is_old = |sent: &mut (Duration, usize)| now.saturating_sub(sent.0) > WINDOW;
        while let Some((_, bytes)) = self.recent.pop_front_if(is_old) {
            self.recent_bytes -= bytes;
        }
        (self.credit as usize)
            .min((self.game.unwrap_or(u32::MAX) as usize).saturating_sub(self.recent_bytes))
    }

    pub fn spend(&mut self, now: Duration, bytes: usize) {
        self.credit -= bytes as f64;
        self.recent_bytes += bytes;
        match self.recent.back_mut() {
            Some(last) if now.as_millis() <= last.0.as_millis() => {
                *last = (last.0.max(now), last.1 + bytes);
            }
            _ => self.recent.push_back((now, bytes)),
        }
    }
}
