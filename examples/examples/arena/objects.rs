//! The replicated state. The handlers that it names are in `feed`.

use std::f32::consts::PI;
use std::fmt;

use glam::Vec2;
use replicate_runtime::SchemaError;
use replicate_runtime::prelude::*;

use crate::calls::{Denied, Detonated, Fire, Knockout, Steer, UseItem};
use crate::feed::Feed;

/// The arena is a square from 0 to this.
pub const SIZE: f32 = 100.0;
pub const POSITION_STEP: f32 = 1.0 / 32.0;
pub const ANGLE_STEP: f32 = 1.0 / 64.0;
pub const FULL_HEALTH: u8 = 100;
pub const MAX_NAME: usize = 12;

pub const PLAYER_CULL: f32 = 36.0;
pub const SHOT_CULL: f32 = 36.0;
pub const TURRET_CULL: f32 = 29.0;
pub const PICKUP_CULL: f32 = 22.0;

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
#[rep(context = Feed, cull_distance = PLAYER_CULL, priority = 3)]
pub struct Player {
    #[rep(cond = "InitialOnly", max_len = MAX_NAME)]
    pub name: String,
    #[rep(position, interpolate, precision = POSITION_STEP, range = 0.0..=SIZE)]
    pub position: Vec2,
    #[rep(interpolate = "radians", precision = ANGLE_STEP, range = -PI..=PI)]
    pub heading: f32,
    #[rep(notify, range = 0..=FULL_HEALTH)]
    pub health: u8,
    /// It needs no condition: while it is set, no other client has the player at all.
    #[rep(notify)]
    pub stealthy: bool,
    #[rep(cond = "OwnerOnly", post_add, post_change, pre_remove)]
    pub inventory: FastArray<Stack>,
    /// The owner's newest steering, on the server.
    #[rep(skip)]
    pub steering: Steer,
}

impl Player {
    pub fn stack_of(&self, item: Item) -> Option<(ItemId, &Stack)> {
        self.inventory.iter().find(|(_, stack)| stack.item == item)
    }
}

#[derive(Replicated, Clone, Debug, PartialEq)]
pub struct Stack {
    pub item: Item,
    pub count: u8,
}

#[derive(Replicated, Clone, Copy, Debug, Default, PartialEq)]
pub enum Item {
    #[default]
    Medkit,
    Cloak,
    Nova,
}

impl Item {
    pub const ALL: [Self; 3] = [Self::Medkit, Self::Cloak, Self::Nova];
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Medkit => "medkit",
            Self::Cloak => "cloak",
            Self::Nova => "nova",
        })
    }
}

/// A projectile. These are pooled.
#[derive(Replicated, Clone, Debug, Default, PartialEq)]
#[rep(cull_distance = SHOT_CULL)]
pub struct Shot {
    #[rep(position, interpolate, precision = POSITION_STEP, range = 0.0..=SIZE)]
    pub position: Vec2,
    /// A turret's shot has none.
    #[rep(cond = "InitialOnly")]
    pub shooter: Option<Handle<Player>>,
    #[rep(skip)]
    pub velocity: Vec2,
    #[rep(skip)]
    pub ticks_left: u32,
}

/// It is dormant unless it is `alert`.
#[derive(Replicated, Clone, Debug, Default, PartialEq)]
#[rep(context = Feed, cull_distance = TURRET_CULL, dormancy = "DormantAll")]
pub struct Turret {
    #[rep(position, precision = POSITION_STEP, range = 0.0..=SIZE)]
    pub position: Vec2,
    #[rep(interpolate = "radians", precision = ANGLE_STEP, range = -PI..=PI)]
    pub aim: f32,
    #[rep(notify)]
    pub alert: bool,
    #[rep(range = 0..=FULL_HEALTH)]
    pub health: u8,
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
#[rep(cull_distance = PICKUP_CULL)]
pub struct Pickup {
    #[rep(position, precision = POSITION_STEP, range = 0.0..=SIZE)]
    pub position: Vec2,
    pub item: Item,
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
#[rep(always_relevant)]
pub struct Scoreboard {
    pub rows: FastArray<Score>,
}

#[derive(Replicated, Clone, Debug, PartialEq)]
pub struct Score {
    #[rep(max_len = MAX_NAME)]
    pub name: String,
    pub knockouts: u32,
}

pub fn schema() -> Result<Schema, SchemaError> {
    Schema::builder()
        // The handlers only present the game, so the server has no use for them.
        .notify_on_authority(false)
        .register::<Player>()
        .register::<Shot>()
        .register::<Turret>()
        .register::<Pickup>()
        .register::<Scoreboard>()
        .register_rpc::<Steer>()
        .register_rpc::<Fire>()
        .register_rpc::<UseItem>()
        .register_rpc::<Denied>()
        .register_rpc::<Detonated>()
        .register_rpc::<Knockout>()
        .build()
}
