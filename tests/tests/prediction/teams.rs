//! What teammates and spectators are told of predicted objects.

use replicate_runtime::prelude::*;
use replicate_runtime::sim::Simulation;
use replicate_tests::Script;

use crate::game::*;

const RED: Option<u64> = Some(1);

#[derive(Replicated, Clone, Default)]
#[rep(predict = "Everyone")]
struct Flag {
    #[rep(cond = "TeamOnly")]
    code: u32,
    #[rep(cond = "OwnerOnly")]
    charge: u32,
}

/// A flag that the first of two red players owns.
fn flag_game(seed: u64) -> (Simulation, [ConnectionId; 2], Handle<Flag>) {
    let schema = Schema::builder().register::<Flag>().tick_rate(60).build().unwrap();
    let mut sim = Simulation::new(schema, seed);
    let players = [(); 2].map(|()| sim.connect(bad()));
    players.into_iter().for_each(|player| sim.server_mut().set_team(player, RED).unwrap());
    let flag = sim.spawn(Flag { code: 1, charge: 1 });
    sim.server_mut().set_owner(flag, Some(players[0])).unwrap();
    sim.sync();
    (sim, players, flag)
}

/// Plays for some ticks, and returns what a client predicts after each.
fn predictions(
    sim: &mut Simulation,
    (client, flag): (ConnectionId, Handle<Flag>),
    ticks: usize,
) -> Vec<(u32, u32)> {
    let idle = |_: &mut Step| Ok::<(), replicate_runtime::Error>(());
    let mut tick = || {
        sim.play(|server| server.step(idle), |_, client, now| client.predict(now, idle)).unwrap();
        sim.client(client).predicted(flag).map(|flag| (flag.code, flag.charge))
    };
    (0..ticks).filter_map(|_| tick()).collect()
}

#[test]
fn a_prediction_has_private_values_only_from_while_its_connection_may_see_them() {
    for seed in 0..4 {
        let (mut sim, [owner, other], flag) = flag_game(seed);
        let write = |sim: &mut Simulation, value| {
            *sim.edit(flag) = Flag { code: value, charge: value };
            predictions(sim, (other, flag), 240)
        };
        assert_eq!(write(&mut sim, 2).last(), Some(&(2, 0)));

        sim.server_mut().set_team(other, None).unwrap();
        let seen = write(&mut sim, 3);
        assert!(!seen.is_empty() && seen.iter().all(|&it| it == (2, 0)), "{seen:?}");

        sim.server_mut().spectate(other, Some(owner)).unwrap();
        assert_eq!(write(&mut sim, 4).last(), Some(&(4, 4)));

        sim.server_mut().spectate(other, None).unwrap();
        let seen = write(&mut sim, 5);
        assert!(!seen.is_empty() && seen.iter().all(|&it| it == (4, 4)), "{seen:?}");
    }
}

#[test]
fn a_spectator_neither_predicts_nor_steers_the_players_ship_and_hears_its_effects() {
    let mut game = Game::new(slow());
    let (fan, ship) = (game.onlooker, game.ship);
    game.sim.server_mut().spectate(fan, Some(game.player)).unwrap();
    game.hold(RIGHT, 30);
    game.tick(FIRE);
    game.hold(IDLE, 60);
    let (x, client) = (game.on_server().x, game.sim.client_mut(fan));
    assert!(client.predicted(ship).is_none() && client.controlled::<Ship>().is_empty());
    assert!(x > 5.0 && (client[ship].x - x).abs() < 0.01);
    let calls = client.drain_events().filter(|event| matches!(event, ClientEvent::Call { .. }));
    assert_eq!(calls.count(), 1);
}
