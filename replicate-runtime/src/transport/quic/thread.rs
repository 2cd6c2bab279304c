//! The network thread.

use std::sync::Arc;
use std::task::Waker;
use std::thread::{Builder, JoinHandle, park_timeout};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime;
use tokio::runtime::Handle;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::timeout;

use crate::base::time::CLOSE_TIME;
use crate::transport::join::{Error, GOODBYE_WAIT};

const STOP_WAIT: Duration =
    CLOSE_TIME.saturating_add(GOODBYE_WAIT).saturating_add(Duration::from_millis(500));

/// The tasks for which the game has queued packets. Waking a task from another thread is costly, so
/// the network thread is woken once, and wakes these itself.
#[derive(Default)]
pub(super) struct Handover {
    tasks: Mutex<Vec<Waker>>,
    is_due: Notify,
}

impl Handover {
    /// The task is woken at the next [`NetworkThread::hand_over`].
    pub fn add(&self, task: Waker) {
        self.tasks.lock().push(task);
    }

    async fn run(&self) {
        loop {
            self.is_due.notified().await;
            self.tasks.lock().drain(..).for_each(Waker::wake);
        }
    }
}

/// A thread with its own async runtime. Dropping it waits a bounded time for its tasks, so that
/// goodbyes are sent before the process exits.
pub(super) struct NetworkThread {
    runtime: Handle,
    pub handover: Arc<Handover>,
    running: Option<Running>,
}

struct Running {
    thread: JoinHandle<()>,
    stop: oneshot::Sender<()>,
    /// Each task holds a clone, so the channel closes when the last task ends.
    busy: mpsc::Sender<()>,
}

impl NetworkThread {
    /// Whenever the thread runs out of work, it lets datagrams and timers gather for `rest`, so that
    /// one wake-up serves many. A handover ends the rest at once.
    pub fn start(rest: Duration) -> Result<Self, Error> {
        let ((stop, stopped), (busy, mut idle)) = (oneshot::channel(), mpsc::channel(1));
        let (started, handle) = crossbeam_channel::bounded(1);
        let (handover, mut builder) =
            (Arc::<Handover>::default(), runtime::Builder::new_current_thread());
        if !rest.is_zero() {
            builder.on_thread_park(move || park_timeout(rest));
        }
        let handed_over = handover.clone();
        // The runtime is made and dropped on the thread, since the caller may be in one of its own.
        let run = move || match builder.enable_all().build() {
            Err(error) => _ = started.send(Err(error)),
            Ok(runtime) => {
                _ = started.send(Ok(runtime.handle().clone()));
                runtime.spawn(async move { handed_over.run().await });
                runtime.block_on(async {
                    _ = stopped.await;
                    _ = timeout(STOP_WAIT, idle.recv()).await;
                });
                // A name look-up cannot be cancelled.
                runtime.shutdown_background();
            }
        };
        let failed = |error| Error::io("start the network thread", &error);
        let thread = Builder::new().name("replicate-quic".into()).spawn(run).map_err(failed)?;
        let runtime = handle.recv().unwrap_or_else(|error| Err(std::io::Error::other(error)));
        Ok(Self {
            runtime: runtime.map_err(failed)?,
            handover,
            running: Some(Running { thread, stop, busy }),
        })
    }

    /// Has the thread send the packets that the game has queued.
    pub fn hand_over(&self) {
        if !self.handover.tasks.lock().is_empty() {
            self.handover.is_due.notify_one();
            self.running.iter().for_each(|running| running.thread.thread().unpark());
        }
    }

    /// Runs `make` on the caller's thread, but ties its sockets and timers to the network thread.
    pub fn within<T>(&self, make: impl FnOnce() -> T) -> T {
        let _entered = self.runtime.enter();
        make()
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let busy = self.running.as_ref().map(|running| running.busy.clone());
        self.runtime.spawn(async move {
            task.await;
            drop(busy);
        });
    }
}

impl Drop for NetworkThread {
    fn drop(&mut self) {
        if let Some(Running { thread, stop, busy }) = self.running.take() {
            drop((stop, busy));
            _ = thread.join();
        }
    }
}
