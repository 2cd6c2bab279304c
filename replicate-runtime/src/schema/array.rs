//! How the items of a fast array are laid out.

use super::node::{Form, Meaning, Node, same_value};
use crate::declare::Spec;

pub(crate) struct ArrayLayout {
    /// The property that the array is.
    pub property: usize,
    pub max_len: usize,
    /// The keys that apply to its items.
    pub spec: Spec,
    /// A record of the item's *members*, with the records inside it taken apart.
    pub item: Node,
    pub has_opaque: bool,
    pub has_references: bool,
}

impl ArrayLayout {
    pub const DEFAULT_MAX_LEN: usize = 65_535;
    /// A set of members has this many bits. Any further members share the last.
    pub const MEMBER_BITS: usize = 61;
    pub const ALL_MEMBERS: u64 = (1 << Self::MEMBER_BITS) - 1;

    pub(super) fn new(property: usize, spec: &Spec, item: Node) -> Self {
        let mut members = Vec::new();
        flatten(item, &mut members);
        let item = Node::new(Form::Record(members.into()));
        Self {
            property,
            max_len: spec.max_len.unwrap_or(Self::DEFAULT_MAX_LEN),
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

    /// No update takes more words than this. Each item can come with an id, an index, a flag for
    /// each member and the id of one that was removed. It saturates.
    pub fn max_words(&self) -> usize {
        self.item.max_words.saturating_mul(2).saturating_add(8).saturating_mul(self.max_len + 1)
    }
}

fn flatten(node: Node, members: &mut Vec<Node>) {
    match node.form {
        Form::Record(inner) => inner.into_iter().for_each(|member| flatten(member, members)),
        _ => members.push(node),
    }
}
