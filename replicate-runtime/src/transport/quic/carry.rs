//! Moves one open connection's packets, on the network thread of either side.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use quinn::SendDatagramError;
use tokio::time::{sleep, timeout};

use super::link::{NetworkEnd, Shared, Stats};
use super::meter::Meter;
use super::queue::Packet;
use super::rate::RateController;
use super::session::{GOODBYE_WAIT, Session};
use crate::base::limits::MAX_PACKET_SIZE;
use crate::base::time::KEEP_ALIVE;
use crate::transport::join::{Close, ClosingClient, Goodbye};

/// A packet that has waited this long is dropped. The sender takes it for lost, and sends newer
/// values instead.
const MAX_WAIT: Duration = Duration::from_millis(200);
const REPORT_INTERVAL: Duration = Duration::from_millis(50);
/// How often a closing connection exchanges packets, once the game's loop no longer drives it.
pub(super) const CLOSING_FRAME: Duration = Duration::from_millis(20);
/// An unacknowledged fragment of a reliable call is resent within this time, so the packets of this
/// period hold every such fragment.
const RECENT: Duration = KEEP_ALIVE.saturating_add(Duration::from_millis(100));
const MAX_RECENT_PACKETS: usize = 128;

/// Runs until either end closes the connection, or it fails.
pub(super) async fn carry(mut session: Session, meter: Meter, mut network_end: NetworkEnd) {
    let (connection, shared) = (session.connection().clone(), network_end.shared());
    let recent = Mutex::new(RecentPackets::default());
    // These loops stop only when the connection does, and `Session::ended` then says why.
    let traffic = async {
        tokio::join!(
            report(&connection, &meter, &shared),
            receive_datagrams(&connection, &shared),
            receive_streams(&connection, &shared),
            async {
                loop {
                    send_waiting(&connection, &meter, &shared, &recent).await;
                    shared.wait_for_outgoing().await;
                }
            },
        )
    };
    let closing = async {
        match network_end.closed().await {
            Close::Now(goodbye) => goodbye,
            Close::AfterClient(client) => run_closing_client(client, &shared).await,
            Close::AfterRepeat(goodbye) => {
                let mut recent = std::mem::take(&mut *recent.lock());
                shared.outgoing.drain().for_each(|packet| recent.push(packet.queued, packet.bytes));
                _ = timeout(GOODBYE_WAIT, recent.repeat(&connection)).await;
                goodbye
            }
        }
    };
    tokio::select! {
        biased;
        _ = traffic => {}
        ending = session.ended() => {
            network_end.end(ending);
            session.close(&Goodbye::LEFT);
        }
        goodbye = closing => {
            _ = timeout(MAX_WAIT, send_waiting(&connection, &meter, &shared, &recent)).await;
            session.leave(goodbye).await;
        }
    }
}

async fn report(connection: &quinn::Connection, meter: &Meter, shared: &Shared) {
    let mut rate = RateController::default();
    loop {
        if meter.start_probe(Instant::now()) {
            _ = connection.send_datagram(Bytes::new());
        }
        if let Some(reading) = meter.read(Instant::now()) {
            rate.adjust(&reading);
        }
        shared.report(Stats::of(connection), rate.limit());
        sleep(REPORT_INTERVAL).await;
    }
}

async fn receive_datagrams(connection: &quinn::Connection, shared: &Shared) {
    while let Ok(packet) = connection.read_datagram().await {
        if !packet.is_empty() {
            shared.incoming.push(&packet);
        }
    }
}

async fn receive_streams(connection: &quinn::Connection, shared: &Shared) {
    while let Ok(mut stream) = connection.accept_uni().await {
        match stream.read_to_end(MAX_PACKET_SIZE).await {
            Ok(packet) => shared.incoming.push(&packet),
            Err(_) => shared.incoming.count_drop(),
        }
    }
}

async fn send_waiting(
    connection: &quinn::Connection,
    meter: &Meter,
    shared: &Shared,
    recent: &Mutex<RecentPackets>,
) {
    while let Some(Packet { bytes, queued }) = shared.outgoing.pop() {
        recent.lock().push(queued, bytes.clone());
        let now = Instant::now();
        meter.offer(bytes.len(), now - queued);
        if now - queued > MAX_WAIT || meter.is_down(now) || send(connection, bytes).await.is_none()
        {
            shared.outgoing.count_drop();
        }
    }
}

/// A packet can be too large for a datagram: the path may have narrowed since it was made, or be
/// narrower in this direction. It then gets a stream of its own.
async fn send(connection: &quinn::Connection, packet: Bytes) -> Option<()> {
    match connection.send_datagram_wait(packet.clone()).await {
        Err(SendDatagramError::TooLarge) => {
            connection.open_uni().await.ok()?.write_chunk(packet).await.ok()
        }
        outcome => outcome.ok(),
    }
}

/// Runs a client until it has closed. Its packets still pass through the link's queues.
async fn run_closing_client(mut client: ClosingClient, shared: &Shared) -> Goodbye {
    let began = Instant::now();
    loop {
        let arrived = shared.incoming.drain().map(|packet| packet.bytes);
        if let Some(goodbye) = client.step(began.elapsed(), arrived, |packet| shared.send(packet)) {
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
    async fn repeat(self, connection: &quinn::Connection) -> Option<()> {
        let mut streams = Vec::new();
        for (_, packet) in self.0 {
            let mut stream = connection.open_uni().await.ok()?;
            stream.write_chunk(packet).await.ok()?;
            stream.finish().ok()?;
            streams.push(stream);
        }
        for stream in streams {
            stream.stopped().await.ok()?;
        }
        Some(())
    }
}
