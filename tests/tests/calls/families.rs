//! Calls on subobjects, and on the lives of pooled objects.

use crate::support::*;

/// Drains a client's events, and returns the number of each `Wave` and the end of each life as 0.
fn waves(sim: &mut Simulation, client: ConnectionId) -> Vec<u32> {
    let number = |event| match event {
        ClientEvent::Call { call, .. } => Some(call.get::<Wave>()?.0),
        ClientEvent::Released { .. } => Some(0),
        _ => None,
    };
    sim.client_mut(client).drain_events().filter_map(number).collect()
}

#[test]
fn a_subobject_is_called_by_and_for_its_roots_owner() {
    let Game { mut sim, alice, bob, pawn } = Game::new(delayed(), 1);
    let arm = sim.server_mut().add_subobject(pawn, Pawn::default()).unwrap();
    sim.server_mut().call(arm, Tell(1)).unwrap();
    sim.sync();
    sim.client_mut(alice).call(arm, Fire(2)).unwrap();
    sim.client_mut(bob).call(arm, Fire(3)).unwrap();
    sim.sync();
    assert_eq!((sim.copy(alice, arm).numbers(), sim.copy(bob, arm).numbers()), (vec![1], vec![]));
    assert_eq!(sim.server().get(arm).unwrap().numbers(), [2]);
}

#[test]
fn a_multicast_on_a_subobject_keeps_to_its_condition() {
    let Game { mut sim, alice, bob, pawn } = Game::new(delayed(), 1);
    let arm = sim.server_mut().add_subobject(pawn, Pawn::default()).unwrap();
    sim.server_mut().register_subobject(arm, Condition::OwnerOnly).unwrap();
    sim.server_mut().call(arm, Wave(1)).unwrap();
    sim.sync();
    assert_eq!((waves(&mut sim, alice), waves(&mut sim, bob)), (vec![1], vec![]));
}

#[test]
fn calls_keep_their_order_across_a_family() {
    for seed in 0..20 {
        let Game { mut sim, bob, pawn, .. } = Game::new(faulty(), seed);
        for number in (1..60).step_by(2) {
            let arm = sim.server_mut().add_subobject(pawn, Pawn::default()).unwrap();
            sim.server_mut().call(arm, Wave(number)).unwrap();
            sim.server_mut().call(pawn, Wave(number + 1)).unwrap();
            sim.step();
        }
        sim.sync();
        assert_eq!(waves(&mut sim, bob), Vec::from_iter(1..=60));
    }
}

#[test]
fn a_call_on_a_root_waits_for_the_state_of_its_subobjects() {
    let Game { mut sim, bob, pawn, .. } = Game::new(delayed(), 1);
    let arm = sim.server_mut().add_subobject(pawn, Pawn::default()).unwrap();
    sim.sync();
    story(&mut sim, bob);
    sim.edit(arm).health = 1;
    lose_a_tick(&mut sim, bob);
    sim.server_mut().call(pawn, Wave(1)).unwrap();
    sim.sync();
    assert_eq!(story(&mut sim, bob), ["changed", "Wave"]);
}

#[test]
fn a_call_on_every_member_of_a_large_family_waits_for_the_one_that_changed() {
    let Game { mut sim, bob, pawn, .. } = Game::new(delayed(), 1);
    let add = |_| sim.server_mut().add_subobject(pawn, Pawn::default()).unwrap();
    let arms: Vec<_> = (0..1000).map(add).collect();
    sim.sync();
    story(&mut sim, bob);
    sim.edit(arms[999]).health = 1;
    lose_a_tick(&mut sim, bob);
    arms.iter().for_each(|&arm| sim.server_mut().call(arm, Wave(1)).unwrap());
    sim.sync();
    let story = story(&mut sim, bob);
    assert_eq!((story[0], &story[1..]), ("changed", &["Wave"; 1000][..]));
}

#[test]
fn a_call_on_a_subobject_runs_before_it_or_its_root_is_despawned() {
    for seed in 0..20 {
        let Game { mut sim, bob, pawn, .. } = Game::new(faulty(), seed);
        let arm = sim.server_mut().add_subobject(pawn, Pawn::default()).unwrap();
        sim.sync();
        sim.server_mut().set_bandwidth(bob, 600).unwrap();
        (0..40).for_each(|number| sim.server_mut().call(arm, Shout(number)).unwrap());
        (sim.edit(arm).health, sim.edit(pawn).health) = (9, 9);
        sim.server_mut().despawn(if seed % 2 == 0 { arm } else { pawn }).unwrap();
        sim.sync();
        assert_eq!(last_words(&mut sim, bob)[0], Vec::from_iter((0..40).map(|each| (each, 9))));
    }
}

#[test]
fn each_life_gets_its_own_calls_however_brief_it_is() {
    for seed in 0..20 {
        let Game { mut sim, bob, .. } = Game::new(faulty(), seed);
        for number in 1..=30 {
            let life = sim.server_mut().acquire(Pawn::default()).unwrap();
            sim.steps(number as usize % 2);
            sim.server_mut().call(life, Wave(number)).unwrap();
            sim.server_mut().call(life, Shout(number)).unwrap();
            sim.edit(life).health = number;
            sim.steps(usize::from(number % 3 == 0));
            sim.server_mut().release(life).unwrap();
        }
        let last = sim.server_mut().acquire(Pawn::default()).unwrap();
        sim.sync();
        assert_eq!(waves(&mut sim, bob), Vec::from_iter((1..=30).flat_map(|each| [each, 0])));
        assert_eq!(sim.copy(bob, last).heard, Vec::from_iter((1..=30).map(|each| (each, each))));
    }
}

#[test]
fn a_call_on_an_earlier_life_does_not_reach_this_one() {
    let Game { mut sim, alice, .. } = Game::new(delayed(), 1);
    let first = sim.server_mut().acquire(Pawn::default()).unwrap();
    sim.sync();
    sim.client_mut(alice).call(first, Poke(1)).unwrap();
    sim.server_mut().release(first).unwrap();
    let second = sim.server_mut().acquire(Pawn::default()).unwrap();
    sim.sync();
    assert_eq!(sim.server().get(second).unwrap().heard, []);
    assert_eq!(sim.server().dropped_calls().no_object, 1);
}
