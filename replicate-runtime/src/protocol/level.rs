//! A level's placed objects, as the server and its clients both load them.
//!
//! Both sides sort the objects into [blocks](LevelBlock) in the same way, and the server gives each
//! such block one of its own. So an id follows from a key, and only the blocks' [`Home`]s travel.
//! Both also keep each object's [values](PlacedState) in wire form, as the baseline of its spawn.
//! A [`Fingerprint`] proves that they agree on all of this.

use std::any::{Any, TypeId, type_name};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;

use super::wire::{Fingerprint, Home};
use crate::base::condition::Facts;
use crate::base::error::{Error, LevelFault};
use crate::base::hash::stable_hash;
use crate::base::id::{BLOCK_SIZE, ObjectId};
use crate::base::limits::{MAX_DEPTH, MAX_SUBOBJECTS};
use crate::base::mask::PropertySet;
use crate::model::array::Items;
use crate::model::declare::Replicated;
use crate::model::layout::{Form, Layout, Meaning, Node};
use crate::model::row::RowId;
use crate::model::value::{Capture, Comparer, Names, bytes_of};
use crate::schema::Schema;
use crate::store::{Scanner, Store, Table, Values};

/// The objects that are placed in a level, each under a key of the game's.
///
/// The server and each client build it from the same data, in any order. The server
/// [opens](crate::Server::open_level) it, a client [loads](crate::Client::load_level) it, and
/// from then on only what differs from it is sent.
#[derive(Clone, Default)]
pub struct Level {
    objects: BTreeMap<u64, Placed>,
    /// The first mistake, which is reported when the level is used.
    fault: Option<(u64, LevelFault)>,
}

#[derive(Clone)]
pub(crate) struct Placed {
    pub value: Arc<dyn PlacedValue>,
    pub parent: Option<u64>,
    depth: usize,
    root: u64,
    /// For a root, the number of subobjects at any depth.
    descendants: usize,
}

/// A placed object's value, whatever its type.
pub(crate) trait PlacedValue: Any + Send + Sync {
    fn type_name(&self) -> &'static str;

    /// Puts a clone in a store of its type.
    fn insert(&self, store: &mut dyn Store, place: usize, id: ObjectId);
}

impl<T: Replicated + Clone> PlacedValue for T {
    fn type_name(&self) -> &'static str {
        type_name::<T>()
    }

    fn insert(&self, store: &mut dyn Store, place: usize, id: ObjectId) {
        let values = (store as &mut dyn Any).downcast_mut::<Values<T>>();
        values.expect("the store is of this type").insert(place, id, self.clone());
    }
}

impl Level {
    /// A level without objects.
    pub fn new() -> Self {
        Self::default()
    }

    /// Places an object. Its key must be unique in the level, whatever its type. If it is not,
    /// opening or loading the level fails with [`Error::InvalidLevel`].
    pub fn place<T: Replicated + Clone>(&mut self, key: u64, value: T) -> &mut Self {
        self.add(key, None, value)
    }

    /// Places a [subobject](crate::Server::add_subobject) under an object that has been placed.
    pub fn place_under<T: Replicated + Clone>(
        &mut self,
        parent: u64,
        key: u64,
        value: T,
    ) -> &mut Self {
        self.add(key, Some(parent), value)
    }

    fn add<T: Replicated + Clone>(&mut self, key: u64, parent: Option<u64>, value: T) -> &mut Self {
        let position = match parent {
            _ if T::DESCRIPTOR.is_singleton() => Err(LevelFault::Singleton),
            _ if self.objects.contains_key(&key) => Err(LevelFault::DuplicateKey),
            Some(parent) => self.make_room_under(parent),
            None => Ok((0, key)),
        };
        match position {
            Ok((depth, root)) => {
                let value = Arc::new(value);
                self.objects.insert(key, Placed { value, parent, depth, root, descendants: 0 });
            }
            Err(fault) => _ = self.fault.get_or_insert((key, fault)),
        }
        self
    }

    /// Counts one more subobject under `parent`, and returns its depth and its root.
    fn make_room_under(&mut self, parent: u64) -> Result<(usize, u64), LevelFault> {
        let &Placed { depth, root, .. } = self.objects.get(&parent).ok_or(LevelFault::NoParent)?;
        let descendants = &mut self.objects.get_mut(&root).expect("it is placed").descendants;
        *descendants += 1;
        let fits = depth < MAX_DEPTH && *descendants <= MAX_SUBOBJECTS;
        fits.then_some((depth + 1, root)).ok_or(LevelFault::TooManySubobjects)
    }

    /// Sorts the objects into blocks. Parents come before their subobjects.
    pub(crate) fn blocks(&self, schema: &Schema) -> Result<Vec<LevelBlock>, Error> {
        if let Some((key, fault)) = self.fault {
            return Err(Error::InvalidLevel { key, fault });
        }
        let mut sorted = BTreeMap::<_, Vec<_>>::new();
        for (&key, placed) in &self.objects {
            let object_type = schema.index_of(placed.type_id_of_value());
            let object_type = object_type.ok_or(Error::Unregistered(placed.value.type_name()))?;
            sorted.entry((placed.depth, object_type)).or_default().push((key, placed.clone()));
        }
        let blocks = sorted.iter().flat_map(|(&(_, object_type), objects)| {
            objects.chunks(BLOCK_SIZE).map(move |it| LevelBlock { object_type, objects: it.into() })
        });
        Ok(blocks.collect())
    }
}

impl fmt::Debug for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Level").field("objects", &self.objects.len()).finish_non_exhaustive()
    }
}

impl Placed {
    pub fn as_any(&self) -> &dyn Any {
        &*self.value
    }

    fn type_id_of_value(&self) -> TypeId {
        self.as_any().type_id()
    }
}

/// Up to 64 placed objects of one type, each with its key. They take the first slots of a block.
pub(crate) struct LevelBlock {
    pub object_type: usize,
    pub objects: Box<[(u64, Placed)]>,
}

/// What a condition sees of a connection that has no tie to a new object.
pub(crate) fn onlooker(initial: bool) -> Facts {
    Facts { initial, ..Facts::default() }
}

/// The properties that a level gives its clients: those that every connection gets at first sight.
/// Opaque values are left out, since equal ones can have different bytes.
pub(crate) fn shared_properties(layout: &Layout) -> PropertySet {
    let is_shared = |&index: &usize| {
        let property = &layout.properties[index];
        let array_has_opaque = layout.array(index).is_some_and(|(_, array)| array.has_opaque);
        property.condition.holds(onlooker(true)) && !property.has_opaque && !array_has_opaque
    };
    (0..layout.properties.len()).filter(is_shared).collect()
}

/// The values with which an object is placed, in wire form.
pub(crate) struct PlacedState {
    /// A draft in the type's history, which its holder must discard.
    pub row: RowId,
    /// By number, the items of each fast array.
    pub arrays: Box<[Items]>,
    /// Keeps a sweep from forgetting the names in those items.
    _names: Box<[Arc<str>]>,
}

impl LevelBlock {
    /// Puts each object's values in wire form, and adds the block to a level's fingerprint.
    pub fn capture(
        &self,
        schema: &Schema,
        (table, capture): (&mut Table, &mut Capture),
        fingerprint: &mut Fingerprint,
    ) -> Box<[PlacedState]> {
        let mut store = (schema.types()[self.object_type].factory.new_store)();
        let (layout, comparer) = (&*table.layout, &mut Comparer::default());
        let (shared, mut digest) = (shared_properties(layout), Digest::default());
        let states = self.objects.iter().map(|(key, placed)| {
            placed.value.insert(&mut *store, 0, ObjectId::default());
            let row = table.history.draft(RowId::DEFAULTS, 0);
            store.diff(0, &mut table.history, row, (capture, comparer), &mut Default::default());
            let arrays = layout.arrays.iter().zip(&table.mirrors.defaults);
            let arrays = arrays.map(|(layout, default)| {
                let live = store.array_ref(0, layout.property);
                let items = Scanner { layout, capture, comparer }.sendable(live, default);
                items.unwrap_or_else(|| default.clone())
            });
            let arrays: Box<[_]> = arrays.collect();

            let parent = placed.parent.unwrap_or(*key);
            [*key, parent, self.object_type as u64].into_iter().for_each(|it| digest.number(it));
            digest.fold_into(&mut fingerprint.keys);
            let names = &capture.vocabulary.names;
            for index in shared.iter() {
                match layout.array(index) {
                    Some((number, array)) => digest.items(&array.item, &arrays[number], names),
                    None => {
                        let words = table.history.row(row).property(index);
                        digest.value(&layout.properties[index].node, words, names);
                    }
                }
            }
            digest.fold_into(&mut fingerprint.values);
            fingerprint.objects += 1;
            PlacedState { row, arrays, _names: digest.names.drain(..).collect() }
        });
        states.collect()
    }
}

/// Spells values out in bytes that are the same on every peer and platform.
#[derive(Default)]
struct Digest {
    bytes: Vec<u8>,
    names: Vec<Arc<str>>,
}

impl Digest {
    fn number(&mut self, number: u64) {
        self.bytes.extend(number.to_le_bytes());
    }

    fn text(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.bytes.extend(bytes);
    }

    fn value(&mut self, node: &Node, words: &[u32], names: &Names) {
        match node.form {
            // Each peer has ids of its own for names.
            Form::Number(number) if number.meaning == Meaning::Name => {
                self.text(names.text_to_send(words[0]).as_bytes());
                self.names.extend(names.text(words[0]).cloned());
            }
            Form::Number(number) => self.number(number.get(words)),
            Form::Bytes { .. } => self.text(bytes_of(words)),
            _ => {
                words[..node.header_words()].iter().for_each(|&word| self.number(word.into()));
                node.parts(words).for_each(|(part, words)| self.value(part, words, names));
            }
        }
    }

    fn items(&mut self, node: &Node, items: &Items, names: &Names) {
        self.number(items.len() as u64);
        for (id, words) in items.iter() {
            self.number(id.0);
            self.value(node, words, names);
        }
    }

    /// Moves the bytes into a running hash.
    fn fold_into(&mut self, hash: &mut u64) {
        self.number(*hash);
        *hash = stable_hash(&self.bytes);
        self.bytes.clear();
    }
}

/// Finds a level's objects by key, and their keys by id.
///
/// An object's *number* is its block's position in the level times 64, plus its slot.
pub(crate) struct LevelIndex {
    ids: HashMap<u64, ObjectId>,
    /// By position, each block's home and keys.
    blocks: Vec<(Home, Box<[u64]>)>,
    /// The position of each home's block.
    positions: HashMap<usize, usize>,
}

impl LevelIndex {
    pub fn new(blocks: &[LevelBlock], homes: &[Home]) -> Self {
        let keys = blocks.iter().map(|block| block.objects.iter().map(|it| it.0).collect());
        let blocks: Vec<(Home, Box<[u64]>)> = homes.iter().copied().zip(keys).collect();
        let ids = blocks.iter().flat_map(|(home, keys)| {
            keys.iter().enumerate().map(|(slot, &key)| (key, home.id(slot)))
        });
        let positions = homes.iter().enumerate().map(|(position, home)| (home.block, position));
        Self { ids: ids.collect(), positions: positions.collect(), blocks }
    }

    pub fn homes(&self) -> impl Iterator<Item = Home> {
        self.blocks.iter().map(|&(home, _)| home)
    }

    pub fn id_of(&self, key: u64) -> Option<ObjectId> {
        self.ids.get(&key).copied()
    }

    pub fn number_of(&self, id: ObjectId) -> Option<u32> {
        let number = (self.positions.get(&id.block())? * BLOCK_SIZE + id.slot()) as u32;
        (self.object(number)?.1 == id).then_some(number)
    }

    pub fn key_of(&self, id: ObjectId) -> Option<u64> {
        Some(self.object(self.number_of(id)?)?.0)
    }

    /// The key and the id of the object with this number.
    pub fn object(&self, number: u32) -> Option<(u64, ObjectId)> {
        let (position, slot) = (number as usize / BLOCK_SIZE, number as usize % BLOCK_SIZE);
        let (home, keys) = self.blocks.get(position)?;
        Some((*keys.get(slot)?, home.id(slot)))
    }
}
