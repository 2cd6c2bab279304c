//! Moves one open connection's packets, on the network thread of either side.

use std::collections::VecDeque;
use std::future::{pending, poll_fn, ready};
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::link::{NetworkEnd, Shared, Stats};
use super::meter::Meter;
use super::path::Path;
use super::queue::Packet;
use super::rate::RateController;
use super::session::Session;
use crate::base::limits::MAX_PACKET_SIZE;
use crate::base::time::KEEP_ALIVE;
use crate::transport::join::{
    CLOSING_FRAME, Close, ClosingClient, GOODBYE_WAIT, Goodbye, MAX_WAIT,
};

const REPORT_INTERVAL: Duration = Duration::from_millis(50);
/// An unacknowledged fragment of a reliable call is resent within this time, so the packets of this
/// period hold every such fragment.
const RECENT: Duration = KEEP_ALIVE.saturating_add(Duration::from_millis(100));
const MAX_RECENT_PACKETS: usize = 128;

/// Runs until either end closes the connection, or it fails.
pub(super) async fn carry(mut session: Session, meter: Meter, mut network_end: NetworkEnd) {
    let (path, shared) = (session.path.clone(), network_end.shared.clone());
    let carrier = Arc::new(Carrier { path, meter, shared, recent: Mutex::default() });
    // Each busy loop is a task of its own, so that a packet wakes nothing else.
    let mut loops = JoinSet::new();
    loops.spawn(carrier.clone().report());
    loops.spawn(carrier.clone().receive_datagrams());
    loops.spawn(carrier.clone().send_packets());
    let closing = async { carrier.prepare_goodbye(network_end.closed().await).await };
    let outcome = tokio::select! {
        biased;
        () = carrier.receive_streams() => Err(session.ended().await),
        ending = session.ended() => Err(ending),
        goodbye = closing => Ok(goodbye),
    };
    drop(loops);
    match outcome {
        Ok(goodbye) => {
            let send_waiting = async {
                for packet in carrier.shared.outgoing.drain() {
                    carrier.send_packet(packet).await;
                }
            };
            _ = timeout(MAX_WAIT, send_waiting).await;
            session.leave(goodbye).await;
        }
        Err(ending) => {
            // The game must get the datagrams that have come before it learns of the end.
            tokio::select! {
                biased;
                () = carrier.clone().receive_datagrams() => {}
                () = ready(()) => {}
            }
            network_end.end(ending);
            session.path.close(&Goodbye::LEFT);
        }
    }
}

/// What the tasks of one connection share.
struct Carrier {
    path: Path,
    meter: Meter,
    shared: Arc<Shared>,
    recent: Mutex<RecentPackets>,
}

impl Carrier {
    async fn report(self: Arc<Self>) {
        let mut rate = RateController::default();
        loop {
            let now = Instant::now();
            if self.meter.start_probe(now) {
                self.path.probe();
            }
            if let Some(reading) = self.meter.read(now) {
                rate.adjust(&reading);
            }
            *self.shared.report.lock() = Some((Stats::of(&self.path), rate.limit()));
            sleep(REPORT_INTERVAL).await;
        }
    }

    async fn receive_datagrams(self: Arc<Self>) {
        while let Ok(datagram) = self.path.connection.read_datagram().await {
            self.path.packet_in(&datagram).map(|packet| self.shared.incoming.push(packet));
        }
    }

    async fn receive_streams(&self) {
        if self.path.is_web {
            // A page sends no packet on a stream. Its browser's own streams are left unread, and open.
            return pending().await;
        }
        while let Ok(mut stream) = self.path.connection.accept_uni().await {
            match stream.read_to_end(MAX_PACKET_SIZE).await {
                Ok(packet) => _ = self.shared.incoming.push(&packet),
                Err(_) => self.shared.incoming.count_drop(),
            }
        }
    }

    async fn send_packets(self: Arc<Self>) {
        loop {
            self.send_packet(poll_fn(|context| self.shared.outgoing.poll_pop(context)).await).await;
        }
    }

    async fn send_packet(&self, Packet { bytes, queued }: Packet) {
        self.recent.lock().push(queued, bytes.clone());
        let now = Instant::now();
        self.meter.offer(bytes.len(), now - queued);
        let is_hopeless = now - queued > MAX_WAIT || self.meter.is_down(now);
        if is_hopeless || self.path.send(bytes).await.is_none() {
            self.shared.outgoing.count_drop();
        }
    }

    /// Delivers what the peer must have before it is told goodbye.
    async fn prepare_goodbye(&self, close: Close) -> Goodbye {
        match close {
            Close::Now(goodbye) => goodbye,
            Close::AfterClient(client) => run_closing_client(client, &self.shared).await,
            Close::AfterRepeat(goodbye) => {
                let mut recent = std::mem::take(&mut *self.recent.lock());
                for Packet { bytes, queued } in self.shared.outgoing.drain() {
                    recent.push(queued, bytes);
                }
                _ = timeout(GOODBYE_WAIT, recent.repeat(&self.path)).await;
                goodbye
            }
        }
    }
}

/// Runs a client until it has closed. Its packets still pass through the link's queues.
async fn run_closing_client(mut client: ClosingClient, shared: &Shared) -> Goodbye {
    let began = Instant::now();
    loop {
        let arrived = shared.incoming.drain().map(|packet| packet.bytes);
        let send = |packet: &[u8]| shared.outgoing.push(packet).into_iter().for_each(Waker::wake);
        if let Some(goodbye) = client.step(began.elapsed(), arrived, send) {
            return goodbye;
        }
        sleep(CLOSING_FRAME).await;
    }
}

/// The latest packets for a peer. They hold the reliable calls that may not have arrived.
#[derive(Default)]
struct RecentPackets(VecDeque<(Instant, Bytes)>);

impl RecentPackets {
    fn push(&mut self, queued: Instant, packet: Bytes) {
        while self.0.len() >= MAX_RECENT_PACKETS
            || self.0.front().is_some_and(|oldest| queued - oldest.0 > RECENT)
        {
            self.0.pop_front();
        }
        self.0.push_back((queued, packet));
    }

    /// Sends the packets again on streams, and waits until they have arrived. The peer refuses the
    /// duplicates.
    async fn repeat(self, path: &Path) -> Option<()> {
        let mut streams = Vec::new();
        for (_, packet) in self.0 {
            streams.push(path.send_on_stream(packet).await?);
        }
        for stream in streams {
            stream.stopped().await.ok()?;
        }
        Some(())
    }
}
