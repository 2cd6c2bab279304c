//! The game in the simulator, where the links' faults can be chosen.

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};

use crate::bot::{self, Bot};
use crate::game::{Game, TICK_RATE};
use crate::{Result, feed};

pub struct Simulated {
    pub sim: Simulation,
    pub bots: Vec<(ConnectionId, Bot)>,
    game: Game,
}

impl Simulated {
    pub fn new(bots: u8, link: Link, seed: u64) -> Result<Self> {
        let (game, server) = Game::new(seed)?;
        let mut sim = Simulation::with_server(server, seed);
        sim.set_tick_rate(TICK_RATE);
        let mut this = Self { sim, bots: Vec::new(), game };
        for (name, number) in bot::NAMES.iter().zip(1..=bots) {
            let connection = this.connect(name, link)?;
            this.bots.push((connection, Bot::new(seed.wrapping_add(number.into()))));
        }
        Ok(this)
    }

    /// Adds a player, whom the caller steers.
    pub fn connect(&mut self, name: &str, link: Link) -> Result<ConnectionId> {
        let client = feed::new_client(self.sim.server().schema());
        let connection = self.sim.connect_client(client, link);
        self.sim.server_mut().admit(connection)?;
        self.game.expect(connection, name);
        Ok(connection)
    }

    /// Plays one tick, and returns who has come and gone.
    pub fn play(&mut self) -> Result<Vec<String>> {
        let news = self.game.step(self.sim.server_mut())?;
        self.sim.step();
        for (connection, bot) in &mut self.bots {
            let client = self.sim.client_mut(*connection);
            if let Some(reason) = client.disconnect_reason() {
                return Err(format!("a bot's connection ended: {reason}").into());
            }
            feed::drain(client)?;
            bot.play(client)?;
        }
        Ok(news)
    }
}
