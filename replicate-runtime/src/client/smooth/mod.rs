//! Smooth motion on a client: the server's clock, interpolation and physics forecasts.
//!
//! | File | Answers |
//! |---|---|
//! | `clock` | Which tick's packet is arriving now, and what time is it on the server? |
//! | `losses` | How many updates in a row may the link lose? |
//! | `gaps` | How long will it be until one object's next update? |
//! | `track` | How far in the past is a copy drawn, and between which versions? |
//! | `extrapolation` | Where is a physics body now? |
//!
//! All of it reads the versions that the client already keeps as baselines for deltas (`timeline`),
//! so receiving stores nothing more. A copy's render tick never goes back.
//!
//! `session` feeds the clock and the losses, and `replica::drawing` owns the tracks.

mod clock;
mod extrapolation;
mod gaps;
mod losses;
mod settings;
mod timeline;
mod track;

pub(super) use clock::Clock;
pub use clock::ServerClock;
pub(super) use losses::Losses;
pub use settings::{Corrected, Correction, Forecast, Smoothing};
pub(super) use timeline::Timeline;
pub(super) use track::{Frame, Pace, Track};
