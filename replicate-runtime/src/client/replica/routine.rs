//! The commonest update: a plain delta, in order, for a copy that needs nothing but its new values.
//!
//! Each step does what `Batch::section` or `Copies::record` would, or else leaves the update to it.

use super::copies::{Copies, Page};
use super::decode::{Batch, Staged};
use crate::base::mask::{PropertySet, ones};
use crate::base::prefetch::Address;
use crate::event::EventObject;
use crate::model::declare::Incoming;
use crate::model::row::{Flag, Flags, RowId};
use crate::protocol::wire::{BitReader, Coding, Lead};

/// What a routine update does to its copy, so long as that still has the version `head`.
#[derive(Clone, Copy)]
pub(super) struct Routine {
    head: RowId,
    flags: Flags,
    received: u32,
}

impl Batch {
    /// Stages the first of a section's `objects` for as long as they are plain. Returns the others.
    #[inline(never)]
    #[expect(clippy::borrowed_box, reason = "where the box lies is prefetched too")]
    pub(super) fn stage_routine(
        &mut self,
        copies: &Copies,
        (block, page): (usize, &Box<Page>),
        mut objects: u64,
        [baseline, older]: [u64; 2],
        input: &mut BitReader<'_>,
    ) -> u64 {
        let (object_type, tick) = (page.object_type, self.tick);
        let (table, lead) =
            (&copies.tables[object_type], Lead::new(tick - baseline, baseline - older));
        let (history, layout) = (&table.history, &*table.layout);
        let rows = history.short_rows().filter(|_| layout.is_small && older >= history.horizon());
        let (Some(rows), Some(group)) = (rows, layout.groups.first()) else {
            return objects;
        };
        let mut stage = |slot| {
            self.lookups.take_step();
            self.heads.take_step();
            let known = page.slot(slot)?;
            let copy = &copies.slots[known];
            table.store.prefetch(copy.place? as usize);
            copies.events.prefetch(copy.ticket);
            let head = rows.get(copy.head);
            let (basis, baseline_row) = rows.at((copy.head, head), baseline);
            let baselines = [baseline_row, rows.at((basis, baseline_row), older).1];
            let (flags, withheld) = (head.first_flags(), head.withheld(group));
            let is_alive = head.has(Flag::Alive) && baselines[1].has(Flag::Alive);
            if head.tick() >= tick || !is_alive || flags != baseline_row.first_flags() {
                return None;
            }
            let (update, values) =
                self.decoded.read_plain_delta(layout, baselines, withheld, lead, input)?;
            let received = layout.differing_rows([values, head.values()]) & !withheld;
            let routine = Routine { head: copy.head, flags, received: received as u32 };
            self.lookups.note([
                Address::of(page),
                Address::of(&page.object_type),
                Address::of(&page.slots[slot]),
                Address::of(copy),
                head.address(),
            ]);
            self.staged.push(Staged {
                block,
                slot,
                known: Some(known),
                object_type,
                basis,
                update,
                arrays: 0..0,
                removal: None,
                coding: Coding::Delta { baseline, older },
                routine: (received & group.out_of_line == 0).then_some(routine),
            });
            Some(())
        };
        while ones(objects).next().and_then(&mut stage).is_some() {
            objects &= objects - 1;
        }
        objects
    }
}

impl Copies {
    /// Returns where the new version lies. If the update needs more, it changes nothing.
    #[inline(always)]
    pub(super) fn record_routine(
        &mut self,
        staged: &Staged,
        batch: &Batch,
        newest: u64,
    ) -> Option<Address> {
        let Routine { head, flags, received } = staged.routine?;
        let (slot, table) = (&mut self.slots[staged.known?], &mut self.tables[staged.object_type]);
        let is_plain = !slot.edited && slot.frozen_at == 0 && slot.kin.root.is_none();
        let is_attended = u64::from(received) & table.needs_full_apply.group(0) != 0;
        let place = slot.place.filter(|_| slot.head == head && is_plain && !is_attended)?;
        let values = batch.decoded.row(&staged.update, &table.layout)?;
        let row = table.history.append(&mut slot.head, (batch.tick, flags, values), newest);
        if received != 0 {
            let (received, vocabulary) =
                (&PropertySet::of_first(received.into()), &self.capture.vocabulary);
            table.store.write(place as usize, &Incoming { received, row, vocabulary });
            let object =
                || EventObject { id: slot.id, object_type: table.object_type, tag: slot.tag };
            self.events.changed(&mut slot.ticket, received, || (object(), table.descriptor));
        }
        Some(row.address())
    }
}
