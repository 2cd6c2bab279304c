//! Copying an object's fast arrays to their mirrors.

use super::World;

use crate::array::{Items, Patch, Scanner};
use crate::mask::{PropertySet, ones};
use crate::notify::{GameValues, ItemNews, Occasion, Stage};
use crate::prefetch::prefetch;
use crate::schema::ArrayLayout;
use crate::state::Store;
use crate::value::Vocabulary;
use crate::{ObjectId, Role};

impl World {
    /// Prefetches for copying some published objects of a block, if their type has arrays.
    #[inline]
    pub(super) fn prefetch_with_arrays(&mut self, index: usize, objects: u64) {
        let block = &self.blocks[index];
        let table = &mut self.shelves[block.object_type].table;
        let arrays = || table.layout.arrays.iter().enumerate();
        if arrays().len() == 0 {
            return;
        }
        for (slot, place) in ones(objects).map(|slot| (slot, block.place(slot))) {
            table.store.prefetch(place);
            table.history.prefetch(block.slots[slot].shadow);

            self.events.prefetch(block.slots[slot].ticket);
            arrays().for_each(|(number, _)| prefetch(table.mirrors.get(place, number)));
        }
        for (slot, place) in ones(objects).map(|slot| (slot, block.place(slot))) {
            table.store.prefetch_contents(place);
            table.history.prefetch_blobs(block.slots[slot].shadow);
            for (number, array) in arrays() {
                table.mirrors.get(place, number).prefetch(table.store.array(place, array.property));
            }
        }
    }

    /// Copies the arrays, if `reads_live`, and brings their shadows up to date unless the copy
    /// is `held_back`. It adds to `changed` those whose shadows have changed, or that hold a copy back.
    pub(super) fn copy_arrays(
        &mut self,
        id: ObjectId,
        reads_live: bool,
        held_back: bool,
        changed: &mut PropertySet,
    ) {
        let (block, differ) = (&mut self.blocks[id.block()], &mut self.differ);
        let (table, place) = (&mut self.shelves[block.object_type].table, block.place(id.slot()));
        let (first_sight, tick) = (block.published & id.bit() == 0, self.tick + 1);
        let notifies = self.schema.notifies_on_authority();
        if first_sight {
            table.mirrors.reset(&table.layout, place);
        }
        differ.capture.overflows.clear();
        for (number, layout) in table.layout.arrays.iter().enumerate() {
            let (mirror, patch) = (table.mirrors.get_mut(place, number), &mut differ.patch);
            patch.clear();
            if reads_live {
                let (capture, comparer) = (&mut differ.capture, &mut differ.comparer);
                let live = table.store.array(place, layout.property);
                mirror.copy(live, &mut Scanner { layout, capture, comparer }, patch);
            }
            if held_back {
                changed.extend(mirror.hold(patch).then_some(layout.property));
                continue;
            }
            mirror.resume(layout, patch);
            if patch.is_empty() && !first_sight {
                continue;
            }
            let before = match first_sight {
                true => &table.mirrors.defaults[number],
                false => &table.mirrors.get(place, number).items,
            };
            if notifies {
                differ.item_news.extend(ItemNews::of(layout, &table.survey, patch, before));
            }
            if notifies && table.survey.watches_items(layout.property) && !patch.removed.is_empty()
            {
                let occasion = Occasion { object: id, role: Role::Authority, tick, first_sight };
                let (store, vocabulary) = (&mut *table.store, &differ.capture.vocabulary);
                let removal = PreRemoval { store, place, layout, vocabulary };
                removal.run(patch, before, occasion, &mut self.game);
                block.touched |= id.bit();
            }
            let mirror = table.mirrors.get_mut(place, number);
            mirror.items.apply(patch);
            if !first_sight {
                mirror.log.record(patch, tick, mirror.items.len(), table.history.horizon());
            }
            let is_default =
                || table.mirrors.get(place, number).items == table.mirrors.defaults[number];
            if !(first_sight && is_default()) {
                changed.insert(layout.property);
            }
        }
        self.warn_of_overflows(id);
    }
}

/// Runs the pre-remove callbacks on the authority. The game has taken those items out already, so
/// the array is lent their shadows meanwhile.
pub(crate) struct PreRemoval<'a> {
    pub store: &'a mut dyn Store,
    pub place: usize,
    pub layout: &'a ArrayLayout,
    pub vocabulary: &'a Vocabulary,
}

impl PreRemoval<'_> {
    pub fn run(self, patch: &Patch, shadow: &Items, occasion: Occasion, game: &mut GameValues) {
        let Self { store, place, layout, vocabulary } = self;
        let live = store.array(place, layout.property);
        // The ids of an array that was replaced may be in use in the new one.
        let replacement = patch.reset.then(|| live.set_aside());
        let gone = patch.removed.iter().filter(|&&id| live.order().slot(id).is_none());
        let mut places: Vec<_> = gone.filter_map(|&id| Some((shadow.index_of(id)?, id))).collect();
        places.sort_unstable();
        let mut loan = Patch::default();
        for &(index, id) in &places {
            loan.placed.push((index, id));
            loan.add(id, shadow.get(id).expect("it has an index"));
        }
        live.apply(&loan, &layout.spec, vocabulary);

        let stage = Stage::PreRemove { property: layout.property, items: &patch.removed };
        store.notify(place, stage, occasion, game);

        let live = store.array(place, layout.property);
        if let Some(replacement) = replacement {
            return live.put_back(replacement);
        }
        loan.clear();
        loan.removed.extend(places.iter().map(|&(_, id)| id));
        live.apply(&loan, &layout.spec, vocabulary);
    }
}
