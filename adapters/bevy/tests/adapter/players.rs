//! Connections, their states, and what their players control.

use std::time::{Duration, Instant};

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_state::prelude::*;
use bevy_transform::components::Transform;
use replicate_bevy::prelude::*;
use replicate_bevy::runtime::ServerConfig;
use replicate_bevy::runtime::quic::{ConnectionConfig, Identity, Listener};
use replicate_bevy::{LocalPlayer, NetClient, Token};

use crate::game::*;

fn state(world: &World) -> ConnectionState {
    **world.resource::<State<ConnectionState>>()
}

fn steer(world: &mut World, pad: Pad) {
    world.query::<&mut Controls<Pad>>().single_mut(world).unwrap().0 = pad;
}

#[test]
fn a_connection_is_an_entity_and_a_state() {
    let mut server = app();
    server.world_mut().spawn((Replicate, Armour(1)));
    let mut client = app();
    let note =
        |armours: Query<&Armour>, mut log: ResMut<Log>| log.0.push(armours.count().to_string());
    client.init_resource::<Log>().add_systems(OnEnter(ConnectionState::Connected), note);
    let mut game = Game::of(server, [client], 1);
    assert_eq!(
        (state(game.client(0)), log(game.client(0))),
        (ConnectionState::Connected, vec!["1".to_owned()])
    );

    let connection = game.connection(0);
    game.server().despawn(connection);
    game.settle();
    assert_eq!(
        (state(game.client(0)), count::<Remote>(game.client(0))),
        (ConnectionState::Disconnected, 0)
    );
    assert!(
        game.client(0).resource::<NetClient>().failure().unwrap().contains("removed this player")
    );
}

#[test]
fn a_ship_is_predicted_by_its_owner_and_corrected_by_the_server() {
    let mut game = Game::new(2);
    let owner = Owner(game.connection(0));
    let ship = game.spawn((Ship::default(), Transform::default(), owner));
    let cargo = game.spawn((Transform::default(), owner));
    game.0.run(2 * SETTLE);
    let is_simulated =
        |game: &mut Game, client, entity| game.get::<Simulated>(client, entity).is_some();
    assert!(
        is_simulated(&mut game, 0, ship)
            && !is_simulated(&mut game, 1, ship)
            && !is_simulated(&mut game, 0, cargo)
    );

    for _ in 0..3 {
        steer(game.client(0), Pad { stick: 1, fire: false });
        game.0.run(1);
    }
    assert!(game.get::<Transform>(0, ship).unwrap().translation.x >= 1.0);
    assert_eq!(game.server().get::<Transform>(ship).unwrap().translation.x, 0.0);
    steer(game.client(0), Pad { stick: 0, fire: true });
    game.server().get_mut::<Transform>(ship).unwrap().translation.y = 7.0;
    game.settle();
    let truth = *game.server().get::<Transform>(ship).unwrap();
    for client in 0..2 {
        assert_eq!(game.get(client, ship), Some(Ship { shots: 1 }));
        assert!(
            game.get::<Transform>(client, ship).unwrap().translation.distance(truth.translation)
                < 1e-3
        );
    }

    let heir = Owner(game.connection(1));
    game.server().entity_mut(ship).insert(heir);
    game.settle();
    assert!(!is_simulated(&mut game, 0, ship) && is_simulated(&mut game, 1, ship));
    assert_eq!([0, 1].map(|client| count::<Controls<Pad>>(game.client(client))), [0, 1]);
}

#[test]
fn a_listen_servers_player_runs_the_same_code() {
    let mut server = app();
    server.insert_resource(Host::default().with_local_player()).init_resource::<Log>();
    server.add_observer(|it: On<FromServer<Notice>>, mut log: ResMut<Log>| {
        log.0.push(it.value.0.to_string())
    });
    let mut game = Game::of(server, [app()], 1);
    let world = game.server();
    let local = world.query_filtered::<Entity, With<LocalPlayer>>().single(world).unwrap();
    let ship = game.spawn((Ship::default(), Transform::default(), Owner(local)));
    game.settle();

    steer(game.server(), Pad { stick: 0, fire: true });
    game.server().commands().send_to_clients(To::All, Notice(3));
    game.settle();
    assert_eq!(game.get(0, ship), Some(Ship { shots: 1 }));
    assert_eq!(
        (state(game.server()), log(game.server())),
        (ConnectionState::Connected, vec!["3".to_owned()])
    );
    assert_eq!((count::<Ship>(game.server()), count::<Remote>(game.server())), (1, 0));
}

/// Updates the apps in real time until `is_done`.
#[track_caller]
fn run_until(apps: &mut [App], mut is_done: impl FnMut(&mut [App]) -> bool) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !is_done(apps) {
        assert!(Instant::now() < deadline, "it has not happened in time");
        apps.iter_mut().for_each(App::update);
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn clients_join_return_and_leave_over_quic() {
    let identity = Identity::self_signed().unwrap();
    let listener = Listener::bind("127.0.0.1:0", &identity).unwrap();
    let address = listener.local_addr();
    let join =
        |token| Join::server(address, ConnectionConfig::new(identity.fingerprint()).token(token));
    let host = Host::from(listener)
        .with_config(ServerConfig::default().grace_period(Duration::from_secs(30)));
    let host =
        host.check_tokens(|token| (token == b"key").then_some(()).ok_or("wrong key".to_owned()));
    let apps = &mut [app(), app(), app()];
    apps[0].insert_resource(host).world_mut().spawn((Replicate, Armour(4)));
    apps[1].insert_resource(join("key"));
    apps[2].insert_resource(join("guess"));
    let failure = |app: &App| Some(app.world().get_resource::<NetClient>()?.failure()?.to_owned());
    run_until(apps, |apps| {
        count::<Armour>(apps[1].world_mut()) == 1 && failure(&apps[2]).is_some()
    });
    assert!(failure(&apps[2]).unwrap().contains("wrong key"));
    let players = |world: &mut World| {
        Vec::from_iter(
            world.query::<(Entity, &Token)>().iter(world).map(|(it, token)| (it, token.0.clone())),
        )
    };
    let before = players(apps[0].world_mut());
    assert_eq!(before[0].1, b"key");

    apps[1].world_mut().resource_mut::<NetClient>().rejoin();
    run_until(apps, |apps| state(apps[1].world()) == ConnectionState::Connecting);
    run_until(apps, |apps| state(apps[1].world()) == ConnectionState::Connected);
    assert_eq!((players(apps[0].world_mut()), count::<Armour>(apps[1].world_mut())), (before, 1));

    apps[1].world_mut().remove_resource::<Join>();
    run_until(apps, |apps| count::<Connection>(apps[0].world_mut()) == 0);
}
