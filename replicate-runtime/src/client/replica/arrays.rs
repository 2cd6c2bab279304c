//! Decodes the part of an update that changes fast arrays.

use std::ops::Range;

use super::levels::PlacedSpawn;
use crate::base::error::PacketError;
use crate::base::mask::PropertySet;
use crate::model::array::{Items, Patch};
use crate::model::row::{Row, RowId};
use crate::protocol::wire::{ArrayBuffers, ArrayReader, BitReader, NameReader};
use crate::store::Table;

/// What a packet does to fast arrays. The buffers are reused for each packet.
#[derive(Default)]
pub(super) struct Patches {
    /// Each patch, with the array's number in its layout. Only the first `used` are of this packet.
    patches: Vec<(usize, Patch)>,
    used: usize,
    buffers: ArrayBuffers,
}

/// The object that an update is for.
pub(super) struct Target<'a> {
    pub table: &'a Table,
    /// The place of the object's copy, if it has one.
    pub place: Option<usize>,
    /// The version that the update has been read into.
    pub row: RowId,
    /// The properties that a spawn or a patch carries. A delta has a flag for each array instead.
    pub carried: Option<&'a PropertySet>,
    pub is_spawn: bool,
    /// Set for a spawn from a level, which has the arrays that the update does not carry.
    pub placed: Option<&'a PlacedSpawn<'a>>,
    /// How many ticks the update is ahead of the copy.
    pub copy_age: u64,
}

impl Patches {
    pub fn clear(&mut self) {
        self.patches[..self.used].iter_mut().for_each(|(_, patch)| patch.clear());
        self.used = 0;
    }

    #[inline]
    pub fn get(&self, range: &Range<u32>) -> &[(usize, Patch)] {
        &self.patches[range.start as usize..range.end as usize]
    }

    /// Reads the arrays that follow an update, and returns where the patches to apply are.
    pub fn read(
        &mut self,
        Target { table, place, row, carried, is_spawn, placed, copy_age }: Target<'_>,
        names: &mut NameReader,
        input: &mut BitReader<'_>,
    ) -> Result<Range<u32>, PacketError> {
        let first = self.used as u32;
        for (number, layout) in table.layout.arrays.iter().enumerate() {
            let permitted = table.history.row(row).permits(layout.property);
            let is_carried = match carried {
                Some(carried) => carried.contains(layout.property),
                None => permitted && input.flag()?,
            };
            let placed = placed.filter(|it| !is_carried && it.shared.contains(layout.property));
            if !is_carried && placed.is_none() {
                continue;
            }
            let empty = (is_spawn && place.is_none()).then(|| Items::new(layout));
            let held = place.filter(|_| permitted);
            let held = held.map(|place| &table.mirrors.get(place, number).items);
            let items = held.or(empty.as_ref()).filter(|_| copy_age > 0);
            if self.used == self.patches.len() {
                self.patches.push(Default::default());
            }
            let (array, patch) = &mut self.patches[self.used];
            *array = number;
            patch.clear();
            if let Some(PlacedSpawn { state, .. }) = placed {
                items.inspect(|old| patch.between(layout, [old, &state.arrays[number]], false));
            } else {
                let buffers = &mut self.buffers;
                let mut reader = ArrayReader { layout, items, input, names, buffers, patch };
                if is_spawn { reader.all(false) } else { reader.update(copy_age) }?;
            }
            if let Some(place) = place {
                table.store.array_ref(place, layout.property).prefetch_changed(patch);
            }
            self.used += usize::from(items.is_some());
        }
        Ok(first..self.used as u32)
    }
}

/// Converts a spawn's patches, which add every item, into patches against the copy's mirrors. That
/// is needed when the object's initial state, earlier in the same packet, has already filled the
/// arrays. `version` is the spawn's version.
pub(super) fn rebase_on_mirrors(
    table: &Table,
    place: usize,
    version: Row<'_>,
    whole: &[(usize, Patch)],
) -> Vec<(usize, Patch)> {
    let patches = whole.iter().filter_map(|&(number, ref whole)| {
        let layout = &table.layout.arrays[number];
        version.permits(layout.property).then(|| {
            let (mut items, mut patch) = (Items::new(layout), Patch::default());
            items.apply(whole);
            patch.between(layout, [&table.mirrors.get(place, number).items, &items], false);
            (number, patch)
        })
    });
    patches.collect()
}
