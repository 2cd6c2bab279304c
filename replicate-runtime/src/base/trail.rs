//! Prefetching by what the last tick read.

use super::prefetch::Address;

/// What each step of some work read in the last tick. Most of it is read again in this one, in the
/// same order, so it can be prefetched before anything says that it will be needed.
#[derive(Default)]
pub(crate) struct Trail<const N: usize> {
    steps: Vec<[Address; N]>,
    /// How many of this tick's steps have been taken, and how many have been noted.
    taken: usize,
    noted: usize,
}

impl<const N: usize> Trail<N> {
    /// Steps are prefetched this many at once, so that their pages are looked up together.
    const BURST: usize = if N > 2 { 2 } else { 8 };
    const LOOKAHEAD: usize = 8;
    const MAX_STEPS: usize = 1 << 16;

    /// Starts a tick.
    pub fn rewind(&mut self) {
        self.steps.truncate(self.noted);
        (self.taken, self.noted) = (0, 0);
    }

    /// Prefetches for later steps.
    #[inline(always)]
    pub fn take_step(&mut self) {
        if self.taken.is_multiple_of(Self::BURST) {
            self.burst();
        }
        self.taken += 1;
    }

    #[inline(always)]
    fn burst(&self) {
        let first = if self.taken == 0 { 0 } else { self.taken + Self::LOOKAHEAD };
        let end = self.steps.len().min(self.taken + Self::LOOKAHEAD + Self::BURST);
        let steps = self.steps.get(first..end).unwrap_or_default();
        steps.as_flattened().iter().for_each(|each| each.prefetch());
    }

    /// Notes what the next tick will read in a step that has been taken. Some may go unnoted.
    #[inline(always)]
    pub fn note(&mut self, step: [Address; N]) {
        match self.steps.get_mut(self.noted) {
            Some(old) => *old = step,
            None if self.noted < Self::MAX_STEPS => self.steps.push(step),
            None => return,
        }
        self.noted += 1;
    }
}
