//! Acknowledgements: which packets a client has decoded and kept.

use std::ops::Range;

use super::bits::{BitReader, BitWriter};
use super::header::{Kind, SEQUENCE_WINDOW, Session, read_counter, write_counter};
use super::message::Fragments;
use crate::base::error::PacketError;
use crate::base::limits::MIN_PACKET_SIZE;

/// Each packet is acknowledged this many times, so a lost acknowledgement costs nothing.
const REPEATS: usize = 8;
/// An acknowledgement adds no more runs past this length, so that it fits the smallest packet.
const MAX_BITS: usize = (MIN_PACKET_SIZE - 16) * 8;

/// The client's record of the packets that it has taken: decoded and kept.
pub(crate) struct ReceivedPackets {
    first: u64,
    /// One before `first`, until a packet arrives.
    pub newest: u64,
    /// A ring of bits, by sequence number.
    taken: Box<[u64; SEQUENCE_WINDOW as usize / 64]>,
    /// For each of the last acknowledgements, latest first, the oldest packet that it was the first
    /// to report. The next acknowledgement reaches back to all of these.
    oldest_unreported: [u64; REPEATS],
    /// Whether a packet has arrived since the last acknowledgement.
    pub has_news: bool,
    /// The newest packet in which an update was skipped.
    skipped_through: Option<u64>,
}

impl ReceivedPackets {
    pub fn new(session: Session) -> Self {
        Self {
            first: session.first_sequence(),
            newest: session.first_sequence() - 1,
            taken: Box::new([0; _]),
            oldest_unreported: [u64::MAX; REPEATS],
            has_news: false,
            skipped_through: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.newest < self.first
    }

    fn word_and_bit(sequence: u64) -> (usize, u64) {
        ((sequence % SEQUENCE_WINDOW / 64) as usize, 1 << (sequence % 64))
    }

    fn contains(&self, sequence: u64) -> bool {
        let (word, bit) = Self::word_and_bit(sequence);
        sequence <= self.newest && self.taken[word] & bit != 0
    }

    /// Refuses a duplicate, or a packet from before this session. The header's reader has checked
    /// that `sequence` is within the window.
    pub fn check(&self, sequence: u64) -> Result<(), PacketError> {
        match sequence {
            _ if sequence < self.first => Err(PacketError::Stale),
            _ if self.contains(sequence) => Err(PacketError::Duplicate),
            _ => Ok(()),
        }
    }

    /// `skipped` says that the packet had an update that depended on another, lost or late.
    pub fn insert(&mut self, sequence: u64, skipped: bool) {
        debug_assert!(sequence.abs_diff(self.newest) < SEQUENCE_WINDOW);
        for missing in self.newest + 1..sequence {
            let (word, bit) = Self::word_and_bit(missing);
            self.taken[word] &= !bit;
        }
        let (word, bit) = Self::word_and_bit(sequence);
        self.taken[word] |= bit;
        self.newest = self.newest.max(sequence);
        if !std::mem::replace(&mut self.has_news, true) {
            self.oldest_unreported.rotate_right(1);
            self.oldest_unreported[0] = sequence;
        }
        self.oldest_unreported[0] = self.oldest_unreported[0].min(sequence);
        self.skipped_through = self.skipped_through.max(skipped.then_some(sequence));
    }

    /// Writes the newest packet, then the lengths of alternate runs of taken and missing ones.
    pub fn write_ack(&mut self, session: Session, out: &mut BitWriter) {
        self.has_news = false;
        if self.is_empty() {
            return write_empty_ack(session, out);
        }
        write_start(session.stamped(self.newest), true, out);
        write_counter(self.newest, out);
        let oldest = self.oldest_unreported.into_iter().fold(self.newest, u64::min);
        let oldest = oldest.max(self.newest + 1 - SEQUENCE_WINDOW);
        let skipped = self.skipped_through.filter(|&sequence| sequence >= oldest);
        out.flag(skipped.is_some());
        if let Some(sequence) = skipped {
            out.small(self.newest - sequence);
        }
        let mut end = self.newest + 1;
        let run = |end: u64, taken: bool| {
            (oldest..end).rev().take_while(|&sequence| self.contains(sequence) == taken).count()
                as u64
        };
        loop {
            let taken = run(end, true);
            out.small(taken - 1);
            let missing = run(end - taken, false);
            end -= taken + missing;
            if !out.flag(end > oldest && out.len() < MAX_BITS) {
                return;
            }
            out.small(missing - 1);
        }
    }
}

fn write_start(stamp: Session, has_packets: bool, out: &mut BitWriter) {
    Kind::Ack.write(out);
    out.bits(stamp.0.into(), Session::BITS);
    out.flag(has_packets);
}

/// Writes an acknowledgement of no packets.
pub(crate) fn write_empty_ack(session: Session, out: &mut BitWriter) {
    write_start(session, false, out);
}

/// An acknowledgement as the server reads it. The buffers are reused for each.
#[derive(Default)]
pub(crate) struct Ack {
    /// The sequence numbers of the taken packets, newest first.
    pub ranges: Vec<Range<u64>>,
    /// The newest packet in which the client skipped an update, or 0.
    pub skipped_through: u64,
    /// The channel's fragments in the same packet.
    pub fragments: Fragments,
}

impl Ack {
    /// `next` is the sequence number that the server has yet to use.
    pub fn read(&mut self, packet: &[u8], session: Session, next: u64) -> Result<(), PacketError> {
        let input = &mut BitReader::new(packet);
        self.ranges.clear();
        self.skipped_through = 0;
        Kind::read(input)?;
        let stamp = input.bits(Session::BITS)?;
        let newest = input.flag()?.then(|| read_counter(next, input)).transpose()?;
        if stamp != newest.map_or(session, |newest| session.stamped(newest)).0.into() {
            return Err(PacketError::Stale);
        }
        let Some(newest) = newest else {
            return self.fragments.read_rest(input);
        };
        if !(session.first_sequence()..next).contains(&newest) {
            return Err(PacketError::NeverSent);
        }
        if input.flag()? {
            self.skipped_through = newest - input.small(SEQUENCE_WINDOW)?;
        }
        let oldest = session.first_sequence().max(newest + 1 - SEQUENCE_WINDOW);
        let mut end = newest + 1;
        loop {
            let start = end - 1 - input.small(SEQUENCE_WINDOW)?;
            if start < oldest {
                return Err(PacketError::NeverSent);
            }
            self.ranges.push(start..end);
            if !input.flag()? {
                return self.fragments.read_rest(input);
            }
            end = start - 1 - input.small(SEQUENCE_WINDOW)?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its sequence numbers start three short of a wrap of their low 16 bits.
    const SESSION: Session = Session(0xfffd_0001);

    fn received(offsets: impl IntoIterator<Item = u64>) -> ReceivedPackets {
        let mut packets = ReceivedPackets::new(SESSION);
        offsets.into_iter().for_each(|offset| packets.insert(packets.first + offset, false));
        packets
    }

    fn packet(packets: &mut ReceivedPackets) -> Vec<u8> {
        let mut out = BitWriter::default();
        packets.write_ack(SESSION, &mut out);
        // No fragment follows.
        out.flag(false);
        out.finish().to_vec()
    }

    /// The offsets of the packets that the next acknowledgement reports, newest first.
    fn reported(packets: &mut ReceivedPackets) -> Vec<u64> {
        let mut ack = Ack::default();
        ack.read(&packet(packets), SESSION, packets.newest + 1).unwrap();
        ack.ranges
            .into_iter()
            .flat_map(Iterator::rev)
            .map(|sequence| sequence - packets.first)
            .collect()
    }

    #[test]
    fn gaps_and_late_packets_are_reported_across_a_wrap() {
        assert_eq!(reported(&mut received([])), []);
        assert_eq!(reported(&mut received([1, 7, 2, 3, 0, 9])), [9, 7, 3, 2, 1, 0]);
    }

    #[test]
    fn each_packet_is_reported_eight_times() {
        let (mut packets, mut count) = (received([]), 0);
        for offset in 0..20 {
            packets.insert(packets.first + offset, false);
            count += usize::from(reported(&mut packets).contains(&5));
        }
        assert_eq!(count, REPEATS);
    }

    #[test]
    fn a_duplicate_is_refused_but_not_the_packet_that_reuses_its_bit() {
        let mut packets = received([0]);
        let first = packets.first;
        assert_eq!(packets.check(first), Err(PacketError::Duplicate));
        assert_eq!(packets.check(first - 1), Err(PacketError::Stale));
        packets.insert(first + SEQUENCE_WINDOW / 2, false);
        packets.insert(first + SEQUENCE_WINDOW + 1, false);
        assert_eq!(packets.check(first + SEQUENCE_WINDOW), Ok(()));
    }

    #[test]
    fn under_heavy_loss_the_newest_packets_are_reported_within_the_smallest_packet() {
        let mut packets = received((0..=4000).step_by(2));
        assert!(packet(&mut packets).len() <= MIN_PACKET_SIZE);
        assert_eq!(reported(&mut packets)[..3], [4000, 3998, 3996]);
    }

    #[test]
    fn the_server_hears_of_a_skip_and_refuses_what_it_cannot_have_caused() {
        let (mut packets, mut ack) = (received([0, 2]), Ack::default());
        let first = packets.first;
        packets.insert(first + 1, true);
        let packet = packet(&mut packets);
        assert_eq!(ack.read(&packet, SESSION, first + 3), Ok(()));
        assert_eq!(ack.skipped_through, first + 1);
        assert_eq!(ack.read(&packet, SESSION, first + 2), Err(PacketError::NeverSent));
        assert_eq!(ack.read(&packet, Session(7), first + 3), Err(PacketError::Stale));
        assert_eq!(ack.read(&packet, SESSION, first + 3 + (1 << 16)), Err(PacketError::Stale));
    }
}
