use std::time::Duration;

use glam::{Quat, Vec3};
use replicate_runtime::Error;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::Link;
use replicate_runtime::smooth::{Body, Correction, Forecast, Smoothing};
use replicate_tests::{dead, delayed};

use crate::support::*;

const GRAVITY: [f32; 3] = [0.0, -10.0, 0.0];

pub fn physical<T: Replicated + Default>(link: Link, value: T, forecast: Forecast) -> Stage<T> {
    let mut stage = Stage::new(link, value);
    stage.sim.server_mut().set_replicates_physics(stage.object, true).unwrap();
    stage.client_mut().set_smoothing(Smoothing::default().forecast(Some(forecast))).unwrap();
    stage
}

/// Thrown at tick 0, tumbling.
fn thrown(tick: f64) -> Crate {
    let (time, spin) = (tick as f32 / 30.0, Vec3::new(1.0, 2.0, -0.5));
    Crate {
        position: [3.0 * time, -time - 5.0 * time * time, 0.0],
        rotation: Quat::from_scaled_axis(spin * time) * Quat::from_rotation_x(1.0),
        velocity: Vec3::new(3.0, -1.0 - 10.0 * time, 0.0),
        spin: spin.into(),
    }
}

fn fly(it: &mut Crate, tick: u64) {
    *it = thrown(tick as f64);
}

fn slide(it: &mut Crate, tick: u64) {
    (it.position[0], it.velocity.x) = (tick as f32 / 10.0, 3.0);
}

fn forecast(stage: &Stage<Crate>) -> Option<Body> {
    stage.client().forecast(stage.object)
}

#[test]
fn a_forecast_carries_the_newest_update_to_the_servers_present() {
    let mut stage = physical(rough(), thrown(0.0), Forecast::default().gravity(GRAVITY));
    stage.sim.server_mut().set_update_hz(stage.object, Some(15.0)).unwrap();
    stage.run(90, fly);
    let errors = stage.film(90, fly, |stage, tick| {
        let estimate = stage.client().server_clock().unwrap().tick();
        assert!((estimate - tick).abs() < 1.5);
        let (body, truth) = (forecast(stage).unwrap(), thrown(estimate));
        let turned = Body { rotation: truth.rotation.into(), ..body };
        let error = distance(body.position, truth.position)
            + distance(body.velocity, truth.velocity.into());
        f64::from(error / truth.velocity.length() + angle_between(&body, &turned))
    });
    assert!(largest(errors.clone()) < 0.02, "{}", largest(errors));
}

#[test]
fn a_forecast_freezes_after_the_longest_extrapolation() {
    let settings = Forecast::default().max_extrapolation(Duration::from_millis(300));
    let mut stage = physical(delayed(), Crate::default(), settings);
    stage.run(60, slide);
    stage.sim.set_link(stage.viewer, dead());
    stage.run(60, slide);
    let last = stage.client().get(stage.object).unwrap().position[0];
    let frozen = forecast(&stage).unwrap();
    assert!((frozen.position[0] - last - 0.9).abs() < 1e-4);
    assert_eq!(frozen.velocity, [0.0; 3]);
    assert!(distance(stage.sample().position, frozen.position) < 0.01);
}

#[test]
fn a_body_that_lies_or_slides_does_not_sink() {
    let mut stage = physical(delayed(), Crate::default(), Forecast::default().gravity(GRAVITY));
    stage.rest(60);
    assert_eq!(forecast(&stage).unwrap().position, [0.0; 3]);
    assert_eq!(largest(stage.film(30, slide, |it, _| it.sample().position[1].into())), 0.0);
}

#[test]
fn it_is_on_by_default_for_an_object_that_replicates_physics() {
    let lag = |stage: &mut Stage<Crate>| {
        stage.run(60, slide);
        mean(&stage.film(30, slide, |it, tick| tick - 10.0 * f64::from(it.sample().position[0])))
    };
    let mut stage = Stage::new(rough(), Crate::default());
    let object = stage.object;
    assert!(lag(&mut stage) > 3.0 && forecast(&stage).is_none());
    stage.sim.server_mut().set_replicates_physics(object, true).unwrap();
    assert!(lag(&mut stage).abs() < 1.5 && forecast(&stage).is_some());

    stage.viewer = stage.sim.connect(delayed());
    assert!(lag(&mut stage).abs() < 1.0, "a late joiner is told");
    stage.client_mut().set_smoothing(Smoothing::default().forecast(None)).unwrap();
    assert!(lag(&mut stage) > 3.0);
    stage.client_mut().set_forecast(object, Some(Forecast::default())).unwrap();
    assert!(lag(&mut stage).abs() < 1.0);
    stage.client_mut().set_smoothing(Smoothing::default()).unwrap();
    stage.client_mut().set_forecast(object, None).unwrap();
    assert!(lag(&mut stage) > 3.0);
}

#[test]
fn samples_ease_over_a_wrong_forecast() {
    let mut stage = physical(delayed(), Crate::default(), Forecast::default());
    stage.run(60, slide);
    let stop = |it: &mut Crate, _| it.velocity = Vec3::ZERO;
    let frames =
        stage.film(40, stop, |it, _| [forecast(it).unwrap().position, it.sample().position]);
    let longest_step = |which: usize| {
        largest(frames.windows(2).map(|pair| distance(pair[0][which], pair[1][which]).into()))
    };
    assert!(longest_step(0) > 0.15 && longest_step(1) < 0.03);
    assert!(
        distance(stage.sample().position, stage.sim.server().get(stage.object).unwrap().position)
            < 0.01
    );
}

#[test]
fn a_planar_body_is_forecast_in_its_own_types() {
    #[derive(Replicated, Default)]
    struct Wheel {
        #[rep(body = "position")]
        at: [f32; 2],
        #[rep(body = "rotation")]
        angle: f32,
        #[rep(body = "velocity")]
        velocity: [f32; 2],
        #[rep(body = "spin")]
        spin: f32,
    }
    let wheel = Wheel { at: [1.0, 2.0], angle: 3.0, velocity: [2.0, -2.0], spin: 1.0 };
    let mut stage = physical(delayed(), wheel, Forecast::default());
    stage.rest(90);
    let Wheel { at, angle, .. } = stage.sample();
    assert!(distance([at[0], at[1], angle], [2.0, 1.0, 3.5 - std::f32::consts::TAU]) < 0.01);
}

#[test]
fn a_withheld_or_broken_body_has_no_forecast() {
    #[derive(Replicated, Default)]
    struct Ghost(#[rep(body = "position", cond = "OwnerOnly")] [f32; 3]);

    let mut stage = physical(delayed(), Ghost([1.0; 3]), Forecast::default());
    stage.rest(20);
    assert_eq!(stage.client().forecast(stage.object), None);
    stage.sim.server_mut().set_owner(stage.object, Some(stage.viewer)).unwrap();
    stage.rest(20);
    assert_eq!(stage.client().forecast(stage.object).unwrap().position, [1.0; 3]);
    stage.run(20, |it, _| it.0[0] = f32::NAN);
    assert_eq!(stage.client().forecast(stage.object), None);
}

#[test]
fn bad_settings_are_refused() {
    let mut stage = Stage::new(delayed(), Crate::default());
    let (object, usual) = (stage.object, Forecast::default());
    for bad in [
        usual.gravity([f32::NAN; 3]),
        usual.snap_distance(-1.0),
        usual.snap_angle(f32::NAN),
        usual.max_extrapolation(Duration::MAX),
        usual.correction(Correction::Lerp { rate: -1.0 }),
        usual.correction(Correction::Spring { stiffness: 1.0, damping: f32::INFINITY }),
    ] {
        assert!(stage.client_mut().set_forecast(object, Some(bad)).is_err(), "{bad:?}");
        assert!(
            stage.client_mut().set_smoothing(Smoothing::default().forecast(Some(bad))).is_err()
        );
    }
    let mut stage = Stage::new(delayed(), Mover::default());
    let object = stage.object;
    assert_eq!(stage.client_mut().set_forecast(object, Some(usual)), Err(Error::NoBody("Mover")));
}
