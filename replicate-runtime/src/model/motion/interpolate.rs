//! How two values of a type are blended.

use std::array::from_fn;

use super::body::slerp;
use crate::model::value::{Rotator, Value};

/// A type that a `#[rep(interpolate)]` field can have.
///
/// ```
/// use replicate_runtime::Replicated;
/// use replicate_runtime::smooth::Interpolate;
///
/// #[derive(Replicated)]
/// struct Size {
///     width: f32,
///     height: f32,
/// }
///
/// impl Interpolate for Size {
///     fn interpolate(&self, to: &Self, share: f32) -> Self {
///         Self {
///             width: self.width.interpolate(&to.width, share),
///             height: self.height.interpolate(&to.height, share),
///         }
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be interpolated",
    label = "nothing lies between two of its values",
    note = "`interpolate` applies to floats, `Rotator`, `glam`'s float vectors and quaternions, and arrays, tuples and options of these",
    note = "if the type is yours, move the key to its fields or implement `smooth::Interpolate` for it; if it is another crate's, `with = module` can convert it"
)]
pub trait Interpolate: Sized {
    /// The value that lies `share` of the way from this one to `to`. `share` is from 0 to 1, but
    /// as low as -1 to smooth the correction of a predicted object, so do not clamp it. It must not
    /// panic, since a peer can send any two values.
    fn interpolate(&self, to: &Self, share: f32) -> Self;
}

/// Angles, which turn the short way. The result can lie up to half a turn outside their range.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an angle",
    label = "not a float, or an array or option of floats",
    note = "write `interpolate` without a value, or change the type"
)]
pub trait Angles: Sized {
    fn arc(&self, to: &Self, share: f32, turn: f64) -> Self;

    fn degrees(&self, to: &Self, share: f32) -> Self {
        self.arc(to, share, 360.0)
    }

    fn radians(&self, to: &Self, share: f32) -> Self {
        self.arc(to, share, std::f64::consts::TAU)
    }
}

/// Quaternions, which are blended along the shortest arc.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be interpolated as a quaternion",
    label = "not a `[f32; 4]` or a `glam::Quat`, or an array or option of them",
    note = "give the quaternion a field of its own, or remove `interpolate`"
)]
pub trait Slerp: Sized {
    fn slerp(&self, to: &Self, share: f32) -> Self;
}

/// Adds `share` of `change`. Nothing lies between a number and an infinity or a NaN, so then the
/// earlier value holds.
fn step(from: f64, change: f64, share: f32) -> f64 {
    if change.is_finite() { from + change * f64::from(share) } else { from }
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Interpolate for $float {
            #[inline]
            fn interpolate(&self, to: &Self, share: f32) -> Self {
                step(f64::from(*self), f64::from(*to) - f64::from(*self), share) as Self
            }
        }

        #[diagnostic::do_not_recommend]
        impl Angles for $float {
            #[inline]
            fn arc(&self, to: &Self, share: f32, turn: f64) -> Self {
                let change = f64::from(*to) - f64::from(*self);
                step(f64::from(*self), change - turn * (change / turn).round(), share) as Self
            }
        }
    )*};
}

floats!(f32, f64);

/// An option that appears or goes keeps its earlier state until the later one's tick.
macro_rules! containers {
    ($name:ident::$method:ident($($argument:ident: $kind:ty),*)) => {
        #[diagnostic::do_not_recommend]
        impl<T: $name, const N: usize> $name for [T; N] {
            #[inline]
            fn $method(&self, to: &Self, $($argument: $kind),*) -> Self {
                from_fn(|index| self[index].$method(&to[index], $($argument),*))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: $name> $name for Option<T> {
            #[inline]
            fn $method(&self, to: &Self, $($argument: $kind),*) -> Self {
                let from = self.as_ref()?;
                Some(from.$method(to.as_ref().unwrap_or(from), $($argument),*))
            }
        }
    };
}

containers!(Interpolate::interpolate(share: f32));

containers!(Angles::arc(share: f32, turn: f64));

containers!(Slerp::slerp(share: f32));

macro_rules! tuples {
    ($(($($member:ident $index:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($member: Interpolate),*> Interpolate for ($($member,)*) {
            #[inline]
            fn interpolate(&self, to: &Self, share: f32) -> Self {
                ($(self.$index.interpolate(&to.$index, share),)*)
            }
        }
    )*};
}

tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

#[diagnostic::do_not_recommend]
impl Slerp for [f32; 4] {
    fn slerp(&self, to: &Self, share: f32) -> Self {
        slerp(*self, *to, share)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Value<Wire: Slerp>> Slerp for T {
    fn slerp(&self, to: &Self, share: f32) -> Self {
        Self::from_wire(self.__with_wire(|from| to.__with_wire(|to| from.slerp(to, share))))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Value<Wire: Angles>> Angles for T {
    fn arc(&self, to: &Self, share: f32, turn: f64) -> Self {
        Self::from_wire(self.__with_wire(|from| to.__with_wire(|to| from.arc(to, share, turn))))
    }
}

#[diagnostic::do_not_recommend]
impl Interpolate for Rotator {
    fn interpolate(&self, to: &Self, share: f32) -> Self {
        self.degrees(to, share)
    }
}

#[cfg(feature = "glam")]
mod vectors {
    use super::{Interpolate, Slerp};

    macro_rules! vectors {
        ($($vector:ident),*) => {$(
            #[diagnostic::do_not_recommend]
            impl Interpolate for glam::$vector {
                #[inline]
                fn interpolate(&self, to: &Self, share: f32) -> Self {
                    Self::from_array(self.to_array().interpolate(&to.to_array(), share))
                }
            }
        )*};
    }

    vectors!(Vec2, Vec3, Vec3A, Vec4, DVec2, DVec3, DVec4);

    #[diagnostic::do_not_recommend]
    impl Interpolate for glam::Quat {
        fn interpolate(&self, to: &Self, share: f32) -> Self {
            Slerp::slerp(self, to, share)
        }
    }

    #[diagnostic::do_not_recommend]
    impl Interpolate for glam::DQuat {
        fn interpolate(&self, to: &Self, share: f32) -> Self {
            // A quantized one is not quite a unit, and `glam` can be built to panic on that.
            let unit = |turn: &Self| glam::DVec4::from(*turn).try_normalize().map(Self::from_vec4);
            match (unit(self), unit(to)) {
                (Some(from), Some(to)) => Self::slerp(from, to, share.into()),
                _ => *self,
            }
        }
    }
}

#[cfg(feature = "mint")]
mod mint_types {
    use super::{Interpolate, Slerp};

    macro_rules! vectors {
        ($($vector:ident $len:literal),*) => {$(
            #[diagnostic::do_not_recommend]
            impl<S: Interpolate + Copy> Interpolate for mint::$vector<S> {
                #[inline]
                fn interpolate(&self, to: &Self, share: f32) -> Self {
                    let [from, to]: [[S; $len]; 2] = [(*self).into(), (*to).into()];
                    from.interpolate(&to, share).into()
                }
            }
        )*};
    }

    vectors!(Vector2 2, Vector3 3, Vector4 4, Point2 2, Point3 3);

    #[diagnostic::do_not_recommend]
    impl Interpolate for mint::Quaternion<f32> {
        fn interpolate(&self, to: &Self, share: f32) -> Self {
            self.slerp(to, share)
        }
    }
}
