//! Games between a server, a bystander and the subject, whose packets are kept. A game repeats
//! exactly, so either end of the subject's connection can be played again without the other.

use std::sync::OnceLock;
use std::time::Duration;

use fastrand::Rng;
use replicate_runtime::ServerConfig;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};

use crate::game::{self, Host};
use crate::messages::Channel;

const GAMES: u8 = 32;
const TICKS: usize = 40;
pub const SEED_TICKS: usize = 4;

/// The server, and an honest client.
pub struct Stage {
    pub sim: Simulation,
    pub subject: ConnectionId,
    bystander: ConnectionId,
    host: Host,
    rng: Rng,
}

impl Stage {
    pub fn new(game: u8) -> Self {
        let seed = u64::from(game % GAMES);
        // Short histories expire, and low rates throttle, within a game.
        let config =
            ServerConfig::default().client_call_rate(if seed % 8 == 2 { 20 } else { 1000 });
        let config = if seed % 4 == 1 { config.history_ticks(4) } else { config };
        let (host, mut server) = Host::new(seed, config);
        let subject = server.connect().unwrap();
        server.admit(subject).unwrap();
        server.set_viewer(subject, [0.0; 3]).unwrap();
        let mut sim = Simulation::with_server(server, seed);
        if seed % 8 == 3 {
            // At this rate the server asks its clients to keep a longer history.
            sim.set_tick_rate(128);
        }
        let bystander = sim.connect(Link::default());
        Self { sim, subject, bystander, host, rng: Rng::with_seed(!seed) }
    }

    /// Plays a tick, and passes on the subject's packets.
    pub fn tick(&mut self, mut send: impl FnMut(&[u8])) {
        self.host.play(self.sim.server_mut());
        self.sim.step_with(|to, packet| {
            if to == self.subject {
                send(packet);
            }
        });
        let now = self.sim.now();
        game::play(self.sim.client_mut(self.bystander), now, &mut self.rng);
    }

    /// What clients have written.
    pub fn carts(&self) -> String {
        format!("{:?}", self.sim.server().iter::<game::Cart>().collect::<Vec<_>>())
    }

    /// Stops the game, and checks the bystander's view. The subject stays silent.
    pub fn assert_bystander_converges(mut self) {
        // The rate limit may be holding back its writes.
        for _ in 0..600 {
            if self.sim.client(self.bystander).is_settled() {
                break;
            }
            self.sim.step();
        }
        // Longer than any object waits for its update rate, at any tick rate.
        let end = self.sim.now() + Duration::from_millis(250);
        while self.sim.now() < end {
            self.sim.step();
        }
        game::assert_converged(self.sim.server(), self.sim.client(self.bystander));
    }
}

/// The subject's client.
pub struct Subject {
    pub client: Client,
    pub now: Duration,
    rng: Rng,
}

impl Subject {
    pub fn new(game: u8) -> Self {
        let rng = Rng::with_seed(u64::from(game % GAMES) << 32);
        Self { client: Client::new(game::schema()), now: Duration::ZERO, rng }
    }

    pub fn frame(&mut self, send: impl FnMut(&[u8])) {
        game::play(&mut self.client, self.now, &mut self.rng);
        self.client.send(self.now, send);
        self.now += Duration::from_secs(1) / 30;
    }
}

/// The packets that arrive in a tick, in the order of the fields.
#[derive(Default)]
pub struct Exchange {
    pub to_client: Vec<Vec<u8>>,
    pub to_server: Vec<Vec<u8>>,
    /// The subject's end of the channel, before the tick.
    pub channel: Channel,
}

pub struct Recording(pub Vec<Exchange>);

impl Recording {
    pub fn of(game: u8) -> &'static Self {
        static ALL: [OnceLock<Recording>; GAMES as usize] = [const { OnceLock::new() }; _];
        ALL[usize::from(game % GAMES)].get_or_init(|| Self::play(game % GAMES))
    }

    /// Packets to the subject are delayed, reordered and lost once its handshake is done.
    fn play(game: u8) -> Self {
        let (mut stage, mut subject) = (Stage::new(game), Subject::new(game));
        let (mut faults, mut channel) = (Rng::with_seed(game.into()), Channel::default());
        let mut ticks: Vec<_> = (0..TICKS).map(|_| Exchange::default()).collect();
        for tick in 0..TICKS {
            ticks[tick].channel = channel.clone();
            for packet in &ticks[tick].to_client {
                let outcome = subject.client.receive(subject.now, packet);
                assert!(outcome.err().is_none_or(|error| error.is_routine()), "{outcome:?}");
            }
            subject.frame(|packet| ticks[tick].to_server.push(packet.to_vec()));
            for packet in &ticks[tick].to_server {
                let now = stage.sim.now();
                stage.sim.server_mut().receive(now, stage.subject, packet).unwrap();
                channel.split(packet);
            }
            stage.tick(|packet| {
                let delays = [1, 1, 1, 1, 1, 1, 2, 3, TICKS];
                let delay = if tick < 2 { 1 } else { faults.choice(delays).unwrap() };
                if let Some(arrival) = ticks.get_mut(tick + delay) {
                    arrival.to_client.push(packet.to_vec());
                }
            });
        }
        assert!(subject.client.is_connected());
        Self(ticks)
    }

    /// The ticks before an input's start, and those from there on. The handshake is in the first.
    pub fn split(&self, start: u8) -> (&[Exchange], &[Exchange]) {
        self.0.split_at(3 + usize::from(start) % (TICKS - 8))
    }
}

/// Points all over the games, from each of which a seed plays [`SEED_TICKS`].
pub fn starts() -> impl Iterator<Item = (u8, u8)> {
    let starts = (0..TICKS as u8 - 8).step_by(SEED_TICKS);
    (0..GAMES).flat_map(move |game| starts.clone().map(move |start| (game, start)))
}
