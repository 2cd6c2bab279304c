use crate::base::prefetch::prefetch;

/// Values that are too long for their rows, each shared by the rows that hold it.
///
/// A property that can be so long has a few words in its row, its *stub*. They hold a short value
/// itself, padded with zeros, or else start with a word that names a blob.
///
/// It counts references itself, rather than with `Arc`, so that slots and small buffers are reused.
#[derive(Default)]
pub(crate) struct Blobs {
    blobs: Vec<Blob>,
    free: Vec<u32>,
}

/// Set in the word that names a blob. A value that starts with it set counts as long.
const NAMED: u32 = 1 << 31;
/// A longer buffer goes back to the allocator when its value is dropped.
const REUSED_WORDS: usize = 256;

#[derive(Default)]
struct Blob {
    references: u32,
    len: u32,
    words: Box<[u32]>,
}

#[inline(always)]
fn named(first_word: u32) -> Option<usize> {
    (first_word & NAMED != 0).then_some((first_word & !NAMED) as usize)
}

impl Blobs {
    /// The words of a stub whose value varies in size: enough for a string of twelve bytes.
    pub const SHORT_WORDS: usize = 4;

    /// Fills a stub that holds no reference.
    pub fn store(&mut self, value: &[u32], stub: &mut [u32]) {
        if value.len() <= stub.len() && named(value[0]).is_none() {
            return write_padded(value, stub);
        }
        let id = self.free.pop().unwrap_or_else(|| {
            self.blobs.push(Blob::default());
            self.blobs.len() as u32 - 1
        });
        let blob = &mut self.blobs[id as usize];
        (blob.references, blob.len) = (1, value.len() as u32);
        match blob.words.get_mut(..value.len()) {
            Some(buffer) => buffer.copy_from_slice(value),
            None => blob.words = value.into(),
        }
        write_padded(&[id | NAMED], stub);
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
        named(stub[0]).map_or(stub, |id| &self.blobs[id].words[..self.blobs[id].len as usize])
    }

    #[inline]
    pub fn prefetch(&self, first_word: u32) {
        named(first_word).into_iter().for_each(|id| prefetch(&self.blobs[id]));
    }

    /// Counts one more stub that starts with this word.
    #[inline]
    pub fn share(&mut self, first_word: u32) {
        if let Some(id) = named(first_word) {
            self.blobs[id].references += 1;
        }
    }

    /// Counts one fewer.
    #[inline]
    pub fn release(&mut self, first_word: u32) {
        let Some(id) = named(first_word) else {
            return;
        };
        let blob = &mut self.blobs[id];
        blob.references -= 1;
        if blob.references == 0 {
            if blob.words.len() > REUSED_WORDS {
                blob.words = Box::default();
            }
            self.free.push(id as u32);
        }
    }
}

#[inline]
pub(crate) fn write_padded(value: &[u32], words: &mut [u32]) {
    for (position, word) in words.iter_mut().enumerate() {
        *word = value.get(position).copied().unwrap_or(0);
    }
}
