//! The server's clock, interpolation and physics forecasts.

mod clock;
mod correction;
mod delay;
mod forecast;
mod jumps;
mod support;
mod values;
mod wire;
mod writers;
