//! The objects that this client writes: the game's calls, and what the client keeps for them.

mod calls;
mod family;
mod movement;
mod orders;
mod send;
mod sweep;

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::time::Duration;

use self::calls::Queues;
use self::family::{DEFAULT_HZ, Family, Turn, warn_of_overflows};
use self::sweep::Sweep;
use super::Client;
use super::replica::Copies;
use crate::base::error::{Error, Refusal};
use crate::base::id::{ConnectionId, ObjectId, SpawnTicket};
use crate::event::OverflowWarnings;
use crate::model::declare::{CopyMode, Placement, Replicated};
use crate::model::value::{Bound, Overflow};
use crate::protocol::authority::write_values;
use crate::protocol::budget::Budget;
use crate::protocol::wire::{AuthorityRequest, Handover};
use crate::store::Values;

/// With the server's default rate limit, this leaves room for the game's calls.
const DEFAULT_BYTES_PER_SECOND: u32 = 64_000;

/// It stays empty in a game whose types have no `authority`.
pub(super) struct Writer {
    /// By root. Each has its root among its members.
    families: BTreeMap<ObjectId, Family>,
    queues: Queues,
    sweep: Sweep,
    master: Option<ConnectionId>,
    /// Counts the rounds of sending.
    turn: u64,
    now: Duration,
    /// The time between the last two rounds.
    frame: Duration,
    bytes_per_second: u32,
    credit: f64,
    tickets: u64,
    warned: OverflowWarnings,
}

impl Default for Writer {
    fn default() -> Self {
        let (families, queues, master, turn, now, frame, credit, tickets, warned) =
            Default::default();
        let bytes_per_second = DEFAULT_BYTES_PER_SECOND;
        Self {
            families,
            queues,
            sweep: Sweep::default(),
            master,
            turn,
            now,
            frame,
            bytes_per_second,
            credit,
            tickets,
            warned,
        }
    }
}

impl Writer {
    /// Starts a turn between two rounds. Returns it, with about the time of the frame that it is in.
    fn extra_turn(&mut self) -> Turn {
        self.turn += 1;
        Turn { number: self.turn, time: self.now.saturating_add(self.frame), is_due: true }
    }

    pub fn update_samples(&self, copies: &mut Copies) {
        let members = self.families.values().flat_map(|family| &family.members);
        for (&id, member) in members.filter(|each| each.1.active.is_some()) {
            copies.sample_own(id, &member.shadow);
        }
    }

    pub fn is_settled(&self, copies: &Copies) -> bool {
        self.families.values().all(|family| family.is_settled(copies))
    }
}

impl Client {
    /// Whether this client writes an object or subobject, so that its edits to the copy are sent.
    pub fn has_authority(&self, object: impl Into<ObjectId>) -> bool {
        let id = object.into();
        let family = self.root_of(id).and_then(|root| self.writer.families.get(&root));
        family.and_then(|family| family.members.get(&id)).is_some_and(|each| each.active.is_some())
    }

    /// The master client, as last heard. It is this one if it equals
    /// [`connection_id`](Self::connection_id).
    pub fn master(&self) -> Option<ConnectionId> {
        self.writer.master
    }

    /// Claims a root object whose mode is `Request` or `Take`. Unless this client has it already,
    /// [`AuthorityGained`](crate::ClientEvent::AuthorityGained) or
    /// [`AuthorityRefused`](crate::ClientEvent::AuthorityRefused) follows.
    ///
    /// # Errors
    ///
    /// [`Error::NoAuthorityKey`] if the type has no `authority` key.
    pub fn request_authority(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let root = self.only_root(object.into())?;
        let described = self.copies.describe(root).object_type;
        let object_type = described.0.and_then(|id| self.schema().index_of(id));
        let descriptor = self.schema().types()[object_type.expect("it has a copy")].descriptor;
        descriptor.transfer().ok_or(Error::NoAuthorityKey(descriptor.name()))?;
        self.post(AuthorityRequest::Claim { root }.message(true))
    }

    /// Sends all that has been written to an object and its subobjects, and leaves it without an
    /// owner. Its mode must be `Request` or `Take`.
    ///
    /// # Errors
    ///
    /// [`Error::NotWriter`] unless this client writes the object, and [`Error::Refused`] if the
    /// server would refuse.
    pub fn release_authority(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        self.give_up(object.into(), Handover::Release)
    }

    /// As [`release_authority`](Self::release_authority), but the object goes to a client that has
    /// [asked](crate::ClientEvent::AuthorityRequested) for it. For any other it is only released.
    ///
    /// # Errors
    ///
    /// [`Error::NotWriter`] unless this client writes the object, and [`Error::Refused`] if the
    /// server would refuse.
    pub fn hand_over(
        &mut self,
        object: impl Into<ObjectId>,
        to: ConnectionId,
    ) -> Result<(), Error> {
        self.give_up(object.into(), Handover::To(to))
    }

    /// Has the server despawn an object that this client has spawned and writes, after its last
    /// writes. The copy stays until the server ends it.
    ///
    /// # Errors
    ///
    /// [`Error::NotWriter`] unless this client writes the object, and [`Error::Refused`] if the
    /// server would refuse.
    pub fn despawn(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        self.give_up(object.into(), Handover::Despawn)
    }

    fn give_up(&mut self, root: ObjectId, handover: Handover) -> Result<(), Error> {
        let family = self.family(root)?;
        let is_open = family.transfer.is_some_and(|transfer| transfer.is_open());
        match handover {
            Handover::Despawn if !family.may_despawn => Err(Refusal::NotAllowed),
            Handover::Release | Handover::To(_) if !is_open => Err(Refusal::NotTransferable),
            _ => Ok(()),
        }
        .map_err(Error::Refused)?;
        self.surrender(root, handover);
        Ok(())
    }

    /// Asks the server to spawn an object that this client then owns.
    /// [`SpawnAnswered`](crate::ClientEvent::SpawnAnswered) follows, and a copy if the server
    /// [allows it](crate::Server::allow_client_spawns). The value's `skip` fields are dropped.
    ///
    /// # Errors
    ///
    /// [`Error::NoAuthorityKey`] if the type has no `authority` key. [`Error::ServerProperty`] if a
    /// property of the server's is not at its default. [`Error::ValueTooLarge`] or
    /// [`Error::ValueNotFinite`] for a value that a client may not send.
    pub fn spawn<T: Replicated>(&mut self, value: T) -> Result<SpawnTicket, Error> {
        let (descriptor, object_type) = (T::descriptor(), self.schema().type_index::<T>()?);
        descriptor.transfer().ok_or(Error::NoAuthorityKey(descriptor.name()))?;
        let mut store = (self.schema().types()[object_type].factory.new_store)();
        let values = (&mut *store as &mut dyn Any).downcast_mut::<Values<T>>();
        values.expect("the store is of this type").insert(0, ObjectId::default(), value);
        let defaults = self.copies.default_image(object_type).expect("it is registered");
        let all = (0..descriptor.properties().len()).collect();
        let mut live = self.copies.live_at(object_type, 0);
        let changes = live.with_store(&mut *store).client_changes(&defaults, &all);
        for &Overflow { owner: type_name, field, bound, .. } in live.capture.overflows() {
            match bound {
                Bound::Size(limit) | Bound::OpaqueLen(limit) => {
                    return Err(Error::ValueTooLarge { type_name, field, limit });
                }
                Bound::Finite => return Err(Error::ValueNotFinite { type_name, field }),
                _ => {}
            }
        }
        let mut given = changes.iter().map(|change| &descriptor.properties()[change.0]);
        if let Some(property) = given.find(|property| !property.is_client_written()) {
            let (type_name, property) = (descriptor.name(), property.name());
            return Err(Error::ServerProperty { type_name, property });
        }
        let values = write_values(live.layout, changes.iter().map(|each| (each.0, &each.1)), None);
        let (copies, warned) = (&mut self.copies, &mut self.writer.warned);
        warn_of_overflows(copies, warned, object_type, ObjectId::default());
        self.writer.tickets += 1;
        let (ticket, object_type) = (SpawnTicket(self.writer.tickets), object_type as u64);
        self.post(AuthorityRequest::Spawn { ticket, object_type, values }.message(true))
            .map(|()| ticket)
    }

    /// Overrides the copy mode of an object that this client writes. Like the settings below, it
    /// covers the object's subobjects, and lasts until the client stops writing it.
    pub fn set_copy_mode(
        &mut self,
        object: impl Into<ObjectId>,
        mode: CopyMode,
    ) -> Result<(), Error> {
        self.family(object.into()).map(|family| family.mode = mode)
    }

    /// Has the next [`send`](Self::send) copy an object whose mode is [`CopyMode::Manual`].
    pub fn request_copy(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let id = object.into();
        self.family(self.root_of(id).unwrap_or(id)).map(|family| family.copy_requested = true)
    }

    /// Holds back this client's changes to an object, so that calls go without them. A handover
    /// still sends them.
    pub fn pause(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        self.family(object.into()).map(|family| family.paused = true)
    }

    /// Ends a [`pause`](Self::pause).
    pub fn resume(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        self.family(object.into()).map(|family| family.paused = false)
    }

    /// Overrides the priority with which an object's writes share the
    /// [bandwidth](Self::set_write_bandwidth). It must be positive and finite.
    pub fn set_priority(
        &mut self,
        object: impl Into<ObjectId>,
        priority: f32,
    ) -> Result<(), Error> {
        Placement::check_priority(priority)?;
        self.family(object.into()).map(|family| family.priority = priority)
    }

    /// Overrides how often in a second an object's changes go out: from 0.001 to 1,000, or `None`
    /// for 60. The last change always arrives.
    pub fn set_update_hz(
        &mut self,
        object: impl Into<ObjectId>,
        hertz: Option<f32>,
    ) -> Result<(), Error> {
        let hertz = hertz.unwrap_or(DEFAULT_HZ);
        Placement::check_update_hz(hertz)?;
        self.family(object.into()).map(|family| family.pace.update_hz = Some(hertz))
    }

    /// Has an object's changes go out with the next [`send`](Self::send), whatever its update rate.
    pub fn force_update(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let id = object.into();
        self.family(self.root_of(id).unwrap_or(id)).map(|family| family.forced = true)
    }

    /// Says that this client's next changes to an object and its subobjects are a jump, as
    /// [`Server::teleport`](crate::Server::teleport) does of the server's. It also
    /// [forces an update](Self::force_update), and asks for a copy in the manual mode.
    pub fn teleport(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let root = object.into();
        let family = self.family(root)?;
        (family.teleports, family.forced, family.copy_requested) = (true, true, true);
        self.writer.families[&root].members.keys().for_each(|&id| self.copies.snap_own(id));
        Ok(())
    }

    /// Limits this client's writes, without the packets around them and their resends: at least
    /// 300 bytes a second, and 64,000 unless set. Objects share it by priority and time waited.
    pub fn set_write_bandwidth(&mut self, bytes_per_second: u32) -> Result<(), Error> {
        Budget::check_rate(bytes_per_second)?;
        self.writer.bytes_per_second = bytes_per_second;
        Ok(())
    }

    fn only_root(&self, id: ObjectId) -> Result<ObjectId, Error> {
        let root = self.root_of(id).ok_or(Error::NoSuchObject(id))?;
        if root == id { Ok(id) } else { Err(Error::IsSubobject(id)) }
    }

    fn family(&mut self, root: ObjectId) -> Result<&mut Family, Error> {
        let is_written = self.has_authority(self.only_root(root)?);
        self.writer.families.get_mut(&root).filter(|_| is_written).ok_or(Error::NotWriter(root))
    }

    /// Has the next turn compare every `T` that this client writes.
    #[inline]
    pub(super) fn touch_written<T: Replicated>(&mut self) {
        if T::DESCRIPTOR.transfer().is_some() {
            let object_type = self.schema().index_of(TypeId::of::<T>());
            let members =
                self.writer.families.values_mut().flat_map(|each| each.members.values_mut());
            members.for_each(|member| member.touched |= Some(member.object_type) == object_type);
        }
    }
}
