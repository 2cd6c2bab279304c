//! Follows a *sync*: the delivery of the objects that a client starts with.
//!
//! A world that keeps changing always owes a client something, so a sync is a fixed set of objects.
//! The set is *open* until the client has taken the first report. That takes at least a tick, so it
//! includes what a game makes relevant in answer to `Connected`. After that it only shrinks, and no
//! object starves, so the sync ends.

use std::collections::BTreeMap;

use super::Connection;
use crate::base::progress::SyncProgress;
use crate::server::tracking::{Subscriptions, View};

#[derive(Default)]
pub(super) struct PendingSync {
    /// By block, the objects that the client has yet to acknowledge.
    lacking: BTreeMap<usize, u64>,
    is_closed: bool,
    /// The last report, which the client has once it has taken this many messages.
    reported: Option<(SyncProgress, u64)>,
}

/// The relevant objects of which the client is not known to have a copy that stays.
fn lacking(view: &View) -> u64 {
    view.wanted & !(view.served() & view.confirmed())
}

impl Connection {
    /// Starts a sync of all that the client lacks. One that is under way is opened again.
    pub fn start_sync(&mut self) {
        match &mut self.sync {
            Some(sync) => (sync.is_closed, sync.reported) = (false, None),
            None => (self.sync, self.progress) = (Some(Box::default()), SyncProgress::default()),
        }
    }

    pub fn is_syncing(&self) -> bool {
        self.sync.is_some()
    }

    /// How far the latest sync has come, once the connection has joined.
    pub fn sync_progress(&self) -> Option<SyncProgress> {
        self.joined.then_some(self.progress)
    }

    /// Counts what has arrived and tells the client, once the tick's relevancy is decided. Returns
    /// true if that completes the sync.
    pub fn advance_sync(&mut self, subscriptions: &Subscriptions) -> bool {
        let Self { id, sync: Some(sync), progress, views, channel, .. } = self else {
            return false;
        };
        let channel = &mut channel.get_or_insert_default().inner;
        if !sync.is_closed {
            for view in views.backlogged.iter().map(|&index| &views[index]) {
                let known = sync.lacking.entry(view.block).or_default();
                progress.total += (lacking(view) & !*known).count_ones();
                *known |= lacking(view);
            }
        }
        sync.lacking.retain(|&block, objects| {
            let view = subscriptions.view(block, id.index());
            let left = *objects & view.map_or(0, |index| lacking(&views[index]));
            progress.done += (std::mem::replace(objects, left) & !left).count_ones();
            left != 0
        });

        // One report is on its way at a time, so a slow link gets few.
        let is_heard = sync.reported.is_some_and(|(_, messages)| channel.taken() >= messages);
        sync.is_closed |= is_heard;
        progress.is_complete = sync.is_closed && sync.lacking.is_empty();
        let is_due = |(last, _)| is_heard && last != *progress;
        if progress.is_complete || sync.reported.is_none_or(is_due) {
            channel.push(progress.message());
            sync.reported = Some((*progress, channel.pushed()));
        }
        self.sync.take_if(|_| progress.is_complete).is_some()
    }
}
