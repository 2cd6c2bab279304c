//! The client's public front.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::config::ConnectionConfig;
use super::dial::Target;
use super::error::Error;
use super::leaving::Parting;
use super::link::{Link, Stats};
use super::protocol::{Ending, Goodbye};
use super::thread::NetworkThread;
use crate::base::error::{DisconnectReason, PacketError};
use crate::client::Client;

enum Phase {
    /// It has not seen the client yet.
    New,
    /// With the time of its last update.
    Running(Duration),
    Ended(Error),
}

/// Carries the packets of one [`Client`] to and from a [`Listener`](super::Listener).
///
/// Call [`update`](Self::update) every frame. To leave, call [`Client::disconnect`] and update
/// once more: the network thread then delivers the client's reliable calls and last writes.
/// Dropping the connection without that delivers what the updates so far have sent.
///
/// A drop waits until the server has heard. That takes a few round trips, and at most 7.5 seconds.
pub struct Connection {
    link: Link,
    phase: Phase,
    target: Arc<Target>,
    /// It comes last, since it waits for what dropping the link sets off.
    thread: NetworkThread,
}

impl Connection {
    /// Starts to join the server at an address such as `"game.example:4433"`, `"192.0.2.1:4433"`
    /// or `"[2001:db8::1]:4433"`, and returns at once. [`update`](Self::update) reports a failure.
    ///
    /// `config` is the server's [`Fingerprint`](super::Fingerprint), another
    /// [`Trust`](super::Trust), or a [`ConnectionConfig`].
    pub fn open(
        address: impl fmt::Display,
        config: impl Into<ConnectionConfig>,
    ) -> Result<Self, Error> {
        let target = Arc::new(Target::new(address.to_string(), config.into())?);
        let (thread, (link, far_end)) = (NetworkThread::start()?, Link::to_server());
        thread.spawn(target.clone().run(far_end));
        Ok(Self { link, phase: Phase::New, target, thread })
    }

    /// Gives the client what has arrived, and sends what it has to say. A client that has been
    /// connected before starts afresh at the first call.
    ///
    /// Once the connection has failed or ended, even by [`Client::disconnect`], every call returns
    /// why. The client has then had its `Disconnected` event.
    pub fn update(&mut self, now: Duration, client: &mut Client) -> Result<(), Error> {
        match &self.phase {
            Phase::Ended(error) => return Err(error.clone()),
            Phase::New if client.is_connected() || client.disconnect_reason().is_some() => {
                client.reconnect();
            }
            Phase::New | Phase::Running(_) => {}
        }
        let outcome = self.exchange(now, client);
        self.phase = match &outcome {
            Ok(()) => Phase::Running(now),
            Err(error) => {
                client.end_connection(error.reason());
                self.link.close(Parting::Done(Goodbye::Left(String::new())));
                Phase::Ended(error.clone())
            }
        };
        outcome
    }

    fn exchange(&mut self, now: Duration, client: &mut Client) -> Result<(), Error> {
        let mut unready = None;
        let ending = self.link.receive(|packet| {
            client.receive(now, packet).inspect_err(|&error| {
                if let PacketError::MissingContext(_) = error {
                    unready = Some(Error::Packet(error));
                }
            })
        });
        if client.disconnect_reason().is_none() {
            if let Some(error) = unready.or(ending.map(explain)) {
                return Err(error);
            }
            // The client's time-out starts with its first packet, so that waits for the answer.
            if let Some(report) = self.link.report() {
                client.set_packet_size(report.packet_size())?;
                client.allow_pause(self.target.config.max_pause)?;
                client.send(now, |packet| self.link.send(packet));
            }
        }
        let Some(reason) = client.disconnect_reason().cloned() else {
            return Ok(());
        };
        self.finish_closing(now, client);
        Err(Error::Disconnected(reason))
    }

    /// Has the network thread deliver what a closed client still owes, so that the game need not.
    fn finish_closing(&mut self, now: Duration, client: &mut Client) {
        if let Some(closing) = client.split_off_closing() {
            self.link.close(Parting::Closing(closing.into(), now));
        }
    }

    /// Disconnects if it is connected, and starts to join again with the same address and settings. It
    /// returns at once. The server sees a new connection.
    pub fn reconnect(&mut self, client: &mut Client) {
        if let Phase::Running(now) = self.phase {
            client.disconnect();
            self.finish_closing(now, client);
        }
        client.reconnect();
        let (link, far_end) = Link::to_server();
        (self.link, self.phase) = (link, Phase::Running(Duration::ZERO));
        self.thread.spawn(self.target.clone().run(far_end));
    }

    /// How the connection is doing, once the server has accepted it. It is up to 50 ms old.
    pub fn stats(&self) -> Option<Stats> {
        self.link.stats()
    }
}

fn explain(ending: Ending) -> Error {
    let closed = |message| Error::Disconnected(DisconnectReason::ClosedByServer(message));
    match ending {
        Ending::Failed(error) => error,
        Ending::Told(Goodbye::Full) => Error::ServerFull,
        Ending::Told(Goodbye::Rejected(message)) => Error::Rejected(message),
        Ending::Told(Goodbye::Left(message)) => closed(message),
        // The client would have closed if it could read this.
        Ending::Told(Goodbye::Farewell(_)) => closed("during the handshake".to_owned()),
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("address", &self.target.address).finish_non_exhaustive()
    }
}
