//! The game's calls and messages, and the record of those that were made.

use replicate_runtime::prelude::*;
use replicate_runtime::{Call, SchemaBuilder};

use crate::game::objects::{Bolt, Cart, Chest, Gear, Particle, Pawn, Sensor};
use crate::game::stepping::Flash;
use crate::game::values::{Field, Marker};

/// A message that names an object.
#[derive(Rpc)]
#[rpc(to = "Client")]
pub struct MessageWithHandle(pub Marker, pub Handle<Pawn>);

/// A writer's message of what it has just made a cart's odometer.
#[derive(Rpc)]
#[rpc(to = "Server")]
pub struct OdometerReport(pub Handle<Cart>, pub u32);

pub const REQUEST_SECONDS: u64 = 2;

macro_rules! rpcs {
    ($($name:ident($($key:tt)+),)+) => {
        $(
            #[derive(Rpc)]
            #[rpc($($key)+)]
            pub struct $name(pub Marker);
        )+

        pub fn register(schema: SchemaBuilder) -> SchemaBuilder {
            let schema = schema.register_rpc::<MessageWithHandle>().register_rpc::<Flash>();
            schema.register_rpc::<OdometerReport>()$(.register_rpc::<$name>())+
        }

        /// The serial number of a call's marker.
        pub fn serial_of(call: &Call) -> u64 {
            call.get::<MessageWithHandle>().map(|call| call.0.digest())
                $(.or(call.get::<$name>().map(|call| call.0.digest())))+
                .expect("it is the game's")
        }
    };
}

rpcs! {
    PawnMulticast(on = Pawn, to = "Multicast"),
    GearMulticast(on = Gear, to = "Multicast"),
    BoltMulticast(on = Bolt, to = "Multicast"),
    ChestMulticast(on = Chest, to = "Multicast"),
    ParticleMulticast(on = Particle, to = "Multicast"),
    SensorMulticast(on = Sensor, to = "Multicast"),
    ParticleUnreliable(on = Particle, to = "Multicast", unreliable),
    PawnUnreliable(on = Pawn, to = "Multicast", unreliable),
    PawnToOthers(on = Pawn, to = "Multicast", skip_owner),
    PawnRequest(on = Pawn, to = "Server", response = u64, timeout = REQUEST_SECONDS),
    OwnerRequest(on = Pawn, to = "Owner", response = u64, timeout = REQUEST_SECONDS),
    PawnToOwner(on = Pawn, to = "Owner"),
    ChestToOwner(on = Chest, to = "Owner"),
    ClientMessage(to = "Client"),
    ImmediateMessage(to = "Client", immediate),
    UnreliableClientMessage(to = "Client", unreliable),
    PawnToServer(on = Pawn, to = "Server"),
    GearToServer(on = Gear, to = "Server"),
    ChestToServer(on = Chest, to = "Server", any_caller),
    ServerMessage(to = "Server"),
    UnreliableServerMessage(to = "Server", unreliable),
}

#[derive(Debug, PartialEq)]
pub enum Route {
    Multicast,
    To(Vec<ConnectionId>),
    From(ConnectionId),
}

#[derive(Debug)]
pub struct SentCall {
    pub route: Route,
    pub object: Option<usize>,
    pub reliable: bool,
    /// For a message, whether it waits for no state, and the object that it names.
    pub immediate: bool,
    pub named: Option<usize>,
    /// The owner that a multicast leaves out.
    pub skipped: Option<ConnectionId>,
    /// The server's next tick at the time.
    pub tick: u64,
}
