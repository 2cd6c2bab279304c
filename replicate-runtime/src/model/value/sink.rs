use super::bound::Bound;
use super::vocabulary::{MAX_VALUE_BYTES, Vocabulary};
use crate::model::declare::{Field, Spec};

/// Takes a value's wire form, word by word.
#[doc(hidden)]
pub trait Sink: Sized {
    fn word(&mut self, word: u32);

    /// Takes a length, and then the bytes in zero-padded words.
    fn bytes(&mut self, bytes: &[u8]);

    /// Notes that the value did not fit its field.
    fn overflow(&mut self, spec: &Spec, bound: Bound);

    fn vocabulary(&mut self) -> &mut Vocabulary;

    /// Takes a field of a derived value.
    fn field<V>(&mut self, field: &Field<V>, value: &V);

    /// Takes a field as property `index` of an object. They come in order.
    fn property<V>(&mut self, index: usize, field: &Field<V>, value: &V);

    /// Takes which variant of an enum follows.
    #[inline(always)]
    fn variant(&mut self, index: u32) {
        self.word(index);
    }

    /// Takes a number as two words if `wide`, and otherwise as one.
    #[inline(always)]
    fn number(&mut self, value: u64, wide: bool) {
        self.word(value as u32);
        if wide {
            self.word((value >> 32) as u32);
        }
    }

    /// The `max_len` in force for a field, if it has one.
    #[inline(always)]
    fn max_len(&mut self, spec: &Spec) -> Option<usize> {
        spec.max_len.or(self.vocabulary().defaults.max_len)
    }

    /// Takes the bytes of a value that declares no bound. Past the limit it takes none.
    #[inline(always)]
    fn unbounded_bytes(&mut self, spec: &Spec, bytes: &[u8]) {
        if bytes.len() > MAX_VALUE_BYTES {
            self.overflow(spec, Bound::Size(MAX_VALUE_BYTES));
            return self.word(0);
        }
        self.bytes(bytes);
    }
}
