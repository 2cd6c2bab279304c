//! Game-state replication for any engine.
//!
//! Derive [`Replicated`] on a struct and spawn it on a [`Server`]. Each [`Client`] gets a copy of
//! the fields that it may see, keeps it up to date whatever the network loses or reorders, and
//! runs a handler when one changes.
//!
//! ```
//! use replicate_runtime::prelude::*;
//! use replicate_runtime::sim::{Link, Simulation};
//!
//! #[derive(Replicated, Default)]
//! struct Door {
//!     open: bool,
//! }
//!
//! let mut sim = Simulation::new(Schema::builder().register::<Door>().build()?, 1);
//! let player = sim.connect(Link::default().latency_ms(50).loss(0.1));
//! let door = sim.server_mut().spawn(Door { open: true })?;
//! sim.settle()?;
//! assert!(sim.client(player).get(door).unwrap().open);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The server and client do no I/O, start no thread and read no clock unless asked to: bytes and
//! the time go in, and bytes come out. [`sim`] joins them on a virtual clock, for tests. The
//! feature `quic` adds the module `quic`, which joins them over a network, and the feature
//! `parallel` lets a server build packets on several threads.
//!
//! The feature `glam` lets that crate's vectors and quaternions be properties, and re-exports it.
//! The manual is in this package's `docs` folder.
//!
//! A change travels through the private modules in this order: `declare` and `value` give it a
//! wire form, `diff` compares that with the shadow, `relevancy` and `choose` find the connections
//! that are owed it, `pack` and `wire` put it in packets, `deliver` sees that they arrive, `apply`
//! writes it to the copy, and `notify` tells the game.

#![warn(missing_docs)]

mod apply;
mod array;
mod authority;
mod calls;
mod choose;
mod client;
mod columns;
mod declare;
mod deliver;
mod diff;
mod error;
mod hash;
mod id;
mod index;
mod local_player;
mod local_pool;
mod mask;
mod notify;
mod pack;
mod pairs;
mod prefetch;
pub mod profile;
#[cfg(feature = "quic")]
pub mod quic;
mod relevancy;
mod schema;
mod server;
pub mod sim;
pub mod smooth;
mod state;
mod timing;
mod trail;
mod value;
mod wire;

pub use apply::ReceiveHook;
pub use array::{FastArray, ItemId, ItemIter};
pub use authority::{ClientWrite, Refusal, RefusedWrites, SpawnTicket, Transfer, Verdict};
pub use bitcode;
pub use calls::{
    Call, CallContext, CallToClients, CallToServer, DroppedCalls, MessageToClients,
    MessageToServer, Rpc,
};
pub use client::Client;
pub use declare::{
    Condition, CopyMode, Dormancy, FieldName, PropertyDescriptor, Replicated, TypeDescriptor,
    VariantDescriptor,
};
pub use error::{DisconnectReason, Error};
#[cfg(feature = "glam")]
pub use glam;
pub use id::{ConnectionId, Handle, ObjectId};
pub use local_player::LocalPlayer;
pub use local_pool::LocalPool;
pub use notify::{
    Bound, ClientEvent, Context, DespawnReason, DespawnedValue, EventObject, Fields, Role,
    ServerEvent, Warning,
};
pub use relevancy::{
    Axes, Cadence, FrequencyBuckets, KeyedLists, Node, NodeId, RelevancyReason, Route, Router,
    Scene, SpatialHash, Strategy, Viewer, Viewpoint,
};
pub use replicate_derive::{Replicated, Rpc};
pub use schema::{Schema, SchemaBuilder, SchemaError, SchemaMismatch};
pub use server::{
    Delivery, Explanation, PoolLimit, PoolStats, PropertyExplanation, Recipients, Server,
    ServerConfig,
};
pub use value::{Name, PropertyType, Rotator, TypeRef, Value};
pub use wire::PacketError;

/// The names that most programs need.
///
/// Those that a game often has of its own, such as [`Error`], [`Name`] and [`Role`], are left out.
pub mod prelude {
    pub use crate::{
        CallContext, Client, ClientEvent, Condition, ConnectionId, Context, Dormancy, FastArray,
        Handle, ItemId, ObjectId, Recipients, Replicated, Rpc, Schema, Server, ServerConfig,
        ServerEvent,
    };
}

/// For generated code only. It can change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::array::{ArrayField, ArrayRef};
    pub use crate::calls::{Callee, Destination, RpcSpec};
    pub use crate::declare::{
        Bounds, Field, Incoming, Notify, Place, Placement, Shape, Spec, check,
    };
    pub use crate::notify::Dispatch;
    pub use crate::smooth::generated::*;
    pub use crate::value::{Opaque, Restore, Sink, Wire};
}
