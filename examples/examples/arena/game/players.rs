//! Joining, leaving, moving, firing and being knocked out.

use glam::Vec2;
use replicate_runtime::prelude::*;

use super::{Game, RADIUS, RELOAD_TICKS, TICK, edit, random_place, shots};
use crate::Result;
use crate::calls::Knockout;
use crate::objects::{FULL_HEALTH, Player, SIZE, Score};

const SPEED: f32 = 15.0;

/// What only the server knows of a player.
pub struct Seat {
    pub player: Handle<Player>,
    pub stealthy_until: u64,
    reloaded_at: u64,
    score: ItemId,
}

impl Game {
    pub(super) fn seat(
        &mut self,
        server: &mut Server,
        owner: ConnectionId,
        name: String,
    ) -> Result {
        let row = Score { name: name.clone(), knockouts: 0 };
        let score = edit(server, self.scoreboard)?.rows.push(row);
        let position = random_place(&mut self.random);
        let player =
            server.spawn(Player { name, position, health: FULL_HEALTH, ..Player::default() })?;
        server.set_owner(player, Some(owner))?;
        self.seats.insert(owner, Seat { player, stealthy_until: 0, reloaded_at: 0, score });
        Ok(())
    }

    /// Returns the player's name.
    pub(super) fn unseat(&mut self, server: &mut Server, owner: ConnectionId) -> Result<String> {
        let seat = self.seats.remove(&owner).ok_or("the connection has no player")?;
        edit(server, self.scoreboard)?.rows.remove(seat.score);
        Ok(server.despawn(seat.player)?.name)
    }

    pub(super) fn move_players(&mut self, server: &mut Server) -> Result {
        for (&owner, seat) in &self.seats {
            let player = edit(server, seat.player)?;
            let direction = player.steering.direction;
            player.position = (player.position + direction * SPEED * TICK.as_secs_f32())
                .clamp(Vec2::splat(RADIUS), Vec2::splat(SIZE - RADIUS));
            // A player who has just fired keeps facing that way.
            if direction != Vec2::ZERO && self.now > seat.reloaded_at + 2 {
                player.heading = direction.to_angle();
            }
            player.stealthy = self.now < seat.stealthy_until;
            let eye = player.position.extend(0.0).to_array();
            server.set_viewer(owner, eye)?;
        }
        Ok(())
    }

    pub(super) fn fire(&mut self, server: &mut Server, owner: ConnectionId, aim: f32) -> Result {
        let now = self.now;
        let seat = self.seat_of(owner)?;
        // Jitter can bunch an honest client's calls, so one that comes early is only ignored.
        if now < seat.reloaded_at {
            return Ok(());
        }
        (seat.reloaded_at, seat.stealthy_until) = (now + u64::from(RELOAD_TICKS), 0);
        let player = edit(server, seat.player)?;
        player.heading = Vec2::from_angle(aim).to_angle();
        let from = player.position;
        shots::launch(server, from, aim, Some(seat.player))
    }

    pub(super) fn hurt(
        &mut self,
        server: &mut Server,
        victim: Handle<Player>,
        shooter: Option<Handle<Player>>,
        damage: u8,
    ) -> Result {
        let player = edit(server, victim)?;
        player.health = player.health.saturating_sub(damage);
        if player.health > 0 {
            return Ok(());
        }
        (player.health, player.position) = (FULL_HEALTH, random_place(&mut self.random));
        player.inventory.clear();
        let name = player.name.clone();
        // Without this, clients would draw the player gliding to the new place.
        server.teleport(victim)?;

        let by = match self.seats.values().find(|seat| Some(seat.player) == shooter) {
            Some(seat) => {
                let row = &mut edit(server, self.scoreboard)?.rows[seat.score];
                row.knockouts += 1;
                row.name.clone()
            }
            None if shooter.is_some() => "a stray shot".to_owned(),
            None => "a turret".to_owned(),
        };
        Ok(server.send_message(Recipients::All, Knockout { victim: name, by })?)
    }
}
