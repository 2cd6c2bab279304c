//! What one edit of a fast array costs, by the array's length.

use std::time::{Duration, Instant};

use replicate_runtime::prelude::*;
use workload::TICK;

const LENGTHS: [usize; 3] = [500, 5_000, 50_000];
const WARM_UP: usize = 2_000;
const TICKS: usize = 20_000;

#[derive(Replicated, Default, PartialEq)]
struct Item {
    kind: u32,
    count: u16,
    durability: u8,
}

#[derive(Replicated, Default)]
struct Bag {
    items: FastArray<Item>,
}

type Edit = fn(&mut FastArray<Item>, usize);

fn change(items: &mut FastArray<Item>, index: usize) {
    items[index].count = (items[index].count + 337) % 1000;
}

fn remove_and_push(items: &mut FastArray<Item>, index: usize) {
    let item = items.remove_at(index).unwrap();
    items.push(item);
}

/// The medians per tick of the server's nanoseconds, the client's, and the bytes.
fn measure(len: usize, edit: Edit) -> [u128; 3] {
    let schema = Schema::builder().register::<Bag>().build().unwrap();
    let (mut server, mut client) = (Server::new(schema.clone()), Client::new(schema));
    let connection = server.connect().unwrap();
    server.admit(connection).unwrap();
    let item = |kind| Item {
        kind: kind as u32,
        ..Item::default()
    };
    let items = (0..len).map(item).collect();
    let bag = server.spawn(Bag { items }).unwrap();

    let (mut now, mut samples) = (Duration::ZERO, Vec::new());
    let (mut down, mut up) = (Vec::<Vec<u8>>::new(), Vec::<Vec<u8>>::new());
    for tick in 0..WARM_UP + TICKS {
        now += TICK;
        // A prime stride visits every item, and no two neighbours in a row.
        let index = tick * 7_919 % len;
        let start = Instant::now();
        for packet in up.drain(..) {
            server.receive(now, connection, &packet).unwrap();
        }
        edit(&mut server.get_mut(bag).unwrap().items, index);
        server.tick(now, |_, packet| down.push(packet.to_vec()));
        let (on_server, start) = (start.elapsed(), Instant::now());
        let mut bytes = 0;
        for packet in down.drain(..) {
            client.receive(now, &packet).unwrap();
            bytes += packet.len() as u128;
        }
        client.send(now, |packet| up.push(packet.to_vec()));
        samples.push([on_server.as_nanos(), start.elapsed().as_nanos(), bytes]);
    }
    assert!(client.get(bag).unwrap().items == server.get(bag).unwrap().items);
    std::array::from_fn(|column| {
        samples[WARM_UP..].sort_unstable_by_key(|sample| sample[column]);
        samples[WARM_UP + TICKS / 2][column]
    })
}

fn main() {
    println!("| each tick | items | server ns | client ns | packet bytes |");
    println!("|---|---:|---:|---:|---:|");
    for (name, edit) in [
        ("change one item", change as Edit),
        ("remove one, push one", remove_and_push),
    ] {
        for len in LENGTHS {
            let [server, client, bytes] = measure(len, edit);
            println!("| {name} | {len} | {server} | {client} | {bytes} |");
        }
    }
}
