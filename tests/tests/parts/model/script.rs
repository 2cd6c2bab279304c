//! The operations of a run. Each names its objects and clients modulo how many there are, so any
//! can be left out.

use std::fmt;

use fastrand::Rng;

use crate::support::{Condition, Dormancy};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Unit,
    Bag,
    Statue,
}

#[derive(Clone, Copy, Debug)]
pub enum Edit {
    Value,
    Secret,
    Skin,
    Name,
    Blob(usize),
    Items(usize),
    Far(bool),
}

#[derive(Clone, Copy, Debug)]
pub enum RootOp {
    Owner(Option<usize>),
    Veil(bool),
    Dormancy(Dormancy),
    Flush,
    Manual(bool),
    Copy,
    Pause(bool),
    Rate(Option<f32>),
}

#[derive(Clone, Copy, Debug)]
pub enum PartOp {
    Register(Option<Condition>),
    Enable(bool),
    /// Switches it off and on again.
    Toggle,
    Group(bool),
}

#[derive(Clone, Copy, Debug)]
pub enum PeerOp {
    Link(u8),
    /// Nothing gets through for this many steps, to the client or else from it.
    Outage(u64, bool),
    Far(bool),
    Budget(Option<u32>),
    Group(bool),
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Step(usize),
    Settle,
    Connect(u8),
    Spawn(Kind),
    Acquire(Kind),
    /// Adds a subobject, to the newest object if none is named.
    Add(Option<usize>, Kind),
    /// Releases a life, or despawns any other object.
    End(Option<usize>),
    Despawn(usize),
    Trim(Kind),
    Call(Option<usize>),
    Edit(Option<usize>, Edit),
    Root(Option<usize>, RootOp),
    Part(usize, PartOp),
    Peer(usize, PeerOp),
}

#[derive(Clone)]
pub struct Script {
    pub seed: u64,
    pub hold: bool,
    pub scan: bool,
    pub packet_size: usize,
    pub packets_per_tick: usize,
    pub ops: Vec<Op>,
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { hold, scan, packet_size, packets_per_tick, .. } = self;
        writeln!(f, "hold: {hold}, scan: {scan}, {packets_per_tick} packets of {packet_size}")?;
        self.ops.iter().try_for_each(|op| writeln!(f, "    {op:?}"))
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn generate(seed: u64) -> Script {
    let rng = &mut Rng::with_seed(seed);
    // Each script has its own mix, so that some dwell on a few features.
    let weights: Vec<_> = [14, 1, 1, 2, 5, 6, 6, 1, 1, 14, 6, 4, 3, 6]
        .into_iter()
        .enumerate()
        .flat_map(|(op, weight)| vec![op; weight * rng.usize(usize::from(op == 0)..3)])
        .collect();
    let mut ops = vec![Op::Connect(rng.u8(..4)), Op::Settle, Op::Spawn(Kind::Unit)];
    ops.extend((0..rng.usize(20..250)).map(|_| {
        let which = pick(rng, &weights);
        operation(which, rng)
    }));
    Script {
        seed,
        hold: rng.u8(..3) == 0,
        scan: rng.u8(..5) == 0,
        packet_size: pick(rng, &[300, 1200]),
        packets_per_tick: pick(rng, &[1, 3, 64]),
        ops,
    }
}

fn operation(which: usize, rng: &mut Rng) -> Op {
    use Condition::{InitialOnly, InitialOrOwner, NetGroup, OwnerOnly, SkipOwner};
    let kind = pick(rng, &[Kind::Unit, Kind::Unit, Kind::Bag, Kind::Statue]);
    let (any, on, seldom) = (rng.usize(..60), rng.bool(), rng.u8(..3) == 0);
    let object = (rng.u8(..3) > 0).then_some(any);
    match which {
        0 => Op::Step(pick(rng, &[1, 1, 1, 1, 2, 3, 8, 40])),
        1 => Op::Settle,
        2 => Op::Connect(rng.u8(..4)),
        3 => Op::Spawn(kind),
        4 => Op::Acquire(kind),
        5 => Op::Add(object, kind),
        6 => Op::End(object),
        7 => Op::Despawn(any),
        8 => Op::Trim(kind),
        9 => {
            let (blob, items) = (Edit::Blob(pick(rng, &[0, 150, 2000])), Edit::Items(any % 7));
            let (value, far) = (Edit::Value, Edit::Far(seldom));
            let edits = [value, value, Edit::Secret, Edit::Skin, Edit::Name, blob, items, far];
            Op::Edit(object, pick(rng, &edits))
        }
        10 => {
            let ops = [
                RootOp::Owner(on.then(|| rng.usize(..3))),
                RootOp::Veil(seldom),
                RootOp::Dormancy(if seldom { Dormancy::Awake } else { Dormancy::DormantAll }),
                RootOp::Flush,
                RootOp::Manual(seldom),
                RootOp::Copy,
                RootOp::Pause(seldom),
                RootOp::Rate(on.then_some(4.0)),
            ];
            Op::Root(object, pick(rng, &ops))
        }
        11 => {
            let condition = pick(
                rng,
                &[Condition::None, OwnerOnly, SkipOwner, NetGroup, InitialOnly, InitialOrOwner],
            );
            let register = PartOp::Register((!seldom).then_some(condition));
            Op::Part(
                any,
                pick(rng, &[register, PartOp::Enable(!seldom), PartOp::Toggle, PartOp::Group(on)]),
            )
        }
        12 => Op::Call(object),
        _ => {
            let ops = [
                PeerOp::Link(rng.u8(..4)),
                PeerOp::Outage(rng.u64(1..60), on),
                PeerOp::Far(seldom),
                PeerOp::Budget(on.then(|| pick(rng, &[2000, 10_000]))),
                PeerOp::Group(on),
            ];
            Op::Peer(any, pick(rng, &ops))
        }
    }
}
