//! Where an object is, and the defaults that decide who gets it and how often.

use crate::base::error::Error;
use crate::model::value::Value;

/// Whether an object is expected to rest.
///
/// An object *sleeps* on a connection once it is dormant for it and the client has acknowledged
/// all of it. Distance then no longer removes its copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dormancy {
    /// Not dormant now.
    #[default]
    Awake,
    /// Not meant to be dormant. It behaves as `Awake` does, since nothing but the game makes an
    /// object dormant.
    Never,
    /// Dormant for every connection.
    DormantAll,
    /// Dormant for the connections that the game chooses.
    DormantPartial,
}

/// A type's attributes for relevancy, dormancy and priority.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub always_relevant: bool,
    pub owner_only: bool,
    pub use_owner_relevancy: bool,
    pub keep_when_irrelevant: bool,
    pub cull_distance: f32,
    pub priority: f32,
    pub update_hz: Option<f32>,
    pub dormancy: Dormancy,
    /// The index of the `position` property.
    pub position: Option<usize>,
}

#[doc(hidden)]
impl Placement {
    pub const DEFAULT: Self = Self {
        always_relevant: false,
        owner_only: false,
        use_owner_relevancy: false,
        keep_when_irrelevant: false,
        cull_distance: 150.0,
        priority: 1.0,
        update_hz: None,
        dormancy: Dormancy::Awake,
        position: None,
    };
    /// The lowest and highest `update_hz`.
    pub const UPDATE_HZ: (f32, f32) = (0.001, 1000.0);

    pub(crate) fn check_priority(priority: f32) -> Result<(), Error> {
        let (min, max) = (f32::MIN_POSITIVE.into(), f32::MAX.into());
        Error::check_range("the priority", priority.into(), min, max)
    }

    pub(crate) fn check_update_hz(hertz: f32) -> Result<(), Error> {
        let (min, max) = Self::UPDATE_HZ;
        Error::check_range("`update_hz`", hertz.into(), min.into(), max.into())
    }
}

/// A type that can be an object's `position`. One of two coordinates lies at z = 0.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a `position`",
    label = "not a place",
    note = "use an array of two or three floats or integers, a `glam` vector, or a `Value` that stands in for one"
)]
pub trait Place {
    fn place(&self) -> [f64; 3];
}

macro_rules! places {
    ($($coordinate:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Place for [$coordinate; 3] {
            #[inline]
            fn place(&self) -> [f64; 3] {
                self.map(|coordinate| coordinate as f64)
            }
        }

        #[diagnostic::do_not_recommend]
        impl Place for [$coordinate; 2] {
            #[inline]
            fn place(&self) -> [f64; 3] {
                [self[0] as f64, self[1] as f64, 0.0]
            }
        }
    )*};
}

places!(f32, f64, i8, i16, i32, i64, u8, u16, u32, u64);

#[diagnostic::do_not_recommend]
impl<T: Value<Wire: Place>> Place for T {
    #[inline]
    fn place(&self) -> [f64; 3] {
        self.to_wire().place()
    }
}
