//! The server's objects, as the handler of a call reaches them.

use std::any::{Any, TypeId};

use super::objects::Objects;
use super::ownership::Ownership;
use super::{Owner, World};
use crate::base::id::{ConnectionId, ObjectId};
use crate::event::EventObject;
use crate::model::callee::{Callee, Invocation, Peer};
use crate::model::handler::Role;
use crate::schema::Schema;

struct CalledWorld<'a> {
    schema: &'a Schema,
    objects: &'a mut Objects,
    ownership: &'a Ownership,
    /// The type and place of the called object.
    target: (usize, usize),
}

impl World {
    /// Touches a live object, and lends it to the validator and the handler of a call.
    pub fn with_callee<R>(
        &mut self,
        object: ObjectId,
        caller: Option<ConnectionId>,
        run: impl FnOnce(EventObject, &mut Callee<'_>) -> R,
    ) -> R {
        let Self { schema, objects, ownership, game, .. } = self;
        let target = objects.touch(object).expect("the object is live");
        let about = objects.event_object(object);
        let peer = &mut CalledWorld { schema, objects, ownership, target };
        run(
            about,
            &mut Callee::new(Invocation { object, caller, role: Role::Authority }, peer, game),
        )
    }
}

impl Peer for CalledWorld<'_> {
    fn entries(&self, object_type: TypeId) -> Option<&dyn Any> {
        Some(self.objects.table(self.schema.index_of(object_type)?).store.entries())
    }

    fn target(&mut self) -> (&mut dyn Any, usize) {
        (self.objects.table_mut(self.target.0).store.entries_mut(), self.target.1)
    }

    fn place(&self, id: ObjectId) -> Option<usize> {
        Some(self.objects.block_of(id).ok()?.place(id.slot()))
    }

    fn parent(&self, id: ObjectId) -> Option<ObjectId> {
        self.objects.block_of(id).ok().and_then(|_| self.objects.parent_of(id))
    }

    fn children(&self, id: ObjectId) -> Vec<ObjectId> {
        self.objects.children(id).collect()
    }

    fn owned_by(&self, connection: ConnectionId) -> Vec<ObjectId> {
        let roots = self.ownership.roots_of(Owner::Connection(connection));
        let mut owned = self.ownership.with_owned(self.objects, roots);
        // An object that another client writes stays that client's until its last writes arrive.
        owned.retain(|&id| self.objects.access(id).owner == Some(connection));
        owned
    }
}
