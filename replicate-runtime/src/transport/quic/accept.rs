//! Takes clients from their first datagram to the game's answer, on the network thread.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, bounded};
use quinn::{Endpoint, Incoming, Side};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::carry::carry;
use super::config::ListenerConfig;
use super::endpoint;
use super::identity::Identity;
use super::link::{GameEnd, NetworkEnd, Stats};
use super::meter::Meter;
use super::path::Path;
use super::session::Session;
use super::thread::Handover;
#[cfg(feature = "web")]
use super::web::{self, Web};
use crate::base::ticket::ResumeTicket;
use crate::transport::join::{Ending, Error, Goodbye, Request};

/// The most clients that are in the handshake, await the game's answer, or are being refused.
const MAX_PENDING: usize = 1024;
/// With this many pending clients, a new one must first prove that it receives at its address.
const MAX_UNVALIDATED: usize = 64;

type Answer = Result<NetworkEnd, Goodbye>;

/// A client that asks to join. Give it to [`Listener::accept`](super::Listener::accept), or
/// [`reject`](Self::reject) it.
///
/// The game can keep a request while the token is checked elsewhere. Meanwhile the request counts
/// towards the connection limit. Dropping a request rejects it with an empty message.
#[must_use = "dropping a request rejects it"]
pub struct JoinRequest {
    token: Vec<u8>,
    stats: Stats,
    /// Only a request with a ticket can lack one, and the game does not see such a request.
    pub(super) slot: Option<OwnedSemaphorePermit>,
    answer: oneshot::Sender<Answer>,
}

impl JoinRequest {
    /// What the client gave to [`ConnectionConfig::token`](super::ConnectionConfig::token).
    pub fn token(&self) -> &[u8] {
        &self.token
    }

    /// The client's address.
    pub fn address(&self) -> SocketAddr {
        self.stats.address
    }

    /// Turns the client away. The client gets up to 200 bytes of `message`, in
    /// [`Error::Rejected`](super::Error::Rejected).
    pub fn reject(self, message: &str) {
        drop(self.slot);
        _ = self.answer.send(Err(Goodbye::Rejected(message.to_owned())));
    }

    pub(super) fn is_waiting(&self) -> bool {
        !self.answer.is_closed()
    }

    pub(super) fn reject_as_full(self) {
        _ = self.answer.send(Err(Goodbye::Full));
    }

    /// Returns the client's link. If the client has left meanwhile, the link has already ended.
    pub(super) fn accept(self, handover: Arc<Handover>) -> GameEnd {
        let (link, network_end) = GameEnd::to_client(self.stats, handover);
        if let Err(Ok(network_end)) = self.answer.send(Ok(network_end)) {
            network_end.end(Ending::Goodbye(Goodbye::LEFT));
        }
        link
    }
}

/// Leaves out the token, which may be a secret.
impl fmt::Debug for JoinRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinRequest").field("address", &self.address()).finish_non_exhaustive()
    }
}

/// The game thread's ends of the queues of requests.
pub(super) struct Requests {
    pub new: Receiver<JoinRequest>,
    /// The listener answers these itself.
    pub returning: Receiver<(ResumeTicket, JoinRequest)>,
    to_new: Sender<JoinRequest>,
}

impl Requests {
    /// Treats a client whose ticket is not good as a new one.
    pub fn demote(&self, request: JoinRequest) {
        match request.slot {
            Some(_) => _ = self.to_new.try_send(request),
            None => request.reject_as_full(),
        }
    }
}

#[derive(Clone)]
pub(super) struct Acceptor {
    config: ListenerConfig,
    pub quic: quinn::ServerConfig,
    #[cfg(feature = "web")]
    pub web: Arc<Web>,
    /// One permit for each client that the listener may have.
    slots: Arc<Semaphore>,
    requests: Sender<JoinRequest>,
    returning: Sender<(ResumeTicket, JoinRequest)>,
    /// Changes once, to the message with which the listener shuts down.
    shutdown: watch::Receiver<String>,
}

impl Acceptor {
    /// Also returns the queues in which the game finds the requests.
    pub fn new(
        config: ListenerConfig,
        identity: &Identity,
        shutdown: watch::Receiver<String>,
    ) -> Result<(Self, Requests), Error> {
        #[cfg(feature = "web")]
        let web = Arc::new(Web::new(&config.web, identity)?);
        let quic = cfg_select! {
            feature = "web" => endpoint::server_config(web.clone(), &[web::ALPN])?,
            _ => endpoint::server_config(identity.resolver(), &[])?,
        };
        let ((requests, new), (returning, returned)) =
            (bounded(config.max_connections), bounded(MAX_PENDING));
        let queues = Requests { new, returning: returned, to_new: requests.clone() };
        let slots = Arc::new(Semaphore::new(config.max_connections));
        let acceptor = Self {
            config,
            quic,
            #[cfg(feature = "web")]
            web,
            slots,
            requests,
            returning,
            shutdown,
        };
        Ok((acceptor, queues))
    }

    pub async fn run(mut self, endpoint: Endpoint) {
        let (pending, mut clients) = (Arc::new(Semaphore::new(MAX_PENDING)), JoinSet::new());
        loop {
            let incoming = tokio::select! {
                Some(incoming) = endpoint.accept() => incoming,
                Some(_) = clients.join_next() => continue,
                _ = self.shutdown.changed() => break,
            };
            let is_busy = MAX_PENDING - pending.available_permits() >= MAX_UNVALIDATED;
            if is_busy && !incoming.remote_address_validated() {
                _ = incoming.retry();
            } else if let Ok(pending_permit) = pending.clone().try_acquire_owned() {
                clients.spawn(self.clone().serve(incoming, pending_permit));
            } else {
                incoming.refuse();
            }
        }
        endpoint.set_server_config(None);
        while clients.join_next().await.is_some() {}
        endpoint::flush(&endpoint).await;
    }

    async fn serve(mut self, incoming: Incoming, pending_permit: OwnedSemaphorePermit) {
        let (meter, address) = (Meter::default(), incoming.remote_address());
        let mut quic = self.quic.clone();
        quic.transport_config(endpoint::transport(self.config.timeout, &meter, Side::Server));
        let request = timeout(self.config.timeout, async {
            let (mut session, refusal) =
                self.open(incoming.accept_with(Arc::new(quic))?.await?).await?;
            Ok::<_, Ending>((session.read_request().await?, session, refusal))
        });
        let mut shutdown = self.shutdown.clone();
        let requested = tokio::select! {
            requested = request => requested.unwrap_or(Err(quinn::ConnectionError::TimedOut.into())),
            _ = shutdown.changed() => return,
        };
        let (request, mut session) = match requested {
            Ok((request, session, None)) => (request, session),
            Ok((_, session, Some(refusal))) => return session.leave(refusal).await,
            Err(ending) => return tracing::debug!("{address} did not ask to join: {ending:?}"),
        };
        let stats = Stats::of(&session.path);
        let answer = match self.ask_game(request, stats) {
            None => Err(Goodbye::Full),
            Some(mut answered) => tokio::select! {
                biased;
                _ = self.shutdown.changed() => Err(Goodbye::Left(self.shutdown.borrow().clone())),
                answer = &mut answered => answer.unwrap_or(Err(Goodbye::Rejected(String::new()))),
                ending = session.ended() => {
                    // The game may be accepting the client at this moment.
                    answered.close();
                    if let Ok(Ok(network_end)) = answered.try_recv() {
                        network_end.end(ending);
                    }
                    return;
                }
            },
        };
        match answer {
            Err(goodbye) => session.leave(goodbye).await,
            Ok(network_end) => {
                drop(pending_permit);
                match session.accept().await {
                    Ok(()) => carry(session, meter, network_end).await,
                    Err(ending) => network_end.end(ending),
                }
            }
        }
    }

    /// Waits for a client's join stream. One that is refused by now still gets that far, since a page
    /// can learn the reason only there.
    async fn open(
        &self,
        connection: quinn::Connection,
    ) -> Result<(Session, Option<Goodbye>), Ending> {
        #[cfg(feature = "web")]
        if web::is_browser(&connection) {
            return self.web.open(connection).await;
        }
        let stream = connection.accept_bi().await?;
        Ok((Session::new(Path::native(connection), stream, None), None))
    }

    /// Queues a request for the game. Returns `None` if the listener is at its connection limit.
    fn ask_game(&self, request: Request, stats: Stats) -> Option<oneshot::Receiver<Answer>> {
        let (Request { token, ticket }, (answer, answered)) = (request, oneshot::channel());
        let slot = self.slots.clone().try_acquire_owned().ok();
        let request = JoinRequest { token, stats, slot, answer };
        match ticket {
            // A returning client has a slot already, so it gets in when the listener is full.
            Some(ticket) => self.returning.try_send((ticket, request)).ok()?,
            None if request.slot.is_none() => return None,
            // The queue has room for every slot, so this fails only after a shutdown.
            None => _ = self.requests.try_send(request),
        }
        Some(answered)
    }
}
