//! A value beyond a declared bound is cut on the wire, with one warning.

use std::fmt::Debug;

use crate::support::*;

fn overflows(sim: &mut Simulation) -> Vec<(&'static str, &'static str, Bound)> {
    let parts = |warning| match warning {
        Warning::OutOfBounds { type_name, field, bound, .. } => (type_name, field, bound),
        other => panic!("{other}"),
    };
    sim.warnings().into_iter().map(parts).collect()
}

/// Declares a type with one bounded field. At spawn and as a change, `$live` must stay on the
/// server, arrive as `$cut` and warn once.
macro_rules! bounded {
    ($test:ident, $(#[$key:meta])? $type:ty, $live:expr => $cut:expr, $bound:expr) => {
        #[test]
        fn $test() {
            #[derive(Replicated, Clone, Debug, Default, PartialEq)]
            struct Bounded {
                $(#[$key])?
                field: $type,
            }
            assert_cut(Bounded { field: $live }, Bounded { field: $cut }, $bound);
        }
    };
}

fn assert_cut<T: Replicated + Clone + Debug + Default + PartialEq>(live: T, cut: T, bound: Bound) {
    for start in [live.clone(), T::default()] {
        let (mut sim, client, object) = watch(start);
        for _ in 0..3 {
            *sim.edit(object) = live.clone();
            sim.sync();
        }
        assert_eq!(*sim.copy(client, object), cut);
        assert_eq!(sim.server().get(object), Some(&live));
        assert_eq!(overflows(&mut sim), [("Bounded", "field", bound)]);
    }
}

bounded! { a_vec_is_cut_to_its_array_size,
#[rep(array_size = 2)] Vec<u8>, vec![1, 2, 3] => vec![1, 2], Bound::ArraySize(2) }
bounded! { a_vec_can_hold_64,
#[rep(array_size = 64)] Vec<u8>, (0..65).collect() => (0..64).collect(), Bound::ArraySize(64) }
bounded! { a_string_is_cut_at_a_character_boundary,
#[rep(max_len = 5)] String, "ab🦀c".into() => "ab".into(), Bound::MaxLen(5) }
bounded! { a_blob_is_cut_to_its_max_len,
#[rep(max_len = 99)] Vec<u8>, (0..200).collect() => (0..99).collect(), Bound::MaxLen(99) }
bounded! { integers_are_clamped_at_both_ends,
#[rep(range = -3..=4)] [i64; 2], [i64::MIN, 5] => [-3, 4], Bound::Range(-3.0, 4.0) }
bounded! { the_largest_integer_is_clamped,
#[rep(range = 0..=9)] u128, u128::MAX => 9, Bound::Range(0.0, 9.0) }
bounded! { floats_are_clamped_at_both_ends,
#[rep(range = -1.0..=2.0)] [f32; 2], [-1.5, 9.0] => [-1.0, 2.0], Bound::Range(-1.0, 2.0) }
bounded! { quantized_floats_are_clamped_at_both_ends,
#[rep(range = -1.0..=2.0, precision = 0.5)] Vec<f64>, vec![-7.0, 1e300] => vec![-1.0, 2.0],
Bound::Range(-1.0, 2.0) }
bounded! { an_unregistered_type_is_sent_as_none,
TypeRef, TypeRef::of::<Point>() => TypeRef::default(), Bound::RegisteredType }

#[test]
fn a_nan_or_infinity_in_a_quantized_field_warns_and_arrives_finite() {
    #[derive(Replicated, Default)]
    struct Body {
        #[rep(precision = 0.1)]
        x: f32,
        #[rep(quat_bits = 10)]
        turn: glam::Quat,
    }
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let turn = glam::Quat::from_array([bad; 4]);
        let (mut sim, client, body) = watch(Body { x: bad, turn });
        let copy = sim.copy(client, body);
        assert!(copy.x.is_finite() && copy.turn.is_normalized());
        assert_eq!(
            overflows(&mut sim),
            [("Body", "x", Bound::Finite), ("Body", "turn", Bound::Finite)]
        );
    }
}

#[derive(Replicated, Default)]
struct Sign {
    #[rep(max_len = 3)]
    text: String,
}

#[test]
fn a_warning_names_the_nested_type_the_field_and_the_bound_once_for_all_objects() {
    #[derive(Replicated, Default)]
    struct Shop(Sign);
    let shop = || Shop(Sign { text: "bakery".into() });
    let (mut sim, ..) = watch(shop());
    sim.spawn(shop());
    join(&mut sim);
    let [warning] = &sim.warnings()[..] else { panic!("not one warning") };
    let text = warning.to_string();
    assert!(text.contains("Sign.text") && text.contains("3 bytes"), "{text}");
}

#[test]
fn a_change_beyond_the_cut_sends_nothing() {
    let (mut sim, client, sign) = watch(Sign { text: "abc".into() });
    assert_eq!(sim.warnings(), []);
    assert_silent(&mut sim, client, |sim, _| sim.edit(sign).text.push('d'));
}

#[test]
fn the_schema_sets_the_default_bounds() {
    #[derive(Replicated, Debug, Default, PartialEq)]
    struct Note(Vec<u8>, String);
    let builder = Schema::builder().default_array_size(2).default_max_len(3);
    let mut sim = Simulation::new(builder.register::<Note>().build().unwrap(), 1);
    let note = sim.spawn(Note(vec![1, 2, 3], "abcd".into()));
    let client = join(&mut sim);
    assert_eq!(*sim.copy(client, note), Note(vec![1, 2], "abc".into()));
}

#[derive(Replicated, Debug, Default, PartialEq)]
struct Save {
    #[rep(opaque, max_len = 16)]
    data: String,
    slot: u8,
}

fn save(len: usize, slot: u8) -> Save {
    Save { data: "x".repeat(len), slot }
}

#[test]
fn copies_keep_the_last_valid_value_of_an_oversized_opaque_field() {
    let (mut sim, client, object) = watch(save(4, 1));
    *sim.edit(object) = save(100, 2);
    let late = join(&mut sim);
    assert_eq!([client, late].map(|id| sim.copy(id, object)), [&save(4, 2); 2]);
    assert_eq!(sim.server().get(object), Some(&save(100, 2)));
    assert_eq!(overflows(&mut sim), [("Save", "data", Bound::OpaqueLen(16))]);

    *sim.edit(object) = save(5, 2);
    sim.sync();
    assert_eq!(*sim.copy(client, object), save(5, 2));
}

#[test]
fn an_opaque_field_that_was_never_valid_arrives_as_its_default() {
    let (sim, client, object) = watch(save(100, 1));
    assert_eq!(*sim.copy(client, object), save(0, 1));
}

#[test]
fn an_oversized_opaque_value_inside_a_vec_keeps_its_last_valid_value() {
    #[derive(Replicated, Default)]
    struct Saves(Vec<Save>);
    let (mut sim, client, object) = watch(Saves(vec![save(1, 1), save(2, 2)]));
    sim.edit(object).0[1] = save(100, 2);
    sim.sync();
    assert_eq!(sim.copy(client, object).0, [save(1, 1), save(2, 2)]);
}
