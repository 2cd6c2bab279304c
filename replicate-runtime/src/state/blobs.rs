use crate::prefetch::prefetch;

/// Values that do not lie in their rows, each shared by the rows that hold it.
///
/// It counts references itself, rather than with `Arc`, so that slots and small buffers are reused.
#[derive(Default)]
pub(super) struct Blobs {
    blobs: Vec<Blob>,
    free: Vec<u32>,
}

/// Enough for a short string, which then costs no allocation and no second cache line.
const SHORT_WORDS: usize = 5;
/// A longer buffer goes back to the allocator when its value is dropped.
const REUSED_WORDS: usize = 256;

#[derive(Default)]
struct Blob {
    references: u32,
    len: u32,
    short: [u32; SHORT_WORDS],
    long: Box<[u32]>,
}

impl Blobs {
    /// Stores `words` with one reference.
    pub fn insert(&mut self, words: &[u32]) -> u32 {
        let id = self.free.pop().unwrap_or_else(|| {
            self.blobs.push(Blob::default());
            self.blobs.len() as u32 - 1
        });
        let blob = &mut self.blobs[id as usize];
        (blob.references, blob.len) = (1, words.len() as u32);
        let buffer = if words.len() <= SHORT_WORDS { &mut blob.short[..] } else { &mut blob.long };
        match buffer.get_mut(..words.len()) {
            Some(buffer) => buffer.copy_from_slice(words),
            None => blob.long = words.into(),
        }
        id
    }

    #[inline]
    pub fn get(&self, id: u32) -> &[u32] {
        let blob = &self.blobs[id as usize];
        blob.short.get(..blob.len as usize).unwrap_or_else(|| &blob.long[..blob.len as usize])
    }

    #[inline]
    pub fn prefetch(&self, id: u32) {
        prefetch(&self.blobs[id as usize]);
    }

    #[inline]
    pub fn share(&mut self, id: u32) {
        self.blobs[id as usize].references += 1;
    }

    #[inline]
    pub fn release(&mut self, id: u32) {
        let blob = &mut self.blobs[id as usize];
        blob.references -= 1;
        if blob.references == 0 {
            if blob.long.len() > REUSED_WORDS {
                blob.long = Box::default();
            }
            self.free.push(id);
        }
    }
}
