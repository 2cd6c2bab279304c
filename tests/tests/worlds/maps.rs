//! Changes of map, and levels that stream in and out.

use replicate_runtime::prelude::*;
use replicate_runtime::sim::Simulation;
use replicate_runtime::{Error, Level, RelevancyReason};
use replicate_tests::{SECOND, Script, dead, delayed, faulty};

use crate::levels::{Door, Hinge, Score, Slam, door, doors, load, offered, start};

/// The events that concern levels, with each run of equal ones as one.
fn story(sim: &mut Simulation, player: ConnectionId) -> Vec<String> {
    let tell = |event| match event {
        ClientEvent::LoadLevel { name, .. } => Some(format!("load {name}")),
        ClientEvent::UnloadLevel { .. } => Some("unload".to_owned()),
        ClientEvent::Spawned { .. } => Some("spawned".to_owned()),
        ClientEvent::Despawned { .. } => Some("despawned".to_owned()),
        ClientEvent::Call { .. } => Some("call".to_owned()),
        ClientEvent::Synced => Some("synced".to_owned()),
        _ => None,
    };
    let mut story: Vec<_> = sim.client_mut(player).drain_events().filter_map(tell).collect();
    story.dedup();
    story
}

#[test]
fn a_client_gets_nothing_of_a_map_until_it_has_loaded_it() {
    let (mut sim, level) = (start(1), doors(5));
    let map = sim.server_mut().change_map("hall", &level).unwrap();
    let (player, spawned) = (sim.connect(faulty()), sim.spawn(Hinge(1)));
    sim.server_mut().set_owner(spawned, Some(player)).unwrap();
    sim.server_mut().force_relevant(player, spawned, true).unwrap();
    sim.sync();
    assert_eq!(story(&mut sim, player), ["load hall"]);
    assert!(!sim.server().has_loaded(player, map));
    let reason = sim.server().explain(player, spawned).unwrap().reason;
    assert_eq!(reason, RelevancyReason::LevelNotLoaded(map));

    sim.client_mut(player).load_level(map, &level).unwrap();
    sim.sync();
    assert_eq!(story(&mut sim, player), ["spawned", "synced"]);
    assert!(sim.server().has_loaded(player, map) && sim.client(player).contains(spawned));
}

#[test]
fn a_change_of_map_keeps_the_connection_and_the_chosen_objects() {
    for seed in 0..20 {
        let (mut sim, first, second) = (start(seed), doors(100), doors(70));
        let old = sim.server_mut().change_map("hall", &first).unwrap();
        let (score, litter) = (sim.spawn(Score(3)), sim.spawn(Hinge(0)));
        sim.server_mut().set_level(score, None).unwrap();
        let player = sim.connect(faulty().jitter_ms(400));
        load(&mut sim, player, &first);
        story(&mut sim, player);

        // Updates and a call of the old map are on their way, and some will be late or doubled.
        for _ in 0..10 {
            sim.server_mut().iter_mut::<Door>().for_each(|(_, door)| door.is_open ^= true);
            sim.step();
        }
        let slammed = sim.server().placed::<Door>(old, 9).unwrap();
        sim.server_mut().call(slammed, Slam).unwrap();
        let new = sim.server_mut().change_map("cellar", &second).unwrap();
        sim.sync();
        let told = story(&mut sim, player);
        assert!(
            told.ends_with(&["call", "despawned", "unload", "load cellar"].map(String::from)),
            "{told:?}"
        );
        assert!(!sim.client(player).sync_progress().unwrap().is_complete());

        sim.client_mut(player).load_level(new, &second).unwrap();
        sim.sync();
        sim.steps(SECOND);
        assert_eq!(story(&mut sim, player), ["spawned", "synced"]);
        let client = sim.client(player);
        assert!(client[score].0 == 3 && !client.contains(litter) && !sim.server().contains(litter));
        assert!((0..70).all(|key| client[client.placed::<Door>(new, key).unwrap()] == door(key)));
        assert!(client.iter::<Door>().count() == 70 && client.placed::<Door>(old, 0).is_none());
        assert_eq!(sim.server_mut().close_level(old), Err(Error::NoSuchLevel(old)));
    }
}

#[test]
fn an_answer_for_a_map_that_has_gone_opens_nothing() {
    let (mut sim, level) = (start(1), doors(5));
    sim.server_mut().change_map("first", &level).unwrap();
    let player = sim.connect(delayed());
    let first = offered(&mut sim, player);
    let second = sim.server_mut().change_map("second", &level).unwrap();
    sim.client_mut(player).load_level(first, &level).unwrap();
    sim.sync();
    assert_eq!(story(&mut sim, player), ["unload", "load second"]);
    assert!(!sim.server().has_loaded(player, second));
}

#[test]
fn a_level_streams_in_and_out_for_one_client() {
    let (mut sim, level) = (start(1), doors(5));
    let wing = sim.server_mut().open_level("wing", &level).unwrap();
    let [visitor, other] = [(); 2].map(|()| sim.connect(faulty()));
    let (handle, guard) = (sim.server().placed::<Door>(wing, 2).unwrap(), sim.spawn(Hinge(0)));
    sim.server_mut().set_level(guard, Some(wing)).unwrap();
    sim.sync();
    story(&mut sim, visitor);

    for is_open in [true, false] {
        sim.server_mut()[handle].is_open = is_open;
        sim.server_mut().stream_level(visitor, wing, true).unwrap();
        load(&mut sim, visitor, &level);
        assert!(
            sim.client(visitor)[handle].is_open == is_open && sim.client(visitor).contains(guard)
        );
        sim.server_mut().stream_level(visitor, wing, false).unwrap();
        sim.sync();
        assert_eq!(story(&mut sim, visitor), ["spawned", "despawned", "unload"]);
    }
    assert_eq!(story(&mut sim, other), ["synced"]);
}

#[test]
fn a_spectator_gets_nothing_of_a_level_that_it_has_not_loaded() {
    let (mut sim, level) = (start(1), doors(1));
    let map = sim.server_mut().change_map("hall", &level).unwrap();
    let [player, fan] = [(); 2].map(|()| sim.connect(faulty()));
    let secret = sim.spawn(Hinge(0));
    sim.server_mut().set_owner(secret, Some(player)).unwrap();
    sim.server_mut().set_owner_only(secret, true).unwrap();
    sim.server_mut().spectate(fan, Some(player)).unwrap();
    load(&mut sim, player, &level);
    assert_eq!(story(&mut sim, fan), ["load hall"]);
    sim.client_mut(fan).load_level(map, &level).unwrap();
    sim.sync();
    assert!(sim.client(fan).contains(secret));
}

#[test]
fn a_player_who_returns_is_offered_its_levels_again() {
    let (mut sim, level) = (start(1), doors(3));
    let wing = sim.server_mut().open_level("wing", &level).unwrap();
    let player = sim.connect(delayed());
    sim.server_mut().stream_level(player, wing, true).unwrap();
    load(&mut sim, player, &level);
    story(&mut sim, player);

    sim.set_link(player, dead());
    let map = sim.server_mut().change_map("hall", &Level::new()).unwrap();
    let wing = sim.server_mut().open_level("other wing", &level).unwrap();
    sim.server_mut().stream_level(player, wing, true).unwrap();
    sim.steps(SECOND);
    assert_eq!(sim.reconnect(player, faulty()), player);
    sim.sync();
    assert_eq!(story(&mut sim, player), ["despawned", "unload", "load hall", "load other wing"]);
    sim.client_mut(player).load_level(map, &Level::new()).unwrap();
    sim.client_mut(player).load_level(wing, &level).unwrap();
    sim.sync();
    assert_eq!(story(&mut sim, player), ["spawned", "synced"]);
}

#[test]
fn maps_reuse_the_room_of_earlier_ones() {
    let (mut sim, level) = (start(1), doors(200));
    let player = sim.connect(delayed());
    let last_slots = (0..12).map(|_| {
        let map = sim.server_mut().change_map("hall", &level).unwrap();
        load(&mut sim, player, &level);
        sim.steps(2 * SECOND);
        sim.client(player).placed::<Door>(map, 199).unwrap().id().to_bits() as u32
    });
    assert!(last_slots.max().unwrap() < 2 * 256);
}
