//! The value columns of each kind of trace, and how closely a copy must keep them.

use std::f64::consts::FRAC_1_SQRT_2;

use crate::objects::{BODY_PRECISION, POINT_PRECISION, QUAT_BITS};

const F32_EPSILON: f64 = f32::EPSILON as f64;
const QUAT_STEP: f64 = FRAC_1_SQRT_2 / ((1u32 << (QUAT_BITS - 1)) - 1) as f64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Point,
    Body,
}

/// The columns of one property.
#[derive(Debug)]
pub struct Group {
    pub name: &'static str,
    pub columns: &'static [&'static str],
    pub step: f64,
    pub is_quaternion: bool,
}

/// How far one column of a copy is from the trace.
pub struct Deviation {
    pub error: f64,
    pub allowed: f64,
}

const POINT: &[Group] = &[Group::vector("position", &["x", "y", "z"], POINT_PRECISION)];
const BODY: &[Group] = &[
    Group::vector("position", &["x", "y", "z"], BODY_PRECISION),
    Group {
        name: "rotation",
        columns: &["qx", "qy", "qz", "qw"],
        step: QUAT_STEP,
        is_quaternion: true,
    },
    Group::vector("velocity", &["vx", "vy", "vz"], BODY_PRECISION),
    Group::vector("spin", &["wx", "wy", "wz"], BODY_PRECISION),
];

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Point => "point",
            Self::Body => "body",
        }
    }

    pub fn default_hz(self) -> u32 {
        match self {
            Self::Point => 25,
            Self::Body => 30,
        }
    }

    pub fn groups(self) -> &'static [Group] {
        match self {
            Self::Point => POINT,
            Self::Body => BODY,
        }
    }

    pub fn columns(self) -> impl Iterator<Item = (&'static str, &'static Group)> {
        let groups = self.groups().iter();
        groups.flat_map(|group| group.columns.iter().map(move |&column| (column, group)))
    }

    /// Cuts a row's values into those of each group.
    pub fn split<V>(self, mut values: &[V]) -> impl Iterator<Item = (&'static Group, &[V])> {
        self.groups().iter().map(move |group| {
            let (own, rest) = values.split_at(group.columns.len());
            values = rest;
            (group, own)
        })
    }
}

impl Group {
    const fn vector(name: &'static str, columns: &'static [&'static str], step: f64) -> Self {
        Self { name, columns, step, is_quaternion: false }
    }

    /// The magnitude from which neighbouring `f32` values are more than a step apart.
    pub fn limit(&self) -> f64 {
        2.0 * (self.step / F32_EPSILON).log2().floor().exp2()
    }

    pub fn deviations(&self, recorded: &[f64], copy: &[f32]) -> Vec<Deviation> {
        let pairs = recorded.iter().zip(copy).map(|(&a, &b)| (a, f64::from(b)));
        if !self.is_quaternion {
            let deviation = |(recorded, copy): (f64, f64)| Deviation {
                error: (copy - recorded).abs(),
                // A value is rounded to `f32` on the server and again on the client.
                allowed: self.step / 2.0 + (recorded.abs() + self.step) * F32_EPSILON,
            };
            return pairs.map(deviation).collect();
        }
        // A quaternion is sent normalized, and its negation is the same rotation.
        let length = recorded.iter().map(|part| part * part).sum::<f64>().sqrt();
        let scale = length.copysign(pairs.clone().map(|(a, b)| a * b).sum());
        let largest = recorded.iter().map(|part| part.abs()).fold(0.0, f64::max);
        let deviation = |(recorded, copy): (f64, f64)| {
            // The largest component is rebuilt from the other three, and takes on their errors.
            let is_rebuilt = recorded.abs() >= largest * (1.0 - F32_EPSILON);
            let half_steps = if is_rebuilt { 3.0 } else { 1.0 };
            Deviation {
                error: (copy - recorded / scale).abs(),
                allowed: half_steps * self.step / 2.0 + 2.0 * F32_EPSILON,
            }
        };
        pairs.map(deviation).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(group: &Group, recorded: &[f64], copy: &[f32]) -> bool {
        let deviations = group.deviations(recorded, copy);
        deviations.iter().all(|one| one.error <= one.allowed)
    }

    #[test]
    fn a_vector_may_be_half_a_step_off() {
        assert!(accepts(&POINT[0], &[1.0005, 0.0, 0.0], &[1.001, 0.0, 0.0]));
        assert!(!accepts(&POINT[0], &[1.00049, 0.0, 0.0], &[1.001, 0.0, 0.0]));
    }

    #[test]
    fn a_quaternion_may_be_negated_but_only_whole() {
        let (rotation, recorded) = (&BODY[1], [0.0, 0.6, 0.0, -0.8]);
        assert!(accepts(rotation, &recorded, &[0.0, -0.6, 0.0, 0.8]));
        assert!(!accepts(rotation, &recorded, &[0.0, 0.6, 0.0, 0.8]));
        assert!(!accepts(rotation, &recorded, &[4e-6, 0.6, 0.0, -0.8]));
    }
}
