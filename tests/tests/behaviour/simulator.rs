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
