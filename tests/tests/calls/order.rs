//! When a call from the server runs, against its copy's spawn, state and removal.

use replicate_runtime::CopyMode;

use crate::support::*;

#[test]
fn a_call_to_an_object_whose_spawn_is_lost_waits_for_the_spawn() {
    let Game { mut sim, bob, .. } = Game::new(delayed(), 1);
    let pawn = sim.spawn(Pawn::default());
    sim.server_mut().call(pawn, Wave(1)).unwrap();
    lose_a_tick(&mut sim, bob);
    sim.server_mut().call(pawn, Wave(2)).unwrap();
    sim.sync();
    assert_eq!(story(&mut sim, bob), ["spawned", "Wave", "Wave"]);
}

#[test]
fn a_call_waits_for_state_that_was_lost_in_an_earlier_tick() {
    let Game { mut sim, bob, pawn, .. } = Game::new(delayed(), 1);
    sim.edit(pawn).health = 1;
    lose_a_tick(&mut sim, bob);
    sim.server_mut().call(pawn, Shout(1)).unwrap();
    sim.server_mut().call(pawn, Spark(2)).unwrap();
    sim.sync();
    assert_eq!(sim.copy(bob, pawn).heard, [(1, 1), (2, 1)]);
}

#[test]
fn calls_run_in_order_and_after_the_state_of_their_tick() {
    for seed in 0..20 {
        let Game { mut sim, alice, bob, pawn } = Game::new(faulty(), seed);
        for number in 101..200 {
            match number % 2 {
                0 => sim.server_mut().call(pawn, Shout(number)).unwrap(),
                _ => sim.server_mut().call(pawn, Tell(number)).unwrap(),
            }
            sim.edit(pawn).health = number;
            sim.steps(number as usize % 3);
        }
        sim.sync();
        assert_eq!(sim.copy(alice, pawn).numbers(), Vec::from_iter(101..200));
        assert_eq!(sim.copy(bob, pawn).numbers(), Vec::from_iter((102..200).step_by(2)));
        let mut heard = sim.copy(alice, pawn).heard.iter().chain(&sim.copy(bob, pawn).heard);
        assert!(heard.all(|(number, health)| health >= number));
    }
}

#[test]
fn a_call_waits_for_an_update_larger_than_a_packet() {
    for seed in 0..10 {
        let Game { mut sim, bob, pawn, .. } = Game::new(faulty(), seed);
        (sim.edit(pawn).health, sim.edit(pawn).skin) = (7, noise(30_000, seed));
        sim.steps(seed as usize % 3);
        sim.server_mut().call(pawn, Shout(1)).unwrap();
        sim.sync();
        assert_eq!(sim.copy(bob, pawn).heard, [(1, 7)]);
    }
}

#[test]
fn on_a_perfect_link_a_call_runs_in_its_own_tick_and_shares_a_packet_with_the_state() {
    let Game { mut sim, bob, pawn, .. } = Game::new(Link::default(), 1);
    let before = sim.packets_to(bob);
    sim.edit(pawn).health = 3;
    sim.server_mut().call(pawn, Shout(1)).unwrap();
    sim.step();
    assert_eq!(sim.copy(bob, pawn).heard, [(1, 3)]);
    assert_eq!(sim.packets_to(bob) - before, 1);

    let new = sim.spawn(Pawn::with_health(5));
    sim.server_mut().call(new, Spark(2)).unwrap();
    sim.step();
    assert_eq!(sim.copy(bob, new).heard, [(2, 5)]);
}

#[test]
fn a_reliable_call_just_before_a_despawn_runs_first_on_the_final_state() {
    for seed in 0..30 {
        let Game { mut sim, bob, pawn, .. } = Game::new(faulty().loss(0.4), seed);
        sim.server_mut().call(pawn, Shout(1)).unwrap();
        sim.edit(pawn).health = 0;
        sim.server_mut().despawn(pawn).unwrap();
        sim.sync();
        assert_eq!(last_words(&mut sim, bob), [[(1, 0)]]);
    }
}

#[test]
fn an_unreliable_call_in_the_tick_of_a_despawn_runs_first() {
    let Game { mut sim, bob, pawn, .. } = Game::new(delayed(), 1);
    sim.server_mut().call(pawn, Spark(1)).unwrap();
    sim.server_mut().despawn(pawn).unwrap();
    sim.sync();
    assert_eq!(last_words(&mut sim, bob), [[(1, 100)]]);
}

#[test]
fn a_lost_call_runs_before_its_copy_leaves_or_freezes() {
    let Game { mut sim, bob, pawn, .. } = Game::new(delayed(), 1);
    let statue = sim.spawn(Statue(1));
    sim.sync();
    story(&mut sim, bob);
    sim.edit(pawn).health = 1;
    sim.edit(statue).0 = 2;
    sim.server_mut().call(pawn, Wave(1)).unwrap();
    sim.server_mut().call(statue, Crack(1)).unwrap();
    lose_a_tick(&mut sim, bob);
    hide(&mut sim, pawn, true);
    hide(&mut sim, statue, true);
    sim.sync();
    assert_eq!(story(&mut sim, bob), ["Wave", "Crack", "frozen", "despawned"]);
}

#[test]
fn a_call_on_an_object_that_has_just_come_back_runs_on_the_new_copy() {
    for seed in 0..20 {
        let Game { mut sim, bob, pawn, .. } = Game::new(faulty(), seed);
        hide(&mut sim, pawn, true);
        sim.step();
        hide(&mut sim, pawn, false);
        sim.edit(pawn).health = 4;
        sim.server_mut().call(pawn, Shout(1)).unwrap();
        sim.sync();
        assert_eq!(last_words(&mut sim, bob), [[]]);
        assert_eq!(sim.copy(bob, pawn).heard, [(1, 4)]);
    }
}

#[test]
fn an_object_that_lives_for_one_tick_is_sent_for_its_reliable_calls() {
    for seed in 0..20 {
        let Game { mut sim, alice, bob, .. } = Game::new(faulty(), seed);
        let pawn = sim.spawn(Pawn::with_health(7));
        sim.server_mut().set_owner(pawn, Some(alice)).unwrap();
        sim.server_mut().call(pawn, Tell(1)).unwrap();
        sim.server_mut().call(pawn, Shout(2)).unwrap();
        sim.server_mut().despawn(pawn).unwrap();
        sim.sync();
        assert_eq!(last_words(&mut sim, alice), [[(1, 7), (2, 7)]]);
        assert_eq!(last_words(&mut sim, bob), [[(2, 7)]]);
    }
}

#[test]
fn so_is_a_subobject_that_does_or_whose_root_does() {
    for seed in 0..20 {
        let Game { mut sim, bob, pawn, .. } = Game::new(faulty(), seed);
        let root = if seed % 2 == 0 { pawn } else { sim.spawn(Pawn::default()) };
        let arm = sim.server_mut().add_subobject(root, Pawn::with_health(7)).unwrap();
        sim.server_mut().call(arm, Shout(1)).unwrap();
        sim.server_mut().despawn(if root == pawn { arm } else { root }).unwrap();
        sim.sync();
        assert_eq!(last_words(&mut sim, bob)[0], [(1, 7)]);
    }
}

#[test]
fn so_is_one_that_ends_while_its_spawn_waits_for_bandwidth() {
    for calls_late in [false, true] {
        let Game { mut sim, bob, .. } = Game::new(delayed(), 1);
        sim.server_mut().set_bandwidth(bob, 1000).unwrap();
        (0..300).for_each(|_| _ = sim.spawn(Statue(u32::MAX)));
        let pawn = sim.spawn(Pawn::with_health(7));
        sim.server_mut().set_priority(pawn, 0.001).unwrap();
        sim.steps(2 * usize::from(calls_late));
        sim.server_mut().call(pawn, Shout(1)).unwrap();
        sim.steps(2 * usize::from(!calls_late));
        assert!(!sim.client(bob).contains(pawn));
        sim.server_mut().despawn(pawn).unwrap();
        sim.sync();
        assert_eq!(last_words(&mut sim, bob), [[(1, 7)]]);
    }
}

#[test]
fn a_one_tick_object_goes_only_where_it_is_relevant() {
    let Game { mut sim, bob, .. } = Game::new(delayed(), 1);
    let pawn = sim.spawn(Pawn::default());
    hide(&mut sim, pawn, true);
    sim.server_mut().call(pawn, Wave(1)).unwrap();
    sim.server_mut().despawn(pawn).unwrap();
    sim.sync();
    assert!(story(&mut sim, bob).is_empty());
}

#[test]
fn state_that_is_held_back_does_not_hold_a_call_back() {
    type Hold = fn(&mut Server, Handle<Pawn>) -> Result<(), Error>;
    let holds: [Hold; 3] = [
        |server, pawn| server.pause(pawn),
        |server, pawn| server.set_copy_mode(pawn, CopyMode::Manual),
        |server, pawn| server.set_dormancy(pawn, Dormancy::DormantAll),
    ];
    for hold in holds {
        let config = ServerConfig::default().hold_dormant_writes(true);
        let Game { mut sim, alice, bob, pawn } = Game::with(config, faulty(), 1);
        hold(sim.server_mut(), pawn).unwrap();
        sim.sync();
        sim.edit(pawn).health = 1;
        sim.server_mut().call(pawn, Shout(1)).unwrap();
        sim.sync();
        sim.server_mut().call(pawn, Shout(2)).unwrap();
        sim.client_mut(alice).call(pawn, Fire(3)).unwrap();
        sim.sync();
        assert_eq!(sim.copy(bob, pawn).heard, [(1, 100), (2, 100)]);
        assert_eq!(sim.server().get(pawn).unwrap().heard, [(3, 1)]);
    }
}

#[test]
fn a_call_on_a_dormant_object_follows_the_write_that_flushes_it() {
    let Game { mut sim, bob, pawn, .. } = Game::new(faulty(), 1);
    sim.server_mut().set_dormancy(pawn, Dormancy::DormantAll).unwrap();
    sim.sync();
    sim.edit(pawn).health = 1;
    sim.server_mut().call(pawn, Shout(1)).unwrap();
    sim.sync();
    assert_eq!(sim.copy(bob, pawn).heard, [(1, 1)]);
    assert_eq!(sim.server().dormancy(pawn), Some(Dormancy::DormantAll));
}

#[test]
fn only_a_reliable_call_skips_the_wait_of_an_update_rate() {
    let Game { mut sim, bob, pawn, .. } = Game::new(delayed(), 1);
    sim.server_mut().set_update_hz(pawn, Some(0.1)).unwrap();
    sim.edit(pawn).health = 1;
    sim.server_mut().call(pawn, Spark(1)).unwrap();
    sim.steps(5);
    sim.server_mut().call(pawn, Shout(2)).unwrap();
    sim.steps(5);
    assert_eq!(sim.copy(bob, pawn).heard, [(1, 100), (2, 1)]);
}

#[test]
fn a_withheld_change_neither_delays_a_call_nor_shows_in_its_bytes() {
    let run = |writes: bool| {
        let Game { mut sim, bob, pawn, .. } = Game::new(faulty(), 1);
        let mut packets = Vec::new();
        for number in 0..60 {
            sim.edit(pawn).secret += u32::from(writes);
            sim.edit(pawn).health += u32::from(number % 7 == 0);
            sim.server_mut().call(pawn, Shout(number)).unwrap();
            sim.step_with(|to, packet| packets.extend((to == bob).then(|| packet.to_vec())));
        }
        sim.sync();
        assert_eq!(sim.copy(bob, pawn).numbers(), Vec::from_iter(0..60));
        packets
    };
    assert_eq!(run(true), run(false));
}
