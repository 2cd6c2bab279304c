//! The bookkeeping of writes: what the server has, how much may be sent, and what shares a message.

use std::collections::VecDeque;
use std::time::Duration;

use crate::base::limits::MAX_BATCH_BYTES;
use crate::client::channel::ClientChannel;
use crate::protocol::wire::{AuthorityRequest, Entry, FRAGMENT_BYTES};

/// A longer write waits for the reliable one, since it would seldom arrive whole under loss.
pub(super) const MAX_UNRELIABLE_BYTES: usize = 1024;
/// With the server's default rate limit, this leaves room for the game's calls.
const DEFAULT_BYTES_PER_SECOND: u32 = 64_000;
/// How many seconds of its bandwidth an idle client saves up.
const SAVED_SECONDS: f64 = 0.1;
/// The most reliable writes of one family that calls can put in flight. Further calls wait.
const MAX_IN_FLIGHT: usize = 16;

/// How far one family's changes have got on their way to the server. Every number is a turn.
pub(super) struct Progress {
    pub changed_at: u64,
    pub sent_at: u64,
    /// The server is known to have every change up to this turn.
    pub confirmed: u64,
    /// The last change that a reliable call has to follow.
    awaited: u64,
    /// The turn of each unconfirmed reliable write. The server has the write once it has taken the
    /// given number of reliable messages.
    in_flight: VecDeque<(u64, u64)>,
}

impl Progress {
    pub fn new(turn: u64) -> Self {
        let in_flight = VecDeque::new();
        Self { changed_at: turn, sent_at: turn, confirmed: turn, awaited: turn, in_flight }
    }

    /// Whether the server is known to have every change.
    pub fn is_confirmed(&self) -> bool {
        self.changed_at <= self.confirmed
    }

    /// Whether there is nothing to send, and no receipt to wait for.
    pub fn is_idle(&self) -> bool {
        self.is_confirmed() && self.in_flight.is_empty()
    }

    /// Notes that the server has taken this many reliable messages.
    pub fn confirm(&mut self, taken: u64) {
        while let Some((turn, _)) = self.in_flight.pop_front_if(|(_, needed)| *needed <= taken) {
            self.confirmed = turn;
        }
    }

    /// The turn up to which the changes have been sent reliably.
    pub fn sent_reliably(&self) -> u64 {
        self.in_flight.back().map_or(self.confirmed, |write| write.0)
    }

    /// Whether a call can put another reliable write in flight.
    pub fn has_room(&self) -> bool {
        self.in_flight.len() < MAX_IN_FLIGHT
    }

    /// Notes that a call has to follow the changes so far, and returns the turn of the last.
    pub fn await_changes(&mut self, reliable: bool) -> u64 {
        if reliable {
            self.awaited = self.changed_at;
        }
        self.changed_at
    }

    /// `Some(true)` if a reliable write is due, and `Some(false)` if an unreliable one is.
    pub fn due(&self) -> Option<bool> {
        if self.in_flight.is_empty() {
            (self.changed_at > self.confirmed).then_some(true)
        } else if self.awaited > self.sent_reliably() && self.has_room() {
            Some(true)
        } else {
            (self.changed_at > self.sent_at).then_some(false)
        }
    }

    /// Notes a write. For a reliable one, the server has it once it has taken `messages` messages.
    pub fn sent(&mut self, turn: u64, messages: Option<u64>) {
        debug_assert!(turn >= self.sent_at, "turns only go forward");
        self.sent_at = turn;
        self.in_flight.extend(messages.map(|messages| (turn, messages)));
    }
}

/// A token bucket of bytes. A write may overdraw it, and later writes then wait.
pub(crate) struct Bandwidth {
    pub bytes_per_second: u32,
    credit: f64,
}

impl Default for Bandwidth {
    fn default() -> Self {
        Self { bytes_per_second: DEFAULT_BYTES_PER_SECOND, credit: 0.0 }
    }
}

impl Bandwidth {
    pub fn earn(&mut self, elapsed: Duration) {
        let rate = f64::from(self.bytes_per_second);
        let earned = elapsed.as_secs_f64() * rate;
        self.credit = (self.credit + earned).min(earned.max(rate * SAVED_SECONDS));
    }

    pub fn has_credit(&self) -> bool {
        self.credit > 0.0
    }

    pub fn spend(&mut self, bytes: usize) {
        self.credit -= bytes as f64;
    }
}

pub(super) fn size(entries: &[Entry]) -> usize {
    entries.iter().map(Entry::size).sum()
}

/// Packs a turn's reliable writes, or its unreliable ones, into messages.
pub(super) struct Batcher {
    turn: u64,
    reliable: bool,
    entries: Vec<Entry>,
    bytes: usize,
}

impl Batcher {
    pub fn new(turn: u64, reliable: bool) -> Self {
        Self { turn, reliable, entries: Vec::new(), bytes: 0 }
    }

    /// Adds a family's entries. A small family stays in one message, so that the server applies
    /// its entries in one tick.
    pub fn add(&mut self, entries: Vec<Entry>, channel: &mut ClientChannel) {
        if self.bytes + size(&entries) > FRAGMENT_BYTES {
            self.flush(channel);
        }
        for entry in entries {
            if self.bytes >= MAX_BATCH_BYTES / 2 {
                self.flush(channel);
            }
            self.bytes += entry.size();
            self.entries.push(entry);
        }
    }

    pub fn flush(&mut self, channel: &mut ClientChannel) {
        if std::mem::take(&mut self.bytes) > 0 {
            let entries = std::mem::take(&mut self.entries);
            channel
                .push(AuthorityRequest::Writes { turn: self.turn, entries }.message(self.reliable));
        }
    }

    /// How many reliable messages will have been pushed, once this reliable batcher is flushed.
    pub fn messages_after_flush(&self, channel: &ClientChannel) -> u64 {
        channel.state().pushed() + u64::from(self.bytes > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_go_unreliably_while_a_reliable_write_is_in_flight() {
        let mut progress = Progress::new(0);
        assert_eq!(progress.due(), None);
        progress.changed_at = 1;
        assert_eq!(progress.due(), Some(true));
        progress.sent(1, Some(5));
        progress.changed_at = 2;
        assert_eq!(progress.due(), Some(false));
        progress.sent(2, None);
        progress.confirm(4);
        assert_eq!(progress.due(), None);

        // The unreliable write may have been lost, so its change goes again.
        progress.confirm(5);
        assert_eq!((progress.due(), progress.is_confirmed()), (Some(true), false));
    }

    #[test]
    fn reliable_calls_add_a_bounded_number_of_reliable_writes() {
        let mut progress = Progress::new(0);
        for turn in 1..=MAX_IN_FLIGHT as u64 + 1 {
            progress.changed_at = turn;
            progress.await_changes(true);
            assert_eq!(progress.due(), Some(turn <= MAX_IN_FLIGHT as u64));
            progress.sent(turn, Some(turn));
        }
    }

    #[test]
    fn an_idle_client_saves_little_and_an_overdraft_is_paid_back() {
        let mut bandwidth = Bandwidth { bytes_per_second: 1000, ..Bandwidth::default() };
        (0..100).for_each(|_| bandwidth.earn(Duration::from_millis(50)));
        bandwidth.spend(175);
        bandwidth.earn(Duration::from_millis(50));
        assert!(!bandwidth.has_credit());
        bandwidth.earn(Duration::from_millis(50));
        assert!(bandwidth.has_credit());
    }
}
