//! Relevancy, dormancy, update rates and budgets: their operations, and the model of their rules.

mod generate;
mod rules;

use std::time::Duration;

pub use generate::script;
use replicate_runtime::{Axes, Dormancy, Strategy};
pub use rules::{Answer, Remnant, Space, rule_allows};

/// The simulator's.
pub const TICK: Duration = Duration::from_nanos(1_000_000_000 / 30);

pub type Point = [f32; 3];

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The script has no [`SpaceOp`], so all is relevant to all, and judging can be skipped.
    pub flat: bool,
    pub strategy: Strategy,
    pub axes: Axes,
    pub margin: f32,
    pub linger: Duration,
    pub hold: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let (strategy, axes, linger) = Default::default();
        Self { flat: true, strategy, axes, margin: 0.05, linger, hold: false }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum SpaceOp {
    /// Puts the newest objects at random places.
    Scatter {
        count: usize,
        seed: u64,
    },
    /// Steps, moving every viewer and every `stride`th object before each.
    Wander {
        steps: usize,
        stride: usize,
        speed: f32,
        seed: u64,
    },
    /// Gives every type the game's rule, or takes it away.
    Rule(bool),
    Object(usize, Placing),
    Peer(usize, Looking),
    /// An object and a connection.
    Pair(usize, usize, Pairing),
}

#[derive(Clone, Copy, Debug)]
pub enum Placing {
    Teleport(Point),
    ClearPosition,
    CullDistance(f32),
    AlwaysRelevant(bool),
    OwnerOnly(bool),
    UseOwnerRelevancy(bool),
    Hidden(bool),
    Colliding(bool),
    Parent(Option<usize>),
    DependOn(usize, bool),
    Key(u64),
    Dormancy(Dormancy),
    Flush,
    Priority(f32),
    /// The ticks from one of its turns to the next.
    Period(Option<u64>),
    ForceUpdate,
}

#[derive(Clone, Copy, Debug)]
pub enum Looking {
    Viewers { count: usize, seed: u64 },
    NoViewTarget,
    Subscribe(u64, bool),
    Budget(Option<u32>),
}

#[derive(Clone, Copy, Debug)]
pub enum Pairing {
    ViewTarget,
    Force(bool),
    Dormant(bool),
    /// Has the game's rule refuse the pair.
    Cloak(bool),
}

/// A place in a world that is a few cull distances wide.
pub fn somewhere(rng: &mut fastrand::Rng) -> Point {
    [240.0, 160.0, 80.0].map(|reach| (rng.f32() * 2.0 - 1.0) * reach)
}
