//! A seed's script. Each seed leaves out some kinds of operation and favours others, which
//! reaches corners that an even mix never would.

use fastrand::Rng;
use replicate_runtime::Condition;
use replicate_runtime::sim::Link;

use crate::objects::Kind;
use crate::script::{Edit, ObjectChange, Op, PeerChange, Script};

/// Keeps a run, black-outs and all, shorter than a time-out.
const MAX_STEPS: usize = 300;
const MAX_OBJECTS: usize = 250;
const MAX_CONNECTIONS: usize = 4;

const DYNAMIC_CONDITIONS: [Condition; 14] = {
    use Condition::*;
    [
        None,
        InitialOnly,
        OwnerOnly,
        SkipOwner,
        SimulatedOnly,
        AutonomousOnly,
        SimulatedOrPhysics,
        InitialOrOwner,
        ReplayOrOwner,
        ReplayOnly,
        SkipReplay,
        SimulatedOnlyNoReplay,
        SimulatedOrPhysicsNoReplay,
        Never,
    ]
};

struct Dice {
    rng: Rng,
    kinds: Vec<Kind>,
    /// Operations pick among this many objects, so that they can pile up on a few.
    focus: usize,
}

type Maker = fn(&mut Dice) -> Op;

/// Each kind of operation, with its usual weight.
const MAKERS: &[(usize, Maker)] = &[
    (3, |d| Op::Drift { steps: d.pick(&[1, 2, 5, 12, 40]), stride: d.pick(&[1, 1, 2, 7]) }),
    (5, |d| d.spawn(&[1, 1, 1, 2, 5])),
    (4, |d| Op::Despawn { object: d.object(), count: d.pick(&[1, 1, 1, 1, 3, 30]) }),
    (20, |d| d.write(&[Edit::Nudge, Edit::Jump])),
    (10, |d| d.write(&[Edit::Revert, Edit::Revert, Edit::Reset, Edit::Same])),
    (4, |d| d.change(|d| ObjectChange::Owner(d.rng.bool().then(|| d.peer())))),
    (2, |d| d.change(|d| ObjectChange::OwningObject(d.object()))),
    (2, |d| d.change(|d| ObjectChange::Autonomous(d.rng.bool()))),
    (1, |d| d.change(|d| ObjectChange::Physics(d.rng.bool()))),
    (3, |d| d.change(|d| ObjectChange::Custom(d.rng.bool()))),
    (3, |d| d.change(|d| ObjectChange::Dynamic(d.pick(&DYNAMIC_CONDITIONS)))),
    (1, |d| d.change(|d| ObjectChange::Manual(d.rng.bool()))),
    (2, |d| d.change(|_| ObjectChange::RequestCopy)),
    (2, |d| d.change(|d| ObjectChange::Paused(d.rng.u8(..3) == 0))),
    (1, |d| Op::Connect(d.link())),
    (2, |d| Op::Peer(d.peer(), d.links())),
    (2, |d| Op::Peer(d.peer(), PeerChange::Replay(d.rng.bool()))),
    (1, |d| Op::Peer(d.peer(), PeerChange::PacketSize(d.packet_size()))),
    (1, |d| {
        let again = PeerChange::Reconnect(d.link());
        Op::Peer(d.peer(), d.pick(&[PeerChange::Kick, PeerChange::Leave, again, again]))
    }),
];

pub fn script(seed: u64) -> Script {
    let mut dice = Dice { rng: Rng::with_seed(seed), kinds: Kind::ALL.to_vec(), focus: 1 };
    dice.kinds.retain(|kind| !kind.has_position());
    dice.rng.shuffle(&mut dice.kinds);
    dice.kinds.truncate(dice.rng.usize(1..=dice.kinds.len()));
    dice.focus = dice.pick(&[1, 2, 4, 10, MAX_OBJECTS]);
    let mut bag: Vec<Maker> = vec![|_| Op::Step; dice.pick(&[10, 30, 80])];
    for &(weight, maker) in MAKERS {
        bag.extend(std::iter::repeat_n(maker, weight * dice.pick(&[0, 1, 1, 3])));
    }

    let mut ops = vec![Op::Connect(dice.link()), dice.spawn(&[1, 2, 4, 10, 70, 140])];
    let (mut steps, mut objects, mut connections) = (0, 0, 1);
    for _ in 0..dice.pick(&[60, 200, 600]) {
        let op = dice.pick(&bag)(&mut dice);
        let (used, more, limit) = match op {
            Op::Step => (&mut steps, 1, MAX_STEPS),
            Op::Drift { steps: more, .. } => (&mut steps, more, MAX_STEPS),
            Op::Spawn { count, .. } => (&mut objects, count, MAX_OBJECTS),
            Op::Connect(_) => (&mut connections, 1, MAX_CONNECTIONS),
            _ => (&mut 0, 0, 0),
        };
        if *used + more <= limit {
            *used += more;
            ops.push(op);
        }
    }
    Script {
        seed,
        history_ticks: dice.pick(&[2, 3, 5, 8, 32, 32]),
        packet_size: dice.packet_size(),
        packets_per_tick: dice.pick(&[1, 2, 4, 128, 128]),
        blob_len: dice.pick(&[20, 300, 1500, 6000]),
        space: Default::default(),
        ops,
    }
}

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn object(&mut self) -> usize {
        self.rng.usize(..self.focus)
    }

    fn peer(&mut self) -> usize {
        self.rng.usize(..MAX_CONNECTIONS)
    }

    fn packet_size(&mut self) -> usize {
        self.pick(&[256, 256, 301, 600, 1200, 9000])
    }

    fn spawn(&mut self, counts: &[usize]) -> Op {
        let kind = self.kinds[self.rng.usize(..self.kinds.len())];
        Op::Spawn { kind, count: self.pick(counts), seed: self.rng.u64(..1000) }
    }

    fn change(&mut self, change: impl FnOnce(&mut Self) -> ObjectChange) -> Op {
        Op::Object(self.object(), change(self))
    }

    fn write(&mut self, edits: &[Edit]) -> Op {
        self.change(|dice| ObjectChange::Write {
            property: dice.rng.usize(..64),
            edit: dice.pick(edits),
            seed: dice.rng.u64(..1000),
        })
    }

    fn link(&mut self) -> Link {
        Link::default()
            .latency_ms(self.pick(&[0, 0, 30, 50, 100, 250, 1200]))
            .jitter_ms(self.pick(&[0, 0, 40, 150, 600]))
            .loss(self.pick(&[0.0, 0.0, 0.05, 0.2, 0.5]))
            .duplicate(self.pick(&[0.0, 0.0, 0.3]))
    }

    fn links(&mut self) -> PeerChange {
        let (link, other, dead) = (self.link(), self.link(), Link::default().loss(1.0));
        let (to_client, to_server) =
            self.pick(&[(link, link), (link, other), (link, dead), (dead, link)]);
        PeerChange::Links { to_client, to_server }
    }
}
