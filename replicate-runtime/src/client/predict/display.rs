//! What is drawn of predicted objects. None of it is ever read by a step.
//!
//! A rollback moves an object at once. So that it does not jump on screen, the state from before the
//! rollback is kept beside the one after, and samples add their difference, which fades to nothing.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use super::state::State;
use crate::base::id::ObjectId;
use crate::client::replica::Copies;
use crate::event::EventObject;
use crate::model::declare::Replicated;
use crate::schema::Schema;

/// The copy of an object that has ended in the prediction may take this long to follow.
const LONGEST_ENDING: Duration = Duration::from_secs(2);
/// The most corrections that fade at once. A game that predicts without moving its clock has more.
const MAX_CORRECTIONS: usize = 512;

/// The objects in one tick, as they were drawn before a rollback and as they are after it.
pub(super) struct Correction {
    pub before: State,
    pub after: State,
    since: Duration,
}

#[derive(Default)]
pub(super) struct Display {
    now: Duration,
    correction_time: Duration,
    /// Oldest first.
    corrections: VecDeque<Correction>,
    spare: Option<Correction>,
    /// The objects that were predicted until they ended, whose copies are drawn in the past and must
    /// not show again. Each has the tick and the time at which a report first lacked it.
    ended: HashMap<ObjectId, (u64, Duration)>,
    /// The predicted objects of the last frame.
    shown: Vec<EventObject>,
    vanished: Vec<EventObject>,
}

impl Display {
    pub fn begin_frame(&mut self, now: Duration, correction_time: Duration, copies: &Copies) {
        (self.now, self.correction_time) = (now, correction_time);
        while self.corrections.len() > MAX_CORRECTIONS
            || self
                .corrections
                .front()
                .is_some_and(|it| now.saturating_sub(it.since) >= correction_time)
        {
            self.spare = self.corrections.pop_front();
        }
        self.ended.retain(|&id, &mut (tick, since)| match copies.version(id) {
            // A copy that is this new shows that the object has not ended after all.
            Some(version) if version.tick() >= tick => false,
            None if copies.scene().is_drawn(id) => true,
            _ => now.saturating_sub(since) < LONGEST_ENDING,
        });
    }

    /// A correction that starts now, for the caller to fill in.
    pub fn new_correction(&mut self, schema: &Schema) -> Correction {
        let (before, after) = match self.spare.take() {
            Some(spare) => (spare.before, spare.after),
            None => (State::new(schema), State::new(schema)),
        };
        Correction { before, after, since: self.now }
    }

    pub fn add(&mut self, correction: Correction) {
        self.corrections.push_back(correction);
    }

    /// Adds to a sample what is left of the corrections. `teleports` is that of a predicted object,
    /// which leaves its corrections behind when it teleports.
    pub fn smooth<T: Replicated>(&self, id: ObjectId, teleports: Option<u16>, out: &mut T) {
        for Correction { before, after, since } in &self.corrections {
            let gone = self.now.saturating_sub(*since).div_duration_f32(self.correction_time);
            if let Some(((old, before), (new, after))) = before.get::<T>(id).zip(after.get(id))
                && old.teleports == new.teleports
                && teleports.is_none_or(|now| now == new.teleports)
                && gone < 1.0
            {
                // A field can be blended, and not subtracted. But a move towards `before` and then
                // one away from `after` add up to `out + left * (before - after)`.
                let left = (1.0 - gone).powi(2);
                out.__blend(before, left / (1.0 + left));
                out.__blend(after, -left);
            }
        }
    }

    pub fn note_ended(&mut self, id: ObjectId, tick: u64) {
        self.ended.insert(id, (tick, self.now));
    }

    pub fn has_ended(&self, id: ObjectId) -> bool {
        self.ended.contains_key(&id)
    }

    pub fn rename(&mut self, old: ObjectId, new: ObjectId) {
        let states = self.corrections.iter_mut().flat_map(|it| [&mut it.before, &mut it.after]);
        states.for_each(|state| state.rename(old, new));
    }

    /// Forgets a connection. What it showed vanishes with the next frame.
    pub fn clear(&mut self) {
        *self = Self { shown: std::mem::take(&mut self.shown), ..Self::default() };
    }

    /// The objects of the last frame that are not in `head`.
    pub fn missing_from<'a>(&'a self, head: &'a State) -> impl Iterator<Item = EventObject> {
        self.shown.iter().copied().filter(|object| !head.contains(object.id))
    }

    pub fn end_frame(&mut self, head: &State, vanished: Vec<EventObject>, copies: &Copies) {
        self.vanished = vanished;
        self.shown.clear();
        self.shown.extend(head.members().map(|(object_type, member)| EventObject {
            id: member.id,
            object_type: copies.storage().table(object_type).object_type,
            tag: copies.slots().get(member.id).ok().and_then(|slot| slot.tag),
        }));
    }

    pub fn vanished(&self) -> impl Iterator<Item = EventObject> {
        self.vanished.iter().copied()
    }
}
