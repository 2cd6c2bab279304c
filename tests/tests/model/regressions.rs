//! Cases that generated runs have found.

use replicate_runtime::sim::{Link, Simulation};
use replicate_tests::{Script, delayed};

use crate::objects::schema;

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
