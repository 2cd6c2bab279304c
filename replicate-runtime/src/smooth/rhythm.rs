//! How often an object is updated, as learnt from the gaps between its versions.
//!
//! Nothing is sent for an object that rests, so a gap is a rest, a low update rate or a loss.
//! Gaps that repeat are a rate. A longer one is a rest if no packet was lost, or if it is far longer.

/// In seconds. A shorter gap can be due to loss.
const SHORTEST_REST: f64 = 0.2;
/// In seconds. Longer gaps are rests even if they repeat, unless the type declares such a rate.
const LONGEST_INTERVAL: f64 = 0.55;
/// A gap of this many intervals can still be due to loss.
const LOSS_INTERVALS: f64 = 3.0;
/// In seconds. Without it, the reach would rise and fall with every run of luck on a lossy link.
const REACH_HOLD: f64 = 5.0;

/// Gaps are in ticks, newest first. 0 stands for one that has not been seen yet.
#[derive(Clone, Copy, Default)]
pub(super) struct Rhythm {
    recent: [u16; 5],
    /// The gaps that were no rests.
    moving: [u16; 16],
    /// The usual gap.
    interval: f64,
    /// The longest gap that can be due to loss.
    longest: f64,
    /// How far ahead the next version can be expected to lie, loss included.
    pub reach: f64,
    /// For how many seconds the gaps have called for less.
    reach_unused: f64,
}

impl Rhythm {
    /// For how many ticks, at the end of a gap, the object was moving.
    pub fn motion_in(&self, gap: f64, after_loss: bool) -> f64 {
        let is_rest = gap > self.longest || !after_loss && gap > self.reach.ceil();
        if is_rest { self.interval } else { gap }
    }

    /// `period` is a tick's length, and `elapsed` the time since the last call, in seconds.
    pub fn learn(
        &mut self,
        gaps: impl Iterator<Item = u64>,
        update_hz: Option<f32>,
        period: f64,
        elapsed: f64,
    ) {
        let declared = update_hz.map_or(1.0, |hertz| (1.0 / (f64::from(hertz) * period)).max(1.0));
        let push = |list: &mut [u16], gap: u64| {
            list.rotate_right(1);
            list[0] = gap.try_into().unwrap_or(u16::MAX);
        };
        for gap in gaps {
            if gap as f64 <= (LONGEST_INTERVAL / period).max(1.5 * declared) {
                push(&mut self.recent, gap);
            }
            if gap as f64 <= self.longest {
                push(&mut self.moving, gap);
            }
        }
        let known = |gap: u16| if gap == 0 { declared } else { f64::from(gap) };
        let mut recent = self.recent.map(known);
        recent.sort_unstable_by(f64::total_cmp);
        self.interval = recent[recent.len() / 2];
        self.longest = (LOSS_INTERVALS * self.interval).max(SHORTEST_REST / period);
        // The second longest, so that one accident adds no delay.
        let two_longest =
            |(first, second): (f64, f64), gap: f64| (first.max(gap), second.max(gap.min(first)));
        let (_, second) = self.moving.map(known).into_iter().fold((0.0, 0.0), two_longest);
        let needed = second.max(self.interval);
        self.reach_unused += elapsed;
        if needed >= self.reach || self.reach_unused > REACH_HOLD {
            (self.reach, self.reach_unused) = (needed, 0.0);
        }
    }
}
