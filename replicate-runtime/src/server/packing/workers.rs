//! Threads that build packets beside the game's own.
//!
//! The threads outlive a tick, so they cannot borrow from the server. For the length of the phase,
//! the parts that they read are swapped into a [`Shared`], and the connections are moved into jobs
//! that any thread may take. Everything is back in place before the game is handed a packet.
//!
//! Sharing the work can cost more than it saves, so [`Trials`] decides whether a tick is shared.

use std::mem::swap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::{Mutex, RwLock};

use super::{Sources, pack_each};
use crate::base::error::Error;
use crate::base::id::ConnectionId;
use crate::schema::Schema;
use crate::server::config::ServerConfig;
use crate::server::connection::{Connection, SendBuffers, SendContext};
use crate::server::interest::Relevancy;
use crate::server::send::Tally;
use crate::server::tracking::Subscriptions;
use crate::server::world::World;

/// Enough jobs that the threads finish at about the same time, however uneven the connections are.
const JOBS_PER_THREAD: usize = 8;

/// How many ticks each way is timed for. Their median leaves out the first one's cold caches.
const TRIAL_TICKS: usize = 3;
/// The ticks from one trial to the next, if it was a draw. They grow with the winner's lead, up to
/// a limit, so that trying the slower way costs under a tenth of the time.
const TRIAL_INTERVAL: f64 = 32.0;
const MAX_LEAD: f64 = 8.0;

/// Times a few ticks with the workers and a few without, and keeps to the faster way until the next
/// trial. No estimate would do: the answer depends on the processor, and on what else runs on it.
#[derive(Default)]
struct Trials {
    /// Ticks since the last trial began.
    age: usize,
    shared: [Duration; TRIAL_TICKS],
    alone: [Duration; TRIAL_TICKS],
}

impl Trials {
    fn should_share(&self) -> bool {
        match self.age / TRIAL_TICKS {
            0 => true,
            1 => false,
            _ => self.speed_up() > 1.0,
        }
    }

    fn note_tick(&mut self, took: Duration) {
        if let Some(time) = self.shared.iter_mut().chain(&mut self.alone).nth(self.age) {
            *time = took;
        }
        let lead = self.speed_up().max(1.0 / self.speed_up()).min(MAX_LEAD);
        self.age = (self.age + 1) % (TRIAL_INTERVAL * lead) as usize;
    }

    fn speed_up(&self) -> f64 {
        let [shared, alone] = [self.shared, self.alone].map(|mut times| {
            times.sort();
            times[TRIAL_TICKS / 2].max(Duration::from_nanos(1))
        });
        alone.div_duration_f64(shared)
    }
}

/// What packing reads. Between ticks it holds empty placeholders.
struct Shared {
    world: World,
    relevancy: Relevancy,
    subscriptions: Subscriptions,
    config: ServerConfig,
    now: Duration,
    profiling: bool,
}

/// Neighbouring slots of the connection table, and their packets.
#[derive(Default)]
struct Job {
    first: usize,
    slots: Vec<Option<Connection>>,
    bytes: Vec<u8>,
    packets: Vec<(ConnectionId, usize)>,
    /// A panic in the job, which the game's thread resumes. The lock only makes it `Sync`.
    panic: Option<Mutex<Box<dyn Send + std::any::Any>>>,
}

impl Job {
    fn pack(&mut self, shared: &RwLock<Shared>, buffers: &mut SendBuffers) {
        let Shared { world, relevancy, subscriptions, config, now, profiling } = &*shared.read();
        if buffers.tally.is_some() != *profiling {
            buffers.tally = profiling.then(Tally::default);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let context = SendContext { world, relevancy, subscriptions, config };
            self.bytes.clear();
            self.packets.clear();
            pack_each(&mut self.slots, *now, context, buffers, &mut |id, packet| {
                self.bytes.extend_from_slice(packet);
                self.packets.push((id, packet.len()));
            });
        }));
        self.panic = outcome.err().map(Mutex::new);
    }
}

pub(super) struct WorkerPool {
    shared: Arc<RwLock<Shared>>,
    /// The workers end when it is dropped.
    to_do: Option<Sender<Job>>,
    waiting: Receiver<Job>,
    done: Receiver<Job>,
    jobs: Vec<Job>,
    workers: Vec<(JoinHandle<()>, Arc<Mutex<SendBuffers>>)>,
    trials: Trials,
}

impl WorkerPool {
    /// Starts one thread fewer than `config` asks for, since the game's thread works too.
    pub fn start(schema: &Schema, config: ServerConfig) -> Result<Self, Error> {
        let shared = Arc::new(RwLock::new(Shared {
            world: World::new(schema.clone()),
            relevancy: Relevancy::new(config.relevancy),
            subscriptions: Subscriptions::default(),
            config,
            now: Duration::ZERO,
            profiling: false,
        }));
        let count = config.threads * JOBS_PER_THREAD;
        let ((to_do, waiting), (finished, done)) = (bounded(count), bounded(count));
        let jobs = std::iter::repeat_with(Job::default).take(count).collect();
        let (workers, trials) = (Vec::new(), Trials::default());
        let mut pool = Self { shared, to_do: Some(to_do), waiting, done, jobs, workers, trials };
        for _ in 1..config.threads {
            let buffers = Arc::<Mutex<SendBuffers>>::default();
            let (shared, own) = (pool.shared.clone(), buffers.clone());
            let (waiting, finished) = (pool.waiting.clone(), finished.clone());
            let thread = Builder::new().name("replicate-pack".into()).spawn(move || {
                for mut job in waiting {
                    job.pack(&shared, &mut own.lock());
                    finished.send(job).expect("the worker pool outlives its workers");
                }
            });
            pool.workers.push((thread.map_err(|error| Error::NoThread(error.kind()))?, buffers));
        }
        Ok(pool)
    }

    /// Passes this tick's packets of the connections in `slots` to `send`.
    pub fn pack(
        &mut self,
        now: Duration,
        sources: Sources<'_>,
        slots: &mut [Option<Connection>],
        buffers: &mut SendBuffers,
        send: &mut dyn FnMut(ConnectionId, &[u8]),
    ) {
        let start = Instant::now();
        // A debug build always shares, so that tests cover the workers whatever the timing.
        if self.trials.should_share() || cfg!(debug_assertions) {
            self.share(now, sources, slots, buffers, send);
        } else {
            pack_each(slots, now, sources.context(), buffers, send);
        }
        self.trials.note_tick(start.elapsed());
    }

    fn share(
        &mut self,
        now: Duration,
        Sources { world, relevancy, subscriptions, .. }: Sources<'_>,
        slots: &mut [Option<Connection>],
        buffers: &mut SendBuffers,
        send: &mut dyn FnMut(ConnectionId, &[u8]),
    ) {
        let (shared, profiling) = (self.shared.clone(), buffers.tally.is_some());
        let mut swap_parts = || {
            let shared = &mut *shared.write();
            swap(&mut shared.world, world);
            swap(&mut shared.relevancy, relevancy);
            swap(&mut shared.subscriptions, subscriptions);
            (shared.now, shared.profiling) = (now, profiling);
        };
        swap_parts();
        let jobs = self.run_jobs(slots, buffers);
        swap_parts();

        for job in jobs {
            if let Some(panic) = job.panic.take() {
                resume_unwind(panic.into_inner());
            }
            let mut bytes = &job.bytes[..];
            for &(id, len) in &job.packets {
                send(id, bytes.split_off(..len).expect("a job has all its packets"));
            }
        }
    }

    /// Splits `slots` into jobs, works on them beside the workers, and returns the jobs in order.
    fn run_jobs(
        &mut self,
        slots: &mut [Option<Connection>],
        buffers: &mut SendBuffers,
    ) -> &mut [Job] {
        let size = slots.len().div_ceil(self.jobs.len());
        let count = slots.len().div_ceil(size);
        for (index, chunk) in slots.chunks_mut(size).enumerate() {
            let mut job = Job { first: index * size, ..std::mem::take(&mut self.jobs[index]) };
            job.slots.extend(chunk.iter_mut().map(Option::take));
            let to_do = self.to_do.as_ref().expect("the worker pool has not been dropped");
            to_do.send(job).expect("the worker pool has a receiver of its own");
        }
        for _ in 0..count {
            let own = self.waiting.try_recv().map(|mut job| {
                job.pack(&self.shared, buffers);
                job
            });
            let mut job = own.or_else(|_| self.done.recv()).expect("workers outlast their panics");
            for (slot, connection) in slots[job.first..].iter_mut().zip(job.slots.drain(..)) {
                *slot = connection;
            }
            let index = job.first / size;
            self.jobs[index] = job;
        }
        if let Some(tally) = &mut buffers.tally {
            for (_, buffers) in &self.workers {
                buffers.lock().tally.iter_mut().for_each(|other| tally.absorb(other));
            }
        }
        &mut self.jobs[..count]
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.to_do = None;
        for (thread, _) in self.workers.drain(..) {
            // Its panics have been passed on already.
            _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean time of a tick, if it takes these times with the workers and without.
    fn mean_micros(trials: &mut Trials, shared: u64, alone: u64) -> u64 {
        let tick = |_| {
            let micros = if trials.should_share() { shared } else { alone };
            trials.note_tick(Duration::from_micros(micros));
            micros
        };
        (0..10_000).map(tick).sum::<u64>() / 10_000
    }

    #[test]
    fn ticks_take_little_longer_than_the_faster_way_as_the_work_changes() {
        let mut trials = Trials::default();
        for (shared, alone) in [(800, 200), (600, 1000), (1010, 1000), (5000, 9000), (0, 0)] {
            assert!(mean_micros(&mut trials, shared, alone) <= shared.min(alone) * 11 / 10);
        }
    }
}
