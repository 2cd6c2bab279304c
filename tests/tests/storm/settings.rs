//! What a seed decides before its first step.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use replicate_runtime::prelude::*;
use replicate_runtime::{ClientWrite, ServerConfig, Strategy, Verdict, Viewer};

use crate::objects::{Cart, Chest, Gear, Hooks, Pawn, State, Subject, Wheel};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub steps: u32,
    pub players: usize,
    /// Whether there are more motes than a block holds.
    pub crowd: bool,
    pub near_wraps: bool,
    pub timeout: Duration,
    pub history_ticks: u32,
    pub packet_size: usize,
    pub packets_per_tick: usize,
    pub strategy: Strategy,
    pub margin: f32,
    pub linger: Duration,
    pub holds_writes: bool,
    pub has_rule: bool,
    pub call_rate: u32,
    pub threads: usize,
    /// The chance that a mark is larger than a packet.
    pub bulk: f64,
}

/// The objects that the game's rule hides, each from one connection.
#[derive(Default)]
pub struct Cloaks(pub BTreeSet<(ObjectId, ConnectionId)>);

/// A client's write as the server's check saw it, and the state that came of it, if any.
pub struct Write {
    pub id: ObjectId,
    pub writer: ConnectionId,
    pub accepted: Option<State>,
}

pub type Writes = Arc<Mutex<Vec<Write>>>;

fn is_uncloaked<T>(object: Handle<T>, _: &T, viewer: &Viewer<'_>) -> bool {
    let cloaks = viewer.scene().context::<Cloaks>().expect("the server has them");
    !cloaks.0.contains(&(object.id(), viewer.connection()))
}

fn note<T: Subject>(writes: &Writes, write: &ClientWrite<'_, T>, verdict: Verdict) -> Verdict {
    if write.current.is_some() {
        let accepted = (verdict == Verdict::Accept).then(|| write.proposed.state());
        writes.lock().unwrap().push(Write {
            id: write.object.id(),
            writer: write.writer,
            accepted,
        });
    }
    verdict
}

impl Settings {
    pub fn new(random: &mut Rng) -> Self {
        let (short, is_short) = (Duration::from_secs(3), random.u32(..4) == 0);
        Self {
            // A game must outlast an outage for that to end in a time-out.
            steps: random.u32(60..220) + if is_short { 120 } else { 0 },
            players: random.usize(1..=3),
            crowd: random.u32(..16) == 0,
            near_wraps: random.bool(),
            timeout: if is_short { short } else { Duration::from_secs(20) },
            history_ticks: [2, 5, 12, 32, 32][random.usize(..5)],
            packet_size: [256, 500, 1200, 1200][random.usize(..4)],
            packets_per_tick: [1, 3, 128, 128][random.usize(..4)],
            strategy: if random.u32(..8) == 0 { Strategy::Scan } else { Strategy::Graph },
            margin: [0.0, 0.05, 0.2][random.usize(..3)],
            linger: Duration::from_millis([0, 0, 300][random.usize(..3)]),
            holds_writes: random.u32(..3) == 0,
            has_rule: random.bool(),
            call_rate: [40, 1000, 1000][random.usize(..3)],
            threads: if random.u32(..40) == 0 { 2 } else { 1 },
            bulk: [0.0, 0.02, 0.02, 0.15][random.usize(..4)],
        }
    }

    pub fn server(&self, schema: &Schema, writes: &Writes) -> Server {
        let config = ServerConfig::default()
            .timeout(self.timeout)
            .history_ticks(self.history_ticks)
            .packet_size(self.packet_size)
            .packets_per_tick(self.packets_per_tick)
            .strategy(self.strategy)
            .cull_margin(self.margin)
            .linger(self.linger)
            .hold_dormant_writes(self.holds_writes)
            .client_call_rate(self.call_rate)
            .threads(self.threads);
        let mut server = Server::with_config(schema.clone(), config).unwrap();
        server.set_context(Hooks::default());
        server.set_context(Cloaks::default());
        if self.has_rule {
            server.set_relevancy_rule::<Pawn>(is_uncloaked).unwrap();
            server.set_relevancy_rule::<Chest>(is_uncloaked).unwrap();
            server.set_relevancy_rule::<Gear>(is_uncloaked).unwrap();
        }
        server.allow_key_requests(|_, key| key < 3);
        server.allow_client_spawns::<Cart>(2).unwrap();
        let (of_carts, of_wheels) = (writes.clone(), writes.clone());
        let check_cart = move |write: ClientWrite<'_, Cart>| {
            let is_new = write.current.is_some_and(|cart| cart.speed != write.proposed.speed);
            match write.proposed.speed % 32 {
                7 if is_new => return note(&of_carts, &write, Verdict::Reject),
                8..16 if is_new => write.proposed.speed -= 8,
                _ => {}
            }
            note(&of_carts, &write, Verdict::Accept)
        };
        server.set_write_check::<Cart>(check_cart).unwrap();
        server
            .set_write_check::<Wheel>(move |write| note(&of_wheels, &write, Verdict::Accept))
            .unwrap();
        server
    }

    pub fn client(&self, schema: &Schema) -> Client {
        let mut client = Client::new(schema.clone());
        client.set_context(Hooks::default());
        client.set_timeout(self.timeout).unwrap();
        client
    }
}
