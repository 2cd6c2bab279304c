//! The game that the tests play.

use bevy_app::prelude::*;
use bevy_ecs::entity::MapEntities;
use bevy_ecs::prelude::*;
use bevy_transform::components::Transform;
use replicate_bevy::prelude::*;
use replicate_bevy::testing::{Link, Network};
use replicate_bevy::{NetClient, NetId, NetServer};

#[derive(Component, Replicated, Clone, Debug, Default, PartialEq)]
pub struct Health {
    #[rep(notify)]
    pub points: u32,
    #[rep(cond = "OwnerOnly")]
    pub secret: u32,
    #[rep(cond = "TeamOnly")]
    pub plan: u32,
    #[rep(skip)]
    pub handled: u32,
}

impl Health {
    pub fn of(points: u32) -> Self {
        Self { points, ..Self::default() }
    }

    fn on_rep_points(&mut self) {
        self.handled += 1;
    }
}

#[derive(Component, Replicated, Clone, Debug, Default, PartialEq)]
pub struct Armour(pub u32);

#[derive(Component, Replicated, Clone, Debug, Default, PartialEq)]
pub struct Target {
    #[entities]
    #[rep(with = replicate_bevy::entity)]
    pub entity: Option<Entity>,
}

#[derive(Resource, Replicated, Clone, Debug, Default, PartialEq)]
pub struct Score(pub u32);

#[derive(Input, Default)]
pub struct Pad {
    pub stick: i8,
    #[rep(pulse)]
    pub fire: bool,
}

#[derive(Component, Replicated, Clone, Debug, Default, PartialEq)]
#[rep(input = Pad, predict)]
pub struct Ship {
    pub shots: u32,
}

#[derive(Rpc, Debug, MapEntities)]
#[rpc(to = "Server")]
pub struct Point {
    #[entities]
    #[rep(with = replicate_bevy::entity)]
    pub at: Option<Entity>,
}

#[derive(Rpc, Debug)]
#[rpc(to = "Client")]
pub struct Notice(pub u32);

#[derive(Rpc, Debug)]
#[rpc(on = Health, to = "Server")]
pub struct Heal;

#[derive(Rpc, Debug)]
#[rpc(on = Health, to = "Multicast")]
pub struct Boom;

pub fn app() -> App {
    let mut app = App::new();
    app.add_plugins(ReplicatePlugin)
        .replicate::<Health>()
        .replicate::<Armour>()
        .replicate::<Target>()
        .replicate_controlled::<Ship>()
        .replicate_resource::<Score>()
        .add_mapped_rpc::<Point>()
        .add_rpc::<Notice>()
        .add_rpc::<Heal>()
        .add_rpc::<Boom>()
        .add_systems(Simulate, fly);
    app
}

fn fly(mut ships: Query<(&Action<Pad>, &mut Ship, &mut Transform), With<Simulated>>) {
    for (pad, mut ship, mut transform) in &mut ships {
        transform.translation.x += f32::from(pad.stick);
        ship.shots += u32::from(pad.fire);
    }
}

pub fn lossy() -> Link {
    Link::default().latency_ms(50).jitter_ms(30).loss(0.15).duplicate(0.05)
}

/// Enough for anything to arrive, and to be drawn.
pub const SETTLE: usize = 150;

pub struct Game(pub Network);

impl Game {
    pub fn new(clients: usize) -> Self {
        Self::of(app(), (0..clients).map(|_| app()), 1)
    }

    pub fn of(server: App, clients: impl IntoIterator<Item = App>, seed: u64) -> Self {
        let mut network = Network::new(server, seed);
        clients.into_iter().for_each(|client| _ = network.connect(client, lossy()));
        network.run(2 * SETTLE);
        Self(network)
    }

    pub fn settle(&mut self) {
        self.0.run(SETTLE);
    }

    pub fn server(&mut self) -> &mut World {
        self.0.server.world_mut()
    }

    pub fn client(&mut self, index: usize) -> &mut World {
        self.0.clients[index].world_mut()
    }

    pub fn spawn(&mut self, bundle: impl Bundle) -> Entity {
        self.server().spawn((Replicate, bundle)).id()
    }

    /// The server's entity for a client's connection.
    pub fn connection(&mut self, client: usize) -> Entity {
        let id = self.client(client).resource::<NetClient>().connection_id().unwrap();
        self.server().resource::<NetServer>().connection(id).unwrap()
    }

    /// A client's entity for one of the server's.
    pub fn copy(&mut self, client: usize, entity: Entity) -> Option<Entity> {
        let object = self.server().get::<NetId>(entity)?.object()?;
        self.client(client).resource::<NetClient>().entity(object)
    }

    pub fn get<T: Component + Clone>(&mut self, client: usize, entity: Entity) -> Option<T> {
        let copy = self.copy(client, entity)?;
        self.client(client).get::<T>(copy).cloned()
    }
}

pub fn count<T: Component>(world: &mut World) -> usize {
    world.query::<&T>().iter(world).count()
}

/// What observers and systems have noted.
#[derive(Resource, Default)]
pub struct Log(pub Vec<String>);

pub fn log(world: &mut World) -> Vec<String> {
    std::mem::take(&mut world.resource_mut::<Log>().0)
}
