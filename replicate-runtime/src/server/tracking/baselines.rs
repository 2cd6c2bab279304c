//! The earlier ticks from which updates are coded.

use crate::base::mask::below;

/// A baseline's age is rounded to this many binary digits. Connections with nearly the same round
/// trip then have the same baselines, and share their updates' bits.
const AGE_DIGITS: u32 = 2;
/// How many pairs of shared baselines a view tries, before it takes a pair of its own.
const SHARED_TRIES: usize = 4;
/// The most ticks in a row that can be gaps.
const MAX_GAP: u64 = 16;

/// Two ticks whose state the client holds. A delta is the difference from what they predict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Baselines {
    pub baseline: u64,
    pub older: u64,
}

impl Baselines {
    /// For an update of `tick`, to a client that holds `held` and the ticks before it.
    pub fn new(tick: u64, held: u64) -> Self {
        Self::near(tick, held, held)
    }

    /// The same, near the tick `best`. A later baseline is preferred if it is held too, since from an
    /// earlier one the changes of `best` would be sent again.
    pub fn near(tick: u64, best: u64, held: u64) -> Self {
        let age = tick - best;
        let step = 1 << (age | 1).ilog2().saturating_sub(AGE_DIGITS - 1);
        let later = best + age % step;
        Self::exact(tick, if later <= held { later } else { later.saturating_sub(step) })
    }

    /// The same without rounding.
    pub fn exact(tick: u64, baseline: u64) -> Self {
        // Half as far back again balances the noise of a short step against the lag of a long one.
        Self { baseline, older: baseline.saturating_sub((tick - baseline).div_ceil(2)) }
    }

    pub fn no_earlier_than(self, first: u64) -> Self {
        Self { baseline: self.baseline.max(first), older: self.older.max(first) }
    }
}

/// The ticks at which a client holds all the steady objects of a view. It only speaks of
/// *answered* ticks: those whose packets have all been resolved.
///
/// A lost packet leaves a *gap*. Objects that went on moving need no more than that, since their next
/// update is from an older baseline and so has all that the lost one had.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HeldTicks {
    /// The first of them. It is never a gap.
    first: u64,
    /// Bit `n` is set if tick `first + n` is a gap.
    gaps: u64,
}

impl HeldTicks {
    /// The gaps from `tick` on, which is not before the first.
    fn gaps_from(self, tick: u64) -> u64 {
        self.gaps.unbounded_shr((tick - self.first).min(64) as u32)
    }

    pub fn is_gap(self, tick: u64) -> bool {
        tick >= self.first && self.gaps_from(tick) & 1 == 1
    }

    /// The newest that is not after `tick`, or else the first.
    pub fn newest(self, tick: u64) -> u64 {
        match tick.saturating_sub(self.first) {
            offset @ ..64 => {
                self.first + u64::from((!self.gaps & below(offset as u32 + 1)).ilog2())
            }
            _ => tick,
        }
    }

    /// The first of the unbroken stretch that ends with `tick`, which is held.
    pub fn stretch_start(self, tick: u64) -> u64 {
        let earlier = self.gaps & below((tick - self.first).min(64) as u32);
        self.first + u64::from(u64::BITS - earlier.leading_zeros())
    }

    /// Whether any tick after `held`, up to and including `last`, is a gap.
    pub fn has_gap_after(self, held: u64, last: u64) -> bool {
        self.gaps_from(held) & below((last + 1).saturating_sub(held).min(64) as u32) != 0
    }

    /// Forgets the ticks before `tick`, which is not a gap.
    pub fn start_at(&mut self, tick: u64) {
        if tick > self.first {
            (self.gaps, self.first) = (self.gaps_from(tick), tick);
        }
        debug_assert!(self.gaps & 1 == 0);
    }

    /// Makes `tick` a gap. Returns false, and changes nothing, if that leaves no recent baseline.
    #[must_use]
    pub fn add_gap(&mut self, tick: u64) -> bool {
        if tick <= self.first || tick - self.newest(tick - 1) > MAX_GAP {
            return false;
        }
        if tick - self.first >= 64 {
            self.start_at(self.newest(tick - (63 - MAX_GAP)));
        }
        self.gaps |= 1 << (tick - self.first);
        true
    }

    /// The baselines for updates of `tick`. `usual` are the connection's, for a view without gaps.
    #[inline]
    pub fn baselines(self, tick: u64, usual: Baselines) -> Baselines {
        let mut shared = usual.no_earlier_than(self.first);
        if self.gaps == 0 {
            return shared;
        }
        for _ in 0..SHARED_TRIES {
            if !self.is_gap(shared.baseline) && !self.is_gap(shared.older) {
                return shared;
            }
            shared = Baselines::new(tick, shared.baseline - 1).no_earlier_than(self.first);
        }
        let own = Baselines::exact(tick, self.newest(usual.baseline));
        Baselines { older: self.newest(own.older), ..own }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn long_round_trips_share_baselines_that_are_little_older() {
        let ages: Vec<_> =
            (1..=200).map(|age| 1000 - Baselines::new(1000, 1000 - age).baseline).collect();
        assert_eq!(ages[..4], [1, 2, 3, 4]);
        assert!((1..).zip(&ages).all(|(age, &rounded)| (age..=age + age / 2).contains(&rounded)));
        assert!(BTreeSet::from_iter(ages).len() < 30);
    }

    #[test]
    fn after_a_rest_the_baseline_is_not_from_before_the_last_change() {
        for changed in 900..1000 {
            assert!((changed..1000).contains(&Baselines::near(1000, changed, 999).baseline));
        }
    }

    #[test]
    fn a_baseline_is_never_a_gap_nor_after_the_answer() {
        let mut random = fastrand::Rng::with_seed(1);
        for loss in [0.05, 0.5, 0.9] {
            let (mut held, mut gaps) = (HeldTicks::default(), BTreeSet::new());
            for answered in 1..2000 {
                if random.f64() < loss && held.add_gap(answered) {
                    gaps.insert(answered);
                }
                let tick = answered + random.u64(1..20);
                let Baselines { baseline, older } =
                    held.baselines(tick, Baselines::new(tick, answered));
                assert!(older <= baseline && baseline <= answered);
                assert!(!gaps.contains(&baseline) && !gaps.contains(&older));
                let newest = (0..=answered).rfind(|tick| !gaps.contains(tick));
                assert_eq!(Some(held.newest(answered)), newest);
            }
            assert!(gaps.len() > 50);
        }
    }

    #[test]
    fn a_long_outage_is_refused_as_a_gap() {
        let mut held = HeldTicks::default();
        held.start_at(100);
        assert_eq!((101..200).take_while(|&tick| held.add_gap(tick)).count(), MAX_GAP as usize);
        assert_eq!((held.newest(110), held.stretch_start(130)), (100, 101 + MAX_GAP));
    }
}
