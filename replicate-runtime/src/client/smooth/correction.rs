//! Bringing a body to its forecast.

use std::array::from_fn;

use crate::base::error::Error;
use crate::model::motion::{Body, Vector, add, turn_between, turned};

const MAX_GAIN: f64 = 1e6;

/// How a body is brought to its forecast. Each way is stable at any step length.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Correction {
    /// Moves and turns the body part of the way, and gives it the forecast's velocities. It
    /// follows most closely, and can push a body into another.
    Lerp {
        /// The error shrinks by a factor of e this many times a second.
        rate: f32,
    },
    /// Sets the velocities that close the error, and leaves the moving to the engine.
    Velocity {
        /// The error shrinks by a factor of e this many times a second.
        rate: f32,
    },
    /// Accelerates the body as a spring and a damper would, so it keeps some of a local push.
    Spring {
        /// The acceleration for each unit of error.
        stiffness: f32,
        /// The acceleration for each unit of error in velocity. Twice the root of `stiffness`
        /// is the least that does not overshoot.
        damping: f32,
    },
}

/// What [`Client::correct`](crate::Client::correct) did to a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Corrected {
    /// It applied the [`Correction`].
    Eased,
    /// It made the body equal to the forecast.
    Snapped,
}

impl Correction {
    pub(super) fn check(self) -> Result<(), Error> {
        let check = |name, gain: f32| Error::check_range(name, gain.into(), 0.0, MAX_GAIN);
        match self {
            Self::Lerp { rate } | Self::Velocity { rate } => check("a correction's `rate`", rate),
            Self::Spring { stiffness, damping } => {
                check("`stiffness`", stiffness).and(check("`damping`", damping))
            }
        }
    }

    pub(super) fn apply(self, body: &mut Body, target: &Body, seconds: f32) {
        if !seconds.is_normal() {
            return;
        }
        let offset = add(target.position, body.position, -1.0);
        let turn = turn_between(body.rotation, target.rotation);
        let share = |rate: f32| -(-rate * seconds).exp_m1();
        match self {
            Self::Lerp { rate } => {
                body.position = add(body.position, offset, share(rate));
                body.rotation = turned(body.rotation, turn, share(rate));
                (body.velocity, body.spin) = (target.velocity, target.spin);
            }
            Self::Velocity { rate } => {
                body.velocity = add(target.velocity, offset, share(rate) / seconds);
                body.spin = add(target.spin, turn, share(rate) / seconds);
            }
            Self::Spring { stiffness, damping } => {
                // An implicit Euler step, which cannot blow up.
                let resistance = 1.0 + seconds * (damping + seconds * stiffness);
                let pull = |own: Vector, wanted: Vector, error: Vector| {
                    from_fn(|axis| {
                        let relative = own[axis] - wanted[axis] + seconds * stiffness * error[axis];
                        wanted[axis] + relative / resistance
                    })
                };
                body.velocity = pull(body.velocity, target.velocity, offset);
                body.spin = pull(body.spin, target.spin, turn);
            }
        }
    }
}
