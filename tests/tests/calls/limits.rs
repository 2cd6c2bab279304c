//! Full queues, floods and clients that fall behind.

use crate::support::*;

fn small_queues() -> ServerConfig {
    ServerConfig::default().call_queue_bytes(2048)
}

#[test]
fn a_full_reliable_queue_is_an_error_to_the_sender_and_loses_nothing() {
    let Game { mut sim, alice, bob, pawn } = Game::with(small_queues(), faulty(), 1);
    sim.client_mut(alice).set_call_queue_bytes(2048).unwrap();
    let told = (0..).take_while(|&each| sim.server_mut().call(pawn, Tell(each)).is_ok()).count();
    let fired = (0..).take_while(|&each| sim.client_mut(alice).call(pawn, Fire(each)).is_ok());
    let fired = fired.count();
    assert!((28..=32).contains(&told) && told == fired, "{told} and {fired}");
    assert_eq!(sim.server_mut().send_message(alice, Notice(0)), Err(Error::QueueFull));
    assert_eq!(sim.client_mut(alice).send_message(Vote(0)), Err(Error::QueueFull));
    assert_eq!(sim.server_mut().send_message(bob, Notice(0)), Ok(()));
    // A call to many still finds room.
    sim.server_mut().call(pawn, Shout(told as u32)).unwrap();
    sim.sync();
    assert_eq!(sim.copy(alice, pawn).numbers(), Vec::from_iter(0..=told as u32));
    assert_eq!(sim.server().get(pawn).unwrap().heard.len(), fired);
    assert_eq!(sim.server_mut().call(pawn, Tell(0)), Ok(()));
    assert_eq!(sim.client_mut(alice).call(pawn, Fire(0)), Ok(()));
}

#[test]
fn a_tick_takes_a_bounded_number_of_calls_to_many() {
    let Game { mut sim, bob, pawn, .. } = Game::with(small_queues(), delayed(), 1);
    let server = sim.server_mut();
    let shouted = (0..).take_while(|&each| server.call(pawn, Shout(each)).is_ok()).count();
    assert_eq!(server.send_message(Recipients::All, Notice(0)), Err(Error::QueueFull));
    (0..100).for_each(|each| server.call(pawn, Spark(each)).unwrap());
    sim.sync();
    sim.steps(5);
    let dropped = sim.server().dropped_calls().no_room as usize;
    assert!(dropped > 60);
    assert_eq!(sim.copy(bob, pawn).heard.len(), shouted + 100 - dropped);
}

#[test]
fn a_client_that_never_acknowledges_is_disconnected_and_others_notice_nothing() {
    let run = |stalls: bool| {
        let Game { mut sim, alice, bob, pawn } = Game::with(small_queues(), delayed(), 1);
        sim.set_links(bob, delayed(), if stalls { dead() } else { delayed() });
        let mut packets = Vec::new();
        for number in 0..200 {
            sim.server_mut().call(pawn, Shout(number)).unwrap();
            sim.step_with(|to, packet| packets.extend((to == alice).then(|| packet.to_vec())));
        }
        let reason = stalls.then_some(&DisconnectReason::CallOverflow);
        assert_eq!(sim.client(bob).disconnect_reason(), reason);
        assert_eq!(sim.server().is_connected(bob), !stalls);
        packets
    };
    assert_eq!(run(true), run(false));
}

#[test]
fn a_flood_meets_the_rate_limit_and_others_notice_nothing() {
    let config = ServerConfig::default().client_call_rate(100);
    let Game { mut sim, alice, bob, pawn } = Game::with(config, delayed(), 1);
    (0..2000).for_each(|number| sim.client_mut(bob).call(pawn, Poke(number)).unwrap());
    let mut votes = 0;
    for number in 0..90 {
        (0..50).for_each(|_| sim.client_mut(bob).send_message(Voice(Vec::new())).unwrap());
        sim.client_mut(alice).send_message(Vote(number)).unwrap();
        sim.step();
        votes += served::<Vote>(&mut sim).len();
    }
    assert_eq!(votes, 88, "only the link delays them");
    let taken = sim.server().get(pawn).unwrap().heard.len();
    assert!((350..=400).contains(&taken), "{taken}");
    assert!(sim.server().dropped_calls_of(bob).unwrap().over_rate > 4000);
    assert_eq!(sim.server().dropped_calls_of(alice).unwrap().total(), 0);

    sim.set_link(bob, faulty());
    sim.sync();
    assert_eq!(sim.server().get(pawn).unwrap().numbers(), Vec::from_iter(0..2000));
}

#[test]
fn a_long_call_counts_by_its_length() {
    let config = ServerConfig::default().client_call_rate(100);
    let Game { mut sim, bob, .. } = Game::with(config, delayed(), 1);
    sim.client_mut(bob).send_message(Upload(noise(192 * 400, 1))).unwrap();
    assert!((90..100).contains(&sim.settle().unwrap()));
    assert_eq!(served::<Upload>(&mut sim).len(), 1);
}

#[test]
fn settings_outside_their_ranges_are_refused() {
    let config = ServerConfig::default();
    for config in
        [config.call_queue_bytes(0), config.client_call_rate(0), config.keys_per_client(1 << 20)]
    {
        let server = Server::with_config(builder().build().unwrap(), config);
        assert!(matches!(server, Err(Error::OutOfRange { .. })));
    }
}

#[test]
fn a_despawn_that_waits_for_calls_under_a_budget_does_not_count_as_a_stall() {
    let config = ServerConfig::default().timeout(std::time::Duration::from_secs(3));
    let Game { mut sim, bob, pawn, .. } = Game::with(config, delayed(), 1);
    sim.server_mut().set_bandwidth(bob, 1000).unwrap();
    sim.server_mut().send_message(bob, Download(noise(15_000, 1))).unwrap();
    sim.server_mut().call(pawn, Shout(1)).unwrap();
    sim.server_mut().despawn(pawn).unwrap();
    assert!(sim.settle().unwrap() > 15 * 30);
    assert_eq!(last_words(&mut sim, bob), [[(1, 100)]]);
}
