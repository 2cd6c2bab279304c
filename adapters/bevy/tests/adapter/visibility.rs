//! Who gets what.

use bevy_ecs::prelude::*;
use bevy_transform::components::Transform;
use replicate_bevy::prelude::*;
use replicate_bevy::{Dormant, NetId, NetServer, OwnerOnly, Priority, Team, TeamOnly};

use crate::game::*;

fn holders(game: &mut Game, entity: Entity) -> Vec<usize> {
    game.settle();
    (0..game.0.clients.len()).filter(|&client| game.copy(client, entity).is_some()).collect()
}

#[test]
fn owners_and_teams_decide_who_gets_fields_and_entities() {
    let mut game = Game::new(3);
    let [owner, mate, enemy] = [0, 1, 2].map(|client| game.connection(client));
    for (connection, team) in [(owner, 1), (mate, 1), (enemy, 2)] {
        game.server().entity_mut(connection).insert(Team(team));
    }
    let orc = game.spawn((Health { secret: 5, plan: 6, ..Health::of(1) }, Owner(owner)));
    game.settle();
    let known =
        [0, 1, 2].map(|client| game.get::<Health>(client, orc).map(|it| (it.secret, it.plan)));
    assert_eq!(known, [(5, 6), (0, 6), (0, 0)].map(Some));

    let flag = game.spawn((Armour(0), Owner(owner), TeamOnly));
    assert_eq!(holders(&mut game, flag), [0, 1]);
    game.server().entity_mut(flag).insert(Team(2));
    assert_eq!(holders(&mut game, flag), [0, 2]);
    game.server().entity_mut(flag).insert((OwnerOnly, Owner(mate)));
    assert_eq!(holders(&mut game, flag), [1]);
    game.server().entity_mut(flag).remove::<(OwnerOnly, TeamOnly)>();
    assert_eq!(holders(&mut game, flag), [0, 1, 2]);
}

#[test]
fn a_hidden_entity_never_arrives_even_for_a_frame() {
    let mut game = Game::new(1);
    game.spawn((Armour(0), OwnerOnly));
    game.spawn((Transform::default(), CullDistance(5.0)));
    for _ in 0..SETTLE {
        game.0.run(1);
        assert_eq!(count::<Remote>(game.client(0)), 0);
    }
}

#[test]
fn a_transform_culls_an_entity_and_its_children_from_viewers() {
    let mut game = Game::new(2);
    let [near, far] = [0, 1].map(|client| game.connection(client));
    let hero = game.spawn((Transform::default(), Viewer, Owner(near)));
    game.server().entity_mut(far).insert((Viewer, Transform::from_xyz(500.0, 0.0, 0.0)));
    let tree = game.spawn(Transform::from_xyz(20.0, 0.0, 0.0));
    let leaf = game.spawn((Transform::default(), ChildOf(tree)));
    assert_eq!(holders(&mut game, leaf), [0, 1]);

    game.server().entity_mut(tree).insert(CullDistance(50.0));
    assert_eq!([tree, leaf].map(|it| holders(&mut game, it)), [[0], [0]]);
    game.server().entity_mut(tree).insert(Transform::from_xyz(490.0, 0.0, 0.0));
    game.settle();
    assert_eq!(holders(&mut game, leaf), [1]);

    game.server().entity_mut(hero).insert(Transform::from_xyz(480.0, 0.0, 0.0));
    game.server().entity_mut(tree).insert(Dormant);
    assert_eq!(holders(&mut game, tree), [0, 1]);
    game.server().entity_mut(hero).remove::<Viewer>();
    game.settle();
    assert_eq!(holders(&mut game, tree), [0, 1]);
    game.server().entity_mut(tree).remove::<Dormant>();
    assert_eq!(holders(&mut game, tree), [1]);
}

#[test]
fn a_high_priority_goes_first_when_bandwidth_is_short() {
    let mut game = Game::new(1);
    let connection = game.connection(0);
    let id = game.server().get::<Connection>(connection).unwrap().id();
    let crowd = Vec::from_iter((0..300).map(|_| game.spawn(Armour(0))));
    game.server().entity_mut(crowd[299]).insert(Priority(1000.0));
    game.settle();
    assert!(game.server().get::<NetId>(crowd[0]).unwrap().object().is_some());
    game.server().resource_mut::<NetServer>().set_bandwidth(id, 3000).unwrap();
    let mut lags = [0, 0];
    for tick in 1..300 {
        crowd.iter().for_each(|&it| _ = game.server().entity_mut(it).insert(Armour(tick * 7919)));
        game.0.run(1);
        for (lag, entity) in lags.iter_mut().zip([crowd[299], crowd[298]]) {
            *lag += tick - game.get::<Armour>(0, entity).unwrap().0 / 7919;
        }
    }
    assert!(2 * lags[0] < lags[1], "{lags:?}");
}
