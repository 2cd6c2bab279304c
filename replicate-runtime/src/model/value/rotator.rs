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
