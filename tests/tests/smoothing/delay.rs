use std::time::Duration;

use replicate_runtime::CopyMode;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::Link;
use replicate_runtime::smooth::Smoothing;
use replicate_tests::{delayed, faulty};

use crate::support::*;

fn lag(stage: &mut Stage<Mover>) -> f64 {
    mean(&stage.film(60, walk, |stage, tick| tick - stage.render_tick()))
}

fn places(stage: &mut Stage<Mover>, ticks: usize) -> Vec<f64> {
    stage.film(ticks, walk, |stage, _| stage.sample().x.into())
}

#[test]
fn a_sample_is_the_path_at_its_render_tick() {
    let mut stage = Stage::new(delayed(), Mover::default());
    let curve = |tick: f64| (tick / 10.0).sin();
    let follow = |mover: &mut Mover, tick| mover.x = curve(tick as f64) as f32;
    stage.run(30, follow);
    let error = |stage: &Stage<Mover>, _| f64::from(stage.sample().x) - curve(stage.render_tick());
    assert!(largest(stage.film(100, follow, error)) < 0.002);
}

#[test]
fn motion_is_even_under_latency_jitter_and_loss() {
    for seed in 0..8 {
        for (link, allowed) in [(Link::default(), 0.0), (rough(), 0.02), (faulty(), 0.03)] {
            let mut stage = Stage::seeded(seed, link, Mover::default());
            stage.run(90, walk);
            let smooth = places(&mut stage, 600);
            assert!(smooth.is_sorted(), "seed {seed}");
            assert!(uneven_share(&smooth) <= allowed, "{} on {link:?}", uneven_share(&smooth));
            let raw = stage.film(60, walk, |it, _| it.client().get(it.object).unwrap().x.into());
            assert!(uneven_share(&raw) > 0.9);
        }
    }
}

#[test]
fn the_delay_grows_with_jitter_and_shrinks_after_it() {
    let mut stage = Stage::new(delayed(), Mover::default());
    stage.run(90, walk);
    let calm = lag(&mut stage);
    assert!((3.0..3.6).contains(&calm), "two ticks of latency, one to the next update: {calm}");
    stage.sim.set_link(stage.viewer, delayed().jitter_ms(200));
    stage.run(150, walk);
    let stormy = lag(&mut stage);
    assert!((calm + 4.0..calm + 9.0).contains(&stormy), "{stormy}");
    assert!(stage.client().server_clock().unwrap().jitter() > Duration::from_millis(130));
    stage.sim.set_link(stage.viewer, delayed());
    assert!(uneven_share(&places(&mut stage, 450)) < 0.01);
    assert!((lag(&mut stage) - calm).abs() < 0.3);
}

#[test]
fn the_delay_follows_an_objects_update_rate() {
    let mut stage = Stage::new(delayed(), Mover::default());
    stage.run(60, walk);
    let quick = lag(&mut stage);
    for (hertz, gap) in [(10.0, 3.0), (3.0, 10.0), (30.0, 1.0)] {
        stage.sim.server_mut().set_update_hz(stage.object, Some(hertz)).unwrap();
        stage.run(450, walk);
        let extra = lag(&mut stage) - quick;
        assert!((extra - (gap - 1.0)).abs() < 0.5, "{extra} at {hertz} Hz");
        assert_eq!(uneven_share(&places(&mut stage, 90)), 0.0);
    }
}

#[test]
fn the_delay_holds_steady_under_steady_loss() {
    let mut stage = Stage::new(delayed().loss(0.07), Mover::default());
    stage.run(300, walk);
    let lags = stage.film(1500, walk, |stage, tick| tick - stage.render_tick());
    let usual = lags.iter().filter(|lag| (4.0..4.6).contains(*lag)).count();
    assert!(usual > lags.len() * 3 / 4, "{usual} of {}", lags.len());
}

#[test]
fn a_declared_rate_needs_no_learning() {
    #[derive(Replicated, Default)]
    #[rep(update_hz = 1.5)]
    struct Cloud(#[rep(interpolate)] f32);

    let mut stage = Stage::new(delayed(), Cloud(0.0));
    let drift = |cloud: &mut Cloud, tick| cloud.0 = tick as f32;
    stage.run(50, drift);
    assert_eq!(uneven_share(&stage.film(90, drift, |stage, _| stage.sample().0.into())), 0.0);
}

#[test]
fn the_settings_add_to_the_delay_and_bound_it() {
    let lag_with = |smoothing| {
        let mut stage = Stage::new(delayed(), Mover::default());
        stage.client_mut().set_smoothing(smoothing).unwrap();
        stage.run(120, walk);
        lag(&mut stage)
    };
    let padded = Smoothing::default().margin(6 * TICK);
    assert!((lag_with(padded) - 9.0).abs() < 0.2);
    assert!((lag_with(padded.max_delay(3 * TICK)) - 5.0).abs() < 0.2);
    let beyond_history = Smoothing::default().margin(90 * TICK).max_delay(90 * TICK);
    assert!((lag_with(beyond_history) - 34.0).abs() < 0.2);

    let mut stage = Stage::new(delayed(), Mover::default());
    let refused = stage.client_mut().set_smoothing(Smoothing::default().margin(Duration::MAX));
    assert!(refused.unwrap_err().to_string().contains("`margin`"));
}

#[test]
fn a_sample_comes_to_rest_on_the_last_value() {
    let mut stage = Stage::new(faulty(), Mover::default());
    stage.run(60, walk);
    let last = stage.sim.server().get(stage.object).unwrap().x;
    let tail = stage.film(150, |_, _| {}, |stage, _| stage.sample().x);
    assert!(tail.is_sorted());
    assert_eq!(tail.last(), Some(&last));
}

/// How many ticks behind a mover is drawn after it has done `pause` for four seconds.
fn lag_after(mut stage: Stage<Mover>, pause: impl Fn(&mut Mover, u64)) -> f64 {
    stage.run(300, |it, _| it.x += 0.25);
    stage.run(120, pause);
    mean(&stage.film(20, |it, _| it.x += 0.25, |stage, tick| tick - stage.render_tick()))
}

/// A rest, healing at rest, single steps and short dashes.
const PAUSES: [fn(&mut Mover, u64); 5] = [
    |_, _| {},
    |it, tick| it.lap += u32::from(tick % 15 == 0),
    |it, tick| it.x += f32::from(tick % 15 == 0),
    |it, tick| it.x += f32::from(tick % 4 == 0),
    |it, tick| it.x += f32::from(tick % 8 < 3),
];

#[test]
fn neither_rests_nor_other_fields_raise_the_delay() {
    for link in [delayed(), delayed().loss(0.05)] {
        let lag = |pause: fn(&mut Mover, u64)| {
            let mut stage = Stage::new(link, Mover::default());
            stage.keep_busy(1);
            lag_after(stage, pause)
        };
        let moving = lag(|it, _| it.x += 0.25);
        for pause in PAUSES {
            assert!((lag(pause) - moving).abs() < 0.2, "{} against {moving}", lag(pause));
        }
    }
}

/// A stage whose connection has room for a fraction of what changes.
fn crowded() -> Stage<Mover> {
    let mut stage = Stage::new(delayed(), Mover::default());
    stage.keep_busy(100);
    stage.sim.server_mut().set_bandwidth(stage.viewer, 3000).unwrap();
    stage
}

#[test]
fn the_delay_covers_the_wait_for_a_budget() {
    let mut stage = crowded();
    stage.run(300, walk);
    assert!(lag(&mut stage) > 5.0);
    assert!(uneven_share(&places(&mut stage, 300)) < 0.02);
}

#[test]
fn under_a_budget_rests_do_not_count_as_waits() {
    let lag = |pause: fn(&mut Mover, u64)| {
        let mut stage = crowded();
        stage.sim.server_mut().set_priority(stage.object, 1000.0).unwrap();
        lag_after(stage, pause)
    };
    let moving = lag(|it, _| it.x += 0.25);
    assert!(moving < 4.0, "{moving}");
    for pause in &PAUSES[..3] {
        assert!(lag(*pause) < moving + 0.2, "{} against {moving}", lag(*pause));
    }
}

#[test]
fn manual_copies_set_an_objects_rate() {
    let mut stage = Stage::new(delayed(), Mover::default());
    stage.sim.server_mut().set_copy_mode(stage.object, CopyMode::Manual).unwrap();
    let mut drawn = Vec::new();
    for _ in 0..60 {
        stage.sim.server_mut().request_copy(stage.object).unwrap();
        drawn.extend(places(&mut stage, 4));
    }
    assert_eq!(uneven_share(&drawn[400..]), 0.0);
}

#[test]
fn a_subobject_and_a_late_joiner_know_a_rate_that_was_set() {
    let mut stage = Stage::new(delayed(), Mover::default());
    let server = stage.sim.server_mut();
    server.set_update_hz(stage.object, Some(5.0)).unwrap();
    stage.object = server.add_subobject(stage.object, Mover::default()).unwrap();
    stage.viewer = stage.sim.connect(delayed());
    stage.run(120, walk);
    assert_eq!(uneven_share(&places(&mut stage, 90)), 0.0);
}

#[test]
fn a_rate_with_gaps_longer_than_the_servers_history_is_smooth() {
    let mut stage = Stage::new(delayed(), Mover::default());
    stage.set_tick_rate(128);
    stage.keep_busy(1);
    stage.sim.server_mut().set_update_hz(stage.object, Some(2.0)).unwrap();
    stage.run(2000, walk);
    assert_eq!(uneven_share(&places(&mut stage, 400)), 0.0);
}

#[test]
fn copies_of_a_type_share_a_render_tick_while_nothing_sets_them_apart() {
    let mut stage = Stage::new(rough(), Mover::default());
    stage.run(60, walk);
    let resting = stage.sim.server_mut().spawn(Mover::default()).unwrap();
    let behind = |stage: &Stage<Mover>, _| {
        stage.client().render_tick(resting).unwrap() - stage.render_tick()
    };
    stage.run(30, walk);
    assert_eq!(largest(stage.film(60, walk, behind)), 0.0);

    stage.sim.server_mut().set_update_hz(stage.object, Some(5.0)).unwrap();
    stage.run(90, walk);
    assert!(stage.film(30, walk, behind).iter().all(|&ticks| ticks > 4.0));

    stage.sim.server_mut().set_update_hz(stage.object, None).unwrap();
    assert!(stage.film(900, walk, |stage, _| stage.render_tick()).is_sorted());
    assert!(largest(stage.film(60, walk, behind)) < 1e-6);
}
