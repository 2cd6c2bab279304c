use std::time::Duration;

use replicate_runtime::quic::Error;
use replicate_runtime::{ConnectionId, DisconnectReason};
use replicate_tests::network::{Host, Noise, Player, TOKEN, invited, wait_for};

use crate::relay::{Faults, Relay};

/// One player behind a relay, and one that is not.
struct Match {
    far: Player,
    near: Player,
    host: Host,
    relay: Relay,
    rng: fastrand::Rng,
}

impl Match {
    fn new(objects: usize, faults: Faults) -> Self {
        let mut host = Host::default();
        (0..objects).for_each(|_| _ = host.server.spawn(Noise::default()).unwrap());
        let relay = Relay::start(host.listener.local_addr(), faults);
        let config = invited(host.identity.fingerprint()).timeout(Duration::from_secs(30));
        let (mut far, mut near) = (Player::new(relay.address, config), host.player());
        far.plays(|| host.frame());
        near.plays(|| {
            host.frame();
            far.frame().unwrap();
        });
        Self { far, near, host, relay, rng: fastrand::Rng::with_seed(1) }
    }

    fn far_id(&self) -> ConnectionId {
        self.far.client.connection_id().unwrap()
    }

    fn frame(&mut self) {
        self.host.frame();
        self.far.frame().unwrap();
        self.near.frame().unwrap();
    }

    /// Changes every object in every frame, until `holds` has been true for `frames` in a row.
    #[track_caller]
    fn churn_until(&mut self, what: &str, frames: u32, mut holds: impl FnMut(&Self) -> bool) {
        let mut run = 0;
        wait_for(what, || {
            for (_, noise) in self.host.server.iter_mut::<Noise>() {
                noise.0 = [self.rng.u64(..), self.rng.u64(..)];
            }
            self.frame();
            run = if holds(self) { run + 1 } else { 0 };
            (run == frames).then_some(())
        });
    }

    /// Changes every object for 90 frames. Returns the bytes of an average frame that were sent to
    /// the far player, and those that arrived.
    fn traffic(&mut self) -> [u64; 2] {
        let totals = |game: &Self| {
            let sent = game.host.listener.stats(game.far_id()).unwrap().bytes_sent;
            [sent, game.far.connection.stats().unwrap().bytes_received]
        };
        let before = totals(self);
        self.churn_until("three seconds of play", 90, |_| true);
        [0, 1].map(|side| (totals(self)[side] - before[side]) / 90)
    }

    #[track_caller]
    fn converge(&mut self) {
        wait_for("both players to match the server", || {
            self.frame();
            let matches = |player: &Player| {
                let mut objects = self.host.server.iter::<Noise>();
                objects.all(|(handle, noise)| player.client.get(handle) == Some(noise))
            };
            (matches(&self.far) && matches(&self.near)).then_some(())
        });
        assert_eq!(self.far.connection.stats().unwrap().packets_refused, 0);
    }
}

#[test]
fn a_lossy_and_distant_player_converges_and_hears_why_it_is_dropped() {
    let mut game = Match::new(100, Faults { loss: 0.15, delay_ms: 40, ..Faults::default() });
    game.churn_until("losses", 15, |game| {
        game.host.listener.stats(game.far_id()).unwrap().packets_lost >= 5
    });
    game.converge();
    game.host.server.disconnect(game.far_id(), "goodbye").unwrap();
    let reason = DisconnectReason::ClosedByServer("goodbye".into());
    assert_eq!(game.far.fails(|| game.host.frame()), Error::Disconnected(reason));
    game.near.plays(|| game.host.frame());
}

#[test]
fn a_slow_link_gets_fewer_and_fresher_updates_and_then_recovers() {
    const RATE: u32 = 40_000;
    let fast = Faults { delay_ms: 20, ..Faults::default() };
    // About 200,000 bytes a second. Unchecked, they would queue for 90 ticks.
    let mut game = Match::new(400, fast);
    let id = game.far_id();
    game.host.server.set_bandwidth(id, 10_000_000).unwrap();
    game.relay.set(Faults { bytes_per_second: Some(RATE), ..fast });
    game.churn_until("fresh updates at about the link's rate", 90, |game| {
        let server = &game.host.server;
        let age = |tick: Option<u64>| server.current_tick() - tick.unwrap();
        let oldest = server.iter::<Noise>().map(|(noise, _)| age(game.far.client.tick_of(noise)));
        server.transport_limit(id).is_some_and(|limit| limit < RATE * 2)
            && age(game.far.client.server_tick()) < 15
            && oldest.max().unwrap() < 45
    });
    assert_eq!(game.host.server.bandwidth(id), Some(10_000_000));

    game.relay.set(fast);
    game.churn_until("the limit to rise", 1, |game| {
        game.host.server.transport_limit(id).is_none_or(|limit| limit > RATE * 5)
    });
    game.converge();
}

#[test]
fn random_loss_is_not_taken_for_a_full_link() {
    // About 6,600 bytes a frame. CUBIC alone would let 2,000 through.
    let mut game = Match::new(400, Faults { loss: 0.02, delay_ms: 75, ..Faults::default() });
    game.churn_until("losses", 1, |game| {
        game.host.listener.stats(game.far_id()).unwrap().packets_lost >= 10
    });
    wait_for("most of it to arrive", || (game.traffic()[1] > 5000).then_some(()));
    game.converge();
}

#[test]
fn a_full_link_that_drops_instead_of_queueing_is_not_flooded() {
    let fast = Faults { delay_ms: 75, queue: Duration::from_millis(20), ..Faults::default() };
    // Three times what the link carries.
    let mut game = Match::new(400, fast);
    game.traffic();
    game.relay.set(Faults { bytes_per_second: Some(66_000), ..fast });
    game.traffic();
    wait_for("little to be lost", || {
        let [sent, arrived] = game.traffic();
        (arrived > 500 && sent < arrived * 6 / 5).then_some(())
    });
    game.converge();
}

#[test]
fn a_route_that_becomes_longer_is_not_taken_for_a_slow_one() {
    let mut game = Match::new(50, Faults::default());
    let id = game.far_id();
    game.churn_until("a second of play", 30, |_| true);
    game.relay.set(Faults { delay_ms: 50, ..Faults::default() });
    game.churn_until("a limit", 1, |game| game.host.server.transport_limit(id).is_some());
    game.churn_until("the limit to lift", 1, |game| game.host.server.transport_limit(id).is_none());
}

#[test]
fn play_resumes_after_an_outage() {
    let mut game = Match::new(200, Faults::default());
    game.relay.set(Faults { loss: 1.0, ..Faults::default() });
    game.churn_until("the outage", 30, |_| true);
    game.relay.set(Faults::default());
    game.converge();
    game.churn_until("the losses to show", 1, |game| {
        game.host.listener.stats(game.far_id()).unwrap().packets_lost > 0
    });
}

#[test]
fn packets_grow_and_shrink_with_the_path() {
    let mut game = Match::new(200, Faults::default());
    let id = game.far_id();
    let settle_on = |game: &mut Match, sizes: std::ops::Range<usize>| {
        wait_for("packets of the path's size", || {
            let Match { host, rng, .. } = game;
            host.server.iter_mut::<Noise>().for_each(|(_, noise)| noise.0[0] = rng.u64(..));
            host.prepare();
            let mut largest = 0;
            host.server.tick(host.start.elapsed(), |to, packet| {
                largest = largest.max(if to == id { packet.len() } else { 0 });
                assert!(host.listener.send(to, packet));
            });
            let size = host.listener.stats(id).unwrap().packet_size;
            game.far.frame().unwrap();
            (sizes.contains(&size) && (size - 50..=size).contains(&largest)).then_some(())
        });
    };
    settle_on(&mut game, 1400..1452);
    game.relay.set(Faults { largest_datagram: Some(1250), ..Faults::default() });
    settle_on(&mut game, 1100..1250);
    game.converge();
}

#[test]
fn a_packet_too_large_for_a_datagram_still_arrives() {
    let mut host = Host::default();
    let mut player = host.player();
    player.plays(|| host.frame());
    (0..1000).for_each(|index| _ = host.server.spawn(Noise([u64::MAX / 3 + index; 2])).unwrap());
    let mut largest = 0;
    wait_for("the objects", || {
        host.prepare();
        host.server.set_packet_size(host.joined[0], 65_507).unwrap();
        host.server.set_transport_limit(host.joined[0], None).unwrap();
        host.server.tick(host.start.elapsed(), |to, packet| {
            largest = packet.len().max(largest);
            host.listener.send(to, packet);
        });
        player.frame().unwrap();
        (player.client.iter::<Noise>().count() == 1000).then_some(())
    });
    assert!(largest > 10_000, "{largest}");
}

#[test]
fn the_queue_of_a_player_that_stops_reading_drops_its_oldest_packets() {
    let mut host = Host::default();
    let mut player = host.player();
    player.plays(|| host.frame());
    let paused_at = host.time();
    wait_for("a full queue", || {
        (0..100).for_each(|_| host.frame());
        (player.connection.stats()?.packets_dropped > 0).then_some(())
    });
    assert!(host.time() - paused_at > 1000);
    let resumed_at = host.time();
    wait_for("the present", || {
        host.frame();
        player.frame().unwrap();
        (player.time()? > resumed_at).then_some(())
    });
}

#[test]
fn the_token_cannot_be_overheard() {
    let mut host = Host::default();
    let relay = Relay::start(host.listener.local_addr(), Faults::default());
    relay.overhear();
    Player::new(relay.address, invited(host.identity.fingerprint())).plays(|| host.frame());
    let heard = relay.overhear();
    assert!(heard.len() > 2400);
    assert!(!heard.windows(TOKEN.len()).any(|bytes| bytes == TOKEN.as_bytes()));
}
