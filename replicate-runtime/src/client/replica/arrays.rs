//! Decodes the part of an update that changes fast arrays.

use std::ops::Range;

use crate::base::error::PacketError;
use crate::model::array::{Items, Patch};
use crate::model::row::{Flag, Row};
use crate::protocol::wire::{ArrayBuffers, ArrayReader, BitReader, Decoded, Update};
use crate::store::Table;

/// What a packet does to fast arrays. The buffers are reused for each packet.
#[derive(Default)]
pub(super) struct Patches {
    /// Each patch, with the array's number in its layout. Only the first `used` are of this packet.
    patches: Vec<(usize, Patch)>,
    used: usize,
    /// For each spawn that found no copy, the position of its first patch. Such patches add every
    /// item.
    whole: Vec<u32>,
    buffers: ArrayBuffers,
}

/// The object that an update is for.
pub(super) struct Target<'a> {
    pub table: &'a Table,
    /// The place of the object's copy, if it has one.
    pub place: Option<usize>,
    /// The version that the update builds on.
    pub basis: Row<'a>,
    /// How many ticks the update is ahead of the copy.
    pub copy_age: u64,
}

impl Patches {
    pub fn clear(&mut self) {
        self.patches[..self.used].iter_mut().for_each(|(_, patch)| patch.clear());
        self.used = 0;
        self.whole.clear();
    }

    /// Whether these patches were decoded when the object had no copy, and so add every item.
    #[inline]
    pub fn are_whole(&self, range: &Range<u32>) -> bool {
        !range.is_empty() && self.whole.binary_search(&range.start).is_ok()
    }

    #[inline]
    pub fn get(&self, range: &Range<u32>) -> &[(usize, Patch)] {
        &self.patches[range.start as usize..range.end as usize]
    }

    /// Reads the arrays that follow an update, and returns where the patches to apply are.
    pub fn read(
        &mut self,
        Target { table, place, basis, copy_age }: Target<'_>,
        (update, decoded): (&Update, &mut Decoded),
        input: &mut BitReader<'_>,
    ) -> Result<Range<u32>, PacketError> {
        let (first, spawn) = (self.used as u32, decoded.generation(update).is_some());
        for (number, layout) in table.layout.arrays.iter().enumerate() {
            let conditional = table.layout.properties[layout.property].conditional;
            let permitted = match decoded.preamble(update) {
                Some(preamble) => preamble.permitted.contains(layout.property),
                None => conditional.is_none_or(|place| basis.has(Flag::Permitted(place))),
            };
            let carried = match decoded.row(update, &table.layout) {
                Some(_) => permitted && input.flag()?,
                None => decoded.values(update).any(|(index, _)| index == layout.property),
            };
            if !carried {
                continue;
            }
            let empty = (spawn && place.is_none()).then(|| Items::new(layout));
            let held = place.filter(|_| permitted);
            let held = held.map(|place| &table.mirrors.get(place, number).items);
            let items = held.or(empty.as_ref()).filter(|_| copy_age > 0);
            if self.used == self.patches.len() {
                self.patches.push(Default::default());
            }
            let (array, patch) = &mut self.patches[self.used];
            *array = number;
            patch.clear();
            let (names, buffers) = (&mut decoded.names, &mut self.buffers);
            let mut reader = ArrayReader { layout, items, input, names, buffers, patch };
            if spawn { reader.all(false) } else { reader.update(copy_age) }?;
            self.used += usize::from(items.is_some());
        }
        let patches = first..self.used as u32;
        self.whole.extend((place.is_none() && !patches.is_empty()).then_some(first));
        Ok(patches)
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
        let conditional = table.layout.properties[layout.property].conditional;
        conditional.is_none_or(|place| version.has(Flag::Permitted(place))).then(|| {
            let (mut items, mut patch) = (Items::new(layout), Patch::default());
            items.apply(whole);
            patch.between(layout, [&table.mirrors.get(place, number).items, &items], false);
            (number, patch)
        })
    });
    patches.collect()
}
