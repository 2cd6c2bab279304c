//! The server's clock, interpolation and physics forecasts.

mod clock;
mod correction;
mod delay;
mod endings;
mod forecast;
mod handovers;
mod jumps;
mod support;
mod values;
mod wire;
mod writers;
