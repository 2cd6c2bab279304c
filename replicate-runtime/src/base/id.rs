//! The ids of objects, connections, client spawns, requests, levels and relevancy nodes.
//!
//! Objects are stored in *blocks* of 64 slots of one type. An object's id is its block, its slot
//! and the slot's generation, and is the same on every peer.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::num::NonZeroU32;

/// Objects per block, so that a set of a block's objects is one `u64`.
pub(crate) const BLOCK_SIZE: usize = 64;
/// The most blocks in a world.
pub(crate) const MAX_BLOCKS: usize = 1 << 18;

/// An object of any type. The default names no object.
///
/// An id is never given to a second object, so a stale one finds nothing.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub(crate) index: u32,
    /// Counts the objects that have had this index, from 1.
    pub(crate) generation: u32,
}

impl ObjectId {
    pub(crate) fn new(block: usize, slot: usize, generation: u32) -> Self {
        debug_assert!(slot < BLOCK_SIZE);
        let index = (block * BLOCK_SIZE + slot) as u32;
        Self { index, generation }
    }

    #[inline]
    pub(crate) fn block(self) -> usize {
        self.index as usize / BLOCK_SIZE
    }

    #[inline]
    pub(crate) fn slot(self) -> usize {
        self.index as usize % BLOCK_SIZE
    }

    /// This object's bit in a mask of its block's objects.
    #[inline]
    pub(crate) fn bit(self) -> u64 {
        1 << self.slot()
    }

    /// The id that a client gives to its `serial`th predicted spawn. No server's index is so high.
    pub(crate) fn provisional(serial: u32) -> Self {
        Self { index: u32::MAX, generation: serial }
    }

    /// Whether this is the id of a [predicted spawn](crate::Step::spawn), which only the client that
    /// made it knows.
    pub fn is_provisional(self) -> bool {
        self.index == u32::MAX
    }

    /// The id as a number, for a game's own tables.
    pub fn to_bits(self) -> u64 {
        u64::from(self.generation) << 32 | u64::from(self.index)
    }

    /// The reverse of [`to_bits`](Self::to_bits).
    pub fn from_bits(bits: u64) -> Self {
        Self { index: bits as u32, generation: (bits >> 32) as u32 }
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}v{}", self.index, self.generation)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// An object of type `T`, on the server and on every client. The default names no object.
///
/// A handle converts to and from an [`ObjectId`]. One of the wrong type finds nothing.
pub struct Handle<T> {
    id: ObjectId,
    object_type: PhantomData<fn() -> T>,
}

impl<T> Handle<T> {
    /// The same object without its type.
    pub fn id(self) -> ObjectId {
        self.id
    }
}

impl<T> From<ObjectId> for Handle<T> {
    fn from(id: ObjectId) -> Self {
        let object_type = PhantomData;
        Self { id, object_type }
    }
}

impl<T> From<Handle<T>> for ObjectId {
    fn from(handle: Handle<T>) -> Self {
        handle.id
    }
}

// Written out because the derives would ask the same of `T`.
impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        ObjectId::default().into()
    }
}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<T> Eq for Handle<T> {}

impl<T> PartialOrd for Handle<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Handle<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.id.cmp(&other.id)
    }
}

impl<T> Hash for Handle<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Handle({})", self.id)
    }
}

impl<T> fmt::Display for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.id, f)
    }
}

/// One client's connection to a server. It is never reused, and the default names none.
///
/// Ids order as their connections were made.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub(crate) u64);

impl ConnectionId {
    const INDEX_BITS: u32 = 16;
    /// The most connections that a server holds at once.
    pub(crate) const LIMIT: usize = 1 << Self::INDEX_BITS;

    /// `serial` counts a server's connections from 1. `index` is the slot in the server's table of
    /// connections, which a later connection can reuse.
    pub(crate) fn new(serial: u64, index: usize) -> Self {
        debug_assert!(index < Self::LIMIT);
        Self(serial << Self::INDEX_BITS | index as u64)
    }

    pub(crate) fn serial(self) -> u64 {
        self.0 >> Self::INDEX_BITS
    }

    pub(crate) fn index(self) -> usize {
        self.0 as usize % Self::LIMIT
    }
}

impl fmt::Debug for ConnectionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ConnectionId({})", self.serial())
    }
}

impl fmt::Display for ConnectionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.serial())
    }
}

/// Panics for `server[handle]` or `client[handle]`, when that peer has no such object.
#[cold]
#[track_caller]
pub(crate) fn no_such_object<T>(peer: &str, object: Handle<T>) -> ! {
    panic!("the {peer} has no object {object} of type `{}`", std::any::type_name::<T>())
}

/// Names one of a client's [spawns](crate::Client::spawn) until the server answers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpawnTicket(pub(crate) u64);

/// Names one of a peer's [requests](crate::Request) in its [`Response`](crate::Response). A server
/// or client never gives the same one twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub(crate) u64);

/// A level that a server has opened. It is the same on every peer, and is never reused: a level that
/// is opened again has a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LevelId(pub(crate) NonZeroU32);

impl fmt::Display for LevelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

/// A node of the graph: a built-in one, or one from [`Server::add_node`](crate::Server::add_node).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(crate) u8);

impl NodeId {
    /// Gathers its objects for every connection.
    pub const ALWAYS: Self = Self(0);
    /// Gathers an object only for the connections that it is tied to: its owner, those whose view
    /// target it is or that have it forced, and those that have an object on which it depends.
    pub const PER_CONNECTION: Self = Self(1);
    /// Gathers an object within its cull distance of a viewer, and one without a position
    /// everywhere.
    pub const SPATIAL: Self = Self(2);
    /// The most nodes that a game can add.
    pub const MAX_ADDED: usize = 64 - Self::BUILT_IN;

    pub(crate) const BUILT_IN: usize = 4;

    pub(crate) fn added(place: usize) -> Self {
        debug_assert!(place < Self::MAX_ADDED);
        Self((Self::BUILT_IN + place) as u8)
    }

    /// The node's index among those that the game has added, or `None` for a built-in node.
    pub(crate) fn place(self) -> Option<usize> {
        usize::from(self.0).checked_sub(Self::BUILT_IN)
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (*self, self.place()) {
            (_, Some(place)) => write!(f, "node {place}"),
            (Self::ALWAYS, _) => write!(f, "the always-relevant node"),
            (Self::PER_CONNECTION, _) => write!(f, "the per-connection node"),
            _ => write!(f, "the spatial node"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_object_id_keeps_its_parts_through_its_bits() {
        let id = ObjectId::from_bits(ObjectId::new(MAX_BLOCKS - 1, 63, u32::MAX).to_bits());
        assert_eq!((id.block(), id.slot(), id.generation), (MAX_BLOCKS - 1, 63, u32::MAX));
        assert_eq!(id.bit(), 1 << 63);
    }

    #[test]
    fn connection_ids_order_by_age_whatever_their_slots() {
        let (older, newer) =
            (ConnectionId::new(1, ConnectionId::LIMIT - 1), ConnectionId::new(2, 0));
        assert!(ConnectionId::default() < older && older < newer);
        assert_eq!((older.serial(), older.index()), (1, ConnectionId::LIMIT - 1));
    }

    #[test]
    fn every_added_node_fits_a_mask_and_is_not_built_in() {
        assert_eq!(NodeId::SPATIAL.place(), None);
        assert_eq!(NodeId::added(0).place(), Some(0));
        assert_eq!(NodeId::added(NodeId::MAX_ADDED - 1).0, 63);
    }
}
