//! Clients ask for interest keys.

use replicate_runtime::Refusal;

use crate::support::*;

fn refusals(sim: &mut Simulation, client: ConnectionId) -> Vec<(u64, Refusal)> {
    let key = |event| match event {
        ClientEvent::KeyRefused { key, reason, .. } => Some((key, reason)),
        _ => None,
    };
    sim.client_mut(client).drain_events().filter_map(key).collect()
}

#[test]
fn a_request_is_refused_unless_the_game_allows_it() {
    let Game { mut sim, bob, pawn, .. } = Game::new(faulty(), 1);
    hide(&mut sim, pawn, true);
    sim.client_mut(bob).request_key(9).unwrap();
    sim.sync();
    assert_eq!(refusals(&mut sim, bob), [(9, Refusal::NotAllowed)]);
    assert!(!sim.client(bob).contains(pawn));

    sim.server_mut().allow_key_requests(move |connection, key| connection == bob && key == 9);
    sim.client_mut(bob).request_key(8).unwrap();
    sim.client_mut(bob).request_key(9).unwrap();
    sim.sync();
    assert_eq!(refusals(&mut sim, bob), [(8, Refusal::NotAllowed)]);
    assert!(sim.client(bob).contains(pawn));

    sim.client_mut(bob).release_key(9).unwrap();
    sim.sync();
    assert!(!sim.client(bob).contains(pawn));
}

#[test]
fn a_client_holds_a_bounded_number_and_cannot_release_the_games() {
    let config = ServerConfig::default().keys_per_client(2);
    let Game { mut sim, bob, .. } = Game::with(config, faulty(), 1);
    sim.server_mut().allow_key_requests(|_, _| true);
    sim.server_mut().subscribe(bob, 1).unwrap();
    [1, 2, 2, 3, 4].into_iter().for_each(|key| sim.client_mut(bob).request_key(key).unwrap());
    sim.sync();
    assert_eq!(refusals(&mut sim, bob), [(4, Refusal::Quota)]);

    sim.server_mut().subscribe(bob, 2).unwrap();
    (1..=3).for_each(|key| sim.client_mut(bob).release_key(key).unwrap());
    (4..=6).for_each(|key| sim.client_mut(bob).request_key(key).unwrap());
    sim.sync();
    assert_eq!(refusals(&mut sim, bob), [(6, Refusal::Quota)]);
    assert_eq!(Vec::from_iter(sim.server().subscriptions(bob)), [1, 2, 4, 5]);
}
