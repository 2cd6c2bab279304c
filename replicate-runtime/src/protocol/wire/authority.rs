//! The messages about authority. The values in them stay as bytes until their sender is known to
//! be the writer.
//!
//! `first_tick` is the tick at which a client became the writer of a family. It tells that period
//! of writing from the same client's earlier ones. A `stamp` is the tick of a grant or a
//! correction.

use std::time::Duration;

use smallvec::{SmallVec, smallvec};

use super::bits::{BitReader, BitWriter};
use super::clock::WriterTime;
use super::message::{Message, Topic};
use crate::base::error::{PacketError, Refusal};
use crate::base::id::{ConnectionId, ObjectId, SpawnTicket};
use crate::model::declare::Transfer;

const COUNTER_BITS: u32 = 55;

/// Encoded values, or a call. Most writes are short enough to need no allocation.
pub(crate) type ValueBytes = SmallVec<[u8; 32]>;

/// A message from the server. All are reliable.
pub(crate) enum Order {
    /// The client is to write this member of a family, starting from these values. The values are
    /// `age` 32nds of a tick older than the stamp.
    Grant {
        object: ObjectId,
        root: ObjectId,
        object_type: u64,
        first_tick: u64,
        stamp: u64,
        age: u64,
        values: ValueBytes,
    },
    /// The family's transfer mode, whether the client may despawn it, and whether it claimed it.
    Terms { root: ObjectId, transfer: Transfer, may_despawn: bool, is_claim: bool },
    /// The server has overridden these values.
    Correct { object: ObjectId, root: ObjectId, stamp: u64, values: ValueBytes },
    /// The client is to send its last writes, and then `Surrender`.
    Recall { root: ObjectId, first_tick: u64 },
    /// The server ignores further writes to this member, or to the whole family if it is the root.
    Revoke { object: ObjectId, root: ObjectId },
    /// The client's request for this object was refused.
    Refuse { object: ObjectId, reason: Refusal },
    /// Another client wants the family.
    Asked { root: ObjectId, by: ConnectionId },
    /// The answer to a `Spawn`.
    Spawned { ticket: SpawnTicket, outcome: Result<ObjectId, Refusal> },
    /// Which client is now the master.
    Master { master: Option<ConnectionId> },
}

/// A message from a client. Only writes and calls can be unreliable.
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
        call: ValueBytes,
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
        values: ValueBytes,
    },
}

/// One object's write.
#[derive(Clone)]
pub(crate) struct Entry {
    pub object: ObjectId,
    /// The stamp of the last grant or correction that the client has taken.
    pub stamp: u64,
    pub values: ValueBytes,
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
    /// The turn of the object's last teleport, or 0 if the server is known to have heard of it.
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
            self.teleported.encode(out);
        }
    }

    fn read(input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        let time = WriterTime(input.bits(WriterTime::BITS)? as u32);
        let units = input.small(Self::MAX_MOVING_UNITS)? as u32;
        let teleported = if input.flag()? { WireField::decode(input)? } else { 0 };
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

trait WireField: Sized {
    fn encode(&self, out: &mut BitWriter);

    fn decode(input: &mut BitReader<'_>) -> Result<Self, PacketError>;
}

/// Implements `WireField` for each type, with the writer beside the reader.
macro_rules! wire_fields {
    ($($field:ty: |$value:ident, $out:ident| $encode:expr, |$input:ident| $decode:expr;)*) => {$(
        impl WireField for $field {
            fn encode(&self, $out: &mut BitWriter) {
                let $value = self;
                $encode;
            }

            fn decode($input: &mut BitReader<'_>) -> Result<Self, PacketError> {
                Ok($decode)
            }
        }
    )*};
}

wire_fields! {
    bool: |on, out| out.flag(*on), |input| input.flag()?;
    u64: |number, out| out.sized(*number, COUNTER_BITS), |input| input.sized(COUNTER_BITS)?;
    SpawnTicket: |ticket, out| ticket.0.encode(out), |input| Self(WireField::decode(input)?);
    ConnectionId: |id, out| out.bits(id.0, 64), |input| Self(input.bits(64)?);
    ObjectId: |id, out| id.write(out), |input| Self::read(input)?;
    Transfer: |mode, out| out.small(*mode as u64),
        |input| Self::ALL[input.small(Self::ALL.len() as u64 - 1)? as usize];
    Refusal: |reason, out| out.small(*reason as u64),
        |input| Self::ALL[input.small(Self::ALL.len() as u64 - 1)? as usize];
    Option<ConnectionId>: |id, out| {
        out.flag(id.is_some());
        id.iter().for_each(|id| id.encode(out))
    }, |input| input.flag()?.then(|| WireField::decode(input)).transpose()?;
    Result<ObjectId, Refusal>: |outcome, out| {
        out.flag(outcome.is_ok());
        match outcome {
            Ok(id) => id.encode(out),
            Err(reason) => reason.encode(out),
        }
    }, |input| if input.flag()? { Ok(WireField::decode(input)?) } else { Err(WireField::decode(input)?) };
    Handover: |handover, out| match handover {
        Self::Release => out.small(0),
        Self::Despawn => out.small(1),
        Self::To(next) => {
            out.small(2);
            next.encode(out)
        }
    }, |input| match input.small(2)? {
        0 => Self::Release,
        1 => Self::Despawn,
        _ => Self::To(WireField::decode(input)?),
    };
    ValueBytes: |bytes, out| out.counted_bytes(bytes, u32::MAX as usize), |input| {
        let mut bytes: Self = smallvec![0; input.byte_count(u32::MAX as usize)?];
        input.bytes(&mut bytes)?;
        bytes
    };
    Vec<Entry>: |entries, out| {
        for Entry { object, stamp, values, motion } in entries {
            out.flag(true);
            object.encode(out);
            stamp.encode(out);
            values.encode(out);
            out.flag(motion.is_some());
            motion.iter().for_each(|motion| motion.write(out));
        }
        out.flag(false)
    }, |input| {
        let mut entries = Vec::new();
        while input.flag()? {
            let (object, stamp, values) = (WireField::decode(input)?, WireField::decode(input)?, WireField::decode(input)?);
            let motion = input.flag()?.then(|| Motion::read(input)).transpose()?;
            entries.push(Entry { object, stamp, values, motion });
        }
        entries
    };
}

/// A message is its variant's number, and then each of its fields.
macro_rules! messages {
    ($kind:ty: $($number:literal $variant:ident { $($field:ident),* })*) => {
        impl $kind {
            pub fn message(&self, reliable: bool) -> Message {
                let mut out = BitWriter::default();
                match self {
                    $(Self::$variant { $($field),* } => {
                        out.small($number);
                        $($field.encode(&mut out);)*
                    })*
                }
                Message::new(Topic::Authority, out.finish(), reliable)
            }

            pub fn read(bytes: &[u8]) -> Result<Self, PacketError> {
                let input = &mut BitReader::new(bytes);
                let message = match input.small(u64::MAX)? {
                    $($number => Self::$variant { $($field: WireField::decode(input)?),* },)*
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
