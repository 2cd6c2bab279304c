//! How connections last and end.

use crate::support::*;

#[test]
fn an_idle_connection_stays_open_under_loss() {
    let (mut sim, client, _) = watch(point(1, 1));
    sim.set_link(client, faulty());
    sim.steps(120 * SECOND);
    assert!(sim.server().is_connected(client) && sim.client(client).is_connected());
}

#[test]
fn both_sides_time_out_after_20_silent_seconds() {
    let (mut sim, client, _) = watch(point(1, 1));
    sim.set_link(client, dead());
    sim.steps(18 * SECOND);
    assert!(sim.server().is_connected(client) && sim.client(client).is_connected());
    sim.steps(3 * SECOND);
    assert_eq!(departures(sim.server_mut()), [(client, DisconnectReason::TimedOut)]);
    assert_eq!(sim.client(client).disconnect_reason(), Some(&DisconnectReason::TimedOut));
    assert_eq!(ended(sim.client_mut(client)), [(DespawnReason::Disconnected, point(1, 1))]);
}

#[test]
fn a_handshake_times_out_when_each_side_was_told_to() {
    let config = ServerConfig::default().timeout(Duration::from_secs(3));
    let mut sim =
        Simulation::with_server(Server::with_config(schema_of::<Point>(), config).unwrap(), 1);
    let id = sim.connect(dead());
    sim.client_mut(id).set_timeout(Duration::from_secs(5)).unwrap();
    sim.steps(4 * SECOND);
    assert_eq!(departures(sim.server_mut()), [(id, DisconnectReason::TimedOut)]);
    assert_eq!(sim.client(id).disconnect_reason(), None);
    sim.steps(2 * SECOND);
    assert_eq!(sim.client(id).disconnect_reason(), Some(&DisconnectReason::TimedOut));
}

#[test]
fn a_client_catches_up_after_an_outage_shorter_than_the_time_out() {
    let (mut sim, client, object) = watch(point(0, 0));
    sim.set_link(client, dead());
    sim.edit(object).y = 7;
    for _ in 0..15 * SECOND {
        sim.edit(object).x += 1;
        sim.step();
    }
    sim.set_link(client, delayed());
    sim.sync();
    assert_eq!(*sim.copy(client, object), point(450, 7));
}

#[test]
fn a_client_that_acknowledges_only_keep_alives_is_dropped_as_stalled() {
    let (mut rig, object) = Rig::with(blob(1, 10));
    *rig.server.get_mut(object).unwrap() = blob(2, 500);
    rig.server.despawn(object).unwrap();
    let mut run = |seconds| {
        for _ in 0..seconds * SECOND {
            let mut packets = rig.tick();
            packets.retain(|packet| packet.len() < 100);
            rig.deliver(&packets);
            rig.acknowledge();
        }
        departures(&mut rig.server)
    };
    assert_eq!(run(55), []);
    assert!(matches!(run(10)[..], [(_, DisconnectReason::Stalled)]));
    assert_eq!(rig.client.disconnect_reason(), Some(&DisconnectReason::Stalled));
}

#[test]
fn a_client_learns_why_the_server_closed_its_connection() {
    let (mut sim, client, object) = watch(point(1, 1));
    sim.set_link(client, faulty());
    sim.server_mut().disconnect(client, &"€".repeat(100)).unwrap();
    sim.sync();
    let reason =
        DisconnectReason::ClosedByServer("€".repeat(DisconnectReason::MAX_MESSAGE_LEN / 3));
    assert_eq!(sim.client(client).disconnect_reason(), Some(&reason));
    assert!(!sim.client(client).contains(object));
    let events: Vec<_> = sim.client_mut(client).drain_events().collect();
    assert!(matches!(
        events[..],
        [.., ClientEvent::Despawned { .. }, ClientEvent::Disconnected { .. }]
    ));
}

#[test]
fn the_server_learns_that_a_client_left_and_stops_sending() {
    let (mut sim, client, object) = watch(point(1, 1));
    sim.set_link(client, faulty());
    sim.client_mut(client).disconnect();
    sim.sync();
    assert_eq!(departures(sim.server_mut()), [(client, DisconnectReason::ClosedByClient)]);
    assert_eq!(cost(&mut sim, client, |sim| sim.edit(object).x = 2), 0);
}

#[test]
fn a_connection_id_is_never_reused() {
    let (mut sim, old, object) = watch(point(1, 1));
    let new = sim.reconnect(old, delayed());
    sim.sync();
    assert_eq!(sim.client(new).connection_id(), Some(new));
    let (server, gone) = (sim.server_mut(), Err(Error::NoSuchConnection(old)));
    assert_eq!(server.set_owner(object, Some(old)), gone);
    assert_eq!(server.disconnect(old, ""), gone);
    assert_eq!(server.connections().collect::<Vec<_>>(), [new]);
}

#[test]
fn a_client_can_reconnect_at_any_point_of_its_handshake_or_join() {
    for steps in 0..40 {
        let mut sim = simulate!(seed steps as u64; Point);
        let object = sim.spawn(point(1, 2));
        let old = sim.connect(faulty());
        sim.steps(steps / 2);
        let new = sim.reconnect(old, faulty());
        assert_eq!(sim.settle().err(), None, "run {steps}");
        assert_eq!(*sim.copy(new, object), point(1, 2));
    }
}

#[test]
fn settings_outside_their_range_are_refused() {
    let config = ServerConfig::default();
    for config in [
        config.timeout(Duration::ZERO),
        config.history_ticks(1),
        config.packet_size(255),
        config.packets_per_tick(0),
    ] {
        let outcome = Server::with_config(schema_of::<Point>(), config);
        assert!(matches!(outcome, Err(Error::OutOfRange { .. })), "{config:?}");
    }
}
