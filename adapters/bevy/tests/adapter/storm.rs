//! Seeded random edits of a world, after which each client's must match it.

use bevy_ecs::prelude::*;
use bevy_transform::components::Transform;
use replicate_bevy::OwnerOnly;
use replicate_bevy::prelude::*;

use crate::game::*;

fn edit(game: &mut Game, random: &mut fastrand::Rng, owners: [Entity; 2]) {
    let world = game.server();
    let all = Vec::from_iter(world.query_filtered::<Entity, With<Armour>>().iter(world));
    let [Some(entity), Some(other)] = [(); 2].map(|()| random.choice(&all).copied()) else {
        game.spawn(Armour(0));
        return;
    };
    let is_cycle = std::iter::successors(Some(other), |&it| world.get(it).map(ChildOf::parent))
        .any(|it| it == entity);
    let (mut entity, number) = (world.entity_mut(entity), random.u32(1..100));
    match random.u8(..16) {
        0 | 1 => _ = game.spawn((Armour(number), Target { entity: Some(other) })),
        2 => entity.despawn(),
        3 => _ = entity.insert(Health { secret: number, ..Health::of(number) }),
        4 => _ = entity.remove::<Health>(),
        5 => _ = entity.insert(Transform::from_xyz(number as f32, 0.0, 0.0)),
        6 => _ = entity.remove::<Transform>(),
        7 if !is_cycle => _ = entity.insert(ChildOf(other)),
        8 => _ = entity.remove::<ChildOf>(),
        9 => _ = entity.insert(Target { entity: Some(other) }),
        10 => _ = entity.insert(Owner(owners[random.usize(..2)])),
        11 if number < 30 => _ = entity.insert(OwnerOnly),
        12 => _ = entity.remove::<OwnerOnly>(),
        13 if number < 30 => _ = entity.remove::<Replicate>(),
        14 => _ = entity.insert(Replicate),
        _ => _ = entity.insert(Armour(number)),
    }
}

fn is_shown(world: &World, entity: Entity, to: Entity) -> bool {
    let parent =
        world.get(entity).map(ChildOf::parent).filter(|&it| world.get::<Replicate>(it).is_some());
    let to_others = parent.is_none_or(|parent| is_shown(world, parent, to))
        && world.get::<OwnerOnly>(entity).is_none();
    world.get::<Replicate>(entity).is_some() && (world.get(entity) == Some(&Owner(to)) || to_others)
}

#[test]
fn clients_end_with_the_servers_world() {
    for seed in 0..std::env::var("STORM_SEEDS").map_or(8, |it| it.parse().unwrap()) {
        let (mut game, mut random) =
            (Game::of(app(), [app(), app()], seed), fastrand::Rng::with_seed(seed));
        let owners = [0, 1].map(|client| game.connection(client));
        for _ in 0..200 {
            (0..random.u8(..5)).for_each(|_| edit(&mut game, &mut random, owners));
            game.0.run(1);
        }
        game.0.run(2 * SETTLE);

        let world = game.server();
        let all = Vec::from_iter(world.query_filtered::<Entity, With<Armour>>().iter(world));
        for (client, connection) in owners.into_iter().enumerate() {
            let shown = Vec::from_iter(
                all.iter().copied().filter(|&it| is_shown(game.server(), it, connection)),
            );
            assert_eq!(count::<Remote>(game.client(client)), shown.len(), "seed {seed}");
            for entity in shown {
                let truth = game.server().entity(entity);
                let values = (
                    truth.get::<Armour>().cloned(),
                    truth.get::<Transform>().copied(),
                    truth.get::<Health>().map(|it| it.points),
                );
                let (parent, target) = (
                    truth.get().map(ChildOf::parent),
                    truth.get::<Target>().and_then(|it| it.entity),
                );
                let copies = (
                    game.get(client, entity),
                    game.get(client, entity),
                    game.get::<Health>(client, entity).map(|it| it.points),
                );
                assert_eq!(copies, values, "seed {seed}");
                let parent = parent.and_then(|it| game.copy(client, it));
                assert_eq!(game.get(client, entity), parent.map(ChildOf), "seed {seed}");
                let target = target.map(|it| game.copy(client, it).unwrap_or(Entity::PLACEHOLDER));
                assert_eq!(
                    game.get::<Target>(client, entity).and_then(|it| it.entity),
                    target,
                    "seed {seed}"
                );
            }
        }
    }
}
