//! The object model as replicated types.

use replicate_runtime::prelude::*;
use workload::{Item, Object};

/// A `Vec` holds at most 64 items, so a longer list is kept in pages.
const PAGE: usize = 16;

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
    #[rep(array_size = 64)]
    pages: Vec<Vec<Slot>>,
}

#[derive(Replicated, Clone, Copy)]
struct Slot(u32, u16, u8);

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
        let mut container = Self {
            actor: Actor::new(object),
            pages: Vec::new(),
        };
        object.items.iter().for_each(|&item| container.push(item));
        container
    }

    pub fn view(&self) -> Object {
        let item = |&Slot(id, count, durability)| Item {
            id,
            count,
            durability,
        };
        Object {
            items: self.pages.iter().flatten().map(item).collect(),
            ..self.actor.view()
        }
    }

    pub fn push(&mut self, item: Item) {
        match self.pages.last_mut() {
            Some(page) if page.len() < PAGE => page.push(item.into()),
            _ => self.pages.push(vec![item.into()]),
        }
    }

    pub fn set(&mut self, index: usize, item: Item) {
        let (page, index) = self.find(index);
        self.pages[page][index] = item.into();
    }

    pub fn remove(&mut self, index: usize) {
        let (page, index) = self.find(index);
        self.pages[page].remove(index);
        self.pages.retain(|page| !page.is_empty());
    }

    /// The page that has an item, and its place there.
    fn find(&self, mut index: usize) -> (usize, usize) {
        for (number, page) in self.pages.iter().enumerate() {
            match index.checked_sub(page.len()) {
                Some(rest) => index = rest,
                None => return (number, index),
            }
        }
        panic!("the list is too short")
    }
}
