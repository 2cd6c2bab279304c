//! A long game of every feature, in which the memory of each peer is counted apart.

use std::collections::BTreeSet;
use std::time::Duration;

use allocation_counter::{measure, opt_out};
use fastrand::Rng;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::{DisconnectReason, ServerConfig};
use replicate_tests::Script;

use crate::game::{self, Host};

const PERIODS: usize = 8;

/// Something, and the bytes that calls on it have allocated and not freed.
struct Weighed<T> {
    value: T,
    bytes: i64,
}

impl<T> Weighed<T> {
    fn new(make: impl FnOnce() -> T) -> Self {
        let mut value = None;
        let bytes = measure(|| value = Some(make())).bytes_current;
        Self { value: value.unwrap(), bytes }
    }

    fn with(&mut self, act: impl FnOnce(&mut T)) {
        self.bytes += measure(|| act(&mut self.value)).bytes_current;
    }
}

/// Loses, delays and reorders packets. Its memory is no peer's.
struct Wire {
    packets: Vec<(ConnectionId, Vec<u8>)>,
    rng: Rng,
}

impl Wire {
    fn send(&mut self, connection: ConnectionId, packet: &[u8]) {
        if self.rng.u8(..10) > 0 {
            opt_out(|| self.packets.push((connection, packet.to_vec())));
        }
    }

    fn arrivals(&mut self) -> Vec<(ConnectionId, Vec<u8>)> {
        self.packets.extract_if(.., |_| self.rng.bool()).collect()
    }
}

struct Soak {
    server: Weighed<(Host, Server)>,
    players: Vec<(ConnectionId, Weighed<Client>)>,
    to_server: Wire,
    to_clients: Wire,
    rng: Rng,
    now: Duration,
}

impl Soak {
    fn new() -> Self {
        let [to_server, to_clients] =
            [1, 2].map(|seed| Wire { packets: Vec::new(), rng: Rng::with_seed(seed) });
        game::schema();
        let server = Weighed::new(|| Host::new(3, ServerConfig::default()));
        let (rng, now) = (Rng::with_seed(4), Duration::ZERO);
        let mut soak = Self { server, players: Vec::new(), to_server, to_clients, rng, now };
        for _ in 0..3 {
            let player = (soak.connect(), Weighed::new(|| Client::new(game::schema())));
            soak.players.push(player);
        }
        soak
    }

    fn connect(&mut self) -> ConnectionId {
        let mut connection = None;
        self.server.with(|(_, server)| {
            let id = *connection.insert(server.connect().unwrap());
            server.admit(id).unwrap();
        });
        connection.unwrap()
    }

    /// The first two players stay for the whole game, since a reconnect would free their leaks.
    fn reconnect_the_last(&mut self) {
        let connection = self.connect();
        let old = std::mem::replace(&mut self.players[2].0, connection);
        self.players[2].1.with(Client::reconnect);
        self.server.with(|(_, server)| {
            server.end_connection(old, DisconnectReason::ClosedByClient).unwrap();
        });
    }

    fn tick(&mut self, plays: bool) {
        self.now += Duration::from_secs(1) / 30;
        let (now, inbound) = (self.now, self.to_server.arrivals());
        self.server.with(|(host, server)| {
            for (from, packet) in &inbound {
                assert!(server.receive(now, *from, packet).err().is_none_or(|e| e.is_routine()));
            }
            if plays {
                host.play(server);
            }
            server.tick(now, |to, packet| self.to_clients.send(to, packet));
        });
        let outbound = self.to_clients.arrivals();
        for (connection, client) in &mut self.players {
            client.with(|client| {
                for (_, packet) in outbound.iter().filter(|(to, _)| to == connection) {
                    assert!(client.receive(now, packet).err().is_none_or(|e| e.is_routine()));
                }
                if plays {
                    game::play(client, now, &mut self.rng);
                }
                client.send(now, |packet| self.to_server.send(*connection, packet));
            });
        }
    }

    /// Plays, and returns the mean bytes of the server and of each client.
    fn period(&mut self, ticks: u64) -> [i64; 4] {
        let mut sums = [0; 4];
        for tick in 0..ticks {
            if tick % 50 == 25 {
                self.reconnect_the_last();
            }
            self.tick(true);
            let clients = self.players.iter().map(|(_, client)| client.bytes);
            let peers = std::iter::once(self.server.bytes).chain(clients);
            sums.iter_mut().zip(peers).for_each(|(sum, bytes)| *sum += bytes);
        }
        sums.map(|sum| sum / ticks as i64)
    }
}

/// `SOAK_TICKS` makes it longer.
#[test]
fn a_long_game_of_every_feature_has_flat_memory_on_every_peer() {
    let ticks = std::env::var("SOAK_TICKS").map_or(4800, |ticks| ticks.parse().unwrap());
    let mut soak = Soak::new();
    let periods = [(); PERIODS].map(|()| soak.period(ticks / PERIODS as u64));
    println!("mean bytes of the server and three clients, in each eighth of {ticks} ticks:");
    periods.iter().for_each(|period| println!("{period:?}"));
    for (middle, last) in periods[PERIODS / 2 - 1].into_iter().zip(periods[PERIODS - 1]) {
        // A buffer may still reach a new peak.
        assert!(last < middle + middle / 5, "memory grew from {middle} to {last} bytes");
    }

    (0..150).for_each(|_| soak.tick(false));
    for (_, client) in &soak.players {
        game::assert_converged(&soak.server.value.1, &client.value);
    }
}

#[test]
fn the_game_gives_its_clients_every_kind_of_event() {
    let (mut host, server) = Host::new(1, ServerConfig::default());
    let (mut sim, rng) = (Simulation::with_server(server, 1), &mut Rng::with_seed(1));
    let players = [(); 2].map(|()| sim.connect(Link::default().latency_ms(50)));
    let mut kinds = BTreeSet::new();
    for _ in 0..600 {
        host.play(sim.server_mut());
        sim.step();
        for player in players {
            let (now, client) = (sim.now(), sim.client_mut(player));
            let kind = |event| format!("{event:?}").split([' ', '(']).next().map(String::from);
            while let Some(event) = client.poll_event() {
                game::load(client, &event);
                kinds.extend(kind(event));
            }
            game::play(client, now, rng);
        }
    }
    sim.sync();
    let expected = "Acquired Admitted AuthorityGained AuthorityLost AuthorityRefused \
        AuthorityRequested Call Changed Connected Corrected Despawned EffectCancelled \
        InterestEnter InterestExit KeyRefused LoadLevel MasterChanged PlacedDestroyed Released \
        Response SpawnAnswered SpawnConfirmed SpawnWithdrawn Spawned Synced UnloadLevel";
    assert_eq!(Vec::from_iter(kinds).join(" "), expected);
}
