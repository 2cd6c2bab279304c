//! Copy modes, pausing, rates, priority and handlers on a writing client.

use replicate_runtime::Warning;

use crate::support::*;

#[test]
fn a_manual_copy_sends_the_state_at_the_request() {
    let Game { mut sim, alice, cart, .. } = Game::driven(1, faulty(), Transfer::Request);
    sim.client_mut(alice).set_copy_mode(cart, CopyMode::Manual).unwrap();
    own(&mut sim, alice, cart).x = 1;
    sim.sync();
    assert_eq!(everywhere(&sim, cart, |cart| cart.x), [0, 1, 0]);
    sim.client_mut(alice).pause(cart).unwrap();
    sim.client_mut(alice).request_copy(cart).unwrap();
    sim.step();
    own(&mut sim, alice, cart).x = 2;
    sim.client_mut(alice).resume(cart).unwrap();
    sim.sync();
    assert_eq!(everywhere(&sim, cart, |cart| cart.x), [1, 2, 1]);
}

#[test]
fn a_manual_type_is_relayed_when_its_writer_copies() {
    #[derive(Replicated, Default)]
    #[rep(authority = "Player", copy = "Manual")]
    struct Note(u8);

    let mut sim = simulate!(Note);
    let ([alice, _], note) = ([(); 2].map(|()| sim.connect(faulty())), sim.spawn(Note(0)));
    sim.server_mut().set_owner(note, Some(alice)).unwrap();
    sim.sync();
    own(&mut sim, alice, note).0 = 1;
    sim.sync();
    assert_eq!(everywhere(&sim, note, |note| note.0), [0, 1, 0]);
    sim.client_mut(alice).request_copy(note).unwrap();
    sim.sync();
    assert_eq!(everywhere(&sim, note, |note| note.0), [1; 3]);
}

#[test]
fn a_pause_loses_nothing_at_a_resume_or_a_handover() {
    for Game { mut sim, alice, bob, cart } in driven_games(Transfer::Request) {
        for x in [1, 2] {
            sim.client_mut(alice).pause(cart).unwrap();
            own(&mut sim, alice, cart).x = x;
            sim.sync();
            assert_eq!(everywhere(&sim, cart, |cart| cart.x), [x - 1, x, x - 1]);
            match x {
                1 => sim.client_mut(alice).resume(cart).unwrap(),
                _ => sim.server_mut().set_owner(cart, Some(bob)).unwrap(),
            }
            sim.sync();
            assert_eq!(everywhere(&sim, cart, |cart| cart.x), [x; 3]);
        }
    }
}

#[test]
fn an_update_rate_limits_writes_and_the_last_arrives() {
    let Game { mut sim, alice, bob, cart } = Game::driven(1, delayed(), Transfer::Request);
    sim.client_mut(alice).set_update_hz(cart, Some(5.0)).unwrap();
    for x in 1..=60 {
        own(&mut sim, alice, cart).x = x;
        sim.step();
    }
    sim.sync();
    assert!((10..=11).contains(&sim.copy(bob, cart).moves.len()));
    assert_eq!(sim.copy(bob, cart).x, 60);

    sim.client_mut(alice).set_update_hz(cart, Some(0.001)).unwrap();
    own(&mut sim, alice, cart).x = 61;
    sim.client_mut(alice).force_update(cart).unwrap();
    sim.steps(10);
    assert_eq!(sim.copy(bob, cart).x, 61);
}

#[test]
fn priority_shares_a_tight_bandwidth_and_nothing_starves() {
    let Game { mut sim, alice, .. } = Game::new(1, delayed(), Transfer::Request);
    let carts = [(); 8].map(|()| sim.spawn(Cart::default()));
    carts.iter().for_each(|&cart| sim.server_mut().set_owner(cart, Some(alice)).unwrap());
    sim.sync();
    sim.client_mut(alice).set_write_bandwidth(300).unwrap();
    sim.client_mut(alice).set_priority(carts[7], 6.0).unwrap();
    for _ in 0..300 {
        sim.client_mut(alice).iter_mut::<Cart>().for_each(|(_, cart)| cart.x += 1);
        sim.step();
    }
    let updates = carts.map(|cart| sim.server().get(cart).unwrap().moves.len());
    assert!(updates[..7].iter().all(|&each| each > 10 && each * 3 < updates[7]), "{updates:?}");
    assert!(updates.iter().sum::<usize>() < 400, "{updates:?}");
    sim.sync();
    assert!(carts.iter().all(|&cart| sim.server().get(cart).unwrap().x == 300));
}

#[test]
fn handlers_run_once_on_the_writer_as_the_authority() {
    for Game { mut sim, alice, bob, cart } in driven_games(Transfer::Request) {
        own(&mut sim, alice, cart).x = 3;
        let item = own(&mut sim, alice, cart).cargo.push(7);
        sim.sync();
        own(&mut sim, alice, cart).cargo.remove(item);
        sim.client_mut(alice).release_authority(cart).unwrap();
        sim.sync();
        assert_eq!(sim.copy(alice, cart).moves, [(0, 3, Role::Authority)]);
        assert_eq!(sim.copy(bob, cart).moves, [(0, 3, Role::Remote)]);
        assert_eq!(everywhere(&sim, cart, |cart| cart.loads.clone()), [[7, -7]; 3]);
    }
}

#[test]
fn the_schema_can_turn_the_writers_handlers_off() {
    let schema = Schema::builder().register::<Cart>().notify_on_authority(false);
    let mut sim = Simulation::new(schema.build().unwrap(), 1);
    let ([alice, _], cart) = ([(); 2].map(|()| sim.connect(delayed())), sim.spawn(Cart::default()));
    sim.server_mut().set_owner(cart, Some(alice)).unwrap();
    sim.sync();
    own(&mut sim, alice, cart).x = 3;
    sim.sync();
    assert_eq!(everywhere(&sim, cart, |cart| cart.moves.len()), [0, 0, 1]);
}

#[test]
fn a_value_past_its_bound_is_cut_with_one_warning() {
    let Game { mut sim, alice, cart, .. } = Game::driven(1, delayed(), Transfer::Request);
    for letter in ["a", "b"] {
        own(&mut sim, alice, cart).label = letter.repeat(40);
        sim.sync();
    }
    assert_eq!(everywhere(&sim, cart, |cart| cart.label.len()), [16, 40, 16]);
    let warnings = sim.client_mut(alice).drain_events().filter(|event| {
        matches!(event, ClientEvent::Warning(Warning::OutOfBounds { field: "label", .. }))
    });
    assert_eq!(warnings.count(), 1);
}

#[test]
fn a_write_that_changes_nothing_sends_nothing() {
    let Game { mut sim, alice, cart, .. } = Game::driven(1, delayed(), Transfer::Request);
    sim.steps(30);
    let before = sim.bytes_from(alice);
    for _ in 0..60 {
        own(&mut sim, alice, cart).x = 0;
        sim.step();
    }
    assert!(sim.bytes_from(alice) - before < KEEP_ALIVES);
}

#[test]
fn a_lone_write_is_soon_repaired_at_25_percent_loss() {
    for seed in 1..4 {
        let link = Link::default().latency_ms(30).jitter_ms(90).loss(0.25);
        let Game { mut sim, alice, cart, .. } = Game::driven(seed, link, Transfer::Request);
        let wait = |count| {
            sim.sync();
            let value = 1 + count % 2;
            own(&mut sim, alice, cart).x = value;
            let ticks = (1..).find(|_| {
                sim.step();
                sim.server()[cart].x == value
            });
            ticks.unwrap()
        };
        let mut waits: Vec<u32> = (0..1000).map(wait).collect();
        waits.sort();
        assert!(waits[989] <= 30, "one write in a hundred took {} ticks or more", waits[989]);
    }
}
