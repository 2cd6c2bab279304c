//! Several of the server's calls in one channel message, which spares each its own fragment.
//!
//! A bundle is its calls in order. The message's label has the tick that the first waits for, and
//! each later call has its own in front of it. So a bundle of one call is only that call's bytes.

use super::bits::{BitReader, BitWriter};
use super::message::{FRAGMENT_BYTES, Label, Message, NUMBER_BITS, Topic};
use crate::base::error::PacketError;

/// The most bits that a later call's tick takes.
const MAX_TICK_BITS: usize = 64;

/// A bundle that is being written. It never outgrows a fragment, so a lost packet takes no call with
/// it that it did not carry.
#[derive(Default)]
pub(crate) struct Bundle {
    bits: BitWriter,
    count: u32,
    first_tick: u64,
    /// The last tick other than 0, which most calls share.
    usual_tick: u64,
}

impl Bundle {
    pub fn has_room(&self, call: &[u8]) -> bool {
        self.bits.len() + MAX_TICK_BITS + call.len() * 8 <= FRAGMENT_BYTES * 8
    }

    #[inline]
    pub fn add(&mut self, tick: u64, call: &[u8]) {
        debug_assert!(self.has_room(call));
        if self.count == 0 {
            (self.first_tick, self.usual_tick) = (tick, tick);
        } else if tick == 0 {
            self.bits.bits(0, 1);
        } else if tick == self.usual_tick {
            self.bits.bits(0b01, 2);
        } else {
            self.bits.bits(0b11, 2);
            self.bits.sized(tick, NUMBER_BITS);
            self.usual_tick = tick;
        }
        self.bits.bytes(call);
        self.count += 1;
    }

    /// Empties it into a message, if it has any calls.
    pub fn take(&mut self, reliable: bool) -> Option<Message> {
        let count = Some(std::mem::take(&mut self.count)).filter(|&count| count > 0)?;
        let label = Label { topic: Topic::Call, tick: self.first_tick };
        let bytes = self.bits.finish().into();
        self.bits.clear();
        Some(Message { label, bytes, reliable, count })
    }
}

pub(crate) struct BundleReader<'a> {
    pub input: BitReader<'a>,
    first_tick: Option<u64>,
    usual_tick: u64,
}

impl<'a> BundleReader<'a> {
    pub fn new(label: Label, bytes: &'a [u8]) -> Self {
        Self { input: BitReader::new(bytes), first_tick: Some(label.tick), usual_tick: label.tick }
    }

    /// The tick of the next call, which the caller must then read from `input`. `None` at the end.
    pub fn next_tick(&mut self) -> Result<Option<u64>, PacketError> {
        if self.first_tick.is_some() || self.input.finish().is_ok() {
            return Ok(self.first_tick.take());
        }
        if !self.input.flag()? {
            return Ok(Some(0));
        }
        if self.input.flag()? {
            self.usual_tick = self.input.sized(NUMBER_BITS)?;
        }
        Ok(Some(self.usual_tick))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_call_keeps_its_tick_and_a_bundle_fits_a_fragment() {
        let (mut random, mut bundle) = (fastrand::Rng::with_seed(1), Bundle::default());
        for _ in 0..100 {
            let mut calls = Vec::new();
            while bundle.has_room(&[0]) && (calls.is_empty() || random.u8(..50) > 0) {
                let tick = random.choice([0, 0, 70, 70, 69, Label::NO_STATE]).unwrap();
                let call = random.u8(..2);
                bundle.add(tick, &[call]);
                calls.push((tick, u64::from(call)));
            }
            let message = bundle.take(true).unwrap();
            assert_eq!((message.count as usize, message.fragment_count()), (calls.len(), 1));
            let (mut reader, mut read) = (BundleReader::new(message.label, &message.bytes), vec![]);
            while let Some(tick) = reader.next_tick().unwrap() {
                read.push((tick, reader.input.bits(8).unwrap()));
            }
            assert_eq!(read, calls);
            assert!(bundle.take(true).is_none());
        }
    }
}
