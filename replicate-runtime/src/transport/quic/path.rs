//! How packets travel on a QUIC connection: as they are, or in WebTransport's framing for a browser.

use bytes::Bytes;
use quinn::{Connection, ConnectionError, SendDatagramError, SendStream};

use crate::base::error::DisconnectReason;
use crate::transport::join::{Ending, Error, Goodbye};

/// In front of a browser's datagram is the number of its session, and its only session is 0.
const WEB_DATAGRAM: &[u8] = &[0];
/// In front of a stream that goes one way is also WebTransport's stream type.
const WEB_STREAM: &[u8] = &[0x40, 0x54, 0];
/// HTTP/3's code for a close that is no error.
const WEB_NO_ERROR: u32 = 0x100;

#[derive(Clone)]
pub(super) struct Path {
    pub connection: Connection,
    pub is_web: bool,
}

impl Path {
    pub fn native(connection: Connection) -> Self {
        Self { connection, is_web: false }
    }

    fn prefix(&self, of_web: &'static [u8]) -> &'static [u8] {
        if self.is_web { of_web } else { &[] }
    }

    fn datagram(&self, packet: Bytes) -> Bytes {
        if self.is_web { [WEB_DATAGRAM, &packet].concat().into() } else { packet }
    }

    /// The largest packet that fits in one datagram.
    pub fn packet_size(&self) -> usize {
        let size = self.connection.max_datagram_size().unwrap_or(0);
        size.saturating_sub(self.prefix(WEB_DATAGRAM).len())
    }

    /// Sends an empty packet, which the peer's QUIC acknowledges and its game never sees.
    pub fn probe(&self) {
        _ = self.connection.send_datagram(self.datagram(Bytes::new()));
    }

    /// A packet can be too large for a datagram: the path may have narrowed since it was made, or be
    /// narrower in this direction. It then gets a stream of its own.
    pub async fn send(&self, packet: Bytes) -> Option<()> {
        match self.connection.send_datagram_wait(self.datagram(packet.clone())).await {
            Err(SendDatagramError::TooLarge) => self.send_on_stream(packet).await.map(drop),
            outcome => outcome.ok(),
        }
    }

    pub async fn send_on_stream(&self, packet: Bytes) -> Option<SendStream> {
        let mut stream = self.connection.open_uni().await.ok()?;
        stream.write_all_chunks(&mut [self.prefix(WEB_STREAM).into(), packet]).await.ok()?;
        stream.finish().ok().map(|()| stream)
    }

    /// The packet in a datagram that has arrived, unless that is a probe.
    pub fn packet_in<'a>(&self, datagram: &'a [u8]) -> Option<&'a [u8]> {
        datagram.strip_prefix(self.prefix(WEB_DATAGRAM)).filter(|packet| !packet.is_empty())
    }

    /// Closes the QUIC connection at once. A browser would not show its page a reason.
    pub fn close(&self, goodbye: &Goodbye) {
        match goodbye.to_parts() {
            _ if self.is_web => self.connection.close(WEB_NO_ERROR.into(), &[]),
            (code, payload) => self.connection.close(code.into(), payload),
        }
    }

    /// What a stream's `error` means. If the connection has closed, its reason says more.
    pub fn ending_for(&self, error: Error) -> Ending {
        match self.connection.close_reason() {
            // A page that is reloaded or frozen says no goodbye, and its player may well return.
            None | Some(ConnectionError::ApplicationClosed(_)) if self.is_web => {
                let reason = DisconnectReason::TransportFailed("the page has closed".to_owned());
                Error::Disconnected(reason).into()
            }
            reason => reason.map_or(error.into(), Ending::from),
        }
    }
}
