//! A game whose state lives in `hecs`. Each tick copies it into a server, and a client's events copy
//! it out into a second world. The two are compared, and the copying is timed. See `docs/ecs.md`.
//!
//! ```text
//! cargo run --release --example ecs -- [--entities 10000] [--moving 0.3] [--ticks 300]
//! ```
//!
//! The pattern is in `bridge`. The exit status is 1 if the worlds differ, and 2 for a bad flag.

mod bridge;
mod check;
mod game;
#[cfg(test)]
mod tests;
mod timing;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, value_parser};
use hecs::World;
use replicate_runtime::prelude::*;
use replicate_runtime::{ServerConfig, ServerEvent};

use crate::bridge::{Applied, Creature, Exporter};
use crate::game::Game;
use crate::timing::Timings;

type Result<T = (), E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Replicates a hecs world, checks the client's against it, and prints what the copying costs.
#[derive(Parser)]
#[command(name = "ecs")]
struct Options {
    /// How many creatures are alive at a time
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..=200_000))]
    entities: u32,
    /// The share of them that move
    #[arg(long, default_value_t = 0.3, value_parser = parse_share)]
    moving: f32,
    /// How many ticks are timed
    #[arg(long, default_value_t = 300, value_parser = value_parser!(u32).range(1..=1_000_000))]
    ticks: u32,
}

fn parse_share(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected 0 to 1")
}

/// Both peers. Packets go straight across, so that each side's time can be taken apart.
struct Peers {
    game: Game,
    exporter: Exporter,
    server: Server,
    connection: ConnectionId,
    client: Client,
    mirror: World,
    applied: Applied,
    now: Duration,
}

impl Peers {
    fn new(game: Game) -> Result<Self> {
        let schema = Schema::builder().register::<Creature>().build()?;
        // Room for all of a tick's changes, so that the worlds must match after each.
        let config = ServerConfig::default().packets_per_tick(1024).packet_size(4096);
        let mut server = Server::with_config(schema.clone(), config)?;
        let connection = server.connect()?;
        server.admit(connection)?;
        let (exporter, mirror, applied, now) = Default::default();
        let client = Client::new(schema);
        Ok(Self { game, exporter, server, connection, client, mirror, applied, now })
    }

    fn replicate(&mut self, timings: &mut Timings) -> Result {
        self.now += Duration::from_secs(1) / 30;
        let Self { game, exporter, server, client, mirror, applied, .. } = self;
        let (now, mut down, mut up) = (self.now, Vec::new(), Vec::new());

        timings.copy_in.time(|| exporter.copy_in(&mut game.world, server))?;
        timings.tick.time(|| server.tick(now, |_, packet| down.push(packet.to_vec())));
        timings.receive.time(|| down.iter().try_for_each(|packet| client.receive(now, packet)))?;
        timings.copy_out.time(|| bridge::copy_out(client, mirror, applied))?;

        client.send(now, |packet| up.push(packet.to_vec()));
        up.iter().try_for_each(|packet| server.receive(now, self.connection, packet))?;
        server.drain_events().try_for_each(|event| match event {
            ServerEvent::Warning(warning) => Err(warning.to_string().into()),
            _ => Ok(()),
        })
    }
}

fn run(&Options { entities, moving, ticks }: &Options, out: &mut dyn Write) -> Result {
    let mut peers = Peers::new(Game::new(entities, moving))?;
    // The handshake and the first sight of everything are not timed.
    while peers.mirror.is_empty() || !peers.server.is_settled() {
        if peers.now > Duration::from_secs(10) {
            return Err("the client did not catch up with the first state".into());
        }
        peers.replicate(&mut Timings::default())?;
    }
    peers.applied = Applied::default();

    let (mut timings, mut checks) = (Timings::default(), 0);
    for tick in 1..=ticks {
        timings.systems.time(|| peers.game.step());
        peers.replicate(&mut timings)?;
        // A check empties the caches, so most ticks go without.
        if tick % 10 == 0 || tick == ticks {
            check::same_worlds(&peers.game.world, &peers.mirror)?;
            checks += 1;
        }
    }

    let Applied { spawns, changes, despawns } = peers.applied;
    writeln!(out, "{entities} entities, {:.0}% moving, {ticks} ticks, one client", moving * 100.0)?;
    writeln!(
        out,
        "The client applied {spawns} spawns, {changes} changes and {despawns} despawns."
    )?;
    writeln!(out, "Its world matched the server's in all {checks} checks.\n\n{timings}")?;
    if cfg!(debug_assertions) {
        writeln!(out, "This is a debug build. Add --release for times that mean something.")?;
    }
    Ok(())
}

fn main() -> ExitCode {
    match run(&Options::parse(), &mut io::stdout()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
