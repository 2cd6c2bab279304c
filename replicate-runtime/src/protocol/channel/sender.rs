//! The sending end of the reliable messages.

use std::collections::VecDeque;
use std::time::Duration;

use super::Carrier;
use crate::base::error::PacketError;
use crate::base::mask::ones;
use crate::base::time::KEEP_ALIVE;
use crate::protocol::round_trip::RoundTrip;
use crate::protocol::wire::{FRAGMENT_WINDOW, Fragment, Message, Topic};

const ASSUMED_PATIENCE: Duration = Duration::from_millis(250);
const MIN_PATIENCE: Duration = Duration::from_millis(20);
/// So that a resend soon follows the end of an outage.
const MAX_BACKOFF: Duration = Duration::from_millis(500);
const MAX_SAMPLE: Duration = Duration::from_secs(2);
/// A piece that was resent does not tell the round trip. After this many in a row the round trip
/// has probably grown, and one is believed.
const DOUBTFUL_SAMPLES: u32 = 8;
const FEW_PIECES: usize = 8;

struct Piece {
    message: Message,
    index: usize,
    first_sent: Duration,
    resends: u32,
    arrived: bool,
}

impl Piece {
    fn is_last(&self) -> bool {
        self.index + 1 == self.message.pieces()
    }

    /// A call is dated if `now` is given.
    fn send(&self, number: u64, now: Option<Duration>, carry: &mut Carrier<'_>) -> bool {
        let mut label = self.message.label;
        if let (Some(now), Topic::Call) = (now, label.topic) {
            label.tick =
                now.saturating_sub(self.first_sent).as_millis().min(u32::MAX.into()) as u64;
        }
        let label = self.is_last().then_some(label);
        carry(Fragment::Reliable { number, label }, self.message.piece(self.index))
    }
}

#[derive(Default)]
pub(super) struct Sender {
    unsent: VecDeque<Message>,
    /// How many pieces of the first of those have been sent.
    started: usize,
    /// From the first that the peer has not taken, whose number is `first`.
    sent: VecDeque<Piece>,
    first: u64,
    /// When pieces were last sent, in that order, with their numbers.
    timers: VecDeque<(Duration, u64)>,
    round_trip: Option<RoundTrip>,
    doubtful_samples: u32,
    pub dates_calls: bool,
    pub weight: usize,
    pub stand_in_weight: usize,
    pub pushed: u64,
    pub taken: u64,
}

impl Sender {
    pub fn push(&mut self, message: Message) {
        self.weight += message.weight();
        self.stand_in_weight += message.stand_in_weight();
        self.pushed += 1;
        self.unsent.push_back(message);
    }

    /// Whether a piece waits for room, and not for the peer.
    fn has_unsent(&self) -> bool {
        !self.unsent.is_empty() && (self.sent.len() as u64) < FRAGMENT_WINDOW
    }

    /// The messages that the peer is not known to have taken.
    pub fn untaken(&self) -> impl Iterator<Item = &Message> {
        let sent = self.sent.iter().filter(|piece| piece.is_last()).map(|piece| &piece.message);
        sent.chain(&self.unsent)
    }

    fn end(&self) -> u64 {
        self.first + self.sent.len() as u64
    }

    pub fn send_one(&mut self, now: Duration, carry: &mut Carrier<'_>) -> Option<bool> {
        if let Some(number) = self.overdue(now) {
            let piece = &mut self.sent[(number - self.first) as usize];
            let carried = piece.send(number, self.dates_calls.then_some(now), carry);
            if carried {
                piece.resends += 1;
                self.timers.pop_front();
                self.timers.push_back((now, number));
            }
            return Some(carried);
        }
        let message = self.unsent.front().filter(|_| self.has_unsent())?;
        let (message, index) = (message.clone(), self.started);
        let piece = Piece { message, index, first_sent: now, resends: 0, arrived: false };
        if !piece.send(self.end(), None, carry) {
            return Some(false);
        }
        self.started += 1;
        if piece.is_last() {
            self.started = 0;
            self.unsent.pop_front();
        }
        self.timers.push_back((now, self.end()));
        self.sent.push_back(piece);
        Some(true)
    }

    /// The first piece is resent even if it has arrived, since the receipt that says it has been
    /// taken may be lost.
    fn overdue(&mut self, now: Duration) -> Option<u64> {
        loop {
            let &(time, number) = self.timers.front()?;
            let piece = number.checked_sub(self.first).map(|place| &self.sent[place as usize]);
            if let Some(piece) = piece.filter(|piece| !piece.arrived || number == self.first) {
                let patience = match piece.resends {
                    // It has been lost once, and with little else on its way a needless resend
                    // costs less than a wait.
                    1..=3 if self.sent.len() <= FEW_PIECES && !piece.arrived => self.patience() / 2,
                    // A few at full speed, and then more slowly.
                    resends => self.patience() * (1 << (resends / 4).min(3)),
                };
                // One stall makes the round trip seem long, and only a receipt corrects that.
                let patience = patience.min(self.patience().max(MAX_BACKOFF)).min(KEEP_ALIVE);
                return (now.saturating_sub(time) >= patience).then_some(number);
            }
            self.timers.pop_front();
        }
    }

    fn patience(&self) -> Duration {
        let patience = |trip: RoundTrip| trip.smoothed + trip.smoothed / 4 + trip.variation * 3;
        self.round_trip.map_or(ASSUMED_PATIENCE, patience).max(MIN_PATIENCE)
    }

    pub fn check(&self, next: u64, bitmap: &[u8]) -> Result<(), PacketError> {
        match arrivals(next, bitmap).last().map_or(next, |newest| newest + 1) <= self.end() {
            true => Ok(()),
            false => Err(PacketError::NeverSent),
        }
    }

    pub fn acknowledge(&mut self, now: Duration, next: u64, bitmap: &[u8]) {
        let (first, mut newest) = (self.first, None);
        for number in (first..next).chain(arrivals(next, bitmap).filter(|&each| each >= first)) {
            let piece = &mut self.sent[(number - first) as usize];
            if !std::mem::replace(&mut piece.arrived, true) {
                newest = Some((piece.first_sent, piece.resends > 0));
            }
        }
        if let Some((sent, was_resent)) = newest {
            self.measure(now.saturating_sub(sent).min(MAX_SAMPLE), was_resent);
        }
        if next <= first {
            return;
        }
        for piece in self.sent.drain(..(next - first) as usize).filter(Piece::is_last) {
            self.weight -= piece.message.weight();
            self.stand_in_weight -= piece.message.stand_in_weight();
            self.taken += 1;
        }
        self.first = next;
        self.timers.retain(|timer| timer.1 >= next);
        if self.sent.front().is_some_and(|piece| piece.arrived) {
            self.timers.push_back((now, next));
        }
    }

    fn measure(&mut self, sample: Duration, was_resent: bool) {
        self.doubtful_samples += 1;
        if was_resent && self.doubtful_samples < DOUBTFUL_SAMPLES {
            return;
        }
        self.doubtful_samples = 0;
        self.round_trip = Some(RoundTrip::after(self.round_trip, sample));
    }
}

/// The pieces that a receipt's bitmap names, in order.
fn arrivals(next: u64, bitmap: &[u8]) -> impl Iterator<Item = u64> {
    let starts = (next..).step_by(8).zip(bitmap);
    starts.flat_map(|(start, &byte)| ones(byte.into()).map(move |bit| start + bit as u64))
}
