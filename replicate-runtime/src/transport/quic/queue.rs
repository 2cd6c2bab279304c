//! Packets on their way between the game's thread and the network thread.

use std::collections::VecDeque;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use bytes::Bytes;
use parking_lot::Mutex;

/// A little more than the largest datagram.
const BYTES_PER_PACKET: usize = 1536;

pub(super) struct Packet {
    pub bytes: Bytes,
    pub queued: Instant,
}

/// A queue that is bounded in packets and in bytes. It makes room by dropping its oldest packet,
/// whose state is the most out of date.
pub(super) struct Queue {
    state: Mutex<State>,
    max_packets: usize,
}

#[derive(Default)]
struct State {
    packets: VecDeque<Packet>,
    bytes: usize,
    dropped: u64,
    reader: Option<Waker>,
}

impl State {
    fn pop(&mut self) -> Option<Packet> {
        self.packets.pop_front().inspect(|packet| self.bytes -= packet.bytes.len())
    }
}

impl Queue {
    pub fn new(max_packets: usize) -> Self {
        Self { state: Mutex::default(), max_packets }
    }

    /// Copies the packet, since a slice of QUIC's buffer would keep the whole buffer alive. If a
    /// task waits for a packet, it is returned for the caller to wake.
    pub fn push(&self, packet: &[u8]) -> Option<Waker> {
        let entry = Packet { bytes: Bytes::copy_from_slice(packet), queued: Instant::now() };
        let state = &mut *self.state.lock();
        state.bytes += packet.len();
        while (state.packets.len() >= self.max_packets
            || state.bytes > self.max_packets * BYTES_PER_PACKET)
            && state.pop().is_some()
        {
            state.dropped += 1;
        }
        state.packets.push_back(entry);
        state.reader.take()
    }

    /// Waits for the oldest packet. Only one task may wait.
    pub fn poll_pop(&self, context: &mut Context<'_>) -> Poll<Packet> {
        let state = &mut *self.state.lock();
        let packet = state.pop();
        state.reader = packet.is_none().then(|| context.waker().clone());
        packet.map_or(Poll::Pending, Poll::Ready)
    }

    /// Takes no more than is there now, so that a fast peer cannot hold up the caller.
    pub fn drain(&self) -> impl Iterator<Item = Packet> {
        let len = self.state.lock().packets.len();
        std::iter::from_fn(|| self.state.lock().pop()).take(len)
    }

    pub fn count_drop(&self) {
        self.state.lock().dropped += 1;
    }

    pub fn dropped(&self) -> u64 {
        self.state.lock().dropped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_that_is_full_of_packets_or_of_bytes_drops_its_oldest() {
        for (capacity, len) in [(2, 1), (4, 2 * BYTES_PER_PACKET)] {
            let queue = Queue::new(capacity);
            (0..5).for_each(|number| _ = queue.push(&vec![number; len]));
            assert_eq!(queue.drain().map(|packet| packet.bytes[0]).collect::<Vec<_>>(), [3, 4]);
            assert_eq!(queue.dropped(), 3);
        }
    }

    #[test]
    fn a_waiting_reader_is_woken_once_for_any_number_of_packets() {
        let (queue, context) = (Queue::new(4), &mut Context::from_waker(Waker::noop()));
        assert!(queue.poll_pop(context).is_pending());
        assert!(queue.push(&[1]).is_some() && queue.push(&[2]).is_none());
        assert!(queue.poll_pop(context).is_ready());
    }
}
