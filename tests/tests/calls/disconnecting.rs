//! What each side still delivers when its game disconnects.

use replicate_runtime::Name;

use crate::support::*;

#[derive(Replicated, Default, Clone, Debug, PartialEq)]
struct Results {
    winner: Name,
    rows: FastArray<u32>,
    #[rep(cond = "OwnerOnly")]
    reward: u32,
    #[rep(cond = "InitialOnly")]
    round: u32,
}

#[derive(Replicated, Default)]
#[rep(authority = "Request")]
struct Crate([f32; 3]);

fn game(link: Link, seed: u64) -> (Simulation, ConnectionId) {
    let schema = builder().register::<Results>().register::<Crate>();
    let mut sim = Simulation::new(schema.build().unwrap(), seed);
    let client = sim.connect(link);
    sim.sync();
    (sim, client)
}

/// Steps until neither side has anything more to say, and returns how long that took.
fn finish(sim: &mut Simulation, client: ConnectionId) -> f64 {
    let start = sim.now();
    let is_busy = |sim: &Simulation| {
        sim.server().is_closing(client)
            || sim.server().is_connected(client)
            || sim.client(client).is_closing()
    };
    while is_busy(sim) {
        sim.step();
        assert!((sim.now() - start).as_secs() < 6);
    }
    (sim.now() - start).as_secs_f64()
}

/// Drains a client's events, and returns the last value of each `T`.
fn last_values<T: Replicated>(sim: &mut Simulation, client: ConnectionId) -> Vec<T> {
    let value = |event| match event {
        ClientEvent::Despawned { value, .. } => value.take::<T>().ok(),
        _ => None,
    };
    sim.client_mut(client).drain_events().filter_map(value).collect()
}

fn kicked() -> Option<DisconnectReason> {
    Some(DisconnectReason::ClosedByServer("match over".to_owned()))
}

#[test]
fn a_servers_reliable_messages_precede_its_disconnect() {
    for seed in 0..30 {
        let (mut sim, client) = game(faulty(), seed);
        for number in 0..50 {
            sim.server_mut().send_message(Recipients::All, Notice(number)).unwrap();
            sim.steps(usize::from(number % 20 == 0));
        }
        sim.server_mut().disconnect(client, "match over").unwrap();
        assert!(!sim.server().is_connected(client) && sim.server().is_closing(client));
        finish(&mut sim, client);
        assert!(received::<Notice>(&mut sim, client).into_iter().eq((0..50).map(Notice)));
        assert_eq!(sim.client(client).disconnect_reason().cloned(), kicked());
        assert_eq!(sim.server().dropped_calls().total(), 0);
    }
}

#[test]
fn so_does_a_message_to_a_client_that_is_still_in_its_handshake() {
    let mut sim = Simulation::new(builder().build().unwrap(), 1);
    let client = sim.connect(delayed());
    sim.server_mut().send_message(client, Notice(1)).unwrap();
    sim.server_mut().disconnect(client, "match over").unwrap();
    finish(&mut sim, client);
    assert_eq!(received::<Notice>(&mut sim, client), [Notice(1)]);
    assert_eq!(sim.client(client).disconnect_reason().cloned(), kicked());
}

#[test]
fn a_client_that_was_never_admitted_gets_only_the_reason() {
    let mut sim = Simulation::new(builder().build().unwrap(), 1);
    let client = sim.connect_client(Client::new(sim.server().schema().clone()), delayed());
    sim.steps(30);
    sim.server_mut().send_message(client, Notice(1)).unwrap();
    sim.server_mut().disconnect(client, "match over").unwrap();
    finish(&mut sim, client);
    assert_eq!(received::<Notice>(&mut sim, client), []);
    assert_eq!(sim.server().dropped_calls().not_permitted, 1);
}

#[test]
fn a_client_gets_the_state_as_it_was_at_the_disconnect_and_nothing_later() {
    for seed in 0..30 {
        let (mut sim, client) = game(faulty(), seed);
        let results = sim.spawn(Results { round: 1, ..Results::default() });
        sim.server_mut().set_owner(results, Some(client)).unwrap();
        sim.server_mut().set_update_hz(results, (seed % 2 == 0).then_some(0.1)).unwrap();
        sim.sync();
        sim.edit(results).rows.push(10);
        sim.step();
        let live = sim.edit(results);
        (live.winner, live.reward, live.round) = ("red".into(), 500, 2);
        live.rows.push(20);
        let last = Results { round: 1, ..live.clone() };
        let new =
            Results { winner: "blue".into(), rows: [7].into_iter().collect(), reward: 9, round: 3 };
        sim.spawn(new.clone());

        sim.server_mut().disconnect(client, "match over").unwrap();
        assert_eq!(sim.server().owner(results), None);
        (sim.edit(results).winner, sim.edit(results).reward) = ("green".into(), 1);
        sim.spawn(Results::default());
        finish(&mut sim, client);
        assert_eq!(last_values::<Results>(&mut sim, client), [last, Results { reward: 0, ..new }]);
    }
}

#[test]
fn the_last_state_has_nothing_that_is_withheld_hidden_or_paused() {
    let (mut sim, client) = game(delayed(), 1);
    let [secret, hidden, paused] = [(); 3].map(|()| sim.spawn(Pawn::default()));
    sim.server_mut().pause(paused).unwrap();
    sim.sync();
    (sim.edit(secret).secret, sim.edit(hidden).health, sim.edit(paused).health) = (1, 2, 3);
    let new = sim.spawn(Pawn::with_health(4));
    [hidden, new].into_iter().for_each(|pawn| hide(&mut sim, pawn, true));
    sim.server_mut().disconnect(client, "match over").unwrap();
    sim.step_with(|_, packet| assert!(packet.starts_with(b"\xffrep"), "only the close is sent"));
    finish(&mut sim, client);
    let seen = last_values::<Pawn>(&mut sim, client);
    assert!(seen.iter().map(|pawn| (pawn.health, pawn.secret)).eq([(0, 0); 3]));
}

#[test]
fn the_last_calls_run_on_the_last_state_and_before_their_copies_end() {
    for seed in 0..30 {
        let Game { mut sim, alice, pawn, .. } = Game::new(faulty(), seed);
        let arm = sim.server_mut().add_subobject(pawn, Pawn::default()).unwrap();
        sim.steps(seed as usize % 4);
        let bomb = sim.spawn(Pawn::with_health(3));
        for (number, target) in (1..).zip([arm, pawn, bomb]) {
            sim.server_mut().call(target, Shout(number)).unwrap();
            sim.edit(target).health = number;
        }
        sim.server_mut().call(pawn, Tell(4)).unwrap();
        [arm, bomb].into_iter().for_each(|ending| _ = sim.server_mut().despawn(ending).unwrap());
        sim.server_mut().disconnect(alice, "match over").unwrap();
        finish(&mut sim, alice);
        let mut heard = last_words(&mut sim, alice);
        heard.sort();
        assert_eq!(heard, [vec![(1, 1)], vec![(2, 2), (4, 2)], vec![(3, 3)]]);
    }
}

#[test]
fn a_server_gives_up_after_five_seconds_and_counts_the_calls() {
    let (mut sim, client) = game(delayed(), 1);
    sim.set_link(client, dead());
    sim.server_mut().send_message(client, Notice(1)).unwrap();
    sim.server_mut().disconnect(client, "match over").unwrap();
    assert!(finish(&mut sim, client) >= 5.0);
    assert_eq!(sim.server().dropped_calls().no_room, 1);
}

#[test]
fn a_last_state_that_does_not_fit_in_the_time_holds_back_neither_message_nor_reason() {
    let (mut sim, client) = game(delayed(), 1);
    sim.server_mut().set_bandwidth(client, 1000).unwrap();
    sim.spawn(Pawn { skin: noise(30_000, 1), ..Pawn::default() });
    sim.server_mut().send_message(client, Notice(1)).unwrap();
    sim.server_mut().disconnect(client, "match over").unwrap();
    finish(&mut sim, client);
    assert_eq!(received::<Notice>(&mut sim, client), [Notice(1)]);
    assert_eq!(sim.client(client).disconnect_reason().cloned(), kicked());
}

#[test]
fn a_clients_last_writes_and_calls_precede_its_disconnect() {
    for seed in 0..20 {
        let (mut sim, client) = game(faulty(), seed);
        let crates: Vec<_> = (0..200).map(|_| sim.spawn(Crate::default())).collect();
        crates.iter().for_each(|&each| sim.server_mut().set_owner(each, Some(client)).unwrap());
        sim.sync();
        sim.server_mut().drain_events().for_each(drop);
        let player = sim.client_mut(client);
        crates.iter().for_each(|&each| player[each].0 = [1.5, 2.5, 3.5]);
        // More pieces than the window holds, so that the client needs the server's receipts.
        (0..1500).for_each(|number| player.send_message(Vote(number)).unwrap());
        player.disconnect();
        assert!(!player.contains(crates[0]) && player.is_closing());
        finish(&mut sim, client);

        assert!(crates.iter().all(|&each| sim.server()[each].0 == [1.5, 2.5, 3.5]));
        let mut votes = 0..1500;
        for event in sim.server_mut().drain_events() {
            match event {
                ServerEvent::Call { call, .. } => {
                    assert_eq!(call.get(), votes.next().map(Vote).as_ref())
                }
                ServerEvent::Disconnected { reason, .. } => {
                    assert_eq!((reason, votes.len()), (DisconnectReason::ClosedByClient, 0));
                }
                _ => {}
            }
        }
        assert_eq!((votes.len(), sim.client(client).dropped_calls().total()), (0, 0));
    }
}

#[test]
fn on_a_perfect_link_one_send_delivers_a_message_and_closes() {
    let (mut sim, client) = game(Link::default(), 1);
    sim.client_mut(client).send_message(Vote(1)).unwrap();
    sim.client_mut(client).disconnect();
    sim.steps(2);
    assert!(!sim.server().is_connected(client) && !sim.client(client).is_closing());
    assert_eq!(served::<Vote>(&mut sim), [(client, Vote(1))]);
}

#[test]
fn a_client_gives_up_after_five_seconds_and_so_does_its_server() {
    let (mut sim, client) = game(delayed(), 1);
    (0..10_000).for_each(|number| sim.client_mut(client).send_message(Vote(number)).unwrap());
    sim.client_mut(client).disconnect();
    assert!(finish(&mut sim, client) >= 5.0);
    let (heard, dropped) =
        (served::<Vote>(&mut sim).len() as u64, sim.client(client).dropped_calls());
    assert!(
        heard > 5000 && heard < 10_000 && heard + dropped.no_room >= 10_000,
        "{heard} {dropped:?}"
    );
}

#[test]
fn both_sides_can_disconnect_at_once() {
    for seed in 0..10 {
        let (mut sim, client) = game(faulty(), seed);
        sim.client_mut(client).send_message(Vote(1)).unwrap();
        sim.client_mut(client).disconnect();
        sim.server_mut().send_message(client, Notice(1)).unwrap();
        sim.server_mut().disconnect(client, "match over").unwrap();
        assert!(finish(&mut sim, client) < 2.0);
    }
}
