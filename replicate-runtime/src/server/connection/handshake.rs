//! The server's side of the handshake.
//!
//! The client repeats its hello, and the server answers each. If their fingerprints differ, the
//! server finds the first line at which their manifests do, by bisection.

use crate::base::error::{DisconnectReason, PacketError, SchemaMismatch};
use crate::base::id::ConnectionId;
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
pub(crate) struct Handshake {
    pub nonce: u64,
    /// The server's clock when it last heard from the client, for the welcome.
    pub reading: Reading,
    stage: Stage,
    owes_reply: bool,
    /// Why the client gave up before the handshake was done. It may have been an earlier attempt
    /// whose packets came late, so the connection waits a while for another hello.
    pub given_up: Option<DisconnectReason>,
}

pub(crate) enum Outcome {
    Continue,
    Close(DisconnectReason),
}

/// The game trusts any other reason to be the server's own finding.
fn is_clients_to_give(reason: &DisconnectReason) -> bool {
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
            ControlMessage::Close(reason) if is_clients_to_give(&reason) => {
                return Ok(Outcome::Close(reason));
            }
            ControlMessage::Close(_)
            | ControlMessage::Closing { .. }
            | ControlMessage::Welcome(_)
            | ControlMessage::Ask { .. }
            | ControlMessage::Resync { .. } => {
                return Err(PacketError::UnexpectedKind);
            }
        }
        self.owes_reply = true;
        Ok(Outcome::Continue)
    }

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
            let mismatch = SchemaMismatch::between(&ours, theirs);
            return Ok(Outcome::Close(DisconnectReason::SchemaMismatch(mismatch)));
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
        matches!(self.stage, Stage::Welcoming).then(|| session_of(self.nonce, connection))
    }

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
            }),
        })
    }
}
