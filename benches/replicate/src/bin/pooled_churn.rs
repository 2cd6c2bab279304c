//! The `churn` workload, with pooled objects in place of spawned ones.
//!
//! It runs twice: with a pool that reuses each object in the tick of its release, and with one
//! that has spares enough for clients to acknowledge a release before the object's next life.

use std::collections::HashMap;
use std::process::ExitCode;
use std::time::Duration;

use peer_replicate::expect_routine;
use replicate_runtime::prelude::*;
use workload::{Object, Op, Options, Seen, Setting, TICK, Visibility, Wire, Workload};

/// No less than the longest name, so that the game's own buffers never grow.
const NAME_BYTES: usize = 32;

fn main() -> ExitCode {
    // Every buffer has its final size once the history has filled and the slots come round.
    let defaults = ["--warmup", "200"].map(String::from);
    let mut options = Options::from_args(defaults.into_iter().chain(std::env::args().skip(1)));
    if options.game {
        eprintln!("only bare structs are pooled here");
        return ExitCode::from(2);
    }
    options.workloads = vec![Workload::Churn];
    match workload::run::<Host<0>>(&options) {
        ExitCode::SUCCESS => workload::run::<Host<10>>(&options),
        failure => failure,
    }
}

#[derive(Replicated)]
struct Actor {
    pos: [f32; 3],
    yaw: f32,
    health: u16,
    shield: u16,
    team: u8,
    flags: u8,
    name: String,
}

impl Default for Actor {
    fn default() -> Self {
        let (pos, yaw, health, shield, team, flags) = Default::default();
        let name = String::with_capacity(NAME_BYTES);
        Self {
            pos,
            yaw,
            health,
            shield,
            team,
            flags,
            name,
        }
    }
}

impl Actor {
    fn assign(&mut self, object: &Object) {
        (self.pos, self.yaw, self.health) = (object.pos, object.yaw, object.health);
        (self.shield, self.team, self.flags) = (object.shield, object.team, object.flags);
        self.name.clone_from(&object.name);
    }

    fn view(&self) -> Object {
        let Self {
            pos,
            yaw,
            health,
            shield,
            team,
            flags,
            ..
        } = *self;
        let (name, items) = (self.name.clone(), Vec::new());
        Object {
            pos,
            yaw,
            health,
            shield,
            team,
            flags,
            name,
            items,
            extras: None,
        }
    }
}

fn schema() -> Schema {
    Schema::builder().register::<Actor>().build().unwrap()
}

/// `SPARE` is the share of objects that is prewarmed beyond those in use, in percent.
struct Host<const SPARE: usize> {
    server: Server,
    now: Duration,
    /// By the workload's object id.
    lives: HashMap<usize, Handle<Actor>>,
    /// By client, and so in ascending order.
    connections: Vec<ConnectionId>,
}

impl<const SPARE: usize> workload::Server for Host<SPARE> {
    const NAME: &str = if SPARE == 0 {
        "replicate-pooled"
    } else {
        "replicate-prewarmed"
    };

    type Client = Player;

    fn new(_setting: Setting) -> Self {
        let (now, lives, connections) = Default::default();
        Self {
            server: Server::new(schema()),
            now,
            lives,
            connections,
        }
    }

    fn connect(&mut self, _client: usize) {
        self.server
            .prewarm::<Actor>(self.lives.len() * (100 + SPARE) / 100)
            .unwrap();
        self.lives.reserve(2 * self.lives.len());
        self.connections.push(self.server.connect().unwrap());
    }

    fn admit(&mut self, client: usize) {
        self.server.admit(self.connections[client]).unwrap();
    }

    fn receive(&mut self, incoming: &[Wire], _outgoing: &mut [Wire]) {
        self.now += TICK;
        for (&connection, wire) in self.connections.iter().zip(incoming) {
            for (_, packet) in wire.iter() {
                expect_routine(self.server.receive(self.now, connection, packet));
            }
        }
    }

    fn apply(&mut self, ops: &[Op]) {
        for op in ops {
            match op {
                Op::Spawn { id, object, .. } => {
                    let life = self
                        .server
                        .acquire_with(|actor: &mut Actor| actor.assign(object));
                    self.lives.insert(*id, life.unwrap());
                }
                Op::Despawn { id } => self.server.release(self.lives.remove(id).unwrap()).unwrap(),
                other => panic!("{other:?} is no part of churn"),
            }
        }
    }

    fn set_visibility(&mut self, _changes: &[Visibility]) {}

    fn send(&mut self, outgoing: &mut [Wire]) {
        self.server.tick(self.now, |connection, packet| {
            outgoing[self.connections.binary_search(&connection).unwrap()].push(0, packet);
        });
        self.server.drain_events().for_each(drop);
    }
}

struct Player {
    client: Client,
    now: Duration,
}

impl workload::Client for Player {
    fn new(_client: usize, _setting: Setting) -> Self {
        Self {
            client: Client::new(schema()),
            now: Duration::ZERO,
        }
    }

    fn is_connected(&self) -> bool {
        self.client.is_connected()
    }

    fn update(&mut self, incoming: &Wire, outgoing: &mut Wire) {
        self.now += TICK;
        for (_, packet) in incoming.iter() {
            expect_routine(self.client.receive(self.now, packet));
        }
        self.client
            .send(self.now, |packet| outgoing.push(0, packet));
        self.client.drain_events().for_each(drop);
    }

    fn view(&mut self) -> Vec<Seen> {
        self.client
            .iter()
            .map(|(_, actor)| Actor::view(actor).into())
            .collect()
    }
}
