//! Inputs, the clock, prediction and lag compensation.

mod deeds;
mod game;
mod inputs;
mod rewind;
mod rollback;
mod teams;
mod types;
