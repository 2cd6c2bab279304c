//! Letters between a server and one client: reliable and in order, or unreliable.
//!
//! Both ends are alike. The channel has its own receipts and timers, so it asks nothing of the
//! packets that carry its parcels, and leaves no record among those of the state.

mod receiver;
mod sender;
mod unreliable;

use std::time::Duration;

use self::receiver::Receiver;
use self::sender::Sender;
use self::unreliable::{Gatherer, Scatterer};
use super::wire::{Label, Letter, Numbering, Parcel, Parcels, Topic};
use crate::base::error::PacketError;

/// A receipt is sent this many times, so that the loss of one seldom costs a resend.
const RECEIPT_REPEATS: u8 = 2;

/// Puts a parcel in a packet, or returns false if there is no room.
pub(crate) type Carrier<'a> = dyn FnMut(Parcel, &[u8]) -> bool + 'a;

/// The bits that a parcel with these bytes takes at most.
pub(crate) fn parcel_bits(bytes: &[u8]) -> usize {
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
    /// Queues a letter. The caller bounds the queues, by [`queued`](Self::queued).
    pub fn push(&mut self, letter: Letter) {
        match letter.reliable {
            true => self.sender.push(letter),
            false => self.scatterer.push(letter),
        }
    }

    /// Has each call that is resent from now on say, in place of a tick, how many milliseconds ago
    /// it was first sent. Only a client's calls have no other use for that.
    pub fn date_calls(&mut self) {
        self.sender.dates_calls = true;
    }

    /// The weight of the reliable letters that the peer has not taken, or of the unsent others.
    pub fn queued(&self, reliable: bool) -> usize {
        if reliable { self.sender.weight } else { self.scatterer.weight }
    }

    /// How much of the reliable letters' weight is that of stand-ins.
    pub fn queued_stand_ins(&self) -> usize {
        self.sender.stand_in_weight
    }

    /// How many reliable letters have been pushed.
    pub fn pushed(&self) -> u64 {
        self.sender.pushed
    }

    /// How many of those the peer has taken.
    pub fn taken(&self) -> u64 {
        self.sender.taken
    }

    /// How many reliable calls and messages the peer is not known to have taken.
    pub fn untaken_calls(&self) -> u64 {
        self.sender.untaken().filter(|letter| letter.label.topic == Topic::Call).count() as u64
    }

    /// How many of the peer's reliable letters this end has taken.
    pub fn received(&self) -> u64 {
        self.receiver.letters
    }

    /// Whether there is nothing to send, to wait for or to take.
    #[inline]
    pub fn is_idle(&self) -> bool {
        let is_sent = self.sender.weight == 0 && self.scatterer.weight == 0;
        is_sent && self.receipts_left == 0 && !self.has_reliable()
    }

    /// Drops the unreliable letters that have waited too long for room, and counts them.
    pub fn expire(&mut self, now: Duration) -> u64 {
        self.scatterer.expire(now)
    }

    /// Offers the next parcel that is due. Returns whether it was carried, if there was one.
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

    /// Refuses parcels that no honest peer sends. It changes nothing.
    pub fn check(&self, parcels: &Parcels) -> Result<(), PacketError> {
        parcels.iter().try_for_each(|(parcel, bytes)| match parcel {
            Parcel::Reliable { number, .. } => self.receiver.check(number),
            Parcel::Unreliable { .. } => Ok(()),
            Parcel::Receipt { next } => self.sender.check(next, bytes),
        })
    }

    /// Takes in the receipts and reliable pieces among parcels that have been checked.
    pub fn receive(&mut self, now: Duration, parcels: &Parcels) {
        for (parcel, bytes) in parcels.iter() {
            match parcel {
                Parcel::Reliable { number, label } => {
                    self.receiver.insert(now, number, label, bytes);
                    self.owe_receipt();
                }
                Parcel::Unreliable { .. } => {}
                Parcel::Receipt { next } => self.sender.acknowledge(now, next, bytes),
            }
        }
    }

    /// Takes in only the receipts, for an end that has closed.
    pub fn receive_receipts(&mut self, now: Duration, parcels: &Parcels) {
        for (parcel, bytes) in parcels.iter() {
            if let Parcel::Receipt { next } = parcel {
                self.sender.acknowledge(now, next, bytes);
            }
        }
    }

    /// Takes in any other parcel, and returns the unreliable letter that it completes.
    pub fn gather(&mut self, parcel: Parcel, bytes: &[u8]) -> Option<(Label, Vec<u8>)> {
        let Parcel::Unreliable { number, before, after, label } = parcel else {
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

    /// Takes that piece, and returns the letter that it completes. Pieces that are not taken
    /// hold the sender back. It is an error for a letter to pass `max_len`.
    pub fn take_reliable(
        &mut self,
        max_len: usize,
    ) -> Result<Option<(Label, Vec<u8>)>, PacketError> {
        self.owe_receipt();
        self.receiver.take(max_len)
    }
}
