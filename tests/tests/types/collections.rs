//! The standard library's collections and wrappers, and what their changes cost.

use std::borrow::Cow;
use std::num::NonZero;
use std::sync::Arc;

use fastrand::Rng;

use crate::support::*;

#[derive(Replicated, Clone, Debug, PartialEq)]
enum Loot {
    Coins(NonZero<u32>),
    Scroll(Arc<str>, Box<[Cow<'static, str>]>),
}

type Chest = HashMap<NonZero<i128>, Option<Box<Loot>>>;
type Timers = BTreeMap<(u8, String), VecDeque<Result<Duration, Box<str>>>>;

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Hoard {
    by_player: HashMap<Handle<Player>, BTreeSet<Handle<Player>>>,
    timers: Box<Timers>,
    tags: HashSet<BTreeSet<i64>>,
    loot: VecDeque<Arc<Chest>>,
    #[rep(max_len = 50)]
    blobs: BTreeMap<bool, Arc<[u8]>>,
    blanks: (HashSet<()>, VecDeque<()>),
}

impl Hoard {
    fn edit(&mut self, rng: &mut Rng) {
        let [a, b] =
            [(); 2].map(|()| ObjectId::from_bits(rng.u64(..4) << 32 | rng.u64(..3)).into());
        let (key, text) = ((rng.u8(..3), "k".repeat(rng.usize(..4))), "ż".repeat(rng.usize(..5)));
        match rng.u8(..14) {
            0 | 1 => _ = self.by_player.entry(a).or_default().insert(b),
            2 => self.by_player.retain(|&key, friends| key != a && !friends.remove(&b)),
            3 => self.timers.entry(key).or_default().push_front(Err(text.into())),
            4 | 5 => {
                let time = Duration::new(rng.u64(..) >> rng.u8(..64), rng.u32(..1_000_000_000));
                self.timers.entry(key).or_default().push_back(Ok(time));
            }
            6 => self.timers.retain(|_, queue| queue.pop_front().is_some()),
            7 => _ = self.tags.insert((0..rng.u8(..4)).map(|_| rng.i64(-2..2)).collect()),
            8 => self.tags.retain(|_| rng.u8(..4) > 0),
            9 | 10 => {
                let loot = match rng.bool() {
                    true => Loot::Coins(NonZero::new(rng.u32(1..)).unwrap()),
                    false => Loot::Scroll(text.into(), ["a".into()].into()),
                };
                let chest =
                    [(NonZero::<i128>::MIN, Some(loot.into())), (NonZero::<i128>::MAX, None)];
                self.loot.push_back(Arc::new(chest.into()));
            }
            11 => _ = self.loot.drain(..rng.usize(..=self.loot.len())),
            12 => _ = self.blobs.insert(rng.bool(), text.into_bytes().into()),
            _ => {
                self.blanks =
                    (HashSet::from_iter(rng.bool().then_some(())), vec![(); rng.usize(..9)].into())
            }
        }
    }
}

#[derive(Replicated, Debug, Default, PartialEq)]
#[rep(authority = "Request")]
struct Vault(Hoard);

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Deposit(Hoard);

#[derive(Rpc)]
#[rpc(to = "Client")]
struct Statement(Hoard);

fn bank(seed: u64) -> Simulation {
    let schema = Schema::builder().register::<Vault>().register::<Player>();
    Simulation::new(
        schema.register_rpc::<Deposit>().register_rpc::<Statement>().build().unwrap(),
        seed,
    )
}

#[test]
fn a_copy_of_nested_collections_is_always_the_value_of_its_tick() {
    for seed in 0..4 {
        let (mut sim, mut rng) = (bank(seed), Rng::with_seed(seed));
        let (client, vault) = (sim.connect(faulty()), sim.spawn(Vault::default()));
        let mut history = BTreeMap::new();
        for _ in 0..300 {
            (0..rng.u8(..4)).for_each(|_| sim.edit(vault).0.edit(&mut rng));
            sim.step();
            history.insert(sim.server().current_tick(), sim.server()[vault].0.clone());
            if let Some(tick) = sim.client(client).tick_of(vault) {
                assert_eq!(sim.copy(client, vault).0, history[&tick]);
            }
        }
        sim.sync();
        assert_eq!(*sim.copy(client, vault), sim.server()[vault]);
        assert_eq!(sim.warnings(), []);
    }
}

#[test]
fn nested_collections_arrive_in_calls_and_in_a_clients_writes() {
    let (mut sim, mut rng, mut hoard) = (bank(1), Rng::with_seed(1), Hoard::default());
    let (client, vault) = (sim.connect(faulty()), sim.spawn(Vault::default()));
    sim.server_mut().set_owner(vault, Some(client)).unwrap();
    sim.sync();
    for _ in 0..10 {
        (0..10).for_each(|_| hoard.edit(&mut rng));
        sim.client_mut(client).get_mut(vault).unwrap().0 = hoard.clone();
        sim.client_mut(client).send_message(Deposit(hoard.clone())).unwrap();
        sim.server_mut().send_message(client, Statement(hoard.clone())).unwrap();
        sim.sync();
        let deposit = sim.server_mut().drain_events().find_map(|event| match event {
            ServerEvent::Call { call, .. } => call.take::<Deposit>().ok(),
            _ => None,
        });
        let statement = sim.client_mut(client).drain_events().find_map(|event| match event {
            ClientEvent::Call { call, .. } => call.take::<Statement>().ok(),
            _ => None,
        });
        assert_eq!(
            [&deposit.unwrap().0, &statement.unwrap().0, &sim.server()[vault].0],
            [&hoard; 3]
        );
    }
}

#[test]
fn a_clients_collection_past_the_limit_is_an_error_or_is_held_back() {
    let mut sim = bank(1);
    let (client, vault) = (sim.connect(delayed()), sim.spawn(Vault::default()));
    sim.server_mut().set_owner(vault, Some(client)).unwrap();
    sim.sync();
    let hoard = Hoard { tags: (0..2000).map(|tag| [tag].into()).collect(), ..Hoard::default() };
    let refused = sim.client_mut(client).send_message(Deposit(hoard.clone()));
    assert!(matches!(refused, Err(Error::CallTooLarge { rpc: "Deposit", .. })));
    sim.client_mut(client).get_mut(vault).unwrap().0 = hoard;
    sim.sync();
    assert_eq!(sim.server()[vault], Vault::default());
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Row {
    kills: u32,
    name: String,
}

#[derive(Replicated, Clone, Default, PartialEq)]
struct Board {
    rows: HashMap<u32, Row>,
    by_name: BTreeMap<String, u32>,
    online: HashSet<Name>,
    feed: VecDeque<u32>,
}

fn board() -> Board {
    let name = |number| format!("player {number}");
    Board {
        rows: (0..500).map(|it| (3 * it, Row { kills: it, name: name(it) })).collect(),
        by_name: (0..500).map(|it| (name(it), it)).collect(),
        online: (0..500).map(|it| name(it).into()).collect(),
        feed: (0..500).map(|it| it * it % 7).collect(),
    }
}

#[test]
fn one_edit_among_500_costs_a_few_bytes() {
    let edits: [fn(&mut Board); 10] = [
        |it| it.rows.get_mut(&750).unwrap().kills += 1,
        |it| _ = it.rows.insert(1, Row::default()),
        |it| _ = it.rows.remove(&0),
        |it| it.rows.clear(),
        |it| *it.by_name.get_mut("player 499").unwrap() = 7,
        |it| _ = it.online.remove(&Name::new("player 9")),
        |it| it.feed.rotate_left(1),
        |it| it.feed.rotate_right(1),
        |it| _ = it.feed.drain(..200),
        |it| it.feed[250] = 9,
    ];
    let costs = edits.map(|edit| cost(board(), edit));
    assert!(costs.iter().all(|bytes| (1..=11).contains(bytes)), "{costs:?}");
}

#[test]
fn edits_stay_cheap_under_loss() {
    let (mut sim, client, board) = watch(board());
    sim.set_link(client, faulty());
    let before = sim.bytes_to(client);
    for edit in 0..100 {
        let Board { rows, feed, .. } = sim.edit(board);
        rows.get_mut(&(15 * edit)).unwrap().kills += 1;
        feed.rotate_left(1);
        sim.steps([1, 1, 5, 40][edit as usize % 4]);
    }
    sim.sync();
    assert!(*sim.copy(client, board) == sim.server()[board]);
    let bytes = sim.bytes_to(client) - before;
    assert!(bytes < 100 * 50, "{bytes}");
}

#[test]
fn another_order_of_iteration_costs_nothing() {
    assert_eq!(cost(board(), |it| *it = board()), 0);
}

#[test]
fn a_duration_is_exact_and_a_non_zero_number_never_arrives_as_zero() {
    #[derive(Replicated, Default)]
    struct Timer([Duration; 3], #[rep(range = -9..=0)] Option<NonZero<i8>>);
    let times = [Duration::MAX, Duration::from_nanos(1), Duration::new(1 << 40, 999_999_999)];
    let (sim, client, timer) = watch(Timer(times, NonZero::new(5)));
    assert_eq!((sim.copy(client, timer).0, sim.copy(client, timer).1), (times, NonZero::new(-1)));
}

#[test]
fn a_fields_keys_reach_the_values_of_a_map_and_not_its_keys() {
    #[derive(Replicated, Default)]
    struct Levels(#[rep(range = 0..=9, max_len = 2)] BTreeMap<(u8, String), (u8, String)>);
    let entry = |number, text: &str| (number, text.to_owned());
    let (sim, client, levels) = watch(Levels([(entry(50, "long"), entry(50, "long"))].into()));
    assert_eq!(sim.copy(client, levels).0, [(entry(50, "long"), entry(9, "lo"))].into());
}

#[test]
fn keys_that_their_own_type_cuts_to_one_are_one_entry_with_a_warning() {
    #[derive(Replicated, PartialEq, Eq, Hash)]
    struct Level(#[rep(range = 0..=9)] u8);
    #[derive(Replicated, Default)]
    struct Prizes(HashMap<Level, u8>);
    let (mut sim, client, prizes) = watch(Prizes((8..12).map(|it| (Level(it), it)).collect()));
    assert!(sim.copy(client, prizes).0 == [(Level(8), 8), (Level(9), 9)].into());
    assert_eq!(sim.warnings().len(), 1);
}

#[test]
fn local_fields_stay_with_their_key_and_in_their_box() {
    #[derive(Replicated, Default)]
    struct Icon(u8, #[rep(skip)] u8);
    #[derive(Replicated, Default)]
    struct Icons(BTreeMap<u8, Box<Icon>>);
    let (mut sim, client, icons) = watch(Icons([(5, Box::default()), (6, Box::default())].into()));
    sim.client_mut(client).get_mut(icons).unwrap().0.get_mut(&6).unwrap().1 = 77;
    sim.edit(icons).0 = [(1, Box::default()), (2, Box::default()), (6, Icon(1, 0).into())].into();
    sim.sync();
    let copy = sim.copy(client, icons).0.iter().map(|(&key, icon)| (key, icon.0, icon.1));
    assert!(copy.eq([(1, 0, 0), (2, 0, 0), (6, 1, 77)]));
}

#[test]
fn an_oversized_opaque_value_in_a_map_keeps_the_last_value_of_its_own_key() {
    #[derive(Replicated, Debug, PartialEq)]
    struct Note(#[rep(opaque, max_len = 8)] String);
    #[derive(Replicated, Default)]
    struct Notes(BTreeMap<u8, Note>);
    let (mut sim, client, notes) =
        watch(Notes([(1, Note("a".into())), (2, Note("b".into()))].into()));
    sim.edit(notes).0 = [(2, Note("far too long".into()))].into();
    sim.sync();
    assert_eq!(sim.copy(client, notes).0, [(2, Note("b".into()))].into());
}

#[test]
fn a_type_that_contains_itself_through_a_box_is_refused_by_the_schema() {
    #[derive(Replicated, Default)]
    struct Chain(Option<Box<Chain>>, HashMap<u8, Chain>);
    let refusal = Schema::builder().register::<Chain>().build().unwrap_err();
    assert!(matches!(refusal, SchemaError::Recursive { .. }));
}

#[test]
fn an_event_prints_the_name_of_its_type() {
    let (mut sim, client, _) = watch(Board::default());
    let events = format!("{:?}", sim.client_mut(client).drain_events().collect::<Vec<_>>());
    assert!(events.contains("object_type: Board") && !events.contains("TypeId"), "{events}");
}
