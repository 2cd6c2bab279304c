//! Copies an ECS world into a server, and out of a client.

use glam::Vec2;
use hecs::{Entity, World};
use replicate_runtime::prelude::*;
use replicate_runtime::{ClientEvent, EventObject};

use crate::Result;
use crate::game::{Burning, Health, Position, SIZE, Serial};

pub const PRECISION: f32 = 1.0 / 64.0;

/// The components that travel. One that an entity may lack is an `Option`.
#[derive(Replicated, Clone, Copy, Debug, Default, PartialEq)]
pub struct Creature {
    serial: u32,
    #[rep(precision = PRECISION, range = 0.0..=SIZE)]
    position: Vec2,
    health: u8,
    burning: Option<u8>,
}

type Parts<'a> = (&'a Serial, &'a Position, &'a Health, Option<&'a Burning>);

impl Creature {
    fn of((serial, position, health, burning): Parts) -> Self {
        let burning = burning.map(|burning| burning.0);
        Self { serial: serial.0, position: position.0, health: health.0, burning }
    }

    fn write(self, world: &mut World, entity: Entity) -> Result {
        let (position, health, burning) =
            world.query_one_mut::<(&mut Position, &mut Health, Option<&mut Burning>)>(entity)?;
        (position.0, health.0) = (self.position, self.health);
        match (burning, self.burning) {
            (Some(burning), Some(damage)) => burning.0 = damage,
            (Some(_), None) => _ = world.remove_one::<Burning>(entity)?,
            (None, Some(damage)) => world.insert_one(entity, Burning(damage))?,
            (None, None) => {}
        }
        Ok(())
    }
}

/// Marks an entity that has an object on the server.
struct Exported;

/// The server's side. It keeps the pairs itself, since `hecs` does not report despawns.
#[derive(Default)]
pub struct Exporter(Vec<(Entity, Handle<Creature>)>);

impl Exporter {
    /// Call it between the game's systems and `Server::tick`.
    pub fn copy_in(&mut self, world: &mut World, server: &mut Server) -> Result {
        let mut view = world.view_mut::<Parts>();
        let mut index = 0;
        while let Some(&(entity, handle)) = self.0.get(index) {
            let Some(creature) = view.get_mut(entity).map(Creature::of) else {
                server.despawn(handle)?;
                self.0.swap_remove(index);
                continue;
            };
            // The tick compares every object that was written, so equal ones are left alone.
            if server.get(handle) != Some(&creature) {
                server.set(handle, &creature)?;
            }
            index += 1;
        }

        for (entity, parts) in world.query_mut::<(Entity, Parts)>().without::<&Exported>() {
            self.0.push((entity, server.spawn(Creature::of(parts))?));
        }
        self.0[index..].iter().try_for_each(|&(entity, _)| Ok(world.insert_one(entity, Exported)?))
    }
}

/// The events that a client has applied.
#[derive(Debug, Default)]
pub struct Applied {
    pub spawns: u64,
    pub changes: u64,
    pub despawns: u64,
}

/// Call it after `Client::receive`. It visits only what has changed.
pub fn copy_out(client: &mut Client, world: &mut World, applied: &mut Applied) -> Result {
    while let Some(event) = client.poll_event() {
        match event {
            ClientEvent::Spawned { object, .. } => {
                let Some(creature) = copy_of(client, object) else { continue };
                let Creature { serial, position, health, .. } = creature;
                let entity = world.spawn((Serial(serial), Position(position), Health(health)));
                creature.write(world, entity)?;
                client.set_tag(object.id(), entity.to_bits().get())?;
                applied.spawns += 1;
            }
            ClientEvent::Changed { object, .. } => {
                let Some(creature) = copy_of(client, object) else { continue };
                creature.write(world, entity_of(object).ok_or("a copy has no entity")?)?;
                applied.changes += 1;
            }
            ClientEvent::Despawned { object, .. } => {
                // A copy that came and went between two calls never had an entity.
                let Some(entity) = entity_of(object) else { continue };
                world.despawn(entity)?;
                applied.despawns += 1;
            }
            // After dropped events, the world would stay wrong.
            ClientEvent::Warning(warning) => return Err(warning.to_string().into()),
            ClientEvent::Disconnected { reason, .. } => return Err(reason.to_string().into()),
            _ => {}
        }
    }
    Ok(())
}

/// It is `None` if the copy has ended since the event, and its `Despawned` is still to come.
fn copy_of(client: &Client, object: EventObject) -> Option<Creature> {
    client.get(object.handle()?).copied()
}

fn entity_of(object: EventObject) -> Option<Entity> {
    Entity::from_bits(object.tag()?)
}
