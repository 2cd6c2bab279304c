//! Values of any layout, whole or as changes by member and by slot.
//!
//! A change is coded against a `baseline`, and an `older` value of the same node that helps to
//! predict it. Where the older one has no such slot or variant, the baseline stands in for it. Maps,
//! sets and queues change in their own ways: see `collection`.

use super::bits::{BitReader, BitWriter, at_most, width};
use super::names::{MAX_DEFINED_LEN, NameReader};
use super::number::Lead;
use crate::base::error::PacketError;
use crate::base::id::ObjectId;
use crate::model::layout::{Content, Form, ListKind, Meaning, Node, Number, same_value};
use crate::model::value::{MAX_VALUE_BYTES, MAX_VALUE_WORDS, Name, Names, bytes_of, push_bytes};

// An unbounded length starts with the code of a bounded one, so that short values cost no more. If
// that code has its largest value, the rest of the length follows as a gamma code.
const SHORT_LIST: usize = (1 << 6) - 1;
const SHORT_BYTES: usize = (1 << 15) - 1;

/// Writes the indices of some of a sequence's items, each just before that item.
#[derive(Default)]
pub(crate) struct Listing {
    next: usize,
}

impl Listing {
    #[inline]
    pub fn write(&mut self, index: Option<usize>, out: &mut BitWriter) {
        out.flag(index.is_some());
        if let Some(index) = index {
            out.small((index - self.next) as u64);
            self.next = index + 1;
        }
    }

    /// The next index, which is below `len`.
    #[inline(always)]
    pub fn read(
        &mut self,
        len: usize,
        input: &mut BitReader<'_>,
    ) -> Result<Option<usize>, PacketError> {
        if !input.flag()? {
            return Ok(None);
        }
        let room = len.checked_sub(self.next + 1).ok_or(PacketError::OutOfBounds)?;
        self.next += input.small(room as u64)? as usize + 1;
        Ok(Some(self.next - 1))
    }
}

/// The items of a baseline and of the older value, in step.
fn baseline_items<'a>(
    node: &'a Node,
    [baseline, older]: [&'a [u32]; 2],
) -> impl Iterator<Item = [&'a [u32]; 2]> {
    let mut older = node.parts(older);
    node.parts(baseline)
        .map(move |(_, baseline)| [baseline, older.next().map_or(baseline, |(_, older)| older)])
}

/// The contents of a variant in a baseline, and in the older value if that has the same one.
fn baseline_variant([baseline, older]: [&[u32]; 2]) -> [&[u32]; 2] {
    [&baseline[1..], if older[0] == baseline[0] { &older[1..] } else { &baseline[1..] }]
}

/// Whether a node's change has no cheap way to say "none", and so needs a flag before it.
#[inline]
fn is_composite(node: &Node) -> bool {
    !matches!(node.form, Form::Number(_) | Form::Bytes { .. })
}

fn index_bits(variants: &[Node]) -> u32 {
    width(variants.len() as u64 - 1)
}

pub(crate) struct ValueWriter<'a> {
    pub out: &'a mut BitWriter,
    /// Collects the names that were written, whose texts the reader needs.
    pub names: &'a mut Vec<u32>,
    pub texts: &'a Names,
    pub lead: Lead,
}

impl ValueWriter<'_> {
    fn name(&mut self, number: &Number, id: u32) {
        let text = self.texts.text_to_send(id);
        if text.len() > MAX_DEFINED_LEN {
            number.write(Names::INLINE.into(), self.out);
            return self.out.counted_bytes(text.as_bytes(), Name::MAX_LEN);
        }
        self.names.extend((id != Names::EMPTY).then_some(id));
        number.write(id.into(), self.out);
    }

    pub fn whole(&mut self, node: &Node, value: &[u32]) {
        match &node.form {
            Form::Number(number) if number.meaning == Meaning::Name => {
                return self.name(number, value[0]);
            }
            Form::Number(number) => return number.write(number.get(value), self.out),
            Form::Bytes { max_len, .. } => return self.bytes(bytes_of(value), *max_len),
            Form::List { .. } => self.list_len(node, value[0] as usize),
            Form::Choice(variants) => self.out.bits(value[0].into(), index_bits(variants)),
            Form::Record(_) | Form::Array { .. } => {}
        }
        node.parts(value).for_each(|(part, words)| self.part(node, part, words));
    }

    /// An item of an unbounded list takes at least a bit, so that a reader's work follows its input.
    #[inline]
    pub(super) fn part(&mut self, node: &Node, part: &Node, words: &[u32]) {
        let start = self.out.len();
        self.whole(part, words);
        if self.out.len() == start && matches!(node.form, Form::List { max_len: None, .. }) {
            self.out.flag(false);
        }
    }

    pub(super) fn list_len(&mut self, node: &Node, len: usize) {
        let max_len = node.max_items();
        let short = max_len.unwrap_or(SHORT_LIST);
        self.out.bits(len.min(short) as u64, width(short as u64));
        if max_len.is_none() && len >= SHORT_LIST {
            self.out.small((len - SHORT_LIST) as u64);
        }
    }

    fn bytes(&mut self, bytes: &[u8], max_len: Option<usize>) {
        let short = max_len.unwrap_or(SHORT_BYTES);
        self.out.sized(bytes.len().min(short) as u64, width(short as u64));
        if max_len.is_none() && bytes.len() >= SHORT_BYTES {
            self.out.small((bytes.len() - SHORT_BYTES) as u64);
        }
        self.out.bytes(bytes);
    }

    /// `new` may equal the baseline.
    #[inline]
    pub(super) fn change(&mut self, node: &Node, new: &[u32], baselines: [&[u32]; 2]) {
        match &node.form {
            Form::Number(number) if number.meaning != Meaning::Name => {
                let values = [number.get(new), number.get(baselines[0]), number.get(baselines[1])];
                number.write_change(values, self.lead, self.out);
            }
            _ => self.composite_change(node, new, baselines),
        }
    }

    fn composite_change(&mut self, node: &Node, mut new: &[u32], baselines: [&[u32]; 2]) {
        let [mut baseline, mut older] = baselines;
        match &node.form {
            Form::Record(members) => {
                for member in members {
                    let baselines = [member.take(&mut baseline), member.take(&mut older)];
                    let new = member.take(&mut new);
                    if !is_composite(member) || self.out.flag(!same_value(baselines[0], new)) {
                        self.change(member, new, baselines);
                    }
                }
            }
            Form::List { kind: ListKind::Map, .. } => self.map_change(node, new, baseline),
            Form::List { kind: ListKind::Queue, .. } => self.queue_change(node, new, baseline),
            Form::Array { .. } | Form::List { .. } => {
                if matches!(node.form, Form::List { .. }) && self.out.flag(new[0] != baseline[0]) {
                    self.list_len(node, new[0] as usize);
                }
                let items = node.parts(new).map(|(_, item)| item);
                self.item_changes(node, items, baseline_items(node, baselines));
            }
            Form::Choice(variants) if new[0] == baseline[0] => {
                self.out.flag(false);
                self.change(&variants[new[0] as usize], &new[1..], baseline_variant(baselines));
            }
            _ => {
                if self.out.flag(!same_value(baseline, node.take(&mut &*new))) {
                    self.whole(node, new);
                }
            }
        }
    }

    /// Lists the slots that differ from the baseline's, then writes those past its end whole.
    pub(super) fn item_changes<'a>(
        &mut self,
        node: &Node,
        mut items: impl Iterator<Item = &'a [u32]>,
        baselines: impl Iterator<Item = [&'a [u32]; 2]>,
    ) {
        let (item, mut listing) = (node.item(), Listing::default());
        for (index, (baselines, new)) in baselines.zip(&mut items).enumerate() {
            if !same_value(baselines[0], new) {
                listing.write(Some(index), self.out);
                self.change(item, new, baselines);
            }
        }
        listing.write(None, self.out);
        items.for_each(|new| self.part(node, item, new));
    }
}

/// Decodes values into wire form, and refuses any that their node does not allow.
pub(crate) struct ValueReader<'a, 'b> {
    pub input: &'a mut BitReader<'b>,
    pub words: &'a mut Vec<u32>,
    pub names: &'a mut NameReader,
    pub lead: Lead,
    /// A list is refused, before its items are read, if they would take `words` past this length.
    /// It is for what a client sends, where a bit could otherwise stand for a word.
    pub max_words: usize,
}

impl ValueReader<'_, '_> {
    #[inline]
    fn push_number(&mut self, number: &Number, value: u64) {
        self.words.push(value as u32);
        if number.wide {
            self.words.push((value >> 32) as u32);
        }
    }

    fn name(&mut self, number: &Number) -> Result<(), PacketError> {
        let id = match number.read(self.input)? as u32 {
            Names::EMPTY => Names::EMPTY,
            Names::INLINE => self.names.table.intern(&self.input.text(Name::MAX_LEN)?),
            id => self.names.translate(id),
        };
        self.words.push(id);
        Ok(())
    }

    /// Reads a variant's index.
    fn variant(&mut self, max: usize) -> Result<usize, PacketError> {
        let value = at_most(self.input.bits(width(max as u64))?, max as u64)?;
        self.words.push(value as u32);
        Ok(value as usize)
    }

    pub(super) fn list_len(&mut self, node: &Node) -> Result<usize, PacketError> {
        let max_len = node.max_items();
        let short = max_len.unwrap_or(SHORT_LIST) as u64;
        let mut len = at_most(self.input.bits(width(short))?, short)?;
        if max_len.is_none() && len == short {
            len += self.input.small(MAX_VALUE_WORDS as u64 - short)?;
        }
        self.words.push(len as u32);
        Ok(len as usize)
    }

    /// Reads whole items of an array or list.
    pub(super) fn items(&mut self, node: &Node, count: usize) -> Result<(), PacketError> {
        let item = node.item();
        if !matches!(node.form, Form::List { max_len: None, .. }) {
            return (0..count).try_for_each(|_| self.whole(item));
        }
        if count > self.input.remaining() {
            return Err(PacketError::Truncated);
        }
        for left in (1..=count).rev() {
            at_most((self.words.len() + left) as u64, self.max_words as u64)?;
            let before = self.input.remaining();
            self.whole(item)?;
            if self.input.remaining() == before {
                self.input.flag()?;
            }
        }
        Ok(())
    }

    /// Reads a property or an item with `read`, and refuses it if it is past the limit.
    #[inline]
    pub fn within_limit(
        &mut self,
        node: &Node,
        read: impl FnOnce(&mut Self) -> Result<(), PacketError>,
    ) -> Result<(), PacketError> {
        let start = self.words.len();
        read(self)?;
        let max_words = node.max_words_within(MAX_VALUE_BYTES);
        at_most((self.words.len() - start) as u64, max_words as u64).map(|_| ())
    }

    pub fn whole(&mut self, node: &Node) -> Result<(), PacketError> {
        match &node.form {
            Form::Number(number) if number.meaning == Meaning::Name => self.name(number),
            Form::Number(number) => {
                let value = number.read(self.input)?;
                self.push_number(number, value);
                Ok(())
            }
            Form::Bytes { max_len, content } => self.bytes(*max_len, content),
            Form::Record(members) => members.iter().try_for_each(|member| self.whole(member)),
            Form::Array { len, .. } => self.items(node, *len),
            Form::List { .. } => {
                let len = self.list_len(node)?;
                self.items(node, len)
            }
            Form::Choice(variants) => {
                let index = self.variant(variants.len() - 1)?;
                self.whole(&variants[index])
            }
        }
    }

    fn bytes(&mut self, max_len: Option<usize>, content: &Content) -> Result<(), PacketError> {
        let mut len = self.input.byte_count(max_len.unwrap_or(SHORT_BYTES))?;
        if max_len.is_none() && len == SHORT_BYTES {
            len += self.input.small((MAX_VALUE_BYTES - SHORT_BYTES) as u64)? as usize;
            if len > self.input.remaining() / 8 {
                return Err(PacketError::Truncated);
            }
        }
        let bytes = push_bytes(self.words, len);
        self.input.bytes(bytes)?;
        match *content {
            Content::Text if str::from_utf8(bytes).is_err() => Err(PacketError::InvalidValue),
            Content::Opaque { shape, field, .. } if !(shape.decodes)(bytes) => {
                Err(PacketError::OpaqueMismatch(field))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn change(
        &mut self,
        node: &Node,
        baselines: [&[u32]; 2],
    ) -> Result<(), PacketError> {
        let number = match &node.form {
            Form::Number(number) if number.meaning != Meaning::Name => number,
            _ => return self.composite_change(node, baselines),
        };
        let baselines = [number.get(baselines[0]), number.get(baselines[1])];
        let value = number.read_change(baselines, self.lead, self.input)?;
        self.push_number(number, value);
        Ok(())
    }

    fn composite_change(&mut self, node: &Node, baselines: [&[u32]; 2]) -> Result<(), PacketError> {
        let [mut baseline, mut older] = baselines;
        match &node.form {
            Form::Record(members) => {
                for member in members {
                    let baselines = [member.take(&mut baseline), member.take(&mut older)];
                    match !is_composite(member) || self.input.flag()? {
                        true => self.change(member, baselines)?,
                        false => self.words.extend_from_slice(baselines[0]),
                    }
                }
                Ok(())
            }
            Form::Array { len, .. } => {
                self.item_changes(node, [*len, *len], baseline_items(node, baselines))
            }
            Form::List { kind: ListKind::Map, .. } => self.map_change(node, baseline),
            Form::List { kind: ListKind::Queue, .. } => self.queue_change(node, baseline),
            Form::List { .. } => {
                let len = match self.input.flag()? {
                    true => self.list_len(node)?,
                    false => *self.words.push_mut(baseline[0]) as usize,
                };
                self.item_changes(
                    node,
                    [len, baseline[0] as usize],
                    baseline_items(node, baselines),
                )
            }
            _ if self.input.flag()? => self.whole(node),
            Form::Choice(variants) => {
                self.words.push(baseline[0]);
                self.change(&variants[baseline[0] as usize], baseline_variant(baselines))
            }
            _ => {
                self.words.extend_from_slice(node.take(&mut baseline));
                Ok(())
            }
        }
    }

    pub(super) fn item_changes<'a>(
        &mut self,
        node: &Node,
        [len, baseline_len]: [usize; 2],
        baselines: impl Iterator<Item = [&'a [u32]; 2]>,
    ) -> Result<(), PacketError> {
        let (shared, mut listing) = (len.min(baseline_len), Listing::default());
        let mut listed = listing.read(shared, self.input)?;
        for (index, baselines) in baselines.take(shared).enumerate() {
            if listed == Some(index) {
                self.change(node.item(), baselines)?;
                listed = listing.read(shared, self.input)?;
            } else {
                self.words.extend_from_slice(baselines[0]);
            }
        }
        self.items(node, len - shared)
    }
}

// An id that a message carries outside any value.
impl ObjectId {
    pub(crate) fn write(self, out: &mut BitWriter) {
        out.sized(self.index.into(), 32);
        out.small(self.generation.into());
    }

    pub(crate) fn read(input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        Ok(Self {
            index: input.sized(32)? as u32,
            generation: input.small(u32::MAX.into())? as u32,
        })
    }
}
