//! Calls and messages: commands on one side, and events on the other.

use std::any::TypeId;

use bevy_ecs::prelude::*;
use replicate_runtime::{
    Call, CallToClients, CallToServer, Handle, MessageToClients, MessageToServer, ObjectId,
    Recipients, Replicated, Rpc,
};

use crate::entity::{ToAliases, ToEntities};
use crate::registry::{Registry, Types};
use crate::{Connection, Mistake, NetClient, NetId, NetServer};

/// On a server: a client's call or message has arrived.
#[derive(Event, Debug)]
pub struct FromClient<R: Rpc> {
    /// The entity of the sender's [`Connection`].
    pub connection: Entity,
    /// The entity that a call is on.
    pub target: Option<Entity>,
    /// What was sent.
    pub value: R,
}

/// On a client: the server's call or message has arrived.
#[derive(Event, Debug)]
pub struct FromServer<R: Rpc> {
    /// The entity that a call is on, unless this client no longer has it.
    pub target: Option<Entity>,
    /// What was sent.
    pub value: R,
}

/// Who gets a message. An entity is that of a [`Connection`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum To {
    /// Every client.
    All,
    /// One client.
    One(Entity),
    /// Every client but one.
    AllBut(Entity),
    /// The clients with this [`Team`](crate::Team).
    Team(u64),
}

/// Sends the calls and messages that [`add_rpc`](crate::AppReplicateExt::add_rpc) has registered.
///
/// Nothing is sent to or about what has gone meanwhile: a connection, an entity or the server.
pub trait CommandsRpcExt {
    /// Sends a message from a client.
    fn send_to_server<M: MessageToServer>(&mut self, message: M);

    /// Makes a client's call on an entity that has the RPC's `on` component.
    fn call_server<C: CallToServer>(&mut self, target: Entity, call: C);

    /// Sends a message with the server's next tick. It arrives after the entities that were spawned before it.
    fn send_to_clients<M: MessageToClients>(&mut self, to: To, message: M);

    /// Makes the server's call on an entity that has the RPC's `on` component.
    fn call_clients<C: CallToClients>(&mut self, target: Entity, call: C);
}

impl CommandsRpcExt for Commands<'_, '_> {
    fn send_to_server<M: MessageToServer>(&mut self, message: M) {
        self.queue(move |world: &mut World| {
            let message = with_aliases(world, message);
            on_client(world, |net| net.send_message(message))
        });
    }

    fn call_server<C: CallToServer>(&mut self, target: Entity, call: C) {
        self.queue(move |world: &mut World| {
            let Some(object) = part_of::<C, C::Target>(world, target)? else { return Ok(()) };
            let call = with_aliases(world, call);
            on_client(world, |net| net.call(object, call))
        });
    }

    fn send_to_clients<M: MessageToClients>(&mut self, to: To, message: M) {
        before_tick(self, move |world| {
            let id = |entity| world.get::<Connection>(entity).map(|it| it.id());
            let to = match to {
                To::All => Some(Recipients::All),
                To::One(entity) => id(entity).map(Recipients::One),
                To::AllBut(entity) => Some(id(entity).map_or(Recipients::All, Recipients::AllBut)),
                To::Team(team) => Some(Recipients::Group(team)),
            };
            let message = with_aliases(world, message);
            Ok(to
                .map_or(Ok(()), |to| world.resource_mut::<NetServer>().send_message(to, message))?)
        });
    }

    fn call_clients<C: CallToClients>(&mut self, target: Entity, call: C) {
        // An entity that is despawned after its call, as by an explosion, still has its objects in the tick.
        self.queue(move |world: &mut World| {
            let known = part_of::<C, C::Target>(world, target).ok().flatten();
            before_tick(&mut world.commands(), move |world| {
                let live = part_of::<C, C::Target>(world, target);
                let Some(object) = known.map_or(live, |known| Ok(Some(known)))? else {
                    return Ok(());
                };
                let call = with_aliases(world, call);
                Ok(world.resource_mut::<NetServer>().call(object, call)?)
            });
        });
    }
}

/// Has the server send something once it has copied in the entities that this may be about.
fn before_tick(
    commands: &mut Commands<'_, '_>,
    send: impl FnOnce(&mut World) -> Result + Send + Sync + 'static,
) {
    commands.queue(|world: &mut World| {
        if let Some(mut net) = world.get_resource_mut::<NetServer>() {
            net.rpcs.push(Box::new(send));
        }
    });
}

fn on_client(
    world: &mut World,
    send: impl FnOnce(&mut NetClient) -> Result<(), replicate_runtime::Error>,
) -> Result {
    use replicate_runtime::Error::{Disconnected, NoSuchObject};
    match world.get_resource_mut::<NetClient>().map(|mut net| send(&mut net)) {
        None | Some(Err(Disconnected | NoSuchObject(_))) => Ok(()),
        Some(outcome) => Ok(outcome?),
    }
}

fn types(world: &World) -> Option<&Types> {
    world.get_resource::<Registry>()?.built.as_ref().map(|(_, types)| &**types)
}

/// The object of an entity's `T`, for the RPC `R`. It is `None` if the entity is gone.
fn part_of<R: Rpc, T: Replicated>(
    world: &World,
    entity: Entity,
) -> Result<Option<Handle<T>>, Mistake> {
    let Ok(target) = world.get_entity(entity) else { return Ok(None) };
    let part = types(world).and_then(|types| target.get::<NetId>()?.part(types.kind::<T>()?));
    let (rpc, component) = (R::descriptor().name(), T::descriptor().name());
    part.map(|part| Some(part.into())).ok_or(Mistake::NoTarget { rpc, entity, component })
}

fn with_aliases<R: Rpc>(world: &World, mut rpc: R) -> R {
    if let Some(map) = types(world).and_then(|types| types.mapped_rpcs.get(&TypeId::of::<R>())) {
        map(&mut rpc, &mut ToAliases(|entity| world.get::<NetId>(entity)?.root));
    }
    rpc
}

/// Triggers a call's event, or returns the call if it is of another type. The entity is its sender's.
pub(crate) type Deliver = fn(&mut World, Option<Entity>, Call) -> Option<Call>;

pub(crate) fn deliver<R: Rpc>(
    world: &mut World,
    sender: Option<Entity>,
    call: Call,
) -> Option<Call> {
    let entity_of = |object: ObjectId| match world.get_resource::<NetServer>() {
        Some(server) => server.entity(object),
        None => world.get_resource::<NetClient>()?.entity(object),
    };
    let target = call.object().and_then(|object| entity_of(object.id()));
    let mut value = match call.take::<R>() {
        Ok(value) => value,
        Err(call) => return Some(call),
    };
    if let Some(map) = types(world).and_then(|types| types.mapped_rpcs.get(&TypeId::of::<R>())) {
        map(&mut value, &mut ToEntities(entity_of));
    }
    match sender {
        Some(connection) => world.trigger(FromClient { connection, target, value }),
        None => world.trigger(FromServer { target, value }),
    }
    world.flush();
    None
}

/// Returns a call that no `add_rpc` has claimed.
pub(crate) fn deliver_any(
    types: &Types,
    world: &mut World,
    sender: Option<Entity>,
    call: Call,
) -> Option<Call> {
    types.rpcs.iter().try_fold(call, |call, deliver| deliver(world, sender, call))
}
