//! Both ends of the unreliable messages, which arrive whole and once, or not at all.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

use super::Carrier;
use crate::protocol::wire::{FRAGMENT_WINDOW, Fragment, Message, Topic};

/// How long a message waits for room before it is dropped.
const MAX_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct UnreliableSender {
    /// Each message, with the time at which `expire` first saw it.
    unsent: VecDeque<(Message, Option<Duration>)>,
    /// The newest message of [`Topic::Step`], until it begins to go out.
    step: Option<Message>,
    /// The index of the next fragment to send, within the first unsent message.
    next_index: usize,
    next: u64,
    pub weight: usize,
}

impl UnreliableSender {
    pub fn push(&mut self, message: Message) {
        self.weight += message.weight();
        self.unsent.push_back((message, None));
    }

    pub fn push_step(&mut self, message: Message) {
        self.weight += message.weight();
        self.weight -= self.step.replace(message).map_or(0, |old| old.weight());
    }

    pub fn is_sending_step(&self) -> bool {
        self.unsent.front().is_some_and(|(message, _)| message.label.topic == Topic::Step)
    }

    pub fn drop_step(&mut self) {
        let is_sending = self.is_sending_step();
        if let Some((message, _)) = self.unsent.pop_front_if(|_| is_sending) {
            self.next += (message.fragment_count() - std::mem::take(&mut self.next_index)) as u64;
            self.weight -= message.weight();
        }
        self.weight -= self.step.take().map_or(0, |old| old.weight());
    }

    /// Drops the messages that have waited too long, and counts them. A partly sent one is kept.
    pub fn expire(&mut self, now: Duration) -> u64 {
        let new = self.unsent.iter_mut().rev().take_while(|entry| entry.1.is_none());
        new.for_each(|entry| entry.1 = Some(now));
        let first = usize::from(self.next_index > 0);
        let is_old = |since: Duration| now.saturating_sub(since) >= MAX_WAIT;
        let count =
            self.unsent.range(first..).take_while(|each| each.1.is_some_and(is_old)).count();
        let mut dropped = 0;
        for (message, _) in self.unsent.drain(first..first + count) {
            self.weight -= message.weight();
            dropped += u64::from(message.count);
        }
        dropped
    }

    pub fn send_one(&mut self, carry: &mut Carrier<'_>) -> Option<bool> {
        let Some(step) = self.step.take_if(|_| self.next_index == 0) else {
            return self.send_front(carry);
        };
        if step.fragment_count() > 1 {
            self.unsent.push_front((step, None));
            let carried = self.send_front(carry)?;
            self.step = self.unsent.pop_front_if(|_| !carried).map(|(step, _)| step);
        } else if carry(Fragment::Step, &step.bytes) {
            self.weight -= step.weight();
        } else {
            self.step = Some(step);
        }
        Some(self.step.is_none())
    }

    fn send_front(&mut self, carry: &mut Carrier<'_>) -> Option<bool> {
        let (message, _) = self.unsent.front()?;
        let (before, after) =
            (self.next_index as u64, (message.fragment_count() - 1 - self.next_index) as u64);
        let fragment =
            Fragment::Unreliable { number: self.next, before, after, label: message.label };
        if !carry(fragment, message.fragment(self.next_index)) {
            return Some(false);
        }
        self.next += 1;
        self.next_index += 1;
        if after == 0 {
            self.weight -= message.weight();
            self.next_index = 0;
            self.unsent.pop_front();
        }
        Some(true)
    }
}

/// Reassembles messages and drops duplicates. It holds at most a window of fragments.
#[derive(Default)]
pub(super) struct UnreliableReceiver {
    /// One past the newest fragment.
    end: u64,
    /// A ring of bits, by number.
    seen: [u64; FRAGMENT_WINDOW as usize / 64],
    partial: BTreeMap<u64, (Topic, Vec<u8>)>,
}

impl UnreliableReceiver {
    /// `message` is the numbers of all the fragments of this one's message. Returns the message's
    /// bytes once all of them have arrived with one topic, since limits go by a fragment's topic.
    pub fn insert(
        &mut self,
        number: u64,
        message: Range<u64>,
        topic: Topic,
        bytes: &[u8],
    ) -> Option<Vec<u8>> {
        debug_assert!(message.contains(&number));
        if !self.mark_seen(number) {
            return None;
        }
        if message.end - message.start == 1 {
            return Some(bytes.to_vec());
        }
        self.partial.insert(number, (topic, bytes.to_vec()));
        let oldest = self.end.saturating_sub(FRAGMENT_WINDOW);
        self.partial.extract_if(..oldest, |_, _| true).for_each(drop);
        let has_come = |number| self.partial.get(&number).is_some_and(|it| it.0 == topic);
        message.clone().rev().all(has_come).then(|| {
            self.partial
                .extract_if(message, |_, _| true)
                .flat_map(|(_, (_, bytes))| bytes)
                .collect()
        })
    }

    /// Returns false if the fragment is a duplicate, or too old to tell.
    fn mark_seen(&mut self, number: u64) -> bool {
        let word_and_bit =
            |number: u64| ((number % FRAGMENT_WINDOW / 64) as usize, 1 << (number % 64));
        if number + FRAGMENT_WINDOW < self.end {
            return false;
        }
        if number >= self.end + FRAGMENT_WINDOW {
            self.seen.fill(0);
        } else {
            (self.end..=number).map(word_and_bit).for_each(|(word, bit)| self.seen[word] &= !bit);
        }
        self.end = self.end.max(number + 1);
        let (word, bit) = word_and_bit(number);
        let is_new = self.seen[word] & bit == 0;
        self.seen[word] |= bit;
        is_new
    }
}
