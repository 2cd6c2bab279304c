//! The end of a run, when the faults stop.

use replicate_runtime::sim::Link;
use replicate_tests::{KEEP_ALIVE_BYTES, SECOND};

use super::{Peer, Run};
use crate::Verdict;
use crate::script::{Op, PeerChange};
use crate::space::Looking;

/// Enough for the largest world to cross the narrowest link.
const MAX_STEPS_TO_SETTLE: usize = 20_000;
/// A budget is lifted after this many of them.
const MAX_STEPS_UNDER_BUDGET: usize = 300;

impl Run<'_> {
    /// Ends the faults, and checks that every view becomes exact and the traffic stops.
    pub fn finish(mut self) -> Verdict {
        for peer in &self.peers {
            self.sim.set_link(peer.id, Link::default());
        }
        // Every goodbye may have been lost, and then the other side would wait for its time-out.
        for step in 0..MAX_STEPS_TO_SETTLE {
            for index in 0..self.peers.len() {
                let id = self.peers[index].id;
                if self.model.connections[&id].closed
                    || self.sim.client(id).disconnect_reason().is_some()
                {
                    let asked = self.model.connections[&id].closed || self.peers[index].has_left;
                    ensure!(
                        asked,
                        "client {id} ended: {:?}",
                        self.sim.client(id).disconnect_reason()
                    );
                    self.change_peer(index, PeerChange::Leave)?;
                    self.change_peer(index, PeerChange::Kick)?;
                } else if step == MAX_STEPS_UNDER_BUDGET {
                    self.look(id, Looking::Budget(None));
                }
            }
            self.step()?;
            // A late goodbye of an earlier attempt can close a connection in any step.
            let is_unaware = |peer: &Peer| {
                self.model.connections[&peer.id].closed
                    && self.sim.client(peer.id).disconnect_reason().is_none()
            };
            let have_sent = self.peers.iter().all(|peer| self.sim.client(peer.id).is_settled());
            if have_sent && self.sim.server().is_settled() && !self.peers.iter().any(is_unaware) {
                break;
            }
        }
        let steps = self.sim.settle().map_err(|error| error.to_string())?;
        (0..steps).for_each(|_| self.model.advance());
        self.check_settled()?;

        if self.script.ops.iter().any(|op| matches!(op, Op::Call(_))) {
            // A piece that was resent and arrives late still gets its receipt.
            (0..2 * SECOND).try_for_each(|_| self.step().map(drop))?;
        }
        // Long enough for every delayed packet to arrive.
        let (seconds, mut sent) = (2, Vec::new());
        for _ in 0..seconds * SECOND {
            sent.extend(self.step()?);
        }
        ensure!(
            sent.iter().all(|packet| packet.1 <= KEEP_ALIVE_BYTES)
                && sent.len() <= seconds * self.peers.len(),
            "more than keep-alives follow: {sent:?}"
        );
        self.check_settled()?;
        self.sim.settle().map(drop).map_err(|error| error.to_string())
    }

    fn check_settled(&mut self) -> Verdict {
        self.peers.iter_mut().try_for_each(|peer| {
            let client = self.sim.client_mut(peer.id);
            peer.observer.check(client, &self.model)?;
            peer.observer.check_settled(client, &self.model)
        })
    }
}
