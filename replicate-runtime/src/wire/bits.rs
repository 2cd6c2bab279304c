//! Bit strings, least significant bit first.

use super::PacketError;
use crate::mask::below;

/// The number of bits up to and including the highest set one.
#[inline]
pub(crate) const fn width(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

#[inline]
pub(crate) fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

#[inline]
pub(crate) fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

/// The bits that [`BitWriter::small`] takes.
#[inline]
pub(crate) fn small_len(value: u64) -> usize {
    2 * width(value + 1) as usize - 1
}

#[derive(Clone, Default)]
pub(crate) struct BitWriter {
    /// The words that are full.
    words: Vec<u64>,
    /// The bits after them, and zeros above those.
    partial: u64,
    partial_len: u32,
}

impl BitWriter {
    #[inline]
    pub fn len(&self) -> usize {
        self.words.len() * 64 + self.partial_len as usize
    }

    #[inline]
    pub fn clear(&mut self) {
        self.words.clear();
        (self.partial, self.partial_len) = (0, 0);
    }

    /// Takes back the bits from `len` on.
    pub fn truncate(&mut self, len: usize) {
        self.partial_len = (len % 64) as u32;
        self.partial = self.peek(len / 64 * 64, self.partial_len);
        self.words.truncate(len / 64);
    }

    /// Writes `value`, which fits in `len` bits.
    #[inline(always)]
    pub fn bits(&mut self, value: u64, len: u32) {
        debug_assert!(width(value) <= len && len <= 64);
        self.partial |= value << self.partial_len;
        let total = self.partial_len + len;
        if total >= 64 {
            self.words.push(self.partial);
            self.partial = value >> 1 >> (63 - self.partial_len);
        }
        self.partial_len = total % 64;
    }

    /// Writes two values, in one step if they fit in a word. The first is shorter than one.
    #[inline(always)]
    pub fn two(&mut self, first: u64, first_len: u32, second: u64, second_len: u32) {
        if first_len + second_len <= 64 {
            return self.bits(first | second << first_len, first_len + second_len);
        }
        self.two_long(first, first_len, second, second_len);
    }

    #[cold]
    fn two_long(&mut self, first: u64, first_len: u32, second: u64, second_len: u32) {
        self.bits(first, first_len);
        self.bits(second, second_len);
    }

    /// Writes a flag, and returns it.
    #[inline]
    pub fn flag(&mut self, on: bool) -> bool {
        self.bits(on.into(), 1);
        on
    }

    /// Writes a number below 2^55 that is usually small, as an Elias gamma code.
    #[inline]
    pub fn small(&mut self, value: u64) {
        let len = width(value + 1) - 1;
        self.two(1 << len, len + 1, (value + 1) ^ (1 << len), len);
    }

    /// Writes a number whose width the reader knows, so its top bit goes without saying.
    #[inline]
    pub fn below_top_bit(&mut self, value: u64) {
        let len = width(value >> 1);
        self.bits(value & below(len), len);
    }

    /// Writes a number of at most `max_width` bits, as its width and then its bits.
    #[inline]
    pub fn sized(&mut self, value: u64, max_width: u32) {
        let len = width(value >> 1);
        self.two(width(value).into(), width(max_width.into()), value & ((1 << len) - 1), len);
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| self.bits(u64::from_le_bytes(word), 64));
        rest.iter().for_each(|&byte| self.bits(byte.into(), 8));
    }

    /// Writes a length of at most `max_len`, then the bytes.
    pub fn counted_bytes(&mut self, bytes: &[u8], max_len: usize) {
        self.sized(bytes.len() as u64, width(max_len as u64));
        self.bytes(bytes);
    }

    /// Up to 64 bits that have been written, from `start`.
    #[inline]
    fn peek(&self, start: usize, len: u32) -> u64 {
        let word = |index: usize| self.words.get(index).copied().unwrap_or(self.partial);
        let shift = start % 64;
        (word(start / 64) >> shift | word(start / 64 + 1) << 1 << (63 - shift)) & below(len)
    }

    /// Copies the bits `start..end` of `source`.
    #[inline]
    pub fn append(&mut self, source: &Self, mut start: usize, end: usize) {
        if end - start > 192 {
            // Fill this writer's word, then copy whole words in a loop that vectorizes.
            let fill = 64 - self.partial_len;
            self.bits(source.peek(start, fill), fill);
            start += fill as usize;
            let (count, shift) = ((end - start) / 64 - 1, start % 64);
            let words = &source.words[start / 64..][..=count];
            let pairs = words.iter().zip(&words[1..]);
            self.words.extend(pairs.map(|(low, high)| low >> shift | high << 1 << (63 - shift)));
            start += count * 64;
        }
        while start < end {
            let len = (end - start).min(64) as u32;
            self.bits(source.peek(start, len), len);
            start += len as usize;
        }
    }

    /// The bits as bytes, padded with zeros. Clear the writer before it is used again.
    #[inline]
    pub fn finish(&mut self) -> &[u8] {
        let len = self.len().div_ceil(8);
        self.words.push(self.partial);
        self.words.iter_mut().for_each(|word| *word = word.to_le());
        &bytemuck::cast_slice(&self.words)[..len]
    }
}

/// Reads what a [`BitWriter`] wrote, from bytes that cannot be trusted.
pub(crate) struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> BitReader<'a> {
    /// The bits that one load always holds, wherever in a byte they start.
    const PEEKED: u32 = 56;

    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    #[inline]
    fn remaining(&self) -> usize {
        self.bytes.len() * 8 - self.position
    }

    /// At least the next 56 bits, with zeros past the end.
    #[inline(always)]
    pub fn peek(&self) -> u64 {
        let rest = &self.bytes[self.position / 8..];
        let word = match rest.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        word >> (self.position % 8)
    }

    #[inline(always)]
    pub fn skip(&mut self, len: u32) -> Result<(), PacketError> {
        if len as usize > self.remaining() {
            return Err(PacketError::Truncated);
        }
        self.position += len as usize;
        Ok(())
    }

    #[inline(always)]
    pub fn bits(&mut self, len: u32) -> Result<u64, PacketError> {
        let low = self.peek();
        if len <= Self::PEEKED {
            return self.skip(len).map(|()| low & ((1 << len) - 1));
        }
        self.skip(Self::PEEKED)?;
        let high = self.peek() << Self::PEEKED;
        self.skip(len - Self::PEEKED)?;
        Ok((high | low & below(Self::PEEKED)) & below(len))
    }

    #[inline]
    pub fn flag(&mut self) -> Result<bool, PacketError> {
        Ok(self.bits(1)? == 1)
    }

    /// Reads a [`BitWriter::small`] number that must not be above `max`.
    #[inline]
    pub fn small(&mut self, max: u64) -> Result<u64, PacketError> {
        let len = self.peek().trailing_zeros().min(Self::PEEKED);
        self.skip(len + 1)?;
        let value = (1 << len | self.bits(len)?) - 1;
        at_most(value, max.min(below(Self::PEEKED - 1)))
    }

    #[inline]
    pub fn below_top_bit(&mut self, width: u32) -> Result<u64, PacketError> {
        match width {
            0 => Ok(0),
            _ => Ok(1 << (width - 1) | self.bits(width - 1)?),
        }
    }

    #[inline]
    pub fn sized(&mut self, max_width: u32) -> Result<u64, PacketError> {
        let len = at_most(self.bits(width(max_width.into()))?, max_width.into())?;
        self.below_top_bit(len as u32)
    }

    pub fn bytes(&mut self, out: &mut [u8]) -> Result<(), PacketError> {
        for chunk in out.chunks_mut(Self::PEEKED as usize / 8) {
            let word = self.bits(chunk.len() as u32 * 8)?;
            chunk.copy_from_slice(&word.to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }

    /// Reads the length of [`BitWriter::counted_bytes`], and checks that so many bytes follow.
    pub fn byte_count(&mut self, max_len: usize) -> Result<usize, PacketError> {
        let len = at_most(self.sized(width(max_len as u64))?, max_len as u64)? as usize;
        match len <= self.remaining() / 8 {
            true => Ok(len),
            false => Err(PacketError::Truncated),
        }
    }

    pub fn text(&mut self, max_len: usize) -> Result<String, PacketError> {
        let mut bytes = vec![0; self.byte_count(max_len)?];
        self.bytes(&mut bytes)?;
        String::from_utf8(bytes).map_err(|_| PacketError::InvalidValue)
    }

    /// The bytes that have not been started.
    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position.div_ceil(8)..]
    }

    /// Checks that only the padding of the last byte is left.
    pub fn finish(&self) -> Result<(), PacketError> {
        match self.remaining() < 8 && self.peek() == 0 {
            true => Ok(()),
            false => Err(PacketError::TrailingBytes),
        }
    }
}

#[inline]
pub(crate) fn at_most(value: u64, max: u64) -> Result<u64, PacketError> {
    match value <= max {
        true => Ok(value),
        false => Err(PacketError::OutOfBounds),
    }
}
