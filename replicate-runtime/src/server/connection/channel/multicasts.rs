//! One tick's multicasts, which all their recipients read and none copies.

use super::{Follows, Outgoing};
use crate::base::id::ObjectId;

pub(crate) struct Multicasts {
    pub(super) calls: Vec<Outgoing>,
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
        mut calls: Vec<Outgoing>,
        queue_limit: usize,
        may_have: impl Fn(ObjectId) -> bool,
    ) -> Self {
        let target = |call: &Outgoing| match call.follows {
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
