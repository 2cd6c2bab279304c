//! The inner loop of the server's batched copy. It is compiled for each type, and goes from live
//! values straight to new rows.

use super::history::History;
use super::values::Values;
use crate::base::id::ObjectId;
use crate::base::prefetch::BURST;
use crate::model::declare::Replicated;
use crate::model::row::RowId;
use crate::model::value::Vocabulary;

/// One published object that is to be compared with its shadow.
#[derive(Clone, Copy)]
pub(crate) struct DiffEntry {
    /// The object's block times the block size, plus its slot.
    pub index: u32,
    pub place: u32,
    /// The shadow, before and after.
    pub old: RowId,
    pub new: RowId,
    /// The properties that have changed, or `None` if the object needs the general copy.
    pub changed: Option<u64>,
}

/// What the entries of one type have in common.
pub(crate) struct DirectDiff<'a> {
    pub history: &'a mut History,
    pub vocabulary: &'a mut Vocabulary,
    pub positions: &'a mut Vec<(ObjectId, [f64; 3])>,
    pub tick: u64,
    /// A change is made here only if it has one of these properties, which every connection sees.
    pub unconditional: u64,
    /// It must also have none of these properties, which have handlers.
    pub handled: u64,
}

impl DirectDiff<'_> {
    /// Compares the first `count` of `objects`, gives new rows to those that have changed, and
    /// lists the positions of all. The later objects are only prefetched.
    #[inline(always)]
    pub(super) fn run<T: Replicated>(
        self,
        values: &Values<T>,
        objects: &mut [DiffEntry],
        count: usize,
    ) {
        let Self { history, vocabulary, positions, tick, unconditional, handled } = self;
        debug_assert!(count <= BURST);
        let burst = |number: usize| objects.iter().skip(number * BURST).take(BURST);
        for soon in burst(1) {
            values.get(soon.place as usize).into_iter().for_each(T::__prefetch);
        }
        for later in burst(2) {
            values.prefetch_value(later.place as usize);
            history.prefetch(later.old);
        }
        for object in &mut objects[..count] {
            let (id, value) = values.entry(object.place as usize);
            let mut overwrite = history.overwrite(object.old, vocabulary);
            value.__capture(&mut overwrite);
            let is_plain = |&changed: &u64| {
                changed == 0 || changed & unconditional != 0 && changed & handled == 0
            };
            object.changed = overwrite.finish().filter(is_plain);
            if let Some(changed @ 1..) = object.changed {
                object.new = history.supersede(object.old, tick, changed);
            }
            if let Some(position) = value.__position() {
                positions.push((*id, position));
            }
        }
    }
}
