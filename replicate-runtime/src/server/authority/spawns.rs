//! The objects that clients spawn.

use std::any::Any;
use std::collections::BTreeMap;

use super::Context;
use crate::base::error::{Error, Refusal};
use crate::base::id::{ConnectionId, ObjectId};
use crate::server::interest::Relevancy;
use crate::server::world::World;

/// Adds a value of one type to the world.
type Spawn = fn(&mut World, &mut Relevancy, Box<dyn Any>) -> Result<ObjectId, Error>;

struct Rule {
    quota: usize,
    spawn: Spawn,
}

#[derive(Default)]
pub(crate) struct ClientSpawns {
    /// By type.
    rules: BTreeMap<usize, Rule>,
    /// For each open connection and type, how many of the objects that it spawned are live.
    live: BTreeMap<ConnectionId, BTreeMap<usize, usize>>,
}

impl ClientSpawns {
    pub fn allow(&mut self, object_type: usize, quota: usize, spawn: Spawn) {
        self.rules.insert(object_type, Rule { quota, spawn });
    }

    /// `object_type` is the client's word, and need not be in the schema.
    pub(super) fn check_quota(
        &self,
        from: ConnectionId,
        object_type: usize,
    ) -> Result<(), Refusal> {
        let live = self.live.get(&from).and_then(|live| live.get(&object_type));
        match self.rules.get(&object_type).map_or(0, |rule| rule.quota) {
            0 => Err(Refusal::NotAllowed),
            quota if live.is_some_and(|&live| live >= quota) => Err(Refusal::Quota),
            _ => Ok(()),
        }
    }

    /// Adds a checked value to the world, for a client that is within its quota.
    pub(super) fn spawn(
        &mut self,
        cx: &mut Context<'_>,
        from: ConnectionId,
        object_type: usize,
        value: Box<dyn Any>,
    ) -> Result<ObjectId, Refusal> {
        // A client that has yet to load the map has asked for this in the last one.
        if !cx.relevancy.has_loaded(from.index(), cx.relevancy.map()) {
            return Err(Refusal::NotAllowed);
        }
        let id =
            (self.rules[&object_type].spawn)(cx.world, cx.relevancy, value).map_err(|error| {
                tracing::warn!("the spawn of connection {from} failed: {error}");
                Refusal::NotAllowed
            })?;
        self.note_spawned(from, object_type);
        Ok(id)
    }

    fn note_spawned(&mut self, spawner: ConnectionId, object_type: usize) {
        debug_assert!(self.check_quota(spawner, object_type).is_ok());
        *self.live.entry(spawner).or_default().entry(object_type).or_default() += 1;
    }

    pub(super) fn note_ended(&mut self, spawner: ConnectionId, object_type: usize) {
        if let Some(live) = self.live.get_mut(&spawner) {
            live.entry(object_type).and_modify(|live| *live -= 1);
        }
    }

    pub(super) fn remove_connection(&mut self, connection: ConnectionId) {
        self.live.remove(&connection);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quota_counts_one_clients_live_objects_of_one_type() {
        let (first, second) = (ConnectionId::new(1, 0), ConnectionId::new(2, 1));
        let mut spawns = ClientSpawns::default();
        spawns.allow(0, 1, |_, _, _| unreachable!());
        spawns.note_spawned(first, 0);
        assert_eq!(spawns.check_quota(first, 0), Err(Refusal::Quota));
        assert_eq!(spawns.check_quota(first, usize::MAX), Err(Refusal::NotAllowed));
        assert_eq!(spawns.check_quota(second, 0), Ok(()));
        spawns.note_ended(first, 0);
        assert_eq!(spawns.check_quota(first, 0), Ok(()));
    }
}
