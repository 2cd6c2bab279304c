//! Objects and items at rest cost nothing, and no change to them goes unnoticed.

use crate::support::*;

#[derive(Replicated, Default)]
#[rep(authority = "Request")]
struct Bag(FastArray<u32>);

fn bag_of(len: u32, link: Link) -> (Simulation, ConnectionId, Handle<Bag>) {
    let mut sim = simulate!(Bag);
    let (alice, bag) = (sim.connect(link), sim.spawn(Bag((0..len).collect())));
    sim.connect(link);
    sim.server_mut().set_owner(bag, Some(alice)).unwrap();
    sim.sync();
    (sim, alice, bag)
}

#[test]
fn a_write_to_a_long_array_copies_none_of_the_other_items() {
    let (mut sim, alice, bag) = bag_of(20_000, delayed());
    let mut run = || {
        for step in 0..20 {
            let items = &mut own(&mut sim, alice, bag).0;
            items[step * 700] += 1;
            items.move_item(step, step + 9);
            items.remove_at(step * 300);
            items.push(7);
            sim.step();
        }
    };
    run();
    let heap = allocation_counter::measure(run);
    assert!(heap.bytes_max < 20_000, "{heap:?}");
    sim.sync();
    assert_eq!(everywhere(&sim, bag, |copy| copy.0 == sim.server()[bag].0), [true; 3]);
}

#[test]
fn an_array_converges_whatever_its_writer_and_the_server_do_to_it() {
    fn edit(items: &mut FastArray<u32>, saved: &mut FastArray<u32>, rng: &mut fastrand::Rng) {
        let [a, b] = [(); 2].map(|()| rng.usize(..items.len().max(1)));
        match rng.u8(..16) {
            0 => std::mem::swap(items, saved),
            1 => *saved = items.clone(),
            2 => items.sort_by(Ord::cmp),
            3..7 => _ = items.insert(a, rng.u32(..3)),
            _ if items.is_empty() => {}
            7..10 => _ = items.remove_at(a),
            10..12 => items.move_item(a, b),
            _ => items[a] = rng.u32(..3),
        }
    }

    for Game { mut sim, alice, cart, .. } in driven_games(Transfer::Request) {
        let mut rng = fastrand::Rng::with_seed(sim.now().as_nanos() as u64);
        let [mut clients, mut servers] = [FastArray::new(), FastArray::new()];
        for round in 0..12 {
            let mode = if round % 3 == 2 { CopyMode::Manual } else { CopyMode::Auto };
            sim.client_mut(alice).set_copy_mode(cart, mode).unwrap();
            for _ in 0..60 {
                match rng.u8(..8) {
                    0..3 => sim.step(),
                    3 if round % 2 == 1 => edit(&mut sim.edit(cart).cargo, &mut servers, &mut rng),
                    4 => sim.client_mut(alice).request_copy(cart).unwrap(),
                    _ => edit(&mut own(&mut sim, alice, cart).cargo, &mut clients, &mut rng),
                }
            }
            sim.client_mut(alice).request_copy(cart).unwrap();
            sim.sync();
            let truth = &sim.server()[cart].cargo;
            assert_eq!(everywhere(&sim, cart, |copy| copy.cargo == *truth), [true; 3]);
        }
        assert_eq!(sim.server().refused_writes().total(), 0);
    }
}

#[test]
fn removed_and_shortened_items_make_room_under_the_clients_limit() {
    #[derive(Replicated, Default)]
    #[rep(authority = "Request")]
    struct Diary(FastArray<String>);

    let schema = Schema::builder().register::<Diary>().client_value_limit(64).build().unwrap();
    let mut sim = Simulation::new(schema, 1);
    let (alice, diary) = (sim.connect(faulty()), sim.spawn(Diary::default()));
    sim.server_mut().set_owner(diary, Some(alice)).unwrap();
    sim.sync();
    let mut len_after = |edit: fn(&mut FastArray<String>)| {
        edit(&mut own(&mut sim, alice, diary).0);
        sim.sync();
        sim.server()[diary].0.len()
    };
    // A page takes 16 words, and the limit is a little over 64 pages.
    assert_eq!(len_after(|pages| pages.extend(vec!["x".repeat(60); 64])), 64);
    assert_eq!(len_after(|pages| _ = pages.push("x".repeat(60))), 64);
    assert_eq!(len_after(|pages| pages[0].clear()), 65);
    assert_eq!(len_after(|pages| _ = pages.push("x".repeat(60))), 65);
    assert_eq!(len_after(|pages| pages.retain(|_, page| page.is_empty())), 1);
}

#[test]
fn a_family_that_has_long_been_idle_follows_every_kind_of_change() {
    for Game { mut sim, alice, cart, .. } in driven_games(Transfer::Request) {
        sim.steps(20);
        sim.client_mut(alice).iter_mut::<Cart>().for_each(|(_, cart)| cart.x = 1);
        sim.sync();
        assert_eq!(everywhere(&sim, cart, |cart| cart.x), [1; 3]);

        sim.steps(20);
        sim.edit(cart).x = 2;
        sim.sync();
        assert_eq!(everywhere(&sim, cart, |cart| cart.x), [2; 3]);

        sim.steps(20);
        let wheel = sim.server_mut().add_subobject(cart, Wheel::default()).unwrap();
        sim.sync();
        sim.steps(20);
        own(&mut sim, alice, wheel).turns = 3;
        sim.sync();
        assert_eq!(everywhere(&sim, wheel, |wheel| wheel.turns), [3; 3]);

        for on in [false, true] {
            sim.steps(20);
            sim.server_mut().set_subobject_enabled(wheel, on).unwrap();
            sim.sync();
            assert_eq!(sim.client(alice).has_authority(wheel), on);
        }
        own(&mut sim, alice, wheel).turns = 4;
        sim.sync();
        assert_eq!(everywhere(&sim, wheel, |wheel| wheel.turns), [4; 3]);
    }
}

#[test]
fn a_handlers_edit_on_the_server_corrects_the_writer_of_a_manual_object() {
    #[derive(Replicated, Default)]
    #[rep(authority = "Player", copy = "Manual")]
    struct Lamp {
        #[rep(server, notify)]
        fuse: u8,
        light: u8,
        #[rep(skip)]
        is_servers: bool,
    }

    impl Lamp {
        fn on_rep_fuse(&mut self) {
            self.light += u8::from(self.is_servers);
        }
    }

    let mut sim = simulate!(Lamp);
    let (alice, lamp) = (sim.connect(delayed()), sim.spawn(Lamp::default()));
    sim.server_mut().set_owner(lamp, Some(alice)).unwrap();
    sim.sync();
    (sim.edit(lamp).fuse, sim.edit(lamp).is_servers) = (1, true);
    sim.server_mut().request_copy(lamp).unwrap();
    sim.steps(30);
    assert_eq!(everywhere(&sim, lamp, |lamp| lamp.light), [1; 2]);
}
