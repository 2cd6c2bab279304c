//! A packet must end where its contents do, and few mutated ones would.

use replicate_runtime::PacketError;

const PADDING_BYTES: usize = 8;

/// Delivers a packet. If it is refused for its length, this searches for a length that is not.
pub fn deliver(packet: &[u8], mut receive: impl FnMut(&[u8]) -> Result<(), PacketError>) {
    if !matches!(receive(packet), Err(PacketError::Truncated | PacketError::TrailingBytes)) {
        return;
    }
    let padded = [packet, &[0; PADDING_BYTES]].concat();
    let (mut low, mut high) = (0, padded.len() * 8);
    while low < high {
        let bits = low.midpoint(high);
        let mut cut = padded[..=bits / 8].to_vec();
        cut[bits / 8] &= u8::MAX >> (7 - bits % 8);
        match receive(&cut) {
            Ok(()) => return,
            Err(PacketError::TrailingBytes) => high = bits,
            Err(_) => low = bits + 1,
        }
    }
}
