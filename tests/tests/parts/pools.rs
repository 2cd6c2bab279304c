//! The server's pools, and the local one.

use DespawnReason::{Destroyed, Trimmed};

use crate::support::*;

fn sizes(sim: &Simulation) -> (usize, usize) {
    let stats = sim.server().pool_stats::<Unit>();
    assert_eq!(stats.parked, sim.server().parked::<Unit>().count());
    assert_eq!(stats.active, sim.server().iter::<Unit>().count());
    (stats.active, stats.parked)
}

#[test]
fn the_server_has_hooks_and_events_for_each_life() {
    let (mut sim, _) = game(1);
    sim.server_mut().drain_events().for_each(drop);
    let lives = [1, 0].map(|steps| {
        let life = sim.acquire(Unit::of(4));
        sim.steps(steps);
        sim.release(life);
        life.id()
    });
    let log =
        sim.server().context::<Log>().unwrap().iter().map(|run| (run.0 == Hook::Acquired, run.1));
    let expected = lives.map(|life| [(true, life), (false, life)]).concat();
    assert_eq!(Vec::from_iter(log), expected);
    let events = sim.server_mut().drain_events().map(|event| match event {
        ServerEvent::Acquired { object, .. } => (true, object.id()),
        ServerEvent::Released { object, .. } => (false, object.id()),
        other => panic!("{other:?}"),
    });
    assert_eq!(Vec::from_iter(events), expected);
}

#[test]
fn both_sides_read_parked_values_and_the_server_edits_its_own_in_place() {
    let (mut sim, [alice, _]) = game(1);
    let first = sim.acquire(Unit { blob: Vec::with_capacity(500), ..Unit::of(4) });
    sim.step();
    sim.edit(first).value = 5;
    sim.release(first);
    sim.sync();
    assert!(sim.server().parked::<Unit>().map(|unit| unit.value).eq([5]));
    assert!(sim.client(alice).parked::<Unit>().map(|unit| unit.value).eq([5]));
    let second = sim.server_mut().acquire_with(|unit: &mut Unit| unit.value += 1).unwrap();
    sim.sync();
    assert_eq!((sim.edit(second).blob.capacity(), sim.edit(second).uses), (500, 2));
    assert_eq!((sim.copy(alice, second).value, sim.client(alice).parked::<Unit>().count()), (6, 0));
}

#[test]
fn a_life_starts_with_its_types_settings() {
    let (mut sim, [alice, bob]) = game(1);
    let first = sim.acquire(Unit::of(1));
    sim.server_mut().set_owner(first, Some(alice)).unwrap();
    sim.server_mut().set_owner_only(first, true).unwrap();
    sim.server_mut().pause(first).unwrap();
    sim.release(first);
    let second = sim.acquire(Unit::of(1));
    sim.step();
    sim.edit(second).value = 2;
    sim.sync();
    assert_eq!((sim.server().owner(second), sim.copy(bob, second).value), (None, 2));
}

#[test]
fn a_second_release_and_the_release_of_a_spawned_object_are_errors() {
    let (mut sim, _) = game(1);
    let (life, plain) = (sim.acquire(Unit::of(1)), sim.spawn(Bag::of(1)));
    let part = sim.add(life, Bag::of(1));
    assert_eq!(sim.server_mut().release(plain), Err(Error::NotPooled(plain.id())));
    assert_eq!(sim.server_mut().release(part), Err(Error::NotPooled(part.id())));
    sim.release(life);
    assert_eq!(sim.server_mut().release(life), Err(Error::NoSuchObject(life.id())));
    assert_eq!(sizes(&sim), (0, 1));
}

#[test]
fn prewarming_parks_values_and_sends_nothing() {
    let (mut sim, [alice, _]) = game(1);
    sim.acquire(Unit::of(1));
    sim.sync();
    sim.assert_silent(alice, |sim| sim.server_mut().prewarm::<Unit>(10).unwrap());
    assert_eq!(sizes(&sim), (1, 9));
    sim.acquire(Unit::of(1));
    assert_eq!((sizes(&sim), sim.server().pool_stats::<Unit>().reused), ((2, 8), 1));
    assert_eq!(sim.server_mut().prewarm::<Unit>(usize::MAX), Err(Error::PoolFull("Unit")));
}

#[test]
fn a_limit_can_refuse() {
    let (mut sim, _) = game(1);
    sim.server_mut().set_pool_limit::<Unit>(PoolLimit::Refuse(2)).unwrap();
    let [first, _] = [1, 2].map(|value| sim.acquire(Unit::of(value)));
    assert_eq!(sim.server_mut().acquire(Unit::of(3)), Err(Error::PoolFull("Unit")));
    assert_eq!(sim.server_mut().prewarm::<Unit>(3), Err(Error::PoolFull("Unit")));
    sim.release(first);
    sim.acquire(Unit::of(3));
    let stats = sim.server().pool_stats::<Unit>();
    assert_eq!((stats.acquired, stats.reused, stats.refused, stats.peak_active), (3, 1, 1, 2));
}

#[test]
fn a_limit_can_recycle_the_oldest_life() {
    let (mut sim, [alice, _]) = game(1);
    sim.server_mut().set_pool_limit::<Unit>(PoolLimit::RecycleOldest(3)).unwrap();
    let lives = [0, 1, 2].map(|value| sim.acquire(Unit::of(value)));
    sim.release(lives[0]);
    (3..6).for_each(|value| _ = sim.acquire(Unit::of(value)));
    sim.sync();
    let mut values = Vec::from_iter(sim.client(alice).iter::<Unit>().map(|copy| copy.1.value));
    values.sort();
    assert_eq!((values, sim.server().pool_stats::<Unit>().recycled), (vec![3, 4, 5], 2));
    assert_eq!(sim.runs(alice, Hook::Acquired).len(), 6);
    sim.server_mut().set_pool_limit::<Unit>(PoolLimit::RecycleOldest(0)).unwrap();
    assert_eq!(sim.server_mut().acquire(Unit::of(6)), Err(Error::PoolFull("Unit")));
    assert_eq!(sizes(&sim), (3, 0));
}

#[test]
fn a_lower_limit_drops_parked_objects_now_and_active_ones_at_their_release() {
    let (mut sim, [alice, _]) = game(1);
    let lives = [0, 1, 2, 3].map(|value| sim.acquire(Unit::of(value)));
    sim.release(lives[0]);
    sim.server_mut().set_pool_limit::<Unit>(PoolLimit::Refuse(1)).unwrap();
    assert_eq!(sizes(&sim), (3, 0));
    lives[1..].iter().for_each(|&life| sim.release(life));
    sim.sync();
    assert_eq!((sizes(&sim), sim.client(alice).parked::<Unit>().count()), ((0, 1), 1));
}

#[test]
fn trimming_drops_the_clients_parked_copies_after_their_last_life() {
    for seed in 0..12 {
        let (mut sim, clients) = game(seed);
        let [old, kept] = [1, 2].map(|value| sim.acquire(Unit::of(value)));
        sim.steps(seed as usize);
        [old, kept].into_iter().for_each(|life| sim.release(life));
        assert_eq!(sim.server_mut().trim_pool::<Unit>(1), Ok(1));
        sim.sync();
        for client in clients {
            let told = sim.told(client);
            assert_eq!((told.len(), told[6]), (7, Told::Despawned(old.id(), Trimmed)));
            assert!(sim.client(client).parked::<Unit>().map(|unit| unit.value).eq([2]));
        }
    }
}

#[test]
fn despawning_a_life_takes_its_object_out_of_the_pool() {
    let (mut sim, [alice, _]) = game(1);
    let life = sim.acquire(Unit::of(1));
    sim.sync();
    sim.told(alice);
    assert_eq!(sim.server_mut().despawn(life).unwrap().value, 1);
    sim.sync();
    assert_eq!(
        sim.told(alice),
        [Told::Released(life.id(), Destroyed), Told::Despawned(life.id(), Trimmed)]
    );
    assert_eq!((sizes(&sim), sim.client(alice).parked::<Unit>().count()), ((0, 0), 0));
}

#[test]
fn only_clients_that_have_had_a_copy_hear_of_a_trim() {
    let (mut sim, [alice, bob]) = game(1);
    sim.look_from(bob, FAR);
    let life = sim.acquire(Unit::of(1));
    sim.sync();
    sim.look_from(alice, FAR);
    sim.steps(A_WHILE);
    sim.release(life);
    sim.steps(A_WHILE);
    assert_eq!(sim.client(alice).parked::<Unit>().count(), 1);
    sim.server_mut().trim_pool::<Unit>(0).unwrap();
    sim.assert_silent(bob, |_| {});
    assert_eq!(sim.client(alice).parked::<Unit>().count(), 0);
}

#[test]
fn a_large_trim_reaches_every_client() {
    let (mut sim, clients) = game(1);
    let lives: Vec<_> = (0..3000).map(|value| sim.acquire(Unit::of(value))).collect();
    lives.into_iter().for_each(|life| sim.release(life));
    sim.sync();
    for count in [3000, 1000, 0] {
        sim.server_mut().trim_pool::<Unit>(count).unwrap();
        sim.sync();
        assert_eq!(clients.map(|client| sim.client(client).parked::<Unit>().count()), [count; 2]);
    }
}

#[test]
fn memory_stays_flat_while_objects_leave_their_pool() {
    let mut server = Server::new(builder().build().unwrap());
    let mut churn = |ticks| {
        for _ in 0..ticks {
            server.set_context(Log::new());
            let life = server.acquire(Unit::of(1)).unwrap();
            server.despawn(life).unwrap();
            server.tick(std::time::Duration::from_millis(server.current_tick() * 30), |_, _| {});
            server.drain_events().for_each(drop);
        }
    };
    churn(500);
    let growth = allocation_counter::measure(|| churn(5000)).bytes_current;
    assert!(growth < 1000, "{growth}");
}

#[test]
fn a_local_pool_reuses_values_up_to_its_limit() {
    let mut pool = LocalPool::<Vec<u8>>::new(2);
    assert_eq!((pool.acquire(), pool.acquire_or_else(|| vec![9])), (vec![], vec![9]));
    assert_eq!([1, 2, 3].map(|byte| pool.release(vec![byte])), [None, None, Some(vec![3])]);
    assert_eq!(pool.acquire_or_else(|| vec![9]), [2]);
    pool.prewarm(5, || vec![7]);
    assert_eq!(pool.parked(), [[1], [7]]);
    pool.trim(1);
    assert_eq!(pool.parked(), [[1]]);
}

#[test]
fn an_acquire_that_a_router_refuses_recycles_nothing() {
    use replicate_runtime::{Error, PoolLimit, Route};

    let (mut sim, _) = game(1);
    sim.server_mut().set_pool_limit::<Unit>(PoolLimit::RecycleOldest(1)).unwrap();
    let life = sim.acquire(Unit::of(4));
    sim.server_mut().set_router::<Unit>(Route::NONE).unwrap();
    assert!(matches!(sim.server_mut().acquire(Unit::of(5)), Err(Error::Unrouted(_))));
    assert!(sim.server().contains(life));
    assert_eq!((sizes(&sim), sim.server().pool_stats::<Unit>().recycled), ((1, 0), 0));
}
