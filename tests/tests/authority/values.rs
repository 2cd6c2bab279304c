//! What a client's writes and spawns may hold: whole values within a limit, and finite floats.

use replicate_runtime::glam::{Quat, Vec3};
use replicate_runtime::{Bound, SchemaError, Warning};

use crate::support::*;

const LIMIT: usize = 16 << 10;

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
enum Goal {
    #[default]
    None,
    Reach(f64),
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
#[rep(authority = "Request")]
struct Drone {
    steps: u32,
    route: Vec<u32>,
    note: String,
    logs: FastArray<String>,
    marks: FastArray<u8>,
    blanks: Vec<()>,
    #[rep(position)]
    at: [f32; 3],
    speed: Vec3,
    facing: Quat,
    #[rep(quat_bits = 10)]
    aim: [f32; 4],
    #[rep(precision = 0.5)]
    height: f32,
    #[rep(range = 0.0..=f32::INFINITY)]
    fuel: f32,
    goals: Vec<Goal>,
    heats: FastArray<f32>,
    #[rep(opaque)]
    packed: Vec<f32>,
    #[rep(non_finite)]
    reach: [f32; 2],
    #[rep(opaque, non_finite)]
    readings: Vec<f32>,
}

fn drone() -> Drone {
    Drone { aim: [1.0, 0.0, 0.0, 0.0], height: 2.0, note: "whole".into(), ..Drone::default() }
}

fn flown(limit: usize) -> (Simulation, ConnectionId, Handle<Drone>) {
    let builder = Schema::builder().opaque_from_clients(true).client_value_limit(limit);
    let mut sim = Simulation::new(builder.register::<Drone>().build().unwrap(), 1);
    let (pilot, object) = (sim.connect(faulty()), sim.spawn(drone()));
    sim.server_mut().set_owner(object, Some(pilot)).unwrap();
    sim.server_mut().allow_client_spawns::<Drone>(9).unwrap();
    sim.sync();
    warnings(&mut sim, pilot);
    (sim, pilot, object)
}

fn warnings(sim: &mut Simulation, of: ConnectionId) -> Vec<(&'static str, Bound)> {
    let overflow = |event| match event {
        ClientEvent::Warning(Warning::OutOfBounds { field, bound, .. }) => Some((field, bound)),
        _ => None,
    };
    sim.client_mut(of).drain_events().filter_map(overflow).collect()
}

#[test]
fn a_clients_values_arrive_whole_in_writes_and_spawns() {
    let (mut sim, pilot, object) = flown(LIMIT);
    let logs = ["x".repeat(3000)].into_iter().collect();
    let full = Drone { route: (0..4096).collect(), note: "x".repeat(LIMIT), logs, ..drone() };
    *sim.client_mut(pilot).get_mut(object).unwrap() = full.clone();
    sim.client_mut(pilot).spawn(full.clone()).unwrap();
    sim.sync();
    assert_eq!(sim.server().iter::<Drone>().filter(|(_, drone)| **drone == full).count(), 2);
    assert_eq!(warnings(&mut sim, pilot), []);
}

type Case = (&'static str, Bound, fn(&mut Drone));

const UNSENDABLE: [Case; 17] = [
    ("route", Bound::Size(LIMIT), |it| it.route = vec![0; 5000]),
    ("note", Bound::Size(LIMIT), |it| it.note = "x".repeat(LIMIT + 1)),
    ("note", Bound::Size(16 << 20), |it| it.note = "x".repeat(17 << 20)),
    ("blanks", Bound::Size(LIMIT), |it| it.blanks = vec![(); 5000]),
    ("logs", Bound::Size(LIMIT), |it| _ = it.logs.push("x".repeat(LIMIT + 1))),
    ("logs", Bound::Size(64 * LIMIT + 4), |it| it.logs.extend(vec!["x".repeat(LIMIT); 65])),
    ("marks", Bound::Size(64 * LIMIT + 4), |it| it.marks.extend(vec![0; 270_000])),
    ("at", Bound::Finite, |it| it.at[2] = f32::NAN),
    ("speed", Bound::Finite, |it| it.speed.y = f32::NEG_INFINITY),
    ("facing", Bound::Finite, |it| it.facing = Quat::NAN),
    ("aim", Bound::Finite, |it| it.aim = [f32::NAN; 4]),
    ("height", Bound::Finite, |it| it.height = f32::NAN),
    ("fuel", Bound::Finite, |it| it.fuel = f32::INFINITY),
    ("goals", Bound::Finite, |it| it.goals = vec![Goal::None, Goal::Reach(f64::INFINITY)]),
    ("heats", Bound::Finite, |it| it.heats.extend([1.0, f32::NAN])),
    ("packed", Bound::Finite, |it| it.packed = vec![1.0, f32::NAN]),
    ("packed", Bound::Finite, |it| it.packed = vec![1.0, f32::INFINITY]),
];

#[test]
fn a_property_that_a_client_may_not_send_is_held_back_with_a_warning_and_the_rest_goes() {
    for (field, bound, spoil) in UNSENDABLE {
        let (mut sim, pilot, object) = flown(LIMIT);
        let copy = sim.client_mut(pilot).get_mut(object).unwrap();
        spoil(copy);
        copy.steps = 1;
        sim.sync();
        assert_eq!(sim.server()[object], Drone { steps: 1, ..drone() }, "{field}");
        assert_eq!(warnings(&mut sim, pilot), [(field, bound)]);
        assert_eq!(sim.server().refused_writes().total(), 0);

        let mended = Drone { steps: 2, at: [1.0; 3], note: "mended".into(), ..drone() };
        *sim.client_mut(pilot).get_mut(object).unwrap() = mended.clone();
        sim.sync();
        assert_eq!(sim.server()[object], mended);
    }
}

#[test]
fn a_spawn_with_such_a_property_is_an_error() {
    let (mut sim, pilot, _) = flown(LIMIT);
    for (name, bound, spoil) in UNSENDABLE {
        let mut value = drone();
        spoil(&mut value);
        let refusal = match sim.client_mut(pilot).spawn(value) {
            Err(Error::ValueTooLarge { field, limit, .. }) => (field, Bound::Size(limit)),
            Err(Error::ValueNotFinite { field, .. }) => (field, Bound::Finite),
            other => panic!("{name}: {other:?}"),
        };
        assert_eq!(refusal, (name, bound));
    }
    sim.sync();
    assert_eq!(sim.server().iter::<Drone>().count(), 1);
}

#[test]
fn a_client_cannot_hide_by_writing_a_nan_position() {
    let (mut sim, pilot, object) = flown(LIMIT);
    let other = sim.connect(delayed());
    sim.server_mut().set_viewer(other, [0.0; 3]).unwrap();
    sim.sync();
    sim.client_mut(pilot).get_mut(object).unwrap().at[2] = f32::NAN;
    sim.steps(60);
    assert!(sim.server()[object].at[2].is_finite() && sim.client(other).contains(object));
}

#[test]
fn a_field_can_opt_in_to_nans_and_infinities() {
    let (mut sim, pilot, object) = flown(LIMIT);
    let copy = sim.client_mut(pilot).get_mut(object).unwrap();
    (copy.reach, copy.readings) = ([f32::NAN, f32::INFINITY], vec![f32::NAN]);
    sim.sync();
    let Drone { reach, readings, .. } = &sim.server()[object];
    assert!(reach[0].is_nan() && reach[1] == f32::INFINITY && readings[0].is_nan());
}

#[test]
fn the_server_may_give_a_writer_what_that_could_not_send() {
    let (mut sim, pilot, object) = flown(LIMIT);
    sim.edit(object).note = "x".repeat(100_000);
    sim.edit(object).heats.push(f32::INFINITY);
    sim.sync();
    let copy = sim.client_mut(pilot).get_mut(object).unwrap();
    assert_eq!(copy.note.len(), 100_000);
    copy.heats.push(1.0);
    sim.sync();
    assert_eq!(Vec::from_iter(sim.server()[object].heats.values().copied()), [f32::INFINITY, 1.0]);
    assert_eq!(warnings(&mut sim, pilot), []);
}

#[test]
fn an_object_that_is_larger_than_the_queue_of_calls_can_be_handed_to_a_client() {
    let (mut sim, pilot, _) = flown(LIMIT);
    sim.set_link(pilot, delayed());
    let object = sim.spawn(Drone { note: "x".repeat(5 << 20), ..drone() });
    sim.server_mut().set_owner(object, Some(pilot)).unwrap();
    sim.sync();
    assert!(sim.client(pilot).has_authority(object));
}

#[test]
fn the_schema_sets_the_limit() {
    let (mut sim, pilot, object) = flown(100_000);
    sim.client_mut(pilot).get_mut(object).unwrap().note = "x".repeat(100_000);
    sim.sync();
    assert_eq!(sim.server()[object].note.len(), 100_000);
    assert_ne!(sim.server().schema().fingerprint(), flown(LIMIT).0.server().schema().fingerprint());
    let refusal = Schema::builder().client_value_limit(63).build().unwrap_err();
    assert_eq!(refusal, SchemaError::ClientValueLimit(63));
}

#[test]
fn the_server_refuses_an_infinity_that_was_put_in_a_packet() {
    #[derive(Replicated, Default)]
    #[rep(authority = "Request")]
    struct Puck(f32);
    let mut refused = 0;
    for bit in 0.. {
        let mut sim = simulate!(Puck);
        let (player, puck) = (sim.connect(Link::default()), sim.spawn(Puck(0.0)));
        sim.server_mut().set_owner(puck, Some(player)).unwrap();
        sim.sync();
        // One bit more in its exponent makes it infinite.
        sim.client_mut(player).get_mut(puck).unwrap().0 = 1.0;
        let (now, mut packet) = (sim.now() + Duration::from_millis(30), Vec::new());
        sim.client_mut(player).send(now, |bytes| packet = bytes.to_vec());
        let Some(byte) = packet.get_mut(bit / 8) else { break };
        *byte ^= 1 << (bit % 8);
        _ = sim.server_mut().receive(now, player, &packet);
        assert!(sim.server()[puck].0.is_finite());
        refused += sim.server().refused_writes().malformed;
    }
    assert!(refused > 0);
}
