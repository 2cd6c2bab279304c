//! Unit quaternions as the index of the largest component, then the other three.

use std::f64::consts::FRAC_1_SQRT_2;

use super::bound::Bound;
use super::restore::Restore;
use super::sink::Sink;
use crate::model::declare::Spec;

const IDENTITY: [f64; 4] = [0.0, 0.0, 0.0, 1.0];
/// How far from 1 a length may drift before normalizing it deserves a warning.
const LENGTH_TOLERANCE: f64 = 0.01;

/// The wire value of zero. Components run from 0 to twice this.
fn middle(bits: u32) -> f64 {
    f64::from((1u32 << (bits - 1)) - 1)
}

pub(super) fn capture(quaternion: [f32; 4], bits: u32, spec: &Spec, out: &mut impl Sink) {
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
    let scale = middle(bits) / FRAC_1_SQRT_2.copysign(unit[largest]);
    for index in (0..4).filter(|&index| index != largest) {
        let step = unit[index] * scale + middle(bits) + 0.5;
        out.word(step.min(2.0 * middle(bits)) as u32);
    }
}

pub(super) fn load(bits: u32, input: &mut Restore<'_>) -> [f32; 4] {
    let largest = input.word() as usize;
    let mut parts = [0.0; 4];
    for index in (0..4).filter(|&index| index != largest) {
        parts[index] = (f64::from(input.word()) / middle(bits) - 1.0) * FRAC_1_SQRT_2;
    }
    let others: f64 = parts.iter().map(|part| part * part).sum();
    parts[largest] = (1.0 - others).max(0.0).sqrt();
    let length = others.max(1.0).sqrt();
    parts.map(|part| (part / length) as f32)
}
