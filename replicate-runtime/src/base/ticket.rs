//! The proof with which a returning client takes its connection back.

use std::fmt;

use super::id::ConnectionId;

/// Random bytes, which a transport supplies.
pub(crate) type Secret = [u8; 16];

/// Lets a client [resume](crate::Server::resume_connection) its connection, once.
///
/// Whoever has it can become that player, so keep it as you would a password, and show it only to
/// the server that gave it.
#[derive(Clone, Copy, Eq)]
pub struct ResumeTicket {
    pub(crate) connection: ConnectionId,
    pub(crate) secret: Secret,
}

impl ResumeTicket {
    /// The length of [`to_bytes`](Self::to_bytes).
    pub const LEN: usize = 24;

    /// For a transport to send, or for a game to keep across a crash.
    pub fn to_bytes(self) -> [u8; Self::LEN] {
        let mut bytes = [0; Self::LEN];
        let (connection, secret) = bytes.split_at_mut(size_of::<u64>());
        connection.copy_from_slice(&self.connection.0.to_le_bytes());
        secret.copy_from_slice(&self.secret);
        bytes
    }

    /// `None` if the length is wrong. Only the server can tell whether a ticket is good.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (connection, secret) = bytes.split_first_chunk()?;
        let connection = ConnectionId(u64::from_le_bytes(*connection));
        Some(Self { connection, secret: secret.try_into().ok()? })
    }
}

/// Looks at every byte, so that the time taken does not tell how much of a guess is right.
impl PartialEq for ResumeTicket {
    fn eq(&self, other: &Self) -> bool {
        let pairs = self.to_bytes().into_iter().zip(other.to_bytes());
        pairs.fold(0, |differences, (a, b)| std::hint::black_box(differences | a ^ b)) == 0
    }
}

/// Leaves out the secret.
impl fmt::Debug for ResumeTicket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResumeTicket").field("connection", &self.connection).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_reads_back_and_does_not_print_its_secret() {
        let ticket = ResumeTicket { connection: ConnectionId::new(3, 1), secret: [199; 16] };
        assert_eq!(ResumeTicket::from_bytes(&ticket.to_bytes()), Some(ticket));
        assert_eq!([0, 23, 25].map(|len| ResumeTicket::from_bytes(&vec![1; len])), [None; 3]);
        assert!(!format!("{ticket:?}").contains("199"));
    }
}
