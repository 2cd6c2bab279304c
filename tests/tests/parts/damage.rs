//! Damaged packets that carry subobjects, lives, births, barriers and notices of pools.

use std::time::Duration;

use crate::support::*;

const TICKS: u64 = 18;

fn time(tick: u64) -> Duration {
    Duration::from_millis(tick * 50)
}

fn client() -> Client {
    let mut client = Client::new(builder().build().unwrap());
    client.set_context(Log::new());
    client.send(time(0), |_| {});
    client
}

/// The packets that reach a client in one session, in which some are lost.
fn session() -> Vec<Vec<u8>> {
    let config = ServerConfig::default().history_ticks(4).packet_size(400);
    let mut server = Server::with_config(builder().build().unwrap(), config).unwrap();
    server.set_context(Log::new());
    let (connection, mut client) =
        (server.connect().unwrap(), Client::new(server.schema().clone()));
    client.set_context(Log::new());
    server.admit(connection).unwrap();
    server.set_viewer(connection, [0.0; 3]).unwrap();
    let (root, mut packets) = (server.spawn(Statue::of(1)).unwrap(), Vec::new());
    let (mut part, mut life) = (server.add_subobject(root, Bag::of(1)).unwrap(), None);
    for tick in 0..3 * TICKS {
        client.send(time(tick), |packet| _ = server.receive(time(tick), connection, packet));
        if (3..9).contains(&tick) {
            if let Some(life) = life {
                server.get_mut::<Unit>(life).unwrap().value += 1;
                server.release(life).unwrap();
            }
            life = (tick < 8).then(|| server.acquire(Unit::of(tick as u32)).unwrap());
            life.iter().for_each(|&life| _ = server.add_subobject(life, Unit::of(2)).unwrap());
            server.despawn(part).unwrap();
            part = server.add_subobject(root, Bag::of(3)).unwrap();
        }
        server.trim_pool::<Unit>(0).unwrap();
        server.tick(time(tick), |_, packet| {
            if !(4..6).contains(&tick) {
                client.receive(time(tick), packet).unwrap();
                packets.push(packet.to_vec());
            }
        });
    }
    let is_trim =
        |event| matches!(event, ClientEvent::Despawned { reason: DespawnReason::Trimmed, .. });
    assert!(client.drain_events().any(is_trim), "the session has a notice of a trim");
    packets
}

/// All that the game can see. It drains the events and the log.
fn observe(client: &mut Client) -> String {
    let (events, log) =
        (client.drain_events().count(), std::mem::take(client.context_mut::<Log>().unwrap()));
    let about =
        |id| (id, seen(client, id), client.tick_of(id), client.parent_of(id), client.root_of(id));
    let parked = Vec::from_iter(client.parked::<Unit>().map(Body::state));
    format!("{:?}", (events, log, Vec::from_iter(copies(client).into_iter().map(about)), parked))
}

/// Gives a client each packet's damaged forms in its place, and then the rest of the session.
fn survives(damage: impl Fn(&[u8]) -> Vec<Vec<u8>>) {
    let (packets, mut refused) = (session(), 0);
    for (place, packet) in packets.iter().enumerate() {
        for damaged in damage(packet) {
            let mut client = client();
            packets[..place].iter().for_each(|packet| client.receive(time(1), packet).unwrap());
            observe(&mut client);
            let before = observe(&mut client);
            if client.receive(time(1), &damaged).is_err() && client.disconnect_reason().is_none() {
                assert_eq!(observe(&mut client), before, "packet {place} as {damaged:?}");
                refused += 1;
                continue;
            }
            for packet in &packets[place..] {
                _ = client.receive(time(1), packet);
                for id in copies(&client) {
                    let parents = std::iter::successors(Some(id), |&id| client.parent_of(id));
                    assert!(
                        parents.take(40).all(|id| client.contains(id)),
                        "packet {place} as {damaged:?}"
                    );
                    assert!(
                        client.root_of(id).is_some_and(|root| client.parent_of(root).is_none())
                    );
                }
            }
            observe(&mut client);
            client.disconnect();
            assert_eq!((copies(&client).len(), client.parked::<Unit>().count()), (0, 0));
        }
    }
    assert!(refused > 100, "{refused}");
}

#[test]
fn a_truncated_packet_changes_nothing() {
    survives(|packet| (0..packet.len()).map(|len| packet[..len].to_vec()).collect());
}

#[test]
fn a_flipped_bit_causes_no_panic_no_half_applied_packet_and_no_orphan() {
    survives(|packet| {
        let flipped = |bit: usize| {
            let mut bytes = packet.to_vec();
            bytes[bit / 8] ^= 1 << (bit % 8);
            bytes
        };
        (0..packet.len() * 8).map(flipped).collect()
    });
}
