//! Joining, leaving, watching, marking and being knocked out.

use glam::Vec2;
use replicate_runtime::Viewpoint;
use replicate_runtime::prelude::*;

use super::{DAMAGE, Game, Visitor, random_place};
use crate::Result;
use crate::calls::Knockout;
use crate::objects::{FULL_HEALTH, Marker, Player, Score, Team};

pub struct Seat {
    pub player: Handle<Player>,
    /// It names nothing before the player's first mark in a map.
    marker: Handle<Marker>,
}

impl Game {
    /// Gives a visitor a player on the smaller team, unless it only watches. Says what it has done.
    pub(super) fn seat(&mut self, server: &mut Server, owner: ConnectionId) -> Result<String> {
        let Visitor { name, is_spectator } = self.visitor(owner)?.clone();
        if is_spectator {
            return Ok("watches".to_owned());
        }
        let rows = &mut server[self.scoreboard].rows;
        let blues = rows.values().filter(|row| row.team == Team::Blue).count();
        let team = if 2 * blues > rows.len() { Team::Red } else { Team::Blue };
        rows.insert(owner, Score { name: name.clone(), team, knockouts: 0, is_away: false });

        let player = server.spawn(Player { name, team, ..Player::default() })?;
        self.respawn(server, player)?;
        server.set_level(player, None)?;
        server.set_owner(player, Some(owner))?;
        server.set_team(owner, Some(team as u64))?;
        server.set_viewers(owner, &[Viewpoint::following(player)])?;
        self.seats.insert(owner, Seat { player, marker: Handle::default() });
        Ok(format!("joins {team:?}"))
    }

    /// Returns the visitor's name.
    pub(super) fn unseat(&mut self, server: &mut Server, owner: ConnectionId) -> Result<String> {
        if let Some(Seat { player, marker }) = self.seats.remove(&owner) {
            server[self.scoreboard].rows.remove(&owner);
            server.despawn(player)?;
            server.contains(marker).then(|| server.despawn(marker)).transpose()?;
        }
        Ok(self.visitors.remove(&owner).ok_or("an unknown connection")?.name)
    }

    pub(super) fn set_away(&self, server: &mut Server, owner: ConnectionId, is_away: bool) {
        server[self.scoreboard].rows.entry(owner).and_modify(|row| row.is_away = is_away);
    }

    /// A spectator watches the first player, and another once that one has left.
    pub(super) fn seat_spectators(&self, server: &mut Server) -> Result {
        let first = self.seats.keys().copied().find(|&player| server.is_connected(player));
        for (&spectator, _) in self.visitors.iter().filter(|(_, it)| it.is_spectator) {
            if server.is_connected(spectator) && server.spectated_by(spectator).is_none() {
                server.spectate(spectator, first)?;
            }
        }
        Ok(())
    }

    pub(super) fn mark(
        &mut self,
        server: &mut Server,
        owner: ConnectionId,
        position: Vec2,
    ) -> Result {
        let seat = self.seat_of(owner)?;
        match server.get_mut(seat.marker) {
            Some(marker) => marker.position = position,
            None => {
                seat.marker = server.spawn(Marker { position })?;
                // It takes its team from its owner.
                server.set_owner(seat.marker, Some(owner))?;
            }
        }
        Ok(())
    }

    pub(super) fn respawn(&mut self, server: &mut Server, handle: Handle<Player>) -> Result {
        let player = &mut server[handle];
        (player.health, player.position) = (FULL_HEALTH, random_place(&mut self.random));
        // Without this, clients would draw the player gliding to the new place.
        Ok(server.teleport(handle)?)
    }

    pub(super) fn hurt(
        &mut self,
        server: &mut Server,
        victim: Handle<Player>,
        shooter: Option<Handle<Player>>,
    ) -> Result {
        let player = &mut server[victim];
        player.health = player.health.saturating_sub(DAMAGE);
        if player.health > 0 {
            return Ok(());
        }
        player.inventory.clear();
        let name = player.name.clone();
        self.respawn(server, victim)?;

        let owner = shooter.and_then(|shooter| server.owner(shooter));
        let by = match owner.and_then(|owner| server[self.scoreboard].rows.get_mut(&owner)) {
            Some(row) => {
                row.knockouts += 1;
                row.name.clone()
            }
            None if shooter.is_some() => "a stray shot".to_owned(),
            None => "a turret".to_owned(),
        };
        Ok(server.send_message(Recipients::All, Knockout { victim: name, by })?)
    }
}
