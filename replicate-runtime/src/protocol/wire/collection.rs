//! Changes to maps, sets and queues, whose items do not stay in their slots.
//!
//! The writer works out where the baseline's items have gone, and names them by their positions in
//! the baseline. So a reader never compares keys, and keeps the writer's order. No older value
//! helps to predict an item, since a reader could not find it there.

use std::cmp::Ordering;

use super::bits::{at_most, unzigzag, zigzag};
use super::value::{ValueReader, ValueWriter};
use crate::base::error::PacketError;
use crate::model::layout::Node;
use crate::model::value::MAX_VALUE_WORDS;

/// What a map's change does once it has passed over some of the baseline's entries.
#[derive(Clone, Copy)]
enum Edit {
    /// Ends the change. The rest of the entries stay.
    End,
    /// Changes the next entry's value.
    Change,
    /// Inserts a whole entry.
    Insert,
    /// Removes one or more entries.
    Remove,
}

impl Edit {
    const ALL: [Self; 4] = [Self::End, Self::Change, Self::Insert, Self::Remove];
    const BITS: u32 = 2;
}

impl ValueWriter<'_> {
    /// Walks both values in step, since each is sorted by key.
    pub(super) fn map_change(&mut self, node: &Node, new: &[u32], baseline: &[u32]) {
        let [key_node, value_node] = node.entry_nodes();
        let (mut old, mut new) = (node.entries(baseline).peekable(), node.entries(new).peekable());
        let mut kept = 0;
        loop {
            let order = match (old.peek(), new.peek()) {
                (None, None) => return self.out.bits(Edit::End as u64, Edit::BITS),
                (Some(old), Some(new)) => old.0.cmp(new.0),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
            };
            if order.is_lt() {
                let next = new.peek().map(|new| new.0);
                let remove = || old.next_if(|old| next.is_none_or(|next| old.0 < next));
                let count = std::iter::from_fn(remove).count();
                self.edit(Edit::Remove, &mut kept);
                self.out.small(count as u64 - 1);
                continue;
            }
            let (key, value) = new.next().expect("it was peeked at");
            match old.next_if(|_| order.is_eq()) {
                Some((_, before)) if before == value => kept += 1,
                Some((_, before)) => {
                    self.edit(Edit::Change, &mut kept);
                    self.change(value_node, value, [before; 2]);
                }
                None => {
                    self.edit(Edit::Insert, &mut kept);
                    self.whole(key_node, key);
                    self.whole(value_node, value);
                }
            }
        }
    }

    /// Starts an edit that follows `kept` unchanged entries, and restarts that count.
    fn edit(&mut self, edit: Edit, kept: &mut u64) {
        self.out.bits(edit as u64, Edit::BITS);
        self.out.small(std::mem::take(kept));
    }

    /// Writes how far the items have shifted, and any that the front has gained. The rest then change
    /// by slot, as a list's do.
    pub(super) fn queue_change(&mut self, node: &Node, new: &[u32], baseline: &[u32]) {
        let [old, new]: [Vec<_>; 2] =
            [baseline, new].map(|words| node.parts(words).map(|(_, item)| item).collect());
        let (dropped, gained) = alignment(&old, &new);
        self.out.small(zigzag(dropped as i64 - gained as i64));
        self.list_len(node, new.len());
        new[..gained].iter().for_each(|item| self.part(node, node.item(), item));
        let baselines = old[dropped..].iter().map(|&item| [item; 2]);
        self.item_changes(node, new[gained..].iter().copied(), baselines);
    }
}

/// How many items a queue has dropped from its front, or else gained there. It is the likely shift
/// that leaves the most items as they were.
fn alignment(old: &[&[u32]], new: &[&[u32]]) -> (usize, usize) {
    let shifts = |from: &[&[u32]], to: &[&[u32]]| {
        // If an item has changed too, the overlap is not exact, but one of its ends is.
        let by_front = from.iter().position(|item| Some(item) == to.first());
        let back = to.iter().rposition(|item| Some(item) == from.last());
        let by_back = back.and_then(|index| from.len().checked_sub(index + 1));
        [Some(from.len() - overlap(from, to)), by_front, by_back].into_iter().flatten()
    };
    let drops = shifts(old, new).map(|dropped| (dropped, 0));
    let gains = shifts(new, old).map(|gained| (0, gained));
    let unchanged = |&(dropped, gained): &(usize, usize)| {
        old[dropped..].iter().zip(&new[gained..]).filter(|(old, new)| old == new).count()
    };
    // The last of equals wins.
    gains.chain(drops).chain([(0, 0)]).max_by_key(unchanged).expect("there is a candidate")
}

/// The length of the longest end of `a` that is a start of `b`, by Knuth, Morris and Pratt's method.
fn overlap(a: &[&[u32]], b: &[&[u32]]) -> usize {
    // `borders[n]` is the longest proper end of `b[..=n]` that is also its start.
    let mut borders = vec![0; b.len()];
    let extend = |mut len: usize, item: &&[u32], borders: &[usize]| {
        while len > 0 && b.get(len) != Some(item) {
            len = borders[len - 1];
        }
        len + usize::from(b.get(len) == Some(item))
    };
    for end in 1..b.len() {
        borders[end] = extend(borders[end - 1], &b[end], &borders);
    }
    a.iter().fold(0, |len, item| extend(len, item, &borders))
}

impl ValueReader<'_, '_> {
    pub(super) fn map_change(&mut self, node: &Node, baseline: &[u32]) -> Result<(), PacketError> {
        let (item, [key_node, value_node]) = (node.item(), node.entry_nodes());
        let (start, mut old) = (self.words.len(), &baseline[1..]);
        let (mut left, mut len) = (u64::from(baseline[0]), u64::from(baseline[0]));
        self.words.push(0);
        loop {
            let edit = Edit::ALL[self.input.bits(Edit::BITS)? as usize];
            let kept = if matches!(edit, Edit::End) { left } else { self.input.small(left)? };
            self.words.extend_from_slice(item.take_many(&mut old, kept as usize));
            left -= kept;
            match edit {
                Edit::End => break,
                Edit::Insert => {
                    len = at_most(len + 1, MAX_VALUE_WORDS as u64)?;
                    self.whole(item)?;
                }
                _ if left == 0 => return Err(PacketError::OutOfBounds),
                Edit::Change => {
                    left -= 1;
                    self.words.extend_from_slice(key_node.take(&mut old));
                    self.change(value_node, [value_node.take(&mut old); 2])?;
                }
                Edit::Remove => {
                    let count = self.input.small(left - 1)? + 1;
                    item.take_many(&mut old, count as usize);
                    (left, len) = (left - count, len - count);
                }
            }
        }
        self.words[start] = len as u32;
        Ok(())
    }

    pub(super) fn queue_change(
        &mut self,
        node: &Node,
        baseline: &[u32],
    ) -> Result<(), PacketError> {
        let shift = unzigzag(self.input.small(2 * MAX_VALUE_WORDS as u64)?);
        let len = self.list_len(node)?;
        let dropped = at_most(shift.max(0) as u64, baseline[0].into())? as usize;
        let gained = at_most((-shift).max(0) as u64, len as u64)? as usize;
        self.items(node, gained)?;
        let baselines = node.parts(baseline).skip(dropped).map(|(_, item)| [item; 2]);
        self.item_changes(node, [len - gained, baseline[0] as usize - dropped], baselines)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{BitReader, BitWriter, Lead, NameReader};
    use super::*;
    use crate::model::layout::{Form, ListKind, Meaning, Number};
    use crate::model::value::Names;

    /// A list whose items are two words each.
    fn pairs(kind: ListKind) -> Node {
        let word = || Node::new(Form::Number(Number::of_width(Meaning::Unsigned, 32)));
        let item = Node::new(Form::Record([word(), word()].into())).into();
        Node::new(Form::List { item, max_len: None, kind })
    }

    fn written(write: impl FnOnce(&mut ValueWriter<'_>)) -> Vec<u8> {
        let (out, names) = (&mut BitWriter::default(), &mut Vec::new());
        write(&mut ValueWriter { out, names, texts: &Names::default(), lead: Lead::default() });
        out.finish().to_vec()
    }

    fn read(
        bytes: &[u8],
        max_words: usize,
        read: impl FnOnce(&mut ValueReader<'_, '_>) -> Result<(), PacketError>,
    ) -> (Result<(), PacketError>, Vec<u32>) {
        let (input, names) = (&mut BitReader::new(bytes), &mut NameReader::default());
        let (mut words, lead) = (Vec::new(), Lead::default());
        (read(&mut ValueReader { input, words: &mut words, names, lead, max_words }), words)
    }

    #[test]
    fn any_change_reads_back_and_a_damaged_one_gives_a_whole_value_or_an_error() {
        let mut rng = fastrand::Rng::with_seed(1);
        for node in [ListKind::Map, ListKind::Queue].map(pairs).iter().cycle().take(4000) {
            let [old, new] = [(); 2].map(|()| {
                let keys: Vec<_> =
                    (rng.u32(..4)..rng.u32(..12)).filter(|_| rng.u8(..5) > 0).collect();
                let entries = keys.iter().flat_map(|&key| [key, rng.u32(..8) / 7]);
                [keys.len() as u32].into_iter().chain(entries).collect::<Vec<_>>()
            });
            let mut bytes = written(|writer| writer.change(node, &new, [&old; 2]));
            let apply = |bytes: &[u8]| read(bytes, usize::MAX, |it| it.change(node, [&old; 2]));
            assert_eq!(apply(&bytes), (Ok(()), new));

            *rng.choice(&mut bytes).unwrap() ^= 1 << rng.u8(..8);
            let (outcome, words) = apply(&bytes);
            assert!(outcome.is_err() || node.take(&mut &words[..]).len() == words.len());
        }
    }

    #[test]
    fn a_collection_that_is_past_the_limit_is_refused_at_its_length() {
        let value = [&[1000][..], &[0; 2000]].concat();
        for node in [ListKind::Map, ListKind::Queue].map(pairs) {
            let bytes = written(|writer| writer.whole(&node, &value));
            let within = |max_words| read(&bytes, max_words, |reader| reader.whole(&node));
            assert_eq!(within(1000), (Err(PacketError::OutOfBounds), vec![1000]));
            assert!(within(1500).1.len() <= 1500);
            assert_eq!(within(2001), (Ok(()), value.clone()));
        }
    }

    fn items(words: &[u32]) -> Vec<&[u32]> {
        words.chunks(1).collect()
    }

    #[test]
    fn the_overlap_is_the_longest_that_a_search_finds() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let [a, b]: [Vec<_>; 2] =
                [(); 2].map(|()| (0..rng.u8(..9)).map(|_| rng.u32(..2)).collect());
            let longest = (0..=b.len()).rfind(|&len| a.ends_with(&b[..len]));
            assert_eq!(Some(overlap(&items(&a), &items(&b))), longest, "{a:?} {b:?}");
        }
    }

    #[test]
    fn a_shift_is_found_in_either_direction_and_past_a_changed_item() {
        let align = |new: &[u32]| alignment(&items(&[1, 2, 3, 4, 5]), &items(new));
        assert_eq!(align(&[3, 4, 5, 6]), (2, 0));
        assert_eq!(align(&[0, 1, 2, 3, 4]), (0, 1));
        assert_eq!(align(&[9, 3, 4, 5, 6]), (1, 0));
        assert_eq!(align(&[2, 3, 4, 9, 6]), (1, 0));
        assert_eq!(align(&[1, 2, 9, 4, 5]), (0, 0));
        assert_eq!(align(&[]), (0, 0));
    }
}
