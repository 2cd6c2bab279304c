//! Agrees with a client on how many ticks of history it keeps.
//!
//! The welcome gives the least length. The server's own history is longer at a high tick rate,
//! which may not be known until later. So the server proposes each new length until the client
//! repeats it, and only then names older baselines.

use crate::protocol::wire::HistoryLength;

/// How many times a proposal is sent in the ticks that it asks for, until it is answered.
const REPEATS: u64 = 4;

/// Lengths are in ticks beyond the welcome's.
#[derive(Default)]
pub(super) struct ClientHistory {
    /// What the client is sure to keep.
    agreed: u64,
    proposal: HistoryLength,
    /// The tick in which to send the proposal, unless it has been answered.
    due: Option<u64>,
    /// The oldest tick that a delta may name.
    pub horizon: u64,
}

impl ClientHistory {
    /// Starts a tick in which the welcome's length is `least`, and the server keeps `kept` ticks.
    #[inline]
    pub fn start_tick(&mut self, tick: u64, least: u64, kept: u64) {
        let extra_ticks = kept - least;
        if extra_ticks != self.proposal.extra_ticks {
            (self.proposal, self.due) = (HistoryLength { since: tick, extra_ticks }, Some(tick));
            self.agreed = self.agreed.min(extra_ticks);
        }
        // A longer history does not bring back what either side has dropped.
        self.horizon = self.horizon.max(tick.saturating_sub(least + self.agreed));
    }

    #[inline]
    pub fn is_due(&self, tick: u64) -> bool {
        self.due.is_some_and(|due| due <= tick)
    }

    /// The proposal, which the caller sends in `tick`.
    pub fn propose(&mut self, tick: u64, kept: u64) -> HistoryLength {
        self.due = Some(tick + kept / REPEATS);
        self.proposal
    }

    pub fn take_answer(&mut self, answer: HistoryLength) {
        if answer == self.proposal {
            (self.agreed, self.due) = (answer.extra_ticks, None);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_horizon_waits_for_the_answer_and_never_goes_back() {
        let mut history = ClientHistory::default();
        history.start_tick(100, 32, 128);
        let proposal = history.propose(100, 128);
        assert!(history.horizon == 68 && !history.is_due(131) && history.is_due(132));
        history.take_answer(proposal);
        let horizons = [101, 200].map(|tick| {
            history.start_tick(tick, 32, 128);
            history.horizon
        });
        assert!(horizons == [68, 72] && !history.is_due(200));
    }

    #[test]
    fn a_shorter_length_holds_at_once_and_a_late_answer_is_ignored() {
        let mut history = ClientHistory::default();
        history.start_tick(100, 32, 128);
        let first = history.propose(100, 128);
        history.take_answer(first);
        history.start_tick(200, 32, 32);
        assert_eq!(history.horizon, 168);
        history.start_tick(201, 32, 128);
        history.take_answer(first);
        history.start_tick(300, 32, 128);
        assert!(history.horizon == 268 && history.is_due(300));
    }
}
