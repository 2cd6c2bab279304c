//! The game's settings for smoothing, and the arithmetic of forecasting and correcting a body.

use std::array::from_fn;
use std::f32::consts::FRAC_PI_2;
use std::time::Duration;

use crate::base::error::Error;
use crate::model::motion::{Body, Vector, add, dot, length, turn_between, turned};

/// A body that rises or falls more slowly than gravity makes it in this many seconds is taken to
/// be held up by something. Otherwise one that lies or rolls on the ground would sink into it.
const SUPPORTED: f32 = 0.01;
const MAX_GAIN: f64 = 1e6;

/// A client's settings for smoothing. [`Client::set_smoothing`](crate::Client::set_smoothing)
/// checks them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Smoothing {
    pub(super) margin: Duration,
    pub(super) max_delay: Duration,
    pub(super) forecast: Option<Forecast>,
}

impl Default for Smoothing {
    fn default() -> Self {
        Self {
            margin: Duration::from_millis(10),
            max_delay: Duration::from_secs(1),
            forecast: Some(Forecast::default()),
        }
    }
}

impl Smoothing {
    /// The delay that is added to what jitter and an object's update rate call for: up to a
    /// minute, and 10 ms unless set.
    pub fn margin(mut self, margin: Duration) -> Self {
        self.margin = margin;
        self
    }

    /// The most that a sample lags the arriving packets: up to a minute, and a second unless set.
    /// The server's [`history_ticks`](crate::ServerConfig::history_ticks) bound it too.
    pub fn max_delay(mut self, delay: Duration) -> Self {
        self.max_delay = delay;
        self
    }

    /// How the objects that replicate physics are forecast: by [`Forecast::default`] unless set.
    /// With `None` they are interpolated.
    pub fn forecast(mut self, forecast: Option<Forecast>) -> Self {
        self.forecast = forecast;
        self
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        Error::check_range("`margin` in seconds", self.margin.as_secs_f64(), 0.0, 60.0)?;
        Error::check_range("`max_delay` in seconds", self.max_delay.as_secs_f64(), 0.0, 60.0)?;
        self.forecast.as_ref().map_or(Ok(()), Forecast::check)
    }
}

/// How a physics body is forecast and corrected. The values are checked by the method of
/// [`Client`](crate::Client) that takes them.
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

    /// A body that is turned further than this from its forecast snaps to it: in radians, and a
    /// quarter turn unless set.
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

    /// For how many more seconds a body is forecast, if its update is `age` seconds old. `None` once
    /// the forecast has run out.
    pub(super) fn time_left(&self, age: f32) -> Option<f32> {
        Some(self.max_extrapolation.as_secs_f32() - age).filter(|&left| left > 0.0)
    }

    /// A body's state after `age + ahead` seconds, and the gravity that acts on it then. Only `age`
    /// counts towards `max_extrapolation`.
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

    /// Corrects `body` towards `target` for a step of `seconds`, or snaps it there if it is far off.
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
