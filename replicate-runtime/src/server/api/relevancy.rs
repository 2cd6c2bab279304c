//! The settings of an object, and the game's rules, that decide who gets it.

use crate::base::error::Error;
use crate::base::id::{ConnectionId, Handle, ObjectId};
use crate::model::declare::Replicated;
use crate::server::Server;
use crate::server::interest::{ObjectInterest, Viewer};
use crate::server::world::Owner;

impl Server {
    /// The settings of a live object that is not a subobject.
    pub(super) fn interest_of(&self, id: ObjectId) -> Result<&ObjectInterest, Error> {
        self.only_root(id).map(|id| self.relevancy.object(id))
    }

    /// Changes one of an object's settings, and has it judged again if that makes a difference.
    fn set_setting<V: PartialEq>(
        &mut self,
        id: ObjectId,
        setting: fn(&mut ObjectInterest) -> &mut V,
        value: V,
    ) -> Result<(), Error> {
        ignore_if_just_ended!(self, id);
        self.relevancy.objects.set(self.only_root(id)?, setting, value);
        Ok(())
    }

    /// While `forced` is on, an object is relevant to one connection whatever any rule or key says.
    pub fn force_relevant(
        &mut self,
        connection: ConnectionId,
        object: impl Into<ObjectId>,
        forced: bool,
    ) -> Result<(), Error> {
        let id = object.into();
        ignore_if_just_ended!(self, id, connection);
        self.only_root(id).and(self.connections.get(connection))?;
        self.relevancy.set_forced(connection.index(), id, forced);
        Ok(())
    }

    /// Overrides `always_relevant` for one object. While it is on, `owner_only` has no effect.
    pub fn set_always_relevant(
        &mut self,
        object: impl Into<ObjectId>,
        on: bool,
    ) -> Result<(), Error> {
        self.set_setting(object.into(), |it| &mut it.always_relevant, on)
    }

    /// Overrides `owner_only` for one object.
    pub fn set_owner_only(&mut self, object: impl Into<ObjectId>, on: bool) -> Result<(), Error> {
        self.set_setting(object.into(), |it| &mut it.owner_only, on)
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
        let id = root_unless_just_ended!(self, object);
        if let (true, Owner::Object(owner)) = (on, self.world.direct_owner(id)) {
            self.relevancy.prepare_to_follow(&self.world, id, owner)?;
        }
        self.set_setting(id, |it| &mut it.use_owner_relevancy, on)
    }

    /// Overrides `cull_distance` for one object. It must be zero or more, and can be infinite.
    pub fn set_cull_distance(
        &mut self,
        object: impl Into<ObjectId>,
        distance: f32,
    ) -> Result<(), Error> {
        Error::check_range("the cull distance", distance.into(), 0.0, f64::INFINITY)?;
        self.set_setting(object.into(), |it| &mut it.cull_distance, distance.min(f32::MAX))
    }

    /// Marks an object as not drawn. It stops being relevant once it does not
    /// [collide](Self::set_colliding) either.
    pub fn set_hidden(&mut self, object: impl Into<ObjectId>, hidden: bool) -> Result<(), Error> {
        self.set_setting(object.into(), |it| &mut it.hidden, hidden)
    }

    /// Says whether an object collides. A new object does. See [`set_hidden`](Self::set_hidden).
    pub fn set_colliding(
        &mut self,
        object: impl Into<ObjectId>,
        colliding: bool,
    ) -> Result<(), Error> {
        self.set_setting(object.into(), |it| &mut it.colliding, colliding)
    }

    /// Places an object whose type has no `position` field. The position is not sent.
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
        ignore_if_just_ended!(self, id);
        let descriptor = self.world.table_of(self.only_root(id)?)?.descriptor;
        if descriptor.position().is_some() {
            return Err(Error::HasPositionField(descriptor.name()));
        }
        self.relevancy.set_position(&self.world, id, position);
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
        let (child, parent) = (child.into(), parent.into());
        ignore_if_just_ended!(self, child, parent);
        self.relevancy.set_parent(&self.world, self.only_root(child)?, Some(parent))
    }

    /// Undoes [`attach`](Self::attach).
    pub fn detach(&mut self, child: impl Into<ObjectId>) -> Result<(), Error> {
        let root = root_unless_just_ended!(self, child);
        self.relevancy.set_parent(&self.world, root, None)
    }

    /// Gives type `T` a rule of the game's, which can only narrow who gets its objects.
    ///
    /// In each tick the rule is asked about each object that a connection would otherwise get or
    /// keep. It is asked for each of the connection's viewers, and one `true` is enough. A
    /// connection without a viewer is asked about once.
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
