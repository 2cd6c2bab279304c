//! What must hold after each step, and in the calm.

mod calls;
mod calm;
mod copies;
mod events;
mod explain;
mod packets;
mod server;

use std::collections::{BTreeMap, BTreeSet};

use replicate_runtime::prelude::*;

pub use self::packets::Meter;

use self::calls::Heard;
use crate::objects::State;
use crate::run::Storm;
use crate::tally::Outcome;

/// A copy's values, and the tick that they are from.
#[derive(Clone, Copy)]
struct Seen {
    tick: u64,
    state: State,
}

/// A copy that the client's events say it holds.
#[derive(Default)]
struct Held {
    seen: Option<Seen>,
    is_frozen: bool,
    has_authority: bool,
    /// The properties that this step's events have named, a bit for each.
    reported: u32,
    /// Whether it has lasted to the end of a step, and whether the object that a pawn refers to had
    /// a copy then.
    is_known: bool,
    has_friend: bool,
    render_tick: f64,
}

/// What a client has had of an object, whether or not it has a copy now.
#[derive(Clone, Copy)]
struct Past {
    /// The newest tick of any copy.
    newest: u64,
    is_destroyed: bool,
}

/// What one connection's client has shown so far. Objects go by their places in the truth.
#[derive(Default)]
pub struct Watcher {
    copies: BTreeMap<usize, Held>,
    past: BTreeMap<usize, Past>,
    /// The last lives of the parked copies.
    parked: Vec<ObjectId>,
    /// The copies that have been drawn, and have not vanished.
    drawn: BTreeSet<ObjectId>,
    /// A life whose copy has had its `Spawned` event, and not yet its `Acquired` one.
    unacquired: Option<usize>,
    is_connected: bool,
    has_ended: bool,
    /// The calls that the client has had, and those that the server has had from it.
    heard: Heard,
    said: Heard,
    /// How many more times authority has been gained than lost.
    authorities: usize,
    /// Counts the events.
    events: u64,
}

impl Watcher {
    pub fn held(&self) -> impl Iterator<Item = usize> {
        self.copies.keys().copied()
    }
}

impl Storm<'_> {
    pub fn step(&mut self) {
        self.admit_some();
        let mut packets = Vec::new();
        self.sim.step_with(|to, packet| packets.push((to, packet.to_vec())));
        self.tally.note(Outcome::Step);
        if self.sim.server().current_tick() == self.truth.tick {
            self.tally.note(Outcome::StepWithoutTick);
        } else {
            self.check_server_tick();
        }
        packets.iter().for_each(|(to, packet)| self.check_packet(*to, packet));
        for player in 0..self.players.len() {
            let calls = self.check_client_events(player, self.players[player].id);
            self.check_copies(player);
            self.check_state_at_calls(player, &calls);
            self.check_samples(player);
        }
    }
}
