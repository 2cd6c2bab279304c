//! The workloads under conditions that the side-by-side runs leave out: a tight budget, quantized
//! values, far larger worlds, and a second thread.

use std::process::ExitCode;

use peer_replicate::Session;
use replicate_runtime::Axes;
use replicate_runtime::prelude::*;
use workload::{Conditions, Object, Op, Script, TICK, Workload};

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
            internet: true,
            budget: None,
        };
        crowd("crowd, rough", network);
    }),
    ("quantized", || {
        let script = script(Workload::Arena, 1.0);
        report::<Quantized>("arena, quantized", &script, Network::default());
    }),
    ("idle", || {
        let mut large = script(Workload::Idle, 10.0);
        large.setting.clients = 100;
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
    /// Whether clients are on the ordinary link. If so, each also owns an object.
    internet: bool,
    budget: Option<u32>,
}

struct Run<A> {
    session: Session,
    objects: Vec<Handle<A>>,
}

impl<A: Actor> Run<A> {
    fn new(script: &Script, network: Network, threads: usize) -> Self {
        let schema = Schema::builder().register::<A>().build().unwrap();
        let config = ServerConfig::default().axes(Axes::Xy).threads(threads);
        let links = (0..script.setting.clients).map(|client| match network.internet {
            true => Conditions::internet(client),
            false => Conditions::default(),
        });
        let (mut session, mut objects) = (Session::new(schema, config, TICK, links), Vec::new());
        let Session {
            server,
            connections,
            ..
        } = &mut session;
        apply(server, connections, &mut objects, &script.setup);
        if network.internet {
            for (&connection, &object) in connections.iter().zip(&objects) {
                server.set_owner(object, Some(connection)).unwrap();
            }
        }
        session.settle();
        if let Some(budget) = network.budget {
            for &connection in &session.connections {
                session.server.set_bandwidth(connection, budget).unwrap();
            }
        }
        Self { session, objects }
    }

    /// The most ticks by which any copy is behind.
    fn longest_wait(&self) -> u64 {
        let clients = self.session.clients.iter();
        let ticks = clients.flat_map(|client| self.objects.iter().map(|&o| client.tick_of(o)));
        let oldest = ticks.min().flatten();
        self.session.server.current_tick() - oldest.expect("every client has every object")
    }

    fn check_views(&self) {
        let Session {
            server,
            clients,
            connections,
            ..
        } = &self.session;
        let stride = (clients.len() * self.objects.len()).div_ceil(MAX_CHECKED_PAIRS);
        for (client, &connection) in clients.iter().zip(connections).step_by(stride) {
            for &object in &self.objects {
                let relevant = server.explain(connection, object).unwrap().relevant;
                assert_eq!(client.contains(object), relevant);
                if let Some(copy) = client.get(object) {
                    let (mut copy, mut truth) = (copy.clone(), server[object].clone());
                    let (copy, truth) = (copy.fields(), truth.fields());
                    let mut pairs = copy.0.iter().zip(&*truth.0).chain([(&*copy.1, &*truth.1)]);
                    assert!(pairs.all(|(a, b)| (a - b).abs() <= A::TOLERANCE) && copy.2 == truth.2);
                }
            }
        }
    }
}

fn apply<A: Actor>(
    server: &mut Server,
    connections: &[ConnectionId],
    objects: &mut Vec<Handle<A>>,
    ops: &[Op],
) {
    for op in ops {
        match *op {
            Op::Spawn { ref object, .. } => objects.push(server.spawn(A::new(object)).unwrap()),
            Op::Move { id, pos, yaw } => {
                let fields = server[objects[id]].fields();
                (*fields.0, *fields.1) = (pos, yaw);
            }
            Op::SetHealth { id, health } => *server[objects[id]].fields().2 = health,
            Op::MoveViewer {
                client,
                pos: [x, y],
            } => {
                if let Some(&connection) = connections.get(client) {
                    server.set_viewer(connection, [x, y, 0.0]).unwrap();
                }
            }
            _ => panic!("these workloads have no other operations"),
        }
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
    let connections = run.session.connections.clone();
    let mut bytes = vec![Vec::new(); connections.len()];
    let (mut times, mut longest_wait) = (Vec::new(), 0);
    for (tick, ops) in script.ticks.iter().enumerate() {
        let play = |server: &mut Server| apply(server, &connections, &mut run.objects, ops);
        let cost = run.session.step(play, |_, _| {});
        times.push(cost.server_elapsed);
        for (ticks, sent) in bytes.iter_mut().zip(cost.bytes) {
            ticks.push(sent);
        }
        if network.budget.is_some() && tick >= WARM_UP {
            longest_wait = longest_wait.max(run.longest_wait());
        }
    }
    times.drain(..WARM_UP);
    times.sort();
    run.session.settle();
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
