//! Objects that clients write, and how they change hands.

mod bad_input;
mod calls;
mod chains;
mod checks;
mod combining;
mod pauses;
mod resting;
mod sending;
mod spawning;
mod support;
mod transfer;
mod values;
mod writing;
