//! Faults, budgets, and connections that come and go.

use replicate_runtime::sim::Link;
use replicate_runtime::{DisconnectReason, Recipients};

use crate::checks::{Observer, PacketLog};
use crate::generator::Generator;
use crate::run::{Player, Storm};
use crate::settings::Settings;

moves! {
    change_faults: 3,
    black_out_to_client: 1,
    black_out_to_server: 1,
    stall_client: 1,
    stall_server: 1,
    set_budget: 2,
    set_packet_size: 1,
    join_late: 1,
    kick: 1,
    cut_off: 1,
    lose_link: 1,
    quit: 1,
    reconnect: 1,
}

/// The faults of one direction of a link.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    pub latency_ms: u32,
    pub jitter_ms: u32,
    pub loss: f64,
    pub duplicate: f64,
    pub bursts: f64,
}

impl Faults {
    fn new(settings: &Settings, random: &mut Generator) -> Self {
        let is_slow = settings.has_long_delays && !random.one_in(3);
        Self {
            latency_ms: random.any(if is_slow {
                &[250, 550, 700, 1200]
            } else {
                &[0, 20, 50, 50, 120]
            }),
            jitter_ms: random.any(&[0, 0, 40, 100, if is_slow { 600 } else { 300 }]),
            loss: random.any(&[0.0, 0.05, 0.1, 0.2, 0.3, 0.5]),
            duplicate: random.any(&[0.0, 0.1, 0.4]),
            bursts: random.any(&[0.0, 0.0, 0.03]),
        }
    }

    fn link(self) -> Link {
        let link = Link::default().latency_ms(self.latency_ms).jitter_ms(self.jitter_ms);
        link.loss(self.loss).duplicate(self.duplicate).bursts(self.bursts, 200)
    }
}

impl Storm<'_> {
    pub fn add_player(&mut self) {
        let (faults, settings) =
            (Faults::new(&self.model.settings, &mut self.random), self.model.settings);
        let client = settings.client(self.sim.server().schema());
        let id = self.sim.connect_client(client, faults.link());
        self.trace(format_args!("  new connection {id}, {faults:?}"));
        let packet_log = PacketLog::new(settings.packet_size);
        self.players.push(Player { id, faults, observer: Observer::default(), packet_log });
        self.model.peers.push(self.model.new_peer(id, false));
        self.place_viewers(self.players.len() - 1, 1);
        self.change_team(self.players.len() - 1);
    }

    /// The game admits a connection a few steps after it has been made, or after its handshake.
    pub fn admit_some(&mut self) {
        for peer in &mut self.model.peers {
            if !peer.admitted && !peer.closed && self.random.one_in(4) {
                self.sim.server_mut().admit(peer.id).unwrap();
                peer.admitted = true;
            }
        }
    }

    fn reconnect(&mut self, player: usize) {
        let Player { id: old, faults, .. } = self.players[player];
        let id = self.sim.reconnect(old, faults.link());
        self.trace(format_args!("  connection {old} becomes {id}"));
        self.check_server_between_ticks();
        self.check_client_events(player, id);
        let last = &mut self.players[player];
        let observer = std::mem::take(&mut last.observer);
        last.id = id;
        if id == old {
            last.observer.predictions.choices = observer.predictions.choices;
            last.packet_log.set_budget(self.sim.server().bandwidth(id));
            self.model.peers[player].first_own_call = self.calls.len();
            return self.model.peers[player].start_over();
        }
        last.packet_log = PacketLog::new(self.model.settings.packet_size);
        self.model.peers[player] = self.model.new_peer(id, true);
        self.place_viewers(player, 1);
    }

    fn has_ended(&self, player: usize) -> bool {
        let client = self.sim.client(self.players[player].id);
        self.model.peers[player].closed || client.disconnect_reason().is_some()
    }

    /// Reconnects each client whose connection has ended, with this chance.
    pub fn reconnect_ended(&mut self, chance: f64) {
        for player in 0..self.players.len() {
            if self.has_ended(player) && self.random.rng.f64() < chance {
                self.reconnect(player);
            }
        }
    }

    pub fn change_faults(&mut self, player: usize) {
        let [to_client, to_server] =
            [(); 2].map(|()| Faults::new(&self.model.settings, &mut self.random));
        self.trace(format_args!("  to the client {to_client:?}, to the server {to_server:?}"));
        self.sim.set_links(self.players[player].id, to_client.link(), to_server.link());
        self.players[player].faults = to_client;
    }

    fn set_budget(&mut self, player: usize, budget: Option<u32>) {
        let (server, Player { id, packet_log, .. }) =
            (self.sim.server_mut(), &mut self.players[player]);
        match budget {
            Some(budget) => server.set_bandwidth(*id, budget).unwrap(),
            None => server.clear_bandwidth(*id).unwrap(),
        }
        packet_log.set_budget(budget);
    }

    /// Latency stays, and so does a budget, raised so that the game soon settles.
    pub fn stop_faults(&mut self) {
        self.sim.stall_server(0);
        for player in 0..self.players.len() {
            let Player { id, faults, .. } = &mut self.players[player];
            *faults = Faults { latency_ms: faults.latency_ms.min(50), ..Faults::default() };
            self.sim.set_link(*id, faults.link());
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

    /// A length in milliseconds. 3,300 outlasts a handover's time-out, and a connection's shortest.
    fn outage(&mut self) -> Option<u32> {
        let Settings { timeout, has_long_delays, .. } = self.model.settings;
        let longer = if timeout.as_secs() == 3 { 3300 } else { 600 };
        let longest = if has_long_delays { 7000 } else { 3300 };
        self.random
            .one_in(2)
            .then(|| self.choose(&[100, 100, 200, 300, 400, longer, longer, 1200, longest]))
    }
}

fn change_faults(storm: &mut Storm<'_>) -> Option<()> {
    let (player, _) = storm.any_player();
    storm.change_faults(player);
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
    storm.players[player].packet_log.packet_size = size;
    Some(())
}

fn join_late(storm: &mut Storm<'_>) -> Option<()> {
    (storm.players.len() < 4 && storm.random.one_in(2)).then(|| storm.add_player())
}

fn kick(storm: &mut Storm<'_>) -> Option<()> {
    let (player, id) = storm.player().filter(|_| storm.random.one_in(6))?;
    if storm.model.peers[player].admitted && !storm.model.peers[player].is_away {
        storm.model.kick(player, storm.sim.now());
        storm.model.peers[player].calls_at_kick = Some(storm.calls.len());
    }
    storm.server().disconnect(id, "kicked").unwrap();
    storm.check_server_between_ticks();
    Some(())
}

/// Ends a connection at once, without its last state and calls.
fn cut_off(storm: &mut Storm<'_>) -> Option<()> {
    let (_, id) = storm.player().filter(|_| storm.random.one_in(8))?;
    storm.server().end_connection(id, DisconnectReason::ClosedByServer("cut off".into())).unwrap();
    storm.check_server_between_ticks();
    Some(())
}

/// The transport finds that a client is gone, and the server waits for it to resume.
fn lose_link(storm: &mut Storm<'_>) -> Option<()> {
    let (_, id) =
        storm.player().filter(|_| storm.model.settings.has_grace && storm.random.one_in(3))?;
    storm.server().end_connection(id, DisconnectReason::TransportFailed("lost".into())).unwrap();
    storm.check_server_between_ticks();
    Some(())
}

fn quit(storm: &mut Storm<'_>) -> Option<()> {
    let (player, id) = storm.player().filter(|_| storm.random.one_in(6))?;
    if storm.sim.client(id).is_connected() {
        storm.model.peers[player].quit_at = Some(storm.sim.now());
    }
    storm.sim.client_mut(id).disconnect();
    storm.check_client_events(player, id);
    Some(())
}

fn reconnect(storm: &mut Storm<'_>) -> Option<()> {
    let (player, _) = storm.any_player();
    storm.random.one_in(4).then(|| storm.reconnect(player))
}
