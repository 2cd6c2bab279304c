//! replicate, through its public API and with its default settings.

mod located;
mod objects;

use std::process::ExitCode;
use std::time::Duration;

use located::Located;
use objects::{Actor, Container};
use replicate_runtime::prelude::*;
use replicate_runtime::{Axes, ServerConfig};
use workload::{Object, Op, TICK, Visibility, Wire};

fn main() -> ExitCode {
    workload::main::<Host>()
}

fn schema() -> Schema {
    Schema::builder()
        .register::<Actor>()
        .register::<Container>()
        .register::<Located>()
        .build()
        .unwrap()
}

#[derive(Clone, Copy)]
enum Entity {
    Actor(Handle<Actor>),
    Container(Handle<Container>),
    Located(Handle<Located>),
}

struct Host {
    server: Server,
    now: Duration,
    /// By the workload's object id.
    entities: Vec<Entity>,
    /// By client, and so in ascending order.
    connections: Vec<ConnectionId>,
    spatial: bool,
    /// The viewers that are placed before their clients connect.
    first_places: Vec<[f32; 3]>,
}

impl Host {
    /// An object's position, yaw and health.
    fn fields(&mut self, id: usize) -> (&mut [f32; 3], &mut f32, &mut u16) {
        let actor = match self.entities[id] {
            Entity::Actor(actor) => self.server.get_mut(actor).unwrap(),
            Entity::Container(_) => &mut self.container(id).actor,
            Entity::Located(located) => {
                let Located {
                    pos, yaw, health, ..
                } = self.server.get_mut(located).unwrap();
                return (pos, yaw, health);
            }
        };
        (&mut actor.pos, &mut actor.yaw, &mut actor.health)
    }

    fn container(&mut self, id: usize) -> &mut Container {
        let Entity::Container(container) = self.entities[id] else {
            panic!("object {id} has no items")
        };
        self.server.get_mut(container).unwrap()
    }

    fn spawn(&mut self, object: &Object) -> Entity {
        match object.items.is_empty() {
            true if self.spatial => {
                Entity::Located(self.server.spawn(Located::new(object)).unwrap())
            }
            true => Entity::Actor(self.server.spawn(Actor::new(object)).unwrap()),
            false => Entity::Container(self.server.spawn(Container::new(object)).unwrap()),
        }
    }
}

impl workload::Server for Host {
    const NAME: &str = "replicate";
    const HAS_SPATIAL_INDEX: bool = true;

    type Client = Player;

    fn new(_clients: usize, spatial: bool) -> Self {
        // The workloads measure distance on the ground.
        let config = ServerConfig::default().axes(Axes::Xy);
        Self {
            server: Server::with_config(schema(), config).unwrap(),
            spatial,
            first_places: Vec::new(),
            now: Duration::ZERO,
            entities: Vec::new(),
            connections: Vec::new(),
        }
    }

    fn connect(&mut self, client: usize) {
        let connection = self.server.connect().unwrap();
        if let Some(&place) = self.first_places.get(client) {
            self.server.set_viewer(connection, place).unwrap();
        }
        self.connections.push(connection);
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
                    Entity::Located(located) => _ = self.server.despawn(located).unwrap(),
                },
                Op::Move { id, pos, yaw } => {
                    let fields = self.fields(id);
                    (*fields.0, *fields.1) = (pos, yaw);
                }
                Op::SetHealth { id, health } => *self.fields(id).2 = health,
                Op::SetItem { id, index, item } => self.container(id).items[index] = item.into(),
                Op::RemoveItem { id, index } => _ = self.container(id).items.remove_at(index),
                Op::PushItem { id, item } => _ = self.container(id).items.push(item.into()),
                Op::MoveViewer {
                    client,
                    pos: [x, y],
                } => match self.connections.get(client) {
                    Some(&connection) => self.server.set_viewer(connection, [x, y, 0.0]).unwrap(),
                    None => self.first_places.push([x, y, 0.0]),
                },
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
        let located = self
            .client
            .iter()
            .map(|(_, located)| Located::view(located));
        actors
            .chain(located)
            .chain(
                self.client
                    .iter()
                    .map(|(_, container)| Container::view(container)),
            )
            .collect()
    }
}
