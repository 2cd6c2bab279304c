//! Keeping a client's calls behind its earlier writes to the families that they name.
//!
//! A reliable call follows a reliable write in the channel, and an unreliable one shares a message
//! with its writes. A call waits here while the write bandwidth or the link has no room for them.
//! One write then serves all the calls that have waited, so writes never pile up in the channel.

use std::collections::VecDeque;
use std::time::Duration;

use super::send::{MAX_UNRELIABLE_BYTES, size};
use crate::base::id::ObjectId;
use crate::client::Client;
use crate::protocol::wire::{AuthorityRequest, Message};

/// How long an unreliable call waits for its writes before it is dropped.
const PATIENCE: Duration = Duration::from_secs(1);

struct Waiting {
    message: Message,
    /// Each family whose writes come first, with the turn of the last of them.
    after: Vec<(ObjectId, u64)>,
    since: Duration,
}

/// The messages that are not in the channel yet. Each array is unreliable, then reliable.
#[derive(Default)]
pub(super) struct Queues {
    messages: [VecDeque<Waiting>; 2],
    weight: [usize; 2],
    /// The families that were just given up, each with how many messages the server has taken once
    /// it has their last writes.
    pub surrendered: Vec<(ObjectId, u64)>,
}

impl Queues {
    pub fn weight(&self, reliable: bool) -> usize {
        self.weight[usize::from(reliable)]
    }

    pub fn is_empty(&self) -> bool {
        self.weight == [0; 2] && self.surrendered.is_empty()
    }

    fn push(&mut self, waiting: Waiting) {
        let queue = usize::from(waiting.message.reliable);
        self.weight[queue] += waiting.message.weight();
        self.messages[queue].push_back(waiting);
    }

    fn pop(&mut self, reliable: bool) -> Option<Waiting> {
        let waiting = self.messages[usize::from(reliable)].pop_front()?;
        self.weight[usize::from(reliable)] -= waiting.message.weight();
        Some(waiting)
    }
}

impl Client {
    /// The weight of the messages of one kind that are unsent, or reliable and not yet taken.
    pub(in crate::client) fn queued(&self, reliable: bool) -> usize {
        self.mail.channel.queued(reliable) + self.writer.queues.weight(reliable)
    }

    /// Sends a message after what the game has written so far to the families of `objects`, and a
    /// reliable one also after all earlier reliable messages.
    pub(in crate::client) fn post_after_writes(&mut self, message: Message, objects: &[ObjectId]) {
        let mut roots: Vec<_> = objects.iter().filter_map(|&id| self.root_of(id)).collect();
        roots.sort_unstable();
        roots.dedup();
        let (writer, reliable) = (&mut self.writer, message.reliable);
        let mut after = Vec::new();
        for root in roots {
            let turn = writer.extra_turn();
            if let Some(family) = writer.families.get_mut(&root) {
                family.sweep();
                family.copy(&mut self.copies, &mut writer.warned, turn, false);
                after.push((root, family.await_changes(reliable)));
            } else if writer.queues.surrendered.iter().any(|each| each.0 == root) {
                after.push((root, 0));
            }
        }
        let waiting = Waiting { message, after, since: writer.now };
        if reliable {
            writer.queues.push(waiting);
            self.release_reliable(false);
        } else if !self.send_unreliable(&waiting) {
            self.writer.queues.push(waiting);
        }
    }

    /// Moves the waiting reliable messages to the channel, each after its writes. With `force` all
    /// of them go, whatever the write bandwidth.
    pub(in crate::client) fn release_reliable(&mut self, force: bool) {
        while let Some(waiting) = self.writer.queues.messages[1].front_mut() {
            let Some(&(root, turn)) = waiting.after.last() else {
                let waiting = self.writer.queues.pop(true).expect("it is the first");
                self.mail.channel.push(waiting.message);
                continue;
            };
            match self.writer.families.get(&root).filter(|family| family.reliable_turn() < turn) {
                None => _ = waiting.after.pop(),
                Some(family) if force || self.writer.credit > 0.0 && family.has_room() => {
                    self.write_reliably(root);
                }
                Some(_) => return,
            }
        }
    }

    /// Sends the waiting unreliable calls that can go, and drops those that are too old.
    pub(super) fn release_unreliable(&mut self) {
        let taken = self.mail.channel.taken();
        self.writer.queues.surrendered.retain(|each| each.1 > taken);
        for _ in 0..self.writer.queues.messages[0].len() {
            let waiting = self.writer.queues.pop(false).expect("it has been counted");
            if self.writer.now.saturating_sub(waiting.since) > PATIENCE {
                self.mail.dropped.no_room += 1;
            } else if !self.send_unreliable(&waiting) {
                self.writer.queues.push(waiting);
            }
        }
    }

    /// Returns false if the server may lack writes that cannot go with the call.
    fn send_unreliable(&mut self, Waiting { message, after, .. }: &Waiting) -> bool {
        let writer = &mut self.writer;
        let (mut entries, mut roots) = (Vec::new(), Vec::new());
        for &(root, turn) in after {
            if writer.queues.surrendered.iter().any(|each| each.0 == root) {
                return false;
            }
            if let Some(family) = writer.families.get(&root).filter(|each| each.confirmed() < turn)
            {
                if writer.credit <= 0.0 {
                    return false;
                }
                entries.extend(family.entries(&self.copies, false));
                roots.push(root);
            }
        }
        if entries.is_empty() {
            self.mail.channel.push(message.clone());
            return true;
        }
        if size(&entries) + message.bytes.len() > MAX_UNRELIABLE_BYTES {
            return false;
        }
        writer.turn += 1;
        writer.credit -= size(&entries) as f64;
        for root in roots {
            writer.families.entry(root).and_modify(|family| family.sent(writer.turn, None));
        }
        let (turn, call) = (writer.turn, message.bytes.to_vec());
        self.mail.channel.push(AuthorityRequest::Call { turn, entries, call }.message(false));
        true
    }
}
