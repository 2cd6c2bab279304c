//! Joins the game's thread to the network thread, for one connection on either side.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::path::Path;
use super::queue::Queue;
use super::thread::Handover;
use crate::base::error::PacketError;
use crate::base::limits::MIN_PACKET_SIZE;
use crate::transport::join::{
    Close, Ending, Goodbye, Link, PACKETS_TO_CLIENT, PACKETS_TO_SERVER, PathLimits, deliver_all,
};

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
    pub(super) fn of(path: &Path) -> Self {
        let stats = path.connection.stats();
        Self {
            address: super::endpoint::peer_address(&path.connection),
            round_trip: stats.path.rtt,
            packet_size: path.packet_size(),
            bytes_sent: stats.udp_tx.bytes,
            bytes_received: stats.udp_rx.bytes,
            packets_lost: stats.path.lost_packets,
            packets_dropped: 0,
            packets_refused: 0,
        }
    }
}

/// What the two threads share.
pub(super) struct Shared {
    pub incoming: Queue,
    pub outgoing: Queue,
    /// The path's latest statistics, and its limit in bytes per second if it needs one.
    pub report: Mutex<Option<(Stats, Option<u32>)>>,
    /// Set after the last incoming packet has been queued.
    ending: Mutex<Option<Ending>>,
}

/// The network thread's end of a link.
pub(super) struct NetworkEnd {
    pub shared: Arc<Shared>,
    close: oneshot::Receiver<Close>,
}

impl NetworkEnd {
    /// Waits for the game to close or drop its end.
    pub async fn closed(&mut self) -> Close {
        (&mut self.close).await.unwrap_or(Close::AfterRepeat(Goodbye::LEFT))
    }

    /// Tells the game's thread how the connection ended.
    pub fn end(&self, ending: Ending) {
        *self.shared.ending.lock() = Some(ending);
    }
}

/// The game thread's end of a link.
pub(super) struct GameEnd {
    shared: Arc<Shared>,
    handover: Arc<Handover>,
    close: Option<oneshot::Sender<Close>>,
    packets_refused: u64,
}

impl GameEnd {
    /// A link to a client that is being accepted, and whose path has these statistics.
    pub fn to_client(stats: Stats, handover: Arc<Handover>) -> (Self, NetworkEnd) {
        let (game_end, network_end) = Self::new(PACKETS_TO_SERVER, PACKETS_TO_CLIENT, handover);
        *game_end.shared.report.lock() = Some((stats, None));
        (game_end, network_end)
    }

    pub fn to_server(handover: Arc<Handover>) -> (Self, NetworkEnd) {
        Self::new(PACKETS_TO_CLIENT, PACKETS_TO_SERVER, handover)
    }

    fn new(incoming: usize, outgoing: usize, handover: Arc<Handover>) -> (Self, NetworkEnd) {
        let shared = Arc::new(Shared {
            incoming: Queue::new(incoming),
            outgoing: Queue::new(outgoing),
            report: Mutex::default(),
            ending: Mutex::default(),
        });
        let (sender, close) = oneshot::channel();
        let network_end = NetworkEnd { shared: shared.clone(), close };
        (Self { shared, handover, close: Some(sender), packets_refused: 0 }, network_end)
    }

    pub fn stats(&self) -> Option<Stats> {
        let (stats, _) = (*self.shared.report.lock())?;
        let packets_dropped = self.shared.incoming.dropped() + self.shared.outgoing.dropped();
        Some(Stats { packets_dropped, packets_refused: self.packets_refused, ..stats })
    }
}

impl Link for GameEnd {
    /// The packet waits for the next handover.
    fn send(&mut self, packet: &[u8]) {
        if let Some(task) = self.shared.outgoing.push(packet) {
            self.handover.add(task);
        }
    }

    fn receive(&mut self, deliver: impl FnMut(&[u8]) -> Result<(), PacketError>) -> Option<Ending> {
        // The ending is read first, so that every packet from before it is in the queue.
        let ending = self.shared.ending.lock().clone();
        let arrived = self.shared.incoming.drain().map(|packet| packet.bytes);
        deliver_all(arrived, ending.as_ref(), &mut self.packets_refused, deliver);
        ending
    }

    fn limits(&self) -> Option<PathLimits> {
        let (stats, bytes_per_second) = (*self.shared.report.lock())?;
        // If datagrams are smaller than the smallest packet, packets travel on streams.
        Some(PathLimits { packet_size: stats.packet_size.max(MIN_PACKET_SIZE), bytes_per_second })
    }

    /// From here on, the queues are the network thread's alone.
    fn close(&mut self, close: Close) {
        if let Some(sender) = self.close.take() {
            _ = sender.send(close);
        }
    }

    fn is_closed(&self) -> bool {
        self.close.is_none()
    }
}
