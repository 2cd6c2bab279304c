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
//! `parallel` lets a server build packets on several threads. With the feature `web`, that module's
//! `Connection` also runs in a browser, and its `Listener` takes browsers.
//!
//! The feature `glam` lets that crate's vectors and quaternions be properties, and re-exports it.
//! The feature `mint` adds the module `mint`, which does the same for any other math library.
//! The manual is in this package's `docs` folder.
//!
//! To read the source, start with `docs/architecture.md`, which follows one value from its
//! attribute to its handler. The modules are layers, and each imports only from those before it:
//! `base`, `model`, `store`, `schema`, `event`, `protocol`, then `server` and `client` side by side,
//! then `step` and `transport`.

#![warn(missing_docs)]

mod base;
mod client;
mod event;
mod model;
mod protocol;
mod schema;
mod server;
mod step;
mod store;
mod transport;

pub use base::condition::Condition;
pub use base::error::{
    DisconnectReason, Error, FieldName, LevelDifference, LevelFault, PacketError, Refusal,
    RequestError, SchemaMismatch,
};
pub use base::id::{ConnectionId, Handle, LevelId, NodeId, ObjectId, RequestId, SpawnTicket};
pub use base::local_pool::LocalPool;
pub use base::progress::SyncProgress;
pub use base::ticket::ResumeTicket;
pub use base::update_rate::Cadence;
pub use bitcode;
pub use client::{Client, ReceiveHook};
pub use event::{
    Call, ClientEvent, DespawnReason, DespawnedValue, DroppedCalls, EventObject, Fields, Responder,
    Response, ServerEvent, Warning,
};
#[cfg(feature = "glam")]
pub use glam;
pub use model::array::{FastArray, FastMap, ItemId, ItemIter};
pub use model::callee::CallContext;
pub use model::declare::{
    CopyMode, Dormancy, PropertyDescriptor, Replicated, Singleton, Transfer, TypeDescriptor,
    VariantDescriptor, position_of,
};
pub use model::handler::{Context, Role};
pub use model::request::{Request, RequestToClient, RequestToServer};
pub use model::rpc::{CallToClients, CallToServer, MessageToClients, MessageToServer, Rpc};
pub use model::stepping::Input;
#[cfg(feature = "mint")]
pub use model::value::mint;
pub use model::value::{Bound, Name, PropertyType, Rotator, TypeRef, Value};
pub use protocol::level::Level;
pub use replicate_derive::{Input, Replicated, Rpc};
pub use schema::{Schema, SchemaBuilder, SchemaError};
pub use server::profile;
pub use server::{
    Axes, ClientWrite, Delivery, Explanation, FrequencyBuckets, KeyedLists, Node, PoolLimit,
    PoolStats, PropertyExplanation, Recipients, RefusedWrites, RelevancyReason, Route, Router,
    Scene, Server, ServerConfig, SpatialHash, Strategy, TeamMember, Verdict, Viewer, Viewpoint,
};
pub use step::Step;
pub use transport::local::LocalPlayer;
#[cfg(feature = "quic")]
pub use transport::quic;
pub use transport::sim;

/// Smooth motion on a client: the server's clock, interpolation and physics forecasts.
///
/// Call [`Client::begin_frame`](crate::Client::begin_frame) once a frame, and then
/// [`Client::sample`](crate::Client::sample) for each object that is drawn. All of it reads the
/// versions that the client keeps as baselines for deltas, so receiving stores nothing more.
pub mod smooth {
    pub use crate::client::{Corrected, Correction, Forecast, ServerClock, Smoothing};
    pub use crate::model::motion::{Body, Interpolate};
}

/// The lesser names of inputs, prediction and lag compensation. Start with [`Step`].
pub mod predict {
    pub use crate::client::{Prediction, PredictionStats};
    pub use crate::model::stepping::{Controlled, Predicted, Rewind};
    pub use crate::server::InputStats;
    pub use crate::step::Seen;
}

/// The names that most programs need.
///
/// Those that a game often has of its own, such as [`Error`], [`Name`] and [`Role`], are left out.
pub mod prelude {
    pub use crate::{
        CallContext, Client, ClientEvent, Condition, ConnectionId, Context, Dormancy, FastArray,
        FastMap, Handle, Input, ItemId, ObjectId, Recipients, Replicated, Rpc, Schema, Server,
        ServerConfig, ServerEvent, Step,
    };
}

/// For generated code only. It can change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::model::array::{ArrayField, ArrayRef};
    pub use crate::model::callee::Callee;
    pub use crate::model::declare::{
        Bounds, Field, Incoming, Motion, Notify, Place, Placement, Shape, Spec, With, check,
    };
    pub use crate::model::handler::Dispatch;
    pub use crate::model::motion::{
        Angles, BodyPart, BodyReader, Sampling, Slerp, Version, blend_part, role,
    };
    pub use crate::model::request::{Addressee, ReplyType};
    pub use crate::model::rpc::{Destination, RpcSpec};
    pub use crate::model::stepping::Saved;
    pub use crate::model::value::{Opaque, Restore, Sink, Wire};
}
