//! Links that go dead for a while.

use std::time::{Duration, Instant};

use replicate_tests::network::{Host, Noise, Player, invited, wait_for};

use crate::relay::{Faults, Relay};

/// Every object changes in every frame, and so fills QUIC's window as soon as the link is dead.
struct Busy {
    player: Player,
    host: Host,
    relay: Relay,
    rng: fastrand::Rng,
}

impl Busy {
    fn frame(&mut self) {
        for (_, noise) in self.host.server.iter_mut::<Noise>() {
            noise.0 = [self.rng.u64(..), self.rng.u64(..)];
        }
        self.host.frame();
        self.player.frame().unwrap();
    }

    fn play(&mut self, seconds: u64) {
        let end = Instant::now() + Duration::from_secs(seconds);
        wait_for("the time to pass", || {
            self.frame();
            (Instant::now() >= end).then_some(())
        });
    }
}

/// How many frames after the link's return the player sees a tick from after it.
fn frames_to_recover(link: Faults, outage: Faults, seconds: u64) -> u64 {
    let mut host = Host::default();
    (0..50).for_each(|_| _ = host.server.spawn(Noise::default()).unwrap());
    let relay = Relay::start(host.listener.local_addr(), link);
    let mut player = Player::new(relay.address, invited(host.identity.fingerprint()));
    player.plays(|| host.frame());
    let mut game = Busy { player, host, relay, rng: fastrand::Rng::with_seed(1) };
    game.play(3);
    game.relay.set(outage);
    game.play(seconds);
    game.relay.set(link);
    let returned_at = game.host.time();
    wait_for("fresh values", || {
        game.frame();
        (game.player.time()? > returned_at).then_some(game.host.time() - returned_at)
    })
}

#[test]
fn fresh_values_follow_an_outage_in_either_direction_on_a_fast_or_a_slow_link() {
    let fast = Faults { delay_ms: 25, ..Faults::default() };
    let slow = Faults { bytes_per_second: Some(10_000), ..fast };
    std::thread::scope(|scope| {
        for link in [fast, slow] {
            for (dark_to_server, dark_to_client, seconds) in
                [(true, true, 4), (true, true, 8), (false, true, 4), (true, false, 4)]
            {
                scope.spawn(move || {
                    let outage = Faults { dark_to_server, dark_to_client, ..link };
                    let frames = frames_to_recover(link, outage, seconds);
                    assert!(frames <= 30, "{frames} frames after {seconds} s of {outage:?}");
                });
            }
        }
    });
}
