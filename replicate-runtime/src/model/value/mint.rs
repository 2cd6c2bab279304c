//! Modules for `#[rep(with = ...)]`, which replicate the types of any math library that converts to
//! and from [`mint`](https://docs.rs/mint)'s.
//!
//! The field takes the keys of an array of its components, and a quaternion those of a quaternion.
//! `mint`'s own vectors, points and quaternions are properties as they are.
//!
//! ```
//! use replicate_runtime::Replicated;
//! # mod math { pub type Vec3 = mint::Vector3<f32>; pub type Quat = mint::Quaternion<f32>; }
//!
//! #[derive(Replicated)]
//! struct Ship {
//!     #[rep(with = replicate_runtime::mint::vector3, position, precision = 0.01)]
//!     at: math::Vec3,
//!     #[rep(with = replicate_runtime::mint::quaternion, interpolate)]
//!     facing: math::Quat,
//! }
//! ```

use super::{PropertyType, Value};

macro_rules! through_mint {
    ($($module:ident: $kind:ident, $len:literal;)*) => {$(
        impl<S: PropertyType + Copy> Value for ::mint::$kind<S> {
            type Wire = [S; $len];

            const INTERIOR_MUTABILITY: bool = false;

            #[inline]
            fn to_wire(&self) -> Self::Wire {
                (*self).into()
            }

            #[inline]
            fn from_wire(parts: Self::Wire) -> Self {
                parts.into()
            }
        }

        #[doc = concat!("For a type that converts to and from a `mint::", stringify!($kind), "`.")]
        pub mod $module {
            use ::mint::$kind;

            /// Its numbers change only through a mutable borrow.
            pub const INTERIOR_MUTABILITY: bool = false;

            /// The value as it is compared and sent.
            #[inline]
            pub fn to_wire<T: Clone + Into<$kind<S>>, S>(value: &T) -> $kind<S> {
                value.clone().into()
            }

            /// Rebuilds the value.
            #[inline]
            pub fn from_wire<T: From<$kind<S>>, S>(wire: $kind<S>) -> T {
                wire.into()
            }
        }
    )*};
}

through_mint! {
    vector2: Vector2, 2;
    vector3: Vector3, 3;
    vector4: Vector4, 4;
    point2: Point2, 2;
    point3: Point3, 3;
    quaternion: Quaternion, 4;
}
