//! Dormancy.

use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId};
use crate::model::declare::Dormancy;
use crate::server::Server;

impl Server {
    /// Overrides the dormancy of an object's type. A change to `DormantPartial` starts with it
    /// dormant for no connection. Writes that were held go out.
    pub fn set_dormancy(
        &mut self,
        object: impl Into<ObjectId>,
        dormancy: Dormancy,
    ) -> Result<(), Error> {
        let id = root_unless_just_ended!(self, object);
        if self.relevancy.object(id).dormancy == dormancy {
            return Ok(());
        }
        let was_dormant = self.relevancy.object(id).is_dormant();
        self.relevancy.set_dormancy(id, dormancy, self.world.tick() + 1);
        if was_dormant {
            self.fan_out.release_held(&self.world, id, None);
        }
        if was_dormant && dormancy != Dormancy::DormantAll {
            for id in self.world.with_descendants(id) {
                for (connection, _) in self.fan_out.subscriptions.of(id.block(), id.bit()) {
                    self.relevancy.reconsider(connection, id);
                }
            }
        }
        // The last change before it sleeps must not wait for a turn, and then be held.
        self.world.skip_wait(id);
        Ok(())
    }

    /// An object's dormancy.
    pub fn dormancy(&self, object: impl Into<ObjectId>) -> Option<Dormancy> {
        Some(self.relevancy.object(self.root(object).ok()?).dormancy)
    }

    /// Makes an object that is `DormantPartial` dormant or awake for one connection.
    ///
    /// # Errors
    ///
    /// [`Error::NotPartlyDormant`] for any other object.
    pub fn set_dormant_for(
        &mut self,
        object: impl Into<ObjectId>,
        connection: ConnectionId,
        dormant: bool,
    ) -> Result<(), Error> {
        let id = object.into();
        ignore_if_just_ended!(self, id, connection);
        let index = self.connections.get(connection)?.id.index();
        if self.relevancy.object(self.only_root(id)?).dormancy != Dormancy::DormantPartial {
            return Err(Error::NotPartlyDormant(id));
        }
        if dormant {
            if self.relevancy.sleep_for(index, id, self.world.tick() + 1) {
                self.world.skip_wait(id);
            }
        } else if self.relevancy.wake_for(index, id) {
            self.fan_out.release_held(&self.world, id, Some(index));
            for &subobject in &self.world.with_descendants(id)[1..] {
                self.relevancy.reconsider(index, subobject);
            }
        }
        Ok(())
    }

    /// Sends a dormant object's changes in the next tick, those written after this call included,
    /// and leaves it dormant. Only a server that
    /// [holds such writes](crate::ServerConfig::hold_dormant_writes) needs it.
    pub fn flush_dormancy(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        let object = object.into();
        ignore_if_just_ended!(self, object);
        let id = self.root(object)?;
        if self.relevancy.object(id).is_dormant() {
            self.world.skip_wait(id);
            self.fan_out.release_held(&self.world, id, None);
        }
        Ok(())
    }
}
