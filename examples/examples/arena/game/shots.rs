//! Projectiles, which come from a pool and go back to it.

use glam::Vec2;
use replicate_runtime::PoolLimit;
use replicate_runtime::prelude::*;

use super::{Game, RADIUS, TICK, edit};
use crate::Result;
use crate::objects::{Player, SIZE, Shot, Turret};

const SPEED: f32 = 42.0;
const LIFE_TICKS: u32 = 18;
const DAMAGE: u8 = 20;

pub fn prepare_pool(server: &mut Server) -> Result {
    server.prewarm::<Shot>(32)?;
    Ok(server.set_pool_limit::<Shot>(PoolLimit::RecycleOldest(256))?)
}

pub fn launch(
    server: &mut Server,
    from: Vec2,
    aim: f32,
    shooter: Option<Handle<Player>>,
) -> Result {
    let direction = Vec2::from_angle(aim);
    let position = (from + direction * RADIUS).clamp(Vec2::ZERO, Vec2::splat(SIZE));
    server.acquire(Shot {
        position,
        shooter,
        velocity: direction * SPEED,
        ticks_left: LIFE_TICKS,
    })?;
    Ok(())
}

impl Game {
    pub(super) fn move_shots(&mut self, server: &mut Server) -> Result {
        let lives: Vec<_> = server.iter::<Shot>().map(|(life, _)| life).collect();
        for life in lives {
            let shot = edit(server, life)?;
            let next = shot.position + shot.velocity * TICK.as_secs_f32();
            shot.position = next.clamp(Vec2::ZERO, Vec2::splat(SIZE));
            shot.ticks_left -= 1;
            let (is_spent, shooter) = (shot.ticks_left == 0 || shot.position != next, shot.shooter);
            if is_spent || self.strike(server, next, shooter)? {
                server.release(life)?;
            }
        }
        Ok(())
    }

    /// Damages what is at a place, and returns whether anything was.
    fn strike(
        &mut self,
        server: &mut Server,
        at: Vec2,
        shooter: Option<Handle<Player>>,
    ) -> Result<bool> {
        let is_hit = |position: Vec2| position.distance(at) < RADIUS;
        let victim = server
            .iter::<Player>()
            .find(|&(handle, player)| Some(handle) != shooter && is_hit(player.position));
        if let Some((victim, _)) = victim {
            self.hurt(server, victim, shooter, DAMAGE)?;
            return Ok(true);
        }
        let turret = server
            .iter::<Turret>()
            .find(|(_, turret)| shooter.is_some() && turret.health > 0 && is_hit(turret.position));
        let Some((turret, _)) = turret else { return Ok(false) };
        // A write to a dormant turret is sent, and does not wake it.
        let turret = edit(server, turret)?;
        turret.health = turret.health.saturating_sub(DAMAGE);
        Ok(true)
    }
}
