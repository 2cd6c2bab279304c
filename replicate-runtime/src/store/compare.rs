//! Decides whether a property has changed.

use crate::model::layout::{Content, Form, Node, Property, same_value};
use crate::model::value::bytes_of;

/// Compares values in wire form, except that opaque ones compare as their type does.
#[derive(Default)]
pub(crate) struct Comparer {
    merged: Vec<u32>,
}

impl Comparer {
    /// The value that is to replace `old`, or `None` if that would change nothing.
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

    /// `new`, with the old bytes of each opaque value that is equal or oversized. It fails if an
    /// oversized one has no old value in its place.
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
            _ => {
                self.merged.extend_from_slice(&new[..node.header_words()]);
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
