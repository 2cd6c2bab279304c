//! Helpers that the behaviour tests share.

#[cfg(doctest)]
mod manual;
pub mod network;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::{ServerEvent, Warning};

/// A simulation whose schema has the given types.
#[macro_export]
macro_rules! simulate {
    ($($object:ty),+) => {
        $crate::simulate!(seed 1; $($object),+)
    };
    (seed $seed:expr; $($object:ty),+) => {{
        let schema = replicate_runtime::Schema::builder()$(.register::<$object>())+;
        replicate_runtime::sim::Simulation::new(schema.build().unwrap(), $seed)
    }};
}

/// Steps in a second.
pub const SECOND: usize = 30;
/// The largest packet that carries nothing.
pub const KEEP_ALIVE_BYTES: usize = 6;

/// Delays acknowledgements by four ticks. Instant ones hide most faults.
pub fn delayed() -> Link {
    Link::default().latency_ms(50)
}

/// Delays, reorders, doubles and loses packets.
pub fn faulty() -> Link {
    delayed().jitter_ms(80).loss(0.2).duplicate(0.1)
}

/// Delivers nothing.
pub fn dead() -> Link {
    Link::default().loss(1.0)
}

/// Random bytes, which the seed decides.
pub fn noise(len: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Calls `edit` with each count from 1 to 90 and steps, and checks that a connection is sent only
/// keep-alives of up to `keep_alive_len` bytes.
#[track_caller]
pub fn assert_only_keep_alives(
    sim: &mut Simulation,
    to: ConnectionId,
    keep_alive_len: usize,
    mut edit: impl FnMut(&mut Simulation, u32),
) {
    let mut sizes = Vec::new();
    for count in 1..=90 {
        edit(sim, count);
        sim.step_with(|id, packet| sizes.extend((id == to).then_some(packet.len())));
    }
    assert!(
        sizes.len() <= 4 && sizes.iter().all(|&size| size <= keep_alive_len),
        "packets of {sizes:?} bytes"
    );
}

/// Shorthands that panic where a test has gone wrong.
pub trait Script {
    fn spawn<T: Replicated>(&mut self, value: T) -> Handle<T>;

    /// The server's value.
    fn edit<T: Replicated>(&mut self, object: Handle<T>) -> &mut T;

    /// A client's copy.
    fn copy<T: Replicated>(&self, connection: ConnectionId, object: Handle<T>) -> &T;

    fn steps(&mut self, count: usize);

    /// Settles.
    fn sync(&mut self);

    /// Drains the server's events, and returns the warnings among them.
    fn warnings(&mut self) -> Vec<Warning>;
}

impl Script for Simulation {
    #[track_caller]
    fn spawn<T: Replicated>(&mut self, value: T) -> Handle<T> {
        self.server_mut().spawn(value).unwrap()
    }

    #[track_caller]
    fn edit<T: Replicated>(&mut self, object: Handle<T>) -> &mut T {
        self.server_mut().get_mut(object).expect("the object is live")
    }

    #[track_caller]
    fn copy<T: Replicated>(&self, connection: ConnectionId, object: Handle<T>) -> &T {
        self.client(connection).get(object).expect("the client has a copy")
    }

    fn steps(&mut self, count: usize) {
        (0..count).for_each(|_| self.step());
    }

    #[track_caller]
    fn sync(&mut self) {
        self.settle().unwrap();
    }

    fn warnings(&mut self) -> Vec<Warning> {
        let warning = |event| match event {
            ServerEvent::Warning(warning) => Some(warning),
            _ => None,
        };
        self.server_mut().drain_events().filter_map(warning).collect()
    }
}
