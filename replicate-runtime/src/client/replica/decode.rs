//! Decodes and checks a packet's sections, without changing any copy.

use std::ops::Range;

use super::arrays::{Patches, Target};
use super::copies::Copies;
use super::routine::Routine;
use crate::base::error::PacketError;
use crate::base::mask::ones;
use crate::base::prefetch::Trail;
use crate::event::DespawnReason;
use crate::model::row::{Flag, RowId};
use crate::protocol::wire::{
    BitReader, Coding, Decoded, Fragments, Heading, Item, Lead, Sections, Update,
};

/// An update that has been checked against the client's history.
pub(super) struct Staged {
    pub block: usize,
    pub slot: usize,
    /// Its entry in `Copies::slots`, if it has one yet.
    pub known: Option<usize>,
    pub object_type: usize,
    /// The version that has the values which the update does not carry.
    pub basis: RowId,
    pub update: Update,
    /// Its entries in `Batch::patches`.
    pub arrays: Range<u32>,
    pub removal: Option<DespawnReason>,
    pub coding: Coding,
    pub routine: Option<Routine>,
}

impl Staged {
    #[inline]
    pub fn freezes(&self) -> bool {
        matches!(self.coding, Coding::Notice { .. }) && self.removal.is_none()
    }
}

/// The updates of one packet or snapshot. Its buffers serve one after another.
#[derive(Default)]
pub(crate) struct Batch {
    pub(super) tick: u64,
    pub(super) staged: Vec<Staged>,
    /// The places in `staged` that have a barrier before them.
    pub(super) barriers: Vec<usize>,
    pub(super) decoded: Decoded,
    pub(super) patches: Patches,
    /// The blocks that the client first hears of in this batch, each with its type.
    new_blocks: Vec<(usize, usize)>,
    /// Whether an update was left out because a spawn or a name that it needs has not arrived.
    pub skipped: bool,
    /// Whether the server had updates waiting for room.
    pub is_backlogged: bool,
    pub fragments: Fragments,
    /// What routine updates read to find their copies and baselines, and the rows that they leave.
    pub(super) lookups: Trail<5>,
    pub(super) heads: Trail<1>,
}

impl Batch {
    pub fn decode(
        &mut self,
        copies: &mut Copies,
        tick: u64,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        let names = &mut copies.capture.vocabulary.names;
        if names.needs_sweep() {
            names.sweep(|show| copies.tables.iter().for_each(|table| table.visit_names(show)));
        }
        // The names that a refused packet adds are in no value, so a later sweep takes them out.
        std::mem::swap(names, &mut self.decoded.names.table);
        let outcome = self.read(copies, tick, input);
        std::mem::swap(&mut copies.capture.vocabulary.names, &mut self.decoded.names.table);
        outcome
    }

    fn read(
        &mut self,
        copies: &Copies,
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
        while let Some(item) = sections.read(copies.tables.len(), input)? {
            match item {
                Item::Section { heading, block, objects } => {
                    self.section(copies, heading, block, objects, input)?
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
        copies: &Copies,
        Heading { coding, removal }: Heading,
        block: usize,
        objects: u64,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        let page = copies.pages.get(&block);
        let object_type = self.block_type(block, page.map(|page| page.object_type), coding)?;
        let (table, tick) = (&copies.tables[object_type], coding.tick(self.tick));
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
                left = self.stage_routine(copies, (block, page), left, [baseline, older], input);
            }
            let Some(slot) = ones(left).next() else {
                return Ok(());
            };
            left &= left - 1;
            let known = page.and_then(|page| page.slot(slot));
            let latest = known.map(|index| &copies.slots[index]);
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
                let place = latest.and_then(|slot| slot.place);
                if matches!(coding, Coding::LateSpawn { .. }) && place.is_some() && copy_age > 0 {
                    // No copy is older than its birth, and later patches would no longer fit.
                    return Err(PacketError::Inconsistent);
                }
                let target = Target { table, place, basis: history.row(basis), copy_age };
                arrays = self.patches.read(target, (&update, &mut self.decoded), input)?;
            }
            if let (Some(generation), Some(latest), true) =
                (self.decoded.generation(&update), latest, copy_age > 0)
            {
                if alive(head) && generation != latest.id.generation {
                    return Err(PacketError::Inconsistent);
                }
                if latest.destroyed && generation == latest.id.generation {
                    // A spawn and removal in one, resent after it had arrived.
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
                known,
                object_type,
                basis,
                update,
                arrays,
                removal,
                coding,
                routine: None,
            });
        }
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
