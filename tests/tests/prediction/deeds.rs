//! Predicted spawns and effects.

use replicate_runtime::Error;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::Simulation;

use crate::game::*;

fn shot(life: u16) -> Pad {
    Pad { stick: 0.0, fire: life }
}

fn drawn(client: &Client) -> Vec<Bullet> {
    client.drawn::<Bullet>().map(|bullet| client.sample(bullet).unwrap()).collect()
}

fn bangs(events: &[ClientEvent]) -> Vec<u16> {
    let bang = |event: &ClientEvent| match event {
        ClientEvent::Call { call, .. } => Some(call.get::<Bang>()?.0),
        _ => None,
    };
    events.iter().filter_map(bang).collect()
}

/// How many spawns were confirmed, how many withdrawn, and how many effects were cancelled.
fn verdicts(game: &Game) -> [usize; 3] {
    let count = |is_one: fn(&&ClientEvent) -> bool| game.events.iter().filter(is_one).count();
    [
        count(|event| matches!(event, ClientEvent::SpawnConfirmed { .. })),
        count(|event| matches!(event, ClientEvent::SpawnWithdrawn { .. })),
        count(|event| matches!(event, ClientEvent::EffectCancelled { .. })),
    ]
}

#[test]
fn a_spawn_shows_at_once_and_becomes_the_servers_with_no_double_or_jump() {
    let mut game = Game::new(slow());
    let before = game.rollbacks();
    // The even ones are pooled, and so use one copy again.
    for life in [41, 40, 40] {
        game.tick(shot(life));
        let provisional = game.client().drawn::<Bullet>().next().unwrap();
        assert!(provisional.id().is_provisional());
        let mut last = 0.0;
        for _ in 0..35 {
            game.tick(IDLE);
            let [Bullet { x, .. }] = drawn(game.client())[..] else {
                panic!("{:?}", drawn(game.client()))
            };
            assert!((last..last + 1.1).contains(&x), "{last} to {x}");
            assert!(game.client().vanished().all(|it| it.id() == provisional.id()));
            last = x;
        }
        let object = game.sim.server().iter::<Bullet>().next().unwrap().0;
        assert_eq!(Vec::from_iter(game.client().drawn::<Bullet>()), [object]);
        assert_eq!(game.client().sample(provisional).unwrap().x, last);
        game.hold(IDLE, 7);
        for _ in 0..60 {
            game.tick(IDLE);
            assert!(drawn(game.client()).is_empty());
            assert_eq!(game.client().vanished().count(), 0);
        }
    }
    assert_eq!((verdicts(&game), game.rollbacks()), ([3, 0, 0], before));
    assert_eq!(game.sim.server().parked::<Bullet>().count(), 1);
}

#[test]
fn a_spawn_that_dies_before_it_is_confirmed_does_not_come_back() {
    for life in 1..=4 {
        let mut game = Game::new(slow());
        let (before, mut frames) = (game.rollbacks(), 0);
        for tick in 0..90 {
            game.tick(if tick == 0 { shot(life) } else { IDLE });
            frames += drawn(game.client()).len();
        }
        assert_eq!((frames, verdicts(&game), game.rollbacks()), (life.into(), [1, 0, 0], before));
    }
}

#[test]
fn a_spawn_is_not_taken_for_the_next_one() {
    let mut game = Game::new(slow());
    let ship = game.ship;
    for tick in 0..40 {
        let pad = [shot(101), shot(103)].get(tick).copied().unwrap_or(IDLE);
        game.tick_with(
            |step| step[ship].is_jammed = step.input(ship).fire == 101,
            |client, now| play(client, now, pad),
        );
    }
    let mut confirmed = game.events.iter().filter_map(|event| match event {
        ClientEvent::SpawnConfirmed { provisional, .. } => {
            Some(Handle::<Bullet>::from(*provisional))
        }
        _ => None,
    });
    assert_eq!(game.client().predicted(confirmed.next().unwrap()).unwrap().number, 103);
    assert_eq!((drawn(game.client()).len(), verdicts(&game)[1]), (1, 1));
}

#[test]
fn a_shot_that_the_server_refuses_is_withdrawn_and_cancelled() {
    let mut game = Game::new(slow());
    game.on_server().is_jammed = true;
    game.tick(shot(101));
    assert_eq!((drawn(game.client()).len(), bangs(&game.events)), (1, vec![101]));
    game.hold(IDLE, 40);
    assert_eq!((drawn(game.client()).len(), verdicts(&game)), (0, [0, 1, 1]));
}

#[test]
fn an_effect_is_not_repeated_in_a_replay() {
    let mut game = Game::new(slow());
    for tick in 0..200 {
        game.on_server().x += 1.0;
        game.tick(if tick % 4 == 0 && tick < 160 { shot(tick + 1) } else { IDLE });
    }
    let fired = Vec::from_iter((1..160).step_by(4));
    assert_eq!((bangs(&game.events), verdicts(&game)), (fired.clone(), [40, 0, 0]));
    assert_eq!(bangs(&Vec::from_iter(game.sim.client_mut(game.onlooker).drain_events())), fired);
}

#[test]
fn an_effect_that_only_a_replay_or_the_server_makes_is_not_lost() {
    let mut game = Game::new(slow());
    game.on_server().is_jammed = true;
    game.hold(IDLE, 30);
    game.on_server().is_jammed = false;
    game.tick(shot(5));
    assert!(bangs(&game.events).is_empty());
    game.hold(IDLE, 30);
    let ship = game.ship;
    game.tick_with(|step| step.emit(ship, Bang(9)).unwrap(), |client, now| play(client, now, IDLE));
    game.hold(IDLE, 30);
    assert_eq!((bangs(&game.events), verdicts(&game)[2]), (vec![5, 9], 0));
}

#[test]
fn an_effect_that_skips_the_owner_is_neither_predicted_by_it_nor_sent_to_it() {
    let mut game = Game::new(slow());
    let ship = game.ship;
    let smoke = |step: &mut Step| match step.input(ship).fire {
        0 => Ok(()),
        _ => step.emit(ship, Smoke),
    };
    for tick in 0..60 {
        let frame = |client: &mut Client, now| {
            client.set_input(ship, if tick == 0 { FIRE } else { IDLE })?;
            client.predict(now, |step| smoke(step).and_then(|()| simulate(step)))
        };
        game.tick_with(|step| smoke(step).unwrap(), frame);
    }
    let name = |event: &ClientEvent| match event {
        ClientEvent::Call { call, .. } => Some(call.name()),
        _ => None,
    };
    let onlooker = Vec::from_iter(game.sim.client_mut(game.onlooker).drain_events());
    let heard = [&game.events, &onlooker].map(|all| Vec::from_iter(all.iter().filter_map(name)));
    assert_eq!((heard, verdicts(&game)[2]), ([vec!["Bang"], vec!["Smoke", "Bang"]], 0));
}

#[test]
fn on_a_bad_link_every_guess_gets_a_verdict_and_no_bullet_is_drawn_twice() {
    for seed in 1..=8 {
        let mut game = Game::of(Simulation::new(schema(), seed), bad());
        for tick in 0..900 {
            game.tick(if tick % 9 == 0 && tick < 600 { shot(tick / 9 + 1) } else { IDLE });
            let mut numbers = Vec::from_iter(drawn(game.client()).iter().map(|it| it.number));
            numbers.sort_unstable();
            assert!(numbers.is_sorted_by(|a, b| a < b), "seed {seed}, tick {tick}: {numbers:?}");
        }
        assert_eq!(bangs(&game.events).len() - verdicts(&game)[2], 67, "seed {seed}");
        assert!(drawn(game.client()).is_empty());
    }
}

#[test]
fn a_predicted_spawn_can_spawn_and_emit_before_it_is_confirmed() {
    /// A bullet of three ticks bursts into one that lasts.
    fn burst(step: &mut Step) -> Result<(), Error> {
        for bullet in step.simulated::<Bullet>() {
            if (step[bullet].number, step[bullet].life) == (3, 1) {
                step.spawn(bullet, Bullet { x: 0.0, number: 99, life: 99 })?;
                step.emit(bullet, Burst)?;
            }
        }
        simulate(step)
    }

    let mut game = Game::new(slow());
    let (ship, before) = (game.ship, game.rollbacks());
    for tick in 0..60 {
        let frame = |id, client: &mut Client, now| {
            if id == game.player {
                client.set_input(ship, if tick == 0 { shot(3) } else { IDLE })?;
            }
            client.predict(now, burst)
        };
        game.sim.play(|server| server.step(burst), frame).unwrap();
        game.events.extend(game.sim.client_mut(game.player).drain_events());
        let is_burst = |event: &&ClientEvent| matches!(event, ClientEvent::Call { call, .. } if call.get::<Burst>().is_some());
        let bursts = game.events.iter().filter(is_burst).count();
        assert_eq!(
            (drawn(game.client()).len(), bursts),
            (1, usize::from(tick >= 3)),
            "tick {tick}"
        );
    }
    assert_eq!((verdicts(&game), game.rollbacks()), ([2, 0, 0], before));
}

#[test]
fn an_effect_is_withheld_with_its_source() {
    let mut game = Game::new(slow());
    let (ship, onlooker) = (game.ship, game.onlooker);
    game.sim.server_mut().set_predicted(ship, onlooker, true).unwrap();
    game.hold(IDLE, 30);
    for (number, is_hidden) in [(1, false), (2, true)] {
        let on_server = |step: &mut Step| {
            step.emit(ship, Bang(number)).unwrap();
            step.server().unwrap().set_owner_only(ship, is_hidden).unwrap();
        };
        game.tick_with(on_server, |client, now| play(client, now, IDLE));
        game.hold(IDLE, 30);
    }
    assert_eq!(bangs(&game.events), [1, 2]);
    assert_eq!(bangs(&Vec::from_iter(game.sim.client_mut(onlooker).drain_events())), [1]);
}
