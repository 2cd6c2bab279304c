//! replicate inside Bevy, through its adapter. Every schedule that has one of the adapter's systems is timed.

mod components;

use std::marker::PhantomData;
use std::process::ExitCode;

use bevy::ecs::message::{MessageRegistry, ShouldUpdateMessages};
use bevy::prelude::*;
use bevy::time::TimeUpdateStrategy;
use components::{Ammo, BareMotion, GameMotion, Info, Intent, Inventory, Looks, Motion, Vitals};
use replicate_bevy::prelude::*;
use replicate_bevy::{NetClient, NetServer};
use replicate_runtime::{Axes, ConnectionId, ServerConfig};
use workload::{Op, Options, Seen, Setting, TICK, VIEW_RADIUS, Visibility, Wire, run};

fn main() -> ExitCode {
    match Options::from_args(std::env::args().skip(1)) {
        options if options.game => run::<Server<GameMotion>>(&options),
        options => run::<Server<BareMotion>>(&options),
    }
}

fn world<M: Motion>(role: impl Resource, game: bool, add: impl FnOnce(&mut App)) -> World {
    let mut app = App::new();
    app.add_plugins(ReplicatePlugin)
        .insert_resource(Time::<Fixed>::from_duration(TICK))
        .insert_resource(TimeUpdateStrategy::ManualDuration(TICK))
        .insert_resource(role)
        .replicate::<M>()
        .replicate::<Vitals>()
        .replicate::<Info>()
        .replicate::<Inventory>();
    if game {
        add(app
            .replicate::<Intent>()
            .replicate::<Looks>()
            .replicate::<Ammo>());
    }
    app.finish();
    app.update();
    let mut world = std::mem::take(app.world_mut());
    // Only the schedules that replication needs are run, so no fixed update clears messages.
    world.resource_mut::<MessageRegistry>().should_update = ShouldUpdateMessages::Always;
    world
}

struct Server<M> {
    world: World,
    spatial: bool,
    objects: Vec<Entity>,
    /// By client, and so in ascending order.
    connections: Vec<ConnectionId>,
    clients: Vec<Entity>,
    /// The viewers that are placed before their clients have connected.
    first_places: Vec<Transform>,
    motion: PhantomData<M>,
}

impl<M: Motion> workload::Server for Server<M> {
    const NAME: &str = "replicate-bevy";
    const HAS_SPATIAL_INDEX: bool = true;

    type Client = Client<M>;

    fn new(Setting { spatial, game, .. }: Setting) -> Self {
        let host = Host::default().with_config(ServerConfig::default().axes(Axes::Xy));
        let (objects, connections, clients, first_places, motion) = Default::default();
        Self {
            world: world::<M>(host, game, |_| {}),
            spatial,
            objects,
            connections,
            clients,
            first_places,
            motion,
        }
    }

    fn connect(&mut self, _client: usize) {
        self.connections
            .push(self.world.resource_mut::<NetServer>().connect().unwrap());
    }

    fn admit(&mut self, client: usize) {
        self.world
            .resource_mut::<NetServer>()
            .admit(self.connections[client])
            .unwrap();
    }

    fn receive(&mut self, incoming: &[Wire], _outgoing: &mut [Wire]) {
        let net = self.world.resource_mut::<NetServer>().into_inner();
        for (&connection, wire) in self.connections.iter().zip(incoming) {
            for (_, packet) in wire.iter() {
                assert!(
                    net.deliver(connection, packet)
                        .err()
                        .is_none_or(|it| it.is_routine())
                );
            }
        }
        self.world.run_schedule(First);
        self.world.run_schedule(PreUpdate);
        self.world.run_schedule(FixedPreUpdate);
        while let Some(entity) = self
            .connections
            .get(self.clients.len())
            .and_then(|&id| self.world.resource::<NetServer>().connection(id))
        {
            if let Some(&place) = self.first_places.get(self.clients.len()) {
                self.world.entity_mut(entity).insert((Viewer, place));
            }
            self.clients.push(entity);
        }
    }

    fn apply(&mut self, ops: &[Op]) {
        let Self {
            world,
            objects,
            clients,
            ..
        } = self;
        for op in ops {
            match *op {
                Op::MoveViewer {
                    client,
                    pos: [x, y],
                } => {
                    let place = Transform::from_xyz(x, y, 0.0);
                    match (clients.get(client), self.first_places.get_mut(client)) {
                        (Some(&entity), _) => *world.get_mut(entity).unwrap() = place,
                        (None, Some(first)) => *first = place,
                        (None, None) => self.first_places.push(place),
                    }
                }
                _ if self.spatial => components::apply::<M>(
                    world,
                    objects,
                    clients,
                    op,
                    (Replicate, CullDistance(VIEW_RADIUS)),
                ),
                _ => components::apply::<M>(world, objects, clients, op, Replicate),
            }
        }
    }

    fn set_visibility(&mut self, _changes: &[Visibility]) {}

    fn send(&mut self, outgoing: &mut [Wire]) {
        self.world.run_schedule(FixedUpdate);
        self.world.run_schedule(FixedLast);
        self.world.run_schedule(PostUpdate);
        self.world.clear_trackers();
        self.world
            .resource_mut::<NetServer>()
            .drain_packets(|connection, packet| {
                outgoing[self.connections.binary_search(&connection).unwrap()].push(0, packet);
            });
    }
}

struct Client<M> {
    world: World,
    game: bool,
    motion: PhantomData<M>,
}

impl<M: Motion> workload::Client for Client<M> {
    fn new(_client: usize, Setting { game, .. }: Setting) -> Self {
        Self {
            world: world::<M>(Join::default(), game, components::handle_health),
            game,
            motion: PhantomData,
        }
    }

    fn is_connected(&self) -> bool {
        self.world.resource::<NetClient>().is_connected()
    }

    fn update(&mut self, incoming: &Wire, outgoing: &mut Wire) {
        let net = self.world.resource_mut::<NetClient>().into_inner();
        incoming.iter().for_each(|(_, packet)| net.deliver(packet));
        self.world.run_schedule(First);
        self.world.run_schedule(PreUpdate);
        if self.game {
            self.world.run_schedule(Update);
        }
        self.world.run_schedule(PostUpdate);
        self.world.clear_trackers();
        self.world
            .resource_mut::<NetClient>()
            .drain_packets(|packet| outgoing.push(0, packet));
    }

    fn view(&mut self) -> Vec<Seen> {
        components::view::<M>(&mut self.world)
    }
}
