//! The messages about authority. The values in them stay as bytes until their sender is known to
//! be the writer.
//!
//! A *tenure* is one client's time as the writer of a family, and is named by its first tick.

use std::time::Duration;

use super::bits::{BitReader, BitWriter};
use super::clock::WriterTime;
use super::fragment::Topic;
use super::message::Message;
use crate::base::error::{PacketError, Refusal};
use crate::base::id::{ConnectionId, ObjectId, SpawnTicket};
use crate::model::declare::Transfer;

const COUNTER_BITS: u32 = 55;

/// From the server. Each is reliable.
pub(crate) enum Order {
    /// Write this member of a family, from these values on. They are `age` 32nds of a tick older
    /// than the stamp.
    Grant {
        object: ObjectId,
        root: ObjectId,
        object_type: u64,
        first_tick: u64,
        stamp: u64,
        age: u64,
        values: Vec<u8>,
    },
    /// The family's transfer mode, whether the client may despawn it, and whether it claimed it.
    Terms {
        root: ObjectId,
        transfer: Transfer,
        may_despawn: bool,
        is_claim: bool,
    },
    Correct {
        object: ObjectId,
        root: ObjectId,
        stamp: u64,
        values: Vec<u8>,
    },
    /// Send the last writes, and surrender.
    Recall {
        root: ObjectId,
        first_tick: u64,
    },
    /// No write to this member counts any longer, nor to any if it is the root.
    Revoke {
        object: ObjectId,
        root: ObjectId,
    },
    Refuse {
        object: ObjectId,
        reason: Refusal,
    },
    Asked {
        root: ObjectId,
        by: ConnectionId,
    },
    Spawned {
        ticket: SpawnTicket,
        outcome: Result<ObjectId, Refusal>,
    },
    Master {
        master: Option<ConnectionId>,
    },
}

/// From a client. Only writes and calls can be unreliable.
pub(crate) enum AuthorityRequest {
    /// `turn` counts the client's rounds of sending, so that an overtaken write is ignored.
    Writes {
        turn: u64,
        entries: Vec<Entry>,
    },
    /// An unreliable call, with the writes that it follows. Both arrive, or neither does.
    Call {
        turn: u64,
        entries: Vec<Entry>,
        call: Vec<u8>,
    },
    Claim {
        root: ObjectId,
    },
    Surrender {
        root: ObjectId,
        first_tick: u64,
        handover: Handover,
    },
    Spawn {
        ticket: SpawnTicket,
        object_type: u64,
        values: Vec<u8>,
    },
}

/// One object's write.
#[derive(Clone)]
pub(crate) struct Entry {
    pub object: ObjectId,
    /// The stamp of the last grant or correction that the client has taken.
    pub stamp: u64,
    pub values: Vec<u8>,
    /// Set if the type is smoothed.
    pub motion: Option<Motion>,
}

impl Entry {
    /// About how many bytes it takes.
    pub fn size(&self) -> usize {
        self.values.len() + if self.motion.is_some() { 10 } else { 7 }
    }
}

/// What a write says about the motion of its object.
#[derive(Clone, Copy, Default)]
pub(crate) struct Motion {
    pub time: WriterTime,
    /// For how long the object had been moving, if it had rested shortly before.
    pub moving_for: Option<Duration>,
    /// The turn of its last teleport, or 0 if the server is known to have that.
    pub teleported: u64,
}

impl Motion {
    const MOVING_UNIT: Duration = Duration::from_millis(4);
    const MAX_MOVING_UNITS: u64 = 500;

    fn write(self, out: &mut BitWriter) {
        out.bits(self.time.0.into(), WriterTime::BITS);
        let units =
            self.moving_for.map(|time| (time.as_nanos() / Self::MOVING_UNIT.as_nanos()).max(1));
        out.small(units.filter(|&units| units <= Self::MAX_MOVING_UNITS.into()).unwrap_or(0) as u64);
        if out.flag(self.teleported != 0) {
            self.teleported.put(out);
        }
    }

    fn read(input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        let time = WriterTime(input.bits(WriterTime::BITS)? as u32);
        let units = input.small(Self::MAX_MOVING_UNITS)? as u32;
        let teleported = if input.flag()? { Part::get(input)? } else { 0 };
        Ok(Self { time, moving_for: (units != 0).then(|| Self::MOVING_UNIT * units), teleported })
    }
}

impl Order {
    /// How many of a grant's units of age make a tick.
    pub const AGE_PER_TICK: f64 = 32.0;
}

/// What a client wants done with an object that it stops writing.
#[derive(Clone, Copy)]
pub(crate) enum Handover {
    Release,
    To(ConnectionId),
    Despawn,
}

trait Part: Sized {
    fn put(&self, out: &mut BitWriter);

    fn get(input: &mut BitReader<'_>) -> Result<Self, PacketError>;
}

/// Each part's writer beside its reader.
macro_rules! parts {
    ($($part:ty: |$value:ident, $out:ident| $put:expr, |$input:ident| $get:expr;)*) => {$(
        impl Part for $part {
            fn put(&self, $out: &mut BitWriter) {
                let $value = self;
                $put;
            }

            fn get($input: &mut BitReader<'_>) -> Result<Self, PacketError> {
                Ok($get)
            }
        }
    )*};
}

parts! {
    bool: |on, out| out.flag(*on), |input| input.flag()?;
    u64: |number, out| out.sized(*number, COUNTER_BITS), |input| input.sized(COUNTER_BITS)?;
    SpawnTicket: |ticket, out| ticket.0.put(out), |input| Self(Part::get(input)?);
    ConnectionId: |id, out| out.bits(id.0, 64), |input| Self(input.bits(64)?);
    ObjectId: |id, out| id.write(out), |input| Self::read(input)?;
    Transfer: |mode, out| out.small(*mode as u64),
        |input| Self::ALL[input.small(Self::ALL.len() as u64 - 1)? as usize];
    Refusal: |reason, out| out.small(*reason as u64),
        |input| Self::ALL[input.small(Self::ALL.len() as u64 - 1)? as usize];
    Option<ConnectionId>: |id, out| {
        out.flag(id.is_some());
        id.iter().for_each(|id| id.put(out))
    }, |input| input.flag()?.then(|| Part::get(input)).transpose()?;
    Result<ObjectId, Refusal>: |outcome, out| {
        out.flag(outcome.is_ok());
        match outcome {
            Ok(id) => id.put(out),
            Err(reason) => reason.put(out),
        }
    }, |input| if input.flag()? { Ok(Part::get(input)?) } else { Err(Part::get(input)?) };
    Handover: |handover, out| match handover {
        Self::Release => out.small(0),
        Self::Despawn => out.small(1),
        Self::To(next) => {
            out.small(2);
            next.put(out)
        }
    }, |input| match input.small(2)? {
        0 => Self::Release,
        1 => Self::Despawn,
        _ => Self::To(Part::get(input)?),
    };
    Vec<u8>: |bytes, out| out.counted_bytes(bytes, u32::MAX as usize), |input| {
        let mut bytes = vec![0; input.byte_count(u32::MAX as usize)?];
        input.bytes(&mut bytes)?;
        bytes
    };
    Vec<Entry>: |entries, out| {
        for Entry { object, stamp, values, motion } in entries {
            out.flag(true);
            object.put(out);
            stamp.put(out);
            values.put(out);
            out.flag(motion.is_some());
            motion.iter().for_each(|motion| motion.write(out));
        }
        out.flag(false)
    }, |input| {
        let mut entries = Vec::new();
        while input.flag()? {
            let (object, stamp, values) = (Part::get(input)?, Part::get(input)?, Part::get(input)?);
            let motion = input.flag()?.then(|| Motion::read(input)).transpose()?;
            entries.push(Entry { object, stamp, values, motion });
        }
        entries
    };
}

/// A message is its variant's number, and then each of its parts.
macro_rules! messages {
    ($kind:ty: $($number:literal $variant:ident { $($part:ident),* })*) => {
        impl $kind {
            pub fn message(&self, reliable: bool) -> Message {
                let mut out = BitWriter::default();
                match self {
                    $(Self::$variant { $($part),* } => {
                        out.small($number);
                        $($part.put(&mut out);)*
                    })*
                }
                Message::new(Topic::Authority, out.finish(), reliable)
            }

            pub fn read(bytes: &[u8]) -> Result<Self, PacketError> {
                let input = &mut BitReader::new(bytes);
                let message = match input.small(u64::MAX)? {
                    $($number => Self::$variant { $($part: Part::get(input)?),* },)*
                    _ => return Err(PacketError::UnexpectedKind),
                };
                input.finish().map(|()| message)
            }
        }
    };
}

messages! { Order:
    0 Correct { object, root, stamp, values }
    1 Grant { object, root, object_type, first_tick, stamp, age, values }
    2 Terms { root, transfer, may_despawn, is_claim }
    3 Recall { root, first_tick }
    4 Revoke { object, root }
    5 Refuse { object, reason }
    6 Asked { root, by }
    7 Spawned { ticket, outcome }
    8 Master { master }
}

messages! { AuthorityRequest:
    0 Writes { turn, entries }
    1 Claim { root }
    2 Surrender { root, first_tick, handover }
    3 Spawn { ticket, object_type, values }
    4 Call { turn, entries, call }
}
