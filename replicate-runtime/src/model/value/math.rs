//! Math types that replicate as arrays: [`Rotator`], and `glam`'s vectors and quaternions.

use super::Value;

/// An orientation as three angles, in degrees.
///
/// It replicates as a vector does: exactly, unless its field has a `precision`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rotator {
    /// Up and down.
    pub pitch: f32,
    /// Left and right.
    pub yaw: f32,
    /// About the forward axis.
    pub roll: f32,
}

impl Rotator {
    /// A rotator of these angles.
    pub const fn new(pitch: f32, yaw: f32, roll: f32) -> Self {
        Self { pitch, yaw, roll }
    }
}

impl Value for Rotator {
    type Wire = [f32; 3];

    const INTERIOR_MUTABILITY: bool = false;

    #[inline]
    fn to_wire(&self) -> [f32; 3] {
        [self.pitch, self.yaw, self.roll]
    }

    #[inline]
    fn from_wire([pitch, yaw, roll]: [f32; 3]) -> Self {
        Self { pitch, yaw, roll }
    }
}

#[cfg(feature = "glam")]
macro_rules! as_arrays {
    ($($item:ty: $($vector:ident $len:literal),*;)*) => {$($(
        impl Value for glam::$vector {
            type Wire = [$item; $len];

            const INTERIOR_MUTABILITY: bool = false;

            #[inline]
            fn to_wire(&self) -> Self::Wire {
                self.to_array()
            }

            #[inline]
            fn from_wire(parts: Self::Wire) -> Self {
                Self::from_array(parts)
            }
        }
    )*)*};
}

#[cfg(feature = "glam")]
as_arrays! {
    f32: Vec2 2, Vec3 3, Vec3A 3, Vec4 4, Quat 4;
    f64: DVec2 2, DVec3 3, DVec4 4, DQuat 4;
    i8: I8Vec2 2, I8Vec3 3, I8Vec4 4;
    u8: U8Vec2 2, U8Vec3 3, U8Vec4 4;
    i16: I16Vec2 2, I16Vec3 3, I16Vec4 4;
    u16: U16Vec2 2, U16Vec3 3, U16Vec4 4;
    i32: IVec2 2, IVec3 3, IVec4 4;
    u32: UVec2 2, UVec3 3, UVec4 4;
    i64: I64Vec2 2, I64Vec3 3, I64Vec4 4;
    u64: U64Vec2 2, U64Vec3 3, U64Vec4 4;
}
