//! `any_caller` calls on objects that stop being relevant.

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::{Dormancy, Error};
use replicate_tests::{SECOND, Script};

#[derive(Replicated, Default)]
#[rep(cull_distance = 50)]
struct Door {
    #[rep(position)]
    at: [f32; 2],
    uses: u8,
}

#[derive(Rpc)]
#[rpc(on = Door, to = "Server", any_caller, handler = "count")]
struct Use;

#[derive(Rpc)]
#[rpc(on = Door, to = "Server", any_caller, unreliable, handler = "count")]
struct Knock;

impl Door {
    fn count<C>(&mut self, _call: C) {
        self.uses += 1;
    }
}

struct Game {
    sim: Simulation,
    player: ConnectionId,
    /// A door, or its handle, which is a subobject.
    target: Handle<Door>,
}

/// Each way to set up a player who stands at a door.
fn games() -> impl Iterator<Item = Game> {
    let cases = [Dormancy::Awake, Dormancy::DormantAll].into_iter().flat_map(|dormancy| {
        [(30, false), (65, false), (65, true), (300, false)].map(|case| (dormancy, case))
    });
    cases.map(|(dormancy, (latency_ms, is_subobject))| {
        let schema = Schema::builder().register::<Door>().register_rpc::<Use>();
        let mut sim = Simulation::new(schema.register_rpc::<Knock>().build().unwrap(), 1);
        let player = sim.connect(Link::default().latency_ms(latency_ms));
        let door = sim.spawn(Door::default());
        let server = sim.server_mut();
        let target =
            if is_subobject { server.add_subobject(door, Door::default()).unwrap() } else { door };
        server.set_dormancy(door, dormancy).unwrap();
        server.set_viewer(player, [0.0; 3]).unwrap();
        sim.steps(20 * SECOND);
        Game { sim, player, target }
    })
}

impl Game {
    fn walk_away(&mut self) {
        self.sim.server_mut().set_viewer(self.player, [5000.0, 0.0, 0.0]).unwrap();
    }

    fn call(&mut self) -> Result<(), Error> {
        self.sim.client_mut(self.player).call(self.target, Use)
    }

    /// How many calls have run, and how many were refused.
    fn outcome(&mut self) -> (u8, u64) {
        self.sim.sync();
        let server = self.sim.server();
        (server[self.target].uses, server.dropped_calls().not_permitted)
    }
}

#[test]
fn a_door_cannot_be_opened_from_out_of_range() {
    for wait in [1, 2, SECOND, 20 * SECOND] {
        for mut game in games() {
            game.walk_away();
            game.sim.steps(wait);
            // An awake door's copy soon ends.
            let refused = u64::from(game.call().is_ok());
            assert_eq!(game.outcome(), (0, refused));
        }
    }
}

#[test]
fn a_call_that_is_in_flight_when_its_caller_walks_away_runs() {
    for mut game in games() {
        game.call().unwrap();
        game.sim.client_mut(game.player).call(game.target, Knock).unwrap();
        game.walk_away();
        assert_eq!(game.outcome(), (2, 0));
    }
}

#[test]
fn the_time_that_a_call_is_resent_for_counts_up_to_two_seconds() {
    for (outage_ms, outcome) in [(100, (2, 0)), (1000, (2, 0)), (4000, (0, 2))] {
        for mut game in games() {
            game.sim.black_out_from(game.player, outage_ms);
            (0..2).for_each(|_| game.call().unwrap());
            game.sim.step();
            game.walk_away();
            assert_eq!(game.outcome(), outcome, "{outage_ms} ms");
        }
    }
}

#[test]
fn a_call_from_out_of_range_gains_nothing_by_being_resent() {
    for mut game in games() {
        game.walk_away();
        game.sim.step();
        game.sim.black_out_from(game.player, 500);
        let refused = u64::from(game.call().is_ok());
        assert_eq!(game.outcome(), (0, refused));
    }
}

#[test]
fn a_call_that_is_in_flight_when_the_game_hides_its_object_runs() {
    for mut game in games() {
        game.call().unwrap();
        game.sim.step();
        let server = game.sim.server_mut();
        server.set_interest_key(server.root_of(game.target).unwrap(), 9).unwrap();
        assert_eq!(game.outcome(), (1, 0));
    }
}

#[test]
fn a_call_from_the_edge_of_range_runs_on_a_link_with_jitter() {
    for seed in 0..50 {
        let schema = Schema::builder().register::<Door>().register_rpc::<Use>();
        let mut sim = Simulation::new(schema.build().unwrap(), seed);
        let player = sim.connect(Link::default().latency_ms(30).jitter_ms(120));
        let target = sim.spawn(Door::default());
        sim.server_mut().set_viewer(player, [0.0; 3]).unwrap();
        sim.steps(20 * SECOND);
        let mut game = Game { sim, player, target };
        game.call().unwrap();
        game.sim.step();
        game.walk_away();
        assert_eq!(game.outcome(), (1, 0), "seed {seed}");
    }
}

#[test]
fn a_young_connection_gets_no_more_time_than_an_old_one() {
    let schema = Schema::builder().register::<Door>().register_rpc::<Use>();
    let mut sim = Simulation::new(schema.build().unwrap(), 1);
    let (player, target) =
        (sim.connect(Link::default().latency_ms(65)), sim.spawn(Door::default()));
    sim.server_mut().set_dormancy(target, Dormancy::DormantAll).unwrap();
    for x in [0.0, 5000.0] {
        sim.server_mut().set_viewer(player, [x, 0.0, 0.0]).unwrap();
        sim.sync();
    }
    let mut game = Game { sim, player, target };
    game.call().unwrap();
    assert_eq!(game.outcome(), (0, 1));
}
