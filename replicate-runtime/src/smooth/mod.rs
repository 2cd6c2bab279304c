//! Smooth motion on a client: the server's clock, interpolation and physics forecasts.
//!
//! Call [`Client::begin_frame`](crate::Client::begin_frame) once a frame, and then
//! [`Client::sample`](crate::Client::sample) for each object that is drawn. All of it reads the
//! versions that the client keeps as bases for deltas, so receiving stores nothing more.

mod body;
mod clock;
mod correction;
mod forecast;
mod interpolate;
mod marks;
mod parts;
mod rhythm;
mod sampling;
mod settings;
mod timeline;
mod track;
mod trips;

pub use body::Body;
pub use clock::ServerClock;
pub use correction::{Corrected, Correction};
pub use forecast::Forecast;
pub use interpolate::Interpolate;
pub use settings::Smoothing;

pub(crate) use clock::Clock;
pub(crate) use marks::Marks;
pub(crate) use sampling::Sampling;
pub(crate) use timeline::Timeline;
pub(crate) use track::{Frame, Track, Tracks};
pub(crate) use trips::Probe;

pub(crate) mod generated {
    pub use super::interpolate::{Angles, Slerp};
    pub use super::parts::{BodyPart, BodyReader, role};
    pub use super::sampling::{Sampling, Version};
}
