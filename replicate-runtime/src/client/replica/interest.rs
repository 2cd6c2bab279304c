//! Copies that are kept, frozen, while their objects are not relevant.

use super::copies::Copies;
use super::decode::Staged;
use crate::event::ClientEvent;

impl Copies {
    /// A notice makes no version: the copy's values are still those of its last update.
    pub(super) fn freeze(&mut self, staged: &Staged, tick: u64) {
        let Some(index) = staged.known else {
            return;
        };
        let slot = &mut self.slots[index];
        let is_news = tick > self.tables[slot.object_type].history.row(slot.head).tick();
        if slot.place.is_some() && is_news {
            let was_frozen = slot.frozen_at != 0;
            slot.frozen_at = slot.frozen_at.max(tick);
            if !was_frozen {
                self.note_frost(index);
                self.events.push(ClientEvent::InterestExit { object: self.event_object(index) });
            }
        }
    }

    pub(super) fn announce_thawed(&mut self) {
        for place in 0..self.thawed.len() {
            self.note_frost(self.thawed[place]);
            let object = self.event_object(self.thawed[place]);
            self.events.push(ClientEvent::InterestEnter { object });
        }
        self.thawed.clear();
    }
}
