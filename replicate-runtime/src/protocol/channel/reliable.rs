//! Both ends of the reliable messages, which arrive once and in order.
//!
//! A fragment first *arrives*, in any order, and is later *taken*, in order, when the receiver's
//! owner is ready for it. A receipt reports both. Arrival stops the resends, but only taking moves
//! the sender's window, so a slow receiver holds its sender back.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::Carrier;
use crate::base::error::PacketError;
use crate::base::mask::ones;
use crate::base::time::KEEP_ALIVE;
use crate::protocol::round_trip::RoundTrip;
use crate::protocol::wire::{FRAGMENT_WINDOW, Fragment, Label, Message, Topic};

const INITIAL_TIMEOUT: Duration = Duration::from_millis(250);
const MIN_TIMEOUT: Duration = Duration::from_millis(20);
/// Limits the backoff, so that a resend soon follows the end of an outage.
const MAX_BACKOFF: Duration = Duration::from_millis(500);
const MAX_SAMPLE: Duration = Duration::from_secs(2);
/// A resent fragment gives no reliable sample of the round trip (Karn's rule). But after this many
/// such samples in a row the round trip has probably grown, and one is used.
const MAX_SKIPPED_SAMPLES: u32 = 8;
const FEW_FRAGMENTS: usize = 8;

struct SentFragment {
    message: Message,
    index: usize,
    first_sent: Duration,
    resends: u32,
    arrived: bool,
}

impl SentFragment {
    fn is_last(&self) -> bool {
        self.index + 1 == self.message.fragment_count()
    }

    /// If `now` is given, a call's label carries its age.
    fn send(&self, number: u64, now: Option<Duration>, carry: &mut Carrier<'_>) -> bool {
        let mut label = self.message.label;
        if let (Some(now), Topic::Call) = (now, label.topic) {
            label.tick =
                now.saturating_sub(self.first_sent).as_millis().min(u32::MAX.into()) as u64;
        }
        let label = self.is_last().then_some(label);
        carry(Fragment::Reliable { number, label }, self.message.fragment(self.index))
    }
}

#[derive(Default)]
pub(super) struct ReliableSender {
    unsent: VecDeque<Message>,
    /// The index of the next fragment to send, within the first unsent message.
    next_index: usize,
    /// The fragments that have been sent and not taken. The front one has the number `first`.
    sent: VecDeque<SentFragment>,
    first: u64,
    /// When each fragment was last sent, with its number. The oldest is first.
    timers: VecDeque<(Duration, u64)>,
    round_trip: Option<RoundTrip>,
    samples_since_measured: u32,
    pub sends_call_ages: bool,
    /// The total weight of the messages that the peer has not taken.
    pub weight: usize,
    pub stand_in_weight: usize,
    pub pushed: u64,
    pub taken: u64,
}

impl ReliableSender {
    pub fn push(&mut self, message: Message) {
        self.weight += message.weight();
        self.stand_in_weight += message.stand_in_weight();
        self.pushed += 1;
        self.unsent.push_back(message);
    }

    /// The messages that the peer is not known to have taken.
    pub fn untaken(&self) -> impl Iterator<Item = &Message> {
        let sent = self
            .sent
            .iter()
            .filter(|fragment| fragment.is_last())
            .map(|fragment| &fragment.message);
        sent.chain(&self.unsent)
    }

    fn end(&self) -> u64 {
        self.first + self.sent.len() as u64
    }

    pub fn send_one(&mut self, now: Duration, carry: &mut Carrier<'_>) -> Option<bool> {
        if let Some(number) = self.overdue(now) {
            let fragment = &mut self.sent[(number - self.first) as usize];
            let carried = fragment.send(number, self.sends_call_ages.then_some(now), carry);
            if carried {
                fragment.resends += 1;
                self.timers.pop_front();
                self.timers.push_back((now, number));
            }
            return Some(carried);
        }
        let message = self.unsent.front().filter(|_| (self.sent.len() as u64) < FRAGMENT_WINDOW)?;
        let (message, index) = (message.clone(), self.next_index);
        let fragment = SentFragment { message, index, first_sent: now, resends: 0, arrived: false };
        if !fragment.send(self.end(), None, carry) {
            return Some(false);
        }
        self.next_index += 1;
        if fragment.is_last() {
            self.next_index = 0;
            self.unsent.pop_front();
        }
        self.timers.push_back((now, self.end()));
        self.sent.push_back(fragment);
        Some(true)
    }

    /// The number of a fragment that is due to be resent. The front fragment is resent even if it
    /// has arrived, since the receipt that reports it as taken may be lost.
    fn overdue(&mut self, now: Duration) -> Option<u64> {
        loop {
            let &(time, number) = self.timers.front()?;
            let fragment = number.checked_sub(self.first).map(|offset| &self.sent[offset as usize]);
            if let Some(fragment) =
                fragment.filter(|fragment| !fragment.arrived || number == self.first)
            {
                let timeout = match fragment.resends {
                    // The fragment has been lost once. With little else in flight, a needless
                    // resend costs less than a wait.
                    1..=3 if self.sent.len() <= FEW_FRAGMENTS && !fragment.arrived => {
                        self.resend_timeout() / 2
                    }
                    // The time-out doubles after every four resends.
                    resends => self.resend_timeout() * (1 << (resends / 4).min(3)),
                };
                // One stall inflates the estimate, and only a new receipt corrects it, so the
                // time-out is capped.
                let timeout = timeout.min(self.resend_timeout().max(MAX_BACKOFF)).min(KEEP_ALIVE);
                return (now.saturating_sub(time) >= timeout).then_some(number);
            }
            self.timers.pop_front();
        }
    }

    fn resend_timeout(&self) -> Duration {
        let timeout = |trip: RoundTrip| trip.smoothed + trip.smoothed / 4 + trip.variation * 3;
        self.round_trip.map_or(INITIAL_TIMEOUT, timeout).max(MIN_TIMEOUT)
    }

    pub fn check(&self, next: u64, bitmap: &[u8]) -> Result<(), PacketError> {
        match arrivals(next, bitmap).last().map_or(next, |newest| newest + 1) <= self.end() {
            true => Ok(()),
            false => Err(PacketError::NeverSent),
        }
    }

    pub fn acknowledge(&mut self, now: Duration, next: u64, bitmap: &[u8]) {
        debug_assert!(self.check(next, bitmap).is_ok());
        let (first, mut newest) = (self.first, None);
        for number in (first..next).chain(arrivals(next, bitmap).filter(|&each| each >= first)) {
            let fragment = &mut self.sent[(number - first) as usize];
            if !std::mem::replace(&mut fragment.arrived, true) {
                newest = Some((fragment.first_sent, fragment.resends > 0));
            }
        }
        if let Some((sent, was_resent)) = newest {
            self.measure(now.saturating_sub(sent).min(MAX_SAMPLE), was_resent);
        }
        if next <= first {
            return;
        }
        for fragment in self.sent.drain(..(next - first) as usize).filter(SentFragment::is_last) {
            self.weight -= fragment.message.weight();
            self.stand_in_weight -= fragment.message.stand_in_weight();
            self.taken += 1;
        }
        self.first = next;
        debug_assert_eq!(self.weight == 0, self.taken == self.pushed);
        self.timers.retain(|timer| timer.1 >= next);
        if self.sent.front().is_some_and(|fragment| fragment.arrived) {
            self.timers.push_back((now, next));
        }
    }

    fn measure(&mut self, sample: Duration, was_resent: bool) {
        self.samples_since_measured += 1;
        if was_resent && self.samples_since_measured < MAX_SKIPPED_SAMPLES {
            return;
        }
        self.samples_since_measured = 0;
        self.round_trip = Some(RoundTrip::after(self.round_trip, sample));
    }
}

/// The fragments that a receipt's bitmap names, in order.
fn arrivals(next: u64, bitmap: &[u8]) -> impl Iterator<Item = u64> {
    let starts = (next..).step_by(8).zip(bitmap);
    starts.flat_map(|(start, &byte)| ones(byte.into()).map(move |bit| start + bit as u64))
}

struct ArrivedFragment {
    time: Duration,
    /// Set on the last fragment of a message.
    label: Option<Label>,
    bytes: Vec<u8>,
}

/// Its memory grows only with the bytes that arrive: at most a window of fragments, and one
/// message.
#[derive(Default)]
pub(super) struct ReliableReceiver {
    /// The first fragment that has not been taken.
    next: u64,
    arrived: BTreeMap<u64, ArrivedFragment>,
    /// The message so far.
    message: Vec<u8>,
    pub messages_taken: u64,
}

impl ReliableReceiver {
    pub fn check(&self, number: u64) -> Result<(), PacketError> {
        (number < self.next + FRAGMENT_WINDOW).then_some(()).ok_or(PacketError::OutOfBounds)
    }

    pub fn insert(&mut self, now: Duration, number: u64, label: Option<Label>, bytes: &[u8]) {
        debug_assert!(self.check(number).is_ok());
        if number >= self.next {
            self.arrived.entry(number).or_insert_with(|| ArrivedFragment {
                time: now,
                label,
                bytes: bytes.to_vec(),
            });
        }
    }

    #[inline]
    pub fn next_arrival(&self) -> Option<Duration> {
        self.arrived.get(&self.next).map(|fragment| fragment.time)
    }

    pub fn take(&mut self, max_len: usize) -> Result<Option<(Label, Vec<u8>)>, PacketError> {
        let Some(ArrivedFragment { label, bytes, .. }) = self.arrived.remove(&self.next) else {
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
        self.messages_taken += u64::from(label.is_some());
        Ok(label.map(|label| (label, std::mem::take(&mut self.message))))
    }

    pub fn send_receipt(&self, carry: &mut Carrier<'_>) -> bool {
        let (mut bitmap, mut len) = ([0; FRAGMENT_WINDOW as usize / 8], 0);
        for offset in self.arrived.keys().map(|number| (number - self.next) as usize) {
            bitmap[offset / 8] |= 1 << (offset % 8);
            len = offset / 8 + 1;
        }
        carry(Fragment::Receipt { next: self.next }, &bitmap[..len])
    }
}
