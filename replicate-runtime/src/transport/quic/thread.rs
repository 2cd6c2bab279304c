//! The network thread.

use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use tokio::runtime;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::session::GOODBYE_WAIT;
use crate::base::time::CLOSE_TIME;
use crate::transport::join::Error;

const STOP_WAIT: Duration =
    CLOSE_TIME.saturating_add(GOODBYE_WAIT).saturating_add(Duration::from_millis(500));

/// A thread with its own async runtime. Dropping it waits a bounded time for its tasks, so that
/// goodbyes are sent before the process exits.
pub(super) struct NetworkThread {
    runtime: Handle,
    running: Option<Running>,
}

struct Running {
    thread: JoinHandle<()>,
    stop: oneshot::Sender<()>,
    /// Each task holds a clone, so the channel closes when the last task ends.
    busy: mpsc::Sender<()>,
}

impl NetworkThread {
    /// The runtime is made and dropped on the thread, since the caller may be in one of its own.
    pub fn start() -> Result<Self, Error> {
        let ((stop, stopped), (busy, mut idle)) = (oneshot::channel(), mpsc::channel(1));
        let (started, handle) = crossbeam_channel::bounded(1);
        let run = move || match runtime::Builder::new_current_thread().enable_all().build() {
            Err(error) => _ = started.send(Err(error)),
            Ok(runtime) => {
                _ = started.send(Ok(runtime.handle().clone()));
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
            running: Some(Running { thread, stop, busy }),
        })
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
