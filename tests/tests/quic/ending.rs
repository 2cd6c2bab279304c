use std::time::Duration;

use replicate_runtime::DisconnectReason::{ClosedByClient, ClosedByServer, TimedOut};
use replicate_runtime::quic::{Connection, Error, Listener};
use replicate_runtime::{ConnectionId, DisconnectReason};
use replicate_tests::network::{Host, Player, invited, wait_for};

use crate::process::{Process, RemoteHost, peer};

const SHORT: Duration = Duration::from_secs(4);

fn closed(message: &str) -> Error {
    Error::Disconnected(ClosedByServer(message.into()))
}

fn departure(host: &mut Host, mut others: impl FnMut()) -> (ConnectionId, DisconnectReason) {
    wait_for("a player to leave", || {
        others();
        host.frame();
        host.left.pop()
    })
}

fn remote_player(host: &mut Host) -> Process {
    let (address, pin) = (host.listener.local_addr(), host.identity.fingerprint());
    let process = Process::start(peer(&["client", &address.to_string(), &pin.to_string()]));
    assert_eq!(process.line(|| host.frame()), "playing");
    process
}

#[test]
fn a_killed_client_times_out_and_others_play_on() {
    let mut host = Host::default();
    let (mut victim, mut bystander) = (remote_player(&mut host), host.player());
    bystander.plays(|| host.frame());
    victim.kill();
    assert_eq!(departure(&mut host, || bystander.frame().unwrap()), (host.joined[0], TimedOut));
    assert!(host.listener.stats(host.joined[0]).is_none());
    bystander.plays(|| host.frame());
}

#[test]
fn a_client_whose_process_ends_normally_says_goodbye() {
    let mut host = Host::default();
    remote_player(&mut host).stop(|| host.frame());
    assert_eq!(departure(&mut host, || {}), (host.joined[0], ClosedByClient));
}

#[test]
fn a_client_rejoins_a_killed_and_restarted_server() {
    let host = RemoteHost::start(8);
    let pin = host.fingerprint;
    let mut player = Player::new(host.address, invited(pin).timeout(SHORT));
    player.plays(|| {});
    let host = host.restart();
    assert_eq!(host.fingerprint, pin);
    assert_eq!(player.fails(|| {}), Error::Disconnected(TimedOut));
    player.connection.reconnect(&mut player.client);
    player.plays(|| {});
}

#[test]
fn a_shutdown_reaches_clients_before_the_process_ends() {
    let mut host = RemoteHost::start(8);
    let mut players = [host.player(), host.player()];
    players.iter_mut().for_each(|player| player.plays(|| {}));
    host.process.stop(|| {});
    for player in &mut players {
        assert_eq!(player.fails(|| {}), closed("closing time"));
    }
}

#[test]
fn a_dropped_listener_tells_those_playing_and_waiting_and_frees_its_port() {
    let mut host = Host::default();
    let mut playing = host.player();
    playing.plays(|| host.frame());
    let mut waiting = host.player();
    let _request = wait_for("the request", || host.listener.poll_join());
    let address = host.listener.local_addr();
    drop(host.listener);
    assert_eq!(playing.fails(|| {}), closed("the server shut down"));
    assert_eq!(waiting.fails(|| {}), closed("the server shut down"));
    // A process that another test is starting can hold a copy of the socket for a moment.
    wait_for("the port", || Listener::bind(address, &host.identity).ok());
}

#[test]
fn each_side_hears_why_the_other_closed_and_a_client_can_return() {
    let mut host = Host::default();
    let mut player = host.player();
    player.plays(|| host.frame());
    host.server.disconnect(host.joined[0], "no camping").unwrap();
    assert_eq!(player.fails(|| host.frame()), closed("no camping"));
    host.left.clear();

    player.connection.reconnect(&mut player.client);
    player.plays(|| host.frame());
    player.connection.reconnect(&mut player.client);
    assert_eq!(departure(&mut host, || {}), (host.joined[1], ClosedByClient));

    player.plays(|| host.frame());
    player.client.disconnect();
    assert_eq!(player.fails(|| {}), Error::Disconnected(ClosedByClient));
    assert_eq!(departure(&mut host, || {}), (host.joined[2], ClosedByClient));

    let mut other = Host::default();
    let config = invited(other.identity.fingerprint());
    player.connection = Connection::open(other.listener.local_addr(), config).unwrap();
    player.plays(|| other.frame());
}

#[test]
fn a_client_closed_before_its_handshake_does_not_wait_for_a_time_out() {
    let mut host = Host::default();
    let mut player = host.player();
    let request = wait_for("the request", || host.listener.poll_join());
    let id = host.listener.accept(&mut host.server, request).unwrap();
    host.server.disconnect(id, "changed my mind").unwrap();
    assert!(matches!(player.fails(|| host.frame()), Error::Disconnected(ClosedByServer(_))));
}

#[test]
fn keep_alives_outlast_games_that_pause_for_longer_than_the_time_out() {
    let mut host = Host::default();
    let config = invited(host.identity.fingerprint()).timeout(SHORT);
    let mut player = Player::new(host.listener.local_addr(), config);
    player.plays(|| host.frame());
    std::thread::sleep(SHORT + Duration::from_secs(1));
    player.plays(|| host.frame());
    assert_eq!(host.left, []);
}
