//! Loading levels, and finding their placed objects.

use crate::base::error::Error;
use crate::base::id::{Handle, LevelId, ObjectId};
use crate::client::Client;
#[cfg(doc)]
use crate::event::ClientEvent;
use crate::model::declare::Replicated;
use crate::protocol::level::Level;

impl Client {
    /// Answers [`ClientEvent::LoadLevel`] with the game's own version of the level, once the game is
    /// ready for its objects. The copy of each placed object then starts as a clone of that value.
    ///
    /// It does nothing if the level is loaded already, or the server has withdrawn it meanwhile.
    ///
    /// # Errors
    ///
    /// [`Error::LevelMismatch`] if it is not the server's level, and [`Error::InvalidLevel`]. The
    /// client then gets nothing of the level, and can try again.
    pub fn load_level(&mut self, level: LevelId, own: &Level) -> Result<(), Error> {
        if let Some(loaded) = self.copies.load_level(level, own)? {
            self.channel.push(loaded.message());
        }
        Ok(())
    }

    /// The copy of the `T` that is placed in a level under a key, if the client has one.
    pub fn placed<T: Replicated>(&self, level: LevelId, key: u64) -> Option<Handle<T>> {
        let object = self.copies.storage().levels.id_of(level, key)?.into();
        self.get(object).map(|_| object)
    }

    /// The level in which an object is placed, and its key there. It needs no copy, and works for as
    /// long as the level is loaded.
    pub fn placed_key(&self, object: impl Into<ObjectId>) -> Option<(LevelId, u64)> {
        self.copies.storage().levels.key_of(object.into())
    }

    /// Whether a key of a loaded level has been in a [`ClientEvent::PlacedDestroyed`].
    pub fn is_destroyed(&self, level: LevelId, key: u64) -> bool {
        self.copies.storage().levels.is_destroyed(level, key)
    }
}
