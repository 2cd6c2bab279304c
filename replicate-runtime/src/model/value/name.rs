//! Interned names.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::Wire;
use super::bound::Bound;
use super::names::Names;
use super::restore::Restore;
use super::sink::Sink;
use crate::model::declare::{Shape, Spec};

/// A string that is used again and again, such as an asset's or a bone's name.
///
/// Its text crosses a connection once, and each use costs 32 bits. Names never run out: both sides
/// forget those that are no longer in use. A text of more than 128 bytes goes with every use.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

impl Name {
    /// The most bytes of a name. Past that, copies keep the property's last whole value.
    pub const MAX_LEN: usize = 1024;
    /// The most texts that a server counts on one client to remember. It sends others again.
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
            out.overflow(spec, Bound::Size(Self::MAX_LEN));
            return out.word(Names::EMPTY);
        }
        let id = out.vocabulary().names.intern(self);
        out.word(id);
    }

    fn load(_: &Spec, input: &mut Restore<'_>) -> Self {
        let text = input.vocabulary.names.text(input.word());
        text.cloned().map(Self).unwrap_or_default()
    }
}
