//! Packets with calls, damaged on their way in either direction.

use std::time::Duration;

use replicate_runtime::{Name, PacketError};

use crate::support::*;

#[derive(Rpc, Clone)]
#[rpc(to = "Server")]
struct Form {
    #[rep(max_len = 12)]
    text: String,
    #[rep(array_size = 3)]
    list: Vec<Option<char>>,
    #[rep(range = 0..=100)]
    percent: u8,
    name: Name,
}

/// A settled game, and a packet of each side of Alice's connection that has not been delivered.
struct Scene {
    game: Game,
    /// To the client, and to the server.
    packets: [Vec<u8>; 2],
    now: Duration,
}

impl Scene {
    fn new(schema: &Schema) -> Self {
        let mut sim = Simulation::new(schema.clone(), 1);
        let [alice, bob] = [(); 2].map(|()| sim.connect(Link::default()));
        let pawn = sim.spawn(Pawn::default());
        sim.server_mut().set_owner(pawn, Some(alice)).unwrap();
        sim.sync();
        let (now, mut packets) = (sim.now(), [Vec::new(), Vec::new()]);
        let (text, list, name) = ("żółw".into(), vec![Some('é'), None], Name::new("hi"));
        let client = sim.client_mut(alice);
        client.call(pawn, Fire(1)).unwrap();
        client.call(pawn, Aim(2)).unwrap();
        client.send_message(Form { text, list, percent: 70, name }).unwrap();
        client.request_key(3).unwrap();
        client.send(now, |packet| packets[1] = packet.to_vec());
        sim.edit(pawn).health = 5;
        let server = sim.server_mut();
        server.call(pawn, Tell(4)).unwrap();
        server.send_message(alice, Ping(5)).unwrap();
        server.send_message(alice, Download(vec![6; 9])).unwrap();
        server.tick(now, |to, packet| packets[0].extend(packet.iter().filter(|_| to == alice)));
        let mut scene = Self { game: Game { sim, alice, bob, pawn }, packets, now };
        scene.observe();
        scene
    }

    fn deliver(&mut self, to_server: bool, bytes: &[u8]) -> Result<(), PacketError> {
        let Game { sim, alice, .. } = &mut self.game;
        match to_server {
            true => sim.server_mut().receive(self.now, *alice, bytes),
            false => sim.client_mut(*alice).receive(self.now, bytes),
        }
    }

    /// How many events, calls, drops and disconnections the games have seen. It drains the events.
    fn observe(&mut self) -> usize {
        let Game { sim, alice, pawn, .. } = &mut self.game;
        for (_, form) in served::<Form>(sim) {
            assert!(form.text.len() <= 12 && form.list.len() <= 3 && form.percent <= 100);
            sim.edit(*pawn).heard.push((0, 0));
        }
        let pawns = sim.server().get(*pawn).into_iter().chain(sim.client(*alice).get(*pawn));
        let heard: usize = pawns.map(|pawn| pawn.heard.len()).sum();
        let dropped =
            sim.server().dropped_calls().total() + sim.client(*alice).dropped_calls().total();
        let closed = usize::from(!sim.server().is_connected(*alice));
        heard + dropped as usize + closed + sim.client_mut(*alice).drain_events().count()
    }

    fn assert_bob_is_served(&mut self) {
        let Game { sim, bob, pawn, .. } = &mut self.game;
        sim.server_mut().call(*pawn, Shout(77)).unwrap();
        sim.client_mut(*bob).call(*pawn, Poke(78)).unwrap();
        sim.steps(12);
        assert_eq!(sim.copy(*bob, *pawn).heard, [(77, 5)]);
        assert!(sim.server().get(*pawn).unwrap().numbers().contains(&78));
    }
}

fn schema() -> Schema {
    builder().register_rpc::<Form>().build().unwrap()
}

/// Returns why the connection ended each time that it did, and how many calls were malformed.
fn try_variants(
    to_server: bool,
    variants: impl Fn(&[u8]) -> Vec<Vec<u8>>,
) -> (Vec<DisconnectReason>, u64) {
    let (schema, mut reasons, mut malformed) = (schema(), Vec::new(), 0);
    let mut scene = Scene::new(&schema);
    let intact = scene.packets[usize::from(to_server)].clone();
    for bytes in variants(&intact) {
        let mut outcome = Ok(());
        let memory = allocation_counter::measure(|| outcome = scene.deliver(to_server, &bytes));
        assert!(memory.bytes_max < 32 << 10, "{} bytes for {bytes:?}", memory.bytes_max);
        if outcome.is_err() {
            assert_eq!(scene.observe(), 0, "{bytes:?}");
            continue;
        }
        let Game { sim, alice, .. } = &scene.game;
        malformed += sim.server().dropped_calls().malformed;
        malformed += sim.client(*alice).dropped_calls().malformed;
        scene.observe();
        scene.assert_bob_is_served();
        reasons.extend(scene.game.sim.client(scene.game.alice).disconnect_reason().cloned());
        scene = Scene::new(&schema);
    }
    assert_eq!(scene.deliver(to_server, &intact), Ok(()));
    assert_eq!(scene.observe(), if to_server { 3 } else { 4 });
    (reasons, malformed)
}

#[test]
fn every_truncation_and_extension_is_refused_and_changes_nothing() {
    for to_server in [false, true] {
        let mut scene = Scene::new(&schema());
        let intact = scene.packets[usize::from(to_server)].clone();
        for len in 0..intact.len() {
            assert_eq!(scene.deliver(to_server, &intact[..len]), Err(PacketError::Truncated));
        }
        let extended = [&intact[..], &[1]].concat();
        assert_eq!(scene.deliver(to_server, &extended), Err(PacketError::TrailingBytes));
        assert_eq!(scene.observe(), 0);
    }
}

#[test]
fn a_flipped_bit_harms_no_other_connection_and_nothing_if_refused() {
    for to_server in [false, true] {
        let (reasons, malformed) = try_variants(to_server, |packet| {
            let flip = |bit: usize| {
                let mut bytes = packet.to_vec();
                bytes[bit / 8] ^= 1 << (bit % 8);
                bytes
            };
            (0..packet.len() * 8).map(flip).collect()
        });
        assert!(reasons.contains(&DisconnectReason::CorruptCall) && malformed > 0);
    }
}

#[test]
fn random_bytes_harm_no_other_connection_and_nothing_if_refused() {
    for to_server in [false, true] {
        try_variants(to_server, |packet| {
            let mut rng = fastrand::Rng::with_seed(1);
            let damage = |_| {
                // A valid start takes the noise past the checks of the header.
                let (mut bytes, start) = (packet.to_vec(), rng.usize(5..packet.len()));
                let end = packet.len().min(start + rng.usize(1..12));
                rng.fill(&mut bytes[start..end]);
                bytes
            };
            (0..1500).map(damage).collect()
        });
    }
}

#[test]
fn a_doubled_packet_runs_nothing_twice() {
    for to_server in [false, true] {
        let mut scene = Scene::new(&schema());
        let intact = scene.packets[usize::from(to_server)].clone();
        scene.deliver(to_server, &intact).unwrap();
        scene.observe();
        let seen = scene.observe();
        _ = scene.deliver(to_server, &intact);
        assert_eq!(scene.observe(), seen);
    }
}

#[test]
fn a_receipt_for_a_call_that_was_never_sent_is_refused() {
    // Two games run alike, but only one calls.
    let [mut called, mut quiet] = [(); 2].map(|()| Game::new(Link::default(), 1));
    called.sim.server_mut().call(called.pawn, Tell(1)).unwrap();
    let now = called.sim.now();
    let mut packets = Vec::new();
    for game in [&mut called, &mut quiet] {
        game.sim.edit(game.pawn).health = 1;
        game.sim.server_mut().tick(now, |_, packet| packets.push(packet.to_vec()));
    }
    let client = called.sim.client_mut(called.alice);
    client.receive(now, &packets[0]).unwrap();
    let mut outcome = Ok(());
    client.send(now, |packet| outcome = quiet.sim.server_mut().receive(now, quiet.alice, packet));
    assert_eq!(outcome, Err(PacketError::NeverSent));
}
