//! Faults, budgets, and connections that come and go.

use replicate_runtime::Recipients;
use replicate_runtime::sim::Link;

use crate::checks::{Meter, Watcher};
use crate::run::{Player, Storm};
use crate::values::Pen;

moves! {
    change_weather: 3,
    black_out_to_client: 1,
    black_out_to_server: 1,
    stall_client: 1,
    stall_server: 1,
    set_budget: 2,
    set_packet_size: 1,
    join_late: 1,
    kick: 1,
    quit: 1,
    reconnect: 1,
}

/// The faults of one direction of a link.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weather {
    latency_ms: u32,
    pub jitter_ms: u32,
    pub loss: f64,
    pub duplicate: f64,
    pub bursts: f64,
}

impl Weather {
    fn new(pen: &mut Pen) -> Self {
        Self {
            latency_ms: pen.any(&[0, 20, 50, 50, 120]),
            jitter_ms: pen.any(&[0, 0, 40, 100, 300]),
            loss: pen.any(&[0.0, 0.05, 0.1, 0.2, 0.3, 0.5]),
            duplicate: pen.any(&[0.0, 0.1, 0.4]),
            bursts: pen.any(&[0.0, 0.0, 0.03]),
        }
    }

    fn link(self) -> Link {
        let link = Link::default().latency_ms(self.latency_ms).jitter_ms(self.jitter_ms);
        link.loss(self.loss).duplicate(self.duplicate).bursts(self.bursts, 200)
    }
}

impl Storm<'_> {
    pub fn add_player(&mut self) {
        let (weather, settings) = (Weather::new(&mut self.pen), self.truth.settings);
        let client = settings.client(self.sim.server().schema());
        let id = self.sim.connect_client(client, weather.link());
        self.trace(format_args!("  new connection {id}, {weather:?}"));
        let meter = Meter::new(settings.packet_size);
        self.players.push(Player { id, weather, watcher: Watcher::default(), meter });
        self.truth.outlooks.push(self.truth.new_outlook(id, false));
        self.place_viewers(self.players.len() - 1, 1);
    }

    /// The game admits a connection a few steps after it has been made, or after its handshake.
    pub fn admit_some(&mut self) {
        for outlook in &mut self.truth.outlooks {
            if !outlook.admitted && !outlook.closed && self.pen.one_in(4) {
                self.sim.server_mut().admit(outlook.id).unwrap();
                outlook.admitted = true;
            }
        }
    }

    fn reconnect(&mut self, player: usize) {
        let Player { id: old, weather, .. } = self.players[player];
        let id = self.sim.reconnect(old, weather.link());
        self.trace(format_args!("  connection {old} becomes {id}"));
        self.check_server_between_ticks();
        self.check_client_events(player, id);
        let meter = Meter::new(self.truth.settings.packet_size);
        self.players[player] = Player { id, weather, watcher: Watcher::default(), meter };
        self.truth.outlooks[player] = self.truth.new_outlook(id, true);
        self.place_viewers(player, 1);
    }

    fn has_ended(&self, player: usize) -> bool {
        let client = self.sim.client(self.players[player].id);
        self.truth.outlooks[player].closed || client.disconnect_reason().is_some()
    }

    /// Reconnects each client whose connection has ended, with this chance.
    pub fn revive(&mut self, chance: f64) {
        for player in 0..self.players.len() {
            if self.has_ended(player) && self.pen.random.f64() < chance {
                self.reconnect(player);
            }
        }
    }

    fn set_budget(&mut self, player: usize, budget: Option<u32>) {
        let (server, Player { id, meter, .. }) = (self.sim.server_mut(), &mut self.players[player]);
        match budget {
            Some(budget) => server.set_bandwidth(*id, budget).unwrap(),
            None => server.clear_bandwidth(*id).unwrap(),
        }
        meter.set_budget(budget);
    }

    /// Latency stays, and so does a budget, raised so that the calm is short.
    pub fn stop_faults(&mut self) {
        self.sim.stall_server(0);
        for player in 0..self.players.len() {
            let Player { id, weather, .. } = &mut self.players[player];
            *weather = Weather { latency_ms: weather.latency_ms.min(50), ..Weather::default() };
            self.sim.set_link(*id, weather.link());
            self.sim.black_out_to(*id, 0);
            self.sim.black_out_from(*id, 0);
            self.sim.stall_client(*id, 0);
            if self.sim.server().bandwidth(*id).is_some() {
                self.set_budget(player, Some(20_000));
            }
        }
        self.resume_writers();
        // A connection that has lost its last keep-alives must not seem settled, and then time out.
        self.message(Recipients::All, true);
    }

    /// The longest outlasts a handover's time-out, and the shortest that a connection can have.
    fn outage(&mut self) -> Option<u32> {
        let longer = if self.truth.settings.timeout.as_secs() == 3 { 3300 } else { 600 };
        self.pen
            .one_in(2)
            .then(|| self.choose(&[100, 100, 200, 300, 400, longer, longer, 1200, 3300]))
    }
}

fn change_weather(storm: &mut Storm<'_>) -> Option<()> {
    let (player, id) = storm.any_player();
    let [to_client, to_server] = [(); 2].map(|()| Weather::new(&mut storm.pen));
    storm.trace(format_args!("  to the client {to_client:?}, to the server {to_server:?}"));
    storm.sim.set_links(id, to_client.link(), to_server.link());
    storm.players[player].weather = to_client;
    Some(())
}

fn black_out_to_client(storm: &mut Storm<'_>) -> Option<()> {
    let ((_, id), length) = (storm.any_player(), storm.outage()?);
    storm.sim.black_out_to(id, length);
    Some(())
}

fn black_out_to_server(storm: &mut Storm<'_>) -> Option<()> {
    let ((_, id), length) = (storm.any_player(), storm.outage()?);
    storm.sim.black_out_from(id, length);
    Some(())
}

fn stall_client(storm: &mut Storm<'_>) -> Option<()> {
    let ((_, id), length) = (storm.any_player(), storm.outage()?);
    storm.sim.stall_client(id, length);
    Some(())
}

fn stall_server(storm: &mut Storm<'_>) -> Option<()> {
    let length = storm.outage().filter(|&length| length <= 400)?;
    storm.sim.stall_server(length);
    Some(())
}

fn set_budget(storm: &mut Storm<'_>) -> Option<()> {
    let (player, _) = storm.player()?;
    let budget = storm.choose(&[None, Some(300), Some(1500), Some(4000), Some(20_000)]);
    storm.set_budget(player, budget);
    Some(())
}

fn set_packet_size(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, id), size) = (storm.player()?, storm.choose(&[256, 300, 1200, 9000]));
    storm.server().set_packet_size(id, size).unwrap();
    storm.sim.client_mut(id).set_packet_size(size).unwrap();
    storm.players[player].meter.packet_size = size;
    Some(())
}

fn join_late(storm: &mut Storm<'_>) -> Option<()> {
    (storm.players.len() < 4 && storm.pen.one_in(2)).then(|| storm.add_player())
}

fn kick(storm: &mut Storm<'_>) -> Option<()> {
    let (player, id) = storm.player().filter(|_| storm.pen.one_in(6))?;
    if storm.truth.outlooks[player].admitted {
        storm.truth.kick(player, storm.sim.now());
        storm.truth.outlooks[player].calls_at_kick = Some(storm.calls.len());
    }
    storm.server().disconnect(id, "kicked").unwrap();
    storm.check_server_between_ticks();
    Some(())
}

fn quit(storm: &mut Storm<'_>) -> Option<()> {
    let (player, id) = storm.player().filter(|_| storm.pen.one_in(6))?;
    if storm.sim.client(id).is_connected() {
        storm.truth.outlooks[player].quit_at = Some(storm.sim.now());
    }
    storm.sim.client_mut(id).disconnect();
    storm.check_client_events(player, id);
    Some(())
}

fn reconnect(storm: &mut Storm<'_>) -> Option<()> {
    let (player, _) = storm.any_player();
    storm.pen.one_in(4).then(|| storm.reconnect(player))
}
