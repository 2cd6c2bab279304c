//! The structure of a value's wire form, with every bound resolved.

use crate::declare::OpaqueShape;
use crate::mask::below;

/// What a number means, which decides how it is coded and checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    /// An integer without a range, which tends to be small.
    Unsigned,
    /// The same, in two's complement.
    Signed,
    /// A quantity that is spread over `0..=max`.
    Ranged,
    /// The bits of an exact float.
    Float,
    /// A choice, for which neighbouring values are no more alike than others.
    Discrete,
    Char,
    Name,
    Object,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Number {
    pub meaning: Meaning,
    pub max: u64,
    /// The width of `max`.
    pub bits: u32,
    /// Whether it takes two words.
    pub wide: bool,
    /// Whether a change is sent as a difference.
    pub quantity: bool,
}

impl Number {
    /// A number this narrow is cheaper whole than with a width.
    pub const NARROW_BITS: u32 = 8;

    /// Changes of an `f32`, `i32` or `u32` are all coded as this one's are.
    pub const WHOLE_WORD: Self = Self {
        meaning: Meaning::Float,
        max: u32::MAX as u64,
        bits: u32::BITS,
        wide: false,
        quantity: true,
    };

    /// Whether its changes are coded as [`WHOLE_WORD`](Self::WHOLE_WORD)'s.
    pub fn is_whole_word(&self) -> bool {
        self.quantity && !self.wide && self.max == Self::WHOLE_WORD.max
    }

    pub fn up_to(meaning: Meaning, max: u64, wide: bool) -> Self {
        let bits = u64::BITS - max.leading_zeros();
        use Meaning::{Float, Ranged, Signed, Unsigned};
        let quantity =
            bits > Self::NARROW_BITS && matches!(meaning, Unsigned | Signed | Ranged | Float);
        Self { meaning, max, bits, wide, quantity }
    }

    pub fn of_width(meaning: Meaning, bits: u32) -> Self {
        Self::up_to(meaning, below(bits), bits > 32)
    }

    /// Overwrites the number that starts `words`.
    #[inline]
    pub fn put(&self, value: u64, words: &mut [u32]) {
        words[0] = value as u32;
        if self.wide {
            words[1] = (value >> 32) as u32;
        }
    }

    /// The number that starts `words`.
    #[inline]
    pub fn get(&self, words: &[u32]) -> u64 {
        let high = if self.wide { words[1] } else { 0 };
        u64::from(high) << 32 | u64::from(words[0])
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Content {
    Text,
    Blob,
    Opaque(OpaqueShape),
}

#[derive(Debug)]
pub(crate) enum Form {
    Number(Number),
    /// A length, then the bytes.
    Bytes {
        max_len: usize,
        content: Content,
    },
    /// One of each member.
    Record(Box<[Node]>),
    /// `len` items.
    Array {
        item: Box<Node>,
        len: usize,
    },
    /// A length, then the items.
    List {
        item: Box<Node>,
        max_len: usize,
    },
    /// A variant's index, then that variant.
    Choice(Box<[Node]>),
}

/// Wire form delimits itself, so a node can find the end of its value in a longer slice.
#[derive(Debug)]
pub(crate) struct Node {
    pub form: Form,
    /// The most words that a value takes. It saturates.
    pub max_words: usize,
    /// Whether every value takes `max_words`.
    pub fixed: bool,
}

impl Node {
    pub fn new(form: Form) -> Self {
        let (max_words, fixed) = match &form {
            Form::Number(number) => (1 + usize::from(number.wide), true),
            Form::Bytes { max_len, .. } => (1 + max_len.div_ceil(4), false),
            Form::Record(members) => members.iter().fold((0, true), |(words, fixed), member| {
                (member.max_words.saturating_add(words), fixed && member.fixed)
            }),
            Form::Array { item, len } => (item.max_words.saturating_mul(*len), item.fixed),
            Form::List { item, max_len } => {
                (item.max_words.saturating_mul(*max_len).saturating_add(1), false)
            }
            Form::Choice(variants) => {
                let longest = variants.iter().map(|variant| variant.max_words).max();
                (longest.unwrap_or(0).saturating_add(1), false)
            }
        };
        Self { form, max_words, fixed }
    }

    /// Splits this node's value off the front of `words`.
    #[inline]
    pub fn take<'a>(&self, words: &mut &'a [u32]) -> &'a [u32] {
        let len = match self.fixed {
            true => self.max_words,
            false => self.measure(words),
        };
        let (value, rest) = words.split_at(len);
        *words = rest;
        value
    }

    fn measure(&self, words: &[u32]) -> usize {
        if let Form::Bytes { .. } = self.form {
            return 1 + (words[0] as usize).div_ceil(4);
        }
        let parts = self.parts(words).map(|(_, part)| part.len());
        self.header_words() + parts.sum::<usize>()
    }

    /// The words before a composite value's parts: a list's length or a variant's index.
    pub fn header_words(&self) -> usize {
        usize::from(matches!(self.form, Form::List { .. } | Form::Choice(_)))
    }

    /// The members, items or variant of a composite value, each with its words.
    pub fn parts<'a>(&'a self, words: &'a [u32]) -> impl Iterator<Item = (&'a Node, &'a [u32])> {
        let one = |node: &'a Node| std::slice::from_ref(node);
        let (nodes, count) = match &self.form {
            Form::Number(_) | Form::Bytes { .. } => (&[][..], 0),
            Form::Record(members) => (&members[..], members.len()),
            Form::Array { item, len } => (one(item), *len),
            Form::List { item, .. } => (one(item), words[0] as usize),
            Form::Choice(variants) => (one(&variants[words[0] as usize]), 1),
        };
        let mut rest = &words[self.header_words()..];
        let nodes = nodes.iter().cycle().take(count);
        nodes.map(move |node| (node, node.take(&mut rest)))
    }

    /// Whether this node, or any inside it, passes `test`.
    fn contains(&self, test: &impl Fn(&Form) -> bool) -> bool {
        test(&self.form)
            || match &self.form {
                Form::Number(_) | Form::Bytes { .. } => false,
                Form::Array { item, .. } | Form::List { item, .. } => item.contains(test),
                Form::Record(nodes) | Form::Choice(nodes) => {
                    nodes.iter().any(|node| node.contains(test))
                }
            }
    }

    /// Whether a value can hold a number of this meaning.
    pub fn has(&self, meaning: Meaning) -> bool {
        self.contains(&|form| matches!(form, Form::Number(number) if number.meaning == meaning))
    }

    /// Whether a value can hold an opaque one.
    pub fn has_opaque(&self) -> bool {
        self.contains(&|form| matches!(form, Form::Bytes { content: Content::Opaque(_), .. }))
    }

    /// Calls `found` with each number of this meaning in a value.
    pub fn find(&self, meaning: Meaning, words: &[u32], found: &mut impl FnMut(u64)) {
        match &self.form {
            Form::Number(number) if number.meaning == meaning => found(number.get(words)),
            _ => self.parts(words).for_each(|(node, part)| node.find(meaning, part, found)),
        }
    }
}

/// Whether `stored`, which may be padded, holds the same value as `value`.
#[inline]
pub(crate) fn same_value(stored: &[u32], value: &[u32]) -> bool {
    // Most values are a few words, for which a call to `memcmp` costs more than comparing.
    match *value {
        [only] => stored.first() == Some(&only),
        _ if value.len() > 8 => stored.starts_with(value),
        _ => stored.len() >= value.len() && stored.iter().zip(value).all(|(a, b)| a == b),
    }
}
