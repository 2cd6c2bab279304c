//! One tick of movement and shooting. The server runs it for everything, and each client for its own
//! player and that player's shots.

use std::f32::consts::PI;

use glam::Vec2;
use replicate_runtime::Error;
use replicate_runtime::prelude::*;

use crate::maps::Obstacle;
use crate::objects::{ANGLE_STEP, Door, Player, SIZE, Shot, Turret};

pub const TICK_RATE: u32 = 30;
/// The radius of a player or a turret.
pub const RADIUS: f32 = 1.8;
pub const SHOT_SPEED: f32 = 42.0;
const SHOT_TICKS: u8 = 18;
const SPEED: f32 = 15.0;
const RELOAD_TICKS: u8 = 9;

#[derive(Input, Clone, Copy, Default)]
pub struct Pad {
    /// At full speed its length is 1.
    #[rep(precision = 0.02, range = -1.0..=1.0)]
    pub direction: Vec2,
    #[rep(precision = ANGLE_STEP, range = -PI..=PI)]
    pub aim: f32,
    #[rep(pulse)]
    pub fire: bool,
}

/// What a shot has struck. Only the server does damage.
pub enum Hit {
    Player { victim: Handle<Player>, shooter: Option<Handle<Player>> },
    Turret(Handle<Turret>),
}

pub fn simulate(
    step: &mut Step,
    walls: &[Obstacle],
    mut on_hit: impl FnMut(Hit),
) -> Result<(), Error> {
    let closed = step.iter::<Door>().filter(|(_, door)| !door.is_open);
    let obstacles: Vec<_> =
        closed.map(|(_, door)| Obstacle::of_door(door)).chain(walls.iter().copied()).collect();

    for life in step.simulated::<Shot>() {
        let (dt, shot) = (step.dt(), &mut step[life]);
        let next = shot.position + shot.velocity * dt;
        shot.position = next.clamp(Vec2::ZERO, Vec2::splat(SIZE));
        shot.ticks_left = shot.ticks_left.saturating_sub(1);
        let is_blocked =
            shot.position != next || obstacles.iter().any(|it| it.is_within(0.0, next));
        if is_blocked || shot.ticks_left == 0 || strike(step, life).map(&mut on_hit).is_some() {
            step.despawn(life);
        }
    }

    for handle in step.simulated::<Player>() {
        let (pad, dt) = (step.input(handle), step.dt());
        let player = &mut step[handle];
        walk(player, pad.direction.clamp_length_max(1.0) * SPEED * dt, &obstacles);
        player.reload_ticks = player.reload_ticks.saturating_sub(1);
        player.cloak_ticks = player.cloak_ticks.saturating_sub(1);
        if pad.fire && player.reload_ticks == 0 {
            (player.heading, player.reload_ticks, player.cloak_ticks) = (pad.aim, RELOAD_TICKS, 0);
            let shot = Shot::new(player.position, pad.aim, Some((handle, player)));
            step.acquire(handle, shot)?;
        }
        let player = &mut step[handle];
        player.stealthy = player.cloak_ticks > 0;
    }
    Ok(())
}

/// Moves along each axis by itself, so that a player slides along a wall.
fn walk(player: &mut Player, stride: Vec2, obstacles: &[Obstacle]) {
    for axis in Vec2::AXES {
        let here = player.position;
        let next = (here + stride * axis).clamp(Vec2::splat(RADIUS), Vec2::splat(SIZE - RADIUS));
        // One that a door has closed on can still walk out.
        if !obstacles.iter().any(|it| it.is_within(RADIUS, next) && !it.is_within(RADIUS, here)) {
            player.position = next;
        }
    }
    // A player who has just fired keeps facing that way.
    if stride != Vec2::ZERO && player.reload_ticks == 0 {
        player.heading = stride.to_angle();
    }
}

fn strike(step: &Step, life: Handle<Shot>) -> Option<Hit> {
    let Shot { position, shooter, team, .. } = step[life];
    let is_hit = |at: Vec2| at.distance(position) < RADIUS;
    let is_victim = |player: &Player| Some(player.team) != team && is_hit(player.position);
    let victim = match shooter.and_then(|shooter| step.get(shooter)) {
        Some(shooter) if shooter.uncompensated => {
            step.iter().find(|(_, it)| is_victim(it)).map(|it| it.0)
        }
        // The players as the shot's owner drew them, so that what looked like a hit is one.
        _ => step.seen_by(life).iter().find(|(_, it)| is_victim(it)).map(|it| it.0),
    };
    let mut turrets = step.iter::<Turret>().filter(|(_, it)| shooter.is_some() && it.health > 0);
    let turret = || turrets.find(|(_, it)| is_hit(it.position)).map(|it| Hit::Turret(it.0));
    victim.map(|victim| Hit::Player { victim, shooter }).or_else(turret)
}

impl Shot {
    pub fn new(from: Vec2, aim: f32, shooter: Option<(Handle<Player>, &Player)>) -> Self {
        let direction = Vec2::from_angle(aim);
        Self {
            position: (from + direction * RADIUS).clamp(Vec2::ZERO, Vec2::splat(SIZE)),
            shooter: shooter.map(|(handle, _)| handle),
            team: shooter.map(|(_, player)| player.team),
            velocity: direction * SHOT_SPEED,
            ticks_left: SHOT_TICKS,
        }
    }
}
