//! One connection as the game's thread sees it, on either side.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::leaving::Parting;
use super::protocol::{Ending, Goodbye};
use super::queue::Queue;
use crate::base::error::PacketError;
use crate::base::limits::MIN_PACKET_SIZE;

/// The most that a server sends to a client in one tick.
const PACKETS_TO_CLIENT: usize = 1024;
const PACKETS_TO_SERVER: usize = 256;

/// How one connection is doing, as seen from this end.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Stats {
    /// The peer's address. It can change, when a router gives the client another.
    pub address: SocketAddr,
    /// QUIC's smoothed round-trip time, which leaves out both games' frames.
    pub round_trip: Duration,
    /// The largest packet that fits in one datagram.
    pub packet_size: usize,
    /// The bytes of UDP payload that were sent.
    pub bytes_sent: u64,
    /// The bytes of UDP payload that were received.
    pub bytes_received: u64,
    /// Sent datagrams that the network lost.
    pub packets_lost: u64,
    /// Packets that were dropped here, because a queue was full or they had waited too long.
    pub packets_dropped: u64,
    /// Received packets that were refused for a fault that is not routine.
    pub packets_refused: u64,
}

impl Stats {
    pub(super) fn of(connection: &quinn::Connection) -> Self {
        let stats = connection.stats();
        Self {
            address: super::endpoint::peer_address(connection),
            round_trip: stats.path.rtt,
            packet_size: connection.max_datagram_size().unwrap_or(0),
            bytes_sent: stats.udp_tx.bytes,
            bytes_received: stats.udp_rx.bytes,
            packets_lost: stats.path.lost_packets,
            packets_dropped: 0,
            packets_refused: 0,
        }
    }
}

/// The network thread's latest news of an open connection.
#[derive(Clone, Copy)]
pub(super) struct Report {
    pub stats: Stats,
    /// The bytes per second that the path takes, if that is less than is wanted.
    pub limit: Option<u32>,
}

impl Report {
    /// Packets that a smaller datagram cannot hold go by stream.
    pub fn packet_size(&self) -> usize {
        self.stats.packet_size.max(MIN_PACKET_SIZE)
    }
}

pub(super) struct Shared {
    pub incoming: Queue,
    pub outgoing: Queue,
    pub has_outgoing: Notify,
    pub report: Mutex<Option<Report>>,
    /// Set after the last packet has been queued.
    pub ending: Mutex<Option<Ending>>,
}

impl Shared {
    pub fn send(&self, packet: &[u8]) {
        self.outgoing.push(packet);
        self.has_outgoing.notify_one();
    }
}

/// The network thread's end of a [`Link`].
pub(super) struct FarEnd {
    pub shared: Arc<Shared>,
    parting: oneshot::Receiver<Parting>,
}

impl FarEnd {
    /// Waits for the game to close or drop the link.
    pub async fn closed(&mut self) -> Parting {
        (&mut self.parting).await.unwrap_or(Parting::Dropped(Goodbye::Left(String::new())))
    }

    pub fn end(&self, ending: Ending) {
        *self.shared.ending.lock() = Some(ending);
    }
}

pub(super) struct Link {
    shared: Arc<Shared>,
    parting: Option<oneshot::Sender<Parting>>,
    refused: u64,
}

impl Link {
    pub fn to_client() -> (Self, FarEnd) {
        Self::new(PACKETS_TO_SERVER, PACKETS_TO_CLIENT)
    }

    pub fn to_server() -> (Self, FarEnd) {
        Self::new(PACKETS_TO_CLIENT, PACKETS_TO_SERVER)
    }

    fn new(incoming: usize, outgoing: usize) -> (Self, FarEnd) {
        let shared = Arc::new(Shared {
            incoming: Queue::new(incoming),
            outgoing: Queue::new(outgoing),
            has_outgoing: Notify::new(),
            report: Mutex::default(),
            ending: Mutex::default(),
        });
        let (sender, parting) = oneshot::channel();
        let far_end = FarEnd { shared: shared.clone(), parting };
        (Self { shared, parting: Some(sender), refused: 0 }, far_end)
    }

    pub fn send(&self, packet: &[u8]) {
        self.shared.send(packet);
    }

    /// Passes on the packets that have arrived, and returns how the connection ended if it has.
    pub fn receive(
        &mut self,
        mut receive: impl FnMut(&[u8]) -> Result<(), PacketError>,
    ) -> Option<Ending> {
        let ending = self.shared.ending.lock().clone();
        let mut pass_on = |packet: &[u8]| {
            if let Some(error) = receive(packet).err().filter(|error| !error.is_routine()) {
                self.refused += 1;
                // A peer must not be able to flood the log.
                if self.refused.is_power_of_two() {
                    tracing::warn!(count = self.refused, "refused a packet: {error}");
                }
            }
        };
        self.shared.incoming.drain().for_each(|packet| pass_on(&packet.bytes));
        if let Some(Ending::Told(Goodbye::Farewell(packet))) = &ending {
            pass_on(packet);
        }
        ending
    }

    /// Only the first call counts. The queues are then the network thread's alone.
    pub fn close(&mut self, parting: Parting) {
        if let Some(sender) = self.parting.take() {
            _ = sender.send(parting);
        }
    }

    pub fn is_closed(&self) -> bool {
        self.parting.is_none()
    }

    pub fn report(&self) -> Option<Report> {
        *self.shared.report.lock()
    }

    pub fn stats(&self) -> Option<Stats> {
        let packets_dropped = self.shared.incoming.dropped() + self.shared.outgoing.dropped();
        Some(Stats { packets_dropped, packets_refused: self.refused, ..self.report()?.stats })
    }
}
