//! A server and one client wired by hand, for tests that choose the fate of each packet.

use crate::support::*;

pub type Packets = Vec<Vec<u8>>;

pub struct Rig {
    pub server: Server,
    pub client: Client,
    pub connection: ConnectionId,
    pub now: Duration,
}

impl Rig {
    /// The connection is admitted, and its handshake has not begun.
    pub fn unconnected<T: Replicated + Default>() -> Self {
        let mut server = Server::new(schema_of::<T>());
        let connection = server.connect().unwrap();
        server.admit(connection).unwrap();
        let (client, now) = (Client::new(schema_of::<T>()), Duration::ZERO);
        Self { server, client, connection, now }
    }

    /// The client has acknowledged one object.
    pub fn with<T: Replicated + Default>(value: T) -> (Self, Handle<T>) {
        let mut rig = Self::unconnected::<T>();
        let object = rig.server.spawn(value).unwrap();
        rig.sync();
        (rig, object)
    }

    /// Ticks the server. Its packets are lost unless they are delivered.
    pub fn tick(&mut self) -> Packets {
        self.now += Duration::from_secs(1) / 30;
        let mut packets = Packets::new();
        self.server.tick(self.now, |_, packet| packets.push(packet.to_vec()));
        packets
    }

    /// Edits an object and ticks, which must send something.
    #[track_caller]
    pub fn change<T: Replicated>(
        &mut self,
        object: Handle<T>,
        edit: impl FnOnce(&mut T),
    ) -> Packets {
        edit(self.server.get_mut(object).unwrap());
        let packets = self.tick();
        assert!(!packets.is_empty(), "the change was not sent");
        packets
    }

    #[track_caller]
    pub fn deliver(&mut self, packets: &Packets) {
        for packet in packets {
            routine(self.client.receive(self.now, packet));
        }
    }

    /// What the client sends, which is lost unless it is delivered to the server.
    pub fn replies(&mut self) -> Packets {
        let mut packets = Packets::new();
        self.client.send(self.now, |packet| packets.push(packet.to_vec()));
        packets
    }

    #[track_caller]
    pub fn deliver_to_server(&mut self, packets: &Packets) {
        for packet in packets {
            routine(self.server.receive(self.now, self.connection, packet));
        }
    }

    #[track_caller]
    pub fn acknowledge(&mut self) {
        let replies = self.replies();
        self.deliver_to_server(&replies);
    }

    /// Runs without faults until the server is settled. Returns all that it sent.
    #[track_caller]
    pub fn sync(&mut self) -> Packets {
        let mut sent = Packets::new();
        for _ in 0..300 {
            let packets = self.tick();
            self.deliver(&packets);
            self.acknowledge();
            sent.extend(packets);
            if self.server.is_settled() {
                return sent;
            }
        }
        panic!("the rig did not settle");
    }

    #[track_caller]
    pub fn copy<T: Replicated>(&self, object: Handle<T>) -> &T {
        self.client.get(object).expect("the client has a copy")
    }
}

/// A packet may be refused only for being late or doubled.
#[track_caller]
fn routine(outcome: Result<(), PacketError>) {
    assert!(outcome.as_ref().err().is_none_or(|error| error.is_routine()), "{outcome:?}");
}
