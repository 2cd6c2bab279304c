//! Turns what a person or a bot wants into calls on their player.

use glam::Vec2;
use replicate_runtime::Role;
use replicate_runtime::prelude::*;

use crate::Result;
use crate::calls::{Fire, Steer, UseItem};
use crate::game::RELOAD_TICKS;
use crate::objects::{Item, Player};

/// One tick's wishes.
#[derive(Clone, Copy, Default)]
pub struct Command {
    pub direction: Vec2,
    pub fire: Option<f32>,
    pub use_item: Option<Item>,
}

#[derive(Default)]
pub struct Pilot {
    ticks: u32,
    reloaded_at: u32,
}

impl Pilot {
    /// Call it once a tick. It does nothing until the client has its player.
    pub fn send(&mut self, client: &mut Client, command: Command) -> Result {
        let Some((me, player)) = own_player(client) else { return Ok(()) };
        let stack = command.use_item.and_then(|item| player.stack_of(item)).map(|(id, _)| id);
        self.ticks += 1;
        client.call(me, Steer { sequence: self.ticks, direction: command.direction })?;
        if let Some(aim) = command.fire.filter(|_| self.ticks >= self.reloaded_at) {
            // Slower than the server allows, so that jitter seldom costs a shot.
            self.reloaded_at = self.ticks + RELOAD_TICKS + 2;
            client.call(me, Fire { aim })?;
        }
        if let Some(stack) = stack {
            client.call(me, UseItem(stack))?;
        }
        Ok(())
    }
}

pub fn own_player(client: &Client) -> Option<(Handle<Player>, &Player)> {
    client.iter::<Player>().find(|&(player, _)| client.role(player) == Some(Role::Owner))
}
