//! A client writes, and the server relays.

use crate::support::*;

#[test]
fn by_default_the_owner_is_only_an_audience() {
    let Game { mut sim, alice, cart, .. } = Game::driven(1, faulty(), Transfer::Server);
    let plate = sim.spawn(Plate::default());
    sim.server_mut().set_owner(plate, Some(alice)).unwrap();
    sim.sync();
    own(&mut sim, alice, cart).x = 5;
    own(&mut sim, alice, plate).number = 5;
    sim.sync();
    assert_eq!(everywhere(&sim, cart, |cart| cart.x), [0, 5, 0]);
    assert_eq!(everywhere(&sim, plate, |plate| plate.number), [0, 5, 0]);
    assert_eq!(
        (sim.server().writer(cart), sim.client(alice).role(cart)),
        (None, Some(Role::Owner))
    );
    assert_eq!(sim.client_mut(alice).request_authority(plate), Err(Error::NoAuthorityKey("Plate")));
    let refused = sim.server_mut().set_transfer(plate, Transfer::Take);
    assert_eq!(refused, Err(Error::NoAuthorityKey("Plate")));
}

#[test]
fn writes_reach_everyone_in_order_and_then_traffic_stops() {
    for Game { mut sim, alice, bob, cart } in driven_games(Transfer::Request) {
        assert_eq!(sim.client(alice).role(cart), Some(Role::Authority));
        for x in 1..=40 {
            own(&mut sim, alice, cart).x = x;
            sim.step();
            assert_eq!(sim.copy(alice, cart).x, x);
        }
        sim.sync();
        assert_eq!(everywhere(&sim, cart, |cart| cart.x), [40; 3]);
        assert!(sim.copy(bob, cart).moves.iter().all(|(old, new, _)| old < new));
        assert_eq!((news(&mut sim, alice), sim.server().refused_writes().total()), (vec![], 0));
        sim.steps(30);
        assert!(traffic(&mut sim, alice) < KEEP_ALIVES);
    }
}

#[test]
fn a_value_that_returns_under_loss_ends_where_the_writer_left_it() {
    for Game { mut sim, alice, cart, .. } in driven_games(Transfer::Request) {
        for x in [1, 2, 1, 0] {
            own(&mut sim, alice, cart).x = x;
            sim.step();
        }
        sim.sync();
        assert_eq!(everywhere(&sim, cart, |cart| cart.x), [0; 3]);
    }
}

#[test]
fn there_is_no_echo() {
    let bytes_to_each = |items: u32| {
        let Game { mut sim, alice, bob, cart } = Game::driven(1, delayed(), Transfer::Request);
        let before = [alice, bob].map(|each| sim.bytes_to(each));
        (0..items).for_each(|item| _ = own(&mut sim, alice, cart).cargo.push(u32::MAX - item));
        sim.sync();
        let why = sim.server().explain_property(alice, cart, "cargo").unwrap();
        assert!(why.is_own_write && !why.is_sent());
        [sim.bytes_to(alice) - before[0], sim.bytes_to(bob) - before[1]]
    };
    let [to_writer, to_other] = bytes_to_each(500);
    assert!(to_writer < 100 && to_other > 2000, "{to_writer} and {to_other} bytes");
}

#[test]
fn writes_are_relayed_through_conditions_and_kept_for_late_joiners() {
    for Game { mut sim, alice, cart, .. } in driven_games(Transfer::Request) {
        let copy = own(&mut sim, alice, cart);
        (copy.x, copy.fuel, copy.label) = (3, 9, "mine".into());
        sim.sync();
        sim.connect(faulty());
        sim.sync();
        assert_eq!(everywhere(&sim, cart, |cart| cart.fuel), [9, 9, 0, 0]);
        assert_eq!(everywhere(&sim, cart, |cart| (cart.x, cart.label == "mine")), [(3, true); 4]);
    }
}

#[test]
fn a_written_position_decides_relevancy() {
    #[derive(Replicated, Default)]
    #[rep(authority = "Player")]
    struct Walker {
        #[rep(position, precision = 0.01)]
        place: [f32; 3],
    }

    let mut sim = simulate!(Walker);
    let [alice, bob] = [(); 2].map(|()| sim.connect(faulty()));
    let walker = sim.spawn(Walker::default());
    sim.server_mut().set_owner(walker, Some(alice)).unwrap();
    sim.server_mut().set_viewer(bob, [1000.0, 0.0, 0.0]).unwrap();
    for (x, is_near) in [(0.0, false), (990.123, true), (2.0, false)] {
        sim.sync();
        own(&mut sim, alice, walker).place[0] = x;
        sim.sync();
        assert_eq!(sim.client(bob).contains(walker), is_near);
        assert_eq!(sim.copy(alice, walker).place[0], x, "the writer keeps its exact value");
    }
}

#[test]
fn the_servers_properties_go_on_reaching_the_writer_and_are_not_its_to_write() {
    for Game { mut sim, alice, cart, .. } in driven_games(Transfer::Request) {
        let copy = own(&mut sim, alice, cart);
        (copy.price, copy.rumour) = (1, 1);
        sim.sync();
        assert_eq!(
            everywhere(&sim, cart, |cart| (cart.price, cart.rumour)),
            [(0, 0), (1, 1), (0, 0)]
        );
        for step in 2..=20 {
            own(&mut sim, alice, cart).x = step;
            sim.edit(cart).price = step as u32;
            sim.step();
        }
        sim.sync();
        assert_eq!(everywhere(&sim, cart, |cart| (cart.x, cart.price)), [(20, 20); 3]);
        assert_eq!(news(&mut sim, alice), []);
    }
}

#[test]
fn edits_by_others_stay_local() {
    let Game { mut sim, bob, cart, .. } = Game::driven(1, faulty(), Transfer::Request);
    own(&mut sim, bob, cart).x = 7;
    sim.sync();
    assert_eq!(everywhere(&sim, cart, |cart| cart.x), [0, 0, 7]);
    assert_eq!(sim.client_mut(bob).release_authority(cart), Err(Error::NotWriter(cart.id())));
}

#[test]
fn a_writer_is_told_nothing_of_an_object_that_is_veiled_from_it() {
    for Game { mut sim, alice, cart, .. } in driven_games(Transfer::Request) {
        sim.server_mut().set_interest_key(cart, 5).unwrap();
        sim.sync();
        assert_eq!(news(&mut sim, alice), [News::Lost]);
        sim.steps(30);
        (0..500).for_each(|item| _ = sim.edit(cart).cargo.push(item));
        assert!(traffic(&mut sim, alice) < KEEP_ALIVES);

        sim.server_mut().subscribe(alice, 5).unwrap();
        sim.sync();
        assert_eq!(
            (news(&mut sim, alice), sim.copy(alice, cart).cargo.len()),
            (vec![News::Gained], 500)
        );
        own(&mut sim, alice, cart).x = 4;
        sim.sync();
        assert_eq!(sim.server().get(cart).unwrap().x, 4);
    }
}
