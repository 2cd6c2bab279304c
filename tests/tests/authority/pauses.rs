//! Handovers across a pause of the server.

use crate::support::*;

#[test]
fn a_pause_does_not_use_up_the_time_to_hand_over() {
    for timeout_ms in [500, 3000] {
        let Game { mut sim, alice, bob, cart } = Game::new(1, delayed(), Transfer::Request);
        sim.server_mut().set_handover_timeout(Duration::from_millis(timeout_ms)).unwrap();
        sim.server_mut().set_owner(cart, Some(alice)).unwrap();
        sim.sync();
        sim.client_mut(alice).get_mut(cart).unwrap().x = 7;
        sim.server_mut().set_owner(cart, Some(bob)).unwrap();
        sim.stall_server(10_000);
        sim.stall_client(alice, 10_000);
        sim.sync();
        assert_eq!((sim.server().writer(cart), sim.server()[cart].x), (Some(bob), 7));
    }
}
