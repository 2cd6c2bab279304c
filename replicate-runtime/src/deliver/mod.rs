//! Getting packets to a client: the handshake, acknowledgements, loss, large updates and calls.

mod budget;
mod channel;
mod flight;
mod handshake;
mod names;
mod round_trip;
mod stream;

pub(crate) use budget::Budget;
pub(crate) use channel::{Channel, Letter, parcel_bits};
pub(crate) use flight::{Cargo, Fate, Flight, Shipment, Traffic};
pub(crate) use handshake::{Handshake, Outcome, session_of};
pub(crate) use names::{NameState, SentNames};
pub(crate) use stream::{Carried, Load, Snapshot, Stream};
