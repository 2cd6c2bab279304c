//! A rigid body's state, and the little algebra that it needs.

use std::array::from_fn;

use super::interpolate::Interpolate;

pub(crate) type Vector = [f32; 3];

type Quaternion = [f32; 4];

const IDENTITY: Quaternion = [0.0, 0.0, 0.0, 1.0];

/// A rigid body's state, in no engine's types. One in a plane lies at z = 0 and turns about z.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Body {
    /// Where it is.
    pub position: [f32; 3],
    /// A unit quaternion, as x, y, z and w.
    pub rotation: [f32; 4],
    /// In units per second.
    pub velocity: [f32; 3],
    /// The angular velocity about the world's axes, in radians per second.
    pub spin: [f32; 3],
}

impl Default for Body {
    fn default() -> Self {
        Self { position: [0.0; 3], rotation: IDENTITY, velocity: [0.0; 3], spin: [0.0; 3] }
    }
}

impl Body {
    /// A body in a plane. `angle` is in radians.
    pub fn planar(position: [f32; 2], angle: f32, velocity: [f32; 2], spin: f32) -> Self {
        Self {
            position: [position[0], position[1], 0.0],
            rotation: turned(IDENTITY, [0.0, 0.0, angle], 1.0),
            velocity: [velocity[0], velocity[1], 0.0],
            spin: [0.0, 0.0, spin],
        }
    }

    /// A planar body's rotation, from -π to π.
    pub fn angle(&self) -> f32 {
        turn_between(IDENTITY, self.rotation)[2]
    }

    /// Its state after falling freely for that long.
    pub(crate) fn advanced(&self, seconds: f32, gravity: Vector) -> Self {
        let mean_velocity = add(self.velocity, gravity, seconds / 2.0);
        Self {
            position: add(self.position, mean_velocity, seconds),
            rotation: turned(self.rotation, self.spin, seconds),
            velocity: add(self.velocity, gravity, seconds),
            spin: self.spin,
        }
    }

    pub(crate) fn is_finite(&self) -> bool {
        let vectors = [self.position, self.velocity, self.spin];
        vectors.as_flattened().iter().chain(&self.rotation).all(|part| part.is_finite())
    }
}

#[diagnostic::do_not_recommend]
impl Interpolate for Body {
    fn interpolate(&self, to: &Self, share: f32) -> Self {
        Self {
            position: self.position.interpolate(&to.position, share),
            rotation: slerp(self.rotation, to.rotation, share),
            velocity: self.velocity.interpolate(&to.velocity, share),
            spin: self.spin.interpolate(&to.spin, share),
        }
    }
}

/// `a + b * scale`.
pub(crate) fn add(a: Vector, b: Vector, scale: f32) -> Vector {
    from_fn(|axis| a[axis] + b[axis] * scale)
}

pub(crate) fn dot<const N: usize>(a: [f32; N], b: [f32; N]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub(crate) fn length<const N: usize>(vector: [f32; N]) -> f32 {
    dot(vector, vector).sqrt()
}

fn product([ax, ay, az, aw]: Quaternion, [bx, by, bz, bw]: Quaternion) -> Quaternion {
    [
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    ]
}

/// `rotation`, turned further by `turn * scale`: an axis of the world times an angle.
pub(crate) fn turned(rotation: Quaternion, turn: Vector, scale: f32) -> Quaternion {
    let angle = length(turn);
    if !angle.is_normal() {
        return rotation;
    }
    let (sin, cos) = (angle * scale / 2.0).sin_cos();
    let [x, y, z] = turn.map(|part| part / angle * sin);
    let result = product([x, y, z, cos], rotation);
    let size = length(result);
    if size.is_normal() { result.map(|part| part / size) } else { rotation }
}

/// The shortest turn from one rotation to another, as an axis of the world times an angle.
pub(crate) fn turn_between([x, y, z, w]: Quaternion, to: Quaternion) -> Vector {
    let [x, y, z, w] = product(to, [-x, -y, -z, w]);
    let sin = length([x, y, z]);
    if !sin.is_normal() {
        return [0.0; 3];
    }
    let angle = (2.0 * sin.atan2(w.abs())).copysign(w);
    [x, y, z].map(|part| part / sin * angle)
}

pub(crate) fn slerp(from: Quaternion, to: Quaternion, share: f32) -> Quaternion {
    turned(from, turn_between(from, to), share)
}
