//! The game behind the window, and the settings that the keys change.

use std::collections::VecDeque;
use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::Link;

use super::graph::Traffic;
use crate::Result;
use crate::bot::Bot;
use crate::feed::{self, Note};
use crate::game::TICK;
use crate::options::Play;
use crate::pilot::Command;
use crate::simulated::Simulated;

const NOTES_SHOWN: usize = 7;

/// The faults of the player's link. The bots' links stay as they began.
#[derive(Clone, Copy)]
pub struct Faults {
    pub latency_ms: u32,
    pub jitter_ms: u32,
    pub loss_percent: u32,
}

impl Faults {
    fn link(self) -> Link {
        let link = Link::default().latency_ms(self.latency_ms).jitter_ms(self.jitter_ms);
        link.loss(f64::from(self.loss_percent) / 100.0)
    }
}

pub struct Session {
    pub faults: Faults,
    pub command: Command,
    pub interpolates: bool,
    pub autopilot: bool,
    pub paused: bool,
    pub traffic: Traffic,
    pub notes: VecDeque<Note>,
    pub me: ConnectionId,
    game: Simulated,
    /// Its pilot also sends the keyboard's commands, so that the calls are numbered as one series.
    bot: Bot,
    /// How far the frame is past the last tick.
    ahead: Duration,
}

impl Session {
    pub fn new(options: &Play) -> Result<Self> {
        let faults = Faults { latency_ms: 25, jitter_ms: 0, loss_percent: 0 };
        let mut game = Simulated::new(options.bots, faults.link(), options.seed)?;
        Ok(Self {
            faults,
            command: Command::default(),
            interpolates: true,
            autopilot: false,
            paused: false,
            traffic: Traffic::default(),
            notes: VecDeque::new(),
            me: game.connect("Hero", faults.link())?,
            game,
            bot: Bot::new(options.seed),
            ahead: Duration::ZERO,
        })
    }

    pub fn server(&self) -> &Server {
        self.game.sim.server()
    }

    pub fn client(&self) -> &Client {
        self.game.sim.client(self.me)
    }

    /// Runs the ticks that fall within a frame.
    pub fn advance(&mut self, frame: Duration) -> Result {
        if self.paused {
            return Ok(());
        }
        self.game.sim.set_link(self.me, self.faults.link());
        self.ahead += frame;
        while self.ahead >= TICK {
            self.ahead -= TICK;
            self.tick()?;
        }
        let now = self.game.sim.now() + self.ahead;
        self.game.sim.client_mut(self.me).begin_frame(now);
        Ok(())
    }

    fn tick(&mut self) -> Result {
        self.game.play()?;
        let sim = &mut self.game.sim;
        self.traffic.record(sim.bytes_to(self.me), sim.bytes_from(self.me));
        let client = sim.client_mut(self.me);
        if let Some(reason) = client.disconnect_reason() {
            return Err(format!("the connection ended: {reason}").into());
        }
        self.notes.extend(feed::drain(client)?);
        self.notes.drain(..self.notes.len().saturating_sub(NOTES_SHOWN));

        let command = self.command;
        (self.command.fire, self.command.use_item) = (None, None);
        if self.autopilot { self.bot.play(client) } else { self.bot.pilot.send(client, command) }
    }
}
