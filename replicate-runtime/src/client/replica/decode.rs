//! Decodes and checks a packet's sections, without changing any copy.
//!
//! The result is a list of [`Staged`] updates, which `commit` can apply without failing.

use std::ops::Range;

use super::arrays::{Patches, Target};
use super::slots::{Page, Slots};
use super::storage::Storage;
use crate::base::error::PacketError;
use crate::base::mask::ones;
use crate::base::prefetch::Address;
use crate::base::prefetch::Trail;
use crate::event::{ClientEvent, DespawnReason, EventQueue};
use crate::model::row::{Flag, Flags, RowId};
use crate::protocol::wire::{
    BitReader, Coding, Decoded, Fragments, Heading, Item, Lead, Sections, Update,
};

/// An update that has been checked against the client's history.
pub(super) struct Staged {
    pub block: usize,
    pub slot: usize,
    /// The slot's index in [`Slots`], if the client has heard of the slot before.
    pub index: Option<usize>,
    pub object_type: usize,
    /// The version that has the values which the update does not carry.
    pub basis: RowId,
    pub update: Update,
    /// The update's range of [`Patches`].
    pub arrays: Range<u32>,
    pub removal: Option<DespawnReason>,
    pub coding: Coding,
    pub fast: Option<FastUpdate>,
}

/// What an update on the fast path does to its copy, provided that `head` is still the copy's
/// newest version. The fast path takes the commonest update: a plain delta that arrives in order,
/// for a copy that needs nothing but its new values.
#[derive(Clone, Copy)]
pub(super) struct FastUpdate {
    pub head: RowId,
    pub flags: Flags,
    /// The properties that change.
    pub received: u32,
}

/// What the client knows before the packet. `events` is only prefetched.
struct Known<'a> {
    slots: &'a Slots,
    storage: &'a Storage,
    events: &'a EventQueue<ClientEvent>,
}

impl Staged {
    /// Whether the update freezes its copy, because the object is no longer relevant.
    #[inline]
    pub fn freezes(&self) -> bool {
        matches!(self.coding, Coding::Notice { .. }) && self.removal.is_none()
    }
}

/// The updates of one packet or snapshot. The buffers are reused for each packet.
#[derive(Default)]
pub(crate) struct DecodedPacket {
    tick: u64,
    staged: Vec<Staged>,
    /// The positions in `staged` that have a barrier before them.
    barriers: Vec<usize>,
    decoded: Decoded,
    patches: Patches,
    /// The blocks that the client first hears of in this packet, each with its type.
    new_blocks: Vec<(usize, usize)>,
    skipped: bool,
    is_backlogged: bool,
    fragments: Fragments,
    /// The addresses that the fast path read and wrote in the last tick. Packets tend to repeat
    /// their order of objects, so these are prefetched.
    lookups: Trail<5>,
    heads: Trail<1>,
}

/// What a commit reads of a [`DecodedPacket`].
#[derive(Clone, Copy)]
pub(super) struct Contents<'a> {
    pub tick: u64,
    pub staged: &'a [Staged],
    /// The positions in `staged` that have a barrier before them.
    pub barriers: &'a [usize],
    pub decoded: &'a Decoded,
    pub patches: &'a Patches,
}

impl DecodedPacket {
    /// Whether an update was left out because a spawn or a name that it needs has not arrived.
    pub fn has_skipped(&self) -> bool {
        self.skipped
    }

    /// Whether the server had more updates waiting for bandwidth.
    pub fn is_backlogged(&self) -> bool {
        self.is_backlogged
    }

    /// The fragments of channel messages that came with the updates.
    pub fn fragments(&self) -> &Fragments {
        &self.fragments
    }

    /// Each delta for a known slot, as the slot's index, the delta's tick and its baseline tick.
    pub(super) fn deltas(&self) -> impl Iterator<Item = (usize, u64, u64)> {
        self.staged.iter().filter_map(|staged| match staged.coding {
            Coding::Delta { baseline, .. } => Some((staged.index?, self.tick, baseline)),
            _ => None,
        })
    }

    /// Keeps the names that the packet defines, and returns its contents. The commit notes the
    /// versions of the fast path in the trail.
    pub(super) fn accept(&mut self, storage: &Storage) -> (Contents<'_>, &mut Trail<1>) {
        self.decoded.names.keep(&storage.vocabulary().names);
        let Self { tick, staged, barriers, decoded, patches, heads, .. } = self;
        (Contents { tick: *tick, staged, barriers, decoded, patches }, heads)
    }

    pub(super) fn decode(
        &mut self,
        slots: &Slots,
        storage: &mut Storage,
        tick: u64,
        input: &mut BitReader<'_>,
        events: &EventQueue<ClientEvent>,
    ) -> Result<(), PacketError> {
        storage.sweep_names();
        // No value holds the names that a refused packet adds, so a later sweep frees them.
        storage.swap_names(&mut self.decoded);
        let outcome = self.read(&Known { slots, storage, events }, tick, input);
        storage.swap_names(&mut self.decoded);
        outcome
    }

    fn read(
        &mut self,
        known: &Known<'_>,
        tick: u64,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        if tick > self.tick {
            self.lookups.rewind();
            self.heads.rewind();
        }
        (self.tick, self.skipped, self.is_backlogged) = (tick, false, false);
        self.staged.clear();
        self.barriers.clear();
        self.decoded.clear();
        self.patches.clear();
        self.decoded.names.start(tick);
        self.fragments.clear();
        self.new_blocks.clear();
        let mut sections = Sections::new(tick);
        while let Some(item) = sections.read(known.storage.type_count(), input)? {
            match item {
                Item::Section { heading, block, objects } => {
                    self.section(known, heading, block, objects, input)?
                }
                Item::Backlog => self.is_backlogged = true,
                Item::Barrier => self.barriers.push(self.staged.len()),
                Item::Name(definition) => self.decoded.names.define(definition),
                Item::Fragment => self.fragments.read_one(input)?,
            }
        }
        self.decoded.names.check()
    }

    fn section(
        &mut self,
        known: &Known<'_>,
        Heading { coding, removal }: Heading,
        block: usize,
        objects: u64,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        let page = known.slots.page(block);
        let object_type = self.block_type(block, page.map(|page| page.object_type()), coding)?;
        let (table, tick) = (known.storage.table(object_type), coding.tick(self.tick));
        let history = &table.history;
        let at = |from, tick| history.at(from, tick).ok_or(PacketError::Stale);
        let alive = |row| history.row(row).has(Flag::Alive);
        let lead = match coding {
            Coding::Delta { baseline, older } => Lead::new(tick - baseline, baseline - older),
            _ => Lead::default(),
        };
        let mut left = objects;
        loop {
            if let (Some(page), Coding::Delta { baseline, older }) = (page, coding) {
                left = self.stage_fast(known, (block, page), left, [baseline, older], input);
            }
            let Some(slot) = ones(left).next() else {
                return Ok(());
            };
            left &= left - 1;
            let index = page.and_then(|page| page.index_of(slot));
            let latest = index.map(|index| &known.slots[index]);
            let head = latest.map_or(RowId::DEFAULTS, |slot| slot.head);
            let copy_age = tick.saturating_sub(history.row(head).tick());
            let (basis, update) = match coding {
                Coding::Delta { baseline, older } => {
                    let basis = at(head, baseline)?;
                    let older = at(basis, older)?;
                    if !alive(basis) || !alive(older) || copy_age > 0 && !alive(head) {
                        return Err(PacketError::Inconsistent);
                    }
                    let baselines = [history.row(basis), history.row(older)];
                    (
                        basis,
                        self.decoded.read_delta(&table.layout, baselines, lead, copy_age, input)?,
                    )
                }
                Coding::Patch { .. } => {
                    (at(head, tick)?, self.decoded.read_absolute(&table.layout, false, input)?)
                }
                Coding::Spawn { .. } | Coding::LateSpawn { .. } => {
                    (RowId::DEFAULTS, self.decoded.read_absolute(&table.layout, true, input)?)
                }
                Coding::Notice { .. } => (at(head, tick)?, Update::default()),
            };
            let mut arrays = 0..0;
            if !table.layout.arrays.is_empty() {
                let place = latest.and_then(|slot| slot.place());
                if matches!(coding, Coding::LateSpawn { .. }) && place.is_some() && copy_age > 0 {
                    // No copy can be older than its initial state. Later patches would not fit.
                    return Err(PacketError::Inconsistent);
                }
                let target = Target { table, place, basis: history.row(basis), copy_age };
                arrays = self.patches.read(target, (&update, &mut self.decoded), input)?;
            }
            if let (Some(generation), Some(latest), true) =
                (self.decoded.generation(&update), latest, copy_age > 0)
            {
                if alive(head) && generation != latest.id().generation {
                    return Err(PacketError::Inconsistent);
                }
                if latest.is_destroyed() && generation == latest.id().generation {
                    // This is a resend of a combined spawn and removal that has already arrived.
                    self.decoded.names.is_missing = false;
                    continue;
                }
            }
            let lacks_spawn = matches!(coding, Coding::Patch { .. }) && !alive(basis);
            if std::mem::take(&mut self.decoded.names.is_missing) || lacks_spawn {
                self.skipped = true;
                continue;
            }

            self.staged.push(Staged {
                block,
                slot,
                index,
                object_type,
                basis,
                update,
                arrays,
                removal,
                coding,
                fast: None,
            });
        }
    }

    /// Stages a section's `objects` in order, until one does not suit the fast path. Returns those
    /// that are left. Each step does what [`section`](Self::section) would.
    #[inline(never)]
    #[expect(clippy::borrowed_box, reason = "the address of the box is prefetched too")]
    fn stage_fast(
        &mut self,
        known: &Known<'_>,
        (block, page): (usize, &Box<Page>),
        mut objects: u64,
        [baseline, older]: [u64; 2],
        input: &mut BitReader<'_>,
    ) -> u64 {
        let (object_type, tick) = (page.object_type(), self.tick);
        let (table, lead) =
            (known.storage.table(object_type), Lead::new(tick - baseline, baseline - older));
        let (history, layout) = (&table.history, &*table.layout);
        let rows = history.short_rows().filter(|_| layout.is_small && older >= history.horizon());
        let (Some(rows), Some(group)) = (rows, layout.groups.first()) else {
            return objects;
        };
        let mut stage = |slot| {
            self.lookups.take_step();
            self.heads.take_step();
            let index = page.index_of(slot)?;
            let copy = &known.slots[index];
            table.store.prefetch(copy.place()?);
            known.events.prefetch(copy.ticket);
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
            let fast = FastUpdate { head: copy.head, flags, received: received as u32 };
            let [type_address, index_address] = page.addresses(slot);
            self.lookups.note([
                Address::of(page),
                type_address,
                index_address,
                Address::of(copy),
                head.address(),
            ]);
            self.staged.push(Staged {
                block,
                slot,
                index: Some(index),
                object_type,
                basis,
                update,
                arrays: 0..0,
                removal: None,
                coding: Coding::Delta { baseline, older },
                fast: (received & group.out_of_line == 0).then_some(fast),
            });
            Some(())
        };
        while ones(objects).next().and_then(&mut stage).is_some() {
            objects &= objects - 1;
        }
        objects
    }

    /// The type of a block's objects, which never changes.
    fn block_type(
        &mut self,
        block: usize,
        known: Option<usize>,
        coding: Coding,
    ) -> Result<usize, PacketError> {
        let (Coding::Patch { object_type }
        | Coding::Spawn { object_type }
        | Coding::LateSpawn { object_type, .. }
        | Coding::Notice { object_type }) = coding
        else {
            return known.ok_or(PacketError::Inconsistent);
        };
        let is_new = || self.new_blocks.iter().find(|new| new.0 == block).map(|new| new.1);
        match known.or_else(is_new) {
            Some(known) if known != object_type => return Err(PacketError::Inconsistent),
            Some(_) => {}
            None => self.new_blocks.push((block, object_type)),
        }
        Ok(object_type)
    }
}
