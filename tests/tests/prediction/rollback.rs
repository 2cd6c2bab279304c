//! When a client rolls back, and what it then simulates and draws.

use replicate_runtime::prelude::*;
use replicate_tests::Script;

use crate::game::*;

#[test]
fn a_player_sees_its_move_in_the_same_frame() {
    let mut game = Game::new(slow());
    game.tick(RIGHT);
    assert!(game.drawn_x() > 0.0);
    assert_eq!(game.client().get(game.ship).unwrap().x, 0.0);
}

#[test]
fn rounding_causes_no_rollback() {
    let mut game = Game::new(slow());
    // It moves by less than its precision, and is updated five times a second.
    let ball = game.sim.spawn(Ball { speed: 0.003, ..Ball::default() });
    game.hold(IDLE, 30);
    let before = game.rollbacks();
    (0..600).for_each(|frame| game.tick(Pad { stick: (frame as f32 / 7.0).sin(), fire: 0 }));
    assert_eq!(game.rollbacks(), before);
    for client in [game.player, game.onlooker] {
        assert!(game.sim.client(client).predicted(ball).unwrap().x > game.sim.server()[ball].x);
    }
}

#[test]
fn one_error_causes_one_rollback() {
    let mut game = Game::new(slow());
    for _ in 0..5 {
        let before = game.rollbacks();
        game.on_server().x += 5.0;
        game.hold(RIGHT, 60);
        assert_eq!(game.rollbacks(), before + 1);
    }
}

#[test]
fn a_move_that_the_server_never_makes_is_taken_back() {
    let mut game = Game::new(slow());
    game.sim.black_out_from(game.player, 500);
    game.hold(RIGHT, 5);
    assert!(game.predicted().x > 1.0);
    game.hold(IDLE, 90);
    assert_eq!((game.on_server().x, game.predicted().x, game.drawn_x()), (0.0, 0.0, 0.0));
}

#[test]
fn a_server_state_that_is_ahead_of_the_client_is_checked() {
    let mut game = Game::new(slow());
    game.sim.stall_client(game.player, 1000);
    game.on_server().x = 50.0;
    game.hold(IDLE, 62);
    assert_eq!(game.predicted().x, 50.0);
}

#[test]
fn a_smoothed_value_never_leaks_into_the_simulation() {
    let mut game = Game::new(slow());
    game.on_server().x = 9.0;
    let mut last = 0.0;
    for _ in 0..40 {
        game.tick(IDLE);
        assert!([0.0, 9.0].contains(&game.predicted().x));
        assert!((last..last + 1.5).contains(&game.drawn_x()), "{last} to {}", game.drawn_x());
        last = game.drawn_x();
    }
    assert_eq!(last, 9.0);
}

#[test]
fn a_teleport_is_not_smoothed() {
    let mut game = Game::new(slow());
    game.on_server().x = 9.0;
    game.sim.server_mut().teleport(game.ship).unwrap();
    for _ in 0..40 {
        game.tick(IDLE);
        assert_eq!(game.drawn_x(), game.predicted().x);
    }
    assert_eq!(game.drawn_x(), 9.0);
}

#[test]
fn hidden_physics_state_rolls_back_too() {
    let mut game = Game::new(slow());
    let (ship, mut odometer, mut replays) = (game.ship, 0, 0);
    for tick in 0..200 {
        game.on_server().x += f32::from(tick % 40 == 20);
        let frame = |client: &mut Client, now| {
            client.set_input(ship, Pad { stick: 0.0, fire: u16::from(tick % 4 == 0) })?;
            client.predict(now, |step| {
                step.keep(&mut odometer);
                odometer += step.input(ship).fire;
                replays += u32::from(step.is_replay());
                simulate(step)
            })
        };
        game.tick_with(|_| {}, frame);
    }
    assert!(replays >= 50);
    assert_eq!(odometer, 50);
}

#[test]
fn a_component_with_a_fast_array_is_predicted_and_corrected() {
    let mut game = Game::new(slow());
    let log = game.sim.server_mut().add_component(game.ship, Log::default()).unwrap();
    game.hold(IDLE, 30);
    let shots =
        |game: &Game| Vec::from_iter(game.client().predicted(log).unwrap().shots.values().copied());
    let before = game.rollbacks();
    game.tick(FIRE);
    assert_eq!(shots(&game), [1]);
    game.hold(IDLE, 30);
    assert_eq!(game.rollbacks(), before);

    let added = game.sim.edit(log).shots.push(9);
    game.tick(Pad { stick: 0.0, fire: 3 });
    game.hold(IDLE, 30);
    assert_eq!((shots(&game), game.rollbacks()), (vec![1, 9, 3], before + 1));
    assert_eq!(game.client().predicted(log).unwrap().shots.get(added), Some(&9));
}

#[test]
fn prediction_starts_and_stops_without_a_jump() {
    let mut game = Game::new(slow());
    let car = game.sim.spawn(Ball { speed: 0.2, ..Ball::default() });
    game.sim.server_mut().set_update_hz(car, Some(60.0)).unwrap();
    game.hold(IDLE, 60);
    let mut last = game.client().sample(car).unwrap().x;
    for is_inside in [false, true, false] {
        game.sim.server_mut().set_predicted(car, game.player, is_inside).unwrap();
        for _ in 0..60 {
            game.tick(IDLE);
            let x = game.client().sample(car).unwrap().x;
            assert!((x - last).abs() < 0.8, "{last} to {x}");
            assert_eq!(game.client().vanished().count(), 0);
            last = x;
        }
        assert_eq!(game.client().predicted(car).is_some(), is_inside);
        assert_eq!(last > game.sim.server()[car].x, is_inside);
    }
}

#[test]
fn a_correction_does_not_wait_for_the_budget() {
    let mut game = Game::new(slow());
    let crowd: Vec<_> = (0..2000).map(|_| game.sim.spawn(Ship::default())).collect();
    game.sim.server_mut().set_bandwidth(game.player, 4000).unwrap();
    for tick in 0..70 {
        crowd.iter().for_each(|&ship| game.sim.edit(ship).x += 1.0);
        game.on_server().x = if tick < 60 { 0.0 } else { 7.0 };
        game.tick(IDLE);
    }
    assert_eq!(game.predicted().x, 7.0);
}

#[test]
fn handlers_run_on_the_copy_when_the_servers_value_comes() {
    let mut game = Game::new(slow());
    game.tick(FIRE);
    game.on_server().x = 1.0;
    game.hold(IDLE, 8);
    assert_eq!(
        (game.predicted().shots, &game.client().get(game.ship).unwrap().handled[..]),
        (1, &[][..])
    );
    game.hold(IDLE, 30);
    assert_eq!(game.client().get(game.ship).unwrap().handled, [1]);
    assert_eq!(game.predicted().handled, []);
}

#[test]
fn a_prediction_is_told_nothing_that_its_copy_is_denied() {
    let mut game = Game::new(slow());
    let (before, ball) = (game.rollbacks(), game.sim.spawn(Ball::default()));
    game.sim.server_mut().set_owner_only(ball, true).unwrap();
    game.on_server().secret = 7;
    game.hold(IDLE, 30);
    assert_eq!((game.predicted().secret, game.rollbacks()), (0, before));
    assert!(game.client().predicted(ball).is_none());
}

#[test]
fn explain_and_the_profiler_name_the_mispredicted_field() {
    let mut game = Game::new(slow());
    game.sim.server_mut().set_profiling(true);
    for _ in 0..3 {
        game.on_server().x += 1.0;
        game.hold(IDLE, 90);
    }
    let server = game.sim.server();
    let explanation = server.explain(game.player, game.ship).unwrap();
    assert!(
        explanation.is_predicted && !server.explain(game.onlooker, game.ship).unwrap().is_predicted
    );
    assert_eq!(explanation.most_mispredicted, Some(("x", 3)), "{explanation}");
    let profile = server.profile().unwrap();
    let counts =
        profile.types.iter().flat_map(|it| &it.properties).map(|it| (it.name, it.mispredictions));
    assert_eq!(Vec::from_iter(counts.filter(|it| it.1 > 0)), [("x", 3)], "{profile}");
}

#[test]
fn a_new_connection_starts_afresh() {
    let mut game = Game::new(slow());
    game.hold(RIGHT, 30);
    game.player = game.sim.reconnect(game.player, slow());
    assert!(game.client().predicted(game.ship).is_none());
    game.sim.server_mut().set_owner(game.ship, Some(game.player)).unwrap();
    game.hold(RIGHT, 90);
    game.hold(IDLE, 60);
    assert!(game.predicted().x > 20.0 && game.predicted().x == game.on_server().x);
}
