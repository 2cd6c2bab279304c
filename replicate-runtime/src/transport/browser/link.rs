//! Joins the game's frames to a session in the browser's event loop.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use wasm_bindgen_futures::spawn_local;

use super::bindings::{Duplex, WebTransport, Writer};
use super::session;
use crate::base::error::PacketError;
use crate::base::limits::MIN_PACKET_SIZE;
use crate::transport::join::{
    Close, Ending, Goodbye, Link, PACKETS_TO_CLIENT, PathLimits, deliver_all,
};

/// How a page's connection is doing. A browser does not tell the server's address, or what it has lost.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// The round trip of the client's [clock](crate::Client::server_clock), or zero before it has one.
    pub round_trip: Duration,
    /// The largest packet that fits in one datagram.
    pub packet_size: usize,
    /// The bytes of the packets that were sent, without QUIC's own.
    pub bytes_sent: u64,
    /// The bytes of the packets that were received, without QUIC's own.
    pub bytes_received: u64,
    /// Packets that were dropped here, because a queue was full.
    pub packets_dropped: u64,
    /// Received packets that were refused for a fault that is not routine.
    pub packets_refused: u64,
}

/// What a link and its session's tasks share. Nothing borrows it across an `await`.
#[derive(Default)]
pub(super) struct State {
    pub transport: Option<WebTransport>,
    /// The page's side of the join stream.
    pub stream: Option<Writer>,
    /// Set once the server has accepted the client.
    pub datagrams: Option<(Duplex, Writer)>,
    pub incoming: VecDeque<Vec<u8>>,
    pub ending: Option<Ending>,
    stats: Stats,
}

pub(super) type Shared = Rc<RefCell<State>>;

impl State {
    /// A full queue drops its oldest packet, as happens while the tab is hidden.
    pub fn push(&mut self, packet: Vec<u8>) {
        self.stats.bytes_received += packet.len() as u64;
        if self.incoming.len() == PACKETS_TO_CLIENT {
            self.incoming.pop_front();
            self.stats.packets_dropped += 1;
        }
        // An empty one is a probe.
        self.incoming.extend((!packet.is_empty()).then_some(packet));
    }

    pub fn send(&mut self, packet: &[u8]) {
        match &self.datagrams {
            Some((_, writer)) if writer.room().is_some_and(|room| room > 0.0) => {
                self.stats.bytes_sent += packet.len() as u64;
                writer.send(packet);
            }
            _ => self.stats.packets_dropped += 1,
        }
    }

    /// Closes the session. Only the first ending counts.
    pub fn end(&mut self, ending: Ending) {
        self.ending.get_or_insert(ending);
        self.transport.take().map(|transport| transport.close());
    }
}

#[derive(Default)]
pub(super) struct PageLink {
    pub shared: Shared,
    is_closed: bool,
    packets_refused: u64,
}

impl PageLink {
    pub fn stats(&self) -> Option<Stats> {
        let (packet_size, packets_refused) = (self.limits()?.packet_size, self.packets_refused);
        Some(Stats { packet_size, packets_refused, ..self.shared.borrow().stats })
    }
}

impl Link for PageLink {
    fn send(&mut self, packet: &[u8]) {
        self.shared.borrow_mut().send(packet);
    }

    fn receive(&mut self, deliver: impl FnMut(&[u8]) -> Result<(), PacketError>) -> Option<Ending> {
        let State { incoming, ending, .. } = &mut *self.shared.borrow_mut();
        deliver_all(incoming.drain(..), ending.as_ref(), &mut self.packets_refused, deliver);
        ending.clone()
    }

    fn limits(&self) -> Option<PathLimits> {
        let packet_size = self.shared.borrow().datagrams.as_ref()?.0.max_datagram_size();
        // Every path of QUIC carries this much, whatever more a browser claims.
        let packet_size = packet_size.clamp(MIN_PACKET_SIZE, 1100);
        Some(PathLimits { packet_size, bytes_per_second: None })
    }

    fn close(&mut self, close: Close) {
        if !std::mem::replace(&mut self.is_closed, true) {
            spawn_local(session::leave(self.shared.clone(), close));
        }
    }

    fn is_closed(&self) -> bool {
        self.is_closed
    }
}

impl Drop for PageLink {
    fn drop(&mut self) {
        self.close(Close::AfterRepeat(Goodbye::LEFT));
    }
}
