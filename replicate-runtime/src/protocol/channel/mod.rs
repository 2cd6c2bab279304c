//! Messages between a server and one client: reliable and in order, or unreliable.
//!
//! Both ends are alike. The channel has its own receipts and timers, so it asks nothing of the
//! packets that carry its fragments, and leaves no record among those of the state.

mod receiver;
mod sender;
mod unreliable;

use std::time::Duration;

use self::receiver::Receiver;
use self::sender::Sender;
use self::unreliable::{Gatherer, Scatterer};
use super::wire::{Fragment, Fragments, Label, Message, Numbering, Topic};
use crate::base::error::PacketError;

/// A receipt is sent this many times, so that the loss of one seldom costs a resend.
const RECEIPT_REPEATS: u8 = 2;

/// Puts a fragment in a packet, or returns false if there is no room.
pub(crate) type Carrier<'a> = dyn FnMut(Fragment, &[u8]) -> bool + 'a;

/// The bits that a fragment with these bytes takes at most.
pub(crate) fn fragment_bits(bytes: &[u8]) -> usize {
    Numbering::MAX_OVERHEAD_BITS + bytes.len() * 8
}

#[derive(Default)]
pub(crate) struct Channel {
    sender: Sender,
    scatterer: Scatterer,
    receiver: Receiver,
    gatherer: Gatherer,
    receipts_left: u8,
    last_receipt: Option<Duration>,
    /// Whether an unreliable piece goes next, if both kinds are waiting.
    unreliable_turn: bool,
}

impl Channel {
    /// Queues a message. The caller bounds the queues, by [`queued`](Self::queued).
    pub fn push(&mut self, message: Message) {
        match message.reliable {
            true => self.sender.push(message),
            false => self.scatterer.push(message),
        }
    }

    /// Has each call that is resent from now on say, in place of a tick, how many milliseconds ago
    /// it was first sent. Only a client's calls have no other use for that.
    pub fn send_call_ages(&mut self) {
        self.sender.dates_calls = true;
    }

    /// The weight of the reliable messages that the peer has not taken, or of the unsent others.
    pub fn queued(&self, reliable: bool) -> usize {
        if reliable { self.sender.weight } else { self.scatterer.weight }
    }

    /// How much of the reliable messages' weight is that of stand-ins.
    pub fn queued_stand_ins(&self) -> usize {
        self.sender.stand_in_weight
    }

    /// How many reliable messages have been pushed.
    pub fn pushed(&self) -> u64 {
        self.sender.pushed
    }

    /// How many of those the peer has taken.
    pub fn taken(&self) -> u64 {
        self.sender.taken
    }

    /// How many reliable calls and messages the peer is not known to have taken.
    pub fn untaken_calls(&self) -> u64 {
        self.sender.untaken().filter(|message| message.label.topic == Topic::Call).count() as u64
    }

    /// How many of the peer's reliable messages this end has taken.
    pub fn received(&self) -> u64 {
        self.receiver.messages
    }

    /// Whether there is nothing to send, to wait for or to take.
    #[inline]
    pub fn is_idle(&self) -> bool {
        let is_sent = self.sender.weight == 0 && self.scatterer.weight == 0;
        is_sent && self.receipts_left == 0 && !self.has_reliable()
    }

    /// Drops the unreliable messages that have waited too long for room, and counts them.
    pub fn expire(&mut self, now: Duration) -> u64 {
        self.scatterer.expire(now)
    }

    /// Offers the next fragment that is due. Returns whether it was carried, if there was one.
    pub fn send_one(&mut self, now: Duration, carry: &mut Carrier<'_>) -> Option<bool> {
        if self.receipts_left > 0 && self.last_receipt != Some(now) {
            let carried = self.receiver.send_receipt(carry);
            if carried {
                (self.receipts_left, self.last_receipt) = (self.receipts_left - 1, Some(now));
            }
            return Some(carried);
        }
        for unreliable in [self.unreliable_turn, !self.unreliable_turn] {
            let outcome = match unreliable {
                true => self.scatterer.send_one(carry),
                false => self.sender.send_one(now, carry),
            };
            if let Some(carried) = outcome {
                self.unreliable_turn = unreliable != carried;
                return outcome;
            }
        }
        None
    }

    /// Refuses fragments that no honest peer sends. It changes nothing.
    pub fn check(&self, fragments: &Fragments) -> Result<(), PacketError> {
        fragments.iter().try_for_each(|(fragment, bytes)| match fragment {
            Fragment::Reliable { number, .. } => self.receiver.check(number),
            Fragment::Unreliable { .. } => Ok(()),
            Fragment::Receipt { next } => self.sender.check(next, bytes),
        })
    }

    /// Takes in the receipts and reliable pieces among fragments that have been checked.
    pub fn receive(&mut self, now: Duration, fragments: &Fragments) {
        for (fragment, bytes) in fragments.iter() {
            match fragment {
                Fragment::Reliable { number, label } => {
                    self.receiver.insert(now, number, label, bytes);
                    self.owe_receipt();
                }
                Fragment::Unreliable { .. } => {}
                Fragment::Receipt { next } => self.sender.acknowledge(now, next, bytes),
            }
        }
    }

    /// Takes in only the receipts, for an end that has closed.
    pub fn receive_receipts(&mut self, now: Duration, fragments: &Fragments) {
        for (fragment, bytes) in fragments.iter() {
            if let Fragment::Receipt { next } = fragment {
                self.sender.acknowledge(now, next, bytes);
            }
        }
    }

    /// Takes in any other fragment, and returns the unreliable message that it completes.
    pub fn reassemble(&mut self, fragment: Fragment, bytes: &[u8]) -> Option<(Label, Vec<u8>)> {
        let Fragment::Unreliable { number, before, after, label } = fragment else {
            return None;
        };
        Some((label, self.gatherer.insert(number, number - before..number + after + 1, bytes)?))
    }

    fn owe_receipt(&mut self) {
        (self.receipts_left, self.last_receipt) = (RECEIPT_REPEATS, None);
    }

    /// Whether the next reliable piece has arrived.
    #[inline]
    pub fn has_reliable(&self) -> bool {
        self.receiver.has_next()
    }

    /// When that piece arrived.
    pub fn next_arrival(&self) -> Option<Duration> {
        self.receiver.next_arrival()
    }

    /// Takes that piece, and returns the message that it completes. Pieces that are not taken
    /// hold the sender back. It is an error for a message to pass `max_len`.
    pub fn take_reliable(
        &mut self,
        max_len: usize,
    ) -> Result<Option<(Label, Vec<u8>)>, PacketError> {
        self.owe_receipt();
        self.receiver.take(max_len)
    }
}
