//! The game's objects and calls, which have every kind of property between them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::num::NonZero;
use std::sync::LazyLock;
use std::time::Duration;

use fastrand::Rng;
use replicate_runtime::prelude::*;
use replicate_runtime::{Name, Rotator, SchemaBuilder, TypeRef};

#[derive(Replicated, Clone, Debug, Default)]
pub enum Order {
    #[default]
    Wait,
    Go(#[rep(precision = 0.5, range = -100.0..=100.0)] [f32; 2]),
    Say(char, #[rep(max_len = 12)] String),
    Mark(Option<ItemId>, i64),
}

/// What clients may write too.
#[derive(Replicated, Clone, Debug, Default)]
pub struct Stats {
    alive: bool,
    #[rep(range = 0..=100)]
    health: u8,
    score: (i16, u128),
    exact: f64,
    aim: Rotator,
    keys: [i8; 6],
    #[rep(array_size = 5)]
    orders: Vec<Order>,
    kind: TypeRef,
    friend: Option<ConnectionId>,
    /// These declare no bound.
    trail: Vec<(String, Vec<()>)>,
    laps: VecDeque<Result<Duration, NonZero<u8>>>,
    quests: BTreeMap<u8, (Box<Order>, BTreeSet<i8>)>,
    #[rep(non_finite)]
    reach: f32,
}

#[derive(Replicated, Default)]
#[rep(cull_distance = 100.0, pre_receive = "count", post_receive = "count")]
pub struct Hero {
    #[rep(position, body = "position", precision = 0.25)]
    pub place: [f32; 3],
    #[rep(body = "velocity")]
    pub velocity: [f32; 3],
    #[rep(body = "rotation", quat_bits = 9)]
    pub facing: [f32; 4],
    #[rep(notify)]
    pub stats: Stats,
    #[rep(notify_always = "count")]
    pub rival: Handle<Hero>,
    #[rep(max_len = 2000)]
    pub map: Vec<u8>,
    #[rep(opaque, max_len = 24, notify = "count")]
    pub notes: Vec<(u8, String)>,
    #[rep(max_len = 12, pre_remove = "read_item", post_add = "read_item")]
    pub bag: FastArray<(Name, Handle<Hero>, Order)>,
    #[rep(pre_remove = "read_friend", post_change = "read_friend")]
    pub friends: BTreeMap<Handle<Hero>, Name>,
    #[rep(cond = "TeamOnly")]
    pub gold: i64,
    #[rep(cond = "InitialOnly")]
    pub title: Name,
    #[rep(cond = "Custom")]
    pub secrets: FastArray<u16>,
    #[rep(skip)]
    pub handled: usize,
}

impl Hero {
    fn count(&mut self) {
        self.handled += 1;
    }

    fn on_rep_stats(&mut self, old: &Stats) {
        self.handled += old.orders.len();
    }

    fn read_item(&mut self, id: ItemId) {
        self.handled += self.bag[id].0.len();
    }

    fn read_friend(&mut self, friend: Handle<Hero>) {
        self.handled += self.friends[&friend].len();
    }

    fn cheer(&mut self, call: Cheer) {
        self.handled += call.0.len();
    }
}

/// A subobject of a hero, of a shot or of other gear.
#[derive(Replicated, Debug, Default)]
pub struct Gear(pub Name, pub u16);

/// It is pooled.
#[derive(Replicated, Debug, Default)]
#[rep(acquired = "flash", released = "flash")]
pub struct Shot {
    #[rep(interpolate, precision = 0.5)]
    pub travelled: f32,
    pub effect: Name,
    pub target: ObjectId,
    #[rep(max_len = 12)]
    pub hits: FastArray<u8>,
}

impl Shot {
    fn flash(&mut self) {}
}

/// It has an interest key.
#[derive(Replicated, Debug, Default)]
#[rep(keep_when_irrelevant, dormancy = "DormantAll", update_hz = 10)]
pub struct Beacon(pub u32);

#[derive(Replicated, Debug, Default)]
#[rep(authority = "Take")]
pub struct Cart {
    #[rep(interpolate)]
    pub speed: f32,
    #[rep(notify = "honk")]
    pub stats: Stats,
    pub driver: Handle<Hero>,
    #[rep(max_len = 12, pre_remove = "weigh", post_change = "weigh")]
    pub load: FastArray<(u16, Order)>,
    #[rep(max_len = 12, pre_remove = "charge", post_add = "charge")]
    pub fares: FastMap<u8, Order>,
    #[rep(max_len = 400)]
    pub paint: Vec<u8>,
    #[rep(server)]
    pub price: u32,
}

impl Cart {
    fn honk(&mut self) {}

    fn charge(&mut self, stop: u8) {
        assert!(self.fares.contains_key(&stop));
    }

    pub fn edit_fares(&mut self, rng: &mut Rng) {
        self.fares.remove(&rng.u8(..6));
        self.fares.insert(rng.u8(..6), order(rng));
    }

    fn weigh(&mut self, id: ItemId) {
        assert!(self.load.contains(id));
    }
}

/// It has numbers alone, whose deltas have a decoder of their own.
#[derive(Replicated, Debug, Default)]
pub struct Dust(pub i64, pub f32, #[rep(precision = 0.5)] pub f32, #[rep(range = 0..=9)] pub u8);

/// A subobject of a cart.
#[derive(Replicated, Debug, Default)]
#[rep(authority = "Take")]
pub struct Wheel(pub i8);

#[derive(Rpc)]
#[rpc(on = Hero, to = "Server", validate)]
pub struct Command(pub Stats, pub Name, #[rep(quat_bits = 9)] pub [f32; 4]);

impl Command {
    fn validate(&self) -> bool {
        self.0.health < 100
    }
}

#[derive(Rpc)]
#[rpc(on = Gear, to = "Server", any_caller, unreliable)]
pub struct Poke(pub Handle<Hero>, #[rep(max_len = 400)] pub Vec<u8>);

#[derive(Rpc)]
#[rpc(to = "Server")]
pub struct Chat(#[rep(max_len = 400)] pub String);

/// It shares a letter with the writes that it follows.
#[derive(Rpc)]
#[rpc(on = Cart, to = "Server", unreliable)]
pub struct Honk;

#[derive(Rpc)]
#[rpc(on = Hero, to = "Owner", handler = "cheer")]
pub struct Cheer(pub Name);

#[derive(Rpc)]
#[rpc(on = Hero, to = "Multicast")]
pub struct Boast;

#[derive(Rpc)]
#[rpc(to = "Client")]
pub struct Behold(pub Handle<Hero>);

#[derive(Rpc)]
#[rpc(on = Gear, to = "Multicast")]
pub struct Rattle(pub Order);

#[derive(Rpc)]
#[rpc(on = Shot, to = "Multicast", unreliable)]
pub struct Spark(#[rep(max_len = 400)] pub Vec<u8>);

#[derive(Rpc)]
#[rpc(to = "Client")]
pub struct News(#[rep(max_len = 400)] pub String, #[rep(opaque)] pub Vec<u32>);

#[derive(Replicated, Debug, Default)]
#[rep(singleton)]
pub struct Match(pub u32);

#[derive(Rpc)]
#[rpc(on = Match, to = "Multicast", run_on_server, skip_owner, handler = "count")]
pub struct Census;

impl Match {
    fn count(&mut self, _: Census, context: &CallContext) {
        std::hint::black_box((context.role(), context.iter::<Hero>().count()));
    }
}

#[derive(Rpc)]
#[rpc(on = Hero, to = "Server", response = (Name, Vec<Handle<Cart>>), timeout = 1, handler = "inspect")]
pub struct Inspect(pub Order);

#[derive(Rpc)]
#[rpc(on = Hero, to = "Owner", response = Result<Stats, Order>, timeout = 1, handler = "report")]
pub struct Report(pub bool);

impl Hero {
    fn inspect(&mut self, _: Inspect, context: &CallContext) -> (Name, Vec<Handle<Cart>>) {
        (self.title.clone(), context.owned_by_caller().map(|(cart, _)| cart).collect())
    }

    fn report(&mut self, Report(is_full): Report) -> Result<Stats, Order> {
        is_full.then(|| self.stats.clone()).ok_or(Order::Wait)
    }
}

pub fn schema_builder() -> SchemaBuilder {
    let objects = Schema::builder().register::<Hero>().register::<Gear>().register::<Shot>();
    let objects = objects.register::<Beacon>().register::<Cart>().register::<Wheel>();
    let objects = super::stepping::register(
        objects.register::<Dust>().register::<Match>().register::<super::levels::Gate>(),
    );
    let calls = objects.register_rpc::<Command>().register_rpc::<Poke>().register_rpc::<Chat>();
    calls
        .register_rpc::<Honk>()
        .register_rpc::<Cheer>()
        .register_rpc::<Boast>()
        .register_rpc::<Behold>()
        .register_rpc::<Rattle>()
        .register_rpc::<Spark>()
        .register_rpc::<Census>()
        .register_rpc::<Inspect>()
        .register_rpc::<Report>()
        .register_rpc::<News>()
}

pub fn schema() -> Schema {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(|| schema_builder().build().unwrap());
    SCHEMA.clone()
}

pub fn name(rng: &mut Rng) -> Name {
    // The last is long enough to go inline.
    let number = rng.u8(..40);
    format!("bone {number:0$}", if number == 39 { 130 } else { 0 }).into()
}

/// Mostly a few, and now and then up to `most`.
pub fn bytes(most: usize, rng: &mut Rng) -> Vec<u8> {
    let len = if rng.u8(..4) == 0 { rng.usize(..most) } else { rng.usize(..6) };
    vec![rng.u8(..); len]
}

pub fn text(most: usize, rng: &mut Rng) -> String {
    "ż".repeat(bytes(most / 2, rng).len())
}

pub fn order(rng: &mut Rng) -> Order {
    match rng.u8(..4) {
        0 => Order::Wait,
        1 => Order::Go([rng.i8(-100..100).into(), 0.5]),
        2 => Order::Say(rng.char(..), text(12, rng)),
        _ => Order::Mark(rng.bool().then(ItemId::default), rng.i64(..) >> rng.u8(..64)),
    }
}

impl Stats {
    pub fn edit(&mut self, friend: Option<ConnectionId>, rng: &mut Rng) {
        match rng.u8(..14) {
            0 => (self.alive, self.health) = (rng.bool(), rng.u8(..100)),
            1 => self.score = (rng.i16(..), rng.u128(..) >> rng.u8(..128)),
            2 => (self.exact, self.aim.yaw) = (rng.f64(), rng.f32()),
            3 => (self.kind, self.friend) = (TypeRef::of::<Gear>(), friend),
            4 => _ = self.orders.pop(),
            5 => self.keys[rng.usize(..6)] = rng.i8(..),
            6 => self.trail = vec![(text(40, rng), vec![(); rng.usize(..70)]); rng.usize(..3)],
            7 => self.reach = if rng.bool() { f32::INFINITY } else { rng.f32() },
            8 | 9 => {
                let lap =
                    NonZero::new(rng.u8(..2)).map_or(Ok(Duration::from_nanos(rng.u64(..))), Err);
                self.laps.push_back(lap);
                self.laps.rotate_right(rng.usize(..2));
                self.laps.drain(..self.laps.len() / 4);
            }
            10 | 11 => {
                self.quests.remove(&rng.u8(..5));
                self.quests.insert(rng.u8(..5), (order(rng).into(), (0..rng.i8(0..4)).collect()));
            }
            _ => {
                self.orders.truncate(4);
                self.orders.insert(rng.usize(..=self.orders.len()), order(rng));
            }
        }
    }
}

/// Makes one edit of any kind, and keeps the array within ten items.
pub fn edit_array<T>(array: &mut FastArray<T>, item: T, rng: &mut Rng) {
    let Some([a, b]) = (!array.is_empty()).then(|| [(); 2].map(|()| rng.usize(..array.len())))
    else {
        array.push(item);
        return;
    };
    match rng.u8(..12) {
        0..5 if array.len() < 10 => _ = array.insert(a, item),
        0..7 => _ = array.remove_at(a),
        7..9 => array[a] = item,
        9..11 => array.move_item(a, b),
        _ => *array = [item].into_iter().collect(),
    }
}
