//! The fast arrays of a client's copies: decoding their part of an update, and writing it.

use std::collections::HashSet;
use std::ops::Range;

use super::commit::Notice;
use super::copies::Copies;
use super::references::Holder;
use crate::base::error::PacketError;
use crate::model::array::{ItemMatch, Items, Patch};
use crate::model::handler::{ItemChanges, Stage, Trigger};
use crate::model::row::{Flag, Row};
use crate::protocol::wire::{ArrayBuffers, ArrayReader, BitReader, Decoded, Update};
use crate::store::{Scanner, Table};

/// What a batch does to arrays. Its buffers serve one batch after another.
#[derive(Default)]
pub(super) struct Patches {
    /// Each with the array's number in its layout.
    patches: Vec<(usize, Patch)>,
    used: usize,
    /// Where the patches start of each spawn that found no copy, and so add every item.
    whole: Vec<u32>,
    buffers: ArrayBuffers,
}

/// The object that an update is for.
pub(super) struct Target<'a> {
    pub table: &'a Table,
    /// Where its copy is, if it has one.
    pub place: Option<u32>,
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

    /// Whether these patches were decoded for a copy that had not begun.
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
                Some(terms) => terms.permitted.contains(layout.property),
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
            let held = held.map(|place| &table.mirrors.get(place as usize, number).items);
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

/// Turns the whole patches of a spawn into those from the arrays that a birth in the same packet
/// has given the copy. `version` is the spawn's.
pub(super) fn after_birth(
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

impl Copies {
    /// Applies a patch to a copy's mirror, and makes its live array the same. The copy's notice
    /// is the last.
    pub(super) fn write_array(
        &mut self,
        index: usize,
        (number, patch): &(usize, Patch),
        trigger: Trigger,
    ) {
        let slot = &mut self.slots[index];
        let (Some(place), Some(notice)) = (slot.place, self.notices.last_mut()) else {
            return;
        };
        let (table, place) = (&mut self.tables[slot.object_type], place as usize);
        let layout = &table.layout.arrays[*number];
        let (property, mirror) = (layout.property, table.mirrors.get_mut(place, *number));
        let live = table.store.array(place, property);
        let mut scanner =
            Scanner { layout, capture: &mut self.capture, comparer: &mut self.comparer };
        let mut repair = Patch::default();
        let is_intact = mirror.matches(live, &mut scanner, &mut repair);
        let mut news =
            is_intact.then(|| ItemChanges::of(layout, &table.survey, patch, &mirror.items));
        mirror.items.apply(patch);
        if layout.has_references {
            self.references.patch(index, layout, patch);
        }

        let mut changed = !patch.is_empty();
        if !is_intact {
            let (local, unfit) = scanner.all(live, &mirror.items);
            // An item that the game added is not the one to which the server gave the same id.
            let added: HashSet<_> = patch.added().map(|(id, _)| id).collect();
            repair.between_matched(layout, [&local, &mirror.items], |id| match id {
                _ if added.contains(&id) => ItemMatch::Unrelated,
                _ if unfit.contains(&id) => ItemMatch::Altered,
                _ => ItemMatch::Same,
            });
            changed = local != mirror.items || !unfit.is_empty() || patch.reset;
            news = Some(ItemChanges::of(layout, &table.survey, &repair, &local));
        }
        let patch = if is_intact { patch } else { &repair };
        mirror.tie_to(live);
        if table.survey.watches_items(property) && !trigger.first_sight {
            slot.edited = true;
            let stage = Stage::PreRemove { property, items: &patch.removed };
            table.store.notify(place, stage, trigger, &mut self.game);
        }
        table.store.array(place, property).apply(patch, &layout.spec, &self.capture.vocabulary);
        notice.items.extend(news.flatten());
        notice.received(&table.layout, property, changed);
    }
}

impl Notice {
    /// Has a post-change callback run for an item whose reference has come or gone.
    pub(super) fn item_resolved(&mut self, table: &Table, place: usize, holder: Holder) {
        let Holder { property, item, .. } = holder;
        let Some((number, layout)) = table.layout.array(property) else {
            return;
        };
        if !self.items.iter().any(|news| news.property == property) {
            let items = &table.mirrors.get(place, number).items;
            self.items.extend(ItemChanges::of(layout, &table.survey, &Patch::default(), items));
        }
        if let Some(news) = self.items.iter_mut().find(|news| news.property == property) {
            news.add_resolved(item);
        }
    }
}
