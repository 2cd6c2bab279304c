//! Messages between a server and one client: reliable and in order, or unreliable.
//!
//! Both ends run the same code. A message is cut into fragments, which ride in packets that the
//! caller builds. The channel has its own acknowledgements, called *receipts*, and its own timers,
//! so nobody needs to track which packet carried which fragment.

mod reliable;
mod unreliable;

use std::time::Duration;

use self::reliable::{ReliableReceiver, ReliableSender};
use self::unreliable::{UnreliableReceiver, UnreliableSender};
use super::wire::{Fragment, Fragments, Label, Message, Numbering, Topic};
use crate::base::error::PacketError;

/// A receipt is sent this many times, so that the loss of one seldom costs a resend.
const RECEIPT_REPEATS: u8 = 2;

/// Puts a fragment in a packet, or returns false if there is no room.
pub(crate) type Carrier<'a> = dyn FnMut(Fragment, &[u8]) -> bool + 'a;

/// The most bits that a fragment with this payload takes in a packet.
pub(crate) fn fragment_bits(bytes: &[u8]) -> usize {
    Numbering::MAX_OVERHEAD_BITS + bytes.len() * 8
}

/// One end of a channel.
#[derive(Default)]
pub(crate) struct Channel {
    sender: ReliableSender,
    unreliable_sender: UnreliableSender,
    receiver: ReliableReceiver,
    unreliable_receiver: UnreliableReceiver,
    receipts_left: u8,
    last_receipt: Option<Duration>,
    /// Whether an unreliable fragment goes next, if both kinds are waiting.
    unreliable_turn: bool,
}

impl Channel {
    /// Queues a message. The caller must bound the queues, by checking [`queued`](Self::queued).
    pub fn push(&mut self, message: Message) {
        match message.reliable {
            true => self.sender.push(message),
            false => self.unreliable_sender.push(message),
        }
    }

    /// Queues an unreliable message of [`Topic::Step`], ahead of the other unreliable ones and in
    /// place of an earlier one that has not begun to go out.
    pub fn push_step(&mut self, bytes: &[u8]) {
        self.unreliable_sender.push_step(Message::new(Topic::Step, bytes, false));
    }

    /// Whether such a message has begun to go out. The next one then waits for it.
    pub fn is_sending_step(&self) -> bool {
        self.unreliable_sender.is_sending_step()
    }

    /// Drops what is unsent of all such messages.
    pub fn drop_step(&mut self) {
        self.unreliable_sender.drop_step();
    }

    /// From now on, a resent call carries its age in milliseconds in its label's tick. This is for
    /// clients only, since a server's calls need that field for a tick.
    pub fn send_call_ages(&mut self) {
        self.sender.sends_call_ages = true;
    }

    /// The weight of the reliable messages that the peer has not taken, or of the unreliable
    /// messages that have not been sent.
    pub fn queued(&self, reliable: bool) -> usize {
        if reliable { self.sender.weight } else { self.unreliable_sender.weight }
    }

    /// How much of the reliable messages' weight is that of stand-ins.
    pub fn queued_stand_ins(&self) -> usize {
        self.sender.stand_in_weight
    }

    /// How many reliable messages have been pushed.
    pub fn pushed(&self) -> u64 {
        self.sender.pushed
    }

    /// How many reliable messages the peer has taken.
    pub fn taken(&self) -> u64 {
        self.sender.taken
    }

    /// How many reliable calls and messages the peer is not known to have taken.
    pub fn untaken_calls(&self) -> u64 {
        let calls = self.sender.untaken().filter(|message| message.label.topic == Topic::Call);
        calls.map(|message| u64::from(message.count)).sum()
    }

    /// How many of the peer's reliable messages this end has taken.
    pub fn received(&self) -> u64 {
        self.receiver.messages_taken
    }

    /// Whether there is nothing to send, to wait for or to take.
    #[inline]
    pub fn is_idle(&self) -> bool {
        let is_sent = self.sender.weight == 0 && self.unreliable_sender.weight == 0;
        is_sent && self.receipts_left == 0 && !self.has_reliable()
    }

    /// Drops the unreliable messages that have waited too long for room, and counts them.
    pub fn expire(&mut self, now: Duration) -> u64 {
        self.unreliable_sender.expire(now)
    }

    /// Offers `carry` the next fragment that is due: a receipt first, then reliable and unreliable
    /// fragments in turn. Returns `None` if none is due, and otherwise whether there was room.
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
                true => self.unreliable_sender.send_one(carry),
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
            Fragment::Unreliable { .. } | Fragment::Step => Ok(()),
            Fragment::Receipt { next } => self.sender.check(next, bytes),
        })
    }

    /// Processes a packet's receipts and reliable fragments, which must have passed `check`.
    pub fn receive(&mut self, now: Duration, fragments: &Fragments) {
        for (fragment, bytes) in fragments.iter() {
            match fragment {
                Fragment::Reliable { number, label } => {
                    self.receiver.insert(now, number, label, bytes);
                    self.schedule_receipt();
                }
                Fragment::Unreliable { .. } | Fragment::Step => {}
                Fragment::Receipt { next } => self.sender.acknowledge(now, next, bytes),
            }
        }
    }

    /// Processes only the receipts, for an end that has closed.
    pub fn receive_receipts(&mut self, now: Duration, fragments: &Fragments) {
        for (fragment, bytes) in fragments.iter() {
            if let Fragment::Receipt { next } = fragment {
                self.sender.acknowledge(now, next, bytes);
            }
        }
    }

    /// Processes an unreliable fragment, and returns the message if it is now complete. Other
    /// fragments are ignored.
    pub fn reassemble(&mut self, fragment: Fragment, bytes: &[u8]) -> Option<(Label, Vec<u8>)> {
        if let Fragment::Step = fragment {
            return Some((Label { topic: Topic::Step, tick: 0 }, bytes.to_vec()));
        }
        let Fragment::Unreliable { number, before, after, label } = fragment else {
            return None;
        };
        let message = number - before..number + after + 1;
        Some((label, self.unreliable_receiver.insert(number, message, label.topic, bytes)?))
    }

    fn schedule_receipt(&mut self) {
        (self.receipts_left, self.last_receipt) = (RECEIPT_REPEATS, None);
    }

    /// Whether the next reliable fragment has arrived.
    #[inline]
    pub fn has_reliable(&self) -> bool {
        self.next_arrival().is_some()
    }

    /// When the next reliable fragment arrived.
    pub fn next_arrival(&self) -> Option<Duration> {
        self.receiver.next_arrival()
    }

    /// Takes the next reliable fragment, and returns the message if it is now complete. Fragments
    /// that are not taken hold the sender back. A message longer than `max_len` is an error.
    pub fn take_reliable(
        &mut self,
        max_len: usize,
    ) -> Result<Option<(Label, Vec<u8>)>, PacketError> {
        self.schedule_receipt();
        self.receiver.take(max_len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::wire::{BitReader, BitWriter, FRAGMENT_BYTES, FRAGMENT_WINDOW};

    fn ms(milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds)
    }

    fn message(len: usize, reliable: bool) -> Message {
        Message::new(
            Topic::Call,
            &(0..len).map(|index| (index % 251) as u8).collect::<Vec<_>>(),
            reliable,
        )
    }

    /// Every fragment that is due, each written to a packet of its own and read back.
    fn send(channel: &mut Channel, now: Duration) -> Vec<Fragments> {
        let mut packets = Vec::new();
        let mut carry = |fragment, bytes: &[u8]| {
            let (mut out, mut packet) = (BitWriter::default(), Fragments::default());
            Numbering::default().write(fragment, bytes, &mut out);
            assert!(out.len() <= fragment_bits(bytes));
            packet.read_one(&mut BitReader::new(out.finish())).unwrap();
            packets.push(packet);
            true
        };
        while channel.send_one(now, &mut carry).is_some() {}
        packets
    }

    /// Returns the unreliable messages that the packets complete.
    fn receive<'a>(
        channel: &mut Channel,
        now: Duration,
        packets: impl IntoIterator<Item = &'a Fragments>,
    ) -> Vec<Vec<u8>> {
        let mut messages = Vec::new();
        for packet in packets {
            channel.check(packet).unwrap();
            channel.receive(now, packet);
            messages.extend(
                packet
                    .iter()
                    .filter_map(|(fragment, bytes)| Some(channel.reassemble(fragment, bytes)?.1)),
            );
        }
        messages
    }

    fn take_all(channel: &mut Channel) -> Vec<Vec<u8>> {
        let mut messages = Vec::new();
        while channel.has_reliable() {
            messages.extend(channel.take_reliable(usize::MAX).unwrap().map(|(_, bytes)| bytes));
        }
        messages
    }

    #[test]
    fn reliable_messages_arrive_once_and_in_order_despite_loss_duplicates_and_reordering() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut ends, mut taken) = ([Channel::default(), Channel::default()], Vec::new());
        let mut in_transit = [Vec::new(), Vec::new()];
        let messages: Vec<_> = (0..50).map(|number| message(number * 16, true)).collect();
        messages.iter().for_each(|message| ends[0].push(message.clone()));
        for now in (0..20_000).step_by(20).map(ms) {
            for (from, packets) in in_transit.iter_mut().enumerate() {
                packets.extend(send(&mut ends[from], now));
                // A packet can arrive in any step until it is removed: never, once or often.
                receive(&mut ends[1 - from], now, packets.iter().filter(|_| random.bool()));
                packets.retain(|_| random.bool());
            }
            taken.extend(take_all(&mut ends[1]));
        }
        assert!(taken.iter().map(Vec::as_slice).eq(messages.iter().map(|sent| &*sent.bytes)));
        assert_eq!((ends[0].taken(), ends[1].received()), (50, 50));
        assert!(ends.iter().all(Channel::is_idle));
    }

    #[test]
    fn only_the_lost_fragment_is_resent_and_only_after_the_time_out() {
        let (mut sender, mut receiver) = (Channel::default(), Channel::default());
        sender.push(message(3 * FRAGMENT_BYTES, true));
        let packets = send(&mut sender, ms(0));
        receive(&mut receiver, ms(50), [&packets[0], &packets[2]]);
        take_all(&mut receiver);
        receive(&mut sender, ms(100), &send(&mut receiver, ms(50)));
        assert!(send(&mut sender, ms(150)).is_empty());
        let resent = send(&mut sender, ms(220));
        assert_eq!(resent.len(), 1);
        receive(&mut receiver, ms(270), &resent);
        assert_eq!(take_all(&mut receiver).len(), 1);
    }

    #[test]
    fn a_receiver_that_takes_nothing_stops_the_sender_at_the_window() {
        let (mut sender, mut receiver) = (Channel::default(), Channel::default());
        (0..FRAGMENT_WINDOW + 5).for_each(|_| sender.push(message(1, true)));
        receive(&mut receiver, ms(0), &send(&mut sender, ms(0)));
        receive(&mut sender, ms(1), &send(&mut receiver, ms(0)));
        assert!(send(&mut sender, ms(1)).is_empty());
        assert_eq!(take_all(&mut receiver).len() as u64, FRAGMENT_WINDOW);
        receive(&mut sender, ms(2), &send(&mut receiver, ms(1)));
        let rest = send(&mut sender, ms(2));
        assert_eq!(rest.len(), 5);

        // A peer that had taken nothing would refuse these, and one that had sent nothing the receipt.
        assert_eq!(Channel::default().check(&rest[0]), Err(PacketError::OutOfBounds));
        let receipt = &send(&mut receiver, ms(2))[0];
        assert_eq!(Channel::default().check(receipt), Err(PacketError::NeverSent));
    }

    #[test]
    fn a_reliable_message_past_the_receivers_limit_is_an_error() {
        let (mut sender, mut receiver) = (Channel::default(), Channel::default());
        sender.push(message(11, true));
        receive(&mut receiver, ms(0), &send(&mut sender, ms(0)));
        assert_eq!(receiver.take_reliable(10).err(), Some(PacketError::OutOfBounds));
    }

    #[test]
    fn an_unreliable_message_arrives_whole_and_once_or_not_at_all() {
        let (mut sender, mut receiver) = (Channel::default(), Channel::default());
        let messages = [400, 401, 5].map(|len| message(len, false));
        messages.iter().for_each(|message| sender.push(message.clone()));
        let mut packets = send(&mut sender, ms(0));
        packets.remove(4);
        let arrived = receive(&mut receiver, ms(0), packets.iter().rev().chain(&packets));
        assert_eq!(arrived, [&*messages[2].bytes, &*messages[0].bytes]);
        assert!(sender.is_idle() && receiver.is_idle());
    }

    #[test]
    fn unreliable_messages_expire_unless_they_are_partly_sent() {
        let mut sender = Channel::default();
        (0..3).for_each(|_| sender.push(message(2 * FRAGMENT_BYTES, false)));
        assert_eq!(sender.expire(ms(0)), 0);
        assert_eq!(sender.send_one(ms(0), &mut |_, _| true), Some(true));
        assert_eq!([999, 1000].map(|now| sender.expire(ms(now))), [0, 2]);
        assert_eq!(send(&mut sender, ms(1000)).len(), 1);
        assert_eq!(sender.queued(false), 0);
    }

    #[test]
    fn the_two_kinds_take_turns_and_one_that_finds_no_room_keeps_its_turn() {
        let (mut sender, mut offered) = (Channel::default(), Vec::new());
        [true, true, false, false]
            .into_iter()
            .for_each(|reliable| sender.push(message(1, reliable)));
        for has_room in [true, false, true, true, true] {
            sender.send_one(ms(0), &mut |fragment, _| {
                offered.push(matches!(fragment, Fragment::Reliable { .. }));
                has_room
            });
        }
        assert_eq!(offered, [true, false, false, true, false]);
    }
}
