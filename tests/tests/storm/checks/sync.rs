//! Admission and the first sync: each is told once, in order, and only when it is true.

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

    /// The server is `side` 0, and the client 1.
    pub(super) fn check_sync(&mut self, player: usize, side: usize) {
        let (observer, peer) = (&mut self.players[player].observer, &self.model.peers[player]);
        assert!(observer.is_synced == [side == 1, false], "sync: it completes out of turn");
        observer.is_synced[side] = true;
        let since = observer.admitted_at.expect("sync: it completes before admission");
        // The server can hear last acknowledgements from a client that has ended its copies.
        if observer.has_ended {
            return;
        }
        // The model has yet to note the tick of a server's event, in which an object may have left.
        for &index in self.model.live.iter().filter(|_| side == 1) {
            let views = &peer.views[index];
            let is_owed = !until(views, since).is_empty() && are_relevant(from(views, since));
            let id = self.model.objects[index].id;
            assert!(!is_owed || observer.copies.contains_key(&index), "sync: it lacks {id}");
        }
        self.coverage.note(Outcome::Synced);
    }

    pub(super) fn check_has_synced(&self, player: usize) {
        assert!(self.players[player].observer.is_synced[1], "sync: it never completes");
    }
}
