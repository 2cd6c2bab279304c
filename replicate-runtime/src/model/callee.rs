//! Runs a call's validator and handler on its object, and gives the handler its [`CallContext`].
//!
//! A handler borrows its object mutably while it reads others, which may be in the same store. So
//! the object's value leaves the store for as long as a handler with a context runs.

use std::any::{Any, TypeId, type_name};
use std::fmt;

use super::declare::{Replicated, Singleton, newest};
use super::handler::{GameValues, Role};
use super::request::{Reply, Request};
use super::rpc::{Arguments, CallHandler, Validator};
use crate::base::id::{ConnectionId, Handle, ObjectId};

/// The live values of one type, by place.
pub(crate) type Entries<T> = Vec<Option<(ObjectId, T)>>;

/// The objects of the server or client on which a call runs.
pub(crate) trait Peer: Sync {
    /// The [`Entries`] of a type.
    fn entries(&self, object_type: TypeId) -> Option<&dyn Any>;

    /// The [`Entries`] of the called object's type, and that object's place in them.
    fn target(&mut self) -> (&mut dyn Any, usize);

    /// The place of an object among the entries of its type.
    fn place(&self, id: ObjectId) -> Option<usize>;

    fn parent(&self, id: ObjectId) -> Option<ObjectId>;

    fn children(&self, id: ObjectId) -> Vec<ObjectId>;

    /// Only the server knows this.
    fn owned_by(&self, _connection: ConnectionId) -> Vec<ObjectId> {
        Vec::new()
    }
}

impl dyn Peer + '_ {
    fn entries_of<T: Replicated>(&self) -> &[Option<(ObjectId, T)>] {
        let entries = self.entries(TypeId::of::<T>()).and_then(<dyn Any>::downcast_ref);
        entries.map_or(&[], Entries::as_slice)
    }

    fn get<T: Replicated>(&self, id: ObjectId) -> Option<&T> {
        let (held, value) = self.entries_of().get(self.place(id)?)?.as_ref()?;
        (*held == id).then_some(value)
    }

    fn target_entry<T: Replicated>(&mut self) -> &mut Option<(ObjectId, T)> {
        let (entries, place) = self.target();
        &mut entries.downcast_mut::<Entries<T>>().expect("the object is a `T`")[place]
    }
}

/// The optional last argument of an RPC's handler. `C` is the target's `#[rep(context = ...)]`.
///
/// It reads the other objects of this peer: the server's live values, or a client's copies. The
/// handler's own object is its `self`, and none of these methods finds that.
pub struct CallContext<'a, C = ()> {
    invocation: Invocation,
    peer: &'a dyn Peer,
    game: &'a mut C,
}

impl<'a, C> CallContext<'a, C> {
    /// The object whose handler this is.
    pub fn object(&self) -> ObjectId {
        self.invocation.object
    }

    /// The connection that made the call, unless the server did.
    pub fn caller(&self) -> Option<ConnectionId> {
        self.invocation.caller
    }

    /// What this peer is to the object. On the server that is always [`Role::Authority`].
    pub fn role(&self) -> Role {
        self.invocation.role
    }

    /// Another object, if this peer has it.
    pub fn get<T: Replicated>(&self, object: Handle<T>) -> Option<&'a T> {
        self.peer.get(object.id())
    }

    /// Every other object of type `T`, in no promised order.
    pub fn iter<T: Replicated>(&self) -> impl Iterator<Item = (Handle<T>, &'a T)> + use<'a, C, T> {
        self.peer.entries_of().iter().flatten().map(|(id, value)| ((*id).into(), value))
    }

    /// The one object of a `singleton` type.
    pub fn singleton<T: Singleton>(&self) -> Option<(Handle<T>, &'a T)> {
        newest(self.iter())
    }

    /// The other objects of type `T` that the caller owns, directly or through owning objects.
    /// Unlike a handle among the arguments, a client cannot forge this. A call that the server
    /// made has none.
    pub fn owned_by_caller<T: Replicated>(
        &self,
    ) -> impl Iterator<Item = (Handle<T>, &'a T)> + use<'a, C, T> {
        self.of_type(self.caller().map(|caller| self.peer.owned_by(caller)).unwrap_or_default())
    }

    /// An object's subobject of type `T`. Of several, it is the first in order of id.
    pub fn component<T: Replicated>(&self, parent: impl Into<ObjectId>) -> Option<Handle<T>> {
        self.of_type(self.peer.children(parent.into())).next().map(|(handle, _)| handle)
    }

    /// The object that this one is a subobject of.
    pub fn parent_of(&self, subobject: impl Into<ObjectId>) -> Option<ObjectId> {
        self.peer.parent(subobject.into())
    }

    /// The game's own value, as given to `set_context` on the server or client.
    pub fn game(&self) -> &C {
        self.game
    }

    /// The game's own value, mutably.
    pub fn game_mut(&mut self) -> &mut C {
        self.game
    }

    fn of_type<T: Replicated>(
        &self,
        objects: Vec<ObjectId>,
    ) -> impl Iterator<Item = (Handle<T>, &'a T)> + use<'a, C, T> {
        let peer = self.peer;
        objects.into_iter().filter_map(move |id| Some((id.into(), peer.get(id)?)))
    }
}

impl<C: fmt::Debug> fmt::Debug for CallContext<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Invocation { object, caller, role } = &self.invocation;
        let mut fields = f.debug_struct("CallContext");
        fields.field("object", object).field("caller", caller).field("role", role);
        fields.field("game", &self.game).finish_non_exhaustive()
    }
}

/// Who has called which object, and what this peer is to that object.
#[derive(Clone, Copy)]
pub(crate) struct Invocation {
    pub object: ObjectId,
    pub caller: Option<ConnectionId>,
    pub role: Role,
}

/// A value that has left its store. It goes back even if the handler panics.
struct Lent<'a, T: Replicated> {
    peer: &'a mut dyn Peer,
    entry: Option<(ObjectId, T)>,
}

impl<T: Replicated> Drop for Lent<'_, T> {
    fn drop(&mut self) {
        *self.peer.target_entry() = self.entry.take();
    }
}

/// The object that a call has reached, which is of the call's target type.
#[doc(hidden)]
pub struct Callee<'a> {
    invocation: Invocation,
    peer: &'a mut dyn Peer,
    game: &'a mut GameValues,
    /// If the handler could not run because the game has set no context, the name of the context's
    /// type.
    pub(crate) missing_context: Option<&'static str>,
    /// The [`Reply`] with what the handler of a request has returned.
    pub(crate) reply: Option<Arguments>,
}

#[doc(hidden)]
impl<'a> Callee<'a> {
    pub(crate) fn new(
        invocation: Invocation,
        peer: &'a mut dyn Peer,
        game: &'a mut GameValues,
    ) -> Self {
        Self { invocation, peer, game, missing_context: None, reply: None }
    }

    /// Gives the call back if the handler cannot run.
    pub fn handle<T: Replicated, R, Form>(
        &mut self,
        call: R,
        handler: impl CallHandler<T, R, (), Form>,
    ) -> Option<R> {
        handler.run(self, call).err()
    }

    /// The same for a request.
    pub fn answer<T: Replicated, R: Request, Form>(
        &mut self,
        request: R,
        handler: impl CallHandler<T, R, R::Response, Form>,
    ) -> Option<R> {
        let outcome = handler.run(self, request);
        outcome.map(|response| self.reply = Some(Reply::<R>::boxed(Ok(response)))).err()
    }

    pub fn validate<T: Replicated, R, Form>(
        callee: Option<&Self>,
        call: &R,
        validator: impl Validator<T, R, Form>,
    ) -> Result<(), String> {
        let target = callee.and_then(|callee| callee.peer.get(callee.invocation.object));
        validator.run(call, target.expect("the object is a `T`"))
    }

    pub fn validate_message<R, Form>(
        message: &R,
        validator: impl Validator<(), R, (Form,)>,
    ) -> Result<(), String> {
        validator.run(message, &())
    }

    pub(super) fn value<T: Replicated>(&mut self) -> &mut T {
        &mut self.peer.target_entry().as_mut().expect("a live object has a value").1
    }

    /// Runs a handler that takes a context, or gives the call back if the game has set none.
    pub(super) fn with_context<T: Replicated, R, Output>(
        &mut self,
        call: R,
        handler: impl FnOnce(&mut T, R, &mut CallContext<'_, T::Context>) -> Output,
    ) -> Result<Output, R> {
        let Some(game) = self.game.get_mut() else {
            self.missing_context = Some(type_name::<T::Context>());
            return Err(call);
        };
        let entry = self.peer.target_entry().take();
        let Lent { peer, entry } = &mut Lent { peer: self.peer, entry };
        let (_, value) = entry.as_mut().expect("a live object has a value");
        Ok(handler(
            value,
            call,
            &mut CallContext { invocation: self.invocation, peer: *peer, game },
        ))
    }
}
