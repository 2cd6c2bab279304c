//! Why a packet was refused.

use crate::base::field_name::FieldName;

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
    OpaqueMismatch(FieldName),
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
