//! Lag compensation.

use std::collections::BTreeMap;
use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::smooth::Smoothing;
use replicate_tests::Script;

use crate::game::*;

/// A shot's target as the player drew it and as the server saw it, and the age of that view.
type Shot = (Option<f32>, Option<f32>, f64);

/// The player shoots in every third frame at a target that moves by 1 in each tick.
fn shoot(
    game: &mut Game,
    target: Handle<Ship>,
    mut edit: impl FnMut(&mut Server, u16),
) -> Vec<Shot> {
    let (ship, mut drawn, mut shots) = (game.ship, BTreeMap::new(), Vec::new());
    for tick in 0..600 {
        game.sim.edit(target).x += 1.0;
        edit(game.sim.server_mut(), tick);
        let fire = if tick % 3 == 0 && (200..500).contains(&tick) { tick } else { 0 };
        game.tick_with(
            |step| {
                let (seen, fire) = (step.seen_by(ship), step.input(ship).fire);
                let age = step.tick() as f64 - seen.tick();
                shots.extend((fire != 0).then(|| (fire, seen.get(target).map(|it| it.x), age)));
            },
            |client, now| {
                client.begin_frame(now);
                drawn.insert(fire, client.sample(target).map(|it| it.x));
                play(client, now, Pad { stick: 0.0, fire })
            },
        );
    }
    assert_eq!(shots.len(), 100);
    shots.into_iter().map(|(fire, seen, age)| (drawn[&fire], seen, age)).collect()
}

#[test]
fn rewinding_is_not_a_tick_off() {
    for (link, hertz) in [(Link::default(), 60.0), (slow().jitter_ms(20), 60.0), (slow(), 20.0)] {
        let mut game = Game::new(link);
        let target = game.sim.spawn(Ship::default());
        game.sim.server_mut().set_update_hz(target, Some(hertz)).unwrap();
        let shots = shoot(&mut game, target, |_, _| {});
        for (drawn, seen, _) in &shots {
            assert!(
                (drawn.unwrap() - seen.unwrap()).abs() < 0.05,
                "{drawn:?} and {seen:?} at {hertz} Hz"
            );
        }
    }
}

#[test]
fn rewinding_never_crosses_a_teleport() {
    let mut game = Game::new(slow());
    let target = game.sim.spawn(Ship::default());
    let shots = shoot(&mut game, target, |server, tick| {
        if tick == 350 {
            server[target].x = 10_000.0;
            server.teleport(target).unwrap();
        }
    });
    assert!(shots.iter().any(|shot| shot.1.is_none()));
    assert!(
        shots.iter().all(|(drawn, seen, _)| seen.is_none_or(|x| (x - drawn.unwrap()).abs() < 0.05))
    );
}

#[test]
fn rewinding_never_crosses_a_life() {
    let mut game = Game::new(slow());
    let first = game.sim.server_mut().acquire(Ship::default()).unwrap();
    game.hold(IDLE, 60);
    game.sim.server_mut().release(first).unwrap();
    let second = game.sim.server_mut().acquire(Ship::default()).unwrap();
    let (ship, mut seen) = (game.ship, Vec::new());
    for _ in 0..40 {
        game.tick_with(
            |step| seen.push([first, second].map(|it| step.seen_by(ship).get(it).is_some())),
            |client, now| play(client, now, IDLE),
        );
    }
    assert_eq!(seen[..10], [[false, false]; 10]);
    assert_eq!(seen[39], [false, true]);
}

#[test]
fn a_client_cannot_claim_more_than_the_limit() {
    let config = ServerConfig::default().max_rewind(Duration::from_millis(100));
    let server = Server::with_config(schema(), config).unwrap();
    let mut game = Game::of(Simulation::with_server(server, 1), slow());
    let target = game.sim.spawn(Ship::default());
    assert!(shoot(&mut game, target, |_, _| {}).iter().all(|shot| (shot.2 - 6.0).abs() < 0.01));
}

#[test]
fn a_client_cannot_claim_much_more_than_its_measured_delay() {
    let mut game = Game::new(Link::default());
    let target = game.sim.spawn(Ship::default());
    let late =
        Smoothing::default().margin(Duration::from_millis(400)).max_delay(Duration::from_secs(1));
    game.sim.client_mut(game.player).set_smoothing(late).unwrap();
    let shots = shoot(&mut game, target, |_, _| {});
    let (drawn, seen, age) = shots[99];
    assert!(age < 15.0 && seen.unwrap() > drawn.unwrap() + 10.0, "{:?}", shots[99]);
}
