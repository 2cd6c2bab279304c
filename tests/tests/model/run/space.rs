//! Performs the operations on relevancy, and checks the server's own account against the model.

use std::collections::{BTreeSet, VecDeque};

use fastrand::Rng;
use replicate_runtime::prelude::*;
use replicate_runtime::{Delivery, Error, Viewer, Viewpoint};

use super::Run;
use crate::Verdict;
use crate::model::Owner;
use crate::objects;
use crate::space::{Answer, Looking, Pairing, Placing, Point, SpaceOp, rule_allows, somewhere};
use crate::values::Value;

/// The ticks that fit in a second, both ends included.
const WINDOW_TICKS: usize = 31;

/// The pairs that the game's rule refuses.
#[derive(Default)]
pub struct Cloaks(BTreeSet<(ConnectionId, ObjectId)>);

/// A connection's budget, and the bytes of each of its last ticks under that budget.
pub struct Meter {
    bytes_per_second: u32,
    recent: VecDeque<usize>,
}

fn rule(id: ObjectId, viewer: &Viewer<'_>) -> bool {
    let cloaks = viewer.scene().context::<Cloaks>().unwrap();
    rule_allows(cloaks.0.contains(&(viewer.connection(), id)), viewer.position().map(|at| at[0]))
}

/// Checks that a link was refused if it closes a cycle, and only then. Returns whether it was made.
pub fn linked(id: ObjectId, outcome: Result<(), Error>, is_cycle: bool) -> Verdict<bool> {
    let expected = if is_cycle { Err(Error::RelevancyCycle(id)) } else { Ok(()) };
    ensure!(outcome == expected, "a link gave {outcome:?}, and should give {expected:?}");
    Ok(!is_cycle)
}

impl Run<'_> {
    pub(super) fn perform_in_space(&mut self, op: SpaceOp) -> Verdict {
        match op {
            SpaceOp::Scatter { count, seed } => {
                let mut rng = Rng::with_seed(seed);
                for id in self.live.clone().into_iter().rev().take(count) {
                    self.teleport(id, somewhere(&mut rng));
                }
            }
            SpaceOp::Wander { steps, stride, speed, seed } => {
                for _ in 0..steps {
                    self.wander(stride, speed, seed);
                    self.step()?;
                }
            }
            SpaceOp::Rule(on) => {
                self.model.space.has_rule = on;
                objects::set_rule(self.sim.server_mut(), on.then_some(rule));
            }
            SpaceOp::Object(object, change) => {
                self.pick_object(object).map_or(Ok(()), |id| self.place(id, change))?;
            }
            SpaceOp::Peer(peer, change) => {
                self.pick_peer(peer).into_iter().for_each(|peer| self.look(peer, change));
            }
            SpaceOp::Pair(object, peer, change) => {
                if let Some((id, peer)) = self.pick_object(object).zip(self.pick_peer(peer)) {
                    self.pair(id, peer, change)?;
                }
            }
        }
        Ok(())
    }

    fn pick_object(&self, number: usize) -> Option<ObjectId> {
        Some(self.live[number.checked_rem(self.live.len())?])
    }

    fn pick_peer(&self, number: usize) -> Option<ConnectionId> {
        let id = self.peers[number.checked_rem(self.peers.len())?].id;
        (!self.model.connections[&id].closed).then_some(id)
    }

    fn teleport(&mut self, id: ObjectId, to: Point) {
        if self.model.objects[&id].kind.has_position() {
            return self.write(id, 0, Value::Place(to));
        }
        self.model.space.sites.get_mut(&id).unwrap().position = Some(to);
        self.sim.server_mut().set_position(id, to).unwrap();
    }

    /// The same seed gives each mover the same heading.
    fn wander(&mut self, stride: usize, speed: f32, seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let mut moved = |from: Point| from.map(|value| value + (rng.f32() * 2.0 - 1.0) * speed);
        for peer in
            (0..self.peers.len()).filter_map(|peer| self.pick_peer(peer)).collect::<Vec<_>>()
        {
            let viewers = self.model.space.outlooks[&peer].viewers.iter();
            self.set_viewers(peer, viewers.map(|&at| moved(at)).collect());
        }
        for id in self.live.clone().into_iter().step_by(stride) {
            if let Some(from) = self.model.position(id) {
                self.teleport(id, moved(from));
            }
        }
    }

    fn set_viewers(&mut self, peer: ConnectionId, viewers: Vec<Point>) {
        let viewpoints: Vec<_> = viewers.iter().map(|&at| Viewpoint::at(at)).collect();
        self.sim.server_mut().set_viewers(peer, &viewpoints).unwrap();
        self.model.space.outlooks.get_mut(&peer).unwrap().viewers = viewers;
    }

    fn place(&mut self, id: ObjectId, change: Placing) -> Verdict {
        let leader = match (change, self.model.objects[&id].owner) {
            (Placing::Parent(Some(other)) | Placing::DependOn(other, _), _) => {
                self.pick_object(other)
            }
            (Placing::UseOwnerRelevancy(true), Owner::Object(owner)) => Some(owner),
            _ => None,
        };
        let is_cycle = leader.is_some_and(|leader| self.model.leans_on(leader, id));
        let (server, space) = (self.sim.server_mut(), &mut self.model.space);
        let site = space.sites.get_mut(&id).unwrap();
        let is_dormant = matches!(site.dormancy, Dormancy::DormantAll | Dormancy::DormantPartial);
        let outcome = match change {
            Placing::Teleport(to) => {
                self.teleport(id, to);
                Ok(())
            }
            Placing::ClearPosition if site.position.take().is_some() => server.clear_position(id),
            Placing::ClearPosition => Ok(()),
            Placing::CullDistance(distance) => {
                site.cull_distance = Some(distance);
                server.set_cull_distance(id, distance)
            }
            Placing::AlwaysRelevant(on) => {
                site.always_relevant = on;
                server.set_always_relevant(id, on)
            }
            Placing::OwnerOnly(on) => {
                site.owner_only = on;
                server.set_owner_only(id, on)
            }
            Placing::Hidden(on) => {
                site.hidden = on;
                server.set_hidden(id, on)
            }
            Placing::Colliding(on) => {
                site.intangible = !on;
                server.set_colliding(id, on)
            }
            Placing::UseOwnerRelevancy(on) => {
                if linked(id, server.set_use_owner_relevancy(id, on), is_cycle)? {
                    site.use_owner_relevancy = on;
                }
                Ok(())
            }
            Placing::Parent(_) => {
                let outcome = match leader {
                    Some(parent) => server.attach(id, parent),
                    None => server.detach(id),
                };
                if linked(id, outcome, is_cycle)? {
                    site.parent = leader;
                }
                Ok(())
            }
            Placing::DependOn(_, true) => {
                if linked(id, server.add_dependent(leader.unwrap(), id), is_cycle)? {
                    site.principals.extend(leader);
                }
                Ok(())
            }
            Placing::DependOn(_, false) => {
                site.principals.remove(&leader.unwrap());
                server.remove_dependent(leader.unwrap(), id)
            }
            Placing::Key(key) => {
                site.key = key;
                server.set_interest_key(id, key)
            }
            Placing::Dormancy(dormancy) => {
                if std::mem::replace(&mut site.dormancy, dormancy) != dormancy {
                    site.skips_wait = true;
                    for (_, tie) in space.ties.iter_mut().filter(|(pair, _)| pair.1 == id) {
                        (tie.dormant, tie.was_dormant) = (false, false);
                    }
                }
                server.set_dormancy(id, dormancy)
            }
            Placing::Flush => {
                site.skips_wait |= is_dormant;
                site.flushed = true;
                server.flush_dormancy(id)
            }
            Placing::Priority(priority) => server.set_priority(id, priority),
            Placing::Period(period) => {
                if site.period.map(|old| old.0) != period {
                    site.period = period.map(|period| (period, self.model.tick));
                }
                server.set_update_hz(id, period.map(|period| 30.0 / period as f32))
            }
            Placing::ForceUpdate => {
                (site.skips_wait, site.flushed) = (true, true);
                server.force_update(id)
            }
        };
        outcome.map_err(|error| format!("{change:?} was refused: {error}"))
    }

    pub(super) fn look(&mut self, peer: ConnectionId, change: Looking) {
        let server = self.sim.server_mut();
        let outlook = self.model.space.outlooks.get_mut(&peer).unwrap();
        match change {
            Looking::Viewers { count, seed } => {
                let mut rng = Rng::with_seed(seed);
                self.set_viewers(peer, (0..count).map(|_| somewhere(&mut rng)).collect());
            }
            Looking::NoViewTarget => {
                outlook.view_target = None;
                server.clear_view_target(peer).unwrap();
            }
            Looking::Subscribe(key, true) => {
                outlook.keys.insert(key);
                server.subscribe(peer, key).unwrap();
            }
            Looking::Subscribe(key, false) => {
                outlook.keys.remove(&key);
                server.unsubscribe(peer, key).unwrap();
            }
            Looking::Budget(Some(bytes_per_second)) => {
                self.meters.insert(peer, Meter { bytes_per_second, recent: VecDeque::new() });
                server.set_bandwidth(peer, bytes_per_second).unwrap();
            }
            Looking::Budget(None) => {
                self.meters.remove(&peer);
                server.clear_bandwidth(peer).unwrap();
            }
        }
    }

    fn pair(&mut self, id: ObjectId, peer: ConnectionId, change: Pairing) -> Verdict {
        let (server, space) = (self.sim.server_mut(), &mut self.model.space);
        match change {
            Pairing::ViewTarget => {
                space.outlooks.get_mut(&peer).unwrap().view_target = Some(id);
                server.set_view_target(peer, id).unwrap();
            }
            Pairing::Force(on) => {
                space.tie_mut(peer, id).forced = on;
                server.force_relevant(peer, id, on).unwrap();
            }
            Pairing::Dormant(on) => {
                let outcome = server.set_dormant_for(id, peer, on);
                if space.sites[&id].dormancy != Dormancy::DormantPartial {
                    ensure!(outcome == Err(Error::NotPartlyDormant(id)), "it gave {outcome:?}");
                    return Ok(());
                }
                outcome.unwrap();
                let tie = space.tie_mut(peer, id);
                let falls_asleep = !std::mem::replace(&mut tie.dormant, on) && on;
                tie.was_dormant &= on;
                space.sites.get_mut(&id).unwrap().skips_wait |= falls_asleep;
            }
            Pairing::Cloak(on) => {
                space.tie_mut(peer, id).cloaked = on;
                let cloaks = &mut server.context_mut::<Cloaks>().unwrap().0;
                _ = if on { cloaks.insert((peer, id)) } else { cloaks.remove(&(peer, id)) };
            }
        }
        Ok(())
    }

    /// Checks that the tick which has just run acted on the model's answers, within each budget.
    pub(super) fn check_space(&mut self, sent: &[(ConnectionId, usize)]) -> Verdict {
        let (server, tick) = (self.sim.server(), self.model.tick);
        for peer in server.connections().filter(|&peer| server.is_connected(peer)) {
            for &id in &self.live {
                let told = server.explain(peer, id).unwrap();
                let is_relevant = self.model.space.tie(peer, id).answer == Answer::Relevant;
                let is_served = match told.delivery {
                    Delivery::Leaving => is_relevant,
                    delivery => !matches!(delivery, Delivery::NoCopy | Delivery::Kept),
                };
                ensure!(
                    told.relevant == is_relevant && is_served == is_relevant,
                    "tick {tick}: the model says relevant: {is_relevant}, but {told}"
                );
            }
            if let Some(Meter { bytes_per_second, recent }) = self.meters.get_mut(&peer) {
                recent.push_front(sent.iter().filter(|to| to.0 == peer).map(|to| to.1).sum());
                recent.truncate(WINDOW_TICKS);
                let bytes: usize = recent.iter().sum();
                ensure!(
                    bytes <= *bytes_per_second as usize,
                    "tick {tick}: {bytes} bytes in a second are over {bytes_per_second}"
                );
            }
        }
        Ok(())
    }
}
