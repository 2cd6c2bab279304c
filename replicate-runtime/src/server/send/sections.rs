//! Writes a unit into packets, as sections that are copied from runs.

use super::batch::Batch;
use super::encode::Start;
use super::outbox::Full;
use super::owed::{Need, Owed};
use super::packer::Packer;
use super::runs::RunId;
use crate::base::mask::{below, ones};
use crate::protocol::wire::Sections;
use crate::server::tracking::{NameState, SentUpdate};

/// Owed objects whose updates are in one run.
#[derive(Clone, Copy)]
pub(super) struct Section {
    pub owed: Owed,
    pub batch: Batch,
    pub run: RunId,
    /// Those that the client will skip if an earlier spawn or name has not reached it.
    dependent: u64,
}

impl Packer<'_> {
    /// Packs a unit's families of `roots`, and leaves in `roots` those for which there is no room.
    #[inline]
    pub(super) fn pack_unit(&mut self, unit: &[Owed], roots: &mut u64) -> Result<(), Full> {
        if unit.iter().any(|owed| owed.is_subobject || owed.need != Need::Due) {
            return self.pack_families(unit, roots);
        }
        // Nothing ties these objects to each other, so each section goes as it is planned.
        for &owed in unit {
            let mut left = owed.objects & *roots;
            while left != 0 {
                self.check_room()?;
                let section = self.plan_section(owed, left);
                let (run, objects) = (self.workspace.runs.get(section.run), section.batch.objects);
                left &= !objects;
                if run.names(objects).next().is_none() && self.outbox.has_room(run.bits(objects)) {
                    self.write_section(&section, objects);
                    *roots &= !objects;
                } else {
                    self.write_in_parts(section, roots)?;
                }
            }
        }
        Ok(())
    }

    /// Nothing is worth encoding once the tick's packets are used up.
    #[inline]
    fn check_room(&self) -> Result<(), Full> {
        if self.outbox.is_full() || self.large_allowance == 0 { Err(Full) } else { Ok(()) }
    }

    /// Writes a section of roots after its names, in as many packets as it needs.
    #[inline(never)]
    fn write_in_parts(&mut self, section: Section, roots: &mut u64) -> Result<(), Full> {
        let mut sections = [section];
        self.prepare_lone(&mut sections, 0)?;
        let mut left = sections[0].batch.objects;
        let outcome = self.write_together(&[], &sections, &mut left, &mut 0);
        *roots &= !section.batch.objects | left;
        outcome
    }

    #[inline(never)]
    fn pack_families(&mut self, unit: &[Owed], roots: &mut u64) -> Result<(), Full> {
        self.check_room()?;
        let mut sections = std::mem::take(&mut self.workspace.sections);
        let (chosen, mut ordered) = (*roots, 0);
        let outcome = self.pack_sections(unit, roots, &mut ordered, &mut sections);
        self.workspace.sections = sections;
        outcome?;

        let marked = unit.iter().filter(|owed| owed.need == Need::Ordered);
        ordered |= marked.fold(0, |families, owed| families | owed.roots) & chosen;
        *roots = ordered;
        for owed in
            unit.iter().filter(|owed| owed.need != Need::Repeat && owed.roots & ordered != 0)
        {
            for slot in ones(owed.under(ordered, owed.objects, self.world)) {
                self.pack_ordered(owed.view, slot)?;
                *roots &= !owed.roots_of(1 << slot, self.world);
            }
        }
        Ok(())
    }

    /// The section of some of `objects`, whose updates are encoded if no connection has had them yet.
    #[inline(always)]
    fn plan_section(&mut self, owed: Owed, objects: u64) -> Section {
        let view = &self.views[owed.view];
        let batch = self.tick_baselines.batch(view, objects);
        let stands_alone = matches!(batch.encode_key.start, Start::Nothing | Start::Present);
        let is_steady = batch.objects & view.steady != 0;
        let dependent = if is_steady || stands_alone { 0 } else { !view.confirmed() };
        let run = self.workspace.runs.find(self.world, view.block, batch.encode_key, batch.objects);
        Section { owed, batch, run, dependent }
    }

    /// Sorts a unit's families of `roots` into sections.
    #[inline]
    pub(super) fn plan_sections(
        &mut self,
        unit: &[Owed],
        roots: u64,
        mut plan: impl FnMut(&Self, Section),
    ) {
        for &owed in unit {
            let mut left = owed.under(roots, owed.objects, self.world);
            while left != 0 {
                let section = self.plan_section(owed, left);
                left &= !section.batch.objects;
                plan(self, section);
            }
        }
    }

    /// Adds to `ordered` the families that prove to need more than sections.
    fn pack_sections(
        &mut self,
        unit: &[Owed],
        roots: &mut u64,
        ordered: &mut u64,
        sections: &mut Vec<Section>,
    ) -> Result<(), Full> {
        // `joint` are the families of which a subobject is sent. Each must be in one packet.
        let (mut plain, mut joint) = (0, 0);
        for owed in unit.iter().filter(|owed| owed.need != Need::Ordered) {
            plain |= owed.roots & *roots;
            joint |= if owed.is_subobject { owed.roots & *roots } else { 0 };
        }
        sections.clear();
        let (capacity, mut are_simple) = (self.outbox.capacity(), true);
        self.plan_sections(unit, plain, |packer, section| {
            let (run, objects) = (packer.workspace.runs.get(section.run), section.batch.objects);
            are_simple &=
                run.longer_than(capacity, objects) == 0 && run.names(objects).next().is_none();
            sections.push(section);
        });
        if !are_simple {
            *ordered = self.divert_to_ordered(unit, sections, joint);
            self.prepare_lone(sections, *ordered)?;
        }

        let mut left = plain & !*ordered;
        let outcome = self.write_together(unit, sections, &mut left, ordered);
        *roots &= !(plain & !left & !*ordered);
        outcome
    }

    /// Returns the `joint` families with a long update, or with a name that the client may lack.
    #[cold]
    fn divert_to_ordered(&mut self, unit: &[Owed], sections: &[Section], joint: u64) -> u64 {
        let mut families = 0;
        for Section { owed, batch, run, .. } in sections {
            let run = self.workspace.runs.get(*run);
            let unknown = run
                .names(batch.objects)
                .filter(|&(_, name)| self.names.state(name) != NameState::Known);
            let long = run.longer_than(self.outbox.capacity(), batch.objects);
            let awkward = unknown.fold(long, |objects, (object, _)| objects | object);
            families |= owed.roots_of(awkward, self.world) & joint;
        }
        self.defer_families(unit, families);
        families
    }

    fn defer_families(&mut self, unit: &[Owed], families: u64) {
        for owed in unit.iter().filter(|owed| owed.need == Need::Due) {
            self.defer_steady(owed.view, owed.under(families, owed.objects, self.world));
        }
    }

    /// Leaves long updates to the stream, and sends the names that the others need.
    fn prepare_lone(&mut self, sections: &mut [Section], ordered: u64) -> Result<(), Full> {
        for Section { owed, batch, run, dependent } in sections {
            batch.objects = owed.under(!ordered, batch.objects, self.world);
            let long =
                self.workspace.runs.get(*run).longer_than(self.outbox.capacity(), batch.objects);
            if long != 0 {
                self.defer_steady(owed.view, long);
                self.views.queue_large(owed.view, long, self.world.tick());
                self.large_allowance =
                    self.large_allowance.saturating_sub(self.workspace.runs.get(*run).bits(long));
                batch.objects &= !long;
            }
            for (object, name) in self.workspace.runs.get(*run).names(batch.objects) {
                if self.names.state(name) == NameState::Unsent {
                    self.names.has_room().then_some(()).ok_or(Full)?;
                    self.outbox.send_name(name, self.names, self.world.names())?;
                }
                if self.names.state(name) != NameState::Known {
                    *dependent |= object;
                }
            }
        }
        Ok(())
    }

    /// Writes the families of `roots`, each in one packet, and takes them out of `roots`.
    fn write_together(
        &mut self,
        unit: &[Owed],
        sections: &[Section],
        roots: &mut u64,
        ordered: &mut u64,
    ) -> Result<(), Full> {
        while *roots != 0 {
            let size = self.size(sections, *roots);
            let fitting = match self.outbox.has_room(size) {
                true => *roots,
                false => self.fitting(sections, *roots, size)?,
            };
            if fitting == 0 {
                // No packet holds the first family.
                let first = *roots & roots.wrapping_neg();
                self.defer_families(unit, first);
                (*ordered, *roots) = (*ordered | first, *roots & !first);
                continue;
            }
            for section in sections {
                self.write_section(
                    section,
                    section.owed.under(fitting, section.batch.objects, self.world),
                );
            }
            *roots &= !fitting;
        }
        Ok(())
    }

    /// The bits that the families of `roots` take, apart from the first section's own.
    #[inline]
    fn size(&self, sections: &[Section], roots: u64) -> usize {
        let mut bits = 0;
        for Section { owed, batch, run, .. } in sections {
            let objects = owed.under(roots, batch.objects, self.world);
            if objects != 0 {
                bits += self.workspace.runs.get(*run).bits(objects) + Sections::MAX_OVERHEAD_BITS;
            }
        }
        bits.saturating_sub(Sections::MAX_OVERHEAD_BITS)
    }

    /// The first of `roots`, as many as the open packet or else a new one has room for.
    fn fitting(&mut self, sections: &[Section], roots: u64, size: usize) -> Result<u64, Full> {
        let first = roots.trailing_zeros();
        let needed = self.size(sections, 1 << first);
        if needed > self.outbox.capacity() {
            return Ok(0);
        }
        let room = self.outbox.room(needed)?;
        if size <= room {
            return Ok(roots);
        }
        let (mut fits, mut overflows) = (first + 1, roots.ilog2() + 1);
        while overflows - fits > 1 {
            let end = fits.midpoint(overflows);
            *if self.size(sections, roots & below(end)) <= room {
                &mut fits
            } else {
                &mut overflows
            } = end;
        }
        Ok(roots & below(fits))
    }

    #[inline(always)]
    fn write_section(&mut self, &Section { owed, batch, run, dependent }: &Section, objects: u64) {
        if objects == 0 {
            return;
        }
        let (block, view) = (owed.block as usize, &mut self.views[owed.view]);
        let heading = batch.heading(self.world.block(block).object_type());
        let out =
            self.outbox.start_section(heading, block, &self.workspace.runs.get(run).slots(objects));
        self.workspace.runs.copy(run, objects, out);
        self.outbox.note(block, Batch { objects, ..batch });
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
