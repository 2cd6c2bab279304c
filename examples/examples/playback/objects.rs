//! The replicated types, as a game would declare them.

use replicate_runtime::prelude::*;

pub const POINT_PRECISION: f64 = 0.001;
pub const BODY_PRECISION: f64 = 0.01;
pub const QUAT_BITS: u32 = 18;

/// A type that a trace can drive. Its values are in the order of its kind's columns.
pub trait Object: Replicated + Default {
    fn from_values(values: &[f64]) -> Self;
    fn values(&self) -> Vec<f32>;
    fn position(&self) -> [f32; 3];
}

#[derive(Replicated, Default)]
pub struct Point {
    #[rep(interpolate, precision = POINT_PRECISION)]
    pub position: [f32; 3],
}

#[derive(Replicated, Default)]
pub struct Body {
    #[rep(interpolate, precision = BODY_PRECISION)]
    position: [f32; 3],
    #[rep(interpolate, quat_bits = QUAT_BITS)]
    rotation: [f32; 4],
    #[rep(precision = BODY_PRECISION)]
    velocity: [f32; 3],
    #[rep(precision = BODY_PRECISION)]
    spin: [f32; 3],
}

impl Object for Point {
    fn from_values(mut values: &[f64]) -> Self {
        Self { position: take(&mut values) }
    }

    fn values(&self) -> Vec<f32> {
        self.position.to_vec()
    }

    fn position(&self) -> [f32; 3] {
        self.position
    }
}

impl Object for Body {
    fn from_values(mut values: &[f64]) -> Self {
        Self {
            position: take(&mut values),
            rotation: take(&mut values),
            velocity: take(&mut values),
            spin: take(&mut values),
        }
    }

    fn values(&self) -> Vec<f32> {
        [&self.position[..], &self.rotation, &self.velocity, &self.spin].concat()
    }

    fn position(&self) -> [f32; 3] {
        self.position
    }
}

fn take<const N: usize>(values: &mut &[f64]) -> [f32; N] {
    let (first, rest) = values.split_at(N);
    *values = rest;
    std::array::from_fn(|index| first[index] as f32)
}
