//! The server's side of the handshake.
//!
//! The client repeats its hello, and the server answers each. If their fingerprints differ, the
//! server finds the first line at which their manifests do, by bisection.

use crate::base::error::{DisconnectReason, PacketError, SchemaMismatch};
use crate::base::id::ConnectionId;
use crate::base::ticket::ResumeTicket;
use crate::protocol::wire::{ControlMessage, Reading, Session, Welcome, session_of};
use crate::schema::{Line, Manifest};

#[derive(Default)]
enum Stage {
    #[default]
    Waiting,
    Welcoming,
    /// The manifests agree before line `low`, and differ at line `high`.
    Searching {
        low: usize,
        high: usize,
    },
}

#[derive(Default)]
pub(super) struct Handshake {
    /// The random number of the client's present attempt, which all its control packets carry.
    nonce: u64,
    /// The server's clock when it last heard from the client, for the welcome.
    pub reading: Reading,
    stage: Stage,
    owes_reply: bool,
    /// Why the client gave up before the handshake was done. The packet may be a late one from an
    /// earlier attempt, so the connection waits a while for another hello.
    pub given_up: Option<DisconnectReason>,
    /// For the welcome, if the connection can be resumed.
    ticket: Option<ResumeTicket>,
    /// How many times it has been resumed.
    resumes: u64,
}

pub(super) enum Outcome {
    Continue,
    ClientClosed(DisconnectReason),
    Mismatch(SchemaMismatch),
}

/// Whether a client may close with this reason. The game relies on the other reasons coming only
/// from the server.
fn is_client_reason(reason: &DisconnectReason) -> bool {
    use DisconnectReason::*;
    matches!(
        reason,
        ClosedByClient
            | TimedOut
            | CorruptUpdate
            | OpaqueMismatch { .. }
            | UpdateTooLarge
            | CorruptCall
            | CallOverflow
    )
}

impl Handshake {
    pub fn with_ticket(ticket: ResumeTicket, resumes: u64) -> Self {
        Self { ticket: Some(ticket), resumes, ..Self::default() }
    }

    pub fn nonce(&self) -> u64 {
        self.nonce
    }

    pub fn receive(
        &mut self,
        nonce: u64,
        message: ControlMessage,
        manifest: &Manifest,
    ) -> Result<Outcome, PacketError> {
        let is_known = nonce == self.nonce && !matches!(self.stage, Stage::Waiting);
        match message {
            ControlMessage::Hello { .. } if is_known => {}
            // The latest hello wins, in case one from an earlier attempt came first.
            ControlMessage::Hello { fingerprint } => {
                (self.nonce, self.given_up) = (nonce, None);
                self.stage = match fingerprint == manifest.fingerprint() {
                    true => Stage::Welcoming,
                    false => Stage::Searching { low: 0, high: manifest.len() },
                };
            }
            ControlMessage::Answer { .. } | ControlMessage::Close(_) if !is_known => {
                return Err(PacketError::Stale);
            }
            ControlMessage::Answer { index, line } => return self.narrow(index, &line, manifest),
            ControlMessage::Close(reason) if is_client_reason(&reason) => {
                return Ok(Outcome::ClientClosed(reason));
            }
            ControlMessage::Close(_)
            | ControlMessage::Closing { .. }
            | ControlMessage::Welcome(_)
            | ControlMessage::Ask { .. }
            | ControlMessage::History(_)
            | ControlMessage::Resync { .. } => {
                return Err(PacketError::UnexpectedKind);
            }
        }
        self.owes_reply = true;
        Ok(Outcome::Continue)
    }

    /// Halves the search, with the client's line at `index`.
    fn narrow(
        &mut self,
        index: usize,
        theirs: &Line,
        manifest: &Manifest,
    ) -> Result<Outcome, PacketError> {
        let Stage::Searching { low, high } = &mut self.stage else {
            return Err(PacketError::Stale);
        };
        if index != low.midpoint(*high) {
            return Err(PacketError::Stale);
        }
        let ours = manifest.line(index);
        if low == high {
            return Ok(Outcome::Mismatch(SchemaMismatch::between(&ours, theirs)));
        }
        match ours.hash == theirs.hash {
            true => *low = index + 1,
            false => *high = index,
        }
        self.owes_reply = true;
        Ok(Outcome::Continue)
    }

    /// The session of a client that has been welcomed.
    pub fn session(&self, connection: ConnectionId) -> Option<Session> {
        // A resumed connection keeps its id, and a late hello and acknowledgement of its last client
        // must not pass for a new handshake.
        let nonce = self.nonce.wrapping_add(self.resumes);
        matches!(self.stage, Stage::Welcoming).then(|| session_of(nonce, connection))
    }

    /// The answer to the client's last message, unless it has been sent.
    pub fn reply(
        &mut self,
        connection: ConnectionId,
        tick: u64,
        history_ticks: u64,
    ) -> Option<ControlMessage> {
        if !std::mem::take(&mut self.owes_reply) {
            return None;
        }
        Some(match self.stage {
            Stage::Searching { low, high } => ControlMessage::Ask { index: low.midpoint(high) },
            _ => ControlMessage::Welcome(Welcome {
                connection,
                session: self.session(connection)?,
                tick,
                reading: self.reading,
                history_ticks,
                ticket: self.ticket,
                is_resumed: self.resumes > 0,
            }),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifest(odd_field: Option<usize>) -> Manifest {
        let mut manifest = Manifest::default();
        manifest.add_type("Ship");
        for field in 0..20 {
            let description = if odd_field == Some(field) { "f32" } else { "u8" };
            manifest.add_field(&format!("field{field}"), description);
        }
        manifest
    }

    fn hello(handshake: &mut Handshake, nonce: u64, theirs: &Manifest) {
        let hello = ControlMessage::Hello { fingerprint: theirs.fingerprint() };
        assert!(handshake.receive(nonce, hello, &manifest(None)).is_ok());
    }

    fn reply(handshake: &mut Handshake) -> Option<ControlMessage> {
        handshake.reply(ConnectionId::new(1, 0), 1, 32)
    }

    #[test]
    fn each_hello_gets_one_welcome() {
        let mut handshake = Handshake::default();
        for _ in 0..2 {
            assert!(reply(&mut handshake).is_none());
            hello(&mut handshake, 7, &manifest(None));
            assert!(matches!(reply(&mut handshake), Some(ControlMessage::Welcome(_))));
        }
    }

    #[test]
    fn the_search_finds_the_first_field_that_differs() {
        for field in 0..20 {
            let (ours, theirs) = (manifest(None), manifest(Some(field)));
            let mut handshake = Handshake::default();
            hello(&mut handshake, 7, &theirs);
            let found = (0..6).find_map(|_| {
                let Some(ControlMessage::Ask { index }) = reply(&mut handshake) else { panic!() };
                let answer = ControlMessage::Answer { index, line: theirs.line(index) };
                let outcome = handshake.receive(7, answer, &ours);
                matches!(outcome, Ok(Outcome::Mismatch(_))).then(|| ours.line(index).field)
            });
            assert_eq!(found, Some(format!("field{field}")));
        }
    }

    #[test]
    fn a_new_attempt_replaces_one_that_was_given_up() {
        let mut handshake = Handshake::default();
        hello(&mut handshake, 7, &manifest(None));
        handshake.given_up = Some(DisconnectReason::TimedOut);
        hello(&mut handshake, 8, &manifest(None));
        assert!(handshake.given_up.is_none());
        let close = ControlMessage::Close(DisconnectReason::ClosedByClient);
        assert!(matches!(handshake.receive(7, close, &manifest(None)), Err(PacketError::Stale)));
    }

    #[test]
    fn a_client_cannot_close_with_a_reason_of_the_servers() {
        let mut handshake = Handshake::default();
        hello(&mut handshake, 7, &manifest(None));
        let outcome =
            handshake.receive(7, ControlMessage::Close(DisconnectReason::Stalled), &manifest(None));
        assert!(matches!(outcome, Err(PacketError::UnexpectedKind)));
    }
}
