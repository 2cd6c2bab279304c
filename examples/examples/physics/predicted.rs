//! A player rolls and bounces a ball, and its client predicts that with a physics world of its own.

use std::error::Error;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::smooth::Body;

use crate::arena::{Arena, HZ};

#[derive(Input, Default)]
struct Pad {
    #[rep(precision = 0.1, range = -1.0..=1.0)]
    push: f32,
    #[rep(pulse)]
    hop: bool,
}

#[derive(Replicated, Clone, Default)]
#[rep(input = Pad, predict)]
struct Ball {
    #[rep(interpolate, precision = 0.001)]
    position: [f32; 2],
    #[rep(interpolate = "radians", precision = 0.001)]
    angle: f32,
    #[rep(precision = 0.01)]
    velocity: [f32; 2],
    #[rep(precision = 0.01)]
    spin: f32,
}

impl Ball {
    fn body(&self) -> Body {
        Body::planar(self.position, self.angle, self.velocity, self.spin)
    }

    fn of(body: &Body) -> Self {
        let ([x, y, _], [vx, vy, _]) = (body.position, body.velocity);
        Self { position: [x, y], angle: body.angle(), velocity: [vx, vy], spin: body.spin[2] }
    }
}

/// One tick, for the server and for the client, each with its own `arena`.
fn simulate(step: &mut Step, arena: &mut Arena) -> Result<(), replicate_runtime::Error> {
    step.keep(arena);
    for ball in step.simulated::<Ball>() {
        if step.is_corrected() || arena.get(ball).is_none() {
            arena.set(ball, &step[ball].body());
        }
        let Pad { push, hop } = step.input(ball);
        arena.kick(ball, [8.0 * push * step.dt(), if hop { 5.0 } else { 0.0 }]);
    }
    arena.world.step();
    for (handle, ball) in step.iter_mut::<Ball>() {
        *ball = Ball::of(&arena.get(handle).unwrap_or_default());
    }
    Ok(())
}

pub fn run() -> Result<(), Box<dyn Error>> {
    let mut sim = Simulation::new(Schema::builder().tick_rate(HZ).register::<Ball>().build()?, 1);
    let player = sim.connect(Link::default().latency_ms(75).jitter_ms(20).loss(0.05));
    let ball = sim.server_mut().spawn(Ball { position: [0.0, 8.0], ..Ball::default() })?;
    sim.server_mut().set_owner(ball, Some(player))?;
    let (mut truth, mut own) = (Arena::new(), Arena::new());

    println!("\nA predicted ball               rollbacks");
    let mut counts = Vec::new();
    for (part, seconds, is_kicked) in
        [("starts", 3, false), ("is steered", 10, false), ("is kicked by the server", 3, true)]
    {
        let before = sim.client(player).prediction_stats().rollbacks;
        if is_kicked {
            truth.kick(ball, [3.0, 4.0]);
        }
        for tick in 0..seconds * HZ {
            sim.play(
                |server| server.step(|step| simulate(step, &mut truth)),
                |_, client, now| {
                    for ball in
                        client.controlled::<Ball>().into_iter().filter(|_| part == "is steered")
                    {
                        let push =
                            if tick + 1 < seconds * HZ { (tick as f32 / 50.0).sin() } else { 0.0 };
                        client.set_input(ball, Pad { push, hop: tick % 100 == 0 })?;
                    }
                    client.predict(now, |step| simulate(step, &mut own))
                },
            )?;
        }
        let rollbacks = counts.push_mut(sim.client(player).prediction_stats().rollbacks - before);
        println!("{part:<31}{rollbacks:>9}");
    }
    if counts[1..] != [0, 1] {
        return Err(
            "the ball should need no rollback while it is steered, and one for the kick".into()
        );
    }
    println!("\nThe client's world follows the server's through every bounce.");
    Ok(())
}
