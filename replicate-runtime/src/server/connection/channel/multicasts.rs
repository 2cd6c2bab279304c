//! One tick's multicasts, which all their recipients read and none copies.

use smallvec::SmallVec;

use super::{Follows, Outgoing};
use crate::base::id::{ConnectionId, ObjectId};

pub(crate) struct Multicast {
    pub(super) call: Outgoing,
    /// The connections that it is not for, in order: an owner, or those that predict it.
    skipped: SmallVec<[ConnectionId; 2]>,
}

impl Multicast {
    pub fn new(call: Outgoing, skipped: &[ConnectionId]) -> Self {
        let mut skipped = SmallVec::from_slice(skipped);
        skipped.sort_unstable();
        Self { call, skipped }
    }

    #[inline]
    pub(super) fn skips(&self, connection: ConnectionId) -> bool {
        self.skipped.binary_search(&connection).is_ok()
    }
}

pub(crate) struct Multicasts {
    pub(super) calls: Vec<Multicast>,
    /// Each call's target, as its block's place in `blocks` and its bit there.
    pub(super) targets: Vec<(usize, u64)>,
    /// The blocks that have targets, each with the set of those.
    pub blocks: Vec<(usize, u64)>,
    /// The weight at which a connection's queue is full.
    pub(super) queue_limit: usize,
}

impl Multicasts {
    /// Keeps the calls whose targets a client `may_have`.
    pub fn new(
        mut calls: Vec<Multicast>,
        queue_limit: usize,
        may_have: impl Fn(ObjectId) -> bool,
    ) -> Self {
        let target = |multicast: &Multicast| match multicast.call.follows {
            Follows::Family(target, _) => target.object,
            _ => unreachable!("a multicast has a target"),
        };
        calls.retain(|call| may_have(target(call)));
        let mut blocks: Vec<_> = calls.iter().map(|call| (target(call).block(), 0)).collect();
        blocks.sort_unstable();
        blocks.dedup();
        let locate = |id: ObjectId| {
            let place = blocks.partition_point(|&(block, _)| block < id.block());
            blocks[place].1 |= id.bit();
            (place, id.bit())
        };
        let targets = calls.iter().map(target).map(locate).collect();
        Self { calls, targets, blocks, queue_limit }
    }
}
