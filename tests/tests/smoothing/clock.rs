use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::Link;
use replicate_tests::{Script, dead, delayed, simulate};

use crate::support::*;

fn error(stage: &Stage<Mover>, tick: f64) -> f64 {
    stage.client().server_clock().unwrap().tick() - tick
}

#[test]
fn the_clock_finds_the_tick_and_its_length_at_any_rate() {
    for hertz in [10, 30, 60, 128] {
        let mut sim = simulate!(Mover);
        sim.set_tick_rate(hertz);
        let (viewer, mover) = (sim.connect(delayed().latency_ms(110)), sim.spawn(Mover::default()));
        sim.sync();
        sim.set_link(viewer, rough().latency_ms(110));
        for _ in 0..10 * hertz {
            sim.edit(mover).x += 1.0;
            sim.step();
            let now = sim.now();
            sim.client_mut(viewer).begin_frame(now);
        }
        let clock = sim.client(viewer).server_clock().unwrap();
        let rate = 1.0 / clock.tick_length().as_secs_f64();
        assert!((rate / f64::from(hertz) - 1.0).abs() < 0.01, "{rate} for {hertz}");
        let ticks = clock.tick() - sim.server().current_tick() as f64;
        assert!(ticks.abs() < 1.0 + 0.015 * f64::from(hertz), "{ticks} at {hertz}");
    }
}

#[test]
fn the_clock_follows_a_drifting_server() {
    let mut stage = Stage::new(rough(), Mover::default());
    stage.set_tick_rate(100);
    stage.run(1500, walk);
    for hertz in [101, 102, 101, 100, 99, 98, 99] {
        stage.set_tick_rate(hertz);
        let frames = stage.film(500, walk, |stage, tick| (error(stage, tick), stage.sample().x));
        let (errors, places): (Vec<_>, Vec<_>) =
            frames.into_iter().map(|(error, x)| (error, f64::from(x))).unzip();
        // A clock that kept its first rate would be 20 ticks off.
        assert!(largest(errors.clone()) < 3.0, "{} at {hertz}", largest(errors));
        assert!(uneven_share(&places) < 0.02, "{} at {hertz}", uneven_share(&places));
    }
}

#[test]
fn keep_alives_hold_the_clock_of_an_idle_world() {
    let mut stage = Stage::new(delayed(), Mover::default());
    stage.set_tick_rate(31);
    stage.rest(600);
    assert!(largest(stage.film(600, |_, _| {}, error)) < 1.0);
}

#[test]
fn the_clock_recovers_from_a_stall_and_samples_never_go_back() {
    let mut stage = Stage::new(delayed(), Mover::default());
    stage.run(150, walk);
    stage.set_tick_rate(1);
    stage.tick(walk, |_, _| {});
    let before = stage.render_tick();
    stage.sim.step();
    stage.set_tick_rate(30);
    let mut ticks = vec![before];
    ticks.extend(stage.film(90, walk, |stage, _| stage.render_tick()));
    assert!(ticks.is_sorted());
    assert!(largest(stage.film(30, walk, error)) < 1.0);
    assert_eq!(uneven_share(&stage.film(30, walk, |stage, _| stage.sample().x.into())), 0.0);
}

#[test]
fn the_clock_runs_on_through_an_outage() {
    let mut stage = Stage::new(delayed(), Mover::default());
    stage.run(150, walk);
    stage.sim.set_link(stage.viewer, dead());
    assert!(largest(stage.film(90, walk, error)) < 1.0);
    stage.sim.set_link(stage.viewer, delayed());
    stage.run(60, walk);
    assert!(largest(stage.film(30, walk, |stage, tick| tick - f64::from(stage.sample().x))) < 5.0);
}

#[test]
fn the_clock_follows_a_round_trip_that_changes() {
    let mut stage = Stage::new(delayed(), Mover::default());
    for latency in [400, 20] {
        stage.sim.set_link(stage.viewer, delayed().latency_ms(latency).loss(0.1));
        stage.run(600, walk);
        let worst = largest(stage.film(30, walk, error));
        assert!(worst < 1.1, "{worst} at {latency} ms");
    }
}

#[test]
fn only_a_client_that_begins_frames_and_has_been_admitted_probes_the_round_trip() {
    let bytes = |admits: bool, draws: bool| {
        let mut sim = simulate!(Mover);
        sim.spawn(Mover::default());
        let client = Client::new(sim.server().schema().clone());
        let viewer = sim.connect_client(client, delayed());
        if admits {
            sim.server_mut().admit(viewer).unwrap();
        }
        for _ in 0..300 {
            sim.step();
            let now = sim.now();
            if draws {
                sim.client_mut(viewer).begin_frame(now);
            }
        }
        sim.bytes_to(viewer) + sim.bytes_from(viewer)
    };
    assert_eq!(bytes(false, true), bytes(false, false));
    let in_ten_seconds = bytes(true, true) - bytes(true, false);
    assert!((1..400).contains(&in_ten_seconds), "{in_ten_seconds}");
}

#[test]
fn a_transport_can_give_the_round_trip() {
    let mut stage = Stage::new(delayed().latency_ms(300), Mover::default());
    stage.client_mut().set_round_trip(Duration::ZERO).unwrap();
    stage.run(400, walk);
    assert!(mean(&stage.film(10, walk, error)) < -5.0);
    stage.client_mut().set_round_trip(Duration::from_millis(600)).unwrap();
    assert!(largest(stage.film(10, walk, error)) < 1.1);
    assert!(stage.client_mut().set_round_trip(Duration::MAX).is_err());
}

#[test]
fn a_new_connection_starts_a_new_clock() {
    let mut stage = Stage::new(Link::default(), Mover::default());
    assert!(stage.client().server_clock().is_none());
    stage.run(30, walk);
    stage.viewer = stage.sim.reconnect(stage.viewer, delayed());
    assert!(stage.client().server_clock().is_none());
    assert!(stage.client().sample(stage.object).is_none());
    stage.run(60, walk);
    assert!(largest(stage.film(10, walk, error)) < 1.0);
}

#[test]
fn a_match_timer_survives_a_server_hitch() {
    for hitch in [60, 200, 2000] {
        let mut stage = Stage::new(delayed().latency_ms(65), Mover::default());
        stage.run(400, walk);
        let timer_errors = |stage: &Stage<Mover>, _| {
            let (clock, tick) =
                (stage.client().server_clock().unwrap(), stage.sim.server().current_tick());
            let shown = (18_000.0 - clock.tick()) * clock.tick_length().as_secs_f64();
            assert!(clock.tick_length().abs_diff(TICK) < Duration::from_micros(1));
            shown - (18_000 - tick) as f64 / 30.0
        };
        stage.sim.stall_server(hitch);
        let worst = largest(stage.film(450, walk, timer_errors));
        assert!(worst < 0.3 + f64::from(hitch) / 1000.0, "a ten-minute timer was {worst} s off");
    }
}

#[test]
fn the_servers_time_is_known_at_once_and_runs_on_through_a_hitch() {
    for round_trip in [None, Some(Duration::from_millis(130))] {
        let mut stage = Stage::new(rough(), Mover::default());
        round_trip.into_iter().for_each(|trip| stage.client_mut().set_round_trip(trip).unwrap());
        let time = |stage: &Stage<Mover>, tick: f64| {
            let truth = (stage.sim.now() + TICK.mul_f64(tick.fract())).as_secs_f64();
            let time = stage.client().server_clock().unwrap().time().as_secs_f64();
            assert!((time - truth).abs() < 0.05, "{time} at {truth}");
            time
        };
        let mut times = stage.film(300, walk, time);
        stage.sim.stall_server(700);
        times.extend(stage.film(600, walk, time));
        assert!(times.is_sorted());
    }
}

#[test]
fn the_servers_time_is_on_its_own_clock_even_if_that_stands_still() {
    let schema = Schema::builder().register::<Mover>().build().unwrap();
    let (mut server, mut client) = (Server::new(schema.clone()), Client::new(schema));
    let peer = server.connect().unwrap();
    server.admit(peer).unwrap();
    server.spawn(Mover::default()).unwrap();
    for frame in 0..600 {
        let on_server = Duration::from_secs(1_800_000_000) + TICK * frame;
        let on_client = TICK * (frame + if frame < 300 { 0 } else { 45 });
        client.send(on_client, |packet| _ = server.receive(on_server, peer, packet));
        server.tick(on_server, |_, packet| _ = client.receive(on_client, packet));
        client.begin_frame(on_client);
        if !(300..335).contains(&frame) {
            assert!(client.server_clock().unwrap().time().abs_diff(on_server) < TICK, "{frame}");
        }
    }
}
