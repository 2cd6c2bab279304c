//! Interned names.

use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::{Restore, Sink, Wire};
use crate::declare::{Shape, Spec};
use crate::hash::stable_hash;
use crate::notify::Bound;

/// A string from a fixed vocabulary, such as an asset's or a bone's name.
///
/// Its text crosses a connection once, and each use costs 32 bits. A server remembers up to
/// [`Name::MAX_DISTINCT`] for as long as it runs, so use a `String` for free text.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

impl Name {
    /// The bytes of a name that are sent.
    pub const MAX_LEN: usize = 128;
    /// The different names that a server can send.
    pub const MAX_DISTINCT: usize = 1 << 16;

    /// A name with this text. Clones share it.
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for Name {
    fn eq(&self, text: &&str) -> bool {
        self.as_str() == *text
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl Wire for Name {
    const SHAPE: Shape = Shape::Name;

    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        if self.len() > Self::MAX_LEN {
            out.overflow(spec, Bound::MaxLen(Self::MAX_LEN));
        }
        let text = &self[..self.floor_char_boundary(Self::MAX_LEN)];
        let id = out.vocabulary().names.intern(text);
        if id.is_none() {
            out.overflow(spec, Bound::DistinctNames(Self::MAX_DISTINCT));
        }
        out.word(id.unwrap_or(Names::EMPTY));
    }

    fn load(_: &Spec, input: &mut Restore<'_>) -> Self {
        let text = input.vocabulary.names.text(input.word());
        text.cloned().map(Self).unwrap_or_default()
    }
}

/// The names that one peer knows, by wire id.
///
/// An id is a hash of the text. A counter would tell each connection how many names others
/// had been sent.
#[derive(Default)]
pub(crate) struct Names {
    texts: HashMap<u32, Arc<str>>,
    ids: HashMap<Arc<str>, u32>,
    interned: usize,
}

impl Names {
    pub const EMPTY: u32 = 0;

    /// The id of `text`, unless it is new and the table is full.
    fn intern(&mut self, text: &str) -> Option<u32> {
        if text.is_empty() {
            return Some(Self::EMPTY);
        }
        if let Some(&id) = self.ids.get(text) {
            return Some(id);
        }
        if self.interned == Name::MAX_DISTINCT {
            return None;
        }
        self.interned += 1;
        let mut id = stable_hash(text.as_bytes()) as u32;
        while id == Self::EMPTY || self.texts.contains_key(&id) {
            id = id.wrapping_add(1);
        }
        self.define(id, text);
        Some(id)
    }

    /// Gives `id` this text, in place of any that it had.
    pub fn define(&mut self, id: u32, text: &str) {
        let text = Arc::<str>::from(text);
        if let Some(replaced) = self.texts.insert(id, text.clone()) {
            self.ids.remove(&replaced);
        }
        self.ids.insert(text, id);
    }

    pub fn text(&self, id: u32) -> Option<&Arc<str>> {
        self.texts.get(&id)
    }

    /// The text to send for an id that was captured here.
    pub fn text_to_send(&self, id: u32) -> &str {
        self.text(id).map_or("", |text| text)
    }
}
