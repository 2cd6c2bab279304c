//! Countdown timers that all advance together.
//!
//! A timer is one byte, so one subtraction advances the eight timers of a word.

use crate::base::mask::ones;

const TIMERS_PER_WORD: usize = 8;
/// The lowest bit of each byte.
const LOW_BITS: u64 = u64::MAX / 0xff;
/// The highest bit of each byte. No timer uses this bit, so a subtraction can borrow it.
const HIGH_BITS: u64 = LOW_BITS << 7;
/// Multiplying by this constant collects the lowest bit of each byte in the top byte.
const COLLECT: u64 = 0x0102_0408_1020_4080;

/// For each object of a boundary cache, how many steps the viewer can take before that object
/// must be checked again.
#[derive(Default)]
pub(super) struct RecheckTimers {
    words: Vec<[u8; TIMERS_PER_WORD]>,
    len: usize,
}

impl RecheckTimers {
    /// A longer timer is cut to this length. It expires early, which only costs a check.
    const MAX_STEPS: u32 = 126;

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.words.as_flattened()
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.len = 0;
    }

    pub fn push(&mut self, steps: u32) {
        if self.len.is_multiple_of(TIMERS_PER_WORD) {
            self.words.push([0; TIMERS_PER_WORD]);
        }
        self.len += 1;
        self.set(self.len - 1, steps);
    }

    pub fn set(&mut self, index: usize, steps: u32) {
        debug_assert!(index < self.len, "the padding of the last word is not a timer");
        self.words.as_flattened_mut()[index] = steps.min(Self::MAX_STEPS) as u8;
    }

    /// Takes `steps` off every timer, and appends the indices of the timers that have run out to
    /// `expired`. An expired timer holds garbage until the caller [`set`](Self::set)s it.
    pub fn advance(&mut self, steps: u32, expired: &mut Vec<u32>) {
        // One more is subtracted and then added back, so that a timer that reaches zero borrows.
        let subtrahend = u64::from(steps.min(Self::MAX_STEPS) + 1) * LOW_BITS;
        for (first, words) in (0..).step_by(64).zip(self.words.chunks_mut(64 / TIMERS_PER_WORD)) {
            let mut expired_mask = 0;
            for (shift, word) in (0..64).step_by(TIMERS_PER_WORD).zip(words) {
                // A timer that runs out borrows its own high bit, and never from its neighbour.
                let left = (u64::from_le_bytes(*word) | HIGH_BITS) - subtrahend;
                *word = ((left & !HIGH_BITS) + LOW_BITS).to_le_bytes();
                expired_mask |= ((!left & HIGH_BITS) >> 7).wrapping_mul(COLLECT) >> 56 << shift;
            }
            let indices = ones(expired_mask).map(|bit| first + bit);
            expired.extend(indices.take_while(|&index| index < self.len).map(|index| index as u32));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advance(timers: &mut RecheckTimers, steps: u32) -> Vec<u32> {
        let mut expired = Vec::new();
        timers.advance(steps, &mut expired);
        expired
    }

    #[test]
    fn a_timer_expires_on_its_last_step_and_padding_never_does() {
        let mut timers = RecheckTimers::default();
        timers.push(3);
        assert!(advance(&mut timers, 2).is_empty());
        assert_eq!(advance(&mut timers, 1), [0]);
    }

    #[test]
    fn an_overlong_timer_expires_early_and_does_not_wrap() {
        let mut timers = RecheckTimers::default();
        timers.push(256 + 5);
        assert!(advance(&mut timers, RecheckTimers::MAX_STEPS - 1).is_empty());
        assert_eq!(advance(&mut timers, 1), [0]);
    }

    #[test]
    fn packed_timers_count_down_like_plain_numbers() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut timers, mut plain) = (RecheckTimers::default(), Vec::new());
        for _ in 0..2000 {
            if rng.u32(..8) == 0 {
                plain.push(rng.u32(..=RecheckTimers::MAX_STEPS));
                timers.push(plain[plain.len() - 1]);
            }
            let steps = rng.u32(..200) >> rng.u32(..8);
            let expired = advance(&mut timers, steps);
            let expected = (0..).zip(&plain).filter(|(_, left)| **left <= steps);
            assert_eq!(expired, Vec::from_iter(expected.map(|(index, _)| index)));
            plain.iter_mut().for_each(|left| *left = left.saturating_sub(steps));
            for index in expired.into_iter().map(|index| index as usize) {
                plain[index] = rng.u32(..=RecheckTimers::MAX_STEPS);
                timers.set(index, plain[index]);
            }
        }
    }
}
