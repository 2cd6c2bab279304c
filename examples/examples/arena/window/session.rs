//! The game behind the window, and the settings that the keys change.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use replicate_runtime::prelude::*;
use replicate_runtime::sim::Link;

use super::graph::Traffic;
use crate::Result;
use crate::bot::Bot;
use crate::feed::{self, Note};
use crate::maps::Map;
use crate::net::guest::{Guest, Invitation};
use crate::objects::{Player, Shot};
use crate::options::Play;
use crate::pilot::{self, Command};
use crate::simulate::TICK_RATE;
use crate::simulated::Simulated;
use crate::visitor::Visitor;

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

/// Where the server is.
#[allow(clippy::large_enum_variant, reason = "there is only one")]
enum Match {
    /// In this process, with the player's connection.
    Simulated(Simulated, ConnectionId),
    Remote(Guest),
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
    game: Match,
    bot: Bot,
    start: Instant,
    /// How far the frame is past the last tick.
    ahead: Duration,
}

impl Session {
    pub fn new(options: &Play) -> Result<Self> {
        let Play { address, fingerprint, token, name, bots, seed, .. } = options;
        let latency_ms = if address.is_some() { 0 } else { 75 };
        let (faults, visitor) =
            (Faults { latency_ms, jitter_ms: 0, loss_percent: 0 }, Visitor::player(name));
        let game = if let (Some(address), &Some(fingerprint), Some(token)) =
            (address, fingerprint, token)
        {
            Match::Remote(Guest::open(
                &Invitation { address, fingerprint, token },
                &visitor,
                *seed,
            )?)
        } else {
            let mut game = Simulated::new(*bots, faults.link(), *seed)?;
            let me = game.connect(visitor, faults.link())?;
            Match::Simulated(game, me)
        };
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
            game,
            bot: Bot::new(options.seed),
            start: Instant::now(),
            ahead: Duration::ZERO,
        })
    }

    /// The server, its map and the player's connection, if they are in this process.
    pub fn server(&self) -> Option<(&Server, &'static Map, ConnectionId)> {
        let Match::Simulated(game, me) = &self.game else { return None };
        Some((game.sim.server(), game.game.map(), *me))
    }

    pub fn client(&self) -> &Client {
        match &self.game {
            Match::Simulated(game, me) => game.sim.client(*me),
            Match::Remote(guest) => &guest.client,
        }
    }

    fn client_mut(&mut self) -> &mut Client {
        match &mut self.game {
            Match::Simulated(game, me) => game.sim.client_mut(*me),
            Match::Remote(guest) => &mut guest.client,
        }
    }

    /// Runs the ticks that fall within a frame.
    pub fn advance(&mut self, frame: Duration) -> Result {
        if self.paused {
            return Ok(());
        }
        self.ahead += frame;
        while self.ahead >= TICK {
            self.ahead -= TICK;
            self.tick()?;
        }
        let now = match &mut self.game {
            Match::Simulated(game, _) => game.sim.now() + self.ahead,
            Match::Remote(guest) => {
                let now = self.start.elapsed();
                guest.connection.set_faults(self.faults.link());
                guest.update(now).map(|()| now)?
            }
        };
        let notes = feed::drain(self.client_mut())?;
        self.notes.extend(notes);
        self.notes.drain(..self.notes.len().saturating_sub(NOTES_SHOWN));
        let command = self.command;
        // The next frames repeat only what is held.
        self.command = Command { pad: command.pad, ..Command::default() };
        pilot::play(self.client_mut(), now, command)
    }

    pub fn next_map(&mut self) -> Result {
        let Match::Simulated(game, _) = &mut self.game else { return Ok(()) };
        game.game.next_map(game.sim.server_mut())
    }

    /// Drops the player's link, and has it return on a new one.
    pub fn reconnect(&mut self) {
        match &mut self.game {
            Match::Simulated(game, me) => *me = game.sim.reconnect(*me, self.faults.link()),
            Match::Remote(guest) => guest.reconnect(),
        }
    }

    fn tick(&mut self) -> Result {
        let client = match &mut self.game {
            &mut Match::Simulated(ref mut game, me) => {
                game.sim.set_link(me, self.faults.link());
                game.play(|server| switch_aids(server, me, self.predicts, self.compensates))?;
                self.traffic.record(game.sim.bytes_to(me), game.sim.bytes_from(me));
                if let Some(reason) = game.sim.client(me).disconnect_reason() {
                    return Err(format!("the connection ended: {reason}").into());
                }
                game.sim.client(me)
            }
            Match::Remote(guest) => {
                let stats = guest.connection.stats();
                stats.inspect(|it| self.traffic.record(it.bytes_received, it.bytes_sent));
                &guest.client
            }
        };
        if self.autopilot {
            self.command = self.bot.decide(client);
        }
        Ok(())
    }
}

/// Turns prediction and lag compensation on or off for one connection's player and shots.
fn switch_aids(server: &mut Server, me: ConnectionId, predicts: bool, compensates: bool) -> Result {
    let players = server.iter::<Player>().map(|(player, _)| player.id());
    let all = players.chain(server.iter::<Shot>().map(|(shot, _)| shot.id()));
    for own in all.filter(|&id| server.owner(id) == Some(me)).collect::<Vec<_>>() {
        server.set_predicted(own, me, predicts)?;
        if let Some(player) = server.get_mut::<Player>(own.into()) {
            player.uncompensated = !compensates;
        }
    }
    Ok(())
}
