//! What a seed decides before its first step.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::{Axes, ClientWrite, ServerConfig, Strategy, Verdict, Viewer};

use crate::game::objects::{Cart, GameObject, Hooks, State, Wheel};
use crate::generator::Generator;

/// What the game starts with, and dwells on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scene {
    /// Up to two dozen objects of every type.
    Mixed,
    /// The same, among several blocks of movers and of small families.
    Crowd,
    /// A few carts that three clients compete for.
    Carts,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub seed: u64,
    pub scene: Scene,
    pub steps: u32,
    pub players: usize,
    /// Every so many of the particles, sensors, pawns and chests change steadily, if any do.
    pub mover_stride: Option<usize>,
    /// How far each viewer moves in a step.
    pub viewer_speed: f32,
    /// Whether round trips can take more than 32 ticks, and outages many seconds.
    pub has_long_delays: bool,
    /// Whether the faults also stop halfway, for a check of convergence.
    pub has_break: bool,
    /// Whether the server's check corrects and rejects the clients' writes.
    pub overrules_writes: bool,
    /// Whether clients make inputs and predict.
    pub predicts: bool,
    /// Whether the game opens levels and changes its map.
    pub has_levels: bool,
    /// Whether a lost player can resume.
    pub has_grace: bool,
    pub decoys: Decoys,
    pub axes: Axes,
    pub near_wraps: bool,
    pub timeout: Duration,
    pub history_ticks: u32,
    pub packet_size: usize,
    pub packets_per_tick: usize,
    pub strategy: Strategy,
    pub margin: f32,
    pub linger: Duration,
    pub holds_writes: bool,

    pub call_rate: u32,
    pub threads: usize,
    /// The chance that a marker, a text or a list is long.
    pub large_chance: f64,
}

/// Decoys are values that stand in for the withheld ones while the server ticks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decoys {
    Off,
    /// The same moves as `On`, without the decoys.
    Control,
    On,
}

/// The objects that the game's rule hides, each from one connection.
#[derive(Default)]
pub struct Denials(pub BTreeSet<(ObjectId, ConnectionId)>);

/// A client's write as the server's check saw it, and the state that came of it, if any.
pub struct Write {
    pub id: ObjectId,
    pub writer: ConnectionId,
    pub accepted: Option<State>,
}

pub type Writes = Arc<Mutex<Vec<Write>>>;

/// The game's rule lets a viewer see nothing from this x down.
pub const WALL: f32 = -60.0;

fn rule<T>(object: Handle<T>, _: &T, viewer: &Viewer<'_>) -> bool {
    let denials = viewer.scene().context::<Denials>().expect("the server has them");
    !denials.0.contains(&(object.id(), viewer.connection()))
        && viewer.position().is_none_or(|at| at[0] > WALL.into())
}

pub fn set_rule<T: Replicated>(server: &mut Server, on: bool) {
    if on { server.set_relevancy_rule::<T>(rule) } else { server.clear_relevancy_rule::<T>() }
        .unwrap();
}

fn note<T: GameObject>(writes: &Writes, write: &ClientWrite<'_, T>, verdict: Verdict) -> Verdict {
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
    pub fn new(seed: u64) -> Self {
        let mut random = Generator::new(!seed, 0.0);
        let (short, is_short) = (Duration::from_secs(3), random.one_in(4));
        let scene = match seed % 10 {
            0 => Scene::Crowd,
            1 | 2 => Scene::Carts,
            _ => Scene::Mixed,
        };
        let has_long_delays = random.one_in(5);
        Self {
            seed,
            scene,
            // A game must outlast an outage for that to end in a time-out.
            steps: random.rng.u32(60..220) + if is_short || has_long_delays { 120 } else { 0 },
            players: if scene == Scene::Carts { 3 } else { random.rng.usize(1..=3) },
            mover_stride: random.any(&[None, Some(1), Some(2), Some(3), Some(7)]),
            viewer_speed: random.any(&[0.0, 0.0, 0.5, 4.0]),
            has_long_delays,
            has_break: random.one_in(3),
            overrules_writes: random.one_in(2),
            predicts: seed % 3 == 1,
            has_levels: seed % 7 < 2,
            has_grace: seed % 4 == 3,
            decoys: Decoys::Off,
            axes: random.any(&[Axes::Xyz, Axes::Xyz, Axes::Xy, Axes::Xz, Axes::Yz]),
            near_wraps: random.one_in(2),
            timeout: if is_short { short } else { Duration::from_secs(20) },
            history_ticks: random.any(&[2, 3, 5, 12, 32, 32, 32]),
            packet_size: random.any(&[256, 500, 1200, 1200]),
            packets_per_tick: random.any(&[1, 3, 128, 128]),
            strategy: if random.one_in(8) { Strategy::Scan } else { Strategy::Graph },
            margin: random.any(&[0.0, 0.05, 0.2, 0.5]),
            linger: Duration::from_millis(random.any(&[0, 0, 110, 700])),
            holds_writes: random.one_in(3),
            call_rate: random.any(&[40, 1000, 1000]),
            threads: if random.one_in(40) { 2 } else { 1 },
            large_chance: random.any(&[0.0, 0.02, 0.02, 0.15]),
        }
    }

    /// It adds nothing to the history.
    pub fn max_rewind(&self) -> Duration {
        Duration::from_millis(33) * (self.history_ticks - 1)
    }

    pub fn server(&self, schema: &Schema, writes: &Writes) -> Server {
        let config = ServerConfig::default()
            .timeout(self.timeout)
            .grace_period(Duration::from_secs(if self.has_grace { 2 } else { 0 }))
            .history_ticks(self.history_ticks)
            .max_rewind(self.max_rewind())
            .packet_size(self.packet_size)
            .packets_per_tick(self.packets_per_tick)
            .strategy(self.strategy)
            .axes(self.axes)
            .cull_margin(self.margin)
            .linger(self.linger)
            .hold_dormant_writes(self.holds_writes)
            .client_call_rate(self.call_rate)
            .threads(self.threads);
        let mut server = Server::with_config(schema.clone(), config).unwrap();
        server.set_context(Hooks::default());
        server.set_context(Denials::default());
        server.allow_key_requests(|_, key| key < 3);
        server.allow_client_spawns::<Cart>(2).unwrap();
        let (of_carts, of_wheels) = (writes.clone(), writes.clone());
        let overrules = self.overrules_writes;
        let check_cart = move |write: ClientWrite<'_, Cart>| {
            let is_new =
                overrules && write.current.is_some_and(|cart| cart.speed != write.proposed.speed);
            match write.proposed.speed % 32 {
                7 if is_new => return note(&of_carts, &write, Verdict::Reject),
                8..16 if is_new => write.proposed.speed -= 8,
                16..20 if is_new => write.proposed.load.retain(|_, item| item % 2 == 0),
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
