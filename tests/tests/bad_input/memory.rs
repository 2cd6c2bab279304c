//! What long and steady runs allocate.

use std::collections::VecDeque;
use std::time::Duration;

use allocation_counter::{measure, opt_out};
use replicate_runtime::prelude::*;
use replicate_tests::{Script, faulty, simulate};

#[derive(Replicated, Default)]
struct Body {
    place: [f32; 3],
    target: Handle<Body>,
    #[rep(max_len = 2000)]
    cargo: Vec<u8>,
}

#[test]
fn peers_that_never_drain_events_have_flat_memory_under_churn() {
    let mut sim = simulate!(Body);
    let connection = sim.connect(faulty());
    let mut bodies = VecDeque::new();
    let mut churn = |ticks: usize| {
        for tick in 0..ticks {
            for size in [8, 8, 8, if tick % 10 == 0 { 1500 } else { 40 }] {
                let target = bodies.back().copied().unwrap_or_default();
                let body = sim.spawn(Body { place: [0.0; 3], target, cargo: vec![7; size] });
                sim.server_mut().set_owner(body, Some(connection)).unwrap();
                bodies.push_back(body);
            }
            for body in bodies.drain(..bodies.len().saturating_sub(20)) {
                sim.server_mut().despawn(body).unwrap();
            }
            sim.server_mut().iter_mut::<Body>().for_each(|(_, body)| body.place[0] += 1.0);
            sim.step();
        }
        sim.sync();
    };
    // This fills the event queues.
    churn(5000);
    let grown = measure(|| churn(10_000)).bytes_current;
    // A leak of four bytes an object would be more. A buffer may still reach a new peak.
    assert!(grown < 160_000, "memory grew by {grown} bytes");
}

#[test]
fn a_steady_tick_of_moving_objects_allocates_nothing_on_the_server() {
    let schema = Schema::builder().register::<Body>().build().unwrap();
    let mut server = Server::new(schema.clone());
    let mut peers = [(); 3].map(|()| (server.connect().unwrap(), Client::new(schema.clone())));
    peers.iter().for_each(|peer| server.admit(peer.0).unwrap());
    let bodies: Vec<_> = (0..200).map(|_| server.spawn(Body::default()).unwrap()).collect();
    let mut run = |ticks| {
        for _ in 0..ticks {
            let now = Duration::from_millis(server.current_tick() * 33);
            server.iter_mut::<Body>().for_each(|(_, body)| body.place[0] += 0.5);
            server.drain_events().for_each(drop);
            server.tick(now, |id, packet| {
                let (_, client) = peers.iter_mut().find(|peer| peer.0 == id).unwrap();
                opt_out(|| client.receive(now, packet).unwrap());
            });
            for (id, client) in &mut peers {
                let mut acks = Vec::new();
                opt_out(|| client.send(now, |packet| acks.push(packet.to_vec())));
                acks.iter().for_each(|ack| server.receive(now, *id, ack).unwrap());
            }
        }
    };
    run(100);
    assert_eq!(measure(|| run(300)).count_total, 0);
    assert_eq!(peers[2].1.get(bodies[199]).unwrap().place[0], 200.0);
}
