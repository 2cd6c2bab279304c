//! A small game, with one player and one onlooker.

use std::time::Duration;

use replicate_runtime::Error;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_tests::Script;

#[derive(Input, Clone, Copy, Debug, Default, PartialEq)]
pub struct Pad {
    #[rep(precision = 0.01, range = -1.0..=1.0)]
    pub stick: f32,
    #[rep(pulse)]
    pub fire: u16,
}

pub const IDLE: Pad = Pad { stick: 0.0, fire: 0 };
pub const RIGHT: Pad = Pad { stick: 1.0, fire: 0 };
pub const FIRE: Pad = Pad { stick: 0.0, fire: 1 };

#[derive(Replicated, Clone, Debug, Default)]
#[rep(input = Pad, predict, rewind)]
pub struct Ship {
    #[rep(interpolate, precision = 0.01)]
    pub x: f32,
    #[rep(notify)]
    pub shots: u32,
    pub is_jammed: bool,
    #[rep(cond = "SkipOwner")]
    pub secret: u8,
    #[rep(skip)]
    pub handled: Vec<u32>,
}

impl Ship {
    fn on_rep_shots(&mut self, _old: u32) {
        self.handled.push(self.shots);
    }
}

/// A component of a ship.
#[derive(Replicated, Clone, Default)]
#[rep(predict)]
pub struct Log {
    pub shots: FastArray<u16>,
}

#[derive(Replicated, Clone, Debug, Default)]
#[rep(predict)]
pub struct Bullet {
    #[rep(interpolate, precision = 0.01)]
    pub x: f32,
    pub number: u16,
    pub life: u16,
}

#[derive(Replicated, Clone, Default)]
#[rep(predict = "Everyone", update_hz = 5)]
pub struct Ball {
    #[rep(interpolate, precision = 0.1)]
    pub x: f32,
    pub speed: f32,
    #[rep(precision = 0.01)]
    pub turn: glam::Quat,
}

#[derive(Rpc)]
#[rpc(on = Ship, to = "Multicast")]
pub struct Bang(pub u16);

#[derive(Rpc)]
#[rpc(on = Ship, to = "Multicast", skip_owner)]
pub struct Smoke;

#[derive(Rpc)]
#[rpc(on = Bullet, to = "Multicast")]
pub struct Burst;

pub fn schema() -> Schema {
    let types = Schema::builder().register::<Ship>().register::<Log>().register::<Bullet>();
    let calls = types.register::<Ball>().register_rpc::<Bang>().register_rpc::<Burst>();
    calls.register_rpc::<Smoke>().tick_rate(60).build().unwrap()
}

/// A bullet lives for as many ticks as its number says, and one of an even number is pooled.
pub fn simulate(step: &mut Step) -> Result<(), Error> {
    for bullet in step.simulated::<Bullet>() {
        step[bullet].x += 1.0;
        step[bullet].life -= 1;
        if step[bullet].life == 0 {
            step.despawn(bullet);
        }
    }
    for ship in step.simulated::<Ship>() {
        let Pad { stick, fire } = step.input(ship);
        step[ship].x += stick / 3.0;
        if fire != 0 && !step[ship].is_jammed {
            step[ship].shots += 1;
            let bullet = Bullet { x: 0.0, number: fire, life: fire };
            if fire % 2 == 0 { step.acquire(ship, bullet) } else { step.spawn(ship, bullet) }?;
            step.emit(ship, Bang(fire))?;
            if let Some(log) = step.component::<Log>(ship).and_then(|log| step.get_mut(log)) {
                log.shots.push(fire);
            }
        }
    }
    for (_, ball) in step.iter_mut::<Ball>() {
        ball.x += ball.speed;
        ball.turn = (ball.turn * glam::Quat::from_rotation_y(ball.speed)).normalize();
    }
    Ok(())
}

pub fn slow() -> Link {
    Link::default().latency_ms(75)
}

pub fn bad() -> Link {
    slow().jitter_ms(40).loss(0.3).duplicate(0.1).bursts(0.005, 300)
}

pub struct Game {
    pub sim: Simulation,
    pub player: ConnectionId,
    pub onlooker: ConnectionId,
    pub ship: Handle<Ship>,
    /// The ship's input in each of the server's ticks, and whether the player made it.
    pub inputs: Vec<(Pad, bool)>,
    /// What the player has heard.
    pub events: Vec<ClientEvent>,
}

impl Game {
    /// A game whose clock has settled.
    pub fn new(link: Link) -> Self {
        Self::of(Simulation::new(schema(), 1), link)
    }

    pub fn of(mut sim: Simulation, link: Link) -> Self {
        let [player, onlooker] = [(); 2].map(|()| sim.connect(link));
        let ship = sim.spawn(Ship::default());
        sim.server_mut().set_owner(ship, Some(player)).unwrap();
        sim.sync();
        let mut game = Self { sim, player, onlooker, ship, inputs: Vec::new(), events: Vec::new() };
        game.hold(IDLE, 180);
        game.inputs.clear();
        game.events.clear();
        game
    }

    /// A tick in which the server also runs `on_server`, and the player's frame is `frame`.
    pub fn tick_with(
        &mut self,
        mut on_server: impl FnMut(&mut Step),
        mut frame: impl FnMut(&mut Client, Duration) -> Result<(), Error>,
    ) {
        let mut step = |step: &mut Step| {
            self.inputs.push((step.input(self.ship), step.has_input(self.ship)));
            on_server(step);
            simulate(step)
        };
        let frame = |id, client: &mut Client, now| match id == self.player {
            true => frame(client, now),
            false => client.predict(now, simulate),
        };
        self.sim.play(|server| server.step(&mut step), frame).unwrap();
        self.events.extend(self.sim.client_mut(self.player).drain_events());
    }

    pub fn tick(&mut self, pad: Pad) {
        self.tick_with(|_| {}, |client, now| play(client, now, pad));
    }

    pub fn hold(&mut self, pad: Pad, ticks: usize) {
        (0..ticks).for_each(|_| self.tick(pad));
    }

    pub fn client(&self) -> &Client {
        self.sim.client(self.player)
    }

    pub fn rollbacks(&self) -> u64 {
        self.client().prediction_stats().rollbacks
    }

    pub fn predicted(&self) -> &Ship {
        self.client().predicted(self.ship).unwrap()
    }

    pub fn drawn_x(&self) -> f32 {
        self.client().sample(self.ship).unwrap().x
    }

    pub fn on_server(&mut self) -> &mut Ship {
        self.sim.edit(self.ship)
    }

    /// The presses that the server's game has been given.
    pub fn presses(&self) -> Vec<u16> {
        self.inputs.iter().map(|(pad, _)| pad.fire).filter(|&fire| fire != 0).collect()
    }

    pub fn missing(&self) -> usize {
        self.inputs.iter().filter(|(_, is_made)| !is_made).count()
    }
}

/// A frame in which every ship of the client is given `pad`.
pub fn play(client: &mut Client, now: Duration, pad: Pad) -> Result<(), Error> {
    for ship in client.controlled::<Ship>() {
        client.set_input(ship, pad)?;
    }
    client.predict(now, simulate)
}
