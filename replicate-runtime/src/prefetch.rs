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

/// Where a value was. It can only be prefetched, so it does no harm once the value has moved.
#[derive(Clone, Copy, Default)]
pub(crate) struct Address(usize);

impl Address {
    #[inline(always)]
    pub fn of<T: ?Sized>(value: &T) -> Self {
        Self((&raw const *value).addr())
    }

    /// Starts loading the value's first line.
    #[inline(always)]
    pub fn prefetch(self) {
        line(std::ptr::without_provenance(self.0));
    }
}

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
    const LOOKAHEAD: usize = 8;
    const MAX_STEPS: usize = 1 << 16;

    /// Starts a tick.
    pub fn rewind(&mut self) {
        self.steps.truncate(self.noted);
        (self.taken, self.noted) = (0, 0);
        self.steps.iter().take(Self::LOOKAHEAD).flatten().for_each(|each| each.prefetch());
    }

    /// Prefetches for a later step.
    #[inline(always)]
    pub fn take_step(&mut self) {
        if let Some(step) = self.steps.get(self.taken + Self::LOOKAHEAD) {
            step.iter().for_each(|each| each.prefetch());
        }
        self.taken += 1;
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
