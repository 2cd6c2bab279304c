//! Entities, components, references and resources.

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_transform::components::Transform;
use replicate_bevy::prelude::*;

use crate::game::*;

#[test]
fn inserting_changing_removing_and_despawning_replicate() {
    let mut game = Game::new(1);
    let orc = game.spawn(Health::of(9));
    game.server().spawn(Health::of(1));
    game.settle();
    assert_eq!(game.get(0, orc), Some(Health { handled: 1, ..Health::of(9) }));
    assert_eq!(count::<Health>(game.client(0)), 1);

    game.server().entity_mut(orc).insert((Armour(3), Health::of(7)));
    game.settle();
    assert_eq!(game.get(0, orc), Some(Health { handled: 2, ..Health::of(7) }));
    assert_eq!(game.get(0, orc), Some(Armour(3)));

    game.server().entity_mut(orc).remove::<Health>();
    game.settle();
    assert_eq!((game.get::<Health>(0, orc), game.get(0, orc)), (None, Some(Armour(3))));

    game.server().entity_mut(orc).remove::<Replicate>();
    game.settle();
    assert_eq!(count::<Remote>(game.client(0)), 0);
    game.server().entity_mut(orc).insert(Replicate);
    game.settle();
    assert_eq!(game.get(0, orc), Some(Armour(3)));
    game.server().despawn(orc);
    game.settle();
    assert_eq!(count::<Remote>(game.client(0)), 0);
}

#[test]
fn an_entitys_components_come_from_one_tick() {
    let mut game = Game::new(1);
    let (orc, mut seen) = (game.spawn(Health::of(0)), 0);
    for tick in 1..400 {
        game.server().entity_mut(orc).insert((Health::of(tick), Armour(tick)));
        if tick % 3 == 0 {
            game.server().entity_mut(orc).remove::<Armour>();
        }
        game.0.run(1);
        if let Some(Health { points, .. }) = game.get(0, orc) {
            assert_eq!(game.get(0, orc), (points % 3 != 0).then_some(Armour(points)));
            seen = points;
        }
    }
    assert!(seen > 350);
}

#[test]
fn changed_fires_only_on_a_real_change() {
    fn note<T: Component>(changed: Query<(), Changed<T>>, mut log: ResMut<Log>) {
        log.0.extend(
            changed
                .iter()
                .map(|()| std::any::type_name::<T>().rsplit(':').next().unwrap().to_owned()),
        );
    }
    let mut client = app();
    client
        .init_resource::<Log>()
        .add_systems(Last, (note::<Health>, note::<Armour>, note::<Transform>, note::<Ship>));
    let mut game = Game::of(app(), [client], 1);
    let orc = game.spawn((Health::of(1), Armour(1), Transform::default()));
    let owner = Owner(game.connection(0));
    game.spawn((Ship::default(), Transform::default(), owner));
    game.settle();
    log(game.client(0));

    game.server().entity_mut(orc).insert((Health::of(1), Armour(2), Transform::default()));
    game.settle();
    assert_eq!(log(game.client(0)), ["Armour"]);
}

#[test]
fn a_transform_glides_between_updates_and_ends_where_the_servers_is() {
    let mut game = Game::new(1);
    let cart = game.spawn((Transform::default(), replicate_bevy::UpdateRate(16.0)));
    let mut places = Vec::new();
    for _ in 0..400 {
        let mut transform = game.server().get_mut::<Transform>(cart).unwrap();
        transform.translation.x += 1.0;
        transform.rotate_z(0.01);
        game.0.run(1);
        places.extend(game.get::<Transform>(0, cart).map(|it| it.translation.x));
    }
    let smooth = places[200..].array_windows().filter(|[a, b]| (0.5..1.5).contains(&(b - a)));
    assert!(smooth.count() > 9 * (places.len() - 200) / 10);
    game.settle();
    assert_eq!(game.get::<Transform>(0, cart), game.server().get(cart).copied());
}

#[test]
fn an_entity_field_is_filled_in_whenever_its_entity_comes() {
    let mut game = Game::new(1);
    let prey = game.server().spawn(Armour(0)).id();
    let hunter = game.spawn(Target { entity: Some(prey) });
    game.settle();
    assert_eq!(game.get(0, hunter), Some(Target { entity: Some(Entity::PLACEHOLDER) }));

    game.server().entity_mut(prey).insert((Replicate, replicate_bevy::OwnerOnly));
    game.settle();
    assert_eq!(game.get(0, hunter), Some(Target { entity: Some(Entity::PLACEHOLDER) }));
    game.server().entity_mut(prey).remove::<replicate_bevy::OwnerOnly>();
    game.settle();
    let copy = game.copy(0, prey).unwrap();
    assert_eq!(game.get(0, hunter), Some(Target { entity: Some(copy) }));

    game.server().despawn(prey);
    game.settle();
    assert_eq!(game.get(0, hunter), Some(Target { entity: Some(Entity::PLACEHOLDER) }));
}

#[test]
fn a_child_follows_its_parent_and_outlives_one_that_it_has_left() {
    let mut game = Game::new(1);
    let [first, second] = [1, 2].map(|it| game.spawn(Armour(it)));
    let child = game.spawn((Armour(3), ChildOf(first)));
    game.settle();
    assert_eq!(game.get(0, child), Some(ChildOf(game.copy(0, first).unwrap())));

    game.server().entity_mut(child).insert(ChildOf(second));
    game.server().despawn(first);
    game.settle();
    assert_eq!(game.get(0, child), Some(ChildOf(game.copy(0, second).unwrap())));

    game.server().entity_mut(child).remove::<ChildOf>();
    game.server().entity_mut(second).insert(ChildOf(child));
    game.settle();
    assert_eq!(game.get::<ChildOf>(0, child), None);
    game.server().despawn(child);
    game.settle();
    assert_eq!(count::<Remote>(game.client(0)), 0);
}

#[test]
fn a_resource_comes_changes_and_goes() {
    let mut game = Game::new(1);
    for score in [Some(Score(1)), Some(Score(2)), None, Some(Score(3))] {
        game.server().remove_resource::<Score>();
        score.clone().into_iter().for_each(|score| game.server().insert_resource(score));
        game.settle();
        assert_eq!(game.client(0).get_resource::<Score>(), score.as_ref());
    }
}

#[test]
fn leaving_despawns_the_servers_entities() {
    let mut game = Game::new(1);
    game.spawn(Armour(1));
    game.server().insert_resource(Score(1));
    game.settle();
    assert_eq!(count::<Remote>(game.client(0)), 1);
    game.client(0).remove_resource::<Join>();
    game.settle();
    assert_eq!(count::<Remote>(game.client(0)), 0);
    assert_eq!(game.client(0).get_resource::<Score>(), None);
}
