//! The limits of `docs/limits.md` that only a peer which stops answering, or a flood, can reach.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::{DisconnectReason, Error, LocalPlayer, ServerConfig};
use replicate_tests::{Script, dead, delayed, simulate};

#[derive(Replicated, Default)]
struct Blob(#[rep(max_len = 200_000)] Vec<u8>);

#[derive(Rpc)]
#[rpc(on = Blob, to = "Multicast")]
struct Download(#[rep(max_len = 200_000)] Vec<u8>);

#[derive(Rpc)]
#[rpc(on = Blob, to = "Multicast", unreliable)]
struct Flash;

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Upload(#[rep(max_len = 200_000)] Vec<u8>);

/// A client whose copy awaits a large update, of which it takes no chunk.
struct Waiting {
    server: Server,
    client: Client,
    connection: ConnectionId,
    blob: Handle<Blob>,
}

impl Waiting {
    fn new() -> Self {
        let schema = Schema::builder().register::<Blob>().register_rpc::<Download>();
        let schema = schema.register_rpc::<Flash>().register_rpc::<Upload>().build().unwrap();
        let config = ServerConfig::default().packet_size(60_000);
        let mut server = Server::with_config(schema.clone(), config).unwrap();
        let (connection, blob) =
            (server.connect().unwrap(), server.spawn(Blob::default()).unwrap());
        server.admit(connection).unwrap();
        let mut waiting = Self { server, client: Client::new(schema), connection, blob };
        (0..5).for_each(|_| waiting.tick());
        waiting.server.get_mut(blob).unwrap().0 = vec![7; 61_000];
        waiting
    }

    fn tick(&mut self) {
        let now = Duration::from_millis(self.server.current_tick() * 33);
        self.server.tick(now, |_, packet| {
            if packet[0] & 3 != 1 {
                _ = self.client.receive(now, packet);
            }
        });
        self.client.send(now, |packet| _ = self.server.receive(now, self.connection, packet));
    }
}

#[test]
fn a_client_holds_64_mib_of_calls_whose_state_has_not_come() {
    const CALL_BYTES: usize = 128 << 10;
    let (mut waiting, mut calls) = (Waiting::new(), 0);
    while waiting.client.is_connected() && calls < 600 {
        waiting.server.call(waiting.blob, Download(vec![7; CALL_BYTES])).unwrap();
        calls += 1;
        waiting.tick();
    }
    assert_eq!(waiting.client.disconnect_reason(), Some(&DisconnectReason::CallOverflow));
    assert_eq!((calls * CALL_BYTES) >> 20, 64);
}

#[test]
fn an_unreliable_call_waits_64_ticks_for_its_state() {
    let mut waiting = Waiting::new();
    waiting.server.call(waiting.blob, Flash).unwrap();
    let dropped_after = (0..200).find(|_| {
        waiting.server.spawn(Blob::default()).unwrap();
        waiting.tick();
        waiting.client.dropped_calls().no_object == 1
    });
    assert_eq!(dropped_after, Some(64));
}

#[test]
fn one_send_makes_at_most_16_packets() {
    let (mut waiting, mut packets) = (Waiting::new(), 0);
    waiting.client.send_message(Upload(vec![7; 100_000])).unwrap();
    waiting.client.send(Duration::from_secs(1), |_| packets += 1);
    assert_eq!(packets, 16);
}

#[test]
fn a_silent_client_is_sent_2048_packets_and_then_only_probes() {
    let mut sim = simulate!(Blob);
    let silent = sim.connect(delayed());
    sim.sync();
    sim.set_link(silent, dead());
    let mut loaded = 0;
    for _ in 0..40 {
        (0..100).for_each(|_| _ = sim.spawn(Blob(vec![7; 1000])));
        sim.step_with(|_, packet| loaded += usize::from(packet.len() > 1000));
    }
    // A keep-alive may have been on its way.
    assert!((2040..=2048).contains(&loaded), "{loaded} packets");
}

#[test]
fn a_connection_ends_after_2097152_silent_ticks_even_if_the_clock_stands_still() {
    let Waiting { mut server, connection, .. } = Waiting::new();
    server.waive_timeout(connection).unwrap();
    let ticks = (0..2_100_000).find(|_| {
        server.tick(Duration::from_secs(1), |_, _| {});
        !server.is_connected(connection)
    });
    assert!(matches!(ticks, Some(2_097_150..=2_097_152)), "{ticks:?}");
}

#[test]
fn a_local_player_keeps_4096_packets_and_catches_up_after_more() {
    let schema = Schema::builder().register::<Blob>().build().unwrap();
    let (mut server, mut client) = (Server::new(schema.clone()), Client::new(schema));
    let mut local = LocalPlayer::join(&mut server).unwrap();
    let blob = server.spawn(Blob(vec![1])).unwrap();
    let play = |server: &mut Server, local: &mut LocalPlayer, client: &mut Client| {
        for _ in 0..10 {
            let now = Duration::from_millis(server.current_tick() * 33);
            server.tick(now, |to, packet| assert!(local.send(to, packet)));
            local.update(now, server, client).unwrap();
        }
    };
    play(&mut server, &mut local, &mut client);
    for (waiting, arrives) in [(4095, true), (4096, false)] {
        // These are refused as stale.
        (0..waiting).for_each(|_| assert!(local.send(local.connection(), &[0; 5])));
        server.get_mut(blob).unwrap().0[0] += 1;
        let now = Duration::from_millis(server.current_tick() * 33);
        server.tick(now, |to, packet| assert!(local.send(to, packet)));
        local.update(now, &mut server, &mut client).unwrap();
        assert_eq!(client.get(blob).unwrap().0 == server.get(blob).unwrap().0, arrives);
        play(&mut server, &mut local, &mut client);
        assert_eq!(client.get(blob).unwrap().0, server.get(blob).unwrap().0);
    }
}

#[test]
fn a_family_past_256_mib_ends_the_connection_on_both_sides() {
    #[derive(Replicated, Default)]
    struct Map(#[rep(max_len = 1_048_576)] Vec<u8>);

    let mut sim = simulate!(Map);
    let player = sim.connect(delayed());
    sim.sync();
    let root = sim.spawn(Map::default());
    for _ in 0..256 {
        sim.server_mut().add_subobject(root, Map(vec![7; 1 << 20])).unwrap();
    }
    sim.steps(20);
    assert_eq!(sim.client(player).disconnect_reason(), Some(&DisconnectReason::UpdateTooLarge));
    assert!(sim.server_mut().drain_events().any(|event| matches!(
        event,
        ServerEvent::Disconnected { reason: DisconnectReason::UpdateTooLarge, .. }
    )));
}

#[test]
fn a_mismatch_cuts_a_name_to_72_bytes() {
    let mut sim = simulate!(Blob);
    let schema = Schema::builder().register_as::<Blob>("A".repeat(300)).build().unwrap();
    let stranger = sim.connect_client(Client::new(schema), delayed());
    sim.steps(60);
    let reason = sim.client(stranger).disconnect_reason().unwrap().to_string();
    assert!(reason.contains(&"A".repeat(72)) && !reason.contains(&"A".repeat(73)), "{reason}");
}

#[test]
fn settings_past_their_limits_are_refused_by_name() {
    let Waiting { mut server, mut client, .. } = Waiting::new();
    let seconds = Duration::from_secs;
    let refusals = [
        (server.set_handover_timeout(seconds(601)), "handover time-out", "600"),
        (client.set_write_bandwidth(1), "bytes per second", "300"),
        (client.set_round_trip(seconds(61)), "round trip", "60"),
        (client.set_packet_size(65_508), "packet size", "65507"),
        (client.set_timeout(seconds(601)), "time-out", "600"),
    ];
    for (outcome, setting, limit) in refusals {
        let error = outcome.unwrap_err();
        assert!(matches!(error, Error::OutOfRange { .. }));
        let text = error.to_string();
        assert!(text.contains(setting) && text.contains(limit), "{text}");
    }
}

#[test]
fn a_refusal_names_its_limit() {
    let texts = [
        (Error::TooManyObjects.to_string(), "16777216"),
        (Error::TooManyConnections.to_string(), "65536"),
        (Error::TooManyNodes.to_string(), "60"),
        (Error::QueueFull.to_string(), "`call_queue_bytes`"),
        (DisconnectReason::CallOverflow.to_string(), "`call_queue_bytes`"),
        (DisconnectReason::UpdateTooLarge.to_string(), "256 MiB"),
        (DisconnectReason::Stalled.to_string(), "`timeout`"),
    ];
    for (text, limit) in texts {
        assert!(text.contains(limit), "{text}");
    }
}
