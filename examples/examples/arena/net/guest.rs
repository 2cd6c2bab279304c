//! A bot's client, on a QUIC connection.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::quic::{self, Connection, ConnectionConfig, Fingerprint};

use super::ticket;
use crate::bot::Bot;
use crate::objects::schema;
use crate::{Result, feed};

/// All that it takes to join a server.
pub struct Invitation<'a> {
    pub address: &'a str,
    pub fingerprint: Fingerprint,
    pub token: &'a str,
}

pub struct Guest {
    pub client: Client,
    pub bot: Bot,
    connection: Connection,
}

impl Guest {
    pub fn open(invitation: &Invitation, name: &str, seed: u64) -> Result<Self> {
        let ticket = ticket::write(name, invitation.token);
        let config = ConnectionConfig::new(invitation.fingerprint).token(ticket);
        let connection = Connection::open(invitation.address, config)?;
        Ok(Self { client: feed::new_client(&schema()?), bot: Bot::new(seed), connection })
    }

    /// Receives and sends. It fails once the connection has ended.
    pub fn update(&mut self, now: Duration) -> Result<(), quic::Error> {
        self.connection.update(now, &mut self.client)
    }

    pub fn play(&mut self) -> Result {
        self.bot.play(&mut self.client)
    }
}
