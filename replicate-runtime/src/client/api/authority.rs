//! Objects that this client writes: claiming, spawning, handing over, and how changes are sent.

use std::any::Any;

use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId, SpawnTicket};
use crate::client::Client;
use crate::client::authority::{DEFAULT_HZ, WriteSettings};
use crate::model::declare::{CopyMode, Placement, Replicated};
use crate::model::value::{Bound, Overflow};
use crate::protocol::authority::write_values;
use crate::protocol::budget::Budget;
use crate::protocol::wire::{AuthorityRequest, Handover};
use crate::store::{Values, changed};

impl Client {
    /// Whether this client writes an object or subobject, so that its edits to the copy are sent.
    pub fn has_authority(&self, object: impl Into<ObjectId>) -> bool {
        let id = object.into();
        self.root_of(id).is_some_and(|root| self.writer.writes(root, id))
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
        let descriptor =
            self.schema().types()[self.copies.slots().get(root)?.object_type()].descriptor;
        descriptor.transfer().ok_or(Error::NoAuthorityKey(descriptor.name()))?;
        self.post(AuthorityRequest::Claim { root }.message(true), &[])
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
        let mut image = self.copies.storage().default_image(object_type);
        let all = (0..descriptor.properties().len()).collect();
        let mut live = self.copies.live_in(object_type, &mut *store);
        let mut changes = live.client_edits(&image, &all);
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
        image.apply(&live.table.layout, &mut changes);
        let values = write_values(&live.table.layout, &image, &changed(&changes), None);
        self.writer.warn_of_overflows(&mut self.copies, object_type);
        let (ticket, object_type) = (self.writer.next_ticket(), object_type as u64);
        self.post(AuthorityRequest::Spawn { ticket, object_type, values }.message(true), &[])?;
        Ok(ticket)
    }

    /// Overrides the copy mode of an object that this client writes. Like the settings below, it
    /// covers the object's subobjects, and lasts until the client stops writing it.
    pub fn set_copy_mode(
        &mut self,
        object: impl Into<ObjectId>,
        mode: CopyMode,
    ) -> Result<(), Error> {
        self.settings(object.into()).map(|settings| settings.mode = mode)
    }

    /// Has the next [`send`](Self::send) copy an object whose mode is [`CopyMode::Manual`].
    pub fn request_copy(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let id = object.into();
        self.settings(self.root_of(id).unwrap_or(id)).map(|settings| settings.copy_requested = true)
    }

    /// Holds back this client's changes to an object, so that calls go without them. A handover
    /// still sends them.
    pub fn pause(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        self.settings(object.into()).map(|settings| settings.paused = true)
    }

    /// Ends a [`pause`](Self::pause).
    pub fn resume(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        self.settings(object.into()).map(|settings| settings.paused = false)
    }

    /// Overrides the priority with which an object's writes share the
    /// [bandwidth](Self::set_write_bandwidth). It must be positive and finite.
    pub fn set_priority(
        &mut self,
        object: impl Into<ObjectId>,
        priority: f32,
    ) -> Result<(), Error> {
        Placement::check_priority(priority)?;
        self.settings(object.into()).map(|settings| settings.priority = priority)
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
        self.settings(object.into()).map(|settings| settings.rate.update_hz = Some(hertz))
    }

    /// Has an object's changes go out with the next [`send`](Self::send), whatever its update rate.
    pub fn force_update(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let id = object.into();
        self.settings(self.root_of(id).unwrap_or(id)).map(|settings| settings.forced = true)
    }

    /// Says that this client's next changes to an object and its subobjects are a jump, as
    /// [`Server::teleport`](crate::Server::teleport) does of the server's. It also
    /// [forces an update](Self::force_update), and asks for a copy in the manual mode.
    pub fn teleport(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let root = self.only_root(object.into())?;
        self.writer.families.written(root).map(|family| family.teleport(&mut self.copies))
    }

    /// Limits this client's writes, without the packets around them and their resends: at least
    /// 300 bytes a second, and 64,000 unless set. Objects share it by priority and time waited.
    pub fn set_write_bandwidth(&mut self, bytes_per_second: u32) -> Result<(), Error> {
        Budget::check_rate(bytes_per_second)?;
        self.writer.bandwidth.bytes_per_second = bytes_per_second;
        Ok(())
    }

    fn give_up(&mut self, id: ObjectId, handover: Handover) -> Result<(), Error> {
        let root = self.only_root(id)?;
        self.writer.give_up(root, handover, &mut self.copies, &mut self.channel)
    }

    fn settings(&mut self, id: ObjectId) -> Result<&mut WriteSettings, Error> {
        let root = self.only_root(id)?;
        Ok(&mut self.writer.families.written(root)?.settings)
    }

    fn only_root(&self, id: ObjectId) -> Result<ObjectId, Error> {
        let root = self.root_of(id).ok_or(Error::NoSuchObject(id))?;
        if root == id { Ok(id) } else { Err(Error::IsSubobject(id)) }
    }
}
