//! Sleeping, flushing and holding.

use std::cell::Cell;

use crate::support::*;

fn holding() -> (Simulation, ConnectionId) {
    world_with(ServerConfig::default().hold_dormant_writes(true), faulty())
}

/// A pawn that has fallen asleep.
fn sleeper(sim: &mut Simulation) -> Handle<Pawn> {
    let pawn = sim.spawn(pawn(0.0));
    sim.server_mut().set_dormancy(pawn, Dormancy::DormantAll).unwrap();
    sim.sync();
    pawn
}

#[test]
fn only_a_dormant_objects_copy_outlasts_distance() {
    use Dormancy::*;
    let (mut sim, client) = holding();
    let doors = [Awake, Never, DormantAll, DormantPartial].map(|dormancy| {
        let door = sim.spawn(Door::at(0.0));
        sim.server_mut().set_dormancy(door, dormancy).unwrap();
        door
    });
    sim.sync();
    sim.look_from(client, FAR);
    assert_eq!(doors.map(|door| sim.gets(client, door)), [false, false, true, false]);
    sim.server_mut().set_dormancy(doors[2], Awake).unwrap();
    assert!(!sim.gets(client, doors[2]));
}

#[test]
fn partial_dormancy_is_chosen_for_each_connection() {
    let (mut sim, alice) = holding();
    let (bob, pawn) = (sim.join(faulty(), 0.0), sim.spawn(pawn(0.0)));
    sim.server_mut().set_dormancy(pawn, Dormancy::DormantPartial).unwrap();
    sim.server_mut().set_dormant_for(pawn, alice, true).unwrap();
    sim.sync();
    sim.edit(pawn).health = 1;
    sim.sync();
    assert_eq!([alice, bob].map(|client| sim.copy(client, pawn).health), [0, 1]);
    sim.server_mut().set_dormant_for(pawn, alice, false).unwrap();
    sim.sync();
    assert_eq!(sim.copy(alice, pawn).health, 1);
    sim.server_mut().set_dormant_for(pawn, bob, true).unwrap();
    sim.sync();
    sim.edit(pawn).at = at(FAR);
    assert_eq!([alice, bob].map(|client| sim.gets(client, pawn)), [false, true]);
}

#[test]
fn an_object_sleeps_only_once_all_of_it_is_acknowledged() {
    for leaves in [false, true] {
        let (mut sim, client) = holding();
        let pawn = sim.spawn(pawn(0.0));
        sim.sync();
        sim.set_link(client, dead());
        sim.edit(pawn).health = 1;
        sim.step();
        sim.server_mut().set_dormancy(pawn, Dormancy::DormantAll).unwrap();
        sim.steps(SECOND);
        sim.look_from(client, if leaves { FAR } else { 0.0 });
        sim.step();
        sim.set_link(client, faulty());
        sim.sync();
        let health = sim.client(client).get(pawn).map(|copy| copy.health);
        assert_eq!(health, (!leaves).then_some(1));
    }
}

#[test]
fn a_sleeping_object_costs_no_bytes_as_a_viewer_comes_and_goes() {
    let (mut sim, client) = world();
    let door = sim.spawn(Door::at(0.0));
    sim.assert_silent(client, |sim, count| sim.look_from(client, (count / 5 % 2) as f32 * FAR));
    assert_eq!(sim.life(client, door), [Life::Spawned]);
}

#[test]
fn a_sleeping_copy_is_brought_up_to_date_on_return_and_that_is_no_first_sight() {
    for (mut sim, client) in [world(), holding()] {
        let pawn = sleeper(&mut sim);
        sim.look_from(client, FAR);
        sim.assert_silent(client, |sim, count| {
            (sim.edit(pawn).health, sim.edit(pawn).skin) = (count, count);
        });
        sim.look_from(client, 0.0);
        sim.sync();
        assert_eq!((sim.copy(client, pawn).health, sim.copy(client, pawn).skin), (90, 0));
        assert_eq!(sim.life(client, pawn), [Life::Spawned]);
    }
}

#[test]
fn a_late_joiner_gets_a_changed_dormant_object_once_in_its_current_state() {
    for (mut sim, _) in [world(), holding()] {
        let pawn = sleeper(&mut sim);
        sim.edit(pawn).health = 5;
        sim.sync();
        let late = sim.join(faulty(), 0.0);
        assert_eq!(sim.copy(late, pawn).health, 5);
        sim.assert_silent(late, |_, _| {});
        assert_eq!(sim.life(late, pawn), [Life::Spawned]);
    }
}

#[test]
fn a_sleeping_objects_despawn_reaches_every_copy() {
    for (mut sim, near) in [world(), holding()] {
        let (far, pawn) = (sim.join(faulty(), 0.0), sleeper(&mut sim));
        sim.look_from(far, FAR);
        sim.edit(pawn).health = 3;
        sim.sync();
        sim.server_mut().despawn(pawn).unwrap();
        assert_eq!(final_health(&mut sim, near), 3);
        assert_eq!(sim.life(far, pawn), [Life::Spawned, DESTROYED]);
    }
}

#[test]
fn a_write_flushes_by_default_and_leaves_the_object_dormant() {
    let (mut sim, client) = world();
    let pawn = sleeper(&mut sim);
    sim.edit(pawn).health = 1;
    sim.sync();
    assert_eq!(sim.copy(client, pawn).health, 1);
    assert_eq!(sim.warnings(), []);
    sim.look_from(client, FAR);
    assert!(sim.gets(client, pawn));
}

#[test]
fn a_held_write_waits_for_a_flush_with_one_warning() {
    let (mut sim, client) = holding();
    let pawn = sleeper(&mut sim);
    for round in 0..2 {
        sim.assert_silent(client, |sim, count| sim.edit(pawn).health = round + count);
        sim.server_mut().flush_dormancy(pawn).unwrap();
        sim.sync();
        assert_eq!(sim.copy(client, pawn).health, round + 90);
    }
    assert_eq!(sim.server().dormancy(pawn), Some(Dormancy::DormantAll));
    assert!(matches!(sim.warnings()[..], [Warning::DormantWrite { type_name: "Pawn", .. }]));
}

#[test]
fn a_flush_sends_one_update() {
    let (mut sim, client) = holding();
    let pawn = sleeper(&mut sim);
    sim.set_link(client, delayed());
    sim.server_mut().flush_dormancy(pawn).unwrap();
    assert_eq!(count_updates(&mut sim, [(client, pawn.id())], 60, churn), [1]);
    assert_eq!(sim.copy(client, pawn).health, noise(1));
}

#[test]
fn a_held_write_is_never_lost_whether_it_came_before_or_after() {
    let (mut sim, client) = holding();
    let pawn = sim.spawn(pawn(0.0));
    sim.sync();
    let synced = |sim: &mut Simulation| {
        sim.sync();
        sim.copy(client, pawn).health
    };
    sim.edit(pawn).health = 1;
    sim.server_mut().set_dormancy(pawn, Dormancy::DormantAll).unwrap();
    assert_eq!(synced(&mut sim), 1);
    sim.server_mut().flush_dormancy(pawn).unwrap();
    sim.edit(pawn).health = 2;
    assert_eq!(synced(&mut sim), 2);
    sim.edit(pawn).health = 3;
    assert_eq!(synced(&mut sim), 2);
    sim.server_mut().set_dormancy(pawn, Dormancy::Awake).unwrap();
    assert_eq!(synced(&mut sim), 3);
}

#[test]
fn a_write_that_awaits_its_turn_is_not_held_by_falling_asleep() {
    for dormancy in [Dormancy::DormantAll, Dormancy::DormantPartial] {
        let (mut sim, client) = holding();
        let pawn = sim.spawn(pawn(0.0));
        sim.server_mut().set_dormancy(pawn, Dormancy::DormantPartial).unwrap();
        sim.server_mut().set_update_hz(pawn, Some(0.1)).unwrap();
        sim.sync();
        sim.edit(pawn).health = 1;
        match dormancy {
            Dormancy::DormantAll => sim.server_mut().set_dormancy(pawn, dormancy).unwrap(),
            _ => sim.server_mut().set_dormant_for(pawn, client, true).unwrap(),
        }
        sim.sync();
        assert_eq!(sim.copy(client, pawn).health, 1);
    }
}

#[test]
fn flushing_a_held_write_that_is_withheld_sends_nothing() {
    let (mut sim, client) = holding();
    let pawn = sleeper(&mut sim);
    sim.assert_silent(client, |sim, count| match count % 10 {
        0 => sim.server_mut().flush_dormancy(pawn).unwrap(),
        _ => sim.edit(pawn).gold = count,
    });
}

#[test]
fn a_flush_during_a_brief_absence_is_not_lost() {
    let (mut sim, client) = holding();
    let pawn = sleeper(&mut sim);
    sim.set_link(client, Link::default().latency_ms(300));
    // The first write is still in flight when the viewer returns.
    for (health, flushes, x) in [(1, true, 0.0), (2, false, 0.0), (2, true, FAR), (2, false, 0.0)] {
        sim.edit(pawn).health = health;
        if flushes {
            sim.server_mut().flush_dormancy(pawn).unwrap();
        }
        sim.look_from(client, x);
        sim.step();
    }
    sim.sync();
    assert_eq!(sim.copy(client, pawn).health, 2);
}

#[test]
fn neither_a_flush_nor_a_wake_is_a_first_sight() {
    for (mut sim, client) in [world(), holding()] {
        let pawn = sleeper(&mut sim);
        for health in [1, 2] {
            (sim.edit(pawn).health, sim.edit(pawn).skin) = (health, health);
            sim.sync();
            match health {
                1 => sim.server_mut().flush_dormancy(pawn).unwrap(),
                _ => sim.server_mut().set_dormancy(pawn, Dormancy::Awake).unwrap(),
            }
            sim.sync();
            assert_eq!((sim.copy(client, pawn).health, sim.copy(client, pawn).skin), (health, 0));
        }
        assert_eq!(sim.life(client, pawn), [Life::Spawned]);
    }
}

#[test]
fn an_equal_or_undone_write_flushes_nothing_and_is_not_held() {
    for (mut sim, client) in [world(), holding()] {
        let pawn = sleeper(&mut sim);
        sim.assert_silent(client, |sim, count| {
            sim.edit(pawn).health = count;
            sim.edit(pawn).health = 0;
        });
        assert_eq!(sim.warnings(), []);
        assert_eq!(sim.server().explain(client, pawn).unwrap().delivery, Delivery::Asleep);
    }
}

#[test]
fn a_sleeping_object_is_not_read() {
    thread_local!(static READS: Cell<u32> = const { Cell::new(0) });
    #[derive(Default)]
    struct Counted;
    impl Value for Counted {
        type Wire = u8;
        const INTERIOR_MUTABILITY: bool = false;
        fn to_wire(&self) -> u8 {
            READS.set(READS.get() + 1);
            0
        }
        fn from_wire(_: u8) -> Self {
            Self
        }
    }
    #[derive(Replicated, Default)]
    #[rep(dormancy = "DormantAll")]
    struct Chest(#[rep(position)] [f32; 3], Counted);

    let mut sim = replicate_tests::simulate!(Chest);
    let chest = sim.spawn(Chest::default());
    let client = sim.join(faulty(), 0.0);
    assert!(sim.client(client).contains(chest) && READS.replace(0) > 0);
    sim.assert_silent(client, |sim, count| sim.look_from(client, (count % 2) as f32 * FAR));
    assert_eq!(READS.get(), 0);
}
