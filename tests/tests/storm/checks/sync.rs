//! Admission and syncs: each is told once, in order, and only when it is true.

use crate::coverage::Outcome;
use crate::model::{are_relevant, from, until};
use crate::run::Storm;

impl Storm<'_> {
    pub(super) fn check_admission(&mut self, player: usize) {
        let (observer, peer) = (&mut self.players[player].observer, &self.model.peers[player]);
        let is_first = observer.admitted_at.replace(self.model.tick).is_none();
        let is_admitted = peer.admitted || peer.closed;
        assert!(observer.is_connected && is_first && is_admitted, "sync: a false admission");
    }

    pub(super) fn check_sync_on_server(&mut self, player: usize) {
        let (observer, peer) = (&mut self.players[player].observer, &self.model.peers[player]);
        let is_due = observer.syncs.last().is_none_or(|&(last, _)| last < peer.syncs_begun);
        assert!(is_due, "sync: it completes out of turn");
        let admitted = observer.admitted_at.expect("sync: it completes before admission");
        let loaded = self.model.map.map_or(Some(&0), |map| peer.loaded.get(&map));
        let since = admitted.max(*loaded.expect("sync: it completes without the map"));
        // A later sync covers what is relevant from its start, which only a map's loading marks.
        let is_bounded = peer.syncs_begun == 0 || self.model.map.is_some();
        observer.syncs.push((peer.syncs_begun, if is_bounded { since } else { 0 }));
    }

    pub(super) fn check_sync_on_client(&mut self, player: usize) {
        let (observer, peer) = (&mut self.players[player].observer, &self.model.peers[player]);
        let &(_, since) =
            observer.syncs.get(observer.syncs_heard).expect("sync: the server has not told");
        observer.syncs_heard += 1;
        self.coverage.note_if(observer.syncs_heard > 1, Outcome::SyncedAgain);
        for &index in &self.model.live {
            let views = &peer.views[index];
            let is_owed = !until(views, since).is_empty() && are_relevant(from(views, since));
            let id = self.model.objects[index].id;
            assert!(!is_owed || observer.copies.contains_key(&index), "sync: it lacks {id}");
        }
        self.coverage.note(Outcome::Synced);
    }

    pub(super) fn check_has_synced(&self, player: usize) {
        let observer = &self.players[player].observer;
        let last = observer.syncs.last().map(|&(number, _)| number);
        let is_complete = last == Some(self.model.peers[player].syncs_begun);
        assert!(
            is_complete && observer.syncs_heard == observer.syncs.len(),
            "sync: it never completes"
        );
    }
}
