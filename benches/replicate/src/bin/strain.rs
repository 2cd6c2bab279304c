//! What the side-by-side workloads leave out, for this library alone: late and lost packets, a
//! tight budget, quantized values, far larger worlds, and a second thread.

use std::collections::VecDeque;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use replicate_runtime::prelude::*;
use replicate_runtime::{Axes, ServerConfig};
use workload::{Object, Op, Script, TICK, Wire, Workload};

const WARM_UP: usize = 60;
const TICKS: usize = 150;
/// Past this many pairs of client and object, only some clients' views are checked.
const MAX_CHECKED_PAIRS: usize = 5_000_000;

fn main() -> ExitCode {
    let asked: Vec<_> = std::env::args().skip(1).collect();
    let is_unknown = |name: &&String| GROUPS.iter().all(|group| group.0 != *name);
    if let Some(name) = asked.iter().find(is_unknown) {
        let known = GROUPS.map(|group| group.0).join(", ");
        eprintln!("there is no run `{name}`; there are: {known}");
        return ExitCode::from(2);
    }
    println!("| run | server µs | two threads | bytes | most used | least used | longest wait |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for (name, run) in GROUPS {
        if asked.is_empty() || asked.iter().any(|each| each == name) {
            run();
        }
    }
    ExitCode::SUCCESS
}

const GROUPS: [(&str, fn()); 5] = [
    ("clean", || crowd("crowd, clean", Network::default())),
    ("rough", || {
        let network = Network {
            longest_delay: 6,
            loss: 0.02,
            budget: None,
        };
        crowd("crowd, rough", network);
    }),
    ("quantized", || {
        let script = script(Workload::Arena, 1.0);
        report::<Quantized>("arena, quantized", &script, Network::default());
    }),
    ("idle", || {
        let large = Script {
            clients: 100,
            ..script(Workload::Idle, 10.0)
        };
        report::<Located>("idle", &script(Workload::Idle, 1.0), Network::default());
        report::<Located>("idle, ten times the objects", &large, Network::default());
    }),
    ("royale", || {
        for (name, scale) in [("royale", 1.0), ("royale, scale 10", 10.0)] {
            report::<Located>(name, &script(Workload::Royale, scale), Network::default());
        }
    }),
];

fn script(workload: Workload, scale: f64) -> Script {
    Script::generate(workload, 1, scale, WARM_UP + TICKS)
}

/// Runs `crowd` without a budget, and then with a third of what that took.
fn crowd(name: &str, network: Network) {
    let script = script(Workload::Crowd, 1.0);
    let demand = report::<Exact>(name, &script, network);
    let budget = Some((demand / TICK.as_secs_f64() / 3.0) as u32);
    let name = format!("{name}, a third of its demand");
    report::<Exact>(&name, &script, Network { budget, ..network });
}

trait Actor: Replicated + Default + PartialEq + Clone {
    /// How far a copy's position can be from the server's.
    const TOLERANCE: f32;

    fn new(object: &Object) -> Self;

    /// Its position, yaw and health.
    fn fields(&mut self) -> (&mut [f32; 3], &mut f32, &mut u16);
}

macro_rules! actor {
    ($name:ident, $tolerance:literal, [$($position:tt)*], [$($yaw:tt)*]) => {
        #[derive(Replicated, Default, PartialEq, Clone)]
        struct $name {
            $($position)*
            pos: [f32; 3],
            $($yaw)*
            yaw: f32,
            health: u16,
            #[rep(cond = "OwnerOnly")]
            shield: u16,
            team: u8,
            flags: u8,
            name: String,
        }

        impl Actor for $name {
            const TOLERANCE: f32 = $tolerance;

            fn new(object: &Object) -> Self {
                let Object { pos, yaw, health, shield, team, flags, .. } = *object;
                Self { pos, yaw, health, shield, team, flags, name: object.name.clone() }
            }

            fn fields(&mut self) -> (&mut [f32; 3], &mut f32, &mut u16) {
                (&mut self.pos, &mut self.yaw, &mut self.health)
            }
        }
    };
}

actor!(Exact, 0.0, [], []);
actor!(Located, 0.0, [#[rep(position)]], []);
// 1 cm, and 10 bits of yaw.
actor!(Quantized, 0.0051, [#[rep(precision = 0.01)]], [#[rep(precision = 0.00616, range = -3.15..=3.15)]]);

#[derive(Clone, Copy, Default)]
struct Network {
    /// If set, acknowledgements take from one tick to this many, by client, and each client owns
    /// an object.
    longest_delay: usize,
    /// In each direction.
    loss: f64,
    budget: Option<u32>,
}

struct Peer {
    id: ConnectionId,
    client: Client,
    /// By tick of arrival.
    upstream: VecDeque<Vec<Vec<u8>>>,
    /// By tick.
    bytes: Vec<usize>,
}

struct Run<A> {
    server: Server,
    objects: Vec<Handle<A>>,
    peers: Vec<Peer>,
    /// By peer, and so in ascending order.
    connections: Vec<ConnectionId>,
    /// This tick's packets each way, by peer.
    incoming: Vec<Wire>,
    outgoing: Vec<Wire>,
    now: Duration,
    loss: f64,
    random: u64,
}

impl<A: Actor> Run<A> {
    fn new(script: &Script, network: Network, threads: usize) -> Self {
        let schema = Schema::builder().register::<A>().build().unwrap();
        let config = ServerConfig::default().axes(Axes::Xy).threads(threads);
        let mut server = Server::with_config(schema.clone(), config).unwrap();
        let peers = (0..script.clients).map(|index| {
            let id = server.connect().unwrap();
            server.admit(id).unwrap();
            let upstream = vec![Vec::new(); 1 + index % network.longest_delay.max(1)].into();
            let (client, bytes) = (Client::new(schema.clone()), Vec::new());
            Peer {
                id,
                client,
                upstream,
                bytes,
            }
        });
        let peers: Vec<_> = peers.collect();
        let wires = || peers.iter().map(|_| Wire::default()).collect();
        let (objects, now, loss) = (Vec::new(), Duration::ZERO, network.loss);
        let mut run = Self {
            server,
            objects,
            connections: peers.iter().map(|peer| peer.id).collect(),
            incoming: wires(),
            outgoing: wires(),
            peers,
            now,
            loss,
            random: 1,
        };
        run.apply(&script.setup);
        if network.longest_delay > 0 {
            for (peer, &object) in run.peers.iter().zip(&run.objects) {
                run.server.set_owner(object, Some(peer.id)).unwrap();
            }
        }
        run.settle();
        if let Some(budget) = network.budget {
            run.peers
                .iter()
                .for_each(|peer| run.server.set_bandwidth(peer.id, budget).unwrap());
        }
        run
    }

    fn apply(&mut self, ops: &[Op]) {
        for op in ops {
            match *op {
                Op::Spawn { ref object, .. } => self
                    .objects
                    .push(self.server.spawn(A::new(object)).unwrap()),
                Op::Move { id, pos, yaw } => {
                    let fields = self.server.get_mut(self.objects[id]).unwrap().fields();
                    (*fields.0, *fields.1) = (pos, yaw);
                }
                Op::SetHealth { id, health } => {
                    *self.server.get_mut(self.objects[id]).unwrap().fields().2 = health
                }
                Op::MoveViewer {
                    client,
                    pos: [x, y],
                } => {
                    if let Some(&connection) = self.connections.get(client) {
                        self.server.set_viewer(connection, [x, y, 0.0]).unwrap();
                    }
                }
                _ => panic!("these workloads have no other operations"),
            }
        }
    }

    /// Runs a tick, and returns the server's time.
    fn step(&mut self, ops: &[Op]) -> Duration {
        self.now += TICK;
        for (peer, wire) in self.peers.iter_mut().zip(&mut self.incoming) {
            wire.clear();
            peer.upstream
                .pop_front()
                .iter()
                .flatten()
                .for_each(|packet| wire.push(0, packet));
        }
        let (start, now) = (Instant::now(), self.now);
        for (&id, wire) in self.connections.iter().zip(&self.incoming) {
            for (_, packet) in wire.iter() {
                self.server
                    .receive(now, id, packet)
                    .or_else(routine)
                    .unwrap();
            }
        }
        self.apply(ops);
        self.server.tick(now, |id, packet| {
            self.outgoing[self.connections.binary_search(&id).unwrap()].push(0, packet);
        });
        let time = start.elapsed();

        let mut arrives = || {
            self.random = self
                .random
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            (self.random >> 11) as f64 / (1_u64 << 53) as f64 >= self.loss
        };
        for (peer, wire) in self.peers.iter_mut().zip(&mut self.outgoing) {
            peer.bytes
                .push(wire.iter().map(|(_, packet)| packet.len()).sum());
            for (_, packet) in wire.iter().filter(|_| arrives()) {
                peer.client.receive(now, packet).or_else(routine).unwrap();
            }
            wire.clear();
            let mut packets = Vec::new();
            peer.client.send(now, |packet| {
                packets.extend(arrives().then(|| packet.to_vec()))
            });
            peer.upstream.push_back(packets);
        }
        time
    }

    fn settle(&mut self) {
        let settles = (0..600).any(|_| {
            self.step(&[]);
            self.server.is_settled()
        });
        assert!(settles, "there is still traffic");
    }

    /// The most ticks by which any copy is behind.
    fn longest_wait(&self) -> u64 {
        let ticks = self.peers.iter().flat_map(|peer| {
            self.objects
                .iter()
                .map(|&object| peer.client.tick_of(object))
        });
        self.server.current_tick()
            - ticks
                .min()
                .flatten()
                .expect("every client has every object")
    }

    fn check_views(&self) {
        let stride = (self.peers.len() * self.objects.len()).div_ceil(MAX_CHECKED_PAIRS);
        for peer in self.peers.iter().step_by(stride) {
            for &object in &self.objects {
                let relevant = self.server.explain(peer.id, object).unwrap().relevant;
                assert_eq!(peer.client.contains(object), relevant);
                if let Some(copy) = peer.client.get(object) {
                    let (mut copy, mut truth) =
                        (copy.clone(), self.server.get(object).unwrap().clone());
                    let (copy, truth) = (copy.fields(), truth.fields());
                    let mut pairs = copy.0.iter().zip(&*truth.0).chain([(&*copy.1, &*truth.1)]);
                    assert!(pairs.all(|(a, b)| (a - b).abs() <= A::TOLERANCE) && copy.2 == truth.2);
                }
            }
        }
    }
}

fn routine(error: replicate_runtime::PacketError) -> Result<(), replicate_runtime::PacketError> {
    if error.is_routine() {
        Ok(())
    } else {
        Err(error)
    }
}

struct Figures {
    server_us: f64,
    /// By client and tick, from the start of the warm-up.
    bytes: Vec<Vec<usize>>,
    longest_wait: u64,
}

fn measure<A: Actor>(script: &Script, network: Network, threads: usize) -> Figures {
    let mut run = Run::<A>::new(script, network, threads);
    run.peers.iter_mut().for_each(|peer| peer.bytes.clear());
    let (mut times, mut longest_wait) = (Vec::new(), 0);
    for (tick, ops) in script.ticks.iter().enumerate() {
        times.push(run.step(ops));
        if network.budget.is_some() && tick >= WARM_UP {
            longest_wait = longest_wait.max(run.longest_wait());
        }
    }
    times.drain(..WARM_UP);
    times.sort();
    let bytes = run.peers.iter().map(|peer| peer.bytes.clone()).collect();
    run.settle();
    run.check_views();
    Figures {
        server_us: times[TICKS / 2].as_secs_f64() * 1e6,
        bytes,
        longest_wait,
    }
}

/// Prints a row, and returns the mean bytes for a client in a tick.
fn report<A: Actor>(name: &str, script: &Script, network: Network) -> f64 {
    let [one, two] = [1, 2].map(|threads| measure::<A>(script, network, threads));
    assert!(one.bytes == two.bytes, "threads changed what was sent");
    let mean = |ticks: &Vec<usize>| ticks[WARM_UP..].iter().sum::<usize>() as f64 / TICKS as f64;
    let bytes = one.bytes.iter().map(mean).sum::<f64>() / one.bytes.len() as f64;
    print!(
        "| {name} | {:.1} | {:.1} | {bytes:.0} |",
        one.server_us, two.server_us
    );
    let Some(budget) = network.budget.map(f64::from) else {
        println!(" | | |");
        return bytes;
    };
    // A second can hold 31 ticks, if it starts and ends with one.
    let seconds = one.bytes.iter().flat_map(|ticks| ticks.windows(31));
    let most = seconds
        .map(|ticks| ticks.iter().sum::<usize>())
        .max()
        .unwrap() as f64
        / budget;
    let least = one.bytes.iter().map(mean).fold(f64::MAX, f64::min) / TICK.as_secs_f64() / budget;
    println!(
        " {:.1}% | {:.1}% | {} ticks |",
        most * 100.0,
        least * 100.0,
        one.longest_wait
    );
    assert!(most <= 1.0, "the budget was exceeded");
    bytes
}
