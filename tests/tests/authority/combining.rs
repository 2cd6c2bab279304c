//! Authority with subobjects, fast arrays, pooling and dormancy.

use crate::support::*;

#[test]
fn subobjects_are_written_and_handed_over_with_their_root() {
    for Game { mut sim, alice, bob, cart } in driven_games(Transfer::Request) {
        let wheel = sim.server_mut().add_subobject(cart, Wheel::default()).unwrap();
        let plate = sim.server_mut().add_subobject(cart, Plate::default()).unwrap();
        sim.sync();
        assert!(sim.client(alice).has_authority(wheel) && !sim.client(alice).has_authority(plate));
        assert_eq!(
            sim.client_mut(alice).release_authority(wheel),
            Err(Error::IsSubobject(wheel.id()))
        );
        for step in 1..=30 {
            (own(&mut sim, alice, cart).x, own(&mut sim, alice, wheel).turns) = (step, step);
            sim.edit(plate).number = step as u32;
            sim.step();
            assert_eq!(sim.copy(bob, cart).x, sim.copy(bob, wheel).turns);
        }
        own(&mut sim, alice, wheel).turns = 31;
        sim.server_mut().set_owner(cart, Some(bob)).unwrap();
        sim.sync();
        own(&mut sim, bob, wheel).turns += 1;
        sim.sync();
        assert_eq!(everywhere(&sim, wheel, |wheel| wheel.turns), [32; 3]);
        assert_eq!(everywhere(&sim, plate, |plate| plate.number), [30; 3]);

        news(&mut sim, bob);
        sim.server_mut().despawn(wheel).unwrap();
        sim.sync();
        assert!(news(&mut sim, bob) == [News::Lost] && sim.client(bob).has_authority(cart));
    }
}

#[test]
fn only_the_changed_items_of_a_large_array_travel() {
    for Game { mut sim, alice, cart, .. } in driven_games(Transfer::Request) {
        (0..2000).for_each(|item| _ = own(&mut sim, alice, cart).cargo.push(item << 20));
        sim.sync();
        sim.set_link(alice, delayed());
        sim.steps(30);
        let before = sim.bytes_from(alice);
        let cargo = &mut own(&mut sim, alice, cart).cargo;
        *cargo.get_at_mut(1000).unwrap() = 1;
        cargo.move_item(5, 1500);
        cargo.remove_at(0);
        let expected: Vec<_> = cargo.iter().map(|(id, item)| (id, *item)).collect();
        sim.sync();
        assert!(sim.bytes_from(alice) - before < 200);
        let same =
            |cart: &Cart| cart.cargo.iter().map(|(id, item)| (id, *item)).eq(expected.clone());
        assert_eq!(everywhere(&sim, cart, same), [true; 3]);
    }
}

#[test]
fn a_write_to_one_life_does_not_reach_the_next() {
    for seed in 0..12 {
        let Game { mut sim, alice, bob, .. } = Game::new(seed, faulty(), Transfer::Request);
        let mut life = sim.server_mut().acquire(Wheel::default()).unwrap();
        for _ in 0..3 {
            sim.server_mut().set_owner(life, Some(alice)).unwrap();
            sim.sync();
            assert_eq!(everywhere(&sim, life, |wheel| wheel.turns), [0; 3]);
            own(&mut sim, alice, life).turns = 1;
            sim.sync();
            assert_eq!(sim.copy(bob, life).turns, 1);
            own(&mut sim, alice, life).turns = 2;
            sim.step();
            sim.server_mut().release(life).unwrap();
            life = sim.server_mut().acquire(Wheel::default()).unwrap();
        }
        sim.server_mut().set_transfer(life, Transfer::Player).unwrap();
        sim.server_mut().set_owner(life, Some(alice)).unwrap();
        sim.server_mut().disconnect(alice, "goodbye").unwrap();
        sim.sync();
        let stats = sim.server().pool_stats::<Wheel>();
        assert_eq!((stats.active, stats.parked), (0, 1));
    }
}

#[test]
fn a_client_neither_takes_from_a_pool_nor_releases_to_it() {
    let Game { mut sim, alice, .. } = Game::new(1, faulty(), Transfer::Request);
    let [life, spare] = [(); 2].map(|()| sim.server_mut().acquire(Wheel::default()).unwrap());
    sim.server_mut().release(spare).unwrap();
    sim.server_mut().set_owner(life, Some(alice)).unwrap();
    sim.server_mut().allow_client_spawns::<Wheel>(1).unwrap();
    let wheels = |sim: &mut Simulation| {
        sim.sync();
        let stats = sim.server().pool_stats::<Wheel>();
        (sim.server().iter::<Wheel>().count(), stats.active, stats.parked)
    };
    sim.client_mut(alice).spawn(Wheel::default()).unwrap();
    assert_eq!(wheels(&mut sim), (2, 1, 1));

    let spawned = sim.server().iter::<Wheel>().find(|wheel| wheel.0 != life).unwrap().0;
    assert_eq!(sim.client_mut(alice).despawn(life), Err(Error::Refused(Refusal::NotAllowed)));
    sim.client_mut(alice).despawn(spawned).unwrap();
    assert_eq!(wheels(&mut sim), (1, 1, 1));
}

#[test]
fn a_write_flushes_a_dormant_object() {
    for Game { mut sim, alice, cart, .. } in driven_games(Transfer::Request) {
        sim.server_mut().set_dormancy(cart, Dormancy::DormantAll).unwrap();
        sim.sync();
        own(&mut sim, alice, cart).x = 2;
        sim.sync();
        assert_eq!(everywhere(&sim, cart, |cart| cart.x), [2; 3]);
    }
}

#[test]
fn an_initial_only_subobject_is_the_servers_to_write() {
    let Game { mut sim, alice, cart, .. } = Game::driven(1, faulty(), Transfer::Request);
    let wheel = sim.server_mut().add_subobject(cart, Wheel::default()).unwrap();
    sim.sync();
    sim.server_mut().register_subobject(wheel, Condition::InitialOnly).unwrap();
    sim.edit(wheel).turns = 5;
    sim.sync();
    assert!(!sim.client(alice).has_authority(wheel));
    assert_eq!(everywhere(&sim, wheel, |wheel| wheel.turns), [5, 0, 0]);
    sim.server_mut().register_subobject(wheel, Condition::None).unwrap();
    sim.sync();
    own(&mut sim, alice, wheel).turns += 1;
    sim.sync();
    assert_eq!(everywhere(&sim, wheel, |wheel| wheel.turns), [6; 3]);
}

#[test]
fn a_frozen_copy_is_written_again_once_it_has_thawed() {
    #[derive(Replicated, Default)]
    #[rep(authority = "Player", keep_when_irrelevant)]
    struct Kite(u32);

    for seed in 0..12 {
        let mut sim = simulate!(seed seed; Kite);
        let (alice, kite) = (sim.connect(faulty()), sim.spawn(Kite(0)));
        sim.server_mut().set_owner(kite, Some(alice)).unwrap();
        for veiled_steps in [1, 3, 40] {
            sim.sync();
            sim.server_mut().set_interest_key(kite, 1).unwrap();
            sim.steps(veiled_steps);
            sim.edit(kite).0 += 10;
            sim.server_mut().set_interest_key(kite, 0).unwrap();
            sim.sync();
            own(&mut sim, alice, kite).0 += 1;
        }
        sim.sync();
        assert_eq!(everywhere(&sim, kite, |kite| kite.0), [33; 2]);
    }
}
