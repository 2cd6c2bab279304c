//! Sorts the objects of a view by what their updates start from.

use super::encode::{EncodeKey, Start};
use crate::event::DespawnReason;
use crate::protocol::wire::{Coding, Heading};
use crate::server::tracking::{Baselines, Ending, SentPackets, SentUpdate, View};
use crate::server::world::{Audience, Relations};

/// Objects of one view whose updates share an encode key.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    pub objects: u64,
    pub encode_key: EncodeKey,
    pub ending: Option<Ending>,
}

impl Batch {
    #[inline]
    pub fn heading(self, object_type: usize) -> Heading {
        let coding = match self.encode_key.start {
            Start::Baselines { baseline, older } => Coding::Delta { baseline, older },
            Start::Since(_) => Coding::Patch { object_type },
            Start::Nothing => Coding::Spawn { object_type },
            Start::SpawnState(tick) => Coding::LateSpawn { object_type, tick },
            Start::Level => Coding::Placed { object_type, untouched: false },
            Start::Untouched => Coding::Placed { object_type, untouched: true },
            Start::Present => Coding::Notice { object_type },
        };
        let removal = match self.ending {
            Some(Ending::Destroyed) => Some(DespawnReason::Destroyed),
            Some(Ending::TornOff) => Some(DespawnReason::TornOff),
            Some(Ending::Irrelevant) => Some(DespawnReason::Irrelevant),
            Some(Ending::Frozen) | None => None,
        };
        Heading { coding, removal }
    }

    /// The record of sending it from a backlog.
    #[inline]
    pub fn sent(self, view: u32, dependent: u64) -> SentUpdate {
        let (spawn, ending) = (self.encode_key.start.begins_copy(), self.ending);
        let (objects, dependent) = (self.objects, dependent & self.objects);
        SentUpdate { view, objects, dependent, spawn, ending, tracked: true, is_subobject: false }
    }
}

/// What one connection's batches of one tick have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct TickBaselines {
    pub(super) tick: u64,
    /// The oldest tick that can be a baseline.
    pub(super) horizon: u64,
    pub(super) baselines: Baselines,
    pub replay: bool,
}

impl TickBaselines {
    #[inline]
    pub fn new(tick: u64, horizon: u64, sent: &SentPackets, replay: bool) -> Self {
        // The tick of a packet makes the better baseline, since a change came in it.
        let (answered, resolved) = (sent.answered_tick(tick), sent.resolved_tick);
        let baseline = if resolved < horizon { answered } else { resolved.min(answered) };
        let shared =
            Some(Baselines::near(tick, baseline, answered)).filter(|it| it.baseline >= horizon);
        Self {
            tick,
            horizon,
            baselines: shared.unwrap_or(Baselines::exact(tick, baseline)),
            replay,
        }
    }

    /// The batch of some of `objects`, which are steady.
    #[inline(always)]
    pub(super) fn steady(&self, view: &View, objects: u64) -> Batch {
        let Baselines { baseline, older } = view.held_ticks.baselines(self.tick, self.baselines);
        let start = if baseline < self.horizon {
            Start::Since(baseline)
        } else if older >= self.horizon {
            Start::Baselines { baseline, older }
        } else {
            let older = if view.held_ticks.is_gap(self.horizon) { baseline } else { self.horizon };
            Start::Baselines { baseline, older }
        };
        self.one_audience(view.relations, objects, start, None)
    }

    /// The same for objects in the backlog.
    pub(super) fn tracked(&self, view: &View, objects: u64, allow_delta: bool) -> Batch {
        let (backlog, ack_history) = (view.backlog(), &view.backlog().ack_history);
        let batch =
            |objects, start, ending| self.one_audience(view.relations, objects, start, ending);
        let mut ending = None;
        let mut objects = objects;
        if objects & backlog.leaving != 0 {
            // A copy that gets no final state is of no use as a torn-off one.
            let (ended, end) = match objects & backlog.torn_off & view.wanted {
                0 => (objects & backlog.destroyed, Ending::Destroyed),
                torn_off => (torn_off, Ending::TornOff),
            };
            let irrelevant = backlog.leaving & !(backlog.freezing | backlog.destroyed);
            let notices = [
                (objects & backlog.freezing, Ending::Frozen),
                (objects & irrelevant, Ending::Irrelevant),
                (ended & (ack_history.held_at(self.tick) | !view.wanted), end),
            ];
            if let Some((objects, ending)) = notices.into_iter().find(|notice| notice.0 != 0) {
                return batch(objects, Start::Present, Some(ending));
            }
            (objects, ending) = (ended, Some(end));
        }
        // A removal names no baseline: its resend may come after the client has dropped them.
        let allow_delta = allow_delta && ending.is_none();
        if objects & backlog.created != 0 {
            let (objects, start) = self.start(view, objects & backlog.created, allow_delta);
            batch(objects, start, ending)
        } else if objects & backlog.spawning != 0 {
            // A new object keeps moving while its spawn is in flight.
            let (spawned, objects) = ack_history.lagging(objects & backlog.spawning);
            batch(objects, Start::Since(spawned), ending)
        } else {
            batch(objects, Start::Nothing, ending)
        }
    }

    /// The start of some of `objects`, whose copies the client is known to hold.
    fn start(&self, view: &View, objects: u64, allow_delta: bool) -> (u64, Start) {
        let ack_history = &view.backlog().ack_history;
        let Baselines { baseline, older } =
            self.baselines.no_earlier_than(ack_history.since.max(self.horizon));
        let held = if allow_delta { objects & ack_history.held_at(baseline) } else { 0 };
        if held != 0 {
            return match held & ack_history.held_at(older) {
                0 => (held, Start::Baselines { baseline, older: baseline }),
                both => (both, Start::Baselines { baseline, older }),
            };
        }
        let (baseline, objects, on_record) = ack_history.newest_held(self.tick, objects);
        match allow_delta && on_record && baseline >= self.horizon {
            true => (objects, Start::Baselines { baseline, older: baseline }),
            false => (objects, Start::Since(baseline)),
        }
    }

    #[inline]
    fn one_audience(
        &self,
        relations: Relations,
        objects: u64,
        start: Start,
        ending: Option<Ending>,
    ) -> Batch {
        let (relation, objects) = relations.first_among(objects);
        let audience = Audience { relation, replay: self.replay };
        Batch { objects, encode_key: EncodeKey { start, audience }, ending }
    }
}
