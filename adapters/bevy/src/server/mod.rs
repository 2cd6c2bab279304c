//! A server: its transports, its connections and its tick.
//!
//! `host` is what the game inserts. `copy_in` and `settings` bring the runtime up to date with Bevy's world.

pub(crate) mod copy_in;
mod host;
mod settings;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use bevy_app::prelude::*;
use bevy_ecs::error::ErrorContext;
use bevy_ecs::prelude::*;
use bevy_time::{Fixed, Time};
use foldhash::HashMap;
use replicate_runtime::{ConnectionId, ObjectId, PacketError, Server, ServerEvent};

pub use self::host::Host;
use self::host::Transports;
pub(crate) use self::host::follow_host;
use crate::packets::Packets;
use crate::plugin::Copying;
use crate::registry::Types;
use crate::{Away, Connection, LocalPlayer, NetClient, Token, rpc};

type SendRpc = Box<dyn FnOnce(&mut World) -> Result + Send + Sync>;

/// The runtime's [`Server`], for what the adapter has no component for. It is there while a [`Host`] is.
///
/// Do not change its objects' values: Bevy's components overwrite them.
#[derive(Resource)]
pub struct NetServer {
    server: Server,
    pub(crate) types: Arc<Types>,
    /// The time of the coming tick.
    now: Duration,
    transports: Transports,
    unsent: Packets<ConnectionId>,
    connections: HashMap<ConnectionId, Entity>,
    tokens: HashMap<ConnectionId, Token>,
    /// Since the last tick: the entities that have gained `Replicate`, the objects whose entities have lost
    /// it, and what the game has sent.
    pub(crate) fresh: Vec<Entity>,
    pub(crate) ended: Vec<ObjectId>,
    pub(crate) rpcs: Vec<SendRpc>,
}

/// On a server: an event of the runtime that the adapter has no other form for, such as a warning, a
/// response or a request. A `Disconnected` comes while the connection's entity is still there.
#[derive(Event, Debug)]
pub struct ServerNews(pub ServerEvent);

impl NetServer {
    /// The entity of a root object or of one of its components.
    pub fn entity(&self, object: impl Into<ObjectId>) -> Option<Entity> {
        Entity::try_from_bits(self.tag(self.root_of(object)?)?)
    }

    pub(crate) fn time(&self) -> Duration {
        self.now
    }

    /// The entity of a connection.
    pub fn connection(&self, id: ConnectionId) -> Option<Entity> {
        self.connections.get(&id).copied()
    }

    /// For a transport of the game's own: hands over a client's packet. Open its connection with
    /// [`connect`](Server::connect) and [`admit`](Server::admit).
    pub fn deliver(&mut self, from: ConnectionId, packet: &[u8]) -> Result<(), PacketError> {
        self.server.receive(self.now, from, packet)
    }

    /// For such a transport: takes the packets for its clients.
    pub fn drain_packets(&mut self, send: impl FnMut(ConnectionId, &[u8])) {
        self.unsent.drain(send);
    }
}

impl Deref for NetServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl DerefMut for NetServer {
    fn deref_mut(&mut self) -> &mut Server {
        &mut self.server
    }
}

pub(crate) fn add_systems(app: &mut App) {
    app.add_systems(
        FixedLast,
        (copy_in::entities, copy_in::parents).chain().in_set(Copying::Entities),
    )
    .add_systems(FixedLast, (copy_in::check_fresh, tick).chain().in_set(Copying::Tick));
    copy_in::watch_parents(app);
    settings::add_systems(app);
}

pub(crate) fn receive(world: &mut World) {
    let NetServer { server, transports, now, tokens, .. } =
        world.resource_mut::<NetServer>().into_inner();
    transports.receive(*now, server, tokens);
    handle_events(world);
}

fn handle_events(world: &mut World) {
    // Most are the echoes of what was copied in.
    let is_news = |event: &ServerEvent| {
        !matches!(
            event,
            ServerEvent::Spawned { .. }
                | ServerEvent::Changed { .. }
                | ServerEvent::Despawned { .. }
        )
    };
    let next =
        |world: &mut World| world.get_resource_mut::<NetServer>()?.drain_events().find(is_news);
    while let Some(event) = next(world) {
        handle(world, event);
        world.flush();
    }
}

fn handle(world: &mut World, event: ServerEvent) {
    let mut net = world.resource_mut::<NetServer>();
    match event {
        ServerEvent::Connected { connection, .. } => {
            let token = net.tokens.remove(&connection).unwrap_or_default();
            let is_local =
                net.transports.local.as_ref().is_some_and(|it| it.connection() == connection);
            let mut entity = world.spawn(token);
            if is_local {
                entity.insert(LocalPlayer);
            }
            let entity = entity.id();
            world.resource_mut::<NetServer>().connections.insert(connection, entity);
            // Last, so that its observers find the rest in place.
            world.entity_mut(entity).insert(Connection(connection));
        }
        ServerEvent::Disconnected { connection, .. } => {
            net.tokens.remove(&connection);
            world.trigger(ServerNews(event));
            let entity = world.resource_mut::<NetServer>().connections.remove(&connection);
            entity.map(|entity| world.try_despawn(entity));
        }
        ServerEvent::Away { connection, .. } | ServerEvent::Resumed { connection, .. } => {
            let entity = net.connection(connection).and_then(|it| world.get_entity_mut(it).ok());
            let is_away = matches!(event, ServerEvent::Away { .. });
            if let Some(mut entity) = entity {
                _ = if is_away { entity.insert(Away) } else { entity.remove::<Away>() };
            }
        }
        ServerEvent::Call { caller, ref call, .. }
            if net.connection(caller).is_some() && !call.is_request() =>
        {
            let (types, sender) = (net.types.clone(), net.connection(caller));
            let ServerEvent::Call { call, .. } = event else { return };
            if let Some(call) = rpc::deliver_any(&types, world, sender, call) {
                tracing::error!("nothing handles `{0}`: call `app.add_rpc::<{0}>()`", call.name());
            }
        }
        event => world.trigger(ServerNews(event)),
    }
}

fn tick(world: &mut World) {
    for send in std::mem::take(&mut world.resource_mut::<NetServer>().rpcs) {
        if let Err(error) = send(world) {
            let context = ErrorContext::Command { name: "a call or a message to clients".into() };
            world.fallback_error_handler()(error, context);
        }
    }
    let step = world.resource::<Time<Fixed>>().timestep();
    let NetServer { server, transports, now, unsent, fresh, ended, .. } =
        world.resource_mut::<NetServer>().into_inner();
    fresh.clear();
    // Only now, so that their last calls have gone. The game may have despawned one through `NetServer`.
    ended.drain(..).for_each(|object| _ = server.despawn_any(object));
    transports.tick(*now, server, unsent);
    let now = std::mem::replace(now, *now + step);
    world.try_resource_scope(|world, mut client: Mut<NetClient>| {
        let NetServer { server, transports, .. } = world.resource_mut::<NetServer>().into_inner();
        if let Some(Err(error)) =
            transports.local.as_mut().map(|it| it.update(now, server, &mut client))
        {
            tracing::error!("the local player has refused a packet: {error}");
        }
    });
}
