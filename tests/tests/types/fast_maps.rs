//! `FastMap`, beyond what it shares with the other maps.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::support::*;

#[derive(Replicated, Default, PartialEq)]
#[rep(authority = "Request")]
struct Stock(FastMap<u32, u16>);

#[test]
fn it_behaves_as_a_map_and_keeps_its_order_on_every_peer_whichever_writes() {
    let (mut sim, _, stock) = watch(Stock::default());
    let [writer, reader] = [(); 2].map(|()| sim.connect(faulty()));
    let (mut rng, mut model) = (fastrand::Rng::with_seed(1), Vec::<(u32, u16)>::new());
    for owner in [None, Some(writer)] {
        sim.server_mut().set_owner(stock, owner).unwrap();
        sim.sync();
        for _ in 0..300 {
            let Stock(map) = match owner {
                Some(writer) => sim.client_mut(writer).get_mut(stock).unwrap(),
                None => sim.edit(stock),
            };
            let (key, value) = (rng.u32(..20), rng.u16(..));
            let place = model.iter().position(|entry| entry.0 == key);
            match (rng.u8(..9), place) {
                (0..3, _) => assert_eq!(map.remove(&key), place.map(|it| model.remove(it).1)),
                (3, _) => {
                    map.retain(|&other, _| other % 7 != key);
                    model.retain(|other| other.0 % 7 != key);
                }
                (4, Some(place)) => {
                    assert_eq!(*map.get_or_insert_with(key, || value), model[place].1)
                }
                (_, Some(place)) => {
                    let old = std::mem::replace(&mut model[place].1, value);
                    assert_eq!(map.insert(key, value), Some(old));
                }
                (_, None) => model.push((key, *map.get_or_insert_with(key, || value))),
            }
            sim.steps(rng.usize(..2));
        }
        sim.sync();
        for Stock(map) in [&sim.server()[stock], sim.copy(writer, stock), sim.copy(reader, stock)] {
            assert!(map.iter().map(|(&key, &value)| (key, value)).eq(model.iter().copied()));
            assert!(
                (0..20).all(|key| map.contains_key(&key) == model.iter().any(|it| it.0 == key))
            );
        }
    }
}

#[test]
fn one_edit_costs_a_few_bytes() {
    let stock = || Stock((0..500).map(|key| (key << 20, 1)).collect());
    assert!(cost(stock(), |it| _ = it.0.insert(250 << 20, 2)) <= 8);
    assert!(cost(stock(), |it| _ = it.0.remove(&0)) <= 8);
}

#[test]
fn a_tick_reads_and_writes_only_the_entries_that_were_touched() {
    static CONVERSIONS: AtomicUsize = AtomicUsize::new(0);
    struct Counted(u32);
    impl Value for Counted {
        type Wire = u32;

        const INTERIOR_MUTABILITY: bool = false;

        fn to_wire(&self) -> u32 {
            CONVERSIONS.fetch_add(1, Relaxed);
            self.0
        }

        fn from_wire(wire: u32) -> Self {
            CONVERSIONS.fetch_add(1, Relaxed);
            Self(wire)
        }
    }
    #[derive(Replicated, Default)]
    struct Ledger(#[rep(pre_remove = "read", post_change = "read")] FastMap<u32, Counted>);
    impl Ledger {
        fn read(&mut self, key: u32) {
            assert!(self.0.contains_key(&key));
        }
    }

    let (mut sim, client, ledger) = watch(Ledger((0..5000).map(|it| (it, Counted(0))).collect()));
    CONVERSIONS.store(0, Relaxed);
    sim.edit(ledger).0.insert(7, Counted(1));
    sim.edit(ledger).0.remove(&8);
    sim.sync();
    assert_eq!((sim.copy(client, ledger).0[&7].0, sim.copy(client, ledger).0.len()), (1, 4999));
    assert!(CONVERSIONS.load(Relaxed) <= 4);
}

#[test]
fn one_inside_another_value_is_refused() {
    #[derive(Replicated, Default)]
    struct Shelf(FastMap<u8, u8>);
    #[derive(Replicated, Default)]
    struct Shop(Shelf);
    #[derive(Rpc)]
    #[rpc(to = "Client")]
    struct Order(FastMap<u8, u8>);
    for builder in [Schema::builder().register::<Shop>(), Schema::builder().register_rpc::<Order>()]
    {
        assert!(matches!(builder.build(), Err(SchemaError::NestedFastArray { .. })));
    }
}

#[test]
fn a_key_that_arrives_twice_is_one_entry() {
    #[derive(Replicated, Clone, PartialEq, Eq, Hash)]
    struct Level(#[rep(range = 0..=9)] u8);
    #[derive(Replicated, Default)]
    struct Prizes(FastMap<Level, u8>);
    let (mut sim, client, prizes) = watch(Prizes((8..12).map(|it| (Level(it), it)).collect()));
    assert!(sim.copy(client, prizes).0.values().eq(&[8, 11]));
    sim.edit(prizes).0.retain(|level, _| level.0 < 10);
    sim.sync();
    assert!(sim.copy(client, prizes).0 == sim.server()[prizes].0);
}
