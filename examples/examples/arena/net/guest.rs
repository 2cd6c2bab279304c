//! A bot's or a window's client, on a QUIC connection.

use std::time::Duration;

use replicate_runtime::DisconnectReason;
use replicate_runtime::prelude::*;
use replicate_runtime::quic::{self, Connection, ConnectionConfig, Fingerprint};

use crate::bot::Bot;
use crate::objects::schema;
use crate::visitor::Visitor;
use crate::{Result, feed};

/// All that it takes to join a server.
pub struct Invitation<'a> {
    pub address: &'a str,
    pub fingerprint: Fingerprint,
    pub token: &'a str,
}

pub struct Guest {
    pub client: Client,
    bot: Bot,
    pub connection: Connection,
}

impl Guest {
    pub fn open(invitation: &Invitation, visitor: &Visitor, seed: u64) -> Result<Self> {
        let config =
            ConnectionConfig::new(invitation.fingerprint).token(visitor.write(invitation.token));
        let connection = Connection::open(invitation.address, config)?;
        Ok(Self { client: feed::new_client(&schema()?), bot: Bot::new(seed), connection })
    }

    /// Receives and sends. It fails once the connection has ended for good.
    pub fn update(&mut self, now: Duration) -> Result<(), quic::Error> {
        match self.connection.update(now, &mut self.client) {
            Err(quic::Error::Disconnected(DisconnectReason::TimedOut)) => self.reconnect(),
            outcome => outcome?,
        }
        Ok(())
    }

    /// Drops the link, and returns on a new one as the same player.
    pub fn reconnect(&mut self) {
        self.connection.reconnect(&mut self.client);
    }

    pub fn play(&mut self, now: Duration) -> Result {
        self.bot.play(&mut self.client, now)
    }
}
