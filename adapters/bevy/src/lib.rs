//! Game-state replication for Bevy. The manual's page is `docs/bevy.md`.
//!
//! Add [`ReplicatePlugin`], register components with [`replicate`](AppReplicateExt::replicate), and spawn
//! entities with [`Replicate`]. Inserting a [`Host`] makes an app a server, and a [`Join`] a client.
//!
//! An entity is a root object of the runtime, and each of its registered components is a subobject, so
//! that they arrive from one tick. Values stay in Bevy's world: the server copies in those that have
//! changed, and a client copies out those that an update has touched.

#![warn(missing_docs)]

mod client;
mod components;
pub mod entity;
mod mirror;
mod mistake;
mod packets;
mod plugin;
mod registry;
mod rpc;
mod server;
mod simulate;
pub mod testing;

pub use client::{ClientNews, ConnectionState, Join, NetClient};
pub use components::{
    Away, Connection, CullDistance, Dormant, LocalPlayer, NetId, Owner, OwnerOnly, Priority,
    Remote, Replicate, Team, TeamOnly, Token, UpdateRate, Viewer,
};
pub use mistake::Mistake;
pub use plugin::{ReplicatePlugin, ReplicateSystems};
pub use registry::AppReplicateExt;
pub use replicate_runtime as runtime;
pub use rpc::{CommandsRpcExt, FromClient, FromServer, To};
pub use server::{Host, NetServer, ServerNews};
pub use simulate::{Action, Controls, Rewind, Simulate, Simulated, SimulationTick};

/// The names that most games need.
pub mod prelude {
    pub use replicate_runtime::{FastArray, FastMap, Input, Replicated, Rpc};

    pub use crate::{
        Action, AppReplicateExt, CommandsRpcExt, Connection, ConnectionState, Controls,
        CullDistance, FromClient, FromServer, Host, Join, Owner, Remote, Replicate,
        ReplicatePlugin, Rewind, Simulate, Simulated, To, Viewer,
    };
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/bevy.md")]
struct Manual;
