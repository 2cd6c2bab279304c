//! Bit strings, least significant bit first.

use std::ops::Range;

use crate::base::error::PacketError;
use crate::base::mask::below;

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

/// Up to 64 bits that are put together before they are written.
#[derive(Clone, Copy, Default)]
pub(crate) struct Code {
    pub bits: u64,
    pub len: u32,
}

impl Code {
    /// As [`BitWriter::small`] writes a number below 2^31.
    #[inline]
    pub const fn small(value: u64) -> Self {
        let len = (value + 1).ilog2();
        Self { bits: 1 << len | ((value + 1) ^ (1 << len)) << (len + 1), len: 2 * len + 1 }
    }

    /// A number whose width the reader knows, so its top bit goes without saying.
    #[inline(always)]
    pub fn below_top_bit(value: u64) -> Self {
        let len = (value | 1).ilog2();
        Self { bits: value & !(1 << len), len }
    }

    /// As `then`, where the two are known to fit in a word.
    #[inline(always)]
    pub fn and(self, next: Self) -> Self {
        Self { bits: self.bits | next.bits << self.len, len: self.len + next.len }
    }

    /// Bits past the 64th are lost, though they count towards the length.
    #[inline]
    pub const fn then(self, next: Self) -> Self {
        Self { bits: self.bits | next.bits.unbounded_shl(self.len), len: self.len + next.len }
    }
}

/// The bits that one load or store always holds, wherever in a byte they start.
pub(crate) const WORD_BITS: u32 = 56;
/// Copies go in steps of this many bytes, and may run over their end.
const STEP: usize = 32;

#[derive(Clone, Default)]
pub(crate) struct BitWriter {
    /// Longer than the bits by more than a step. What follows their last byte means nothing.
    buffer: Vec<u8>,
    len: usize,
    /// The bits of the last byte, if it is not full.
    partial: u64,
}

impl BitWriter {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn clear(&mut self) {
        (self.len, self.partial) = (0, 0);
    }

    /// Sets the length to that of bits which are in the buffer already.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = len;
        self.partial = 0;
        if let Some(last) = self.buffer.get_mut(len / 8) {
            *last &= (1 << (len % 8)) - 1;
            self.partial = u64::from(*last);
        }
    }

    /// The buffer from the last byte on, with room for `bytes` and the overrun of a copy.
    #[inline(always)]
    fn room(&mut self, bytes: usize) -> &mut [u8] {
        let needed = self.len / 8 + bytes + 2 * STEP;
        if self.buffer.len() < needed {
            self.grow(needed);
        }
        &mut self.buffer[self.len / 8..needed]
    }

    #[cold]
    fn grow(&mut self, needed: usize) {
        self.buffer.resize(needed.next_power_of_two(), 0);
    }

    /// Writes `value`, which fits in `len` bits.
    #[inline(always)]
    pub fn bits(&mut self, value: u64, len: u32) {
        debug_assert!(width(value) <= len && len <= 64);
        if len > WORD_BITS {
            return self.long(value, len);
        }
        self.short(value, len);
    }

    /// As `bits`, for no more than a word.
    #[inline(always)]
    fn short(&mut self, value: u64, len: u32) {
        let (start, used) = (self.len / 8, self.len as u32 % 8);
        let word = self.partial | value << used;
        self.partial = word >> ((used + len) & !7);
        self.len += len as usize;
        match self.buffer.get_mut(start..start + 2 * STEP) {
            Some(room) => room[..8].copy_from_slice(&word.to_le_bytes()),
            None => self.grow_and_store(start, word),
        }
    }

    #[cold]
    fn grow_and_store(&mut self, start: usize, word: u64) {
        self.grow(start + 2 * STEP);
        self.buffer[start..][..8].copy_from_slice(&word.to_le_bytes());
    }

    fn long(&mut self, value: u64, len: u32) {
        self.bits(value & below(32), 32);
        self.bits(value >> 32, (len - 32).min(32));
    }

    /// Writes two values, in one step if they fit in a word.
    #[inline(always)]
    pub fn two(&mut self, first: u64, first_len: u32, second: u64, second_len: u32) {
        if first_len + second_len <= WORD_BITS {
            return self.short(first | second << first_len, first_len + second_len);
        }
        self.two_long(first, first_len, second, second_len);
    }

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

    /// Writes a number of at most `max_width` bits, as its width and then its bits.
    #[inline(always)]
    pub fn sized(&mut self, value: u64, max_width: u32) {
        let len = width(value >> 1);
        self.two(width(value).into(), width(max_width.into()), value & ((1 << len) - 1), len);
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks::<7>();
        for &[a, b, c, d, e, f, g] in words {
            self.short(u64::from_le_bytes([a, b, c, d, e, f, g, 0]), WORD_BITS);
        }
        self.bits(short_word(rest), rest.len() as u32 * 8);
    }

    /// Writes a length of at most `max_len`, then the bytes.
    pub fn counted_bytes(&mut self, bytes: &[u8], max_len: usize) {
        self.sized(bytes.len() as u64, width(max_len as u64));
        self.bytes(bytes);
    }

    /// Copies the bits `start..end` of `source`.
    #[inline(always)]
    pub fn append(&mut self, source: &Self, start: usize, end: usize) {
        let len = end - start;
        if !(1..=2 * WORD_BITS as usize).contains(&len) {
            return self.append_long(source, start, end);
        }
        for (start, len) in [(start, len / 2), (start + len / 2, len - len / 2)] {
            let code = source.code_at(start, len);
            self.short(code.bits, code.len);
        }
    }

    /// It first fills the last byte, and then goes on in whole steps.
    fn append_long(&mut self, source: &Self, start: usize, end: usize) {
        let (len, target_len) = (end - start, self.len + end - start);
        if len == 0 {
            return;
        }
        let head = 8 - self.len % 8;
        self.short(source.code_at(start, head).bits, head as u32);
        let (from, shift) = (&source.buffer[(start + head) / 8..], (start + head) % 8);
        let bytes = (len - head).div_ceil(8 * STEP) * STEP;
        let (low, high) =
            (from[..bytes].as_chunks::<STEP>().0, from[1..=bytes].as_chunks::<STEP>().0);
        for (out, (low, high)) in
            self.room(bytes).as_chunks_mut::<STEP>().0.iter_mut().zip(low.iter().zip(high))
        {
            let words: [u64; STEP / 8] = std::array::from_fn(|word| {
                load(&low[word * 8..]) >> shift | load(&high[word * 8..]) << (8 - shift)
            });
            *out = bytemuck::cast(words.map(u64::to_le));
        }
        self.truncate(target_len);
    }

    /// The `len` bits from `start` on, which are no more than a word.
    #[inline(always)]
    fn code_at(&self, start: usize, len: usize) -> Code {
        let word = load(&self.buffer[start / 8..]) >> (start % 8);
        Code { bits: word & ((1 << len) - 1), len: len as u32 }
    }

    /// Lends a cursor that has room for `bits` more.
    #[inline(always)]
    pub fn cursor(&mut self, bits: usize) -> BitCursor<'_> {
        self.room(bits / 8 + 1);
        let Self { buffer, len, partial } = self;
        BitCursor { buffer, len: *len, partial: *partial, home: (len, partial) }
    }

    /// The bits as bytes, padded with zeros.
    #[inline]
    pub fn finish(&self) -> &[u8] {
        &self.buffer[..self.len.div_ceil(8)]
    }
}

/// Writes short codes faster than a [`BitWriter`], since its state can stay in registers.
///
/// They count only once it is lifted. If it is dropped instead, the writer must write again before
/// it is read.
pub(crate) struct BitCursor<'a> {
    buffer: &'a mut [u8],
    len: usize,
    partial: u64,
    home: (&'a mut usize, &'a mut u64),
}

impl BitCursor<'_> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Writes a code of no more than a word.
    #[inline(always)]
    pub fn put(&mut self, code: Code) {
        debug_assert!(width(code.bits) <= code.len && code.len <= WORD_BITS);
        let (start, used) = (self.len / 8, self.len as u32 % 8);
        let word = self.partial | code.bits << used;
        self.buffer[start..start + 8].copy_from_slice(&word.to_le_bytes());
        self.partial = word >> ((used + code.len) & !7);
        self.len += code.len as usize;
    }

    /// Copies some bits of `source`. The writer must write again before it is read.
    #[inline(always)]
    pub fn copy(&mut self, source: &BitWriter, mut bits: Range<usize>) {
        loop {
            let len = (bits.end - bits.start).min(2 * WORD_BITS as usize);
            let from = source.buffer[bits.start / 8..]
                .first_chunk()
                .expect("a writer's buffer runs past its bits");
            let code = u128::from_le_bytes(*from) >> (bits.start % 8) << (self.len % 8);
            let room = &mut self.buffer[self.len / 8..][..size_of::<u128>()];
            room.copy_from_slice(&(code | u128::from(self.partial)).to_le_bytes());
            let end = self.len % 8 + len;
            self.partial = u64::from(room[end / 8]) & ((1 << (end % 8)) - 1);
            (self.len, bits.start) = (self.len + len, bits.start + len);
            if bits.start == bits.end {
                return;
            }
        }
    }

    #[inline(always)]
    pub fn commit(self) {
        (*self.home.0, *self.home.1) = (self.len, self.partial);
    }
}

/// Up to eight bytes as a little-endian number.
#[inline]
fn short_word(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[cold]
fn last_word(bytes: &[u8], start: usize) -> u64 {
    short_word(&bytes[start..])
}

#[inline(always)]
fn load(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(*bytes.first_chunk().expect("a writer's buffer runs past its bits"))
}

/// Reads what a [`BitWriter`] wrote, from bytes that cannot be trusted.
#[derive(Clone, Copy)]
pub(crate) struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> BitReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    #[inline]
    pub fn remaining(&self) -> usize {
        self.bytes.len() * 8 - self.position
    }

    /// Has `read` work on a copy, so that a call which is not inlined does not force this reader
    /// out of registers.
    #[inline(always)]
    pub fn lend<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let mut copy = *self;
        let result = read(&mut copy);
        self.position = copy.position;
        result
    }

    /// At least the next 56 bits, with zeros past the end.
    #[inline(always)]
    pub fn peek(&self) -> u64 {
        let start = self.position / 8;
        let word = match self.bytes.get(start..start + 8) {
            Some(bytes) => load(bytes),
            None => last_word(self.bytes, start),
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
        if len <= WORD_BITS {
            return self.skip(len).map(|()| low & ((1 << len) - 1));
        }
        self.skip(WORD_BITS)?;
        let high = self.peek() << WORD_BITS;
        self.skip(len - WORD_BITS)?;
        Ok((high | low & below(WORD_BITS)) & below(len))
    }

    #[inline(always)]
    pub fn flag(&mut self) -> Result<bool, PacketError> {
        Ok(self.bits(1)? == 1)
    }

    /// Reads a [`BitWriter::small`] number that must not be above `max`.
    #[inline(always)]
    pub fn small(&mut self, max: u64) -> Result<u64, PacketError> {
        let len = self.peek().trailing_zeros().min(WORD_BITS);
        self.skip(len + 1)?;
        let value = (1 << len | self.bits(len)?) - 1;
        at_most(value, max.min(below(WORD_BITS - 1)))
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
        for chunk in out.chunks_mut(WORD_BITS as usize / 8) {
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
