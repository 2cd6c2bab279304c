//! Decodes and checks a packet's sections, without changing any copy.
//!
//! Each update becomes a draft in its type's history. `commit` links the drafts, and cannot fail.

use std::mem::take;
use std::ops::Range;

use foldhash::HashMap;

use super::arrays::{Patches, Target};
use super::levels::PlacedSpawn;
use super::slots::{Slot, Slots};
use super::storage::Storage;
use crate::base::error::PacketError::{self, Inconsistent, Stale};
use crate::base::mask::{PropertySet, ones};
use crate::base::prefetch::prefetch;
use crate::event::{ClientEvent, DespawnReason, EventQueue};
use crate::model::row::{Flag, RowId};
use crate::protocol::wire::{
    BitReader, Coding, Draft, Fragments, Heading, Item, Lead, ObjectHeader, Sections, UpdateReader,
};

/// A section with no more objects than this gives the processor too little to load at once.
const FEW: u32 = 3;
const MAX_SCATTERED: usize = 128;

/// An update that has been checked against the client's history.
pub(super) struct Staged {
    pub block: usize,
    pub slot: usize,
    pub coding: Coding,
    pub removal: Option<DespawnReason>,
    /// The slot's index in [`Slots`], if the client has heard of the slot before.
    pub index: Option<u32>,
    pub object_type: u32,
    /// The new version. A notice has no values, and so no draft.
    pub draft: Option<RowId>,
    /// The position of a spawn's or a patch's header in the packet.
    header: Option<u32>,
    /// For a spawn or a patch, the properties that it carries. For a delta, those that were
    /// written since the copy's tick, though their values equal the baseline's.
    pub named: PropertySet,
    /// The update's range of [`Patches`].
    pub arrays: Range<u32>,
    /// Whether the object had no copy, so that the patches add every item.
    pub is_new: bool,
}

impl Staged {
    /// Whether the update freezes its copy, because the object is no longer relevant.
    #[inline]
    pub fn freezes(&self) -> bool {
        self.draft.is_none() && self.removal.is_none()
    }
}

/// What decoding reads besides the storage. The events are only prefetched.
type Known<'a> = (&'a Slots, &'a EventQueue<ClientEvent>);

/// The updates of one packet or snapshot. The buffers are reused for each packet.
#[derive(Default)]
pub(crate) struct DecodedPacket {
    pub(super) tick: u64,
    /// Empty once the packet is committed.
    pub(super) staged: Vec<Staged>,
    /// The positions in `staged` that have a barrier before them.
    pub(super) barriers: Vec<usize>,
    pub(super) patches: Patches,
    pub(super) reader: UpdateReader,
    headers: Vec<ObjectHeader>,
    /// For each object of a section: its index in [`Slots`], and the shortcuts to its two baselines.
    prepared: Vec<(Option<u32>, [Option<RowId>; 2])>,
    /// The blocks and slots of the deltas that came in small sections, in the tick `scattered_tick`.
    /// What moves goes on moving, so the next tick prepares for them all together.
    scattered: Vec<(usize, usize)>,
    scattered_tick: u64,
    /// The type of each block that the client first hears of in this packet.
    new_blocks: HashMap<usize, usize>,
    /// Whether an update was left out because a spawn or a name that it needs has not arrived.
    pub has_skipped: bool,
    /// Whether the server had more updates waiting for bandwidth.
    pub is_backlogged: bool,
    /// The fragments of channel messages that came with the updates.
    pub fragments: Fragments,
}

impl DecodedPacket {
    pub fn has_updates(&self) -> bool {
        !self.staged.is_empty()
    }

    #[inline]
    pub(super) fn header(&self, staged: &Staged) -> Option<&ObjectHeader> {
        Some(&self.headers[staged.header? as usize])
    }

    pub(super) fn decode(
        &mut self,
        (slots, events): Known<'_>,
        storage: &mut Storage,
        tick: u64,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        // If the last packet was refused, its drafts are still here.
        while !self.staged.is_empty() {
            self.drop_last(storage);
        }
        (self.tick, self.has_skipped, self.is_backlogged) = (tick, false, false);
        self.barriers.clear();
        self.headers.clear();
        self.patches.clear();
        self.fragments.clear();
        self.new_blocks.clear();
        self.reader.names.start(tick);
        storage.sweep_names();
        // No value holds the names that a refused packet adds, so a later sweep frees them.
        storage.swap_names(&mut self.reader.names);
        let outcome = self.read((slots, events), storage, input);
        storage.swap_names(&mut self.reader.names);
        outcome
    }

    fn drop_last(&mut self, storage: &mut Storage) {
        if let Some(Staged { object_type, draft: Some(row), .. }) = self.staged.pop() {
            storage.versions(object_type as usize).0.discard(row);
        }
    }

    fn read(
        &mut self,
        (slots, events): Known<'_>,
        storage: &mut Storage,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        let mut sections = Sections::new(self.tick);
        while let Some(item) = sections.read(storage.type_count(), input)? {
            match item {
                Item::Section { heading, block, objects } => {
                    self.section((slots, events), storage, heading, (block, objects), input)?
                }
                Item::Backlog => self.is_backlogged = true,
                Item::Barrier => self.barriers.push(self.staged.len()),
                Item::Name(definition) => self.reader.names.define(definition),
                Item::Fragment => self.fragments.read_one(input)?,
            }
        }
        self.reader.names.check()
    }

    fn section(
        &mut self,
        (slots, events): Known<'_>,
        storage: &mut Storage,
        Heading { coding, removal }: Heading,
        (block, objects): (usize, u64),
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        let known_type = slots.page(block).map(|page| page.object_type);
        let object_type = self.block_type(block, known_type, coding)?;
        let (ticks, lead) = match coding {
            Coding::Delta { baseline, older } => {
                (Some([baseline, older]), Lead::new(self.tick - baseline, baseline - older))
            }
            _ => (None, Lead::default()),
        };

        if ticks.is_some() && self.scattered_tick < self.tick {
            self.scattered_tick = self.tick;
            let mut scattered = take(&mut self.scattered);
            self.prepare((slots, events), storage, ticks, scattered.drain(..));
            self.scattered = scattered;
        }
        let members = ones(objects).map(|slot| (block, slot));
        if ticks.is_some() && objects.count_ones() <= FEW && self.scattered.len() < MAX_SCATTERED {
            self.scattered.extend(members.clone());
        }
        self.prepare((slots, events), storage, ticks, members);

        for (position, slot) in ones(objects).enumerate() {
            let (index, shortcuts) = self.prepared[position];
            let known = index.map(|index| &slots[index as usize]);
            self.staged.push(Staged {
                block,
                slot,
                coding,
                removal,
                index,
                object_type: object_type as u32,
                draft: None,
                header: None,
                named: PropertySet::default(),
                arrays: 0..0,
                is_new: known.is_none_or(|slot| slot.place().is_none()),
            });
            if !self.update(known, shortcuts, storage, lead, input)? {
                self.drop_last(storage);
            }
        }
        Ok(())
    }

    /// Looks up objects, and their versions at `ticks`. An update reads scattered memory, and would wait
    /// for one piece after another. So all of it is requested here: the slots, then what they point to.
    fn prepare(
        &mut self,
        (slots, events): Known<'_>,
        storage: &Storage,
        ticks: Option<[u64; 2]>,
        objects: impl Iterator<Item = (usize, usize)>,
    ) {
        let mut page = (usize::MAX, None);
        self.prepared.clear();
        self.prepared.extend(objects.map(|(block, slot)| {
            if page.0 != block {
                page = (block, slots.page(block));
            }
            let index = page.1.and_then(|page| page.index_of(slot));
            (index.inspect(|&index| prefetch(&slots[index])).map(|it| it as u32), [None; 2])
        }));
        for (index, shortcuts) in &mut self.prepared {
            let Some(slot) = index.map(|index| &slots[index as usize]) else { continue };
            let table = storage.table(slot.object_type());
            // An expired version may have been overwritten.
            if let Some(ticks) = ticks.filter(|&[_, older]| older >= table.history.horizon()) {
                *shortcuts = slots.shortcuts(slot, ticks);
            }
            for row in [Some(slot.head), shortcuts[0], shortcuts[1]] {
                row.into_iter().for_each(|row| table.history.prefetch(row));
            }
            events.prefetch(slot.ticket);
            slot.place().into_iter().for_each(|place| table.prefetch(place));
        }
    }

    /// Reads the update that the last of `staged` stands for. Returns false if it is to be left out.
    #[inline(always)]
    fn update(
        &mut self,
        known: Option<&Slot>,
        shortcuts: [Option<RowId>; 2],
        storage: &mut Storage,
        lead: Lead,
        input: &mut BitReader<'_>,
    ) -> Result<bool, PacketError> {
        let staged = self.staged.last_mut().expect("an update has been staged");
        let (coding, tick) = (staged.coding, staged.coding.tick(self.tick));
        let (history, layout) = storage.versions(staged.object_type as usize);
        let (head, has_arrays) =
            (known.map_or(RowId::DEFAULTS, |slot| slot.head), !layout.arrays.is_empty());
        let (copy_age, is_alive) =
            (tick.saturating_sub(history.row(head).tick()), history.row(head).has(Flag::Alive));

        let (mut generation, mut lacks_spawn) = (None, false);
        match coding {
            Coding::Notice { .. } => _ = history.at(head, tick).ok_or(Stale)?,
            Coding::Delta { baseline, older } => {
                let baseline = history.at(shortcuts[0].unwrap_or(head), baseline).ok_or(Stale)?;
                let older = history.at(shortcuts[1].unwrap_or(baseline), older).ok_or(Stale)?;
                if copy_age > 0 && !is_alive {
                    return Err(Inconsistent);
                }
                let row = *staged.draft.insert(history.draft(baseline, tick));
                let draft = Draft { history, layout, row };
                staged.named =
                    self.reader.delta(draft, [baseline, older], (lead, copy_age), input)?;
            }
            Coding::Patch { .. } | Coding::Spawn { .. } | Coding::LateSpawn { .. } => {
                let is_spawn = !matches!(coding, Coding::Patch { .. });
                let basis =
                    if is_spawn { RowId::DEFAULTS } else { history.at(head, tick).ok_or(Stale)? };
                lacks_spawn = !is_spawn && !history.row(basis).has(Flag::Alive);
                let row = *staged.draft.insert(history.draft(basis, tick));
                let (header, carried) = self.reader.absolute(
                    Draft { history, layout, row },
                    (staged.block, staged.slot),
                    is_spawn,
                    input,
                )?;
                (staged.named, generation) = (carried, header.generation);
                staged.header = Some(self.headers.len() as u32);
                self.headers.push(header);
            }
            Coding::Placed { object_type, untouched } => {
                let object = (staged.block, staged.slot);
                let spawn = storage.levels.spawn(object, object_type, tick)?;
                let (basis, origin) = (spawn.state.row, spawn.origin);
                generation = Some(spawn.generation);
                let ((history, layout), mut header) =
                    (storage.versions(object_type), ObjectHeader::default());
                let row = *staged.draft.insert(history.draft(basis, tick));
                if !untouched {
                    let draft = Draft { history, layout, row };
                    (header, staged.named) = self.reader.absolute(draft, object, false, input)?;
                }
                staged.header = Some(self.headers.len() as u32);
                self.headers.push(ObjectHeader { generation, origin, ..header });
            }
        }
        let placed = match coding {
            Coding::Placed { object_type, .. } => {
                Some(storage.levels.spawn((staged.block, staged.slot), object_type, tick)?)
            }
            _ => None,
        };

        if let Some(row) = staged.draft.filter(|_| has_arrays) {
            if matches!(coding, Coding::LateSpawn { .. }) && !staged.is_new && copy_age > 0 {
                // No copy can be older than its initial state. Later patches would not fit.
                return Err(Inconsistent);
            }
            let target = Target {
                table: storage.table(staged.object_type as usize),
                place: known.and_then(Slot::place),
                row,
                carried: staged.header.map(|_| &staged.named),
                is_spawn: generation.is_some(),
                placed: placed.as_ref(),
                copy_age,
            };
            staged.arrays = self.patches.read(target, &mut self.reader.names, input)?;
        }
        if let Some(PlacedSpawn { shared, .. }) = placed {
            staged.named = staged.named.union(shared);
        }
        let lacks_name = take(&mut self.reader.names.is_missing);
        if let (Some(generation), Some(known), true) = (generation, known, copy_age > 0) {
            if is_alive && generation != known.id().generation {
                return Err(Inconsistent);
            }
            if known.is_destroyed && generation == known.id().generation {
                // This is a resend of a combined spawn and removal that has already arrived.
                return Ok(false);
            }
        }
        self.has_skipped |= lacks_name || lacks_spawn;
        Ok(!(lacks_name || lacks_spawn))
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
        | Coding::Placed { object_type, .. }
        | Coding::Notice { object_type }) = coding
        else {
            return known.ok_or(Inconsistent);
        };
        let known = known.unwrap_or_else(|| *self.new_blocks.entry(block).or_insert(object_type));
        if known == object_type { Ok(known) } else { Err(Inconsistent) }
    }
}
