//! Balls bounce on the server. Each client simulates them too, is pushed off course, and is corrected
//! toward the forecast in another way.

use std::error::Error;
use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::smooth::{Body, Corrected, Correction, Forecast, Smoothing};

use crate::arena::{Arena, GRAVITY, HZ, RADIUS};

const SECONDS: u32 = 20;
const BALLS: u32 = 6;

#[derive(Replicated, Default)]
#[rep(update_hz = 20)]
struct Ball {
    #[rep(body = "position", precision = 0.001)]
    position: [f32; 2],
    #[rep(body = "rotation", precision = 0.001)]
    angle: f32,
    #[rep(body = "velocity", precision = 0.01)]
    velocity: [f32; 2],
    #[rep(body = "spin", precision = 0.01)]
    spin: f32,
}

struct Player {
    name: &'static str,
    connection: ConnectionId,
    arena: Arena,
    corrects: bool,
    errors: Vec<f32>,
    snaps: u32,
}

impl Player {
    /// Brings the local balls toward their forecasts. The engine's step follows.
    fn correct(&mut self, client: &mut Client, now: Duration) {
        client.begin_frame(now);
        let balls: Vec<_> = client.iter::<Ball>().map(|(ball, _)| ball).collect();
        for ball in balls {
            let local = self.arena.get(ball);
            if local.is_some() && !self.corrects {
                continue;
            }
            let mut body = local.unwrap_or_default();
            if let Some(outcome) = client.correct(ball, &mut body, Duration::from_secs(1) / HZ) {
                self.snaps += u32::from(outcome == Corrected::Snapped && local.is_some());
                self.arena.set(ball, &body);
            }
        }
    }

    fn mean_error(&self) -> f32 {
        self.errors.iter().sum::<f32>() / self.errors.len() as f32
    }
}

pub fn run() -> Result<(), Box<dyn Error>> {
    let mut sim = Simulation::new(Schema::builder().register::<Ball>().build()?, 1);
    sim.set_tick_rate(HZ);
    let mut players = Vec::new();
    for (name, correction) in [
        ("none", None),
        ("lerp", Some(Correction::Lerp { rate: 10.0 })),
        ("velocity", Some(Correction::Velocity { rate: 10.0 })),
        ("spring", Some(Correction::Spring { stiffness: 100.0, damping: 20.0 })),
    ] {
        let connection = sim.connect(Link::default().latency_ms(50).jitter_ms(20).loss(0.05));
        let forecast = Forecast::default().gravity([0.0, GRAVITY, 0.0]).snap_angle(f32::INFINITY);
        let forecast = correction.map_or(forecast, |correction| forecast.correction(correction));
        sim.client_mut(connection).set_smoothing(Smoothing::default().forecast(Some(forecast)))?;
        let (arena, corrects) = (Arena::new(), correction.is_some());
        players.push(Player { name, connection, arena, corrects, errors: Vec::new(), snaps: 0 });
    }
    sim.settle()?;

    let (mut arena, mut balls) = (Arena::new(), Vec::new());
    for number in 0..BALLS {
        let ball = sim.server_mut().spawn(Ball::default())?;
        sim.server_mut().set_replicates_physics(ball, true)?;
        let place = number as f32;
        arena.set(ball, &Body::planar([3.0 * place - 7.5, 2.0 + place], 0.0, [2.0, 0.0], 1.0));
        balls.push(ball);
    }

    for tick in 0..SECONDS * HZ {
        // Twice a second the server kicks a ball, and each client bumps one that it should not.
        let turn = (tick % (HZ / 2) == 0).then_some((tick / (HZ / 2)) as usize);
        if let Some(turn) = turn {
            arena.kick(balls[turn % balls.len()], [(turn % 5) as f32 * 2.0 - 4.0, 6.0]);
        }
        arena.world.step();
        for &ball in &balls {
            let body = arena.get(ball).ok_or("the arena lost a ball")?;
            let ([x, y, _], [vx, vy, _]) = (body.position, body.velocity);
            *sim.server_mut().get_mut(ball).ok_or("the server lost a ball")? = Ball {
                position: [x, y],
                angle: body.angle(),
                velocity: [vx, vy],
                spin: body.spin[2],
            };
        }
        sim.step();
        let now = sim.now();
        for player in &mut players {
            player.correct(sim.client_mut(player.connection), now);
            for &ball in &balls {
                if let (Some(local), Some(truth)) = (player.arena.get(ball), arena.get(ball)) {
                    let miss = |axis: usize| local.position[axis] - truth.position[axis];
                    player.errors.push(miss(0).hypot(miss(1)));
                }
            }
            if let Some(turn) = turn {
                player.arena.kick(balls[(turn + 3) % balls.len()], [2.0, 1.0]);
            }
            player.arena.world.step();
        }
    }

    println!("correction  mean error  largest error  snaps");
    for player @ Player { name, snaps, .. } in &players {
        let largest = player.errors.iter().copied().fold(0.0, f32::max);
        println!("{name:<10}{:>12.3}{largest:>15.3}{snaps:>7}", player.mean_error());
    }
    for player in &players {
        let is_close = player.mean_error() < RADIUS / 2.0;
        if player.arena.balls.len() != balls.len() || is_close != player.corrects {
            return Err(format!("the client `{}` did not do as expected", player.name).into());
        }
    }
    println!("\nCorrected balls stay within half a radius on average, and the others do not.");
    Ok(())
}
