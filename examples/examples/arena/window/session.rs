//! The game behind the window, and the settings that the keys change.

use std::collections::VecDeque;
use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::Link;

use super::graph::Traffic;
use crate::Result;
use crate::bot::Bot;
use crate::feed::{self, Note};
use crate::game::Visitor;
use crate::maps::Map;
use crate::objects::{Player, Shot};
use crate::options::Play;
use crate::pilot::{self, Command};
use crate::simulate::TICK_RATE;
use crate::simulated::Simulated;

const TICK: Duration = Duration::from_nanos(1_000_000_000 / TICK_RATE as u64);
const NOTES_SHOWN: usize = 9;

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
    pub predicts: bool,
    pub compensates: bool,
    pub autopilot: bool,
    pub paused: bool,
    pub traffic: Traffic,
    pub notes: VecDeque<Note>,
    pub me: ConnectionId,
    game: Simulated,
    bot: Bot,
    /// How far the frame is past the last tick.
    ahead: Duration,
}

impl Session {
    pub fn new(options: &Play) -> Result<Self> {
        let faults = Faults { latency_ms: 75, jitter_ms: 0, loss_percent: 0 };
        let mut game = Simulated::new(options.bots, faults.link(), options.seed)?;
        Ok(Self {
            faults,
            command: Command::default(),
            interpolates: true,
            predicts: true,
            compensates: true,
            autopilot: false,
            paused: false,
            traffic: Traffic::default(),
            notes: VecDeque::new(),
            me: game.connect(Visitor::player("Hero"), faults.link())?,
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
        let command = self.command;
        // The next frames repeat only what is held.
        self.command = Command { pad: command.pad, ..Command::default() };
        pilot::play(self.game.sim.client_mut(self.me), now, command)
    }

    pub fn map(&self) -> &'static Map {
        self.game.game.map()
    }

    pub fn next_map(&mut self) -> Result {
        self.game.game.next_map(self.game.sim.server_mut())
    }

    /// Drops the player's link, and has it return on a new one.
    pub fn reconnect(&mut self) {
        self.me = self.game.sim.reconnect(self.me, self.faults.link());
    }

    fn tick(&mut self) -> Result {
        let Self { me, predicts, compensates, .. } = *self;
        self.game.play(|server| {
            let players = server.iter::<Player>().map(|(player, _)| player.id());
            let all = players.chain(server.iter::<Shot>().map(|(shot, _)| shot.id()));
            for own in all.filter(|&id| server.owner(id) == Some(me)).collect::<Vec<_>>() {
                server.set_predicted(own, me, predicts)?;
                server
                    .get_mut::<Player>(own.into())
                    .into_iter()
                    .for_each(|it| it.uncompensated = !compensates);
            }
            Ok(())
        })?;
        let sim = &mut self.game.sim;
        self.traffic.record(sim.bytes_to(me), sim.bytes_from(me));
        let client = sim.client_mut(me);
        if let Some(reason) = client.disconnect_reason() {
            return Err(format!("the connection ended: {reason}").into());
        }
        self.notes.extend(feed::drain(client)?);
        self.notes.drain(..self.notes.len().saturating_sub(NOTES_SHOWN));
        if self.autopilot {
            self.command = self.bot.decide(client);
        }
        Ok(())
    }
}
