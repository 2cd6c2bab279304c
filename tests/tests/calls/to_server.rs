//! Who may call the server, and what it does with their calls.

use crate::support::*;

#[test]
fn reliable_calls_arrive_once_and_in_order_with_their_caller() {
    for seed in 0..10 {
        let Game { mut sim, alice, pawn, .. } = Game::new(faulty(), seed);
        for number in 0..200 {
            sim.client_mut(alice).call(pawn, Fire(number)).unwrap();
            sim.steps(usize::from(number % 3 == 0));
        }
        sim.sync();
        let pawn = sim.server().get(pawn).unwrap();
        assert_eq!(pawn.numbers(), Vec::from_iter(0..200));
        assert_eq!(pawn.callers, [alice; 200]);
        assert_eq!(sim.server().dropped_calls().total(), 0);
    }
}

#[test]
fn a_call_from_a_non_owner_is_dropped_and_counted() {
    let Game { mut sim, alice, bob, pawn } = Game::new(delayed(), 1);
    sim.client_mut(bob).call(pawn, Fire(1)).unwrap();
    sim.client_mut(bob).call(pawn, Aim(2)).unwrap();
    // It would fail its validation, which a call that is dropped never reaches.
    sim.client_mut(bob).call(pawn, Spend(1000)).unwrap();
    sim.sync();
    assert_eq!(sim.server().get(pawn).unwrap().heard, []);
    assert_eq!(sim.server().dropped_calls_of(bob).unwrap().not_permitted, 3);
    assert_eq!(sim.server().dropped_calls_of(alice).unwrap().total(), 0);

    sim.server_mut().disconnect(bob, "").unwrap();
    assert_eq!(sim.server().dropped_calls().not_permitted, 3);
}

#[test]
fn ownership_is_judged_on_arrival_and_through_owning_objects() {
    let Game { mut sim, alice, bob, pawn } = Game::new(delayed(), 1);
    let weapon = sim.spawn(Pawn::default());
    sim.server_mut().set_owning_object(weapon, pawn).unwrap();
    sim.sync();
    sim.client_mut(alice).call(weapon, Fire(1)).unwrap();
    sim.sync();
    sim.client_mut(alice).call(weapon, Fire(2)).unwrap();
    sim.step();
    sim.server_mut().set_owner(pawn, Some(bob)).unwrap();
    sim.sync();
    assert_eq!(sim.server().get(weapon).unwrap().numbers(), [1]);
    assert_eq!(sim.server().dropped_calls().not_permitted, 1);
}

#[test]
fn an_open_call_is_for_any_connection_that_has_the_object() {
    let Game { mut sim, bob, pawn, .. } = Game::new(delayed(), 1);
    sim.client_mut(bob).call(pawn, Poke(1)).unwrap();
    sim.sync();
    hide(&mut sim, pawn, true);
    sim.client_mut(bob).call(pawn, Poke(2)).unwrap();
    sim.sync();
    assert_eq!(sim.server().get(pawn).unwrap().numbers(), [1]);
    assert_eq!(sim.server().dropped_calls().not_permitted, 1);
    assert_eq!(sim.client_mut(bob).call(pawn, Poke(3)), Err(Error::NoSuchObject(pawn.id())));
}

#[test]
fn a_failed_validation_disconnects_the_caller_with_a_reason() {
    let Game { mut sim, alice, bob, pawn } = Game::new(delayed(), 1);
    for amount in [100, 101, 1] {
        sim.client_mut(alice).call(pawn, Spend(amount)).unwrap();
    }
    sim.steps(10);
    let reason = DisconnectReason::InvalidCall("`Spend`: 101 is too much".into());
    assert_eq!(sim.client(alice).disconnect_reason(), Some(&reason));
    let events: Vec<_> = sim.server_mut().drain_events().collect();
    let [
        ServerEvent::Call { caller, call, .. },
        ServerEvent::Disconnected { reason: told, .. },
        ..,
    ] = &events[..]
    else {
        panic!("{events:?}");
    };
    assert_eq!((*caller, call.get(), told), (alice, Some(&Spend(100)), &reason));
    assert_eq!(call.object().unwrap().handle(), Some(pawn));
    assert!(!events[1..].iter().any(|event| matches!(event, ServerEvent::Call { .. })));
    assert_eq!(sim.client_mut(alice).send_message(Vote(1)), Err(Error::Disconnected));

    assert!(sim.client(bob).is_connected());
    sim.client_mut(bob).send_message(Vote(u32::MAX)).unwrap();
    sim.steps(10);
    let reason = DisconnectReason::InvalidCall("`Vote`".into());
    assert_eq!(sim.client(bob).disconnect_reason(), Some(&reason));
}

#[test]
fn a_call_to_an_object_that_is_gone_is_dropped_and_counted() {
    let Game { mut sim, alice, pawn, .. } = Game::new(delayed(), 1);
    sim.client_mut(alice).call(pawn, Fire(1)).unwrap();
    sim.server_mut().despawn(pawn).unwrap();
    sim.sync();
    assert_eq!(sim.server().dropped_calls().no_object, 1);
}

#[test]
fn a_call_in_flight_while_its_targets_id_is_reused_is_dropped() {
    let Game { mut sim, alice, pawn, .. } = Game::new(delayed(), 1);
    sim.set_links(alice, delayed(), Link::default().latency_ms(4000));
    sim.client_mut(alice).call(pawn, Aim(1)).unwrap();
    sim.step();
    sim.set_link(alice, delayed());
    sim.server_mut().despawn(pawn).unwrap();
    sim.steps(60);
    let heir = sim.spawn(Pawn::default());
    assert_eq!(heir.id().to_bits() as u32, pawn.id().to_bits() as u32, "the slot is reused");
    sim.server_mut().set_owner(heir, Some(alice)).unwrap();
    assert_eq!(sim.server().dropped_calls().no_object, 0);
    sim.steps(90);
    assert_eq!(sim.server().get(heir).unwrap().heard, []);
    assert_eq!(sim.server().dropped_calls().no_object, 1);
}

#[test]
fn nothing_runs_until_the_connection_is_admitted() {
    let mut sim = configured(ServerConfig::default(), 1);
    let guest = sim.connect_client(Client::new(sim.server().schema().clone()), delayed());
    sim.client_mut(guest).send_message(Vote(1)).unwrap();
    sim.client_mut(guest).send_message(Voice(vec![1])).unwrap();
    sim.server_mut().send_message(guest, Notice(2)).unwrap();
    sim.server_mut().send_message(Recipients::All, Notice(3)).unwrap();
    sim.steps(60);
    assert_eq!((served::<Vote>(&mut sim), received::<Notice>(&mut sim, guest)), (vec![], vec![]));
    assert_eq!(sim.server().dropped_calls().not_permitted, 1);

    sim.server_mut().admit(guest).unwrap();
    sim.sync();
    assert_eq!(served(&mut sim), [(guest, Vote(1))]);
    assert_eq!(received::<Notice>(&mut sim, guest), [Notice(2)]);
}

#[test]
fn calls_of_an_earlier_connection_do_not_reach_the_next() {
    let Game { mut sim, alice, .. } = Game::new(Link::default().latency_ms(400), 1);
    sim.client_mut(alice).send_message(Vote(1)).unwrap();
    sim.server_mut().send_message(alice, Notice(1)).unwrap();
    sim.step();
    let alice = sim.reconnect(alice, Link::default());
    sim.client_mut(alice).send_message(Vote(2)).unwrap();
    sim.server_mut().send_message(alice, Notice(2)).unwrap();
    sim.steps(60);
    assert_eq!(served(&mut sim), [(alice, Vote(2))]);
    assert_eq!(received::<Notice>(&mut sim, alice), [Notice(2)]);
}
