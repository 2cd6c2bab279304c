//! The objects and calls that these tests share.

use replicate_runtime::SchemaBuilder;
pub use replicate_runtime::prelude::*;
pub use replicate_runtime::sim::{Link, Simulation};
pub use replicate_runtime::{ClientEvent, DisconnectReason, Error, ServerConfig, ServerEvent};
pub use replicate_tests::{Script, dead, delayed, faulty, noise};

#[derive(Replicated, Default)]
pub struct Pawn {
    pub health: u32,
    #[rep(cond = "OwnerOnly")]
    pub secret: u32,
    #[rep(max_len = 30_000)]
    pub skin: Vec<u8>,
    /// The number of each call that has run on it, with its health then.
    #[rep(skip)]
    pub heard: Vec<(u32, u32)>,
    #[rep(skip)]
    pub callers: Vec<ConnectionId>,
}

impl Pawn {
    pub fn with_health(health: u32) -> Self {
        Self { health, ..Self::default() }
    }

    pub fn numbers(&self) -> Vec<u32> {
        self.heard.iter().map(|heard| heard.0).collect()
    }

    fn hear(&mut self, call: impl Into<u32>) {
        self.heard.push((call.into(), self.health));
    }

    fn fire(&mut self, call: Fire, context: &mut CallContext) {
        self.hear(call);
        self.callers.extend(context.caller());
    }
}

#[derive(Replicated, Default)]
#[rep(keep_when_irrelevant)]
pub struct Statue(pub u32);

macro_rules! numbered {
    ($($name:ident($($keys:tt)+);)+) => {$(
        #[derive(Rpc, Debug, PartialEq)]
        #[rpc($($keys)+)]
        pub struct $name(pub u32);

        impl From<$name> for u32 {
            fn from(call: $name) -> u32 {
                call.0
            }
        }
    )+};
}

numbered! {
    Fire(on = Pawn, to = "Server", handler = "fire");
    Aim(on = Pawn, to = "Server", unreliable, handler = "hear");
    Poke(on = Pawn, to = "Server", any_caller, handler = "hear");
    Spend(on = Pawn, to = "Server", validate = "affordable");
    Tell(on = Pawn, to = "Owner", handler = "hear");
    Shout(on = Pawn, to = "Multicast", handler = "hear");
    Spark(on = Pawn, to = "Multicast", unreliable, handler = "hear");
    Wave(on = Pawn, to = "Multicast");
    Crack(on = Statue, to = "Multicast");
    Vote(to = "Server", validate);
    Notice(to = "Client");
    Ping(to = "Client", unreliable);
}

impl Spend {
    fn affordable(&self, pawn: &Pawn) -> Result<(), String> {
        (self.0 <= pawn.health).then_some(()).ok_or(format!("{} is too much", self.0))
    }
}

impl Vote {
    fn validate(&self) -> bool {
        self.0 != u32::MAX
    }
}

macro_rules! bulky {
    ($($name:ident($($keys:tt)+);)+) => {$(
        #[derive(Rpc, Debug, PartialEq)]
        #[rpc($($keys)+)]
        pub struct $name(#[rep(max_len = 300_000)] pub Vec<u8>);
    )+};
}

bulky! {
    Upload(to = "Server");
    Download(to = "Client");
    Voice(to = "Server", unreliable);
    Music(to = "Client", unreliable);
}

pub fn builder() -> SchemaBuilder {
    macro_rules! with {
        ($($rpc:ty),+) => { Schema::builder()$(.register_rpc::<$rpc>())+ };
    }
    let rpcs = with!(
        Fire, Aim, Poke, Spend, Tell, Shout, Spark, Wave, Crack, Vote, Notice, Ping, Upload,
        Download, Voice, Music
    );
    rpcs.register::<Pawn>().register::<Statue>()
}

pub fn configured(config: ServerConfig, seed: u64) -> Simulation {
    Simulation::with_server(Server::with_config(builder().build().unwrap(), config).unwrap(), seed)
}

/// A settled game, in which Alice owns a pawn that Bob sees too.
pub struct Game {
    pub sim: Simulation,
    pub alice: ConnectionId,
    pub bob: ConnectionId,
    pub pawn: Handle<Pawn>,
}

impl Game {
    pub fn new(link: Link, seed: u64) -> Self {
        Self::with(ServerConfig::default(), link, seed)
    }

    pub fn with(config: ServerConfig, link: Link, seed: u64) -> Self {
        Self::of(builder(), config, link, seed)
    }

    pub fn of(schema: SchemaBuilder, config: ServerConfig, link: Link, seed: u64) -> Self {
        let server = Server::with_config(schema.build().unwrap(), config).unwrap();
        let mut sim = Simulation::with_server(server, seed);
        let (alice, bob) = (sim.connect(link), sim.connect(link));
        let pawn = sim.spawn(Pawn::with_health(100));
        sim.server_mut().set_owner(pawn, Some(alice)).unwrap();
        sim.sync();
        for client in [alice, bob] {
            sim.client_mut(client).drain_events().for_each(drop);
        }
        sim.server_mut().drain_events().for_each(drop);
        Self { sim, alice, bob, pawn }
    }
}

/// Drains a client's events, and returns the `R`s among them.
pub fn received<R: Rpc>(sim: &mut Simulation, client: ConnectionId) -> Vec<R> {
    let call = |event| match event {
        ClientEvent::Call { call, .. } => call.take().ok(),
        _ => None,
    };
    sim.client_mut(client).drain_events().filter_map(call).collect()
}

/// Drains the server's events, and returns the `R`s among them with their callers.
pub fn served<R: Rpc>(sim: &mut Simulation) -> Vec<(ConnectionId, R)> {
    let call = |event| match event {
        ServerEvent::Call { caller, call, .. } => Some((caller, call.take().ok()?)),
        _ => None,
    };
    sim.server_mut().drain_events().filter_map(call).collect()
}

/// Drains a client's events, and names those about objects and calls.
pub fn story(sim: &mut Simulation, client: ConnectionId) -> Vec<&'static str> {
    let name = |event| match event {
        ClientEvent::Spawned { .. } => Some("spawned"),
        ClientEvent::Changed { .. } => Some("changed"),
        ClientEvent::Despawned { .. } => Some("despawned"),
        ClientEvent::InterestExit { .. } => Some("frozen"),
        ClientEvent::InterestEnter { .. } => Some("thawed"),
        ClientEvent::Call { call, .. } => Some(call.name()),
        _ => None,
    };
    sim.client_mut(client).drain_events().filter_map(name).collect()
}

/// Drains a client's events, and returns what each pawn that has ended had heard.
pub fn last_words(sim: &mut Simulation, client: ConnectionId) -> Vec<Vec<(u32, u32)>> {
    let heard = |event| match event {
        ClientEvent::Despawned { value, .. } => Some(value.take::<Pawn>().ok()?.heard),
        _ => None,
    };
    sim.client_mut(client).drain_events().filter_map(heard).collect()
}

/// Makes an object irrelevant to every connection without key 9, or undoes that.
pub fn hide(sim: &mut Simulation, object: impl Into<ObjectId>, hidden: bool) {
    sim.server_mut().set_interest_key(object, if hidden { 9 } else { 0 }).unwrap();
}

/// Steps once, and loses what the server sends.
pub fn lose_a_tick(sim: &mut Simulation, client: ConnectionId) {
    sim.set_links(client, dead(), delayed());
    sim.step();
    sim.set_link(client, delayed());
}
