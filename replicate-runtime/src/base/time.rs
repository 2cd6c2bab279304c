//! The intervals and time-outs that both ends of a connection use.

use std::time::Duration;

use super::error::Error;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);
/// The seconds that a tick is taken to last until it has been measured.
pub(crate) const FIRST_PERIOD: f64 = 1.0 / 30.0;
/// The tick rate of a simulation or a server's schedule, if the schema gives none.
pub(crate) const DEFAULT_TICK_RATE: u32 = 30;
/// The furthest that a client predicts past the newest state from the server.
pub(crate) const MAX_LEAD: Duration = Duration::from_secs(2);
/// A peer that has fallen behind makes up the ticks of this much time, and no more.
pub(crate) const CATCH_UP: Duration = Duration::from_millis(250);
/// The longest that an open connection stays silent.
pub(crate) const KEEP_ALIVE: Duration = Duration::from_secs(1);
/// How often a client repeats its part of the handshake.
pub(crate) const HANDSHAKE_RETRY: Duration = Duration::from_millis(100);
/// For this long, a new connection survives a goodbye, which may be from an earlier attempt to
/// connect.
pub(crate) const SECOND_HELLO_WAIT: Duration = Duration::from_secs(3);
/// How many times a peer says that it has closed. If all are lost, the other times out.
pub(crate) const CLOSE_REPEATS: u32 = 8;
/// The longest pause that a peer can be allowed. The server's window of packets has room for all
/// the keep-alives of such a pause.
pub(crate) const MAX_PAUSE: Duration = Duration::from_secs(1800);
/// How long a peer that disconnects goes on sending its reliable calls and last writes.
pub(crate) const CLOSE_TIME: Duration = Duration::from_secs(5);

/// Checks that a time-out outlasts a few lost keep-alives.
pub(crate) fn check_timeout(timeout: Duration) -> Result<(), Error> {
    let min = 3.0 * KEEP_ALIVE.as_secs_f64();
    Error::check_range("the time-out in seconds", timeout.as_secs_f64(), min, 600.0)
}

pub(crate) fn check_pause(pause: Duration) -> Result<(), Error> {
    let max = MAX_PAUSE.as_secs_f64();
    Error::check_range("the pause in seconds", pause.as_secs_f64(), 0.0, max)
}

/// When a server's next tick is due.
pub(crate) struct TickSchedule {
    length: Duration,
    due: Duration,
}

impl TickSchedule {
    pub fn new(length: Duration) -> Self {
        Self { length, due: Duration::ZERO }
    }

    pub fn until_due(&self, now: Duration) -> Duration {
        self.due.saturating_sub(now)
    }

    /// Notes a tick at `now`. A late tick does not delay the next, unless it is very late.
    pub fn tick(&mut self, now: Duration) {
        let is_first = self.due.is_zero();
        let began = if is_first { now } else { self.due.clamp(now.saturating_sub(CATCH_UP), now) };
        self.due = began.saturating_add(self.length);
    }
}

/// Detects pauses: time in which this process did not run, such as at a breakpoint. It could not
/// ask its peer anything then, so a pause counts towards no time-out.
///
/// A frame may take twice as long as the longest recent frame, from `MIN_FRAME` to `MAX_FRAME`.
/// Only the rest of a gap between two frames is a pause, so a game that always runs slowly still
/// notices a dead peer.
#[derive(Default)]
pub(crate) struct PauseDetector {
    /// When the last frame ran, and how long the next may take. That allowance is twice the longest
    /// recent gap, and decays with each frame.
    last: Option<(Duration, Duration)>,
}

impl PauseDetector {
    const MIN_FRAME: Duration = Duration::from_millis(100);
    const MAX_FRAME: Duration = Duration::from_secs(1);

    /// `now`, or the start of the present pause if there is one.
    #[inline]
    pub fn running_until(&self, now: Duration) -> Duration {
        self.last.map_or(now, |(time, allowed)| {
            now.min(time.saturating_add(allowed.min(Self::MAX_FRAME)))
        })
    }

    /// Notes a frame, and returns the pause that it ends.
    pub fn frame(&mut self, now: Duration) -> Option<Pause> {
        let length = now - self.running_until(now);
        let allowed = self.last.map_or(Self::MAX_FRAME, |(time, allowed)| {
            now.saturating_sub(time).saturating_mul(2).max(allowed - allowed / 8)
        });
        self.last = Some((now, allowed.clamp(Self::MIN_FRAME, 2 * Self::MAX_FRAME)));
        (!length.is_zero()).then_some(Pause { length, end: now })
    }
}

/// A stretch of time in which this process did not run.
#[derive(Clone, Copy)]
pub(crate) struct Pause {
    length: Duration,
    end: Duration,
}

impl Pause {
    /// Moves `since`, the start of a wait, later, so that the wait does not count this pause.
    pub fn exclude_from(self, since: &mut Duration) {
        *since = since.saturating_add(self.length).min(self.end.max(*since));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long a wait that starts with the first frame has lasted after these gaps.
    fn counted_ms(gaps_ms: impl IntoIterator<Item = u64>) -> u128 {
        let (mut detector, mut now, mut since) =
            (PauseDetector::default(), Duration::ZERO, Duration::ZERO);
        detector.frame(now);
        for gap in gaps_ms {
            now += Duration::from_millis(gap);
            detector.frame(now).inspect(|pause| pause.exclude_from(&mut since));
        }
        (now - since).as_millis()
    }

    #[test]
    fn steady_and_uneven_frames_count_in_full() {
        assert_eq!(counted_ms([33; 100]), 3300);
        assert_eq!(counted_ms([1000; 10]), 10_000);
        assert_eq!(counted_ms([880, 10, 10].repeat(10)), 9000);
    }

    #[test]
    fn a_pause_counts_as_one_frame() {
        assert_eq!(counted_ms([10; 100].into_iter().chain([60_000])), 1100);
        assert_eq!(counted_ms([60_000; 3]), 3000);
    }
}
