//! replicate, through its public API and with its default settings.

mod objects;

use std::marker::PhantomData;
use std::process::ExitCode;
use std::time::Duration;

use objects::{Actor, Container, GameActor, GameContainer, GameLocated, Located, Unit, schema};
use peer_replicate::expect_routine;
use replicate_runtime::Axes;
use replicate_runtime::prelude::*;
use workload::{Op, Options, Seen, Setting, TICK, Visibility, Wire, Workload, run};

fn main() -> ExitCode {
    let mut options = Options::from_args(std::env::args().skip(1));
    let mut code = ExitCode::SUCCESS;
    for workload in std::mem::take(&mut options.workloads) {
        options.workloads = vec![workload];
        let outcome = match (workload, options.game) {
            (Workload::Royale | Workload::Idle, false) => run::<Host<Located>>(&options),
            (Workload::Royale | Workload::Idle, true) => run::<Host<GameLocated>>(&options),
            (Workload::Inventory, false) => run::<Host<Container>>(&options),
            (Workload::Inventory, true) => run::<Host<GameContainer>>(&options),
            (_, false) => run::<Host<Actor>>(&options),
            (_, true) => run::<Host<GameActor>>(&options),
        };
        if outcome != ExitCode::SUCCESS {
            code = outcome;
        }
    }
    code
}

struct Host<T> {
    server: Server,
    now: Duration,
    game: bool,
    /// By the workload's object id.
    objects: Vec<Handle<T>>,
    /// By client, and so in ascending order.
    connections: Vec<ConnectionId>,
    /// The viewers that are placed before their clients connect.
    first_places: Vec<[f32; 3]>,
}

impl<T: Unit> Host<T> {
    fn object(&mut self, id: usize) -> &mut T {
        &mut self.server[self.objects[id]]
    }
}

impl<T: Unit> workload::Server for Host<T> {
    const NAME: &str = "replicate";
    const HAS_SPATIAL_INDEX: bool = true;

    type Client = Player<T>;

    fn new(Setting { game, .. }: Setting) -> Self {
        // The workloads measure distance on the ground.
        let config = ServerConfig::default().axes(Axes::Xy);
        Self {
            server: Server::with_config(schema(game), config).unwrap(),
            now: Duration::ZERO,
            game,
            objects: Vec::new(),
            connections: Vec::new(),
            first_places: Vec::new(),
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
                expect_routine(self.server.receive(self.now, connection, packet));
            }
        }
    }

    fn apply(&mut self, ops: &[Op]) {
        for op in ops {
            match *op {
                Op::Spawn {
                    ref object, target, ..
                } => {
                    let target = target.map(|id| self.objects[id]);
                    self.objects
                        .push(T::spawn(&mut self.server, object, target));
                }
                Op::SetOwner { id, client } => {
                    let owner = Some(self.connections[client]);
                    self.server.set_owner(self.objects[id], owner).unwrap();
                }
                Op::Despawn { id } => _ = self.server.despawn(self.objects[id]).unwrap(),
                Op::Move { id, pos, yaw } => {
                    let fields = self.object(id).fields();
                    (*fields.0, *fields.1) = (pos, yaw);
                }
                Op::SetHealth { id, health } => *self.object(id).fields().2 = health,
                Op::SetItem { id, index, item } => self.object(id).items()[index] = item.into(),
                Op::RemoveItem { id, index } => _ = self.object(id).items().remove_at(index),
                Op::PushItem { id, item } => _ = self.object(id).items().push(item.into()),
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
        if self.game {
            self.server.drain_events().for_each(drop);
        }
    }
}

struct Player<T> {
    client: Client,
    now: Duration,
    game: bool,
    object_type: PhantomData<T>,
}

impl<T: Unit> workload::Client for Player<T> {
    fn new(_client: usize, Setting { game, .. }: Setting) -> Self {
        Self {
            client: Client::new(schema(game)),
            now: Duration::ZERO,
            game,
            object_type: PhantomData,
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
        if self.game {
            self.client.drain_events().for_each(drop);
            self.client.begin_frame(self.now);
        }
        self.client
            .send(self.now, |packet| outgoing.push(0, packet));
    }

    fn view(&mut self) -> Vec<Seen> {
        let view = |(handle, _)| T::view(&self.client, handle);
        self.client.iter::<T>().map(view).collect()
    }
}
