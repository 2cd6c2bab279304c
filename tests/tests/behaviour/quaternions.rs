//! What `quat_bits` costs in accuracy, and what it makes of a quaternion that is no rotation.

use std::f64::consts::SQRT_2;

use glam::{DVec4, Vec4};

use crate::support::*;

#[derive(Replicated, Default)]
struct Turn<const BITS: u32>(#[rep(quat_bits = BITS)] [f32; 4]);

/// Half are near the worst case, in which all four components are of one size.
fn rotations() -> Vec<DVec4> {
    let mut random = fastrand::Rng::with_seed(1);
    let rotation = |index| {
        let least = if index % 2 == 0 { 0.0 } else { 0.95 };
        let part = |()| (least + random.f64() * (1.0 - least)).copysign(random.f64() - 0.5);
        DVec4::from_array([(); 4].map(part)).normalize()
    };
    (0..1000).map(rotation).collect()
}

fn assert_within_bound<const BITS: u32>() {
    let step = SQRT_2 / (2f64.powi(BITS as i32) - 2.0);
    let rounding = f64::from(f32::EPSILON);
    let mut sim = simulate!(Turn<BITS>);
    let client = sim.connect(faulty());
    let turns = rotations().into_iter().map(|turn| turn.as_vec4());
    let turns: Vec<_> = turns.map(|turn| (turn, sim.spawn(Turn::<BITS>(turn.into())))).collect();
    sim.sync();
    for (turn, object) in turns {
        let (live, copy) = (turn.as_dvec4(), Vec4::from(sim.copy(client, object).0).as_dvec4());
        let errors = (copy * copy.dot(live).signum() - live).abs();
        for index in 0..4 {
            let steps = if index == live.abs().max_position() { 1.55 } else { 0.5 };
            assert!(errors[index] <= steps * step + rounding, "{BITS} bits: {live} is {copy}");
        }
    }
    assert_eq!(sim.warnings(), []);
}

#[test]
fn the_error_is_half_a_step_on_sent_components_and_about_one_and_a_half_on_the_other() {
    assert_within_bound::<8>();
    assert_within_bound::<12>();
    assert_within_bound::<18>();
    assert_within_bound::<30>();
}

#[test]
fn a_quaternion_that_is_not_of_unit_length_is_normalized_with_a_warning() {
    for (live, expected, warns) in [
        ([0.0, 3.0, 0.0, 4.0], [0.0, 0.6, 0.0, 0.8], true),
        ([0.0, 0.98, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], true),
        ([0.0; 4], [0.0, 0.0, 0.0, 1.0], true),
        ([0.0, 1.005, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], false),
    ] {
        let (mut sim, client, turn) = watch(Turn::<16>(live));
        assert!(Vec4::from(sim.copy(client, turn).0).abs_diff_eq(expected.into(), 1e-4));
        assert_eq!(sim.server().get(turn).unwrap().0, live);
        match sim.warnings()[..] {
            [] => assert!(!warns, "{live:?}"),
            [Warning::OutOfBounds { bound: Bound::UnitLength, .. }] => assert!(warns, "{live:?}"),
            ref other => panic!("{other:?}"),
        }
    }
}
