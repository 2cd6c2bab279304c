//! The simulator's clock, links and counters.

use crate::support::*;

/// The values that a copy holds after each of 300 steps, in which the server counts up.
fn trace(seed: u64, link: Link) -> Vec<u32> {
    let mut sim = simulate!(seed seed; Point);
    let object = sim.spawn(point(0, 0));
    let client = join(&mut sim);
    sim.set_link(client, link);
    let step = |x| {
        sim.edit(object).x = x;
        sim.step();
        sim.copy(client, object).x
    };
    (1..=300).map(step).collect()
}

#[test]
fn a_seed_decides_every_fault() {
    assert_eq!(trace(1, faulty()), trace(1, faulty()));
    assert_ne!(trace(1, faulty()), trace(2, faulty()));
}

#[test]
fn a_perfect_link_delivers_within_the_step_and_latency_is_one_way() {
    assert_eq!(trace(1, Link::default())[..3], [1, 2, 3]);
    assert_eq!(trace(1, Link::default().latency_ms(90))[..5], [0, 0, 0, 1, 2]);
}

#[test]
fn loss_and_jitter_hold_back_their_share_of_packets() {
    let on_time = |link| trace(1, link).into_iter().zip(1..).filter(|(x, step)| x == step).count();
    assert!((200..250).contains(&on_time(Link::default().loss(0.25))));
    assert_eq!(on_time(Link::default().jitter_ms(100)), 0);
}

#[test]
fn a_burst_loses_every_packet_for_its_length() {
    let values = trace(1, Link::default().bursts(0.05, 190));
    let jumps: Vec<_> =
        values.windows(2).map(|pair| pair[1] - pair[0]).filter(|&by| by > 1).collect();
    // A burst takes six packets, and another can follow at once.
    assert!(jumps.len() > 5 && jumps.iter().all(|by| by % 6 == 1), "{jumps:?}");
}

/// For five steps after `fault`, the copy's value and whether the client has sent anything.
fn outage(fault: fn(&mut Simulation, ConnectionId)) -> [(u32, bool); 5] {
    let mut sim = simulate!(Point);
    let (object, client) = (sim.spawn(point(0, 0)), sim.connect(Link::default()));
    sim.sync();
    fault(&mut sim, client);
    [1, 2, 3, 4, 5].map(|x| {
        let before = sim.bytes_from(client);
        sim.edit(object).x = x;
        sim.step();
        (sim.copy(client, object).x, sim.bytes_from(client) > before)
    })
}

#[test]
fn an_outage_lasts_for_its_time() {
    let expected = [(0, false), (0, false), (0, false), (4, true), (5, true)];
    assert_eq!(outage(|sim, client| sim.black_out_to(client, 110)), expected);
    assert_eq!(outage(|sim, client| sim.stall_client(client, 110)), expected);
    assert_eq!(outage(|sim, _| sim.stall_server(110)), expected);
}

#[test]
fn a_black_out_is_in_one_direction_and_a_stall_loses_nothing() {
    let mut sim = simulate!(Point);
    let client = sim.connect(Link::default());
    sim.sync();
    sim.black_out_from(client, 1000);
    let first = sim.spawn(point(1, 0));
    sim.steps(SECOND - 1);
    assert!(sim.client(client).contains(first) && !sim.server().is_settled());
    sim.sync();

    sim.stall_client(client, 110);
    let second = sim.spawn(point(2, 0));
    sim.step();
    sim.black_out_to(client, 1000);
    sim.steps(3);
    assert!(sim.client(client).contains(second));

    let tick = sim.server().current_tick();
    sim.stall_server(110);
    sim.steps(4);
    assert_eq!(sim.server().current_tick(), tick + 1);
}

#[test]
fn counters_that_start_near_their_wraps_pass_them_at_once() {
    for seed in 0..4 {
        let mut sim = simulate!(seed seed; Blob);
        sim.start_near_wraps();
        let (first_tick, client) = (sim.server().current_tick(), sim.connect(delayed()));
        let (mut ids, mut packets) = (Vec::new(), Vec::new());
        for round in 0..4 {
            let object = sim.spawn(blob(round, 5000));
            packets.extend((0..SECOND).flat_map(|_| sent(&mut sim, client)));
            assert_eq!(sim.copy(client, object), &blob(round, 5000));
            sim.server_mut().despawn(object).unwrap();
            sim.steps(2 * SECOND);
            ids.push(object.id().to_string());
        }
        assert!(first_tick >> 16 < sim.server().current_tick() >> 16);
        assert!(ids.contains(&format!("0v{}", u32::MAX)) && ids[3].starts_with("1v"), "{ids:?}");
        // The high bytes of the first chunk's packet number, and of the first and last chunks'.
        let chunks: Vec<_> = packets.iter().filter(|packet| packet[0] & 3 == 1).collect();
        assert_eq!([chunks[0][2], chunks[0][6], chunks[chunks.len() - 1][6]], [255, 255, 0]);
    }
}

#[test]
#[should_panic(expected = "a server that is new")]
fn counters_cannot_be_moved_once_the_server_has_run() {
    let mut sim = simulate!(Point);
    sim.step();
    sim.start_near_wraps();
}

#[test]
#[should_panic(expected = "from 0 to 1")]
fn a_chance_above_1_is_refused() {
    _ = Link::default().loss(10.0);
}

#[test]
fn a_step_is_one_tick_at_30_hertz_and_settling_takes_at_least_one() {
    let mut sim = simulate!(Point);
    assert_eq!(sim.settle(), Ok(1));
    sim.steps(29);
    assert_eq!(sim.server().current_tick(), 30);
    assert!(sim.now().abs_diff(Duration::from_secs(1)) < Duration::from_micros(1));
}

#[test]
fn the_byte_count_covers_every_packet_sent_lost_or_not() {
    let mut sim = simulate!(Blob);
    sim.spawn(blob(1, 5000));
    let [client, _] = [(); 2].map(|()| sim.connect(faulty()));
    let packets: Packets = (0..5 * SECOND).flat_map(|_| sent(&mut sim, client)).collect();
    assert_eq!(sim.bytes_to(client), packets.concat().len() as u64);
    assert_eq!(sim.packets_to(client), packets.len() as u64);
}

#[test]
fn settling_fails_on_a_dead_link() {
    let mut sim = simulate!(Point);
    let client = sim.connect(dead());
    assert_eq!(sim.settle(), Err(SettleError::Disconnected(client, DisconnectReason::TimedOut)));
}

#[test]
fn settling_fails_when_traffic_never_stops() {
    #[derive(Replicated, Default)]
    struct Restless(#[rep(notify = "again")] u32);
    impl Restless {
        fn again(&mut self) {
            self.0 += 1;
        }
    }
    let mut sim = simulate!(Restless);
    sim.connect(delayed());
    sim.spawn(Restless(1));
    assert_eq!(sim.settle(), Err(SettleError::StillBusy));
}

#[test]
fn a_doubled_packet_has_two_chances_against_jitter() {
    // Half of all delays are within one step.
    let link = Link::default().jitter_ms(66);
    let next_step =
        |link| trace(1, link).into_iter().zip(0..).filter(|(x, last)| x == last).count();
    assert!((125..175).contains(&next_step(link)));
    assert!((200..250).contains(&next_step(link.duplicate(1.0))));
}

#[test]
fn a_link_has_its_faults_toward_the_server_too() {
    let steps_until_heard = |link| {
        let (mut sim, client, _) = watch(point(0, 0));
        sim.set_link(client, link);
        sim.client_mut(client).disconnect();
        (1..=SECOND).find(|_| {
            sim.step();
            !sim.server().is_connected(client)
        })
    };
    let links = [Link::default(), Link::default().latency_ms(490), dead()];
    assert_eq!(links.map(steps_until_heard), [Some(2), Some(16), None]);
}
