//! Asks the processor for memory before it is needed.
//!
//! A tick in a large world reads a little of each of thousands of scattered objects, and would
//! spend most of its time waiting for them one after another.
//!
//! This is the crate's only `unsafe`. The invariant: a prefetch is a hint, which reads and writes
//! nothing that the program can observe and cannot fault, whatever the address.

const LINE_BYTES: usize = 64;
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
