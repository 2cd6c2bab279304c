//! The bits on the wire, with the writer of each part beside its reader.
//! `docs/wire-format.md` gives an overview.
//!
//! | Files | Code |
//! |---|---|
//! | `bits` | Bit strings and variable-length numbers, on which the rest is built |
//! | `header`, `control`, `ack`, `chunk`, `section` | Packets |
//! | `update`, `update_reader`, `array`, `motion` | One object's update |
//! | `value`, `number`, `names` | One value, whole or as a change |
//! | `inputs`, `report` | What a client that predicts and its server tell each other in each tick |
//! | `message`, `authority`, `awaited`, `bundle`, `clock`, `level`, `pool`, `progress` | The messages of a channel |
//!
//! The rest of `protocol`, `server` and `client` decide what to send. This module only codes it.
//! A change to any of these bits needs a new [`VERSION`].

mod ack;
mod array;
mod authority;
mod awaited;
mod bits;
mod bundle;
mod chunk;
mod clock;
mod collection;
mod control;
mod header;
mod inputs;
mod level;
mod message;
mod motion;
mod names;
mod number;
mod pool;
mod progress;
mod report;
mod section;
mod update;
mod update_reader;
mod value;

pub(crate) use ack::{Ack, ReceivedPackets, write_empty_ack};
pub(crate) use array::{ArrayBuffers, ArrayReader, ArrayWriter};
pub(crate) use authority::{AuthorityRequest, Entry, Handover, Motion, Order, ValueBytes};
pub(crate) use awaited::{Awaited, read_release, write_release};
pub(crate) use bits::{BitReader, BitWriter};
pub(crate) use bundle::{Bundle, BundleReader};
pub(crate) use chunk::{CHUNK_BYTES, CHUNK_WINDOW, Chunk, Chunks, LENGTH_BYTES, StreamPacket};
pub(crate) use clock::{Probe, Reading, WriterTime};
pub(crate) use control::{Control, ControlMessage, HistoryLength, Totals, VERSION, Welcome};
pub(crate) use header::{
    Header, Kind, MAX_SILENT_TICKS, MAX_TICK_GAP, SEQUENCE_WINDOW, Session, session_of,
};
pub(crate) use inputs::{InputFrame, InputMessage, KnownObjects, Misprediction, ObjectInput};
pub(crate) use level::{Fingerprint, Home, LevelLoaded, LevelNotice, Offer};
pub(crate) use message::{
    FRAGMENT_BYTES, FRAGMENT_WINDOW, Fragment, Fragments, Label, Message, Numbering, Topic,
};
pub(crate) use motion::{Marks, Rate, Timing};
pub(crate) use names::{Definition, Epoch, NameReader, write_definitions};
pub(crate) use number::Lead;
pub(crate) use pool::PoolNotice;
pub(crate) use report::{Deed, DeedKind, Report, Snapshot, SnapshotEntry};
pub(crate) use section::{Coding, Heading, Item, Sections, Slots};
pub(crate) use update::{Absolute, Meter, ObjectHeader, SpawnOrigin, UpdateWriter};
pub(crate) use update_reader::{Draft, UpdateReader};
pub(crate) use value::{Listing, ValueReader, ValueWriter};
