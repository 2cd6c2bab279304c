//! Explanations and the profiler.

use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId};
use crate::server::Server;
use crate::server::connection::Connection;
use crate::server::explain::{Explainer, Explanation, PropertyExplanation};
use crate::server::profile::{Profile, Profiler};

impl Server {
    /// Says why a connection has an object, or does not.
    pub fn explain(
        &self,
        connection: ConnectionId,
        object: impl Into<ObjectId>,
    ) -> Result<Explanation, Error> {
        self.explainer(connection)?.object(object.into())
    }

    /// Says why a connection gets one of an object's properties, or does not.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchProperty`] if its type has none of that name.
    pub fn explain_property(
        &self,
        connection: ConnectionId,
        object: impl Into<ObjectId>,
        property: &str,
    ) -> Result<PropertyExplanation, Error> {
        self.explainer(connection)?.property(object.into(), property)
    }

    fn explainer(&self, connection: ConnectionId) -> Result<Explainer<'_>, Error> {
        let Self { world, relevancy, fan_out, stepping, .. } = self;
        let connection = self.connections.get(connection)?;
        Ok(Explainer {
            world,
            relevancy,
            subscriptions: &fan_out.subscriptions,
            connection,
            stepping,
        })
    }

    /// Starts a new [`Profile`], or drops the one that there is.
    ///
    /// While this is on, the server reads the clock, and encodes each distinct update a second
    /// time to measure it. That time is in no phase. The packets are the same either way.
    pub fn set_profiling(&mut self, on: bool) {
        self.profiler = if on { Profiler::start(self.schema()) } else { Profiler::default() };
        self.packing.set_profiling(on);
        self.connections.iter_mut().for_each(Connection::reset_traffic);
    }

    /// What it has done since [`set_profiling`](Self::set_profiling) turned that on.
    pub fn profile(&self) -> Option<Profile> {
        self.profiler.report(self.connections.iter().filter_map(Connection::profile))
    }
}
