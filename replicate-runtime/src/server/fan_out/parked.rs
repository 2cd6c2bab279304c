//! Which clients have a parked copy of each pool slot, and so must hear when it leaves its pool.

use foldhash::HashMap;

use crate::base::id::ObjectId;
use crate::base::mask::ones;

/// A type, and the number of a slot in its pool.
type PoolSlotId = (usize, u32);

#[derive(Default)]
pub(crate) struct ParkedCopies {
    /// The connections that may have each pool slot's parked copy, as a bitmap of their indices.
    holders: HashMap<PoolSlotId, Vec<u64>>,
    /// The pool slots that have left their pools, each with its last life. A client parks its copy
    /// when that life ends, so it must hear of the end first.
    retired: Vec<(PoolSlotId, ObjectId)>,
}

impl ParkedCopies {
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

    /// Notes that a pool slot has left its pool.
    pub fn retire(&mut self, pool_slot: PoolSlotId, last_life: ObjectId) {
        match self.holders.get(&pool_slot).into_iter().flatten().any(|&word| word != 0) {
            true => self.retired.push((pool_slot, last_life)),
            false => _ = self.holders.remove(&pool_slot),
        }
    }

    pub fn remove_connection(&mut self, connection: usize) {
        let words = self.holders.values_mut().filter_map(|bitmap| bitmap.get_mut(connection / 64));
        words.for_each(|word| *word &= !(1 << (connection % 64)));
    }

    /// Takes the retired slots whose last lives every client has seen end, as `is_over` says.
    /// Returns each copy to drop, as its connection's index and its slot, in order.
    pub fn take_retired(&mut self, is_over: impl Fn(ObjectId) -> bool) -> Vec<(usize, PoolSlotId)> {
        let mut copies = Vec::new();
        for (pool_slot, _) in self.retired.extract_if(.., |(_, last_life)| is_over(*last_life)) {
            for (word, set) in self.holders.remove(&pool_slot).into_iter().flatten().enumerate() {
                copies.extend(ones(set).map(|bit| (word * 64 + bit, pool_slot)));
            }
        }
        copies.sort_unstable();
        copies
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn open_holders_hear_of_a_retired_slot_once_its_last_life_is_over() {
        let (mut copies, pool_slot) = (ParkedCopies::default(), (0, 7));
        copies.add_holders(pool_slot, [130, 3, 64].into_iter());
        copies.remove_connection(64);
        copies.retire(pool_slot, ObjectId::default());
        assert!(copies.take_retired(|_| false).is_empty() && copies.has_work());
        assert_eq!(copies.take_retired(|_| true), [(3, pool_slot), (130, pool_slot)]);
        assert!(!copies.has_work() && copies.holders.is_empty());
    }

    #[test]
    fn a_slot_that_nobody_holds_leaves_nothing_behind() {
        let mut copies = ParkedCopies::default();
        copies.add_holders((0, 7), [5].into_iter());
        copies.remove_connection(5);
        copies.retire((0, 7), ObjectId::default());
        assert!(!copies.has_work() && copies.holders.is_empty());
    }
}
