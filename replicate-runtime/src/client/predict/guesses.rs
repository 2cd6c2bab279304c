//! The spawns and effects that the client has predicted, until the server has had its say.
//!
//! A *guess* is known by its source, its kind and its tick. A replay *claims* the guesses that it makes
//! again, so that a spawn keeps its id and an effect does not run twice.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::base::id::ObjectId;
use crate::protocol::wire::Message;
use crate::schema::Schema;

/// A correction can move a footstep or an impact by a few ticks, and it is still the same effect. A
/// spawn must keep its tick, since to take one for another would make both jump.
const EFFECT_SLACK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Spawn { object_type: usize },
    Effect { rpc: usize },
}

impl Kind {
    fn slack(self, of_effects: u64) -> u64 {
        if matches!(self, Self::Effect { .. }) { of_effects } else { 0 }
    }
}

pub(super) enum Made {
    Spawn(ObjectId),
    Effect(Message),
}

struct Guess {
    tick: u64,
    is_claimed: bool,
    made: Made,
}

pub(super) struct Guesses {
    /// By source and kind, each in the order in which they were made.
    guesses: BTreeMap<(ObjectId, Kind), Vec<Guess>>,
    effect_slack: u64,
}

impl Guesses {
    pub fn new(schema: &Schema) -> Self {
        Self { guesses: BTreeMap::new(), effect_slack: schema.ticks(EFFECT_SLACK) }
    }

    /// The list for a source and a kind, and the position in it of the guess that is nearest `tick`.
    fn nearest(
        &mut self,
        (source, kind): (ObjectId, Kind),
        tick: u64,
        is_wanted: fn(&Guess) -> bool,
    ) -> Option<(&mut Vec<Guess>, usize)> {
        let (slack, list) = (kind.slack(self.effect_slack), self.guesses.get_mut(&(source, kind))?);
        let wanted = list.iter().enumerate().filter(|(_, guess)| is_wanted(guess));
        let (distance, position) =
            wanted.map(|(at, guess)| (guess.tick.abs_diff(tick), at)).min()?;
        (distance <= slack).then_some((list, position))
    }

    /// Claims what an earlier run of about this tick made, if it made anything.
    pub fn claim(&mut self, key: (ObjectId, Kind), tick: u64) -> Option<&Made> {
        let (list, position) = self.nearest(key, tick, |guess| !guess.is_claimed)?;
        (list[position].tick, list[position].is_claimed) = (tick, true);
        Some(&list[position].made)
    }

    pub fn add(&mut self, key: (ObjectId, Kind), tick: u64, made: Made) {
        self.guesses.entry(key).or_default().push(Guess { tick, is_claimed: true, made });
    }

    /// Lets a replay claim every guess.
    pub fn release_all(&mut self) {
        self.guesses.values_mut().flatten().for_each(|guess| guess.is_claimed = false);
    }

    /// Takes out the guess for what the server made in `tick`, if there is one.
    pub fn confirm(&mut self, key: (ObjectId, Kind), tick: u64) -> Option<Made> {
        self.nearest(key, tick, |_| true).map(|(list, position)| list.remove(position).made)
    }

    /// Takes out the guesses that nothing after the server's tick `confirmed` can confirm.
    pub fn take_wrong(&mut self, confirmed: u64) -> Vec<Made> {
        let mut wrong = Vec::new();
        for (&(_, kind), list) in &mut self.guesses {
            let slack = kind.slack(self.effect_slack);
            wrong.extend(
                list.extract_if(.., |guess| guess.tick + slack <= confirmed).map(|it| it.made),
            );
        }
        self.guesses.retain(|_, list| !list.is_empty());
        wrong
    }

    /// Passes the guesses of a predicted spawn on to the object that it has become.
    pub fn rename(&mut self, old: ObjectId, new: ObjectId) {
        let of_old =
            (old, Kind::Spawn { object_type: 0 })..=(old, Kind::Effect { rpc: usize::MAX });
        for ((_, kind), list) in self.guesses.extract_if(of_old, |_, _| true).collect::<Vec<_>>() {
            self.guesses.entry((new, kind)).or_default().extend(list);
        }
    }

    pub fn has_spawns_of(&self, object_type: usize) -> bool {
        self.guesses.keys().any(|&(_, kind)| kind == Kind::Spawn { object_type })
    }
}
