//! Takes clients from their first datagram to the game's answer, on the network thread.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use crossbeam_channel::Sender;
use quinn::{Endpoint, Incoming};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::carry::carry;
use super::config::ListenerConfig;
use super::endpoint;
use super::link::{FarEnd, Stats};
use super::meter::Meter;
use super::protocol::{Goodbye, Session};

/// The most clients that are yet to be accepted, or are being turned away.
const MAX_NEWCOMERS: usize = 1024;
/// Past this many, a client must first show that it receives at its address.
const MAX_UNPROVEN: usize = 64;

type Answer = Result<FarEnd, Goodbye>;

/// A client that asks to join. Give it to [`Listener::accept`](super::Listener::accept), or
/// [`reject`](Self::reject) it.
///
/// It can be kept while the token is checked elsewhere, and holds a place meanwhile. Dropping it
/// rejects it with an empty message.
#[must_use = "dropping a request rejects it"]
pub struct JoinRequest {
    token: Vec<u8>,
    pub(super) stats: Stats,
    pub(super) place: OwnedSemaphorePermit,
    pub(super) answer: oneshot::Sender<Answer>,
}

impl JoinRequest {
    /// What the client gave to [`ConnectionConfig::token`](super::ConnectionConfig::token).
    pub fn token(&self) -> &[u8] {
        &self.token
    }

    /// Where it comes from.
    pub fn address(&self) -> SocketAddr {
        self.stats.address
    }

    /// Turns the client away. Up to 200 bytes of `message` reach it, in
    /// [`Error::Rejected`](super::Error::Rejected).
    pub fn reject(self, message: &str) {
        drop(self.place);
        _ = self.answer.send(Err(Goodbye::Rejected(message.to_owned())));
    }
}

/// Leaves out the token, which may be a secret.
impl fmt::Debug for JoinRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinRequest").field("address", &self.address()).finish_non_exhaustive()
    }
}

#[derive(Clone)]
pub(super) struct Acceptor {
    pub config: ListenerConfig,
    pub quic: quinn::ServerConfig,
    pub places: Arc<Semaphore>,
    pub requests: Sender<JoinRequest>,
    /// It changes once, to the message with which the listener shuts down.
    pub shutdown: watch::Receiver<String>,
}

impl Acceptor {
    pub async fn run(mut self, endpoint: Endpoint) {
        let (newcomers, mut clients) = (Arc::new(Semaphore::new(MAX_NEWCOMERS)), JoinSet::new());
        loop {
            let incoming = tokio::select! {
                Some(incoming) = endpoint.accept() => incoming,
                Some(_) = clients.join_next() => continue,
                _ = self.shutdown.changed() => break,
            };
            let is_busy = MAX_NEWCOMERS - newcomers.available_permits() >= MAX_UNPROVEN;
            if is_busy && !incoming.remote_address_validated() {
                _ = incoming.retry();
            } else if let Ok(newcomer) = newcomers.clone().try_acquire_owned() {
                clients.spawn(self.clone().serve(incoming, newcomer));
            } else {
                incoming.refuse();
            }
        }
        endpoint.set_server_config(None);
        while clients.join_next().await.is_some() {}
        endpoint::flush(&endpoint).await;
    }

    async fn serve(mut self, incoming: Incoming, newcomer: OwnedSemaphorePermit) {
        let (meter, address) = (Meter::default(), incoming.remote_address());
        let mut quic = self.quic.clone();
        quic.transport_config(endpoint::transport(self.config.timeout, &meter, 1));
        let greeting = timeout(self.config.timeout, async {
            Session::hear(incoming.accept_with(Arc::new(quic))?.await?).await
        });
        let greeted = tokio::select! {
            greeted = greeting => greeted.unwrap_or(Err(quinn::ConnectionError::TimedOut.into())),
            _ = self.shutdown.changed() => return,
        };
        let (mut session, token) = match greeted {
            Ok(greeted) => greeted,
            Err(ending) => return tracing::debug!("{address} did not ask to join: {ending:?}"),
        };
        let stats = Stats::of(&session.connection);
        let answer = match self.ask_game(token, stats) {
            None => Err(Goodbye::Full),
            Some(mut answered) => tokio::select! {
                biased;
                _ = self.shutdown.changed() => Err(Goodbye::Left(self.shutdown.borrow().clone())),
                answer = &mut answered => answer.unwrap_or(Err(Goodbye::Rejected(String::new()))),
                ending = session.ended() => {
                    // The game may be accepting it at this moment.
                    answered.close();
                    if let Ok(Ok(far_end)) = answered.try_recv() {
                        far_end.end(ending);
                    }
                    return;
                }
            },
        };
        match answer {
            Err(goodbye) => session.leave(goodbye).await,
            Ok(far_end) => {
                drop(newcomer);
                match session.accept().await {
                    Ok(()) => carry(session, meter, far_end).await,
                    Err(ending) => far_end.end(ending),
                }
            }
        }
    }

    /// Gives `None` if there is no place.
    fn ask_game(&self, token: Vec<u8>, stats: Stats) -> Option<oneshot::Receiver<Answer>> {
        let place = self.places.clone().try_acquire_owned().ok()?;
        let (answer, answered) = oneshot::channel();
        // The queue has room for every place, so this fails only after a shutdown.
        _ = self.requests.try_send(JoinRequest { token, stats, place, answer });
        Some(answered)
    }
}
