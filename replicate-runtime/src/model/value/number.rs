//! The wire form of booleans, characters, integers, floats and quaternions.
//!
//! An integer with a `range` is stored as its distance from the lower end. A float with a
//! `precision` is stored as a count of steps: see [`Quantizer`].

use std::f64::consts::FRAC_1_SQRT_2;

use super::capture::{Restore, Sink};
use super::{Bound, Wire};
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

/// Rounds a float to a whole number of steps of its field's `precision`. Steps count from zero, so
/// zero is always exact.
#[derive(Clone, Copy)]
pub(crate) struct Quantizer {
    steps_per_unit: f64,
    /// The first and last step, if the field has a `range`.
    steps: Option<(i64, i64)>,
}

impl Quantizer {
    /// The most steps on either side of zero that a field can hold.
    const REACH: f64 = (1u64 << 62) as f64;

    /// The quantizer of a field that has a `precision`.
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

    /// Whether a value takes two words.
    #[inline]
    pub fn is_wide(self) -> bool {
        self.span().is_none_or(|span| span > u32::MAX.into())
    }

    #[inline]
    fn first(self) -> i64 {
        self.steps.map_or(0, |(first, _)| first)
    }

    /// The nearest step. A half rounds away from zero.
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
                if let Some(quantizer) = Quantizer::of(spec) {
                    if !out.is_exact() {
                        return quantizer.capture(value, spec, out);
                    }
                    out.tolerate(0.5 / quantizer.steps_per_unit, <$bits>::BITS > 32);
                }
                let exact = ends.map_or(*self, |ends| clamp_float(value, ends, spec, out) as Self);
                out.number(exact.to_bits().into(), <$bits>::BITS > 32);
            }

            #[inline(always)]
            fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
                let value = match Quantizer::of(spec).filter(|_| !input.is_exact) {
                    // With a huge `precision`, a peer's count of steps can pass the type's range.
                    Some(quantizer) => (quantizer.load(input) as Self).clamp(Self::MIN, Self::MAX),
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

const IDENTITY: [f64; 4] = [0.0, 0.0, 0.0, 1.0];
/// How far from 1 a length may drift before normalizing it deserves a warning.
const LENGTH_TOLERANCE: f64 = 0.01;

/// The wire value of a quaternion component that is zero. Components run from 0 to twice this.
fn component_zero(bits: u32) -> f64 {
    f64::from((1u32 << (bits - 1)) - 1)
}

/// Writes a unit quaternion in "smallest three" form: the index of the largest component, then the
/// other three in `bits` bits each.
pub(super) fn capture_quaternion(
    quaternion: [f32; 4],
    bits: u32,
    spec: &Spec,
    out: &mut impl Sink,
) {
    if out.is_exact() {
        return quaternion.into_iter().for_each(|part| {
            out.tolerate(0.5 * FRAC_1_SQRT_2 / component_zero(bits), false);
            out.word(part.to_bits());
        });
    }
    let given = quaternion.map(f64::from);
    let length = given.iter().map(|part| part * part).sum::<f64>().sqrt();
    if !length.is_finite() {
        out.overflow(spec, Bound::Finite);
    } else if (length - 1.0).abs() > LENGTH_TOLERANCE {
        out.overflow(spec, Bound::UnitLength);
    }
    let unit = match length.is_normal() {
        true => given.map(|part| part / length),
        false => IDENTITY,
    };
    let larger = |a: usize, b: usize| if unit[b].abs() > unit[a].abs() { b } else { a };
    let largest = (1..4).fold(0, larger);
    out.word(largest as u32);
    // A quaternion and its negation are one rotation, so the dropped component is positive.
    let scale = component_zero(bits) / FRAC_1_SQRT_2.copysign(unit[largest]);
    for index in (0..4).filter(|&index| index != largest) {
        let step = unit[index] * scale + component_zero(bits) + 0.5;
        out.word(step.min(2.0 * component_zero(bits)) as u32);
    }
}

pub(super) fn load_quaternion(bits: u32, input: &mut Restore<'_>) -> [f32; 4] {
    if input.is_exact {
        return std::array::from_fn(|_| f32::from_bits(input.word()));
    }
    let largest = input.word() as usize;
    let mut parts = [0.0; 4];
    for index in (0..4).filter(|&index| index != largest) {
        parts[index] = (f64::from(input.word()) / component_zero(bits) - 1.0) * FRAC_1_SQRT_2;
    }
    let others: f64 = parts.iter().map(|part| part * part).sum();
    parts[largest] = (1.0 - others).max(0.0).sqrt();
    let length = others.max(1.0).sqrt();
    parts.map(|part| (part / length) as f32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::declare::Bounds;
    use crate::model::value::{Capture, Defaults, Names, Vocabulary};

    const PLAIN: Spec = Spec::new("Type", "field");

    fn ranged(min: f64, max: f64) -> Spec {
        Spec { range: Some(Bounds { float: (min, max), int: (min as i128, max as i128) }), ..PLAIN }
    }

    fn capture<T: Wire>(value: T, spec: &Spec) -> Capture {
        let defaults = Defaults { array_size: None, max_len: None, client_limit: 64 };
        let vocabulary = Vocabulary { defaults, types: [].into(), names: Names::default() };
        let mut capture = Capture::new(vocabulary);
        value.capture(spec, &mut capture);
        capture
    }

    /// The value as a peer would get it, and the bound that it passed.
    fn round_trip<T: Wire>(value: T, spec: &Spec) -> (T, Option<Bound>) {
        let capture = capture(value, spec);
        let mut input = Restore::new(capture.words(), &capture.vocabulary);
        let loaded = T::load(spec, &mut input);
        assert!(input.is_empty());
        (loaded, capture.overflows_of(0).next())
    }

    #[test]
    fn integers_without_a_range_keep_their_extremes() {
        let extremes = (i8::MIN, u32::MAX, i64::MIN, u128::MAX, i128::MIN);
        assert_eq!(round_trip(extremes, &PLAIN), (extremes, None));
    }

    #[test]
    fn a_ranged_integer_counts_from_the_lower_end_and_is_clamped() {
        let spec = ranged(-10.0, 10.0);
        assert_eq!(capture(-7_i32, &spec).words(), [3]);
        assert_eq!(round_trip(11_i32, &spec), (10, Some(Bound::Range(-10.0, 10.0))));
    }

    #[test]
    fn a_quantized_float_is_within_half_a_step_and_then_stable() {
        let mut rng = fastrand::Rng::with_seed(1);
        for spec in [PLAIN, ranged(-100.0, 100.0)] {
            let spec = Spec { precision: Some(0.01), ..spec };
            for _ in 0..500 {
                let value = rng.f64() * 200.0 - 100.0;
                let (loaded, bound) = round_trip(value, &spec);
                assert!((loaded - value).abs() <= 0.005 + 1e-12 && bound.is_none(), "{value}");
                assert_eq!(round_trip(loaded, &spec).0, loaded);
            }
        }
    }

    #[test]
    fn a_quantized_float_that_is_not_finite_is_replaced_and_reported() {
        let spec = Spec { precision: Some(0.5), ..ranged(-4.0, 4.0) };
        assert_eq!(round_trip(f32::NAN, &spec), (0.0, Some(Bound::Finite)));
        assert_eq!(round_trip(f32::NEG_INFINITY, &spec), (-4.0, Some(Bound::Finite)));
    }

    #[test]
    fn an_f32_at_the_end_of_its_range_is_not_an_overflow() {
        assert_eq!(round_trip(0.1_f32, &ranged(0.0, 0.1)), (0.1, None));
    }

    #[test]
    fn a_quaternion_keeps_its_rotation_whichever_component_is_largest() {
        let spec = Spec { quat_bits: Some(12), ..PLAIN };
        let mut quaternion = [-0.8_f32, 0.4, -0.4, 0.2];
        for _ in 0..4 {
            let (loaded, bound) = round_trip(quaternion, &spec);
            // The largest component comes back positive, so all four change sign.
            assert!(loaded.iter().zip(quaternion).all(|(a, b)| (a + b).abs() < 1e-3), "{loaded:?}");
            assert_eq!(bound, None);
            quaternion.rotate_right(1);
        }
        assert_eq!(
            round_trip([0.0_f32; 4], &spec),
            ([0.0, 0.0, 0.0, 1.0], Some(Bound::UnitLength))
        );
    }
}
