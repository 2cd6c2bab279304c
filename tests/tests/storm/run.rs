//! One game: moves and faults, then convergence, silence and the end of every object.

use std::hash::{DefaultHasher, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};

use replicate_runtime::prelude::*;
use replicate_runtime::sim::Simulation;
use replicate_runtime::{KeyedLists, NodeId, Strategy};

use crate::checks::{Observer, PacketLog, Requests, Steps};
use crate::coverage::{Coverage, Outcome};
use crate::game::calls::SentCall;
use crate::generator::Generator;
use crate::model::Model;
use crate::moves::{self, Faults};
use crate::settings::{Decoys, Settings, Writes};

/// The most steps in which a game without faults must settle.
const MAX_STEPS_TO_SETTLE: u32 = 1500;
/// The most that a seed may hold at once, apart from the model. Reports and predictions take up to
/// four times as much, since both ends keep two seconds of them.
const MAX_HEAP: i64 = 8 << 20;

/// One client. A reconnect renews its observer, and unless it resumes its `Peer` in the model.
pub struct Player {
    pub id: ConnectionId,
    pub faults: Faults,
    pub observer: Observer,
    pub packet_log: PacketLog,
}

/// A game in progress. `moves` and `checks` add its methods.
pub struct Storm<'a> {
    pub sim: Simulation,
    /// The `KeyedLists` node.
    pub lists: NodeId,
    pub model: Model,
    pub players: Vec<Player>,
    /// Every call and message so far. A call goes by its index here.
    pub calls: Vec<SentCall>,
    pub requests: Requests,
    pub writes: Writes,
    pub steps: Steps,
    pub random: Generator,
    pub coverage: &'a mut Coverage,
    pub is_traced: bool,

    /// A digest of all that the server has sent.
    pub traffic: DefaultHasher,
    pub heap: i64,
}

/// Returns a digest of the server's packets, or what went wrong.
pub fn run(
    schema: &Schema,
    settings: Settings,
    is_traced: bool,
    coverage: &mut Coverage,
) -> Result<u64, String> {
    let mut storm = Storm::new(schema, settings, is_traced, coverage);
    let first_tick = storm.model.tick;
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        storm.play();
        storm.stop_and_converge();
        storm.check_silence();
        storm.despawn_all();
    }));
    let tick = storm.model.tick;
    storm.coverage.note_if(first_tick >> 16 == 0 && tick >> 16 == 1, Outcome::TickWrapped16);
    storm.coverage.note_if(tick >> 32 == 1, Outcome::TickWrapped32);
    outcome.map(|()| storm.traffic.finish()).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        format!("in tick {tick}: {text}")
    })
}

impl<'a> Storm<'a> {
    fn new(
        schema: &Schema,
        settings: Settings,
        is_traced: bool,
        coverage: &'a mut Coverage,
    ) -> Self {
        let (mut rng, writes) = (fastrand::Rng::with_seed(settings.seed), Writes::default());
        let mut sim = Simulation::with_server(settings.server(schema, &writes), rng.u64(..));
        if settings.near_wraps {
            sim.start_near_wraps();
        }
        coverage.note_if(settings.strategy == Strategy::Scan, Outcome::ScannedWorld);
        Self {
            lists: sim.server_mut().add_node(KeyedLists::new()).unwrap(),
            model: Model::new(settings, sim.server().current_tick()),
            sim,
            players: Vec::new(),
            calls: Vec::new(),
            requests: Requests::default(),
            writes,
            steps: Steps::new(settings.predicts),
            random: Generator::new(rng.u64(..), settings.large_chance),
            coverage,
            is_traced,

            traffic: DefaultHasher::new(),
            heap: 0,
        }
    }

    pub fn trace(&self, what: std::fmt::Arguments<'_>) {
        if self.is_traced {
            println!("{:>6} {what}", self.model.tick);
        }
    }

    /// Runs `work`, and checks the heap after it. Returns by how much that has grown.
    pub fn with_heap_check(&mut self, work: impl FnOnce(&mut Self)) -> i64 {
        // The counter's stack must be unwound even if a check fails.
        let mut outcome = Ok(());
        let guarded = || outcome = catch_unwind(AssertUnwindSafe(|| work(self)));
        let grown = allocation_counter::measure(guarded).bytes_current;
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.heap += grown;
        let heap = self.heap - self.model.heap() as i64;
        self.coverage.peak_heap = self.coverage.peak_heap.max(heap);
        let limit = MAX_HEAP * if self.model.settings.predicts { 4 } else { 1 };
        assert!(self.is_traced || heap < limit, "memory: {heap} bytes are in use");
        grown
    }

    fn play(&mut self) {
        self.trace(format_args!("{:?}", self.model.settings));
        let choices = moves::choices(&self.model.settings, &mut self.random);
        let most_moves = self.random.any(&[2, 4, 8]);
        self.with_heap_check(Self::populate);
        let Settings { steps, has_break, decoys, .. } = self.model.settings;
        for step in 0..steps {
            if has_break && step == steps / 2 {
                self.stop_and_converge();
                self.steps.is_on = self.model.settings.predicts;
                (0..self.players.len()).for_each(|player| self.change_faults(player));
            }
            self.with_heap_check(|storm| {
                for _ in 0..storm.random.rng.u32(..=most_moves) {
                    let next = storm.random.any(&choices);
                    storm.make(next);
                }
                storm.reconnect_ended(0.1);
                storm.drift();
                storm.drift_viewers();
                storm.step_with_decoys(decoys == Decoys::On);
            });
        }
    }

    /// Stops the faults, steps until all has settled, and checks that each client has caught up.
    fn stop_and_converge(&mut self) {
        self.trace(format_args!("the faults stop"));
        self.with_heap_check(Self::stop_faults);
        // The last doubled packets are still on their way.
        let longest_delay = if self.model.settings.has_long_delays { 55 } else { 13 };
        (0..longest_delay).for_each(|_| _ = self.with_heap_check(Self::step));
        self.finish_predicting();
        self.settle();
        self.check_convergence();
        // The first round sends the held writes. The second has lone writes in an idle world.
        for writes in [0, 4] {
            self.with_heap_check(|storm| storm.write_to_subobjects(writes));
            self.with_heap_check(Self::step);
            self.with_heap_check(Self::flush_all);
            self.settle();
            self.check_convergence();
        }
    }

    /// Reconnects the clients that have lost their connections, as they are found.
    pub fn settle(&mut self) {
        for _ in 0..MAX_STEPS_TO_SETTLE {
            self.with_heap_check(|storm| {
                storm.reconnect_ended(1.0);
                storm.step();
            });
            let is_settled = |player: &Player| {
                let client = self.sim.client(player.id);
                self.sim.server().is_connected(player.id)
                    && client.is_connected()
                    && client.is_settled()
                    && player.observer.levels.values().all(|&is_loaded| is_loaded)
            };
            let are_admitted = self.model.peers.iter().all(|peer| peer.joined);
            let is_quiet = self.sim.server().is_settled() && self.requests.have_ended();
            if are_admitted && is_quiet && self.players.iter().all(is_settled) {
                return;
            }
        }
        panic!("convergence: still traffic after {MAX_STEPS_TO_SETTLE} steps without faults");
    }
}
