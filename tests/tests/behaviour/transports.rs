//! The local player, and the calls that a transport makes.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::{Context, DisconnectReason, Error, LocalPlayer, Role, ServerEvent};
use replicate_tests::{Script, delayed, simulate};

#[derive(Replicated, Default)]
struct Bell {
    #[rep(notify)]
    strikes: u64,
    #[rep(skip)]
    sounds: u32,
}

impl Bell {
    fn on_rep_strikes(&mut self, _old: u64, context: &mut Context) {
        self.sounds += u32::from(context.role() != Role::Authority);
    }
}

struct ListenServer {
    server: Server,
    client: Client,
    local: LocalPlayer,
    now: Duration,
}

impl ListenServer {
    fn new() -> Self {
        let schema = Schema::builder().register::<Bell>().build().unwrap();
        let (mut server, client) = (Server::new(schema.clone()), Client::new(schema));
        let local = LocalPlayer::join(&mut server).unwrap();
        let mut game = Self { server, client, local, now: Duration::ZERO };
        (0..2).for_each(|_| game.frame());
        game
    }

    fn frame(&mut self) {
        self.now += Duration::from_secs(1) / 30;
        self.local.update(self.now, &mut self.server, &mut self.client).unwrap();
        self.server.tick(self.now, |to, packet| assert!(self.local.send(to, packet)));
        self.local.update(self.now, &mut self.server, &mut self.client).unwrap();
    }
}

#[test]
fn a_local_player_sees_each_tick_in_its_frame_and_each_effect_once() {
    let mut game = ListenServer::new();
    let bells: Vec<_> = (0..50_000).map(|_| game.server.spawn(Bell::default()).unwrap()).collect();
    for strikes in 1..=3 {
        game.server.iter_mut::<Bell>().for_each(|(_, bell)| bell.strikes = strikes);
        game.frame();
        for &bell in &bells {
            let (original, copy) = (game.server.get(bell).unwrap(), game.client.get(bell).unwrap());
            assert_eq!((copy.strikes, original.sounds, copy.sounds), (strikes, 0, strikes as u32));
        }
    }
}

#[test]
fn a_local_player_outlives_a_pause_and_can_leave() {
    let mut game = ListenServer::new();
    let bell = game.server.spawn(Bell::default()).unwrap();
    for strikes in 1..=3 {
        game.now += Duration::from_secs(3600);
        game.server.get_mut(bell).unwrap().strikes = strikes;
        game.frame();
        assert_eq!(game.client.get(bell).unwrap().strikes, strikes);
    }
    game.client.disconnect();
    game.frame();
    assert!(!game.server.is_connected(game.local.connection()));
}

#[test]
fn the_lower_of_the_games_and_the_transports_rate_applies() {
    let (mut sim, mut rng) = (simulate!(Bell), fastrand::Rng::with_seed(1));
    let player = sim.connect(delayed().loss(0.05));
    let bells: Vec<_> = (0..300).map(|_| sim.spawn(Bell::default())).collect();
    sim.sync();
    for (game, transport, expected) in [
        (None, Some(30_000), 25_000..31_500),
        // Straight after a cut, what went before does not count against the transport's rate.
        (None, Some(6000), 5000..7500),
        (Some(20_000), Some(6000), 5000..7500),
        (Some(9000), Some(30_000), 7000..9001),
        (Some(9000), None, 7000..9001),
        (None, None, 60_000..u64::MAX),
    ] {
        let server = sim.server_mut();
        server.set_transport_limit(player, transport).unwrap();
        match game {
            Some(rate) => server.set_bandwidth(player, rate).unwrap(),
            None => server.clear_bandwidth(player).unwrap(),
        }
        assert_eq!((server.bandwidth(player), server.transport_limit(player)), (game, transport));
        let before = sim.bytes_to(player);
        for _ in 0..30 {
            bells.iter().for_each(|&bell| sim.edit(bell).strikes = rng.u64(..));
            sim.step();
        }
        let sent = sim.bytes_to(player) - before;
        assert!(expected.contains(&sent), "{sent} bytes for {game:?} and {transport:?}");
    }
    sim.sync();
    for bell in bells {
        assert_eq!(sim.copy(player, bell).strikes, sim.server().get(bell).unwrap().strikes);
    }
    let too_low = sim.server_mut().set_transport_limit(player, Some(299));
    assert!(matches!(too_low, Err(Error::OutOfRange { .. })));
}

#[test]
fn a_transport_ends_a_connection_with_its_own_reason() {
    let mut sim = simulate!(Bell);
    let (player, bell) = (sim.connect(delayed()), sim.spawn(Bell::default()));
    sim.sync();
    let failure = DisconnectReason::TransportFailed("cable cut".into());
    sim.server_mut().end_connection(player, failure.clone()).unwrap();
    let event = sim.server_mut().drain_events().last();
    assert!(matches!(event, Some(ServerEvent::Disconnected { reason, .. }) if reason == failure));
    sim.client_mut(player).end_connection(failure.clone());
    assert_eq!(sim.client(player).disconnect_reason(), Some(&failure));
    assert!(!sim.client(player).contains(bell));
}
