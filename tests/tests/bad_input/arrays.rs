//! Forged updates of fast arrays, and the memory that their bookkeeping takes.

use std::time::Duration;

use allocation_counter::measure;
use replicate_runtime::prelude::*;
use replicate_runtime::{CopyMode, PacketError};
use replicate_tests::{Script, dead, delayed, simulate};

use crate::declared_sizes::{Bits, connected};

#[derive(Replicated, Default)]
struct List<const N: usize>(#[rep(max_len = N)] FastArray<u8>);

#[test]
fn a_claimed_length_is_refused_before_any_allocation() {
    use PacketError::{OutOfBounds, Truncated};
    let (mut client, header) = connected::<List<60_000_000>>();
    let spawn = |len| Bits::spawn_in_block(0).small(len);
    let mut receive = |bits: Bits| {
        let (packet, mut outcome) = (bits.after(&header), Ok(()));
        let used = measure(|| outcome = client.receive(Duration::ZERO, &packet));
        (outcome, used.bytes_total)
    };
    // The decoder's buffers are kept from one packet to the next.
    for _ in 0..2 {
        assert_eq!(receive(spawn(0).put(0, 20)).0, Err(PacketError::TrailingBytes));
    }
    assert_eq!(receive(spawn(1_000_000_000)), (Err(OutOfBounds), 0));
    assert_eq!(receive(spawn(60_000_000)), (Err(Truncated), 0));
    assert_eq!(receive(spawn(0).put(0, 1)).0, Ok(()));
}

/// A client that holds the items 10 and 20 with the ids 1 and 2, and a packet that patches them.
fn patched(array: impl FnOnce(Bits) -> Bits) -> (Result<(), PacketError>, Vec<u8>) {
    let schema = Schema::builder().register::<List<3>>().build().unwrap();
    let (mut server, mut client) = (Server::new(schema.clone()), Client::new(schema));
    let (id, now, mut header) = (server.connect().unwrap(), Duration::ZERO, Vec::new());
    server.admit(id).unwrap();
    let list = server.spawn(List::<3>([10, 20].into_iter().collect())).unwrap();
    while client.get(list).is_none() {
        client.send(now, |packet| server.receive(now, id, packet).unwrap());
        server.tick(now, |_, packet| client.receive(now, packet).unwrap());
    }
    server.get_mut(list).unwrap().0.clear();
    server.tick(now, |_, packet| header = packet[..5].to_vec());
    let packet = array(Bits::patch_in_block(0).put(1, 1)).put(0, 1).after(&header);
    let outcome = client.receive(now, &packet);
    (outcome, client.get(list).unwrap().0.values().copied().collect())
}

impl Bits {
    fn lists(self, counts: [u64; 3]) -> Self {
        counts.into_iter().fold(self.put(0b01, 2), Self::small)
    }

    /// The first id or index of a list.
    fn first(self, number: u64) -> Self {
        self.small(0).put(number, 7)
    }

    /// The first placed item, and whether it is added with a value.
    fn place(self, index: u64, id: u64, value: Option<u64>) -> Self {
        let placed = self.first(index).small((id - 1) * 2);
        value.map_or(placed.clone().put(0, 2), |value| placed.put(1, 1).put(value, 8))
    }
}

#[test]
fn an_update_that_does_not_fit_the_array_is_refused_whole() {
    use PacketError::{Inconsistent, OutOfBounds};
    let remove_first = |bits: Bits, placed, changed| bits.lists([1, placed, changed]).first(1);
    let honest = |bits| remove_first(bits, 1, 1).place(1, 3, Some(30)).first(2).put(21, 8);
    assert_eq!(patched(honest), (Ok(()), vec![21, 30]));

    let refused = |error| (Err(error), vec![10, 20]);
    let unknown_change = |bits| remove_first(bits, 0, 1).first(9).put(21, 8);
    let unknown_move = |bits| remove_first(bits, 1, 0).place(0, 9, None);
    let removed_and_moved = |bits| remove_first(bits, 1, 0).place(0, 1, None);
    let past_the_end = |bits| remove_first(bits, 1, 0).place(2, 3, Some(30));
    assert_eq!(patched(unknown_change), refused(Inconsistent));
    assert_eq!(patched(unknown_move), refused(Inconsistent));
    assert_eq!(patched(removed_and_moved), refused(Inconsistent));
    assert_eq!(patched(past_the_end), refused(Inconsistent));

    let two_more = |bits: Bits| {
        let third = bits.lists([0, 2, 0]).place(0, 3, Some(30));
        third.small(0).small(0).put(1, 1).put(40, 8)
    };
    assert_eq!(patched(two_more), refused(OutOfBounds));
    let whole = |step| {
        move |bits: Bits| bits.put(0b011, 3).small(2).small(0).put(1, 8).small(step).put(2, 8)
    };
    assert_eq!(patched(whole(0)), (Ok(()), vec![1, 2]));
    assert_eq!(patched(whole(1)), refused(Inconsistent), "one id is there twice");
    assert_eq!(patched(whole(3)), refused(OutOfBounds), "an id is zero");
}

#[test]
fn an_array_that_changes_for_hours_has_flat_memory() {
    const HOUR: usize = 30 * 3600;
    let mut sim = simulate!(List<100>);
    let [sent, paused, manual] = [(); 3].map(|()| sim.spawn(List::<100>((0..50).collect())));
    sim.server_mut().pause(paused).unwrap();
    sim.server_mut().set_copy_mode(manual, CopyMode::Manual).unwrap();
    let churn = |sim: &mut replicate_runtime::sim::Simulation, ticks, edits| {
        for tick in 0..ticks {
            for list in [sent, paused, manual].repeat(edits) {
                let items = &mut sim.edit(list).0;
                items.remove_at(tick % 50);
                items.push(0);
                items[7] = tick as u8;
            }
            sim.step();
        }
    };
    churn(&mut sim, 2000, 1);
    let grown = measure(|| churn(&mut sim, 2 * HOUR, 1)).bytes_current;
    assert!(grown < 20_000, "memory grew by {grown} bytes with no client");

    // A stalled client is dropped after 600 ticks.
    let stalled = sim.connect(Default::default());
    sim.sync();
    sim.set_link(stalled, dead());
    churn(&mut sim, 100, 20);
    let grown = measure(|| churn(&mut sim, 450, 20)).bytes_current;
    assert!(sim.server().is_connected(stalled));
    // Each packet in flight has a record. A log of the edits would add 400 kB.
    assert!(grown < 120_000, "memory grew by {grown} bytes with a stalled client");
}

/// An array whose one item has this id, which only a forged packet can give it.
fn with_id(id: u64) -> FastArray<u8> {
    let (mut client, header) = connected::<List<9>>();
    let spawn = Bits::spawn_in_block(0).small(1).small((id - 1) * 2).put(7, 9);
    client.receive(Duration::ZERO, &spawn.after(&header)).unwrap();
    client.iter::<List<9>>().next().unwrap().1.0.clone()
}

#[test]
fn a_writer_that_takes_the_highest_item_id_leaves_ids_for_the_next() {
    #[derive(Replicated, Default)]
    #[rep(authority = "Take")]
    struct Shared(FastArray<u8>);

    for (id, is_taken) in [(1 << 48, true), (1 << 52, false)] {
        let mut sim = simulate!(Shared);
        let [greedy, honest] = [(); 2].map(|()| sim.connect(delayed()));
        let shared = sim.spawn(Shared::default());
        sim.server_mut().set_owner(shared, Some(greedy)).unwrap();
        sim.sync();
        sim.client_mut(greedy).get_mut(shared).unwrap().0 = with_id(id);
        sim.sync();
        assert_eq!(sim.server().refused_writes().malformed == 0, is_taken);

        sim.edit(shared).0.push(8);
        sim.server_mut().set_owner(shared, Some(honest)).unwrap();
        sim.sync();
        sim.client_mut(honest).get_mut(shared).unwrap().0.push(9);
        sim.sync();
        assert!(sim.edit(shared).0.values().eq(&[7, 8, 9][usize::from(!is_taken)..]));
    }
}
