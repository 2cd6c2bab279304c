//! The scan and the graph give the same views at every step, in worlds that strain the grid.
//!
//! `GRID_SEEDS=n` runs more seeds, best with `--release`.

use fastrand::Rng;

use crate::support::*;

const OBJECTS: usize = 160;
const CONNECTIONS: usize = 3;
const STEPS: usize = 240;
const CULL_DISTANCES: [f32; 9] = [0.0, 7.0, 30.0, 58.0, 61.0, 117.0, 150.0, 400.0, f32::INFINITY];

struct Mover {
    at: [f32; 3],
    velocity: [f32; 3],
}

/// One of two games that roll the same dice.
struct Game {
    sim: Simulation,
    rng: Rng,
    reach: f32,
    rooms: NodeId,
    objects: Vec<(Handle<Pawn>, Mover)>,
    clients: Vec<(ConnectionId, Vec<Mover>)>,
}

impl Game {
    fn new(seed: u64, strategy: Strategy) -> Self {
        let mut rng = Rng::with_seed(seed);
        let config = ServerConfig::default()
            .strategy(strategy)
            .axes([Axes::Xyz, Axes::Xy, Axes::Xz, Axes::Yz][seed as usize % 4])
            .cull_margin(rng.choice([0.0, 0.05, 0.05, 1.0]).unwrap())
            .linger(Duration::from_millis(rng.choice([0, 0, 400]).unwrap()))
            .hold_dormant_writes(rng.bool());
        let (mut sim, reach) = (simulation(config, seed), rng.choice([60.0, 300.0]).unwrap());
        let rooms = sim.server_mut().add_node(KeyedLists::new()).unwrap();
        sim.server_mut().set_spatial_hash(SpatialHash::new(64.0, 1).unwrap());
        if rng.u8(..4) == 0 {
            sim.server_mut().set_relevancy_rule::<Pawn>(|_, pawn, _| !pawn.stealthy).unwrap();
        }
        let mut game = Self { sim, rng, reach, rooms, objects: Vec::new(), clients: Vec::new() };
        game.objects = (0..OBJECTS).map(|_| game.spawn()).collect();
        game.clients = (0..CONNECTIONS).map(|_| game.connect()).collect();
        game
    }

    /// Half of all places are on or beside the borders of cells, whose widths are powers of two.
    fn mover(&mut self) -> Mover {
        let (snaps, rng) = (self.rng.bool(), &mut self.rng);
        let at = [(); 3].map(|()| match (rng.f32() * 2.0 - 1.0) * self.reach {
            value if snaps => (value / 32.0).round() * 32.0 + f32::from(rng.i8(-1..=1)) * 1e-4,
            value => value,
        });
        Mover { at, velocity: self.velocity() }
    }

    fn velocity(&mut self) -> [f32; 3] {
        let speed = self.rng.choice([0.0, 0.0, 0.0, 0.1, 1.0, 6.0, 70.0]).unwrap();
        [(); 3].map(|()| (self.rng.f32() * 2.0 - 1.0) * speed)
    }

    fn spawn(&mut self) -> (Handle<Pawn>, Mover) {
        let mover = self.mover();
        let pawn = self.sim.spawn(Pawn { at: mover.at, ..Pawn::default() });
        let cull_distance = self.rng.choice(CULL_DISTANCES).unwrap();
        self.sim.server_mut().set_cull_distance(pawn, cull_distance).unwrap();
        (pawn, mover)
    }

    /// The link loses nothing, since the two games' packets need not be alike.
    fn connect(&mut self) -> (ConnectionId, Vec<Mover>) {
        let link = Link::default().latency_ms(self.rng.choice([0, 50, 120]).unwrap());
        (self.sim.connect(link), vec![self.mover()])
    }

    fn disturb(&mut self) {
        let (object, client) = (self.rng.usize(..OBJECTS), self.rng.usize(..CONNECTIONS));
        let (pawn, connection) = (self.objects[object].0, self.clients[client].0);
        let (other, room) = (self.objects[self.rng.usize(..OBJECTS)].0, self.rng.u64(..2));
        let (on, server) = (self.rng.bool(), self.sim.server_mut());
        match self.rng.u8(..48) {
            0..12 => self.objects[object].1.velocity = self.velocity(),
            12..20 => self.objects[object].1.velocity = [0.0; 3],
            20..23 => self.objects[object].1 = self.mover(),
            23..26 => {
                server.despawn(pawn).unwrap();
                self.objects[object] = self.spawn();
            }
            26..29 => {
                let distance = self.rng.choice(CULL_DISTANCES).unwrap();
                server.set_cull_distance(pawn, distance).unwrap();
            }
            29..33 => {
                let dormancy = if on { Dormancy::DormantAll } else { Dormancy::Awake };
                server.set_dormancy(pawn, dormancy).unwrap();
            }
            33 => self.clients[client].1 = (0..self.rng.u8(..4)).map(|_| self.mover()).collect(),
            34 | 35 => {
                let velocity = self.velocity();
                self.clients[client].1.iter_mut().for_each(|viewer| viewer.velocity = velocity);
            }
            36 if self.rng.u8(..8) == 0 => {
                server.disconnect(connection, "").unwrap();
                self.clients[client] = self.connect();
            }
            37 if on => _ = server.attach(pawn, other),
            38 if on => _ = server.add_dependent(other, pawn),
            39 => server.set_owner(pawn, on.then_some(connection)).unwrap(),
            40 => server.set_spatial_key(pawn, on).unwrap(),
            41 => {
                let route = if on { Route::default() } else { Route::NONE };
                server.set_route(pawn, route.and(self.rooms)).unwrap();
                server.node_mut::<KeyedLists>(self.rooms).unwrap().insert(room, pawn).unwrap();
            }
            42 if on => server.node_mut::<KeyedLists>(self.rooms).unwrap().join(room, connection),
            42 => _ = server.node_mut::<KeyedLists>(self.rooms).unwrap().leave(room, connection),
            43 => self.sim.edit(pawn).stealthy = on,
            _ => self.sim.edit(pawn).health += 1,
        }
    }

    fn step(&mut self) {
        (0..3).for_each(|_| self.disturb());
        for (pawn, mover) in &mut self.objects {
            if mover.advance(self.reach) != self.sim.server().get(*pawn).unwrap().at {
                self.sim.edit(*pawn).at = mover.at;
            }
        }
        for (client, viewers) in &mut self.clients {
            let viewers = viewers.iter_mut().map(|mover| Viewpoint::at(mover.advance(self.reach)));
            self.sim.server_mut().set_viewers(*client, &viewers.collect::<Vec<_>>()).unwrap();
        }
        self.sim.step();
    }

    fn view(&self, client: usize) -> Vec<(Handle<Pawn>, [f32; 3], u32)> {
        let copies = self.sim.client(self.clients[client].0).iter::<Pawn>();
        let mut view: Vec<_> = copies.map(|(id, pawn)| (id, pawn.at, pawn.health)).collect();
        view.sort_by_key(|copy| copy.0);
        view
    }
}

impl Mover {
    fn advance(&mut self, reach: f32) -> [f32; 3] {
        for (value, speed) in self.at.iter_mut().zip(&mut self.velocity) {
            if value.abs() > reach && value.signum() == speed.signum() {
                *speed = -*speed;
            }
            *value += *speed;
        }
        self.at
    }
}

#[test]
fn the_scan_and_the_graph_give_the_same_views_at_every_step() {
    let seeds = std::env::var("GRID_SEEDS").map_or(24, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let [mut scan, mut graph] = [Strategy::Scan, Strategy::Graph].map(|by| Game::new(seed, by));
        let mut copies = 0;
        for step in 0..STEPS {
            scan.step();
            graph.step();
            for client in 0..CONNECTIONS {
                let (ours, theirs) = (scan.view(client), graph.view(client));
                let differing = ours.iter().zip(&theirs).find(|(a, b)| a != b);
                assert!(ours == theirs, "seed {seed}, step {step}: {differing:?}");
                copies += ours.len();
            }
        }
        assert!((STEPS..STEPS * CONNECTIONS * OBJECTS).contains(&copies), "seed {seed} is dull");
    }
}
