//! A rigid body's state, the little algebra that it needs, and the types that a `body` field can
//! have.

use std::array::from_fn;

use super::interpolate::Interpolate;
use super::sampling::Version;
use crate::model::value::Value;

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

/// Builds the body that a version's `body` fields describe, unless one is withheld.
#[doc(hidden)]
pub type BodyReader = fn(&Version<'_>) -> Option<Body>;

/// The values of the `body` key.
#[doc(hidden)]
pub mod role {
    pub struct Position;
    pub struct Rotation;
    pub struct Velocity;
    pub struct Spin;
}

/// A type that a `body` field of this [`role`] can have. It converts to and from its part of a
/// [`Body`].
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be this part of a `body`",
    label = "not a type for this part",
    note = "a position or velocity is a `[f32; 2]` or `[f32; 3]`, a rotation an `f32` or `[f32; 4]`, and a spin an `f32` or `[f32; 3]`; a `glam` type can stand in for one, and `with = module` can convert any other type"
)]
pub trait BodyPart<Role>: Sized {
    fn put(&self, body: &mut Body);

    fn take(body: &Body) -> Self;
}

macro_rules! parts {
    ($($role:ident.$member:ident: $kind:ty, |$value:pat_param| $put:expr, |$body:ident| $take:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl BodyPart<role::$role> for $kind {
            #[inline]
            fn put(&self, body: &mut Body) {
                let $value = *self;
                body.$member = $put;
            }

            #[inline]
            fn take($body: &Body) -> Self {
                $take
            }
        }
    )*};
}

parts! {
    Position.position: [f32; 3], |all| all, |body| body.position;
    Position.position: [f32; 2], |[x, y]| [x, y, 0.0], |body| [body.position[0], body.position[1]];
    Velocity.velocity: [f32; 3], |all| all, |body| body.velocity;
    Velocity.velocity: [f32; 2], |[x, y]| [x, y, 0.0], |body| [body.velocity[0], body.velocity[1]];
    Rotation.rotation: [f32; 4], |all| all, |body| body.rotation;
    Rotation.rotation: f32, |z| Body::planar([0.0; 2], z, [0.0; 2], 0.0).rotation, |body| body.angle();
    Spin.spin: [f32; 3], |all| all, |body| body.spin;
    Spin.spin: f32, |z| [0.0, 0.0, z], |body| body.spin[2];
}

#[diagnostic::do_not_recommend]
impl<Role, T: Value<Wire: BodyPart<Role>>> BodyPart<Role> for T {
    #[inline]
    fn put(&self, body: &mut Body) {
        self.__with_wire(|wire| wire.put(body));
    }

    #[inline]
    fn take(body: &Body) -> Self {
        Self::from_wire(BodyPart::take(body))
    }
}

/// Blends two values of a `body` field.
#[doc(hidden)]
#[inline]
pub fn blend_part<Role, V: BodyPart<Role>>(from: &V, to: &V, share: f32) -> V {
    let mut ends = [Body::default(); 2];
    from.put(&mut ends[0]);
    to.put(&mut ends[1]);
    V::take(&ends[0].interpolate(&ends[1], share))
}
