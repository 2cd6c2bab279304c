//! Turrets, which are dormant until a player comes near.

use glam::Vec2;
use replicate_runtime::prelude::*;

use super::{Game, edit, seconds, shots};
use crate::Result;
use crate::objects::{FULL_HEALTH, Player, SIZE, Turret};

const REACH: f32 = 11.0;
const RELOAD: u64 = seconds(1);
const REPAIR: u64 = seconds(8);

/// What only the server knows of a turret.
pub struct Emplacement {
    turret: Handle<Turret>,
    reloaded_at: u64,
    repaired_at: Option<u64>,
}

pub fn build(server: &mut Server) -> Result<Vec<Emplacement>> {
    let places =
        [[0.16, 0.2], [0.5, 0.1], [0.84, 0.2], [0.5, 0.5], [0.16, 0.8], [0.5, 0.9], [0.84, 0.8]];
    let emplace = |place| {
        let position = Vec2::from_array(place) * SIZE;
        let turret = server.spawn(Turret { position, health: FULL_HEALTH, ..Turret::default() })?;
        Ok(Emplacement { turret, reloaded_at: 0, repaired_at: None })
    };
    places.into_iter().map(emplace).collect()
}

impl Game {
    pub(super) fn run_turrets(&mut self, server: &mut Server) -> Result {
        self.turrets.iter_mut().try_for_each(|emplacement| emplacement.run(server, self.now))
    }
}

impl Emplacement {
    fn run(&mut self, server: &mut Server, now: u64) -> Result {
        // Only a mutable borrow makes the tick look at an object, so an idle turret is only read.
        let &Turret { position, alert, health, .. } =
            server.get(self.turret).ok_or("a turret is gone")?;
        if health == 0 && now >= *self.repaired_at.get_or_insert(now + REPAIR) {
            self.repaired_at = None;
            edit(server, self.turret)?.health = FULL_HEALTH;
        }
        let target = server
            .iter::<Player>()
            .filter(|(_, player)| health > 0 && !player.stealthy)
            .map(|(_, player)| player.position - position)
            .filter(|offset| offset.length() < REACH)
            .min_by(|a, b| a.length().total_cmp(&b.length()));

        if alert != target.is_some() {
            edit(server, self.turret)?.alert = !alert;
            let dormancy = if alert { Dormancy::DormantAll } else { Dormancy::Awake };
            server.set_dormancy(self.turret, dormancy)?;
            self.reloaded_at = now + RELOAD / 2;
        }
        if let Some(aim) = target.map(Vec2::to_angle) {
            edit(server, self.turret)?.aim = aim;
            if now >= self.reloaded_at {
                self.reloaded_at = now + RELOAD;
                shots::launch(server, position, aim, None)?;
            }
        }
        Ok(())
    }
}
