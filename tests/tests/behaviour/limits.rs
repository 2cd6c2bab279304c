//! What a server does when its tables are full.

use crate::support::*;

#[test]
fn a_full_server_refuses_a_connection_until_one_leaves() {
    let mut server = Server::new(schema_of::<Point>());
    let open: Vec<_> = (0..65_536).map(|_| server.connect().unwrap()).collect();
    assert_eq!(server.connect(), Err(Error::TooManyConnections));
    assert_eq!(server.connections().count(), open.len());

    server.disconnect(open[7], "making room").unwrap();
    assert!(!open.contains(&server.connect().unwrap()));
    assert_eq!(server.connect(), Err(Error::TooManyConnections));
}

#[test]
fn a_setting_out_of_range_is_refused_in_the_numbers_that_a_game_writes() {
    let (mut sim, client, object) = watch(point(1, 1));
    let server = sim.server_mut();
    let refusals = [
        server.set_priority(object, -0.1),
        server.set_update_hz(object, Some(0.0001)),
        server.set_cull_distance(object, f32::NAN),
        server.set_bandwidth(client, 299),
    ];
    assert_eq!(
        refusals.map(|refusal| refusal.unwrap_err().to_string()),
        [
            "the priority is -0.1, and must be positive and finite",
            "`update_hz` is 0.0001, and must be from 0.001 to 1000",
            "the cull distance is NaN, and must be at least 0",
            "the bytes per second is 299, and must be from 300 to 4294967295",
        ]
    );
}
