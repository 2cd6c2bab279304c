//! Turrets, which are dormant until a player comes near.

use glam::Vec2;
use replicate_runtime::prelude::*;

use super::{Game, seconds};
use crate::Result;
use crate::objects::{FULL_HEALTH, Player, Shot, Turret};

const REACH: f32 = 11.0;
const RELOAD: u64 = seconds(1);
const REPAIR: u64 = seconds(8);

/// What only the server knows of a turret.
pub struct Emplacement {
    turret: Handle<Turret>,
    reloaded_at: u64,
    repaired_at: Option<u64>,
}

/// For the turrets that a map has placed.
pub fn emplace(server: &Server) -> Vec<Emplacement> {
    let turrets = server.iter::<Turret>();
    turrets.map(|(turret, _)| Emplacement { turret, reloaded_at: 0, repaired_at: None }).collect()
}

impl Game {
    pub(super) fn run_turrets(&mut self, server: &mut Server) -> Result {
        self.turrets.iter_mut().try_for_each(|emplacement| emplacement.run(server, self.now))
    }
}

impl Emplacement {
    fn run(&mut self, server: &mut Server, now: u64) -> Result {
        // Only a mutable borrow makes the tick look at an object, so an idle turret is only read.
        let Turret { position, alert, health, .. } = server[self.turret];
        if health == 0 && now >= *self.repaired_at.get_or_insert(now + REPAIR) {
            self.repaired_at = None;
            server[self.turret].health = FULL_HEALTH;
        }
        let target = server
            .iter::<Player>()
            .filter(|(_, player)| health > 0 && !player.stealthy)
            .map(|(_, player)| player.position - position)
            .filter(|offset| offset.length() < REACH)
            .min_by(|a, b| a.length().total_cmp(&b.length()));

        if alert != target.is_some() {
            server[self.turret].alert = !alert;
            let dormancy = if alert { Dormancy::DormantAll } else { Dormancy::Awake };
            server.set_dormancy(self.turret, dormancy)?;
            self.reloaded_at = now + RELOAD / 2;
        }
        if let Some(aim) = target.map(Vec2::to_angle) {
            server[self.turret].aim = aim;
            if now >= self.reloaded_at {
                self.reloaded_at = now + RELOAD;
                server.acquire(Shot::new(position, aim, None))?;
            }
        }
        Ok(())
    }
}
