//! The whole game. The server and every client run the one function, [`simulate`].

use glam::Vec2;
use replicate_runtime::prelude::*;
use replicate_runtime::{Error, SchemaError};

/// A ship flies over three times as far in a tick, so a shot that is a tick out misses.
pub const RADIUS: f32 = 0.05;
const SPEED: f32 = 10.0;

#[derive(Input, Default)]
pub struct Pad {
    #[rep(precision = 0.02, range = -1.0..=1.0)]
    pub stick: Vec2,
    pub boost: bool,
    /// The point that is shot at.
    #[rep(pulse, precision = 0.01, range = -80.0..=80.0)]
    pub fire: Option<Vec2>,
}

#[derive(Replicated, Clone, Default)]
#[rep(input = Pad, predict, rewind)]
pub struct Ship {
    #[rep(interpolate, precision = 0.01)]
    pub position: Vec2,
    #[rep(precision = 0.1)]
    pub velocity: Vec2,
    pub shots: u32,
}

/// A component of a ship. Only the server says who is hit.
#[derive(Replicated, Default)]
pub struct Hits(pub u32);

#[derive(Replicated, Clone, Default)]
#[rep(predict)]
pub struct Tracer {
    pub to: Vec2,
    pub age: u8,
}

pub fn schema() -> Result<Schema, SchemaError> {
    Schema::builder()
        .tick_rate(60)
        .register::<Ship>()
        .register::<Hits>()
        .register::<Tracer>()
        .build()
}

pub fn simulate(step: &mut Step) -> Result<(), Error> {
    for handle in step.simulated::<Ship>() {
        let (pad, dt) = (step.input(handle), step.dt());
        let ship = &mut step[handle];
        let speed = if pad.boost { 1.5 * SPEED } else { SPEED };
        ship.velocity = ship.velocity.move_towards(pad.stick * speed, 60.0 * dt);
        ship.position += ship.velocity * dt;

        let Some(aim) = pad.fire else { continue };
        ship.shots += 1;
        step.acquire(handle, Tracer { to: aim, age: 0 })?;
        let is_hit = |(it, ship): (_, Ship)| it != handle && ship.position.distance(aim) < RADIUS;
        if step.seen_by(handle).iter().any(is_hit)
            && let Some(hits) = step.component::<Hits>(handle).and_then(|it| step.get_mut(it))
        {
            hits.0 += 1;
        }
    }
    for tracer in step.simulated::<Tracer>() {
        step[tracer].age += 1;
        if step[tracer].age == 20 {
            step.despawn(tracer);
        }
    }
    Ok(())
}
