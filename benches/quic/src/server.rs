//! The process that serves, measures and reports.

use std::process::{self, Child, Command};
use std::time::{Duration, Instant};

use replicate_runtime::quic::{Identity, Listener, ListenerConfig, Stats};
use replicate_runtime::{DisconnectReason, Server, ServerEvent};

use crate::world::{self, LastStep};
use crate::{HERTZ, Metronome, Outcome, PATIENCE};

const ROW_SECONDS: u64 = 5;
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
        listener.tick(start.elapsed(), server);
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
        let ticks = (0..ROW_SECONDS * HERTZ).map(|_| self.frame());
        let mut ticks = ticks.collect::<Outcome<Vec<_>>>()?;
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
            "| {second} | {hertz:.1} | {median:.2} | {p99:.2} | {max:.2} | {rate:.1} | {limited} \
             | {lost} | {ours:.1} | {theirs:.1} |"
        );
        Ok([ours, theirs])
    }
}

fn resident_mb(process: u32) -> Outcome<f64> {
    let path = format!("/proc/{process}/status");
    let status = std::fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    let kib = line
        .and_then(|line| line.split_whitespace().next())
        .ok_or("a process has ended")?;
    Ok(kib.parse::<f64>()? * 1024.0 / 1e6)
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
    };
    run.frames_until("the clients to join", |run| run.connected() == clients)?;
    println!(
        "{clients} clients joined in {:.2} s\n",
        start.elapsed().as_secs_f64()
    );

    let rows = seconds.div_ceil(ROW_SECONDS);
    // One tick after the last row, so that no client leaves during it.
    run.last_step = run.server.current_tick() + rows * ROW_SECONDS * HERTZ + 1;
    run.server.spawn(LastStep(run.last_step))?;
    println!(
        "| second | Hz | tick median ms | p99 ms | max ms | sent MB/s | limited clients \
         | packets lost so far | server MB | clients MB |\n{}|",
        "|--:".repeat(10)
    );
    let memory = (1..=rows).map(|row| run.row(row * ROW_SECONDS, clients));
    let memory = memory.collect::<Outcome<Vec<_>>>()?;
    println!();

    run.frames_until("the last views", |run| {
        !matches!(run.clients.try_wait(), Ok(None))
    })?;
    if !run.clients.wait()?.success() {
        return Err("the clients failed".into());
    }
    let (middle, end) = (memory[(memory.len() - 1) / 2], memory[memory.len() - 1]);
    let growth = [0, 1].map(|side| end[side] / middle[side] - 1.0);
    let [ours, theirs] = growth.map(|share| share * 100.0);
    println!("memory over the second half: server {ours:+.1}%, clients {theirs:+.1}%");
    match growth.iter().all(|&share| share <= MAX_GROWTH) {
        true => Ok(()),
        false => Err("memory is not flat".into()),
    }
}
