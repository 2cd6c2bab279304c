//! The types that a `body` field can have, and their places in a [`Body`].

use super::body::Body;
use super::sampling::Version;
use crate::model::value::Value;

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

#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be this part of a `body`",
    label = "not a type for this part",
    note = "a position or velocity is a `[f32; 2]` or `[f32; 3]`, a rotation an `f32` or `[f32; 4]`, and a spin an `f32` or `[f32; 3]`; a `glam` type or a `Value` can stand in for one"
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
        self.to_wire().put(body);
    }

    #[inline]
    fn take(body: &Body) -> Self {
        Self::from_wire(BodyPart::take(body))
    }
}
