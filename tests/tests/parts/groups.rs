//! Subobjects in net groups.

use replicate_runtime::Error;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::Simulation;
use replicate_tests::{Script, faulty};

const RED: u64 = 1;
const BLUE: u64 = 2;

#[derive(Replicated, Default)]
struct Plan(u8);

#[derive(Rpc)]
#[rpc(on = Plan, to = "Multicast")]
struct Signal;

/// A red and a blue player, and a subobject that has just been put in the red group.
struct Game {
    sim: Simulation,
    players: [ConnectionId; 2],
    base: Handle<Plan>,
    secret: Handle<Plan>,
}

impl Game {
    fn new(seed: u64) -> Self {
        let schema = Schema::builder().register::<Plan>().register_rpc::<Signal>();
        let mut sim = Simulation::new(schema.build().unwrap(), seed);
        let players = [RED, BLUE].map(|group| {
            let player = sim.connect(faulty());
            sim.server_mut().join_group(player, group).unwrap();
            player
        });
        let base = sim.spawn(Plan(0));
        sim.sync();
        let secret = sim.server_mut().add_subobject(base, Plan(7)).unwrap();
        sim.server_mut().add_to_net_group(secret, RED).unwrap();
        Self { sim, players, base, secret }
    }

    /// Which players have the secret after an edit.
    fn after(&mut self, edit: impl FnOnce(&mut Server) -> Result<(), Error>) -> [bool; 2] {
        edit(self.sim.server_mut()).unwrap();
        self.sim.sync();
        self.players.map(|player| self.sim.client(player).contains(self.secret))
    }
}

#[test]
fn a_net_group_alone_keeps_a_subobject_from_the_others() {
    let mut game = Game::new(1);
    let [red, blue] = game.players;
    assert_eq!(game.after(|_| Ok(())), [true, false]);
    assert_eq!(game.after(|server| server.join_group(blue, RED)), [true, true]);
    assert_eq!(game.after(|server| server.leave_group(red, RED)), [false, true]);
}

#[test]
fn out_of_its_last_group_a_subobject_goes_to_nobody_until_it_is_registered() {
    let mut game = Game::new(1);
    let secret = game.secret;
    assert_eq!(game.after(|server| server.remove_from_net_group(secret, RED)), [false, false]);
    assert_eq!(game.after(|server| server.add_to_net_group(secret, BLUE)), [false, true]);
    assert_eq!(game.after(|server| server.remove_from_net_group(secret, BLUE)), [false, false]);
    assert_eq!(game.after(|server| server.register_subobject(secret, Condition::None)), [true; 2]);
}

#[test]
fn a_group_and_a_condition_must_both_hold() {
    let mut game = Game::new(1);
    let Game { players: [red, blue], base, secret, .. } = game;
    let register =
        |condition| move |server: &mut Server| server.register_subobject(secret, condition);
    assert_eq!(game.after(register(Condition::OwnerOnly)), [false, false]);
    assert_eq!(game.after(|server| server.set_owner(base, Some(blue))), [false, false]);
    assert_eq!(game.after(|server| server.set_owner(base, Some(red))), [true, false]);
    assert_eq!(game.after(|server| server.unregister_subobject(secret)), [false, false]);
    assert_eq!(game.after(register(Condition::None)), [true, false]);
    assert_eq!(game.after(register(Condition::InitialOnly)), [true, false]);
}

#[test]
fn calls_reach_only_the_group_however_soon_the_subobject_ends() {
    for (seed, ticks) in (0..12).zip([0, 1, 30].into_iter().cycle()) {
        let Game { mut sim, players: [red, blue], base, secret } = Game::new(seed);
        sim.server_mut().set_owner(base, Some(blue)).unwrap();
        sim.server_mut().call(secret, Signal).unwrap();
        sim.steps(ticks);
        sim.server_mut().despawn(secret).unwrap();
        sim.sync();
        let heard = [red, blue].map(|player| {
            let is_of_secret = |event: &ClientEvent| match event {
                ClientEvent::Call { .. } => true,
                ClientEvent::Spawned { object, .. } => object.id() == secret.id(),
                _ => false,
            };
            sim.client_mut(player).drain_events().filter(is_of_secret).count()
        });
        assert_eq!(heard, [2, 0], "seed {seed}");
    }
}
