//! Every kind of field can be predicted, corrected, drawn and rewound.

use std::collections::{BTreeSet, HashMap, VecDeque};

use replicate_runtime::prelude::*;
use replicate_runtime::sim::Simulation;
use replicate_runtime::{Error, Name};
use replicate_tests::Script;

use crate::game::{Pad, slow};

/// Another crate's type.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Metres(f32);

mod metres {
    use super::Metres;

    pub fn to_wire(metres: &Metres) -> f32 {
        metres.0
    }

    pub fn from_wire(metres: f32) -> Metres {
        Metres(metres)
    }
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Transform<T> {
    #[rep(interpolate)]
    at: [T; 2],
    #[rep(interpolate = "degrees")]
    heading: f32,
    zone: u8,
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
#[rep(input = Pad, predict, rewind)]
struct Rover {
    #[rep(precision = 0.1)]
    transform: Transform<f32>,
    #[rep(with = metres, interpolate, precision = 0.1)]
    depth: Metres,
    #[rep(precision = 0.1)]
    heat: HashMap<Name, (u8, f64)>,
    visited: BTreeSet<u32>,
    #[rep(precision = 0.1)]
    samples: FastMap<String, f32>,
    log: VecDeque<Name>,
    #[rep(opaque)]
    notes: HashMap<u8, u8>,
}

/// Its only smoothed fields are nested.
#[derive(Replicated, Default)]
#[rep(rewind)]
struct Drone(Transform<f32>);

fn simulate(step: &mut Step) -> Result<(), Error> {
    for handle in step.simulated::<Rover>() {
        let (stick, tick) = (step.input(handle).stick, step.tick() as u32);
        let rover = &mut step[handle];
        if stick != 0.0 {
            rover.transform.at[0] += stick / 3.0;
            rover.depth.0 += stick / 7.0;
            rover.heat.entry(format!("wheel {}", tick % 5).into()).or_default().1 += 0.013;
            rover.visited.insert(tick % 11);
            rover.samples.remove(&(tick % 4).to_string());
            rover.samples.insert((tick % 7).to_string(), tick as f32 / 3.0);
            rover.log.push_back(tick.to_string().into());
            rover.log.drain(..rover.log.len() / 4);
            rover.notes.insert(tick as u8 % 9, tick as u8);
        }
    }
    Ok(())
}

struct Game {
    sim: Simulation,
    player: ConnectionId,
    rover: Handle<Rover>,
}

impl Game {
    fn new() -> Self {
        let schema = Schema::builder().tick_rate(60).register::<Rover>().register::<Drone>();
        let mut sim = Simulation::new(schema.build().unwrap(), 1);
        let (player, rover) = (sim.connect(slow()), sim.spawn(Rover::default()));
        sim.server_mut().set_owner(rover, Some(player)).unwrap();
        sim.sync();
        let mut game = Self { sim, player, rover };
        game.hold(0.0, 120);
        game
    }

    /// Returns the rollbacks that it took.
    fn hold(&mut self, stick: f32, ticks: usize) -> u64 {
        let (before, rover) = (self.client().prediction_stats().rollbacks, self.rover);
        let frame = |_, client: &mut Client, now| {
            client.set_input(rover, Pad { stick, fire: 0 })?;
            client.predict(now, simulate)
        };
        (0..ticks).for_each(|_| self.sim.play(|server| server.step(simulate), frame).unwrap());
        self.client().prediction_stats().rollbacks - before
    }

    fn client(&self) -> &Client {
        self.sim.client(self.player)
    }
}

#[test]
fn collections_and_converted_fields_are_predicted_exactly_and_corrected() {
    let mut game = Game::new();
    assert_eq!(game.hold(1.0, 100), 0);
    let edits: [fn(&mut Rover); 7] = [
        |rover| rover.transform.zone = 3,
        |rover| rover.depth.0 += 0.777,
        |rover| _ = rover.heat.insert("axle".into(), (1, 0.123)),
        |rover| _ = rover.visited.insert(99),
        |rover| _ = rover.samples.insert("ice".into(), 0.123),
        |rover| rover.log.push_front("storm".into()),
        |rover| _ = rover.notes.insert(200, 1),
    ];
    for edit in edits {
        assert_eq!(game.hold(1.0, 10) + game.hold(0.0, 30), 0);
        edit(game.sim.edit(game.rover));
        assert_eq!(game.hold(1.0, 5) + game.hold(0.0, 30), 1);
        assert_eq!(game.client().predicted(game.rover), game.sim.server().get(game.rover));
    }
}

#[test]
fn precision_is_the_tolerance_of_each_entry_of_a_map() {
    let mut game = Game::new();
    game.hold(1.0, 30);
    game.hold(0.0, 30);
    game.sim.edit(game.rover).heat.values_mut().for_each(|heat| heat.1 += 0.03);
    assert_eq!(game.hold(0.0, 30), 0);
    game.sim.edit(game.rover).heat.values_mut().take(1).for_each(|heat| heat.0 += 1);
    assert_eq!(game.hold(0.0, 30), 1);
}

#[test]
fn nested_and_converted_fields_are_smoothed_and_an_angle_turns_the_short_way() {
    let mut game = Game::new();
    let rover = game.sim.edit(game.rover);
    (rover.transform, rover.depth) =
        (Transform { at: [9.0, 0.0], heading: 351.0, zone: 1 }, Metres(9.0));
    let mut drawn = Rover { visited: [7].into(), ..Rover::default() };
    for _ in 0..40 {
        let last = drawn.depth.0;
        game.hold(0.0, 1);
        game.client().sample_into(game.rover, &mut drawn).unwrap();
        let (Transform { at, heading, zone }, depth) = (&drawn.transform, drawn.depth.0);
        assert!((last - 0.001..last + 1.5).contains(&depth), "{last} to {depth}");
        let turn = (heading + depth + 180.0).rem_euclid(360.0) - 180.0;
        assert!((at[0] - depth).abs() < 0.001 && turn.abs() < 0.001, "{drawn:?}");
        assert_eq!(*zone, game.client().predicted(game.rover).unwrap().transform.zone);
    }
    assert_eq!((drawn.depth, drawn.visited), (Metres(9.0), [7].into()));
}

#[test]
fn a_nested_field_is_rewound_between_ticks() {
    let mut game = Game::new();
    let (rover, drone) = (game.rover, game.sim.spawn(Drone::default()));
    let (mut drawn, mut seen) = (None, None);
    for frame in 0..200 {
        game.sim.edit(drone).0.at[0] += 1.0;
        let mut on_server = |step: &mut Step| {
            if step.input(rover).fire != 0 {
                seen = step.seen_by(rover).get(drone).map(|it| it.0.at[0]);
            }
            Ok(())
        };
        let on_client = |_, client: &mut Client, now| {
            drawn = client.sample(drone).filter(|_| frame == 150).map(|it| it.0.at[0]).or(drawn);
            client.set_input(rover, Pad { stick: 0.0, fire: u16::from(frame == 150) })?;
            client.predict(now, simulate)
        };
        game.sim.play(|server| server.step(&mut on_server), on_client).unwrap();
    }
    let (drawn, seen) = (drawn.unwrap(), seen.unwrap());
    assert!((drawn - seen).abs() < 0.05 && seen.fract() != 0.0, "{drawn} and {seen}");
}
