//! The server's rules. They know nothing of the transport.

mod items;
mod players;
mod rounds;
mod turrets;

use std::collections::BTreeMap;
use std::time::Duration;

use glam::Vec2;
use replicate_runtime::prelude::*;
use replicate_runtime::{Call, PoolLimit, ServerConfig, ServerEvent, Warning};

use self::players::Seat;
use self::turrets::Emplacement;
use crate::Result;
use crate::calls::{Mark, UseItem};
use crate::feed::Feed;
use crate::maps::MAPS;
use crate::objects::{Player, SIZE, Scoreboard, Shot, schema};
use crate::simulate::{Hit, TICK_RATE, simulate};
use crate::visitor::Visitor;

/// How far past its cull distance a relevant object may go, as a share of that.
pub const CULL_MARGIN: f32 = 0.05;
const GRACE_PERIOD: Duration = Duration::from_secs(90);
const DAMAGE: u8 = 20;

pub struct Game {
    /// Everyone who has been accepted. Players get their seats once they have passed the handshake.
    visitors: BTreeMap<ConnectionId, Visitor>,
    seats: BTreeMap<ConnectionId, Seat>,
    turrets: Vec<Emplacement>,
    scoreboard: Handle<Scoreboard>,
    random: fastrand::Rng,
    /// The game's own clock, in steps. The server ticks on while the game is paused.
    now: u64,
    /// The present map's place among the maps, and when it changes.
    map: usize,
    round_ends_at: u64,
}

impl Game {
    /// A game, and the server that holds its objects.
    pub fn new(seed: u64) -> Result<(Self, Server)> {
        let config = ServerConfig::default().cull_margin(CULL_MARGIN).grace_period(GRACE_PERIOD);
        let mut server = Server::with_config(schema()?, config)?;
        server.set_context(Feed::default());
        server.set_relevancy_rule::<Player>(|handle, player, viewer| {
            !player.stealthy || viewer.is_teammate(handle)
        })?;
        server.prewarm::<Shot>(32)?;
        server.set_pool_limit::<Shot>(PoolLimit::RecycleOldest(512))?;
        let mut game = Self {
            visitors: BTreeMap::new(),
            seats: BTreeMap::new(),
            turrets: Vec::new(),
            // It is spawned before the first map, so it is in none and outlasts them all.
            scoreboard: server.spawn(Scoreboard::default())?,
            random: fastrand::Rng::with_seed(seed),
            now: 0,
            map: MAPS.len() - 1,
            round_ends_at: 0,
        };
        game.next_map(&mut server)?;
        Ok((game, server))
    }

    pub fn expect(&mut self, connection: ConnectionId, visitor: Visitor) {
        self.visitors.insert(connection, visitor);
    }

    /// Plays one tick, and returns who has come and gone.
    pub fn step(&mut self, server: &mut Server) -> Result<Vec<String>> {
        self.now += 1;
        let news = self.handle_events(server)?;
        let mut hits = Vec::new();
        server.step(|step| simulate(step, self.map().walls, |hit| hits.push(hit)))?;
        for hit in hits {
            match hit {
                Hit::Player { victim, shooter } => self.hurt(server, victim, shooter)?,
                // A write to a dormant turret is sent, and does not wake it.
                Hit::Turret(turret) => {
                    server[turret].health = server[turret].health.saturating_sub(DAMAGE)
                }
            }
        }
        self.collect_pickups(server)?;
        self.run_turrets(server)?;
        self.run_round(server)?;
        self.seat_spectators(server)?;
        Ok(news)
    }

    fn handle_events(&mut self, server: &mut Server) -> Result<Vec<String>> {
        let mut news = Vec::new();
        while let Some(event) = server.poll_event() {
            let (connection, what) = match event {
                // One that has closed since has its `Disconnected` further on in the queue.
                ServerEvent::Connected { connection, .. }
                    if server.connections().any(|it| it == connection) =>
                {
                    (connection, self.seat(server, connection)?)
                }
                ServerEvent::Away { connection, reason, .. } => {
                    self.set_away(server, connection, true);
                    (connection, format!("is away: {reason}"))
                }
                ServerEvent::Resumed { connection, .. } => {
                    self.set_away(server, connection, false);
                    (connection, "is back".to_owned())
                }
                ServerEvent::Disconnected { connection, reason, .. } => {
                    news.push(format!("{} is gone: {reason}", self.unseat(server, connection)?));
                    continue;
                }
                ServerEvent::Call { caller, call, .. } if server.is_connected(caller) => {
                    self.handle_call(server, caller, &call)?;
                    continue;
                }
                ServerEvent::Warning(warning @ Warning::WrongTickRate { .. }) => {
                    news.push(warning.to_string());
                    continue;
                }
                // The game stays within its bounds, so this is a bug.
                ServerEvent::Warning(warning) => return Err(format!("server: {warning}").into()),
                _ => continue,
            };
            news.push(format!("{} {what}", self.visitor(connection)?.name));
        }
        Ok(news)
    }

    /// These calls change more than their player, so they are events and have no handler.
    fn handle_call(&mut self, server: &mut Server, caller: ConnectionId, call: &Call) -> Result {
        if let Some(&Mark(place)) = call.get() {
            self.mark(server, caller, place)
        } else if let Some(&UseItem(stack)) = call.get() {
            self.use_item(server, caller, stack)
        } else {
            Err(format!("nothing handles `{}`", call.name()).into())
        }
    }

    fn visitor(&self, connection: ConnectionId) -> Result<&Visitor> {
        Ok(self.visitors.get(&connection).ok_or("an unknown connection")?)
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
