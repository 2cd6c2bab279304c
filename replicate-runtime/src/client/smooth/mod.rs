//! Smooth motion on a client: the server's clock, interpolation and physics forecasts.
//!
//! Call [`Client::begin_frame`](crate::Client::begin_frame) once a frame, and then
//! [`Client::sample`](crate::Client::sample) for each object that is drawn. All of it reads the
//! versions that the client keeps as baselines for deltas, so receiving stores nothing more.

mod clock;
mod correction;
mod forecast;
mod losses;
mod pursuit;
mod rhythm;
mod settings;
mod time;
mod timeline;
mod track;
mod trips;

pub(crate) use clock::Clock;
pub use clock::ServerClock;
pub use correction::{Corrected, Correction};
pub use forecast::Forecast;
pub(crate) use losses::Losses;
pub use settings::Smoothing;
pub(crate) use timeline::Timeline;
pub(crate) use track::{Frame, Track, Tracks};
