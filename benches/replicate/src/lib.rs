//! A server and its clients on simulated links, for the programs that measure this library alone.

use std::hint::black_box;
use std::time::{Duration, Instant};

use replicate_runtime::PacketError;
use replicate_runtime::prelude::*;
use workload::{Conditions, Link, Wire};

/// The most ticks that [`Session::settle`] waits.
const PATIENCE: usize = 10_000;

/// What one tick cost.
pub struct TickCost {
    /// The calling thread's processor time, which other programs disturb less than elapsed time.
    pub server: Duration,
    /// For a server that has more than one thread.
    pub server_elapsed: Duration,
    /// The processor time of all clients together.
    pub clients: Duration,
    /// From the server, by client.
    pub bytes: Vec<usize>,
}

/// A server and its admitted clients. Both sides drain their events in every tick.
pub struct Session {
    pub server: Server,
    pub clients: Vec<Client>,
    /// By client, and so in ascending order.
    pub connections: Vec<ConnectionId>,
    /// How many calls each client has received.
    pub calls_received: Vec<usize>,
    /// How many responses all clients have received.
    pub responses_received: usize,
    /// Whether clients call `begin_frame` in each tick.
    pub draws: bool,
    /// While this is set, each side's work runs inside a function that a profiler can pick by
    /// name: `measured_server` or `measured_clients`.
    pub is_measured: bool,
    /// By client: from the server, and to it.
    links: Vec<[Link; 2]>,
    downstream: Vec<Wire>,
    upstream: Vec<Wire>,
    now: Duration,
    tick_length: Duration,
}

impl Session {
    /// Connects one client for each of `links`.
    pub fn new(
        schema: Schema,
        config: ServerConfig,
        tick_length: Duration,
        links: impl IntoIterator<Item = Conditions>,
    ) -> Self {
        let pair = |(client, conditions)| Link::pair(conditions, None, 1, client);
        let links: Vec<_> = links.into_iter().enumerate().map(pair).collect();
        let mut server = Server::with_config(schema.clone(), config).unwrap();
        let connections: Vec<_> = links.iter().map(|_| server.connect().unwrap()).collect();
        for &connection in &connections {
            server.admit(connection).unwrap();
        }
        Self {
            server,
            clients: links.iter().map(|_| Client::new(schema.clone())).collect(),
            connections,
            calls_received: vec![0; links.len()],
            responses_received: 0,
            draws: false,
            is_measured: false,
            downstream: links.iter().map(|_| Wire::default()).collect(),
            upstream: links.iter().map(|_| Wire::default()).collect(),
            links,
            now: Duration::ZERO,
            tick_length,
        }
    }

    /// The time of the tick that [`step`](Self::step) runs next.
    pub fn next_time(&self) -> Duration {
        self.now + self.tick_length
    }

    /// Runs one tick. Each side runs its part of the game after it receives and before it sends.
    pub fn step(
        &mut self,
        mut on_server: impl FnMut(&mut Server),
        mut on_client: impl FnMut(usize, &mut Client),
    ) -> TickCost {
        self.now += self.tick_length;
        let now = self.now;

        for ([_, link], wire) in self.links.iter_mut().zip(&mut self.upstream) {
            link.deliver(now, wire);
        }
        let (start, wall_start) = (thread_time(), Instant::now());
        match self.is_measured {
            true => measured_server(&mut || self.run_server(&mut on_server)),
            false => self.run_server(&mut on_server),
        }
        let (server_elapsed, server) = (wall_start.elapsed(), thread_time() - start);
        let bytes = self.downstream.iter().map(Wire::bytes).collect();

        for ([link, _], wire) in self.links.iter_mut().zip(&mut self.downstream) {
            link.send(now, wire);
            link.deliver(now, wire);
        }
        let start = thread_time();
        match self.is_measured {
            true => measured_clients(&mut || self.run_clients(&mut on_client)),
            false => self.run_clients(&mut on_client),
        }
        let clients = thread_time() - start;
        for ([_, link], wire) in self.links.iter_mut().zip(&mut self.upstream) {
            link.send(now, wire);
        }

        TickCost {
            server,
            server_elapsed,
            clients,
            bytes,
        }
    }

    /// Runs a tick in which the game does nothing.
    pub fn idle(&mut self) -> TickCost {
        self.step(|_| {}, |_, _| {})
    }

    /// Runs idle ticks until neither side has anything left to send, and returns their costs.
    pub fn settle(&mut self) -> Vec<TickCost> {
        let mut costs = vec![self.idle()];
        while !(self.server.is_settled() && self.clients.iter().all(Client::is_settled)) {
            assert!(costs.len() < PATIENCE, "there is still traffic");
            costs.push(self.idle());
        }
        for client in &self.clients {
            assert!(client.is_connected(), "{:?}", client.disconnect_reason());
        }
        costs
    }

    fn run_server(&mut self, game: &mut dyn FnMut(&mut Server)) {
        for (&connection, wire) in self.connections.iter().zip(&mut self.upstream) {
            for (_, packet) in wire.iter() {
                expect_routine(self.server.receive(self.now, connection, packet));
            }
            wire.clear();
        }
        game(&mut self.server);
        self.server.tick(self.now, |connection, packet| {
            let client = self.connections.binary_search(&connection).unwrap();
            self.downstream[client].push(0, packet);
        });
        self.server.drain_events().for_each(drop);
    }

    fn run_clients(&mut self, game: &mut dyn FnMut(usize, &mut Client)) {
        for (index, client) in self.clients.iter_mut().enumerate() {
            for (_, packet) in self.downstream[index].iter() {
                expect_routine(client.receive(self.now, packet));
            }
            self.downstream[index].clear();
            for event in client.drain_events() {
                match event {
                    ClientEvent::Call { .. } => self.calls_received[index] += 1,
                    ClientEvent::Response { .. } => self.responses_received += 1,
                    _ => {}
                }
            }
            if self.draws {
                client.begin_frame(self.now);
            }
            game(index, client);
            client.send(self.now, |packet| self.upstream[index].push(0, packet));
        }
    }
}

/// Panics at any error but those that late and repeated packets cause.
pub fn expect_routine(received: Result<(), PacketError>) {
    if let Err(error) = received {
        assert!(error.is_routine(), "{error}");
    }
}

// The names given to `black_box` keep the compiler from merging these two, and from making tail calls.

#[inline(never)]
fn measured_server(work: &mut dyn FnMut()) {
    work();
    black_box("server");
}

#[inline(never)]
fn measured_clients(work: &mut dyn FnMut()) {
    work();
    black_box("clients");
}

/// The processor time that this thread has used.
fn thread_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live `timespec`.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0, "this system has no clock for a thread");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
