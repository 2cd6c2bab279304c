//! Cases that generated runs have found.

use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::{CopyMode, Replicated};
use replicate_tests::{Script, delayed, simulate};

use crate::objects::schema;

#[derive(Replicated, Default)]
struct Counter {
    ticks: u32,
    count: u32,
}

#[test]
fn a_packet_in_transit_can_outlast_several_reconnects() {
    let mut sim = Simulation::new(schema(), 1);
    let mut connection = sim.connect(Link::default().latency_ms(500));
    sim.step();
    for _ in 0..3 {
        connection = sim.reconnect(connection, Link::default());
    }
    sim.sync();
    assert!(sim.client(connection).is_connected());
}

#[test]
fn a_late_hello_of_an_earlier_attempt_does_not_stall_the_handshake() {
    for latency in (0..400).step_by(30) {
        let mut sim = Simulation::new(schema(), 1);
        let earlier = sim.connect(Link::default().latency_ms(latency));
        sim.step();
        let connection = sim.reconnect(earlier, delayed());
        sim.sync();
        assert!(sim.server().is_connected(connection), "{latency} ms");
    }
}

#[test]
fn a_write_during_a_pause_survives_a_switch_to_manual_copies() {
    let mut sim = simulate!(Counter);
    let (connection, counter) = (sim.connect(delayed()), sim.spawn(Counter::default()));
    sim.sync();
    sim.server_mut().pause(counter).unwrap();
    sim.edit(counter).count = 1;
    sim.sync();
    assert_eq!(sim.copy(connection, counter).count, 0);
    sim.server_mut().set_copy_mode(counter, CopyMode::Manual).unwrap();
    sim.edit(counter).count = 2;
    sim.server_mut().resume(counter).unwrap();
    sim.sync();
    assert_eq!(sim.copy(connection, counter).count, 1);
}

#[test]
fn a_late_joiners_bytes_do_not_tell_what_was_written_before_it_came() {
    let [written, untouched] = [1, 0].map(|count| {
        let mut sim = simulate!(Counter);
        let counter = sim.spawn(Counter { ticks: 0, count });
        sim.step();
        sim.edit(counter).count = 0;
        sim.step();
        sim.connect(delayed());
        let mut packets = Vec::new();
        for _ in 0..20 {
            sim.edit(counter).ticks += 1;
            sim.step_with(|_, packet| packets.push(packet.to_vec()));
        }
        packets
    });
    assert_eq!(written, untouched);
}
