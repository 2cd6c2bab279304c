//! The QUIC transport, with real sockets and processes on loopback.

mod addresses;
mod calls;
mod certificates;
mod ending;
mod faults;
mod joining;
mod leaving;
mod links;
mod mixed;
mod outages;
mod pauses;
mod prediction;
mod process;
mod relay;
mod returning;
mod web;
