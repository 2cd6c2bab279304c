use std::time::Duration;

use glam::{Quat, Vec3};
use replicate_runtime::smooth::{Body, Corrected, Correction, Forecast};
use replicate_tests::{Script, delayed};

use crate::forecast::physical;
use crate::support::*;

const LERP: Correction = Correction::Lerp { rate: 10.0 };
const VELOCITY: Correction = Correction::Velocity { rate: 10.0 };
const SPRING: Correction = Correction::Spring { stiffness: 100.0, damping: 20.0 };

/// The game's physics engine.
fn integrate(body: &mut Body, step: Duration) {
    let seconds = step.as_secs_f32();
    body.position = (Vec3::from(body.position) + Vec3::from(body.velocity) * seconds).into();
    let turn = Quat::from_scaled_axis(Vec3::from(body.spin) * seconds);
    body.rotation = (turn * Quat::from_array(body.rotation)).normalize().into();
}

fn correct(stage: &mut Stage<Crate>, body: &mut Body, step: Duration) -> Option<Corrected> {
    let object = stage.object;
    stage.client_mut().correct(object, body, step)
}

/// A crate that rests at the origin, after the first correction.
fn resting(forecast: Forecast) -> Stage<Crate> {
    let mut stage = physical(delayed(), Crate::default(), forecast);
    stage.rest(30);
    let mut body = astray(0.1, 0.0);
    assert_eq!(correct(&mut stage, &mut body, TICK), Some(Corrected::Snapped));
    assert_eq!(body, Body::default());
    stage
}

fn astray(x: f32, angle: f32) -> Body {
    Body::planar([x, 0.0], angle, [0.0; 2], 0.0)
}

#[test]
fn each_mode_changes_what_it_says() {
    let once = |mode, start: Body| {
        let (mut stage, mut body) = (resting(Forecast::default().correction(mode)), start);
        assert_eq!(correct(&mut stage, &mut body, TICK), Some(Corrected::Eased));
        body
    };
    let start = Body { velocity: [0.0, 5.0, 0.0], ..astray(1.0, 1.0) };
    let left = (-1.0f32 / 3.0).exp();

    let lerped = once(LERP, start);
    assert!((lerped.position[0] - left).abs() < 1e-4 && (lerped.angle() - left).abs() < 1e-4);
    assert_eq!(lerped.velocity, [0.0; 3]);

    let driven = once(VELOCITY, start);
    assert_eq!((driven.position, driven.rotation), (start.position, start.rotation));
    assert!(distance(driven.velocity, [30.0 * (left - 1.0), 0.0, 0.0]) < 1e-3);
    assert!(distance(driven.spin, [0.0, 0.0, 30.0 * (left - 1.0)]) < 1e-3);

    let pulled = once(SPRING, start);
    assert_eq!((pulled.position, pulled.rotation), (start.position, start.rotation));
    assert!(pulled.velocity[0] < 0.0 && pulled.spin[2] < 0.0);
    assert!((2.0..4.0).contains(&pulled.velocity[1]), "some of a push is kept");
}

#[test]
fn each_mode_settles_without_overshoot_at_any_step() {
    for mode in [LERP, VELOCITY, SPRING] {
        for step in [1, 16, 250, 2000].map(Duration::from_millis) {
            let (mut stage, mut body) =
                (resting(Forecast::default().correction(mode)), astray(2.0, 1.0));
            for _ in 0..(3.0 / step.as_secs_f32()).max(10.0) as u32 {
                assert_eq!(correct(&mut stage, &mut body, step), Some(Corrected::Eased));
                integrate(&mut body, step);
                assert!(body.position[0] > -1e-4, "{mode:?} at {step:?}");
            }
            assert!(body.position[0] < 1e-3 && body.angle().abs() < 1e-3, "{mode:?} at {step:?}");
        }
    }
}

#[test]
fn each_mode_follows_a_curve_over_a_rough_link() {
    let circling = |tick: f64| {
        let rotation = Quat::from_rotation_z(tick as f32 / 30.0);
        let position = (rotation * Vec3::X * 5.0).into();
        Crate { position, rotation, velocity: rotation * Vec3::Y * 5.0, spin: [0.0, 0.0, 1.0] }
    };
    for mode in [LERP, VELOCITY, SPRING] {
        let mut stage = physical(rough(), circling(0.0), Forecast::default().correction(mode));
        let circle = |it: &mut Crate, tick| *it = circling(tick as f64);
        stage.run(90, circle);
        let (mut body, mut snaps, step) = (Body::default(), 0, TICK / FRAMES_PER_TICK);
        let (mut errors, mut raw_errors) = (Vec::new(), Vec::new());
        for _ in 0..300 {
            stage.tick(circle, |stage, tick| {
                snaps += u32::from(correct(stage, &mut body, step) == Some(Corrected::Snapped));
                let (truth, raw) = (circling(tick), stage.sim.copy(stage.viewer, stage.object));
                errors.push(distance(body.position, truth.position).into());
                raw_errors.push(distance(raw.position, truth.position).into());
                assert!(
                    angle_between(&body, &Body { rotation: truth.rotation.into(), ..body }) < 0.1
                );
                integrate(&mut body, step);
            });
        }
        assert_eq!(snaps, 1);
        assert!(mean(&errors) < mean(&raw_errors) / 2.0, "{mode:?}: {}", mean(&errors));
    }
}

#[test]
fn a_body_snaps_past_either_threshold() {
    let mut stage = resting(Forecast::default().snap_distance(2.0).snap_angle(0.5));
    for (x, angle, snaps) in
        [(1.9, 0.4, false), (2.1, 0.0, true), (0.0, -0.6, true), (f32::NAN, 0.0, true)]
    {
        let mut body = astray(x, angle);
        assert_eq!(correct(&mut stage, &mut body, TICK) == Some(Corrected::Snapped), snaps);
        assert_eq!(body == Body::default(), snaps);
    }
}

#[test]
fn a_short_teleport_snaps_once() {
    let (mut stage, mut body) = (resting(Forecast::default()), Body::default());
    stage.sim.server_mut().teleport(stage.object).unwrap();
    let shown = stage.film(10, |it, _| it.position[0] = 0.5, |it, _| it.sample().position[0]);
    assert!(shown.iter().all(|&x| x == 0.0 || x == 0.5));
    assert_eq!(correct(&mut stage, &mut body, TICK), Some(Corrected::Snapped));
    assert_eq!(body.position[0], 0.5);
    assert_eq!(correct(&mut stage, &mut body, TICK), Some(Corrected::Eased));
}

#[test]
fn without_a_forecast_the_body_is_left_alone() {
    let (mut stage, mut body) = (resting(Forecast::default()), astray(1.0, 0.0));
    stage.sim.server_mut().set_replicates_physics(stage.object, false).unwrap();
    stage.rest(10);
    assert_eq!(correct(&mut stage, &mut body, TICK), None);
    assert_eq!(body, astray(1.0, 0.0));
}
