//! Inputs, and the clock that gets them to the server in time.

use std::time::Duration;

use replicate_runtime::predict::Prediction;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::{Error, LocalPlayer, SchemaError, Warning};
use replicate_tests::Script;

use crate::game::*;

const TICK: Duration = Duration::from_nanos(1_000_000_000 / 60);

fn mean_wait(game: &mut Game) -> f64 {
    let before = game.sim.server().input_stats(game.player);
    game.hold(RIGHT, 120);
    let after = game.sim.server().input_stats(game.player);
    assert_eq!(after.missing, before.missing);
    (after.ticks_waited - before.ticks_waited) as f64 / 120.0
}

#[test]
fn inputs_are_not_late_on_localhost() {
    let mut game = Game::new(Link::default());
    assert!(mean_wait(&mut game) <= 2.0);
    assert_eq!(game.sim.server().input_stats(game.player).missing, 0);
}

#[test]
fn an_input_is_given_in_the_tick_that_it_was_predicted_in() {
    let mut game = Game::new(slow().jitter_ms(20));
    let (ship, mut predicted, mut given) = (game.ship, Vec::new(), Vec::new());
    for frame in 0..150 {
        game.tick_with(
            |step| given.push((step.tick(), step.input(ship))),
            |client, now| {
                client.set_input(ship, Pad { stick: (frame as f32).sin(), fire: 0 })?;
                client.predict(now, |step| {
                    predicted.push((step.tick(), step.input(ship)));
                    simulate(step)
                })
            },
        );
    }
    assert!(predicted[..120].iter().all(|input| given.contains(input)));
}

#[test]
fn a_missing_input_does_not_look_like_an_idle_one() {
    let mut game = Game::new(slow());
    game.hold(IDLE, 20);
    assert_eq!(game.inputs, [(IDLE, true); 20]);
    game.hold(RIGHT, 30);
    game.sim.black_out_from(game.player, 1000);
    game.inputs.clear();
    game.hold(RIGHT, 50);
    game.inputs.retain(|(_, is_made)| !is_made);
    assert_eq!(game.inputs[..15], [(RIGHT, false); 15]);
    assert_eq!(game.inputs[16..30], [(IDLE, false); 14]);
}

#[test]
fn one_press_fires_once_at_any_frame_rate_and_loss() {
    // A press is made in every third frame.
    for (seed, (frames_in_tick, ticks_in_frame)) in
        (1..).zip([(1, 1), (2, 1), (1, 4), (1, 1), (1, 20)])
    {
        let mut game = Game::of(Simulation::new(schema(), seed), bad());
        let (mut frames, mut presses) = (0, 0);
        for tick in 0..900 {
            let frame = |client: &mut Client, now: Duration| {
                for part in (0..frames_in_tick).filter(|_| tick % ticks_in_frame == 0) {
                    frames += 1;
                    presses += u16::from(frames % 3 == 0);
                    let fire = if frames % 3 == 0 { presses } else { 0 };
                    play(client, now + TICK * part / frames_in_tick, Pad { stick: 0.5, fire })?;
                }
                Ok(())
            };
            game.tick_with(|_| {}, frame);
        }
        game.hold(IDLE, 300);
        let mut given = game.presses();
        given.sort_unstable();
        assert_eq!(given, Vec::from_iter(1..=presses), "seed {seed}");
    }
}

#[test]
fn presses_between_two_ticks_each_get_a_tick() {
    let mut game = Game::new(slow());
    game.tick_with(
        |_| {},
        |client, now| {
            [1, 0, 1, 3, 0]
                .into_iter()
                .try_for_each(|fire| play(client, now, Pad { stick: 0.0, fire }))
        },
    );
    game.hold(IDLE, 30);
    assert_eq!(game.presses(), [1, 1, 3]);
}

#[test]
fn a_press_outlasts_a_blackout() {
    let mut game = Game::new(slow());
    game.sim.black_out_from(game.player, 3000);
    game.tick(FIRE);
    game.hold(IDLE, 400);
    assert_eq!(game.presses(), [1]);
    assert_eq!(game.sim.server().input_stats(game.player).late_presses, 1);
    assert_eq!(game.predicted().shots, 1);
}

#[test]
fn a_fast_clock_gains_nothing() {
    let mut game = Game::new(slow());
    let start = game.sim.now();
    for _ in 0..300 {
        game.tick_with(|_| {}, |client, now| play(client, now + (now - start) * 2, RIGHT));
    }
    assert!(game.on_server().x <= 100.0);
}

#[test]
fn a_clock_jump_does_not_spoil_the_history() {
    for hitch in [100, 1000, 5000] {
        let mut game = Game::new(slow());
        game.hold(RIGHT, 30);
        game.sim.stall_client(game.player, hitch);
        game.hold(RIGHT, hitch as usize * 60 / 1000 + 45);
        let before = game.rollbacks();
        assert!(mean_wait(&mut game) <= 3.0, "after {hitch} ms");
        game.hold(IDLE, 60);
        assert_eq!((game.rollbacks(), game.predicted().x), (before, game.on_server().x));
    }
}

#[test]
fn the_clock_follows_a_change_of_route_and_a_stalled_server() {
    let mut game = Game::new(slow());
    game.sim.set_link(game.player, Link::default().latency_ms(200));
    game.hold(RIGHT, 60);
    assert!(mean_wait(&mut game) <= 3.0);
    game.sim.set_link(game.player, Link::default().latency_ms(10));
    game.hold(RIGHT, 420);
    assert!(mean_wait(&mut game) <= 3.0);
    game.sim.stall_server(1000);
    game.hold(RIGHT, 540);
    assert!(mean_wait(&mut game) <= 3.0);
}

#[test]
fn input_delay_puts_off_the_players_own_move() {
    let mut game = Game::new(slow());
    game.sim.client_mut(game.player).set_prediction(Prediction::default().input_delay(3)).unwrap();
    game.hold(IDLE, 30);
    let before = game.rollbacks();
    game.hold(RIGHT, 3);
    assert_eq!(game.predicted().x, 0.0);
    game.tick(RIGHT);
    assert!(game.predicted().x > 0.0);
    game.hold(RIGHT, 60);
    assert_eq!((game.missing(), game.rollbacks()), (0, before));
}

#[test]
fn a_client_controls_each_object_that_it_owns_and_no_other() {
    let mut game = Game::new(slow());
    let [second, others] = [(); 2].map(|()| game.sim.spawn(Ship::default()));
    game.sim.server_mut().set_owner(second, Some(game.player)).unwrap();
    game.hold(IDLE, 30);
    for _ in 0..30 {
        game.tick_with(
            |_| {},
            |client, now| {
                assert_eq!(client.set_input(others, RIGHT), Err(Error::NotOwner(others.id())));
                let nan = client.set_input(second, Pad { stick: f32::NAN, fire: 0 });
                assert!(matches!(nan, Err(Error::ValueNotFinite { field: "stick", .. })));
                client.set_input(second, Pad { stick: -1.0, fire: 0 })?;
                client.set_input(client.controlled::<Ship>()[0], RIGHT)?;
                client.predict(now, simulate)
            },
        );
    }
    // The inputs that are on their way when the owner changes count for nothing.
    game.sim.server_mut().set_owner(second, Some(game.onlooker)).unwrap();
    let stopped = game.sim.edit(second).x;
    game.hold(RIGHT, 30);
    assert!(game.on_server().x > 10.0 && stopped < -5.0);
    assert_eq!((game.sim.edit(second).x, game.sim.edit(others).x), (stopped, 0.0));
}

#[test]
fn a_listen_servers_player_runs_the_same_code() {
    let (mut server, mut client) = (Server::new(schema()), Client::new(schema()));
    let mut local = LocalPlayer::join(&mut server).unwrap();
    let ship = server.spawn(Ship::default()).unwrap();
    server.set_owner(ship, Some(local.connection())).unwrap();
    for frame in 0..1440 {
        let now = Duration::from_secs(frame) / 144;
        while server.until_tick(now).is_zero() {
            server.step(simulate).unwrap();
            server.tick(now, |to, packet| _ = local.send(to, packet));
        }
        play(&mut client, now, Pad { stick: 1.0, fire: u16::from(frame % 100 == 99) }).unwrap();
        local.update(now, &mut server, &mut client).unwrap();
    }
    assert_eq!((server.current_tick(), server[ship].shots), (600, 14));
    assert_eq!(server.input_stats(local.connection()).missing, 0);
    assert!(client.prediction_stats().rollbacks <= 2, "{:?}", client.prediction_stats());
}

#[test]
fn inputs_cross_the_wrap_of_the_tick() {
    for seed in 1..5 {
        let mut sim = Simulation::new(schema(), seed);
        sim.start_near_wraps();
        let mut game = Game::of(sim, slow());
        assert!(mean_wait(&mut game) <= 3.0);
        assert_eq!(game.sim.server().input_stats(game.player).missing, 0);
    }
}

#[test]
fn a_wrong_tick_rate_is_reported() {
    let missing = Schema::builder().register::<Ship>().build().unwrap_err();
    assert!(matches!(missing, SchemaError::NoTickRate { .. }));
    assert!(matches!(Schema::builder().tick_rate(0).build(), Err(SchemaError::TickRate { .. })));
    assert_eq!(Game::new(slow()).sim.warnings(), []);

    let mut sim = Simulation::new(schema(), 1);
    sim.set_tick_rate(30);
    let warnings = Game::of(sim, slow()).sim.warnings();
    assert!(matches!(warnings[..], [Warning::WrongTickRate { .. }]), "{warnings:?}");
}

#[test]
fn a_game_that_predicts_nothing_pays_no_byte() {
    #[derive(Replicated, Default)]
    struct Plain(u32);

    let [with, without] = [true, false].map(|predicts| {
        let mut sim = replicate_tests::simulate!(Plain);
        let (to, plain) = (sim.connect(slow()), sim.spawn(Plain(0)));
        for _ in 0..100 {
            sim.edit(plain).0 += 1;
            let frame = |_, client: &mut Client, now| {
                client.begin_frame(now);
                if predicts { client.predict(now, |_| unreachable!()) } else { Ok(()) }
            };
            sim.play(|_| Ok(()), frame).unwrap();
        }
        (sim.bytes_to(to), sim.bytes_from(to))
    });
    assert_eq!(with, without);
}

#[test]
fn late_presses_of_a_held_pulse_do_not_delay_the_stick() {
    let mut game = Game::new(slow());
    let pad = |frame: u16| Pad { stick: f32::from(frame % 100) / 100.0, fire: 1 };
    game.sim.black_out_from(game.player, 300);
    (0..90).for_each(|frame| game.tick(pad(frame)));
    let before = game.rollbacks();
    (90..150).for_each(|frame| game.tick(pad(frame)));
    assert_eq!(game.rollbacks(), before);
    assert!(game.sim.server().input_stats(game.player).late_presses > 10);
}

#[test]
fn the_inputs_of_a_fleet_do_not_count_as_calls() {
    let server = Server::with_config(
        schema(),
        replicate_runtime::ServerConfig::default().client_call_rate(10),
    )
    .unwrap();
    let mut game = Game::of(Simulation::with_server(server, 1), slow());
    let fleet: Vec<_> = (0..100).map(|_| game.sim.spawn(Ship::default())).collect();
    for &ship in &fleet {
        game.sim.server_mut().set_owner(ship, Some(game.player)).unwrap();
    }
    game.hold(IDLE, 60);
    for frame in 0..120 {
        game.tick_with(
            |_| {},
            |client, now| {
                for (index, &ship) in fleet.iter().enumerate() {
                    let stick = ((frame * index) as f32).sin();
                    client.set_input(ship, Pad { stick, fire: u16::from(frame == 30) })?;
                }
                client.predict(now, simulate)
            },
        );
    }
    assert!(fleet.iter().all(|&ship| game.sim.server()[ship].shots == 1));
    assert_eq!(game.sim.server().input_stats(game.player).missing, 0);
}
