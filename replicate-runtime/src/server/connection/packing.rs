//! The last phase of a tick: each connection's packets, in order of connection.

use std::time::Duration;

use super::{Connection, Scratch, Shared};
use crate::base::id::ConnectionId;
use crate::base::prefetch::prefetch;
use crate::server::Server;
use crate::server::send::TickBaselines;

const SAMPLED_TICK_BASELINES: usize = 8;

impl Server {
    /// Returns the connections that have missed lives of pooled objects.
    pub(crate) fn pack(
        &mut self,
        now: Duration,
        send: &mut dyn FnMut(ConnectionId, &[u8]),
    ) -> Vec<ConnectionId> {
        let tick_baselines = self.common_tick_baselines();
        #[cfg(feature = "parallel")]
        let is_packed = self.pack_with_workers(now, tick_baselines, send);
        #[cfg(not(feature = "parallel"))]
        let is_packed = false;
        if !is_packed {
            let Self { world, relevancy, fan_out, config, scratch, connections, .. } = self;
            if let Some(tick_baselines) = tick_baselines {
                scratch.workspace.prepare(world, tick_baselines, &fan_out.common);
            }
            let shared = Shared { world, relevancy, subscriptions: &fan_out.subscriptions, config };
            pack_each(connections.slots_mut(), now, shared, scratch, send);
        }

        let mut behind = Vec::new();
        for connection in self.connections.iter_mut() {
            self.fan_out.collect_retired(connection);
            if !connection.views.missed_lives.is_empty() {
                behind.push(connection.id);
            }
        }
        self.fan_out.refresh_subscribers(&mut self.connections);
        self.send_farewells(now, send);
        behind
    }

    /// The commonest pair of baselines among the first connections that have changes to take. Those are
    /// encoded ahead, for all that acknowledge as they do.
    fn common_tick_baselines(&self) -> Option<TickBaselines> {
        if self.fan_out.common.is_empty() {
            return None;
        }
        let takers = self.connections.iter().filter(|each| !each.views.inbox.is_empty());
        let mut tick_baselines =
            takers.filter_map(|each| each.tick_baselines(self.world.tick(), &self.config));
        let sample: [_; SAMPLED_TICK_BASELINES] = std::array::from_fn(|_| tick_baselines.next());
        let share = |tick_baselines: &TickBaselines| {
            sample.iter().filter(|each| **each == Some(*tick_baselines)).count()
        };
        sample.into_iter().flatten().max_by_key(share)
    }
}

/// Sends the packets of some connections. Those of one never depend on which others are among them.
pub(crate) fn pack_each(
    slots: &mut [Option<Connection>],
    now: Duration,
    shared: Shared<'_>,
    scratch: &mut Scratch,
    send: &mut dyn FnMut(ConnectionId, &[u8]),
) {
    for index in 0..slots.len() {
        slots.get(index + Connection::PREFETCH_STAGES + 1).into_iter().for_each(prefetch);
        for stage in 0..Connection::PREFETCH_STAGES {
            if let Some(Some(connection)) = slots.get(index + Connection::PREFETCH_STAGES - stage) {
                connection.prefetch(stage);
            }
        }
        if let Some(connection) = &mut slots[index] {
            let id = connection.id;
            connection.send(now, shared, scratch, &mut |packet| send(id, packet));
        }
    }
}
