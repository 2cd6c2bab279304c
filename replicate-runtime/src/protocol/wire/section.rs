//! The body of a state packet: sections of updates, and the texts of names.
//!
//! A section says how some objects of one block are coded. Their updates follow in slot order.

use super::bits::{BitReader, BitWriter, Code, at_most, unzigzag, zigzag};
use super::names::Definition;
use crate::base::error::PacketError;
use crate::base::id::MAX_BLOCKS;
use crate::base::limits::MAX_HISTORY_TICKS;
use crate::base::mask::{below, ones};
use crate::event::DespawnReason;

/// How a section's updates are coded. Those that need no baseline name their type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coding {
    /// Changes from the state at tick `baseline`, predicted with the state at `older`.
    Delta { baseline: u64, older: u64 },
    /// Some properties whole, on top of the client's latest version.
    Patch { object_type: usize },
    /// All that the client may see at first sight.
    Spawn { object_type: usize },
    /// The spawn of a pooled object's life, with the state that it had when it began at `tick`.
    LateSpawn { object_type: usize, tick: u64 },
    /// The spawn of an object that is placed in a level, as a patch on its values there. If it is
    /// `untouched`, the update has no bits at all.
    Placed { object_type: usize, untouched: bool },
    /// No values. Without a removal, it freezes the copies.
    Notice { object_type: usize },
}

impl Coding {
    /// The tick of the values, in a packet of `packet_tick`.
    #[inline]
    pub fn tick(self, packet_tick: u64) -> u64 {
        match self {
            Self::LateSpawn { tick, .. } => tick,
            _ => packet_tick,
        }
    }
}

/// What all the updates of a section have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Heading {
    pub coding: Coding,
    /// Set if the copies end once they have these values.
    pub removal: Option<DespawnReason>,
}

pub(crate) enum Item {
    Section {
        heading: Heading,
        block: usize,
        objects: u64,
    },
    Name(Definition<String>),
    /// A fragment of the channel follows.
    Fragment,
    /// What comes before is applied in full, handlers and removals included, before what follows.
    Barrier,
    /// Some updates had been waiting for room when the packet was made.
    Backlog,
}

/// Writes or reads one packet's items, each coded against those before it.
pub(crate) struct Sections {
    tick: u64,
    heading: Option<Heading>,
    next_block: i64,
}

const SAME_HEADING: Code = Code { bits: 0b01, len: 2 };
const TAG_BITS: u32 = 3;
const NAME_TAG: u64 = 4;
const FRAGMENT_TAG: u64 = 5;
const BACKLOG_TAG: u64 = 6;
/// A flag follows, which is clear for a barrier. Otherwise a second tells a placed object's spawn from
/// a late one.
const EXTENDED_TAG: u64 = 7;

impl Sections {
    /// An upper bound on the bits of a section, apart from its updates, and of the packet's end.
    pub const MAX_OVERHEAD_BITS: usize = 168;

    /// The same bound for a section of one object, with a barrier before it.
    pub const MAX_SINGLE_BITS: usize = 136;

    pub fn new(tick: u64) -> Self {
        Self { tick, heading: None, next_block: 0 }
    }

    #[inline(always)]
    pub fn write(&mut self, heading: Heading, block: usize, objects: &Slots, out: &mut BitWriter) {
        let mut start = SAME_HEADING;
        if self.heading != Some(heading) {
            out.bits(0b11, 2);
            self.write_heading(heading, out);
            start = Code::default();
        }
        let start =
            start.and(self.step_to(block)).and(Code { bits: objects.format, len: FORMAT_BITS });
        out.two(start.bits, start.len, objects.code.bits, objects.code.len);
    }

    #[inline(always)]
    fn step_to(&mut self, block: usize) -> Code {
        Code::small(zigzag(
            block as i64 - std::mem::replace(&mut self.next_block, block as i64 + 1),
        ))
    }

    fn write_heading(&mut self, heading: Heading, out: &mut BitWriter) {
        self.heading = Some(heading);
        let (tag, object_type) = match heading.coding {
            Coding::Delta { baseline, older } => {
                out.bits(0, TAG_BITS);
                out.small(self.tick - 1 - baseline);
                return out.small(baseline - older);
            }
            Coding::LateSpawn { object_type, tick } => {
                out.bits(EXTENDED_TAG | 0b01 << TAG_BITS, TAG_BITS + 2);
                out.small(object_type as u64);
                return out.small(self.tick - 1 - tick);
            }
            Coding::Placed { object_type, .. } => (EXTENDED_TAG, object_type),
            Coding::Patch { object_type } => (1, object_type),
            Coding::Spawn { object_type } => (2, object_type),
            Coding::Notice { object_type } => (3, object_type),
        };
        out.bits(tag, TAG_BITS);
        if let Coding::Placed { untouched, .. } = heading.coding {
            out.bits(0b11 | u64::from(untouched) << 2, 3);
        }
        out.small(object_type as u64);
        if out.flag(heading.removal.is_some())
            && !out.flag(heading.removal == Some(DespawnReason::Destroyed))
        {
            out.flag(heading.removal == Some(DespawnReason::TornOff));
        }
    }

    /// An upper bound on the bits that `write_definition` writes.
    pub fn name_bits(text: &str) -> usize {
        56 + 8 * text.len()
    }

    pub fn write_definition(definition: &Definition<&str>, out: &mut BitWriter) {
        out.bits(0b11 | NAME_TAG << 2, 2 + TAG_BITS);
        definition.write(out);
    }

    /// Says that a fragment follows.
    pub fn announce_fragment(out: &mut BitWriter) {
        out.bits(0b11 | FRAGMENT_TAG << 2, 2 + TAG_BITS);
    }

    /// Reads what `announce_fragment` wrote, or returns false if anything else is next.
    pub fn is_fragment_next(input: &mut BitReader<'_>) -> bool {
        input.bits(2 + TAG_BITS) == Ok(0b11 | FRAGMENT_TAG << 2)
    }

    pub const BACKLOG_BITS: usize = 2 + TAG_BITS as usize;

    pub fn write_backlog(out: &mut BitWriter) {
        out.bits(0b11 | BACKLOG_TAG << 2, 2 + TAG_BITS);
    }

    pub fn write_barrier(out: &mut BitWriter) {
        out.bits(0b11 | EXTENDED_TAG << 2, 2 + TAG_BITS + 1);
    }

    #[inline]
    pub fn write_end(out: &mut BitWriter) {
        out.flag(false);
    }

    /// Reads the next item. After a section, the caller must read its updates before calling again.
    pub fn read(
        &mut self,
        types: usize,
        input: &mut BitReader<'_>,
    ) -> Result<Option<Item>, PacketError> {
        if !input.flag()? {
            return input.finish().map(|()| None);
        }
        if input.flag()? {
            match input.bits(TAG_BITS)? {
                FRAGMENT_TAG => return Ok(Some(Item::Fragment)),
                BACKLOG_TAG => return Ok(Some(Item::Backlog)),
                NAME_TAG => return Ok(Some(Item::Name(Definition::read(input)?))),
                EXTENDED_TAG if !input.flag()? => return Ok(Some(Item::Barrier)),
                tag => self.heading = Some(self.read_heading(tag, types, input)?),
            }
        }
        let heading = self.heading.ok_or(PacketError::OutOfBounds)?;
        let block = self.next_block + unzigzag(input.small(2 * MAX_BLOCKS as u64)?);
        self.next_block = at_most(block as u64, MAX_BLOCKS as u64 - 1)? as i64 + 1;
        let (block, objects) = (block as usize, read_objects(input)?);
        Ok(Some(Item::Section { heading, block, objects }))
    }

    fn read_heading(
        &self,
        tag: u64,
        types: usize,
        input: &mut BitReader<'_>,
    ) -> Result<Heading, PacketError> {
        let before = |tick: u64, by: u64| tick.checked_sub(by).ok_or(PacketError::OutOfBounds);
        if tag == 0 {
            let baseline = before(self.tick, 1 + input.small(MAX_HISTORY_TICKS)?)?;
            let older = before(baseline, input.small(MAX_HISTORY_TICKS)?)?;
            return Ok(Heading { coding: Coding::Delta { baseline, older }, removal: None });
        }
        let is_placed = tag == EXTENDED_TAG && input.flag()?;
        let untouched = is_placed && input.flag()?;
        let object_type = input.small(before(types as u64, 1)?)? as usize;
        if tag == EXTENDED_TAG && !is_placed {
            let tick = before(self.tick, 1 + input.small(self.tick)?)?;
            return Ok(Heading { coding: Coding::LateSpawn { object_type, tick }, removal: None });
        }
        let removal = match input.flag()? {
            true if input.flag()? => Some(DespawnReason::Destroyed),
            true if input.flag()? => Some(DespawnReason::TornOff),
            true => Some(DespawnReason::Irrelevant),
            false => None,
        };
        let coding = match tag {
            1 => Coding::Patch { object_type },
            2 => Coding::Spawn { object_type },
            3 => Coding::Notice { object_type },
            EXTENDED_TAG => Coding::Placed { object_type, untouched },
            _ => return Err(PacketError::OutOfBounds),
        };
        Ok(Heading { coding, removal })
    }
}

// The formats of a set of slots: consecutive slots, a list, a bitmap between the lowest and the
// highest, or a bitmap of all 64.
const RANGE: u64 = 0;
const LIST: u64 = 1;
const SPAN: u64 = 2;
const BITMAP: u64 = 3;
const FORMAT_BITS: u32 = 2;
const SLOT_BITS: u32 = 6;

/// A set of slots that is not empty, in its shortest coding.
#[derive(Clone, Copy, Default)]
pub(crate) struct Slots {
    format: u64,
    code: Code,
}

/// The coding of each set of one slot.
static SINGLES: [Slots; 64] = {
    let (mut singles, mut slot) = ([Slots { format: 0, code: Code::small(0) }; 64], 0);
    while slot < 64 {
        let range = Code::small(slot).then(Code::small(0));
        let list = Code::small(0).then(Code { bits: slot, len: SLOT_BITS });
        singles[slot as usize] = match list.len < range.len {
            true => Slots { format: LIST, code: list },
            false => Slots { format: RANGE, code: range },
        };
        slot += 1;
    }
    singles
};

impl Slots {
    #[inline(always)]
    pub fn new(objects: u64) -> Self {
        match objects.is_power_of_two() {
            true => SINGLES[objects.trailing_zeros() as usize],
            false => Self::shortest(objects),
        }
    }

    /// Writes the set outside a section, for [`read_objects`].
    pub(super) fn write(&self, out: &mut BitWriter) {
        out.two(self.format, FORMAT_BITS, self.code.bits, self.code.len);
    }

    fn shortest(objects: u64) -> Self {
        let (low, slot) = (objects.trailing_zeros(), |slot| Code { bits: slot, len: SLOT_BITS });
        let (count, extent) = (objects.count_ones(), objects.ilog2() - low);
        let gaps = if count == extent + 1 { 0 } else { extent - 1 };
        let between = Code { bits: objects >> low >> 1 & below(gaps), len: gaps };
        let span = Code::small(low.into()).then(Code::small(extent.into())).then(between);
        let list = Code::small((count - 1).into());
        let list_len = list.len + count * SLOT_BITS;
        if span.len.min(list_len) >= 64 {
            Self { format: BITMAP, code: Code { bits: objects, len: 64 } }
        } else if list_len < span.len {
            Self {
                format: LIST,
                code: ones(objects).fold(list, |list, next| list.then(slot(next as u64))),
            }
        } else {
            Self { format: if gaps == 0 { RANGE } else { SPAN }, code: span }
        }
    }
}

pub(super) fn read_objects(input: &mut BitReader<'_>) -> Result<u64, PacketError> {
    match input.bits(FORMAT_BITS)? {
        BITMAP => input.bits(64),
        LIST => (0..=input.small(63)?).try_fold(0, |set, _| Ok(set | 1 << input.bits(SLOT_BITS)?)),
        format => {
            let low = input.small(63)?;
            let extent = input.small(63 - low)? as u32;
            let between = match format {
                RANGE => below(extent),
                _ => input.bits(extent.saturating_sub(1))? << 1,
            };
            Ok((1 | between | 1 << extent) << low)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_of_slots_read_back_in_every_format() {
        let (mut random, mut formats) = (fastrand::Rng::with_seed(1), [false; 4]);
        for _ in 0..2000 {
            let thinned = (0..random.u32(..6)).fold(u64::MAX, |set, _| set & random.u64(..));
            let objects = (thinned >> random.u32(..64) << random.u32(..64)).max(1);
            let (slots, mut out) = (Slots::new(objects), BitWriter::default());
            slots.write(&mut out);
            formats[slots.format as usize] = true;
            assert_eq!(read_objects(&mut BitReader::new(out.finish())), Ok(objects));
        }
        assert_eq!(formats, [true; 4]);
    }
}
