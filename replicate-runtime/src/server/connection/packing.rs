//! The last phase of a tick: each connection's packets, in order of connection.

use std::time::Duration;

use super::{Connection, Scratch, Shared};
use crate::base::id::ConnectionId;
use crate::base::prefetch::prefetch;
use crate::server::Server;
use crate::server::send::Footing;

const SAMPLED_FOOTINGS: usize = 8;

impl Server {
    /// Returns the connections that have missed lives of pooled objects.
    pub(crate) fn pack(
        &mut self,
        now: Duration,
        send: &mut dyn FnMut(ConnectionId, &[u8]),
    ) -> Vec<ConnectionId> {
        let footing = self.common_footing();
        #[cfg(feature = "parallel")]
        let is_packed = self.pack_with_crew(now, footing, send);
        #[cfg(not(feature = "parallel"))]
        let is_packed = false;
        if !is_packed {
            let Self { world, relevancy, spreader, config, scratch, roster, .. } = self;
            if let Some(footing) = footing {
                scratch.workspace.prepare(world, footing, &spreader.common);
            }
            let shared = Shared { world, relevancy, watchers: &spreader.watchers, config };
            pack_each(roster.slots_mut(), now, shared, scratch, send);
        }

        let mut behind = Vec::new();
        for connection in self.roster.iter_mut() {
            self.spreader.collect_retired(connection);
            if !connection.views.missed_lives.is_empty() {
                behind.push(connection.id);
            }
        }
        self.spreader.refresh_galleries(&mut self.roster);
        self.send_farewells(now, send);
        behind
    }

    /// The commonest footing among the first connections that have changes to take. Those are
    /// encoded ahead, for all that acknowledge as they do.
    fn common_footing(&self) -> Option<Footing> {
        if self.spreader.common.is_empty() {
            return None;
        }
        let takers = self.roster.iter().filter(|each| !each.views.inbox.is_empty());
        let mut footings = takers.filter_map(|each| each.footing(self.world.tick, &self.config));
        let sample: [_; SAMPLED_FOOTINGS] = std::array::from_fn(|_| footings.next());
        let share =
            |footing: &Footing| sample.iter().filter(|each| **each == Some(*footing)).count();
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
