//! [`Name`], and the table that turns its text into one word of wire form.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::capture::{Restore, Sink};
use super::{Bound, Wire};
use crate::base::hash::stable_hash;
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

/// A map whose keys are names can be searched with a `&str`.
impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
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
        if out.is_exact() {
            return out.bytes(self.as_bytes());
        }
        let id = out.vocabulary().names.intern(self);
        out.word(id);
    }

    fn load(_: &Spec, input: &mut Restore<'_>) -> Self {
        if input.is_exact {
            return Self::new(&String::from_utf8_lossy(input.bytes()));
        }
        let text = input.vocabulary.names.text(input.word());
        text.cloned().map(Self).unwrap_or_default()
    }
}

/// The table is not swept for fewer new names than this.
const MIN_GROWTH: usize = 1024;
/// A sweep that reads many words is put off for longer: by one new name for each so many words.
const WORDS_PER_NAME: usize = 8;

/// The names that one peer knows, by id. The server's ids are those on the wire, and a client has
/// its own.
///
/// An id is a hash of the text. A counter would leak to each connection how many names the others
/// had been sent.
#[derive(Default)]
pub(crate) struct Names {
    texts: foldhash::HashMap<u32, Arc<str>>,
    /// The few names whose hashes were taken, with the ids that they got instead.
    displaced: HashMap<Arc<str>, u32>,
    /// The next sweep waits until there are `MIN_GROWTH` more names than this.
    allowance: usize,
}

impl Names {
    pub const EMPTY: u32 = 0;
    /// The id of no name. On the wire it says that the text follows.
    pub const INLINE: u32 = u32::MAX;

    /// The id of `text`, which is added to the table if it is new.
    pub fn intern(&mut self, text: &str) -> u32 {
        if text.is_empty() {
            return Self::EMPTY;
        }
        let hash = stable_hash(text.as_bytes()) as u32;
        if self.texts.get(&hash).is_some_and(|known| **known == *text) {
            return hash;
        }
        if let Some(&id) = self.displaced.get(text) {
            return id;
        }
        let mut id = hash;
        while id == Self::EMPTY || id == Self::INLINE || self.texts.contains_key(&id) {
            id = id.wrapping_add(1);
        }
        let text = Arc::<str>::from(text);
        if id != hash {
            self.displaced.insert(text.clone(), id);
        }
        self.texts.insert(id, text);
        id
    }

    /// The text of an id. No sweep forgets the name while a clone of the `Arc` lives.
    pub fn text(&self, id: u32) -> Option<&Arc<str>> {
        self.texts.get(&id)
    }

    /// The text to send for an id that was captured here.
    pub fn text_to_send(&self, id: u32) -> &str {
        self.text(id).map_or("", |text| text)
    }

    /// Whether enough names have been added to pay for a sweep.
    #[inline]
    pub fn needs_sweep(&self) -> bool {
        self.texts.len() >= self.allowance + MIN_GROWTH
    }

    /// Forgets the names that are not in use. `visit` must pass every word that can hold an id to
    /// its callback. It may pass other words too, which at worst keep a name for longer.
    pub fn sweep(&mut self, visit: impl FnOnce(&mut dyn FnMut(&[u32]))) {
        let (mut used, mut read) = (foldhash::HashSet::default(), 0);
        visit(&mut |words| {
            read += words.len();
            used.extend(words.iter().copied().filter(|word| self.texts.contains_key(word)));
        });
        // Each map that has a name has one reference to it.
        self.displaced.retain(|text, id| used.contains(id) || Arc::strong_count(text) > 2);
        self.texts.retain(|id, text| used.contains(id) || Arc::strong_count(text) > 1);
        self.allowance = 2 * self.texts.len() + read / WORDS_PER_NAME;
        self.texts.shrink_to(self.allowance + MIN_GROWTH);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_keeps_the_names_that_are_stored_or_held() {
        let mut names = Names::default();
        let [stored, held, unused] = ["stored", "held", "unused"].map(|text| names.intern(text));
        let _held = names.text(held).cloned();
        names.sweep(|show| show(&[7, stored]));
        assert_eq!([stored, held, unused].map(|id| names.text_to_send(id)), ["stored", "held", ""]);
    }

    #[test]
    fn texts_with_one_hash_keep_their_own_ids_through_a_sweep() {
        let mut seen = HashMap::new();
        let (first, second) = (0..)
            .map(|number: u32| format!("name {number}"))
            .find_map(|text| {
                Some((seen.insert(stable_hash(text.as_bytes()) as u32, text.clone())?, text))
            })
            .unwrap();
        let mut names = Names::default();
        let ids = [&first, &second].map(|text| names.intern(text));
        assert_ne!(ids[0], ids[1]);
        names.sweep(|show| show(&ids[1..]));
        assert_eq!(names.intern(&second), ids[1]);
    }
}
