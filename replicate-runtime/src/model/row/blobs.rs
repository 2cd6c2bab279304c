//! Storage for values that are too long for their rows.

use crate::model::layout::Property;

/// Values that are too long for their rows, each shared by the rows that hold it.
///
/// A property that can be so long has only a few words in its row: its *stub*. The stub holds a
/// short value itself, padded with zeros. For a long value, its first word is the index of a blob.
///
/// The references are counted here, and not by `Arc`, so that a free slot keeps its buffer for the
/// next value.
#[derive(Default)]
pub(crate) struct Blobs {
    blobs: Vec<Blob>,
    free: Vec<u32>,
}

/// Set in a stub's first word if that word is a blob's index. A short value whose own first word
/// has this bit is stored as a blob too.
const IS_BLOB: u32 = 1 << 31;
/// A longer buffer goes back to the allocator when its value is dropped.
const REUSED_WORDS: usize = 256;

#[derive(Default)]
struct Blob {
    references: u32,
    len: u32,
    words: Box<[u32]>,
}

/// The index of the blob that a stub refers to, if it refers to one.
#[inline(always)]
fn blob_index(first_word: u32) -> Option<usize> {
    (first_word & IS_BLOB != 0).then_some((first_word & !IS_BLOB) as usize)
}

impl Blobs {
    /// The words of a stub whose value varies in size: enough for a string of twelve bytes.
    pub const SHORT_WORDS: usize = 4;

    /// Writes `value` to `stub`, or to a new blob if it does not fit. Any blob that the stub
    /// referred to must have been released.
    fn store(&mut self, value: &[u32], stub: &mut [u32]) {
        if value.len() <= stub.len() && blob_index(value[0]).is_none() {
            return write_padded(value, stub);
        }
        let id = self.free.pop().unwrap_or_else(|| {
            self.blobs.push(Blob::default());
            self.blobs.len() as u32 - 1
        });
        let blob = &mut self.blobs[id as usize];
        debug_assert_eq!(blob.references, 0, "a free blob has no references");
        (blob.references, blob.len) = (1, value.len() as u32);
        match blob.words.get_mut(..value.len()) {
            Some(buffer) => buffer.copy_from_slice(value),
            None => blob.words = value.into(),
        }
        write_padded(&[id | IS_BLOB], stub);
    }

    /// Overwrites `stored`, the words that a property has in a row, with `value`.
    pub fn replace(&mut self, property: &Property, value: &[u32], stored: &mut [u32]) {
        if property.inline {
            return write_padded(value, stored);
        }
        self.release(stored[0]);
        self.store(value, stored);
    }

    pub fn any_in_use(&self) -> bool {
        self.blobs.len() > self.free.len()
    }

    /// Every value that is in use.
    pub fn values(&self) -> impl Iterator<Item = &[u32]> {
        let used = self.blobs.iter().filter(|blob| blob.references > 0);
        used.map(|blob| &blob.words[..blob.len as usize])
    }

    /// A stub's value, perhaps with zeros after it.
    #[inline(always)]
    pub fn resolve<'a>(&'a self, stub: &'a [u32]) -> &'a [u32] {
        blob_index(stub[0]).map_or(stub, |id| &self.blobs[id].words[..self.blobs[id].len as usize])
    }

    /// Adds a reference for a copy of the stub that starts with `first_word`.
    #[inline]
    pub fn share(&mut self, first_word: u32) {
        if let Some(id) = blob_index(first_word) {
            debug_assert!(self.blobs[id].references > 0, "a freed blob was shared");
            self.blobs[id].references += 1;
        }
    }

    /// Drops the reference of the stub that starts with `first_word`. The last one frees the blob.
    #[inline]
    pub fn release(&mut self, first_word: u32) {
        let Some(id) = blob_index(first_word) else {
            return;
        };
        let blob = &mut self.blobs[id];
        debug_assert!(blob.references > 0, "a blob was released twice");
        blob.references -= 1;
        if blob.references == 0 {
            if blob.words.len() > REUSED_WORDS {
                blob.words = Box::default();
            }
            self.free.push(id as u32);
        }
    }
}

/// Copies `value` to `words`, and fills the rest with zeros.
#[inline]
fn write_padded(value: &[u32], words: &mut [u32]) {
    for (position, word) in words.iter_mut().enumerate() {
        *word = value.get(position).copied().unwrap_or(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store(blobs: &mut Blobs, value: &[u32]) -> [u32; Blobs::SHORT_WORDS] {
        let mut stub = [9; Blobs::SHORT_WORDS];
        blobs.store(value, &mut stub);
        stub
    }

    #[test]
    fn a_short_value_stays_in_its_stub_unless_it_looks_like_an_index() {
        let mut blobs = Blobs::default();
        assert_eq!(store(&mut blobs, &[1, 2]), [1, 2, 0, 0]);
        assert!(!blobs.any_in_use());
        let stub = store(&mut blobs, &[IS_BLOB | 5]);
        assert_eq!(blobs.resolve(&stub), [IS_BLOB | 5]);
    }

    #[test]
    fn a_blob_lives_until_its_last_stub_is_released() {
        let mut blobs = Blobs::default();
        let stub = store(&mut blobs, &[7; 10]);
        blobs.share(stub[0]);
        blobs.release(stub[0]);
        assert!(blobs.values().eq([&[7; 10]]));
        blobs.release(stub[0]);
        assert!(!blobs.any_in_use() && blobs.values().next().is_none());
    }

    #[test]
    fn a_freed_slot_is_reused_and_keeps_only_a_small_buffer() {
        for (len, buffer_len) in [(REUSED_WORDS, REUSED_WORDS), (REUSED_WORDS + 1, 5)] {
            let mut blobs = Blobs::default();
            let first = store(&mut blobs, &vec![7; len]);
            blobs.release(first[0]);
            let second = store(&mut blobs, &[8; 5]);
            assert_eq!((second, blobs.resolve(&second)), (first, &[8; 5][..]));
            assert_eq!(blobs.blobs[0].words.len(), buffer_len);
        }
    }
}
