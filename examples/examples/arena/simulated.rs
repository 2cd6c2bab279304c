//! The game in the simulator, where the links' faults can be chosen.

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};

use crate::bot::{self, Bot};
use crate::game::Game;
use crate::visitor::Visitor;
use crate::{Result, feed};

pub struct Simulated {
    pub sim: Simulation,
    pub bots: Vec<(ConnectionId, Bot)>,
    pub game: Game,
}

impl Simulated {
    pub fn new(bots: u8, link: Link, seed: u64) -> Result<Self> {
        let (game, server) = Game::new(seed)?;
        let sim = Simulation::with_server(server, seed);
        let mut this = Self { sim, bots: Vec::new(), game };
        for (name, number) in bot::NAMES.iter().zip(1..=bots) {
            let connection = this.connect(Visitor::player(name), link)?;
            this.bots.push((connection, Bot::new(seed.wrapping_add(number.into()))));
        }
        Ok(this)
    }

    /// Adds a client, which the caller runs.
    pub fn connect(&mut self, visitor: Visitor, link: Link) -> Result<ConnectionId> {
        let client = feed::new_client(self.sim.server().schema());
        let connection = self.sim.connect_client(client, link);
        self.sim.server_mut().admit(connection)?;
        self.game.expect(connection, visitor);
        Ok(connection)
    }

    /// Plays one tick, and returns who has come and gone. `edit` runs after the game's rules.
    pub fn play(&mut self, mut edit: impl FnMut(&mut Server) -> Result) -> Result<Vec<String>> {
        let mut news = Vec::new();
        self.sim.play(
            |server| {
                news = self.game.step(server)?;
                edit(server)
            },
            |connection, client, now| match self.bots.iter_mut().find(|it| it.0 == connection) {
                Some((_, bot)) => feed::drain(client).and_then(|_| bot.play(client, now)),
                None => Ok(()),
            },
        )?;
        Ok(news)
    }
}
