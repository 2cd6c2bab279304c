//! The callbacks and the handler of a fast array.

use std::collections::BTreeMap;

use Callback::*;

use crate::support::*;

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Item {
    #[rep(range = 0..=100)]
    count: u8,
    target: Handle<Point>,
    #[rep(skip)]
    widget: bool,
}

/// Each has the count that its item had in the call.
#[derive(Clone, Debug, PartialEq)]
enum Callback {
    Remove(u8),
    Add(u8),
    Change(u8),
    Handler(Vec<u8>),
}

#[derive(Replicated, Default)]
struct Bag {
    #[rep(notify, pre_remove, post_add, post_change = "refresh")]
    items: FastArray<Item>,
    weight: u32,
    #[rep(skip)]
    calls: Vec<Callback>,
    /// What the callbacks alone say that the array holds.
    #[rep(skip)]
    shown: BTreeMap<ItemId, u8>,
}

fn counts(items: &FastArray<Item>) -> Vec<u8> {
    items.values().map(|item| item.count).collect()
}

impl Bag {
    fn pre_remove_items(&mut self, id: ItemId) {
        self.calls.push(Remove(self.items[id].count));
        self.items[id].widget = false;
        self.shown.remove(&id);
    }

    fn post_add_items(&mut self, id: ItemId) {
        self.calls.push(Add(self.items[id].count));
        self.items[id].widget = true;
        assert_eq!(self.shown.insert(id, self.items[id].count), None, "{id} was added twice");
    }

    fn refresh(&mut self, id: ItemId) {
        self.calls.push(Change(self.items[id].count));
        *self.shown.get_mut(&id).unwrap() = self.items[id].count;
    }

    fn on_rep_items(&mut self, old: &FastArray<Item>) {
        self.calls.push(Handler(counts(old)));
    }
}

fn item(count: u8) -> Item {
    Item { count, ..Item::default() }
}

fn items(counts: &[u8]) -> FastArray<Item> {
    counts.iter().copied().map(item).collect()
}

struct Scene {
    sim: Simulation,
    client: ConnectionId,
    bag: Handle<Bag>,
}

impl Scene {
    fn new(counts: &[u8]) -> Self {
        let mut sim = simulate!(Bag, Point);
        let client = sim.connect(delayed());
        let bag = sim.spawn(Bag { items: items(counts), ..Bag::default() });
        let mut scene = Self { sim, client, bag };
        scene.calls();
        scene
    }

    fn live(&mut self) -> &mut FastArray<Item> {
        &mut self.sim.edit(self.bag).items
    }

    fn copy(&mut self) -> &mut Bag {
        self.sim.client_mut(self.client).get_mut(self.bag).unwrap()
    }

    /// Settles, and takes the calls on the client and on the authority.
    fn calls(&mut self) -> [Vec<Callback>; 2] {
        self.sim.sync();
        let on_client = std::mem::take(&mut self.copy().calls);
        [on_client, std::mem::take(&mut self.sim.edit(self.bag).calls)]
    }

    #[track_caller]
    fn assert_both_call(&mut self, expected: &[Callback]) {
        assert_eq!(self.calls(), [expected, expected]);
        assert_eq!(counts(&self.copy().items), counts(self.live()));
    }
}

#[test]
fn removals_come_first_then_adds_then_changes_then_the_handler() {
    let mut scene = Scene::new(&[1, 2, 3, 4]);
    let live = scene.live();
    live[1].count = 20;
    live.push(item(6));
    live.insert(0, item(5));
    live.remove_at(3);
    scene.assert_both_call(&[Remove(3), Add(5), Add(6), Change(20), Handler(vec![1, 2, 3, 4])]);
    assert!(scene.copy().items.values().all(|item| item.widget), "local fields are kept");
}

#[test]
fn the_first_of_five_items_is_removed_and_the_callback_names_that_item() {
    let mut scene = Scene::new(&[1, 2, 3, 4, 5]);
    let first = scene.live().id_at(0).unwrap();
    scene.live().remove(first);
    scene.assert_both_call(&[Remove(1), Handler(vec![1, 2, 3, 4, 5])]);
    assert!(!scene.copy().shown.contains_key(&first) && scene.copy().shown.len() == 4);
}

#[test]
fn an_item_added_in_the_tick_of_first_sight_appears_once() {
    for seed in 0..20 {
        let mut sim = simulate!(seed seed; Bag);
        let (bag, client) = (sim.spawn(Bag::default()), sim.connect(faulty()));
        for count in 0..30 {
            sim.edit(bag).items.push(item(count));
            sim.step();
        }
        sim.sync();
        let calls = sim.copy(client, bag).calls.iter().filter(|call| !matches!(call, Handler(_)));
        assert_eq!(calls.cloned().collect::<Vec<_>>(), (0..30).map(Add).collect::<Vec<_>>());
    }
}

#[test]
fn a_late_joiner_sees_only_adds() {
    let mut scene = Scene::new(&[1, 2, 3]);
    scene.live().remove_at(0);
    scene.live()[0].count = 9;
    scene.calls();
    scene.client = join(&mut scene.sim);
    assert_eq!(scene.calls(), [vec![Add(9), Add(3), Handler(vec![])], vec![]]);
}

#[test]
fn a_move_calls_only_the_handler() {
    let mut scene = Scene::new(&[1, 2, 3]);
    scene.live().swap(0, 2);
    scene.assert_both_call(&[Handler(vec![1, 2, 3])]);
}

#[test]
fn a_replacement_removes_and_adds_every_item_once_however_often_it_is_sent() {
    let mut scene = Scene::new(&[1, 2]);
    *scene.live() = items(&[1, 7]);
    for weight in 1..8 {
        scene.sim.edit(scene.bag).weight = weight;
        scene.sim.step();
    }
    scene.assert_both_call(&[Remove(1), Remove(2), Add(1), Add(7), Handler(vec![1, 2])]);
}

#[test]
fn a_swap_of_two_arrays_is_a_reset_though_their_ids_are_alike() {
    let mut scene = Scene::new(&[1, 2]);
    let other = scene.sim.spawn(Bag { items: items(&[1, 7]), ..Bag::default() });
    scene.calls();
    let (a, b) = scene.sim.server_mut().get_pair_mut(scene.bag, other).unwrap();
    std::mem::swap(&mut a.items, &mut b.items);
    scene.assert_both_call(&[Remove(1), Remove(2), Add(1), Add(7), Handler(vec![1, 2])]);
}

#[test]
fn callbacks_account_for_every_item_under_faults() {
    for seed in 0..10 {
        let (mut scene, mut rng) = (Scene::new(&[]), fastrand::Rng::with_seed(seed));
        scene.sim.set_link(scene.client, faulty());
        for _ in 0..200 {
            let live = scene.live();
            let (at, count) = (rng.usize(..live.len().max(1)), rng.u8(..100));
            match rng.u8(..20) {
                0 => *live = items(&[count, 0]),
                1..8 if !live.is_empty() => live[at].count = count,
                8..13 => _ = live.remove_at(at),
                _ => _ = live.insert(at, item(count)),
            }
            scene.sim.step();
            let (sim, bag) = (&scene.sim, scene.bag);
            for bag in [sim.copy(scene.client, bag), sim.server().get(bag).unwrap()] {
                assert_eq!(
                    bag.shown,
                    bag.items.iter().map(|(id, item)| (id, item.count)).collect()
                );
            }
        }
    }
}

#[test]
fn a_copy_that_the_client_has_edited_becomes_the_servers_at_its_next_change() {
    let mut scene = Scene::new(&[1, 2, 100, 4]);
    let copy = scene.copy();
    copy.shown.remove(&copy.items.id_at(0).unwrap());
    copy.items.remove_at(0);
    copy.items[0].count = 50;
    copy.items[1].count = 200;
    copy.items.push(item(60));
    scene.live().push(item(5));
    let old = vec![50, 100, 4, 60];
    assert_eq!(
        scene.calls()[0],
        [Remove(60), Add(1), Add(5), Change(2), Change(100), Handler(old)]
    );
    assert_eq!(scene.copy().items.clone(), *scene.live());
}

#[test]
fn a_change_that_the_client_has_made_already_calls_nothing() {
    let mut scene = Scene::new(&[1]);
    scene.copy().items[0].count = 2;
    scene.live()[0].count = 2;
    assert_eq!(scene.calls(), [vec![], vec![Change(2), Handler(vec![1])]]);
}

#[test]
fn an_item_changes_when_the_object_that_it_refers_to_goes() {
    let mut scene = Scene::new(&[1, 2, 3]);
    let target = scene.sim.spawn(point(0, 0));
    (scene.live()[1].target, scene.live()[2].target) = (target, target);
    scene.calls();
    scene.live().remove_at(2);
    scene.calls();
    scene.sim.server_mut().despawn(target).unwrap();
    assert_eq!(scene.calls()[0], [Change(2), Handler(vec![1, 2])]);
}

#[test]
fn the_items_of_a_default_give_way_to_the_servers() {
    #[derive(Replicated)]
    struct Kit(#[rep(notify = "count")] FastArray<u8>, #[rep(skip)] u32);
    impl Default for Kit {
        fn default() -> Self {
            Self([7, 8].into_iter().collect(), 0)
        }
    }
    impl Kit {
        fn count(&mut self) {
            self.1 += 1;
        }
    }
    let (mut sim, client, usual) = watch(Kit::default());
    let empty = sim.spawn(Kit(FastArray::new(), 0));
    sim.sync();
    for (kit, expected) in [(usual, (2, 0)), (empty, (0, 1))] {
        for kit in [sim.copy(client, kit), sim.server().get(kit).unwrap()] {
            assert_eq!((kit.0.len(), kit.1), expected);
        }
    }
}

#[test]
fn a_callback_takes_a_context_and_what_it_edits_on_the_authority_goes_out() {
    #[derive(Replicated, Default)]
    #[rep(context = Vec<Role>)]
    struct Hydra {
        #[rep(pre_remove = "regrow")]
        heads: FastArray<u8>,
    }
    impl Hydra {
        fn regrow(&mut self, id: ItemId, context: &mut Context<Vec<Role>>) {
            let role = context.role();
            context.game_mut().push(role);
            if role == Role::Authority {
                self.heads.insert(1, self.heads[id] + 10);
            }
        }
    }
    let mut sim = simulate!(Hydra);
    assert!(matches!(sim.server_mut().spawn(Hydra::default()), Err(Error::MissingContext(_))));
    sim.server_mut().set_context(Vec::<Role>::new());
    let client = sim.connect(delayed());
    sim.client_mut(client).set_context(Vec::<Role>::new());
    let hydra = sim.spawn(Hydra { heads: [1, 2].into_iter().collect() });
    sim.sync();
    sim.edit(hydra).heads.remove_at(0);
    sim.sync();
    assert!(sim.copy(client, hydra).heads.values().eq(&[11, 2]));
    assert_eq!(sim.client(client).context(), Some(&vec![Role::Remote]));
}
