//! The five transfer modes, and handovers.

use crate::support::*;

#[test]
fn a_requested_object_is_kept_until_it_is_released() {
    for seed in 0..12 {
        let Game { mut sim, alice, bob, cart } = Game::new(seed, faulty(), Transfer::Request);
        for claimant in [alice, bob] {
            sim.client_mut(claimant).request_authority(cart).unwrap();
            sim.sync();
        }
        assert_eq!(news(&mut sim, alice), [News::Gained, News::Requested(bob)]);
        assert_eq!(news(&mut sim, bob), [News::Refused(Refusal::Held)]);
        sim.client_mut(alice).release_authority(cart).unwrap();
        assert_eq!(news(&mut sim, alice), [News::Lost]);
        sim.sync();
        assert_eq!(sim.server().owner(cart), None);
        sim.client_mut(bob).request_authority(cart).unwrap();
        sim.sync();
        assert_eq!(
            (sim.server().owner(cart), news(&mut sim, bob)),
            (Some(bob), vec![News::Gained])
        );
        let (alice, bob) = (Some(alice), Some(bob));
        let expected = [(None, alice, false), (alice, None, false), (None, bob, false)];
        assert_eq!(handovers(&mut sim), expected);
    }
}

#[test]
fn two_claims_have_one_winner() {
    for (seed, transfer) in (0..24).zip([Transfer::Request, Transfer::Take].into_iter().cycle()) {
        let Game { mut sim, alice, bob, cart } = Game::new(seed, faulty(), transfer);
        sim.server_mut().set_take_cooldown(cart, Duration::from_secs(60)).unwrap();
        sim.client_mut(alice).request_authority(cart).unwrap();
        sim.client_mut(bob).request_authority(cart).unwrap();
        sim.sync();
        let winner = sim.server().writer(cart).unwrap();
        let loser = if winner == alice { bob } else { alice };
        assert!(news(&mut sim, winner).contains(&News::Gained));
        assert!(matches!(news(&mut sim, loser)[..], [News::Refused(_)]));
    }
}

#[test]
fn the_writer_changes_a_value_and_hands_the_object_over_in_one_tick() {
    for Game { mut sim, alice, bob, cart } in driven_games(Transfer::Request) {
        sim.client_mut(bob).request_authority(cart).unwrap();
        sim.sync();
        own(&mut sim, alice, cart).x = 77;
        sim.client_mut(alice).hand_over(cart, bob).unwrap();
        while !sim.client(bob).has_authority(cart) {
            sim.step();
            assert_eq!(sim.copy(alice, cart).x, 77);
        }
        assert_eq!(sim.copy(bob, cart).x, 77);
        sim.sync();
        assert_eq!(everywhere(&sim, cart, |cart| cart.x), [77; 3]);
    }
}

#[test]
fn the_server_changes_a_value_and_hands_the_object_over_in_one_tick() {
    for seed in 0..12 {
        let Game { mut sim, alice, cart, .. } = Game::new(seed, faulty(), Transfer::Request);
        sim.server_mut().pause(cart).unwrap();
        (sim.edit(cart).x, sim.edit(cart).fuel) = (5, 6);
        sim.server_mut().set_owner(cart, Some(alice)).unwrap();
        while !sim.client(alice).has_authority(cart) {
            sim.step();
        }
        let copy = own(&mut sim, alice, cart);
        assert_eq!((copy.x, copy.fuel), (5, 6));
        copy.x += 1;
        sim.server_mut().resume(cart).unwrap();
        sim.sync();
        assert_eq!(everywhere(&sim, cart, |cart| cart.x), [6; 3]);
    }
}

#[test]
fn the_server_takes_an_object_back_with_every_write_that_was_made() {
    for Game { mut sim, alice, cart, .. } in driven_games(Transfer::Request) {
        sim.server_mut().set_transfer(cart, Transfer::Server).unwrap();
        let mut writes = 0;
        while sim.client(alice).has_authority(cart) {
            writes += 1;
            own(&mut sim, alice, cart).x = writes;
            sim.step();
        }
        sim.sync();
        assert_eq!(everywhere(&sim, cart, |cart| cart.x), [writes; 3]);
        assert_eq!((sim.server().owner(cart), sim.server().writer(cart)), (Some(alice), None));
        sim.edit(cart).x = -1;
        sim.client_mut(alice).request_authority(cart).unwrap();
        sim.sync();
        assert_eq!(everywhere(&sim, cart, |cart| cart.x), [-1; 3]);
        assert_eq!(news(&mut sim, alice), [News::Lost, News::Refused(Refusal::NotTransferable)]);
    }
}

#[test]
fn an_object_is_handed_only_to_a_client_that_has_asked() {
    let Game { mut sim, alice, bob, cart } = Game::driven(1, faulty(), Transfer::Request);
    sim.client_mut(alice).hand_over(cart, bob).unwrap();
    sim.sync();
    assert_eq!(sim.server().owner(cart), None);
}

#[test]
fn an_object_is_taken_at_will_after_its_cooldown() {
    for Game { mut sim, alice, bob, cart } in driven_games(Transfer::Take) {
        sim.server_mut().set_take_cooldown(cart, Duration::from_secs(10)).unwrap();
        sim.client_mut(bob).request_authority(cart).unwrap();
        sim.steps(300);
        assert_eq!(news(&mut sim, bob), [News::Refused(Refusal::Cooldown)]);
        sim.client_mut(bob).request_authority(cart).unwrap();
        sim.sync();
        assert_eq!(handovers(&mut sim), [(Some(alice), Some(bob), false)]);
        sim.client_mut(alice).request_authority(cart).unwrap();
        sim.sync();
        assert_eq!(news(&mut sim, alice), [News::Lost, News::Refused(Refusal::Cooldown)]);
    }
}

#[test]
fn the_game_can_refuse_a_claim_and_an_unseen_object_cannot_be_claimed() {
    let Game { mut sim, alice, bob, cart } = Game::new(1, delayed(), Transfer::Take);
    sim.server_mut().set_claim_check(move |claimant, _| claimant != alice);
    sim.client_mut(alice).request_authority(cart).unwrap();
    sim.sync();
    sim.client_mut(bob).request_authority(cart).unwrap();
    sim.server_mut().set_owner_only(cart, true).unwrap();
    sim.sync();
    assert_eq!(news(&mut sim, alice), [News::Refused(Refusal::NotAllowed)]);
    assert_eq!(news(&mut sim, bob), [News::Refused(Refusal::NoObject)]);
}

#[test]
fn a_silent_writer_loses_the_object_and_its_late_writes_are_refused() {
    let Game { mut sim, alice, bob, cart } = Game::driven(1, delayed(), Transfer::Request);
    sim.set_link(alice, dead());
    own(&mut sim, alice, cart).x = 1;
    sim.server_mut().set_owner(cart, Some(bob)).unwrap();
    sim.steps(80);
    assert_eq!(sim.server().owner(cart), Some(alice));
    sim.steps(30);
    assert_eq!(handovers(&mut sim), [(Some(alice), Some(bob), true)]);
    own(&mut sim, bob, cart).label = "bob".into();
    sim.set_link(alice, delayed());
    sim.sync();
    assert_eq!(everywhere(&sim, cart, |cart| (cart.x, cart.label.len())), [(0, 3); 3]);
    assert!(sim.server().refused_writes_of(alice).unwrap().not_writer > 0);
    assert_eq!(news(&mut sim, alice), [News::Lost]);
}

#[test]
fn an_object_outlives_its_writer_and_can_be_claimed_again() {
    for Game { mut sim, alice, bob, cart } in driven_games(Transfer::Request) {
        own(&mut sim, alice, cart).x = 8;
        sim.sync();
        sim.client_mut(alice).disconnect();
        sim.sync();
        assert_eq!(news(&mut sim, alice), [News::Lost]);
        assert_eq!(handovers(&mut sim), [(Some(alice), None, true)]);
        sim.client_mut(bob).request_authority(cart).unwrap();
        sim.sync();
        assert!(sim.client(bob).has_authority(cart) && sim.copy(bob, cart).x == 8);
    }
}

#[test]
fn a_master_that_leaves_hands_over_the_writes_that_were_on_their_way() {
    for seed in 0..12 {
        let Game { mut sim, alice, bob, cart } = Game::new(seed, faulty(), Transfer::Master);
        own(&mut sim, alice, cart).cargo.push(1);
        sim.set_link(alice, dead());
        sim.step();
        sim.set_link(alice, faulty());
        own(&mut sim, alice, cart).x = 8;
        sim.client_mut(alice).disconnect();
        sim.steps(30);
        sim.sync();
        assert!(sim.client(bob).has_authority(cart));
        assert_eq!((sim.copy(bob, cart).x, sim.copy(bob, cart).items()), (8, vec![1]));
    }
}

#[test]
fn the_last_writes_arrive_however_many_packets_they_take() {
    let Game { mut sim, alice, cart, .. } = Game::driven(1, delayed(), Transfer::Request);
    let wheels = [(); 100].map(|()| sim.spawn(Wheel::default()));
    wheels.iter().for_each(|&wheel| sim.server_mut().set_owner(wheel, Some(alice)).unwrap());
    sim.sync();
    own(&mut sim, alice, cart).cargo.extend(0..2000);
    wheels.iter().for_each(|&wheel| own(&mut sim, alice, wheel).turns = 1);
    sim.client_mut(alice).set_packet_size(256).unwrap();
    sim.client_mut(alice).disconnect();
    sim.steps(20);
    assert!(sim.server().iter::<Wheel>().filter(|wheel| wheel.1.turns == 1).count() == 100);
    assert_eq!(sim.server().get(cart).unwrap().cargo.len(), 2000);
    assert!(!sim.server().is_connected(alice));
}

#[test]
fn a_players_object_stays_with_it_and_ends_when_it_leaves() {
    for Game { mut sim, alice, bob, cart } in driven_games(Transfer::Player) {
        let refused = Err(Error::Refused(Refusal::NotTransferable));
        assert_eq!(sim.client_mut(alice).release_authority(cart), refused);
        sim.client_mut(bob).request_authority(cart).unwrap();
        sim.sync();
        assert_eq!(news(&mut sim, bob), [News::Refused(Refusal::NotTransferable)]);
        sim.server_mut().disconnect(alice, "goodbye").unwrap();
        sim.sync();
        assert!(!sim.server().contains(cart) && !sim.client(bob).contains(cart));
    }
}

#[test]
fn a_masters_object_follows_the_master() {
    for seed in 0..12 {
        let Game { mut sim, alice, bob, cart } = Game::new(seed, faulty(), Transfer::Master);
        assert_eq!(
            (sim.server().writer(cart), sim.client(bob).master()),
            (Some(alice), Some(alice))
        );
        assert_eq!(sim.server_mut().set_owner(cart, None), Err(Error::FollowsMaster(cart.id())));
        own(&mut sim, alice, cart).x = 4;
        sim.server_mut().set_master(bob).unwrap();
        sim.sync();
        assert_eq!(news(&mut sim, bob), [News::Master(Some(bob)), News::Gained]);
        own(&mut sim, bob, cart).x += 1;
        sim.sync();

        handovers(&mut sim);
        sim.server_mut().disconnect(bob, "goodbye").unwrap();
        sim.sync();
        assert_eq!(handovers(&mut sim), [(Some(bob), Some(alice), true)]);
        assert!(sim.client(alice).has_authority(cart) && sim.copy(alice, cart).x == 5);

        sim.server_mut().disconnect(alice, "goodbye").unwrap();
        assert_eq!((sim.server().master(), sim.server().writer(cart)), (None, None));
        let carol = sim.connect(faulty());
        sim.sync();
        assert!(sim.client(carol).has_authority(cart) && sim.copy(carol, cart).x == 5);
    }
}

#[test]
fn a_master_type_goes_to_the_master_at_its_spawn() {
    #[derive(Replicated, Default, Debug, PartialEq)]
    #[rep(authority = "Master")]
    enum Weather {
        #[default]
        Clear,
        Rain(u8),
    }

    let mut sim = simulate!(Weather);
    let [alice, bob] = [(); 2].map(|()| sim.connect(delayed()));
    sim.sync();
    let weather = sim.spawn(Weather::Clear);
    sim.sync();
    *own(&mut sim, alice, weather) = Weather::Rain(3);
    sim.sync();
    assert_eq!(*sim.copy(bob, weather), Weather::Rain(3));
}

#[test]
fn the_writers_copy_gets_the_final_state() {
    for Game { mut sim, alice, cart, .. } in driven_games(Transfer::Request) {
        sim.edit(cart).x = 9;
        sim.server_mut().despawn(cart).unwrap();
        sim.sync();
        let last = sim.client_mut(alice).drain_events().find_map(|event| match event {
            ClientEvent::Despawned { value, .. } => Some(value.get::<Cart>()?.x),
            _ => None,
        });
        assert_eq!(last, Some(9));
    }
}

#[test]
fn a_writer_that_has_had_no_copy_for_the_time_out_loses_to_a_claim() {
    for transfer in [Transfer::Request, Transfer::Take] {
        let Game { mut sim, alice, bob, cart } = Game::driven(1, delayed(), transfer);
        sim.server_mut().set_take_cooldown(cart, Duration::from_secs(60)).unwrap();
        sim.steps(5 * SECOND);
        sim.server_mut().subscribe(bob, 1).unwrap();
        sim.server_mut().set_interest_key(cart, 1).unwrap();
        for (seconds, writer) in [(1, alice), (2, bob)] {
            sim.steps(seconds * SECOND);
            sim.client_mut(bob).request_authority(cart).unwrap();
            sim.sync();
            assert_eq!(sim.server().writer(cart), Some(writer));
        }
        assert!(sim.client(bob).has_authority(cart));
    }
}

#[test]
fn a_writer_whose_copy_never_arrives_loses_to_a_claim() {
    let Game { mut sim, alice, bob, .. } = Game::new(1, delayed(), Transfer::Request);
    sim.set_links(alice, dead(), delayed());
    let cart = sim.spawn(Cart::default());
    sim.server_mut().set_owner(cart, Some(alice)).unwrap();
    sim.steps(4 * SECOND);
    sim.client_mut(bob).request_authority(cart).unwrap();
    sim.steps(4 * SECOND);
    assert!(sim.client(bob).has_authority(cart));
}

#[test]
fn a_grant_restores_items_that_the_last_writer_added_and_has_since_removed_locally() {
    let Game { mut sim, alice, cart, .. } = Game::driven(1, delayed(), Transfer::Request);
    own(&mut sim, alice, cart).cargo.extend([1, 2]);
    sim.client_mut(alice).release_authority(cart).unwrap();
    sim.sync();
    (0..2).for_each(|_| _ = sim.client_mut(alice)[cart].cargo.remove_at(0));
    sim.client_mut(alice).request_authority(cart).unwrap();
    sim.sync();
    assert_eq!(everywhere(&sim, cart, Cart::items), [[1, 2]; 3]);
}
