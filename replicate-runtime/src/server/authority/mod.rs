//! Objects that clients write.
//!
//! An object has one writer at any time: the server, or the client that owns it. A client writes
//! only what it has been granted, and each write is checked before it reaches a live value.
//!
//! | Part | Owns |
//! |---|---|
//! | [`Writers`] | Who writes each object, the handovers between writers, and the master client |
//! | `Delegation` | What one writer has been told, and the orders that keep it up to date |
//! | [`WriteChecker`] | The game's checks, each client's clock, and the counts of refused writes |
//! | [`ClientSpawns`] | Which types clients may spawn, and each client's use of its quota |
//!
//! [`Authority`] holds these parts and routes clients' requests to them. They all stay empty in a
//! game whose types have no `authority`. `api` calls them for the game, `receive` for clients, and
//! `Server::tick` twice a tick.

mod grants;
mod handover;
mod master;
mod spawns;
mod writer_clock;
mod writes;

use std::time::Duration;

pub use writes::{ClientWrite, RefusedWrites, Verdict};

use self::handover::Writers;
use self::spawns::ClientSpawns;
use self::writes::WriteChecker;
use super::connection::ConnectionTable;
use super::ended::RecentlyEnded;
use super::interest::{Decision, Relevancy};
use super::rpc::Calls;
use super::tracking::{Subscriptions, View};
use super::world::World;
use crate::base::error::{PacketError, Refusal};
use crate::base::id::{ConnectionId, ObjectId};
use crate::protocol::wire::{AuthorityRequest, Entry, Order};
use crate::schema::Schema;

/// The other parts of the server that authority works with.
pub(super) struct Context<'a> {
    pub world: &'a mut World,
    pub relevancy: &'a mut Relevancy,
    pub subscriptions: &'a Subscriptions,
    /// What relevancy has decided in the last tick.
    pub decisions: &'a [Decision],
    pub connections: &'a mut ConnectionTable,
    pub calls: &'a mut Calls,
    pub ended: &'a mut RecentlyEnded,
}

/// How far an object has come on its way to a connection that is to write it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Unwanted,
    /// It is relevant, but its spawn has not been sent or an earlier copy has yet to end.
    Coming,
    Announced,
}

impl Context<'_> {
    /// Sends an order, unless the connection has closed.
    fn order(&mut self, to: ConnectionId, order: Order) {
        if let Ok(connection) = self.connections.get_mut(to) {
            self.calls.send_internal(connection, order.message(true));
        }
    }

    /// Whether an open connection's queue has room for an order that could also wait.
    fn has_room_for_order(&self, to: ConnectionId) -> bool {
        self.calls.has_spare_room(&self.connections[to.index()])
    }

    fn view(&self, connection: ConnectionId, id: ObjectId) -> Option<&View> {
        let view = self.subscriptions.view(id.block(), connection.index())?;
        Some(&self.connections[connection.index()].views[view])
    }

    fn presence(&self, connection: ConnectionId, id: ObjectId) -> Presence {
        match self.view(connection, id) {
            Some(view) if view.wanted & view.announced & !view.leaving() & id.bit() != 0 => {
                Presence::Announced
            }
            Some(view) if view.wanted & id.bit() != 0 => Presence::Coming,
            _ => Presence::Unwanted,
        }
    }

    /// Whether a connection is known to hold a copy that is not ending.
    fn holds_copy(&self, connection: ConnectionId, id: ObjectId) -> bool {
        self.view(connection, id).is_some_and(|view| {
            let created = view.backlog.as_ref().map_or(0, |backlog| backlog.created);
            (view.steady | view.stale | created) & view.wanted & !view.leaving() & id.bit() != 0
        })
    }
}

/// What a client's request leaves for the server to do.
#[must_use]
pub(super) enum FollowUp {
    Nothing,
    /// Runs an unreliable call, which came with the writes that it follows.
    Call(Vec<u8>),
    /// Despawns an object, or releases it if it is pooled.
    End(ObjectId),
}

pub(super) struct Authority {
    pub writers: Writers,
    pub checker: WriteChecker,
    pub spawns: ClientSpawns,
}

impl Authority {
    pub fn new(schema: &Schema) -> Self {
        let (checker, spawns) = (WriteChecker::default(), ClientSpawns::default());
        Self { writers: Writers::new(schema), checker, spawns }
    }

    /// Handles a client's message. An error means that no honest client sends it.
    pub fn receive(
        &mut self,
        cx: &mut Context<'_>,
        now: Duration,
        from: ConnectionId,
        bytes: &[u8],
        reliable: bool,
    ) -> Result<FollowUp, PacketError> {
        if !cx.world.schema().has_authority() {
            return Err(PacketError::UnexpectedKind);
        }
        self.writers.now = now;
        match AuthorityRequest::read(bytes)? {
            AuthorityRequest::Writes { turn, entries } => {
                self.write(cx, now, from, turn, &entries)?
            }
            AuthorityRequest::Call { .. } if reliable => return Err(PacketError::UnexpectedKind),
            AuthorityRequest::Call { turn, entries, call } => {
                self.write(cx, now, from, turn, &entries)?;
                return Ok(FollowUp::Call(call.into_vec()));
            }
            _ if !reliable => return Err(PacketError::UnexpectedKind),
            AuthorityRequest::Claim { root } => {
                if let Err(reason) = self.writers.claim(cx, from, root) {
                    cx.order(from, Order::Refuse { object: root, reason });
                }
            }
            AuthorityRequest::Surrender { root, first_tick, handover } => {
                return Ok(self.writers.surrender(cx, from, root, first_tick, handover));
            }
            AuthorityRequest::Spawn { ticket, object_type, values } => {
                let object_type = usize::try_from(object_type).unwrap_or(usize::MAX);
                let outcome = self.spawn(cx, from, object_type, &values)?;
                cx.order(from, Order::Spawned { ticket, outcome });
            }
        }
        Ok(FollowUp::Nothing)
    }

    fn write(
        &mut self,
        cx: &mut Context<'_>,
        now: Duration,
        from: ConnectionId,
        turn: u64,
        entries: &[Entry],
    ) -> Result<(), PacketError> {
        // A message's objects lie far apart, so their cache misses are made to overlap.
        entries.iter().for_each(|entry| self.writers.prefetch(cx.world, entry.object));
        entries.iter().try_for_each(|entry| {
            let outcome = self.writers.with_grant(from, entry.object, |grant| {
                self.checker.write(cx.world, now, &cx.connections[from.index()], grant, turn, entry)
            });
            outcome.or_else(|fault| self.checker.count(from, fault))
        })
    }

    /// The answer to a client's spawn. The outer error ends the connection.
    fn spawn(
        &mut self,
        cx: &mut Context<'_>,
        from: ConnectionId,
        object_type: usize,
        bytes: &[u8],
    ) -> Result<Result<ObjectId, Refusal>, PacketError> {
        if let Err(refusal) = self.spawns.check_quota(from, object_type) {
            return Ok(Err(refusal));
        }
        let Some(value) = self.checker.build(cx.world, from, object_type, bytes)? else {
            return Ok(Err(Refusal::NotAllowed));
        };
        let spawned = self.spawns.spawn(cx, from, object_type, value);
        Ok(spawned.inspect(|&id| self.writers.add_client_spawn(cx, id, from)))
    }

    /// Forgets a live object that is about to end.
    #[inline]
    pub fn remove_object(&mut self, cx: &mut Context<'_>, id: ObjectId) {
        if let Some(spawner) = self.writers.remove_object(cx, id) {
            self.spawns.note_ended(spawner, cx.world.type_of(id));
        }
    }

    /// Notes that a connection's client is away.
    pub fn suspend_connection(&mut self, cx: &mut Context<'_>, connection: ConnectionId) {
        self.checker.forget_clock(connection);
        self.writers.suspend_writer(cx, connection);
    }

    /// Forgets a closed connection. What it was writing is passed on separately, starting with
    /// [`Writers::remove_writer`].
    pub fn remove_connection(&mut self, connection: ConnectionId) {
        self.checker.remove_connection(connection);
        self.spawns.remove_connection(connection);
    }
}
