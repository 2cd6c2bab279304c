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
mod losses;
mod marks;
mod parts;
mod pursuit;
mod rhythm;
mod sampling;
mod settings;
mod tick_meter;
mod time;
mod timeline;
mod timing;
mod track;
mod trips;
mod writer_clock;

pub use body::Body;
pub use clock::ServerClock;
pub use correction::{Corrected, Correction};
pub use forecast::Forecast;
pub use interpolate::Interpolate;
pub use settings::Smoothing;

pub(crate) use clock::Clock;
pub(crate) use losses::Losses;
pub(crate) use marks::{Marks, Rate};
pub(crate) use sampling::Sampling;
pub(crate) use tick_meter::TickMeter;
pub(crate) use time::Reading;
pub(crate) use timeline::Timeline;
pub(crate) use timing::Timing;
pub(crate) use track::{Frame, Track, Tracks};
pub(crate) use trips::Probe;
pub(crate) use writer_clock::{WriterClock, WriterTime};

pub(crate) mod generated {
    pub use super::interpolate::{Angles, Slerp};
    pub use super::parts::{BodyPart, BodyReader, role};
    pub use super::sampling::{Sampling, Version};
}
