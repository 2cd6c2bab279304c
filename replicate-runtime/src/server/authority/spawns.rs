//! The objects that clients spawn.

use std::any::Any;
use std::time::Duration;

use super::check::Verdict;
use super::writes::{Fault, values};
use crate::base::error::{Error, PacketError, Refusal};
use crate::base::id::{ConnectionId, ObjectId};
use crate::event::ServerEvent;
use crate::model::declare::{Replicated, Transfer};
use crate::model::row::RowId;
use crate::protocol::authority::{check_client_changes, check_item_ids, read_values};
use crate::server::Server;
use crate::store::{Image, Store};

#[derive(Clone, Copy)]
pub(super) struct Spawner {
    quota: usize,
    spawn: fn(&mut Server, Box<dyn Any + Send + Sync>) -> Result<ObjectId, Error>,
}

impl Server {
    /// Lets each client [spawn](crate::Client::spawn) objects of a type with `authority`, until
    /// `quota` of those that it spawned are live, whoever owns them by then. A quota of 0 ends
    /// that, and despawns nothing.
    ///
    /// # Errors
    ///
    /// [`Error::NoAuthorityKey`] if the type has no `authority` key.
    pub fn allow_client_spawns<T: Replicated>(&mut self, quota: usize) -> Result<(), Error> {
        let object_type = self.shared_type::<T>()?;
        self.world.spawnable::<T>()?;
        let spawn = |server: &mut Self, value: Box<dyn Any + Send + Sync>| {
            let value = value.downcast::<T>().expect("it comes from a store of this type");
            server.spawn(*value).map(ObjectId::from)
        };
        self.authority.spawners.insert(object_type, Spawner { quota, spawn });
        Ok(())
    }

    /// The answer to a client's spawn, unless the connection cannot go on.
    pub(super) fn spawn_for(
        &mut self,
        from: ConnectionId,
        object_type: u64,
        bytes: &[u8],
    ) -> Result<Result<ObjectId, Refusal>, PacketError> {
        let object_type = usize::try_from(object_type).unwrap_or(usize::MAX);
        let spawner = self.authority.spawners.get(&object_type).filter(|each| each.quota > 0);
        let Some(&spawner) = spawner else {
            return Ok(Err(Refusal::NotAllowed));
        };
        if *self.authority.account(from).spawned.entry(object_type).or_default() >= spawner.quota {
            return Ok(Err(Refusal::Quota));
        }
        match self.build(from, object_type, bytes) {
            Ok(store) => Ok(self.spawn_built(from, object_type, spawner, store)),
            Err(fault) => {
                fault.count(&mut self.authority.account(from).refused)?;
                Ok(Err(Refusal::NotAllowed))
            }
        }
    }

    fn spawn_built(
        &mut self,
        from: ConnectionId,
        object_type: usize,
        Spawner { spawn, .. }: Spawner,
        mut store: Box<dyn Store>,
    ) -> Result<ObjectId, Refusal> {
        let id = spawn(self, store.take(0).expect("it has been built")).map_err(|error| {
            tracing::warn!("the spawn of connection {from} failed: {error}");
            Refusal::NotAllowed
        })?;
        self.authority.account(from).spawned.entry(object_type).and_modify(|live| *live += 1);
        self.authority.objects.entry(id).and_modify(|shared| shared.spawner = Some(from));
        let object = self.world.event_object(id);
        self.world.push_event(ServerEvent::ClientSpawned { object, connection: from });
        if self.transfer(id) != Some(Transfer::Master) {
            self.hand_to_connection(id, Some(from), false);
        }
        Ok(id)
    }

    /// A store that has the checked value at its first place.
    fn build(
        &mut self,
        from: ConnectionId,
        object_type: usize,
        bytes: &[u8],
    ) -> Result<Box<dyn Store>, Fault> {
        let table = self.world.table(object_type);
        let defaults = Image::new(table, RowId::DEFAULTS);
        let changes =
            read_values(&table.layout, &defaults, bytes, |_| true).map_err(Fault::Unreadable)?;
        check_item_ids(&changes, self.world.tick()).map_err(Fault::Unreadable)?;
        check_client_changes(
            &table.layout,
            &defaults,
            &changes,
            self.schema().client_value_limit(),
        )
        .map_err(Fault::Unreadable)?;
        let mut store = (self.schema().types()[object_type].factory.new_store)();
        store.insert_default(0, ObjectId::default());
        self.world.live_at(object_type, 0).with_store(&mut *store).write(values(&changes));
        let verdict =
            self.authority.checks.get_mut(&object_type).map_or(Verdict::Accept, |check| {
                check(from, ObjectId::default(), (Duration::ZERO, false), None, &mut *store)
            });
        (verdict == Verdict::Accept).then_some(store).ok_or(Fault::Rejected)
    }
}
