//! Building packets on several threads.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::support::*;

#[derive(Replicated, Default)]
struct Sign {
    x: u32,
    label: Name,
    #[rep(cond = "OwnerOnly")]
    secret: u32,
}

fn server(threads: usize) -> Result<Server, Error> {
    Server::with_config(schema_of::<Sign>(), ServerConfig::default().threads(threads))
}

/// Enough connections to keep every thread busy. They differ in link, budget and what they see.
fn crowd(threads: usize) -> (Simulation, Vec<(ConnectionId, Vec<u8>)>) {
    let mut sim = Simulation::with_server(server(threads).unwrap(), 3);
    sim.server_mut().set_profiling(true);
    let links = [Link::default(), delayed(), faulty()].into_iter().cycle().take(48);
    let clients: Vec<_> = links.map(|link| sim.connect(link)).collect();
    let signs: Vec<_> = (0..150).map(|_| sim.spawn(Sign::default())).collect();
    let (mut rng, mut packets) = (fastrand::Rng::with_seed(5), Vec::new());
    for (index, &client) in clients.iter().enumerate() {
        sim.server_mut().set_owner(signs[index], Some(client)).unwrap();
        sim.server_mut().set_owner_only(signs[index], index % 2 == 0).unwrap();
        if index % 5 == 0 {
            sim.server_mut().set_bandwidth(client, rng.u32(3_000..40_000)).unwrap();
        }
    }
    for tick in 0..40 {
        for &sign in &signs {
            let sign = sim.edit(sign);
            (sign.x, sign.secret) = (sign.x + rng.u32(..50), tick);
            if rng.u8(..) == 0 {
                sign.label = Name::from(format!("sign {}", rng.u8(..)));
            }
        }
        if tick == 20 {
            sim.server_mut().disconnect(clients[7], "a gap in the roster").unwrap();
        }
        sim.step_with(|id, packet| packets.push((id, packet.to_vec())));
    }
    (sim, packets)
}

#[test]
fn any_number_gives_the_same_packets_and_the_same_profile() {
    let figures = |sim: &Simulation| {
        let profile = sim.server().profile().unwrap();
        (profile.bytes, profile.types[0].updates, profile.types[0].bits)
    };
    let (alone, packets) = crowd(1);
    for threads in [2, 7] {
        let (sim, shared) = crowd(threads);
        assert!(shared == packets, "{threads} threads send other packets");
        assert_eq!(figures(&sim), figures(&alone));
    }
}

#[test]
fn a_panic_in_the_games_sender_leaves_the_server_whole() {
    let mut sim = Simulation::with_server(server(2).unwrap(), 1);
    let (clients, sign) = ([(); 3].map(|()| sim.connect(delayed())), sim.spawn(Sign::default()));
    sim.sync();
    sim.edit(sign).x = 9;
    assert!(catch_unwind(AssertUnwindSafe(|| sim.step_with(|_, _| panic!("no socket")))).is_err());
    sim.sync();
    assert_eq!(clients.map(|client| sim.client(client).get(sign).unwrap().x), [9; 3]);
}

#[test]
fn the_number_is_checked() {
    for threads in [0, 65] {
        assert!(matches!(server(threads), Err(Error::OutOfRange { setting: "`threads`", .. })));
    }
}
