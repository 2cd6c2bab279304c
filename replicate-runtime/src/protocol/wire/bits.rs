//! Bit strings, least significant bit first.

use crate::base::error::PacketError;
use crate::base::mask::below;

/// The number of bits up to and including the highest set one.
#[inline]
pub(crate) const fn width(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// Maps 0, -1, 1, -2 and so on to 0, 1, 2, 3, so that small magnitudes have few bits.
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

    /// A number without its top bit, for a reader that knows its width.
    #[inline(always)]
    pub fn below_top_bit(value: u64) -> Self {
        let len = (value | 1).ilog2();
        Self { bits: value & !(1 << len), len }
    }

    /// Appends `next`. Faster than `then`, but the two must fit in a word.
    #[inline(always)]
    pub fn and(self, next: Self) -> Self {
        Self { bits: self.bits | next.bits << self.len, len: self.len + next.len }
    }

    /// Appends `next`. Bits past the 64th are lost, though they count towards the length.
    #[inline]
    pub const fn then(self, next: Self) -> Self {
        Self { bits: self.bits | next.bits.unbounded_shl(self.len), len: self.len + next.len }
    }
}

/// The bits that one load or store always holds, wherever in a byte they start.
pub(crate) const WORD_BITS: u32 = 56;
/// Long copies move this many bytes at a time, and may run past their end.
const COPY_BYTES: usize = 32;

#[derive(Clone, Default)]
pub(crate) struct BitWriter {
    /// Extends more than `COPY_BYTES` past the bits, so that loads and stores need no special case
    /// at the end. The byte that takes the next bit is zero from there on, and later ones hold
    /// garbage.
    buffer: Vec<u8>,
    len: usize,
}

impl BitWriter {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    /// Sets the length. The first `len` bits must be in the buffer already.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        debug_assert!(len <= self.buffer.len() * 8);
        self.len = len;
        if let Some(last) = self.buffer.get_mut(len / 8) {
            *last &= (1 << (len % 8)) - 1;
        }
    }

    /// The buffer from the last byte on, with room for `bytes` and the overrun of a copy.
    #[inline(always)]
    fn room(&mut self, bytes: usize) -> &mut [u8] {
        let needed = self.len / 8 + bytes + 2 * COPY_BYTES;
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
        let (start, word) = (self.len / 8, value << (self.len % 8));
        self.len += len as usize;
        match self.buffer.get_mut(start..start + 2 * COPY_BYTES) {
            Some(room) => store(word, room),
            None => self.grow_and_store(start, word),
        }
    }

    #[cold]
    fn grow_and_store(&mut self, start: usize, word: u64) {
        self.grow(start + 2 * COPY_BYTES);
        store(word, &mut self.buffer[start..]);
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
        debug_assert!(value <= below(WORD_BITS - 1), "a reader would refuse it");
        let len = width(value + 1) - 1;
        self.two(1 << len, len + 1, (value + 1) ^ (1 << len), len);
    }

    /// Writes a number of at most `max_width` bits, as its width and then its bits.
    #[inline(always)]
    pub fn sized(&mut self, value: u64, max_width: u32) {
        debug_assert!(width(value) <= max_width);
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
        debug_assert!(bytes.len() <= max_len);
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

    /// Fills the last byte first, so that the rest can be copied `COPY_BYTES` at a time.
    fn append_long(&mut self, source: &Self, start: usize, end: usize) {
        let (len, target_len) = (end - start, self.len + end - start);
        if len == 0 {
            return;
        }
        let head = 8 - self.len % 8;
        self.short(source.code_at(start, head).bits, head as u32);
        let (from, shift) = (&source.buffer[(start + head) / 8..], (start + head) % 8);
        let bytes = (len - head).div_ceil(8 * COPY_BYTES) * COPY_BYTES;
        let (low, high) = (
            from[..bytes].as_chunks::<COPY_BYTES>().0,
            from[1..=bytes].as_chunks::<COPY_BYTES>().0,
        );
        for (out, (low, high)) in
            self.room(bytes).as_chunks_mut::<COPY_BYTES>().0.iter_mut().zip(low.iter().zip(high))
        {
            let words: [u64; COPY_BYTES / 8] = std::array::from_fn(|word| {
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

    /// The bits as bytes, padded with zeros.
    #[inline]
    pub fn finish(&self) -> &[u8] {
        &self.buffer[..self.len.div_ceil(8)]
    }
}

/// Adds the low bits of `word` to the first byte, and overwrites the next seven with the rest.
#[inline(always)]
fn store(word: u64, bytes: &mut [u8]) {
    let word = word | u64::from(bytes[0]);
    bytes[..8].copy_from_slice(&word.to_le_bytes());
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

    /// Runs `read` on a copy of this reader. A call that is not inlined would otherwise force this
    /// reader out of registers.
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

    #[inline(always)]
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

    /// The input from the next byte boundary on.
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

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn bits_of(writer: &BitWriter) -> Vec<bool> {
        (0..writer.len()).map(|bit| writer.finish()[bit / 8] >> (bit % 8) & 1 == 1).collect()
    }

    fn noise(random: &mut Rng, len: usize) -> BitWriter {
        let mut out = BitWriter::default();
        (0..len).for_each(|_| _ = out.flag(random.bool()));
        out
    }

    #[test]
    fn bits_go_least_significant_first_and_are_padded_with_zeros() {
        let mut out = BitWriter::default();
        out.bits(0b101, 3);
        out.small(4);
        out.flag(true);
        assert_eq!(out.finish(), [0b0110_0101, 1]);
    }

    #[test]
    fn every_code_of_every_width_reads_back_at_every_offset() {
        let random = &mut Rng::with_seed(1);
        for (offset, len) in (0..8).flat_map(|offset| (0..=64).map(move |len| (offset, len))) {
            let (mut out, value) = (noise(random, offset), random.u64(..) & below(len));
            let bytes: Vec<_> = (0..len).map(|_| random.u8(..)).collect();
            out.bits(value, len);
            out.sized(value, 64);
            out.small(value >> 9);
            out.counted_bytes(&bytes, 64);

            let input = &mut BitReader::new(out.finish());
            input.skip(offset as u32).unwrap();
            assert_eq!(input.bits(len), Ok(value));
            assert_eq!(input.sized(64), Ok(value));
            assert_eq!(input.small(u64::MAX), Ok(value >> 9));
            let mut read = vec![0; input.byte_count(64).unwrap()];
            input.bytes(&mut read).unwrap();
            assert_eq!((read, input.finish()), (bytes, Ok(())));
        }
    }

    #[test]
    fn any_range_is_copied_exactly() {
        let random = &mut Rng::with_seed(2);
        let source = noise(random, 700);
        for len in 1..600 {
            let start = random.usize(..100);
            let mut appended = noise(random, len % 19);

            let expected =
                [&bits_of(&appended), &bits_of(&source)[start..start + len], &[true]].concat();
            appended.append(&source, start, start + len);
            appended.flag(true);
            assert_eq!(bits_of(&appended), expected);
        }
    }

    #[test]
    fn truncated_bits_leave_no_trace() {
        let mut out = BitWriter::default();
        out.bits(u64::MAX, 64);
        out.truncate(3);
        assert_eq!(out.finish(), [0b111]);
        out.flag(false);
        assert_eq!(out.finish(), [0b111]);
    }

    #[test]
    fn bad_input_gets_the_error_for_its_fault() {
        assert_eq!(BitReader::new(&[0xff]).bits(9), Err(PacketError::Truncated));
        assert_eq!(BitReader::new(&[0b0_1100]).small(3), Err(PacketError::OutOfBounds));
        assert_eq!(BitReader::new(&[0; 20]).small(u64::MAX), Err(PacketError::OutOfBounds));
        assert_eq!(BitReader::new(&[0]).finish(), Err(PacketError::TrailingBytes));

        let mut out = BitWriter::default();
        out.counted_bytes(&[0xff; 4], 10);
        assert_eq!(BitReader::new(out.finish()).text(10), Err(PacketError::InvalidValue));
        assert_eq!(BitReader::new(&out.finish()[..3]).byte_count(10), Err(PacketError::Truncated));
    }
}
