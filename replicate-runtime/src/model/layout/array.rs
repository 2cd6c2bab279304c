//! How the items of a fast array are laid out.

use super::node::{Form, Meaning, Node, same_value};
use crate::model::declare::Spec;
use crate::model::value::{MAX_VALUE_BYTES, MAX_VALUE_WORDS};

pub(crate) struct ArrayLayout {
    /// The property that the array is.
    pub property: usize,
    /// The most items that are sent.
    pub max_len: usize,
    /// Whether it declares `max_len`, and so is cut to that. Any other is held back past it.
    pub is_bounded: bool,
    /// The keys that apply to its items.
    pub spec: Spec,
    /// A record of the item's *members*, with the records inside it taken apart.
    pub item: Node,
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

    pub(crate) fn new(property: usize, spec: &Spec, item: Node) -> Self {
        let mut members = Vec::new();
        flatten(item, &mut members);
        let item = Node::new(Form::Record(members.into()));
        Self {
            property,
            max_len: spec.max_len.unwrap_or(MAX_VALUE_WORDS),
            is_bounded: spec.max_len.is_some(),
            spec: spec.of_items(),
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

    /// The same for an update from a client.
    pub fn max_client_words(&self, client_limit: usize) -> usize {
        let weight = self.max_client_weight(client_limit);
        Self::update_words(weight, self.max_len.min(weight))
    }

    /// The most that the items of a client's array may weigh together, each at least one word.
    pub fn max_client_weight(&self, client_limit: usize) -> usize {
        let items = if self.is_bounded { self.max_len } else { 1 };
        let has_unbounded_parts = self.item.unbounded || !self.is_bounded;
        let extra = if has_unbounded_parts { Self::CLIENT_LIMITS * client_limit / 4 } else { 0 };
        self.item.max_words.max(1).saturating_mul(items).saturating_add(extra)
    }

    /// Each item can come with an id, an index, a flag for each member and the id of one that was
    /// removed.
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
