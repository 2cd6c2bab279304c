//! The RPCs, and what the server demands of a client's.

use glam::Vec2;
use replicate_runtime::prelude::*;

use crate::objects::{Door, MAX_NAME, Player, SIZE};
use crate::simulate::TICK_RATE;

/// How near a player must be to open a door.
pub const DOOR_REACH: f32 = 9.0;

/// Moves the player's marker.
#[derive(Rpc)]
#[rpc(on = Player, to = "Server", validate)]
pub struct Mark(pub Vec2);

impl Mark {
    fn validate(&self) -> Result<(), &'static str> {
        let is_inside = self.0.min_element() >= 0.0 && self.0.max_element() <= SIZE;
        is_inside.then_some(()).ok_or("a marker outside the arena")
    }
}

#[derive(Rpc)]
#[rpc(on = Door, to = "Server", any_caller, handler = "open")]
pub struct Open;

impl Door {
    fn open(&mut self, _call: Open, context: &CallContext) {
        let mut players = context.owned_by_caller::<Player>();
        if players.any(|(_, player)| player.position.distance(self.position) < DOOR_REACH) {
            (self.is_open, self.open_ticks) = (true, 3 * TICK_RATE);
        }
    }
}

/// It has no validator: an honest client can name a stack that has just run out.
#[derive(Rpc)]
#[rpc(on = Player, to = "Server")]
pub struct UseItem(pub ItemId);

/// Why a `UseItem` had no effect.
#[derive(Rpc)]
#[rpc(on = Player, to = "Owner", handler = "denied")]
pub struct Denied(#[rep(max_len = 64)] pub String);

/// The player has set off a nova. Only the clients that have the player hear of it.
#[derive(Rpc)]
#[rpc(on = Player, to = "Multicast", unreliable, handler = "detonated")]
pub struct Detonated;

/// A message to everyone. It has names, since a client may have neither player.
#[derive(Rpc)]
#[rpc(to = "Client")]
pub struct Knockout {
    #[rep(max_len = MAX_NAME)]
    pub victim: String,
    #[rep(max_len = MAX_NAME)]
    pub by: String,
}
