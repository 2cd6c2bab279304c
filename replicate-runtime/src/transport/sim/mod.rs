//! A real server and real clients on a virtual clock, joined by faulty links.
//!
//! A seed decides every fault, so a run repeats exactly. The simulator drives the server and the
//! clients through the calls that a game's own transport would use.

mod link;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

pub use link::{Link, Pipe};

use crate::base::error::{DisconnectReason, PacketError};
use crate::base::id::ConnectionId;
use crate::client::Client;
use crate::protocol::wire::session_of;
use crate::schema::Schema;
use crate::server::Server;

/// How long [`Simulation::settle`] waits, on the virtual clock.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(600);
/// Packets carry the low 16 bits of a tick, a sequence number or a place in the stream.
const WRAP: u64 = 1 << 16;
/// The most ticks, packets or chunks that are left before a wrap.
const MAX_LEAD: u64 = 100;
/// The most generations that an id has left, and the most slot numbers that a pool has left.
const MAX_USES: u32 = 3;

/// Why a simulation did not settle.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SettleError {
    /// There was still traffic after ten minutes on the virtual clock. A handler on the
    /// authority that writes every time it runs has this effect.
    #[error("there is still traffic after {} simulated seconds", SETTLE_TIMEOUT.as_secs())]
    StillBusy,
    /// A connection ended, and not because either side's game closed it.
    #[error("connection {0} ended: {1}")]
    Disconnected(ConnectionId, DisconnectReason),
    /// A packet was refused, and not for being doubled or late.
    #[error("a packet of connection {0} was refused: {1}")]
    Refused(ConnectionId, PacketError),
}

struct Peer {
    client: Client,
    to_client: Pipe,
    to_server: Pipe,
    /// True if the client was still open when `settle` began.
    open: bool,
    stalled_until: Duration,
}

/// A server, its clients and the links between them.
///
/// Calls that take a connection panic if this simulation did not make it.
pub struct Simulation {
    server: Server,
    peers: BTreeMap<ConnectionId, Peer>,
    seeds: fastrand::Rng,
    /// For tickets. It is apart from `seeds`, so that a grace period changes no fault.
    secrets: fastrand::Rng,
    now: Duration,
    tick_length: Duration,
    server_stalled_until: Duration,
    near_wraps: bool,
    /// The first refusal since the last `settle`.
    refused: Option<SettleError>,
}

impl Simulation {
    /// A simulation of a default server. `seed` decides the links' faults.
    pub fn new(schema: Schema, seed: u64) -> Self {
        Self::with_server(Server::new(schema), seed)
    }

    /// A simulation of a server that has been set up already.
    pub fn with_server(server: Server, seed: u64) -> Self {
        Self {
            tick_length: server.schema().tick_length(),
            server,
            peers: BTreeMap::new(),
            seeds: fastrand::Rng::with_seed(seed),
            secrets: fastrand::Rng::with_seed(!seed),
            now: Duration::ZERO,
            server_stalled_until: Duration::ZERO,
            near_wraps: false,
            refused: None,
        }
    }

    /// Adds a client, which is admitted as soon as it has passed the handshake. The id works at
    /// once.
    pub fn connect(&mut self, link: Link) -> ConnectionId {
        let id = self.connect_client(Client::new(self.server.schema().clone()), link);
        self.server.admit(id).expect("the connection is new");
        id
    }

    /// Adds a client that has been set up already, perhaps with another schema. Admitting it is
    /// left to the caller.
    ///
    /// # Panics
    ///
    /// If the server has no room for another connection.
    pub fn connect_client(&mut self, client: Client, link: Link) -> ConnectionId {
        let secret = self.secrets.u128(..).to_le_bytes();
        let id = self.server.connect_resumable(secret).expect("the server has room");
        self.add_peer(id, client, link);
        id
    }

    fn add_peer(&mut self, id: ConnectionId, client: Client, link: Link) {
        let [to_client, to_server] = [(); 2].map(|()| Pipe::new(link, self.seeds.u64(..)));
        let stalled_until = Duration::ZERO;
        self.peers.insert(id, Peer { client, to_client, to_server, open: true, stalled_until });
        if self.near_wraps {
            self.move_near_wraps(id);
        }
    }

    /// Moves a client to a new link, on which the packets that were on their way arrive.
    ///
    /// If the server takes the client's [ticket](Client::resume_ticket), the client resumes, and the
    /// id is the same. Otherwise it gets a new, admitted connection. Its old one is then closed, and
    /// the old id stops working.
    pub fn reconnect(&mut self, connection: ConnectionId, link: Link) -> ConnectionId {
        let mut old = self.peers.remove(&connection).unwrap_or_else(|| unknown(connection));
        old.client.reconnect();
        let (ticket, secret) = (old.client.resume_ticket(), self.secrets.u128(..).to_le_bytes());
        let id = ticket.and_then(|ticket| self.server.resume_connection(ticket, secret).ok());
        let id = id.unwrap_or_else(|| {
            // The connection may have closed already.
            let reason = DisconnectReason::ClosedByServer("reconnected".to_owned());
            _ = self.server.end_connection(connection, reason);
            let id = self.server.connect_resumable(secret).expect("the server has room");
            self.server.admit(id).expect("the connection is new");
            id
        });
        self.add_peer(id, old.client, link);
        self.peer_mut(id).to_client.inherit(&mut old.to_client);
        self.peer_mut(id).to_server.inherit(&mut old.to_server);
        id
    }

    /// Changes a client's link. Packets that are on their way keep their time of arrival.
    pub fn set_link(&mut self, connection: ConnectionId, link: Link) {
        self.set_links(connection, link, link);
    }

    /// As [`set_link`](Self::set_link), with different faults in each direction.
    pub fn set_links(&mut self, connection: ConnectionId, to_client: Link, to_server: Link) {
        let peer = self.peer_mut(connection);
        peer.to_client.link = to_client;
        peer.to_server.link = to_server;
    }

    /// Sets how many steps make a second. Unless set, it is the schema's tick rate, or else 30.
    ///
    /// # Panics
    ///
    /// If `hertz` is 0.
    pub fn set_tick_rate(&mut self, hertz: u32) {
        self.tick_length = Duration::from_secs(1) / hertz;
    }

    /// The time on the virtual clock.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// The server.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// The server, mutably.
    pub fn server_mut(&mut self) -> &mut Server {
        &mut self.server
    }

    /// A connection's client, which stays after the connection has ended.
    #[track_caller]
    pub fn client(&self, connection: ConnectionId) -> &Client {
        &self.peer(connection).client
    }

    /// A connection's client, mutably.
    #[track_caller]
    pub fn client_mut(&mut self, connection: ConnectionId) -> &mut Client {
        &mut self.peer_mut(connection).client
    }

    /// All the bytes of the packets that the server has sent to a connection, lost ones included.
    #[track_caller]
    pub fn bytes_to(&self, connection: ConnectionId) -> u64 {
        self.peer(connection).to_client.bytes
    }

    /// How many packets the server has sent to a connection, lost ones included.
    #[track_caller]
    pub fn packets_to(&self, connection: ConnectionId) -> u64 {
        self.peer(connection).to_client.packets
    }

    /// All the bytes of the packets that a connection's client has sent.
    #[track_caller]
    pub fn bytes_from(&self, connection: ConnectionId) -> u64 {
        self.peer(connection).to_server.bytes
    }

    #[track_caller]
    fn peer(&self, connection: ConnectionId) -> &Peer {
        let Some(peer) = self.peers.get(&connection) else { unknown(connection) };
        peer
    }

    #[track_caller]
    fn peer_mut(&mut self, connection: ConnectionId) -> &mut Peer {
        let Some(peer) = self.peers.get_mut(&connection) else { unknown(connection) };
        peer
    }

    /// Runs one tick: the server receives and ticks, then each client receives and sends. On a
    /// perfect link a change arrives within the step, and its acknowledgement in the next.
    pub fn step(&mut self) {
        self.step_with(|_, _| {});
    }

    /// As [`step`](Self::step), and shows `watch` each packet that the server sends.
    pub fn step_with(&mut self, mut watch: impl FnMut(ConnectionId, &[u8])) {
        self.run(&mut watch, &mut |_| {}, &mut |_, _, _| {});
    }

    /// As [`step`](Self::step), with the game's code where a real loop has it: `on_server` runs
    /// between the server's receiving and its tick, and `on_client` between each client's receiving
    /// and its sending. Neither runs for a peer that is stalled.
    ///
    /// # Errors
    ///
    /// The first that either returns. The tick is still finished.
    pub fn play<E>(
        &mut self,
        mut on_server: impl FnMut(&mut Server) -> Result<(), E>,
        mut on_client: impl FnMut(ConnectionId, &mut Client, Duration) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut on_tick, mut in_frames) = (Ok(()), Vec::new());
        self.run(
            &mut |_, _| {},
            &mut |server| on_tick = on_server(server),
            &mut |id, client, now| {
                in_frames.push(on_client(id, client, now));
            },
        );
        in_frames.into_iter().fold(on_tick, Result::and)
    }

    fn run(
        &mut self,
        watch: &mut dyn FnMut(ConnectionId, &[u8]),
        on_server: &mut dyn FnMut(&mut Server),
        on_client: &mut dyn FnMut(ConnectionId, &mut Client, Duration),
    ) {
        self.now += self.tick_length;
        let (now, refused) = (self.now, &mut self.refused);
        let mut note = |id, outcome: Result<(), PacketError>| {
            if let Some(error) = outcome.err().filter(|error| !error.is_routine()) {
                refused.get_or_insert(SettleError::Refused(id, error));
            }
        };
        if now > self.server_stalled_until {
            for (&id, peer) in &mut self.peers {
                while let Some(packet) = peer.to_server.receive(now) {
                    note(id, self.server.receive(now, id, &packet));
                }
            }
            on_server(&mut self.server);
            self.server.tick(now, |id, packet| {
                watch(id, packet);
                if let Some(peer) = self.peers.get_mut(&id) {
                    peer.to_client.send(now, packet);
                }
            });
        }
        for (&id, peer) in self.peers.iter_mut().filter(|(_, peer)| now > peer.stalled_until) {
            while let Some(packet) = peer.to_client.receive(now) {
                note(id, peer.client.receive(now, &packet));
            }
            on_client(id, &mut peer.client, now);
            peer.client.send(now, |packet| peer.to_server.send(now, packet));
        }
    }

    /// Steps at least once, and until every handshake is done and everything but keep-alives is
    /// acknowledged. Returns how many steps that took.
    ///
    /// Fails if the traffic never stops, or if a connection fails meanwhile. Also fails if, since
    /// the last call, a packet has been refused for a fault that no network could cause.
    pub fn settle(&mut self) -> Result<u64, SettleError> {
        let (start, mut steps) = (self.now, 0);
        for peer in self.peers.values_mut() {
            peer.open = peer.client.disconnect_reason().is_none();
        }
        while self.now - start < SETTLE_TIMEOUT {
            self.step();
            steps += 1;
            if let Some(error) = self.refused.take().or_else(|| self.failure()) {
                return Err(error);
            }
            let agree = |(&id, peer): (_, &Peer)| {
                self.server.is_connected(id) == peer.client.disconnect_reason().is_none()
                    && peer.client.is_settled()
            };
            if self.server.is_settled() && self.peers.iter().all(agree) {
                return Ok(steps);
            }
        }
        Err(SettleError::StillBusy)
    }

    /// The first connection that has failed since `settle` began.
    fn failure(&self) -> Option<SettleError> {
        self.peers.iter().filter(|(_, peer)| peer.open).find_map(|(&id, peer)| {
            match peer.client.disconnect_reason()? {
                DisconnectReason::ClosedByServer(_) | DisconnectReason::ClosedByClient => None,
                reason => Some(SettleError::Disconnected(id, reason.clone())),
            }
        })
    }
}

// Faults that start when a test says so, and end by themselves.
impl Simulation {
    /// Loses all that the server sends to a connection, from now until this time has passed.
    #[track_caller]
    pub fn black_out_to(&mut self, connection: ConnectionId, milliseconds: u32) {
        self.peer_mut(connection).to_client.blackout_end = self.after(milliseconds);
    }

    /// Loses all that a connection's client sends, from now until this time has passed.
    #[track_caller]
    pub fn black_out_from(&mut self, connection: ConnectionId, milliseconds: u32) {
        self.peer_mut(connection).to_server.blackout_end = self.after(milliseconds);
    }

    /// Leaves a client out of the steps until this time has passed, as if its game had hung. It
    /// then gets the packets that have come meanwhile, all at once.
    #[track_caller]
    pub fn stall_client(&mut self, connection: ConnectionId, milliseconds: u32) {
        self.peer_mut(connection).stalled_until = self.after(milliseconds);
    }

    /// Leaves the server out of the steps until this time has passed. The server does not make up
    /// the ticks that it has missed.
    pub fn stall_server(&mut self, milliseconds: u32) {
        self.server_stalled_until = self.after(milliseconds);
    }

    fn after(&self, milliseconds: u32) -> Duration {
        self.now + Duration::from_millis(milliseconds.into())
    }
}

// Starting where a server would be after a very long run.
impl Simulation {
    /// Starts every counter that can wrap just short of that, so that a brief test covers what a
    /// real server meets after hours or years. The seed decides how far short.
    ///
    /// | Counter | Left before it wraps |
    /// |---|---|
    /// | The tick, with the clock to match | Up to 100, before 2¹⁶ or 2³² |
    /// | Each later connection's packet numbers, and its chunks of large updates | Up to 100 |
    /// | The generations of each type's first 64 ids, and the objects of each pool | Up to 3 |
    ///
    /// # Panics
    ///
    /// If the server has ticked, or has had an object or a connection.
    #[track_caller]
    pub fn start_near_wraps(&mut self) {
        assert!(self.server.is_unused(), "counters can only be moved on a server that is new");
        let wrap = if self.seeds.bool() { WRAP } else { WRAP * WRAP };
        let tick = wrap - self.seeds.u64(1..=MAX_LEAD);
        self.server.skip_to(tick, u32::MAX - self.seeds.u32(1..=MAX_USES));
        self.now = self.tick_length * tick as u32;
        self.near_wraps = true;
    }

    /// Moves the counters of a connection that has yet to send anything.
    fn move_near_wraps(&mut self, id: ConnectionId) {
        let resumes = self.server.resume_attempts(id).expect("the connection is open");
        let session = |nonce: u64| session_of(nonce.wrapping_add(resumes), id);
        let is_near = |&nonce: &u64| session(nonce).first_sequence() % WRAP >= WRAP - MAX_LEAD;
        let nonce = std::iter::repeat_with(|| self.seeds.u64(..)).find(is_near);
        let first_chunk = WRAP - self.seeds.u64(1..=MAX_LEAD);
        self.server.skip_to_chunk(id, first_chunk);
        self.peer_mut(id).client.preset(nonce.expect("the search has no end"), first_chunk);
    }
}

#[track_caller]
fn unknown(connection: ConnectionId) -> ! {
    panic!("the simulation has no client for connection {connection}")
}

impl fmt::Debug for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Simulation");
        fields.field("now", &self.now).field("server", &self.server).finish_non_exhaustive()
    }
}
