//! The process that holds every client.

use std::net::SocketAddr;
use std::time::Instant;

use replicate_runtime::Client;
use replicate_runtime::quic::{Connection, Fingerprint};

use crate::world::{self, LastStep};
use crate::{FRAME, HERTZ, Metronome, Outcome};

struct Player {
    client: Client,
    connection: Connection,
}

impl Player {
    fn last_step(&self) -> Option<u64> {
        self.client
            .iter::<LastStep>()
            .next()
            .map(|(_, last)| last.0)
    }

    fn has_last_view(&self, objects: u64) -> bool {
        self.last_step().is_some_and(|last| {
            self.client.server_tick() >= Some(last)
                && world::is_view_of(&self.client, objects, last)
        })
    }
}

/// It ends when every view is the last one, or any connection ends.
pub fn run(address: SocketAddr, fingerprint: Fingerprint, count: usize, objects: u64) -> Outcome {
    let (schema, mut players) = (world::schema(), Vec::new());
    for _ in 0..count {
        let connection = Connection::open(address, fingerprint)?;
        players.push(Player {
            client: Client::new(schema.clone()),
            connection,
        });
    }
    let (start, mut metronome, mut checks) = (Instant::now(), Metronome(Instant::now()), 0);
    let mut frame = 0;
    while !players.iter().all(|player| player.has_last_view(objects)) {
        for (turn, player) in (frame..).zip(&mut players) {
            // Real clients do not keep step, so their packets arrive all through a tick.
            let due = metronome.0 + FRAME * (turn - frame) as u32 / count as u32;
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            player
                .connection
                .update(start.elapsed(), &mut player.client)?;
            player.client.drain_events().for_each(drop);
            if turn % HERTZ == 0 && player.client.is_connected() {
                world::check_copies(&player.client, player.last_step().unwrap_or(u64::MAX))?;
                checks += 1;
            }
        }
        frame += 1;
        metronome.wait();
    }
    for Player { client, connection } in &mut players {
        if connection
            .stats()
            .is_none_or(|stats| stats.packets_refused > 0)
        {
            return Err("a client refused a packet".into());
        }
        client.disconnect();
        _ = connection.update(start.elapsed(), client);
    }
    println!("{checks} views were right on the way, and all {count} at the end");
    Ok(())
}
