//! Viewers, interest keys, and the settings of an object that decide who gets it.

use super::Server;
use crate::diff::Owner;
use crate::relevancy::Site;
use crate::{ConnectionId, Error, Handle, ObjectId, Replicated, SpatialHash, Viewer, Viewpoint};

impl Server {
    /// The site of a live object that is not a subobject.
    pub(super) fn site(&self, id: ObjectId) -> Result<&Site, Error> {
        self.only_root(id).map(|_| &self.relevancy.sites[id])
    }

    /// Changes one of an object's settings, and has it judged again if that makes a difference.
    fn set_setting<V: PartialEq>(
        &mut self,
        id: ObjectId,
        setting: fn(&mut Site) -> &mut V,
        value: V,
    ) -> Result<(), Error> {
        self.site(id)?;
        if *setting(&mut self.relevancy.sites[id]) != value {
            *setting(self.relevancy.edit(id)) = value;
        }
        Ok(())
    }

    /// Gives a connection one viewer, at this place. Until it has one, it gets no object that has
    /// a position, unless an earlier rule says so.
    pub fn set_viewer(
        &mut self,
        connection: ConnectionId,
        position: [f32; 3],
    ) -> Result<(), Error> {
        self.set_viewers(connection, &[Viewpoint::at(position)])
    }

    /// Replaces a connection's viewers, as for a split screen. There can be none, and at most 64.
    pub fn set_viewers(
        &mut self,
        connection: ConnectionId,
        viewers: &[Viewpoint],
    ) -> Result<(), Error> {
        self.roster.get(connection)?;
        let most = Viewpoint::MAX_PER_CONNECTION as f64;
        Error::check_range("the number of viewers", viewers.len() as f64, 0.0, most)?;
        if !viewers.iter().all(Viewpoint::is_finite) {
            return Err(Error::NotFinite);
        }
        self.relevancy.set_viewpoints(connection.index(), viewers);
        Ok(())
    }

    /// A connection's viewers.
    pub fn viewers(&self, connection: ConnectionId) -> Option<&[Viewpoint]> {
        self.roster.get(connection).ok()?;
        Some(&self.relevancy.outlooks[connection.index()].viewpoints)
    }

    /// Sets the object that a connection's camera follows. It is relevant wherever it is, and
    /// counts most under a budget. It does not move the viewers.
    pub fn set_view_target(
        &mut self,
        connection: ConnectionId,
        object: impl Into<ObjectId>,
    ) -> Result<(), Error> {
        let id = object.into();
        self.site(id)?;
        self.clear_view_target(connection)?;
        self.relevancy.pin(connection.index(), id).view_target = Some(id);
        Ok(())
    }

    /// Leaves a connection without a view target, as despawning the target does.
    pub fn clear_view_target(&mut self, connection: ConnectionId) -> Result<(), Error> {
        self.roster.get(connection)?;
        if let Some(old) = self.relevancy.outlooks[connection.index()].view_target.take() {
            self.relevancy.reconsider(connection.index(), old);
        }
        Ok(())
    }

    /// Makes an object relevant to one connection whatever any rule or key says, or ends that.
    pub fn force_relevant(
        &mut self,
        connection: ConnectionId,
        object: impl Into<ObjectId>,
        forced: bool,
    ) -> Result<(), Error> {
        let id = object.into();
        self.site(id).and(self.roster.get(connection))?;
        let objects = &mut self.relevancy.pin(connection.index(), id).forced;
        _ = if forced { objects.insert(id) } else { objects.remove(&id) };
        Ok(())
    }

    /// Overrides `always_relevant` for one object. While it is on, `owner_only` has no effect.
    pub fn set_always_relevant(
        &mut self,
        object: impl Into<ObjectId>,
        on: bool,
    ) -> Result<(), Error> {
        self.set_setting(object.into(), |site| &mut site.always_relevant, on)
    }

    /// Overrides `owner_only` for one object.
    pub fn set_owner_only(&mut self, object: impl Into<ObjectId>, on: bool) -> Result<(), Error> {
        self.set_setting(object.into(), |site| &mut site.owner_only, on)
    }

    /// Overrides `use_owner_relevancy` for one object. It has an effect while the object has an
    /// [owning object](Self::set_owning_object).
    pub fn set_use_owner_relevancy(
        &mut self,
        object: impl Into<ObjectId>,
        on: bool,
    ) -> Result<(), Error> {
        let id = object.into();
        self.site(id)?;
        if let (true, Owner::Object(owner)) = (on, self.world.details(id)?.owner) {
            self.relevancy.link(&self.world, id, owner)?;
        }
        self.set_setting(id, |site| &mut site.use_owner_relevancy, on)
    }

    /// Overrides `cull_distance` for one object. It must be zero or more, and can be infinite.
    pub fn set_cull_distance(
        &mut self,
        object: impl Into<ObjectId>,
        distance: f32,
    ) -> Result<(), Error> {
        Error::check_range("the cull distance", distance.into(), 0.0, f64::INFINITY)?;
        self.set_setting(object.into(), |site| &mut site.cull_distance, distance.min(f32::MAX))
    }

    /// Marks an object as not drawn. It stops being relevant once it does not
    /// [collide](Self::set_colliding) either.
    pub fn set_hidden(&mut self, object: impl Into<ObjectId>, hidden: bool) -> Result<(), Error> {
        self.set_setting(object.into(), |site| &mut site.hidden, hidden)
    }

    /// Says whether an object collides, as it does at first. See [`set_hidden`](Self::set_hidden).
    pub fn set_colliding(
        &mut self,
        object: impl Into<ObjectId>,
        colliding: bool,
    ) -> Result<(), Error> {
        self.set_setting(object.into(), |site| &mut site.colliding, colliding)
    }

    /// Places an object whose type has no `position` field. The place is not sent.
    pub fn set_position(
        &mut self,
        object: impl Into<ObjectId>,
        position: [impl Into<f64>; 3],
    ) -> Result<(), Error> {
        let position = position.map(Into::into);
        if !position.iter().all(|coordinate| coordinate.is_finite()) {
            return Err(Error::NotFinite);
        }
        self.place(object.into(), Some(position))
    }

    /// Undoes [`set_position`](Self::set_position).
    pub fn clear_position(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        self.place(object.into(), None)
    }

    fn place(&mut self, id: ObjectId, position: Option<[f64; 3]>) -> Result<(), Error> {
        let descriptor = self.world.table_of(self.only_root(id)?)?.descriptor;
        if descriptor.position().is_some() {
            return Err(Error::HasPositionField(descriptor.name()));
        }
        self.relevancy.place(&self.world, id, position);
        Ok(())
    }

    /// Attaches an object to a parent, whose relevancy it then has. Despawning the parent
    /// detaches it.
    pub fn attach(
        &mut self,
        child: impl Into<ObjectId>,
        parent: impl Into<ObjectId>,
    ) -> Result<(), Error> {
        self.relevancy.attach(&self.world, self.only_root(child)?, Some(parent.into()))
    }

    /// Undoes [`attach`](Self::attach).
    pub fn detach(&mut self, child: impl Into<ObjectId>) -> Result<(), Error> {
        self.relevancy.attach(&self.world, self.only_root(child)?, None)
    }

    /// Gives type `T` a rule of the game's, which can only narrow who gets its objects.
    ///
    /// In each tick it is asked about each object that a connection would otherwise get or keep,
    /// for each of that connection's viewers, or once if it has none. One `true` is enough.
    pub fn set_relevancy_rule<T: Replicated>(
        &mut self,
        rule: impl Fn(Handle<T>, &T, &Viewer<'_>) -> bool + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let rule = move |id: ObjectId, viewer: &Viewer<'_>| {
            viewer.scene().get(id.into()).is_some_and(|value| rule(id.into(), value, viewer))
        };
        self.relevancy.set_rule(
            &self.world,
            self.schema().type_index::<T>()?,
            Some(Box::new(rule)),
        );
        Ok(())
    }

    /// Undoes [`set_relevancy_rule`](Self::set_relevancy_rule).
    pub fn clear_relevancy_rule<T: Replicated>(&mut self) -> Result<(), Error> {
        self.relevancy.set_rule(&self.world, self.schema().type_index::<T>()?, None);
        Ok(())
    }

    /// Keeps an object from the connections that do not [subscribe](Self::subscribe) to `key`.
    /// Key 0, which objects start with, is global. It replaces a spatial key.
    pub fn set_interest_key(&mut self, object: impl Into<ObjectId>, key: u64) -> Result<(), Error> {
        let id = object.into();
        self.set_spatial_key(id, false)?;
        self.relevancy.set_key(id, key);
        Ok(())
    }

    /// An object's interest key. A spatial one is as of the last tick.
    pub fn interest_key(&self, object: impl Into<ObjectId>) -> Option<u64> {
        Some(self.site(object.into()).ok()?.key)
    }

    /// Lets a connection get the objects that have `key`, where they are otherwise relevant.
    pub fn subscribe(&mut self, connection: ConnectionId, key: u64) -> Result<(), Error> {
        self.relevancy.subscribe(self.roster.get(connection)?.id.index(), key, true);
        self.forget_request(connection, key);
        Ok(())
    }

    /// Undoes [`subscribe`](Self::subscribe).
    pub fn unsubscribe(&mut self, connection: ConnectionId, key: u64) -> Result<(), Error> {
        self.relevancy.subscribe(self.roster.get(connection)?.id.index(), key, false);
        self.forget_request(connection, key);
        Ok(())
    }

    /// The keys that a connection subscribes to, in order, apart from the spatial hash's.
    pub fn subscriptions(&self, connection: ConnectionId) -> impl Iterator<Item = u64> {
        let outlook =
            self.roster.get(connection).map(|_| &self.relevancy.outlooks[connection.index()]);
        outlook.into_iter().flat_map(|outlook| &outlook.keys).copied()
    }

    /// From the next tick on, keeps every connection subscribed to the cells around its viewers.
    pub fn set_spatial_hash(&mut self, hash: SpatialHash) {
        self.relevancy.set_spatial_hash(&self.world, hash);
    }

    /// Keeps an object's interest key that of its cell in the [spatial hash](Self::set_spatial_hash),
    /// or ends that and gives it key 0. An object without a position takes its owner's place: an
    /// owning object's position, or a connection's first viewer.
    pub fn set_spatial_key(&mut self, object: impl Into<ObjectId>, on: bool) -> Result<(), Error> {
        let id = object.into();
        self.site(id)?;
        self.relevancy.set_spatial_key(id, on)
    }
}
