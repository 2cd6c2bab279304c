//! One client misbehaves for a long time, and another must not notice.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use allocation_counter::measure;
use fastrand::Rng;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::Simulation;
use replicate_runtime::{DisconnectReason, PacketError, ServerConfig, ServerEvent};
use replicate_tests::{Script, faulty};

const SECOND: u64 = 30;
const TIMEOUT: u64 = 3 * SECOND;
/// Hash tables have random seeds, and so grow at different times in two runs of one game.
const SLACK_BYTES: i64 = 50_000;

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Body {
    place: u32,
    #[rep(max_len = 30_000)]
    cargo: Vec<u8>,
}

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Chat(u32);

#[derive(Rpc)]
#[rpc(to = "Server", unreliable)]
struct Ping(u32);

/// A world that keeps changing, with an honest client and the subject, which is wired by hand.
struct Siege {
    sim: Simulation,
    bodies: VecDeque<Handle<Body>>,
    bystander: ConnectionId,
    /// Of all the packets to the bystander.
    digest: DefaultHasher,
    subject: ConnectionId,
    client: Client,
    /// Which packets the subject takes.
    hears: fn(&[u8]) -> bool,
    ending: Option<DisconnectReason>,
}

impl Siege {
    fn new() -> Self {
        let schema = Schema::builder().register::<Body>();
        let schema = schema.register_rpc::<Chat>().register_rpc::<Ping>().build().unwrap();
        let config = ServerConfig::default().timeout(Duration::from_secs(TIMEOUT / SECOND));
        let mut server = Server::with_config(schema.clone(), config).unwrap();
        let subject = server.connect().unwrap();
        server.admit(subject).unwrap();
        let mut sim = Simulation::with_server(server, 1);
        let bodies = (0..20).map(|_| sim.spawn(Body::default())).collect();
        let (bystander, client) = (sim.connect(faulty()), Client::new(schema));
        let (digest, hears) = (DefaultHasher::new(), |_: &[u8]| true);
        let mut siege =
            Self { sim, bodies, bystander, digest, subject, client, hears, ending: None };
        siege.run(2 * SECOND, honestly);
        siege
    }

    fn say(&mut self, packet: &[u8]) -> Result<(), PacketError> {
        let now = self.sim.now();
        self.sim.server_mut().receive(now, self.subject, packet)
    }

    /// `speak` is given each packet that the subject's client makes.
    fn run(&mut self, ticks: u64, mut speak: impl FnMut(&mut Self, &[u8])) {
        for _ in 0..ticks {
            self.bodies.push_back(self.sim.spawn(Body::default()));
            self.sim.server_mut().despawn(self.bodies.pop_front().unwrap()).unwrap();
            self.sim.server_mut().iter_mut::<Body>().for_each(|(_, body)| body.place += 3);
            let (now, mut said) = (self.sim.now(), Vec::new());
            self.sim.step_with(|to, packet| match to == self.subject {
                true if (self.hears)(packet) => _ = self.client.receive(now, packet),
                true => {}
                false => packet.hash(&mut self.digest),
            });
            self.client.send(now, |packet| said.push(packet.to_vec()));
            said.iter().for_each(|packet| speak(self, packet));
            for event in self.sim.server_mut().drain_events() {
                if let ServerEvent::Disconnected { connection, reason, .. } = event {
                    assert_eq!(connection, self.subject);
                    self.ending = Some(reason);
                }
            }
            self.client.drain_events().for_each(drop);
            self.sim.client_mut(self.bystander).drain_events().for_each(drop);
        }
    }

    /// Runs until the subject is disconnected, and returns the ticks that it took.
    fn outlast(&mut self, mut speak: impl FnMut(&mut Self, &[u8])) -> u64 {
        let mut ticks = 1..=40 * TIMEOUT;
        let ended = ticks.find(|_| {
            self.run(1, &mut speak);
            self.ending.is_some()
        });
        ended.expect("the subject holds on to every despawned object")
    }

    /// The bytes that all peers together allocate, and do not free, in ten seconds.
    fn growth(&mut self, speak: impl FnMut(&mut Self, &[u8])) -> i64 {
        measure(|| self.run(10 * SECOND, speak)).bytes_current
    }

    #[track_caller]
    fn assert_bystander_converges(mut self) {
        self.sim.steps(2 * SECOND as usize);
        let copies = self.sim.client(self.bystander);
        assert_eq!(copies.iter::<Body>().count(), self.bodies.len());
        for &body in &self.bodies {
            assert_eq!(copies.get(body), self.sim.server().get(body));
        }
    }
}

fn honestly(siege: &mut Siege, packet: &[u8]) {
    _ = siege.say(packet);
}

/// The subject stays connected, takes no more memory as time passes, and the bystander gets the very same packets.
#[track_caller]
fn assert_harmless(mut attack: impl FnMut(&mut Siege, &[u8])) {
    let mut speak = |siege: &mut Siege, packet: &[u8]| {
        siege.say(packet).unwrap();
        attack(siege, packet);
    };
    let (mut siege, mut control) = (Siege::new(), Siege::new());
    siege.run(10 * SECOND, &mut speak);
    control.run(10 * SECOND, honestly);
    let grown = siege.growth(&mut speak) - control.growth(honestly);
    assert!(grown < SLACK_BYTES, "memory grew by {grown} bytes more than usual");
    assert_eq!(siege.ending, None);
    assert_eq!(siege.digest.finish(), control.digest.finish());
    siege.assert_bystander_converges();
}

/// The subject is dropped in time, after which memory is flat. Objects have taken other slots
/// meanwhile, so the bystander's packets differ a little.
#[track_caller]
fn assert_dropped(
    prepare: impl Fn(&mut Siege),
    hears: fn(&[u8]) -> bool,
    speak: impl FnMut(&mut Siege, &[u8]),
    (reason, timeouts): (DisconnectReason, u64),
) {
    let (mut siege, mut control) = (Siege::new(), Siege::new());
    [&mut siege, &mut control].into_iter().for_each(prepare);
    siege.hears = hears;
    let ticks = siege.outlast(speak);
    assert_eq!((siege.ending.clone(), (ticks + SECOND) / TIMEOUT), (Some(reason), timeouts));
    control.run(ticks, honestly);
    let [bytes, usual] = [&siege, &control].map(|each| each.sim.bytes_to(each.bystander));
    assert!(bytes < usual + usual / 10, "the bystander got {bytes} bytes, and not {usual}");
    siege.run(10 * SECOND, honestly);
    let grown = siege.growth(honestly);
    assert!(grown < SLACK_BYTES, "memory grew by {grown} bytes");
    siege.assert_bystander_converges();
}

/// An acknowledgement whose newest packet is this much later.
fn ahead(ack: &[u8], packets: u16) -> Vec<u8> {
    const SHIFT: u32 = 35;
    let (start, rest) = ack.split_first_chunk::<7>().unwrap();
    let bits = start.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let newest = ((bits >> SHIFT) as u16).wrapping_add(packets);
    let bits = bits & !(0xffff << SHIFT) | u64::from(newest) << SHIFT;
    [&bits.to_le_bytes()[..7], rest].concat()
}

#[test]
fn garbage_hurts_nobody() {
    let mut rng = Rng::with_seed(1);
    assert_harmless(|siege, _| {
        for _ in 0..20 {
            let garbage: Vec<_> = (0..rng.usize(..200)).map(|_| rng.u8(..)).collect();
            assert!(siege.say(&garbage).is_err());
        }
    });
}

#[test]
fn acknowledgements_of_packets_never_sent_hurt_nobody() {
    assert_harmless(|siege, ack| {
        for packets in (1..2000).step_by(20) {
            assert_eq!(siege.say(&ahead(ack, packets)), Err(PacketError::NeverSent));
        }
    });
}

#[test]
fn a_flood_of_valid_packets_and_calls_hurts_nobody() {
    let mut refused = 0;
    assert_harmless(|siege, packet| {
        (0..3).for_each(|_| siege.say(packet).unwrap());
        siege.client.set_call_queue_bytes(100_000).unwrap();
        for number in 0..60 {
            siege.client.send_message(Ping(number)).unwrap();
            refused += u32::from(siege.client.send_message(Chat(number)).is_err());
        }
    });
    assert!(refused > 0, "the rate limit held nothing back");
}

#[test]
fn a_client_that_sends_only_refused_or_repeated_packets_times_out() {
    let mut first = None;
    let speak = |siege: &mut Siege, ack: &[u8]| {
        _ = siege.say(&ahead(ack, 100));
        _ = siege.say(first.get_or_insert_with(|| ack.to_vec()));
    };
    assert_dropped(|_| {}, |_| true, speak, (DisconnectReason::TimedOut, 1));
}

#[test]
fn a_client_that_takes_no_large_update_is_dropped_after_three_time_outs() {
    let prepare = |siege: &mut Siege| siege.sim.edit(siege.bodies[0]).cargo = vec![7; 5000];
    assert_dropped(prepare, is_not_chunks, honestly, (DisconnectReason::Stalled, 3));
}

/// What it refuses is resent first, so the rest of the update seems to wait for bandwidth.
#[test]
fn a_client_cannot_stall_for_ever_behind_its_budget() {
    let prepare = |siege: &mut Siege| {
        siege.sim.server_mut().set_bandwidth(siege.subject, 8000).unwrap();
        siege.sim.edit(siege.bodies[0]).cargo = vec![7; 30_000];
    };
    assert_dropped(prepare, is_not_chunks, honestly, (DisconnectReason::Stalled, 30));
}

fn is_not_chunks(packet: &[u8]) -> bool {
    packet[0] & 3 != 1
}
