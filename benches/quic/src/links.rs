//! Measures what lossy and full links carry to one client.

use std::time::{Duration, Instant};

use replicate_runtime::quic::{Connection, Identity, Listener};
use replicate_runtime::{Client, Server};

use crate::relay::{Faults, Relay};
use crate::{HERTZ, Metronome, Outcome, world};

/// Joining and the first search for a rate are left out of the figures.
const WARM_UP_SECONDS: u64 = 8;
const SECONDS: u64 = 30;

/// Plays over a link, and returns its row of the table.
fn measure(objects: u64, faults: Faults) -> Outcome<String> {
    let identity = Identity::self_signed()?;
    let mut listener = Listener::bind("127.0.0.1:0", &identity)?;
    let relay = Relay::start(listener.local_addr(), faults);
    let mut connection = Connection::open(relay.address, identity.fingerprint())?;
    let (mut server, mut client) = (Server::new(world::schema()), Client::new(world::schema()));
    let (start, mut metronome) = (Instant::now(), Metronome(Instant::now()));
    // Returns the bytes that have arrived, those that were sent, and the mean age of the view.
    let mut play = |seconds: u64| -> Outcome<[f64; 3]> {
        let mut ages = 0;
        for _ in 0..seconds * HERTZ {
            metronome.wait();
            while let Some(request) = listener.poll_join() {
                listener.accept(&mut server, request)?;
            }
            listener.receive(start.elapsed(), &mut server);
            let step = server.current_tick() + 1;
            world::advance(&mut server, objects, step);
            listener.tick(start.elapsed(), &mut server);
            connection.update(start.elapsed(), &mut client)?;
            server.drain_events().for_each(drop);
            client.drain_events().for_each(drop);
            ages += step - client.server_tick().unwrap_or(0);
        }
        let sender = server.connections().find_map(|id| listener.stats(id));
        let (sender, receiver) = sender.zip(connection.stats()).ok_or("it has not joined")?;
        let age = ages as f64 / (seconds * HERTZ * HERTZ) as f64;
        Ok([
            receiver.bytes_received as f64,
            sender.bytes_sent as f64,
            age,
        ])
    };
    let (before, began) = (play(WARM_UP_SECONDS)?, Instant::now());
    let [arrived, sent, age] = play(SECONDS)?;
    let (arrived, sent) = (arrived - before[0], sent - before[1]);
    let capacity = faults.bytes_per_second.map_or("any".into(), |rate| {
        let queue = faults.queue.as_millis();
        format!("{} kB/s, with a queue of {queue} ms", rate / 1000)
    });
    Ok(format!(
        "| {objects} | {:.0}% | {} ms | {capacity} | {:.0} | {:.1}% | {:.0} |",
        faults.loss * 100.0,
        faults.delay_ms * 2,
        arrived / began.elapsed().as_secs_f64() / 1e3,
        (1.0 - arrived / sent).max(0.0) * 100.0,
        age * 1e3,
    ))
}

pub fn run() -> Outcome {
    let distant = |loss| Faults {
        loss,
        delay_ms: 75,
        ..Faults::default()
    };
    let full = |queue_ms| Faults {
        bytes_per_second: Some(100_000),
        queue: Duration::from_millis(queue_ms),
        ..distant(0.0)
    };
    let links = [
        (800, distant(0.0)),
        (800, distant(0.02)),
        (2000, distant(0.0)),
        (2000, distant(0.02)),
        (2000, distant(0.1)),
        (2000, full(30)),
        (2000, full(1000)),
    ];
    let rows = links.map(|(objects, faults)| {
        std::thread::spawn(move || measure(objects, faults).map_err(|error| error.to_string()))
    });
    println!("| objects | random loss | round trip | capacity | carried kB/s | lost | age ms |");
    println!("{}|", "|--:".repeat(7));
    for row in rows {
        println!("{}", row.join().map_err(|_| "a link has panicked")??);
    }
    Ok(())
}
