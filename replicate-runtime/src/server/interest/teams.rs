//! Groups, and the teams that are made of them.
//!
//! A connection is in any number of groups. An object is on at most one team, which is the number
//! of a group, and the world works that out. From the two follows the connection's [`Relation`] to the
//! object, which is all that team-only objects, subobjects and properties ask about.

use super::{Relevancy, set_member};
use crate::base::id::{ConnectionId, ObjectId};
use crate::server::world::{Audience, Relation, Relations, World};

impl Relevancy {
    pub fn set_group(&mut self, world: &World, id: ConnectionId, group: u64, is_member: bool) {
        if !self.connections.set_group(id, group, is_member) {
            return;
        }
        let index = id.index();
        self.reconsider_subobjects(index);
        // An edited object may have left the team, and be back on it before the next tick notices.
        let may_be_on_team =
            |id| world.access(id).team == Some(group) || world.is_access_edited(id);
        let objects = self.team_only.iter().filter(|&&id| may_be_on_team(id));
        objects.for_each(|&id| self.connections[index].reconsider(id));
        self.new_audiences.extend(self.spectators.of(index).chain([index]));
    }

    pub fn group_members(&self, group: u64) -> impl Iterator<Item = ConnectionId> {
        self.connections.members(group)
    }

    /// Empty for a connection that has closed.
    pub fn groups_of(&self, connection: ConnectionId) -> impl Iterator<Item = u64> {
        self.connections.find(connection).into_iter().flat_map(|it| &it.groups).copied()
    }

    pub fn set_team_only(&mut self, id: ObjectId, on: bool) {
        self.objects.set(id, |object| &mut object.team_only, on);
        set_member(&mut self.team_only, id, on);
    }

    /// Has an object whose team has changed judged again, if its relevancy can depend on that.
    pub fn note_new_team(&mut self, world: &World, id: ObjectId) {
        let object = &self.objects[id];
        let asks = object.team_only || object.filter.is_some_and(|filter| !filter.is_open());
        if asks && world.block_of(id).is_ok() {
            self.objects.mark_dirty(id);
        }
    }

    /// What a connection is to some objects of a block now, for the conditions of their properties.
    #[inline]
    pub fn relations(
        &self,
        world: &World,
        connection: usize,
        block: usize,
        objects: u64,
    ) -> Relations {
        let block = world.block(block);
        block.relations(objects, |access| {
            let own = &self.connections[connection];
            let lent =
                own.watched.map(|watched| self.connections[watched.index()].relation(access));
            let layout = &world.table(block.object_type()).layout;
            match own.relation(access).max(lent.unwrap_or_default().min(Relation::Spectator)) {
                // The team then shares one encoding with everyone else.
                Relation::Teammate if !access.has_team_only(layout) => Relation::Stranger,
                relation => relation,
            }
        })
    }

    /// The audience that a connection is for an object now. Its view follows in the next tick.
    pub fn audience(&self, world: &World, connection: usize, id: ObjectId) -> Audience {
        let relation = self.relations(world, connection, id.block(), id.bit()).get(id.slot());
        Audience { relation, replay: self.connections[connection].is_replay }
    }

    /// Whether a connection's audiences may differ from the last tick's through a change on its side.
    pub fn has_new_audiences(&self, connection: usize) -> bool {
        self.new_audiences.contains(&connection)
    }

    /// Takes one such connection.
    pub fn pop_with_new_audiences(&mut self) -> Option<usize> {
        self.new_audiences.pop_first()
    }
}
