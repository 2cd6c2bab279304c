//! Copying an object's fast arrays to their mirrors.

use super::world::World;
use crate::base::id::ObjectId;
use crate::base::mask::{PropertySet, ones};
use crate::base::prefetch::prefetch;
use crate::model::handler::{ItemChanges, Role, Trigger};
use crate::store::{PreRemoval, Scanner};

impl World {
    /// Prefetches for copying some published objects of a block, if their type has arrays.
    #[inline]
    pub(super) fn prefetch_with_arrays(&mut self, index: usize, objects: u64) {
        let block = &self.blocks[index];
        let table = &mut self.storages[block.object_type].table;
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
        let (table, place) = (&mut self.storages[block.object_type].table, block.place(id.slot()));
        let (first_sight, tick) = (block.published & id.bit() == 0, self.tick + 1);
        let notifies = self.schema.notifies_on_authority();
        if first_sight {
            table.mirrors.reset(&table.layout, place);
        }
        differ.capture.clear_overflows();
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
                differ.item_news.extend(ItemChanges::of(layout, &table.survey, patch, before));
            }
            if notifies && table.survey.watches_items(layout.property) && !patch.removed.is_empty()
            {
                let trigger = Trigger { object: id, role: Role::Authority, tick, first_sight };
                let (store, vocabulary) = (&mut *table.store, &differ.capture.vocabulary);
                let removal = PreRemoval { store, place, layout, vocabulary };
                removal.run(patch, before, trigger, &mut self.game);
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
