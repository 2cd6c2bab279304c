//! A server and two clients wired by hand, which play one fixed session.

use std::collections::VecDeque;
use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::{Name, PacketError, ServerConfig};

/// The client whose packets the tests tamper with, and one that they leave alone.
pub const SUBJECT: usize = 0;
pub const BYSTANDER: usize = 1;
const LAST_TICK: u64 = 16;

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
pub enum Order {
    #[default]
    Wait,
    Go(#[rep(precision = 0.5, range = -100.0..=100.0)] [f32; 2]),
    Say(char, Option<Name>),
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
pub struct Unit {
    place: [f32; 2],
    #[rep(range = 0..=100)]
    health: u8,
    orders: Vec<Order>,
    label: String,
    #[rep(cond = "OwnerOnly")]
    gold: i64,
    target: Handle<Unit>,
    #[rep(max_len = 2000)]
    map: Vec<u8>,
    #[rep(opaque)]
    notes: Vec<String>,
    #[rep(max_len = 6)]
    cargo: FastArray<(u16, Order)>,
}

#[derive(Replicated, Default)]
struct Stranger(u8);

#[derive(Clone, Debug)]
pub struct Packet {
    pub client: usize,
    pub to_server: bool,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub enum Session {
    /// Spawns, changes of every coding, a large update and despawns.
    Play,
    /// The same, but the subject is sent away near the end.
    Kick,
    /// The subject has another schema.
    Mismatch,
}

pub struct Rig {
    pub server: Server,
    pub clients: [Client; 2],
    pub connections: [ConnectionId; 2],
    session: Session,
    units: Vec<Handle<Unit>>,
    in_transit: VecDeque<Packet>,
    clients_have_sent: bool,
}

impl Rig {
    pub fn new(session: Session) -> Self {
        let builder = || Schema::builder().register::<Unit>();
        let schema = builder().build().unwrap();
        let subject = match session {
            Session::Mismatch => builder().register::<Stranger>().build().unwrap(),
            _ => schema.clone(),
        };
        let config = ServerConfig::default().packet_size(300);
        let mut server = Server::with_config(schema.clone(), config).unwrap();
        let connections = [(); 2].map(|()| server.connect().unwrap());
        connections.iter().for_each(|&id| server.admit(id).unwrap());
        Self {
            server,
            clients: [subject, schema].map(Client::new),
            connections,
            session,
            units: Vec::new(),
            in_transit: VecDeque::new(),
            clients_have_sent: false,
        }
    }

    /// Each of the subject's packets, with the session played up to it by [`Rig::before`].
    pub fn subject_packets(session: Session) -> Vec<(usize, Packet)> {
        let mut rig = Self::new(session);
        let packets =
            std::iter::from_fn(|| rig.next_packet().inspect(|packet| _ = rig.deliver(packet)));
        packets.enumerate().filter(|(_, packet)| packet.client == SUBJECT).collect()
    }

    /// Plays a session up to a packet, which it takes out of transit.
    pub fn before(session: Session, position: usize) -> Self {
        let mut rig = Self::new(session);
        for _ in 0..position {
            let packet = rig.next_packet().unwrap();
            _ = rig.deliver(&packet);
        }
        rig.next_packet();
        rig
    }

    pub fn now(&self) -> Duration {
        Duration::from_millis(self.server.current_tick() * 50)
    }

    pub fn next_packet(&mut self) -> Option<Packet> {
        while self.in_transit.is_empty() && self.server.current_tick() < LAST_TICK {
            self.clients_have_sent = !self.clients_have_sent;
            let now = self.now();
            if self.clients_have_sent {
                for (client, peer) in self.clients.iter_mut().enumerate() {
                    peer.send(now, |bytes| {
                        self.in_transit.push_back(Packet {
                            client,
                            to_server: true,
                            bytes: bytes.to_vec(),
                        })
                    });
                }
            } else {
                self.play();
                self.server.tick(now, |id, bytes| {
                    let client = usize::from(id == self.connections[BYSTANDER]);
                    self.in_transit.push_back(Packet {
                        client,
                        to_server: false,
                        bytes: bytes.to_vec(),
                    });
                });
            }
        }
        self.in_transit.pop_front()
    }

    fn play(&mut self) {
        let (tick, server) = (self.server.current_tick(), &mut self.server);
        if tick < 3 {
            self.units.push(server.spawn(Unit::default()).unwrap());
        }
        let first = self.units[0];
        let unit = server.get_mut(first).unwrap();
        unit.place[0] += if tick < 12 { 0.3 } else { 0.0 };
        match tick {
            0 | 3 => unit.cargo.extend([(300, Order::Wait), (2, Order::Say('a', None))]),
            5 => unit.cargo[1].0 = 9,
            9 => unit.cargo.swap(0, 3),
            10 => _ = unit.cargo.remove_at(1),
            13 => unit.cargo = [(1, Order::Go([0.0; 2]))].into_iter().collect(),
            _ => {}
        }
        match tick {
            2 => unit.orders = vec![Order::Go([1.0, -2.5]), Order::Say('é', Some(Name::new("hi")))],
            3 => (unit.label, unit.health, unit.gold) = ("żółw".into(), 70, -5),
            // The subject may have been disconnected.
            4 => _ = server.set_owner(first, Some(self.connections[SUBJECT])),
            5 => (unit.target, unit.notes) = (self.units[1], vec!["a".into(), "bc".into()]),
            6 => unit.map = (0..=255).cycle().take(500).collect(),
            9 => unit.orders[0] = Order::Wait,
            10 => _ = server.despawn(self.units[1]).unwrap(),
            11 if matches!(self.session, Session::Kick) => {
                _ = server.disconnect(self.connections[SUBJECT], "bye")
            }
            _ => {}
        }
    }

    pub fn deliver(&mut self, packet: &Packet) -> Result<(), PacketError> {
        self.deliver_as(packet, &packet.bytes)
    }

    /// Delivers other bytes to where a packet was going.
    pub fn deliver_as(&mut self, packet: &Packet, bytes: &[u8]) -> Result<(), PacketError> {
        let now = self.now();
        match packet.to_server {
            true => self.server.receive(now, self.connections[packet.client], bytes),
            false => self.clients[packet.client].receive(now, bytes),
        }
    }

    /// Plays the rest of the session.
    pub fn finish(&mut self) {
        while let Some(packet) = self.next_packet() {
            _ = self.deliver(&packet);
        }
    }

    /// All that the games can see of the subject's connection. It drains their events.
    pub fn observe(&mut self) -> String {
        let events =
            (self.server.drain_events().count(), self.clients[SUBJECT].drain_events().count());
        let (client, id) = (&self.clients[SUBJECT], self.connections[SUBJECT]);
        let copies = client
            .iter::<Unit>()
            .map(|(unit, copy)| (unit, copy, client.tick_of(unit), client.role(unit)));
        let server =
            (self.server.is_connected(id), self.server.is_settled(), self.server.round_trip(id));
        format!(
            "{:?}",
            (events, copies.collect::<Vec<_>>(), client, client.disconnect_reason(), server)
        )
    }

    #[track_caller]
    pub fn assert_up_to_date(&self, client: usize) {
        let owner = |unit| self.server.owner(unit) == Some(self.connections[client]);
        let permitted = self.server.iter::<Unit>().map(|(unit, value)| {
            (unit, Unit { gold: if owner(unit) { value.gold } else { 0 }, ..value.clone() })
        });
        let copies = self.clients[client].iter::<Unit>().map(|(unit, copy)| (unit, copy.clone()));
        assert_eq!(copies.collect::<Vec<_>>(), permitted.collect::<Vec<_>>());
    }
}
