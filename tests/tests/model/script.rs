//! What a run does. An object or connection is picked by a number, modulo how many there are, so
//! any part of a script is a script too.

use std::fmt;

use replicate_runtime::Condition;
use replicate_runtime::sim::Link;

use crate::calls::Dial;
use crate::objects::Kind;
use crate::space::{Settings, SpaceOp};

#[derive(Clone)]
pub struct Script {
    /// Decides the links' faults.
    pub seed: u64,
    pub history_ticks: u32,
    pub packet_size: usize,
    pub packets_per_tick: usize,
    /// The most bytes of a generated blob.
    pub blob_len: usize,
    pub space: Settings,
    pub ops: Vec<Op>,
}

#[derive(Clone, Debug)]
pub enum Op {
    Step,
    /// Steps, moving every `stride`th object a little before each.
    Drift {
        steps: usize,
        stride: usize,
    },
    Spawn {
        kind: Kind,
        count: usize,
        seed: u64,
    },
    Despawn {
        object: usize,
        count: usize,
    },
    Object(usize, ObjectChange),
    Connect(Link),
    Call(Dial),
    Peer(usize, PeerChange),
    Space(SpaceOp),
}

#[derive(Clone, Copy, Debug)]
pub enum ObjectChange {
    Write { property: usize, edit: Edit, seed: u64 },
    Owner(Option<usize>),
    OwningObject(usize),
    Autonomous(bool),
    Physics(bool),
    Custom(bool),
    Dynamic(Condition),
    Manual(bool),
    RequestCopy,
    Paused(bool),
}

#[derive(Clone, Copy, Debug)]
pub enum Edit {
    Nudge,
    Jump,
    /// Back to the value before the last write.
    Revert,
    Reset,
    Same,
}

#[derive(Clone, Copy, Debug)]
pub enum PeerChange {
    Links { to_client: Link, to_server: Link },
    Replay(bool),
    PacketSize(usize),
    Kick,
    Leave,
    Reconnect(Link),
}

impl PeerChange {
    pub fn ends_connection(self) -> bool {
        matches!(self, Self::Kick | Self::Leave | Self::Reconnect(_))
    }
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "history_ticks {}, packet_size {}, packets_per_tick {}, blob_len {}",
            self.history_ticks, self.packet_size, self.packets_per_tick, self.blob_len
        )?;
        writeln!(f, "{:?}", self.space)?;
        self.ops.iter().try_for_each(|op| writeln!(f, "  {op:?}"))
    }
}
