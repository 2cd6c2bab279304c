//! The calls that wait for this client's earlier writes, and so are not in the channel yet.

use std::collections::VecDeque;
use std::time::Duration;

use crate::base::id::ObjectId;
use crate::protocol::wire::Message;

pub(super) struct Waiting {
    pub message: Message,
    /// The root of each family whose writes must go first, with the turn of the last such write.
    pub after: Vec<(ObjectId, u64)>,
    pub since: Duration,
}

#[derive(Default)]
pub(super) struct CallQueue {
    /// Unreliable, then reliable.
    messages: [VecDeque<Waiting>; 2],
    weight: [usize; 2],
    /// The roots that were given up, until the server has their last writes. That is once it has
    /// taken the given number of reliable messages.
    surrendered: Vec<(ObjectId, u64)>,
}

impl CallQueue {
    pub fn weight(&self, reliable: bool) -> usize {
        self.weight[usize::from(reliable)]
    }

    pub fn len(&self, reliable: bool) -> usize {
        self.messages[usize::from(reliable)].len()
    }

    pub fn has_calls(&self) -> bool {
        self.weight != [0; 2]
    }

    pub fn is_empty(&self) -> bool {
        !self.has_calls() && self.surrendered.is_empty()
    }

    pub fn push(&mut self, waiting: Waiting) {
        self.count(&waiting).push_back(waiting);
    }

    /// Undoes [`pop`](Self::pop).
    pub fn put_back(&mut self, waiting: Waiting) {
        self.count(&waiting).push_front(waiting);
    }

    /// Adds a call's weight, and returns the queue that the call belongs in.
    fn count(&mut self, waiting: &Waiting) -> &mut VecDeque<Waiting> {
        let kind = usize::from(waiting.message.reliable);
        self.weight[kind] += waiting.message.weight();
        &mut self.messages[kind]
    }

    pub fn pop(&mut self, reliable: bool) -> Option<Waiting> {
        let waiting = self.messages[usize::from(reliable)].pop_front()?;
        self.weight[usize::from(reliable)] -= waiting.message.weight();
        Some(waiting)
    }

    /// Notes that the server has a family's last writes once it has taken `messages` messages.
    pub fn note_surrender(&mut self, root: ObjectId, messages: u64) {
        self.surrendered.push((root, messages));
    }

    pub fn confirm_surrenders(&mut self, taken: u64) {
        self.surrendered.retain(|&(_, messages)| messages > taken);
    }

    /// Whether a family has been given up, and its last writes may still be on their way.
    pub fn is_surrendering(&self, root: ObjectId) -> bool {
        self.surrendered.iter().any(|&(surrendered, _)| surrendered == root)
    }
}
