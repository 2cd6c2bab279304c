use replicate_runtime::prelude::*;
use replicate_runtime::quic::{Connection, Listener};
use replicate_runtime::{DisconnectReason, LocalPlayer};
use replicate_tests::network::{Clock, Host, schema};

#[test]
fn one_server_has_quic_a_local_player_and_another_transport() {
    let mut host = Host::default();
    let mut remote = host.player();
    let (mut local_client, mut own_client) = (Client::new(schema()), Client::new(schema()));
    let mut local = LocalPlayer::join(&mut host.server).unwrap();
    let own = host.server.connect().unwrap();
    host.server.admit(own).unwrap();

    remote.plays(|| {
        host.prepare();
        let now = host.start.elapsed();
        host.server.tick(now, |to, packet| {
            if !host.listener.send(to, packet) && !local.send(to, packet) {
                assert_eq!(to, own);
                own_client.receive(now, packet).unwrap();
            }
        });
        local.update(now, &mut host.server, &mut local_client).unwrap();
        own_client.send(now, |packet| host.server.receive(now, own, packet).unwrap());
    });
    let time = |client: &Client| client.iter::<Clock>().next().unwrap().1.0;
    assert_eq!([time(&local_client), time(&own_client)], [host.time(); 2]);

    host.listener.shutdown(&mut host.server, "going offline");
    remote.fails(|| {});
    let reason = DisconnectReason::ClosedByServer("going offline".into());
    assert_eq!(remote.client.disconnect_reason(), Some(&reason));
    assert_eq!(host.server.connections().collect::<Vec<_>>(), [local.connection(), own]);
}

/// Engines keep them in resources that threads share.
const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Listener, Connection, LocalPlayer)>();
};
