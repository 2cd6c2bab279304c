//! The texts of names: how they are defined, and how a reader turns wire ids into its own.
//!
//! A client must remember a text for one *epoch*. The server starts the next epoch once it has sent
//! the client many texts. It does not reuse an id for another text until the epoch after that has
//! ended.

use std::sync::Arc;

use foldhash::HashMap;

use super::bits::{BitReader, BitWriter};
use crate::base::error::PacketError;
use crate::model::value::{Name, Names};

/// The longest text that has a definition, which must fit any packet. A longer one goes inline.
pub(super) const MAX_DEFINED_LEN: usize = 128;

/// An epoch's number, modulo 3. A packet that is not stale is at most one from the reader's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Epoch(u8);

impl Epoch {
    pub fn next(self) -> Self {
        Self((self.0 + 1) % 3)
    }
}

/// Gives a wire id its text.
pub(crate) struct Definition<Text> {
    /// Without an epoch, the definition holds only in its own message.
    pub epoch: Option<Epoch>,
    pub id: u32,
    pub text: Text,
}

impl Definition<&str> {
    pub fn write(&self, out: &mut BitWriter) {
        out.bits(self.id.into(), 32);
        out.counted_bytes(self.text.as_bytes(), MAX_DEFINED_LEN);
        out.bits(self.epoch.map_or(3, |epoch| epoch.0.into()), 2);
    }
}

impl Definition<String> {
    pub fn read(input: &mut BitReader<'_>) -> Result<Self, PacketError> {
        let (id, text) = (input.bits(32)? as u32, input.text(MAX_DEFINED_LEN)?);
        let epoch = Some(Epoch(input.bits(2)? as u8)).filter(|epoch| epoch.0 < 3);
        Ok(Self { epoch, id, text })
    }
}

/// Defines the names in `used` for the message that they are in.
pub(crate) fn write_definitions(used: &mut Vec<u32>, texts: &Names, out: &mut BitWriter) {
    used.retain(|&id| (1..=MAX_DEFINED_LEN).contains(&texts.text_to_send(id).len()));
    used.sort_unstable();
    used.dedup();
    out.small(used.len() as u64);
    for &id in used.iter() {
        Definition { epoch: None, id, text: texts.text_to_send(id) }.write(out);
    }
}

/// By wire id, the reader's own id, and the text that keeps it from being swept.
type Known = HashMap<u32, (u32, Option<Arc<str>>)>;

/// Translates the names in one connection's messages.
///
/// Values hold the reader's own ids, so they stay good when the server gives an id to another text.
#[derive(Default)]
pub(crate) struct NameReader {
    /// The receiver's table of names, which is moved here while a message is read.
    pub table: Names,
    /// Whether a name has been read whose text has not arrived.
    pub is_missing: bool,
    tick: u64,
    /// The definitions in the message that is being read.
    new: HashMap<u32, (u32, Option<Epoch>)>,
    epoch: Epoch,
    /// The first tick that is known to be in that epoch.
    epoch_start: u64,
    current: Known,
    /// The texts of the previous epoch, for packets that arrive late.
    previous: Known,
}

impl NameReader {
    /// Starts a message of this tick.
    #[inline]
    pub fn start(&mut self, tick: u64) {
        (self.tick, self.is_missing) = (tick, false);
        if !self.new.is_empty() {
            self.new = HashMap::default();
        }
    }

    pub fn define(&mut self, Definition { epoch, id, text }: Definition<String>) {
        self.new.insert(id, (self.table.intern(&text), epoch));
    }

    /// Reads what [`write_definitions`] wrote.
    pub fn read_definitions(&mut self, input: &mut BitReader<'_>) -> Result<(), PacketError> {
        for _ in 0..input.small(u32::MAX.into())? {
            self.define(Definition::read(input)?);
        }
        Ok(())
    }

    pub(super) fn translate(&mut self, wire_id: u32) -> u32 {
        let previous = || self.previous.get(&wire_id).filter(|_| self.tick < self.epoch_start);
        let known = || Some(self.current.get(&wire_id).or_else(previous)?.0);
        let id = self.new.get(&wire_id).map(|new| new.0).or_else(known);
        self.is_missing |= id.is_none();
        id.unwrap_or(Names::EMPTY)
    }

    /// Refuses a message that would leave more texts in one epoch than a server sends.
    #[inline]
    pub fn check(&self) -> Result<(), PacketError> {
        let fits = |epoch, known: &Known| {
            let new =
                self.new.iter().filter(|(id, new)| new.1 == Some(epoch) && !known.contains_key(id));
            known.len() + new.count() <= Name::MAX_DISTINCT
        };
        let next = self.epoch.next();
        let is_valid = self.new.is_empty()
            || fits(self.epoch, &self.current)
                && fits(next, &Known::default())
                && fits(next.next(), &self.previous);
        is_valid.then_some(()).ok_or(PacketError::OutOfBounds)
    }

    /// Remembers the definitions of a message that has been accepted.
    #[inline]
    pub fn keep(&mut self, table: &Names) {
        if self.new.values().any(|new| new.1 == Some(self.epoch.next())) {
            self.previous = std::mem::take(&mut self.current);
            (self.epoch, self.epoch_start) = (self.epoch.next(), self.tick);
        }
        for (&wire_id, &(id, epoch)) in &self.new {
            let known = match epoch {
                Some(epoch) if epoch == self.epoch => &mut self.current,
                Some(epoch) if epoch.next() == self.epoch => &mut self.previous,
                _ => continue,
            };
            known.insert(wire_id, (id, table.text(id).cloned()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn receive(reader: &mut NameReader, tick: u64, epoch: Option<u8>, id: u32, text: &str) {
        reader.start(tick);
        reader.define(Definition { epoch: epoch.map(Epoch), id, text: text.to_owned() });
        let table = std::mem::take(&mut reader.table);
        reader.keep(&table);
        reader.table = table;
    }

    fn text_at(reader: &mut NameReader, tick: u64, wire_id: u32) -> Option<String> {
        reader.start(tick);
        let id = reader.translate(wire_id);
        (!reader.is_missing).then(|| reader.table.text_to_send(id).to_owned())
    }

    #[test]
    fn the_last_epochs_texts_serve_only_packets_from_before_this_one() {
        let reader = &mut NameReader::default();
        receive(reader, 1, Some(0), 7, "old");
        receive(reader, 50, Some(1), 8, "new");
        receive(reader, 48, Some(0), 9, "late");
        assert_eq!(text_at(reader, 49, 7).unwrap(), "old");
        assert_eq!(text_at(reader, 49, 9).unwrap(), "late");
        // By now the server may have given these ids to other texts.
        assert_eq!([7, 9].map(|id| text_at(reader, 90, id)), [None, None]);
        assert_eq!(text_at(reader, 90, 8).unwrap(), "new");
    }

    #[test]
    fn an_id_that_is_used_again_leaves_stored_values_alone() {
        let reader = &mut NameReader::default();
        receive(reader, 1, Some(0), 7, "first");
        let stored = reader.translate(7);
        receive(reader, 50, Some(1), 8, "other");
        receive(reader, 100, Some(2), 7, "second");
        reader.table.sweep(|show| show(&[stored]));
        assert_eq!(reader.table.text_to_send(stored), "first");
        assert_eq!(text_at(reader, 101, 7).unwrap(), "second");
    }

    #[test]
    fn a_large_updates_text_holds_for_it_alone() {
        let reader = &mut NameReader::default();
        receive(reader, 90, Some(0), 7, "present");
        receive(reader, 3, None, 7, "past");
        let id = reader.translate(7);
        assert_eq!(reader.table.text_to_send(id), "past");
        assert_eq!(text_at(reader, 91, 7).unwrap(), "present");
    }
}
