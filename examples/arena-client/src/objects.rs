//! The replicated state. The handlers that it names are in `feed`.

use std::collections::HashMap;
use std::f32::consts::PI;
use std::fmt;

use glam::Vec2;
use replicate_runtime::SchemaError;
use replicate_runtime::prelude::*;

use crate::calls::{Denied, Detonated, Knockout, Mark, Open, UseItem};
use crate::feed::Feed;
use crate::simulate::{Pad, TICK_RATE};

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
#[rep(input = Pad, predict, rewind, context = Feed, cull_distance = PLAYER_CULL, priority = 3)]
pub struct Player {
    #[rep(cond = "InitialOnly", max_len = MAX_NAME)]
    pub name: String,
    pub team: Team,
    #[rep(position, interpolate, precision = POSITION_STEP, range = 0.0..=SIZE)]
    pub position: Vec2,
    #[rep(interpolate = "radians", precision = ANGLE_STEP, range = -PI..=PI)]
    pub heading: f32,
    #[rep(notify, range = 0..=FULL_HEALTH)]
    pub health: u8,
    /// It needs no condition: while it is set, no enemy has the player at all.
    #[rep(notify)]
    pub stealthy: bool,
    #[rep(cond = "OwnerOnly", post_add, post_change, pre_remove)]
    pub inventory: FastArray<Stack>,
    /// A step depends on these, so the client that predicts the player must get them.
    #[rep(cond = "OwnerOnly")]
    pub reload_ticks: u8,
    #[rep(cond = "OwnerOnly")]
    pub cloak_ticks: u8,
    /// Turns lag compensation off for this player's shots, to show the difference.
    pub uncompensated: bool,
}

impl Player {
    pub fn stack_of(&self, item: Item) -> Option<(ItemId, &Stack)> {
        self.inventory.iter().find(|(_, stack)| stack.item == item)
    }
}

#[derive(Replicated, Clone, Copy, Debug, Default, PartialEq)]
pub enum Team {
    #[default]
    Blue,
    Red,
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
#[rep(predict, cull_distance = SHOT_CULL)]
pub struct Shot {
    #[rep(position, interpolate, precision = POSITION_STEP, range = 0.0..=SIZE)]
    pub position: Vec2,
    /// A turret's shot has neither of these.
    #[rep(cond = "InitialOnly")]
    pub shooter: Option<Handle<Player>>,
    pub team: Option<Team>,
    #[rep(cond = "OwnerOnly")]
    pub velocity: Vec2,
    #[rep(cond = "OwnerOnly")]
    pub ticks_left: u8,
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

/// It has no `position` key, so every client has it.
#[derive(Replicated, Clone, Debug, Default, PartialEq)]
pub struct Door {
    pub position: Vec2,
    pub is_upright: bool,
    pub is_open: bool,
    /// On the server, for how long it stays open.
    #[rep(skip)]
    pub open_ticks: u32,
}

/// A place that a player has pointed out to its team.
#[derive(Replicated, Clone, Debug, Default, PartialEq)]
#[rep(team_only)]
pub struct Marker {
    #[rep(precision = POSITION_STEP, range = 0.0..=SIZE)]
    pub position: Vec2,
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
#[rep(singleton)]
pub struct Scoreboard {
    pub rows: HashMap<ConnectionId, Score>,
}

#[derive(Replicated, Clone, Debug, PartialEq)]
pub struct Score {
    #[rep(max_len = MAX_NAME)]
    pub name: String,
    pub team: Team,
    pub knockouts: u32,
    pub is_away: bool,
}

pub fn schema() -> Result<Schema, SchemaError> {
    Schema::builder()
        .tick_rate(TICK_RATE)
        // The handlers only present the game, so the server has no use for them.
        .notify_on_authority(false)
        .register::<Player>()
        .register::<Shot>()
        .register::<Turret>()
        .register::<Pickup>()
        .register::<Door>()
        .register::<Marker>()
        .register::<Scoreboard>()
        .register_rpc::<Mark>()
        .register_rpc::<Open>()
        .register_rpc::<UseItem>()
        .register_rpc::<Denied>()
        .register_rpc::<Detonated>()
        .register_rpc::<Knockout>()
        .build()
}
