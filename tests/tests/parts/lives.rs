//! What clients see of the lives of a pooled object. The game follows no rules to get it.

use DespawnReason::{Destroyed, Disconnected, Irrelevant};

use crate::support::*;

const SEEDS: u64 = 12;

/// The events of lives that all use one copy.
fn cycles(lives: &[Handle<impl Body>]) -> Vec<Told> {
    let cycle =
        |life: &Handle<_>| [Told::Acquired(life.id()), Told::Released(life.id(), Destroyed)];
    [Told::Spawned(lives[0].id())].into_iter().chain(lives.iter().flat_map(cycle)).collect()
}

/// Acquires, steps and releases.
fn live_for<T: Body>(sim: &mut Simulation, value: T, steps: usize) -> Handle<T> {
    let life = sim.acquire(value);
    sim.steps(steps);
    sim.release(life);
    life
}

#[test]
fn lives_with_identical_values_need_no_use_counter() {
    for seed in 0..SEEDS {
        let (mut sim, clients) = game(seed);
        let lives: Vec<_> = (0..20).map(|life| live_for(&mut sim, Unit::of(1), life % 4)).collect();
        sim.sync();
        for client in clients {
            assert_eq!(sim.told(client), cycles(&lives));
            assert!(sim.client(client).parked::<Unit>().map(|unit| unit.uses).eq([20]));
        }
    }
}

#[test]
fn a_hundred_lives_within_one_tick_are_all_seen_with_their_states() {
    for seed in 0..SEEDS {
        let (mut sim, clients) = game(seed);
        let lives: Vec<_> = (0..100).map(|value| live_for(&mut sim, Unit::of(value), 0)).collect();
        sim.sync();
        for client in clients {
            assert_eq!(sim.told(client), cycles(&lives));
            assert!(sim.runs(client, Hook::Acquired).iter().map(|run| run.1.value).eq(0..100));
        }
    }
}

#[test]
fn a_life_that_arrives_late_has_its_starting_state_and_then_its_final_one() {
    for blob in [0, 3000] {
        let (mut sim, clients) = game(1);
        clients.iter().for_each(|&client| sim.set_link(client, dead()));
        for value in [10, 20, 30] {
            let life = sim.acquire(Unit { blob: noise(blob, value.into()), ..Unit::of(value) });
            for _ in 0..5 {
                sim.step();
                sim.edit(life).value += 1;
            }
            sim.release(life);
        }
        clients.iter().for_each(|&client| sim.set_link(client, faulty()));
        sim.sync();
        for client in clients {
            let log = sim.client(client).context::<Log>().unwrap().iter();
            let ends = log.filter(|run| matches!(run.0, Hook::Acquired | Hook::Released));
            assert_eq!(Vec::from_iter(ends.map(|run| run.2.value)), [10, 15, 20, 25, 30, 35]);
        }
    }
}

#[test]
fn initial_only_properties_are_sent_for_each_life() {
    for seed in 0..SEEDS {
        let (mut sim, clients) = game(seed);
        let skins = [3, 3, 4, 0, 5];
        for skin in skins {
            let life = sim.acquire(Unit { skin, ..Unit::default() });
            sim.step();
            sim.edit(life).skin = 99;
            sim.steps(seed as usize);
            sim.release(life);
        }
        sim.sync();
        for client in clients {
            assert!(sim.runs(client, Hook::Released).iter().map(|run| run.1.skin).eq(skins));
        }
    }
}

#[test]
fn owner_only_properties_are_sent_anew_or_go_back_to_their_defaults() {
    for seed in 0..SEEDS {
        let (mut sim, [alice, bob]) = game(seed);
        for owner in [Some(alice), Some(alice), Some(bob), None, Some(alice)] {
            let life = sim.acquire(Unit { secret: 7, ..Unit::default() });
            sim.server_mut().set_owner(life, owner).unwrap();
            sim.steps(seed as usize);
            sim.release(life);
        }
        sim.sync();
        for (client, secrets) in [(alice, [7, 7, 0, 0, 7]), (bob, [0, 0, 7, 0, 0])] {
            assert!(sim.runs(client, Hook::Acquired).iter().map(|run| run.1.secret).eq(secrets));
            assert_eq!(sim.client(client).parked::<Unit>().count(), 1);
        }
    }
}

#[test]
fn a_withheld_fast_array_goes_back_to_its_default() {
    #[derive(Replicated, Default)]
    struct Hand(#[rep(cond = "OwnerOnly")] FastArray<u8>, FastArray<u8>);
    let (mut sim, [alice, bob]) =
        game_with(builder().register::<Hand>(), ServerConfig::default(), 1);
    for (owner, other, cards) in [(alice, bob, &[1, 2, 3][..]), (bob, alice, &[4])] {
        let list = || cards.iter().copied().collect();
        let life = sim.acquire(Hand(list(), list()));
        sim.server_mut().set_owner(life, Some(owner)).unwrap();
        sim.sync();
        assert!(sim.copy(owner, life).0.values().eq(cards) && sim.copy(other, life).0.is_empty());
        assert!(sim.copy(other, life).1.values().eq(cards));
        sim.release(life);
    }
}

#[test]
fn a_parked_value_keeps_its_fast_array_for_the_next_life() {
    let (mut sim, [alice, _]) = game(1);
    for count in 1..4 {
        let life = sim.server_mut().acquire_with(|bag: &mut Bag| _ = bag.items.push(1)).unwrap();
        sim.sync();
        sim.edit(life).items.push(2);
        sim.sync();
        assert_eq!(sim.copy(alice, life).state().items, [1, 2].repeat(count));
        sim.release(life);
    }
}

#[test]
fn a_subobject_shows_nothing_of_the_last_life() {
    for seed in 0..SEEDS {
        let (mut sim, [alice, bob]) = game(seed);
        for (owner, value) in [(alice, 5), (bob, 0), (alice, 6)] {
            let life = sim.acquire(Unit::default());
            assert_eq!(sim.server().subobjects(life).count(), 0);
            sim.server_mut().set_owner(life, Some(owner)).unwrap();
            let part = sim.add(life, Statue { skin: value, secret: 8, ..Statue::of(value) });
            sim.step();
            sim.edit(part).value = 99;
            sim.steps(seed as usize);
            sim.release(life);
        }
        sim.sync();
        for (client, secrets) in [(alice, [8, 0, 8]), (bob, [0, 8, 0])] {
            let firsts = sim.runs(client, Hook::FirstSight);
            let parts = firsts
                .iter()
                .skip(1)
                .step_by(2)
                .map(|(_, part)| (part.value, part.skin, part.secret));
            assert_eq!(
                Vec::from_iter(parts),
                [(5, 5, secrets[0]), (0, 0, secrets[1]), (6, 6, secrets[2])]
            );
            assert_eq!(sim.client(client).iter::<Statue>().count(), 0);
        }
    }
}

#[test]
fn a_parked_object_costs_nothing_without_dormancy_being_set() {
    for dormancy in [Dormancy::Never, Dormancy::Awake, Dormancy::DormantAll] {
        let config = ServerConfig::default().hold_dormant_writes(true);
        let (mut sim, clients) = game_with(builder(), config, 1);
        let mut lives = Vec::new();
        for _ in 0..3 {
            let life = sim.acquire(Unit::of(1));
            sim.server_mut().set_dormancy(life, dormancy).unwrap();
            sim.sync();
            sim.release(life);
            sim.sync();
            clients.iter().for_each(|&client| sim.assert_silent(client, |_| {}));
            lives.push(life);
        }
        clients.iter().for_each(|&client| assert_eq!(sim.told(client), cycles(&lives)));
    }
}

#[test]
fn an_object_parked_far_away_keeps_its_copies() {
    for seed in 0..SEEDS {
        let (mut sim, clients @ [alice, _]) = game(seed);
        let first = live_for(&mut sim, Unit::of(1), 3);
        sim.look_from(alice, FAR);
        sim.steps(A_WHILE);
        sim.look_from(alice, 0.0);
        let second = sim.acquire(Unit::of(1));
        sim.sync();
        sim.edit(second).at[0] = FAR;
        sim.release(second);
        sim.steps(A_WHILE);
        let third = live_for(&mut sim, Unit::of(1), 3);
        sim.sync();
        clients
            .iter()
            .for_each(|&client| assert_eq!(sim.told(client), cycles(&[first, second, third])));
    }
}

#[test]
fn an_owner_only_type_works_with_one_warning_about_its_changing_owner() {
    for seed in 0..SEEDS {
        let (mut sim, [alice, bob]) = game(seed);
        let lives = [alice, alice, bob, alice, bob].map(|owner| {
            let life = sim.acquire(Private::of(1));
            sim.server_mut().set_owner(life, Some(owner)).unwrap();
            sim.steps(seed as usize % 4);
            sim.release(life);
            life
        });
        sim.sync();
        assert_eq!(sim.told(alice), cycles(&[0, 1, 3].map(|life| lives[life])));
        assert_eq!(sim.told(bob), cycles(&[2, 4].map(|life| lives[life])));
        assert!(matches!(
            sim.warnings()[..],
            [Warning::PooledOwnerChanged { type_name: "Private", .. }]
        ));
    }
}

#[test]
fn a_life_that_is_not_relevant_costs_no_byte() {
    let (mut sim, [alice, _]) = game(1);
    live_for(&mut sim, Unit::of(1), 1);
    sim.look_from(alice, FAR);
    sim.sync();
    sim.assert_silent(alice, |sim| _ = live_for(sim, Unit::of(1), 0));
    let life = sim.acquire(Unit::of(2));
    sim.assert_silent(alice, |sim| sim.edit(life).value += 1);
}

#[test]
fn a_life_that_leaves_and_returns_is_parked_meanwhile() {
    let (mut sim, [alice, _]) = game(1);
    let life = sim.acquire(Unit::of(1)).id();
    for x in [0.0, FAR, 0.0] {
        sim.look_from(alice, x);
        sim.sync();
    }
    let (acquired, left) = (Told::Acquired(life), Told::Released(life, Irrelevant));
    assert_eq!(sim.told(alice), [Told::Spawned(life), acquired, left, acquired]);
    sim.client_mut(alice).disconnect();
    assert_eq!(
        sim.told(alice),
        [Told::Released(life, Disconnected), Told::Despawned(life, Disconnected)]
    );
}

#[test]
fn a_late_joiner_sees_only_the_present_life_as_it_is_now() {
    let (mut sim, _) = game(1);
    live_for(&mut sim, Unit::of(1), 2);
    let life = sim.acquire(Unit::of(2));
    sim.step();
    sim.edit(life).value = 3;
    let late = sim.join(faulty());
    sim.sync();
    assert_eq!(sim.told(late), [Told::Spawned(life.id()), Told::Acquired(life.id())]);
    assert!(sim.runs(late, Hook::Acquired).iter().map(|run| run.1.value).eq([3]));
}

#[test]
fn a_handle_of_an_earlier_life_does_not_reach_this_one() {
    let (mut sim, [alice, _]) = game(1);
    let old = live_for(&mut sim, Unit::of(1), 2);
    for wait in [0, A_WHILE] {
        sim.steps(wait);
        let new = sim.acquire(Unit::of(2));
        sim.sync();
        assert!(sim.client(alice).get(old).is_none() && sim.client(alice).get(new).is_some());
        let (server, stale) = (sim.server_mut(), Err(Error::NoSuchObject(old.id())));
        assert!(server.get_mut(old).is_none());
        assert_eq!(
            (server.release(old), server.set_owner(old, Some(alice))),
            (stale.clone(), stale)
        );
        sim.release(new);
    }
}

#[test]
fn a_reference_to_a_life_goes_absent_at_its_release() {
    #[derive(Replicated, Default)]
    struct Turret {
        #[rep(notify)]
        target: Handle<Unit>,
        #[rep(skip)]
        notified: u32,
    }
    impl Turret {
        fn on_rep_target(&mut self) {
            self.notified += 1;
        }
    }
    let (mut sim, [alice, _]) =
        game_with(builder().register::<Turret>(), ServerConfig::default(), 1);
    let target = sim.acquire(Unit::of(1));
    sim.sync();
    let turret = sim.spawn(Turret { target, notified: 0 });
    sim.sync();
    sim.release(target);
    sim.acquire(Unit::of(1));
    sim.sync();
    let copy = sim.copy(alice, turret);
    assert!(copy.notified == 2 && sim.client(alice).get(copy.target).is_none());
}

#[test]
fn a_copy_keeps_its_skip_fields_and_tag_and_loses_local_edits() {
    let (mut sim, [alice, _]) = game(1);
    let first = sim.acquire(Unit::default());
    sim.sync();
    sim.client_mut(alice).set_tag(first, 42).unwrap();
    *sim.client_mut(alice).get_mut(first).unwrap() = Unit { uses: 10, secret: 1, ..Unit::of(5) };
    sim.release(first);
    sim.sync();
    assert_eq!(sim.client(alice).iter::<Unit>().count(), 0);
    let second = sim.acquire(Unit::default());
    sim.sync();
    assert_eq!(
        (sim.copy(alice, second).state(), sim.copy(alice, second).uses),
        (State::default(), 11)
    );
    assert_eq!(sim.client(alice).tag(second), Some(42));
}

#[test]
fn past_the_backlog_a_client_is_told_how_many_lives_it_missed() {
    let (mut sim, [alice, bob]) = game(1);
    sim.set_link(bob, delayed());
    sim.set_link(alice, dead());
    (0..400).for_each(|value| _ = live_for(&mut sim, Unit::of(value), 1));
    sim.set_link(alice, faulty());
    sim.sync();
    for (client, falls_behind) in [(alice, true), (bob, false)] {
        let missed = |told| if let Told::Missed(count) = told { count } else { 0 };
        let missed: u64 = sim.told(client).into_iter().map(missed).sum();
        let values = Vec::from_iter(sim.runs(client, Hook::Acquired).iter().map(|run| run.1.value));
        assert_eq!((values.len() as u64 + missed, missed > 0), (400, falls_behind));
        assert!(values.is_sorted() && values.ends_with(&Vec::from_iter(400 - 256..400)));
    }
}
