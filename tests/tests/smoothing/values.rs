use std::f32::consts::TAU;

use glam::{Quat, Vec2, Vec3};
use replicate_runtime::prelude::*;
use replicate_runtime::smooth::Interpolate;
use replicate_runtime::{Error, Rotator};
use replicate_tests::{Script, delayed};

use crate::support::*;

/// Checks that samples of a steady motion lie on it between ticks.
fn check<T: Replicated + Default>(at: impl Fn(f32) -> T, error: impl Fn(T, T) -> f32) {
    let mut stage = Stage::new(delayed(), at(0.0));
    let follow = |value: &mut T, tick| *value = at(tick as f32);
    stage.run(20, follow);
    let read = |it: &Stage<T>, _| f64::from(error(it.sample(), at(it.render_tick() as f32)));
    let worst = largest(stage.film(60, follow, read));
    assert!(worst < 0.01, "{worst}");
}

fn arc(a: f32, b: f32, turn: f32) -> f32 {
    ((a - b + turn / 2.0).rem_euclid(turn) - turn / 2.0).abs()
}

#[test]
fn floats_and_what_holds_them_are_lerped() {
    #[derive(Replicated, Default)]
    struct Mixed<T> {
        #[rep(interpolate, precision = 0.001)]
        array: [T; 2],
        #[rep(interpolate)]
        vector: Vec3,
        #[rep(interpolate)]
        nested: Option<(f32, Vec2)>,
    }
    check(
        |t| Mixed::<f64> {
            array: [t.into(), (-2.0 * t).into()],
            vector: Vec3::splat(t),
            nested: Some((t, Vec2::splat(3.0 * t))),
        },
        |a, b| {
            let (inner, expected) = (a.nested.unwrap(), b.nested.unwrap());
            (a.array[1] - b.array[1]).abs() as f32
                + a.vector.distance(b.vector)
                + (inner.0 - expected.0).abs()
                + inner.1.distance(expected.1)
        },
    );
}

#[test]
fn angles_take_the_shortest_arc() {
    #[derive(Replicated, Default)]
    struct Turret {
        #[rep(interpolate = "degrees")]
        yaw: f32,
        #[rep(interpolate = "radians")]
        joints: [f32; 1],
        #[rep(interpolate)]
        aim: Rotator,
    }
    check(
        |t| Turret {
            yaw: (50.0 * t) % 360.0,
            joints: [(-t).rem_euclid(TAU)],
            aim: Rotator::new(0.0, (70.0 * t) % 360.0 - 180.0, 0.0),
        },
        |a, b| {
            arc(a.yaw, b.yaw, 360.0)
                + arc(a.joints[0], b.joints[0], TAU)
                + arc(a.aim.yaw, b.aim.yaw, 360.0)
        },
    );
}

#[test]
fn quaternions_are_slerped_whatever_their_sign() {
    #[derive(Replicated, Default)]
    struct Top {
        #[rep(interpolate)]
        exact: Quat,
        #[rep(interpolate, quat_bits = 16)]
        packed: [f32; 4],
        #[rep(interpolate = "slerp")]
        array: [f32; 4],
    }
    // At two radians a tick, a normalized lerp would be 0.03 off.
    check(
        |t| {
            let turn = Quat::from_axis_angle(Vec3::new(0.6, 0.0, 0.8), 2.0 * t);
            let exact = turn * Quat::from_rotation_y(1.0) * if t % 2.0 == 0.0 { -1.0 } else { 1.0 };
            Top { exact, packed: exact.to_array(), array: exact.to_array() }
        },
        |a, b| {
            let all = [a.exact, Quat::from_array(a.packed), Quat::from_array(a.array)];
            all.iter().map(|&it| (it - b.exact).length().min((it + b.exact).length())).sum()
        },
    );
}

#[test]
fn a_type_of_the_games_blends_itself() {
    #[derive(Replicated, Default)]
    struct Zoom(f32);
    impl Interpolate for Zoom {
        fn interpolate(&self, to: &Self, share: f32) -> Self {
            Self(self.0 * (to.0 / self.0).powf(share))
        }
    }
    #[derive(Replicated, Default)]
    struct Camera(#[rep(interpolate)] Zoom);
    check(|t| Camera(Zoom(t.exp2())), |a, b| a.0.0 / b.0.0 - 1.0);
}

#[test]
fn a_body_without_a_forecast_is_interpolated() {
    #[derive(Replicated, Default)]
    struct Puck(#[rep(body = "position")] Vec2, #[rep(body = "rotation")] f32);
    check(|t| Puck(Vec2::splat(t), t % TAU), |a, b| a.0.distance(b.0) + arc(a.1, b.1, TAU));
}

#[test]
fn what_has_nothing_between_holds_the_earlier_value() {
    assert_eq!(Some(1.0f32).interpolate(&None, 0.9), Some(1.0));
    assert_eq!(None.interpolate(&Some(1.0f32), 0.9), None);
    assert_eq!(1.0f32.interpolate(&f32::NAN, 0.5), 1.0);
    assert_eq!(f32::MIN.interpolate(&f32::MAX, 0.5), 0.0);
    assert_eq!(Quat::IDENTITY.interpolate(&Quat::NAN, 0.5), Quat::IDENTITY);
}

#[test]
fn other_fields_step_at_the_render_tick_and_the_copy_is_left_alone() {
    let mut stage = Stage::new(delayed(), Mover::default());
    let run = |mover: &mut Mover, tick| *mover = Mover { x: tick as f32, lap: tick as u32 };
    stage.run(30, run);
    stage.tick(run, |stage, _| {
        let (sample, copy) = (stage.sample(), stage.sim.copy(stage.viewer, stage.object));
        assert_eq!(sample.lap, stage.render_tick() as u32);
        assert_eq!(Some(copy.x as u64), stage.client().tick_of(stage.object));

        let mut own = Mover { x: 0.0, lap: 7777 };
        stage.client().sample_into(stage.object, &mut own).unwrap();
        assert_eq!((own.x, own.lap), (sample.x, 7777));

        let object = stage.object;
        stage.client_mut().get_mut(object).unwrap().x = -1.0;
        assert_eq!(stage.sample().x, sample.x);
        stage.client_mut().get_mut(object).unwrap().x =
            stage.client().tick_of(object).unwrap() as f32;
    });
}

#[test]
fn a_sample_needs_a_copy_and_no_frame() {
    let mut stage = Stage::new(delayed(), Mover { x: 5.0, lap: 2 });
    assert_eq!((stage.sample().x, stage.sample().lap), (5.0, 2));
    assert_eq!(stage.client().render_tick(stage.object), None);
    let mistyped = Handle::<Crate>::from(ObjectId::from(stage.object));
    assert!(stage.client().sample(mistyped).is_none());

    stage.sim.server_mut().despawn(stage.object).unwrap();
    stage.sim.sync();
    let refused = stage.client().sample_into(stage.object, &mut Mover::default());
    assert_eq!(refused, Err(Error::NoSuchObject(stage.object.into())));
}

#[test]
fn a_quantized_double_quaternion_slerps() {
    #[derive(Replicated, Default)]
    struct Dish(#[rep(interpolate, precision = 0.01)] glam::DQuat);

    let turned = |tick: f64| glam::DQuat::from_rotation_y(tick * 0.4);
    let turn = |dish: &mut Dish, tick| dish.0 = turned(tick as f64);
    let mut stage = Stage::new(delayed(), Dish::default());
    stage.run(30, turn);
    let error =
        |it: &Stage<Dish>, _| it.sample().0.normalize().angle_between(turned(it.render_tick()));
    assert!(largest(stage.film(60, turn, error)) < 0.03);
}
