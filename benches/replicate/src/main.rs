//! replicate, through its public API and with its default settings.

mod objects;

use std::process::ExitCode;
use std::time::Duration;

use objects::{Actor, Container};
use replicate_runtime::prelude::*;
use workload::{Object, Op, TICK, Visibility, Wire};

fn main() -> ExitCode {
    workload::main::<Host>()
}

fn schema() -> Schema {
    Schema::builder()
        .register::<Actor>()
        .register::<Container>()
        .build()
        .unwrap()
}

#[derive(Clone, Copy)]
enum Entity {
    Actor(Handle<Actor>),
    Container(Handle<Container>),
}

struct Host {
    server: Server,
    now: Duration,
    /// By the workload's object id.
    entities: Vec<Entity>,
    /// By client, and so in ascending order.
    connections: Vec<ConnectionId>,
}

impl Host {
    fn actor(&mut self, id: usize) -> &mut Actor {
        match self.entities[id] {
            Entity::Actor(actor) => self.server.get_mut(actor).unwrap(),
            Entity::Container(_) => &mut self.container(id).actor,
        }
    }

    fn container(&mut self, id: usize) -> &mut Container {
        let Entity::Container(container) = self.entities[id] else {
            panic!("object {id} has no items")
        };
        self.server.get_mut(container).unwrap()
    }

    fn spawn(&mut self, object: &Object) -> Entity {
        match object.items.is_empty() {
            true => Entity::Actor(self.server.spawn(Actor::new(object)).unwrap()),
            false => Entity::Container(self.server.spawn(Container::new(object)).unwrap()),
        }
    }
}

impl workload::Server for Host {
    const NAME: &str = "replicate";

    type Client = Player;

    fn new(_clients: usize, _spatial: bool) -> Self {
        Self {
            server: Server::new(schema()),
            now: Duration::ZERO,
            entities: Vec::new(),
            connections: Vec::new(),
        }
    }

    fn connect(&mut self, _client: usize) {
        self.connections.push(self.server.connect().unwrap());
    }

    fn admit(&mut self, client: usize) {
        self.server.admit(self.connections[client]).unwrap();
    }

    fn receive(&mut self, incoming: &[Wire], _outgoing: &mut [Wire]) {
        self.now += TICK;
        for (&connection, wire) in self.connections.iter().zip(incoming) {
            for (_, packet) in wire.iter() {
                self.server.receive(self.now, connection, packet).unwrap();
            }
        }
    }

    fn apply(&mut self, ops: &[Op]) {
        for op in ops {
            match *op {
                Op::Spawn { ref object, .. } => {
                    let entity = self.spawn(object);
                    self.entities.push(entity);
                }
                Op::Despawn { id } => match self.entities[id] {
                    Entity::Actor(actor) => _ = self.server.despawn(actor).unwrap(),
                    Entity::Container(container) => _ = self.server.despawn(container).unwrap(),
                },
                Op::Move { id, pos, yaw } => {
                    let actor = self.actor(id);
                    (actor.pos, actor.yaw) = (pos, yaw);
                }
                Op::SetHealth { id, health } => self.actor(id).health = health,
                Op::SetItem { id, index, item } => self.container(id).items[index] = item.into(),
                Op::RemoveItem { id, index } => _ = self.container(id).items.remove_at(index),
                Op::PushItem { id, item } => _ = self.container(id).items.push(item.into()),
                Op::MoveViewer { .. } => {}
            }
        }
    }

    fn set_visibility(&mut self, _changes: &[Visibility]) {}

    fn send(&mut self, outgoing: &mut [Wire]) {
        self.server.tick(self.now, |connection, packet| {
            outgoing[self.connections.binary_search(&connection).unwrap()].push(0, packet);
        });
    }
}

struct Player {
    client: Client,
    now: Duration,
}

impl workload::Client for Player {
    fn new(_client: usize) -> Self {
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
            self.client.receive(self.now, packet).unwrap();
        }
        self.client
            .send(self.now, |packet| outgoing.push(0, packet));
    }

    fn view(&mut self) -> Vec<Object> {
        let actors = self.client.iter().map(|(_, actor)| Actor::view(actor));
        actors
            .chain(
                self.client
                    .iter()
                    .map(|(_, container)| Container::view(container)),
            )
            .collect()
    }
}
