//! Which names' texts one client has. `wire::names` has the reader's side.

use std::sync::Arc;

use foldhash::HashMap;

use super::in_flight::Fate;
use crate::model::value::{Name, Names};
use crate::protocol::wire::{Definition, Epoch};

/// An epoch ends once it has this many names.
const EPOCH_NAMES: usize = Name::MAX_DISTINCT / 2;
/// Until it can, it takes more up to this many. The rest of the client's limit is for the packet
/// that passes this one.
const MAX_NAMES: usize = Name::MAX_DISTINCT / 4 * 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NameState {
    Unsent,
    InFlight,
    Known,
}

/// It holds the text of every id that the client may have, so that none is given to another.
#[derive(Default)]
pub(crate) struct SentNames {
    epoch: Epoch,
    first_tick: u64,
    /// Whether the client is known to have reached this epoch.
    is_confirmed: bool,
    current: HashMap<u32, (NameState, Arc<str>)>,
    previous: Vec<Arc<str>>,
}

impl SentNames {
    /// Starts a tick, and with it an epoch if one is due. By the time that the client hears of that,
    /// all packets of the epoch before the last must be stale.
    #[inline]
    pub fn start_tick(&mut self, tick: u64, history_ticks: u64) {
        if self.current.len() >= EPOCH_NAMES
            && self.is_confirmed
            && tick >= self.first_tick + history_ticks
        {
            self.previous = self.current.drain().map(|(_, (_, text))| text).collect();
            (self.epoch, self.first_tick, self.is_confirmed) = (self.epoch.next(), tick, false);
        }
    }

    pub fn state(&self, id: u32) -> NameState {
        self.current.get(&id).map_or(NameState::Unsent, |entry| entry.0)
    }

    /// Whether a packet's worth of names can be sent before the next epoch.
    pub fn has_room(&self) -> bool {
        self.current.len() < MAX_NAMES
    }

    pub fn definition<'a>(&self, id: u32, names: &'a Names) -> Definition<&'a str> {
        Definition { epoch: Some(self.epoch), id, text: names.text_to_send(id) }
    }

    pub fn note_sent(&mut self, id: u32, names: &Names) {
        let text = names.text(id).cloned().unwrap_or_default();
        self.current.insert(id, (NameState::InFlight, text));
    }

    pub fn resolve(&mut self, id: u32, fate: Fate) {
        let Some((state, _)) = self.current.get_mut(&id).filter(|_| fate.tick >= self.first_tick)
        else {
            return;
        };
        if fate.delivered {
            (*state, self.is_confirmed) = (NameState::Known, true);
        } else if *state == NameState::InFlight {
            *state = NameState::Unsent;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delivered(tick: u64) -> Fate {
        Fate { tick, delivered: true, skipped: false }
    }

    /// Sends an epoch's worth of new names, and returns the first.
    fn fill(sent: &mut SentNames, names: &mut Names, prefix: &str) -> u32 {
        let ids: Vec<_> = (0..EPOCH_NAMES).map(|n| names.intern(&format!("{prefix}{n}"))).collect();
        ids.iter().for_each(|&id| sent.note_sent(id, names));
        ids[0]
    }

    #[test]
    fn an_epoch_ends_only_once_it_is_confirmed_and_as_old_as_the_history() {
        let (sent, names) = (&mut SentNames::default(), &mut Names::default());
        let id = fill(sent, names, "a");
        sent.start_tick(40, 32);
        assert_eq!(sent.state(id), NameState::InFlight);
        sent.resolve(id, delivered(1));
        sent.start_tick(41, 64);
        assert_eq!(sent.state(id), NameState::Known);
        sent.start_tick(64, 64);
        assert_eq!(sent.state(id), NameState::Unsent);

        sent.note_sent(id, names);
        sent.resolve(id, delivered(63));
        assert_eq!(sent.state(id), NameState::InFlight, "that packet was of the last epoch");
    }

    #[test]
    fn an_id_is_reserved_until_the_epoch_after_its_own_has_ended() {
        let (sent, names) = (&mut SentNames::default(), &mut Names::default());
        let mut first = None;
        for (tick, prefix, text) in [(100, "a", "a0"), (200, "b", "")] {
            let id = fill(sent, names, prefix);
            sent.resolve(id, delivered(tick - 1));
            sent.start_tick(tick, 32);
            names.sweep(|_| {});
            assert_eq!(names.text_to_send(*first.get_or_insert(id)), text);
        }
    }
}
