/// Long values in wire form, each shared by the rows that hold it.
///
/// It counts references itself, rather than with `Arc`, so that small buffers are reused.
#[derive(Default)]
pub(super) struct Blobs {
    values: Vec<Vec<u32>>,
    references: Vec<u32>,
    free: Vec<u32>,
}

/// A longer buffer goes back to the allocator when its value is dropped.
const REUSED_WORDS: usize = 256;

impl Blobs {
    /// Stores `words` with one reference.
    pub fn insert(&mut self, words: &[u32]) -> u32 {
        let id = self.free.pop().unwrap_or_else(|| {
            self.values.push(Vec::new());
            self.references.push(0);
            self.values.len() as u32 - 1
        });
        self.values[id as usize].extend_from_slice(words);
        self.references[id as usize] = 1;
        id
    }

    #[inline]
    pub fn get(&self, id: u32) -> &[u32] {
        &self.values[id as usize]
    }

    #[inline]
    pub fn share(&mut self, id: u32) {
        self.references[id as usize] += 1;
    }

    #[inline]
    pub fn release(&mut self, id: u32) {
        self.references[id as usize] -= 1;
        if self.references[id as usize] == 0 {
            let value = &mut self.values[id as usize];
            value.clear();
            if value.capacity() > REUSED_WORDS {
                *value = Vec::new();
            }
            self.free.push(id);
        }
    }
}
