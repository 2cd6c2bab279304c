//! A budget holds over every second, and everything still arrives.

use crate::support::*;

/// Steps with `edit` before each step. Returns the most bytes that a client was sent in any second.
fn busiest_second(
    sim: &mut Simulation,
    client: ConnectionId,
    steps: u32,
    mut edit: impl FnMut(&mut Simulation, u32),
) -> u64 {
    let mut sent = Vec::new();
    for count in 0..steps {
        let before = sim.bytes_to(client);
        edit(sim, count);
        sim.step();
        sent.push((sim.now(), sim.bytes_to(client) - before));
    }
    let second_from = |first: usize| {
        let end = sent[first].0 + Duration::from_secs(1);
        sent[first..].iter().take_while(|tick| tick.0 <= end).map(|tick| tick.1).sum()
    };
    (0..sent.len()).map(second_from).max().unwrap()
}

fn long_name(number: u32) -> Name {
    Name::new(&format!("{number:0128}"))
}

#[test]
fn a_budget_is_used_and_never_exceeded_in_any_second() {
    for (budget, tick_rate) in [(300, 30), (1000, 7), (4000, 30), (4000, 144), (12_000, 30)] {
        let (mut sim, client) = world();
        sim.set_tick_rate(tick_rate);
        sim.server_mut().set_bandwidth(client, budget).unwrap();
        // A quiet spell must not save up a burst.
        sim.steps(5 * tick_rate as usize);
        let pawns: Vec<_> = (0..300).map(|_| sim.spawn(pawn(1.0))).collect();
        let most = busiest_second(&mut sim, client, 6 * tick_rate, churn);
        assert!((budget * 9 / 10..=budget).contains(&(most as u32)), "{most} of {budget}");
        sim.sync();
        let last = noise(6 * tick_rate - 1);
        assert!(pawns.iter().all(|&pawn| sim.copy(client, pawn).health == last));
    }
}

#[test]
fn a_budget_holds_with_large_updates_names_and_loss() {
    for budget in [300, 2000, 20_000] {
        let (mut sim, client) = world();
        sim.server_mut().set_bandwidth(client, budget).unwrap();
        let blobs = [200, 1100, 5000].map(|len| (sim.spawn(Blob::default()), len));
        let label = sim.spawn(Label::default());
        let most = busiest_second(&mut sim, client, 600, |sim, count| {
            blobs.iter().for_each(|&(object, len)| *sim.edit(object) = blob(count.into(), len));
            sim.edit(label).0 = long_name(count);
        });
        assert!(most <= budget.into(), "{most} of {budget}");
        sim.sync();
        assert!(blobs.iter().all(|&(object, len)| sim.copy(client, object).0 == blob(599, len).0));
        assert_eq!(sim.copy(client, label).0, long_name(599));
    }
}

#[test]
fn a_budget_is_optional_and_for_one_connection() {
    let (mut sim, narrow) = world_with(ServerConfig::default(), delayed());
    let wide = sim.join(delayed(), 0.0);
    let last = (0..200).map(|_| sim.spawn(pawn(0.0)).id()).last().unwrap();
    sim.server_mut().set_bandwidth(narrow, 1000).unwrap();
    assert_eq!([narrow, wide].map(|client| sim.server().bandwidth(client)), [Some(1000), None]);
    let copies = [(narrow, last), (wide, last)];
    let updates = count_updates(&mut sim, copies, 100, churn);
    assert!(updates[0] < 10 && updates[1] > 95, "{updates:?}");
    sim.server_mut().clear_bandwidth(narrow).unwrap();
    assert!(count_updates(&mut sim, copies, 100, churn)[0] > 95);
}

#[test]
fn a_budget_with_room_delays_nothing() {
    let (mut sim, client) = world_with(ServerConfig::default(), delayed());
    let pawns = [(); 20].map(|()| (client, sim.spawn(pawn(0.0)).id()));
    sim.server_mut().set_bandwidth(client, 20_000).unwrap();
    count_updates(&mut sim, [], SECOND, churn);
    assert_eq!(count_updates(&mut sim, pawns, 100, churn), [100; 20]);
}

#[test]
fn large_and_small_updates_do_not_starve_each_other() {
    let (mut sim, client) = world();
    sim.server_mut().set_bandwidth(client, 3000).unwrap();
    let last = (0..100).map(|_| sim.spawn(pawn(0.0)).id()).last().unwrap();
    let blobs = [600, 5000].map(|len| (sim.spawn(Blob::default()), len));
    let copies = [last, blobs[0].0.id(), blobs[1].0.id()].map(|id| (client, id));
    let updates = count_updates(&mut sim, copies, 40 * SECOND, |sim, count| {
        churn(sim, count);
        blobs.iter().for_each(|&(object, len)| *sim.edit(object) = blob(count.into(), len));
    });
    assert!(updates.iter().all(|&count| count >= 4), "{updates:?}");
}

#[test]
fn a_long_name_does_not_starve_behind_large_updates() {
    for budget in (300..3000).step_by(300) {
        let (mut sim, client) = world_with(ServerConfig::default(), delayed());
        sim.server_mut().set_bandwidth(client, budget).unwrap();
        sim.spawn(blob(1, 100_000));
        sim.steps(SECOND);
        let label = sim.spawn(Label(long_name(1)));
        sim.steps(3 * SECOND);
        assert!(sim.client(client).contains(label), "{budget} bytes a second");
    }
}

#[test]
fn a_despawn_that_waits_for_a_budget_does_not_count_as_a_stall() {
    for (count, len) in [(1, 100_000), (500, 200)] {
        let (mut sim, client) = world();
        let blobs: Vec<_> = (0..count).map(|_| sim.spawn(Blob::default())).collect();
        sim.sync();
        sim.server_mut().set_bandwidth(client, 1000).unwrap();
        for object in blobs {
            *sim.edit(object) = blob(1, len);
            sim.server_mut().despawn(object).unwrap();
        }
        assert!(sim.settle().unwrap() > 100 * SECOND as u64);
        assert_eq!(sim.client(client).iter::<Blob>().count(), 0);
    }
}
