//! Budgets, priorities and update rates.

use crate::base::error::Error;
use crate::base::id::{ConnectionId, Handle, ObjectId};
use crate::model::declare::{Placement, Replicated};
use crate::protocol::budget::Budget;
use crate::server::Server;
use crate::server::interest::Viewer;

impl Server {
    /// Limits all the bytes of a connection's packets in any second, once its handshake is done.
    /// It must be at least 300. When there is more to send, objects go by priority and time waited.
    pub fn set_bandwidth(
        &mut self,
        connection: ConnectionId,
        bytes_per_second: u32,
    ) -> Result<(), Error> {
        Budget::check_rate(bytes_per_second)?;
        self.edit_budget(connection, |budget| budget.game = Some(bytes_per_second))
    }

    /// Lifts a connection's budget.
    pub fn clear_bandwidth(&mut self, connection: ConnectionId) -> Result<(), Error> {
        self.edit_budget(connection, |budget| budget.game = None)
    }

    /// A connection's budget in bytes per second, if it has one.
    pub fn bandwidth(&self, connection: ConnectionId) -> Option<u32> {
        self.connections.get(connection).ok()?.budget.as_ref()?.game
    }

    /// For a transport: sets or lifts the rate that a connection's link can carry, which must be
    /// at least 300. The lower of this and the game's [budget](Self::set_bandwidth) applies.
    pub fn set_transport_limit(
        &mut self,
        connection: ConnectionId,
        bytes_per_second: Option<u32>,
    ) -> Result<(), Error> {
        bytes_per_second.map_or(Ok(()), Budget::check_rate)?;
        self.edit_budget(connection, |budget| budget.transport = bytes_per_second)
    }

    /// The limit that a connection's transport has set, in bytes per second.
    pub fn transport_limit(&self, connection: ConnectionId) -> Option<u32> {
        self.connections.get(connection).ok()?.budget.as_ref()?.transport
    }

    fn edit_budget(
        &mut self,
        connection: ConnectionId,
        edit: impl FnOnce(&mut Budget),
    ) -> Result<(), Error> {
        ignore_if_just_ended!(self, connection);
        self.connections.get_mut(connection)?.edit_budget(edit);
        Ok(())
    }

    /// Overrides the priority of an object's type. It must be positive and finite, and counts as
    /// at most a million.
    pub fn set_priority(
        &mut self,
        object: impl Into<ObjectId>,
        priority: f32,
    ) -> Result<(), Error> {
        let id = root_unless_just_ended!(self, object);
        Placement::check_priority(priority)?;
        self.relevancy.objects.set_priority(id, priority);
        Ok(())
    }

    /// Lets the priority of each `T` differ by connection: it is multiplied by what the rule returns
    /// for that connection. A NaN or a negative factor counts as 0, with which an object goes last
    /// and still does not starve.
    ///
    /// The rule is asked only about objects that compete for a budget, and is given the connection's
    /// first viewer. It replaces the type's earlier rule.
    pub fn set_priority_rule<T: Replicated>(
        &mut self,
        rule: impl Fn(Handle<T>, &T, &Viewer<'_>) -> f32 + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let rule = move |id: ObjectId, viewer: &Viewer<'_>| {
            viewer.scene().get(id.into()).map_or(1.0, |value| rule(id.into(), value, viewer))
        };
        self.relevancy.priority_rules.insert(self.schema().type_index::<T>()?, Box::new(rule));
        Ok(())
    }

    /// Overrides how often in a second an object's changes go out: from 0.001 to 1,000, or `None`
    /// for every tick. The last change always arrives.
    pub fn set_update_hz(
        &mut self,
        object: impl Into<ObjectId>,
        hertz: Option<f32>,
    ) -> Result<(), Error> {
        let id = root_unless_just_ended!(self, object);
        hertz.map_or(Ok(()), Placement::check_update_hz)?;
        self.world.edit_update_rate(id, |rate| rate.update_hz = hertz);
        Ok(())
    }

    /// Has an object's changes go out in the next tick, whatever its update rate or dormancy, and
    /// before other objects' under a budget. It does not end a pause or ask for a manual copy.
    pub fn force_update(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let object = object.into();
        ignore_if_just_ended!(self, object);
        let id = self.root(object)?;
        self.flush_dormancy(id)?;
        self.world.skip_wait(id);
        self.relevancy.objects.force_update(id, self.world.tick() + 1);
        Ok(())
    }
}
