//! The components that say what replicates, and to whom.

use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use replicate_runtime::{ConnectionId, ObjectId};
use smallvec::SmallVec;

use crate::registry::Registry;
use crate::{Mistake, NetServer, Simulated};

/// On a server's entity: it replicates, with its registered components, its `Transform` and its `ChildOf`.
#[derive(Component, Clone, Copy, Debug, Default)]
#[require(NetId, Simulated)]
#[component(on_add = begin, on_remove = end)]
pub struct Replicate;

fn begin(mut world: DeferredWorld<'_>, HookContext { entity, .. }: HookContext) {
    match world.get_resource_mut::<NetServer>() {
        Some(mut net) => net.fresh.push(entity),
        None => {
            assert!(world.contains_resource::<Registry>(), "{}", Mistake::NoPlugin("`Replicate`"))
        }
    }
}

fn end(mut world: DeferredWorld<'_>, HookContext { entity, .. }: HookContext) {
    let ended = NetId { has_ended: true, ..NetId::default() };
    let root =
        world.get_mut::<NetId>(entity).and_then(|mut id| std::mem::replace(&mut *id, ended).root);
    if let Some(mut net) = world.get_resource_mut::<NetServer>() {
        net.ended.extend(root);
    }
}

/// On a client's entity: it stands for one of the server's.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Remote;

/// The runtime's objects behind a replicated entity, on either side.
#[derive(Component, Debug, Default)]
pub struct NetId {
    pub(crate) root: Option<ObjectId>,
    /// The subobject of each registered component that the entity has, after the component's kind.
    pub(crate) parts: SmallVec<[(u32, ObjectId); 4]>,
    /// Whether the entity has had another root, which other entities' objects may still name.
    pub(crate) has_ended: bool,
}

impl NetId {
    /// The entity's root object, for the methods of [`NetServer`] and [`NetClient`](crate::NetClient).
    /// A server's entity has one from its first tick on.
    pub fn object(&self) -> Option<ObjectId> {
        self.root
    }

    #[inline]
    pub(crate) fn part(&self, kind: u32) -> Option<ObjectId> {
        self.parts.iter().find(|part| part.0 == kind).map(|part| part.1)
    }
}

/// On a server: a client that has connected. The entity is despawned when the client has gone for good,
/// and despawning it disconnects the client.
#[derive(Component, Clone, Copy, Debug)]
#[component(immutable, on_remove = disconnect)]
pub struct Connection(pub(crate) ConnectionId);

impl Connection {
    /// Its id, for the methods of [`NetServer`].
    pub fn id(self) -> ConnectionId {
        self.0
    }
}

fn disconnect(mut world: DeferredWorld<'_>, HookContext { entity, .. }: HookContext) {
    let id = world.get::<Connection>(entity).map(|connection| connection.0);
    if let Some((id, mut net)) = id.zip(world.get_resource_mut::<NetServer>()) {
        // It has closed already, unless the game is despawning its entity.
        _ = net.disconnect(id, "the server has removed this player");
    }
}

/// On a connection: what its client gave as its token.
#[derive(Component, Clone, Default)]
pub struct Token(pub Vec<u8>);

/// On a connection: its client is lost, and may return within the server's grace period.
#[derive(Component, Clone, Copy, Debug)]
pub struct Away;

/// On a connection: it is a listen server's own player.
#[derive(Component, Clone, Copy, Debug)]
pub struct LocalPlayer;

/// The entity of the [`Connection`] that owns this one. That client gets its `OwnerOnly` fields, and can
/// call it, control it and predict it.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
pub struct Owner(pub Entity);

/// The team of a connection, or of an entity. An entity without one is on its owner's.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
pub struct Team(pub u64);

/// Only its owner gets this entity.
#[derive(Component, Clone, Copy, Debug)]
pub struct OwnerOnly;

/// Only its owner and its team get this entity.
#[derive(Component, Clone, Copy, Debug)]
pub struct TeamOnly;

/// A client gets this entity only while it has a [`Viewer`] within this distance. The entity is where its
/// `Transform` says, or a component's `#[rep(position)]` field. A child goes wherever its parent does.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
pub struct CullDistance(pub f32);

/// On an entity with a `Transform` and an [`Owner`], or on a connection with a `Transform`: that client
/// looks from here.
#[derive(Component, Clone, Copy, Debug)]
pub struct Viewer;

/// The entity's weight when bandwidth is short. Without it, that is 1.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
pub struct Priority(pub f32);

/// The most updates of this entity in a second.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
pub struct UpdateRate(pub f32);

/// The entity rarely changes, so a client keeps it when it is out of range. Changes are still sent.
#[derive(Component, Clone, Copy, Debug)]
pub struct Dormant;

/// Comes with each component that has the key `predict`. The entity's `Transform` is then predicted too.
#[derive(Component, Default)]
pub(crate) struct Predicts;
