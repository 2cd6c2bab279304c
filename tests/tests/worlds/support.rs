//! The imports, types and measurements that the topics share.

pub use std::time::Duration;

pub use replicate_runtime::sim::{Link, Simulation};
pub use replicate_runtime::*;
use replicate_tests::{KEEP_ALIVE_BYTES, assert_only_keep_alives};
pub use replicate_tests::{SECOND, Script, dead, delayed, faulty};

/// Out of the default cull distance of a viewer at 0.
pub const FAR: f32 = 1000.0;

#[derive(Replicated, Default)]
pub struct Pawn {
    #[rep(position)]
    pub at: [f32; 3],
    pub health: u32,
    #[rep(cond = "InitialOnly")]
    pub skin: u32,
    #[rep(cond = "OwnerOnly")]
    pub gold: u32,
    #[rep(skip)]
    pub stealthy: bool,
}

macro_rules! placed {
    ($($name:ident [$($keys:tt)+])+) => {$(
        #[derive(Replicated, Default)]
        #[rep($($keys)+)]
        pub struct $name {
            #[rep(position)]
            pub at: [f32; 3],
            pub value: u32,
        }

        impl $name {
            pub fn at(x: f32) -> Self {
                Self { at: at(x), value: 0 }
            }
        }
    )+};
}

placed! {
    Beacon [always_relevant]
    Wallet [owner_only]
    Rifle [use_owner_relevancy]
    Tower [keep_when_irrelevant]
    Door [dormancy = "DormantAll"]
    Coin [cull_distance = 10.0]
    Boss [priority = 4.0]
    Clock [update_hz = 5]
}

/// It has no position.
#[derive(Replicated, Default)]
pub struct Score(pub u32);

#[derive(Replicated, Default)]
pub struct Blob(#[rep(max_len = 200_000)] pub Vec<u8>);

#[derive(Replicated, Default)]
pub struct Label(pub Name);

pub fn at(x: f32) -> [f32; 3] {
    [x, 0.0, 0.0]
}

pub fn pawn(x: f32) -> Pawn {
    Pawn { at: at(x), ..Pawn::default() }
}

pub fn blob(seed: u64, len: usize) -> Blob {
    Blob(replicate_tests::noise(len, seed))
}

pub fn schema() -> Schema {
    let schema = Schema::builder().register::<Pawn>().register::<Score>().register::<Blob>();
    let schema = schema.register::<Beacon>().register::<Wallet>().register::<Rifle>();
    let schema = schema.register::<Tower>().register::<Door>().register::<Coin>();
    schema.register::<Boss>().register::<Clock>().register::<Label>().build().unwrap()
}

pub fn simulation(config: ServerConfig, seed: u64) -> Simulation {
    Simulation::with_server(Server::with_config(schema(), config).unwrap(), seed)
}

/// A settled simulation with one client, whose viewer is at 0.
pub fn world_with(config: ServerConfig, link: Link) -> (Simulation, ConnectionId) {
    let mut sim = simulation(config, 1);
    let client = sim.join(link, 0.0);
    (sim, client)
}

/// The same, with the default settings and a faulty link.
pub fn world() -> (Simulation, ConnectionId) {
    world_with(ServerConfig::default(), faulty())
}

/// What befell a copy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    Spawned,
    Exit,
    Enter,
    Ended(DespawnReason),
}

pub const LEFT: Life = Life::Ended(DespawnReason::Irrelevant);
pub const DESTROYED: Life = Life::Ended(DespawnReason::Destroyed);

pub trait Worlds {
    /// Connects a client with a viewer at `x`, and settles.
    fn join(&mut self, link: Link, x: f32) -> ConnectionId;

    fn look_from(&mut self, client: ConnectionId, x: f32);

    /// Settles, and says whether a client has a copy.
    fn gets(&mut self, client: ConnectionId, object: impl Into<ObjectId>) -> bool;

    /// Drains a client's events, and returns those of one object, changes apart.
    fn life(&mut self, client: ConnectionId, object: impl Into<ObjectId>) -> Vec<Life>;

    /// Settles. Then it calls `edit` with each count from 1 to 90 and steps, and checks that only
    /// keep-alives go.
    fn assert_silent(&mut self, client: ConnectionId, edit: impl FnMut(&mut Self, u32));
}

impl Worlds for Simulation {
    fn join(&mut self, link: Link, x: f32) -> ConnectionId {
        let client = self.connect(link);
        self.look_from(client, x);
        self.sync();
        client
    }

    fn look_from(&mut self, client: ConnectionId, x: f32) {
        self.server_mut().set_viewer(client, at(x)).unwrap();
    }

    #[track_caller]
    fn gets(&mut self, client: ConnectionId, object: impl Into<ObjectId>) -> bool {
        self.sync();
        self.client(client).contains(object)
    }

    fn life(&mut self, client: ConnectionId, object: impl Into<ObjectId>) -> Vec<Life> {
        let id = object.into();
        let life = |event| match event {
            ClientEvent::Spawned { object, .. } => Some((object, Life::Spawned)),
            ClientEvent::InterestExit { object, .. } => Some((object, Life::Exit)),
            ClientEvent::InterestEnter { object, .. } => Some((object, Life::Enter)),
            ClientEvent::Despawned { object, reason, .. } => Some((object, Life::Ended(reason))),
            _ => None,
        };
        let events = self.client_mut(client).drain_events().filter_map(life);
        events.filter(|event| event.0.id() == id).map(|event| event.1).collect()
    }

    #[track_caller]
    fn assert_silent(&mut self, client: ConnectionId, edit: impl FnMut(&mut Self, u32)) {
        self.sync();
        assert_only_keep_alives(self, client, KEEP_ALIVE_BYTES, edit);
    }
}

/// Steps, with `edit` before each step, and counts the steps in which each copy was updated.
pub fn count_updates<const N: usize>(
    sim: &mut Simulation,
    copies: [(ConnectionId, ObjectId); N],
    steps: usize,
    mut edit: impl FnMut(&mut Simulation, u32),
) -> [usize; N] {
    let ticks = |sim: &Simulation| copies.map(|(client, id)| sim.client(client).tick_of(id));
    let mut counts = [0; N];
    for step in 1..=steps {
        let before = ticks(sim);
        edit(sim, step as u32);
        sim.step();
        for ((count, before), after) in counts.iter_mut().zip(before).zip(ticks(sim)) {
            *count += usize::from(before != after);
        }
    }
    counts
}

/// A value that no earlier one predicts.
pub fn noise(count: u32) -> u32 {
    fastrand::Rng::with_seed(count.into()).u32(..)
}

/// Changes every pawn.
pub fn churn(sim: &mut Simulation, count: u32) {
    sim.server_mut().iter_mut::<Pawn>().for_each(|(_, pawn)| pawn.health = noise(count));
}

/// Settles, and returns the value with which a client's one ended copy of a pawn ended.
pub fn final_health(sim: &mut Simulation, client: ConnectionId) -> u32 {
    sim.sync();
    let ended = |event| match event {
        ClientEvent::Despawned { reason: DespawnReason::Destroyed, value, .. } => {
            value.take::<Pawn>().ok()
        }
        _ => None,
    };
    sim.client_mut(client).drain_events().find_map(ended).expect("a pawn was destroyed").health
}
