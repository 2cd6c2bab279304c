//! The receiving end of the reliable messages.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Carrier;
use crate::base::error::PacketError;
use crate::protocol::wire::{FRAGMENT_WINDOW, Fragment, Label};

/// It grows only by the bytes that arrive: at most a window of pieces, and one message.
#[derive(Default)]
pub(super) struct Receiver {
    /// The first piece that has not been taken.
    next: u64,
    arrived: BTreeMap<u64, (Duration, Option<Label>, Vec<u8>)>,
    /// The message so far.
    message: Vec<u8>,
    /// How many messages have been taken.
    pub messages: u64,
}

impl Receiver {
    pub fn check(&self, number: u64) -> Result<(), PacketError> {
        (number < self.next + FRAGMENT_WINDOW).then_some(()).ok_or(PacketError::OutOfBounds)
    }

    pub fn insert(&mut self, now: Duration, number: u64, label: Option<Label>, bytes: &[u8]) {
        if number >= self.next {
            self.arrived.entry(number).or_insert_with(|| (now, label, bytes.to_vec()));
        }
    }

    #[inline]
    pub fn has_next(&self) -> bool {
        self.arrived.contains_key(&self.next)
    }

    pub fn next_arrival(&self) -> Option<Duration> {
        self.arrived.get(&self.next).map(|piece| piece.0)
    }

    pub fn take(&mut self, max_len: usize) -> Result<Option<(Label, Vec<u8>)>, PacketError> {
        let Some((_, label, bytes)) = self.arrived.remove(&self.next) else {
            return Ok(None);
        };
        self.next += 1;
        if self.message.len() + bytes.len() > max_len {
            return Err(PacketError::OutOfBounds);
        }
        match self.message.is_empty() {
            true => self.message = bytes,
            false => self.message.extend(bytes),
        }
        self.messages += u64::from(label.is_some());
        Ok(label.map(|label| (label, std::mem::take(&mut self.message))))
    }

    pub fn send_receipt(&self, carry: &mut Carrier<'_>) -> bool {
        let (mut bitmap, mut len) = ([0; FRAGMENT_WINDOW as usize / 8], 0);
        for place in self.arrived.keys().map(|number| (number - self.next) as usize) {
            bitmap[place / 8] |= 1 << (place % 8);
            len = place / 8 + 1;
        }
        carry(Fragment::Receipt { next: self.next }, &bitmap[..len])
    }
}
