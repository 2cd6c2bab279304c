//! Bounds the time spent looking for changes.

/// The words that a sweep compares in one tick.
const WORDS_PER_TICK: i64 = 1 << 14;
/// What a sweep's look at an object costs, besides the object's words.
const WORDS_PER_OBJECT: i64 = 16;

/// Bounds the work of a *sweep*, which compares untouched objects in order to find writes through
/// shared references. An object is compared whole, so a large one leaves a debt that later ticks
/// pay off.
#[derive(Default)]
pub(crate) struct SweepBudget(i64);

impl SweepBudget {
    /// Starts a tick. Debt carries over from the last tick, but unspent budget does not.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_pays_off_its_debt_but_saves_nothing_up() {
        let mut budget = SweepBudget::default();
        (0..10).for_each(|_| budget.refill());
        budget.spend(3 * WORDS_PER_TICK as usize);
        let is_spent = [(); 3].map(|()| {
            budget.refill();
            budget.is_spent()
        });
        assert_eq!(is_spent, [true, true, false]);
    }
}
