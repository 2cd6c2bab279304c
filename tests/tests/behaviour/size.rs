//! Objects larger than a packet, and worlds larger than a tick's packets.

use crate::support::*;

const PACKET: usize = 1200;

#[test]
fn an_object_of_20_times_the_packet_size_arrives_whole_under_loss() {
    for (seed, size) in [(1, PACKET), (2, PACKET), (3, 256)] {
        let mut sim = simulate!(seed seed; Blob);
        let (client, object) = (sim.connect(faulty()), sim.spawn(blob(1, 20 * size)));
        sim.server_mut().set_packet_size(client, size).unwrap();
        for _ in 0..10 * SECOND {
            assert!(sent(&mut sim, client).iter().all(|packet| packet.len() <= size));
            assert!(sim.client(client).get(object).is_none_or(|copy| *copy == blob(1, 20 * size)));
        }
        assert!(sim.client(client).contains(object));
    }
}

#[test]
fn objects_of_every_size_around_a_packets_arrive() {
    let mut sim = simulate!(Blob);
    let client = sim.connect(faulty());
    let objects: Vec<_> = (PACKET - 60..PACKET + 20).map(|len| sim.spawn(blob(1, len))).collect();
    while !sim.server().is_settled() {
        assert!(sent(&mut sim, client).iter().all(|packet| packet.len() <= PACKET));
        assert!(sim.now() < Duration::from_secs(60));
    }
    assert!(
        objects.iter().all(|&object| sim.client(client).get(object) == sim.server().get(object))
    );
}

#[test]
fn a_large_object_that_changes_every_tick_advances_by_whole_snapshots() {
    // Every third version fits a packet, and may overtake a snapshot.
    let state = |version| blob(version, if version % 3 == 0 { 10 } else { 8 * PACKET });
    let (mut sim, client, object) = watch(state(0));
    sim.set_link(client, faulty());
    let mut versions = Vec::new();
    for version in 1..=200 {
        *sim.edit(object) = state(version);
        sim.step();
        let copy = sim.copy(client, object);
        assert!(*copy == state(copy.version));
        versions.push(copy.version);
    }
    assert!(versions.is_sorted() && versions[199] > 100, "{versions:?}");
    sim.sync();
    assert!(*sim.copy(client, object) == state(200));
}

#[test]
fn only_the_lost_piece_of_a_snapshot_is_resent() {
    let (mut rig, object) = Rig::with(Blob::default());
    let mut pieces = rig.change(object, |value| *value = blob(1, 20 * PACKET));
    pieces.remove(7);
    rig.deliver(&pieces);
    assert_eq!(*rig.copy(object), Blob::default());
    let resent = rig.sync().concat().len();
    assert!(resent < 2 * PACKET, "{resent} bytes");
    assert!(*rig.copy(object) == blob(1, 20 * PACKET));
}

#[test]
fn a_small_change_to_a_large_object_is_small() {
    let (mut sim, client, object) = watch(blob(1, 20 * PACKET));
    assert!(cost(&mut sim, client, |sim| sim.edit(object).version = 2) < 40);
    assert_eq!(sim.copy(client, object).version, 2);
}

#[test]
fn a_large_final_state_arrives_before_the_despawn() {
    let (mut sim, client, object) = watch(Blob::default());
    sim.set_link(client, faulty());
    *sim.edit(object) = blob(1, 20 * PACKET);
    sim.step();
    *sim.edit(object) = blob(2, 20 * PACKET);
    sim.server_mut().despawn(object).unwrap();
    sim.sync();
    assert!(ended(sim.client_mut(client)) == [(DespawnReason::Destroyed, blob(2, 20 * PACKET))]);
}

#[test]
fn a_client_joins_a_10_mb_world_paced_and_others_do_not_stall() {
    for (count, len) in [(10_000, 1000), (200, 50_000)] {
        let (mut sim, old, clock) = watch(Blob::default());
        let objects: Vec<_> = (0..count).map(|version| sim.spawn(blob(version, len))).collect();
        sim.sync();
        let new = sim.connect(delayed().loss(0.05));
        let mut steps = 0;
        while sim.client(new).iter::<Blob>().count() <= objects.len() {
            steps += 1;
            sim.edit(clock).version = steps;
            assert!(sent(&mut sim, new).len() <= 128);
            assert_eq!(sim.copy(old, clock).version, steps.saturating_sub(2));
            assert!(steps < 900, "the join is stuck");
        }
        assert!(sim.bytes_to(new) < 12_000_000, "{} bytes", sim.bytes_to(new));
        assert!(
            objects.iter().all(|&object| sim.client(new).get(object) == sim.server().get(object))
        );
    }
}

#[test]
fn a_joiner_that_acknowledges_nothing_is_not_sent_the_whole_world() {
    let mut sim = simulate!(Blob);
    let client = join(&mut sim);
    sim.set_links(client, delayed(), dead());
    (0..10_000).for_each(|version| _ = sim.spawn(blob(version, 1000)));
    sim.steps(5 * SECOND);
    assert!(sim.bytes_to(client) < 5_000_000, "{} bytes", sim.bytes_to(client));
}

#[test]
fn no_object_starves_when_more_changes_than_a_tick_can_carry() {
    let config = ServerConfig::default().packets_per_tick(2);
    let mut sim =
        Simulation::with_server(Server::with_config(schema_of::<Blob>(), config).unwrap(), 1);
    let client = join(&mut sim);
    let objects: Vec<_> = (0..150).map(|_| sim.spawn(Blob::default())).collect();
    for version in 1..=200 {
        sim.server_mut().iter_mut().for_each(|(_, value)| *value = blob(version, 200));
        assert!(sent(&mut sim, client).len() <= 2);
    }
    assert!(objects.iter().all(|&object| sim.copy(client, object).version > 100));
}

#[test]
fn a_corrupt_large_update_ends_the_connection_on_both_sides() {
    // The header, the chunks' place and count, and the message's length come before its tick.
    const TICK: std::ops::Range<usize> = 13..21;
    let (mut rig, object) = Rig::with(blob(1, 10));
    let mut packets = rig.change(object, |value| *value = blob(2, 5000));
    packets[0][TICK].fill(0xff);
    let refusals = packets.iter().filter_map(|packet| rig.client.receive(rig.now, packet).err());
    assert_eq!(refusals.collect::<Vec<_>>(), [PacketError::OutOfBounds]);
    assert_eq!(rig.client.disconnect_reason(), Some(&DisconnectReason::CorruptUpdate));
    assert_eq!(ended(&mut rig.client), [(DespawnReason::Disconnected, blob(1, 10))]);

    rig.acknowledge();
    assert_eq!(departures(&mut rig.server), [(rig.connection, DisconnectReason::CorruptUpdate)]);
}

#[test]
fn withheld_defaults_survive_as_the_history_grows() {
    #[derive(Replicated, Debug, PartialEq)]
    struct Tagged {
        number: u32,
        #[rep(cond = "OwnerOnly")]
        label: String,
    }
    impl Default for Tagged {
        fn default() -> Self {
            Self { number: 0, label: "a default that is kept out of line".into() }
        }
    }
    let mut sim = simulate!(Tagged);
    let client = join(&mut sim);
    let tagged = |number| Tagged { number, ..Tagged::default() };
    let objects: Vec<_> = (0..5000).map(|number| sim.spawn(tagged(number))).collect();
    sim.sync();
    let other = join(&mut sim);
    for (number, object) in (0..).zip(objects) {
        sim.server_mut().set_owner(object, Some(other)).unwrap();
        assert_eq!(sim.client(client).get(object), Some(&tagged(number)));
    }
    sim.sync();
    assert!(sim.client(other).iter::<Tagged>().all(|(_, copy)| *copy == tagged(copy.number)));
}

#[test]
fn late_pieces_of_a_withdrawn_snapshot_do_not_block_the_stream() {
    let (mut rig, _) = Rig::with(Blob::default());
    let [ahead, leaver] = [1, 2].map(|version| rig.server.spawn(blob(version, 5000)).unwrap());
    let mut late = rig.tick();
    rig.server.set_interest_key(leaver, 1).unwrap();
    for _ in 0..SECOND {
        let mut packets = rig.tick();
        packets.retain(|packet| packet.len() < 100);
        rig.deliver(&packets);
        rig.acknowledge();
    }
    late.pop();
    late.reverse();
    rig.deliver(&late);
    let behind = rig.server.spawn(blob(3, 5000)).unwrap();
    rig.sync();
    assert_eq!([ahead, leaver, behind].map(|each| rig.client.contains(each)), [true, false, true]);
}

#[test]
fn a_snapshot_does_not_depend_on_a_name_in_one_that_is_withdrawn() {
    #[derive(Replicated, Default)]
    struct Titled(Name, Blob);
    let (mut rig, _) = Rig::with(Titled::default());
    let [leaver, stayer] =
        [(); 2].map(|()| rig.server.spawn(Titled("atlas".into(), blob(1, 5000))).unwrap());
    let mut pieces = rig.tick();
    pieces.remove(0);
    rig.deliver(&pieces);
    rig.server.set_interest_key(leaver, 1).unwrap();
    rig.sync();
    assert!(!rig.client.contains(leaver) && rig.copy(stayer).0 == "atlas");
}
