//! Where a body is now, from where it last was.

use std::f32::consts::FRAC_PI_2;
use std::time::Duration;

use super::correction::{Corrected, Correction};
use crate::base::error::Error;
use crate::model::motion::{Body, Vector, add, dot, length, turn_between};

/// A body that rises or falls more slowly than gravity makes it in this many seconds is taken to
/// be held up by something. Otherwise one that lies or rolls on the ground would sink into it.
const SUPPORTED: f32 = 0.01;

/// How a physics body is forecast and corrected. The call that takes it checks it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Forecast {
    gravity: Vector,
    max_extrapolation: Duration,
    correction: Correction,
    snap_distance: f32,
    snap_angle: f32,
}

impl Default for Forecast {
    fn default() -> Self {
        Self {
            gravity: [0.0; 3],
            max_extrapolation: Duration::from_millis(500),
            correction: Correction::Velocity { rate: 10.0 },
            snap_distance: 4.0,
            snap_angle: FRAC_PI_2,
        }
    }
}

impl Forecast {
    /// The acceleration of a body that is rising or falling: none unless set.
    pub fn gravity(mut self, gravity: [f32; 3]) -> Self {
        self.gravity = gravity;
        self
    }

    /// How far past its newest update a body is forecast, the latency included, before it
    /// freezes: up to a minute, and half a second unless set.
    pub fn max_extrapolation(mut self, time: Duration) -> Self {
        self.max_extrapolation = time;
        self
    }

    /// How a body is brought to its forecast: by velocity, at a rate of 10, unless set.
    pub fn correction(mut self, correction: Correction) -> Self {
        self.correction = correction;
        self
    }

    /// A body that is further than this from its forecast snaps to it: from 0 to infinity, and 4
    /// unless set.
    pub fn snap_distance(mut self, distance: f32) -> Self {
        self.snap_distance = distance;
        self
    }

    /// Likewise for its rotation, in radians: a quarter turn unless set.
    pub fn snap_angle(mut self, radians: f32) -> Self {
        self.snap_angle = radians;
        self
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if !self.gravity.iter().all(|part| part.is_finite()) {
            return Err(Error::NotFinite);
        }
        let seconds = self.max_extrapolation.as_secs_f64();
        Error::check_range("`max_extrapolation` in seconds", seconds, 0.0, 60.0)?;
        Error::check_range("`snap_distance`", self.snap_distance.into(), 0.0, f64::INFINITY)?;
        Error::check_range("`snap_angle`", self.snap_angle.into(), 0.0, f64::INFINITY)?;
        self.correction.check()
    }

    /// For how many more seconds a body moves whose update is `age` seconds old, unless for none.
    pub(super) fn time_left(&self, age: f32) -> Option<f32> {
        Some(self.max_extrapolation.as_secs_f32() - age).filter(|&left| left > 0.0)
    }

    /// A body's state `age` and `ahead` seconds on, and the gravity that acts on it then. Only
    /// `age` counts towards the limit.
    pub(super) fn project(&self, body: &Body, age: f32, ahead: f32) -> (Body, Vector) {
        let pull = self.gravity;
        let is_supported = dot(body.velocity, pull).abs() < SUPPORTED * dot(pull, pull);
        let gravity = if is_supported { [0.0; 3] } else { pull };
        let limit = self.max_extrapolation.as_secs_f32();
        let moved = body.advanced((age.min(limit) + ahead).max(0.0), gravity);
        match age < limit {
            true => (moved, gravity),
            false => (Body { velocity: [0.0; 3], spin: [0.0; 3], ..moved }, [0.0; 3]),
        }
    }

    pub(super) fn steer(&self, body: &mut Body, target: &Body, seconds: f32) -> Corrected {
        let is_near = length(add(target.position, body.position, -1.0)) <= self.snap_distance
            && length(turn_between(body.rotation, target.rotation)) <= self.snap_angle;
        if is_near {
            self.correction.apply(body, target, seconds);
            if body.is_finite() {
                return Corrected::Eased;
            }
        }
        *body = *target;
        Corrected::Snapped
    }
}
