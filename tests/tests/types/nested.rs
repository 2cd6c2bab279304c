//! `position` and `interpolate` inside nested types, and the keys that reach into generic ones.

use crate::support::*;

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Transform {
    #[rep(position, interpolate)]
    at: [f32; 2],
    #[rep(interpolate = "degrees")]
    yaw: f32,
    floor: u32,
    #[rep(skip)]
    mesh: u32,
}

fn at(x: f32) -> Transform {
    Transform { at: [x, 0.0], yaw: x * 10.0 % 360.0, floor: x as u32, mesh: 0 }
}

/// An engine's own, for which a `Transform` stands in.
#[derive(Default)]
struct Foreign(f32);

mod foreign {
    use super::{Foreign, Transform};

    pub fn to_wire(value: &Foreign) -> Transform {
        super::at(value.0)
    }

    pub fn from_wire(wire: Transform) -> Foreign {
        Foreign(wire.at[0])
    }
}

#[derive(Replicated, Default)]
struct Rig {
    root: Transform,
    hands: [Option<Transform>; 2],
}

#[derive(Replicated, Default)]
#[rep(authority = "Request")]
struct Hero {
    health: u8,
    rig: Rig,
    path: Vec<Transform>,
}

#[derive(Replicated, Default)]
struct Prop(#[rep(with = foreign)] Foreign);

#[derive(Replicated, Default)]
struct Portal {
    exit: Transform,
    #[rep(position)]
    entrance: Box<Transform>,
}

fn is_in_range<T: Replicated + Default>(value: T) -> bool {
    let (mut sim, client, object) = watch(value);
    sim.server_mut().set_viewer(client, [1000.0, 0.0, 0.0]).unwrap();
    sim.sync();
    sim.client(client).contains(object)
}

#[test]
fn a_nested_position_is_the_objects() {
    for (x, other, expected) in [(990.0, 0.0, true), (0.0, 990.0, false)] {
        let rig = Rig { root: at(x), hands: [Some(at(other)), None] };
        assert_eq!(is_in_range(Hero { health: 1, rig, path: vec![at(other)] }), expected);
        assert_eq!(is_in_range(Prop(Foreign(x))), expected);
        assert_eq!(is_in_range(Portal { entrance: at(x).into(), exit: at(other) }), expected);
    }
    assert_eq!(Hero::descriptor().position().unwrap().name(), "rig");
}

#[test]
fn an_object_must_choose_between_two_positions_and_a_call_need_not() {
    #[derive(Replicated, Default)]
    struct Rope(Transform, Transform);
    #[derive(Rpc)]
    #[rpc(to = "Client")]
    struct Throw(Rope);
    let refusal = Schema::builder().register::<Rope>().build().unwrap_err();
    assert_eq!(refusal, SchemaError::TwoPositions("Rope".into()));
    assert!(Schema::builder().register_rpc::<Throw>().build().is_ok());
}

#[test]
fn nested_fields_are_blended_each_in_its_way_and_the_rest_are_stepped() {
    let mut sim = simulate!(Hero, Prop);
    let client = sim.connect(delayed());
    let (hero, prop) = (sim.spawn(Hero::default()), sim.spawn(Prop::default()));
    sim.server_mut().set_viewer(client, [0.0; 3]).unwrap();
    sim.sync();
    let mut drawn = Hero::default();
    drawn.rig.root.mesh = 7;
    for tick in 1..=80 {
        let x = tick as f32;
        sim.edit(hero).rig = Rig { root: at(x), hands: [None, Some(at(x))] };
        sim.edit(prop).0 = Foreign(x);
        sim.step();
        let now = sim.now() + Duration::from_millis(11);
        sim.client_mut(client).begin_frame(now);
        if tick > 30 {
            sim.client(client).sample_into(hero, &mut drawn).unwrap();
            let Transform { at: [x, _], yaw, floor, mesh } = drawn.rig.root;
            assert!(x.fract() != 0.0 && (yaw - x * 10.0 % 360.0).abs() < 0.01, "{x} {yaw}");
            assert_eq!((floor, mesh), (x as u32, 7));
            assert_eq!(drawn.rig.hands[1].as_ref().unwrap().at[0], x);
            assert!((sim.client(client).sample(prop).unwrap().0.0 - x).abs() < 0.01);
        }
    }
}

#[test]
fn a_writer_samples_its_own_nested_values() {
    let (mut sim, client, hero) = watch(Hero::default());
    sim.server_mut().set_owner(hero, Some(client)).unwrap();
    for tick in 0..60 {
        sim.step();
        let (now, client) = (sim.now(), sim.client_mut(client));
        if client.has_authority(hero) {
            client.get_mut(hero).unwrap().rig.root = at(tick as f32);
        }
        client.begin_frame(now);
    }
    assert_eq!(sim.client(client).sample(hero).unwrap().rig.root, at(59.0));
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Stat<T> {
    base: T,
    #[rep(range = 0..=10)]
    bonuses: Vec<T>,
    regeneration: f32,
}

#[derive(Replicated, Debug, Default, PartialEq)]
enum Buffed<T> {
    #[default]
    No,
    Yes(Box<Stat<T>>),
}

#[test]
fn keys_for_numbers_reach_the_generic_fields_that_lack_them() {
    #[derive(Replicated, Debug, Default, PartialEq)]
    struct Sheet {
        #[rep(precision = 0.5, range = 0..=100)]
        health: Stat<f32>,
        #[rep(precision = 0.25)]
        speed: Buffed<f32>,
        exact: Stat<f32>,
    }
    let stat = |base, bonus| Stat { base, bonuses: vec![bonus, 50.0], regeneration: 0.123 };
    let sent = |base, bonus| Stat { bonuses: vec![bonus, 10.0], ..stat(base, bonus) };
    let (mut sim, client, sheet) = watch(Sheet::default());
    let speed = Buffed::Yes(stat(1.3, 1.3).into());
    *sim.edit(sheet) = Sheet { health: stat(200.0, 1.3), speed, exact: stat(1.3, 1.3) };
    sim.sync();
    let speed = Buffed::Yes(sent(1.25, 1.25).into());
    assert_eq!(
        *sim.copy(client, sheet),
        Sheet { health: sent(100.0, 1.5), speed, exact: sent(1.3, 1.3) }
    );
}
