//! Writes units into packets, as sections that are copied from runs.
//!
//! Units are first *planned*, which encodes their updates and so tells what they will take. What has
//! been planned is then written, or dropped.

use std::ops::Range;

use super::encode::Start;
use super::outbox::Full;
use super::owed::{Need, Owed};
use super::packer::{Packer, Workspace};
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
    /// Their place in the list of what is owed.
    owed: u32,
    run: RunId,
    objects: u64,
    /// The bits of their updates.
    bits: usize,
    /// Those that the client will skip if an earlier spawn or name has not reached it.
    dependent: u64,
}

/// Some families of one unit, ready to be written.
struct Plan {
    /// Its place in the list of what is owed.
    unit: Range<usize>,
    sections: Range<usize>,
    /// The roots of the families that sections will carry, and of those that are left to `ordered`.
    plain: u64,
    ordered: u64,
    /// Whether any update may be longer than a packet, or carry a name.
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
pub(super) struct Cost {
    pub in_packets: usize,
    /// Those of the updates that are left to the stream.
    pub large: usize,
}

impl Packer<'_> {
    /// Plans the families of `roots` in the unit at a place in `list`.
    #[inline(always)]
    pub(super) fn plan_unit(&mut self, list: &[Owed], unit: Range<usize>, roots: u64) -> Cost {
        let Workspace { runs, plans: Plans { units, sections }, .. } = &mut *self.workspace;
        let (first, capacity) = (sections.len(), self.outbox.capacity());
        let (mut plain, mut ordered, mut needs_care, mut in_packets) = (0, 0, false, 0);
        for place in unit.clone() {
            let (owed, world) = (&list[place], self.world);
            let (view, mut left) = (&self.views[owed.view], owed.under(roots, owed.objects, world));
            match owed.need {
                Need::Ordered => ordered |= owed.roots & roots,
                Need::Due | Need::Repeat => plain |= owed.roots & roots,
            }
            while left != 0 {
                let (run, objects, dependent) = if left & view.steady != 0 {
                    let batch = self.tick_baselines.steady(view, left & view.steady);
                    (runs.find(world, view.block, batch), batch.objects, 0)
                } else {
                    let batch = self.tick_baselines.tracked(view, left, true);
                    let stands_alone =
                        matches!(batch.encode_key.start, Start::Nothing | Start::Present);
                    let batch = batch.or_from_level(world, view.block);
                    let dependent = if stands_alone { 0 } else { !view.confirmed() };
                    (runs.find(world, view.block, batch), batch.objects, dependent)
                };
                let bits = runs.get(run).bits(objects);
                needs_care |= !runs.get(run).is_plain(capacity);
                in_packets +=
                    bits + SECTION_BITS + if objects & (objects - 1) == 0 { SLOT_BITS } else { 64 };
                sections.push(Section { owed: place as u32, run, objects, bits, dependent });
                left &= !objects;
            }
        }
        units.push(Plan { unit, sections: first..sections.len(), plain, ordered, needs_care });
        let cost = Cost { in_packets, large: 0 };
        if needs_care { self.refine(cost, first) } else { cost }
    }

    /// Corrects the cost of the sections from `first` on, for their names and large updates.
    #[inline(never)]
    fn refine(&self, mut cost: Cost, first: usize) -> Cost {
        for &Section { run, objects, .. } in &self.workspace.plans.sections[first..] {
            let run = self.workspace.runs.get(run);
            cost.large += run.bits(run.longer_than(self.outbox.capacity(), objects));
            for (_, name) in run.names(objects) {
                if self.names.state(name) == NameState::Unsent {
                    cost.in_packets += Sections::name_bits(self.world.names().text_to_send(name));
                }
            }
        }
        Cost { in_packets: cost.in_packets - cost.large, ..cost }
    }

    /// Writes what has been planned. If room runs out, it notes where the next tick is to go on.
    pub(super) fn write_plans(&mut self, list: &[Owed]) -> Result<(), Full> {
        let mut plans = std::mem::take(&mut self.workspace.plans);
        let outcome = plans.units.iter_mut().try_for_each(|plan| {
            self.write_unit(list, &mut plans.sections[plan.sections.clone()], plan).inspect_err(
                |Full| {
                    let served = !(plan.plain | plan.ordered);
                    self.views.next_turn = (list[plan.unit.start].root_block, served);
                },
            )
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
        list: &[Owed],
        sections: &mut [Section],
        plan: &mut Plan,
    ) -> Result<(), Full> {
        self.check_room()?;
        if plan.needs_care {
            self.divert_to_ordered(list, sections, plan);
            plan.plain = self.prepare_lone(list, sections, plan.plain)?;
        }
        while plan.plain != 0 {
            let size = sections.iter().map(|it| it.bits + Sections::MAX_OVERHEAD_BITS).sum();
            let fitting = match self.outbox.has_room(size) {
                true => plan.plain,
                false => self.make_room(list, sections, plan)?,
            };
            for section in &mut *sections {
                let owed = &list[section.owed as usize];
                let objects = owed.under(fitting, section.objects, self.world);
                if objects != 0 {
                    section.bits -= self.write_section(owed, section, objects);
                    section.objects &= !objects;
                }
            }
            plan.plain &= !fitting;
        }
        if plan.ordered == 0 {
            Ok(())
        } else {
            self.write_ordered(&list[plan.unit.clone()], &mut plan.ordered)
        }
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

    /// Diverts the families of which a subobject is sent, and that have a large update or a name that
    /// the client may lack.
    #[inline(never)]
    fn divert_to_ordered(&mut self, list: &[Owed], sections: &[Section], plan: &mut Plan) {
        let (mut awkward, mut joint) = (0, 0);
        for &Section { owed, run, objects, .. } in sections {
            let (owed, run) = (list[owed as usize], self.workspace.runs.get(run));
            let unknown =
                run.names(objects).filter(|&(_, name)| self.names.state(name) != NameState::Known);
            let large = run.longer_than(self.outbox.capacity(), objects);
            awkward |=
                owed.roots_of(unknown.fold(large, |set, (object, _)| set | object), self.world);
            joint |= if owed.is_subobject { owed.roots } else { 0 };
        }
        self.divert(list, plan, awkward & joint);
    }

    fn divert(&mut self, list: &[Owed], plan: &mut Plan, families: u64) {
        (plan.plain, plan.ordered) = (plan.plain & !families, plan.ordered | families);
        for owed in list[plan.unit.clone()].iter().filter(|owed| owed.need == Need::Due) {
            self.defer_steady(owed.view, owed.under(families, owed.objects, self.world));
        }
    }

    /// For the families of `plain`: leaves large updates to the stream, and sends the names that the
    /// others need. Returns the roots of those.
    #[inline(never)]
    fn prepare_lone(
        &mut self,
        list: &[Owed],
        sections: &mut [Section],
        plain: u64,
    ) -> Result<u64, Full> {
        let mut roots = 0;
        for Section { owed, run, objects, bits, dependent } in sections {
            let owed = list[*owed as usize];
            *objects = owed.under(plain, *objects, self.world);
            let large = self.workspace.runs.get(*run).longer_than(self.outbox.capacity(), *objects);
            if large != 0 {
                self.defer_steady(owed.view, large);
                self.views.queue_large(owed.view, large, self.world.tick());
                *objects &= !large;
            }
            let run = self.workspace.runs.get(*run);
            self.large_allowance = self.large_allowance.saturating_sub(run.bits(large));
            for (object, name) in run.names(*objects) {
                if self.names.state(name) == NameState::Unsent {
                    self.names.has_room().then_some(()).ok_or(Full)?;
                    self.outbox.send_name(name, self.names, self.world.names())?;
                }
                if self.names.state(name) != NameState::Known {
                    *dependent |= object;
                }
            }
            *bits = run.bits(*objects);
            roots |= owed.roots_of(*objects, self.world);
        }
        Ok(roots)
    }

    /// The bits that the families of `roots` take, apart from the first section's own.
    fn size(&self, list: &[Owed], sections: &[Section], roots: u64) -> usize {
        let mut size = 0;
        for &Section { owed, run, objects, bits, .. } in sections {
            size += match list[owed as usize].under(roots, objects, self.world) {
                0 => continue,
                all if all == objects => bits,
                some => self.workspace.runs.get(run).bits(some),
            } + Sections::MAX_OVERHEAD_BITS;
        }
        size - Sections::MAX_OVERHEAD_BITS
    }

    /// Leaves a packet open that has room for a plan's first few families, and returns their roots. If
    /// no packet could hold the very first, that one is diverted instead.
    #[inline(never)]
    fn make_room(
        &mut self,
        list: &[Owed],
        sections: &[Section],
        plan: &mut Plan,
    ) -> Result<u64, Full> {
        let (mut roots, first) = (plan.plain, plan.plain.trailing_zeros());
        let needed = self.size(list, sections, 1 << first);
        if needed > self.outbox.capacity() {
            self.divert(list, plan, 1 << first);
            return Ok(0);
        }
        let room = self.outbox.room(needed)?;
        // The objects of a block have updates of much the same size, so one guess is usually enough.
        while let size = self.size(list, sections, roots)
            && size > room
        {
            let slots = (roots.ilog2() + 1 - first) as usize * room / size;
            roots &= below(first + slots.max(1) as u32);
        }
        Ok(roots)
    }

    /// Writes some of a section's objects, and returns the bits of their updates.
    #[inline(always)]
    fn write_section(&mut self, owed: &Owed, section: &Section, objects: u64) -> usize {
        let (run, tick) = (self.workspace.runs.get(section.run), self.world.tick());
        let bits = self.outbox.write_section(&self.workspace.runs, section.run, objects);
        if owed.need != Need::Repeat {
            let view = &mut self.views[owed.view];
            let sent = SentUpdate {
                tracked: objects & view.steady == 0,
                is_subobject: owed.is_subobject,
                ..run.batch(objects).sent(owed.view, section.dependent)
            };
            self.outbox.sent_packets.add_update(tick, sent);
            if sent.tracked {
                view.note_first_spawn(objects);
                view.sent(tick, &sent, true);
            }
        }
        bits
    }
}
