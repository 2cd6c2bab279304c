//! What the two ends say on the stream that the client opens. Packets travel beside it,
//! and an empty datagram is a probe.
//!
//! The client sends a 16-bit length and its token. The server answers with a zero byte to accept,
//! or with a goodbye. Later, either end can send a goodbye: a code, a payload and the end of the
//! stream. It is repeated in QUIC's own close, which alone is not resent when it is lost.

use std::time::Duration;

use quinn::{ConnectionError, RecvStream, SendStream};
use tokio::time::timeout;

use super::error::Error;
use crate::base::error::DisconnectReason;

/// Raise the number with any change to this module.
pub(super) const ALPN: &[u8] = b"replicate/2";
pub(super) const MAX_TOKEN_BYTES: usize = 8192;
/// How long an end waits for its goodbye to be heard.
pub(super) const GOODBYE_WAIT: Duration = Duration::from_secs(2);
const MAX_GOODBYE_BYTES: usize = 1024;
const ACCEPTED: u8 = 0;

/// Why one end is closing.
#[derive(Clone, Debug)]
pub(super) enum Goodbye {
    /// Its game has left, or dropped the listener or connection.
    Left(String),
    /// Its server or client has closed the connection, and this packet says why.
    Farewell(Vec<u8>),
    Rejected(String),
    Full,
}

impl Goodbye {
    fn encode(&self) -> (u8, &[u8]) {
        fn cut(text: &str) -> &[u8] {
            &text.as_bytes()[..text.floor_char_boundary(DisconnectReason::MAX_MESSAGE_LEN)]
        }
        match self {
            Self::Left(message) => (1, cut(message)),
            Self::Farewell(packet) => (2, packet),
            Self::Rejected(message) => (3, cut(message)),
            Self::Full => (4, &[]),
        }
    }

    fn decode(code: u64, payload: &[u8]) -> Self {
        let text = || String::from_utf8_lossy(payload).into_owned();
        match code {
            2 => Self::Farewell(payload.to_vec()),
            3 => Self::Rejected(text()),
            4 => Self::Full,
            _ => Self::Left(text()),
        }
    }

    pub fn close(&self, connection: &quinn::Connection) {
        let (code, payload) = self.encode();
        connection.close(code.into(), payload);
    }
}

/// How a connection ended, other than by this end's choice.
#[derive(Clone, Debug)]
pub(super) enum Ending {
    Told(Goodbye),
    Failed(Error),
}

impl From<ConnectionError> for Ending {
    fn from(error: ConnectionError) -> Self {
        Self::Failed(match error {
            ConnectionError::ApplicationClosed(close) => {
                return Self::Told(Goodbye::decode(close.error_code.into(), &close.reason));
            }
            ConnectionError::ConnectionClosed(close)
                if close.error_code == quinn::TransportErrorCode::CONNECTION_REFUSED =>
            {
                Error::ServerFull
            }
            ConnectionError::TimedOut => Error::Disconnected(DisconnectReason::TimedOut),
            error => Error::protocol(error),
        })
    }
}

impl From<Error> for Ending {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// A connection and its stream.
pub(super) struct Session {
    pub connection: quinn::Connection,
    outgoing: SendStream,
    incoming: RecvStream,
    /// As much of the peer's goodbye as has arrived.
    goodbye: Vec<u8>,
}

impl Session {
    /// The client's side: sends the token, and waits to be accepted.
    pub async fn ask(connection: quinn::Connection, token: &[u8]) -> Result<Self, Ending> {
        let (outgoing, incoming) = connection.open_bi().await?;
        let mut session = Self { connection, outgoing, incoming, goodbye: Vec::new() };
        session.write(&[&(token.len() as u16).to_le_bytes(), token].concat()).await?;
        let answer = session.read(1).await?;
        if answer == [ACCEPTED] {
            return Ok(session);
        }
        session.goodbye = answer;
        Err(session.ended().await)
    }

    /// The server's side: waits for the token.
    pub async fn hear(connection: quinn::Connection) -> Result<(Self, Vec<u8>), Ending> {
        let (outgoing, incoming) = connection.accept_bi().await?;
        let mut session = Self { connection, outgoing, incoming, goodbye: Vec::new() };
        let length = session.read(2).await?;
        let length = u16::from_le_bytes([length[0], length[1]]).into();
        if length > MAX_TOKEN_BYTES {
            return Err(Error::protocol("the token is too long").into());
        }
        let token = session.read(length).await?;
        Ok((session, token))
    }

    pub async fn accept(&mut self) -> Result<(), Ending> {
        self.write(&[ACCEPTED]).await
    }

    /// Waits for the peer's goodbye or the connection's end. It can be cancelled and called again.
    pub async fn ended(&mut self) -> Ending {
        while self.goodbye.len() <= MAX_GOODBYE_BYTES {
            match self.incoming.read_chunk(MAX_GOODBYE_BYTES, true).await {
                Ok(Some(chunk)) => self.goodbye.extend_from_slice(&chunk.bytes),
                Ok(None) => break,
                Err(error) => return self.explain(error),
            }
        }
        let (&code, payload) = self.goodbye.split_first().unwrap_or((&0, &[]));
        Ending::Told(Goodbye::decode(code.into(), payload))
    }

    /// Says goodbye, and waits for the peer to close.
    pub async fn leave(mut self, goodbye: Goodbye) {
        let (code, payload) = goodbye.encode();
        let tell = async {
            if self.write(&[&[code], payload].concat()).await.is_ok() {
                _ = self.outgoing.finish();
                self.ended().await;
            }
        };
        _ = timeout(GOODBYE_WAIT, tell).await;
        goodbye.close(&self.connection);
    }

    async fn read(&mut self, length: usize) -> Result<Vec<u8>, Ending> {
        let mut bytes = vec![0; length];
        self.incoming.read_exact(&mut bytes).await.map_err(|error| self.explain(error))?;
        Ok(bytes)
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), Ending> {
        self.outgoing.write_all(bytes).await.map_err(|error| self.explain(error))
    }

    fn explain(&self, error: impl ToString) -> Ending {
        self.connection.close_reason().map_or_else(|| Error::protocol(error).into(), Ending::from)
    }
}
