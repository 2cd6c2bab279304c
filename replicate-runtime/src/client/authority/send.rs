//! Sending writes.
//!
//! A write has every change that the server is not known to have, with its present value. Each
//! family has one reliable write on its way, whose receipt confirms those changes. Until then newer
//! ones go unreliably, so that a loss does not hold them up and no queue grows. Only a reliable
//! call, which has to follow them, adds further reliable writes.

use std::time::Duration;

use super::family::Turn;
use crate::base::id::ObjectId;
use crate::base::limits::MAX_BATCH_BYTES;
use crate::client::Client;
use crate::protocol::channel::Channel;
use crate::protocol::wire::{AuthorityRequest, Entry, FRAGMENT_BYTES, Handover};

/// A longer write waits for the reliable one, since it would seldom arrive whole under loss.
pub(super) const MAX_UNRELIABLE_BYTES: usize = 1024;
/// How much of its bandwidth an idle client saves up.
const SAVED_SECONDS: f64 = 0.1;
/// A longer frame is a hitch, and says nothing of the next.
const LONGEST_FRAME: Duration = Duration::from_millis(50);

pub(super) fn size(entries: &[Entry]) -> usize {
    entries.iter().map(Entry::size).sum()
}

/// Puts a turn's writes of one kind in messages.
struct Batcher {
    turn: u64,
    reliable: bool,
    entries: Vec<Entry>,
    bytes: usize,
}

impl Batcher {
    fn new(turn: u64, reliable: bool) -> Self {
        Self { turn, reliable, entries: Vec::new(), bytes: 0 }
    }

    /// Adds a family's entries. Those of a small one share a message, and so a server tick.
    fn add(&mut self, entries: Vec<Entry>, channel: &mut Channel) {
        if self.bytes + size(&entries) > FRAGMENT_BYTES {
            self.flush(channel);
        }
        for entry in entries {
            if self.bytes >= MAX_BATCH_BYTES / 2 {
                self.flush(channel);
            }
            self.bytes += entry.size();
            self.entries.push(entry);
        }
    }

    fn flush(&mut self, channel: &mut Channel) {
        if std::mem::take(&mut self.bytes) > 0 {
            let entries = std::mem::take(&mut self.entries);
            channel
                .push(AuthorityRequest::Writes { turn: self.turn, entries }.message(self.reliable));
        }
    }
}

impl Client {
    #[inline]
    pub(in crate::client) fn send_writes(&mut self, now: Duration) {
        let before = std::mem::replace(&mut self.writer.now, now);
        if now > before {
            self.writer.frame = (now - before).min(LONGEST_FRAME);
        }
        if !self.writer.families.is_empty() || !self.writer.queues.is_empty() {
            self.take_turn([before, now]);
            self.release_reliable(false);
            self.release_unreliable();
        }
    }

    fn take_turn(&mut self, times: [Duration; 2]) {
        self.writer.sweep();
        let (writer, channel) = (&mut self.writer, &mut self.mail.channel);
        let rate = f64::from(writer.bytes_per_second);
        let earned = times[1].saturating_sub(times[0]).as_secs_f64() * rate;
        writer.credit = (writer.credit + earned).min(earned.max(rate * SAVED_SECONDS));
        writer.turn += 1;
        let (turn, mut due) = (writer.turn, Vec::new());
        for family in writer.families.values_mut() {
            family.confirm(channel.taken());
            let is_due = family.pace.is_due(turn, times);
            let turn = Turn { number: turn, time: times[1], is_due };
            family.copy(&mut self.copies, &mut writer.warned, turn, false);
            due.extend(family.due().map(|reliable| (family, reliable)));
        }
        due.sort_by(|a, b| b.0.urgency(turn).total_cmp(&a.0.urgency(turn)));
        // Unreliable writes that have found no room are better replaced than followed.
        let has_room = channel.queued(false) < MAX_BATCH_BYTES;
        let mut batchers = [false, true].map(|reliable| Batcher::new(turn, reliable));
        for (family, reliable) in due.into_iter().filter(|each| each.1 || has_room) {
            if writer.credit <= 0.0 {
                break;
            }
            let (entries, batcher) =
                (family.entries(&self.copies, reliable), &mut batchers[usize::from(reliable)]);
            if reliable || size(&entries) <= MAX_UNRELIABLE_BYTES {
                writer.credit -= size(&entries) as f64;
                batcher.add(entries, channel);
            }
            let messages = channel.pushed() + u64::from(batcher.bytes > 0);
            family.sent(turn, reliable.then_some(messages));
        }
        batchers.iter_mut().for_each(|batcher| batcher.flush(channel));
    }

    /// Queues every call that waits, and all that the game has written, whatever its settings.
    pub(in crate::client) fn queue_last_writes(&mut self) {
        self.release_reliable(true);
        let (writer, channel) = (&mut self.writer, &mut self.mail.channel);
        let turn = writer.extra_turn();
        let mut batcher = Batcher::new(turn.number, true);
        for family in writer.families.values_mut() {
            family.copy(&mut self.copies, &mut writer.warned, turn, true);
            batcher.add(family.entries(&self.copies, true), channel);
        }
        batcher.flush(channel);
    }

    /// Sends the changes that have been copied from a family, at once and reliably.
    pub(super) fn write_reliably(&mut self, root: ObjectId) {
        let (writer, channel) = (&mut self.writer, &mut self.mail.channel);
        let family = writer.families.get_mut(&root).expect("this client writes it");
        writer.turn += 1;
        let entries = family.entries(&self.copies, true);
        writer.credit -= size(&entries) as f64;
        let mut batcher = Batcher::new(writer.turn, true);
        batcher.add(entries, channel);
        batcher.flush(channel);
        family.sent(writer.turn, Some(channel.pushed()));
    }

    /// Sends all that the game has written to a family, whatever its settings, and gives it up.
    pub(super) fn surrender(&mut self, root: ObjectId, handover: Handover) {
        // Calls that were made as the owner must reach the server while this client still is.
        self.release_reliable(true);
        let (turn, writer) = (self.writer.extra_turn(), &mut self.writer);
        let Some(family) = writer.families.get_mut(&root) else {
            return;
        };
        family.copy(&mut self.copies, &mut writer.warned, turn, true);
        let (tenure, credit) = (family.tenure, writer.credit);
        self.write_reliably(root);
        // The last writes are outside the bandwidth, so a handover holds up no other object.
        self.writer.credit = credit;
        self.writer.queues.surrendered.push((root, self.mail.channel.pushed()));
        self.mail
            .channel
            .push(AuthorityRequest::Surrender { root, first_tick: tenure, handover }.message(true));
        self.drop_family(root);
    }
}
