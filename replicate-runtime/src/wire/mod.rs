//! The bits on the wire, with the writer of each part beside its reader.
//! `docs/wire-format.md` gives an overview.

mod ack;
mod array;
mod authority;
mod awaited;
mod bits;
mod chunk;
mod control;
mod header;
mod id;
mod names;
mod number;
mod parcel;
mod plain;
mod pool;
mod section;
mod update;
mod value;

pub(crate) use ack::{Ack, ReceivedPackets, write_empty_ack};
pub(crate) use array::{ArrayBuffers, ArrayReader, ArrayWriter};
pub(crate) use authority::{Entry, Handover, Motion, Order, Plea};
pub(crate) use awaited::{Awaited, read_release, write_release};
pub(crate) use bits::{BitReader, BitWriter};
pub(crate) use chunk::{CHUNK_BYTES, CHUNK_WINDOW, Chunk, Chunks, LENGTH_BYTES, StreamPacket};
pub(crate) use control::{Control, Message, Owed, VERSION, Welcome};
pub(crate) use header::{Header, Kind, MAX_SILENT_TICKS, MAX_TICK_GAP, SEQUENCE_WINDOW, Session};
pub(crate) use names::{Definition, Epoch, NameReader, write_definitions};
pub(crate) use number::Lead;
pub(crate) use parcel::{Label, Numbering, PIECE_BYTES, PIECE_WINDOW, Parcel, Parcels, Topic};
pub(crate) use plain::write_plain_delta;
pub(crate) use pool::PoolNotice;
pub(crate) use section::{Coding, Heading, Item, Sections, Slots};
pub(crate) use update::{Absolute, Decoded, Descent, Meter, Standing, Terms, Update, UpdateWriter};
pub(crate) use value::{Listing, ValueReader, ValueWriter};

/// The smallest packet size. Every control message and name fits in it.
pub(crate) const MIN_PACKET_SIZE: usize = 256;
/// The largest packet size: what a UDP datagram holds.
pub(crate) const MAX_PACKET_SIZE: usize = 65_507;
/// The most ticks of history that a server can ask its clients to keep.
pub(crate) const MAX_HISTORY_TICKS: u64 = 1024;

pub(crate) fn check_packet_size(bytes: usize) -> Result<(), crate::Error> {
    crate::Error::check_range(
        "the packet size",
        bytes as f64,
        MIN_PACKET_SIZE as f64,
        MAX_PACKET_SIZE as f64,
    )
}

/// Why a packet was refused. A refused packet changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PacketError {
    /// It has been received before.
    #[error("the packet is a duplicate")]
    Duplicate,
    /// It is too old to decode, or belongs to an earlier connection.
    #[error("the packet is too old, or from an earlier connection")]
    Stale,
    /// The connection is not open.
    #[error("the connection is not open")]
    NotConnected,
    /// It ends before its contents do.
    #[error("the packet is truncated")]
    Truncated,
    /// It goes on after its contents end.
    #[error("the packet has bytes after its end")]
    TrailingBytes,
    /// It is of a kind that this side does not receive.
    #[error("the packet is of an unknown or misdirected kind")]
    UnexpectedKind,
    /// A length, index or number is past its bound.
    #[error("a length, index or number in the packet is past its bound")]
    OutOfBounds,
    /// A string or character does not decode, or a client's float is not finite.
    #[error("a string, character or float in the packet is invalid")]
    InvalidValue,
    /// An opaque value does not decode. The next packet with such a value ends the connection, with
    /// [`DisconnectReason::OpaqueMismatch`](crate::DisconnectReason::OpaqueMismatch).
    #[error("the opaque value `{0}` in the packet does not decode")]
    OpaqueMismatch(crate::FieldName),
    /// It updates an object that the client does not hold, or contradicts what it holds.
    #[error("the packet contradicts the objects that the client holds")]
    Inconsistent,
    /// It acknowledges a packet that was never sent.
    #[error("the packet acknowledges one that was never sent")]
    NeverSent,
    /// The client cannot accept the server's welcome until it has a value of this type, which
    /// its handlers take.
    #[error("handlers take a `{0}`; give one to `Client::set_context`")]
    MissingContext(&'static str),
}

impl PacketError {
    /// Whether any network causes this now and then, by doubling or delaying packets. The other
    /// errors mean a fault in the peer, the transport or the set-up.
    pub fn is_routine(self) -> bool {
        matches!(self, Self::Duplicate | Self::Stale | Self::NotConnected)
    }
}
