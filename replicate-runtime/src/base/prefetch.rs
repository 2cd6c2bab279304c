//! Asks the processor for memory before it is needed.
//!
//! A tick in a large world reads a little of each of thousands of scattered objects, and would
//! spend most of its time waiting for them one after another.
//!
//! This is the crate's only `unsafe`. The invariant: a prefetch is a hint, which reads and writes
//! nothing that the program can observe and cannot fault, whatever the address.

pub(crate) const LINE_BYTES: usize = 64;
/// The hardware follows anything longer by itself.
const MAX_BYTES: usize = 16 * LINE_BYTES;
/// A prefetch holds up the processor until its page has been looked up, and several can be looked
/// up at once. So scattered items are prefetched this many together. Of many more, some are dropped.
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
    lines((&raw const *value).cast(), size_of_val(value));
}

/// Starts loading the room for `len` more items after `items`, whether or not it is there.
#[inline(always)]
pub(crate) fn prefetch_after<T>(items: &[T], len: usize) {
    lines(items.as_ptr_range().end.cast(), len * size_of::<T>());
}

#[inline(always)]
fn lines(start: *const i8, len: usize) {
    let len = len.min(MAX_BYTES);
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

/// Takes each item through some stages, of which all but the last prefetch for the next. The items
/// go in bursts, and a burst's stages have those of others between them.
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

/// Where a value was. It can only be prefetched, so it does no harm once the value has moved.
#[derive(Clone, Copy, Default)]
pub(crate) struct Address(usize);

impl Address {
    #[inline(always)]
    pub fn of<T: ?Sized>(value: &T) -> Self {
        Self((&raw const *value).addr())
    }

    /// Those of a value's first and last bytes.
    #[inline(always)]
    pub fn ends_of<T>(value: &T) -> [Self; 2] {
        let start = Self::of(value);
        [start, Self(start.0 + size_of::<T>().saturating_sub(1))]
    }

    /// Starts loading its line.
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
