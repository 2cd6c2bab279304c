//! Tiny packets, written bit by bit, that declare huge things.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use allocation_counter::measure;
use replicate_runtime::prelude::*;
use replicate_runtime::{DisconnectReason, PacketError};

#[derive(Replicated, Default)]
struct List(#[rep(array_size = 40)] Vec<u64>);

#[derive(Replicated, Default)]
struct Text(#[rep(max_len = 60_000_000)] String);

#[derive(Replicated, Default)]
struct Blob(#[rep(max_len = 60_000_000)] Vec<u8>);

#[derive(Replicated, Default)]
struct Blanks(Vec<Vec<()>>);

#[derive(Replicated, Default)]
struct Tables(HashMap<u64, VecDeque<u64>>);

#[derive(Replicated, Default)]
struct Story(String);

#[derive(Clone, Default)]
pub struct Bits(Vec<bool>);

impl Bits {
    pub fn put(mut self, value: u64, len: u32) -> Self {
        self.0.extend((0..len).map(|bit| value >> bit & 1 == 1));
        self
    }

    /// An Elias gamma code.
    pub fn small(self, value: u64) -> Self {
        let len = (value + 1).ilog2();
        self.put(1 << len, len + 1).put(value + 1, len)
    }

    /// A section that spawns a block's first object, up to its values.
    pub fn spawn_in_block(block: u64) -> Self {
        Self::section(2, block).small(0).put(0, 2)
    }

    /// The same for a patch.
    pub fn patch_in_block(block: u64) -> Self {
        Self::section(1, block).put(0, 1)
    }

    fn section(coding: u64, block: u64) -> Self {
        let heading = Self::default().put(0b11, 2).put(coding, 3).small(0).put(0, 1);
        heading.small(block * 2).put(0, 2).small(0).small(0)
    }

    pub fn after(&self, header: &[u8]) -> Vec<u8> {
        let byte =
            |bits: &[bool]| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit));
        header.iter().copied().chain(self.0.chunks(8).map(byte)).collect()
    }
}

/// A connected client, and the header of the state packet that it expects next.
pub fn connected<T: Replicated + Default>() -> (Client, Vec<u8>) {
    let schema = Schema::builder().register::<T>().build().unwrap();
    let (mut server, mut client) = (Server::new(schema.clone()), Client::new(schema));
    let (id, now, mut header) = (server.connect().unwrap(), Duration::ZERO, Vec::new());
    client.send(now, |hello| server.receive(now, id, hello).unwrap());
    server.tick(now, |_, welcome| client.receive(now, welcome).unwrap());
    client.send(now, |ack| server.receive(now, id, ack).unwrap());
    server.tick(now, |_, keep_alive| header = keep_alive[..5].to_vec());
    (client, header)
}

/// `honest` is accepted, which shows that `forged` is refused for its size and nothing else.
#[track_caller]
fn assert_refused<T: Replicated + Default>(honest: Bits, forged: Bits, expected: PacketError) {
    let (mut client, header) = connected::<T>();
    let (honest, forged) = (honest.put(0, 1).after(&header), forged.after(&header));
    assert!(forged.len() <= 15);
    // The decoder's buffers are kept from one packet to the next.
    let warm_up = [&honest[..], &[0]].concat();
    for _ in 0..2 {
        assert_eq!(client.receive(Duration::ZERO, &warm_up), Err(PacketError::TrailingBytes));
    }
    let used = measure(|| assert_eq!(client.receive(Duration::ZERO, &forged), Err(expected)));
    assert_eq!(used.bytes_total, 0);
    assert_eq!(client.receive(Duration::ZERO, &honest), Ok(()));
    assert_eq!(client.iter::<T>().count(), 1);
}

#[test]
fn a_10_byte_packet_that_declares_a_billion_items_is_refused_before_any_allocation() {
    use PacketError::{OutOfBounds, Truncated};
    let spawn = || Bits::spawn_in_block(0);
    // A list's length has only the bits that its bound needs.
    let list = |len| spawn().put(len, 6);
    assert_refused::<List>(list(0), list(63), OutOfBounds);
    assert_refused::<List>(list(0), list(40), Truncated);
    // A count of bytes is its width, then its bits below the top one.
    let bytes = |len: u64| spawn().put(u64::from(len.ilog2()) + 1, 5).put(len, len.ilog2());
    for (len, error) in [(1_000_000_000, OutOfBounds), (60_000_000, Truncated)] {
        assert_refused::<Text>(spawn().put(0, 5), bytes(len), error);
        assert_refused::<Blob>(spawn().put(0, 5), bytes(len), error);
    }
    assert_refused::<List>(list(0), Bits::spawn_in_block(1 << 26), OutOfBounds);
}

#[test]
fn an_unbounded_length_is_held_to_the_limit_and_to_the_bits_that_follow() {
    use PacketError::{OutOfBounds, Truncated};
    let spawn = || Bits::spawn_in_block(0);
    let list = |more| spawn().put(63, 6).small(more);
    assert_refused::<Blanks>(spawn().put(0, 6), list(1 << 22), OutOfBounds);
    assert_refused::<Tables>(spawn().put(0, 6), list(1 << 22), OutOfBounds);
    assert_refused::<Tables>(spawn().put(0, 6), list(4_000_000), Truncated);
    assert_refused::<Story>(
        spawn().put(0, 4),
        spawn().put(15, 4).put(u64::MAX, 14).small(9),
        Truncated,
    );

    let (mut client, header) = connected::<Blanks>();
    let forged = spawn().put(1, 6).put(63, 6).small(4_000_000).after(&header);
    let used = measure(|| assert_eq!(client.receive(Duration::ZERO, &forged), Err(Truncated)));
    assert!(used.bytes_total < 1000);
}

#[test]
fn the_last_block_costs_no_more_memory_than_the_first() {
    let [first, last] = [0, (1 << 18) - 1].map(|block| {
        let (mut client, header) = connected::<List>();
        let packet = Bits::spawn_in_block(block).put(0, 7).after(&header);
        measure(|| client.receive(Duration::ZERO, &packet).unwrap()).bytes_total
    });
    assert_eq!(first, last);
}

#[test]
fn a_large_update_costs_only_the_bytes_that_arrive() {
    let receive = |chunks: u64, len: u32, bytes: usize| {
        let (mut client, mut header) = connected::<Blob>();
        header[0] |= 1;
        let mut packet =
            Bits::default().put(0, 16).put(chunks, 16).put(len.into(), 32).after(&header);
        packet.resize(9 + bytes, 0);
        let mut outcome = Ok(());
        let used = measure(|| outcome = client.receive(Duration::ZERO, &packet));
        (outcome, used.bytes_total, client.disconnect_reason().cloned())
    };
    assert_eq!(receive(65_535, 0, 1), (Err(PacketError::OutOfBounds), 0, None));
    assert_eq!(receive(500, 0, 1), (Err(PacketError::Truncated), 0, None));
    assert!(matches!(receive(1, 256 << 20, 128), (Ok(()), ..10_000, None)));
    assert!(matches!(
        receive(1, (256 << 20) + 1, 128),
        (Err(PacketError::OutOfBounds), ..10_000, Some(DisconnectReason::UpdateTooLarge))
    ));
}

#[test]
fn a_large_update_that_no_family_could_fill_is_corrupt() {
    let (mut client, mut header) = connected::<List>();
    header[0] |= 1;
    let mut packet = Bits::default().put(0, 16).put(1, 16).put(1 << 30, 32).after(&header);
    packet.resize(9 + 128, 0);
    assert_eq!(client.receive(Duration::ZERO, &packet), Err(PacketError::OutOfBounds));
    assert_eq!(client.disconnect_reason(), Some(&DisconnectReason::CorruptUpdate));
}

#[test]
fn a_void_must_be_whole_and_within_the_window() {
    let receive = |first: u64, reach: u64, len: usize| {
        let (mut client, mut header) = connected::<Blob>();
        header[0] |= 1;
        let mut packet = Bits::default().put(first, 16).put(0, 16).put(reach, 16).after(&header);
        packet.resize(len, 0);
        client.receive(Duration::ZERO, &packet)
    };
    assert_eq!(receive(8000, 192, 11), Ok(()));
    assert_eq!(receive(8000, 193, 11), Err(PacketError::OutOfBounds));
    assert_eq!(receive(0, 1, 10), Err(PacketError::Truncated));
    assert_eq!(receive(0, 1, 12), Err(PacketError::TrailingBytes));
}
