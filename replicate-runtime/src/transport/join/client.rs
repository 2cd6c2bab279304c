//! The client's side: moves packets between a `Client` and its link to the server.

use std::time::Duration;

use super::faults::Faults;
use super::{Close, Ending, Error, Goodbye, Link};
use crate::base::error::{DisconnectReason, PacketError};
use crate::base::ticket::ResumeTicket;
use crate::client::Client;
use crate::protocol::wire::Control;
use crate::transport::sim;

enum Phase {
    /// There has been no update, so the client may be left over from an earlier connection.
    New,
    Running {
        last_update: Duration,
    },
    Ended(Error),
}

/// One client's connection, from its request to join until it ends.
pub(crate) struct ClientDriver<L> {
    link: L,
    faults: Faults,
    phase: Phase,
    max_pause: Duration,
    /// Whether this server has welcomed the client. Until then, its ticket is another server's.
    was_welcomed: bool,
}

impl<L: Link> ClientDriver<L> {
    /// `max_pause` is how long the server's game may stop while the link stays up.
    pub fn new(link: L, max_pause: Duration) -> Self {
        Self { link, faults: Faults::default(), phase: Phase::New, max_pause, was_welcomed: false }
    }

    pub fn link(&self) -> &L {
        &self.link
    }

    pub fn set_faults(&mut self, faults: sim::Link) {
        self.faults.set(faults);
    }

    /// Exchanges one frame's packets. After an error, every call returns that error.
    pub fn update(&mut self, now: Duration, client: &mut Client) -> Result<(), Error> {
        match &self.phase {
            Phase::Ended(error) => return Err(error.clone()),
            Phase::New if client.is_connected() || client.disconnect_reason().is_some() => {
                client.reconnect();
            }
            Phase::New | Phase::Running { .. } => {}
        }
        let outcome = self.exchange(now, client);
        self.phase = match &outcome {
            Ok(()) => Phase::Running { last_update: now },
            Err(error) => {
                client.end_connection(error.reason());
                let goodbye = self.ticket(client).map_or(Goodbye::LEFT, |_| Goodbye::Replaced);
                self.link.close(Close::Now(goodbye));
                Phase::Ended(error.clone())
            }
        };
        outcome
    }

    /// The ticket for the next request to this server.
    pub fn ticket(&self, client: &Client) -> Option<ResumeTicket> {
        client.resume_ticket().filter(|_| self.was_welcomed)
    }

    /// Starts again on a new link. A client that is connected and cannot resume leaves first.
    pub fn reconnect(&mut self, client: &mut Client, link: L) {
        if self.ticket(client).is_some() {
            self.link.close(Close::Now(Goodbye::Replaced));
        } else if let Phase::Running { last_update } = self.phase {
            client.disconnect();
            self.hand_over_closing(last_update, client);
        }
        client.reconnect();
        (self.link, self.phase) = (link, Phase::Running { last_update: Duration::ZERO });
    }

    fn exchange(&mut self, now: Duration, client: &mut Client) -> Result<(), Error> {
        let mut missing_context = None;
        let ending = self.faults.receive(now, &mut self.link, |packet| {
            let outcome = client.receive(now, packet);
            self.was_welcomed |= client.is_connected();
            outcome.inspect_err(|&error| {
                if let PacketError::MissingContext(_) = error {
                    missing_context = Some(Error::Packet(error));
                }
            })
        });
        if client.disconnect_reason().is_none() {
            if let Some(error) = missing_context.or(ending.map(error_for)) {
                return Err(error);
            }
            // The client's time-out starts with its first packet, so it sends none until accepted.
            if let Some(limits) = self.link.limits() {
                client.set_packet_size(limits.packet_size)?;
                client.allow_pause(self.max_pause)?;
                client.send(now, |packet| self.faults.send(now, &mut self.link, packet));
                self.faults.flush(now, &mut self.link);
            }
        }
        let Some(reason) = client.disconnect_reason().cloned() else {
            return Ok(());
        };
        self.hand_over_closing(now, client);
        Err(Error::Disconnected(reason))
    }

    /// Has the link deliver a closed client's last messages, so that the game can stop updating.
    fn hand_over_closing(&mut self, now: Duration, client: &mut Client) {
        if let Some(client) = client.split_off_closing() {
            let closing = ClosingClient { client: Box::new(client), start: now };
            self.link.close(Close::AfterClient(closing));
        }
    }
}

fn error_for(ending: Ending) -> Error {
    let closed = |message| Error::Disconnected(DisconnectReason::ClosedByServer(message));
    match ending {
        Ending::Failed(error) => error,
        Ending::Goodbye(Goodbye::Full) => Error::ServerFull,
        Ending::Goodbye(Goodbye::Replaced) => Error::Disconnected(DisconnectReason::Replaced),
        Ending::Goodbye(Goodbye::Rejected(message)) => Error::Rejected(message),
        Ending::Goodbye(Goodbye::RefusedOrigin(origin)) => Error::RefusedOrigin(origin),
        Ending::Goodbye(Goodbye::Left(message)) => closed(message),
        // The client is still open, so it could not read the close packet.
        Ending::Goodbye(Goodbye::Closed(_)) => closed("during the handshake".to_owned()),
    }
}

/// What is left of a closed client: the reliable calls and writes that the server may lack.
pub(crate) struct ClosingClient {
    client: Box<Client>,
    /// The time on the game's clock when the client was handed over.
    start: Duration,
}

impl ClosingClient {
    /// Exchanges one frame's packets, `elapsed` after the handover. Returns the goodbye once the
    /// client has nothing more to deliver.
    pub fn step(
        &mut self,
        elapsed: Duration,
        arrived: impl IntoIterator<Item: AsRef<[u8]>>,
        mut send: impl FnMut(&[u8]),
    ) -> Option<Goodbye> {
        let (now, mut goodbye) = (self.start.saturating_add(elapsed), None);
        for packet in arrived {
            _ = self.client.receive(now, packet.as_ref());
        }
        self.client.send(now, |packet| match Control::is_close(packet) {
            true => goodbye = Some(Goodbye::Closed(packet.to_vec())),
            false => send(packet),
        });
        goodbye.or_else(|| (!self.client.is_closing()).then_some(Goodbye::LEFT))
    }
}
