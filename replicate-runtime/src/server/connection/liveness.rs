//! Decides when a client has been silent, or leaving, for too long.

use std::time::Duration;

use crate::base::time::{CLOSE_TIME, MAX_PAUSE, Pause};
use crate::protocol::wire::MAX_SILENT_TICKS;

/// A client that has disconnected, and is still delivering its reliable messages.
struct Leaving {
    /// How many messages the client has sent in all.
    messages: u64,
    since: Duration,
}

/// When a client was last heard from, and how long the server waits for it.
#[derive(Default)]
pub(crate) struct Liveness {
    /// The time of the last acknowledgement of something new. It starts at the first tick.
    last_heard: Option<Duration>,
    /// The newest tick that the client has acknowledged, or else the tick at which it connected.
    heard_tick: u64,
    /// How long the transport lets the client's game stop.
    pub allowed_pause: Duration,
    is_timeout_waived: bool,
    leaving: Option<Leaving>,
}

impl Liveness {
    pub(super) fn new(tick: u64) -> Self {
        Self {
            last_heard: None,
            heard_tick: tick,
            allowed_pause: Duration::ZERO,
            is_timeout_waived: false,
            leaving: None,
        }
    }

    pub fn waive_timeout(&mut self) {
        (self.is_timeout_waived, self.allowed_pause) = (true, MAX_PAUSE);
    }

    pub fn is_leaving(&self) -> bool {
        self.leaving.is_some()
    }

    /// Notes the acknowledgement of the welcome, which names no tick.
    pub(super) fn note_established(&mut self, now: Duration) {
        self.last_heard = Some(now);
    }

    #[inline]
    pub(super) fn note_progress(&mut self, now: Duration, acked_tick: u64) {
        (self.last_heard, self.heard_tick) = (Some(now), self.heard_tick.max(acked_tick));
    }

    /// Only the client's first notice counts, so that repeats cannot extend the wait.
    pub(super) fn note_leaving(&mut self, now: Duration, messages: u64) {
        self.leaving.get_or_insert(Leaving { messages, since: now });
    }

    /// Whether the client is leaving, and `received` covers all the messages that it has sent.
    pub(super) fn has_left(&self, received: u64) -> bool {
        self.leaving.as_ref().is_some_and(|leaving| received >= leaving.messages)
    }

    #[inline]
    pub(super) fn silent_ticks(&self, tick: u64) -> u64 {
        tick - self.heard_tick
    }

    /// Whether the connection must close. A waived `timeout` applies again once the connection
    /// `is_out_of_packets`, since nothing more can be sent until the client acknowledges.
    #[inline]
    pub(super) fn has_expired(
        &mut self,
        now: Duration,
        tick: u64,
        timeout: Duration,
        is_out_of_packets: impl FnOnce() -> bool,
    ) -> bool {
        if let Some(leaving) = &self.leaving {
            return now.saturating_sub(leaving.since) >= CLOSE_TIME;
        }
        let silence = now.saturating_sub(*self.last_heard.get_or_insert(now));
        let is_late = silence >= timeout && (!self.is_timeout_waived || is_out_of_packets());
        is_late || self.silent_ticks(tick) >= MAX_SILENT_TICKS
    }

    pub(super) fn exclude_pause(&mut self, pause: Pause) {
        self.last_heard.iter_mut().for_each(|since| pause.exclude_from(since));
        self.leaving.iter_mut().for_each(|leaving| pause.exclude_from(&mut leaving.since));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(20);

    fn has_expired_at(liveness: &mut Liveness, seconds: u64) -> bool {
        liveness.has_expired(Duration::from_secs(seconds), 1, TIMEOUT, || false)
    }

    #[test]
    fn silence_counts_from_the_first_tick_and_then_from_each_acknowledgement() {
        let mut liveness = Liveness::new(0);
        assert!(!has_expired_at(&mut liveness, 100));
        assert!(!has_expired_at(&mut liveness, 119));
        liveness.note_progress(Duration::from_secs(119), 1);
        assert!(!has_expired_at(&mut liveness, 138));
        assert!(has_expired_at(&mut liveness, 139));
    }

    #[test]
    fn a_waived_timeout_ends_only_when_packet_numbers_or_ticks_run_out() {
        let mut liveness = Liveness::new(0);
        liveness.waive_timeout();
        assert!(!has_expired_at(&mut liveness, 0) && !has_expired_at(&mut liveness, 10_000));
        assert!(liveness.has_expired(TIMEOUT, 1, TIMEOUT, || true));
        assert!(liveness.has_expired(Duration::ZERO, MAX_SILENT_TICKS, TIMEOUT, || false));
    }

    #[test]
    fn a_leaving_client_cannot_extend_its_wait() {
        let mut liveness = Liveness::new(0);
        liveness.note_leaving(Duration::ZERO, 3);
        liveness.note_leaving(Duration::from_secs(4), 9);
        assert!(!liveness.has_left(2) && liveness.has_left(3));
        assert!(!has_expired_at(&mut liveness, CLOSE_TIME.as_secs() - 1));
        assert!(has_expired_at(&mut liveness, CLOSE_TIME.as_secs()));
    }
}
