//! Who is let in, and what a refused peer is told.

use crate::support::*;

/// The mismatch that both sides report, which must not depend on what the link loses.
#[track_caller]
fn refusal(server: Schema, client: Schema) -> SchemaMismatch {
    let mut reasons = Vec::new();
    for seed in 0..10 {
        let mut sim = Simulation::new(server.clone(), seed);
        let id = sim.connect_client(Client::new(client.clone()), faulty());
        sim.server_mut().admit(id).unwrap();
        let Err(SettleError::Disconnected(_, reason)) = sim.settle() else {
            panic!("the client was not refused")
        };
        assert_eq!(departures(sim.server_mut()), [(id, reason.clone())]);
        assert!(!sim.client(id).is_connected());
        reasons.push(reason);
    }
    reasons.dedup();
    match &reasons[..] {
        [DisconnectReason::SchemaMismatch(mismatch)] => mismatch.clone(),
        other => panic!("{other:?}"),
    }
}

/// A schema in which `T` is `Hero`, between two types that both sides share.
fn with_hero<T: Replicated + Default>() -> Schema {
    let shared = Schema::builder().register::<Blob>().register::<Point>();
    shared.register_as::<T>("Hero").build().unwrap()
}

#[derive(Replicated, Default)]
struct Hero<A, B> {
    level: u8,
    armor: A,
    speed: B,
}

#[test]
fn a_refusal_names_the_first_type_and_field_that_differ() {
    let mismatch = refusal(with_hero::<Hero<u8, u8>>(), with_hero::<Hero<u16, u16>>());
    assert_eq!((mismatch.type_name(), mismatch.field()), ("Hero", Some("armor")));
    assert!(mismatch.to_string().contains("Hero.armor"));
}

#[test]
fn a_refusal_names_a_nested_field_by_its_path() {
    let mismatch =
        refusal(with_hero::<Hero<u8, Hero<u8, u8>>>(), with_hero::<Hero<u8, Hero<i8, u8>>>());
    assert_eq!(mismatch.field(), Some("speed.armor"));
}

#[test]
fn a_refusal_names_a_field_that_one_side_lacks() {
    #[derive(Replicated, Default)]
    struct Short {
        level: u8,
        armor: u8,
    }
    let (long, short) = (with_hero::<Hero<u8, u8>>(), with_hero::<Short>());
    for mismatch in [refusal(long.clone(), short.clone()), refusal(short, long)] {
        assert_eq!((mismatch.type_name(), mismatch.field()), ("Hero", Some("speed")));
    }
}

#[test]
fn a_refusal_names_a_type_that_one_side_lacks() {
    let both = Schema::builder().register::<Blob>().register::<Point>().build().unwrap();
    let empty = Schema::builder().build().unwrap();
    for (fewer, missing) in
        [(schema_of::<Blob>(), "Point"), (schema_of::<Point>(), "Blob"), (empty, "Blob")]
    {
        for mismatch in [refusal(both.clone(), fewer.clone()), refusal(fewer, both.clone())] {
            assert_eq!((mismatch.type_name(), mismatch.field()), (missing, None));
        }
    }
}

const OF_VERSION_999: &[u8] = b"\xffrep\xe7\x03 and whatever that release sends";

#[test]
fn a_server_refuses_another_wire_version_and_answers_with_its_own() {
    let mut rig = Rig::unconnected::<Point>();
    rig.deliver_to_server(&vec![OF_VERSION_999.to_vec()]);
    let [(_, DisconnectReason::VersionMismatch { server, client: 999, .. })] =
        departures(&mut rig.server)[..]
    else {
        panic!("the client was not refused for its version")
    };
    assert_eq!(rig.tick()[0][..6], [&b"\xffrep"[..], &server.to_le_bytes()].concat());
}

#[test]
fn a_client_refuses_another_wire_version() {
    let mut rig = Rig::unconnected::<Point>();
    rig.replies();
    rig.deliver(&vec![OF_VERSION_999.to_vec()]);
    assert!(matches!(
        rig.client.disconnect_reason(),
        Some(DisconnectReason::VersionMismatch { server: 999, .. })
    ));
}

#[test]
fn a_handshake_survives_heavy_loss_and_is_reported_once_on_each_side() {
    for seed in 0..20 {
        let mut sim = simulate!(seed seed; Point);
        let id = sim.connect(faulty().loss(0.5).duplicate(0.5));
        sim.sync();
        let events: Vec<_> = sim.server_mut().drain_events().collect();
        assert!(
            matches!(events[..], [ServerEvent::Connected { connection, .. }, ServerEvent::Synced { .. }] if connection == id)
        );
        let events: Vec<_> = sim.client_mut(id).drain_events().collect();
        assert!(
            matches!(events[..], [ClientEvent::Connected { connection, .. }, ClientEvent::Admitted, ClientEvent::Synced] if connection == id)
        );
    }
}

#[test]
fn only_the_handshake_travels_until_a_connection_is_admitted() {
    let mut sim = simulate!(Point);
    let object = sim.spawn(point(1, 1));
    let id = sim.connect_client(Client::new(schema_of::<Point>()), delayed());
    sim.server_mut().set_owner(object, Some(id)).unwrap();
    sim.steps(30 * SECOND);
    assert_silent(&mut sim, id, |sim, count| sim.edit(object).x = count);
    assert!(sim.client(id).is_connected() && !sim.client(id).contains(object));

    sim.server_mut().admit(id).unwrap();
    sim.sync();
    assert_eq!(*sim.copy(id, object), point(90, 1));
}

#[test]
fn a_client_cannot_give_one_of_the_servers_reasons() {
    let mut rig = crate::rig::Rig::unconnected::<Point>();
    let hello = rig.replies();
    rig.deliver_to_server(&hello);
    rig.sync();

    // Another server that has heard the same hello writes a goodbye with this client's nonce.
    let mut other = crate::rig::Rig::unconnected::<Point>();
    other.deliver_to_server(&hello);
    other.server.disconnect(other.connection, "banned").unwrap();
    let goodbye = other.tick().remove(0);

    let outcome = rig.server.receive(rig.now, rig.connection, &goodbye);
    assert_eq!(outcome, Err(PacketError::UnexpectedKind));
    assert!(rig.server.is_connected(rig.connection));
}
