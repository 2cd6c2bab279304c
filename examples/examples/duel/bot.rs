//! A player that flies, shoots, and notes what it and the server have seen of that.

use std::collections::VecDeque;
use std::time::Duration;

use glam::Vec2;
use replicate_runtime::Error;
use replicate_runtime::prelude::*;

use crate::game::{Hits, Pad, RADIUS, Ship, simulate};

/// A bot rests at the start of each cycle of frames, and is shoved in the middle.
pub const CYCLE: u64 = 300;
const REST: u64 = 30;

/// What has made the server's ship differ from its player's prediction.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    LateInput,
    Shove,
}

#[derive(Default)]
pub struct Tally {
    /// How often the bot has moved off from rest, and the most frames until it saw that.
    pub starts: u32,
    pub slowest_start: u64,
    pub presses: u32,
    pub shoves: u32,
    pub shove_rollbacks: u32,
    pub needless_rollbacks: u32,
    /// Shots and their hits: at the drawn position, and just beside it.
    pub aimed: [u32; 2],
    pub beside: [u32; 2],
}

pub struct Bot {
    pub connection: ConnectionId,
    pub ship: Handle<Ship>,
    pub tally: Tally,
    hits: Handle<Hits>,
    random: fastrand::Rng,
    heading: f32,
    /// Where the ship was drawn in the last two frames.
    drawn: [Vec2; 2],
    /// The frame in which the bot moved off, until it sees that.
    started: Option<u64>,
    /// For each shot that the server has yet to judge, whether it was aimed to miss.
    shots: VecDeque<bool>,
    /// The causes that no rollback has answered yet, each after its tick.
    causes: Vec<(u64, Cause)>,
    last_cause: Option<Cause>,
    late_inputs: u64,
}

impl Bot {
    pub fn join(server: &mut Server, connection: ConnectionId, seed: u64) -> Result<Self, Error> {
        let ship = server.spawn(Ship::default())?;
        server.set_owner(ship, Some(connection))?;
        Ok(Self {
            connection,
            ship,
            tally: Tally::default(),
            hits: server.add_subobject(ship, Hits(0))?,
            random: fastrand::Rng::with_seed(seed),
            heading: 0.0,
            drawn: [Vec2::ZERO; 2],
            started: None,
            shots: VecDeque::new(),
            causes: Vec::new(),
            last_cause: None,
            late_inputs: 0,
        })
    }

    /// Plays a frame. `frame` is `None` before and after the duel, when the bot does nothing.
    pub fn play(
        &mut self,
        client: &mut Client,
        now: Duration,
        frame: Option<u64>,
    ) -> Result<(), Error> {
        client.begin_frame(now);
        let pad = frame.map(|frame| self.decide(client, frame)).unwrap_or_default();
        client.set_input(self.ship, pad)?;
        let before = client.prediction_stats();
        client.predict(now, simulate)?;
        let Some(frame) = frame else { return Ok(()) };

        let after = client.prediction_stats();
        if after.rollbacks > before.rollbacks {
            self.blame_rollback(after.confirmed_tick);
        }
        let drawn = client.sample(self.ship).map_or(Vec2::ZERO, |ship| ship.position);
        if let Some(started) = self.started.take_if(|_| drawn != self.drawn[1]) {
            self.tally.starts += 1;
            self.tally.slowest_start = self.tally.slowest_start.max(frame - started);
        }
        self.drawn = [self.drawn[1], drawn];
        Ok(())
    }

    fn decide(&mut self, client: &Client, frame: u64) -> Pad {
        if frame % CYCLE < REST {
            return Pad::default();
        }
        if frame % CYCLE == REST && self.drawn[0] == self.drawn[1] {
            self.started = Some(frame);
        }
        // The stick moves in every frame, which costs the most bytes.
        self.heading += 0.3 * self.random.f32() - 0.1;
        let stick = (Vec2::from_angle(self.heading) - self.drawn[1] / 40.0).clamp_length_max(1.0);
        let target =
            client.drawn::<Ship>().find(|&it| it != self.ship).and_then(|it| client.sample(it));
        let fire = target.filter(|_| self.random.u32(..15) == 0).map(|target| {
            let is_beside = *self.shots.push_back_mut(self.random.bool());
            let side = Vec2::from_angle(self.random.f32() * std::f32::consts::TAU);
            self.tally.presses += 1;
            target.position + if is_beside { side * 1.5 * RADIUS } else { Vec2::ZERO }
        });
        Pad { stick, boost: frame % 100 < 20, fire }
    }

    /// A rollback leaves the prediction exact, so the next needs a new cause. One without is a
    /// second for the same shove, or else needless.
    fn blame_rollback(&mut self, confirmed: u64) {
        let causes: Vec<_> =
            self.causes.extract_if(.., |it| it.0 <= confirmed).map(|it| it.1).collect();
        if !causes.is_empty() {
            self.last_cause =
                Some(if causes.contains(&Cause::Shove) { Cause::Shove } else { Cause::LateInput });
        }
        self.tally.shove_rollbacks += u32::from(self.last_cause == Some(Cause::Shove));
        self.tally.needless_rollbacks += u32::from(causes.is_empty());
    }

    pub fn shove(&mut self, server: &mut Server) {
        server[self.ship].velocity += Vec2::new(8.0, 0.0);
        self.causes.push((server.current_tick() + 1, Cause::Shove));
        self.tally.shoves += 1;
    }

    /// Notes what the server's step has made of this bot's input.
    pub fn judge(&mut self, server: &Server) {
        let inputs = server.input_stats(self.connection);
        let late_inputs = inputs.missing + inputs.late_presses;
        if std::mem::replace(&mut self.late_inputs, late_inputs) != late_inputs {
            self.causes.push((server.current_tick() + 1, Cause::LateInput));
        }
        let Tally { aimed, beside, .. } = &mut self.tally;
        let new_hits = server[self.hits].0 - aimed[1] - beside[1];
        if server[self.ship].shots > aimed[0] + beside[0] {
            let counts = if self.shots.pop_front() == Some(true) { beside } else { aimed };
            *counts = [counts[0] + 1, counts[1] + new_hits];
        }
    }
}
