//! What a replicated type is.

pub(crate) mod array;
pub(crate) mod declare;
pub(crate) mod handler;
pub(crate) mod layout;
pub(crate) mod motion;
pub(crate) mod row;
pub(crate) mod rpc;
pub(crate) mod value;
