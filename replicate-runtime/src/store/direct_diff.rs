//! The typed half of the commonest copy: from live values straight to new rows.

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
    pub index: u32,
    pub place: u32,
    /// Its shadow, before and after.
    pub old: RowId,
    pub new: RowId,
    /// The properties that have changed, or `None` if it needs more than a redraft.
    pub changed: Option<u64>,
}

/// What the redrafts of one type have in common.
pub(crate) struct DirectDiff<'a> {
    pub history: &'a mut History,
    pub vocabulary: &'a mut Vocabulary,
    pub positions: &'a mut Vec<(ObjectId, [f64; 3])>,
    pub tick: u64,
    /// A change needs more unless it has one of these properties, and none of the `handled`.
    pub for_all: u64,
    pub handled: u64,
}

impl DirectDiff<'_> {
    /// Redrafts the first `count` of `objects`, at most a burst, and lists their positions. The
    /// others are next.
    #[inline(always)]
    pub(super) fn run<T: Replicated>(
        self,
        values: &Values<T>,
        objects: &mut [DiffEntry],
        count: usize,
    ) {
        let Self { history, vocabulary, positions, tick, for_all, handled } = self;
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
            let is_routine =
                |&changed: &u64| changed == 0 || changed & for_all != 0 && changed & handled == 0;
            object.changed = overwrite.finish().filter(is_routine);
            if let Some(changed @ 1..) = object.changed {
                object.new = history.supersede(object.old, tick, changed);
            }
            if let Some(position) = value.__position() {
                positions.push((*id, position));
            }
        }
    }
}
