//! A client that has disconnected, while the server gets its reliable calls and last writes.

use std::time::Duration;

use super::link::Link;
use crate::base::error::{DisconnectReason, PacketError};
use crate::base::time::{CLOSE_TIME, Pause};
use crate::client::rpc::{Mail, finish_packet};
use crate::protocol::wire::{BitWriter, ControlMessage, Owed};

pub(crate) struct Closing {
    link: Box<Link>,
    /// When it first had a chance to send.
    since: Option<Duration>,
}

impl Closing {
    pub fn new(link: Box<Link>) -> Self {
        Self { link, since: None }
    }

    pub fn excuse(&mut self, pause: Pause) {
        self.since.iter_mut().for_each(|since| pause.exclude_from(since));
    }

    /// Whether the server has taken every message, or the time for that is up.
    pub fn is_over(&mut self, now: Duration, mail: &Mail) -> bool {
        mail.channel.queued(true) == 0
            || now.saturating_sub(*self.since.get_or_insert(now)) >= CLOSE_TIME
    }

    pub fn receive(
        &mut self,
        now: Duration,
        packet: &[u8],
        mail: &mut Mail,
    ) -> Result<(), PacketError> {
        self.link.receive_receipts(now, packet, &mut mail.channel)
    }

    /// The notice goes last and counts the messages, so that the server can close as soon as it has
    /// them all.
    pub fn send(
        &mut self,
        now: Duration,
        nonce: u64,
        mail: &mut Mail,
        packet: &mut BitWriter,
        send: &mut dyn FnMut(&[u8]),
    ) {
        packet.clear();
        self.link.write_ack(packet);
        mail.pack(now, self.link.welcome.session, packet, send);
        send(finish_packet(packet));
        let owed = Owed { messages: mail.channel.pushed(), chunks: 0 };
        send(
            ControlMessage::Closing { reason: DisconnectReason::ClosedByClient, owed }
                .write(nonce, packet),
        );
    }
}
