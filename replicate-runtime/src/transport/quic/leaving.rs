//! What the network thread does for a game that has gone, before it says goodbye.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::time::sleep;

use super::link::Shared;
use super::protocol::Goodbye;
use crate::base::time::KEEP_ALIVE;
use crate::client::Client;
use crate::protocol::wire::Control;

/// How often the packets of a connection that is closing are exchanged without the game's loop.
pub(super) const CLOSING_FRAME: Duration = Duration::from_millis(20);
/// A piece of a reliable call that has not arrived is resent within this time.
const RECENT: Duration = KEEP_ALIVE.saturating_add(Duration::from_millis(100));
const MAX_RECENT_PACKETS: usize = 128;

/// How the game leaves a connection.
pub(super) enum Parting {
    /// Nothing is owed to the peer, or nothing can be delivered.
    Done(Goodbye),
    /// The game has not told its server or client, so what was lost will not be resent.
    Dropped(Goodbye),
    /// A client that is closing, with the time on its clock.
    Closing(Box<Client>, Duration),
}

/// Runs a client until it has closed. Its packets go through the link's queues as before.
pub(super) async fn close(mut client: Box<Client>, start: Duration, shared: &Shared) -> Goodbye {
    let (began, mut farewell) = (Instant::now(), None);
    loop {
        let now = start.saturating_add(began.elapsed());
        shared.incoming.drain().for_each(|packet| _ = client.receive(now, &packet.bytes));
        client.send(now, |packet| match Control::is_close(packet) {
            true => farewell = Some(packet.to_vec()),
            false => shared.send(packet),
        });
        if farewell.is_some() || !client.is_closing() {
            return farewell.map_or(Goodbye::Left(String::new()), Goodbye::Farewell);
        }
        sleep(CLOSING_FRAME).await;
    }
}

/// The last packets for a peer. Among them are the reliable calls that may not have arrived.
#[derive(Default)]
pub(super) struct Recent(VecDeque<(Instant, Bytes)>);

impl Recent {
    pub fn push(&mut self, queued: Instant, packet: Bytes) {
        while self.0.len() >= MAX_RECENT_PACKETS
            || self.0.front().is_some_and(|oldest| queued - oldest.0 > RECENT)
        {
            self.0.pop_front();
        }
        self.0.push_back((queued, packet));
    }

    /// Sends them again, reliably, and waits until they have arrived. The peer refuses those that
    /// it has had.
    pub async fn repeat(self, connection: &quinn::Connection) -> Option<()> {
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
