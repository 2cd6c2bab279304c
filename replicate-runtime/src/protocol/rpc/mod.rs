//! RPCs and messages: what they are, and what the server and its clients both do with them.
//!
//! `server::calls` and `client::calls` send them, `deliver::channel` carries them, and
//! `server::calls::inbound` and `apply::calls` run them.

mod codec;
mod limits;
mod run;

pub(crate) use codec::{
    Arrival, Codec, Target, key_message, key_refusal, read_key, read_key_refusal,
};
