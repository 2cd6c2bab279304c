//! Games that stop for a while.

use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

/// A client whose transport lets either game stop for five minutes.
fn vouched_for(sim: &mut Simulation, link: Link) -> ConnectionId {
    let id = sim.connect(link);
    sim.server_mut().allow_pause(id, 5 * MINUTE).unwrap();
    sim.client_mut(id).allow_pause(5 * MINUTE).unwrap();
    id
}

/// Replaces an object and a life of a pooled one in each step.
fn churn(sim: &mut Simulation, steps: usize) {
    let mut last = (sim.spawn(point(0, 0)), sim.server_mut().acquire(point(0, 0)).unwrap());
    for _ in 0..steps {
        sim.step();
        sim.server_mut().despawn(last.0).unwrap();
        sim.server_mut().release(last.1).unwrap();
        last = (sim.spawn(point(1, 2)), sim.server_mut().acquire(point(3, 4)).unwrap());
    }
}

#[track_caller]
fn assert_catches_up(sim: &mut Simulation, client: ConnectionId) {
    sim.sync();
    assert_eq!(departures(sim.server_mut()), []);
    assert!(sim.client(client).is_connected());
    assert_eq!(sim.client(client).iter::<Point>().count(), sim.server().iter::<Point>().count());
    for (handle, value) in sim.server().iter::<Point>() {
        assert_eq!(sim.copy(client, handle), value);
    }
}

#[test]
fn a_pause_of_both_sides_is_not_the_peers_silence_at_any_point_of_a_join() {
    for steps in 0..40 {
        let mut sim = simulate!(seed steps as u64; Point);
        let client = sim.connect(faulty());
        churn(&mut sim, steps);
        sim.stall_server(100_000);
        sim.stall_client(client, 100_000);
        sim.steps(100 * SECOND);
        churn(&mut sim, 10);
        assert_catches_up(&mut sim, client);
    }
}

#[test]
fn a_pause_does_not_count_towards_a_despawn_that_waits() {
    let (mut sim, client, object) = watch(point(1, 1));
    sim.black_out_to(client, 2000);
    sim.server_mut().despawn(object).unwrap();
    sim.steps(2 * SECOND);
    sim.stall_server(700_000);
    sim.stall_client(client, 700_000);
    sim.steps(700 * SECOND);
    assert_catches_up(&mut sim, client);
}

#[test]
fn the_silence_before_and_after_a_pause_still_adds_up() {
    let (mut sim, client, _) = watch(point(1, 1));
    sim.set_link(client, dead());
    sim.steps(10 * SECOND);
    sim.stall_server(60_000);
    sim.stall_client(client, 60_000);
    sim.steps(68 * SECOND);
    assert!(sim.server().is_connected(client) && sim.client(client).is_connected());
    sim.steps(3 * SECOND);
    assert_eq!(departures(sim.server_mut()), [(client, DisconnectReason::TimedOut)]);
    assert_eq!(sim.client(client).disconnect_reason(), Some(&DisconnectReason::TimedOut));
}

#[test]
fn a_dead_peer_is_noticed_after_20_seconds_at_any_tick_rate() {
    for hertz in [1, 5, 1000] {
        let (mut sim, client, _) = watch(point(1, 1));
        sim.set_tick_rate(hertz);
        sim.steps(3 * hertz as usize);
        sim.set_link(client, dead());
        sim.steps(17 * hertz as usize);
        assert!(sim.server().is_connected(client) && sim.client(client).is_connected());
        sim.steps(5 * hertz as usize);
        assert!(!sim.server().is_connected(client) && !sim.client(client).is_connected());
    }
}

#[test]
fn a_pause_of_the_server_does_not_lengthen_the_round_trip() {
    let mut sim = simulate!(Point);
    let client = vouched_for(&mut sim, delayed());
    churn(&mut sim, SECOND);
    sim.stall_server(60_000);
    sim.steps(61 * SECOND);
    let round_trip = sim.server().round_trip(client).unwrap();
    assert!(round_trip < Duration::from_millis(250), "{round_trip:?}");
    assert_catches_up(&mut sim, client);
}

#[test]
fn a_client_that_may_pause_catches_up_at_any_tick_rate_and_from_any_point_of_its_join() {
    for (hertz, steps_before) in [(30, 0), (30, 60), (400, 25), (400, 400), (1000, 1000)] {
        let mut sim = simulate!(Point);
        sim.set_tick_rate(hertz);
        let client = vouched_for(&mut sim, delayed());
        churn(&mut sim, steps_before);
        // Its queue drops all but the newest packets.
        sim.black_out_to(client, 69_000);
        sim.stall_client(client, 70_000);
        churn(&mut sim, 70 * hertz as usize);
        assert_catches_up(&mut sim, client);
    }
}

#[test]
fn an_outage_of_more_ticks_than_a_header_spans_is_survived() {
    let (mut sim, client, object) = watch(point(0, 0));
    sim.set_tick_rate(4000);
    sim.set_link(client, dead());
    sim.steps(70_000);
    sim.edit(object).x = 7;
    sim.set_link(client, delayed());
    assert_catches_up(&mut sim, client);
}

#[test]
fn a_game_that_hangs_is_dropped_once_its_pause_is_too_long() {
    for server_hangs in [false, true] {
        let mut sim = simulate!(Point);
        let client = vouched_for(&mut sim, delayed());
        sim.sync();
        match server_hangs {
            true => sim.stall_server(u32::MAX),
            false => sim.stall_client(client, u32::MAX),
        }
        let is_open = |sim: &Simulation| {
            sim.server().is_connected(client) && sim.client(client).is_connected()
        };
        sim.steps(298 * SECOND);
        assert!(is_open(&sim));
        sim.steps(3 * SECOND);
        assert!(!is_open(&sim));
    }
}

#[test]
fn a_connection_without_a_time_out_ends_when_its_keep_alives_run_out() {
    let (mut sim, client, _) = watch(point(0, 0));
    sim.server_mut().waive_timeout(client).unwrap();
    sim.set_link(client, dead());
    sim.set_tick_rate(1);
    sim.steps(4000);
    assert!(sim.server().is_connected(client));
    sim.steps(100);
    assert_eq!(departures(sim.server_mut()), [(client, DisconnectReason::TimedOut)]);
}

#[test]
fn too_long_a_pause_is_refused() {
    let (mut sim, client, _) = watch(point(0, 0));
    let is_refused = |outcome| matches!(outcome, Err(Error::OutOfRange { .. }));
    assert!(is_refused(sim.server_mut().allow_pause(client, 31 * MINUTE)));
    assert!(is_refused(sim.client_mut(client).allow_pause(31 * MINUTE)));
}
