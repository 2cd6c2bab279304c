//! The game that the rows of features play: 1,000 objects, of which 300 move in each tick.

use std::time::Duration;

use peer_replicate::{Session, TickCost};
use replicate_runtime::Viewpoint;
use replicate_runtime::prelude::*;
use workload::{Conditions, Rng};

use crate::units::{Part, Unit};

const OBJECTS: usize = 1000;
/// The step to which positions are rounded, and a little for the rounding of floats.
const TOLERANCE: f32 = 0.011;

/// How much of the game is played.
#[derive(Clone, Copy)]
pub struct Size {
    pub clients: usize,
    /// The measured ones.
    pub ticks: usize,
}

/// How a row differs from the baseline, apart from its type of object.
#[derive(Clone, Copy)]
pub struct Setup {
    pub hz: u32,
    pub history_ticks: Option<u32>,
    /// The clients' round trips are spread evenly between these.
    pub round_trips_ms: [u32; 2],
    pub jitter_ms: u64,
    pub loss: f64,
    /// Bytes a second for each client.
    pub budget: Option<u32>,
    /// Whether each tick moves a new random set of objects.
    pub movers_vary: bool,
    /// How many of the movers have owners. They are dealt out to the clients in turn.
    pub owned: usize,
    /// Whether owners move their objects, in place of the server.
    pub owners_write: bool,
    /// Whether clients steer and predict their objects.
    pub predicts: bool,
    /// How many further movers every client predicts.
    pub shared: usize,
    /// How many teams the clients are dealt out to.
    pub teams: usize,
    /// Whether every other client spectates the one before it, and has no viewer.
    pub spectators: bool,
    /// Whether a rule triples the priority of a teammate's objects.
    pub priority_rule: bool,
    pub components: Components,
    /// Whether each client's viewer follows a mover.
    pub viewers: bool,
    /// Whether the server moves the viewers itself, with `Viewpoint::following`.
    pub following: bool,
    /// Whether clients call `begin_frame`.
    pub draws: bool,
    /// In each tick.
    pub multicasts: usize,
    pub reliable: bool,
    /// Whether each owned object's owner makes a request on it in each tick.
    pub requests: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Components {
    None,
    /// Each owned object has one, which never changes.
    OnOwned,
    /// Each object has one, which never changes.
    Idle,
    /// Each object has one, which changes whenever the object moves.
    Changing,
}

impl Setup {
    pub const BASELINE: Self = Self {
        hz: 30,
        history_ticks: None,
        round_trips_ms: [0, 0],
        jitter_ms: 0,
        loss: 0.0,
        budget: None,
        movers_vary: false,
        owned: 0,
        owners_write: false,
        predicts: false,
        shared: 0,
        teams: 0,
        spectators: false,
        priority_rule: false,
        components: Components::None,
        viewers: false,
        following: false,
        draws: false,
        multicasts: 0,
        reliable: false,
        requests: false,
    };

    fn link(&self, client: usize, clients: usize) -> Conditions {
        let [nearest, farthest] = self.round_trips_ms.map(f64::from);
        let share = client as f64 / (clients - 1).max(1) as f64;
        Conditions {
            delay: Duration::from_secs_f64((nearest + (farthest - nearest) * share) / 2e3),
            jitter: Duration::from_millis(self.jitter_ms),
            late: 0.0,
            loss: self.loss,
        }
    }
}

/// Plays the game and checks its outcome. Returns the means for a tick of the server's
/// microseconds, one client's microseconds, and the bytes to one client.
pub fn play<T: Unit>(setup: Setup, size: Size) -> [f64; 3] {
    let mut game = Game::<T>::new(setup, size.clients);
    // Under a budget, the first sync takes longer.
    let warm_up_seconds = if setup.budget.is_some() { 5 } else { 2 };
    for _ in 0..warm_up_seconds * setup.hz {
        game.tick();
    }
    game.session.is_measured = true;
    let costs: Vec<_> = (0..size.ticks).map(|_| game.tick()).collect();
    game.session.is_measured = false;
    game.finish();

    let mean =
        |figure: fn(&TickCost) -> f64| costs.iter().map(figure).sum::<f64>() / size.ticks as f64;
    [
        mean(|cost| cost.server.as_secs_f64() * 1e6),
        mean(|cost| cost.clients.as_secs_f64() * 1e6) / size.clients as f64,
        mean(|cost| cost.bytes.iter().sum::<usize>() as f64) / size.clients as f64,
    ]
}

/// Each object circles a point of its own on a map of 500 m, at 5 m/s.
fn place(object: usize, seconds: f32) -> [f32; 3] {
    let (x, y) = ((object * 37 % 500) as f32, (object * 7919 % 499) as f32);
    let angle = object as f32 + seconds * 0.25;
    [x + 20.0 * angle.cos(), y + 20.0 * angle.sin(), 1.0]
}

fn is_near(a: [f32; 3], b: [f32; 3]) -> bool {
    a.iter().zip(b).all(|(a, b)| (a - b).abs() <= TOLERANCE)
}

struct Game<T> {
    setup: Setup,
    session: Session,
    units: Vec<Handle<T>>,
    /// By object: its component.
    parts: Vec<Option<Handle<Part>>>,
    /// By object: where the game last put it.
    places: Vec<[f32; 3]>,
    movers: Vec<usize>,
    rng: Rng,
    ticks: u32,
    /// By object.
    calls_made: Vec<usize>,
    requests_made: usize,
}

impl<T: Unit> Game<T> {
    fn new(setup: Setup, clients: usize) -> Self {
        let schema = T::register_calls(Schema::builder().register::<T>().register::<Part>());
        let schema = match setup.predicts {
            true => schema.tick_rate(setup.hz),
            false => schema,
        };
        let config = match setup.history_ticks {
            Some(ticks) => ServerConfig::default().history_ticks(ticks),
            None => ServerConfig::default(),
        };
        let links = (0..clients).map(|client| setup.link(client, clients));
        let tick_length = Duration::from_secs(1) / setup.hz;
        let mut session = Session::new(schema.build().unwrap(), config, tick_length, links);
        session.draws = setup.draws;
        let (server, connections) = (&mut session.server, &session.connections);
        if let Some(budget) = setup.budget {
            for &connection in connections {
                server.set_bandwidth(connection, budget).unwrap();
            }
        }

        let places: Vec<_> = (0..OBJECTS).map(|object| place(object, 0.0)).collect();
        let movers: Vec<_> = (0..OBJECTS).filter(|object| object % 10 < 3).collect();
        let (mut units, mut parts) = (Vec::new(), Vec::new());
        for (object, &position) in places.iter().enumerate() {
            let mut unit = T::default();
            unit.set_position(position);
            unit.change(object as u32);
            let unit = server.spawn(unit).unwrap();
            let has_part = match setup.components {
                Components::None => false,
                Components::OnOwned => movers[..setup.owned].contains(&object),
                Components::Idle | Components::Changing => true,
            };
            units.push(unit);
            parts.push(has_part.then(|| server.add_component(unit, Part(object as u16)).unwrap()));
        }
        for (&object, &owner) in movers[..setup.owned].iter().zip(connections.iter().cycle()) {
            server.set_owner(units[object], Some(owner)).unwrap();
        }
        for &object in &movers[setup.owned..][..setup.shared] {
            for &connection in connections {
                server
                    .set_predicted(units[object], connection, true)
                    .unwrap();
            }
        }
        for (client, &connection) in connections.iter().enumerate() {
            let team = client.checked_rem(setup.teams).map(|team| team as u64);
            server.set_team(connection, team).unwrap();
            if setup.spectators && client % 2 == 1 {
                let player = connections[client - 1];
                server.spectate(connection, Some(player)).unwrap();
            } else if setup.following {
                let viewer = Viewpoint::following(units[movers[client % movers.len()]]);
                server.set_viewers(connection, &[viewer]).unwrap();
            }
        }
        if setup.priority_rule {
            server
                .set_priority_rule::<T>(|unit, _, to| if to.is_teammate(unit) { 3.0 } else { 1.0 })
                .unwrap();
        }
        Self {
            setup,
            session,
            units,
            parts,
            places,
            movers,
            rng: Rng::new(2),
            ticks: 0,
            calls_made: vec![0; OBJECTS],
            requests_made: 0,
        }
    }

    fn tick(&mut self) -> TickCost {
        self.ticks += 1;
        let (setup, tick) = (self.setup, self.ticks as usize);
        if setup.movers_vary {
            self.movers = (0..OBJECTS).filter(|_| self.rng.chance(0.3)).collect();
        }
        for &object in &self.movers {
            self.places[object] = place(object, tick as f32 / setup.hz as f32);
        }
        let written = if setup.owners_write { setup.owned } else { 0 };
        let (moved_by_clients, moved_by_server) = self.movers.split_at(written);
        // The calls wait a second, so that every client has joined and gets them all.
        let calls = setup.multicasts * usize::from(self.ticks > setup.hz);
        let asks = setup.requests && self.ticks > setup.hz;
        let connections = self.session.connections.clone();

        let on_server = |server: &mut Server| {
            for &object in moved_by_server {
                let unit = &mut server[self.units[object]];
                unit.set_position(self.places[object]);
                if (tick + object * 7).is_multiple_of(30) {
                    unit.change((tick / 30 + object) as u32);
                }
                if setup.components == Components::Changing {
                    server[self.parts[object].unwrap()].0 += 1;
                }
            }
            if setup.viewers && !setup.following {
                for (&connection, &object) in connections.iter().zip(self.movers.iter().cycle()) {
                    server.set_viewer(connection, self.places[object]).unwrap();
                }
            }
            for call in 0..calls {
                let object = self.movers[(tick * 7 + call * 3) % self.movers.len()];
                T::multicast(server, self.units[object], setup.reliable);
                self.calls_made[object] += 1;
            }
        };
        let now = self.session.next_time();
        let on_client = |index: usize, client: &mut Client| {
            let askers = &self.movers[..if asks { setup.owned } else { 0 }];
            for &object in askers.iter().skip(index).step_by(connections.len()) {
                T::request(client, self.units[object]);
                self.requests_made += 1;
            }
            if setup.predicts {
                let (owned, others) = self.movers.split_at(setup.owned);
                let own = owned.iter().skip(index).step_by(connections.len());
                for &object in own.clone() {
                    T::steer(client, self.units[object], tick);
                }
                let simulate = |step: &mut Step| {
                    let seconds = step.tick() as f32 / setup.hz as f32;
                    for &object in own.clone().chain(&others[..setup.shared]) {
                        if let Some(unit) = step.get_mut(self.units[object]) {
                            unit.set_position(place(object, seconds));
                        }
                    }
                    Ok(())
                };
                client.predict(now, simulate).unwrap();
            }
            for &object in moved_by_clients
                .iter()
                .skip(index)
                .step_by(connections.len())
            {
                let unit = self.units[object];
                if client.has_authority(unit) {
                    let unit = client.get_mut(unit).unwrap();
                    unit.set_position(self.places[object]);
                }
            }
        };
        self.session.step(on_server, on_client)
    }

    /// Lets the clients catch up, and panics unless they have what they should.
    fn finish(&mut self) {
        for client in self.session.clients.iter().filter(|_| self.setup.predicts) {
            let stats = client.prediction_stats();
            // Only the start of a prediction takes a rollback.
            let is_right = (1..5).contains(&stats.rollbacks) && stats.tick > self.ticks.into();
            assert!(is_right, "a client has not predicted: {stats:?}");
        }
        self.session.settle();
        if self.setup.draws {
            // Samples are at most a second behind.
            (0..self.setup.hz).for_each(|_| _ = self.session.idle());
        }
        for (&unit, &place) in self.units.iter().zip(&self.places) {
            let position = self.session.server[unit].position();
            assert!(is_near(position, place), "a write did not reach the server");
        }
        for client in 0..self.session.clients.len() {
            (0..OBJECTS).for_each(|object| self.check_copy(client, object));
        }
        let may_lose_calls = !self.setup.reliable && self.setup.loss > 0.0;
        assert_eq!(self.session.responses_received, self.requests_made);
        for client in 0..self.session.clients.len() {
            let [made, received] = self.calls(client);
            let fewest = made * if may_lose_calls { 8 } else { 10 } / 10;
            let is_right = (fewest..=made).contains(&received);
            assert!(is_right, "a client got {received} of {made} calls");
        }
    }

    /// How many calls were made for a client, and how many it has had as events or in handlers.
    fn calls(&self, index: usize) -> [usize; 2] {
        let session = &self.session;
        let [mut made, mut received] = [0, session.calls_received[index]];
        for (&unit, &calls) in self.units.iter().zip(&self.calls_made) {
            let is_owner = session.server.owner(unit) == Some(session.connections[index]);
            made += if T::SKIPS_OWNER && is_owner { 0 } else { calls };
            received += session.clients[index].get(unit).map_or(0, T::calls_handled);
        }
        [made, received]
    }

    fn check_copy(&self, index: usize, object: usize) {
        let (server, client) = (&self.session.server, &self.session.clients[index]);
        let (connection, unit) = (self.session.connections[index], self.units[object]);
        let check = |is_right: bool, what: &str| {
            assert!(is_right, "client {index}, object {object}: wrong {what}");
        };
        let is_relevant = !self.setup.viewers || server.explain(connection, unit).unwrap().relevant;
        check(client.contains(unit) == is_relevant, "presence");
        let Some(copy) = client.get(unit) else { return };
        let (truth, owner) = (&server[unit], server.owner(unit));
        let is_teammate =
            self.setup.teams > 0 && server.team_of(unit) == server.team_of(connection);
        let is_watched = owner.is_some() && owner == server.spectated_by(connection);
        let is_owner = owner == Some(connection) || is_watched || is_teammate;
        check(is_near(copy.position(), truth.position()), "position");
        check(copy.agrees_with(truth, is_owner), "fields");
        if let Some(part) = self.parts[object] {
            check(client.get(part) == server.get(part), "component");
        }
        // A prediction stays where the game last stepped it.
        if self.setup.draws && !self.setup.predicts {
            let drawn = client.sample(unit).unwrap().position();
            check(is_near(drawn, truth.position()), "sample");
        }
    }
}
