//! Speaks the join protocol on a QUIC connection's one bidirectional stream.
//!
//! Packets travel beside the stream, and an empty datagram is a probe. A goodbye is sent twice: on
//! the stream, where it is resent if lost, and in QUIC's own close, which is not.

use std::time::Duration;

use quinn::{ConnectionError, RecvStream, SendStream};
use tokio::time::timeout;

use crate::base::error::DisconnectReason;
use crate::transport::join::{ACCEPTED, Ending, Error, Goodbye, Request, StreamReader};

/// Raise the number with any change to this module, or to the bytes of the join protocol.
pub(super) const ALPN: &[u8] = b"replicate/2";
/// How long an end waits for its goodbye to be heard.
pub(super) const GOODBYE_WAIT: Duration = Duration::from_secs(2);
const READ_BYTES: usize = 1024;

impl From<ConnectionError> for Ending {
    fn from(error: ConnectionError) -> Self {
        Self::Failed(match error {
            ConnectionError::ApplicationClosed(close) => {
                return Self::Goodbye(Goodbye::from_parts(close.error_code.into(), &close.reason));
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

/// A QUIC connection and its join stream.
pub(super) struct Session {
    pub connection: quinn::Connection,
    outgoing: SendStream,
    incoming: RecvStream,
    reader: StreamReader,
}

impl Session {
    /// The client's side: sends the request, and waits to be accepted.
    pub async fn request(connection: quinn::Connection, request: &Request) -> Result<Self, Ending> {
        let (outgoing, incoming) = connection.open_bi().await?;
        let mut session = Self { connection, outgoing, incoming, reader: StreamReader::default() };
        session.write(&request.encode()).await?;
        session.read(StreamReader::poll_answer).await?;
        Ok(session)
    }

    /// The server's side: waits for the request.
    pub async fn read_request(connection: quinn::Connection) -> Result<(Self, Request), Ending> {
        let (outgoing, incoming) = connection.accept_bi().await?;
        let mut session = Self { connection, outgoing, incoming, reader: StreamReader::default() };
        let request = session.read(StreamReader::poll_request).await?;
        Ok((session, request))
    }

    pub async fn accept(&mut self) -> Result<(), Ending> {
        self.write(&[ACCEPTED]).await
    }

    /// Waits for the peer's goodbye or the connection's end. It can be cancelled and called again.
    pub async fn ended(&mut self) -> Ending {
        let goodbye = self.read(|reader| reader.poll_goodbye().map(Ok)).await;
        goodbye.map_or_else(|ending| ending, Ending::Goodbye)
    }

    /// Says goodbye, and waits for the peer to close.
    pub async fn leave(mut self, goodbye: Goodbye) {
        let tell = async {
            if self.write(&goodbye.encode()).await.is_ok() {
                _ = self.outgoing.finish();
                self.ended().await;
            }
        };
        _ = timeout(GOODBYE_WAIT, tell).await;
        self.close(&goodbye);
    }

    /// Closes the QUIC connection at once.
    pub fn close(&self, goodbye: &Goodbye) {
        let (code, payload) = goodbye.to_parts();
        self.connection.close(code.into(), payload);
    }

    /// Feeds the reader until `poll` has a result.
    async fn read<T>(
        &mut self,
        poll: fn(&mut StreamReader) -> Option<Result<T, Ending>>,
    ) -> Result<T, Ending> {
        loop {
            match poll(&mut self.reader) {
                Some(Err(Ending::Failed(error))) => return Err(self.ending_for(error)),
                Some(outcome) => return outcome,
                None => {}
            }
            match self.incoming.read_chunk(READ_BYTES, true).await {
                Ok(Some(chunk)) => self.reader.push(&chunk.bytes),
                Ok(None) => self.reader.end(),
                Err(error) => return Err(self.ending_for(Error::protocol(error))),
            }
        }
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), Ending> {
        let outcome = self.outgoing.write_all(bytes).await;
        outcome.map_err(|error| self.ending_for(Error::protocol(error)))
    }

    /// If the connection has closed, its reason says more than the stream's error.
    fn ending_for(&self, error: Error) -> Ending {
        self.connection.close_reason().map_or(Ending::Failed(error), Ending::from)
    }
}
