//! Sorts the changes that concern a connection into those of steady objects, and the backlogs.

use super::batch::TickBaselines;
use super::packer::Packer;
use super::packet_cache::Fresh;
use crate::server::tracking::Entry as InboxEntry;
use crate::server::world::{Audience, BlockChanges};

impl Packer<'_> {
    /// Tidies the backlogs, and then fills them and `fresh`.
    #[inline]
    pub(super) fn take_news(&mut self) {
        let TickBaselines { tick, horizon, baselines, .. } = self.tick_baselines;
        if !self.views.queue.is_empty() {
            let answered = self.outbox.flight.answered_tick(tick);
            let answered = (self.outbox.flight.acked_tick <= answered).then_some(answered);
            self.views.tidy(self.world, baselines, answered, horizon);
        }
        let (mut entries, edited) = self.views.inbox.open();
        debug_assert!(self.has_every_concerned_view(&entries));
        let (mut fresh, dirty_masks) =
            (std::mem::take(&mut self.workspace.fresh), self.subscriptions.dirty_masks());
        fresh.clear();
        let mut has_lapsed = false;
        for entry in &mut entries {
            let dirty_mask = &dirty_masks[entry.block as usize];
            let objects = dirty_mask.changed & entry.watched;
            let is_plain = objects != 0 && objects & !(dirty_mask.routine & entry.plain) == 0;
            if is_plain && !edited.may_contain(entry.view) {
                let InboxEntry { block, view, steady_since, .. } = *entry;
                let since = steady_since.max(baselines.older);
                fresh.push(Fresh { block, view, objects, owned: 0, since });
                continue;
            }
            if dirty_mask.changed != 0 {
                let news = &self.world.changes()[dirty_mask.place as usize].1;
                *entry = self.read_view(entry.view, news, &mut fresh);
            }
            has_lapsed |= dirty_mask.changed & entry.watched == 0;
        }
        if has_lapsed {
            entries.retain(|entry| dirty_masks[entry.block as usize].changed & entry.watched != 0);
        }
        self.views.inbox.keep(entries);
        self.workspace.fresh = fresh;
    }

    /// Sorts the changes of one view, and returns its new entry.
    #[inline(never)]
    fn read_view(&mut self, index: u32, news: &BlockChanges, fresh: &mut Vec<Fresh>) -> InboxEntry {
        let (view, TickBaselines { baselines, replay, .. }) =
            (&self.views[index], self.tick_baselines);
        let changed_for = |owner| news.changed[Audience { owner, replay }.index()];
        let changed = changed_for(false) & !view.owned | changed_for(true) & view.owned;
        let objects = changed & view.steady & view.wanted & !news.in_family;
        if objects != 0 {
            let (owned, since) = (view.owned & objects, view.steady_since.max(baselines.older));
            fresh.push(Fresh { block: view.block as u32, view: index, objects, owned, since });
        }
        let others = changed & !(objects | view.stale) & view.interest();
        if others != 0 {
            self.defer(index, others);
        }
        InboxEntry::of(index, &self.views[index])
    }

    /// Whether the inbox has each view that reading every list of subscribers would find.
    fn has_every_concerned_view(&self, entries: &[InboxEntry]) -> bool {
        self.world.changes().iter().all(|(block, news)| {
            let view = self.subscriptions.view(*block, self.connection);
            let concerned =
                view.filter(|&view| self.views[view].interest() & news.changed_for_any() != 0);
            let place = entries.binary_search_by_key(block, |entry| entry.block as usize);
            concerned.is_none_or(|view| place.is_ok_and(|place| entries[place].view == view))
        })
    }
}
