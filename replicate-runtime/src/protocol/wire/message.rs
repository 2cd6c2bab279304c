//! A channel's messages, and the fragments in which they travel in both directions.

use std::ops::Range;
use std::sync::Arc;

use super::bits::{BitReader, BitWriter, width};
use crate::base::error::PacketError;

/// A message of any length, whose bytes its recipients share.
#[derive(Clone)]
pub(crate) struct Message {
    pub label: Label,
    pub bytes: Arc<[u8]>,
    pub reliable: bool,
    /// How many messages it counts as. Only a [`Bundle`](super::Bundle) is more than one.
    pub count: u32,
}

impl Message {
    pub const MAX_UNRELIABLE_BYTES: usize = FRAGMENT_BYTES * FRAGMENT_WINDOW as usize;
    /// About what a queue spends on a message besides its bytes.
    pub const OVERHEAD: usize = 64;

    pub fn new(topic: Topic, bytes: &[u8], reliable: bool) -> Self {
        Self { label: Label { topic, tick: 0 }, bytes: bytes.into(), reliable, count: 1 }
    }

    /// What the message counts towards the limit of a queue.
    pub fn weight(&self) -> usize {
        self.bytes.len() + self.count as usize * Self::OVERHEAD
    }

    pub fn weight_of(len: usize) -> usize {
        len + Self::OVERHEAD
    }

    pub fn stand_in_weight(&self) -> usize {
        if self.label.topic == Topic::StandIn { self.weight() } else { 0 }
    }

    pub fn fragment_count(&self) -> usize {
        self.bytes.len().div_ceil(FRAGMENT_BYTES).max(1)
    }

    pub fn fragment(&self, index: usize) -> &[u8] {
        self.bytes.chunks(FRAGMENT_BYTES).nth(index).unwrap_or_default()
    }
}

/// The most bytes of a message in one fragment, which then fits the smallest packet.
pub(crate) const FRAGMENT_BYTES: usize = 192;
/// How many reliable fragments may be sent past the first that the peer has not taken, and how many
/// unreliable ones are remembered.
pub(crate) const FRAGMENT_WINDOW: u64 = 1024;
/// Fragment numbers and ticks travel whole, so that no old packet can pass for a new one.
pub(super) const NUMBER_BITS: u32 = 55;
const FORM_BITS: u32 = 2;

/// What a message is about, which decides who reads its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    Call,
    KeyRequest,
    KeyRelease,
    KeyRefusal,
    Pool,
    Authority,
    /// A probe of the round trip, or its echo.
    Clock,
    /// The state that the next reliable call or message waits for.
    Await,
    /// The values for the calls on an object whose copy may not come.
    StandIn,
    /// An object whose state the earlier calls and messages stop waiting for.
    Release,
    /// A client's inputs, or the server's report to a client that predicts. It is unreliable, and a
    /// newer one replaces one that is unsent. A reliable one lists a client's mispredictions.
    Step,
    /// How far the client's sync has come.
    Sync,
    /// A level to load or unload, or the answer.
    Level,
}

impl Topic {
    const ALL: &[Self] = &[
        Self::Call,
        Self::KeyRequest,
        Self::KeyRelease,
        Self::KeyRefusal,
        Self::Pool,
        Self::Authority,
        Self::Clock,
        Self::Await,
        Self::StandIn,
        Self::Release,
        Self::Step,
        Self::Sync,
        Self::Level,
    ];
}

/// A message's header. Recipients that share a message's bytes can each have their own label.
#[derive(Clone, Copy)]
pub(crate) struct Label {
    pub topic: Topic,
    /// A server tick whose meaning is the topic's, or 0.
    pub tick: u64,
}

#[derive(Clone, Copy)]
pub(crate) enum Fragment {
    /// Only the last fragment of a message has the label.
    Reliable { number: u64, label: Option<Label> },
    /// `before` and `after` count the other fragments of its message.
    Unreliable { number: u64, before: u64, after: u64, label: Label },
    /// Every reliable fragment before `next` has been taken. Its bytes are a bitmap of the fragments
    /// from there on that have arrived.
    Receipt { next: u64 },
    /// A whole unreliable message of [`Topic::Step`]. One travels in every tick, and its reader can
    /// tell a repeat by its tick, so it saves the bits of a number and a label.
    Step,
}

impl Fragment {
    /// Whether it is all or part of an unreliable message of [`Topic::Step`].
    pub fn is_of_step(self) -> bool {
        matches!(
            self,
            Self::Step | Self::Unreliable { label: Label { topic: Topic::Step, .. }, .. }
        )
    }
}

/// Writes or reads one packet's fragments, each coded against those before it.
#[derive(Default)]
pub(crate) struct Numbering {
    /// The likely number of the next reliable fragment, unreliable fragment and receipt.
    expected: [u64; 3],
}

impl Numbering {
    /// An upper bound on a fragment's bits, apart from its payload.
    pub const MAX_OVERHEAD_BITS: usize = 192;

    pub fn write(&mut self, fragment: Fragment, bytes: &[u8], out: &mut BitWriter) {
        let (form, number) = match fragment {
            Fragment::Reliable { number, .. } => (0, number),
            Fragment::Unreliable { number, .. } => (1, number),
            Fragment::Receipt { next } => (2, next),
            Fragment::Step => {
                out.bits(3, FORM_BITS);
                return out.counted_bytes(bytes, FRAGMENT_BYTES);
            }
        };
        out.bits(form as u64, FORM_BITS);
        if out.flag(std::mem::replace(&mut self.expected[form], number + 1) != number) {
            out.sized(number, NUMBER_BITS);
        }
        match fragment {
            Fragment::Reliable { label, .. } => {
                out.flag(label.is_some());
                label.into_iter().for_each(|label| label.write(out));
            }
            Fragment::Unreliable { before, after, label, .. } => {
                out.small(before);
                out.small(after);
                label.write(out);
            }
            Fragment::Receipt { .. } | Fragment::Step => {}
        }
        out.counted_bytes(bytes, FRAGMENT_BYTES);
    }

    fn read(&mut self, input: &mut BitReader<'_>) -> Result<Fragment, PacketError> {
        let form = input.bits(FORM_BITS)? as usize;
        let Some(expected) = self.expected.get_mut(form) else { return Ok(Fragment::Step) };
        let number = if input.flag()? { input.sized(NUMBER_BITS)? } else { *expected };
        *expected = number + 1;
        Ok(match form {
            0 => {
                let label = input.flag()?.then(|| Label::read(input)).transpose()?;
                Fragment::Reliable { number, label }
            }
            1 => {
                let before = input.small(number.min(FRAGMENT_WINDOW - 1))?;
                let after = input.small(FRAGMENT_WINDOW - 1 - before)?;
                Fragment::Unreliable { number, before, after, label: Label::read(input)? }
            }
            _ => Fragment::Receipt { next: number },
        })
    }
}

const _: () = assert!(width(Topic::ALL.len() as u64) <= 4, "the overhead allows 7 bits a topic");

impl Label {
    /// The tick of a call that no state is coming for. It waits for a [`Topic::Release`].
    pub const NO_STATE: u64 = (1 << NUMBER_BITS) - 1;

    fn write(self, out: &mut BitWriter) {
        out.small(self.topic as u64);
        if out.flag(self.tick != 0) {
            out.sized(self.tick, NUMBER_BITS);
        }
    }

    fn read(input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        let topic = Topic::ALL[input.small(Topic::ALL.len() as u64 - 1)? as usize];
        Ok(Self { topic, tick: if input.flag()? { input.sized(NUMBER_BITS)? } else { 0 } })
    }
}

/// The fragments of a packet that has been read. The buffers are reused for each packet.
#[derive(Default)]
pub(crate) struct Fragments {
    fragments: Vec<(Fragment, Range<usize>)>,
    bytes: Vec<u8>,
    numbering: Numbering,
}

impl Fragments {
    #[inline]
    pub fn clear(&mut self) {
        self.fragments.clear();
        self.bytes.clear();
        self.numbering = Numbering::default();
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.fragments.is_empty()
    }

    pub fn read_one(&mut self, input: &mut BitReader<'_>) -> Result<(), PacketError> {
        let (fragment, len) = (self.numbering.read(input)?, input.byte_count(FRAGMENT_BYTES)?);
        let start = self.bytes.len();
        self.fragments.push((fragment, start..start + len));
        self.bytes.resize(start + len, 0);
        input.bytes(&mut self.bytes[start..])
    }

    /// Reads the rest of a client's packet, in which a set bit announces each fragment.
    #[inline]
    pub fn read_rest(&mut self, input: &mut BitReader<'_>) -> Result<(), PacketError> {
        self.clear();
        while input.flag()? {
            self.read_one(input)?;
        }
        input.finish()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Fragment, &[u8])> {
        self.fragments.iter().map(|(fragment, range)| (*fragment, &self.bytes[range.clone()]))
    }
}
