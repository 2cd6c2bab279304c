use std::time::{Duration, Instant};

use replicate_runtime::prelude::*;
use replicate_runtime::quic::{Identity, Listener};
use replicate_runtime::{ClientEvent, ServerEvent};
use replicate_tests::network::{Clock, Player, invited, wait_for};

use crate::relay::{Faults, Relay};

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Upload(#[rep(max_len = 100_000)] Vec<u8>);

#[derive(Rpc)]
#[rpc(to = "Client")]
struct Echo(#[rep(max_len = 100_000)] Vec<u8>);

#[test]
fn a_large_message_crosses_a_lossy_link_in_both_directions() {
    let schema = Schema::builder().register::<Clock>().register_rpc::<Upload>();
    let schema = schema.register_rpc::<Echo>().build().unwrap();
    let (mut server, identity) = (Server::new(schema.clone()), Identity::self_signed().unwrap());
    let mut listener = Listener::bind("127.0.0.1:0", &identity).unwrap();
    let faults = Faults { loss: 0.05, delay_ms: 5, ..Faults::default() };
    let relay = Relay::start(listener.local_addr(), faults);
    let config = invited(identity.fingerprint()).timeout(Duration::from_secs(30));
    let mut player = Player::new(relay.address, config);
    player.client = Client::new(schema);
    let request = wait_for("the request", || listener.poll_join());
    let id = listener.accept(&mut server, request).unwrap();

    let (start, mut bytes) = (Instant::now(), vec![0; 60_000]);
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    let Echo(echoed) = wait_for("the echo", || {
        listener.receive(start.elapsed(), &mut server);
        while let Some(event) = server.poll_event() {
            if let ServerEvent::Call { call, .. } = event {
                server.send_message(id, Echo(call.take::<Upload>().ok().unwrap().0)).unwrap();
            }
        }
        listener.tick(start.elapsed(), &mut server);
        player.frame().unwrap();
        match player.client.poll_event()? {
            ClientEvent::Call { call, .. } => return call.take().ok(),
            ClientEvent::Connected { .. } => {
                player.client.send_message(Upload(bytes.clone())).unwrap();
            }
            ClientEvent::Admitted | ClientEvent::Synced => {}
            event => panic!("{event:?}"),
        }
        None
    });
    assert!(echoed == bytes);
    assert_eq!(listener.stats(id).unwrap().packets_refused, 0);
}
