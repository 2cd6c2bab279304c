//! What every packet starts with.

use super::bits::{BitReader, BitWriter};
use crate::base::error::PacketError;
use crate::base::hash::stable_hash;
use crate::base::id::ConnectionId;
use crate::base::mask::below;

/// Ticks and sequence numbers are 64 bits wide, and travel as their low 16.
const COUNTER_BITS: u32 = 16;
/// How far behind or ahead of the newest a packet's sequence number can be.
pub(crate) const SEQUENCE_WINDOW: u64 = 4096;
/// How far a header's tick can be ahead of the newest that the client has heard of. Once a client
/// may be half this far behind, the server also sends it the full tick, in a `Resync`.
pub(crate) const MAX_TICK_GAP: u64 = 16_384;
/// The most ticks without an acknowledgement before a connection times out, whatever the clock
/// says. Within twice this, a header's session bits tell its tick from others with the same low 16
/// bits.
pub(crate) const MAX_SILENT_TICKS: u64 = 1 << (COUNTER_BITS + Session::SHORT_BITS - 1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Sections of updates. Without any, it is a keep-alive.
    State,
    /// Parts of updates that are larger than a packet.
    Chunks,
    Ack,
    Control,
}

impl Kind {
    const BITS: u32 = 2;

    pub fn of(packet: &[u8]) -> Result<Self, PacketError> {
        Self::read(&mut BitReader::new(packet))
    }

    pub(super) fn write(self, out: &mut BitWriter) {
        out.bits(self as u64, Self::BITS);
    }

    pub(super) fn read(input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        Ok([Self::State, Self::Chunks, Self::Ack, Self::Control][input.bits(Self::BITS)? as usize])
    }
}

/// Tells one connection's packets from those of an earlier one. It is no secret.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Session(pub u32);

impl Session {
    pub(super) const BITS: u32 = 32;
    /// A header from the server carries only this many bits of the session. Other bits of the
    /// session choose the first sequence number, which is a further check.
    const SHORT_BITS: u32 = 6;

    pub fn first_sequence(self) -> u64 {
        u64::from(self.0 >> 16) + (1 << COUNTER_BITS)
    }

    /// The session as a packet carries it: plus the number of times that `counter` has wrapped.
    /// That tells the packet from a much older one whose counter has the same low bits.
    pub(super) fn stamped(self, counter: u64) -> Self {
        Self(self.0.wrapping_add((counter >> COUNTER_BITS) as u32))
    }
}

/// Writes the low bits of a counter.
pub(super) fn write_counter(value: u64, out: &mut BitWriter) {
    out.bits(value & below(COUNTER_BITS), COUNTER_BITS);
}

/// Reads the counter value that is nearest to `near`.
pub(super) fn read_counter(near: u64, input: &mut BitReader<'_>) -> Result<u64, PacketError> {
    let ahead = input.bits(COUNTER_BITS)?.wrapping_sub(near) as i16;
    near.checked_add_signed(ahead.into()).ok_or(PacketError::Stale)
}

/// The start of a packet from an established server.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub kind: Kind,
    pub sequence: u64,
    pub tick: u64,
}

impl Header {
    pub const BITS: usize = (Kind::BITS + Session::SHORT_BITS + 2 * COUNTER_BITS) as usize;

    fn stamp(self, session: Session) -> u64 {
        u64::from(session.stamped(self.sequence).stamped(self.tick).0) & below(Session::SHORT_BITS)
    }

    #[inline]
    pub fn write(self, session: Session, out: &mut BitWriter) {
        let counters =
            self.sequence & below(COUNTER_BITS) | (self.tick & below(COUNTER_BITS)) << COUNTER_BITS;
        let rest = self.stamp(session) | counters << Session::SHORT_BITS;
        out.bits(self.kind as u64 | rest << Kind::BITS, Self::BITS as u32);
    }

    /// `sequence` and `tick` are the newest that the client has seen.
    pub fn read(
        session: Session,
        sequence: u64,
        tick: u64,
        input: &mut BitReader<'_>,
    ) -> Result<Self, PacketError> {
        let kind = Kind::read(input)?;
        let short_session = input.bits(Session::SHORT_BITS)?;
        let header = Self {
            kind,
            sequence: read_counter(sequence, input)?,
            tick: read_counter(tick, input)?,
        };
        // Later packets never have earlier ticks.
        let ordered = match header.sequence > sequence {
            true => (tick..=tick + MAX_TICK_GAP).contains(&header.tick),
            false => header.tick <= tick,
        };
        let near = header.sequence.abs_diff(sequence) < SEQUENCE_WINDOW;
        match short_session == header.stamp(session) && ordered && near {
            true => Ok(header),
            false => Err(PacketError::Stale),
        }
    }
}

pub(crate) fn session_of(nonce: u64, connection: ConnectionId) -> Session {
    let seed = [nonce.to_le_bytes(), connection.0.to_le_bytes()];
    Session(stable_hash(seed.as_flattened()) as u32)
}
