//! Every property type reaches a copy, at spawn and as a change.

use std::collections::HashMap;
use std::fmt::Debug;

use glam::{DVec3, I64Vec2, Quat, U8Vec4, Vec2, Vec3, Vec3A};

use crate::support::*;

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Holder<T>(T);

/// Spawns an object with each value and then changes each to every other, over a clean link and
/// a faulty one. `same` judges a live value and its copy.
#[track_caller]
fn travel<T: Replicated + Default + Clone + Debug>(values: &[T], same: impl Fn(&T, &T) -> bool) {
    let mut sim = simulate!(T);
    let clients = [sim.connect(delayed()), sim.connect(faulty())];
    let objects: Vec<_> = values.iter().map(|value| sim.spawn(value.clone())).collect();
    for stride in 0..values.len() {
        // Out by `stride` and back, so that every ordered pair is a change.
        for shift in [0, stride] {
            let pairs = || objects.iter().zip(values.iter().cycle().skip(shift));
            pairs().for_each(|(&object, value)| *sim.edit(object) = value.clone());
            sim.sync();
            for (&object, value) in pairs() {
                for copy in clients.map(|client| sim.copy(client, object)) {
                    assert!(same(value, copy), "{value:?} arrived as {copy:?}");
                }
            }
        }
    }
    assert_eq!(sim.warnings(), []);
}

#[track_caller]
fn exact<T: Clone + Debug + Default + PartialEq>(values: &[T])
where
    Holder<T>: Replicated,
{
    travel(&values.iter().cloned().map(Holder).collect::<Vec<_>>(), PartialEq::eq);
}

#[test]
fn integers_of_every_width_arrive() {
    macro_rules! extremes {
        ($($integer:ty),*) => {$({
            let (min, max) = (<$integer>::MIN, <$integer>::MAX);
            exact(&[0, 1, !0, min, min + 1, max / 2, max / 2 + 1, max / 3, max - 1, max]);
        })*};
    }
    extremes!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
}

#[test]
fn ranged_integers_arrive() {
    #[derive(Replicated, Clone, Debug, Default, PartialEq)]
    struct Ranged(
        #[rep(range = -5..=5)] i8,
        #[rep(range = 0..=256)] u16,
        #[rep(range = i64::MIN..=i64::MAX)] i64,
        #[rep(range = 0..=u64::MAX)] u64,
        #[rep(range = i128::MIN..=i128::MAX)] i128,
        #[rep(range = 0..=i128::MAX)] u128,
        #[rep(range = -1000..=1000)] u8,
    );
    let values = [
        Ranged::default(),
        Ranged(-5, 255, i64::MIN, 1, i128::MIN, 1 << 64, 1),
        Ranged(5, 256, i64::MAX, u64::MAX, i128::MAX, u128::MAX / 2, 255),
        Ranged(-1, 1, -1, 1 << 63, -1, 1, 128),
    ];
    travel(&values, PartialEq::eq);
}

#[test]
fn a_range_need_not_hold_the_default() {
    #[derive(Replicated, Clone, Debug, Default, PartialEq)]
    struct Offset(#[rep(range = 7..=7)] u8, #[rep(range = -20..=-10)] i32);
    travel(&[Offset(7, -10), Offset(7, -20), Offset(7, -15)], PartialEq::eq);
}

#[test]
fn plain_floats_arrive_bit_for_bit() {
    macro_rules! extremes {
        ($($float:ident),*) => {$({
            let (tiny, infinite) = ($float::from_bits(1), $float::INFINITY);
            let values = [0.0, -0.0, 0.1, tiny, $float::MIN, $float::MAX, infinite, -infinite, $float::NAN];
            travel(&values.map(Holder), |a, b| a.0.to_bits() == b.0.to_bits());
        })*};
    }
    extremes!(f32, f64);
}

#[test]
fn quantized_floats_arrive_within_half_a_step() {
    #[derive(Replicated, Clone, Debug, Default)]
    struct Stepped(
        #[rep(precision = 0.01)] f32,
        #[rep(precision = 0.001)] f64,
        #[rep(precision = 0.3, range = -1.0..=1.0)] f32,
        #[rep(range = -1.0..=1.0)] f32,
    );
    let values = [
        Stepped(0.004, -0.0004, 0.14, 0.123_456),
        Stepped(-0.016, 1e9 + 0.0017, 1.0, 1.0),
        Stepped(1234.567, -1e9, -1.0, -1.0),
        Stepped(-9e6, 0.0026, 0.46, 0.0),
    ];
    travel(&values, |a, b| {
        (a.0 - b.0).abs() <= 0.0051
            && (a.1 - b.1).abs() <= 0.00051
            && (a.2 - b.2).abs() <= 0.151
            && a.3 == b.3
    });
}

#[test]
fn booleans_and_characters_arrive() {
    exact(&[false, true]);
    exact(&['\0', 'a', 'é', '\u{d7ff}', '\u{e000}', char::MAX]);
}

#[test]
fn strings_and_blobs_arrive() {
    exact(&["", "a", "a\0", "abcd", "abcde", "żółć 🦀", &"x".repeat(1024)].map(String::from));
    let blobs = [0, 1, 4, 5, 65, 1199, 5000].map(|len| blob(1, len));
    travel(&blobs, PartialEq::eq);
}

#[test]
fn names_arrive() {
    exact(&["", "a", "spine_🦀", &"x".repeat(Name::MAX_LEN)].map(Name::new));
    exact(&[vec![], vec![Some(Name::new("a")), None], vec![Some("b".into()); 3]]);
}

#[test]
fn the_text_of_a_name_crosses_a_connection_once() {
    let text = "weapons/rifle";
    let (mut rig, first) = Rig::with(Holder(Name::default()));
    rig.server.get_mut(first).unwrap().0 = text.into();
    rig.server.spawn(Holder(Name::new(text))).unwrap();
    assert_eq!(appearances(&rig.sync(), text), 1);

    let later = rig.server.spawn(Holder(Name::new(text))).unwrap();
    assert_eq!(appearances(&rig.sync(), text), 0);
    assert_eq!(rig.copy(later).0, text);
}

#[test]
fn a_name_whose_text_was_lost_arrives_with_its_next_use() {
    let (mut rig, first) = Rig::with(Holder(Name::default()));
    rig.change(first, |holder| holder.0 = "rifle".into());
    let second = rig.server.spawn(Holder(Name::new("rifle"))).unwrap();
    let packets = rig.tick();
    rig.deliver(&packets);
    assert!(rig.client.get(second).is_none_or(|copy| copy.0 == "rifle"));
    rig.sync();
    assert_eq!([&rig.copy(first).0, &rig.copy(second).0], [&"rifle"; 2]);
}

#[test]
fn rotators_arrive() {
    exact(&[Rotator::default(), Rotator::new(-90.0, 725.5, 0.001), Rotator::new(1.0, 2.0, 3.0)]);
}

#[test]
fn ids_arrive_whether_or_not_they_name_anything() {
    let ids = [0, 1 << 32, 7 << 32 | 100_000, u64::MAX].map(ObjectId::from_bits);
    exact(&ids);
    exact(&ids.map(Handle::<Point>::from));
    exact(&[TypeRef::default(), TypeRef::of::<Holder<TypeRef>>()]);
    let mut server = Server::new(schema_of::<Point>());
    exact(&[ConnectionId::default(), server.connect().unwrap(), server.connect().unwrap()]);
}

#[test]
fn options_tuples_and_arrays_arrive() {
    exact(&[None, Some(None), Some(Some(0)), Some(Some(u64::MAX))]);
    exact(&[(0u8, String::new(), false), (1, "a".into(), false), (1, "b".into(), true)]);
    exact(&[[[0i16; 2]; 2], [[1, -2], [3, i16::MIN]], [[1, -2], [0, 0]]]);
    exact(&[([0u8; 0], 1u8), ([], 2)]);
}

#[test]
fn vecs_grow_shrink_and_change() {
    exact(&[vec![], vec![0u32], vec![0, 0], vec![1, 2, 3], vec![3, 2], (0..32).collect()]);
    let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
    exact(&[
        vec![],
        vec![words(&[])],
        vec![words(&["a", ""]), words(&["bcdef"])],
        vec![words(&["bcdef", "a"])],
    ]);
}

#[test]
fn nested_tuple_unit_and_generic_structs_arrive() {
    #[derive(Replicated, Clone, Debug, Default, PartialEq)]
    struct Unit;
    #[derive(Replicated, Clone, Debug, Default, PartialEq)]
    struct Pair<A, B>(A, Unit, B);
    let path = |points: &[Point]| Pair(Holder(points.first().copied()), Unit, points.to_vec());
    exact(&[path(&[]), path(&[point(1, 2)]), path(&[point(1, 3), point(0, 0)])]);
    travel(&[Unit], PartialEq::eq);
}

#[test]
fn enums_arrive_as_properties_and_as_objects() {
    #[derive(Replicated, Clone, Debug, Default, PartialEq)]
    enum Team {
        Red = 40,
        #[default]
        Blue = 2,
        Green = 7,
    }
    #[derive(Replicated, Clone, Debug, Default, PartialEq)]
    enum Order {
        #[default]
        Idle,
        Move(Point),
        Guard(Point),
        Say {
            text: String,
            to: Vec<Team>,
        },
    }
    let teams = [Team::Red, Team::Blue, Team::Green];
    let say = |text: &str, to: &[Team]| Order::Say { text: text.into(), to: to.into() };
    let orders = [
        Order::Idle,
        Order::Move(point(1, 2)),
        Order::Move(point(1, 3)),
        Order::Guard(point(1, 2)),
        say("", &[]),
        say("go", &teams),
    ];
    exact(&teams);
    exact(&orders);
    travel(&teams, PartialEq::eq);
    travel(&orders, PartialEq::eq);
}

#[test]
fn glam_vectors_and_quaternions_arrive() {
    exact(&[Vec3::ZERO, Vec3::new(0.1, -2.0, f32::MAX)]);
    exact(&[(Vec2::X, Vec3A::Y, DVec3::Z), (Vec2::MIN, Vec3A::MAX, DVec3::MIN)]);
    exact(&[(I64Vec2::MIN, U8Vec4::MAX), (I64Vec2::MAX, U8Vec4::X)]);
    exact(&[Quat::IDENTITY, Quat::from_rotation_y(1.0)]);
}

#[test]
fn packed_quaternions_arrive_as_the_same_rotation() {
    #[derive(Replicated, Clone, Debug, Default)]
    struct Facing(#[rep(quat_bits = 12)] Quat, #[rep(quat_bits = 30)] [f32; 4]);
    let turns = [
        Quat::IDENTITY,
        -Quat::IDENTITY,
        Quat::from_rotation_x(3.0),
        Quat::from_rotation_y(-3.0),
        Quat::from_rotation_z(3.3),
        Quat::from_rotation_z(std::f32::consts::FRAC_PI_2),
        Quat::from_xyzw(0.5, -0.5, 0.5, -0.5),
    ];
    let near = |a: Quat, b: Quat, by| a.abs_diff_eq(b, by) || a.abs_diff_eq(-b, by);
    travel(&turns.map(|turn| Facing(turn, turn.to_array())), |a, b| {
        near(a.0, b.0, 1e-3) && near(a.0, Quat::from_array(b.1), 1e-6)
    });
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Journal(#[rep(opaque)] HashMap<String, u32>);

fn journal(quests: u32) -> Journal {
    Journal((0..quests).map(|quest| (quest.to_string(), quest)).collect())
}

#[test]
fn opaque_values_arrive() {
    travel(&[0, 1, 50].map(journal), PartialEq::eq);
}

#[test]
fn an_equal_hash_map_in_another_order_is_no_change() {
    let (mut sim, client, object) = watch(journal(50));
    assert_silent(&mut sim, client, |sim, _| *sim.edit(object) = journal(50));
}

#[test]
fn a_users_value_travels_as_its_stand_in_with_the_fields_keys() {
    #[derive(Clone, Debug, Default, PartialEq)]
    struct Cooldown(Duration);
    impl Value for Cooldown {
        type Wire = f64;
        fn to_wire(&self) -> f64 {
            self.0.as_secs_f64()
        }
        fn from_wire(seconds: f64) -> Self {
            Self(Duration::try_from_secs_f64(seconds).unwrap_or_default())
        }
    }
    #[derive(Replicated, Default)]
    struct Spell(#[rep(precision = 0.5)] Cooldown);

    let millis = |millis| Cooldown(Duration::from_millis(millis));
    exact(&[0, 250, 8000].map(millis));
    let (sim, client, spell) = watch(Spell(millis(1400)));
    assert_eq!(sim.copy(client, spell).0, millis(1500));
}

#[test]
fn skip_fields_are_never_sent_or_overwritten_at_any_depth() {
    #[derive(Replicated, Clone, Copy, Debug, Default, PartialEq)]
    struct Part(u8, #[rep(skip)] u8);
    #[derive(Replicated, Debug, Default, PartialEq)]
    struct Machine(Part, Option<Part>, Vec<Part>, [Part; 1], #[rep(skip)] u8);
    let machine = |shared, local| {
        let part = Part(shared, local);
        Machine(part, Some(part), vec![part], [part], local)
    };
    let (mut sim, client, object) = watch(machine(1, 9));
    assert_eq!(*sim.copy(client, object), machine(1, 0));

    *sim.client_mut(client).get_mut(object).unwrap() = machine(1, 5);
    *sim.edit(object) = machine(2, 9);
    sim.sync();
    assert_eq!(*sim.copy(client, object), machine(2, 5));
    assert_silent(&mut sim, client, |sim, count| *sim.edit(object) = machine(2, count as u8));
}

/// Declares a type of `u32` fields, in which the second of each three is for the owner, and a
/// test that changes each field alone.
macro_rules! wide {
    ($test:ident, $count:literal: $($a:ident $b:ident $c:ident)*) => {
        #[test]
        fn $test() {
            #[derive(Replicated, Clone, Default)]
            struct Wide { $($a: u32, #[rep(cond = "OwnerOnly")] $b: u32, $c: u32,)* }
            fn fields(wide: &mut Wide) -> [&mut u32; $count] {
                [$(&mut wide.$a, &mut wide.$b, &mut wide.$c,)*]
            }
            change_each_field(fields);
        }
    };
}

fn change_each_field<T: Replicated + Default + Clone, const N: usize>(
    fields: fn(&mut T) -> [&mut u32; N],
) {
    let read = |value: &T| fields(&mut value.clone()).map(|field| *field);
    let (mut sim, other, object) = watch(T::default());
    let owner = sim.connect(faulty());
    sim.server_mut().set_owner(object, Some(owner)).unwrap();
    let (mut all, mut public) = ([0; N], [0; N]);
    for index in 0..N {
        all[index] = index as u32 + 1;
        public[index] = if index % 3 == 1 { 0 } else { all[index] };
        *fields(sim.edit(object))[index] = all[index];
        sim.sync();
        assert_eq!(read(sim.copy(owner, object)), all);
        assert_eq!(read(sim.copy(other, object)), public);
    }
    let late = join(&mut sim);
    assert_eq!(read(sim.copy(late, object)), public);
    sim.server_mut().set_owner(object, Some(other)).unwrap();
    sim.sync();
    assert_eq!(read(sim.copy(other, object)), all);
}

wide! { a_type_of_more_than_64_fields_works, 66:
    a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 c0 c1 c2 c3 c4 c5 c6 c7 c8 c9
    d0 d1 d2 d3 d4 d5 d6 d7 d8 d9 e0 e1 e2 e3 e4 e5 e6 e7 e8 e9 f0 f1 f2 f3 f4 f5 f6 f7 f8 f9
    g0 g1 g2 g3 g4 g5
}

wide! { a_type_of_more_than_128_fields_works, 132:
    a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 c0 c1 c2 c3 c4 c5 c6 c7 c8 c9
    d0 d1 d2 d3 d4 d5 d6 d7 d8 d9 e0 e1 e2 e3 e4 e5 e6 e7 e8 e9 f0 f1 f2 f3 f4 f5 f6 f7 f8 f9
    g0 g1 g2 g3 g4 g5 g6 g7 g8 g9 h0 h1 h2 h3 h4 h5 h6 h7 h8 h9 i0 i1 i2 i3 i4 i5 i6 i7 i8 i9
    j0 j1 j2 j3 j4 j5 j6 j7 j8 j9 k0 k1 k2 k3 k4 k5 k6 k7 k8 k9 l0 l1 l2 l3 l4 l5 l6 l7 l8 l9
    m0 m1 m2 m3 m4 m5 m6 m7 m8 m9 n0 n1
}

wide! { a_type_of_more_than_64_conditional_fields_works, 198:
    a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 c0 c1 c2 c3 c4 c5 c6 c7 c8 c9
    d0 d1 d2 d3 d4 d5 d6 d7 d8 d9 e0 e1 e2 e3 e4 e5 e6 e7 e8 e9 f0 f1 f2 f3 f4 f5 f6 f7 f8 f9
    g0 g1 g2 g3 g4 g5 g6 g7 g8 g9 h0 h1 h2 h3 h4 h5 h6 h7 h8 h9 i0 i1 i2 i3 i4 i5 i6 i7 i8 i9
    j0 j1 j2 j3 j4 j5 j6 j7 j8 j9 k0 k1 k2 k3 k4 k5 k6 k7 k8 k9 l0 l1 l2 l3 l4 l5 l6 l7 l8 l9
    m0 m1 m2 m3 m4 m5 m6 m7 m8 m9 n0 n1 n2 n3 n4 n5 n6 n7 n8 n9 o0 o1 o2 o3 o4 o5 o6 o7 o8 o9
    p0 p1 p2 p3 p4 p5 p6 p7 p8 p9 q0 q1 q2 q3 q4 q5 q6 q7 q8 q9 r0 r1 r2 r3 r4 r5 r6 r7 r8 r9
    s0 s1 s2 s3 s4 s5 s6 s7 s8 s9 t0 t1 t2 t3 t4 t5 t6 t7
}

#[test]
fn precision_and_range_apply_to_each_component_of_a_vector() {
    #[derive(Replicated, Default)]
    struct Placed(#[rep(precision = 0.5)] Vec3, #[rep(range = -1.0..=1.0)] Vec2);
    let (sim, client, object) = watch(Placed(Vec3::new(0.2, 0.3, -7.4), Vec2::new(-3.0, 0.25)));
    let copy = sim.copy(client, object);
    assert_eq!((copy.0, copy.1), (Vec3::new(0.0, 0.5, -7.5), Vec2::new(-1.0, 0.25)));
}

#[test]
fn an_unmarked_field_of_an_opt_in_type_is_never_sent_or_overwritten() {
    #[derive(Replicated, Debug, Default, PartialEq)]
    #[rep(opt_in)]
    struct Safe(#[rep] u32, u32);
    let (mut sim, client, safe) = watch(Safe(1, 9));
    assert_eq!(*sim.copy(client, safe), Safe(1, 0));
    sim.client_mut(client).get_mut(safe).unwrap().1 = 5;
    *sim.edit(safe) = Safe(2, 8);
    sim.sync();
    assert_eq!(*sim.copy(client, safe), Safe(2, 5));
    assert_silent(&mut sim, client, |sim, count| sim.edit(safe).1 = count);
}
