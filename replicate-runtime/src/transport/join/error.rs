//! The public error of a listener or a connection.

use std::io;
use std::path::{Path, PathBuf};

use super::fingerprint::Fingerprint;
use crate::base::error::{DisconnectReason, PacketError};

/// Why a listener or connection could not start, or why a connection ended.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address is not a `host:port`, or its host was not found.
    #[error("cannot resolve `{address}` as a host and port: {problem}")]
    #[non_exhaustive]
    InvalidAddress {
        /// The address as it was given.
        address: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The system refused a socket or a thread. A port in use is [`io::ErrorKind::AddrInUse`].
    #[error("cannot {action}: {problem}")]
    #[non_exhaustive]
    Io {
        /// What was being done.
        action: String,
        /// The kind of the system's error.
        kind: io::ErrorKind,
        /// The text of the system's error.
        problem: String,
    },
    /// A file could not be read or written.
    #[error("cannot use {}: {problem}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// The kind of the system's error.
        kind: io::ErrorKind,
        /// The text of the system's error.
        problem: String,
    },
    /// There is no usable certificate where one was expected.
    #[error("no usable certificate in {origin}: {problem}")]
    #[non_exhaustive]
    InvalidCertificate {
        /// The file, or another source.
        origin: String,
        /// What is wrong with it.
        problem: String,
    },
    /// There is no usable private key where one was expected.
    #[error("no usable private key in {origin}: {problem}")]
    #[non_exhaustive]
    InvalidKey {
        /// The file, or another source.
        origin: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The private key is not that of the first certificate.
    #[error("the private key does not belong to the first certificate")]
    KeyMismatch,
    /// The text is not a [`Fingerprint`].
    #[error("a fingerprint is 64 hexadecimal digits, with or without colons")]
    InvalidFingerprint,
    /// The server's certificate is not the pinned one.
    #[error("the server's fingerprint is {found}, and {expected} was expected")]
    #[non_exhaustive]
    WrongFingerprint {
        /// The one that was pinned.
        expected: Fingerprint,
        /// The one that the server showed.
        found: Fingerprint,
    },
    /// The server's certificate is not from a trusted authority, has expired or has another name.
    #[error("the server's certificate is not trusted: {0}")]
    Untrusted(String),
    /// No server answered, or its game did not decide on the request, within the time-out.
    #[error("the server did not answer in time")]
    NoAnswer,
    /// The server is at its connection limit.
    #[error("the server is full")]
    ServerFull,
    /// The server's game rejected the request, with this message.
    #[error("the server rejected the request to join: {0}")]
    Rejected(String),
    /// The browser has no WebTransport, or the page is not a secure context.
    #[error("this page has no WebTransport: it needs a recent browser, and HTTPS or localhost")]
    NoWebTransport,
    /// The browser ended the handshake, with this text. It does not tell a page why.
    #[error(
        "the browser refused the server's certificate, or found no server: check the address, \
         and that the page has the listener's present web fingerprints ({0})"
    )]
    BrowserHandshake(String),
    /// The listener takes no page of this origin.
    #[error("the server takes no page from `{0}`: give that to `ListenerConfig::allow_origin`")]
    RefusedOrigin(String),
    /// The text is not a web origin.
    #[error(
        "`{0}` is not an origin: write the page's scheme and host, as in `https://game.example`"
    )]
    InvalidOrigin(String),
    /// The connection has ended.
    #[error(transparent)]
    Disconnected(DisconnectReason),
    /// The client cannot go on until its set-up is changed.
    #[error(transparent)]
    Packet(PacketError),
    /// The peer does not speak this protocol, or broke it.
    #[error("QUIC failed: {0}")]
    Protocol(String),
    /// A setting is out of range, or the server has no room.
    #[error(transparent)]
    Core(#[from] crate::base::error::Error),
}

impl Error {
    pub(crate) fn io(action: impl Into<String>, error: &io::Error) -> Self {
        Self::Io { action: action.into(), kind: error.kind(), problem: error.to_string() }
    }

    pub(crate) fn file(path: &Path, error: &io::Error) -> Self {
        Self::File { path: path.to_owned(), kind: error.kind(), problem: error.to_string() }
    }

    pub(crate) fn address(address: &str, problem: impl ToString) -> Self {
        Self::InvalidAddress { address: address.to_owned(), problem: problem.to_string() }
    }

    pub(crate) fn certificate(origin: &str, problem: impl ToString) -> Self {
        Self::InvalidCertificate { origin: origin.to_owned(), problem: problem.to_string() }
    }

    pub(crate) fn protocol(problem: impl ToString) -> Self {
        Self::Protocol(problem.to_string())
    }

    /// The reason to put in the game's `Disconnected` event.
    pub(crate) fn reason(&self) -> DisconnectReason {
        match self {
            Self::Disconnected(reason) => reason.clone(),
            Self::NoAnswer => DisconnectReason::TimedOut,
            Self::Rejected(message) => DisconnectReason::ClosedByServer(message.clone()),
            Self::ServerFull | Self::RefusedOrigin(_) => {
                DisconnectReason::ClosedByServer(self.to_string())
            }
            _ => DisconnectReason::TransportFailed(self.to_string()),
        }
    }
}
