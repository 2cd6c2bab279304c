//! The copies that this client writes. Each call that takes an id is for one that has a copy.

use super::copies::{Copies, Slot};
use super::references::Holder;
use crate::base::id::ObjectId;
use crate::base::mask::PropertySet;
use crate::event::EventObject;
use crate::model::array::{ItemId, Patch};
use crate::model::handler::{ItemChanges, Role, Stage, Trigger};
use crate::model::layout::Layout;
use crate::model::row::{Flag, Row, RowId};
use crate::model::value::Capture;
use crate::store::{Changes, Image, Live, PreRemoval, Table, Value};

/// Whether a version is one that the server sends to the object's writer.
pub(super) fn is_writers(version: Row<'_>, layout: &Layout) -> bool {
    let first = layout.client_written.iter().next();
    let place = first.and_then(|property| layout.properties[property].conditional);
    version.has(Flag::Owned) && !place.is_some_and(|place| version.has(Flag::Permitted(place)))
}

impl Copies {
    fn locate(&self, id: ObjectId) -> (usize, usize) {
        let index = self.find(id).expect("an object is written only while it has a copy");
        (index, self.slots[index].place.expect("a copy has a place") as usize)
    }

    pub fn table(&self, object_type: usize) -> Option<&Table> {
        self.tables.get(object_type)
    }

    pub fn describe(&self, id: ObjectId) -> EventObject {
        self.event_object(self.locate(id).0)
    }

    /// Whether there is a copy of this type whose newest version has this client as its writer,
    /// and is not from before `tenure`. The state can show a tenure's end before any order does.
    pub fn is_writable(&self, id: ObjectId, object_type: usize, tenure: u64) -> bool {
        self.slot(id).is_ok_and(|slot| {
            let Table { layout, history, .. } = &self.tables[slot.object_type];
            let version = history.row(slot.head);
            let is_current = slot.frozen_at == 0 && version.tick() >= tenure;
            slot.object_type == object_type && is_current && is_writers(version, layout)
        })
    }

    pub fn is_edited(&self, id: ObjectId) -> bool {
        self.slot(id).is_ok_and(|slot| slot.edited)
    }

    /// Whether the game has had a copy mutably since the last call.
    pub fn take_edited(&mut self, id: ObjectId) -> bool {
        self.slot_mut(id).is_ok_and(|slot| std::mem::take(&mut slot.edited))
    }

    pub fn live(&mut self, id: ObjectId) -> Live<'_> {
        let (index, place) = self.locate(id);
        self.live_at(self.slots[index].object_type, place)
    }

    pub fn live_at(&mut self, object_type: usize, place: usize) -> Live<'_> {
        Live::new(&mut self.tables[object_type], place, &mut self.capture, &mut self.comparer)
    }

    pub fn last_capture(&self) -> &Capture {
        &self.capture
    }

    /// Takes from what a writer's copy has `received` the values that it wrote itself, and still
    /// has. They come back at a handover, and are no news.
    pub(super) fn leave_out_own(
        &mut self,
        index: usize,
        received: &mut PropertySet,
        arrays: &[(usize, Patch)],
    ) {
        let (slot, table) = (&self.slots[index], &self.tables[self.slots[index].object_type]);
        let layout = table.layout.clone();
        let (Some(place), true) = (slot.place, received.intersects(&layout.client_written)) else {
            return;
        };
        let (mut image, place) = (Image::new(table, slot.head), place as usize);
        for (number, array) in layout.arrays.iter().enumerate() {
            let mut items = Box::new(table.mirrors.get(place, number).items.clone());
            let patches = arrays.iter().filter(|patch| patch.0 == number);
            patches.for_each(|(_, patch)| items.apply(patch));
            image.set(vec![(array.property, Value::Items(items))]);
        }
        let is_own = |property| layout.client_written.contains(property);
        let own = received.iter().filter(|&property| is_own(property)).collect();
        let news = self.differing(index, &image, &own);
        *received = received.iter().filter(|&it| !is_own(it) || news.contains(it)).collect();
    }

    /// Those of `properties` in which a copy differs from an image. The mirrors of the other fast
    /// arrays become the image's, since no update is to bring them there.
    fn differing(&mut self, index: usize, image: &Image, properties: &PropertySet) -> PropertySet {
        let Slot { object_type, place, .. } = self.slots[index];
        let place = place.expect("a copy has a place") as usize;
        let changes = self.live_at(object_type, place).changes(image, properties);
        let differing: PropertySet = changes.iter().map(|change| change.0).collect();
        let table = &mut self.tables[object_type];
        for (property, value) in image.select(properties).filter(|it| !differing.contains(it.0)) {
            if let (Some((number, layout)), Value::Items(items)) =
                (table.layout.array(property), value)
            {
                let (mirror, mut patch) = (table.mirrors.get_mut(place, number), Patch::default());
                patch.between(layout, [&mirror.items, items], false);
                mirror.items.apply(&patch);
                // Later edits count from here, or one that undid an earlier would go unnoticed.
                mirror.tie_to(table.store.array(place, property));
                self.references.patch(index, layout, &patch);
            }
        }
        differing
    }

    /// Gives a copy the values of a grant. No callback runs for one that it has already.
    pub fn take_grant(&mut self, id: ObjectId, granted: &Image) {
        let (index, _) = self.locate(id);
        let written = self.tables[self.slots[index].object_type].layout.client_written.clone();
        let news = self.differing(index, granted, &written);
        self.overwrite(id, granted, &news);
    }

    /// Gives a copy some properties of an image, as an update would.
    pub fn overwrite(&mut self, id: ObjectId, image: &Image, properties: &PropertySet) {
        let (index, place) = self.locate(id);
        let (object_type, head) = (self.slots[index].object_type, self.slots[index].head);
        let table = &mut self.tables[object_type];
        // `edited` is taken from written copies, so no update may rely on it.
        table.disable_fast_apply();
        let (row, mut arrays) = (table.history.draft(head, table.history.row(head).tick()), vec![]);
        for (property, value) in image.select(properties) {
            match value {
                Value::Words(words) => table.history.set(row, property, words),
                Value::Items(items) => {
                    let (number, layout) = table.layout.array(property).expect("it has items");
                    let mut patch = Patch::default();
                    patch.between(layout, [&table.mirrors.get(place, number).items, items], false);
                    arrays.push((number, patch));
                }
            }
        }
        if !properties.is_empty() {
            self.write_aside(index, row, properties, &arrays);
        }
        self.tables[object_type].history.discard(row);
    }

    /// Tells the game of its own changes, as the server does of those that it copies. `old` has
    /// the values that `image` had before, and `patches` one for each array among them.
    pub fn announce_own(&mut self, id: ObjectId, image: &Image, old: &Changes, patches: &[Patch]) {
        let (index, place) = self.locate(id);
        let trigger = Trigger { role: Role::Authority, ..self.trigger(index, false) };
        let (object, notifies) = (self.event_object(index), self.schema.notifies_on_authority());
        let slot = &mut self.slots[index];
        let (table, vocabulary) = (&mut self.tables[slot.object_type], &self.capture.vocabulary);
        let due: PropertySet = old.iter().map(|change| change.0).collect();
        let (row, mut items, mut patches) =
            (table.history.draft(slot.head, 0), Vec::new(), patches.iter());
        for &(property, ref value) in old {
            match (value, image.get(property)) {
                (Value::Words(before), Value::Words(now)) => {
                    table.history.set(row, property, before);
                    if table.layout.referring.contains(property) {
                        let holder = Holder { slot: index, property, item: ItemId::default() };
                        self.references.set(holder, &table.layout.properties[property].node, now);
                    }
                }
                (Value::Items(before), _) => {
                    let (number, layout) = table.layout.array(property).expect("it has items");
                    let patch = patches.next().expect("each array has a patch");
                    // Otherwise the items would come back at a handover as new ones.
                    table.mirrors.get_mut(place, number).items.apply(patch);
                    // The live array's edits are from before, so it must be compared whole.
                    table.store.array(place, property).edits_mut().note_reorder();
                    self.references.patch(index, layout, patch);
                    if !notifies {
                        continue;
                    }
                    items.extend(ItemChanges::of(layout, &table.survey, patch, before));
                    if table.survey.watches_items(property) && !patch.removed.is_empty() {
                        let removal =
                            PreRemoval { store: &mut *table.store, place, layout, vocabulary };
                        removal.run(patch, before, trigger, &mut self.game);
                    }
                }
                _ => {}
            }
        }
        if notifies && (due.intersects(&table.layout.notifying) || !items.is_empty()) {
            let old = table.history.row(row);
            let stage = Stage::Handlers { items: &items, due: &due, old, vocabulary };
            table.store.notify(place, stage, trigger, &mut self.game);
            slot.edited = true;
        }
        table.history.discard(row);
        self.events.changed(&mut slot.ticket, &due, || (object, table.descriptor));
    }

    /// A type's `Default`.
    pub fn default_image(&self, object_type: usize) -> Option<Image> {
        Some(Image::new(self.table(object_type)?, RowId::DEFAULTS))
    }
}
