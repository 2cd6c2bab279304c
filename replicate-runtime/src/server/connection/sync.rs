//! Follows a *sync*: the delivery of the objects that a client starts with.
//!
//! A world that keeps changing always owes a client something, so a sync is a fixed set of objects.
//! The set is *open* until the client has taken the first report. That takes at least a tick, so it
//! includes what a game makes relevant in answer to `Connected`. After that it only shrinks, and no
//! object starves, so the sync ends.
//!
//! An open sync is *held* while the client has a level to load. It sends a new first report when the hold
//! ends, and so also includes what a game does in answer to `LevelLoaded`.

use std::collections::BTreeMap;

use super::Connection;
use crate::base::progress::SyncProgress;
use crate::server::tracking::{Subscriptions, View};

#[derive(Default)]
pub(super) struct PendingSync {
    /// By block, the objects that the client has yet to acknowledge.
    lacking: BTreeMap<usize, u64>,
    is_closed: bool,
    is_held: bool,
    /// The last report, which the client has once it has taken this many messages.
    reported: Option<(SyncProgress, u64)>,
}

/// The relevant objects of which the client is not known to have a copy that stays.
fn lacking(view: &View) -> u64 {
    view.wanted & !(view.served() & view.confirmed())
}

impl Connection {
    /// Starts a sync of all that the client lacks, in place of any that is under way.
    pub fn start_sync(&mut self) {
        (self.sync, self.progress) = (Some(Box::default()), SyncProgress::default());
    }

    /// Starts or ends the hold of a sync, if one is open.
    pub fn hold_sync(&mut self, is_held: bool) {
        if let Some(sync) = self.sync.as_mut().filter(|it| !it.is_closed && it.is_held != is_held) {
            sync.is_held = is_held;
            sync.reported.take_if(|_| !is_held);
        }
    }

    pub fn is_syncing(&self) -> bool {
        self.sync.is_some()
    }

    /// Whether a sync is under way, and waits for more than the client's game.
    pub(super) fn has_sync_work(&self) -> bool {
        self.sync.as_ref().is_some_and(|sync| !sync.is_held || sync.reported.is_none())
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
        if !sync.is_closed && !sync.is_held {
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
        sync.is_closed |= is_heard && !sync.is_held;
        progress.is_complete = sync.is_closed && sync.lacking.is_empty();
        let is_due = |(last, _)| is_heard && last != *progress;
        if progress.is_complete || sync.reported.is_none_or(is_due) {
            channel.push(progress.message());
            sync.reported = Some((*progress, channel.pushed()));
        }
        self.sync.take_if(|_| progress.is_complete).is_some()
    }
}
