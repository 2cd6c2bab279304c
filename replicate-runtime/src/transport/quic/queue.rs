//! Packets on their way between the game's thread and the network thread.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Instant;

use bytes::Bytes;
use crossbeam_channel::{Receiver, Sender, bounded};

/// A little more than the largest datagram.
const BYTES_PER_PACKET: usize = 1536;

pub(super) struct Packet {
    pub bytes: Bytes,
    pub queued: Instant,
}

/// A queue that is bounded in packets and in bytes. It makes room by dropping its oldest packet,
/// whose state is the most out of date. Only one thread may push.
pub(super) struct Queue {
    sender: Sender<Packet>,
    receiver: Receiver<Packet>,
    bytes: AtomicUsize,
    max_bytes: usize,
    dropped: AtomicU64,
}

impl Queue {
    pub fn new(packets: usize) -> Self {
        let (sender, receiver) = bounded(packets);
        let max_bytes = packets * BYTES_PER_PACKET;
        Self { sender, receiver, bytes: 0.into(), max_bytes, dropped: 0.into() }
    }

    /// Copies the packet, since a slice of QUIC's buffer would keep the whole buffer alive.
    pub fn push(&self, packet: &[u8]) {
        let bytes = self.bytes.fetch_add(packet.len(), Relaxed) + packet.len();
        let mut excess = bytes.saturating_sub(self.max_bytes);
        while (excess > 0 || self.sender.is_full())
            && let Some(oldest) = self.pop()
        {
            excess = excess.saturating_sub(oldest.bytes.len());
            self.count_drop();
        }
        let entry = Packet { bytes: Bytes::copy_from_slice(packet), queued: Instant::now() };
        if self.sender.try_send(entry).is_err() {
            self.bytes.fetch_sub(packet.len(), Relaxed);
            self.count_drop();
        }
    }

    pub fn pop(&self) -> Option<Packet> {
        let packet = self.receiver.try_recv().ok()?;
        self.bytes.fetch_sub(packet.bytes.len(), Relaxed);
        Some(packet)
    }

    /// Takes no more than is there now, so that a fast peer cannot hold up the caller.
    pub fn drain(&self) -> impl Iterator<Item = Packet> {
        std::iter::from_fn(|| self.pop()).take(self.receiver.len())
    }

    pub fn count_drop(&self) {
        self.dropped.fetch_add(1, Relaxed);
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_that_is_full_of_packets_or_of_bytes_drops_its_oldest() {
        for (capacity, len) in [(2, 1), (4, 2 * BYTES_PER_PACKET)] {
            let queue = Queue::new(capacity);
            (0..5).for_each(|number| queue.push(&vec![number; len]));
            assert_eq!(queue.drain().map(|packet| packet.bytes[0]).collect::<Vec<_>>(), [3, 4]);
            assert_eq!(queue.dropped(), 3);
        }
    }
}
