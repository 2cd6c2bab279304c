//! Loss, size, cost and budgets.

use crate::support::*;

#[test]
fn an_unreliable_call_runs_at_most_once_and_is_not_resent() {
    let Game { mut sim, alice, pawn, .. } = Game::new(faulty().duplicate(0.5), 1);
    for number in 0..300 {
        sim.client_mut(alice).call(pawn, Aim(number)).unwrap();
        sim.server_mut().call(pawn, Spark(number)).unwrap();
        sim.step();
    }
    sim.steps(30);
    for mut numbers in [sim.server().get(pawn).unwrap().numbers(), sim.copy(alice, pawn).numbers()]
    {
        numbers.sort_unstable();
        assert!(numbers.is_sorted_by(|a, b| a < b));
        assert!((200..295).contains(&numbers.len()), "{}", numbers.len());
    }
}

#[test]
fn reliable_calls_larger_than_a_packet_arrive_whole_under_loss() {
    for (seed, len) in (0..).zip([0, 187, 188, 189, 190, 1200, 24_000, 300_000]) {
        let config = ServerConfig::default().packet_size(256);
        let Game { mut sim, alice, .. } = Game::with(config, faulty(), seed);
        sim.client_mut(alice).set_packet_size(256).unwrap();
        sim.client_mut(alice).send_message(Upload(noise(len, 1))).unwrap();
        sim.server_mut().send_message(alice, Download(noise(len, 2))).unwrap();
        sim.step_with(|_, packet| assert!(packet.len() <= 256));
        sim.sync();
        assert_eq!(served(&mut sim), [(alice, Upload(noise(len, 1)))]);
        assert_eq!(received::<Download>(&mut sim, alice), [Download(noise(len, 2))]);
    }
}

#[test]
fn unreliable_calls_larger_than_a_packet_arrive_whole_or_not_at_all() {
    let Game { mut sim, alice, .. } = Game::new(faulty(), 1);
    for seed in 0..60 {
        sim.client_mut(alice).send_message(Voice(noise(2500, seed))).unwrap();
        sim.server_mut().send_message(alice, Music(noise(2500, seed))).unwrap();
        sim.step();
    }
    sim.steps(30);
    let voices: Vec<_> = served::<Voice>(&mut sim).into_iter().map(|each| each.1.0).collect();
    let tunes: Vec<_> = received::<Music>(&mut sim, alice).into_iter().map(|each| each.0).collect();
    for arrived in [voices, tunes] {
        assert!((10..55).contains(&arrived.len()), "{}", arrived.len());
        let whole = (0..60).filter(|&seed| arrived.contains(&noise(2500, seed)));
        assert_eq!(whole.count(), arrived.len());
    }
    let refused = sim.server_mut().send_message(alice, Music(vec![0; 200_000]));
    assert!(matches!(refused, Err(Error::CallTooLarge { rpc: "Music", max_len: 196_608, .. })));
}

#[test]
fn a_clients_packets_keep_to_their_size() {
    for size in [256, 700, 1024] {
        let Game { mut sim, alice, .. } = Game::new(delayed(), 1);
        let (now, mut sizes) = (sim.now(), Vec::new());
        let client = sim.client_mut(alice);
        client.set_packet_size(size).unwrap();
        client.send_message(Upload(noise(10_000, 1))).unwrap();
        client.send(now, |packet| sizes.push(packet.len()));
        assert!((size - 220..=size).contains(sizes.iter().max().unwrap()), "{sizes:?}");
        assert!(matches!(client.set_packet_size(255), Err(Error::OutOfRange { .. })));
    }
}

#[test]
fn nothing_is_resent_on_a_sound_link_and_traffic_then_stops() {
    let Game { mut sim, alice, .. } = Game::new(delayed(), 1);
    let before = sim.bytes_to(alice);
    for seed in 0..100 {
        sim.server_mut().send_message(alice, Download(noise(1000, seed))).unwrap();
        sim.step();
    }
    sim.sync();
    assert!(sim.bytes_to(alice) - before < 104_000, "{}", sim.bytes_to(alice) - before);
    sim.steps(5);
    let before = (sim.bytes_to(alice), sim.bytes_from(alice));
    sim.steps(90);
    assert!(sim.bytes_to(alice) - before.0 <= 3 * 6 && sim.bytes_from(alice) - before.1 <= 6 * 9);
}

#[test]
fn a_ticks_calls_share_their_framing() {
    let Game { mut sim, bob, pawn, .. } = Game::new(delayed(), 1);
    let before = sim.bytes_to(bob);
    sim.edit(pawn).health = 1;
    (0..500).for_each(|_| sim.server_mut().call(pawn, Shout(1)).unwrap());
    sim.sync();
    assert_eq!(sim.copy(bob, pawn).heard, [(1, 1); 500]);
    assert!(sim.bytes_to(bob) - before < 500 * 7, "{}", sim.bytes_to(bob) - before);
}

#[test]
fn each_client_gets_its_own_part_of_a_ticks_calls_after_their_state() {
    for seed in 0..5 {
        let Game { mut sim, alice, bob, .. } = Game::new(faulty(), seed);
        let pawns: Vec<_> = (0..150).map(|_| sim.spawn(Pawn::default())).collect();
        sim.server_mut().subscribe(alice, 9).unwrap();
        pawns.iter().step_by(3).for_each(|&pawn| hide(&mut sim, pawn, true));
        sim.sync();
        let (mut random, mut made) = (fastrand::Rng::with_seed(seed), vec![Vec::new(); 150]);
        for number in 1..=1500 {
            let index = random.usize(..150);
            if random.bool() {
                sim.edit(pawns[index]).health = number;
            }
            sim.server_mut().call(pawns[index], Shout(number)).unwrap();
            made[index].push((number, sim.server()[pawns[index]].health));
            sim.steps(usize::from(number % 100 == 0));
        }
        sim.sync();
        for (index, (&pawn, made)) in pawns.iter().zip(&made).enumerate() {
            assert_eq!(sim.client(bob).contains(pawn), index % 3 != 0);
            for copy in [alice, bob].iter().filter_map(|&client| sim.client(client).get(pawn)) {
                assert!(copy.numbers().iter().eq(made.iter().map(|(number, _)| number)));
                assert!(copy.heard.iter().zip(made).all(|(heard, made)| heard.1 >= made.1));
            }
        }
        assert!(received::<Shout>(&mut sim, bob).is_empty());
    }
}

#[test]
fn a_tick_without_calls_allocates_and_sends_only_what_it_would_have() {
    let run = |calls: bool| {
        let Game { mut sim, alice, pawn, .. } = Game::new(Link::default(), 1);
        if calls {
            sim.server_mut().call(pawn, Shout(1)).unwrap();
            sim.client_mut(alice).call(pawn, Fire(1)).unwrap();
        }
        let mut before = 0;
        for health in 0..200 {
            before = if health == 100 { sim.bytes_to(alice) } else { before };
            sim.edit(pawn).health = health;
            sim.step();
        }
        sim.edit(pawn).health = 0;
        let now = sim.now();
        let tick = allocation_counter::measure(|| sim.server_mut().tick(now, |_, _| {}));
        (tick.count_total, sim.bytes_to(alice) - before)
    };
    assert_eq!(run(true), run(false));
}

/// Changes many objects and calls as fast as the queue allows, for twenty seconds. Returns how
/// many updates and calls arrived, and the most bytes of any second.
fn compete(config: ServerConfig, budget: Option<u32>, skin: usize, call: usize) -> [usize; 3] {
    let Game { mut sim, alice, .. } = Game::with(config.call_queue_bytes(20_000), delayed(), 1);
    let pawns: Vec<_> = (0..20).map(|_| sim.spawn(Pawn::default())).collect();
    sim.sync();
    budget.into_iter().for_each(|bytes| sim.server_mut().set_bandwidth(alice, bytes).unwrap());
    let (mut updates, mut calls, mut totals) = (0, 0, vec![sim.bytes_to(alice)]);
    for tick in 0..600 {
        pawns.iter().for_each(|&pawn| sim.edit(pawn).skin = noise(skin, tick));
        while sim.server_mut().send_message(alice, Download(vec![1; call])).is_ok() {}
        sim.step();
        totals.push(sim.bytes_to(alice));
        for event in story(&mut sim, alice) {
            updates += usize::from(event == "changed");
            calls += usize::from(event == "Download");
        }
    }
    [updates, calls, totals.windows(31).map(|each| each[30] - each[0]).max().unwrap() as usize]
}

#[test]
fn calls_count_against_a_budget_and_neither_they_nor_the_state_starve() {
    for (budget, skin, call) in
        [(600, 10, 180), (600, 200, 5), (5000, 900, 5), (5000, 20, 3000), (20_000, 5000, 100)]
    {
        let [updates, calls, most] = compete(ServerConfig::default(), Some(budget), skin, call);
        let (fair, case) = (budget as usize * 20 / 8, (budget, skin, call, updates, calls));
        assert!(most <= budget as usize, "{most} in {case:?}");
        assert!(updates * (skin + 4) > fair && calls * (call + 4) > fair, "{case:?}");
    }
}

#[test]
fn neither_starves_when_packets_are_few() {
    for (packets, skin) in [(1, 500), (2, 500), (1, 3000), (3, 3000)] {
        let config = ServerConfig::default().packets_per_tick(packets);
        let [updates, calls, most] = compete(config, None, skin, 500);
        assert!(updates > 30 && calls > 300, "{updates} and {calls} with {packets}, {skin}");
        assert!(most <= 30 * packets * 1200);
    }
}

#[test]
fn unreliable_calls_that_a_budget_has_no_room_for_are_dropped_and_counted() {
    let Game { mut sim, alice, .. } = Game::new(delayed(), 1);
    sim.server_mut().set_bandwidth(alice, 300).unwrap();
    (0..500).for_each(|number| sim.server_mut().send_message(alice, Ping(number)).unwrap());
    assert!(sim.settle().unwrap() < 60);
    sim.steps(5);
    let arrived = received::<Ping>(&mut sim, alice).len() as u64;
    assert!((1..100).contains(&arrived), "{arrived}");
    assert_eq!(sim.server().dropped_calls().no_room, 500 - arrived);
}
