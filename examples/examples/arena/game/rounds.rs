//! Changes of map, and the doors in one.

use replicate_runtime::prelude::*;

use super::{Game, seconds, turrets};
use crate::Result;
use crate::maps::{MAPS, Map};
use crate::objects::Door;

const ROUND: u64 = seconds(120);

impl Game {
    pub fn map(&self) -> &'static Map {
        MAPS[self.map]
    }

    /// Ends all that is in the last map. The players and the scoreboard are not.
    pub fn next_map(&mut self, server: &mut Server) -> Result {
        (self.map, self.round_ends_at) = ((self.map + 1) % MAPS.len(), self.now + ROUND);
        server.change_map(self.map().name, &self.map().level())?;
        self.turrets = turrets::emplace(server);
        self.scatter_pickups(server)?;
        let players: Vec<_> = self.seats.values().map(|seat| seat.player).collect();
        players.into_iter().try_for_each(|player| self.respawn(server, player))
    }

    pub(super) fn run_round(&mut self, server: &mut Server) -> Result {
        for (_, door) in server.iter_mut::<Door>() {
            door.open_ticks = door.open_ticks.saturating_sub(1);
            door.is_open = door.open_ticks > 0;
        }
        if self.now >= self.round_ends_at { self.next_map(server) } else { Ok(()) }
    }
}
