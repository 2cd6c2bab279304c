//! The game's server, behind a QUIC listener.

use std::net::SocketAddr;
use std::time::Duration;

use replicate_runtime::LocalPlayer;
use replicate_runtime::prelude::*;
use replicate_runtime::quic::{Identity, Listener, ListenerConfig};

use crate::bot::Bot;
use crate::game::Game;
use crate::objects::Shot;
use crate::visitor::Visitor;
use crate::{Result, feed};

const MAX_GUESTS: usize = 32;
/// What the clients are told when the server stops in good order.
pub const FAREWELL: &str = "the match is over";

pub struct Host {
    pub server: Server,
    pub game: Game,
    pub listener: Listener,
    token: String,
    /// Bots in this process, which need no socket.
    locals: Vec<(LocalPlayer, Client, Bot)>,
}

impl Host {
    pub fn bind(address: &str, identity: &Identity, token: &str, seed: u64) -> Result<Self> {
        let config = ListenerConfig::default().max_connections(MAX_GUESTS);
        let listener = Listener::with_config(address, identity, config)?;
        let (game, mut server) = Game::new(seed)?;
        server.set_profiling(true);
        Ok(Self { server, game, listener, token: token.to_owned(), locals: Vec::new() })
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.local_addr()
    }

    pub fn add_bot(&mut self, name: &str, seed: u64) -> Result {
        let local = LocalPlayer::join(&mut self.server)?;
        self.game.expect(local.connection(), Visitor::player(name));
        self.locals.push((local, feed::new_client(self.server.schema()), Bot::new(seed)));
        Ok(())
    }

    /// Runs one tick of the game, and returns who has come, gone or been turned away.
    pub fn play(&mut self, now: Duration) -> Result<Vec<String>> {
        let mut news = self.answer_requests()?;
        self.listener.receive(now, &mut self.server);
        news.extend(self.game.step(&mut self.server)?);
        self.replicate(now)?;
        for (_, client, bot) in &mut self.locals {
            feed::drain(client)?;
            bot.play(client, now)?;
        }
        Ok(news)
    }

    /// Runs one tick with the game paused, so that the clients catch up.
    pub fn idle(&mut self, now: Duration) -> Result {
        self.listener.receive(now, &mut self.server);
        self.replicate(now)
    }

    fn answer_requests(&mut self) -> Result<Vec<String>> {
        let mut news = Vec::new();
        while let Some(request) = self.listener.poll_join() {
            match Visitor::read(request.token(), &self.token) {
                Ok(visitor) => {
                    let connection = self.listener.accept(&mut self.server, request)?;
                    self.game.expect(connection, visitor);
                }
                Err(reason) => {
                    news.push(format!("{} is turned away: {reason}", request.address()));
                    request.reject(&reason);
                }
            }
        }
        Ok(news)
    }

    fn replicate(&mut self, now: Duration) -> Result {
        self.server.tick(now, |to, packet| {
            // A connection that has just closed may be known to none of them.
            _ = self.listener.send(to, packet)
                || self.locals.iter_mut().any(|(local, ..)| local.send(to, packet));
        });
        for (local, client, _) in &mut self.locals {
            local.update(now, &mut self.server, client)?;
        }
        Ok(())
    }

    /// The profile, and the pool's figures.
    pub fn report(&self) -> Result<String> {
        let pool = self.server.pool_stats::<Shot>();
        let size = pool.active + pool.parked;
        let profile = self.server.profile().ok_or("profiling is off")?;
        Ok(format!("{profile}\n{} shots were fired from a pool of {size}.\n", pool.acquired))
    }

    pub fn shut_down(mut self) {
        self.listener.shutdown(&mut self.server, FAREWELL);
    }
}
