//! Objects that clients write: the game's calls, and what the server keeps for them.

mod check;
mod grants;
mod master;
mod spawns;
mod transfer;
mod writer_clock;
mod writes;

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use check::{ClientWrite, RefusedWrites, Verdict};

use self::grants::Grant;
use self::spawns::Spawner;
use self::writer_clock::WriterClock;
use self::writes::Check;
use super::Server;
use super::world::Owner;
use crate::base::error::{Error, PacketError};
use crate::base::id::{ConnectionId, Handle, ObjectId};
use crate::base::time::Pause;
use crate::model::declare::{Replicated, Transfer};
use crate::protocol::wire::{AuthorityRequest, Order};
use crate::schema::Schema;
use crate::store::{Store, Values};

const DEFAULT_COOLDOWN: Duration = Duration::from_millis(500);
const DEFAULT_HANDOVER_TIMEOUT: Duration = Duration::from_secs(3);

type ClaimCheck = Box<dyn FnMut(ConnectionId, ObjectId) -> bool + Send + Sync>;

/// A root object of a type with `authority`.
struct Shared {
    transfer: Transfer,
    cooldown: Duration,
    /// The client that spawned it.
    spawner: Option<ConnectionId>,
    /// Despawns it, or releases it if it is pooled.
    end: fn(&mut Server, ObjectId),
}

/// One client's time as the writer of a family.
struct Tenure {
    writer: ConnectionId,
    first_tick: u64,
    began: Duration,
    /// The last time at which the writer was known to hold a copy of the root, or else `began`.
    had_copy: Duration,
    /// Whether the writer claimed the object, and has been sent no answer.
    is_claim: bool,
    recall: Option<Recall>,
    /// The members that the client has been told to write.
    grants: BTreeMap<ObjectId, Grant>,
    /// The transfer mode that it has been told.
    told: Option<Transfer>,
    /// The clients that have asked for the object.
    askers: BTreeSet<ConnectionId>,
}

/// The wait for a writer's last writes.
struct Recall {
    next: Owner,
    /// Whether `next` claimed the object, and so is owed an answer.
    is_claim: bool,
    since: Duration,
}

/// What is kept for one connection.
#[derive(Default)]
struct Account {
    refused: RefusedWrites,
    /// By type, how many of the objects that it spawned are live.
    spawned: BTreeMap<usize, usize>,
    told_master: Option<ConnectionId>,
    clock: WriterClock,
}

/// It stays empty in a game whose types have no `authority`.
#[derive(Default)]
pub(super) struct Authority {
    objects: BTreeMap<ObjectId, Shared>,
    /// By root.
    tenures: BTreeMap<ObjectId, Tenure>,
    accounts: BTreeMap<ConnectionId, Account>,
    /// What was refused of closed connections.
    refused: RefusedWrites,
    /// Both by type.
    checks: BTreeMap<usize, Check>,
    spawners: BTreeMap<usize, Spawner>,
    claim_check: Option<ClaimCheck>,
    master: Option<ConnectionId>,
    /// Whether the game has any use for a master.
    elects_master: bool,
    handover_timeout: Duration,
    now: Duration,
    /// Whether there is a message to send or to wait for.
    is_busy: bool,
}

impl Authority {
    pub fn new(schema: &Schema) -> Self {
        let mut transfers = schema.types().iter().map(|each| each.descriptor.transfer());
        Self {
            elects_master: transfers.any(|transfer| transfer == Some(Transfer::Master)),
            handover_timeout: DEFAULT_HANDOVER_TIMEOUT,
            ..Self::default()
        }
    }

    /// Leaves a pause of the server's out of the time that each writer has had to answer.
    pub fn excuse(&mut self, pause: Pause) {
        for tenure in self.tenures.values_mut() {
            pause.exclude_from(&mut tenure.had_copy);
            tenure.recall.iter_mut().for_each(|recall| pause.exclude_from(&mut recall.since));
        }
    }

    pub fn has_work(&self) -> bool {
        self.is_busy
    }

    fn account(&mut self, connection: ConnectionId) -> &mut Account {
        self.accounts.entry(connection).or_default()
    }
}

impl Server {
    /// The client that writes an object, if the server does not.
    pub fn writer(&self, object: impl Into<ObjectId>) -> Option<ConnectionId> {
        Some(self.authority.tenures.get(&self.root(object).ok()?)?.writer)
    }

    /// An object's transfer mode. It is `Server` for a type without `authority`.
    pub fn transfer(&self, object: impl Into<ObjectId>) -> Option<Transfer> {
        let shared = self.authority.objects.get(&self.root(object).ok()?);
        Some(shared.map_or(Transfer::Server, |shared| shared.transfer))
    }

    /// Overrides the transfer mode of an object whose type has `authority`. The object keeps its
    /// owner, unless the mode is [`Transfer::Master`].
    ///
    /// # Errors
    ///
    /// [`Error::NoAuthorityKey`] if the type has no `authority` key.
    pub fn set_transfer(
        &mut self,
        object: impl Into<ObjectId>,
        transfer: Transfer,
    ) -> Result<(), Error> {
        let id = object.into();
        if self.has_just_ended(id) {
            return Ok(());
        }
        self.shared(id)?.transfer = transfer;
        self.authority.elects_master |= transfer == Transfer::Master;
        self.authority.is_busy = true;
        let recall = self.authority.tenures.get(&id).and_then(|tenure| tenure.recall.as_ref());
        let owner = match transfer {
            Transfer::Master => self.master_as_owner(),
            // A handover that has begun goes on, even if it is to an object that has ended since.
            _ if recall.is_some() => return Ok(()),
            _ => self.world.details(id)?.owner,
        };
        self.hand_to(id, owner, false)
    }

    /// How long a writer keeps a [`Transfer::Take`] object before another client can take it:
    /// half a second unless set.
    ///
    /// # Errors
    ///
    /// [`Error::NoAuthorityKey`] if the type has no `authority` key.
    pub fn set_take_cooldown(
        &mut self,
        object: impl Into<ObjectId>,
        cooldown: Duration,
    ) -> Result<(), Error> {
        let object = object.into();
        if self.has_just_ended(object) {
            return Ok(());
        }
        self.shared(object)?.cooldown = cooldown;
        Ok(())
    }

    /// How long a handover waits for the writer's last writes: up to 600 seconds, and 3 unless
    /// set. Those that come later are refused. A writer that has had no copy of its object for as
    /// long loses it to any claim.
    pub fn set_handover_timeout(&mut self, timeout: Duration) -> Result<(), Error> {
        Error::check_range("the handover time-out in seconds", timeout.as_secs_f64(), 0.0, 600.0)?;
        self.authority.handover_timeout = timeout;
        Ok(())
    }

    /// Has `check` see each client's write to a `T`, and each spawn of one, before it takes
    /// effect. It replaces any earlier check. Without one, every value within its bounds is accepted.
    ///
    /// # Errors
    ///
    /// [`Error::NoAuthorityKey`] if the type has no `authority` key.
    pub fn set_write_check<T: Replicated>(
        &mut self,
        mut check: impl FnMut(ClientWrite<'_, T>) -> Verdict + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let object_type = self.shared_type::<T>()?;
        let erased: Check =
            Box::new(move |writer, object, (elapsed, teleport), current, proposed| {
                let current = current.and_then(|(store, place): (&dyn Store, _)| {
                    (store as &dyn Any).downcast_ref::<Values<T>>()?.get(place)
                });
                let proposed = (proposed as &mut dyn Any).downcast_mut::<Values<T>>();
                let proposed =
                    proposed.and_then(|values| values.get_mut(0)).expect("it holds a `T`");
                check(ClientWrite {
                    writer,
                    object: object.into(),
                    current,
                    proposed,
                    elapsed,
                    teleport,
                })
            });
        self.authority.checks.insert(object_type, erased);
        Ok(())
    }

    /// Refuses the claims that `allows` does not accept. It replaces any earlier rule.
    pub fn set_claim_check(
        &mut self,
        allows: impl FnMut(ConnectionId, ObjectId) -> bool + Send + Sync + 'static,
    ) {
        self.authority.claim_check = Some(Box::new(allows));
    }

    /// The writes that the server has refused, of all its connections, past and present.
    pub fn refused_writes(&self) -> RefusedWrites {
        let mut refused = self.authority.refused;
        self.authority.accounts.values().for_each(|account| refused += account.refused);
        refused
    }

    /// The same, for one open connection.
    pub fn refused_writes_of(&self, connection: ConnectionId) -> Option<RefusedWrites> {
        self.connections.get(connection).ok()?;
        Some(self.authority.accounts.get(&connection).map(|each| each.refused).unwrap_or_default())
    }

    fn shared(&mut self, id: ObjectId) -> Result<&mut Shared, Error> {
        let name = self.world.table_of(self.only_root(id)?)?.descriptor.name();
        self.authority.objects.get_mut(&id).ok_or(Error::NoAuthorityKey(name))
    }

    fn shared_type<T: Replicated>(&self) -> Result<usize, Error> {
        T::descriptor().transfer().ok_or(Error::NoAuthorityKey(T::descriptor().name()))?;
        self.schema().type_index::<T>()
    }

    /// Despawns an object of a type with `authority`, or releases it if it is pooled.
    pub(super) fn end_shared(&mut self, root: ObjectId) {
        (self.authority.objects[&root].end)(self, root);
    }

    /// Takes note of a new root object.
    #[inline]
    pub(super) fn enrol<T: Replicated>(&mut self, object: Handle<T>) {
        let Some(transfer) = T::DESCRIPTOR.transfer() else {
            return;
        };
        let end: fn(&mut Self, ObjectId) = |server, id| {
            let ended = match server.world.pool_slot_of(id) {
                Some(_) => server.release::<T>(id.into()),
                None => server.despawn::<T>(id.into()).map(drop),
            };
            ended.expect("an object is enrolled only while it is live");
        };
        let shared = Shared { transfer, cooldown: DEFAULT_COOLDOWN, spawner: None, end };
        self.authority.objects.insert(object.id(), shared);
        if transfer == Transfer::Master {
            self.hand_to_connection(object.id(), self.authority.master, false);
        }
    }

    /// Takes a client's message, and returns the unreliable call in it, if it has one. An error means
    /// that no honest client sends it.
    pub(super) fn hear_request(
        &mut self,
        now: Duration,
        from: ConnectionId,
        bytes: &[u8],
        reliable: bool,
    ) -> Result<Option<Vec<u8>>, PacketError> {
        if !self.schema().has_authority() {
            return Err(PacketError::UnexpectedKind);
        }
        self.authority.now = now;
        match AuthorityRequest::read(bytes)? {
            AuthorityRequest::Writes { turn, entries } => {
                entries.iter().try_for_each(|entry| self.take_write(from, turn, entry))?;
            }
            AuthorityRequest::Call { .. } if reliable => return Err(PacketError::UnexpectedKind),
            AuthorityRequest::Call { turn, entries, call } => {
                entries.iter().try_for_each(|entry| self.take_write(from, turn, entry))?;
                return Ok(Some(call));
            }
            _ if !reliable => return Err(PacketError::UnexpectedKind),
            AuthorityRequest::Claim { root } => {
                if let Err(reason) = self.claim(from, root) {
                    self.order(from, Order::Refuse { object: root, reason });
                }
            }
            AuthorityRequest::Surrender { root, first_tick: tenure, handover } => {
                self.take_surrender(from, root, tenure, handover);
            }
            AuthorityRequest::Spawn { ticket, object_type, values } => {
                let outcome = self.spawn_for(from, object_type, &values)?;
                self.order(from, Order::Spawned { ticket, outcome });
            }
        }
        Ok(None)
    }

    /// Sends an order, unless the connection has closed.
    fn order(&mut self, to: ConnectionId, order: Order) {
        if self.connections.get(to).is_ok() {
            self.post_own_message(to, order.message(true));
        }
    }

    /// Whether an open connection's queue has room for an order that can wait.
    fn has_room_for_order(&self, to: ConnectionId) -> bool {
        let post = self.connections[to.index()].post.as_ref();
        post.is_none_or(|post| post.reliable_weight() < self.config.call_queue_bytes / 2)
    }
}
