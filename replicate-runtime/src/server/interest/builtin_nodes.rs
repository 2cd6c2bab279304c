//! Ready-made nodes, which a game adds where it needs them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::num::NonZeroU32;

use super::nodes::Node;
use super::scene::{Scene, Viewer};
use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::update_rate::Cadence;

/// A node of lists that each have a key, such as rooms or floors. A connection gets the objects
/// of every list that it has joined.
///
/// Route objects into the node, and then [`insert`](Self::insert) each into its lists.
#[derive(Debug, Default)]
pub struct KeyedLists {
    /// The lists that each of the node's objects is in.
    keys_of: HashMap<ObjectId, BTreeSet<u64>>,
    lists: HashMap<u64, BTreeSet<ObjectId>>,
    joined: HashMap<ConnectionId, BTreeSet<u64>>,
    /// What has changed since the last `prepare`.
    edits: Edits,
    /// What changed between the last two calls of `prepare`.
    prepared_edits: Edits,
}

#[derive(Debug, Default)]
struct Edits {
    lists: HashSet<u64>,
    connections: HashSet<ConnectionId>,
}

impl KeyedLists {
    /// A node without lists.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an object to a list. It is an error if the object is not routed into this node.
    pub fn insert(&mut self, key: u64, object: impl Into<ObjectId>) -> Result<(), Error> {
        let id = object.into();
        self.keys_of.get_mut(&id).ok_or(Error::NotInNode(id))?.insert(key);
        self.lists.entry(key).or_default().insert(id);
        self.edits.lists.insert(key);
        Ok(())
    }

    /// Takes an object out of a list, and returns whether it was in it.
    pub fn remove(&mut self, key: u64, object: impl Into<ObjectId>) -> bool {
        let id = object.into();
        let was_in = self.keys_of.get_mut(&id).is_some_and(|keys| keys.remove(&key));
        if let Some(list) = self.lists.get_mut(&key).filter(|_| was_in) {
            list.remove(&id);
            if list.is_empty() {
                self.lists.remove(&key);
            }
            self.edits.lists.insert(key);
        }
        was_in
    }

    /// The objects of a list, in order.
    pub fn objects(&self, key: u64) -> impl Iterator<Item = ObjectId> {
        self.lists.get(&key).into_iter().flatten().copied()
    }

    /// Makes the objects of a list relevant to a connection.
    pub fn join(&mut self, key: u64, connection: ConnectionId) {
        self.joined.entry(connection).or_default().insert(key);
        self.edits.connections.insert(connection);
    }

    /// Undoes [`join`](Self::join), and returns whether the connection had joined.
    pub fn leave(&mut self, key: u64, connection: ConnectionId) -> bool {
        self.edits.connections.insert(connection);
        self.joined.get_mut(&connection).is_some_and(|keys| keys.remove(&key))
    }

    /// The keys of the lists that a connection has joined, in order.
    pub fn joined_by(&self, connection: ConnectionId) -> impl Iterator<Item = u64> {
        self.joined.get(&connection).into_iter().flatten().copied()
    }
}

impl Node for KeyedLists {
    fn add(&mut self, object: ObjectId, _: Scene<'_>) {
        self.keys_of.entry(object).or_default();
    }

    fn remove(&mut self, object: ObjectId) {
        while let Some(&key) = self.keys_of.get(&object).and_then(BTreeSet::first) {
            Self::remove(self, key, object);
        }
        self.keys_of.remove(&object);
    }

    fn gather(&self, viewer: &Viewer<'_>, found: &mut Vec<ObjectId>) {
        found.extend(self.joined_by(viewer.connection()).flat_map(|key| self.objects(key)));
    }

    fn gathers(&self, viewer: &Viewer<'_>, object: ObjectId) -> Option<bool> {
        let both = self.keys_of.get(&object).zip(self.joined.get(&viewer.connection()));
        Some(both.is_some_and(|(keys, joined)| !keys.is_disjoint(joined)))
    }

    fn prepare(&mut self, _: Scene<'_>) {
        std::mem::swap(&mut self.edits, &mut self.prepared_edits);
        self.edits.lists.clear();
        self.edits.connections.clear();
    }

    fn has_changed(&self, viewer: &Viewer<'_>) -> bool {
        let Edits { lists, connections } = &self.prepared_edits;
        let in_changed_list =
            || self.joined_by(viewer.connection()).any(|key| lists.contains(&key));
        connections.contains(&viewer.connection()) || !lists.is_empty() && in_changed_list()
    }

    fn remove_connection(&mut self, connection: ConnectionId) {
        self.joined.remove(&connection);
    }
}

/// A node whose objects are relevant to every connection, and take turns to send their changes.
///
/// Each object goes into the emptiest bucket, and each tick is one bucket's turn. It suits many
/// objects that change often and matter little, such as a scoreboard's rows.
#[derive(Debug)]
pub struct FrequencyBuckets {
    bucket_of: BTreeMap<ObjectId, u32>,
    sizes: Vec<usize>,
    /// Whether objects have come or gone since the last `prepare`.
    edited: bool,
    /// Whether objects came or went between the last two calls of `prepare`.
    was_edited: bool,
}

impl FrequencyBuckets {
    /// A node with this many buckets, from 1 to 1,024.
    pub fn new(buckets: u32) -> Result<Self, Error> {
        Error::check_range("the number of buckets", buckets.into(), 1.0, 1024.0)?;
        let sizes = vec![0; buckets as usize];
        Ok(Self { bucket_of: BTreeMap::new(), sizes, edited: false, was_edited: false })
    }
}

impl Node for FrequencyBuckets {
    fn add(&mut self, object: ObjectId, _: Scene<'_>) {
        if let Some((bucket, size)) = (0..).zip(&mut self.sizes).min_by_key(|(_, size)| **size) {
            *size += 1;
            self.bucket_of.insert(object, bucket);
            self.edited = true;
        }
    }

    fn remove(&mut self, object: ObjectId) {
        if let Some(bucket) = self.bucket_of.remove(&object) {
            self.sizes[bucket as usize] -= 1;
            self.edited = true;
        }
    }

    fn gather(&self, _: &Viewer<'_>, found: &mut Vec<ObjectId>) {
        found.extend(self.bucket_of.keys());
    }

    fn gathers(&self, _: &Viewer<'_>, object: ObjectId) -> Option<bool> {
        Some(self.bucket_of.contains_key(&object))
    }

    fn prepare(&mut self, _: Scene<'_>) {
        self.was_edited = std::mem::take(&mut self.edited);
    }

    fn has_changed(&self, _: &Viewer<'_>) -> bool {
        self.was_edited
    }

    fn cadence(&self, object: ObjectId) -> Option<Cadence> {
        Some(Cadence::new(NonZeroU32::new(self.sizes.len() as u32)?, *self.bucket_of.get(&object)?))
    }
}
