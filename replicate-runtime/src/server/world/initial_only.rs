//! Subobjects whose conditions are about first sight. A connection gets such a one's spawn, and
//! keeps the copy, but is sent none of its changes.

use super::access::Audience;
use super::world::World;
use crate::base::condition::Condition;
use crate::base::id::ObjectId;
use crate::base::mask::ones;

/// From whom a subobject's changes are withheld, by its own condition or a parent's.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum InitialOnly {
    #[default]
    None,
    AllButOwner,
    All,
}

impl InitialOnly {
    /// The condition that it stands for.
    pub fn condition(self) -> Condition {
        match self {
            Self::None => Condition::None,
            Self::AllButOwner => Condition::InitialOrOwner,
            Self::All => Condition::InitialOnly,
        }
    }

    #[inline]
    pub fn applies_to(self, audience: Audience) -> bool {
        self == Self::All || self == Self::AllButOwner && !audience.owner
    }
}

impl World {
    pub fn initial_only_of(&self, id: ObjectId) -> InitialOnly {
        self.blocks[id.block()].details[id.slot()].access.initial_only
    }

    /// Seals a live subobject as its condition and its parent's seal say.
    pub fn update_initial_only(&mut self, id: ObjectId, condition: Option<Condition>) {
        let own = match condition {
            Some(Condition::InitialOnly) => InitialOnly::All,
            Some(Condition::InitialOrOwner) => InitialOnly::AllButOwner,
            _ => InitialOnly::None,
        };
        let seal = self.parent_of(id).map_or(own, |parent| own.max(self.initial_only_of(parent)));
        if seal != self.initial_only_of(id) {
            self.edit_access(id).expect("the subobject is live").initial_only = seal;
            self.families.has_had_seals = true;
        }
    }

    /// Takes the changes of sealed subobjects out of this tick's news.
    #[inline]
    pub fn withhold_initial_only_changes(&mut self) {
        if !self.families.has_had_seals {
            return;
        }
        for (block, news) in &mut self.news {
            for slot in ones(news.in_family & news.changed_for_any()) {
                let seal = self.blocks[*block].details[slot].access.initial_only;
                for audience in Audience::all().into_iter().filter(|&each| seal.applies_to(each)) {
                    news.changed[audience.index()] &= !(1 << slot);
                }
            }
        }
    }
}
