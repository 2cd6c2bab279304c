//! A client has a level's objects only between loading and unloading it, and learns of their ends.

use replicate_runtime::ClientEvent;

use crate::coverage::Outcome;
use crate::run::Storm;

impl Storm<'_> {
    /// Returns false if the event is not about a level.
    pub(super) fn check_level_event(&mut self, player: usize, event: &ClientEvent) -> bool {
        let (observer, objects) = (&mut self.players[player].observer, &self.model.objects);
        match *event {
            ClientEvent::LoadLevel { level, .. } => {
                let is_new = observer.levels.insert(level, false).is_none();
                assert!(
                    is_new && observer.admitted_at.is_some(),
                    "levels: {event:?} is out of turn"
                );
            }
            ClientEvent::UnloadLevel { level, .. } => {
                assert!(
                    observer.levels.remove(&level).is_some(),
                    "levels: {level} was not offered"
                );
                let kept = observer.held().find(|&index| objects[index].placed_in == Some(level));
                assert!(kept.is_none(), "levels: a copy outlasts its level {level}");
                observer.destroyed.retain(|&index| objects[index].placed_in != Some(level));
                self.coverage.note(Outcome::LevelUnloaded);
            }
            ClientEvent::PlacedDestroyed { level, ref keys, .. } => {
                for index in keys.iter().map(|&key| key as usize) {
                    let object = &objects[index];
                    let is_gone = object.died.is_some() && !observer.copies.contains_key(&index);
                    let is_true = is_gone && object.placed_in == Some(level);
                    assert!(
                        is_true && observer.destroyed.insert(index),
                        "levels: {event:?} is false"
                    );
                }
                self.coverage.note(Outcome::PlacedDestroyed);
            }
            _ => return false,
        }
        true
    }

    pub(super) fn check_placed_beginning(&mut self, player: usize, index: usize) {
        let (observer, object) = (&self.players[player].observer, &self.model.objects[index]);
        if let Some(level) = object.placed_in {
            let may_begin =
                observer.levels.get(&level) == Some(&true) && !observer.destroyed.contains(&index);
            assert!(may_begin, "levels: {} begins outside its level's time", object.id);
            self.coverage.note(Outcome::PlacedCopyBegan);
        }
    }

    /// Once all has settled, both sides agree on the levels and on what is destroyed in them.
    pub(super) fn check_settled_levels(&self, player: usize) {
        let (observer, peer) = (&self.players[player].observer, &self.model.peers[player]);
        let has_map = self.model.map.is_none_or(|map| peer.loaded.contains_key(&map));
        let agree = observer.levels.keys().eq(peer.loaded.keys());
        assert!(
            has_map && agree,
            "levels: {} has {:?} of {:?}",
            peer.id,
            observer.levels,
            peer.loaded
        );
        for (index, object) in self.model.objects.iter().enumerate() {
            let is_known = object.placed_in.is_some_and(|level| peer.loaded.contains_key(&level));
            let is_told = observer.destroyed.contains(&index);
            assert!(
                is_told == (is_known && object.died.is_some()),
                "levels: is {} destroyed?",
                object.id
            );
        }
    }
}
