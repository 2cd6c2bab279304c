//! The game's calls and messages, and the record of those that were made.

use replicate_runtime::prelude::*;
use replicate_runtime::{Call, SchemaBuilder};

use crate::objects::{Bolt, Cart, Chest, Gear, Pawn};
use crate::values::{Field, Mark};

/// A message that names an object.
#[derive(Rpc)]
#[rpc(to = "Client")]
pub struct Behold(pub Mark, pub Handle<Pawn>);

/// A writer's message of what it has just made a cart's odometer.
#[derive(Rpc)]
#[rpc(to = "Server")]
pub struct Mileage(pub Handle<Cart>, pub u32);

macro_rules! rpcs {
    ($($name:ident($($key:tt)+),)+) => {
        $(
            #[derive(Rpc)]
            #[rpc($($key)+)]
            pub struct $name(pub Mark);
        )+

        pub fn register(schema: SchemaBuilder) -> SchemaBuilder {
            schema.register_rpc::<Behold>().register_rpc::<Mileage>()$(.register_rpc::<$name>())+
        }

        /// The serial number of a call's mark.
        pub fn serial_of(call: &Call) -> u64 {
            call.get::<Behold>().map(|call| call.0.digest())$(.or(call.get::<$name>().map(|call| call.0.digest())))+.expect("it is the game's")
        }
    };
}

rpcs! {
    Shout(on = Pawn, to = "Multicast"),
    Clank(on = Gear, to = "Multicast"),
    Burst(on = Bolt, to = "Multicast"),
    Creak(on = Chest, to = "Multicast"),
    Spark(on = Pawn, to = "Multicast", unreliable),
    Whisper(on = Pawn, to = "Owner"),
    Notice(to = "Client"),
    Hint(to = "Client", immediate),
    Gossip(to = "Client", unreliable),
    Command(on = Pawn, to = "Server"),
    Adjust(on = Gear, to = "Server"),
    Open(on = Chest, to = "Server", any_caller),
    Say(to = "Server"),
    Mutter(to = "Server", unreliable),
}

#[derive(Debug, PartialEq)]
pub enum Way {
    Multicast,
    To(Vec<ConnectionId>),
    From(ConnectionId),
}

#[derive(Debug)]
pub struct Made {
    pub way: Way,
    pub object: Option<usize>,
    pub reliable: bool,
    /// For a message, whether it waits for no state, and the object that it names.
    pub immediate: bool,
    pub named: Option<usize>,
    /// The server's next tick at the time.
    pub tick: u64,
}
