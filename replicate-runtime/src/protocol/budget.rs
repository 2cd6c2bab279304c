//! How many bytes a connection may be sent now.

use std::collections::VecDeque;
use std::time::Duration;

use crate::base::error::Error;
use crate::base::limits::MIN_PACKET_SIZE;

const WINDOW: Duration = Duration::from_secs(1);

/// A connection's limit on bandwidth.
///
/// A token bucket, `credit`, spreads the bytes evenly over ticks. A record of the last second also
/// keeps every second within the game's rate, however much credit was saved. The transport's rate
/// only fills the bucket: if it limited the last second too, each cut in that rate would cause a
/// silence.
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
    /// How many more bytes the stream of large updates has been sent than the other updates, since
    /// the stream was last empty. The packer uses it to share the budget between the two.
    pub stream_lead: isize,
}

impl Budget {
    /// Enough for the smallest packet and one second's keep-alives.
    const MIN_BYTES_PER_SECOND: u32 = 300;

    pub fn check_rate(bytes_per_second: u32) -> Result<(), Error> {
        let (min, max) = (Self::MIN_BYTES_PER_SECOND.into(), u32::MAX.into());
        Error::check_range("the bytes per second", bytes_per_second.into(), min, max)
    }

    pub fn is_unlimited(&self) -> bool {
        self.game.is_none() && self.transport.is_none()
    }

    fn bytes_per_second(&self) -> u32 {
        self.game.unwrap_or(u32::MAX).min(self.transport.unwrap_or(u32::MAX))
    }

    /// The packet size to use. It is at most a quarter of a second's bytes, so that a whole packet
    /// can be saved up for while earlier ones still count against the last second.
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
        debug_assert!(self.recent_bytes == 0 || !self.recent.is_empty());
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

#[cfg(test)]
mod tests {
    use super::*;

    const TICK: Duration = Duration::from_millis(50);
    const PACKET: usize = 1000;

    /// Spends the whole allowance of each of these ticks.
    fn spend_all(budget: &mut Budget, ticks: std::ops::Range<u32>) -> Vec<usize> {
        let tick = |tick| {
            let bytes = budget.allowance(TICK * tick, PACKET);
            budget.spend(TICK * tick, bytes);
            bytes
        };
        ticks.map(tick).collect()
    }

    #[test]
    fn a_pause_saves_credit_but_no_second_passes_the_games_rate() {
        let mut budget = Budget { game: Some(10_000), ..Budget::default() };
        spend_all(&mut budget, 0..1);
        let sent = spend_all(&mut budget, 100..200);
        assert!(sent.windows(20).all(|second| second.iter().sum::<usize>() <= 10_000));
        assert!(sent.iter().sum::<usize>() >= 45_000);
    }

    #[test]
    fn idle_ticks_save_one_packet_at_most() {
        let mut budget = Budget { game: Some(10_000), ..Budget::default() };
        let last = (0..100).fold(0, |_, tick| budget.allowance(TICK * tick, PACKET));
        assert_eq!(last, PACKET + 500);
    }

    #[test]
    fn a_cut_in_the_transports_rate_causes_no_silence() {
        let mut budget = Budget { transport: Some(100_000), ..Budget::default() };
        spend_all(&mut budget, 0..40);
        budget.transport = Some(2000);
        assert_eq!(spend_all(&mut budget, 40..44), [100; 4]);
    }

    #[test]
    fn a_low_rate_shrinks_packets_down_to_the_minimum() {
        let size = |rate| Budget { game: Some(rate), ..Budget::default() }.packet_size(1200);
        assert_eq!([300, 2000, 100_000].map(size), [MIN_PACKET_SIZE, 500, 1200]);
    }
}
