/// The words that a writer compares in one tick, to find writes through shared references.
const WORDS_PER_TICK: i64 = 1 << 14;
/// What a look at an object costs besides its words.
const WORDS_PER_OBJECT: i64 = 16;

/// Bounds the work of a sweep. An object is compared whole, so a large one leaves a debt that later
/// ticks pay off.
#[derive(Default)]
pub(crate) struct SweepBudget(i64);

impl SweepBudget {
    /// Starts a tick. What the last one left over is not saved up.
    pub fn refill(&mut self) {
        self.0 = self.0.min(0) + WORDS_PER_TICK;
    }

    /// Counts a look at an object of this many words.
    pub fn spend(&mut self, words: usize) {
        self.0 -= WORDS_PER_OBJECT + words as i64;
    }

    pub fn is_spent(&self) -> bool {
        self.0 <= 0
    }
}
