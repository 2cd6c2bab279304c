//! Speaks the join protocol on a QUIC connection's one bidirectional stream.
//!
//! Packets travel beside the stream, and an empty datagram is a probe. A goodbye is sent twice: on
//! the stream, where it is resent if lost, and in QUIC's own close, which is not.

use quinn::{ConnectionError, RecvStream, SendStream};
use tokio::time::timeout;

use super::path::Path;
use crate::base::error::DisconnectReason;
use crate::transport::join::{
    ACCEPTED, Ending, Error, GOODBYE_WAIT, Goodbye, Request, StreamReader,
};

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
    pub path: Path,
    outgoing: SendStream,
    incoming: RecvStream,
    reader: StreamReader,
    /// A browser's streams of HTTP/3. The session would end with them.
    _held: Option<Box<dyn Send>>,
}

impl Session {
    pub fn new(
        path: Path,
        (outgoing, incoming): (SendStream, RecvStream),
        held: Option<Box<dyn Send>>,
    ) -> Self {
        Self { path, outgoing, incoming, reader: StreamReader::default(), _held: held }
    }

    /// The client's side: sends the request, and waits to be accepted.
    pub async fn request(path: Path, request: &Request) -> Result<Self, Ending> {
        let stream = path.connection.open_bi().await?;
        let mut session = Self::new(path, stream, None);
        session.write(&request.encode()).await?;
        session.read(StreamReader::poll_answer).await?;
        Ok(session)
    }

    /// The server's side.
    pub async fn read_request(&mut self) -> Result<Request, Ending> {
        self.read(StreamReader::poll_request).await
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
        self.path.close(&goodbye);
    }

    /// Feeds the reader until `poll` has a result.
    async fn read<T>(
        &mut self,
        poll: fn(&mut StreamReader) -> Option<Result<T, Ending>>,
    ) -> Result<T, Ending> {
        loop {
            match poll(&mut self.reader) {
                Some(Err(Ending::Failed(error))) => return Err(self.path.ending_for(error)),
                Some(outcome) => return outcome,
                None => {}
            }
            match self.incoming.read_chunk(READ_BYTES, true).await {
                Ok(Some(chunk)) => self.reader.push(&chunk.bytes),
                Ok(None) => self.reader.end(),
                Err(error) => return Err(self.path.ending_for(Error::protocol(error))),
            }
        }
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), Ending> {
        let outcome = self.outgoing.write_all(bytes).await;
        outcome.map_err(|error| self.path.ending_for(Error::protocol(error)))
    }
}
