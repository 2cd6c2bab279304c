//! Calls and messages.

use bevy_app::App;
use bevy_ecs::prelude::*;
use replicate_bevy::prelude::*;

use crate::game::*;

fn listening() -> App {
    let mut app = app();
    app.init_resource::<Log>()
        .add_observer(|it: On<FromClient<Point>>, mut log: ResMut<Log>| {
            log.0.push(format!("{} points at {:?}", it.connection, it.value.at))
        })
        .add_observer(|it: On<FromClient<Heal>>, mut log: ResMut<Log>| {
            log.0.push(format!("{} heals {:?}", it.connection, it.target))
        })
        .add_observer(|it: On<FromServer<Notice>>, mut log: ResMut<Log>, orcs: Query<&Health>| {
            log.0.push(format!("notice {} with {}", it.value.0, orcs.count()))
        })
        .add_observer(|it: On<FromServer<Boom>>, mut log: ResMut<Log>, orcs: Query<&Health>| {
            log.0.push(format!("boom at {:?}", it.target.map(|it| orcs.get(it).unwrap().points)));
        });
    app
}

fn run(world: &mut World, commands: impl FnOnce(&mut Commands)) {
    commands(&mut world.commands());
    world.flush();
}

#[test]
fn a_clients_calls_arrive_with_the_servers_entities() {
    let mut game = Game::of(listening(), [listening(), listening()], 1);
    let owner = game.connection(0);
    let orc = game.spawn((Health::of(1), Owner(owner)));
    game.settle();
    let own = game.copy(0, orc).unwrap();
    run(game.client(0), |commands| {
        commands.send_to_server(Point { at: Some(own) });
        commands.call_server(own, Heal);
    });
    game.settle();
    assert_eq!(
        log(game.server()),
        [format!("{owner} points at Some({orc})"), format!("{owner} heals Some({orc})")]
    );
}

#[test]
fn a_message_follows_the_entities_that_were_spawned_before_it() {
    let mut game = Game::of(listening(), [listening(), listening()], 1);
    let first = game.connection(0);
    run(game.server(), |commands| {
        commands.spawn((Replicate, Health::of(1)));
        commands.send_to_clients(To::One(first), Notice(1));
        commands.send_to_clients(To::AllBut(first), Notice(2));
    });
    game.settle();
    assert_eq!([0, 1].map(|it| log(game.client(it))), [["notice 1 with 1"], ["notice 2 with 1"]]);
}

#[test]
fn a_call_finds_its_entity_when_that_is_new_or_about_to_be_despawned() {
    let mut game = Game::of(listening(), [listening()], 1);
    let orc = game.spawn(Health::of(4));
    run(game.server(), |commands| commands.call_clients(orc, Boom));
    game.settle();
    run(game.server(), |commands| {
        commands.call_clients(orc, Boom);
        commands.entity(orc).despawn();
    });
    game.settle();
    assert_eq!(log(game.client(0)), ["boom at Some(4)"; 2]);
    assert_eq!(count::<Remote>(game.client(0)), 0);
}
