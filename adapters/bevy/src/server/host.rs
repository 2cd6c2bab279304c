//! Starting and stopping a server, and carrying its packets.

use std::time::Duration;

use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use foldhash::HashMap;
#[cfg(all(feature = "quic", not(target_family = "wasm")))]
use replicate_runtime::quic::{self, Identity, Listener};
use replicate_runtime::{ConnectionId, LocalPlayer, Server, ServerConfig};

use super::NetServer;
use crate::packets::Packets;
use crate::registry::Registry;
use crate::{Connection, Mistake, NetClient, NetId, Replicate, Token};

/// Insert it to make an app a server. Removing it tells the clients, and stops.
///
/// The default one has no socket: it is for [tests](crate::testing), for a game with a transport of its
/// own, or with [`with_local_player`](Self::with_local_player) for playing alone.
#[derive(Resource, Default)]
#[component(on_add = check_plugin)]
pub struct Host {
    /// Taken when the server starts.
    transports: Option<Transports>,
    config: ServerConfig,
    has_local_player: bool,
    has_started: bool,
}

fn check_plugin(world: DeferredWorld<'_>, _: HookContext) {
    assert!(world.contains_resource::<Registry>(), "{}", Mistake::NoPlugin("`Host`"));
}

#[cfg(all(feature = "quic", not(target_family = "wasm")))]
type Gate = Box<dyn FnMut(&[u8]) -> Result<(), String> + Send + Sync>;

#[derive(Default)]
pub(super) struct Transports {
    #[cfg(all(feature = "quic", not(target_family = "wasm")))]
    listener: Option<Listener>,
    #[cfg(all(feature = "quic", not(target_family = "wasm")))]
    gate: Option<Gate>,
    pub local: Option<LocalPlayer>,
}

impl Host {
    /// Replaces the runtime's default settings.
    #[must_use]
    pub fn with_config(self, config: ServerConfig) -> Self {
        Self { config, ..self }
    }

    /// Makes it a listen server. Its player is a [`Connection`] like any other, and plays in the server's world.
    #[must_use]
    pub fn with_local_player(self) -> Self {
        Self { has_local_player: true, ..self }
    }
}

#[cfg(all(feature = "quic", not(target_family = "wasm")))]
impl Host {
    /// Listens on an address such as `"0.0.0.0:4433"`.
    pub fn listen(
        address: impl std::fmt::Display,
        identity: &Identity,
    ) -> Result<Self, quic::Error> {
        Listener::bind(address, identity).map(Self::from)
    }

    /// Lets a client in only if `check` passes its token. The client gets the text of an error.
    #[must_use]
    pub fn check_tokens(
        mut self,
        check: impl FnMut(&[u8]) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.transports.get_or_insert_default().gate = Some(Box::new(check));
        self
    }
}

/// For a listener with settings, or whose port or web fingerprints the game has read.
#[cfg(all(feature = "quic", not(target_family = "wasm")))]
impl From<Listener> for Host {
    fn from(listener: Listener) -> Self {
        let transports = Transports { listener: Some(listener), ..Transports::default() };
        Self { transports: Some(transports), ..Self::default() }
    }
}

#[allow(
    unused_variables,
    clippy::needless_pass_by_ref_mut,
    reason = "only a listener uses them all"
)]
impl Transports {
    pub fn receive(
        &mut self,
        now: Duration,
        server: &mut Server,
        tokens: &mut HashMap<ConnectionId, Token>,
    ) {
        #[cfg(all(feature = "quic", not(target_family = "wasm")))]
        if let Some(listener) = &mut self.listener {
            while let Some(request) = listener.poll_join() {
                let token = Token(request.token().to_vec());
                match self.gate.as_mut().map_or(Ok(()), |gate| gate(&token.0)) {
                    Ok(()) => tokens.extend(listener.accept(server, request).map(|id| (id, token))),
                    Err(message) => request.reject(&message),
                }
            }
            listener.receive(now, server);
        }
    }

    pub fn tick(&mut self, now: Duration, server: &mut Server, unsent: &mut Packets<ConnectionId>) {
        server.tick(now, |to, packet| {
            #[cfg(all(feature = "quic", not(target_family = "wasm")))]
            if self.listener.as_mut().is_some_and(|listener| listener.send(to, packet)) {
                return;
            }
            if !self.local.as_mut().is_some_and(|local| local.send(to, packet)) {
                unsent.push(to, packet);
            }
        });
    }

    fn shut_down(self, server: &mut Server) {
        #[cfg(all(feature = "quic", not(target_family = "wasm")))]
        if let Some(listener) = self.listener {
            listener.shutdown(server, "the server shut down");
        }
    }
}

/// Starts, stops or replaces the server, to match the [`Host`].
pub(crate) fn follow_host(world: &mut World) -> Result {
    let has_started = world.get_resource::<Host>().map(|host| host.has_started);
    if has_started != Some(true) && world.contains_resource::<NetServer>() {
        stop(world);
    }
    if has_started == Some(false) { start(world) } else { Ok(()) }
}

fn start(world: &mut World) -> Result {
    let (schema, types) =
        world.resource::<Registry>().built.clone().ok_or("the schema is not built")?;
    let mut host = world.resource_mut::<Host>();
    host.has_started = true;
    let mut server = Server::with_config(schema.clone(), host.config)?;
    let mut transports = host.transports.take().unwrap_or_default();
    if host.has_local_player {
        transports.local = Some(LocalPlayer::join(&mut server)?);
        world.insert_resource(NetClient::local(schema, types.clone()));
    }
    let fresh = world.query_filtered::<Entity, With<Replicate>>().iter(world).collect();
    let (now, unsent, connections, tokens, ended, rpcs) = Default::default();
    world.insert_resource(NetServer {
        server,
        types,
        now,
        transports,
        unsent,
        connections,
        tokens,
        fresh,
        ended,
        rpcs,
    });
    Ok(())
}

fn stop(world: &mut World) {
    let Some(NetServer { mut server, transports, .. }) = world.remove_resource() else { return };
    if transports.local.is_some() {
        crate::client::stop(world);
    }
    transports.shut_down(&mut server);
    for connection in Vec::from_iter(world.query_filtered::<Entity, With<Connection>>().iter(world))
    {
        _ = world.try_despawn(connection);
    }
    for mut id in world.query_filtered::<&mut NetId, With<Replicate>>().iter_mut(world) {
        *id = NetId::default();
    }
}
