use std::time::{Duration, Instant};

use replicate_runtime::DisconnectReason;
use replicate_runtime::prelude::*;
use replicate_runtime::quic::{Connection, Error, Identity, Listener};
use replicate_runtime::sim::Link;
use replicate_tests::network::{schema, wait_for};

#[test]
fn added_faults_delay_both_directions_and_never_lose_the_goodbye() {
    let (mut server, mut client) = (Server::new(schema()), Client::new(schema()));
    let identity = Identity::self_signed().unwrap();
    let mut listener = Listener::bind("127.0.0.1:0", &identity).unwrap();
    let mut connection = Connection::open(listener.local_addr(), identity.fingerprint()).unwrap();
    connection.set_faults(Link::default().latency_ms(150));
    let request = wait_for("the request", || listener.poll_join());
    let (id, start) = (listener.accept(&mut server, request).unwrap(), Instant::now());
    let mut frame = |server: &mut Server, connection: &mut Connection| {
        listener.receive(start.elapsed(), server);
        listener.tick(start.elapsed(), server);
        connection.update(start.elapsed(), &mut client)
    };
    let round_trip = wait_for("a round trip", || {
        frame(&mut server, &mut connection).unwrap();
        server.round_trip(id)
    });
    assert!(round_trip >= Duration::from_millis(300), "{round_trip:?}");

    connection.set_faults(Link::default().loss(1.0));
    let reason = DisconnectReason::ClosedByServer("enough".to_owned());
    server.end_connection(id, reason.clone()).unwrap();
    let error = wait_for("the goodbye", || frame(&mut server, &mut connection).err());
    assert_eq!(error, Error::Disconnected(reason));
}
