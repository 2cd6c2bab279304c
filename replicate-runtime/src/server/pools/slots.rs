//! Tells clients of the pool slots that have left their pools, and of the lives that they have missed.

use foldhash::HashMap;

use crate::base::id::{ConnectionId, ObjectId};
use crate::base::mask::ones;
use crate::protocol::wire::{Message, PoolNotice, Topic};
use crate::server::Server;

/// A type, and the number of one of its pooled objects.
pub(crate) type PoolSlotId = (usize, u32);

#[derive(Default)]
pub(crate) struct PoolSlots {
    /// The connections that may have each pool slot's parked copy, as a bitmap of their indices.
    holders: HashMap<PoolSlotId, Vec<u64>>,
    /// The pool slots that have left their pools, each with its last life. Each waits only while that
    /// has its slot, and so until every client has heard its end.
    retired: Vec<(PoolSlotId, ObjectId)>,
}

impl PoolSlots {
    pub fn has_work(&self) -> bool {
        !self.retired.is_empty()
    }

    /// Notes the connections whose copies of a pool slot's life are ending.
    pub fn add_holders(&mut self, pool_slot: PoolSlotId, connections: impl Iterator<Item = usize>) {
        let bitmap = self.holders.entry(pool_slot).or_default();
        for connection in connections {
            if bitmap.len() <= connection / 64 {
                bitmap.resize(connection / 64 + 1, 0);
            }
            bitmap[connection / 64] |= 1 << (connection % 64);
        }
    }

    pub fn retire(&mut self, pool_slot: PoolSlotId, last_life: ObjectId) {
        match self
            .holders
            .get(&pool_slot)
            .is_some_and(|bitmap| bitmap.iter().any(|&word| word != 0))
        {
            true => self.retired.push((pool_slot, last_life)),
            false => _ = self.holders.remove(&pool_slot),
        }
    }

    pub fn remove_connection(&mut self, connection: usize) {
        let words = self.holders.values_mut().filter_map(|bitmap| bitmap.get_mut(connection / 64));
        words.for_each(|word| *word &= !(1 << (connection % 64)));
    }
}

impl Server {
    pub(crate) fn announce_retired_pool_slots(&mut self) {
        let PoolSlots { holders, retired } = &mut self.fan_out.pool_slots;
        let mut notices = Vec::new();
        for (pool_slot, _) in
            retired.extract_if(.., |(_, last_life)| !self.world.has_slot(*last_life))
        {
            for (word, set) in holders.remove(&pool_slot).into_iter().flatten().enumerate() {
                notices.extend(ones(set).map(|bit| (word * 64 + bit, pool_slot)));
            }
        }
        notices.sort_unstable();
        let alike = notices.chunk_by(|a, b| (a.0, a.1.0) == (b.0, b.1.0));
        for batch in alike.flat_map(|alike| alike.chunks(PoolNotice::MAX_POOL_SLOTS)) {
            let (connection, (object_type, _)) = batch[0];
            let pool_slots = batch.iter().map(|&(_, (_, pool_slot))| pool_slot).collect();
            self.post_notice(
                self.connections[connection].id,
                object_type,
                &PoolNotice::Trimmed(pool_slots),
            );
        }
    }

    pub(crate) fn announce_missed_lives(&mut self, connections: Vec<ConnectionId>) {
        for to in connections {
            while let Some((object_type, count)) =
                self.connections[to.index()].views.missed_lives.pop()
            {
                self.post_notice(to, object_type, &PoolNotice::Missed(count));
            }
        }
    }

    fn post_notice(&mut self, to: ConnectionId, object_type: usize, notice: &PoolNotice) {
        self.post_own_message(
            to,
            Message::new(Topic::Pool, notice.write(object_type).finish(), true),
        );
    }
}
