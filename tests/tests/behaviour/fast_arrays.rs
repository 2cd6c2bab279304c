//! What a fast array holds, and what it costs to send.

use crate::support::*;

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Item {
    count: u16,
    label: String,
}

#[derive(Replicated, Default)]
struct Bag {
    items: FastArray<Item>,
    #[rep(cond = "OwnerOnly")]
    secrets: FastArray<Item>,
    favourite: ItemId,
}

fn item(count: usize) -> Item {
    Item { count: count as u16, label: format!("the label of item {count}") }
}

fn items(len: usize) -> FastArray<Item> {
    (0..len).map(item).collect()
}

fn bag(len: usize) -> Bag {
    Bag { items: items(len), ..Bag::default() }
}

#[track_caller]
fn assert_in_step(sim: &Simulation, client: ConnectionId, bag: Handle<Bag>) {
    assert_eq!(sim.copy(client, bag).items, sim.server().get(bag).unwrap().items);
}

#[test]
fn an_array_behaves_as_a_vec_and_its_copy_follows_under_faults() {
    for (seed, len) in [(0, 0), (1, 6), (2, 40), (3, 1400)] {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut sim = simulate!(seed seed; Bag);
        let (client, bag) = (sim.connect(faulty()), sim.spawn(bag(len)));
        let owned = |array: &FastArray<Item>| array.clone().into_iter().collect::<Vec<_>>();
        let (mut plain, mut by_tick) = (owned(&sim.edit(bag).items), Vec::new());
        for tick in 0..150 {
            let array = &mut sim.edit(bag).items;
            for _ in 0..rng.usize(..3 + len / 10) {
                let [at, to] = [(); 2].map(|()| rng.usize(..plain.len().max(1)));
                let new = item(rng.usize(..1000));
                // Long arrays grow and then shrink, so that their chunks split and join.
                let grows = plain.is_empty() || rng.u8(..10) < if tick < 40 { 8 } else { 3 };
                match rng.u8(..8) {
                    _ if plain.is_empty() => plain.push((array.push(new.clone()), new)),
                    0..4 if grows => plain.insert(at, (array.insert(at, new.clone()), new)),
                    0..2 => assert_eq!(array.remove_at(at), Some(plain.remove(at).1)),
                    2..4 => assert_eq!(array.remove(plain[at].0), Some(plain.remove(at).1)),
                    4 => (array[plain[at].0].count, plain[at].1.count) = (new.count, new.count),
                    5 => (array[at], plain[at].1) = (new.clone(), new),
                    6 => {
                        array.swap(at, to);
                        plain.swap(at, to);
                    }
                    _ => {
                        assert_eq!(array.index_of(plain[at].0), Some(at));
                        assert_eq!(array.id_at(to), Some(plain[to].0));
                    }
                }
            }
            if tick % 50 == 49 {
                array.sort_by(|a, b| a.count.cmp(&b.count));
                plain.sort_by_key(|(_, item)| item.count);
                array.iter_mut().take(2).for_each(|(_, item)| item.count += 1);
                plain.iter_mut().take(2).for_each(|(_, item)| item.count += 1);
            }
            assert_eq!(owned(array), plain);
            assert_eq!((array.get_at(plain.len()), array.get(ItemId::default())), (None, None));
            sim.step();
            by_tick.push(plain.clone());
            if let Some(tick) = sim.client(client).tick_of(bag) {
                assert_eq!(owned(&sim.copy(client, bag).items), by_tick[tick as usize - 1]);
            }
        }
        sim.sync();
        assert_in_step(&sim, client, bag);
    }
}

#[test]
fn an_id_is_a_property_that_names_the_same_item_on_a_client() {
    let (mut sim, client, bag) = watch(bag(3));
    let live = sim.edit(bag);
    let gone = live.items.push(item(8));
    live.items.clear();
    live.favourite = live.items.push(item(9));
    sim.sync();
    let copy = sim.copy(client, bag);
    assert_eq!((copy.items.get(copy.favourite), copy.items.get(gone)), (Some(&item(9)), None));
}

#[test]
fn only_the_changed_member_of_the_changed_item_travels() {
    for len in [500, 50_000] {
        let (mut sim, client, bag) = watch(bag(len));
        let mut bytes = |edit: fn(&mut FastArray<Item>)| {
            edit(&mut sim.edit(bag).items);
            let packets = sent(&mut sim, client);
            sim.sync();
            assert_in_step(&sim, client, bag);
            packets.concat().len() - keep_alive_len()
        };
        assert!(bytes(|items| items[400].count = 7) <= 10);
        assert!(bytes(|items| drop(items.remove_at(0))) <= 8);
        assert!(bytes(|items| items.move_item(0, 450)) <= 10);
        assert!(bytes(|items| _ = items.insert(0, item(1))) <= 36);
        assert!(bytes(|items| items.sort_by(|a, b| a.label.len().cmp(&b.label.len()))) <= 14);
    }
}

#[test]
fn a_tick_reads_and_writes_only_the_items_that_changed() {
    use std::cell::Cell;
    thread_local!(static VISITS: Cell<u32> = const { Cell::new(0) });
    struct Counted(u32);
    impl Value for Counted {
        type Wire = u32;
        const INTERIOR_MUTABILITY: bool = false;
        fn to_wire(&self) -> u32 {
            VISITS.set(VISITS.get() + 1);
            self.0
        }
        fn from_wire(wire: u32) -> Self {
            VISITS.set(VISITS.get() + 1);
            Self(wire)
        }
    }
    #[derive(Replicated, Default)]
    struct Ledger(FastArray<Counted>);

    let visits = |len| {
        let (mut sim, client, ledger) = watch(Ledger((0..len).map(Counted).collect()));
        VISITS.set(0);
        let items = &mut sim.edit(ledger).0;
        items[40].0 = 1;
        items.remove_at(0);
        items.insert(7, Counted(2));
        items.push(Counted(3));
        sim.sync();
        assert_eq!(sim.copy(client, ledger).0[40].0, 1);
        VISITS.get()
    };
    let (short, long) = (visits(50), visits(5000));
    assert!(short == long && (6..20).contains(&long), "{short} and {long}");
}

#[test]
fn changes_that_outgrow_a_packet_do_not_send_the_rest_of_the_array() {
    let (mut sim, client, bag) = watch(bag(20_000));
    let bytes = cost(&mut sim, client, |sim| {
        (0..1000).for_each(|index| sim.edit(bag).items[index * 20].count += 1);
    });
    assert!((1200..6000).contains(&bytes), "{bytes} bytes");
    assert_in_step(&sim, client, bag);
}

#[test]
fn a_client_that_is_away_for_longer_than_the_history_gets_only_what_it_missed() {
    let (mut sim, client, bag) = watch(bag(5000));
    sim.set_link(client, dead());
    for index in 0..100 {
        sim.edit(bag).items[index].count += 1;
        sim.step();
    }
    sim.set_link(client, delayed());
    let bytes = cost(&mut sim, client, |_| {});
    assert!(bytes < 3000, "{bytes} bytes");
    assert_in_step(&sim, client, bag);
}

#[test]
fn a_client_that_misses_more_than_the_log_holds_catches_up() {
    let (mut sim, client, bag) = watch(bag(5));
    sim.set_link(client, dead());
    for count in 0..200 {
        let items = &mut sim.edit(bag).items;
        items.remove_at(1);
        items.push(item(count));
        sim.step();
    }
    sim.set_link(client, delayed());
    sim.sync();
    assert_in_step(&sim, client, bag);
}

#[test]
fn a_join_ends_while_a_long_array_keeps_changing() {
    let mut sim = simulate!(Bag);
    let (bag, client) = (sim.spawn(bag(20_000)), sim.connect(faulty()));
    for tick in 0..300 {
        sim.edit(bag).items[tick].count = 0;
        sim.step();
    }
    let copy_tick = sim.client(client).tick_of(bag).unwrap();
    assert!(copy_tick > 285, "the copy is from tick {copy_tick}");
}

#[test]
fn edits_that_come_to_nothing_send_nothing() {
    let (mut sim, client, bag) = watch(bag(20));
    assert_silent(&mut sim, client, |sim, count| {
        let items = &mut sim.edit(bag).items;
        let id = items.insert(3, item(0));
        items.remove(id);
        items[5].count += 0;
        items.swap(1, 9);
        items.swap(9, 1);
        match count % 3 {
            0 => *items = items.clone(),
            1 => items.sort_by(|a, b| a.count.cmp(&b.count)),
            _ => {}
        }
    });
}

#[test]
fn a_member_that_returns_to_its_value_ends_there_though_acknowledgements_are_lost() {
    let (mut sim, client, bag) = watch(bag(3));
    sim.set_links(client, delayed(), dead());
    let id = sim.edit(bag).items.push(item(3));
    sim.edit(bag).items[1].count = 2;
    sim.steps(4);
    assert_in_step(&sim, client, bag);
    sim.edit(bag).items[1].count = 1;
    sim.edit(bag).items.remove(id);
    sim.steps(4);
    assert_eq!(sim.copy(client, bag).items, items(3));
}

#[test]
fn arrays_that_are_swapped_between_objects_arrive() {
    let (mut sim, client, first) = watch(bag(3));
    let second = sim.spawn(bag(7));
    for count in 0..3 {
        sim.sync();
        let (a, b) = sim.server_mut().get_pair_mut(first, second).unwrap();
        a.items[0].count = 100 + count;
        std::mem::swap(&mut a.items, &mut b.items);
        sim.sync();
        assert_in_step(&sim, client, first);
        assert_in_step(&sim, client, second);
    }
}

#[test]
fn a_new_owner_gets_a_withheld_array_and_the_old_one_keeps_its_last() {
    let (mut sim, alice, bag) = watch(Bag { secrets: items(2), ..Bag::default() });
    let bob = join(&mut sim);
    sim.server_mut().set_owner(bag, Some(alice)).unwrap();
    assert_silent(&mut sim, bob, |sim, count| _ = sim.edit(bag).secrets.push(item(count as usize)));
    sim.sync();
    let last = sim.edit(bag).secrets.clone();
    assert!(sim.copy(bob, bag).secrets.is_empty());

    sim.server_mut().set_owner(bag, Some(bob)).unwrap();
    sim.edit(bag).secrets.remove_at(0);
    sim.sync();
    let next = sim.edit(bag).secrets.clone();
    assert_eq!((&sim.copy(alice, bag).secrets, &sim.copy(bob, bag).secrets), (&last, &next));
}

#[test]
fn what_was_removed_or_replaced_while_withheld_leaves_no_trace() {
    let run = |secret: fn(&mut FastArray<Item>)| {
        let (mut sim, client, bag) = watch(Bag { secrets: items(3), ..Bag::default() });
        secret(&mut sim.edit(bag).secrets);
        sim.step();
        sim.edit(bag).secrets = items(3);
        sim.step();
        sim.server_mut().set_owner(bag, Some(client)).unwrap();
        let packets: Vec<_> = (0..10)
            .flat_map(|count| {
                sim.edit(bag).secrets[0].count = count;
                sent(&mut sim, client)
            })
            .collect();
        assert_eq!(sim.copy(client, bag).secrets.len(), 3);
        packets
    };
    assert_eq!(run(|_| {}), run(|secrets| secrets.clear()));
    assert_eq!(run(|_| {}), run(|secrets| *secrets = items(50)));
}

#[test]
fn a_manual_copy_that_is_held_by_a_pause_goes_out_as_it_was_made() {
    let (mut sim, client, bag) = watch(bag(3));
    sim.server_mut().set_copy_mode(bag, CopyMode::Manual).unwrap();
    sim.server_mut().pause(bag).unwrap();
    sim.edit(bag).items.push(item(3));
    sim.server_mut().request_copy(bag).unwrap();
    sim.step();
    sim.edit(bag).items.remove_at(0);
    let late = join(&mut sim);
    let copies = |sim: &Simulation| [client, late].map(|id| sim.copy(id, bag).items.clone());
    assert_eq!(copies(&sim), [items(3), items(3)]);

    sim.server_mut().resume(bag).unwrap();
    sim.sync();
    assert_eq!(copies(&sim), [items(4), items(4)]);
    sim.server_mut().request_copy(bag).unwrap();
    sim.sync();
    assert_eq!(sim.copy(late, bag).items.len(), 3);
    assert_in_step(&sim, client, bag);
}

#[test]
fn a_despawn_hands_over_the_final_items() {
    let (mut sim, client, bag) = watch(bag(3));
    sim.edit(bag).items.push(item(3));
    sim.server_mut().despawn(bag).unwrap();
    sim.sync();
    assert_eq!(ended::<Bag>(sim.client_mut(client))[0].1.items, items(4));
}

fn bounds(sim: &mut Simulation) -> Vec<(&'static str, Bound)> {
    let bound = |warning| match warning {
        Warning::OutOfBounds { field, bound, .. } => (field, bound),
        other => panic!("{other}"),
    };
    sim.warnings().into_iter().map(bound).collect()
}

#[test]
fn items_past_the_bound_wait_their_turn_with_one_warning() {
    #[derive(Replicated, Default)]
    struct Queue {
        #[rep(max_len = 2)]
        names: FastArray<String>,
    }
    let names = ["alice", "bob", "carol"].map(String::from).into_iter().collect();
    let (mut sim, client, queue) = watch(Queue { names });
    let mut after = |edit: fn(&mut FastArray<String>)| {
        edit(&mut sim.edit(queue).names);
        sim.sync();
        sim.copy(client, queue).names.values().cloned().collect::<Vec<_>>()
    };
    assert_eq!(after(|names| assert_eq!(names.len(), 3)), ["alice", "bob"]);
    assert_eq!(after(|names| drop(names.remove_at(0))), ["bob", "carol"]);
    assert_eq!(after(|names| _ = names.insert(0, "dave".into())), ["dave", "bob"]);
    assert_eq!(after(|names| drop(names.remove_at(1))), ["dave", "carol"]);
    assert_eq!(bounds(&mut sim), [("names", Bound::Items(2))]);
}

#[test]
fn keys_reach_the_items_and_an_oversized_opaque_one_keeps_its_last_valid_value() {
    #[derive(Replicated)]
    struct Page(#[rep(opaque, max_len = 20)] String);
    #[derive(Replicated, Default)]
    struct Book {
        #[rep(precision = 0.5, range = 0.0..=10.0)]
        marks: FastArray<(f32, Name)>,
        pages: FastArray<Page>,
    }
    let (mut sim, client, book) = watch(Book::default());
    let mut after = |edit: fn(&mut Book)| {
        edit(sim.edit(book));
        sim.sync();
        sim.copy(client, book).pages.values().map(|page| page.0.clone()).collect::<Vec<_>>()
    };
    assert_eq!(after(|book| _ = book.pages.push(Page("a".into()))), ["a"]);
    assert_eq!(after(|book| book.pages[0].0 = "b".repeat(50)), ["a"]);
    assert_eq!(after(|book| _ = book.pages.push(Page("c".repeat(50)))), ["a"]);
    assert_eq!(after(|book| book.pages[1].0 = "d".into()), ["a", "d"]);
    after(|book| book.marks.extend([(1.4, "low".into()), (99.0, "high".into())]));
    let marks: Vec<_> = sim.copy(client, book).marks.values().cloned().collect();
    assert_eq!(marks, [(1.5, "low".into()), (10.0, "high".into())]);
    assert_eq!(bounds(&mut sim), [("0", Bound::OpaqueLen(20)), ("marks", Bound::Range(0.0, 10.0))]);
}

#[test]
fn every_member_of_a_wide_item_can_change() {
    #[derive(Replicated, Default)]
    struct Wide(FastArray<[[[u8; 4]; 4]; 4]>);
    let (mut sim, client, wide) = watch(Wide([Default::default()].into_iter().collect()));
    for member in 0..64 {
        sim.edit(wide).0[0][member / 16][member / 4 % 4][member % 4] = 1;
        sim.sync();
        assert_eq!(sim.copy(client, wide).0, sim.server().get(wide).unwrap().0);
    }
}

#[test]
fn the_schema_covers_an_arrays_bound_and_items_and_refuses_a_nested_one() {
    #[derive(Replicated, Default)]
    struct List<T, const N: usize>(#[rep(max_len = N)] FastArray<T>);
    let prints = [
        schema_of::<List<u8, 5>>().fingerprint(),
        schema_of::<List<u8, 6>>().fingerprint(),
        schema_of::<List<u16, 5>>().fingerprint(),
    ];
    assert!(prints[0] != prints[1] && prints[0] != prints[2]);

    type Alias = FastArray<u8>;
    #[derive(Replicated, Default)]
    struct Inner(Alias);
    #[derive(Replicated, Default)]
    struct Outer(Inner);
    let error = Schema::builder().register::<Outer>().build().unwrap_err();
    assert!(matches!(error, SchemaError::NestedFastArray { type_name: "Inner", field: "0", .. }));
}

#[test]
fn a_frozen_copy_catches_up_on_its_return_whatever_its_rate_and_dormancy() {
    #[derive(Replicated, Default)]
    #[rep(keep_when_irrelevant, update_hz = 5, copy = "Manual")]
    struct Stall {
        #[rep(position)]
        at: [f32; 3],
        items: FastArray<Item>,
    }
    for (seed, dormancy) in (0..8).zip([Dormancy::Awake, Dormancy::DormantAll].repeat(4)) {
        let mut sim = simulate!(seed seed; Stall);
        let (client, stall) = (sim.connect(faulty()), sim.spawn(Stall::default()));
        sim.server_mut().set_dormancy(stall, dormancy).unwrap();
        for distance in [0.0, 1000.0, 0.0, 1000.0, 0.0] {
            sim.server_mut().set_viewer(client, [distance, 0.0, 0.0]).unwrap();
            for count in 0..20 {
                let items = &mut sim.edit(stall).items;
                items.push(item(count));
                items.remove_at(count);
                items.insert(0, item(count));
                sim.server_mut().request_copy(stall).unwrap();
                sim.step();
            }
            sim.sync();
            let in_step = sim.copy(client, stall).items == sim.server().get(stall).unwrap().items;
            assert_eq!(in_step, distance == 0.0);
        }
    }
}
