//! The last phase of a tick: has every open connection build its packets.
//!
//! [`Packing`] owns the buffers and the worker threads for that. With any number of threads, the
//! packets are the same, and reach the game on its own thread in order of connection. `Server::tick`
//! is the only caller.

#[cfg(feature = "parallel")]
mod workers;

use std::time::Duration;

#[cfg(feature = "parallel")]
use self::workers::WorkerPool;
use super::config::ServerConfig;
use super::connection::{Connection, ConnectionTable, SendBuffers, SendContext};
use super::interest::Relevancy;
use super::profile::TypeProfile;
use super::send::Tally;
use super::tracking::Subscriptions;
use super::world::World;
use crate::base::id::ConnectionId;

/// What packing reads. The borrows are mutable only so that the parts can be lent to the workers.
pub(super) struct Sources<'a> {
    pub world: &'a mut World,
    pub relevancy: &'a mut Relevancy,
    pub subscriptions: &'a mut Subscriptions,
    pub config: &'a ServerConfig,
}

impl Sources<'_> {
    fn context(&self) -> SendContext<'_> {
        let Self { world, relevancy, subscriptions, config } = self;
        SendContext { world, relevancy, subscriptions, config }
    }
}

#[derive(Default)]
pub(super) struct Packing {
    buffers: SendBuffers,
    #[cfg(feature = "parallel")]
    workers: Option<Box<WorkerPool>>,
}

impl Packing {
    /// Starts the threads that `config` asks for, if it asks for any.
    #[cfg(feature = "parallel")]
    pub fn with_workers(
        schema: &crate::schema::Schema,
        config: ServerConfig,
    ) -> Result<Self, crate::base::error::Error> {
        let workers = (config.threads > 1).then(|| WorkerPool::start(schema, config).map(Box::new));
        Ok(Self { buffers: SendBuffers::default(), workers: workers.transpose()? })
    }

    /// Passes this tick's packets of every connection to `send`.
    pub fn pack(
        &mut self,
        now: Duration,
        sources: Sources<'_>,
        connections: &mut ConnectionTable,
        send: &mut dyn FnMut(ConnectionId, &[u8]),
    ) {
        // Threads are worth waking only if at least two connections have work.
        #[cfg(feature = "parallel")]
        if let Some(workers) = &mut self.workers
            && connections.iter().filter(|each| !each.views.is_at_rest()).nth(1).is_some()
        {
            let slots = connections.slots_mut();
            return workers.pack(now, sources, slots, &mut self.buffers, send);
        }
        pack_each(connections.slots_mut(), now, sources.context(), &mut self.buffers, send);
    }

    /// Starts or stops recording which updates are sent.
    pub fn set_profiling(&mut self, on: bool) {
        self.buffers.tally = on.then(Tally::default);
    }

    /// Adds the bits of this tick's updates to the profiles of their types.
    pub fn charge(&mut self, world: &World, types: &mut [TypeProfile]) {
        self.buffers.tally.iter_mut().for_each(|tally| tally.charge(world, types));
    }
}

/// Sends the packets of some connections. A connection's packets never depend on the others.
fn pack_each(
    slots: &mut [Option<Connection>],
    now: Duration,
    context: SendContext<'_>,
    buffers: &mut SendBuffers,
    send: &mut dyn FnMut(ConnectionId, &[u8]),
) {
    for connection in slots.iter_mut().flatten() {
        let id = connection.id;
        connection.send(now, context, buffers, &mut |packet| send(id, packet));
    }
}
