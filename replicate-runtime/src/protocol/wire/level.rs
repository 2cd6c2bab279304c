//! What the server and a client say of a level, in reliable messages.

use std::num::NonZeroU32;
use std::ops::Range;

use super::bits::{BitReader, BitWriter, at_most, unzigzag, zigzag};
use super::message::{Message, NUMBER_BITS, Topic};
use super::update::read_generation;
use crate::base::error::PacketError;
use crate::base::id::{BLOCK_SIZE, LevelId, MAX_BLOCKS, ObjectId};
use crate::base::limits::MAX_LEVEL_NAME_LEN;

const MAX_OBJECTS: u64 = (MAX_BLOCKS * BLOCK_SIZE) as u64;

/// Tells two levels apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fingerprint {
    pub objects: u64,
    /// A hash of their keys, types and parents.
    pub keys: u64,
    /// A hash of the values that clients take from the level.
    pub values: u64,
}

/// The block that has some of a level's objects, which all have one generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Home {
    pub block: usize,
    pub generation: u32,
}

impl Home {
    /// What the first home of a level is coded against.
    const START: Self = Self { block: 0, generation: 1 };

    pub fn id(self, slot: usize) -> ObjectId {
        ObjectId::new(self.block, slot, self.generation)
    }

    /// The next block with the same generation takes two bits.
    fn write(self, expected: &mut Self, out: &mut BitWriter) {
        out.small(zigzag(self.block as i64 - expected.block as i64));
        if out.flag(self.generation != expected.generation) {
            out.small((self.generation - 1).into());
        }
        *expected = Self { block: self.block + 1, ..self };
    }

    fn read(expected: &mut Self, input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        let block = expected.block as i64 + unzigzag(input.small(2 * MAX_BLOCKS as u64)?);
        let block = at_most(block as u64, MAX_BLOCKS as u64 - 1)? as usize;
        let generation = if input.flag()? { read_generation(input)? } else { expected.generation };
        *expected = Self { block: block + 1, generation };
        Ok(Self { block, generation })
    }
}

/// Asks a client to load a level.
#[derive(Debug, PartialEq)]
pub(crate) struct Offer {
    /// The tick in which it was made. A level that streams out and in again has a new offer.
    pub tick: u64,
    pub name: String,
    pub fingerprint: Fingerprint,
    pub homes: Vec<Home>,
}

/// From the server.
#[derive(Debug, PartialEq)]
pub(crate) enum LevelNotice {
    Offer(Offer),
    /// The placed objects with these numbers have been despawned. The runs are in order.
    Destroyed(Vec<Range<u32>>),
    /// The offer is over, and the client has acknowledged the end of every copy in the level.
    Unload,
}

impl LevelNotice {
    pub const MAX_RUNS: usize = 4096;

    pub fn message(&self, level: LevelId) -> Message {
        let out = &mut BitWriter::default();
        write_id(level, out);
        match self {
            Self::Offer(Offer { tick, name, fingerprint, homes }) => {
                out.bits(0, 2);
                out.sized(*tick, NUMBER_BITS);
                out.counted_bytes(name.as_bytes(), MAX_LEVEL_NAME_LEN);
                out.small(fingerprint.objects);
                out.bits(fingerprint.keys, 64);
                out.bits(fingerprint.values, 64);
                out.small(homes.len() as u64);
                let mut expected = Home::START;
                homes.iter().for_each(|home| home.write(&mut expected, out));
            }
            Self::Destroyed(runs) => {
                out.bits(1, 2);
                out.small(runs.len() as u64);
                let mut end = 0;
                for run in runs {
                    out.small((run.start - std::mem::replace(&mut end, run.end)).into());
                    out.small(run.len() as u64 - 1);
                }
            }
            Self::Unload => out.bits(2, 2),
        }
        Message::new(Topic::Level, out.finish(), true)
    }

    pub fn read(bytes: &[u8]) -> Result<(LevelId, Self), PacketError> {
        let input = &mut BitReader::new(bytes);
        let level = read_id(input)?;
        let notice = match input.bits(2)? {
            0 => Self::Offer(Offer {
                tick: input.sized(NUMBER_BITS)?,
                name: input.text(MAX_LEVEL_NAME_LEN)?,
                fingerprint: Fingerprint {
                    objects: input.small(MAX_OBJECTS)?,
                    keys: input.bits(64)?,
                    values: input.bits(64)?,
                },
                homes: {
                    let (count, mut expected) = (input.small(MAX_BLOCKS as u64)?, Home::START);
                    (0..count)
                        .map(|_| Home::read(&mut expected, input))
                        .collect::<Result<_, _>>()?
                },
            }),
            1 => {
                let (count, mut end) = (input.small(Self::MAX_RUNS as u64)?, 0);
                let run = |_| {
                    let start = end + input.small(MAX_OBJECTS)?;
                    end = at_most(start + 1 + input.small(MAX_OBJECTS)?, MAX_OBJECTS)?;
                    Ok(start as u32..end as u32)
                };
                Self::Destroyed((0..count).map(run).collect::<Result<_, PacketError>>()?)
            }
            2 => Self::Unload,
            _ => return Err(PacketError::OutOfBounds),
        };
        input.finish().map(|()| (level, notice))
    }
}

/// From a client: it has loaded the level that was offered in this tick.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LevelLoaded {
    pub level: LevelId,
    pub offer_tick: u64,
}

impl LevelLoaded {
    pub fn message(self) -> Message {
        let out = &mut BitWriter::default();
        write_id(self.level, out);
        out.sized(self.offer_tick, NUMBER_BITS);
        Message::new(Topic::Level, out.finish(), true)
    }

    pub fn read(bytes: &[u8]) -> Result<Self, PacketError> {
        let input = &mut BitReader::new(bytes);
        let loaded = Self { level: read_id(input)?, offer_tick: input.sized(NUMBER_BITS)? };
        input.finish().map(|()| loaded)
    }
}

fn write_id(level: LevelId, out: &mut BitWriter) {
    out.small(level.0.get().into());
}

fn read_id(input: &mut BitReader<'_>) -> Result<LevelId, PacketError> {
    let number = NonZeroU32::new(input.small(u32::MAX.into())? as u32);
    number.map(LevelId).ok_or(PacketError::OutOfBounds)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEVEL: LevelId = LevelId(NonZeroU32::MAX);

    fn offer(homes: Vec<Home>) -> LevelNotice {
        let fingerprint = Fingerprint { objects: MAX_OBJECTS, keys: u64::MAX, values: 1 };
        LevelNotice::Offer(Offer { tick: 1 << 40, name: "dune".into(), fingerprint, homes })
    }

    #[test]
    fn every_notice_reads_back_and_no_part_of_one_does() {
        let homes = [(MAX_BLOCKS - 1, u32::MAX), (0, u32::MAX), (1, 1)];
        let homes = homes.map(|(block, generation)| Home { block, generation }).into();
        let destroyed = LevelNotice::Destroyed(vec![0..1, 5..MAX_OBJECTS as u32]);
        for notice in [offer(homes), destroyed, LevelNotice::Unload] {
            let bytes = notice.message(LEVEL).bytes;
            assert_eq!(LevelNotice::read(&bytes), Ok((LEVEL, notice)));
            assert!((0..bytes.len()).all(|len| LevelNotice::read(&bytes[..len]).is_err()));
        }
        let loaded = LevelLoaded { level: LEVEL, offer_tick: 7 };
        assert_eq!(LevelLoaded::read(&loaded.message().bytes), Ok(loaded));
    }

    #[test]
    fn consecutive_blocks_take_two_bits_each() {
        let homes = (0..400).map(|block| Home { block, generation: 1 }).collect();
        let [long, short] = [homes, vec![]].map(|it| offer(it).message(LEVEL).bytes.len());
        assert!(long <= short + 103, "{long} and {short} bytes");
    }

    #[test]
    fn a_run_past_the_last_object_is_refused() {
        let notice = LevelNotice::Destroyed(vec![1..2, 3..MAX_OBJECTS as u32 + 1]);
        assert_eq!(LevelNotice::read(&notice.message(LEVEL).bytes), Err(PacketError::OutOfBounds));
    }
}
