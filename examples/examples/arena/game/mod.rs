//! The server's rules. They know nothing of the transport.

mod items;
mod players;
mod shots;
mod turrets;

use std::collections::BTreeMap;
use std::time::Duration;

use glam::Vec2;
use replicate_runtime::prelude::*;
use replicate_runtime::{Call, ServerConfig, ServerEvent};

use self::players::Seat;
use self::turrets::Emplacement;
use crate::Result;
use crate::calls::{Fire, UseItem};
use crate::feed::Feed;
use crate::objects::{Player, SIZE, Scoreboard, schema};

pub const TICK_RATE: u32 = 30;
pub const TICK: Duration = Duration::from_nanos(1_000_000_000 / TICK_RATE as u64);
pub const RELOAD_TICKS: u32 = 7;
/// The radius of a player or a turret.
pub const RADIUS: f32 = 1.8;
/// How far past its cull distance a relevant object may go, as a share of that.
pub const CULL_MARGIN: f32 = 0.05;

pub struct Game {
    /// The names of those who have been accepted, and have not yet passed the handshake.
    expected: BTreeMap<ConnectionId, String>,
    seats: BTreeMap<ConnectionId, Seat>,
    turrets: Vec<Emplacement>,
    scoreboard: Handle<Scoreboard>,
    random: fastrand::Rng,
    /// The game's own clock, in steps. The server ticks on while the game is paused.
    now: u64,
}

impl Game {
    /// A game, and the server that holds its objects.
    pub fn new(seed: u64) -> Result<(Self, Server)> {
        let config = ServerConfig::default().cull_margin(CULL_MARGIN);
        let mut server = Server::with_config(schema()?, config)?;
        server.set_context(Feed::default());
        // A rule narrows even an owner's view, so it must let the owner through.
        server.set_relevancy_rule::<Player>(|handle, player, viewer| {
            !player.stealthy || viewer.scene().owner(handle) == Some(viewer.connection())
        })?;
        shots::prepare_pool(&mut server)?;
        let mut game = Self {
            expected: BTreeMap::new(),
            seats: BTreeMap::new(),
            turrets: turrets::build(&mut server)?,
            scoreboard: server.spawn(Scoreboard::default())?,
            random: fastrand::Rng::with_seed(seed),
            now: 0,
        };
        game.scatter_pickups(&mut server)?;
        Ok((game, server))
    }

    /// Gives a new connection a player, once it has passed the handshake.
    pub fn expect(&mut self, connection: ConnectionId, name: &str) {
        self.expected.insert(connection, name.to_owned());
    }

    /// Plays one tick, and returns who has come and gone.
    pub fn step(&mut self, server: &mut Server) -> Result<Vec<String>> {
        self.now += 1;
        self.move_shots(server)?;
        let news = self.handle_events(server)?;
        self.move_players(server)?;
        self.collect_pickups(server)?;
        self.run_turrets(server)?;
        Ok(news)
    }

    fn handle_events(&mut self, server: &mut Server) -> Result<Vec<String>> {
        let mut news = Vec::new();
        while let Some(event) = server.poll_event() {
            match event {
                // One that has closed since has its `Disconnected` further on in the queue.
                ServerEvent::Connected { connection, .. } if server.is_connected(connection) => {
                    let name = self.expected.remove(&connection).ok_or("an unknown connection")?;
                    news.push(format!("{name} joins"));
                    self.seat(server, connection, name)?;
                }
                ServerEvent::Disconnected { connection, reason, .. } => {
                    let name = match self.expected.remove(&connection) {
                        Some(name) => name,
                        None => self.unseat(server, connection)?,
                    };
                    news.push(format!("{name} is gone: {reason}"));
                }
                ServerEvent::Call { caller, call, .. } if server.is_connected(caller) => {
                    self.handle_call(server, caller, &call)?;
                }
                // The game stays within its bounds, so this is a bug.
                ServerEvent::Warning(warning) => return Err(format!("server: {warning}").into()),
                _ => {}
            }
        }
        Ok(news)
    }

    /// These calls reach beyond their player, so they are events and have no handler.
    fn handle_call(&mut self, server: &mut Server, caller: ConnectionId, call: &Call) -> Result {
        if let Some(&Fire { aim }) = call.get() {
            self.fire(server, caller, aim)
        } else if let Some(&UseItem(stack)) = call.get() {
            self.use_item(server, caller, stack)
        } else {
            Err(format!("nothing handles `{}`", call.name()).into())
        }
    }

    fn seat_of(&mut self, connection: ConnectionId) -> Result<&mut Seat> {
        Ok(self.seats.get_mut(&connection).ok_or("the connection has no player")?)
    }
}

pub fn random_place(random: &mut fastrand::Rng) -> Vec2 {
    (Vec2::new(random.f32(), random.f32()) * 0.9 + 0.05) * SIZE
}

const fn seconds(count: u64) -> u64 {
    count * TICK_RATE as u64
}

/// An object that the game has not despawned.
fn edit<T: Replicated>(server: &mut Server, object: Handle<T>) -> Result<&mut T> {
    Ok(server.get_mut(object).ok_or(replicate_runtime::Error::NoSuchObject(object.id()))?)
}
