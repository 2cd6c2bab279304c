//! Lists what one connection is owed in a tick, by the block of each object's root.
//!
//! A family must be whole at one tick on the client, whichever packets arrive. So when any member is
//! sent, every other that the client is not known to hold is *repeated* in the same packet. A member
//! at rest is in no list, and costs nothing.

use std::ops::Range;

use super::batch::TickBaselines;
use super::packer::Packer;
use crate::base::mask::{ones, select};
use crate::server::tracking::{Stages, View};
use crate::server::world::{Block, BlockChanges, World};

/// Why some objects are listed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// They have changed, or their last update was lost.
    Due,
    /// Their last update is in flight, and another member of their family is due. The first update
    /// is still the one that counts, so no record is kept of this one.
    Repeat,
    /// They are due, and their families need the care of [`ordered`](super::ordered).
    Ordered,
}

/// Some objects of one view, which are all roots or all subobjects whose roots are in one block.
#[derive(Clone, Copy)]
pub(super) struct Owed {
    pub root_block: u32,
    pub is_subobject: bool,
    pub need: Need,
    pub view: u32,
    pub block: u32,
    pub objects: u64,
    /// Their roots, or themselves.
    pub roots: u64,
}

impl Owed {
    /// Those of `objects` whose roots are among `roots`.
    #[inline]
    pub fn under(&self, roots: u64, objects: u64, world: &World) -> u64 {
        if self.roots & !roots == 0 {
            objects
        } else if self.is_subobject {
            let block = world.block(self.block as usize);
            select(objects, |slot| roots >> block.root(slot).1 & 1 == 1)
        } else {
            objects & roots
        }
    }

    /// The roots of some of its objects.
    pub fn roots_of(&self, objects: u64, world: &World) -> u64 {
        if objects == self.objects {
            self.roots
        } else if self.is_subobject {
            let block = world.block(self.block as usize);
            ones(objects).fold(0, |roots, slot| roots | 1 << block.root(slot).1)
        } else {
            objects
        }
    }

    /// Only the families of `roots`.
    fn only(self, roots: u64, world: &World) -> Self {
        Self { objects: self.under(roots, self.objects, world), roots: self.roots & roots, ..self }
    }
}

/// Splits some places of a list into units: all that it has of the families whose roots are in one block.
#[inline]
pub(super) fn units(list: &[Owed], places: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let units = list[places.clone()].chunk_by(|a, b| a.root_block == b.root_block);
    units.scan(places.start, |end, unit| Some(std::mem::replace(end, *end + unit.len())..*end))
}

/// Lists some objects of a view: first its roots, then its subobjects by the blocks of their roots.
#[inline(always)]
fn add(list: &mut Vec<Owed>, world: &World, (view, block): (u32, usize), objects: u64, need: Need) {
    let (tables, block) = (world.block(block), block as u32);
    let (roots, subobjects) = (objects & !tables.subobjects, objects & tables.subobjects);
    let owed =
        Owed { root_block: block, is_subobject: false, need, view, block, objects: roots, roots };
    if roots != 0 {
        list.push(owed);
    }
    if subobjects != 0 {
        add_subobjects(list, tables, owed, subobjects);
    }
}

#[inline(never)]
fn add_subobjects(list: &mut Vec<Owed>, tables: &Block, owed: Owed, mut left: u64) {
    while let Some(first) = ones(left).next() {
        let (root_block, mut objects, mut roots) = (tables.root(first).0, 0, 0);
        for slot in ones(left) {
            let (its_block, its_slot) = tables.root(slot);
            objects |= u64::from(its_block == root_block) << slot;
            roots |= u64::from(its_block == root_block) << its_slot;
        }
        list.push(Owed {
            root_block: root_block as u32,
            is_subobject: true,
            objects,
            roots,
            ..owed
        });
        left &= !objects;
    }
}

impl Packer<'_> {
    /// Fills `list`, in order of root block. In each unit the roots come first, since a client must
    /// have a parent before its subobject.
    pub(super) fn list_owed(&mut self, list: &mut Vec<Owed>) {
        let (world, TickBaselines { tick, horizon, baselines, .. }) =
            (self.world, self.tick_baselines);
        self.views.prefetch();
        self.views.tidy(tick, baselines, self.outbox.sent_packets.answered_tick(tick), horizon);
        list.clear();
        let mut inbox = std::mem::take(&mut self.views.inbox);
        for (index, place) in inbox.drain(..) {
            let (view, (block, changes)) = (&self.views[index], &world.changes()[place as usize]);
            let changed = self.changed_for(view, changes);
            let steady = changed & view.steady & view.wanted;
            add(list, world, (index, *block), steady, Need::Due);
            let others = changed & !steady;
            if others != 0 && others & view.interest() & !view.stale != 0 {
                self.defer(index, others & view.interest() & !view.stale);
            }
        }
        self.views.inbox = inbox;
        for &index in &self.views.backlogged {
            let view = &self.views[index];
            add(list, world, (index, view.block), view.ready(), Need::Due);
        }

        // Subobjects that the client may lack are listed in case their families are due.
        if !list.is_empty() {
            for &index in &self.views.backlogged {
                let view = &self.views[index];
                let subobjects = world.block(view.block).subobjects & view.tracked();
                if subobjects != 0 {
                    let lacking = subobjects & view.unsettled(tick);
                    add(list, world, (index, view.block), lacking, Need::Repeat);
                }
            }
            if self.outbox.sent_packets.has_unresolved_subobjects() {
                self.list_subobjects_in_flight(list);
            }
        }
        list.sort_by_key(|owed| owed.root_block << 1 | u32::from(owed.is_subobject));

        if !list.iter().any(|owed| self.may_have_family(owed)) {
            return;
        }
        let mut whole = std::mem::take(&mut self.workspace.whole);
        whole.clear();
        for unit in units(list, 0..list.len()) {
            self.complete_families(&list[unit], &mut whole);
        }
        self.workspace.whole = std::mem::replace(list, whole);
    }

    /// The objects of a view whose changes of this tick the connection may see.
    pub fn changed_for(&self, view: &View, changes: &BlockChanges) -> u64 {
        changes.changed_for(view.relations, self.tick_baselines.replay)
    }

    /// The steady objects of a view that have an update in flight, and do not change in this tick.
    pub(super) fn steady_in_flight(&mut self, index: u32) -> u64 {
        let in_flight = self.workspace.in_flight.of(index, self.outbox.sent_packets);
        let view = &self.views[index];
        let objects = in_flight & view.steady & view.wanted;
        match self.world.changes_of(view.block).filter(|_| objects != 0) {
            Some(changes) => objects & !self.changed_for(view, changes),
            None => objects,
        }
    }

    fn list_subobjects_in_flight(&mut self, list: &mut Vec<Owed>) {
        let mut turn = 0;
        while let Some(index) =
            self.workspace.in_flight.with_subobjects(turn, self.outbox.sent_packets)
        {
            if let Some(block) =
                self.views.get_mut(index).filter(|view| view.steady != 0).map(|view| view.block)
            {
                let subobjects = self.steady_in_flight(index) & self.world.block(block).subobjects;
                add(list, self.world, (index, block), subobjects, Need::Repeat);
            }
            turn += 1;
        }
    }

    /// Whether more than these objects themselves may have to go.
    fn may_have_family(&self, owed: &Owed) -> bool {
        owed.is_subobject
            || self.dormant_roots.is_some()
            || self.world.block(owed.block as usize).lives != 0
    }

    /// Copies a unit to `list`. Families with nothing due are left out, the others get their roots
    /// if those are in flight, and those that sections alone cannot carry are marked as ordered.
    fn complete_families(&mut self, unit: &[Owed], list: &mut Vec<Owed>) {
        let (world, root_block) = (self.world, unit[0].root_block as usize);
        if !self.may_have_family(&unit[unit.len() - 1]) {
            return list.extend_from_slice(unit);
        }

        let due = || unit.iter().filter(|owed| owed.need == Need::Due);
        let families = due().fold(0, |roots, owed| roots | owed.roots);
        if families == 0 {
            return;
        }
        let root_view = match unit[0].is_subobject {
            true => self.subscriptions.view(root_block, self.connection),
            false => Some(unit[0].view),
        };
        let ordered = root_view.map_or(families, |view| self.find_ordered(unit, view, families));

        let due_roots =
            due().filter(|owed| !owed.is_subobject).fold(0, |roots, owed| roots | owed.roots);
        let roots_not_due = families & !(due_roots | ordered);
        if let Some(index) = root_view.filter(|_| roots_not_due != 0) {
            let lacking = self.steady_in_flight(index) | self.views[index].unsettled(world.tick());
            add(list, world, (index, root_block), roots_not_due & lacking, Need::Repeat);
        }
        for owed in unit {
            let plain = owed.only(families & !ordered, world);
            list.extend((plain.objects != 0).then_some(plain));
            if owed.need == Need::Due && owed.roots & ordered != 0 {
                // `ordered` looks for them in the backlog.
                let owed = Owed { need: Need::Ordered, ..owed.only(ordered, world) };
                self.defer_steady(owed.view, owed.objects);
                list.push(owed);
            }
        }
    }

    /// Those of a unit's `families` whose members are at different stages of their lives, or wait
    /// for something. `index` is the view of their roots.
    fn find_ordered(&self, unit: &[Owed], index: u32, families: u64) -> u64 {
        let (world, view) = (self.world, &self.views[index]);
        let (block, root_stages) = (world.block(view.block), view.stages());
        // An earlier life of a pooled object must arrive first.
        let lives = block.lives & block.in_family & !root_stages.created;
        let late = self.late_lives(index, families & !lives);
        let mut ordered = lives | late | self.dormant_among(block, view.block, families);
        for owed in unit.iter().filter(|owed| owed.is_subobject) {
            let stages = self.subobject_stages(owed, world.block(owed.block as usize));
            let mut left = owed.objects;
            for (objects, roots) in stages.all().into_iter().zip(root_stages.all()) {
                ordered |= owed.roots_of(left & objects, world) & !roots;
                left &= !objects;
            }
            ordered |= owed.roots_of(left, world);
        }
        ordered & families
    }

    /// The stages of listed subobjects, without those that need more than a section.
    fn subobject_stages(&self, owed: &Owed, block: &Block) -> Stages {
        let view = &self.views[owed.view];
        let Stages { created, unsent, lost, spawning, leaving } = view.stages();
        // Sections are in no order of depth, and a parent's spawn must come first.
        let shallow = !block.nested;
        // After its spawn, only a change that the connection may see can be coded as usual.
        let usual = !block.ever_initial_only | if owed.need == Need::Due { view.steady } else { 0 };
        Stages {
            created: created & usual,
            unsent: unsent & shallow,
            lost: lost & shallow,
            spawning: spawning & usual,
            leaving: leaving & usual,
        }
    }

    /// The `roots` whose subobjects may have writes that were held back. Those must go with the rest.
    fn dormant_among(&self, block: &Block, index: usize, roots: u64) -> u64 {
        let Some(relevancy) = self.dormant_roots else { return 0 };
        select(roots & block.in_family, |slot| relevancy.object(block.id(index, slot)).is_dormant())
    }
}
