//! Smoothing of objects that a client writes.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::Link;
use replicate_runtime::{ClientWrite, Error, Verdict};
use replicate_tests::{Script, delayed, faulty, simulate};

use crate::support::*;

#[derive(Replicated, Default)]
#[rep(authority = "Request")]
struct Kart {
    #[rep(interpolate)]
    x: f32,
    lap: u32,
}

/// A kart whose writer is another client than the viewer.
fn driven(stage: &mut Stage<Kart>) -> ConnectionId {
    let driver = stage.sim.connect(delayed());
    stage.sim.server_mut().set_owner(stage.object, Some(driver)).unwrap();
    stage.sim.sync();
    driver
}

/// Has the driver move the kart on while it writes it, and returns the places that the viewer draws.
fn drive(stage: &mut Stage<Kart>, driver: ConnectionId, ticks: usize) -> Vec<f64> {
    let mut places = Vec::new();
    for _ in 0..ticks {
        let (kart, client) = (stage.object, stage.sim.client_mut(driver));
        if client.has_authority(kart) {
            client.get_mut(kart).unwrap().x += 1.0;
        }
        places.extend(stage.film(1, |_, _| {}, |stage, _| f64::from(stage.sample().x)));
    }
    places
}

#[test]
fn others_see_a_clients_writes_as_even_motion() {
    let mut stage = Stage::new(rough(), Kart::default());
    let driver = driven(&mut stage);
    drive(&mut stage, driver, 90);
    let places = drive(&mut stage, driver, 300);
    assert!(places.is_sorted() && uneven_share(&places) < 0.03, "{}", uneven_share(&places));
}

#[test]
fn the_writer_samples_its_own_values_without_delay() {
    let mut stage = Stage::new(rough(), Kart::default());
    let (kart, driver) = (stage.object, driven(&mut stage));
    stage.viewer = driver;
    stage.client_mut().get_mut(kart).unwrap().lap = 3;
    let places = drive(&mut stage, driver, 20);
    assert!(places.into_iter().step_by(FRAMES_PER_TICK as usize).eq((1..=20).map(f64::from)));
    assert_eq!(stage.sample().lap, 3);
}

#[test]
fn a_writers_samples_do_not_go_back_when_it_hands_the_object_over() {
    for seed in 0..8 {
        let mut stage = Stage::seeded(seed, rough(), Kart::default());
        let (kart, first) = (stage.object, driven(&mut stage));
        let next = std::mem::replace(&mut stage.viewer, first);
        let mut places = drive(&mut stage, first, 60);
        stage.sim.server_mut().set_owner(kart, Some(next)).unwrap();
        places.extend(drive(&mut stage, next, 120));
        assert!(places.is_sorted() && places[240] >= 60.0, "{places:?}");
        assert!(places[places.len() - 1] > 100.0);
        assert!(places.iter().any(|x| x.fract() != 0.0), "it is interpolated again");
    }
}

#[test]
fn a_body_is_forecast_for_others_and_not_for_its_writer() {
    #[derive(Replicated, Default)]
    #[rep(authority = "Player")]
    struct Puck(#[rep(body = "position")] [f32; 3], #[rep(body = "velocity")] [f32; 3]);

    let mut stage = Stage::new(delayed(), Puck::default());
    let (puck, writer) = (stage.object, stage.sim.connect(delayed()));
    stage.sim.server_mut().set_owner(puck, Some(writer)).unwrap();
    stage.sim.server_mut().set_replicates_physics(puck, true).unwrap();
    stage.sim.sync();
    *stage.sim.client_mut(writer).get_mut(puck).unwrap() = Puck([1.0; 3], [2.0, 0.0, 0.0]);
    stage.rest(60);
    assert_eq!(stage.client().forecast(puck).unwrap().position, [2.0, 1.0, 1.0]);
    stage.viewer = writer;
    stage.rest(1);
    assert_eq!((stage.client().forecast(puck), stage.sample().0), (None, [1.0; 3]));
}

#[test]
fn a_client_written_cursor_glides_under_jitter() {
    for (seed, hertz) in [(1, 64), (2, 64), (3, 30), (4, 128)] {
        let mut sim = simulate!(seed seed; Kart);
        sim.set_tick_rate(hertz);
        let [owner, watcher] =
            [(); 2].map(|()| sim.connect(delayed().latency_ms(30).jitter_ms(30)));
        let cursor = sim.spawn(Kart::default());
        sim.server_mut().set_owner(cursor, Some(owner)).unwrap();
        sim.sync();
        let mut drawn = vec![];
        for _ in 0..hertz * 3 + 401 {
            sim.client_mut(owner)[cursor].x += 1.0;
            sim.step();
            let now = sim.now();
            sim.client_mut(watcher).begin_frame(now);
            drawn.push(sim.client(watcher).sample(cursor).unwrap().x);
        }
        let steps = drawn[hertz as usize * 3..].windows(2).map(|pair| pair[1] - pair[0]);
        let uneven: Vec<_> = steps.filter(|step| !(0.7..1.3).contains(step)).collect();
        assert_eq!(uneven, [], "at {hertz} Hz");
    }
}

/// Has the driver edit the kart in each tick, and returns what `read` finds in the viewer's frames.
fn steer<R>(
    stage: &mut Stage<Kart>,
    driver: ConnectionId,
    ticks: u64,
    edit: impl Fn(&mut Kart, u64),
    read: impl Fn(&Stage<Kart>, f64) -> R,
) -> Vec<R> {
    let frames = |tick| {
        edit(&mut stage.sim.client_mut(driver)[stage.object], tick);
        stage.film(1, |_, _| {}, &read)
    };
    (0..ticks).flat_map(frames).collect()
}

#[test]
fn a_writers_rate_sets_the_delay_and_its_rests_do_not() {
    let lag = |hertz, edit: fn(&mut Kart, u64)| {
        let mut stage = Stage::new(delayed(), Kart::default());
        stage.keep_busy(1);
        let driver = driven(&mut stage);
        stage.sim.client_mut(driver).set_update_hz(stage.object, hertz).unwrap();
        drive(&mut stage, driver, 90);
        let lags = steer(&mut stage, driver, 120, edit, |it, tick| tick - it.render_tick());
        let places = drive(&mut stage, driver, 90);
        assert_eq!(uneven_share(&places[60..]), 0.0);
        mean(&lags[400..])
    };
    let moving = lag(None, |it, _| it.x += 1.0);
    assert!((lag(Some(5.0), |it, _| it.x += 1.0) - moving - 5.0).abs() < 0.6);
    assert!(lag(None, |it, tick| it.x += f32::from(tick % 12 == 0)) < moving + 0.1);
    assert!(lag(None, |it, tick| it.lap += u32::from(tick % 12 == 0)) < moving + 0.1);
}

#[test]
fn a_writer_can_teleport_whatever_is_lost_or_held_back() {
    for seed in 0..24 {
        let mut stage = Stage::seeded(seed, faulty(), Kart::default());
        let (kart, driver) = (stage.object, driven(&mut stage));
        stage.sim.set_link(driver, faulty());
        stage.sim.server_mut().set_update_hz(kart, (seed % 3 == 1).then_some(4.0)).unwrap();
        let mut places = drive(&mut stage, driver, 60);
        let client = stage.sim.client_mut(driver);
        if seed % 3 == 2 {
            client.pause(kart).unwrap();
        }
        client[kart].x += 10_000.0;
        client.teleport(kart).unwrap();
        places.extend(drive(&mut stage, driver, 5));
        stage.sim.client_mut(driver).resume(kart).unwrap();
        places.extend(drive(&mut stage, driver, 120));
        assert!(!places.iter().any(|x| (1000.0..10_000.0).contains(x)), "seed {seed}");
        assert!(places.iter().any(|&x| x > 10_000.0 && x.fract() != 0.0), "it is smooth again");
        assert_eq!(stage.client_mut().teleport(kart), Err(Error::NotWriter(kart.id())));
    }
}

#[test]
fn a_write_check_is_told_of_a_teleport() {
    let mut stage = Stage::new(delayed(), Kart::default());
    let (kart, driver) = (stage.object, driven(&mut stage));
    let check =
        |write: ClientWrite<Kart>| if write.teleport { Verdict::Reject } else { Verdict::Accept };
    stage.sim.server_mut().set_write_check::<Kart>(check).unwrap();
    for (x, teleports) in [(1.0, false), (500.0, true)] {
        let client = stage.sim.client_mut(driver);
        client[kart].x = x;
        if teleports {
            client.teleport(kart).unwrap();
        }
        stage.sim.sync();
        assert_eq!(stage.sim.copy(driver, kart).x, 1.0);
    }
}

#[test]
fn a_writer_with_a_false_clock_is_drawn_in_order_and_barely_later() {
    let clocks: [fn(u32) -> Duration; 4] = [
        |frame| TICK * frame,
        |frame| TICK * frame * 9,
        |frame| TICK * frame * 2 / 3,
        |frame| TICK * (frame + frame / 20 * 40),
    ];
    let worst_lags = clocks.map(|clock| {
        let mut sim = simulate!(Kart);
        let (watcher, kart) = (sim.connect(Link::default()), sim.spawn(Kart::default()));
        let mut cheat = Client::new(sim.server().schema().clone());
        let server = sim.server_mut();
        let peer = server.connect().unwrap();
        server.admit(peer).and(server.set_owner(kart, Some(peer))).unwrap();
        let (mut last, mut worst) = (0.0, 0.0_f32);
        for frame in 0..600 {
            if cheat.has_authority(kart) {
                cheat[kart].x = frame as f32;
            }
            let now = sim.now() + TICK;
            cheat.send(clock(frame), |packet| _ = sim.server_mut().receive(now, peer, packet));
            sim.step_with(|to, packet| {
                _ = (to == peer).then(|| cheat.receive(clock(frame), packet))
            });
            sim.client_mut(watcher).begin_frame(now);
            let x = sim.client(watcher).sample(kart).map_or(0.0, |kart| kart.x);
            assert!((last..=frame as f32).contains(&x));
            (last, worst) = (x, if frame > 30 { worst.max(frame as f32 - x) } else { 0.0 });
        }
        worst
    });
    assert!(worst_lags.iter().all(|lag| *lag < worst_lags[0] + 10.0), "{worst_lags:?}");
}

#[test]
fn the_servers_fields_keep_their_own_ticks() {
    #[derive(Replicated, Default)]
    #[rep(authority = "Player")]
    struct Runner(#[rep(interpolate)] f32, #[rep(server, interpolate)] f32, #[rep(server)] u64);

    let mut stage = Stage::new(delayed(), Runner::default());
    let (runner, writer) = (stage.object, stage.sim.connect(delayed().jitter_ms(100)));
    stage.sim.server_mut().set_owner(runner, Some(writer)).unwrap();
    stage.sim.sync();
    for round in 0..120 {
        stage.sim.client_mut(writer)[runner].0 += f32::from(round < 90);
        stage.tick(
            |it, tick| (it.1, it.2) = (tick as f32, tick),
            |stage, _| {
                let (Runner(_, smoothed, stepped), tick) = (stage.sample(), stage.render_tick());
                assert!(
                    round < 30
                        || (f64::from(smoothed) - tick).abs() < 0.01 && stepped == tick as u64
                );
            },
        );
    }
}
