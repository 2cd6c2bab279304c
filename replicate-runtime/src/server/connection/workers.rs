//! Threads that build packets beside the game's own.
//!
//! They outlive a tick, so they cannot borrow from the server. For the length of the phase it moves
//! what they read onto a stage that they share, and its connections into batches that any of them
//! may take. Both are back before the game is handed any packet.

use std::mem::swap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::thread;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::{Mutex, RwLock};

use super::packing::pack_each;
use super::{Connection, Scratch, Shared};
use crate::base::error::Error;
use crate::base::id::ConnectionId;
use crate::schema::Schema;
use crate::server::Server;
use crate::server::config::ServerConfig;
use crate::server::fan_out::FanOut;
use crate::server::interest::Relevancy;
use crate::server::send::{Tally, TickBaselines};
use crate::server::world::World;

/// Enough that no thread waits long for the last, however uneven the connections are.
const BATCHES_PER_THREAD: usize = 8;

/// What packing reads. Between ticks it holds empty stand-ins.
struct Stage {
    world: World,
    relevancy: Relevancy,
    fan_out: FanOut,
    config: ServerConfig,
    now: Duration,
    tick_baselines: Option<TickBaselines>,
    profiling: bool,
}

/// Neighbouring slots of the connection table, and their packets.
#[derive(Default)]
struct Batch {
    first: usize,
    slots: Vec<Option<Connection>>,
    bytes: Vec<u8>,
    packets: Vec<(ConnectionId, usize)>,
    /// A panic must end the tick that waits for the batch. The lock only makes it `Sync`.
    panic: Option<Mutex<Box<dyn Send + std::any::Any>>>,
}

impl Batch {
    fn pack(&mut self, stage: &RwLock<Stage>, scratch: &mut Scratch) {
        let Stage { world, relevancy, fan_out, config, now, tick_baselines, profiling } =
            &*stage.read();
        if scratch.tally.is_some() != *profiling {
            scratch.tally = profiling.then(Tally::default);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            if let Some(tick_baselines) = *tick_baselines {
                scratch.workspace.prepare(world, tick_baselines, &fan_out.common);
            }
            let shared = Shared { world, relevancy, subscriptions: &fan_out.subscriptions, config };
            self.bytes.clear();
            self.packets.clear();
            pack_each(&mut self.slots, *now, shared, scratch, &mut |id, packet| {
                self.bytes.extend_from_slice(packet);
                self.packets.push((id, packet.len()));
            });
        }));
        self.panic = outcome.err().map(Mutex::new);
    }
}

struct Worker {
    thread: JoinHandle<()>,
    scratch: Arc<Mutex<Scratch>>,
}

pub(crate) struct WorkerPool {
    stage: Arc<RwLock<Stage>>,
    /// The workers end when it is dropped.
    to_do: Option<Sender<Batch>>,
    waiting: Receiver<Batch>,
    done: Receiver<Batch>,
    batches: Vec<Batch>,
    workers: Vec<Worker>,
}

impl WorkerPool {
    /// Starts the threads that `config` asks for, if it asks for any.
    pub fn hire(schema: &Schema, config: ServerConfig) -> Result<Option<Box<Self>>, Error> {
        if config.threads == 1 {
            return Ok(None);
        }
        let stage = Arc::new(RwLock::new(Stage {
            world: World::new(schema.clone()),
            relevancy: Relevancy::new(config.relevancy),
            fan_out: FanOut::new(schema, false),
            config,
            now: Duration::ZERO,
            tick_baselines: None,
            profiling: false,
        }));
        let count = config.threads * BATCHES_PER_THREAD;
        let ((to_do, waiting), (finished, done)) = (bounded(count), bounded(count));
        let batches = std::iter::repeat_with(Batch::default).take(count).collect();
        let mut workers =
            Self { stage, to_do: Some(to_do), waiting, done, batches, workers: Vec::new() };
        for _ in 1..config.threads {
            let worker = workers.start_worker(finished.clone())?;
            workers.workers.push(worker);
        }
        Ok(Some(Box::new(workers)))
    }

    fn start_worker(&self, finished: Sender<Batch>) -> Result<Worker, Error> {
        let scratch = Arc::<Mutex<Scratch>>::default();
        let (stage, waiting, own) = (self.stage.clone(), self.waiting.clone(), scratch.clone());
        let work = move || {
            for mut batch in waiting {
                batch.pack(&stage, &mut own.lock());
                finished.send(batch).expect("the worker pool outlives its workers");
            }
        };
        let thread = thread::Builder::new().name("replicate-pack".into()).spawn(work);
        Ok(Worker { thread: thread.map_err(|error| Error::NoThread(error.kind()))?, scratch })
    }

    /// Packs `slots` into the batches, and returns those in order. The stage must be set.
    fn pack(&mut self, slots: &mut [Option<Connection>], scratch: &mut Scratch) -> &mut [Batch] {
        let size = slots.len().div_ceil(self.batches.len());
        let count = slots.len().div_ceil(size);
        for (index, chunk) in slots.chunks_mut(size).enumerate() {
            let mut batch =
                Batch { first: index * size, ..std::mem::take(&mut self.batches[index]) };
            batch.slots.extend(chunk.iter_mut().map(Option::take));
            let to_do = self.to_do.as_ref().expect("the worker pool has not been dropped");
            to_do.send(batch).expect("the worker pool has a receiver of its own");
        }
        for _ in 0..count {
            let mut batch = match self.waiting.try_recv() {
                Ok(mut batch) => {
                    batch.pack(&self.stage, scratch);
                    batch
                }
                Err(_) => self.done.recv().expect("workers outlast their panics"),
            };
            for (slot, connection) in slots[batch.first..].iter_mut().zip(batch.slots.drain(..)) {
                *slot = connection;
            }
            let index = batch.first / size;
            self.batches[index] = batch;
        }
        if let Some(tally) = &mut scratch.tally {
            for worker in &self.workers {
                worker.scratch.lock().tally.iter_mut().for_each(|other| tally.absorb(other));
            }
        }
        &mut self.batches[..count]
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.to_do = None;
        for worker in self.workers.drain(..) {
            // Its panics have been passed on already.
            _ = worker.thread.join();
        }
    }
}

impl Server {
    /// Sends every connection's packets, unless there is no worker pool or no work to share.
    pub(crate) fn pack_with_workers(
        &mut self,
        now: Duration,
        tick_baselines: Option<TickBaselines>,
        send: &mut dyn FnMut(ConnectionId, &[u8]),
    ) -> bool {
        let Self {
            workers: Some(workers), world, relevancy, fan_out, connections, scratch, ..
        } = self
        else {
            return false;
        };
        if connections.iter().filter(|each| !each.views.is_at_rest()).nth(1).is_none() {
            return false;
        }
        let (stage, profiling) = (workers.stage.clone(), scratch.tally.is_some());
        let mut change_scene = || {
            let stage = &mut *stage.write();
            swap(&mut stage.world, world);
            swap(&mut stage.relevancy, relevancy);
            swap(&mut stage.fan_out, fan_out);
            (stage.now, stage.tick_baselines, stage.profiling) = (now, tick_baselines, profiling);
        };
        change_scene();
        let batches = workers.pack(connections.slots_mut(), scratch);
        change_scene();

        for batch in batches {
            if let Some(panic) = batch.panic.take() {
                resume_unwind(panic.into_inner());
            }
            let mut bytes = &batch.bytes[..];
            for &(id, len) in &batch.packets {
                send(id, bytes.split_off(..len).expect("a batch has all its packets"));
            }
        }
        true
    }
}
