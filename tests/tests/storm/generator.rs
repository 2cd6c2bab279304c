//! The source of every random choice, and the record of what each marker was written for.

use std::ops::RangeInclusive;

use replicate_runtime::ObjectId;

use crate::game::values::Field;

/// What a marker was written for.
#[derive(Clone, Copy, Debug)]
pub enum Origin {
    Property { object: usize, property: usize, tick: u64 },
    Call(usize),
}

pub struct Generator {
    pub rng: fastrand::Rng,
    /// By the serial number of a marker, from 1.
    origins: Vec<Origin>,
    /// What the next markers are written for.
    pub origin: Origin,
    /// What references can name, live or not.
    pub targets: Vec<ObjectId>,
    /// The chance that a marker, a text or a list is long.
    large_chance: f64,
}

impl Generator {
    pub fn new(seed: u64, large_chance: f64) -> Self {
        let (rng, targets) = (fastrand::Rng::with_seed(seed), vec![ObjectId::default()]);
        Self { rng, origins: Vec::new(), origin: Origin::Call(0), targets, large_chance }
    }

    /// The serial number and the length of filling for a new marker.
    pub fn next_marker(&mut self) -> (u32, usize) {
        self.origins.push(self.origin);
        (self.origins.len() as u32, self.length(8, 1200..=4000))
    }

    pub fn origin_of(&self, serial: u64) -> Option<Origin> {
        self.origins.get(usize::try_from(serial).ok()?.checked_sub(1)?).copied()
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn any<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    pub fn new_value<F: Field + Default>(&mut self) -> F {
        let mut value = F::default();
        value.rewrite(self);
        value
    }

    /// A length below `short`, or with `large_chance` one within `long`.
    pub fn length(&mut self, short: usize, long: RangeInclusive<usize>) -> usize {
        if self.rng.f64() < self.large_chance {
            self.rng.usize(long)
        } else {
            self.rng.usize(..short)
        }
    }

    pub fn quarters(&mut self, range: RangeInclusive<i32>) -> f32 {
        self.rng.i32(range) as f32 / 4.0
    }
}
