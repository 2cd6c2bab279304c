//! What must hold after each step, and once the faults have stopped.

mod calls;
mod copies;
mod events;
mod levels;
mod packets;
mod prediction;
mod requests;
mod server;
mod settled;
mod state;
mod sync;

use std::collections::{BTreeMap, BTreeSet};

use replicate_runtime::LevelId;
use replicate_runtime::prelude::*;

pub use self::packets::PacketLog;
pub use self::prediction::Steps;
pub use self::requests::Requests;

use self::calls::ReceivedCalls;
use self::prediction::Predictions;
use crate::game::objects::State;
use crate::model::until;
use crate::run::Storm;

use crate::coverage::Outcome;

/// A copy's values, and the tick that they are from.
#[derive(Clone, Copy)]
struct Snapshot {
    tick: u64,
    state: State,
}

/// A copy that the client's events say it holds.
#[derive(Default)]
struct HeldCopy {
    seen: Option<Snapshot>,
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
struct CopyHistory {
    /// The newest tick of any copy.
    newest: u64,
    is_destroyed: bool,
}

/// What one connection's client has shown so far. Objects go by their indices in the model.
#[derive(Default)]
pub struct Observer {
    copies: BTreeMap<usize, HeldCopy>,
    past: BTreeMap<usize, CopyHistory>,
    /// The last lives of the parked copies.
    parked: Vec<ObjectId>,
    /// The copies that have been drawn, and have not vanished.
    drawn: BTreeSet<ObjectId>,
    /// A life whose copy has had its `Spawned` event, and not yet its `Acquired` one.
    unacquired: Option<usize>,
    is_connected: bool,
    /// The server's tick when the client heard of its admission.
    admitted_at: Option<u64>,
    /// For each sync that the server has completed, its number and the tick by which the client had its map.
    syncs: Vec<(u32, u64)>,
    /// How many of them the client has told of.
    syncs_heard: usize,
    /// The levels that it has been offered, and whether it has loaded each.
    pub levels: BTreeMap<LevelId, bool>,
    /// The placed objects that it knows to be destroyed.
    destroyed: BTreeSet<usize>,
    has_ended: bool,
    /// The calls that the client has had, and those that the server has had from it.
    heard: ReceivedCalls,
    said: ReceivedCalls,
    /// How many more times authority has been gained than lost.
    authorities: usize,
    pub predictions: Predictions,
    /// Counts the events.
    events: u64,
}

impl Observer {
    pub fn held(&self) -> impl Iterator<Item = usize> {
        self.copies.keys().copied()
    }
}

impl Storm<'_> {
    pub fn step(&mut self) {
        self.step_with_decoys(false);
    }

    /// Steps the simulation, brings the model up to date, and runs every check of a step.
    pub fn step_with_decoys(&mut self, has_decoys: bool) {
        self.admit_some();
        self.load_some_levels();
        self.step_server();
        let mut packets = Vec::new();

        if has_decoys {
            self.toggle_decoys();
        }
        self.sim.step_with(|to, packet| packets.push((to, packet.to_vec())));
        if has_decoys {
            self.toggle_decoys();
        }
        self.coverage.note(Outcome::Step);
        if self.sim.server().current_tick() == self.model.tick {
            self.coverage.note(Outcome::StepWithoutTick);
        } else {
            self.check_server_tick();
            self.trace_relevance();
            self.check_explanations();
            self.note_predictable();
        }
        self.check_packets(&packets);
        for player in 0..self.players.len() {
            let calls = self.check_client_events(player, self.players[player].id);
            self.check_copies(player);
            self.check_state_at_calls(player, &calls);
            self.check_samples(player);
            self.predict(player);
        }
        self.check_single_writers();
    }

    /// Prints where the model's answer has changed in the tick that has just run.
    fn trace_relevance(&self) {
        for peer in self.model.peers.iter().filter(|_| self.is_traced) {
            for (object, views) in self.model.objects.iter().zip(&peer.views) {
                let [before, now] = [1, 0].map(|age| until(views, self.model.tick - age).last());
                if let Some(now) =
                    now.filter(|now| before.is_none_or(|it| it.relevance != now.relevance))
                {
                    self.trace(format_args!(
                        "model: {} is {:?} to {}",
                        object.id, now.relevance, peer.id
                    ));
                }
            }
        }
    }
}
