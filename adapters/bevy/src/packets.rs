//! Packets that wait for a transport of the game's own.

/// Past this, further packets are dropped, as by a full socket.
const MAX_BYTES: usize = 64 << 20;

/// Each packet has an address of type `A`. All share one buffer.
pub(crate) struct Packets<A> {
    bytes: Vec<u8>,
    ends: Vec<(A, usize)>,
}

impl<A> Default for Packets<A> {
    fn default() -> Self {
        Self { bytes: Vec::new(), ends: Vec::new() }
    }
}

impl<A> Packets<A> {
    pub fn push(&mut self, address: A, packet: &[u8]) {
        if self.bytes.len() + self.ends.len() < MAX_BYTES {
            self.bytes.extend_from_slice(packet);
            self.ends.push((address, self.bytes.len()));
        }
    }

    pub fn drain(&mut self, mut take: impl FnMut(A, &[u8])) {
        let mut start = 0;
        for (address, end) in self.ends.drain(..) {
            take(address, &self.bytes[std::mem::replace(&mut start, end)..end]);
        }
        self.bytes.clear();
    }
}
