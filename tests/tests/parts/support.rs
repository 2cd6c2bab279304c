//! The types and shorthands that the topics share.

pub use replicate_runtime::sim::{Link, Simulation};
pub use replicate_runtime::*;
use replicate_tests::{KEEP_ALIVE_BYTES, assert_only_keep_alives};
pub use replicate_tests::{Script, dead, delayed, faulty, noise};

/// Out of the default cull distance of a viewer at 0.
pub const FAR: f32 = 1000.0;
/// Longer than the history, after which a despawned object's slot is free.
pub const A_WHILE: usize = 150;

/// The properties of any of the types below.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub x: f32,
    pub value: u32,
    pub skin: u32,
    pub secret: u32,
    pub name: String,
    pub blob: Vec<u8>,
    pub items: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hook {
    Pre,
    Post,
    /// `post_receive`, at first sight.
    FirstSight,
    Acquired,
    Released,
}

/// Each hook that has run on a peer, with the object as it found it.
pub type Log = Vec<(Hook, ObjectId, State)>;

pub trait Body: Replicated + Default {
    fn state(&self) -> State;

    fn assign(&mut self, state: &State);

    fn of(value: u32) -> Self {
        let mut body = Self::default();
        body.assign(&State { value, ..State::default() });
        body
    }
}

macro_rules! bodies {
    ($($name:ident [$($keys:tt)*] $items:ty;)+) => {
        $(
            #[derive(Replicated, Default)]
            #[rep(context = Log, acquired, released, pre_receive, post_receive, $($keys)*)]
            pub struct $name {
                #[rep(position)]
                pub at: [f32; 3],
                pub value: u32,
                #[rep(cond = "InitialOnly")]
                pub skin: u32,
                #[rep(cond = "OwnerOnly")]
                pub secret: u32,
                pub name: Name,
                #[rep(max_len = 30_000)]
                pub blob: Vec<u8>,
                pub items: $items,
                /// How many lives this value has begun on this peer.
                #[rep(skip)]
                pub uses: u32,
            }

            impl $name {
                fn note(&self, hook: Hook, context: &mut Context<Log>) {
                    let object = context.object();
                    context.game_mut().push((hook, object, self.state()));
                }

                fn pre_receive(&mut self, context: &mut Context<Log>) {
                    self.note(Hook::Pre, context);
                }

                fn post_receive(&mut self, context: &mut Context<Log>) {
                    let hook = if context.is_first_sight() { Hook::FirstSight } else { Hook::Post };
                    self.note(hook, context);
                }

                fn acquired(&mut self, context: &mut Context<Log>) {
                    self.uses += 1;
                    self.note(Hook::Acquired, context);
                }

                fn released(&mut self, context: &mut Context<Log>) {
                    self.note(Hook::Released, context);
                }
            }

            impl Body for $name {
                fn state(&self) -> State {
                    let Self { at: [x, ..], value, skin, secret, .. } = *self;
                    let (name, blob) = (self.name.as_str().to_owned(), self.blob.clone());
                    State { x, value, skin, secret, name, blob, items: self.items.list() }
                }

                fn assign(&mut self, state: &State) {
                    State { x: self.at[0], value: self.value, skin: self.skin, secret: self.secret, .. } = *state;
                    (self.name, self.blob) = (Name::new(&state.name), state.blob.clone());
                    self.items.edit_to(&state.items);
                }
            }
        )+

        pub fn builder() -> SchemaBuilder {
            Schema::builder().register_rpc::<Signal>()$(.register::<$name>())+
        }

        /// A client's copy, of whichever type.
        pub fn seen(client: &Client, id: ObjectId) -> Option<State> {
            None$(.or_else(|| client.get::<$name>(id.into()).map(Body::state)))+
        }

        /// All of a client's copies.
        pub fn copies(client: &Client) -> Vec<ObjectId> {
            std::iter::empty()$(.chain(client.iter::<$name>().map(|copy| copy.0.id())))+.collect()
        }
    };
}

bodies! {
    Unit [] Vec<u32>;
    Bag [] FastArray<u32>;
    Statue [keep_when_irrelevant] Vec<u32>;
    Private [owner_only] Vec<u32>;
    Wilful [always_relevant, keep_when_irrelevant, update_hz = 0.01, copy = "Manual", dormancy = "DormantAll"] Vec<u32>;
}

#[derive(Rpc)]
#[rpc(on = Unit, to = "Multicast")]
pub struct Signal(pub u32);

trait Items {
    fn list(&self) -> Vec<u32>;

    fn edit_to(&mut self, items: &[u32]);
}

impl Items for Vec<u32> {
    fn list(&self) -> Vec<u32> {
        self.clone()
    }

    fn edit_to(&mut self, items: &[u32]) {
        items.clone_into(self);
    }
}

impl Items for FastArray<u32> {
    fn list(&self) -> Vec<u32> {
        self.values().copied().collect()
    }

    fn edit_to(&mut self, items: &[u32]) {
        while self.len() > items.len() {
            self.remove_at(0);
        }
        self.iter_mut().zip(items).for_each(|((_, item), new)| *item = *new);
        self.extend(items[self.len()..].iter().copied());
    }
}

pub fn simulation(schema: SchemaBuilder, config: ServerConfig, seed: u64) -> Simulation {
    let mut server = Server::with_config(schema.build().unwrap(), config).unwrap();
    server.set_context(Log::new());
    Simulation::with_server(server, seed)
}

/// A settled game of two clients on faulty links, whose viewers are at 0.
pub fn game(seed: u64) -> (Simulation, [ConnectionId; 2]) {
    game_with(builder(), ServerConfig::default(), seed)
}

pub fn game_with(
    schema: SchemaBuilder,
    config: ServerConfig,
    seed: u64,
) -> (Simulation, [ConnectionId; 2]) {
    let mut sim = simulation(schema, config, seed);
    let clients = [(); 2].map(|()| sim.join(faulty()));
    sim.sync();
    (sim, clients)
}

/// What befell a copy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Told {
    Spawned(ObjectId),
    Acquired(ObjectId),
    Released(ObjectId, DespawnReason),
    Despawned(ObjectId, DespawnReason),
    Frozen(ObjectId),
    Thawed(ObjectId),
    Missed(u64),
    Called(ObjectId, u32),
}

pub trait Parts {
    /// Connects a client with a viewer at 0.
    fn join(&mut self, link: Link) -> ConnectionId;

    fn look_from(&mut self, client: ConnectionId, x: f32);

    fn add<T: Replicated>(&mut self, parent: impl Into<ObjectId>, value: T) -> Handle<T>;

    fn acquire<T: Replicated>(&mut self, value: T) -> Handle<T>;

    fn release<T: Replicated>(&mut self, life: Handle<T>);

    /// Settles, and says which of the objects a client has.
    fn gets<const N: usize>(&mut self, client: ConnectionId, objects: [ObjectId; N]) -> [bool; N];

    /// Drains a client's events, and returns those about copies, changes apart.
    fn told(&mut self, client: ConnectionId) -> Vec<Told>;

    /// Empties a client's log, and returns the runs of one hook.
    fn runs(&mut self, client: ConnectionId, hook: Hook) -> Vec<(ObjectId, State)>;

    /// Checks that only keep-alives go to a client for three seconds, with `act` before each step.
    fn assert_silent(&mut self, client: ConnectionId, act: impl FnMut(&mut Self));
}

impl Parts for Simulation {
    fn join(&mut self, link: Link) -> ConnectionId {
        let client = self.connect(link);
        self.client_mut(client).set_context(Log::new());
        self.look_from(client, 0.0);
        client
    }

    fn look_from(&mut self, client: ConnectionId, x: f32) {
        self.server_mut().set_viewer(client, [x, 0.0, 0.0]).unwrap();
    }

    #[track_caller]
    fn add<T: Replicated>(&mut self, parent: impl Into<ObjectId>, value: T) -> Handle<T> {
        self.server_mut().add_subobject(parent, value).unwrap()
    }

    #[track_caller]
    fn acquire<T: Replicated>(&mut self, value: T) -> Handle<T> {
        self.server_mut().acquire(value).unwrap()
    }

    #[track_caller]
    fn release<T: Replicated>(&mut self, life: Handle<T>) {
        self.server_mut().release(life).unwrap();
    }

    #[track_caller]
    fn gets<const N: usize>(&mut self, client: ConnectionId, objects: [ObjectId; N]) -> [bool; N] {
        self.sync();
        objects.map(|object| self.client(client).contains(object))
    }

    fn told(&mut self, client: ConnectionId) -> Vec<Told> {
        let told = |event| {
            Some(match event {
                ClientEvent::Spawned { object, .. } => Told::Spawned(object.id()),
                ClientEvent::Acquired { object, .. } => Told::Acquired(object.id()),
                ClientEvent::Released { object, reason, .. } => Told::Released(object.id(), reason),
                ClientEvent::Despawned { object, reason, .. } => {
                    Told::Despawned(object.id(), reason)
                }
                ClientEvent::InterestExit { object, .. } => Told::Frozen(object.id()),
                ClientEvent::InterestEnter { object, .. } => Told::Thawed(object.id()),
                ClientEvent::LivesMissed { count, .. } => Told::Missed(count),
                ClientEvent::Call { call, .. } => {
                    Told::Called(call.object()?.id(), call.get::<Signal>()?.0)
                }
                _ => return None,
            })
        };
        self.client_mut(client).drain_events().filter_map(told).collect()
    }

    fn runs(&mut self, client: ConnectionId, hook: Hook) -> Vec<(ObjectId, State)> {
        let log = self.client_mut(client).context_mut::<Log>().unwrap().drain(..);
        log.filter(|run| run.0 == hook).map(|run| (run.1, run.2)).collect()
    }

    #[track_caller]
    fn assert_silent(&mut self, client: ConnectionId, mut act: impl FnMut(&mut Self)) {
        assert_only_keep_alives(self, client, KEEP_ALIVE_BYTES, |sim, _| act(sim));
    }
}
