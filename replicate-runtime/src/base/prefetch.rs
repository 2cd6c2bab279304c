//! Asks the processor for memory before it is needed.
//!
//! A tick in a large world reads a little of each of thousands of scattered objects, and would
//! spend most of its time waiting for them one after another.
//!
//! This is the crate's only `unsafe`. The invariant: a prefetch is a hint, which reads and writes
//! nothing that the program can observe and cannot fault, whatever the address.

pub(crate) const LINE_BYTES: usize = 64;
/// The most that one call prefetches. The hardware detects a longer sequential read by itself.
const MAX_BYTES: usize = 16 * LINE_BYTES;
/// How many scattered items to prefetch together. A prefetch stalls until its page has been looked
/// up, and the processor can look up several pages at once. In a much longer burst, it drops some
/// prefetches.
pub(crate) const BURST: usize = 8;

/// Loads a value, and waits for it. In a short loop many such loads overlap, and unlike a long
/// burst of prefetches none is dropped.
#[inline(always)]
pub(crate) fn warm<T: Copy>(value: T) {
    std::hint::black_box(value);
}

/// Starts loading a value.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    let (start, len) = ((&raw const *value).cast::<i8>(), size_of_val(value).min(MAX_BYTES));
    if len == 0 {
        return;
    }
    line(start);
    line(start.wrapping_add(len - 1));
    let mut offset = LINE_BYTES;
    while offset < len - 1 {
        line(start.wrapping_add(offset));
        offset += LINE_BYTES;
    }
}

/// Starts loading the first and last of `len` items from `start` on, which need not be in `items`.
#[inline(always)]
pub(crate) fn prefetch_ends<T>(items: &[T], start: usize, len: usize) {
    let first = items.as_ptr().wrapping_add(start);
    line(first.cast());
    line(first.wrapping_add(len).cast::<i8>().wrapping_sub(1));
}

/// Calls `step(stage, item)` for every stage of every item, as a pipeline.
///
/// Each stage but the last should prefetch what the next stage reads. The items advance in bursts,
/// and other bursts run between two stages of one burst, which gives the memory time to arrive.
#[inline(always)]
pub(crate) fn in_stages<T>(items: &[T], stages: usize, mut step: impl FnMut(usize, &T)) {
    let bursts = items.len().div_ceil(BURST);
    for turn in 0..if bursts == 0 { 0 } else { bursts + stages - 1 } {
        for stage in 0..stages {
            let burst = turn.checked_sub(stage).and_then(|burst| items.chunks(BURST).nth(burst));
            burst.unwrap_or_default().iter().for_each(|item| step(stage, item));
        }
    }
}

/// The address that a value had. It can only be prefetched, so it is harmless once the value has
/// moved.
#[derive(Clone, Copy, Default)]
pub(crate) struct Address(usize);

impl Address {
    #[inline(always)]
    pub fn of<T: ?Sized>(value: &T) -> Self {
        Self((&raw const *value).addr())
    }

    /// The addresses of a value's first and last bytes.
    #[inline(always)]
    pub fn ends_of<T>(value: &T) -> [Self; 2] {
        let start = Self::of(value);
        [start, Self(start.0 + size_of::<T>().saturating_sub(1))]
    }

    /// Starts loading the cache line at this address.
    #[inline(always)]
    pub fn prefetch(self) {
        line(std::ptr::without_provenance(self.0));
    }
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
#[expect(unsafe_code)]
#[inline(always)]
fn line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: the build has SSE, and the address is not dereferenced.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse")))]
#[inline(always)]
fn line(_: *const i8) {}

/// The `N` addresses that each step of a loop read in the last tick.
///
/// The loop reads mostly the same memory in the same order in every tick. So the last tick's
/// addresses can be prefetched before this tick has computed its own.
#[derive(Default)]
pub(crate) struct Trail<const N: usize> {
    steps: Vec<[Address; N]>,
    /// How many steps this tick has taken.
    taken: usize,
    /// How many of `steps` this tick has overwritten.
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

    /// Counts a step, and prefetches for the steps that are `LOOKAHEAD` further on.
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

    /// Records what a step has read, for the next tick. The caller may leave steps out.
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
