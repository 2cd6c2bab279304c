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
