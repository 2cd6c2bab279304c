//! Moves one open connection's packets, on the network thread of either side.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quinn::SendDatagramError;
use tokio::time::{sleep, timeout};

use super::leaving;
use super::leaving::{Parting, Recent};
use super::link::{FarEnd, Report, Shared, Stats};
use super::meter::Meter;
use super::protocol::{GOODBYE_WAIT, Goodbye, Session};
use super::queue::Packet;
use super::rate::Rate;
use crate::base::limits::MAX_PACKET_SIZE;

/// A packet that has waited this long is dropped. It counts as lost, so newer values go instead.
const MAX_WAIT: Duration = Duration::from_millis(200);
const REPORT_INTERVAL: Duration = Duration::from_millis(50);

/// Runs until either end closes the connection, or it fails.
pub(super) async fn carry(mut session: Session, meter: Meter, mut far_end: FarEnd) {
    let (connection, shared) = (session.connection.clone(), far_end.shared.clone());
    let recent = Mutex::new(Recent::default());
    // These stop only when the connection does, and `ended` then says why.
    let traffic = async {
        tokio::join!(
            report(&connection, &meter, &shared),
            receive_datagrams(&connection, &shared),
            receive_streams(&connection, &shared),
            async {
                loop {
                    send_waiting(&connection, &meter, &shared, &recent).await;
                    shared.has_outgoing.notified().await;
                }
            },
        )
    };
    let parting = async {
        let (goodbye, repeats) = match far_end.closed().await {
            Parting::Done(goodbye) => (goodbye, false),
            Parting::Dropped(goodbye) => (goodbye, true),
            Parting::Closing(client, now) => (leaving::close(client, now, &shared).await, false),
        };
        if repeats {
            let mut recent = std::mem::take(&mut *recent.lock());
            shared.outgoing.drain().for_each(|packet| recent.push(packet.queued, packet.bytes));
            _ = timeout(GOODBYE_WAIT, recent.repeat(&connection)).await;
        }
        goodbye
    };
    tokio::select! {
        biased;
        _ = traffic => {}
        ending = session.ended() => {
            far_end.end(ending);
            Goodbye::Left(String::new()).close(&connection);
        }
        goodbye = parting => {
            _ = timeout(MAX_WAIT, send_waiting(&connection, &meter, &shared, &recent)).await;
            session.leave(goodbye).await;
        }
    }
}

async fn report(connection: &quinn::Connection, meter: &Meter, shared: &Shared) {
    let mut rate = Rate::default();
    loop {
        if meter.start_probe(Instant::now()) {
            _ = connection.send_datagram(bytes::Bytes::new());
        }
        if let Some(reading) = meter.read(Instant::now()) {
            rate.adjust(&reading);
        }
        let report = Report { stats: Stats::of(connection), limit: rate.limit() };
        *shared.report.lock() = Some(report);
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
    recent: &Mutex<Recent>,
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
async fn send(connection: &quinn::Connection, packet: bytes::Bytes) -> Option<()> {
    match connection.send_datagram_wait(packet.clone()).await {
        Err(SendDatagramError::TooLarge) => {
            connection.open_uni().await.ok()?.write_chunk(packet).await.ok()
        }
        outcome => outcome.ok(),
    }
}
