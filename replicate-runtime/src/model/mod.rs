//! What a replicated type is, and how its values turn into words and back.
//!
//! | Module | Job |
//! |---|---|
//! | [`declare`], [`rpc`], [`request`] | What the derives say about a type |
//! | [`value`] | Live values to wire form and back |
//! | [`layout`], [`row`] | Where an object's wire form lies in a row of words |
//! | [`mod@array`] | Fast arrays, of which only the changes are sent |
//! | [`handler`], [`callback`] | Calling the game's handlers and hooks, and the callbacks of collections |
//! | [`callee`] | Calling the handler of an RPC |
//! | [`motion`] | Blending values between two versions |
//! | [`stepping`] | Inputs, and the values of predicted objects |
//!
//! Nothing here knows of connections or packets. Generated code calls this layer through
//! `__private`, and the layers above reach the game's types only through it.

pub(crate) mod array;
pub(crate) mod callback;
pub(crate) mod callee;
pub(crate) mod declare;
pub(crate) mod handler;
pub(crate) mod layout;
pub(crate) mod motion;
pub(crate) mod request;
pub(crate) mod row;
pub(crate) mod rpc;
pub(crate) mod stepping;
pub(crate) mod value;
