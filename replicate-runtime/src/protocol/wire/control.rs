//! The messages that open, adjust and close a connection.

use super::bits::{BitReader, BitWriter};
use super::clock::Reading;
use super::header::Session;
use crate::base::error::{DisconnectReason, PacketError, SchemaMismatch};
use crate::base::id::ConnectionId;
use crate::base::limits::MAX_HISTORY_TICKS;
use crate::schema::Line;

/// The version of the wire format. Raise it in a release that changes these modules.
pub(crate) const VERSION: u16 = 3;
/// These bytes and the version start a control packet in every release, so that any two can
/// refuse each other clearly. The first marks the packet's kind.
const MAGIC: [u8; 4] = *b"\xffrep";
/// No honest server gets this far, and sums of ticks below it cannot overflow.
const MAX_TICK: u64 = 1 << 54;

/// How much a peer must have received before a close takes effect.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Owed {
    /// The reliable messages since the handshake.
    pub messages: u64,
    /// The end of the stream, which only a server has.
    pub chunks: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Welcome {
    pub connection: ConnectionId,
    pub session: Session,
    pub tick: u64,
    pub reading: Reading,
    pub history_ticks: u64,
}

/// How many more ticks of history than its welcome said a client is to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct HistoryLength {
    /// The tick in which the server chose it. The latest choice holds.
    pub since: u64,
    pub extra_ticks: u64,
}

impl HistoryLength {
    /// No packet with one is longer.
    pub const MAX_BYTES: usize = 32;
}

#[derive(Clone, Debug)]
pub(crate) enum ControlMessage {
    /// From a client, until it is welcomed or refused.
    Hello {
        fingerprint: u64,
    },
    Welcome(Welcome),
    /// From a server whose schema differs. It bisects for the first line that differs.
    Ask {
        index: usize,
    },
    Answer {
        index: usize,
        line: Line,
    },
    Close(DisconnectReason),
    /// A close that waits for what is still on its way.
    Closing {
        reason: DisconnectReason,
        owed: Owed,
    },
    /// From a server whose client has been silent for more ticks than a header can span.
    Resync {
        tick: u64,
    },
    /// From a server, until its client sends the same back.
    History(HistoryLength),
}

pub(crate) enum Control {
    /// `nonce` is the client's choice, and ties every message to one attempt to connect.
    Message {
        nonce: u64,
        message: ControlMessage,
    },
    OtherVersion(u16),
}

impl ControlMessage {
    const TAG_BITS: u32 = 3;

    /// The whole packet.
    pub fn write<'a>(&self, nonce: u64, out: &'a mut BitWriter) -> &'a [u8] {
        start(nonce, out);
        let mut tag = |tag| out.bits(tag, Self::TAG_BITS);
        match self {
            Self::Hello { fingerprint } => {
                tag(0);
                out.bits(*fingerprint, 64);
            }
            Self::Welcome(welcome) => {
                tag(1);
                out.bits(welcome.connection.0, 64);
                out.bits(welcome.session.0.into(), Session::BITS);
                out.small(welcome.tick);
                out.bytes(&welcome.reading.to_bytes());
                out.small(welcome.history_ticks);
            }
            Self::Ask { index } => {
                tag(2);
                out.bits(*index as u64, 32);
            }
            Self::Answer { index, line } => {
                tag(3);
                out.bits(*index as u64, 32);
                write_names([&line.type_name, &line.field], out);
                out.bits(line.hash, 64);
            }
            Self::Close(reason) => {
                tag(4);
                write_reason(reason, out);
            }
            Self::Closing { reason, owed } => {
                tag(5);
                write_reason(reason, out);
                out.bits(owed.messages, 64);
                out.bits(owed.chunks, 64);
            }
            Self::Resync { tick } => {
                tag(6);
                out.small(*tick);
            }
            Self::History(length) => {
                tag(7);
                out.small(length.since);
                out.small(length.extra_ticks);
            }
        }
        out.finish()
    }

    fn read(tag: u64, input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        Ok(match tag {
            0 => Self::Hello { fingerprint: input.bits(64)? },
            1 => Self::Welcome(Welcome {
                connection: ConnectionId(input.bits(64)?),
                session: Session(input.bits(Session::BITS)? as u32),
                tick: input.small(MAX_TICK)?,
                reading: {
                    let mut bytes = [0; Reading::BYTES];
                    input.bytes(&mut bytes).map(|()| Reading::from_bytes(bytes))?
                },
                history_ticks: input.small(MAX_HISTORY_TICKS)?,
            }),
            2 => Self::Ask { index: input.bits(32)? as usize },
            3 => Self::Answer {
                index: input.bits(32)? as usize,
                line: Line {
                    type_name: input.text(Line::MAX_NAME_LEN)?,
                    field: input.text(Line::MAX_NAME_LEN)?,
                    hash: input.bits(64)?,
                },
            },
            4 => Self::Close(read_reason(input)?),
            5 => Self::Closing {
                reason: read_reason(input)?,
                owed: Owed { messages: input.bits(64)?, chunks: input.bits(64)? },
            },
            6 => Self::Resync { tick: input.small(MAX_TICK)? },
            _ => Self::History(HistoryLength {
                since: input.small(MAX_TICK)?,
                extra_ticks: input.small(MAX_HISTORY_TICKS)?,
            }),
        })
    }
}

impl Control {
    /// Returns true for a `Close` packet, which is the last of its connection that matters.
    #[cfg(feature = "quic")]
    pub fn is_close(packet: &[u8]) -> bool {
        packet.starts_with(&MAGIC)
            && matches!(
                Self::read(packet),
                Ok(Self::Message { message: ControlMessage::Close(_), .. })
            )
    }

    pub fn read(packet: &[u8]) -> Result<Self, PacketError> {
        let input = &mut BitReader::new(packet);
        if input.bits(32)? != u32::from_le_bytes(MAGIC).into() {
            return Err(PacketError::UnexpectedKind);
        }
        let version = input.bits(16)? as u16;
        if version != VERSION {
            return Ok(Self::OtherVersion(version));
        }
        let (nonce, tag) = (input.bits(64)?, input.bits(ControlMessage::TAG_BITS)?);
        let message = ControlMessage::read(tag, input)?;
        input.finish().map(|()| Self::Message { nonce, message })
    }
}

fn start(nonce: u64, out: &mut BitWriter) {
    out.clear();
    out.bytes(&MAGIC);
    out.bytes(&VERSION.to_le_bytes());
    out.bits(nonce, 64);
}

fn write_names<const N: usize>(names: [&str; N], out: &mut BitWriter) {
    for name in names {
        let name = &name[..name.floor_char_boundary(Line::MAX_NAME_LEN)];
        out.counted_bytes(name.as_bytes(), Line::MAX_NAME_LEN);
    }
}

const REASON_BITS: u32 = 4;

fn write_reason(reason: &DisconnectReason, out: &mut BitWriter) {
    let mut tag = |tag| out.bits(tag, REASON_BITS);
    match reason {
        DisconnectReason::ClosedByServer(message) | DisconnectReason::TransportFailed(message) => {
            tag(0);
            write_message(message, out);
        }
        DisconnectReason::ClosedByClient => tag(1),
        DisconnectReason::TimedOut => tag(2),
        DisconnectReason::Stalled => tag(3),
        DisconnectReason::CorruptUpdate => tag(4),
        DisconnectReason::SchemaMismatch(mismatch) => {
            tag(5);
            write_names([&mismatch.type_name, &mismatch.server_field, &mismatch.client_field], out);
        }
        // A peer of another version reads no further than the prefix.
        DisconnectReason::VersionMismatch { .. } => tag(6),
        DisconnectReason::InvalidCall(message) => {
            tag(7);
            write_message(message, out);
        }
        DisconnectReason::CorruptCall => tag(8),
        DisconnectReason::OpaqueMismatch { type_name, field } => {
            tag(11);
            write_names([type_name, field], out);
        }
        DisconnectReason::CallOverflow => tag(9),
        DisconnectReason::UpdateTooLarge => tag(10),
    }
}

fn write_message(message: &str, out: &mut BitWriter) {
    let max_len = DisconnectReason::MAX_MESSAGE_LEN;
    out.counted_bytes(&message.as_bytes()[..message.floor_char_boundary(max_len)], max_len);
}

fn read_reason(input: &mut BitReader<'_>) -> Result<DisconnectReason, PacketError> {
    Ok(match input.bits(REASON_BITS)? {
        0 => DisconnectReason::ClosedByServer(input.text(DisconnectReason::MAX_MESSAGE_LEN)?),
        1 => DisconnectReason::ClosedByClient,
        2 => DisconnectReason::TimedOut,
        3 => DisconnectReason::Stalled,
        4 => DisconnectReason::CorruptUpdate,
        5 => DisconnectReason::SchemaMismatch(SchemaMismatch {
            type_name: input.text(Line::MAX_NAME_LEN)?,
            server_field: input.text(Line::MAX_NAME_LEN)?,
            client_field: input.text(Line::MAX_NAME_LEN)?,
        }),
        7 => DisconnectReason::InvalidCall(input.text(DisconnectReason::MAX_MESSAGE_LEN)?),
        8 => DisconnectReason::CorruptCall,
        11 => DisconnectReason::OpaqueMismatch {
            type_name: input.text(Line::MAX_NAME_LEN)?,
            field: input.text(Line::MAX_NAME_LEN)?,
        },
        9 => DisconnectReason::CallOverflow,
        10 => DisconnectReason::UpdateTooLarge,
        _ => return Err(PacketError::OutOfBounds),
    })
}
