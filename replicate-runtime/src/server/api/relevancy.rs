//! The settings of an object, and the game's rules, that decide who gets it.

use crate::base::error::Error;
use crate::base::id::{ConnectionId, Handle, ObjectId};
use crate::model::declare::Replicated;
use crate::server::Server;
use crate::server::interest::{Site, Viewer};
use crate::server::world::Owner;

impl Server {
    /// The site of a live object that is not a subobject.
    pub(crate) fn site(&self, id: ObjectId) -> Result<&Site, Error> {
        self.only_root(id).map(|_| &self.relevancy.sites[id])
    }

    /// Changes one of an object's settings, and has it judged again if that makes a difference.
    fn set_setting<V: PartialEq>(
        &mut self,
        id: ObjectId,
        setting: fn(&mut Site) -> &mut V,
        value: V,
    ) -> Result<(), Error> {
        if self.has_just_ended(id) {
            return Ok(());
        }
        self.site(id)?;
        if *setting(&mut self.relevancy.sites[id]) != value {
            *setting(self.relevancy.edit(id)) = value;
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
        if self.has_just_ended(id) || self.has_just_closed(connection) {
            return Ok(());
        }
        self.site(id).and(self.connections.get(connection))?;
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
    ///
    /// # Errors
    ///
    /// [`Error::RelevancyCycle`] if its relevancy would depend on itself.
    pub fn set_use_owner_relevancy(
        &mut self,
        object: impl Into<ObjectId>,
        on: bool,
    ) -> Result<(), Error> {
        let id = object.into();
        if self.has_just_ended(id) {
            return Ok(());
        }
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
    ///
    /// # Errors
    ///
    /// [`Error::HasPositionField`] if the type has one, and [`Error::NotFinite`] for a NaN or an
    /// infinity.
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
        if self.has_just_ended(id) {
            return Ok(());
        }
        let descriptor = self.world.table_of(self.only_root(id)?)?.descriptor;
        if descriptor.position().is_some() {
            return Err(Error::HasPositionField(descriptor.name()));
        }
        self.relevancy.place(&self.world, id, position);
        Ok(())
    }

    /// Attaches an object to a parent, whose relevancy it then has. Despawning the parent
    /// detaches it.
    ///
    /// # Errors
    ///
    /// [`Error::RelevancyCycle`] if its relevancy would depend on itself.
    pub fn attach(
        &mut self,
        child: impl Into<ObjectId>,
        parent: impl Into<ObjectId>,
    ) -> Result<(), Error> {
        let child = child.into();
        let parent = parent.into();
        if self.has_just_ended(child) || self.has_just_ended(parent) {
            return Ok(());
        }
        self.relevancy.attach(&self.world, self.only_root(child)?, Some(parent))
    }

    /// Undoes [`attach`](Self::attach).
    pub fn detach(&mut self, child: impl Into<ObjectId>) -> Result<(), Error> {
        let child = child.into();
        if self.has_just_ended(child) {
            return Ok(());
        }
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
}
