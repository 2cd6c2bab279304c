//! The messages that open, adjust and close a connection.

use super::bits::{BitReader, BitWriter};
use super::clock::Reading;
use super::header::Session;
use crate::base::error::{DisconnectReason, PacketError, SchemaMismatch};
use crate::base::id::ConnectionId;
use crate::base::limits::MAX_HISTORY_TICKS;
use crate::base::ticket::{ResumeTicket, Secret};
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
pub(crate) struct Totals {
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
    /// Set if the client can resume this connection. Only the secret travels.
    pub ticket: Option<ResumeTicket>,
    pub is_resumed: bool,
}

impl Welcome {
    fn read(input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        let connection = ConnectionId(input.bits(64)?);
        Ok(Self {
            connection,
            session: Session(input.bits(Session::BITS)? as u32),
            tick: input.small(MAX_TICK)?,
            reading: {
                let mut bytes = [0; Reading::BYTES];
                input.bytes(&mut bytes).map(|()| Reading::from_bytes(bytes))?
            },
            history_ticks: input.small(MAX_HISTORY_TICKS)?,
            is_resumed: input.flag()?,
            ticket: match (input.flag()?, Secret::default()) {
                (false, _) => None,
                (true, mut secret) => {
                    input.bytes(&mut secret).map(|()| Some(ResumeTicket { connection, secret }))?
                }
            },
        })
    }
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
        owed: Totals,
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
        out.clear();
        out.bytes(&MAGIC);
        out.bytes(&VERSION.to_le_bytes());
        out.bits(nonce, 64);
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
                out.flag(welcome.is_resumed);
                out.flag(welcome.ticket.is_some());
                welcome.ticket.iter().for_each(|ticket| out.bytes(&ticket.secret));
            }
            Self::Ask { index } => {
                tag(2);
                out.bits(*index as u64, 32);
            }
            Self::Answer { index, line } => {
                tag(3);
                out.bits(*index as u64, 32);
                write_texts(&[&line.type_name, &line.field], Line::MAX_NAME_LEN, out);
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
            1 => Self::Welcome(Welcome::read(input)?),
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
                owed: Totals { messages: input.bits(64)?, chunks: input.bits(64)? },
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

/// Writes texts, each cut to `max_len` bytes.
fn write_texts(texts: &[&str], max_len: usize, out: &mut BitWriter) {
    for text in texts {
        out.counted_bytes(&text.as_bytes()[..text.floor_char_boundary(max_len)], max_len);
    }
}

const REASON_BITS: u32 = 4;

fn write_reason(reason: &DisconnectReason, out: &mut BitWriter) {
    let (tag, message, names): (_, &[&str], &[&str]) = match reason {
        DisconnectReason::ClosedByServer(message) | DisconnectReason::TransportFailed(message) => {
            (0, &[message], &[])
        }
        DisconnectReason::ClosedByClient => (1, &[], &[]),
        DisconnectReason::TimedOut => (2, &[], &[]),
        DisconnectReason::Stalled => (3, &[], &[]),
        DisconnectReason::CorruptUpdate => (4, &[], &[]),
        DisconnectReason::SchemaMismatch(it) => {
            (5, &[], &[&it.type_name, &it.server_field, &it.client_field])
        }
        // A peer of another version reads no further than the prefix.
        DisconnectReason::VersionMismatch { .. } => (6, &[], &[]),
        DisconnectReason::InvalidCall(message) => (7, &[message], &[]),
        DisconnectReason::CorruptCall => (8, &[], &[]),
        DisconnectReason::CallOverflow => (9, &[], &[]),
        DisconnectReason::UpdateTooLarge => (10, &[], &[]),
        DisconnectReason::OpaqueMismatch { type_name, field } => (11, &[], &[type_name, field]),
        DisconnectReason::Replaced => (12, &[], &[]),
    };
    out.bits(tag, REASON_BITS);
    write_texts(message, DisconnectReason::MAX_MESSAGE_LEN, out);
    write_texts(names, Line::MAX_NAME_LEN, out);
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
        12 => DisconnectReason::Replaced,
        _ => return Err(PacketError::OutOfBounds),
    })
}
