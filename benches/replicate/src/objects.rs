//! The object model as replicated types.

use replicate_runtime::prelude::*;
use workload::{Item, Object};

#[derive(Replicated, Default)]
pub struct Actor {
    pub pos: [f32; 3],
    pub yaw: f32,
    pub health: u16,
    shield: u16,
    team: u8,
    flags: u8,
    name: String,
}

#[derive(Replicated, Default)]
pub struct Container {
    pub actor: Actor,
    pub items: FastArray<Slot>,
}

#[derive(Replicated, Clone, Copy)]
pub struct Slot(u32, u16, u8);

impl From<Item> for Slot {
    fn from(item: Item) -> Self {
        Self(item.id, item.count, item.durability)
    }
}

impl Actor {
    pub fn new(object: &Object) -> Self {
        Self {
            pos: object.pos,
            yaw: object.yaw,
            health: object.health,
            shield: object.shield,
            team: object.team,
            flags: object.flags,
            name: object.name.clone(),
        }
    }

    pub fn view(&self) -> Object {
        Object {
            pos: self.pos,
            yaw: self.yaw,
            health: self.health,
            shield: self.shield,
            team: self.team,
            flags: self.flags,
            name: self.name.clone(),
            items: Vec::new(),
        }
    }
}

impl Container {
    pub fn new(object: &Object) -> Self {
        Self {
            actor: Actor::new(object),
            items: object.items.iter().map(|&item| item.into()).collect(),
        }
    }

    pub fn view(&self) -> Object {
        let item = |&Slot(id, count, durability)| Item {
            id,
            count,
            durability,
        };
        Object {
            items: self.items.values().map(item).collect(),
            ..self.actor.view()
        }
    }
}
