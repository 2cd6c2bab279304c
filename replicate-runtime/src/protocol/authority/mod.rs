//! What both ends share of objects that clients write.
//!
//! While a client writes an object, the properties that it writes are withheld from it as a
//! condition would withhold them. So there is no echo, the server's own properties go on arriving,
//! and the client gets the present values when it stops. Everything else travels as messages: each
//! end keeps an [`Image`] of those properties, and sends what comes to differ from it.

mod values;

pub(crate) use values::{
    Unreadable, check_client_changes, check_item_ids, read_values, write_values,
};
