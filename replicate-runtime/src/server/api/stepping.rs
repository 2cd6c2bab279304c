//! The tick's schedule, who predicts what, and the server's side of a [`Step`](crate::Step).

use std::time::Duration;

use crate::base::error::Error;
use crate::base::id::{ConnectionId, Handle, ObjectId};
use crate::model::declare::Replicated;
use crate::model::rpc::{CallToClients, Destination};
use crate::model::value::Vocabulary;
use crate::protocol::wire::DeedKind;
use crate::server::Server;
use crate::server::stepping::{InputStats, rewound};
use crate::store::Words;

impl Server {
    /// How long it is until the next [`tick`](Self::tick) is due, at the schema's
    /// [tick rate](crate::SchemaBuilder::tick_rate), or at 30 a second without one.
    ///
    /// Sleep for this long before each tick, or in each frame tick while it is zero. Late ticks are
    /// made up, so that clients' clocks stay right, but no more than a quarter of a second of them.
    pub fn until_tick(&self, now: Duration) -> Duration {
        self.schedule.until_due(now)
    }

    /// Says whether a connection predicts an object and its subobjects, in place of what their
    /// `predict` keys say. Only those of them that have the key can be predicted.
    pub fn set_predicted(
        &mut self,
        object: impl Into<ObjectId>,
        connection: ConnectionId,
        predicted: bool,
    ) -> Result<(), Error> {
        let id = object.into();
        ignore_if_just_ended!(self, id, connection);
        self.connections.get(connection)?;
        self.stepping.choose(connection, self.only_root(id)?, predicted);
        Ok(())
    }

    /// How an open connection's inputs have arrived so far.
    pub fn input_stats(&self, connection: ConnectionId) -> InputStats {
        self.stepping.input_stats(connection)
    }
}

/// For a step.
impl Server {
    pub(crate) fn begin_step(&mut self) {
        self.stepping.begin(&self.world, &self.connections);
    }

    pub(crate) fn vocabulary(&self) -> &Vocabulary {
        self.world.vocabulary()
    }

    /// An object's input, unless it is idle, and whether its owner made it for this tick.
    pub(crate) fn step_input(&self, id: ObjectId) -> Option<(Words, bool)> {
        self.stepping.input(id, &self.world)
    }

    /// The tick at which the owner of `viewer` drew other objects. It is the last tick if no client
    /// has said.
    pub(crate) fn view_of(&self, viewer: ObjectId) -> f64 {
        self.stepping.view(viewer, &self.world).map_or(self.world.tick() as f64, |(view, _)| view)
    }

    pub(crate) fn seen<T: Replicated + Default>(
        &self,
        viewer: ObjectId,
        id: ObjectId,
    ) -> Option<T> {
        let view = self.stepping.view(viewer, &self.world);
        // A client draws what it predicts in the present.
        let view = view.filter(|&(_, owner)| !self.stepping.predicts(owner, id, &self.world));
        rewound(&self.world, id, view.map_or(self.world.tick() as f64, |(view, _)| view))
    }

    fn predictors(&self, id: ObjectId) -> Vec<ConnectionId> {
        self.stepping.predictors(id, &self.world, &self.fan_out.subscriptions, &self.connections)
    }

    /// Spawns or acquires an object for the owner of `source`, and confirms it to those who predicted it.
    pub(crate) fn step_spawn<T: Replicated>(
        &mut self,
        source: ObjectId,
        value: T,
        is_pooled: bool,
    ) -> Result<Handle<T>, Error> {
        let owner = self.world.details(source)?.access.owner;
        let predictors = self.predictors(source);
        let handle = if is_pooled { self.acquire(value) } else { self.spawn(value) }?;
        let (object, object_type) = (handle.id(), self.world.type_of(handle.id()));
        self.set_owner(object, owner)?;
        for to in predictors {
            // Without room for the deed, the client withdraws its spawn and gets the object as any other.
            let deed = DeedKind::Spawn { source, object_type, object };
            self.stepping.note_deed(to, deed, Some(object));
        }
        Ok(handle)
    }

    pub(crate) fn step_despawn(&mut self, id: ObjectId) {
        if self.contains(id) {
            self.despawn_or_release(id);
        }
    }

    /// Sends an effect as a call to those who do not predict its object, and in reports to those who do.
    pub(crate) fn step_emit<E: CallToClients>(
        &mut self,
        id: ObjectId,
        effect: &E,
    ) -> Result<(), Error> {
        let (mut predictors, owner) = (self.predictors(id), self.world.access(id).owner);
        let mut has_others = true;
        if E::__SPEC.to == Destination::Owner {
            predictors.retain(|&predictor| Some(predictor) == owner);
            has_others = owner.is_some() && predictors.is_empty();
        }
        let skipped_owner = owner.filter(|_| E::__SPEC.skip_owner);
        predictors.extend(skipped_owner);
        let (calls, cx) = &mut self.calls();
        let message = calls.effect(cx, id, effect, has_others.then_some(&predictors[..]))?;
        for to in predictors.into_iter().filter(|&to| Some(to) != skipped_owner) {
            let deed =
                DeedKind::Effect { bytes: message.bytes.clone(), reliable: message.reliable };
            // As any call to an owner, it goes even if the owner may not see the object.
            let about = Some(id).filter(|_| E::__SPEC.to != Destination::Owner);
            if !self.stepping.note_deed(to, deed, about) {
                self.connections[to.index()].channel().lose(&message);
            }
        }
        Ok(())
    }
}
