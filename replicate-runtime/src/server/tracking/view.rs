//! What one connection has of one block.

use super::backlog::Backlog;
use super::baselines::HeldTicks;
use crate::server::world::{Audience, Relations};

/// Each `u64` is a set of the block's objects. An object that is wanted or announced
/// is steady, stale or in the backlog.
#[derive(Default)]
pub(crate) struct View {
    pub block: usize,
    /// The object is relevant, so the connection may have its values.
    pub wanted: u64,
    /// Those of them that it gets only as a spectator.
    pub borrowed: u64,
    /// What the connection is to each object of its interest, as of the last tick.
    pub relations: Relations,
    /// A spawn has been sent, so the client may hold a copy.
    pub announced: u64,
    pub steady: u64,
    /// The ticks at which the client holds all the steady objects.
    pub held_ticks: HeldTicks,
    /// The client holds a copy that is being left behind. Its next update carries everything.
    pub stale: u64,
    pub backlog: Option<Box<Backlog>>,
}

impl View {
    /// The objects whose changes concern the view.
    #[inline]
    pub fn interest(&self) -> u64 {
        self.wanted | self.announced | self.leaving()
    }

    /// The objects that are relevant to the connection in its own right, so that it may act on them.
    #[inline]
    pub fn within_reach(&self) -> u64 {
        self.wanted & !self.borrowed
    }

    #[inline]
    pub fn audience(&self, slot: usize, replay: bool) -> Audience {
        Audience { relation: self.relations.get(slot), replay }
    }

    /// The objects in the backlog.
    #[inline]
    pub fn tracked(&self) -> u64 {
        self.interest() & !(self.steady | self.stale)
    }

    /// The objects in the backlog for which a packet can carry something now.
    #[inline]
    pub fn ready(&self) -> u64 {
        self.backlog.as_ref().map_or(0, |backlog| {
            let blocked = backlog.blocked() | backlog.called;
            backlog.pending & (self.wanted | backlog.leaving) & !blocked
        })
    }

    /// The wanted objects, without those whose copies have yet to end or freeze for an absence.
    pub fn served(&self) -> u64 {
        self.wanted & !self.backlog.as_ref().map_or(0, |each| each.leaving & !each.destroyed)
    }

    /// The objects that are relevant, or were when they were despawned.
    pub fn relevant(&self) -> u64 {
        self.wanted | self.backlog.as_ref().map_or(0, |backlog| backlog.unreturned)
    }

    /// The objects of which the client is known to have got a copy.
    pub fn confirmed(&self) -> u64 {
        self.steady | self.stale | self.backlog.as_ref().map_or(0, |backlog| backlog.created)
    }

    /// The objects whose copies are being ended or frozen.
    #[inline]
    pub fn leaving(&self) -> u64 {
        self.backlog.as_ref().map_or(0, |backlog| backlog.leaving)
    }
}
