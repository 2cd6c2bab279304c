//! Many small countdowns that all run at one pace, eight to a word.

use crate::base::mask::ones;

const LANES: usize = 8;
const LOW_BITS: u64 = u64::MAX / 0xff;
const HIGH_BITS: u64 = LOW_BITS << 7;
/// Multiplying by it gathers the lowest bit of each byte into the top byte.
const GATHER: u64 = 0x0102_0408_1020_4080;

#[derive(Default)]
pub(super) struct Fuses {
    words: Vec<[u8; LANES]>,
    len: usize,
}

impl Fuses {
    /// A longer fuse is cut to this, and so burns out early.
    const MAX: u32 = 126;

    pub fn clear(&mut self) {
        self.words.clear();
        self.len = 0;
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.words.as_flattened()
    }

    #[inline]
    pub fn push(&mut self, length: u32) {
        if self.len.is_multiple_of(LANES) {
            self.words.push([0; LANES]);
        }
        self.len += 1;
        self.set(self.len - 1, length);
    }

    #[inline]
    pub fn set(&mut self, place: usize, length: u32) {
        self.words.as_flattened_mut()[place] = length.min(Self::MAX) as u8;
    }

    /// Shortens every fuse by `length`, and lists those that were no longer. Each of them must
    /// then be set anew.
    #[inline]
    pub fn burn(&mut self, length: u32, burnt: &mut Vec<u32>) {
        let step = u64::from(length.min(Self::MAX) + 1) * LOW_BITS;
        for (first, words) in (0..).step_by(64).zip(self.words.chunks_mut(64 / LANES)) {
            let mut out = 0;
            for (shift, word) in (0..64).step_by(LANES).zip(words) {
                // A byte's high bit is borrowed if it is too short, and no borrow goes further.
                let left = (u64::from_le_bytes(*word) | HIGH_BITS) - step;
                *word = ((left & !HIGH_BITS) + LOW_BITS).to_le_bytes();
                out |= ((!left & HIGH_BITS) >> 7).wrapping_mul(GATHER) >> 56 << shift;
            }
            let places = ones(out).map(|place| first + place);
            burnt.extend(places.take_while(|&place| place < self.len).map(|place| place as u32));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuses_burn_as_plain_numbers_would() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut fuses, mut plain) = (Fuses::default(), Vec::new());
        for _ in 0..2000 {
            if rng.u32(..8) == 0 {
                plain.push(rng.u32(..=Fuses::MAX));
                fuses.push(plain[plain.len() - 1]);
            }
            let (length, mut burnt) = (rng.u32(..200) >> rng.u32(..8), Vec::new());
            fuses.burn(length, &mut burnt);
            let expected = (0..).zip(&plain).filter(|(_, left)| **left <= length);
            assert_eq!(burnt, Vec::from_iter(expected.map(|(place, _)| place)));
            plain.iter_mut().for_each(|left| *left = left.saturating_sub(length));
            for place in burnt.into_iter().map(|place| place as usize) {
                plain[place] = rng.u32(..=Fuses::MAX);
                fuses.set(place, plain[place]);
            }
        }
    }
}
