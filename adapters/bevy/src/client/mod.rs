//! A client: its connection, its state and its frame.
//!
//! `join` is what the game inserts, and `copy_out` brings Bevy's world up to date with the runtime.

pub(crate) mod copy_out;
mod join;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use bevy_ecs::prelude::*;
use bevy_state::prelude::*;
use bevy_time::{Real, Time};
use foldhash::HashMap;
use replicate_runtime::{Client, ClientEvent, DisconnectReason, ObjectId, Schema, Warning};

use self::copy_out::Touched;
pub use self::join::Join;
pub(crate) use self::join::{follow_join, stop};
use crate::packets::Packets;
use crate::registry::Types;
use crate::{Mistake, rpc};

/// How a client stands with its server. A listen server's own player has one too.
#[derive(States, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ConnectionState {
    /// There is no [`Join`], or its connection has ended. [`NetClient::failure`] says why.
    #[default]
    Disconnected,
    /// It is joining, or waits for the entities that it starts with.
    Connecting,
    /// It has those entities.
    Connected,
}

/// The runtime's [`Client`], for what the adapter has no component for. It is there while a [`Join`] is, or
/// a listen server. Its copies have the newest values, where Bevy's components are smoothed or predicted.
#[derive(Resource)]
pub struct NetClient {
    pub(crate) client: Client,
    pub(crate) types: Arc<Types>,
    /// Whether it is a listen server's own player, whose entities are the server's.
    pub(crate) is_local: bool,
    pub(crate) now: Duration,
    /// The entity of each root and of each component.
    pub(crate) entities: HashMap<ObjectId, Entity>,
    /// By kind, the components whose samples are still on their way to their newest values, in order of id.
    moving: Vec<Vec<copy_out::Due>>,
    arrived: Packets<()>,
    unsent: Packets<()>,
    failure: Option<String>,
    wants_reconnect: bool,
}

/// On a client: an event of the runtime that the adapter has no other form for, such as a warning, a
/// response, a level to load or `Disconnected`.
#[derive(Event, Debug)]
pub struct ClientNews(pub ClientEvent);

impl NetClient {
    fn new(schema: Schema, types: Arc<Types>) -> Self {
        let (client, moving) = (Client::new(schema), vec![Vec::new(); types.copy_out.len()]);
        let (is_local, now, entities, arrived, unsent, failure, wants_reconnect) =
            Default::default();
        Self {
            client,
            types,
            is_local,
            now,
            entities,
            moving,
            arrived,
            unsent,
            failure,
            wants_reconnect,
        }
    }

    pub(crate) fn local(schema: Schema, types: Arc<Types>) -> Self {
        Self { is_local: true, ..Self::new(schema, types) }
    }

    /// The entity of a root object or of one of its components. A listen server asks its `NetServer`.
    pub fn entity(&self, object: impl Into<ObjectId>) -> Option<Entity> {
        self.entities.get(&object.into()).copied()
    }

    /// Why the connection has ended, in words for a player or a log.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// Joins the same server again in the next frame. Within its grace period, the player resumes.
    pub fn rejoin(&mut self) {
        self.wants_reconnect = !self.is_local;
    }

    /// For a transport of the game's own: hands over a packet from the server, for the next frame.
    pub fn deliver(&mut self, packet: &[u8]) {
        self.arrived.push((), packet);
    }

    /// For such a transport: takes the packets for the server.
    pub fn drain_packets(&mut self, mut send: impl FnMut(&[u8])) {
        self.unsent.drain(|(), packet| send(packet));
    }
}

impl Deref for NetClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for NetClient {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}

pub(crate) fn receive(world: &mut World) {
    // The local player's packets are exchanged in the server's ticks, on the server's clock.
    let server_time = world.get_resource::<crate::NetServer>().map(|net| net.time());
    let real_time = world.resource::<Time<Real>>().elapsed();
    let NetClient { client, arrived, now, is_local, types, .. } =
        world.resource_mut::<NetClient>().into_inner();
    *now = server_time.filter(|_| *is_local).unwrap_or(real_time);
    arrived.drain(|(), packet| {
        if let Some(error) = client.receive(*now, packet).err().filter(|error| !error.is_routine())
        {
            tracing::warn!("refused a packet: {error}");
        }
    });
    let types = types.clone();
    join::exchange(world);

    // Observers run while the world changes, and may use the client. So it is never taken out of the world.
    let mut net = world.resource_mut::<NetClient>();
    let (now, is_local) = (net.now, net.is_local);
    net.begin_frame(now);
    let (mut touched, mut ended, mut others) = (Touched::new(&types), Vec::new(), Vec::new());
    for event in net.drain_events() {
        match event.touched() {
            Some(object) if is_copy(&event) => touched.add(object),
            Some(object) => {
                touched.add(object);
                ended.push(object);
            }
            None => others.push(event),
        }
    }
    if !is_local {
        touched.write(world);
    }
    // A call comes before its entity's end, and after the values that it may read.
    others.into_iter().for_each(|event| handle(world, &types, event));
    if !is_local {
        copy_out::end(world, &types, ended.into_iter());
    }
    show_state(world);
}

fn is_copy(event: &ClientEvent) -> bool {
    matches!(event, ClientEvent::Spawned { .. } | ClientEvent::Changed { .. })
}

fn handle(world: &mut World, types: &Types, event: ClientEvent) {
    let Some(mut net) = world.get_resource_mut::<NetClient>() else { return };
    match event {
        ClientEvent::Call { call, .. } if !call.is_request() => {
            if let Some(call) = rpc::deliver_any(types, world, None, call) {
                tracing::error!("nothing handles `{0}`: call `app.add_rpc::<{0}>()`", call.name());
            }
            return;
        }
        ClientEvent::Disconnected {
            reason: ref reason @ DisconnectReason::SchemaMismatch(_),
            ..
        } => {
            let failure = net.failure.insert(Mistake::Mismatch(reason.to_string()).to_string());
            tracing::error!("{failure}");
        }
        ClientEvent::Disconnected { ref reason, .. } if net.disconnect_reason().is_some() => {
            net.failure.get_or_insert_with(|| reason.to_string());
        }
        ClientEvent::Warning(Warning::EventsDropped { .. }) if !net.is_local => {
            copy_out::rebuild(world, types)
        }
        _ => {}
    }
    world.trigger(ClientNews(event));
    world.flush();
}

fn show_state(world: &mut World) {
    let state = match world.get_resource::<NetClient>() {
        None => ConnectionState::Disconnected,
        Some(net) if net.disconnect_reason().is_some() => ConnectionState::Disconnected,
        Some(net) if net.sync_progress().is_some_and(|it| it.is_complete()) => {
            ConnectionState::Connected
        }
        Some(_) => ConnectionState::Connecting,
    };
    if *world.resource::<State<ConnectionState>>() != state {
        world.resource_mut::<NextState<ConnectionState>>().set(state);
    }
}

pub(crate) fn send(world: &mut World) {
    if !join::exchange(world) {
        let NetClient { client, unsent, now, is_local, .. } =
            world.resource_mut::<NetClient>().into_inner();
        if !*is_local {
            client.send(*now, |packet| unsent.push((), packet));
        }
    }
}
