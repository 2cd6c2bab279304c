use super::capture::bytes_of;
use super::vocabulary::Vocabulary;

/// Reads a value back from wire form. The words were captured here or have been validated.
#[doc(hidden)]
pub struct Restore<'a> {
    words: &'a [u32],
    pub(crate) vocabulary: &'a Vocabulary,
}

impl<'a> Restore<'a> {
    #[inline]
    pub(crate) fn new(words: &'a [u32], vocabulary: &'a Vocabulary) -> Self {
        Self { words, vocabulary }
    }

    /// Reads which variant of an enum follows. It is one that the enum has.
    #[inline]
    pub fn variant(&mut self) -> u32 {
        self.word()
    }

    /// As [`variant`](Self::variant), but leaves it to be read again.
    #[inline]
    pub fn peek_variant(&self) -> u32 {
        self.words[0]
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    #[inline]
    pub(crate) fn word(&mut self) -> u32 {
        let word = self.words[0];
        self.words = &self.words[1..];
        word
    }

    #[inline]
    pub(crate) fn number(&mut self, wide: bool) -> u64 {
        let low = self.word();
        let high = if wide { self.word() } else { 0 };
        u64::from(high) << 32 | u64::from(low)
    }

    #[inline]
    pub(crate) fn bytes(&mut self) -> &'a [u8] {
        let bytes = bytes_of(self.words);
        self.words = &self.words[1 + bytes.len().div_ceil(4)..];
        bytes
    }
}
