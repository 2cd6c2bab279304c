//! Writes units into packets, as sections that are copied from runs.
//!
//! Units are first *planned*, which encodes their updates and so tells what they will take. What has
//! been planned is then written, or dropped.

use std::ops::Range;

use super::batch::Batch;
use super::encode::Start;
use super::outbox::Full;
use super::owed::{Need, Owed};
use super::packer::Packer;
use super::runs::RunId;
use crate::base::mask::{below, ones};
use crate::protocol::wire::Sections;
use crate::server::tracking::{NameState, SentUpdate};

/// About what starting a section takes, and what naming each of its objects does.
const SECTION_BITS: usize = 24;
const SLOT_BITS: usize = 6;

/// Owed objects whose updates are in one run.
#[derive(Clone, Copy)]
struct Section {
    owed: Owed,
    batch: Batch,
    run: RunId,
    /// The bits of the updates.
    bits: usize,
    /// Those that the client will skip if an earlier spawn or name has not reached it.
    dependent: u64,
}

/// Some families of one unit, ready to be written.
struct Plan {
    /// Its place in the list of what is owed.
    unit: Range<usize>,
    roots: u64,
    sections: Range<usize>,
    /// Whether any update is longer than a packet, or carries a name.
    needs_care: bool,
}

/// The units that have been planned, in the order in which they are to be written.
#[derive(Default)]
pub(super) struct Plans {
    units: Vec<Plan>,
    sections: Vec<Section>,
}

impl Plans {
    pub fn clear(&mut self) {
        self.units.clear();
        self.sections.clear();
    }
}

/// About how many bits a plan takes.
#[derive(Default)]
pub(super) struct Cost {
    pub in_packets: usize,
    /// Those of the updates that are left to the stream.
    pub large: usize,
}

impl Packer<'_> {
    /// Plans the families of `roots` in the unit at a place in `owed`.
    #[inline(always)]
    pub(super) fn plan_unit(&mut self, owed: &[Owed], unit: Range<usize>, roots: u64) -> Cost {
        let (first, mut cost, mut needs_care) =
            (self.workspace.plans.sections.len(), Cost::default(), false);
        for &owed in &owed[unit.clone()] {
            let (view, mut left) =
                (&self.views[owed.view], owed.under(roots, owed.objects, self.world));
            while left != 0 {
                let batch = self.tick_baselines.batch(view, left);
                let (key, objects) = (batch.encode_key, batch.objects);
                let stands_alone = objects & view.steady != 0
                    || matches!(key.start, Start::Nothing | Start::Present);
                let dependent = if stands_alone { 0 } else { !view.confirmed() };
                let id = self.workspace.runs.find(self.world, view.block, key, objects);
                let run = self.workspace.runs.get(id);
                let (bits, large) =
                    (run.bits(objects), run.longer_than(self.outbox.capacity(), objects));
                cost.in_packets +=
                    bits + SECTION_BITS + if objects.is_power_of_two() { SLOT_BITS } else { 64 };
                if large != 0 {
                    needs_care = true;
                    cost.large += run.bits(large);
                }
                for (_, name) in run.names(objects) {
                    needs_care = true;
                    if self.names.state(name) == NameState::Unsent {
                        cost.in_packets +=
                            Sections::name_bits(self.world.names().text_to_send(name));
                    }
                }
                self.workspace.plans.sections.push(Section {
                    owed,
                    batch,
                    run: id,
                    bits,
                    dependent,
                });
                left &= !objects;
            }
        }
        let Plans { units, sections } = &mut self.workspace.plans;
        units.push(Plan { unit, roots, sections: first..sections.len(), needs_care });
        Cost { in_packets: cost.in_packets - cost.large, ..cost }
    }

    /// Writes what has been planned. If room runs out, it notes where the next tick is to go on.
    pub(super) fn write_plans(&mut self, owed: &[Owed]) -> Result<(), Full> {
        let mut plans = std::mem::take(&mut self.workspace.plans);
        let outcome = plans.units.iter_mut().try_for_each(|plan| {
            let (unit, sections) =
                (&owed[plan.unit.clone()], &mut plans.sections[plan.sections.clone()]);
            self.write_unit(unit, sections, plan)
                .inspect_err(|Full| self.views.next_turn = (unit[0].root_block, !plan.roots))
        });
        plans.clear();
        self.workspace.plans = plans;
        outcome
    }

    /// Nothing is worth encoding once the tick's packets are used up.
    #[inline]
    pub(super) fn check_room(&self) -> Result<(), Full> {
        if self.outbox.is_full() || self.large_allowance == 0 { Err(Full) } else { Ok(()) }
    }

    /// Writes each family in one packet, and takes those that it has dealt with out of the plan.
    #[inline(always)]
    fn write_unit(
        &mut self,
        unit: &[Owed],
        sections: &mut [Section],
        plan: &mut Plan,
    ) -> Result<(), Full> {
        self.check_room()?;
        let (mut left, mut ordered) = (0, 0);
        for owed in unit {
            *if owed.need == Need::Ordered { &mut ordered } else { &mut left } |=
                owed.roots & plan.roots;
        }
        if plan.needs_care {
            ordered |= self.divert_to_ordered(unit, sections);
            left = self.prepare_lone(sections, ordered)?;
        }
        while left != 0 {
            plan.roots = left | ordered;
            let mut fitting = self.make_room(sections, left)?;
            for section in &*sections {
                let objects = section.owed.under(fitting, section.batch.objects, self.world);
                if objects != 0 {
                    self.write_section(section, objects);
                }
            }
            if fitting == 0 {
                // No packet holds the first family.
                fitting = left & left.wrapping_neg();
                self.defer_families(unit, fitting);
                ordered |= fitting;
            }
            left &= !fitting;
        }
        plan.roots = ordered;
        if ordered == 0 { Ok(()) } else { self.write_ordered(unit, &mut plan.roots) }
    }

    #[inline(never)]
    fn write_ordered(&mut self, unit: &[Owed], left: &mut u64) -> Result<(), Full> {
        let families = *left;
        for owed in unit.iter().filter(|owed| owed.need != Need::Repeat) {
            for slot in ones(owed.under(families, owed.objects, self.world)) {
                self.pack_ordered(owed.view, slot)?;
                *left &= !owed.roots_of(1 << slot, self.world);
            }
        }
        Ok(())
    }

    /// Returns the families of which a subobject is sent, and that have a large update or a name that
    /// the client may lack.
    #[inline(never)]
    fn divert_to_ordered(&mut self, unit: &[Owed], sections: &[Section]) -> u64 {
        let (mut awkward, mut joint) = (0, 0);
        for Section { owed, batch, run, .. } in sections {
            let run = self.workspace.runs.get(*run);
            let unknown = run
                .names(batch.objects)
                .filter(|&(_, name)| self.names.state(name) != NameState::Known);
            let large = run.longer_than(self.outbox.capacity(), batch.objects);
            awkward |=
                owed.roots_of(unknown.fold(large, |set, (object, _)| set | object), self.world);
            joint |= if owed.is_subobject { owed.roots } else { 0 };
        }
        self.defer_families(unit, awkward & joint);
        awkward & joint
    }

    fn defer_families(&mut self, unit: &[Owed], families: u64) {
        for owed in unit.iter().filter(|owed| owed.need == Need::Due) {
            self.defer_steady(owed.view, owed.under(families, owed.objects, self.world));
        }
    }

    /// For the families that are not `ordered`: leaves large updates to the stream, and sends the names
    /// that the others need. Returns the roots of those.
    #[inline(never)]
    fn prepare_lone(&mut self, sections: &mut [Section], ordered: u64) -> Result<u64, Full> {
        let mut roots = 0;
        for Section { owed, batch, run, bits, dependent } in sections {
            batch.objects = owed.under(!ordered, batch.objects, self.world);
            let large =
                self.workspace.runs.get(*run).longer_than(self.outbox.capacity(), batch.objects);
            if large != 0 {
                self.defer_steady(owed.view, large);
                self.views.queue_large(owed.view, large, self.world.tick());
                batch.objects &= !large;
            }
            let run = self.workspace.runs.get(*run);
            self.large_allowance = self.large_allowance.saturating_sub(run.bits(large));
            for (object, name) in run.names(batch.objects) {
                if self.names.state(name) == NameState::Unsent {
                    self.names.has_room().then_some(()).ok_or(Full)?;
                    self.outbox.send_name(name, self.names, self.world.names())?;
                }
                if self.names.state(name) != NameState::Known {
                    *dependent |= object;
                }
            }
            *bits = run.bits(batch.objects);
            roots |= owed.roots_of(batch.objects, self.world);
        }
        Ok(roots)
    }

    /// The bits that the families of `roots` take, apart from the first section's own.
    #[inline(always)]
    fn size(&self, sections: &[Section], roots: u64) -> usize {
        let size = |Section { owed, batch, run, bits, .. }: &Section| match owed.under(
            roots,
            batch.objects,
            self.world,
        ) {
            0 => 0,
            all if all == batch.objects => bits + Sections::MAX_OVERHEAD_BITS,
            some => self.workspace.runs.get(*run).bits(some) + Sections::MAX_OVERHEAD_BITS,
        };
        sections.iter().map(size).sum::<usize>() - Sections::MAX_OVERHEAD_BITS
    }

    /// Leaves a packet open that has room for the first few of `roots`, and returns those. Returns
    /// none if no packet could hold the very first.
    #[inline(always)]
    fn make_room(&mut self, sections: &[Section], mut roots: u64) -> Result<u64, Full> {
        let (first, mut size) = (roots.trailing_zeros(), self.size(sections, roots));
        if self.outbox.has_room(size) {
            return Ok(roots);
        }
        let needed = self.size(sections, 1 << first);
        if needed > self.outbox.capacity() {
            return Ok(0);
        }
        let room = self.outbox.room(needed)?;
        // The objects of a block have updates of much the same size, so one guess is usually enough.
        while size > room {
            let slots = (roots.ilog2() + 1 - first) as usize * room / size;
            roots &= below(first + slots.max(1) as u32);
            size = self.size(sections, roots);
        }
        Ok(roots)
    }

    #[inline(always)]
    fn write_section(&mut self, section: &Section, objects: u64) {
        let &Section { owed, ref batch, run, dependent, .. } = section;
        let (block, view) = (owed.block as usize, &mut self.views[owed.view]);
        let heading = batch.heading(self.world.block(block).object_type());
        let out =
            self.outbox.start_section(heading, block, &self.workspace.runs.get(run).slots(objects));
        self.workspace.runs.copy(run, objects, out);
        self.outbox.note(block, Batch { objects, ..*batch });
        if owed.need == Need::Repeat {
            return;
        }
        let tracked = objects & view.steady == 0;
        let sent = SentUpdate {
            tracked,
            is_subobject: owed.is_subobject,
            ..batch.sent(owed.view, objects, dependent)
        };
        self.outbox.sent_packets.add_update(self.world.tick(), sent);
        if tracked {
            view.note_first_spawn(objects);
            view.sent(self.world.tick(), &sent, true);
        }
    }
}
