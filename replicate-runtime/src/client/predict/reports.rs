//! The server's reports as they arrive, and the list of mispredictions that goes back.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use crate::base::error::PacketError;
use crate::base::id::ObjectId;
use crate::base::sort::sort_by;
use crate::base::time::MAX_LEAD;
use crate::client::channel::ClientChannel;
use crate::protocol::wire::{
    BitWriter, Message, Misprediction, Report, Snapshot, SnapshotEntry, Topic,
};
use crate::schema::Schema;

/// How often the server is told of mispredictions, and in how many messages at most.
const INTERVAL: Duration = Duration::from_secs(1);
const MAX_MESSAGES: usize = 8;
/// The most properties whose counts wait. Further ones are not counted.
const MAX_COUNTS: usize = 16_384;

#[derive(Default)]
pub(super) struct Reports {
    /// The snapshots that have been acted on, and so can be baselines. Oldest first.
    taken: VecDeque<Snapshot>,
    /// The newest report, until it is acted on. It has the deeds of any that it has replaced.
    waiting: Option<(Report, Snapshot)>,
    spare: Snapshot,
    newest: u64,
}

impl Reports {
    /// The tick of the newest report, or 0.
    pub fn newest(&self) -> u64 {
        self.newest
    }

    /// Reads a report that is newer than all before it. `tick` is the newest of any packet.
    pub fn receive(
        &mut self,
        bytes: &[u8],
        tick: u64,
        schema: &Schema,
    ) -> Result<&Report, PacketError> {
        let mut oldest = 0;
        let baseline = |tick| {
            oldest = tick;
            self.taken.get(self.taken.binary_search_by_key(&tick, |it| it.tick).ok()?)
        };
        let report =
            Report::read(bytes, schema, self.newest + 1..tick + 1, baseline, &mut self.spare)?;
        let snapshot = std::mem::take(&mut self.spare);
        self.newest = snapshot.tick;
        // The server never goes back to an older baseline.
        let oldest = oldest.max(self.newest.saturating_sub(schema.ticks(MAX_LEAD)));
        while let Some(old) = self.taken.pop_front_if(|old| old.tick < oldest) {
            self.spare = old;
        }
        Ok(&self.waiting.insert((report, snapshot)).0)
    }

    pub fn take(&mut self) -> Option<(Report, Snapshot)> {
        self.waiting.take()
    }

    /// Keeps a snapshot that has been acted on.
    pub fn keep(&mut self, snapshot: Snapshot) {
        self.taken.push_back(snapshot);
    }
}

/// Counts mispredictions for the server's `explain` and profiler.
#[derive(Default)]
pub(super) struct Mispredictions {
    /// By object, its type, and property.
    counts: HashMap<(ObjectId, u32, u32), u16>,
    sent_at: Duration,
}

impl Mispredictions {
    pub fn count(&mut self, entry: &SnapshotEntry, property: usize) {
        if self.counts.len() < MAX_COUNTS {
            let count = self
                .counts
                .entry((entry.id, entry.object_type as u32, property as u32))
                .or_default();
            *count = count.saturating_add(1);
        }
    }

    pub fn send(&mut self, now: Duration, channel: &mut ClientChannel, out: &mut BitWriter) {
        if self.counts.is_empty()
            || now.saturating_sub(self.sent_at) < INTERVAL
            || channel.is_full(true, 0)
        {
            return;
        }
        self.sent_at = now;
        // Sorted, so that the packets do not depend on the hasher. The most frequent go first.
        let mut due: Vec<_> = self.counts.iter().map(|(&key, &count)| (!count, key)).collect();
        sort_by(&mut due, Ord::cmp);
        for part in due.chunks(Misprediction::MAX_IN_MESSAGE).take(MAX_MESSAGES) {
            let take =
                |&(_, key @ (object, object_type, property)): &(u16, (ObjectId, u32, u32))| {
                    let count = self.counts.remove(&key).unwrap_or(0);
                    Misprediction {
                        object,
                        object_type: object_type as usize,
                        property: property as usize,
                        count,
                    }
                };
            out.clear();
            Misprediction::write_all(&part.iter().map(take).collect::<Vec<_>>(), out);
            channel.push(Message::new(Topic::Step, out.finish(), true));
        }
    }
}
