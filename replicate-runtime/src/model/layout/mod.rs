//! Where a type's properties lie in a row of words.
//!
//! A [`Node`] describes one value's wire form, and a [`Layout`] places the nodes of a type's
//! properties in a row. The schema builds both once. They never change afterwards, so the diff and
//! the codecs read their fields directly.

mod node;

use std::ops::Range;

pub(crate) use node::{Content, Form, ListKind, Meaning, Node, Number, same_value};

use super::declare::{PropertyDescriptor, Spec};
use super::row::Blobs;
use super::value::{MAX_VALUE_BYTES, MAX_VALUE_WORDS};
use crate::base::condition::Condition;
use crate::base::mask::{PropertySet, select};

/// A value of varying size is kept in its row, padded, if it can take no more words than this.
const INLINE_WORDS: usize = 8;
/// The same limit for a value of fixed size. A longer value is a blob, which the rows that hold it
/// share.
const INLINE_FIXED_WORDS: usize = 32;
/// The words in the narrowest vector register.
const LANES: usize = 4;

type Lanes = [u32; LANES];

/// The layout of one property.
pub(crate) struct Property {
    pub node: Node,
    pub spec: &'static Spec,
    pub condition: Condition,
    /// Its index among the type's conditional properties, if it is one.
    pub conditional: Option<usize>,
    /// Its words among those of all properties in a row.
    pub words: Range<usize>,
    /// Whether the row always holds the value itself. If not, see [`Blobs`].
    pub inline: bool,
    /// Whether it is inline and has no string, list or name, so that every value fits the row.
    pub is_flat: bool,
    pub has_opaque: bool,
    /// If the value is inline and holds only numbers, each number with its offset in the row.
    /// Otherwise it is empty. Most values that change often qualify, and the codec then need not
    /// walk the node.
    pub numbers: Box<[(usize, Number)]>,
    /// Whether each of its words is one of `numbers`, and a [whole word](Number::is_whole_word).
    pub is_whole_words: bool,
}

/// Up to 64 consecutive properties, so that a set of them is a `u64`.
#[derive(Default)]
pub(crate) struct Group {
    pub properties: Range<usize>,
    pub words: Range<usize>,
    /// The properties that can be blobs.
    pub out_of_line: u64,
    pub conditional: u64,
    /// The index of the first of those among the type's conditional properties.
    pub first_conditional: usize,
    /// The fast arrays, which have no words in a row.
    pub arrays: u64,
    /// Where the words of its first 32 properties end.
    middle: usize,
}

impl Group {
    /// The properties of the mask `members` whose indices in the type pass `test`.
    #[inline]
    pub fn select(&self, members: u64, test: impl Fn(usize) -> bool) -> u64 {
        select(members, |position| test(self.properties.start + position))
    }

    fn new(first: usize, properties: &[Property]) -> Self {
        debug_assert!(properties.len() <= 64);
        let start = properties[0].words.start;
        let mut group = Self {
            properties: first..first + properties.len(),
            words: start..start,
            first_conditional: properties.iter().find_map(|it| it.conditional).unwrap_or(0),
            middle: properties[properties.len().min(32) - 1].words.end,
            ..Self::default()
        };
        for (position, property) in properties.iter().enumerate() {
            group.words.end = property.words.end;
            group.out_of_line |= u64::from(!property.inline) << position;
            group.conditional |= u64::from(property.conditional.is_some()) << position;
        }
        group
    }
}

fn plain_numbers(node: &Node, mut offset: usize) -> Option<Box<[(usize, Number)]>> {
    let members = match &node.form {
        Form::Record(members) => members,
        _ => std::slice::from_ref(node),
    };
    let number = |member: &Node| match member.form {
        Form::Number(number) if number.meaning != Meaning::Name => {
            offset += member.max_words;
            Some((offset - member.max_words, number))
        }
        _ => None,
    };
    members.iter().map(number).collect()
}

/// Adds to `found` the property bits of the words that differ. It has no branch, so it compiles to
/// vector instructions.
#[inline(always)]
fn add_differing(found: &mut Lanes, owners: &Lanes, a: &Lanes, b: &Lanes) {
    for lane in 0..LANES {
        found[lane] |= owners[lane] & u32::from(a[lane] != b[lane]).wrapping_neg();
    }
}

/// The layout of one registered type.
pub(crate) struct Layout {
    pub properties: Box<[Property]>,
    /// The words of all properties in a row.
    pub row_words: usize,
    pub groups: Box<[Group]>,
    /// For each word of a row, the bit of its property among 32. A bit as wide as a word suits a
    /// vector register.
    owners: Box<[u32]>,
    /// The offsets of the properties that are not inline.
    pub blob_offsets: Box<[usize]>,
    /// The indices of the properties that have a condition.
    pub conditional: Box<[usize]>,
    pub unconditional: PropertySet,
    pub client_written: PropertySet,
    pub notifying: PropertySet,
    pub always_notifying: PropertySet,
    /// The properties that can refer to objects.
    pub referring: PropertySet,
    /// The properties that can change behind a shared reference, which only a sweep notices.
    pub swept: PropertySet,
    /// The properties that can hold names, fast arrays included.
    pub naming: PropertySet,
    /// Whether any property is interpolated.
    pub is_smoothed: bool,
    /// Whether any property is declared `TeamOnly`.
    pub has_team_only: bool,
    pub arrays: Box<[ArrayLayout]>,
}

impl Layout {
    pub fn new(
        descriptors: &'static [PropertyDescriptor],
        nodes: Vec<Node>,
        arrays: Vec<ArrayLayout>,
        swept: PropertySet,
    ) -> Self {
        debug_assert_eq!(descriptors.len(), nodes.len());
        let (mut row_words, mut conditional) = (0, Vec::new());
        let mut properties = Vec::new();
        for (descriptor, node) in descriptors.iter().zip(nodes) {
            let limit = if node.fixed { INLINE_FIXED_WORDS } else { INLINE_WORDS };
            let (inline, offset) = (node.max_words <= limit && !node.unbounded, row_words);
            row_words += match (inline, node.fixed) {
                (true, _) => node.max_words,
                (false, true) => 1,
                (false, false) => Blobs::SHORT_WORDS,
            };
            // What a client writes is withheld from it, so that there is no echo.
            let can_be_withheld =
                descriptor.condition() != Condition::None || descriptor.is_client_written();
            let place = can_be_withheld.then_some(conditional.len());
            conditional.extend(place.map(|_| descriptor.index()));
            let numbers = plain_numbers(&node, offset).filter(|_| inline).unwrap_or_default();
            let whole_words = numbers.iter().filter(|(_, number)| number.is_whole_word()).count();
            properties.push(Property {
                spec: &descriptor.spec,
                condition: descriptor.condition(),
                conditional: place,
                words: offset..row_words,
                inline,
                is_flat: inline && node.is_only_numbers(),
                is_whole_words: !numbers.is_empty() && whole_words == row_words - offset,
                numbers,
                has_opaque: node.has_opaque(),
                node,
            });
        }
        let those =
            |test: &dyn Fn(usize) -> bool| (0..properties.len()).filter(|&i| test(i)).collect();
        let has = |index: usize, meaning| properties[index].node.has(meaning);
        let blobs = properties.iter().filter(|property| !property.inline);
        let mut groups: Box<[_]> = properties
            .chunks(64)
            .enumerate()
            .map(|(group, members)| Group::new(group * 64, members))
            .collect();
        for array in &arrays {
            groups[array.property / 64].arrays |= 1 << (array.property % 64);
        }
        let owners = properties.iter().enumerate().flat_map(|(index, property)| {
            std::iter::repeat_n(1 << (index % 32), property.words.len())
        });
        Self {
            groups,
            owners: owners.collect(),
            row_words,
            blob_offsets: blobs.map(|property| property.words.start).collect(),
            conditional: conditional.into(),
            unconditional: those(&|index| properties[index].conditional.is_none()),
            client_written: those(&|index| descriptors[index].is_client_written()),
            notifying: those(&|index| descriptors[index].notifies()),
            always_notifying: those(&|index| descriptors[index].notifies_always()),
            referring: those(&|index| has(index, Meaning::Object)),
            swept,
            naming: those(&|index| {
                let has_names =
                    |array: &ArrayLayout| array.property == index && array.item.has(Meaning::Name);
                has(index, Meaning::Name) || arrays.iter().any(has_names)
            }),
            is_smoothed: descriptors.iter().any(PropertyDescriptor::interpolates),
            has_team_only: properties.iter().any(|it| it.condition == Condition::TeamOnly),
            arrays: arrays.into(),
            properties: properties.into(),
        }
    }

    /// Whether each version records when a client wrote it, which smoothing needs.
    #[inline]
    pub fn has_timing(&self) -> bool {
        self.is_smoothed && !self.client_written.is_empty()
    }

    /// If the property is a fast array, its index in `arrays` and its layout.
    pub fn array(&self, property: usize) -> Option<(usize, &ArrayLayout)> {
        self.arrays.iter().enumerate().find(|(_, array)| array.property == property)
    }

    /// The properties of a group whose words differ between the values of two rows.
    #[inline(always)]
    pub fn differing(&self, group: &Group, rows: [&[u32]; 2]) -> u64 {
        let low = self.differing_words(group.words.start..group.middle, rows);
        if group.middle == group.words.end {
            return low.into();
        }
        u64::from(self.differing_words(group.middle..group.words.end, rows)) << 32 | u64::from(low)
    }

    #[inline(always)]
    fn differing_words(&self, words: Range<usize>, [a, b]: [&[u32]; 2]) -> u32 {
        let (owners, a, b) = (&self.owners[words.clone()], &a[words.clone()], &b[words]);
        // The last four words are compared first. They may overlap the chunks, so no remainder is
        // left.
        let (Some(last_owners), Some(last_a), Some(last_b)) =
            (owners.last_chunk(), a.last_chunk(), b.last_chunk())
        else {
            let words = owners.iter().zip(a.iter().zip(b));
            return words.fold(0, |found, (&owner, (a, b))| found | if a == b { 0 } else { owner });
        };
        let mut found = [0; LANES];
        add_differing(&mut found, last_owners, last_a, last_b);
        let chunks = owners[..owners.len() - 1]
            .as_chunks()
            .0
            .iter()
            .zip(a.as_chunks().0)
            .zip(b.as_chunks().0);
        for ((owners, a), b) in chunks {
            add_differing(&mut found, owners, a, b);
        }
        found[0] | found[1] | found[2] | found[3]
    }

    /// The most words that an object's values take, up to half of `usize::MAX`.
    pub fn max_words(&self) -> usize {
        let values = self.properties.iter().map(|each| each.node.max_words_within(MAX_VALUE_BYTES));
        let arrays = self.arrays.iter().map(ArrayLayout::max_words);
        values.chain(arrays).fold(0, usize::saturating_add).min(usize::MAX / 2)
    }

    /// The most words that the declared bounds allow, with one item in each fast array. It
    /// saturates.
    pub fn max_value_words(&self) -> usize {
        let nodes = self.properties.iter().map(|property| &property.node);
        let nodes = nodes.chain(self.arrays.iter().map(|array| &array.item));
        nodes.map(|node| node.max_words).fold(0, usize::saturating_add)
    }
}

/// How the items of a fast array are laid out.
pub(crate) struct ArrayLayout {
    /// The array's index among the type's properties.
    pub property: usize,
    /// The most items that are sent.
    pub max_len: usize,
    /// Whether the field declares `max_len`. If so, a longer array is cut. If not, a longer array
    /// is not sent, and copies keep its last state.
    pub is_bounded: bool,
    /// The keys that apply to its items.
    pub spec: Spec,
    /// A flat record of the item's *members*: nested records are replaced by their own members.
    pub item: Node,
    /// For a fast map, how many of the members make up the key.
    key_members: Option<usize>,
    pub has_opaque: bool,
    pub has_references: bool,
}

impl ArrayLayout {
    /// In an array that a client writes, all unbounded parts may take this many times the limit
    /// of one value.
    const CLIENT_LIMITS: usize = 64;
    /// A set of members has this many bits. Any further members share the last.
    pub const MEMBER_BITS: usize = 61;
    pub const ALL_MEMBERS: u64 = (1 << Self::MEMBER_BITS) - 1;

    /// A fast map has a `key`, which goes before the rest of its item.
    pub(crate) fn new(property: usize, spec: &Spec, key: Option<Node>, item: Node) -> Self {
        let mut members = Vec::new();
        let key_members = key.map(|key| {
            flatten(key, &mut members);
            members.len()
        });
        flatten(item, &mut members);
        let item = Node::new(Form::Record(members.into()));
        Self {
            property,
            max_len: spec.max_len.unwrap_or(MAX_VALUE_WORDS),
            is_bounded: spec.max_len.is_some(),
            spec: spec.of_items(),
            key_members,
            has_opaque: item.has_opaque(),
            has_references: item.has(Meaning::Object),
            item,
        }
    }

    /// Each member, with its bit in a set of them.
    #[inline]
    pub fn members(&self) -> impl ExactSizeIterator<Item = (u64, &Node)> {
        let members = match &self.item.form {
            Form::Record(members) => members,
            _ => std::slice::from_ref(&self.item),
        };
        let bit = |index: usize| 1 << index.min(Self::MEMBER_BITS - 1);
        members.iter().enumerate().map(move |(index, member)| (bit(index), member))
    }

    pub fn is_map(&self) -> bool {
        self.key_members.is_some()
    }

    /// Splits an item of a fast map into its key and its value.
    pub fn entry<'a>(&self, words: &'a [u32]) -> (&'a [u32], &'a [u32]) {
        let key = self.item.parts(words).take(self.key_members.unwrap_or(0));
        words.split_at(key.map(|(_, member)| member.len()).sum())
    }

    /// The members in which two items differ.
    #[inline]
    pub fn differing(&self, mut a: &[u32], mut b: &[u32]) -> u64 {
        self.members().fold(0, |found, (bit, member)| {
            found | if same_value(member.take(&mut a), member.take(&mut b)) { 0 } else { bit }
        })
    }

    /// No update from the server takes more words than this. It saturates.
    pub fn max_words(&self) -> usize {
        let item = self.item.max_words_within(MAX_VALUE_BYTES);
        Self::update_words(item.saturating_mul(self.max_len), self.max_len)
    }

    /// No update from a client takes more words than this. It saturates.
    pub fn max_client_words(&self, client_limit: usize) -> usize {
        let weight = self.max_client_weight(client_limit);
        Self::update_words(weight, self.max_len.min(weight))
    }

    /// The limit on the total [weight](Node::weight) of the items that a client writes. Each item
    /// counts as at least one word.
    pub fn max_client_weight(&self, client_limit: usize) -> usize {
        let items = if self.is_bounded { self.max_len } else { 1 };
        let has_unbounded_parts = self.item.unbounded || !self.is_bounded;
        let extra = if has_unbounded_parts { Self::CLIENT_LIMITS * client_limit / 4 } else { 0 };
        self.item.max_words.max(1).saturating_mul(items).saturating_add(extra)
    }

    /// The most words of an update. Besides its value, each item can come with an id, an index, a
    /// flag for each member and the id of a removed item.
    fn update_words(value_words: usize, items: usize) -> usize {
        value_words.saturating_mul(2).saturating_add((items + 1).saturating_mul(8))
    }
}

fn flatten(node: Node, members: &mut Vec<Node>) {
    match node.form {
        Form::Record(inner) => inner.into_iter().for_each(|member| flatten(member, members)),
        _ => members.push(node),
    }
}
