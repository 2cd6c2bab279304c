//! Valid packets of every kind, damaged on their way.

use fastrand::Rng;
use replicate_runtime::{DisconnectReason, PacketError};

use crate::rig::{BYSTANDER, Packet, Rig, SUBJECT, Session};

/// Each of the subject's packets in each session.
fn cases() -> impl Iterator<Item = (Session, usize, Packet)> {
    [Session::Play, Session::Kick, Session::Mismatch].into_iter().flat_map(|session| {
        Rig::subject_packets(session)
            .into_iter()
            .map(move |(position, packet)| (session, position, packet))
    })
}

/// A rig that is about to deliver a packet, and what can be seen of it without events.
fn quiet_before(session: Session, position: usize) -> (Rig, String) {
    let mut rig = Rig::before(session, position);
    rig.observe();
    let seen = rig.observe();
    (rig, seen)
}

/// Checks that the intact packet and the rest of the session have their usual effect.
fn assert_undisturbed(mut rig: Rig, session: Session, position: usize, packet: &Packet) {
    let (mut control, _) = quiet_before(session, position);
    assert_eq!(rig.deliver(packet), control.deliver(packet));
    assert_eq!(rig.observe(), control.observe());
    rig.finish();
    control.finish();
    assert_eq!(rig.observe(), control.observe());
}

/// Packets have no checksum, so damage can leave a valid one. Then only its connection suffers.
fn try_variants(mut variants: impl FnMut(&[u8]) -> Vec<Vec<u8>>) {
    for (session, position, packet) in cases() {
        let (mut rig, seen) = quiet_before(session, position);
        for bytes in variants(&packet.bytes) {
            let was_open = rig.clients[SUBJECT].disconnect_reason().is_none();
            let refused = rig.deliver_as(&packet, &bytes).is_err();
            // A large update's pieces are acknowledged already, so refusing it ends the connection.
            let stream_broke = matches!(
                rig.clients[SUBJECT].disconnect_reason(),
                Some(DisconnectReason::CorruptUpdate | DisconnectReason::UpdateTooLarge)
            );
            if refused && !(was_open && stream_broke) {
                assert_eq!(rig.observe(), seen, "{packet:?} as {bytes:?}");
            } else {
                rig.finish();
                rig.assert_up_to_date(BYSTANDER);
                rig = quiet_before(session, position).0;
            }
        }
        assert_undisturbed(rig, session, position, &packet);
    }
}

#[test]
fn the_sessions_have_every_kind_of_packet_and_end_as_planned() {
    let mut kinds: Vec<_> =
        cases().map(|(.., packet)| (packet.to_server, packet.bytes[0] & 3)).collect();
    kinds.sort();
    kinds.dedup();
    assert_eq!(kinds, [(false, 0), (false, 1), (false, 3), (true, 2), (true, 3)]);
    let [play, kick, mismatch] = [Session::Play, Session::Kick, Session::Mismatch].map(|session| {
        let mut rig = Rig::new(session);
        rig.finish();
        rig
    });
    play.assert_up_to_date(SUBJECT);
    let reasons = [&kick, &mismatch].map(|rig| rig.clients[SUBJECT].disconnect_reason());
    assert!(matches!(
        reasons,
        [Some(DisconnectReason::ClosedByServer(_)), Some(DisconnectReason::SchemaMismatch(_))]
    ));
}

#[test]
fn every_truncation_and_extension_is_refused_and_changes_nothing() {
    for (session, position, packet) in cases() {
        let (mut rig, seen) = quiet_before(session, position);
        let intact = Rig::before(session, position).deliver(&packet);
        let cut = (0..packet.bytes.len())
            .map(|len| (packet.bytes[..len].to_vec(), PacketError::Truncated));
        let extended = [&[0][..], &[1], &[0xff; 128]]
            .map(|tail| ([&packet.bytes, tail].concat(), PacketError::TrailingBytes));
        for (bytes, expected) in cut.chain(extended) {
            let outcome = rig.deliver_as(&packet, &bytes);
            let as_expected = outcome == Err(expected) || intact.is_err() && outcome == intact;
            assert!(as_expected, "{packet:?} at {} bytes: {outcome:?}", bytes.len());
            assert_eq!(rig.observe(), seen);
        }
        assert_undisturbed(rig, session, position, &packet);
    }
}

#[test]
fn a_flipped_bit_harms_no_other_connection_and_nothing_if_refused() {
    try_variants(|packet| {
        // Past its start, a long packet is the bytes of a blob.
        let bits = (0..packet.len() * 8).filter(|bit| bit / 8 < 40 || bit % 61 == 0);
        let flip = |bit: usize| {
            let mut bytes = packet.to_vec();
            bytes[bit / 8] ^= 1 << (bit % 8);
            bytes
        };
        bits.map(flip).collect()
    });
}

#[test]
fn random_bytes_harm_no_other_connection_and_nothing_if_refused() {
    let mut rng = Rng::with_seed(1);
    try_variants(|packet| {
        // A valid start takes the noise past the checks of the header.
        let noise = |_| {
            let mut bytes = packet[..rng.usize(..=packet.len())].to_vec();
            let (len, mask) = (rng.usize(1..40), rng.u8(..) | rng.u8(..));
            bytes.extend((0..len).map(|_| rng.u8(..) & mask));
            bytes
        };
        (0..600).map(noise).collect()
    });
}

#[test]
fn a_doubled_packet_from_the_server_is_refused() {
    for (position, packet) in Rig::subject_packets(Session::Play) {
        let mut rig = Rig::before(Session::Play, position);
        assert_eq!(rig.deliver(&packet), Ok(()));
        rig.observe();
        let seen = rig.observe();
        // Hellos and acknowledgements are repeated on purpose.
        let expected = if packet.to_server { Ok(()) } else { Err(PacketError::Duplicate) };
        assert_eq!(rig.deliver(&packet), expected);
        assert_eq!(rig.observe(), seen);
    }
}

#[test]
fn a_packet_that_is_overtaken_by_more_than_the_history_is_stale() {
    let packets = Rig::subject_packets(Session::Play).into_iter();
    let (position, late) = packets.filter(|(_, packet)| packet.bytes[0] & 3 == 0).nth(2).unwrap();
    let mut rig = Rig::before(Session::Play, position);
    rig.finish();
    for _ in 0..64 {
        let now = rig.now();
        rig.server.tick(now, |id, bytes| {
            if id == rig.connections[SUBJECT] {
                rig.clients[SUBJECT].receive(now, bytes).unwrap();
            }
        });
    }
    assert_eq!(rig.deliver(&late), Err(PacketError::Stale));
}

#[test]
fn another_connections_packets_are_stale() {
    let mut rig = Rig::new(Session::Play);
    let mut refused = 0;
    while let Some(packet) = rig.next_packet() {
        if packet.client == BYSTANDER && rig.server.is_connected(rig.connections[SUBJECT]) {
            let misdirected = Packet { client: SUBJECT, ..packet.clone() };
            assert_eq!(rig.deliver(&misdirected), Err(PacketError::Stale));
            refused += 1;
        }
        rig.deliver(&packet).unwrap();
    }
    assert!(refused > 10);
    rig.assert_up_to_date(SUBJECT);
}

#[test]
fn an_acknowledgement_of_a_packet_that_was_never_sent_is_refused() {
    let packets = Rig::subject_packets(Session::Play).into_iter();
    let acks: Vec<_> = packets.filter(|(_, packet)| packet.bytes[0] & 3 == 2).collect();
    for pair in acks.windows(2) {
        // The session repeats exactly, so the next acknowledgement is one from the future.
        let (mut rig, seen) = quiet_before(Session::Play, pair[0].0);
        assert_eq!(rig.deliver(&pair[1].1), Err(PacketError::NeverSent));
        assert_eq!(rig.observe(), seen);
    }
    assert!(acks.len() > 5);
}
