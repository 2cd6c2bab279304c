//! Starting and stopping a client, and carrying its packets.

use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
#[cfg(feature = "quic")]
use replicate_runtime::quic::{Connection, ConnectionConfig};

use super::{NetClient, copy_out, show_state};
use crate::Mistake;
use crate::registry::Registry;

/// Insert it to make an app a client. Removing it leaves the server, and despawns the server's entities.
///
/// The default one has no socket: it is for [tests](crate::testing), or for a game with a transport of its own.
#[derive(Resource, Default)]
#[component(on_add = check_plugin)]
pub struct Join {
    #[cfg(feature = "quic")]
    server: Option<(String, ConnectionConfig)>,
    has_started: bool,
}

fn check_plugin(world: DeferredWorld<'_>, _: HookContext) {
    assert!(world.contains_resource::<Registry>(), "{}", Mistake::NoPlugin("`Join`"));
}

#[cfg(feature = "quic")]
impl Join {
    /// Joins the server at an address such as `"game.example:4433"`, natively or from a browser. `config`
    /// is the server's `Fingerprint`, another `Trust`, or a `ConnectionConfig`.
    pub fn server(address: impl ToString, config: impl Into<ConnectionConfig>) -> Self {
        Self { server: Some((address.to_string(), config.into())), has_started: false }
    }
}

/// Starts, stops or replaces the client, to match the [`Join`].
pub(crate) fn follow_join(world: &mut World) -> Result {
    let has_started = world.get_resource::<Join>().map(|join| join.has_started);
    if has_started != Some(true)
        && world.get_resource::<NetClient>().is_some_and(|net| !net.is_local)
    {
        stop(world);
    }
    if has_started == Some(false) {
        let (schema, types) =
            world.resource::<Registry>().built.clone().ok_or("the schema is not built")?;
        world.resource_mut::<Join>().has_started = true;
        world.insert_resource(NetClient::new(schema, types));
        open(world);
    }
    if world.get_resource::<NetClient>().is_some_and(|net| net.wants_reconnect) {
        reconnect(world);
    }
    Ok(())
}

#[cfg_attr(not(feature = "quic"), allow(unused_variables))]
fn open(world: &mut World) {
    #[cfg(feature = "quic")]
    match world
        .resource::<Join>()
        .server
        .clone()
        .map(|(address, config)| Connection::open(address, config))
    {
        // A browser's connection must stay on the main thread.
        Some(Ok(connection)) => world.insert_non_send(connection),
        Some(Err(error)) => {
            let reason = replicate_runtime::DisconnectReason::TransportFailed(error.to_string());
            world.resource_mut::<NetClient>().end_connection(reason);
        }
        None => {}
    }
}

fn reconnect(world: &mut World) {
    let mut net = world.resource_mut::<NetClient>();
    (net.wants_reconnect, net.failure) = (false, None);
    #[cfg(feature = "quic")]
    if let Some(mut connection) = world.remove_non_send::<Connection>() {
        connection.reconnect(&mut world.resource_mut::<NetClient>());
        return world.insert_non_send(connection);
    }
    world.resource_mut::<NetClient>().reconnect();
    open(world);
}

/// Exchanges packets over the socket. Returns false if there is none.
#[cfg_attr(not(feature = "quic"), allow(unused_variables))]
pub(super) fn exchange(world: &mut World) -> bool {
    #[cfg(feature = "quic")]
    if let Some(mut connection) = world.remove_non_send::<Connection>() {
        let NetClient { client, now, failure, .. } = world.resource_mut::<NetClient>().into_inner();
        if let Err(error) = connection.update(*now, client) {
            failure.get_or_insert_with(|| error.to_string());
        }
        world.insert_non_send(connection);
        return true;
    }
    false
}

pub(crate) fn stop(world: &mut World) {
    let Some(mut net) = world.get_resource_mut::<NetClient>() else { return };
    net.disconnect();
    let (types, is_local) = (net.types.clone(), net.is_local);
    if !is_local {
        exchange(world);
        copy_out::rebuild(world, &types);
    }
    #[cfg(feature = "quic")]
    world.remove_non_send::<Connection>();
    world.remove_resource::<NetClient>();
    show_state(world);
}
