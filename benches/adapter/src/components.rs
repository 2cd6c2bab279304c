//! The object model as Bevy components, split as the bevy_replicon contender's is.

use bevy::ecs::component::Mutable;
use bevy::prelude::*;
use replicate_bevy::prelude::*;
use replicate_bevy::{NetClient, NetId};
use workload::{Appearance, Extras, Item, Object, Op, Seen};

/// A position and a yaw. A game's are interpolated.
pub trait Motion:
    Component<Mutability = Mutable> + Replicated + Clone + Default + PartialEq
{
    fn new(pos: [f32; 3], yaw: f32) -> Self;
    fn parts(&self) -> ([f32; 3], f32);
}

macro_rules! motion {
    ($name:ident, $pos:meta $(, $yaw:meta)?) => {
        #[derive(Component, Replicated, Clone, Default, PartialEq)]
        pub struct $name {
            #[$pos]
            pos: [f32; 3],
            $(#[$yaw])?
            yaw: f32,
        }

        impl Motion for $name {
            fn new(pos: [f32; 3], yaw: f32) -> Self {
                Self { pos, yaw }
            }

            fn parts(&self) -> ([f32; 3], f32) {
                (self.pos, self.yaw)
            }
        }
    };
}

motion!(BareMotion, rep(position));
motion!(
    GameMotion,
    rep(position, interpolate),
    rep(interpolate = "radians")
);

#[derive(Component, Replicated, Clone, Default, PartialEq)]
pub struct Vitals {
    health: u16,
    shield: u16,
}

#[derive(Component, Replicated, Clone, Default, PartialEq)]
pub struct Info {
    team: u8,
    flags: u8,
    name: String,
}

#[derive(Component, Replicated, Clone, Default, PartialEq)]
pub struct Inventory(FastArray<Slot>);

#[derive(Replicated, Clone, Copy, PartialEq)]
pub struct Slot(u32, u16, u8);

impl From<Item> for Slot {
    fn from(item: Item) -> Self {
        Self(item.id, item.count, item.durability)
    }
}

#[derive(Component, Replicated, Clone, Default, PartialEq)]
pub struct Intent {
    stance: Stance,
    #[entities]
    #[rep(with = replicate_bevy::entity)]
    target: Option<Entity>,
}

#[derive(Replicated, Clone, Copy, Default, PartialEq)]
enum Stance {
    #[default]
    Standing,
    Crouching,
    Prone,
}

impl Stance {
    /// In the workload's order.
    const ALL: [Self; 3] = [Self::Standing, Self::Crouching, Self::Prone];
}

#[derive(Component, Replicated, Clone, Default, PartialEq)]
pub struct Looks {
    model: u16,
    skin: u8,
}

#[derive(Component, Replicated, Clone, Default, PartialEq)]
#[rep(owner_only)]
pub struct Ammo(u16);

/// The health that a client's handler last saw.
#[derive(Component, Default)]
struct HealthBar(u16);

/// Gives a client its handler on health, which runs in `Update`.
pub fn handle_health(app: &mut App) {
    fn update_bars(mut changed: Query<(&Vitals, &mut HealthBar), Changed<Vitals>>) {
        changed
            .iter_mut()
            .for_each(|(vitals, mut bar)| bar.0 = vitals.health);
    }
    app.register_required_components::<Vitals, HealthBar>()
        .add_systems(Update, update_bars);
}

/// Applies one operation on an object. `entities` is indexed by object id, and a spawned entity gets `marker`.
pub fn apply<M: Motion>(
    world: &mut World,
    entities: &mut Vec<Entity>,
    clients: &[Entity],
    op: &Op,
    marker: impl Bundle,
) {
    fn items(world: &mut World, entity: Entity) -> &mut FastArray<Slot> {
        &mut world.get_mut::<Inventory>(entity).unwrap().into_inner().0
    }
    match *op {
        Op::SetItem { id, index, item } => items(world, entities[id])[index] = item.into(),
        Op::RemoveItem { id, index } => _ = items(world, entities[id]).remove_at(index),
        Op::PushItem { id, item } => _ = items(world, entities[id]).push(item.into()),
        Op::Spawn {
            ref object, target, ..
        } => {
            let Object {
                pos,
                yaw,
                health,
                shield,
                team,
                flags,
                ..
            } = **object;
            let info = Info {
                team,
                flags,
                name: object.name.clone(),
            };
            let bare = (marker, M::new(pos, yaw), Vitals { health, shield }, info);
            let mut entity = match object.extras {
                None => world.spawn(bare),
                Some(Extras {
                    stance,
                    ammo,
                    appearance: Appearance { model, skin },
                }) => {
                    let (stance, target) =
                        (Stance::ALL[stance as usize], target.map(|id| entities[id]));
                    world.spawn((
                        bare,
                        Intent { stance, target },
                        Looks { model, skin },
                        Ammo(ammo),
                    ))
                }
            };
            if !object.items.is_empty() {
                entity.insert(Inventory(
                    object.items.iter().map(|&item| item.into()).collect(),
                ));
            }
            entities.push(entity.id());
        }
        Op::SetOwner { id, client } => {
            _ = world
                .entity_mut(entities[id])
                .insert(Owner(clients[client]))
        }
        Op::Despawn { id } => _ = world.despawn(entities[id]),
        Op::Move { id, pos, yaw } => *world.get_mut(entities[id]).unwrap() = M::new(pos, yaw),
        Op::SetHealth { id, health } => {
            world.get_mut::<Vitals>(entities[id]).unwrap().health = health
        }
        Op::MoveViewer { .. } => unreachable!("a viewer is not an object"),
    }
}

pub fn view<M: Motion>(world: &mut World) -> Vec<Seen> {
    let (mut objects, net) = (
        world.query_filtered::<EntityRef, With<Info>>(),
        world.resource::<NetClient>(),
    );
    let see = |entity: EntityRef| {
        // An interpolated component shows a moment ago, and the runner wants the newest value.
        let newest = net.get(net.component::<M>(entity.get::<NetId>()?.object()?)?);
        let is_smoothed = M::descriptor().properties()[0].interpolates();
        let (pos, yaw) = entity
            .get::<M>()
            .and_then(|own| if is_smoothed { newest } else { Some(own) })?
            .parts();
        let (vitals, info, intent) = (
            entity.get::<Vitals>()?,
            entity.get::<Info>()?,
            entity.get::<Intent>(),
        );
        let slots = entity
            .get::<Inventory>()
            .into_iter()
            .flat_map(|slots| slots.0.values());
        let extras = intent
            .zip(entity.get())
            .map(|(intent, &Looks { model, skin })| Extras {
                stance: workload::Stance::ALL[intent.stance as usize],
                ammo: entity.get::<Ammo>().map_or(0, |ammo| ammo.0),
                appearance: Appearance { model, skin },
            });
        let object = Object {
            pos,
            yaw,
            health: entity.get::<HealthBar>().map_or(vitals.health, |bar| bar.0),
            shield: vitals.shield,
            team: info.team,
            flags: info.flags,
            name: info.name.clone(),
            items: slots
                .map(|&Slot(id, count, durability)| Item {
                    id,
                    count,
                    durability,
                })
                .collect(),
            extras,
        };
        let target = intent.and_then(|intent| world.get::<Info>(intent.target?));
        Some(Seen {
            object,
            target: target.map(|info| info.name.clone()),
        })
    };
    objects.iter(world).filter_map(see).collect()
}
