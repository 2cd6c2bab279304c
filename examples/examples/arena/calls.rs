//! The RPCs, and what the server demands of a client's.

use glam::Vec2;
use replicate_runtime::prelude::*;

use crate::objects::{MAX_NAME, Player};

/// Sent in every tick, so a lost one is not worth sending again.
#[derive(Rpc, Clone, Copy, Debug, Default, PartialEq)]
#[rpc(on = Player, to = "Server", unreliable, validate, handler = "steer")]
pub struct Steer {
    pub sequence: u32,
    /// At full speed its length is 1.
    #[rep(precision = 0.01)]
    pub direction: Vec2,
}

impl Steer {
    fn validate(&self) -> Result<(), String> {
        // Rounding can make an honest direction a little longer than 1.
        match self.direction.length() {
            ..=1.01 => Ok(()),
            speed => Err(format!("{speed:.1} times the top speed")),
        }
    }
}

impl Player {
    fn steer(&mut self, call: Steer) {
        // Unreliable calls come in any order.
        if call.sequence > self.steering.sequence {
            self.steering = call;
        }
    }
}

#[derive(Rpc)]
#[rpc(on = Player, to = "Server")]
pub struct Fire {
    /// In radians.
    pub aim: f32,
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
