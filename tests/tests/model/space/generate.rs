//! Mixes operations on relevancy into a seed's script.

use std::time::Duration;

use fastrand::Rng;
use replicate_runtime::{Axes, Dormancy, Strategy};

use super::{Looking, Pairing, Placing, Settings, SpaceOp, somewhere};
use crate::objects::Kind;
use crate::script::{Op, Script};

/// With the script's own steps, still shorter than a time-out.
const MAX_WANDERING_STEPS: usize = 120;

struct Dice {
    rng: Rng,
    focus: usize,
}

type Maker = fn(&mut Dice) -> SpaceOp;

/// Each kind of operation, with its usual weight.
const MAKERS: &[(usize, Maker)] = &[
    (1, |d| SpaceOp::Scatter { count: d.pick(&[3, 250]), seed: d.seed() }),
    (3, |d| SpaceOp::Wander {
        steps: d.pick(&[1, 3, 10, 35]),
        stride: d.pick(&[1, 2, 7, 250]),
        speed: d.pick(&[0.5, 4.0, 40.0]),
        seed: d.seed(),
    }),
    (1, |d| SpaceOp::Rule(d.rng.u8(..4) > 0)),
    (8, |d| d.place(|d| Placing::Teleport(somewhere(&mut d.rng)))),
    (1, |d| d.place(|_| Placing::ClearPosition)),
    (2, |d| d.place(|d| Placing::CullDistance(d.pick(&[0.0, 60.0, 150.0, 300.0, f32::INFINITY])))),
    (1, |d| d.place(|d| Placing::AlwaysRelevant(d.seldom()))),
    (1, |d| d.place(|d| Placing::OwnerOnly(d.seldom()))),
    (2, |d| d.place(|d| Placing::UseOwnerRelevancy(!d.seldom()))),
    (2, |d| d.place(|d| Placing::Hidden(d.rng.bool()))),
    (1, |d| d.place(|d| Placing::Colliding(d.seldom()))),
    (2, |d| d.place(|d| Placing::Parent((!d.seldom()).then(|| d.object())))),
    (2, |d| d.place(|d| Placing::DependOn(d.object(), !d.seldom()))),
    (2, |d| d.place(|d| Placing::Key(d.rng.u64(..3)))),
    (4, |d| {
        use Dormancy::*;
        d.place(|d| {
            Placing::Dormancy(d.pick(&[Awake, Never, DormantAll, DormantAll, DormantPartial]))
        })
    }),
    (3, |d| d.place(|_| Placing::Flush)),
    (1, |d| d.place(|d| Placing::Priority(d.pick(&[0.01, 1.0, 50.0])))),
    (2, |d| d.place(|d| Placing::Period(d.pick(&[None, Some(2), Some(3), Some(15)])))),
    (1, |d| d.place(|_| Placing::ForceUpdate)),
    (8, |d| SpaceOp::Peer(d.peer(), d.viewers())),
    (1, |d| SpaceOp::Peer(d.peer(), Looking::NoViewTarget)),
    (2, |d| SpaceOp::Peer(d.peer(), Looking::Subscribe(d.rng.u64(1..3), !d.seldom()))),
    (1, |d| {
        let budget = d.pick(&[None, Some(300), Some(700), Some(3000), Some(40_000)]);
        SpaceOp::Peer(d.peer(), Looking::Budget(budget))
    }),
    (1, |d| d.pair(|_| Pairing::ViewTarget)),
    (1, |d| d.pair(|d| Pairing::Force(d.seldom()))),
    (3, |d| d.pair(|d| Pairing::Dormant(!d.seldom()))),
    (3, |d| d.pair(|d| Pairing::Cloak(d.rng.bool()))),
];

pub fn script(seed: u64) -> Script {
    let mut script = crate::generate::script(seed);
    let mut dice = Dice { rng: Rng::with_seed(!seed), focus: 1 };
    dice.focus = dice.pick(&[1, 2, 4, 4, 10, 250]);
    script.space = Settings {
        flat: false,
        strategy: dice.pick(&[Strategy::Graph, Strategy::Graph, Strategy::Graph, Strategy::Scan]),
        axes: dice.pick(&[Axes::Xyz, Axes::Xy, Axes::Xz, Axes::Yz]),
        margin: dice.pick(&[0.0, 0.05, 0.5]),
        linger: Duration::from_millis(dice.pick(&[0, 0, 110, 700])),
        hold: dice.rng.bool(),
    };
    let mut bag: Vec<Maker> = vec![|d| SpaceOp::Peer(d.peer(), d.viewers())];
    for &(weight, maker) in MAKERS {
        bag.extend(std::iter::repeat_n(maker, weight * dice.pick(&[0, 1, 1, 3])));
    }

    let (share, mut steps, mut connections) = (dice.pick(&[0.2, 0.5, 0.7]), 0, 0);
    for mut op in std::mem::take(&mut script.ops) {
        let sequel = match &mut op {
            Op::Spawn { kind, count, .. } => {
                *kind = dice.pick(&[*kind, *kind, Kind::Walker, Kind::Landmark]);
                Some(SpaceOp::Scatter { count: *count, seed: dice.seed() })
            }
            Op::Connect(_) => {
                connections += 1;
                Some(SpaceOp::Peer(connections - 1, dice.viewers()))
            }
            _ => None,
        };
        script.ops.push(op);
        script.ops.extend(sequel.filter(|_| dice.rng.u8(..8) > 0).map(Op::Space));
        while dice.rng.f32() < share {
            let op = dice.pick(&bag)(&mut dice);
            let more = if let SpaceOp::Wander { steps, .. } = op { steps } else { 0 };
            if steps + more <= MAX_WANDERING_STEPS {
                steps += more;
                script.ops.push(Op::Space(op));
            }
        }
    }
    script
}

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn seldom(&mut self) -> bool {
        self.rng.u8(..3) == 0
    }

    fn seed(&mut self) -> u64 {
        self.rng.u64(..1000)
    }

    fn object(&mut self) -> usize {
        self.rng.usize(..self.focus)
    }

    fn peer(&mut self) -> usize {
        self.rng.usize(..4)
    }

    fn viewers(&mut self) -> Looking {
        Looking::Viewers { count: self.pick(&[0, 1, 1, 1, 1, 2, 3]), seed: self.seed() }
    }

    fn place(&mut self, change: impl FnOnce(&mut Self) -> Placing) -> SpaceOp {
        SpaceOp::Object(self.object(), change(self))
    }

    fn pair(&mut self, change: impl FnOnce(&mut Self) -> Pairing) -> SpaceOp {
        SpaceOp::Pair(self.object(), self.peer(), change(self))
    }
}
