//! The maps, which the server and every client have before they meet.

use glam::Vec2;
use replicate_runtime::Level;

use crate::objects::{Door, FULL_HEALTH, Turret};

/// Half the thickness of a wall or a door.
const HALF: f32 = 0.8;
const DOOR_WIDTH: f32 = 12.0;

/// A rectangle that stops players and shots.
#[derive(Clone, Copy)]
pub struct Obstacle {
    pub centre: Vec2,
    pub half: Vec2,
}

impl Obstacle {
    const fn across(x: f32, y: f32, length: f32) -> Self {
        Self { centre: Vec2::new(x, y), half: Vec2::new(length / 2.0, HALF) }
    }

    const fn upright(x: f32, y: f32, length: f32) -> Self {
        Self { centre: Vec2::new(x, y), half: Vec2::new(HALF, length / 2.0) }
    }

    pub fn of_door(door: &Door) -> Self {
        let make = if door.is_upright { Self::upright } else { Self::across };
        make(door.position.x, door.position.y, DOOR_WIDTH)
    }

    pub fn is_within(self, margin: f32, of: Vec2) -> bool {
        (of - self.centre).abs().cmplt(self.half + margin).all()
    }
}

pub struct Map {
    pub name: &'static str,
    /// They never change, so they are no objects.
    pub walls: &'static [Obstacle],
    /// Each has its place, and whether it is upright.
    doors: &'static [([f32; 2], bool)],
    turrets: &'static [[f32; 2]],
}

pub const MAPS: [&Map; 2] = [&YARD, &KEEP];

const YARD: Map = Map {
    name: "yard",
    walls: &[
        Obstacle::upright(50.0, 33.0, 22.0),
        Obstacle::upright(50.0, 67.0, 22.0),
        Obstacle::across(22.0, 50.0, 14.0),
        Obstacle::across(78.0, 50.0, 14.0),
    ],
    doors: &[([50.0, 50.0], true)],
    turrets: &[[16.0, 20.0], [50.0, 10.0], [84.0, 20.0], [16.0, 80.0], [50.0, 90.0], [84.0, 80.0]],
};

const KEEP: Map = Map {
    name: "keep",
    walls: &[
        Obstacle::across(50.0, 32.0, 37.6),
        Obstacle::across(50.0, 68.0, 37.6),
        Obstacle::upright(32.0, 38.0, 12.0),
        Obstacle::upright(32.0, 62.0, 12.0),
        Obstacle::upright(68.0, 38.0, 12.0),
        Obstacle::upright(68.0, 62.0, 12.0),
    ],
    doors: &[([32.0, 50.0], true), ([68.0, 50.0], true)],
    turrets: &[[50.0, 50.0], [14.0, 14.0], [86.0, 14.0], [14.0, 86.0], [86.0, 86.0]],
};

impl Map {
    pub fn named(name: &str) -> Option<&'static Self> {
        MAPS.into_iter().find(|map| map.name == name)
    }

    /// Its doors and turrets. A client is sent only how they differ from these.
    pub fn level(&self) -> Level {
        let mut level = Level::new();
        for (key, &(at, is_upright)) in (0..).zip(self.doors) {
            level.place(key, Door { position: at.into(), is_upright, ..Door::default() });
        }
        for (key, &at) in (100..).zip(self.turrets) {
            level.place(
                key,
                Turret { position: at.into(), health: FULL_HEALTH, ..Turret::default() },
            );
        }
        level
    }
}
