//! One seed: the storm, the calm after it, and the clearing up.

use std::panic::{AssertUnwindSafe, catch_unwind};

use replicate_runtime::prelude::*;
use replicate_runtime::sim::Simulation;
use replicate_runtime::{KeyedLists, NodeId};

use crate::calls::Made;
use crate::checks::{Meter, Watcher};
use crate::moves::{self, Weather};
use crate::settings::{Settings, Writes};
use crate::tally::{Outcome, Tally};
use crate::truth::Truth;
use crate::values::Pen;

/// The most steps in which a calm game must settle.
const PATIENCE: u32 = 1500;
/// The most steps that a packet takes.
const LONGEST_DELAY: u32 = 13;
/// The most that a seed may hold at once, apart from the truth.
const MAX_HEAP: i64 = 4 << 20;

/// One client. It has another watcher, meter and outlook for each of its connections.
pub struct Player {
    pub id: ConnectionId,
    pub weather: Weather,
    pub watcher: Watcher,
    pub meter: Meter,
}

pub struct Storm<'a> {
    pub sim: Simulation,
    pub lists: NodeId,
    pub truth: Truth,
    pub players: Vec<Player>,
    pub calls: Vec<Made>,
    pub writes: Writes,
    pub pen: Pen,
    pub tally: &'a mut Tally,
    pub is_traced: bool,
    /// Whether the motes move in each step.
    pub drifts: bool,
    /// A digest of all that the server has sent.
    pub traffic: u64,
    pub heap: i64,
}

/// Returns a digest of the server's packets, or what went wrong.
pub fn run(schema: &Schema, seed: u64, is_traced: bool, tally: &mut Tally) -> Result<u64, String> {
    let mut storm = Storm::new(schema, seed, is_traced, tally);
    let first_tick = storm.truth.tick;
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        storm.rage();
        storm.calm_down();
        storm.check_convergence();
        storm.check_silence();
        storm.clear_up();
    }));
    let tick = storm.truth.tick;
    storm.tally.note_if(first_tick >> 16 == 0 && tick >> 16 == 1, Outcome::TickWrapped16);
    storm.tally.note_if(tick >> 32 == 1, Outcome::TickWrapped32);
    outcome.map(|()| storm.traffic).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        format!("in tick {tick}: {text}")
    })
}

impl<'a> Storm<'a> {
    fn new(schema: &Schema, seed: u64, is_traced: bool, tally: &'a mut Tally) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let (settings, writes) = (Settings::new(&mut random), Writes::default());
        let mut sim = Simulation::with_server(settings.server(schema, &writes), random.u64(..));
        if settings.near_wraps {
            sim.start_near_wraps();
        }
        tally.note_if(settings.threads > 1, Outcome::SecondThread);
        tally
            .note_if(settings.strategy == replicate_runtime::Strategy::Scan, Outcome::ScannedWorld);
        tally.note_if(settings.crowd, Outcome::SecondBlock);
        Self {
            lists: sim.server_mut().add_node(KeyedLists::new()).unwrap(),
            truth: Truth::new(settings, sim.server().current_tick()),
            sim,
            players: Vec::new(),
            calls: Vec::new(),
            writes,
            pen: Pen::new(random.u64(..), settings.bulk),
            tally,
            is_traced,
            drifts: random.bool(),
            traffic: 0,
            heap: 0,
        }
    }

    pub fn trace(&self, what: std::fmt::Arguments<'_>) {
        if self.is_traced {
            println!("{:>6} {what}", self.truth.tick);
        }
    }

    /// Runs `work`, and checks the heap after it. Returns by how much that has grown.
    pub fn metered(&mut self, work: impl FnOnce(&mut Self)) -> i64 {
        // The counter's stack must be unwound even if a check fails.
        let mut outcome = Ok(());
        let guarded = || outcome = catch_unwind(AssertUnwindSafe(|| work(self)));
        let grown = allocation_counter::measure(guarded).bytes_current;
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.heap += grown;
        let heap = self.heap - self.truth.heap() as i64;
        self.tally.peak_heap = self.tally.peak_heap.max(heap);
        check!("memory", self.is_traced || heap < MAX_HEAP, "{heap} bytes are in use");
        grown
    }

    fn rage(&mut self) {
        self.trace(format_args!("{:?}", self.truth.settings));
        let deck = moves::deck(&mut self.pen);
        let most_moves = self.pen.any(&[2, 4, 8]);
        self.metered(Self::populate);
        for _ in 0..self.truth.settings.steps {
            self.metered(|storm| {
                for _ in 0..storm.pen.random.u32(..=most_moves) {
                    let next = storm.pen.any(&deck);
                    storm.make(next);
                }
                storm.revive(0.1);
                storm.drift();
                storm.step();
            });
        }
    }

    /// Stops the faults, and steps until all has settled.
    fn calm_down(&mut self) {
        self.trace(format_args!("the faults stop"));
        self.metered(Self::stop_faults);
        // The last doubled packets are still on their way.
        (0..LONGEST_DELAY).for_each(|_| _ = self.metered(Self::step));
        self.settle();
        self.metered(Self::flush_all);
        self.settle();
    }

    /// Reconnects the clients that have lost their connections, as they are found.
    pub fn settle(&mut self) {
        for _ in 0..PATIENCE {
            self.metered(|storm| {
                storm.revive(1.0);
                storm.step();
            });
            let is_settled = |player: &Player| {
                let client = self.sim.client(player.id);
                self.sim.server().is_connected(player.id)
                    && client.is_connected()
                    && client.is_settled()
            };
            let are_admitted = self.truth.outlooks.iter().all(|outlook| outlook.joined);
            if are_admitted && self.sim.server().is_settled() && self.players.iter().all(is_settled)
            {
                return;
            }
        }
        check!("convergence", false, "there is still traffic after {PATIENCE} calm steps");
    }
}
