//! The imports, types and measurements that the topics share.

pub use std::time::Duration;

pub use replicate_runtime::sim::{Link, SettleError, Simulation};
pub use replicate_runtime::*;
pub use replicate_tests::{SECOND, Script, dead, delayed, faulty, simulate};
use replicate_tests::{assert_only_keep_alives, noise};

pub use crate::rig::{Packets, Rig};

#[derive(Replicated, Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub x: u32,
    pub y: u32,
}

pub fn point(x: u32, y: u32) -> Point {
    Point { x, y }
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
pub struct Blob {
    #[rep(max_len = 100_000)]
    pub bytes: Vec<u8>,
    pub version: u64,
}

/// Random bytes, which their version decides.
pub fn blob(version: u64, len: usize) -> Blob {
    Blob { bytes: noise(len, version), version }
}

pub fn schema_of<T: Replicated + Default>() -> Schema {
    Schema::builder().register::<T>().build().unwrap()
}

/// A settled simulation of one object and one client, whose acknowledgements are delayed.
pub fn watch<T: Replicated + Default>(value: T) -> (Simulation, ConnectionId, Handle<T>) {
    let mut sim = simulate!(T);
    let (client, object) = (sim.connect(delayed()), sim.spawn(value));
    sim.sync();
    (sim, client, object)
}

/// Connects another client, and settles.
pub fn join(sim: &mut Simulation) -> ConnectionId {
    let client = sim.connect(delayed());
    sim.sync();
    client
}

/// Steps, and returns what the server sent to one connection.
pub fn sent(sim: &mut Simulation, to: ConnectionId) -> Packets {
    let mut packets = Packets::new();
    sim.step_with(|id, packet| packets.extend((id == to).then(|| packet.to_vec())));
    packets
}

/// The bytes that a connection is sent from an edit until the simulation settles.
pub fn cost(sim: &mut Simulation, to: ConnectionId, edit: impl FnOnce(&mut Simulation)) -> u64 {
    let before = sim.bytes_to(to);
    edit(sim);
    sim.sync();
    sim.bytes_to(to) - before
}

/// The size of the largest packet that an empty world sends once it has settled.
pub fn keep_alive_len() -> usize {
    let mut sim = simulate!(Point);
    let client = join(&mut sim);
    let packets = (0..3 * SECOND).flat_map(|_| sent(&mut sim, client));
    packets.map(|packet| packet.len()).max().unwrap()
}

/// Calls `edit` with each count from 1 to 90 and steps, and checks that only keep-alives go.
#[track_caller]
pub fn assert_silent(
    sim: &mut Simulation,
    to: ConnectionId,
    edit: impl FnMut(&mut Simulation, u32),
) {
    assert_only_keep_alives(sim, to, keep_alive_len(), edit);
}

pub fn appearances(packets: &Packets, text: &str) -> usize {
    // Text need not start at a byte boundary.
    let shifted = |packet: &[u8], by: u32| -> Vec<u8> {
        let next = packet.iter().skip(1).chain([&0]);
        let byte = |(&low, &high)| (u16::from_le_bytes([low, high]) >> by) as u8;
        packet.iter().zip(next).map(byte).collect()
    };
    let views = packets.iter().flat_map(|packet| (0..8).map(|by| shifted(packet, by)));
    views.map(|view| view.windows(text.len()).filter(|&part| part == text.as_bytes()).count()).sum()
}

/// An event about an object, in a form that can be compared.
#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    Spawned(ObjectId),
    Changed(ObjectId, Vec<&'static str>),
    Despawned(ObjectId),
}

fn changed(object: EventObject, fields: &Fields) -> Seen {
    Seen::Changed(object.id(), fields.iter().map(|field| field.name()).collect())
}

/// Drains a client's events.
pub fn seen(client: &mut Client) -> Vec<Seen> {
    let about_object = |event| match event {
        ClientEvent::Spawned { object, .. } => Some(Seen::Spawned(object.id())),
        ClientEvent::Changed { object, fields, .. } => Some(changed(object, &fields)),
        ClientEvent::Despawned { object, .. } => Some(Seen::Despawned(object.id())),
        _ => None,
    };
    client.drain_events().filter_map(about_object).collect()
}

/// Drains a server's events.
pub fn seen_by_server(server: &mut Server) -> Vec<Seen> {
    let about_object = |event| match event {
        ServerEvent::Spawned { object, .. } => Some(Seen::Spawned(object.id())),
        ServerEvent::Changed { object, fields, .. } => Some(changed(object, &fields)),
        ServerEvent::Despawned { object, .. } => Some(Seen::Despawned(object.id())),
        _ => None,
    };
    server.drain_events().filter_map(about_object).collect()
}

/// Drains a client's events, and returns the copies that ended.
pub fn ended<T: Replicated>(client: &mut Client) -> Vec<(DespawnReason, T)> {
    let ending = |event| match event {
        ClientEvent::Despawned { reason, value, .. } => Some((reason, value.take().unwrap())),
        _ => None,
    };
    client.drain_events().filter_map(ending).collect()
}

/// Drains a server's events, and returns the connections that ended.
pub fn departures(server: &mut Server) -> Vec<(ConnectionId, DisconnectReason)> {
    let departure = |event| match event {
        ServerEvent::Disconnected { connection, reason, .. } => Some((connection, reason)),
        _ => None,
    };
    server.drain_events().filter_map(departure).collect()
}
