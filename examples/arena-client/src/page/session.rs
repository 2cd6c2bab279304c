//! The page's connection: joining, playing, and coming back after a loss.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::quic::{Connection, ConnectionConfig, Error, Stats, Trust};
use replicate_runtime::sim::Link;
use replicate_runtime::{DisconnectReason, ResumeTicket, SchemaError};

use super::dom;
use crate::feed::{self, Note};
use crate::objects::schema;
use crate::pilot::{self, Command};
use crate::visitor::Visitor;

/// For how long a lost page tries to rejoin, and how long it rests between attempts.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_WAIT: Duration = Duration::from_secs(1);

#[derive(PartialEq)]
pub enum Status {
    Lobby,
    Joining,
    Playing,
    Rejoining { since: Duration },
    Refused(String),
    Lost(String),
}

pub struct Session {
    pub client: Client,
    pub status: Status,
    connection: Option<Connection>,
    now: Duration,
    last_attempt: Duration,
}

impl Session {
    /// A tab that was playing before a reload comes back as the same player.
    pub fn new() -> Result<Self, SchemaError> {
        let (client, status) = (feed::new_client(&schema()?), Status::Lobby);
        let (now, last_attempt) = Default::default();
        let mut session = Self { client, status, connection: None, now, last_attempt };
        if let Some((name, _)) = remembered() {
            dom::input("name").set_value(&name);
            session.join(&name);
        }
        Ok(session)
    }

    pub fn join(&mut self, name: &str) {
        let config = ConnectionConfig::new(Trust::published_at("fingerprints"))
            .token(Visitor::player(name).write(&dom::setting("token")))
            .resume(remembered().map(|(_, ticket)| ticket));
        (self.status, self.connection) = match Connection::open(dom::setting("server"), config) {
            Ok(connection) => (Status::Joining, Some(connection)),
            Err(error) => (Status::Refused(error.to_string()), None),
        };
    }

    /// Drops the link, and returns on a new one.
    pub fn rejoin(&mut self) {
        if let Some(connection) = &mut self.connection {
            connection.reconnect(&mut self.client);
            self.last_attempt = self.now;
            if self.status == Status::Playing {
                self.status = Status::Rejoining { since: self.now };
            }
        }
    }

    pub fn stats(&self) -> Option<Stats> {
        self.connection.as_ref()?.stats()
    }

    /// Plays one frame, and returns what has happened in it.
    pub fn frame(&mut self, now: Duration, faults: Link, command: Command) -> Vec<Note> {
        self.now = now;
        let Some(connection) = &mut self.connection else { return Vec::new() };
        connection.set_faults(faults);
        match connection.update(now, &mut self.client) {
            Ok(()) if self.status == Status::Playing => {}
            Ok(()) if pilot::own_player(&self.client).is_some() => {
                self.status = Status::Playing;
                remember(self.client.resume_ticket());
            }
            Ok(()) => {}
            Err(error) => self.handle(&error),
        }
        let notes = feed::drain(&mut self.client);
        let is_connected = self.client.is_connected();
        let played =
            if is_connected { pilot::play(&mut self.client, now, command) } else { Ok(()) };
        played.and(notes).unwrap_or_else(|error| {
            self.end(Status::Lost(error.to_string()));
            Vec::new()
        })
    }

    fn handle(&mut self, error: &Error) {
        let is_outage = matches!(
            error,
            Error::Disconnected(DisconnectReason::TimedOut)
                | Error::NoAnswer
                | Error::BrowserHandshake(_)
                | Error::Io { .. }
        );
        match self.status {
            Status::Playing if is_outage => self.rejoin(),
            Status::Rejoining { since } if is_outage && self.now < since + PATIENCE => {
                if self.now >= self.last_attempt + RETRY_WAIT {
                    self.rejoin();
                }
            }
            Status::Joining => self.end(Status::Refused(error.to_string())),
            _ => self.end(Status::Lost(error.to_string())),
        }
    }

    fn end(&mut self, status: Status) {
        (self.status, self.connection) = (status, None);
        remember(None);
    }
}

/// Keeps the player's name and ticket for a reload, or forgets them.
fn remember(ticket: Option<ResumeTicket>) -> Option<()> {
    let storage = dom::storage()?;
    let Some(ticket) = ticket else { return storage.clear().ok() };
    let text: String = ticket.to_bytes().into_iter().map(char::from).collect();
    storage
        .set_item("ticket", &text)
        .and(storage.set_item("name", &dom::input("name").value()))
        .ok()
}

fn remembered() -> Option<(String, ResumeTicket)> {
    let [name, ticket] = ["name", "ticket"].map(|key| dom::storage()?.get_item(key).ok()?);
    let bytes: Vec<_> = ticket?.chars().map(|it| it as u8).collect();
    Some((name?, ResumeTicket::from_bytes(&bytes)?))
}
