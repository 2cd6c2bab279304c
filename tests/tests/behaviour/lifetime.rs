//! Spawns and despawns.

use crate::support::*;

#[test]
fn an_object_spawned_and_despawned_in_one_tick_gives_nothing_or_a_complete_pair() {
    // A life of a few ticks ends while its spawn is lost or in flight.
    for run in 0..40 {
        let mut sim = simulate!(seed run; Point);
        let client = join(&mut sim);
        sim.set_link(client, faulty().loss(0.4));
        let object = sim.spawn(point(1, 2));
        sim.steps(run as usize % 4);
        sim.server_mut().despawn(object).unwrap();
        sim.sync();
        sim.steps(SECOND);
        let pair = [Seen::Spawned(object.id()), Seen::Despawned(object.id())];
        for events in [seen(sim.client_mut(client)), seen_by_server(sim.server_mut())] {
            assert!(events.is_empty() || events == pair, "{events:?}");
        }
        assert!(!sim.client(client).contains(object));
    }
}

#[test]
fn a_client_that_reconnects_after_objects_were_destroyed_matches_a_fresh_joiner() {
    let (mut sim, old, kept) = watch(point(1, 1));
    let doomed = sim.spawn(point(2, 2));
    sim.sync();
    // These packets arrive long after the new connection has begun.
    sim.set_link(old, Link::default().latency_ms(2000));
    let ghost = sim.spawn(point(3, 3));
    sim.edit(kept).x = 9;
    sim.step();
    sim.server_mut().disconnect(old, "").unwrap();
    for object in [doomed, ghost] {
        sim.server_mut().despawn(object).unwrap();
    }
    sim.edit(kept).x = 5;
    sim.step();
    let added = sim.spawn(point(4, 4));

    let (back, fresh) = (sim.reconnect(old, faulty()), sim.connect(delayed()));
    sim.steps(4 * SECOND);
    sim.sync();
    for client in [back, fresh] {
        assert_eq!(sim.client(client).iter::<Point>().count(), 2);
        assert_eq!(
            [kept, added].map(|object| *sim.copy(client, object)),
            [point(5, 1), point(4, 4)]
        );
    }
}

#[test]
fn a_despawn_hands_over_the_final_state_with_its_skip_fields() {
    #[derive(Replicated, Debug, Default, PartialEq)]
    struct Pawn(u8, #[rep(skip)] &'static str);
    for loss in [0.0, 0.6] {
        let (mut sim, client, pawn) = watch(Pawn(100, "server"));
        sim.set_link(client, faulty().loss(loss));
        sim.client_mut(client).get_mut(pawn).unwrap().1 = "client";
        sim.edit(pawn).0 = 3;
        assert_eq!(sim.server_mut().despawn(pawn), Ok(Pawn(3, "server")));
        sim.sync();
        assert_eq!(ended(sim.client_mut(client)), [(DespawnReason::Destroyed, Pawn(3, "client"))]);
    }
}

#[test]
fn a_spawn_that_arrives_after_its_despawn_leaves_no_copy() {
    let (mut rig, _) = Rig::with(point(0, 0));
    let object = rig.server.spawn(point(1, 1)).unwrap();
    let spawn = rig.tick();
    rig.server.despawn(object).unwrap();
    let despawn = rig.tick();
    rig.deliver(&despawn);
    rig.deliver(&spawn);
    rig.sync();
    assert!(!rig.client.contains(object));
}

#[test]
fn a_late_update_of_a_despawned_object_does_not_reach_its_successors() {
    let (mut rig, old) = Rig::with(point(1, 1));
    let late = rig.change(old, |point| point.x = 2);
    rig.server.despawn(old).unwrap();
    rig.sync();
    for _ in 0..3 * SECOND {
        rig.server.spawn(point(7, 7)).unwrap();
        rig.sync();
        rig.deliver(&late);
        assert!(rig.client.iter::<Point>().all(|(_, copy)| *copy == point(7, 7)));
    }
}

#[test]
fn constant_spawning_and_despawning_gives_each_copy_one_spawn_and_one_despawn() {
    let mut sim = simulate!(Point);
    let client = sim.connect(faulty());
    let mut live = std::collections::VecDeque::new();
    let mut held = std::collections::HashSet::new();
    for x in 0..1000 {
        live.push_back(sim.spawn(point(x, x)));
        if live.len() > 5 {
            sim.server_mut().despawn(live.pop_front().unwrap()).unwrap();
        }
        sim.step();
    }
    sim.sync();
    for event in seen(sim.client_mut(client)) {
        match event {
            Seen::Spawned(id) => assert!(held.insert(id)),
            Seen::Despawned(id) => assert!(held.remove(&id)),
            Seen::Changed(..) => panic!("{event:?}"),
        }
    }
    assert_eq!(held, live.iter().map(|object| object.id()).collect());
}

#[test]
fn a_late_joiner_hears_nothing_of_a_despawned_object() {
    let (mut sim, slow, object) = watch(point(1, 1));
    sim.set_link(slow, Link::default().latency_ms(1000));
    sim.server_mut().despawn(object).unwrap();
    let late = join(&mut sim);
    assert_eq!(seen(sim.client_mut(late)), []);
}

#[test]
fn every_reason_for_a_despawn_hands_over_the_skip_fields() {
    #[derive(Replicated, Debug, Default, PartialEq)]
    struct Pawn(u8, #[rep(skip)] u8);
    for reason in [DespawnReason::Irrelevant, DespawnReason::Disconnected] {
        let (mut sim, client, pawn) = watch(Pawn(1, 0));
        sim.set_link(client, faulty());
        sim.client_mut(client).get_mut(pawn).unwrap().1 = 2;
        match reason {
            DespawnReason::Irrelevant => sim.server_mut().set_interest_key(pawn, 1).unwrap(),
            _ => sim.server_mut().disconnect(client, "").unwrap(),
        }
        sim.sync();
        assert_eq!(ended(sim.client_mut(client)), [(reason, Pawn(1, 2))]);
    }
}
