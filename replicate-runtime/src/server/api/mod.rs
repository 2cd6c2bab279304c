//! The public methods of [`Server`], by topic.
//!
//! A method here checks its arguments and hands the work to the parts. A refused call changes
//! nothing, so every check comes before the first change.

/// Returns `Ok(())` if any of these objects or connections has ended before the game could know.
/// It begins each method that acts on one and returns nothing.
macro_rules! ignore_if_just_ended {
    ($server:ident, $($id:expr),+) => {
        if $($server.has_just_ended($id))||+ {
            return Ok(());
        }
    };
}

/// The same for a method that acts on a root. It gives the id, or returns the error of `only_root`.
macro_rules! root_unless_just_ended {
    ($server:ident, $object:expr) => {{
        let id: ObjectId = $object.into();
        ignore_if_just_ended!($server, id);
        $server.only_root(id)?
    }};
}

mod authority;
mod bandwidth;
mod connections;
mod diagnostics;
mod dormancy;
mod graph;
mod keys;
mod levels;
mod objects;
mod pools;
mod relevancy;
mod resuming;
mod rpc;
mod stepping;
mod subobjects;
mod teams;
mod viewers;
mod visibility;

pub use teams::TeamMember;

use super::Server;
use super::ended::Subject;
use crate::base::error::Error;
use crate::base::id::ObjectId;

impl Server {
    /// Whether an object or a connection has ended, and the game may not know yet.
    #[inline]
    fn has_just_ended(&mut self, id: impl Subject) -> bool {
        id.has_just_ended(&mut self.ended, &self.world)
    }

    /// The root of a live object.
    fn root(&self, object: impl Into<ObjectId>) -> Result<ObjectId, Error> {
        let id = object.into();
        self.world.block_of(id).map(|_| self.world.root_of(id))
    }

    /// A live object, unless it is a subobject.
    fn only_root(&self, object: impl Into<ObjectId>) -> Result<ObjectId, Error> {
        let id = object.into();
        if self.root(id)? == id { Ok(id) } else { Err(Error::IsSubobject(id)) }
    }
}
