//! Which names' texts one client has.

use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NameState {
    Unsent,
    /// In a packet or a snapshot.
    InFlight,
    Known,
}

/// It has at most one entry for each of the server's names.
#[derive(Default)]
pub(crate) struct SentNames(HashMap<u32, NameState>);

impl SentNames {
    pub fn state(&self, id: u32) -> NameState {
        self.0.get(&id).copied().unwrap_or(NameState::Unsent)
    }

    pub fn set(&mut self, id: u32, state: NameState) {
        self.0.insert(id, state);
    }

    pub fn resolve(&mut self, id: u32, delivered: bool) {
        if delivered {
            self.set(id, NameState::Known);
        } else if self.state(id) == NameState::InFlight {
            self.set(id, NameState::Unsent);
        }
    }
}
