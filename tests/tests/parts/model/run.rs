//! Performs a script on the simulator and on the model.

use std::collections::{BTreeMap, VecDeque};

use super::Verdict;
use super::observer::Observer;
use super::script::{Edit, Kind, Op, PartOp, PeerOp, RootOp, Script};
use super::truth::{Object, Settings, Truth};
use crate::support::{Script as _, *};

const GROUP: u64 = 5;

/// Runs `$action` with `$T` as the type of a kind.
macro_rules! typed {
    ($kind:expr, $T:ident => $action:expr) => {
        match $kind {
            Kind::Unit => {
                type $T = Unit;
                $action
            }
            Kind::Bag => {
                type $T = Bag;
                $action
            }
            Kind::Statue => {
                type $T = Statue;
                $action
            }
        }
    };
}

struct Run {
    sim: Simulation,
    hold: bool,
    truth: Truth,
    observers: Vec<Observer>,
    parked: BTreeMap<Kind, VecDeque<usize>>,
    retired: Vec<usize>,
    /// Makes every written value new.
    writes: u32,
}

fn link(number: u8) -> Link {
    [Link::default(), delayed(), faulty(), delayed().jitter_ms(300).loss(0.4)][usize::from(number)]
}

pub fn follows_the_model(script: &Script) -> Verdict {
    let config = ServerConfig::default()
        .hold_dormant_writes(script.hold)
        .strategy(if script.scan { Strategy::Scan } else { Strategy::Graph })
        .packet_size(script.packet_size)
        .packets_per_tick(script.packets_per_tick)
        .timeout(std::time::Duration::from_secs(120));
    let (truth, observers, parked, retired) = Default::default();
    let sim = simulation(builder(), config, script.seed);
    let mut run = Run { sim, hold: script.hold, truth, observers, parked, retired, writes: 0 };
    script.ops.iter().try_for_each(|&op| run.perform(op))?;
    for id in run.truth.live.clone() {
        run.on_root(run.truth.objects[&id].root, RootOp::Dormancy(Dormancy::Awake));
    }
    run.settle()
}

impl Run {
    fn object(&self, number: Option<usize>) -> Option<ObjectId> {
        let live = &self.truth.live;
        number.map_or(live.last(), |number| live.get(number % live.len().max(1))).copied()
    }

    fn perform(&mut self, op: Op) -> Verdict {
        match op {
            Op::Step(count) => return (0..count).try_for_each(|_| self.step()),
            Op::Settle => return self.settle(),
            Op::Connect(number) if self.observers.len() < 3 => {
                let connection = self.sim.join(link(number));
                self.sim
                    .client_mut(connection)
                    .set_timeout(std::time::Duration::from_secs(120))
                    .unwrap();
                self.observers.push(Observer::new(connection, link(number)));
            }
            Op::Connect(_) => {}
            Op::Spawn(kind) => self.create(kind, None, false),
            Op::Acquire(kind) => self.create(kind, None, true),
            Op::Add(parent, kind) => {
                let parent = self.object(parent).filter(|&id| self.truth.lineage(id).count() < 5);
                parent.into_iter().for_each(|parent| self.create(kind, Some(parent), false));
            }
            Op::End(id) => self.object(id).into_iter().for_each(|id| self.end(id, true)),
            Op::Despawn(id) => self.object(Some(id)).into_iter().for_each(|id| self.end(id, false)),
            Op::Trim(kind) => {
                typed!(kind, T => self.sim.server_mut().trim_pool::<T>(0).unwrap());
                self.retired.extend(self.parked.remove(&kind).into_iter().flatten());
            }
            Op::Call(id) => {
                if let Some(id) =
                    self.object(id).filter(|id| self.truth.objects[id].kind == Kind::Unit)
                {
                    self.writes += 1;
                    let tick = self.sim.server().current_tick() + 1;
                    let mut member = Some(id);
                    while let Some(object) = member.map(|id| self.truth.get_mut(id)) {
                        (object.called_at, member) = (tick, object.parent);
                    }
                    self.sim.server_mut().call(id.into(), Signal(self.writes)).unwrap();
                    for observer in self.observers.iter_mut().filter(|observer| observer.has_joined)
                    {
                        observer.calls.insert(self.writes, id);
                    }
                }
            }
            Op::Edit(id, edit) => self.object(id).into_iter().for_each(|id| self.edit(id, edit)),
            Op::Root(id, op) => {
                let root = self.object(id).map(|id| self.truth.objects[&id].root);
                root.into_iter().for_each(|root| self.on_root(root, op));
            }
            Op::Part(id, op) => {
                let part =
                    self.object(Some(id)).filter(|id| self.truth.objects[id].parent.is_some());
                part.into_iter().for_each(|part| self.on_part(part, op));
            }
            Op::Peer(_, _) if self.observers.is_empty() => {}
            Op::Peer(number, op) => self.on_peer(number % self.observers.len(), op),
        }
        Ok(())
    }

    fn create(&mut self, kind: Kind, parent: Option<ObjectId>, pooled: bool) {
        self.writes += 1;
        let (value, serial, server) =
            (self.writes, self.truth.objects.len(), self.sim.server_mut());
        let live = State { value, skin: value, secret: value, ..State::default() };
        let id = typed!(kind, T => {
            let mut value = T::default();
            value.assign(&live);
            let made = match parent {
                Some(parent) => server.add_subobject(parent, value),
                None if pooled && serial % 2 == 0 => server.acquire(value),
                None if pooled => server.acquire_with(|parked: &mut T| parked.assign(&live)),
                None => server.spawn(value),
            };
            made.unwrap().id()
        });
        let root = parent.map_or(id, |parent| self.truth.objects[&parent].root);
        let object = Object {
            kind,
            serial,
            parent,
            root,
            seat: pooled
                .then(|| self.parked.entry(kind).or_default().pop_front().unwrap_or(serial)),
            is_live: true,
            called_at: 0,
            live,
            copied: None,
            shadows: BTreeMap::new(),
            owners: Vec::from_iter(parent.and_then(|id| self.truth.root_settings(id).owner)),
            settings: Settings { condition: Some(Condition::None), ..Settings::default() },
        };
        self.truth.objects.insert(id, object);
        self.truth.live.push(id);
    }

    fn end(&mut self, id: ObjectId, parks: bool) {
        let (tick, ending) = (self.sim.server().current_tick() + 1, self.truth.under(id));
        let Object { kind, seat, ref copied, .. } = self.truth.objects[&id];
        let is_brief_life = seat.is_some() && copied.is_none();
        let is_called = self.truth.objects[&id].called_at == tick;
        for &id in &ending {
            if is_brief_life || is_called || self.truth.objects[&id].copied.is_some() {
                self.note_relevancy(id, is_brief_life);
                self.truth.copy(id, tick, true);
            }
        }
        ending.iter().for_each(|&id| self.truth.get_mut(id).is_live = false);
        self.truth.live.retain(|id| !ending.contains(id));
        let server = self.sim.server_mut();
        if let Some(seat) = seat.filter(|_| parks) {
            typed!(kind, T => server.release::<T>(id.into()).unwrap());
            self.parked.entry(kind).or_default().push_back(seat);
        } else {
            typed!(kind, T => drop(server.despawn::<T>(id.into()).unwrap()));
            self.retired.extend(seat);
        }
    }

    fn edit(&mut self, id: ObjectId, edit: Edit) {
        self.writes += 1;
        let (Object { kind, live, .. }, new) = (self.truth.get_mut(id), self.writes);
        match edit {
            Edit::Value => live.value = new,
            Edit::Secret => live.secret = new,
            Edit::Skin => live.skin = new,
            Edit::Name => live.name = format!("the name numbered {}", new % 9),
            Edit::Blob(len) => live.blob = noise(len, new.into()),
            Edit::Items(len) => live.items.resize(len, new),
            Edit::Far(far) => live.x = if far { FAR } else { 0.0 },
        }
        typed!(kind, T => self.sim.edit::<T>(id.into()).assign(live));
    }

    fn on_root(&mut self, id: ObjectId, op: RootOp) {
        let (server, settings) = (self.sim.server_mut(), &mut self.truth.get_mut(id).settings);
        let outcome = match op {
            RootOp::Owner(number) => {
                let observer = number.and_then(|number| self.observers.get(number));
                let owner = observer.map(|observer| observer.audience.connection);
                settings.owner = owner;
                for id in self.truth.under(id) {
                    self.truth.get_mut(id).owners.extend(owner);
                }
                server.set_owner(id, owner)
            }
            RootOp::Veil(on) => {
                settings.veiled = on;
                server.set_interest_key(id, on.into())
            }
            RootOp::Dormancy(dormancy) => {
                settings.dormant = dormancy == Dormancy::DormantAll;
                server.set_dormancy(id, dormancy)
            }
            RootOp::Flush => server.flush_dormancy(id),
            RootOp::Manual(on) => {
                (settings.manual, settings.copy_requested) = (on, true);
                server.request_copy(id).unwrap();
                server.set_copy_mode(id, if on { CopyMode::Manual } else { CopyMode::Auto })
            }
            RootOp::Copy => {
                settings.copy_requested = true;
                server.request_copy(id)
            }
            RootOp::Pause(on) => {
                settings.paused = on;
                if on { server.pause(id) } else { server.resume(id) }
            }
            RootOp::Rate(hertz) => {
                settings.paced = hertz.is_some();
                server.set_update_hz(id, hertz)
            }
        };
        outcome.unwrap();
    }

    fn on_part(&mut self, id: ObjectId, op: PartOp) {
        let (server, settings) = (self.sim.server_mut(), &mut self.truth.get_mut(id).settings);
        let outcome = match op {
            PartOp::Toggle => {
                return [false, true]
                    .into_iter()
                    .for_each(|on| self.on_part(id, PartOp::Enable(on)));
            }
            PartOp::Register(condition) => {
                settings.condition = condition;
                if let Some(condition) = condition {
                    settings.needs_group = settings.grouped || condition == Condition::NetGroup;
                }
                settings.was_initial |=
                    matches!(condition, Some(Condition::InitialOnly | Condition::InitialOrOwner));
                match condition {
                    Some(condition) => server.register_subobject(id, condition),
                    None => server.unregister_subobject(id),
                }
            }
            PartOp::Enable(on) => {
                settings.disabled = !on;
                server.set_subobject_enabled(id, on)
            }
            PartOp::Group(on) => {
                settings.grouped = on;
                settings.needs_group |= on;
                if on {
                    server.add_to_net_group(id, GROUP)
                } else {
                    server.remove_from_net_group(id, GROUP)
                }
            }
        };
        outcome.unwrap();
        if settings.disabled || settings.condition.is_none() {
            let under = self.truth.under(id);
            self.observers.iter_mut().for_each(|observer| observer.withdrawn.extend(&under));
        }
    }

    fn on_peer(&mut self, number: usize, op: PeerOp) {
        let (observer, sim) = (&mut self.observers[number], &mut self.sim);
        let connection = observer.audience.connection;
        match op {
            PeerOp::Link(number) => observer.link = link(number),
            PeerOp::Outage(steps, downstream) => {
                observer.outage_until = sim.server().current_tick() + steps;
                let (down, up) =
                    if downstream { (dead(), observer.link) } else { (observer.link, dead()) };
                sim.set_links(connection, down, up);
            }
            PeerOp::Far(far) => {
                observer.audience.x = if far { FAR } else { 0.0 };
                sim.look_from(connection, observer.audience.x);
            }
            PeerOp::Budget(Some(bytes)) => {
                sim.server_mut().set_bandwidth(connection, bytes).unwrap()
            }
            PeerOp::Budget(None) => sim.server_mut().clear_bandwidth(connection).unwrap(),
            PeerOp::Group(on) => {
                observer.audience.grouped = on;
                let call = if on { Server::join_group } else { Server::leave_group };
                call(sim.server_mut(), connection, GROUP).unwrap();
            }
        }
    }

    fn note_relevancy(&mut self, id: ObjectId, begins_life: bool) {
        for observer in &mut self.observers {
            if self.truth.is_relevant(id, observer.audience) {
                observer.shown.insert(id);
                observer.owed.extend((begins_life && observer.has_joined).then_some(id));
                observer.withdrawn.extend((!observer.has_joined).then_some(id));
            } else {
                observer.withdrawn.insert(id);
            }
        }
    }

    fn step(&mut self) -> Verdict {
        let tick = self.sim.server().current_tick() + 1;
        for observer in self.observers.iter().filter(|observer| observer.outage_until < tick) {
            self.sim.set_link(observer.audience.connection, observer.link);
        }
        self.sim.step();
        self.sim.server_mut().set_context(Log::new());
        // Which ticks an update rate picks is the server's choice, so long as it is one a family.
        let changed = |event| match event {
            ServerEvent::Changed { object, .. } => Some(&self.truth.objects[&object.id()]),
            _ => None,
        };
        let changed = self.sim.server_mut().drain_events().filter_map(changed);
        let turns: Vec<_> =
            changed.filter(|object| object.is_live).map(|object| object.root).collect();
        for id in self.truth.live.clone() {
            let root_id = self.truth.objects[&id].root;
            let root = &self.truth.objects[&root_id];
            let begins_life =
                root.seat.is_some() && root.first_tick().is_none_or(|first| first == tick);
            let has_turn =
                !root.settings.paused && (!root.settings.paced || turns.contains(&root_id));
            self.note_relevancy(id, begins_life);
            self.truth.copy(id, tick, has_turn);
        }
        self.truth.objects.values_mut().for_each(|object| object.settings.copy_requested = false);
        for observer in &mut self.observers {
            let connection = observer.audience.connection;
            let is_connected = self.sim.server().is_connected(connection);
            ensure!(is_connected || !observer.has_joined, "{connection} was closed");
            observer.has_joined = is_connected;
            observer
                .check_step(&mut self.sim, &self.truth)
                .map_err(|error| format!("tick {tick}, {connection}: {error}"))?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Verdict {
        for steps in 0.. {
            self.step()?;
            ensure!(steps < 5_000, "it does not settle");
            if self.sim.server().is_settled() {
                break;
            }
        }
        for observer in &self.observers {
            let client = self.sim.client(observer.audience.connection);
            observer.check_settled(client, &self.truth, self.hold, &self.retired)?;
        }
        Ok(())
    }
}
