//! Numbers, whole or as a difference from what two baselines predict.
//!
//! A difference is its width and then its bits. The width is coded against the size of the
//! predicted step, which both sides know from the baselines alone, so every connection that has
//! those baselines can share the bits. All arithmetic is on integers, so every platform agrees.

use super::bits::{BitReader, BitWriter, Code, WORD_BITS, at_most, unzigzag, width, zigzag};
use crate::base::error::PacketError;
use crate::base::mask::below;
use crate::model::layout::{Meaning, Number};

/// How far to extrapolate: the time from an update's baseline to the update, in 256ths of the time
/// between its two baselines.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lead(i64);

impl Lead {
    /// Both arguments are in ticks, and no longer than the history.
    #[inline]
    pub fn new(past_baseline: u64, between_baselines: u64) -> Self {
        Self(
            ((past_baseline as u32) << 8).checked_div(between_baselines as u32).unwrap_or(0).into(),
        )
    }
}

// A symbol below `UNCHANGED` gives the width of the difference: it is `WIDER`, plus how many bits
// narrower the difference is than the predicted step. After `ESCAPE`, the width is written out.
const WIDER: u32 = 5;
const UNCHANGED: usize = 16;
const ESCAPE: usize = 17;
/// The length of each symbol's code, fitted to an even mix of vehicles, crowds and exact floats.
const CODE_LENS: [u32; 18] = [7, 6, 6, 5, 4, 3, 3, 3, 3, 3, 4, 4, 5, 6, 6, 7, 5, 6];
const MAX_CODE_LEN: u32 = 7;
/// A difference up to this wide fits in one word together with its symbol's code.
const SHORT_ERROR_BITS: u32 = WORD_BITS - MAX_CODE_LEN;
/// Each symbol's canonical prefix code, and a table from the next bits of input to their symbol.
const CODES: ([u8; 18], [u8; 1 << MAX_CODE_LEN]) = {
    let (mut codes, mut symbols) = ([0; 18], [0; 1 << MAX_CODE_LEN]);
    let (mut next, mut len) = (0u32, 1);
    while len <= MAX_CODE_LEN {
        next <<= 1;
        let mut symbol = 0;
        while symbol < CODE_LENS.len() {
            if CODE_LENS[symbol] == len {
                let mut bits = (next.reverse_bits() >> (32 - len)) as usize;
                codes[symbol] = bits as u8;
                while bits < symbols.len() {
                    symbols[bits] = symbol as u8;
                    bits += 1 << len;
                }
                next += 1;
            }
            symbol += 1;
        }
        len += 1;
    }
    assert!(next == 1 << MAX_CODE_LEN, "the code lengths must make a complete code");
    (codes, symbols)
};

impl Number {
    /// Reads the low bits of `value` as two's complement.
    #[inline]
    fn signed(&self, value: u64) -> i64 {
        let spare = 64 - self.bits;
        (value << spare) as i64 >> spare
    }

    /// The predicted change from `baseline`, and its width.
    #[inline]
    fn step(&self, baseline: u64, older: u64, lead: Lead) -> (u64, u32) {
        let step = self.signed(baseline.wrapping_sub(older)).wrapping_mul(lead.0) >> 8;
        (step as u64, width(zigzag(step)).min(self.bits))
    }

    #[inline]
    fn checked(&self, value: u64) -> Result<u64, PacketError> {
        if self.meaning == Meaning::Char && char::from_u32(value as u32).is_none() {
            return Err(PacketError::InvalidValue);
        }
        at_most(value, self.max)
    }

    #[inline(always)]
    pub(super) fn write(&self, value: u64, out: &mut BitWriter) {
        match self.meaning {
            _ if self.bits <= Self::NARROW_BITS => out.bits(value, self.bits),
            Meaning::Ranged | Meaning::Discrete => out.bits(value, self.bits),
            Meaning::Unsigned | Meaning::Char => out.sized(value, self.bits),
            Meaning::Signed => out.sized(zigzag(self.signed(value)), self.bits),
            Meaning::Float | Meaning::Name => {
                out.two((value != 0).into(), 1, value, if value == 0 { 0 } else { self.bits });
            }
            Meaning::Object => {
                out.small(value >> 32);
                out.sized(value & below(32), 32);
            }
        }
    }

    #[inline(always)]
    pub(super) fn read(&self, input: &mut BitReader<'_>) -> Result<u64, PacketError> {
        self.checked(match self.meaning {
            _ if self.bits <= Self::NARROW_BITS => input.bits(self.bits)?,
            Meaning::Ranged | Meaning::Discrete => input.bits(self.bits)?,
            Meaning::Unsigned | Meaning::Char => input.sized(self.bits)?,
            Meaning::Signed => unzigzag(input.sized(self.bits)?) as u64 & below(self.bits),
            Meaning::Float | Meaning::Name if input.flag()? => input.bits(self.bits)?,
            Meaning::Float | Meaning::Name => 0,
            Meaning::Object => input.small(below(32))? << 32 | input.sized(32)?,
        })
    }

    #[inline(always)]
    pub(super) fn write_change(
        &self,
        [new, baseline, older]: [u64; 3],
        lead: Lead,
        out: &mut BitWriter,
    ) {
        match self.change_code([new, baseline, older], lead) {
            Some([head, rest]) => out.two(head.bits, head.len, rest.bits, rest.len),
            None => {
                out.flag(true);
                self.write(new, out);
            }
        }
    }

    /// Codes a change as a head of at most 14 bits, and the bits that follow it. Returns `None` for
    /// a changed number that is neither a quantity nor narrow, which is coded as a set flag and its
    /// whole value.
    #[inline(always)]
    fn change_code(&self, [new, baseline, older]: [u64; 3], lead: Lead) -> Option<[Code; 2]> {
        if baseline == older || !self.quantity {
            let flag = Code { bits: u64::from(new != baseline), len: 1 };
            return match self.quantity {
                _ if new == baseline || self.max <= 1 => Some([flag, Code::default()]),
                true => {
                    let change = zigzag(self.signed(new.wrapping_sub(baseline)));
                    let (rest, len) = (Code::below_top_bit(change), width((self.bits - 1).into()));
                    Some([flag.and(Code { bits: rest.len.into(), len }), rest])
                }
                false => (self.bits <= Self::NARROW_BITS)
                    .then_some([flag, Code { bits: new, len: self.bits }]),
            };
        }
        let symbol_code =
            |symbol: usize| Code { bits: CODES.0[symbol].into(), len: CODE_LENS[symbol] };
        if new == baseline {
            return Some([symbol_code(UNCHANGED), Code::default()]);
        }
        let (step, step_width) = self.step(baseline, older, lead);
        let error = zigzag(self.signed(new.wrapping_sub(baseline).wrapping_sub(step)));
        let rest = Code::below_top_bit(error);
        let error_width = rest.len + u32::from(error != 0);
        Some(match (step_width + WIDER).wrapping_sub(error_width) as usize {
            symbol @ ..UNCHANGED => [symbol_code(symbol), rest],
            _ => {
                let size = Code { bits: error_width.into(), len: width(self.bits.into()) };
                [symbol_code(ESCAPE).and(size), rest]
            }
        })
    }

    /// Reads what `write_change` wrote. The common codes need only one load from the input.
    #[inline(always)]
    pub(super) fn read_change(
        &self,
        [baseline, older]: [u64; 2],
        lead: Lead,
        input: &mut BitReader<'_>,
    ) -> Result<u64, PacketError> {
        let word = input.peek();
        if baseline == older || !self.quantity {
            input.skip(1)?;
            return match word & 1 {
                0 => Ok(baseline),
                _ => input.lend(|input| self.read_new(baseline, input)),
            };
        }
        let (step, step_width) = self.step(baseline, older, lead);
        let symbol = usize::from(CODES.1[(word & below(MAX_CODE_LEN)) as usize]);
        let (code_len, error_width) =
            (CODE_LENS[symbol], (step_width + WIDER).wrapping_sub(symbol as u32));
        let error = if symbol < UNCHANGED && error_width <= self.bits.min(SHORT_ERROR_BITS) {
            let top_bit = (1_u64 << error_width) >> 1;
            input.skip(code_len + error_width.saturating_sub(1))?;
            top_bit | word >> code_len & top_bit.saturating_sub(1)
        } else {
            input.skip(code_len)?;
            match symbol {
                UNCHANGED => return Ok(baseline),
                ESCAPE => input.lend(|input| input.sized(self.bits))?,
                _ => {
                    let error_width = at_most(error_width.into(), self.bits.into())? as u32;
                    input.lend(|input| input.below_top_bit(error_width))?
                }
            }
        };
        self.offset(baseline.wrapping_add(step), error)
    }

    /// Reads a value that differs from `baseline`, with nothing to predict it from.
    fn read_new(&self, baseline: u64, input: &mut BitReader<'_>) -> Result<u64, PacketError> {
        if self.quantity {
            let change_width = input.bits(width((self.bits - 1).into()))? + 1;
            let change = input.below_top_bit(at_most(change_width, self.bits.into())? as u32)?;
            self.offset(baseline, change)
        } else if self.max > 1 {
            self.read(input)
        } else {
            self.checked(baseline ^ 1)
        }
    }

    #[inline]
    fn offset(&self, from: u64, zigzagged: u64) -> Result<u64, PacketError> {
        let spare = 64 - self.bits;
        at_most(from.wrapping_add(unzigzag(zigzagged) as u64) << spare >> spare, self.max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that a change reads back, and returns its length in bits.
    fn change_bits(number: &Number, [new, baseline, older]: [u64; 3], lead: Lead) -> usize {
        let mut out = BitWriter::default();
        number.write_change([new, baseline, older], lead, &mut out);
        let input = &mut BitReader::new(out.finish());
        assert_eq!(number.read_change([baseline, older], lead, input), Ok(new));
        assert_eq!(input.remaining(), out.finish().len() * 8 - out.len());
        out.len()
    }

    #[test]
    fn numbers_read_back_whole_and_as_changes() {
        use Meaning::{Discrete, Float, Ranged, Signed, Unsigned};
        let mut random = fastrand::Rng::with_seed(1);
        let kinds = [
            (Discrete, 1),
            (Discrete, 999),
            (Ranged, 70_000),
            (Unsigned, 255),
            (Unsigned, u64::MAX),
            (Signed, below(16)),
            (Signed, u64::MAX),
            (Float, below(32)),
        ];
        for (meaning, max) in kinds {
            let number = Number::up_to(meaning, max, max > below(32));
            for _ in 0..1000 {
                let values = [(); 3].map(|()| (random.u64(..) >> random.u32(..64)).min(max));
                change_bits(&number, values, Lead::new(random.u64(1..32), random.u64(..32)));

                let mut out = BitWriter::default();
                number.write(values[0], &mut out);
                assert_eq!(number.read(&mut BitReader::new(out.finish())), Ok(values[0]));
            }
        }
    }

    #[test]
    fn rest_takes_one_bit_and_steady_motion_less_than_a_turn() {
        let bits = |values| change_bits(&Number::WHOLE_WORD, values, Lead::new(2, 1));
        assert_eq!(bits([5000, 5000, 5000]), 1);
        assert!(bits([5300, 5100, 5000]) < 8);
        assert!(bits([4900, 5100, 5000]) > 8);
    }

    #[test]
    fn a_value_past_the_maximum_is_refused_whole_and_as_a_change() {
        let [wide, narrow] = [1023, 1000].map(|max| Number::up_to(Meaning::Ranged, max, false));
        let (mut out, lead) = (BitWriter::default(), Lead::default());
        wide.write(1001, &mut out);
        wide.write_change([1001, 990, 990], lead, &mut out);
        let input = &mut BitReader::new(out.finish());
        assert_eq!(narrow.read(input), Err(PacketError::OutOfBounds));
        assert_eq!(narrow.read_change([990, 990], lead, input), Err(PacketError::OutOfBounds));
    }
}
