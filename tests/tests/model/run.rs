//! Performs each operation on the simulator and on the model.

mod finish;
mod space;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash};
use std::rc::Rc;

use fastrand::Rng;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::Simulation;
use replicate_runtime::{CopyMode, DisconnectReason, Error, ServerConfig, ServerEvent, Warning};

use self::space::{Cloaks, Meter, linked};
use crate::Verdict;
use crate::model::{Model, Object, Owner, Written};
use crate::objects::{self, Kind};
use crate::observer::Observer;
use crate::script::{Edit, ObjectChange, Op, PeerChange, Script};
use crate::values::{Source, Value};

struct Peer {
    id: ConnectionId,
    observer: Observer,
    packet_size: usize,
    /// Whether its client has said goodbye, on this connection or an earlier one.
    has_left: bool,
}

pub struct Run<'a> {
    script: &'a Script,
    sim: Simulation,
    model: Model,
    peers: Vec<Peer>,
    meters: BTreeMap<ConnectionId, Meter>,
    /// The live objects, oldest first, and all that there have been.
    live: Vec<ObjectId>,
    spawned: Vec<ObjectId>,
    writes: usize,
    /// If set, every other write is altered on its way to the server, and nothing is checked.
    faithful_writes: Option<BTreeSet<usize>>,
    /// For each object, a tick by which the first connection's first sight of it was over.
    first_sight_over: BTreeMap<ObjectId, u64>,
    /// The first connection's packets, each with its tick.
    pub sent_to_first: Vec<(u64, Vec<u8>)>,
    /// A hash of every packet so far, in order.
    pub trail: DefaultHasher,
}

impl<'a> Run<'a> {
    pub fn new(script: &'a Script, faithful_writes: Option<BTreeSet<usize>>) -> Self {
        Self { faithful_writes, ..Self::with_threads(script, 1) }
    }

    pub fn with_threads(script: &'a Script, threads: usize) -> Self {
        let config = ServerConfig::default()
            .threads(threads)
            .history_ticks(script.history_ticks)
            .packet_size(script.packet_size)
            .packets_per_tick(script.packets_per_tick)
            .strategy(script.space.strategy)
            .axes(script.space.axes)
            .cull_margin(script.space.margin)
            .linger(script.space.linger)
            .hold_dormant_writes(script.space.hold);
        let mut server = Server::with_config(objects::schema(), config).unwrap();
        server.set_context(Cloaks::default());
        let mut model = Model::default();
        model.space.settings = script.space;
        Self {
            script,
            sim: Simulation::with_server(server, script.seed),
            model,
            meters: BTreeMap::new(),
            peers: Vec::new(),
            live: Vec::new(),
            spawned: Vec::new(),
            writes: 0,
            faithful_writes: None,
            first_sight_over: BTreeMap::new(),
            sent_to_first: Vec::new(),
            trail: DefaultHasher::new(),
        }
    }

    pub fn perform(&mut self, op: &Op) -> Verdict {
        match *op {
            Op::Step => _ = self.step()?,
            Op::Drift { steps, stride } => {
                for _ in 0..steps {
                    self.drift(stride);
                    self.step()?;
                }
            }
            Op::Spawn { kind, count, seed } => {
                (seed..).take(count).try_for_each(|seed| self.spawn(kind, seed))?;
            }
            Op::Despawn { object, count } => {
                for _ in 0..count.min(self.live.len()) {
                    let id = self.live.remove(object % self.live.len());
                    self.model.objects[&id].kind.despawn(self.sim.server_mut(), id);
                    self.model.despawn(id);
                }
            }
            Op::Object(object, change) if !self.live.is_empty() => {
                self.change_object(self.live[object % self.live.len()], change)?;
            }
            Op::Connect(link) => {
                let id = self.sim.connect(link);
                let peer = self.open(id, false);
                self.peers.push(peer);
            }
            Op::Peer(peer, change) if !self.peers.is_empty() => {
                self.change_peer(peer % self.peers.len(), change)?;
            }
            Op::Space(op) => self.perform_in_space(op)?,
            Op::Call(dial) if !self.live.is_empty() && !self.peers.is_empty() => {
                let peer = self.peers[dial.peer % self.peers.len()].id;
                let id = self.live[dial.object % self.live.len()];
                crate::calls::perform(&mut self.sim, &mut self.model, dial, peer, id);
            }
            Op::Object(..) | Op::Peer(..) | Op::Call(_) => {}
        }
        Ok(())
    }

    fn spawn(&mut self, kind: Kind, seed: u64) -> Verdict {
        let id = kind.spawn(self.sim.server_mut());
        let known = self.model.objects.insert(id, Object::new(kind));
        ensure!(known.is_none(), "{id} names a second object");
        self.model.space.sites.insert(id, Default::default());
        self.live.push(id);
        self.spawned.push(id);
        let mut rng = Rng::with_seed(seed);
        for property in 0..kind.properties().len() {
            if rng.u8(..4) > 0 {
                self.edit(id, property, Edit::Jump, rng.u64(..));
            }
        }
        Ok(())
    }

    fn drift(&mut self, stride: usize) {
        for id in self.live.clone().into_iter().step_by(stride) {
            for (property, old) in self.model.objects[&id].live.clone().iter().enumerate() {
                if let Some(new) = old.value.drifted() {
                    self.write(id, property, new);
                }
            }
        }
    }

    fn source(&self, seed: u64) -> Source<'_> {
        Source { rng: Rng::with_seed(seed), blob_len: self.script.blob_len, targets: &self.spawned }
    }

    fn edit(&mut self, id: ObjectId, property: usize, edit: Edit, seed: u64) {
        let object = &self.model.objects[&id];
        let old = &object.live[property].value;
        let new = match edit {
            Edit::Nudge => self.source(seed).nudge(old),
            Edit::Jump => self.source(seed).jump(old),
            Edit::Revert => object.previous[property].clone(),
            Edit::Reset => object.kind.defaults().swap_remove(property),
            Edit::Same => old.clone(),
        };
        self.write(id, property, new);
    }

    fn write(&mut self, id: ObjectId, property: usize, value: Value) {
        self.writes += 1;
        let write = self.writes;
        let sent = match &self.faithful_writes {
            Some(faithful) if !faithful.contains(&write) => match &value {
                Value::Wares(wares) => Some(Value::Wares(self.source(write as u64).refill(wares))),
                _ => write.is_multiple_of(2).then(|| self.source(write as u64).jump(&value)),
            },
            _ => Some(value.clone()),
        };
        let object = self.model.object_mut(id);
        if let Some(value) = sent {
            object.kind.write(self.sim.server_mut(), id, property, value);
        }
        let slot = &mut Rc::make_mut(&mut object.live)[property];
        object.previous[property] = std::mem::replace(slot, Written { value, write }).value;
    }

    fn change_object(&mut self, id: ObjectId, change: ObjectChange) -> Verdict {
        let (server, object) = (self.sim.server_mut(), self.model.object_mut(id));
        let properties = object.kind.properties();
        let with = |condition| {
            properties.iter().filter(move |each| each.1 == condition).map(|each| each.0)
        };
        let outcome = match change {
            ObjectChange::Write { property, edit, seed } => {
                self.edit(id, property % properties.len(), edit, seed);
                Ok(())
            }
            ObjectChange::Owner(peer) => {
                let peer = peer.and_then(|peer| self.peers.get(peer % self.peers.len().max(1)));
                let owner =
                    peer.map(|peer| peer.id).filter(|id| !self.model.connections[id].closed);
                self.model.object_mut(id).owner = owner.map_or(Owner::Nobody, Owner::Connection);
                server.set_owner(id, owner)
            }
            ObjectChange::OwningObject(owner) => {
                let owner = self.live[owner % self.live.len()];
                let outcome = server.set_owning_object(id, owner);
                if self.model.owning_chain(owner).any(|link| link == id) {
                    ensure!(outcome == Err(Error::OwnershipCycle(id)), "a cycle gave {outcome:?}");
                    return Ok(());
                }
                let follows = self.model.space.sites[&id].use_owner_relevancy;
                if linked(id, outcome, follows && self.model.leans_on(owner, id))? {
                    self.model.object_mut(id).owner = Owner::Object(owner);
                }
                Ok(())
            }
            ObjectChange::Autonomous(on) => {
                object.autonomous = on;
                server.set_autonomous(id, on)
            }
            ObjectChange::Physics(on) => {
                object.physics = on;
                server.set_replicates_physics(id, on)
            }
            ObjectChange::Custom(on) => {
                object.custom = on;
                with(Condition::Custom)
                    .try_for_each(|name| server.set_custom_condition(id, name, on))
            }
            ObjectChange::Dynamic(condition) => {
                object.dynamic = condition;
                with(Condition::Dynamic)
                    .try_for_each(|name| server.set_dynamic_condition(id, name, condition))
            }
            ObjectChange::Manual(on) => {
                object.manual = on;
                server.set_copy_mode(id, if on { CopyMode::Manual } else { CopyMode::Auto })
            }
            ObjectChange::RequestCopy => {
                object.copy_requested = true;
                server.request_copy(id)
            }
            ObjectChange::Paused(on) => {
                object.paused = on;
                if on { server.pause(id) } else { server.resume(id) }
            }
        };
        outcome.map_err(|error| format!("{change:?} was refused: {error}"))
    }

    fn open(&mut self, id: ConnectionId, has_left: bool) -> Peer {
        self.model.connections.insert(id, Default::default());
        self.model.space.outlooks.insert(id, Default::default());
        Peer { id, observer: Observer::new(id), packet_size: self.script.packet_size, has_left }
    }

    fn change_peer(&mut self, index: usize, change: PeerChange) -> Verdict {
        let peer = &mut self.peers[index];
        let (id, server) = (peer.id, self.sim.server_mut());
        match change {
            PeerChange::Links { to_client, to_server } => {
                self.sim.set_links(id, to_client, to_server)
            }
            PeerChange::Leave => {
                peer.has_left = true;
                self.sim.client_mut(id).disconnect();
            }
            PeerChange::Reconnect(link) => {
                self.sim.client_mut(id).disconnect();
                peer.observer.check(self.sim.client_mut(id), &self.model)?;
                self.model.close(id);
                let (id, has_left) = (self.sim.reconnect(id, link), peer.has_left);
                self.peers[index] = self.open(id, has_left);
            }
            _ if self.model.connections[&id].closed => {}
            PeerChange::Replay(on) => {
                self.model.connection_mut(id).replay = on;
                server.set_replay(id, on).unwrap();
            }
            PeerChange::PacketSize(bytes) => {
                peer.packet_size = bytes;
                server.set_packet_size(id, bytes).unwrap();
            }
            PeerChange::Kick => {
                self.model.close(id);
                // The storm has the last state that a graceful disconnect sends.
                let reason =
                    replicate_runtime::DisconnectReason::ClosedByServer("kicked".to_owned());
                server.end_connection(id, reason).unwrap();
            }
        }
        Ok(())
    }

    /// Returns the connection and size of each packet that the server sent.
    fn step(&mut self) -> Verdict<Vec<(ConnectionId, usize)>> {
        let (mut sent, first) = (Vec::new(), self.peers.first().map(|peer| peer.id));
        self.sim.step_with(|id, packet| {
            sent.push((id, packet.len()));
            (id, packet).hash(&mut self.trail);
            if Some(id) == first {
                self.sent_to_first.push((self.model.tick + 1, packet.to_vec()));
            }
        });
        self.follow_server_events()?;
        for (&id, outlook) in &mut self.model.space.outlooks {
            outlook.joined = self.sim.server().is_connected(id);
        }
        self.model.advance();
        if self.faithful_writes.is_some() {
            return Ok(sent);
        }
        if !self.script.space.flat {
            self.check_space(&sent)?;
        }
        for peer in &mut self.peers {
            let at = |error| format!("tick {}, connection {}: {error}", self.model.tick, peer.id);
            let sizes = || sent.iter().filter(|packet| packet.0 == peer.id).map(|packet| packet.1);
            ensure!(
                sizes().all(|size| size <= peer.packet_size),
                "a packet is too large: {sent:?}"
            );
            ensure!(sizes().count() <= self.script.packets_per_tick, "too many packets: {sent:?}");
            peer.observer.check(self.sim.client_mut(peer.id), &self.model).map_err(at)?;
        }
        if first.is_some() && self.sim.server().is_settled() {
            self.model.note_settled();
            for &id in &self.live {
                self.first_sight_over.entry(id).or_insert(self.model.tick);
            }
        }
        Ok(sent)
    }

    /// The network decides when the server hears that a client has left.
    fn follow_server_events(&mut self) -> Verdict {
        for event in self.sim.server_mut().drain_events() {
            match event {
                ServerEvent::Disconnected { connection, reason, .. } => {
                    let left = self.peers.iter().any(|peer| peer.id == connection && peer.has_left);
                    ensure!(
                        self.model.connections[&connection].closed
                            || left && reason == DisconnectReason::ClosedByClient,
                        "connection {connection} ended: {reason}"
                    );
                    self.model.close(connection);
                }
                ServerEvent::Call { caller, call, .. } => {
                    let peer = self.peers.iter_mut().find(|peer| peer.id == caller);
                    let heard = &mut peer.ok_or("a call from no peer")?.observer.heard;
                    heard.check(&call, caller, &self.model)?;
                }
                ServerEvent::Warning(Warning::DormantWrite { .. }) if self.script.space.hold => {}
                ServerEvent::Warning(warning) => {
                    return Err(format!("the server warns: {warning}"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The writes whose values the first connection was permitted at some tick.
    pub fn writes_shown_to_first(&self) -> BTreeSet<usize> {
        let mut shown = BTreeSet::new();
        for peer in self.peers.iter().take(1) {
            for (id, sights) in &self.model.connections[&peer.id].sights {
                for sight in sights {
                    let permitted = match self.first_sight_over.get(id) {
                        Some(&tick) if tick < sight.since => &sight.access.permitted,
                        _ => &sight.access.permitted_at_first_sight,
                    };
                    let values = sight.state.iter().zip(permitted);
                    shown.extend(values.filter(|each| *each.1).map(|each| each.0.write));
                }
            }
        }
        shown
    }
}
