//! Both ends of the unreliable messages, which arrive whole and once, or not at all.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

use super::Carrier;
use crate::protocol::wire::{FRAGMENT_WINDOW, Fragment, Message};

/// How long a message waits for room before it is dropped.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Scatterer {
    /// Each with the time of its first chance to go.
    unsent: VecDeque<(Message, Option<Duration>)>,
    /// How many pieces of the first have been sent.
    started: usize,
    next: u64,
    pub weight: usize,
}

impl Scatterer {
    pub fn push(&mut self, message: Message) {
        self.weight += message.weight();
        self.unsent.push_back((message, None));
    }

    /// A message that has been started is seen through.
    pub fn expire(&mut self, now: Duration) -> u64 {
        let new = self.unsent.iter_mut().rev().take_while(|entry| entry.1.is_none());
        new.for_each(|entry| entry.1 = Some(now));
        let first = usize::from(self.started > 0);
        let is_old = |since: Duration| now.saturating_sub(since) >= PATIENCE;
        let count =
            self.unsent.range(first..).take_while(|each| each.1.is_some_and(is_old)).count();
        let old = self.unsent.drain(first..first + count);
        self.weight -= old.map(|entry| entry.0.weight()).sum::<usize>();
        count as u64
    }

    pub fn send_one(&mut self, carry: &mut Carrier<'_>) -> Option<bool> {
        let (message, _) = self.unsent.front()?;
        let (before, after) = (self.started as u64, (message.pieces() - 1 - self.started) as u64);
        let fragment =
            Fragment::Unreliable { number: self.next, before, after, label: message.label };
        if !carry(fragment, message.piece(self.started)) {
            return Some(false);
        }
        self.next += 1;
        self.started += 1;
        if after == 0 {
            self.weight -= message.weight();
            self.started = 0;
            self.unsent.pop_front();
        }
        Some(true)
    }
}

/// It holds at most a window of pieces.
#[derive(Default)]
pub(super) struct Gatherer {
    /// One past the newest piece.
    end: u64,
    /// A ring of bits, by number.
    seen: [u64; FRAGMENT_WINDOW as usize / 64],
    partial: BTreeMap<u64, Vec<u8>>,
}

impl Gatherer {
    /// Returns the bytes of the pieces in `message`, if this was the last to come.
    pub fn insert(&mut self, number: u64, message: Range<u64>, bytes: &[u8]) -> Option<Vec<u8>> {
        if !self.is_new(number) {
            return None;
        }
        if message.end - message.start == 1 {
            return Some(bytes.to_vec());
        }
        self.partial.insert(number, bytes.to_vec());
        let oldest = self.end.saturating_sub(FRAGMENT_WINDOW);
        self.partial.extract_if(..oldest, |_, _| true).for_each(drop);
        message.clone().rev().all(|number| self.partial.contains_key(&number)).then(|| {
            self.partial.extract_if(message, |_, _| true).flat_map(|piece| piece.1).collect()
        })
    }

    fn is_new(&mut self, number: u64) -> bool {
        let place = |number: u64| ((number % FRAGMENT_WINDOW / 64) as usize, 1 << (number % 64));
        if number + FRAGMENT_WINDOW < self.end {
            return false;
        }
        if number >= self.end + FRAGMENT_WINDOW {
            self.seen.fill(0);
        } else {
            (self.end..=number).map(place).for_each(|(word, bit)| self.seen[word] &= !bit);
        }
        self.end = self.end.max(number + 1);
        let (word, bit) = place(number);
        let is_new = self.seen[word] & bit == 0;
        self.seen[word] |= bit;
        is_new
    }
}
