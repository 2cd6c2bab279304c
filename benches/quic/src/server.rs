//! The process that serves, measures and reports.

use std::process::{self, Child, Command};
use std::time::{Duration, Instant};

use replicate_runtime::quic::{Identity, Listener, ListenerConfig, Stats};
use replicate_runtime::{DisconnectReason, Server, ServerEvent};

use crate::bare;
use crate::usage::{game_time, network_time, resident_mb};
use crate::world::{self, LastStep};
use crate::{HERTZ, Metronome, Outcome, PATIENCE};

const ROW_SECONDS: u64 = 5;
/// How many ticks are recorded for the bare loop.
const BARE_TICKS: u64 = 3 * HERTZ;
/// Memory is flat if it grows by no more than this share over the second half of the run.
const MAX_GROWTH: f64 = 0.05;

struct Run {
    server: Server,
    listener: Listener,
    clients: Child,
    start: Instant,
    metronome: Metronome,
    objects: u64,
    last_step: u64,
    /// The packets of the ticks since recording began.
    recorded: Option<Vec<bare::Tick>>,
}

impl Drop for Run {
    fn drop(&mut self) {
        _ = self.clients.kill();
        _ = self.clients.wait();
    }
}

impl Run {
    /// Returns the time that `receive` and `tick` took.
    fn frame(&mut self) -> Outcome<Duration> {
        self.metronome.wait();
        let Self {
            server,
            listener,
            start,
            objects,
            last_step,
            recorded,
            ..
        } = self;
        while let Some(request) = listener.poll_join() {
            listener.accept(server, request)?;
        }
        world::advance(
            server,
            *objects,
            (server.current_tick() + 1).min(*last_step),
        );
        let before = Instant::now();
        listener.receive(start.elapsed(), server);
        if let Some(recorded) = recorded {
            let (ids, mut tick) = (server.connections().collect::<Vec<_>>(), Vec::new());
            server.tick(start.elapsed(), |to, packet| {
                let client = ids.iter().position(|&id| id == to);
                tick.extend(client.map(|client| (client, packet.len())));
                listener.send(to, packet);
            });
            recorded.push(tick);
        } else {
            listener.tick(start.elapsed(), server);
        }
        let took = before.elapsed();
        for event in server.drain_events() {
            if let ServerEvent::Disconnected {
                connection, reason, ..
            } = event
                && reason != DisconnectReason::ClosedByClient
            {
                return Err(format!("connection {connection} ended: {reason}").into());
            }
        }
        Ok(took)
    }

    fn frames_until(&mut self, what: &str, mut is_done: impl FnMut(&mut Self) -> bool) -> Outcome {
        let start = Instant::now();
        while !is_done(self) {
            if start.elapsed() > PATIENCE {
                return Err(format!("gave up waiting for {what}").into());
            }
            self.frame()?;
        }
        Ok(())
    }

    fn connected(&self) -> usize {
        self.server
            .connections()
            .filter(|&id| self.server.is_connected(id))
            .count()
    }

    fn total(&self, count: impl Fn(Stats) -> u64) -> u64 {
        self.server
            .connections()
            .filter_map(|id| self.listener.stats(id))
            .map(count)
            .sum()
    }

    /// Runs and prints one row of the table, and returns each process's memory.
    fn row(&mut self, second: u64, clients: usize) -> Outcome<[f64; 2]> {
        let (start, sent) = (Instant::now(), self.total(|stats| stats.bytes_sent));
        let before = [game_time()?, network_time()?];
        let ticks = (0..ROW_SECONDS * HERTZ).map(|_| self.frame());
        let mut ticks = ticks.collect::<Outcome<Vec<_>>>()?;
        let [game, network] = [game_time()? - before[0], network_time()? - before[1]]
            .map(|time| time.as_secs_f64() * 1e3 / ticks.len() as f64);
        if self.connected() < clients {
            return Err("a client has left".into());
        }
        ticks.sort();
        let [median, p99, max] = [50, 99, 100]
            .map(|percent| ticks[(ticks.len() - 1) * percent / 100].as_secs_f64() * 1e3);
        let seconds = start.elapsed().as_secs_f64();
        let hertz = ticks.len() as f64 / seconds;
        let rate = (self.total(|stats| stats.bytes_sent) - sent) as f64 / seconds / 1e6;
        let ids = self.server.connections();
        let limited = ids.filter_map(|id| self.server.transport_limit(id)).count();
        let lost = self.total(|stats| stats.packets_lost + stats.packets_dropped);
        let [ours, theirs] = [resident_mb(process::id())?, resident_mb(self.clients.id())?];
        println!(
            "| {second} | {hertz:.1} | {median:.2} | {p99:.2} | {max:.2} | {game:.2} \
             | {network:.2} | {rate:.1} | {limited} | {lost} | {ours:.1} | {theirs:.1} |"
        );
        Ok([ours, theirs])
    }
}

pub fn run(clients: usize, objects: u64, seconds: u64) -> Outcome {
    let identity = Identity::self_signed()?;
    let config = ListenerConfig::default().max_connections(clients);
    let listener = Listener::with_config("127.0.0.1:0", &identity, config)?;
    let child = Command::new(std::env::current_exe()?)
        .args(["--join", &listener.local_addr().to_string()])
        .args([
            identity.fingerprint().to_string(),
            clients.to_string(),
            objects.to_string(),
        ])
        .spawn()?;
    let (server, start) = (Server::new(world::schema()), Instant::now());
    let metronome = Metronome(start);
    let mut run = Run {
        server,
        listener,
        clients: child,
        start,
        metronome,
        objects,
        last_step: u64::MAX,
        recorded: None,
    };
    run.frames_until("the clients to join", |run| run.connected() == clients)?;
    println!(
        "{clients} clients joined in {:.2} s\n",
        start.elapsed().as_secs_f64()
    );

    let rows = seconds.div_ceil(ROW_SECONDS);
    // One tick after the recording, so that no client leaves before.
    run.last_step = run.server.current_tick() + rows * ROW_SECONDS * HERTZ + BARE_TICKS + 1;
    run.server.spawn(LastStep(run.last_step))?;
    println!(
        "| second | Hz | tick median ms | p99 ms | max ms | game thread ms | network thread ms \
         | sent MB/s | limited clients | packets lost so far | server MB | clients MB |\n{}|",
        "|--:".repeat(12)
    );
    let memory = (1..=rows).map(|row| run.row(row * ROW_SECONDS, clients));
    let memory = memory.collect::<Outcome<Vec<_>>>()?;
    println!();
    run.recorded = Some(Vec::new());
    (0..BARE_TICKS).try_for_each(|_| run.frame().map(drop))?;
    let recorded = run.recorded.take().unwrap_or_default();

    run.frames_until("the last views", |run| {
        !matches!(run.clients.try_wait(), Ok(None))
    })?;
    if !run.clients.wait()?.success() {
        return Err("the clients failed".into());
    }
    println!(
        "a bare loop encrypts and sends a tick's {} datagrams in {:.2} ms",
        recorded.iter().map(Vec::len).sum::<usize>() / recorded.len(),
        bare::time(clients, &recorded)?.as_secs_f64() * 1e3
    );
    let (middle, end) = (memory[(memory.len() - 1) / 2], memory[memory.len() - 1]);
    let growth = [0, 1].map(|side| end[side] / middle[side] - 1.0);
    let [ours, theirs] = growth.map(|share| share * 100.0);
    println!("memory over the second half: server {ours:+.1}%, clients {theirs:+.1}%");
    match growth.iter().all(|&share| share <= MAX_GROWTH) {
        true => Ok(()),
        false => Err("memory is not flat".into()),
    }
}
