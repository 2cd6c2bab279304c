//! Games that stop while their network threads go on. Most of these move the games' clocks on,
//! and do not wait.

use std::time::Duration;

use replicate_runtime::DisconnectReason::TimedOut;
use replicate_runtime::quic::{Error, Identity, ListenerConfig};
use replicate_tests::network::{Host, Noise, Player, invited, wait_for};

/// Runs a server for this long on its own clock, and replaces an object in each tick.
fn churn(host: &mut Host, seconds: u32, hertz: u32) {
    let mut last = host.server.spawn(Noise::default()).unwrap();
    for tick in 0..seconds * hertz {
        host.skipped += Duration::from_secs(1) / hertz;
        host.frame();
        host.server.despawn(last).unwrap();
        last = host.server.spawn(Noise([tick.into(); 2])).unwrap();
    }
}

fn catch_up(host: &mut Host, player: &mut Player) {
    player.plays(|| host.frame());
    wait_for("the player to match the server", || {
        host.frame();
        player.frame().unwrap();
        let mut objects = host.server.iter::<Noise>();
        let has_all = objects.all(|(handle, noise)| player.client.get(handle) == Some(noise));
        let count = host.server.iter::<Noise>().count();
        (has_all && player.client.iter::<Noise>().count() == count).then_some(())
    });
    assert_eq!(host.left, []);
    assert_eq!(player.connection.stats().unwrap().packets_refused, 0);
}

#[test]
fn a_client_that_loads_a_level_keeps_its_connection_at_any_tick_rate() {
    for hertz in [30, 1000] {
        let mut host = Host::default();
        let mut player = host.player();
        player.plays(|| host.frame());
        churn(&mut host, 70, hertz);
        player.skipped += Duration::from_secs(70);
        catch_up(&mut host, &mut player);
    }
}

#[test]
fn a_client_can_load_a_level_before_its_first_update() {
    let mut host = Host::default();
    let mut player = host.player();
    wait_for("the request", || {
        host.frame();
        host.joined.first().copied()
    });
    churn(&mut host, 70, 300);
    catch_up(&mut host, &mut player);
}

#[test]
fn a_server_that_loads_a_level_keeps_its_clients() {
    let mut host = Host::default();
    let mut player = host.player();
    player.plays(|| host.frame());
    for _ in 0..70 * 60 {
        player.skipped += Duration::from_secs(1) / 60;
        player.frame().unwrap();
    }
    host.skipped += Duration::from_secs(70);
    churn(&mut host, 1, 30);
    catch_up(&mut host, &mut player);
}

#[test]
fn a_game_that_hangs_is_dropped_after_the_longest_pause() {
    let max_pause = Duration::from_secs(40);
    let config = ListenerConfig::default().max_pause(max_pause);
    let mut host = Host::new("127.0.0.1:0", Identity::self_signed().unwrap(), config).unwrap();
    let config = invited(host.identity.fingerprint()).max_pause(max_pause);
    let mut hung = host.player();
    hung.plays(|| host.frame());
    churn(&mut host, 25, 30);
    assert_eq!(host.left, []);
    // Its last acknowledgement may have come at any point of that.
    churn(&mut host, 45, 30);
    assert_eq!(host.left, [(host.joined[0], TimedOut)]);

    let mut player = Player::new(host.listener.local_addr(), config);
    player.plays(|| host.frame());
    let ending = (0..100 * 30).find_map(|_| {
        player.skipped += Duration::from_secs(1) / 30;
        player.frame().err()
    });
    assert_eq!(ending, Some(Error::Disconnected(TimedOut)));
    assert!(player.skipped > Duration::from_secs(25), "{:?}", player.skipped);
}
