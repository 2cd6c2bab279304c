//! Copies, events and contexts.

use std::any::{Any, TypeId};
use std::ops::{Index, IndexMut};

use crate::base::error::Error;
use crate::base::id::{Handle, ObjectId, no_such_object};
use crate::client::Client;
use crate::client::authority::Writer;
use crate::client::channel::ClientChannel;
use crate::client::predict::Predictor;
use crate::client::replica::{Copies, ReceiveHook, Storage};
use crate::client::session::Session;
use crate::client::smooth::Smoothing;
use crate::event::{ClientEvent, Queued};
use crate::model::declare::{Replicated, Singleton, newest};
use crate::model::handler::Role;
use crate::model::row::Flag;
use crate::model::value::TypeRef;
use crate::schema::Schema;
use crate::store::Values;

impl Client {
    /// A client that starts its handshake at its first [`send`](Self::send).
    pub fn new(schema: Schema) -> Self {
        Self {
            session: Session::new(),
            channel: ClientChannel::new(&schema),
            predictor: schema.is_stepped().then(|| Box::new(Predictor::new(&schema))),
            is_in_frame: false,
            copies: Copies::new(schema),
            writer: Writer::default(),
            smoothing: Smoothing::default(),
            round_trip: None,
        }
    }

    /// The schema that the client was made with.
    pub fn schema(&self) -> &Schema {
        self.copies.schema()
    }

    /// Whether the client holds a copy of an object.
    pub fn contains(&self, object: impl Into<ObjectId>) -> bool {
        self.copies.slots().get(object.into()).is_ok()
    }

    /// The type of a copy.
    pub fn type_of(&self, object: impl Into<ObjectId>) -> Option<TypeRef> {
        let slot = self.copies.slots().get(object.into()).ok()?;
        Some(self.copies.storage().event_object(slot).object_type())
    }

    /// The copy of an object, unless it has not arrived or has ended.
    #[inline]
    pub fn get<T: Replicated>(&self, object: Handle<T>) -> Option<&T> {
        self.copies.get(object.id())
    }

    /// A copy, to be edited. Unless this client [writes](Self::has_authority) it, nothing is sent,
    /// and an edited property keeps its value until the server next changes it.
    pub fn get_mut<T: Replicated>(&mut self, object: Handle<T>) -> Option<&mut T> {
        self.copies.get_mut(object.id())
    }

    /// Every copy of type `T`, in no promised order.
    pub fn iter<T: Replicated>(&self) -> impl Iterator<Item = (Handle<T>, &T)> {
        self.copies.storage().values().into_iter().flat_map(Values::iter)
    }

    /// The copy of the one object of a type with `#[rep(singleton)]`, once it has arrived. If the
    /// server has replaced the object and both copies are here, this is the new one.
    pub fn singleton<T: Singleton>(&self) -> Option<(Handle<T>, &T)> {
        newest(self.iter())
    }

    /// Every copy of type `T`, to be edited as with [`get_mut`](Self::get_mut).
    pub fn iter_mut<T: Replicated>(&mut self) -> impl Iterator<Item = (Handle<T>, &mut T)> {
        if T::DESCRIPTOR.transfer().is_some()
            && let Some(object_type) = self.schema().index_of(TypeId::of::<T>())
        {
            self.writer.families.touch_all(object_type);
        }
        self.copies.values_mut().into_iter().flat_map(Values::iter_mut)
    }

    /// The parked copies of pooled objects of type `T`, as their last lives left them, in no
    /// promised order.
    pub fn parked<T: Replicated>(&self) -> impl Iterator<Item = &T> {
        self.copies.storage().values::<T>().into_iter().flat_map(|values| values.parked.values())
    }

    /// The copy of an object's subobject of type `T`. Of several, it is the first in order of id.
    pub fn component<T: Replicated>(&self, parent: impl Into<ObjectId>) -> Option<Handle<T>> {
        self.subobjects(parent).map(Handle::from).find(|&subobject| self.get(subobject).is_some())
    }

    /// The copies of the subobjects directly under an object, in order of id.
    pub fn subobjects(&self, parent: impl Into<ObjectId>) -> impl Iterator<Item = ObjectId> {
        self.copies.slots().children(parent.into())
    }

    /// The object that this copy is a subobject of.
    pub fn parent_of(&self, subobject: impl Into<ObjectId>) -> Option<ObjectId> {
        self.copies.slots().get(subobject.into()).ok()?.origin().parent()
    }

    /// The object at the top of this copy's parents, or itself if it has none.
    pub fn root_of(&self, object: impl Into<ObjectId>) -> Option<ObjectId> {
        self.copies.slots().root_of(object.into())
    }

    /// The server tick that a copy shows. All its permitted properties have their values of that
    /// tick, and so do those of its root and of the root's other subobjects. It never goes back.
    pub fn tick_of(&self, object: impl Into<ObjectId>) -> Option<u64> {
        let slots = self.copies.slots();
        let root = slots.root(slots.get(object.into()).ok()?);
        Some(self.copies.storage().version(root).tick().max(root.subobjects_tick))
    }

    /// This client's role for an object: whether it writes the object, or else whether it owned
    /// the object at the copy's tick.
    pub fn role(&self, object: impl Into<ObjectId>) -> Option<Role> {
        let id = object.into();
        let role = self.copies.version(id).map(Storage::role)?;
        Some(if self.has_authority(id) { Role::Authority } else { role })
    }

    /// Whether this client owns the object and the server has marked it as autonomous.
    pub fn is_autonomous(&self, object: impl Into<ObjectId>) -> bool {
        self.copies.version(object.into()).is_some_and(|version| version.has(Flag::Autonomous))
    }

    /// Whether a copy of a `keep_when_irrelevant` type is being kept, with its last values, while
    /// its object is not relevant.
    pub fn is_frozen(&self, object: impl Into<ObjectId>) -> bool {
        self.copies.slots().get(object.into()).is_ok_and(|slot| slot.is_frozen())
    }

    /// Gives a copy a number of the game's, such as an ECS entity, which its events return.
    pub fn set_tag(&mut self, object: impl Into<ObjectId>, tag: u64) -> Result<(), Error> {
        self.copies.slot_mut(object.into())?.tag = Some(tag);
        Ok(())
    }

    /// The tag that [`set_tag`](Self::set_tag) gave a copy.
    pub fn tag(&self, object: impl Into<ObjectId>) -> Option<u64> {
        self.copies.slots().get(object.into()).ok()?.tag
    }

    /// Switches one of a copy's receive hooks off or on. Both start on.
    pub fn set_receive_hook(
        &mut self,
        object: impl Into<ObjectId>,
        hook: ReceiveHook,
        on: bool,
    ) -> Result<(), Error> {
        self.copies.slot_mut(object.into())?.hooks_off[hook as usize] = !on;
        Ok(())
    }

    /// Takes the oldest event. A game need not take any: the queue is bounded, and drops its
    /// oldest with a [`Warning`](crate::Warning). Only reliable calls are never dropped: too many of
    /// those hold their sender back.
    pub fn poll_event(&mut self) -> Option<ClientEvent> {
        let mut event = self.copies.game.events.pop()?;
        event.refresh_tag(|id| self.tag(id));
        Some(event)
    }

    /// Takes events, oldest first, as the iterator is advanced.
    pub fn drain_events(&mut self) -> impl Iterator<Item = ClientEvent> {
        std::iter::from_fn(|| self.poll_event())
    }

    /// Stores the game's own value of type `C`, for the handlers of types declared with
    /// `#[rep(context = C)]`. It replaces any earlier one.
    pub fn set_context<C: Any + Send + Sync>(&mut self, value: C) {
        self.copies.game.contexts.set(value);
    }

    /// The value that [`set_context`](Self::set_context) stored.
    pub fn context<C: Any>(&self) -> Option<&C> {
        self.copies.game.contexts.get()
    }

    /// As [`context`](Self::context), but mutable.
    pub fn context_mut<C: Any>(&mut self) -> Option<&mut C> {
        self.copies.game.contexts.get_mut()
    }
}

/// As [`get`](Self::get), but it panics if the object is absent.
impl<T: Replicated> Index<Handle<T>> for Client {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, object: Handle<T>) -> &T {
        let Some(value) = self.get(object) else { no_such_object("client", object) };
        value
    }
}

/// As [`get_mut`](Self::get_mut), but it panics if the object is absent.
impl<T: Replicated> IndexMut<Handle<T>> for Client {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, object: Handle<T>) -> &mut T {
        let Some(value) = self.get_mut(object) else { no_such_object("client", object) };
        value
    }
}
