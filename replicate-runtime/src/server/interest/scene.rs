//! What the game's rules and nodes can read.

use std::fmt;

use super::connections::ConnectionInterest;
use super::objects::Objects;
use super::space::Viewpoint;
use crate::base::id::{ConnectionId, Handle, ObjectId};
use crate::model::declare::Replicated;
use crate::server::world::{Relation, World};

/// Read-only access to the server's objects and contexts.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    world: &'a World,
    objects: &'a Objects,
}

impl<'a> Scene<'a> {
    pub(super) fn new(world: &'a World, objects: &'a Objects) -> Self {
        Self { world, objects }
    }

    /// An object's live value.
    pub fn get<T: Replicated>(&self, object: Handle<T>) -> Option<&'a T> {
        self.world.get(object.id())
    }

    /// An object's position, if it has one.
    pub fn position(&self, object: impl Into<ObjectId>) -> Option<[f64; 3]> {
        let id = object.into();
        self.world.block_of(id).ok().and_then(|_| self.objects.position(self.world, id))
    }

    /// The connection that owns an object, directly or through owning objects.
    pub fn owner(&self, object: impl Into<ObjectId>) -> Option<ConnectionId> {
        self.world.details(object.into()).ok()?.access.owner
    }

    /// The value that [`Server::set_context`](crate::Server::set_context) stored.
    pub fn context<C: 'static>(&self) -> Option<&'a C> {
        self.world.game.get()
    }

    /// The number of the tick that is running, or of the last.
    pub fn tick(&self) -> u64 {
        self.world.tick()
    }
}

impl fmt::Debug for Scene<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scene").field("tick", &self.tick()).finish_non_exhaustive()
    }
}

/// Who is looking, and from where.
#[derive(Clone, Copy)]
pub struct Viewer<'a> {
    pub(super) scene: Scene<'a>,
    pub(super) connection: &'a ConnectionInterest,
    pub(super) viewpoint: Option<&'a Viewpoint>,
}

impl<'a> Viewer<'a> {
    /// A connection at its first viewpoint.
    pub(super) fn first(scene: Scene<'a>, connection: &'a ConnectionInterest) -> Self {
        Self { scene, connection, viewpoint: connection.viewpoints.first() }
    }

    /// The connection.
    pub fn connection(&self) -> ConnectionId {
        self.connection.id
    }

    /// The viewpoint's position, or `None` if the connection has no viewer. A rule is asked for
    /// each of the connection's viewpoints in turn, and a node is given the first.
    pub fn position(&self) -> Option<[f64; 3]> {
        self.viewpoint.map(Viewpoint::position)
    }

    /// The way that this viewpoint faces, if it was given one.
    pub fn direction(&self) -> Option<[f64; 3]> {
        self.viewpoint?.direction()
    }

    /// All of the connection's viewpoints.
    pub fn viewpoints(&self) -> &'a [Viewpoint] {
        &self.connection.viewpoints
    }

    /// The connection's view target.
    pub fn view_target(&self) -> Option<ObjectId> {
        self.connection.view_target
    }

    /// Whether the connection owns an object, or is in the group that is the object's
    /// [team](crate::Server::set_team).
    pub fn is_teammate(&self, object: impl Into<ObjectId>) -> bool {
        let details = self.scene.world.details(object.into());
        details.is_ok_and(|it| self.connection.relation(&it.access) != Relation::Stranger)
    }

    /// The rest of the world.
    pub fn scene(&self) -> Scene<'a> {
        self.scene
    }
}

impl fmt::Debug for Viewer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Viewer");
        fields.field("connection", &self.connection()).field("position", &self.position());
        fields.field("view_target", &self.view_target()).finish()
    }
}
