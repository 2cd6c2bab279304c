use std::any::Any;

use crate::base::id::ObjectId;

/// What a peer is to an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// It is the server, or the client that writes the object.
    Authority,
    /// It holds a copy and owns the object, directly or through owning objects.
    Owner,
    /// It holds a copy and does not own the object.
    #[default]
    Remote,
}

/// Why handlers are running.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Trigger {
    pub object: ObjectId,
    pub role: Role,
    pub tick: u64,
    pub first_sight: bool,
}

/// The optional last argument of a handler or hook. `C` is the type's `#[rep(context = ...)]`.
#[derive(Debug)]
pub struct Context<'a, C = ()> {
    trigger: Trigger,
    game: &'a mut C,
}

impl<'a, C> Context<'a, C> {
    pub(crate) fn new(trigger: Trigger, game: &'a mut C) -> Self {
        Self { trigger, game }
    }

    /// The object whose handler this is.
    pub fn object(&self) -> ObjectId {
        self.trigger.object
    }

    /// What this peer is to the object.
    pub fn role(&self) -> Role {
        self.trigger.role
    }

    /// The server tick from which the object's values come.
    pub fn tick(&self) -> u64 {
        self.trigger.tick
    }

    /// Whether the object has only now appeared on this peer.
    pub fn is_first_sight(&self) -> bool {
        self.trigger.first_sight
    }

    /// The game's own value, as given to `set_context` on the server or client.
    pub fn game(&self) -> &C {
        self.game
    }

    /// The game's own value, mutably.
    pub fn game_mut(&mut self) -> &mut C {
        self.game
    }
}

/// The game's own values on one peer, at most one of each type.
pub(crate) struct GameValues(Vec<Box<dyn Any + Send + Sync>>);

impl Default for GameValues {
    fn default() -> Self {
        Self(vec![Box::new(())])
    }
}

impl GameValues {
    pub fn set<C: Any + Send + Sync>(&mut self, value: C) {
        match self.get_mut() {
            Some(held) => *held = value,
            None => self.0.push(Box::new(value)),
        }
    }

    pub fn get<C: Any>(&self) -> Option<&C> {
        self.0.iter().find_map(|value| value.downcast_ref())
    }

    pub fn get_mut<C: Any>(&mut self) -> Option<&mut C> {
        self.0.iter_mut().find_map(|value| value.downcast_mut())
    }
}
