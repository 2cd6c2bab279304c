//! Sorts the objects of a view by what their updates start from.

use super::encode::{Recipe, Start};
use crate::event::DespawnReason;
use crate::protocol::wire::{Coding, Heading};
use crate::server::tracking::{Bases, Ending, Shipment, View};
use crate::server::world::Audience;

/// Objects of one view whose updates share a recipe.
#[derive(Clone, Copy)]
pub(super) struct Cohort {
    pub objects: u64,
    pub recipe: Recipe,
    pub ending: Option<Ending>,
}

impl Cohort {
    #[inline]
    pub fn heading(self, object_type: usize) -> Heading {
        let coding = match self.recipe.start {
            Start::Bases { base, older } => Coding::Delta { base, older },
            Start::Since(_) => Coding::Patch { object_type },
            Start::Nothing => Coding::Spawn { object_type },
            Start::Birth(tick) => Coding::Birth { object_type, tick },
            Start::Present => Coding::Notice { object_type },
        };
        let removal = match self.ending {
            Some(Ending::Destroyed) => Some(DespawnReason::Destroyed),
            Some(Ending::Irrelevant) => Some(DespawnReason::Irrelevant),
            Some(Ending::Frozen) | None => None,
        };
        Heading { coding, removal }
    }

    #[inline]
    pub fn tracked_shipment(self, view: u32, objects: u64, dependent: u64) -> Shipment {
        let (spawn, ending) = (self.recipe.start == Start::Nothing, self.ending);
        Shipment { view, objects, dependent: dependent & objects, spawn, ending, tracked: true }
    }
}

/// What one connection's cohorts of one tick have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Footing {
    pub(super) tick: u64,
    /// The oldest tick that can be a base.
    pub(super) horizon: u64,
    pub(super) bases: Bases,
    pub(super) replay: bool,
}

impl Footing {
    /// The client has answered for every tick up to `answered`. `acked` is the tick of the newest
    /// packet that it has acknowledged, which makes the better base: a change came in it.
    #[inline]
    pub fn new(tick: u64, horizon: u64, answered: u64, acked: u64, replay: bool) -> Self {
        let base = if acked < horizon { answered } else { acked.min(answered) };
        Self { tick, horizon, bases: Bases::new(tick, base), replay }
    }

    /// The cohort of some of `objects`, which are all steady or all ready in the backlog.
    #[inline]
    pub(super) fn cohort(&self, view: &View, objects: u64) -> Cohort {
        match objects & view.steady {
            0 => self.tracked(view, objects, true),
            _ => self.steady(view, objects),
        }
    }

    #[inline]
    pub(super) fn steady(&self, view: &View, objects: u64) -> Cohort {
        self.one_audience(view.owned, objects, self.steady_start(view.steady_since), None)
    }

    #[inline]
    pub(super) fn steady_start(&self, steady_since: u64) -> Start {
        let Bases { base, older } = self.bases.no_earlier_than(steady_since);
        match base >= self.horizon {
            true => Start::Bases { base, older: older.max(self.horizon) },
            false => Start::Since(base),
        }
    }

    pub(super) fn tracked(&self, view: &View, objects: u64, allow_delta: bool) -> Cohort {
        let (backlog, ledger) = (view.backlog(), &view.backlog().ledger);
        let cohort = |objects, start, ending| self.one_audience(view.owned, objects, start, ending);
        let mut ending = None;
        let mut objects = objects;
        if objects & backlog.leaving != 0 {
            let destroyed = objects & backlog.destroyed;
            let notices = [
                (objects & backlog.freezing, Ending::Frozen),
                (objects & backlog.leaving & !(backlog.freezing | destroyed), Ending::Irrelevant),
                (destroyed & (ledger.held_at(self.tick) | !view.wanted), Ending::Destroyed),
            ];
            if let Some((objects, ending)) = notices.into_iter().find(|notice| notice.0 != 0) {
                return cohort(objects, Start::Present, Some(ending));
            }
            (objects, ending) = (destroyed, Some(Ending::Destroyed));
        }
        // A removal names no base: its resend may come after the client has dropped them.
        let allow_delta = allow_delta && ending.is_none();
        if objects & backlog.created != 0 {
            let (objects, start) = self.start(view, objects & backlog.created, allow_delta);
            cohort(objects, start, ending)
        } else if objects & backlog.spawning != 0 {
            // A new object keeps moving while its spawn is in flight.
            let (spawned, objects) = ledger.lagging(objects & backlog.spawning);
            cohort(objects, Start::Since(spawned), ending)
        } else {
            cohort(objects, Start::Nothing, ending)
        }
    }

    /// The recipe of one ready object, with the others of its view that share it.
    pub(super) fn recipe_of(&self, view: &View, object: u64) -> (Recipe, u64) {
        let mut left = view.ready() | object;
        loop {
            let cohort = self.tracked(view, left, true);
            if cohort.objects & object != 0 {
                return (cohort.recipe, cohort.objects);
            }
            left &= !cohort.objects;
        }
    }

    /// The start of some of `objects`, whose copies the client is known to hold.
    fn start(&self, view: &View, objects: u64, allow_delta: bool) -> (u64, Start) {
        let ledger = &view.backlog().ledger;
        let Bases { base, older } = self.bases.no_earlier_than(ledger.since().max(self.horizon));
        let held = if allow_delta { objects & ledger.held_at(base) } else { 0 };
        if held != 0 {
            return match held & ledger.held_at(older) {
                0 => (held, Start::Bases { base, older: base }),
                both => (both, Start::Bases { base, older }),
            };
        }
        let (base, objects, on_record) = ledger.newest_held(self.tick, objects);
        match allow_delta && on_record && base >= self.horizon {
            true => (objects, Start::Bases { base, older: base }),
            false => (objects, Start::Since(base)),
        }
    }

    #[inline]
    pub(super) fn one_audience(
        &self,
        owned: u64,
        objects: u64,
        start: Start,
        ending: Option<Ending>,
    ) -> Cohort {
        let owner = objects & !owned == 0;
        let objects = if owner { objects } else { objects & !owned };
        let audience = Audience { owner, replay: self.replay };
        Cohort { objects, recipe: Recipe { start, audience }, ending }
    }
}
