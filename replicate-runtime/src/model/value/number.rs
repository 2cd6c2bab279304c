//! Booleans, characters, integers and floats.

use super::Wire;
use super::bound::Bound;
use super::restore::Restore;
use super::sink::Sink;
use crate::base::mask::below;
use crate::model::declare::{Shape, Spec};

// The methods are always inlined, so that each field's keys fold into constants.

impl Wire for bool {
    const SHAPE: Shape = Shape::Bool;

    #[inline(always)]
    fn capture(&self, _: &Spec, out: &mut impl Sink) {
        out.word(u32::from(*self));
    }

    #[inline]
    fn load(_: &Spec, input: &mut Restore<'_>) -> Self {
        input.word() != 0
    }
}

impl Wire for char {
    const SHAPE: Shape = Shape::Char;

    #[inline(always)]
    fn capture(&self, _: &Spec, out: &mut impl Sink) {
        out.word(u32::from(*self));
    }

    #[inline]
    fn load(_: &Spec, input: &mut Restore<'_>) -> Self {
        Self::from_u32(input.word()).unwrap_or(Self::REPLACEMENT_CHARACTER)
    }
}

/// The part of a field's `range` that an integer type of at most 64 bits can hold.
#[inline]
pub(crate) fn int_range(spec: &Spec, bits: u32, signed: bool) -> Option<(i128, i128)> {
    let (min, max) = spec.range?.int;
    let lowest = if signed { -(1 << (bits - 1)) } else { 0 };
    let highest = lowest + i128::from(below(bits));
    Some((min.clamp(lowest, highest), max.clamp(lowest, highest)))
}

#[inline]
fn clamp_int(value: i128, (min, max): (i128, i128), spec: &Spec, out: &mut impl Sink) -> i128 {
    if value < min || value > max {
        out.overflow(spec, Bound::Range(min as f64, max as f64));
    }
    value.max(min).min(max)
}

// `usize` and `isize` take 64 bits on every platform, and saturate where they are narrower.
macro_rules! integers {
    ($($int:ty as $sent:ty),*) => {$(
        impl Wire for $int {
            const SHAPE: Shape = Shape::Int { bits: <$sent>::BITS, signed: <$sent>::MIN != 0 };

            #[inline(always)]
            fn capture(&self, spec: &Spec, out: &mut impl Sink) {
                let (value, bits) = (*self as i128, <$sent>::BITS);
                let number = match int_range(spec, bits, <$sent>::MIN != 0) {
                    Some(range) => (clamp_int(value, range, spec, out) - range.0) as u64,
                    None => value as u64 & below(bits),
                };
                out.number(number, bits > 32);
            }

            #[inline(always)]
            fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
                let number = input.number(<$sent>::BITS > 32);
                let value = match int_range(spec, <$sent>::BITS, <$sent>::MIN != 0) {
                    Some((min, _)) => min + i128::from(number),
                    None => i128::from(number as $sent),
                };
                value.clamp(Self::MIN as i128, Self::MAX as i128) as Self
            }
        }
    )*};
}

integers!(u8 as u8, u16 as u16, u32 as u32, u64 as u64, usize as u64);

integers!(i8 as i8, i16 as i16, i32 as i32, i64 as i64, isize as i64);

macro_rules! double_integers {
    ($($int:ty),*) => {$(
        impl Wire for $int {
            const SHAPE: Shape = Shape::Int { bits: 128, signed: Self::MIN != 0 };

            fn capture(&self, spec: &Spec, out: &mut impl Sink) {
                let value = match spec.range {
                    Some(bounds) => {
                        let value = i128::try_from(*self).unwrap_or(i128::MAX);
                        clamp_int(value, bounds.int, spec, out) as Self
                    }
                    None => *self,
                };
                out.number(value as u64, true);
                out.number((value >> 64) as u64, true);
            }

            fn load(_: &Spec, input: &mut Restore<'_>) -> Self {
                let low = input.number(true);
                (u128::from(input.number(true)) << 64 | u128::from(low)) as Self
            }
        }
    )*};
}

double_integers!(u128, i128);

/// The multiples of a field's `precision` that it can hold. Zero is always on the grid.
#[derive(Clone, Copy)]
pub(crate) struct Quantizer {
    steps_per_unit: f64,
    /// The first and last step, if the field has a `range`.
    steps: Option<(i64, i64)>,
}

impl Quantizer {
    /// The steps either side of zero that a field can hold.
    const REACH: f64 = (1u64 << 62) as f64;

    #[inline]
    pub fn of(spec: &Spec) -> Option<Self> {
        let unbounded = Self { steps_per_unit: 1.0 / spec.precision?, steps: None };
        let ends = spec.range.map(|bounds| bounds.float);
        let steps = ends.map(|(min, max)| (unbounded.step(min), unbounded.step(max)));
        Some(Self { steps, ..unbounded })
    }

    /// The largest wire value, if the field has a `range`. Otherwise values are signed.
    #[inline]
    pub fn span(self) -> Option<u64> {
        self.steps.map(|(first, last)| last.abs_diff(first))
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        self.span().is_none_or(|span| span > u32::MAX.into())
    }

    #[inline]
    fn first(self) -> i64 {
        self.steps.map_or(0, |(first, _)| first)
    }

    #[inline]
    fn step(self, value: f64) -> i64 {
        let steps = (value * self.steps_per_unit).clamp(-Self::REACH, Self::REACH);
        // `round` is a library call on most targets.
        let whole = steps as i64;
        whole + (2.0 * (steps - whole as f64)) as i64
    }

    #[inline]
    fn capture(self, value: f64, spec: &Spec, out: &mut impl Sink) {
        let reach = Self::REACH / self.steps_per_unit;
        let (min, max) = spec.range.map_or((-reach, reach), |bounds| bounds.float);
        let value = clamp_float(value, (min.max(-reach), max.min(reach)), spec, out);
        let mut step = self.step(value);
        if let Some((first, last)) = self.steps {
            step = step.max(first).min(last);
        }
        out.number(step.wrapping_sub(self.first()) as u64, self.is_wide());
    }

    #[inline]
    fn load(self, input: &mut Restore<'_>) -> f64 {
        let step = (input.number(self.is_wide()) as i64).wrapping_add(self.first());
        step as f64 / self.steps_per_unit
    }
}

/// The nearest value in the range. A NaN counts as zero.
#[inline]
fn clamp_float(value: f64, (min, max): (f64, f64), spec: &Spec, out: &mut impl Sink) -> f64 {
    if (min..=max).contains(&value) {
        return value;
    }
    let bound = match value.is_finite() {
        true => Bound::Range(min, max),
        false => Bound::Finite,
    };
    out.overflow(spec, bound);
    let value = if value.is_nan() { 0.0 } else { value };
    value.max(min).min(max)
}

macro_rules! floats {
    ($($float:ty as $bits:ty),*) => {$(
        impl Wire for $float {
            const SHAPE: Shape = Shape::Float { bits: <$bits>::BITS };

            #[inline(always)]
            fn capture(&self, spec: &Spec, out: &mut impl Sink) {
                // The ends round as the field does, so that `0.1` is within `0.0..=0.1`.
                let round = |end: f64| f64::from(end as Self);
                let ends = spec.range.map(|bounds| bounds.float);
                let at_end = ends.and_then(|(min, max)| {
                    [min, max].into_iter().find(|&end| round(end) == f64::from(*self))
                });
                let value = at_end.unwrap_or(f64::from(*self));
                if let Some(grid) = Quantizer::of(spec) {
                    return grid.capture(value, spec, out);
                }
                let exact = ends.map_or(*self, |ends| clamp_float(value, ends, spec, out) as Self);
                out.number(exact.to_bits().into(), <$bits>::BITS > 32);
            }

            #[inline(always)]
            fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
                let value = match Quantizer::of(spec) {
                    // With a huge `precision`, a peer's count of steps can pass the type's range.
                    Some(grid) => (grid.load(input) as Self).clamp(Self::MIN, Self::MAX),
                    None => Self::from_bits(input.number(<$bits>::BITS > 32) as $bits),
                };
                match spec.range.map(|bounds| bounds.float) {
                    Some((min, _)) if value < min as Self || value.is_nan() => min as Self,
                    Some((_, max)) if value > max as Self => max as Self,
                    _ => value,
                }
            }
        }
    )*};
}

floats!(f32 as u32, f64 as u64);
