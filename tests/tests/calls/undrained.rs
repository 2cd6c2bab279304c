//! Reliable calls that wait for the game to take them from the event queue.

use crate::support::*;

#[test]
fn a_client_keeps_more_reliable_messages_than_its_queue_has_room_for_events() {
    let Game { mut sim, bob, .. } = Game::new(delayed(), 1);
    for number in 0..20_000 {
        sim.server_mut().send_message(bob, Notice(number)).unwrap();
        sim.steps(usize::from(number % 100 == 99));
    }
    sim.sync();
    assert!(received::<Notice>(&mut sim, bob).into_iter().eq((0..20_000).map(Notice)));
}

#[test]
fn other_events_give_way_and_the_calls_keep_their_order() {
    let Game { mut sim, bob, .. } = Game::new(Link::default(), 1);
    for number in 0..200 {
        sim.server_mut().send_message(bob, Notice(number)).unwrap();
        (0..100).for_each(|_| sim.server_mut().send_message(bob, Ping(0)).unwrap());
        sim.step();
    }
    let first = sim.client_mut(bob).poll_event();
    assert!(matches!(first, Some(ClientEvent::Warning(_))), "{first:?}");
    assert!(received::<Notice>(&mut sim, bob).into_iter().eq((0..200).map(Notice)));
}

/// Sends large numbered messages until the sender has been refused for a second. Returns how many.
fn fill(
    sim: &mut Simulation,
    mut send: impl FnMut(&mut Simulation, Vec<u8>) -> Result<(), Error>,
) -> u8 {
    let (mut count, mut refusals) = (0, 0);
    while refusals < 30 {
        match send(sim, vec![count; 200_000]) {
            Ok(()) => (count, refusals) = (count.checked_add(1).expect("it is never held back"), 0),
            Err(error) => {
                assert_eq!(error, Error::QueueFull);
                refusals += 1;
            }
        }
        sim.step();
    }
    count
}

#[test]
fn a_client_that_does_not_drain_holds_the_server_back_and_loses_nothing() {
    let Game { mut sim, bob, .. } = Game::new(Link::default(), 1);
    let count = fill(&mut sim, |sim, bytes| sim.server_mut().send_message(bob, Download(bytes)));
    let mut heard = received::<Download>(&mut sim, bob);
    assert!(heard.len() < count.into());
    sim.sync();
    heard.extend(received(&mut sim, bob));
    assert!(heard.iter().map(|call| call.0[0]).eq(0..count));
}

#[test]
fn a_server_that_does_not_drain_holds_back_only_the_client_that_has_filled_its_share() {
    let config = ServerConfig::default().client_call_rate(100_000);
    let Game { mut sim, alice, bob, .. } = Game::with(config, Link::default(), 1);
    sim.client_mut(bob).set_packet_size(60_000).unwrap();
    let count = fill(&mut sim, |sim, bytes| sim.client_mut(bob).send_message(Upload(bytes)));
    sim.client_mut(alice).send_message(Upload(vec![255])).unwrap();
    sim.steps(3);
    let mut heard = served::<Upload>(&mut sim);
    assert_eq!(heard.pop(), Some((alice, Upload(vec![255]))));
    assert!(heard.len() < count.into());
    sim.sync();
    heard.extend(served(&mut sim));
    assert!(heard.iter().map(|(_, call)| call.0[0]).eq(0..count));
}
