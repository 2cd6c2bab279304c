//! Players who return within the server's grace period.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::quic::{Error, Identity, Listener, ListenerConfig};
use replicate_runtime::{DisconnectReason, Role, ServerConfig};
use replicate_tests::network::{Clock, Host, Player, invited, schema, wait_for};

use crate::relay::{Faults, Relay};

/// A server with room for one player.
fn host(grace_seconds: u64) -> Host {
    let config = ListenerConfig::default().max_connections(1).timeout(Duration::from_secs(2));
    let mut host = Host::new("127.0.0.1:0", Identity::self_signed().unwrap(), config).unwrap();
    let config = ServerConfig::default().grace_period(Duration::from_secs(grace_seconds));
    host.server = Server::with_config(schema(), config).unwrap();
    host.clock = host.server.spawn(Clock(0)).unwrap();
    host
}

/// Plays, and takes the clock as its own.
fn settle_in(host: &mut Host, player: &mut Player) -> ConnectionId {
    player.plays(|| host.frame());
    let id = player.client.connection_id().unwrap();
    host.server.set_owner(host.clock, Some(id)).unwrap();
    id
}

#[track_caller]
fn assert_is_back(host: &mut Host, player: &mut Player, id: ConnectionId) {
    player.plays(|| host.frame());
    assert_eq!(player.client.connection_id(), Some(id));
    assert_eq!(player.client.role(host.clock), Some(Role::Owner));
    assert_eq!((&host.joined[..], &host.left[..]), (&[id][..], &[][..]));
}

#[test]
fn a_player_returns_after_an_outage_to_the_place_that_was_kept() {
    let mut host = host(600);
    let relay = Relay::start(host.listener.local_addr(), Faults::default());
    let mut player = Player::new(relay.address, invited(host.identity.fingerprint()));
    let id = settle_in(&mut host, &mut player);
    relay.set(Faults { loss: 1.0, ..Faults::default() });
    assert_eq!(player.fails(|| host.frame()), Error::Disconnected(DisconnectReason::TimedOut));
    wait_for("the absence", || {
        host.frame();
        host.server.is_away(id).then_some(())
    });
    assert_eq!(host.player().fails(|| host.frame()), Error::ServerFull);

    relay.set(Faults::default());
    player.connection.reconnect(&mut player.client);
    assert_is_back(&mut host, &mut player, id);
}

#[test]
fn a_player_who_is_still_connected_can_move_to_a_new_link() {
    let mut host = host(600);
    let mut player = host.player();
    let id = settle_in(&mut host, &mut player);
    for attempts in 1..4 {
        for _ in 0..attempts {
            player.connection.reconnect(&mut player.client);
            host.frame();
        }
        assert_is_back(&mut host, &mut player, id);
    }
}

#[test]
fn a_kept_ticket_replaces_the_stale_connection_and_is_good_once() {
    let mut host = host(600);
    let mut stale = host.player();
    let id = settle_in(&mut host, &mut stale);
    let config = invited(host.identity.fingerprint()).resume(stale.client.resume_ticket());
    let mut restarted = Player::new(host.listener.local_addr(), config);
    assert_is_back(&mut host, &mut restarted, id);
    assert_eq!(stale.fails(|| host.frame()), Error::Disconnected(DisconnectReason::Replaced));

    stale.connection.reconnect(&mut stale.client);
    assert_eq!(stale.fails(|| host.frame()), Error::ServerFull);
    assert_is_back(&mut host, &mut restarted, id);
}

#[test]
fn a_player_can_return_through_another_listener() {
    let mut host = host(600);
    let mut stale = host.player();
    let id = settle_in(&mut host, &mut stale);
    let mut second = Listener::bind("127.0.0.1:0", &host.identity).unwrap();
    let config = invited(host.identity.fingerprint()).resume(stale.client.resume_ticket());
    let mut moved = Player::new(second.local_addr(), config);
    let mut frame = || {
        host.prepare();
        let now = host.now();
        second.receive(now, &mut host.server);
        host.server.tick(now, |to, it| _ = host.listener.send(to, it) || second.send(to, it));
    };
    moved.plays(&mut frame);
    assert_eq!(stale.fails(&mut frame), Error::Disconnected(DisconnectReason::Replaced));
    moved.plays(&mut frame);
    assert_eq!(moved.client.connection_id(), Some(id));
}

#[test]
fn a_player_who_has_left_or_comes_too_late_asks_to_join_again() {
    let leave: fn(&mut Client) = Client::disconnect;
    let vanish = |client: &mut Client| client.end_connection(DisconnectReason::TimedOut);
    for (grace_seconds, end) in [(600, leave), (1, vanish)] {
        let mut host = host(grace_seconds);
        let mut player = host.player();
        let id = settle_in(&mut host, &mut player);
        end(&mut player.client);
        player.fails(|| host.frame());
        wait_for("the end", || {
            host.frame();
            host.left.first().map(drop)
        });
        player.connection.reconnect(&mut player.client);
        player.plays(|| host.frame());
        assert_eq!(host.joined, [id, player.client.connection_id().unwrap()]);
        assert_eq!(player.client.role(host.clock), Some(Role::Remote));
    }
}
