//! The structure of a value's wire form, with every bound resolved.

use crate::base::error::FieldName;
use crate::base::mask::below;
use crate::model::declare::OpaqueShape;
use crate::model::value::bytes_of;

/// What a number means, which decides how it is coded and checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    /// An integer without a range, which tends to be small.
    Unsigned,
    /// A signed integer without a range, in two's complement.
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

/// A number in wire form: one or two words that hold a value from 0 to `max`.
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
    /// Whether it is an exact float in which clients may not send a NaN or an infinity.
    pub must_be_finite: bool,
}

impl Number {
    /// A number of at most this many bits is cheaper to send whole than as a difference with a
    /// width.
    pub const NARROW_BITS: u32 = 8;

    /// Changes of an `f32`, `i32` or `u32` are all coded as this one's are.
    pub const WHOLE_WORD: Self = Self {
        meaning: Meaning::Float,
        max: u32::MAX as u64,
        bits: u32::BITS,
        wide: false,
        quantity: true,
        must_be_finite: false,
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
        Self { meaning, max, bits, wide, quantity, must_be_finite: false }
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

/// What a string of bytes holds, which decides how it is validated.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Content {
    Text,
    Blob,
    Opaque { shape: OpaqueShape, field: FieldName, must_be_finite: bool },
}

/// How the items of a list's two versions correspond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ListKind {
    /// By slot.
    Vec,
    /// By slot, after a shift.
    Queue,
    /// By key. Each item is a record of a key and a value.
    Map,
}

/// The kinds of [`Node`].
#[derive(Debug)]
pub(crate) enum Form {
    Number(Number),
    /// A length, then the bytes.
    Bytes {
        max_len: Option<usize>,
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
        max_len: Option<usize>,
        kind: ListKind,
    },
    /// A variant's index, then that variant.
    Choice(Box<[Node]>),
}

/// The structure of one value's wire form. Wire form delimits itself, so a node can find the end of
/// its value in a longer slice.
#[derive(Debug)]
pub(crate) struct Node {
    pub form: Form,
    /// The most words that a value takes, if an unbounded string counts as empty and an unbounded
    /// list as one item. It saturates.
    pub max_words: usize,
    /// Whether every value takes `max_words`.
    pub fixed: bool,
    /// Whether some part declares no bound, so that a value can take more than `max_words`.
    pub unbounded: bool,
}

impl Node {
    pub fn new(form: Form) -> Self {
        let (max_words, fixed) = match &form {
            Form::Number(number) => (1 + usize::from(number.wide), true),
            Form::Bytes { max_len, .. } => (1 + max_len.unwrap_or(0).div_ceil(4), false),
            Form::Record(members) => members.iter().fold((0, true), |(words, fixed), member| {
                (member.max_words.saturating_add(words), fixed && member.fixed)
            }),
            Form::Array { item, len } => (item.max_words.saturating_mul(*len), item.fixed),
            Form::List { item, max_len, .. } => {
                (item.max_words.saturating_mul(max_len.unwrap_or(1)).saturating_add(1), false)
            }
            Form::Choice(variants) => {
                let longest = variants.iter().map(|variant| variant.max_words).max();
                (longest.unwrap_or(0).saturating_add(1), false)
            }
        };
        let unbounded = match &form {
            Form::Number(_) => false,
            Form::Bytes { max_len, .. } => max_len.is_none(),
            Form::Array { item, len } => item.unbounded && *len > 0,
            Form::List { item, max_len, .. } => item.unbounded || max_len.is_none(),
            Form::Record(nodes) | Form::Choice(nodes) => nodes.iter().any(|node| node.unbounded),
        };
        Self { form, max_words, fixed, unbounded }
    }

    /// The most words that a value takes, if its unbounded parts may add `limit` bytes.
    pub fn max_words_within(&self, limit: usize) -> usize {
        self.max_words.saturating_add(if self.unbounded { limit.div_ceil(4) } else { 0 })
    }

    /// What a value counts towards a limit: its words, plus one for each item of an unbounded list
    /// that takes no words. Such an item still costs its reader time and memory.
    pub fn weight(&self, words: &[u32]) -> usize {
        if !self.unbounded || matches!(self.form, Form::Bytes { .. }) {
            return self.take(&mut &*words).len();
        }
        let least = usize::from(matches!(self.form, Form::List { max_len: None, .. }));
        let parts = self.parts(words).map(|(node, part)| node.weight(part).max(least));
        self.header_words() + parts.sum::<usize>()
    }

    /// Whether a value is free of the NaNs and infinities that clients may not send.
    pub fn is_finite(&self, words: &[u32]) -> bool {
        match &self.form {
            Form::Number(number) if !number.must_be_finite => true,
            Form::Number(number) if number.wide => f64::from_bits(number.get(words)).is_finite(),
            Form::Number(_) => f32::from_bits(words[0]).is_finite(),
            Form::Bytes {
                content: Content::Opaque { shape, must_be_finite: true, .. }, ..
            } => (shape.is_finite)(bytes_of(words)),
            _ => self.parts(words).all(|(node, part)| node.is_finite(part)),
        }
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

    /// Splits `count` values off the front of `words`.
    pub fn take_many<'a>(&self, words: &mut &'a [u32], count: usize) -> &'a [u32] {
        let all = *words;
        match self.fixed {
            true => *words = &all[count * self.max_words..],
            false => (0..count).for_each(|_| _ = self.take(words)),
        }
        &all[..all.len() - words.len()]
    }

    fn measure(&self, words: &[u32]) -> usize {
        match &self.form {
            Form::Bytes { .. } => 1 + (words[0] as usize).div_ceil(4),
            Form::List { item, .. } if item.fixed => 1 + words[0] as usize * item.max_words,
            _ => self.header_words() + self.parts(words).map(|(_, part)| part.len()).sum::<usize>(),
        }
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

    /// The node of an array's or a list's items.
    pub fn item(&self) -> &Node {
        let (Form::Array { item, .. } | Form::List { item, .. }) = &self.form else {
            unreachable!("it has items")
        };
        item
    }

    /// The bound on a list's length, if it has one.
    pub fn max_items(&self) -> Option<usize> {
        if let Form::List { max_len, .. } = self.form { max_len } else { None }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.form, Form::List { kind: ListKind::Map, .. })
    }

    /// The nodes of a map's keys and values.
    pub fn entry_nodes(&self) -> [&Node; 2] {
        let Form::Record(members) = &self.item().form else { unreachable!("it is a map") };
        [&members[0], &members[1]]
    }

    /// The words of each key of a map, and of its value.
    pub fn entries<'a>(&'a self, words: &'a [u32]) -> impl Iterator<Item = (&'a [u32], &'a [u32])> {
        let ([key, value], mut rest) = (self.entry_nodes(), &words[1..]);
        (0..words[0]).map(move |_| (key.take(&mut rest), value.take(&mut rest)))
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

    /// The most names that a value holds outside its unbounded lists. It saturates.
    pub fn max_names(&self) -> usize {
        match &self.form {
            Form::Number(number) => usize::from(number.meaning == Meaning::Name),
            Form::Bytes { .. } => 0,
            Form::Array { item, len } => item.max_names().saturating_mul(*len),
            Form::List { item, max_len, .. } => {
                item.max_names().saturating_mul(max_len.unwrap_or(0))
            }
            Form::Record(nodes) => nodes.iter().map(Self::max_names).fold(0, usize::saturating_add),
            Form::Choice(nodes) => nodes.iter().map(Self::max_names).max().unwrap_or(0),
        }
    }

    /// Whether no value has a string, a list or a name in it.
    pub fn is_only_numbers(&self) -> bool {
        !self.has(Meaning::Name)
            && !self.contains(&|form| matches!(form, Form::Bytes { .. } | Form::List { .. }))
    }

    /// Whether a value can hold an opaque one.
    pub fn has_opaque(&self) -> bool {
        self.contains(&|form| matches!(form, Form::Bytes { content: Content::Opaque { .. }, .. }))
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
