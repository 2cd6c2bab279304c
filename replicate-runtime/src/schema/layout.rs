//! Where a type's properties lie in a row of words.

use super::node::{Content, Form, Meaning, Node};
use crate::declare::{Condition, PropertyDescriptor};
use crate::mask::PropertySet;

/// A value of varying size is kept in its row, padded, if it can take no more words than this.
const INLINE_WORDS: usize = 8;
/// The same for a value of one size. A longer one is shared between the rows in which it is equal.
const INLINE_FIXED_WORDS: usize = 32;

pub(crate) struct Property {
    pub node: Node,
    pub condition: Condition,
    /// Its place among the type's conditional properties, if it is one.
    pub conditional: Option<usize>,
    pub offset: usize,
    /// Whether the row holds the value itself, or one word that says which blob does.
    pub inline: bool,
    pub has_opaque: bool,
}

pub(crate) struct Layout {
    pub properties: Box<[Property]>,
    /// The words of all properties in a row.
    pub row_words: usize,
    /// The offsets of the properties that are not inline.
    pub blob_offsets: Box<[usize]>,
    /// The indices of the properties that have a condition.
    pub conditional: Box<[usize]>,
    pub unconditional: PropertySet,
    pub notifying: PropertySet,
    pub always_notifying: PropertySet,
    /// The properties that can refer to objects.
    pub referring: PropertySet,
    pub has_names: bool,
}

impl Layout {
    pub fn new(descriptors: &[PropertyDescriptor], nodes: Vec<Node>) -> Self {
        let (mut row_words, mut conditional) = (0, Vec::new());
        let mut properties = Vec::new();
        for (descriptor, node) in descriptors.iter().zip(nodes) {
            let limit = if node.fixed { INLINE_FIXED_WORDS } else { INLINE_WORDS };
            let (inline, offset) = (node.max_words <= limit, row_words);
            row_words += if inline { node.max_words } else { 1 };
            let place = (descriptor.condition() != Condition::None).then_some(conditional.len());
            conditional.extend(place.map(|_| descriptor.index()));
            properties.push(Property {
                condition: descriptor.condition(),
                conditional: place,
                offset,
                inline,
                has_opaque: node.contains(&|form| {
                    matches!(form, Form::Bytes { content: Content::Opaque(_), .. })
                }),
                node,
            });
        }
        let those =
            |test: &dyn Fn(usize) -> bool| (0..properties.len()).filter(|&i| test(i)).collect();
        let has = |index: usize, meaning| {
            properties[index]
                .node
                .contains(&|form| matches!(form, Form::Number(n) if n.meaning == meaning))
        };
        let blobs = properties.iter().filter(|property| !property.inline);
        Self {
            row_words,
            blob_offsets: blobs.map(|property| property.offset).collect(),
            conditional: conditional.into(),
            unconditional: those(&|index| properties[index].conditional.is_none()),
            notifying: those(&|index| descriptors[index].notifies()),
            always_notifying: those(&|index| descriptors[index].notifies_always()),
            referring: those(&|index| has(index, Meaning::Object)),
            has_names: (0..properties.len()).any(|index| has(index, Meaning::Name)),
            properties: properties.into(),
        }
    }

    /// The most words that an object's values take. It saturates.
    pub fn max_words(&self) -> usize {
        let sizes = self.properties.iter().map(|property| property.node.max_words);
        sizes.fold(0, usize::saturating_add)
    }
}
