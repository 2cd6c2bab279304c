use std::net::UdpSocket;
use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::quic::{Connection, Error, Identity, Listener, ListenerConfig};
use replicate_runtime::{Context, DisconnectReason, PacketError, ServerEvent};
use replicate_tests::network::{Clock, Host, Player, invited, wait_for};

use crate::process::RemoteHost;

/// Runs `trouble` while another player plays, and then has a third join.
fn beside_a_player(trouble: impl FnOnce(&RemoteHost, &mut dyn FnMut())) {
    let host = RemoteHost::start(8);
    let mut bystander = host.player();
    bystander.plays(|| {});
    trouble(&host, &mut || bystander.frame().unwrap());
    bystander.plays(|| {});
    assert_eq!(bystander.connection.stats().unwrap().packets_refused, 0);
    host.player().plays(|| bystander.frame().unwrap());
}

#[test]
fn a_wrong_fingerprint_is_refused() {
    beside_a_player(|host, others| {
        let pinned = Identity::self_signed().unwrap().fingerprint();
        let error = Player::new(host.address, invited(pinned)).fails(others);
        let Error::WrongFingerprint { expected, found, .. } = error else { panic!("{error}") };
        assert_eq!((expected, found), (pinned, host.fingerprint));
    });
}

#[test]
fn a_wrong_token_gets_the_games_message() {
    beside_a_player(|host, others| {
        let mut player = Player::new(host.address, invited(host.fingerprint).token("guess"));
        assert_eq!(player.fails(others), Error::Rejected("wrong token".into()));
    });
}

#[test]
fn another_schema_is_named() {
    beside_a_player(|host, others| {
        let mut player = host.player();
        player.client = Client::new(Schema::builder().register::<Clock>().build().unwrap());
        let error = player.fails(others);
        assert!(matches!(error, Error::Disconnected(DisconnectReason::SchemaMismatch(_))));
        assert!(error.to_string().contains("Noise"), "{error}");
    });
}

#[test]
fn the_server_learns_that_the_schemas_differ() {
    let mut host = Host::default();
    let mut player = host.player();
    player.client = Client::new(Schema::builder().register::<Clock>().build().unwrap());
    let error = player.fails(|| host.frame());
    let (_, reason) = wait_for("the event", || {
        host.frame();
        host.left.pop()
    });
    assert_eq!(error, Error::Disconnected(reason));
}

#[test]
fn junk_datagrams_change_nothing() {
    beside_a_player(|host, others| {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..500 {
            let mut junk = vec![0; [0, 1, 40, 1200, 1400][round % 5]];
            rng.fill(&mut junk);
            if junk.len() == 1200 {
                // The start of a first packet of QUIC version 1.
                junk[..6].copy_from_slice(&[0xc0, 0, 0, 0, 1, 8]);
            }
            socket.send_to(&junk, host.address).unwrap();
            others();
        }
    });
}

#[test]
fn a_port_in_use_is_an_error() {
    beside_a_player(|host, _| {
        let error = Listener::bind(host.address, &Identity::self_signed().unwrap()).unwrap_err();
        assert!(matches!(error, Error::Io { kind: std::io::ErrorKind::AddrInUse, .. }), "{error}");
        assert!(error.to_string().contains(&host.address.to_string()));
    });
}

#[test]
fn a_full_server_says_so_until_a_player_leaves() {
    let host = RemoteHost::start(2);
    let [mut first, mut second] = [host.player(), host.player()];
    first.plays(|| second.frame().unwrap());
    second.plays(|| first.frame().unwrap());
    let mut third = host.player();
    assert_eq!(third.fails(|| first.frame().unwrap()), Error::ServerFull);
    second.plays(|| first.frame().unwrap());

    drop(second);
    wait_for("the place to be free", || {
        first.frame().unwrap();
        if let Err(error) = third.frame() {
            assert_eq!(error, Error::ServerFull);
            third.connection.reconnect(&mut third.client);
        }
        third.time()
    });
    first.plays(|| {});
}

#[test]
fn a_silent_port_gives_no_answer() {
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let config = invited(Identity::self_signed().unwrap().fingerprint());
    let mut player =
        Player::new(silent.local_addr().unwrap(), config.timeout(Duration::from_secs(1)));
    assert_eq!(player.fails(|| {}), Error::NoAnswer);
}

#[test]
fn the_game_can_answer_late_and_admit_later() {
    let mut host = Host::default();
    let token: Vec<u8> = (0..8192).map(|byte| byte as u8).collect();
    let config = invited(host.identity.fingerprint()).token(&token);
    let mut player = Player::new(host.listener.local_addr(), config);
    let request = wait_for("the request", || host.listener.poll_join());
    assert_eq!(request.token(), token);
    let address = request.address();
    host.frame();
    player.frame().unwrap();
    assert!(player.connection.stats().is_none());

    let id = host.listener.accept_unadmitted(&mut host.server, request).unwrap();
    assert_eq!(host.listener.stats(id).unwrap().address, address);
    let mut frames = 0;
    wait_for("five frames after the handshake", || {
        host.frame();
        player.frame().unwrap();
        frames += u32::from(host.server.is_connected(id));
        (frames == 5).then_some(())
    });
    assert_eq!(player.time(), None);
    host.server.admit(id).unwrap();
    player.plays(|| host.frame());
}

#[test]
fn a_dropped_request_is_rejected_and_a_long_message_is_cut() {
    let mut host = Host::default();
    let mut player = host.player();
    drop(wait_for("the request", || host.listener.poll_join()));
    assert_eq!(player.fails(|| {}), Error::Rejected(String::new()));

    player.connection.reconnect(&mut player.client);
    wait_for("the request", || host.listener.poll_join()).reject(&"€".repeat(1000));
    assert_eq!(player.fails(|| {}), Error::Rejected("€".repeat(66)));
}

#[test]
fn a_client_that_left_before_the_answer_is_disconnected() {
    let mut host = Host::default();
    let player = host.player();
    let request = wait_for("the request", || host.listener.poll_join());
    drop(player);
    let id = host.listener.accept(&mut host.server, request).unwrap();
    let left = wait_for("the event", || {
        host.frame();
        host.left.pop()
    });
    assert_eq!(left, (id, DisconnectReason::ClosedByClient));
}

#[test]
fn a_missing_context_is_an_error_on_the_client() {
    #[derive(Replicated, Default)]
    #[rep(context = u32)]
    struct Bell {
        #[rep(notify)]
        rings: u8,
    }
    impl Bell {
        fn on_rep_rings(&mut self, _old: u8, context: &mut Context<u32>) {
            *context.game_mut() += 1;
        }
    }
    let schema = Schema::builder().register::<Bell>().build().unwrap();
    let Host { mut listener, identity, start, .. } = Host::default();
    let mut server = Server::new(schema.clone());
    let mut player = Player::new(listener.local_addr(), invited(identity.fingerprint()));
    player.client = Client::new(schema);
    let request = wait_for("the request", || listener.poll_join());
    listener.accept(&mut server, request).unwrap();
    let error = player.fails(|| {
        listener.receive(start.elapsed(), &mut server);
        listener.tick(start.elapsed(), &mut server);
    });
    assert_eq!(error, Error::Packet(PacketError::MissingContext("u32")));
    let event = wait_for("the server to hear", || {
        listener.receive(start.elapsed(), &mut server);
        server.poll_event()
    });
    assert!(matches!(event, ServerEvent::Disconnected { .. }));
}

#[test]
fn settings_out_of_range_are_refused() {
    let host = Host::default();
    let (listener, client) = (ListenerConfig::default(), invited(host.identity.fingerprint()));
    let listen = |config| Listener::with_config("127.0.0.1:0", &host.identity, config).unwrap_err();
    let open = |config| Connection::open(host.listener.local_addr(), config).unwrap_err();
    for error in [
        listen(listener.clone().max_connections(0)),
        listen(listener.clone().max_connections(usize::MAX)),
        listen(listener.timeout(Duration::ZERO)),
        open(client.clone().timeout(Duration::MAX)),
        open(client.token([0; 8193])),
    ] {
        assert!(
            matches!(error, Error::Core(replicate_runtime::Error::OutOfRange { .. })),
            "{error}"
        );
    }
}
