//! The order in which objects go when a budget is tight.

use crate::support::*;

/// A client whose budget carries about a tenth of the changes of a crowd.
fn crowded() -> (Simulation, ConnectionId) {
    let (mut sim, client) = world_with(ServerConfig::default(), delayed().loss(0.05));
    (0..100).for_each(|_| _ = sim.spawn(pawn(50.0)));
    sim.sync();
    sim.server_mut().set_bandwidth(client, 2000).unwrap();
    (sim, client)
}

fn updates<const N: usize>(
    sim: &mut Simulation,
    client: ConnectionId,
    pawns: [Handle<Pawn>; N],
) -> [usize; N] {
    count_updates(sim, pawns.map(|pawn| (client, pawn.id())), 20 * SECOND, churn)
}

#[track_caller]
fn assert_ratio(more: usize, fewer: usize, expected: f64) {
    let ratio = more as f64 / fewer as f64;
    assert!((0.7..1.3).contains(&(ratio / expected)), "{more} to {fewer} is not {expected} to 1");
}

#[test]
fn updates_are_shared_in_proportion_to_priority() {
    let (mut sim, client) = crowded();
    let pawns = [0.5, 1.0, 3.0].map(|priority| {
        let pawn = sim.spawn(pawn(50.0));
        sim.server_mut().set_priority(pawn, priority).unwrap();
        pawn
    });
    let [low, usual, high] = updates(&mut sim, client, pawns);
    assert_ratio(usual, low, 2.0);
    assert_ratio(high, usual, 3.0);
}

#[test]
fn a_types_priority_is_its_objects() {
    let (mut sim, client) = crowded();
    let (boss, pawn) = (sim.spawn(Boss::at(50.0)), sim.spawn(pawn(50.0)));
    let copies = [(client, boss.id()), (client, pawn.id())];
    let [high, usual] = count_updates(&mut sim, copies, 20 * SECOND, |sim, count| {
        churn(sim, count);
        sim.edit(boss).value = noise(count);
    });
    assert_ratio(high, usual, 4.0);
}

#[test]
fn a_rule_gives_each_connection_its_own_priorities() {
    for has_viewers in [true, false] {
        let (mut sim, red) = crowded();
        let blue = sim.join(delayed().loss(0.05), 0.0);
        let pawns = [1, 2].map(|team| (team, sim.spawn(pawn(50.0))));
        let (server, all) = (sim.server_mut(), &mut Vec::new());
        for (client, (team, pawn)) in [red, blue].into_iter().zip(pawns) {
            server.set_bandwidth(client, 2000).unwrap();
            server.set_team(client, Some(team)).unwrap();
            server.set_team(pawn, Some(team)).unwrap();
            if !has_viewers {
                server.set_viewers(client, &[]).unwrap();
                all.extend(server.iter::<Pawn>().map(|(pawn, _)| pawn));
            }
        }
        all.iter().for_each(|&pawn| server.set_always_relevant(pawn, true).unwrap());
        let rule = |pawn, _: &_, to: &Viewer<'_>| if to.is_teammate(pawn) { 3.0 } else { 1.0 };
        server.set_priority_rule::<Pawn>(rule).unwrap();
        let [first, second] = pawns.map(|(_, pawn)| pawn.id());
        let copies = [(red, first), (red, second), (blue, second), (blue, first)];
        let counts = count_updates(&mut sim, copies, 20 * SECOND, churn);
        counts.chunks(2).for_each(|pair| assert_ratio(pair[0], pair[1], 3.0));
    }
}

#[test]
fn no_factor_from_a_rule_starves_an_object() {
    let (mut sim, client) = crowded();
    let factors = [f32::NAN, -1.0, 0.0, f32::INFINITY, 1.0];
    let pawns = [0, 1, 2, 3, 4].map(|skin| sim.spawn(Pawn { skin: skin + 1, ..pawn(50.0) }));
    let rule = move |_, pawn: &Pawn, _: &Viewer<'_>| factors[(pawn.skin as usize + 4) % 5];
    sim.server_mut().set_priority_rule::<Pawn>(rule).unwrap();
    let [nan, negative, zero, infinite, usual] = updates(&mut sim, client, pawns);
    assert!(
        [nan, negative, zero].iter().all(|count| (3..usual).contains(count)),
        "{zero}, {usual}"
    );
    assert!(infinite > 3 * usual);
}

#[test]
fn a_spectator_has_the_priorities_of_its_player() {
    let (mut sim, player) = crowded();
    let fan = sim.connect(delayed());
    sim.server_mut().spectate(fan, Some(player)).unwrap();
    let pawns = [149.0, 0.0].map(|x| sim.spawn(pawn(x)));
    sim.sync();
    sim.server_mut().set_bandwidth(fan, 2000).unwrap();
    let [far, near] = updates(&mut sim, fan, pawns);
    assert_ratio(near, far, 4.0);
}

#[test]
fn nearer_objects_go_more_often() {
    let (mut sim, client) = crowded();
    let pawns = [149.0, 0.0].map(|x| sim.spawn(pawn(x)));
    let [far, near] = updates(&mut sim, client, pawns);
    assert_ratio(near, far, 4.0);
}

#[test]
fn objects_in_front_go_more_often_than_those_behind() {
    let (mut sim, client) = crowded();
    sim.server_mut().set_viewers(client, &[Viewpoint::at(at(0.0)).facing(at(5.0))]).unwrap();
    let pawns = [-50.0, 50.0].map(|x| sim.spawn(pawn(x)));
    let [behind, ahead] = updates(&mut sim, client, pawns);
    assert_ratio(ahead, behind, 2.0);
}

#[test]
fn the_view_target_counts_most_wherever_it_is() {
    let (mut sim, client) = crowded();
    let pawns = [0.0, FAR].map(|x| sim.spawn(pawn(x)));
    sim.server_mut().set_view_target(client, pawns[1]).unwrap();
    let [nearest, target] = updates(&mut sim, client, pawns);
    assert_ratio(target, nearest, 2.0);
}

#[test]
fn the_lowest_priority_does_not_starve_beside_the_highest() {
    let (mut sim, client) = crowded();
    for pawn in sim.server().iter::<Pawn>().map(|each| each.0).collect::<Vec<_>>() {
        sim.server_mut().set_priority(pawn, f32::MAX).unwrap();
    }
    let meek = sim.spawn(pawn(149.0));
    sim.server_mut().set_priority(meek, f32::MIN_POSITIVE).unwrap();
    let [updates] = count_updates(&mut sim, [(client, meek.id())], 60 * SECOND, churn);
    assert!(updates >= 2, "{updates}");
}

#[test]
fn a_forced_update_goes_first() {
    let (mut sim, client) = crowded();
    let meek = sim.spawn(pawn(149.0));
    sim.server_mut().set_priority(meek, 0.001).unwrap();
    let [updates] = count_updates(&mut sim, [(client, meek.id())], 100, |sim, count| {
        churn(sim, count);
        sim.server_mut().force_update(meek).unwrap();
    });
    assert!(updates > 70, "{updates}");
}

#[test]
fn a_copy_ends_at_once_whatever_its_priority() {
    let (mut sim, client) = crowded();
    let pawns = [(); 2].map(|()| sim.spawn(pawn(149.0)));
    sim.sync();
    pawns.iter().for_each(|&pawn| sim.server_mut().set_priority(pawn, 0.001).unwrap());
    count_updates(&mut sim, [], 5, churn);
    sim.server_mut().despawn(pawns[0]).unwrap();
    sim.server_mut().set_interest_key(pawns[1], 1).unwrap();
    count_updates(&mut sim, [], 10, churn);
    assert_eq!(pawns.map(|pawn| sim.client(client).contains(pawn)), [false, false]);
}

#[test]
fn forced_updates_do_not_starve_the_others() {
    let (mut sim, client) = crowded();
    let crowd: Vec<_> = sim.server().iter::<Pawn>().map(|each| each.0).collect();
    let meek = sim.spawn(pawn(149.0));
    let [updates] = count_updates(&mut sim, [(client, meek.id())], 90 * SECOND, |sim, count| {
        churn(sim, count);
        crowd.iter().for_each(|&pawn| sim.server_mut().force_update(pawn).unwrap());
    });
    assert!(updates >= 2, "{updates}");
}

#[test]
fn after_an_outage_no_object_waits_for_others_to_have_turn_after_turn() {
    #[derive(Replicated, Default)]
    struct Stamped {
        tick: u32,
        noise: [u32; 3],
    }
    // After a long round trip the server is slow to give packets up, and does so one by one.
    for (latency_before, outage_ticks) in [(25, 120), (400, 120), (400, 123), (500, 240)] {
        let mut sim = Simulation::new(Schema::builder().register::<Stamped>().build().unwrap(), 1);
        let player = sim.connect(Link::default().latency_ms(latency_before));
        (0..50).for_each(|_| _ = sim.server_mut().spawn(Stamped::default()).unwrap());
        sim.settle().unwrap();
        // Each object has a turn about every seven ticks.
        sim.server_mut().set_bandwidth(player, 4250).unwrap();
        let (mut rng, returns_at) = (fastrand::Rng::with_seed(1), 90 + outage_ticks);
        for tick in 0..returns_at + 60 {
            if tick == 90 {
                sim.set_link(player, Link::default().latency_ms(25));
                sim.black_out_to(player, outage_ticks * 1000 / 30);
            }
            for (_, object) in sim.server_mut().iter_mut::<Stamped>() {
                *object = Stamped { tick, noise: [(); 3].map(|()| rng.u32(..)) };
            }
            sim.step();
            let oldest = sim.client(player).iter::<Stamped>().map(|(_, it)| it.tick).min().unwrap();
            let wait = tick.saturating_sub(oldest.max(returns_at));
            assert!(wait <= 10, "{wait} ticks, with {latency_before} ms and {outage_ticks} ticks");
        }
    }
}
