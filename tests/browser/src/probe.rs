//! A client that is the same code in a page and in the host's process.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::quic::{Connection, ConnectionConfig, Error};
#[cfg(target_family = "wasm")]
use wasm_bindgen::prelude::*;

use crate::{Sample, Say, describe, schema};

#[cfg_attr(target_family = "wasm", wasm_bindgen)]
pub struct Probe {
    client: Client,
    connection: Result<Connection, Error>,
    status: String,
    /// The most that one frame has moved a sample on by, in rounds.
    pub longest_jump: u32,
    round: u64,
}

impl Probe {
    pub fn open(address: &str, config: ConnectionConfig) -> Self {
        let connection = Connection::open(address, config);
        let status =
            connection.as_ref().map_or_else(|error| format!("{error:?}"), |_| "joining".into());
        Self { client: Client::new(schema()), connection, status, longest_jump: 0, round: 0 }
    }
}

#[cfg(target_family = "wasm")]
#[wasm_bindgen]
impl Probe {
    /// `trust` is a URL, some fingerprints, or empty for the browser's authorities.
    #[wasm_bindgen(constructor)]
    pub fn new(address: &str, trust: &str, token: &str) -> Result<Self, JsError> {
        use replicate_runtime::quic::Trust;
        let trust = match trust.split_whitespace().map(str::parse).collect::<Result<Vec<_>, _>>() {
            Ok(none) if none.is_empty() => Trust::system()?,
            Ok(fingerprints) => Trust::any_of(fingerprints),
            Err(_) => Trust::published_at(trust),
        };
        let config = ConnectionConfig::new(trust).token(token).timeout(Duration::from_secs(8));
        Ok(Self::open(address, config))
    }
}

#[cfg_attr(target_family = "wasm", wasm_bindgen)]
impl Probe {
    pub fn frame(&mut self, seconds: f64) {
        let Ok(connection) = &mut self.connection else { return };
        if let Err(error) = connection.update(Duration::from_secs_f64(seconds), &mut self.client) {
            self.status = format!("{error:?}");
        }
        for event in self.client.drain_events() {
            if let ClientEvent::Connected { connection, resumed, .. } = event {
                self.status =
                    format!("{} {connection}", if resumed { "resumed" } else { "joined" });
            }
        }
        if let Some(round) = self.client.iter::<Sample>().map(|(_, sample)| sample.round).max() {
            let jump = if self.round == 0 { 0 } else { round.saturating_sub(self.round) };
            (self.longest_jump, self.round) = (self.longest_jump.max(jump as u32), round);
        }
    }

    pub fn status(&self) -> String {
        self.status.clone()
    }

    pub fn describe(&self, exact_only: bool) -> String {
        describe(self.client.iter(), exact_only)
    }

    pub fn reconnect(&mut self) {
        self.status = "joining".into();
        self.connection.iter_mut().for_each(|connection| connection.reconnect(&mut self.client));
    }

    /// Sends a last message, and leaves in the same frame.
    pub fn leave(&mut self, last_words: String) {
        self.client.send_message(Say(last_words)).unwrap();
        self.client.disconnect();
    }
}
