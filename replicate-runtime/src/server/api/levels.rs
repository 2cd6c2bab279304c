//! Levels: maps, placed objects and streaming.

use crate::base::error::Error;
use crate::base::id::{ConnectionId, Handle, LevelId, ObjectId};
use crate::base::limits::MAX_LEVEL_NAME_LEN;
use crate::model::declare::Replicated;
use crate::protocol::level::{Level, LevelBlock, LevelIndex};
use crate::server::Server;
use crate::server::interest::Route;

/// A level that has passed every check: its blocks, and the route of each root in their order.
type Checked = (Vec<LevelBlock>, Vec<Route>);

impl Server {
    /// Closes every level, and opens this one as the *map*. Every client is asked to load the map,
    /// and each object that is spawned from now on is in it.
    ///
    /// The connections stay, and so do the objects that are [in no level](Self::set_level). Each
    /// client starts a new [sync](Self::sync_progress), which completes once it has the new map.
    ///
    /// # Errors
    ///
    /// Those of [`open_level`](Self::open_level).
    pub fn change_map(&mut self, name: &str, level: &Level) -> Result<LevelId, Error> {
        let checked = self.check_level(name, level)?;
        self.levels.ids().into_iter().try_for_each(|open| self.close_level(open))?;
        let map = self.open_checked(name, checked);
        let (levels, connections, cx) = &mut self.levels();
        levels.set_map(map, connections, cx);
        Ok(map)
    }

    /// Spawns the objects of a level, beside those of the map. It goes only to the clients that it
    /// is [streamed](Self::stream_level) to, which are given its `name` to find it by.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidLevel`], [`Error::TooManyLevels`], [`Error::OutOfRange`] for a name of more
    /// than 1,024 bytes, and those of [`spawn`](Self::spawn).
    pub fn open_level(&mut self, name: &str, level: &Level) -> Result<LevelId, Error> {
        self.check_level(name, level).map(|checked| self.open_checked(name, checked))
    }

    /// Despawns every object in a level, or releases it to its pool, and has clients unload it.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchLevel`].
    pub fn close_level(&mut self, level: LevelId) -> Result<(), Error> {
        self.levels.get(level)?;
        let mut roots = self.relevancy.members(&self.world, level);
        roots.retain(|&id| self.world.parent_of(id).is_none());
        roots.into_iter().for_each(|id| self.despawn_or_release(id));
        let (levels, _, cx) = &mut self.levels();
        levels.close(level, cx);
        Ok(())
    }

    /// Asks one client to load an open level, or ends its copies there and has it unload. The map
    /// is every client's, so for the map this does nothing.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchLevel`].
    pub fn stream_level(
        &mut self,
        connection: ConnectionId,
        level: LevelId,
        on: bool,
    ) -> Result<(), Error> {
        ignore_if_just_ended!(self, connection);
        self.connections.get(connection).and(self.levels.get(level))?;
        let (levels, connections, cx) = &mut self.levels();
        levels.stream(&mut connections[connection.index()], level, on, cx);
        Ok(())
    }

    /// Whether a client has said that it has loaded a level, which is still its to have.
    pub fn has_loaded(&self, connection: ConnectionId, level: LevelId) -> bool {
        self.connections.contains(connection)
            && self.relevancy.has_loaded(connection.index(), Some(level))
    }

    /// Moves a spawned object into a level. With `None` it is in no level: it needs no loading, and
    /// outlasts every change of map.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchLevel`], or [`Error::IsPlaced`] for an object that is placed in a level.
    pub fn set_level(
        &mut self,
        object: impl Into<ObjectId>,
        level: Option<LevelId>,
    ) -> Result<(), Error> {
        let id = root_unless_just_ended!(self, object);
        level.map(|level| self.levels.get(level)).transpose()?;
        if self.placed_key(id).is_some_and(|(own, _)| level != Some(own)) {
            return Err(Error::IsPlaced(id));
        }
        self.relevancy.set_level(&self.world, id, level);
        Ok(())
    }

    /// The level that an object is in.
    pub fn level_of(&self, object: impl Into<ObjectId>) -> Option<LevelId> {
        self.relevancy.object(self.root(object).ok()?).level
    }

    /// The `T` that is placed in a level under a key, unless it has been despawned.
    pub fn placed<T: Replicated>(&self, level: LevelId, key: u64) -> Option<Handle<T>> {
        let object = self.levels.get(level).ok()?.index.id_of(key)?.into();
        self.get(object).map(|_| object)
    }

    /// The level in which an object is placed, and its key there.
    pub fn placed_key(&self, object: impl Into<ObjectId>) -> Option<(LevelId, u64)> {
        let id = object.into();
        let level = self.level_of(id)?;
        Some((level, self.levels.get(level).ok()?.index.key_of(id)?))
    }

    fn check_level(&mut self, name: &str, level: &Level) -> Result<Checked, Error> {
        let (len, max) = (name.len() as f64, MAX_LEVEL_NAME_LEN as f64);
        Error::check_range("the length of a level's name", len, 0.0, max)?;
        self.levels.check_room()?;
        let blocks = level.blocks(self.schema())?;
        self.world.check_placeable(&blocks)?;
        let objects = blocks.iter().flat_map(|block| &block.objects).map(|(_, placed)| placed);
        let roots = objects.filter(|placed| placed.parent.is_none());
        let routes =
            roots.map(|it| self.relevancy.nodes.route_any(it.as_any(), it.value.type_name()));
        let routes = routes.collect::<Result<_, _>>()?;
        Ok((blocks, routes))
    }

    fn open_checked(&mut self, name: &str, (blocks, routes): Checked) -> LevelId {
        let (homes, fingerprint) = self.world.place(&blocks);
        let level = self.levels.open(name, fingerprint, LevelIndex::new(&blocks, &homes));
        let mut routes = routes.into_iter();
        for (block, home) in blocks.iter().zip(homes) {
            for (slot, (_, placed)) in block.objects.iter().enumerate() {
                let id = home.id(slot);
                let parent =
                    placed.parent.and_then(|key| self.levels.get(level).ok()?.index.id_of(key));
                if let Some(parent) = parent {
                    self.world.adopt(parent, id);
                    self.relevancy.add_subobject(&self.world, parent, id);
                } else {
                    let route = routes.next().expect("each root has a route");
                    self.relevancy.add(&mut self.world, id, route);
                    self.relevancy.put_in_level(id, Some(level));
                    self.register_authority(id);
                }
            }
        }
        level
    }
}
