pub use std::time::Duration;

pub use replicate_runtime::prelude::*;
pub use replicate_runtime::sim::{Link, Simulation};
pub use replicate_runtime::{
    ClientEvent, Context, CopyMode, Error, Refusal, Role, ServerEvent, Transfer, Verdict,
};
pub use replicate_tests::*;

#[derive(Replicated, Default)]
#[rep(authority = "Request")]
pub struct Cart {
    #[rep(notify)]
    pub x: i32,
    #[rep(max_len = 16)]
    pub label: String,
    #[rep(cond = "OwnerOnly")]
    pub fuel: u8,
    #[rep(server)]
    pub price: u32,
    #[rep(cond = "SkipOwner")]
    pub rumour: u8,
    #[rep(max_len = 2000, pre_remove, post_add)]
    pub cargo: FastArray<u32>,
    /// Each run of the handler of `x`: the old value, the new one and the role.
    #[rep(skip)]
    pub moves: Vec<(i32, i32, Role)>,
    #[rep(skip)]
    pub loads: Vec<i64>,
}

impl Cart {
    fn on_rep_x(&mut self, old: i32, context: &Context) {
        self.moves.push((old, self.x, context.role()));
    }

    fn pre_remove_cargo(&mut self, id: ItemId) {
        self.loads.push(-i64::from(*self.cargo.get(id).unwrap()));
    }

    fn post_add_cargo(&mut self, id: ItemId) {
        self.loads.push((*self.cargo.get(id).unwrap()).into());
    }

    pub fn items(&self) -> Vec<u32> {
        self.cargo.values().copied().collect()
    }
}

#[derive(Replicated, Default)]
#[rep(authority = "Request")]
pub struct Wheel {
    pub turns: i32,
}

/// No client writes it.
#[derive(Replicated, Default)]
pub struct Plate {
    pub number: u32,
}

/// Two players and an unowned cart, settled, with no events waiting.
pub struct Game {
    pub sim: Simulation,
    pub alice: ConnectionId,
    pub bob: ConnectionId,
    pub cart: Handle<Cart>,
}

impl Game {
    pub fn new(seed: u64, link: Link, transfer: Transfer) -> Self {
        let mut sim = simulate!(seed seed; Cart, Wheel, Plate);
        let [alice, bob] = [(); 2].map(|()| sim.connect(link));
        let cart = sim.spawn(Cart::default());
        sim.sync();
        sim.server_mut().set_transfer(cart, transfer).unwrap();
        let mut game = Self { sim, alice, bob, cart };
        game.rest();
        game
    }

    /// The same, with Alice as the writer.
    pub fn driven(seed: u64, link: Link, transfer: Transfer) -> Self {
        let mut game = Self::new(seed, link, transfer);
        game.sim.server_mut().set_owner(game.cart, Some(game.alice)).unwrap();
        game.rest();
        game
    }

    fn rest(&mut self) {
        self.sim.sync();
        self.sim.server_mut().drain_events().for_each(drop);
        [self.alice, self.bob].into_iter().for_each(|each| _ = news(&mut self.sim, each));
    }
}

/// A game that Alice drives, for each of some seeds of a faulty link.
pub fn driven_games(transfer: Transfer) -> impl Iterator<Item = Game> {
    (0..12).map(move |seed| Game::driven(seed, faulty(), transfer))
}

/// A client's copy, to be edited.
#[track_caller]
pub fn own<T: Replicated>(sim: &mut Simulation, by: ConnectionId, object: Handle<T>) -> &mut T {
    sim.client_mut(by).get_mut(object).expect("the client has a copy")
}

/// A property as the server has it, and then as each connected client does.
pub fn everywhere<T: Replicated, V>(
    sim: &Simulation,
    object: Handle<T>,
    read: impl Fn(&T) -> V,
) -> Vec<V> {
    let copies = sim.server().connections().map(|each| sim.copy(each, object));
    sim.server().get(object).into_iter().chain(copies).map(read).collect()
}

#[derive(Debug, PartialEq)]
pub enum News {
    Gained,
    Lost,
    Refused(Refusal),
    Requested(ConnectionId),
    Corrected(Vec<&'static str>),
    Spawned(Result<ObjectId, Refusal>),
    Master(Option<ConnectionId>),
}

/// Drains a client's events, and returns those about authority.
pub fn news(sim: &mut Simulation, of: ConnectionId) -> Vec<News> {
    let news = |event| match event {
        ClientEvent::AuthorityGained { .. } => Some(News::Gained),
        ClientEvent::AuthorityLost { .. } => Some(News::Lost),
        ClientEvent::AuthorityRefused { reason, .. } => Some(News::Refused(reason)),
        ClientEvent::AuthorityRequested { by, .. } => Some(News::Requested(by)),
        ClientEvent::Corrected { fields, .. } => {
            Some(News::Corrected(fields.iter().map(|field| field.name()).collect()))
        }
        ClientEvent::SpawnAnswered { outcome, .. } => Some(News::Spawned(outcome)),
        ClientEvent::MasterChanged { master, .. } => Some(News::Master(master)),
        _ => None,
    };
    sim.client_mut(of).drain_events().filter_map(news).collect()
}

/// Drains the server's events, and returns each change of writer: from, to, and if it was forced.
pub fn handovers(sim: &mut Simulation) -> Vec<(Option<ConnectionId>, Option<ConnectionId>, bool)> {
    let handover = |event| match event {
        ServerEvent::WriterChanged { previous, writer, forced, .. } => {
            Some((previous, writer, forced))
        }
        _ => None,
    };
    sim.server_mut().drain_events().filter_map(handover).collect()
}

/// The bytes to and from a client in two seconds.
pub fn traffic(sim: &mut Simulation, of: ConnectionId) -> u64 {
    let before = sim.bytes_to(of) + sim.bytes_from(of);
    sim.steps(60);
    sim.bytes_to(of) + sim.bytes_from(of) - before
}

/// More than keep-alives take in two seconds.
pub const KEEP_ALIVES: u64 = 150;
