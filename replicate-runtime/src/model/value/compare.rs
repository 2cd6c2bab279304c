//! Decides whether a property has changed.

use super::bytes_of;
use crate::model::layout::{Content, Form, Node, Property, same_value};

/// Compares values in wire form. Opaque values are compared with their type's own equality, since
/// equal ones can have different bytes.
#[derive(Default)]
pub(crate) struct Comparer {
    merged: Vec<u32>,
}

impl Comparer {
    /// The value that is to replace `old`, or `None` if `new` is no change.
    #[inline]
    pub fn change<'a>(
        &'a mut self,
        property: &Property,
        old: &[u32],
        new: &'a [u32],
    ) -> Option<&'a [u32]> {
        if same_value(old, new) {
            return None;
        }
        if !property.has_opaque {
            return Some(new);
        }
        let new = property.node.take(&mut &*new);
        self.merged(&property.node, Some(old), new).filter(|merged| !same_value(old, merged))
    }

    /// `new`, with the old bytes of each opaque value that is equal or oversized. Returns `None` if
    /// an oversized value has no old value to fall back on.
    pub fn merged(&mut self, node: &Node, old: Option<&[u32]>, new: &[u32]) -> Option<&[u32]> {
        self.merged.clear();
        self.merge(node, old, new)?;
        Some(&self.merged)
    }

    fn merge(&mut self, node: &Node, old: Option<&[u32]>, new: &[u32]) -> Option<()> {
        match node.form {
            Form::Bytes { max_len, content: Content::Opaque { shape, .. } } => {
                let unchanged = |old| (shape.equal)(bytes_of(old), bytes_of(new));
                let is_oversized = max_len.is_some_and(|max_len| bytes_of(new).len() > max_len);
                let keep_old = is_oversized || old.is_some_and(unchanged);
                let value = if keep_old { node.take(&mut old?) } else { new };
                self.merged.extend_from_slice(value);
            }
            Form::Number(_) | Form::Bytes { .. } => self.merged.extend_from_slice(new),
            Form::List { .. } if node.is_map() => {
                let old: foldhash::HashMap<_, _> =
                    old.into_iter().flat_map(|old| node.entries(old)).collect();
                let [key_node, value_node] = node.entry_nodes();
                self.merged.push(new[0]);
                for (key, value) in node.entries(new) {
                    self.merge(key_node, None, key)?;
                    self.merge(value_node, old.get(key).copied(), value)?;
                }
            }
            _ => {
                self.merged.extend_from_slice(&new[..node.header_words()]);
                // The parts of different variants do not correspond.
                let old =
                    old.filter(|old| !matches!(node.form, Form::Choice(_)) || old[0] == new[0]);
                let mut old_parts = old.into_iter().flat_map(|old| node.parts(old));
                for (part, words) in node.parts(new) {
                    self.merge(part, old_parts.next().map(|(_, old)| old), words)?;
                }
            }
        }
        Some(())
    }
}
