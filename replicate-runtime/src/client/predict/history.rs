//! The predicted state of each tick, from the last that the server has confirmed to the newest.

use std::any::Any;
use std::collections::VecDeque;

use super::state::State;
use crate::base::id::ObjectId;
use crate::schema::Schema;

pub(super) struct Tick {
    /// The objects after the tick's step.
    pub state: State,
    /// The game's own values before it, in the order in which the step kept them.
    pub kept: Vec<Box<dyn Any + Send + Sync>>,
}

pub(super) struct History {
    schema: Schema,
    /// From the confirmed tick on. Those after the head are reused, so a step seldom allocates.
    ticks: VecDeque<Tick>,
    confirmed: u64,
    head: u64,
}

impl History {
    pub fn new(schema: &Schema) -> Self {
        let first = Tick { state: State::new(schema), kept: Vec::new() };
        Self { schema: schema.clone(), ticks: [first].into(), confirmed: 0, head: 0 }
    }

    pub fn confirmed_tick(&self) -> u64 {
        self.confirmed
    }

    pub fn head_tick(&self) -> u64 {
        self.head
    }

    fn head_index(&self) -> usize {
        (self.head - self.confirmed) as usize
    }

    pub fn confirmed(&self) -> &State {
        &self.ticks[0].state
    }

    pub fn confirmed_mut(&mut self) -> &mut State {
        &mut self.ticks[0].state
    }

    #[inline]
    pub fn head(&self) -> &State {
        &self.ticks[self.head_index()].state
    }

    #[inline]
    pub fn head_mut(&mut self) -> &mut Tick {
        let index = self.head_index();
        &mut self.ticks[index]
    }

    /// The state of the tick before the head.
    pub fn previous(&self) -> &State {
        &self.ticks[self.head_index().saturating_sub(1)].state
    }

    /// Starts the next tick, as a clone of the last.
    pub fn push(&mut self) {
        self.head += 1;
        let index = self.head_index();
        if index == self.ticks.len() {
            self.ticks.push_back(Tick { state: State::new(&self.schema), kept: Vec::new() });
        }
        let mut pair = self.ticks.range_mut(index - 1..);
        if let (Some(last), Some(next)) = (pair.next(), pair.next()) {
            next.state.copy_from(&last.state);
        }
    }

    /// Forgets the ticks before `tick`. If that is past the head, the head stands for it.
    pub fn confirm(&mut self, tick: u64) {
        debug_assert!(tick > self.confirmed);
        let passed = (tick.min(self.head) - self.confirmed) as usize;
        self.ticks.range_mut(..passed).for_each(|old| old.kept.clear());
        self.ticks.rotate_left(passed);
        self.ticks[0].kept.clear();
        (self.confirmed, self.head) = (tick, self.head.max(tick));
    }

    /// Makes the confirmed tick the head. The next tick still has what its step kept.
    pub fn roll_back(&mut self) {
        self.head = self.confirmed;
    }

    pub fn rename(&mut self, old: ObjectId, new: ObjectId) {
        self.ticks.range_mut(..=self.head_index()).for_each(|tick| tick.state.rename(old, new));
    }
}
