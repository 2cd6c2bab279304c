//! Who gets a call or a message from the server.

use crate::support::*;

#[test]
fn a_call_to_the_owner_reaches_nobody_else() {
    let Game { mut sim, alice, bob, pawn } = Game::new(faulty(), 1);
    sim.server_mut().call(pawn, Tell(1)).unwrap();
    sim.server_mut().set_owner(pawn, Some(bob)).unwrap();
    sim.server_mut().call(pawn, Tell(2)).unwrap();
    sim.sync();
    assert_eq!(sim.copy(alice, pawn).numbers(), [1]);
    assert_eq!(sim.copy(bob, pawn).numbers(), [2]);

    sim.server_mut().set_owner(pawn, None).unwrap();
    assert_eq!(sim.server_mut().call(pawn, Tell(3)), Err(Error::NoOwner(pawn.id())));
    sim.server_mut().despawn(pawn).unwrap();
    assert_eq!(sim.server_mut().call(pawn, Shout(4)), Err(Error::NoSuchObject(pawn.id())));
}

#[test]
fn an_unreliable_call_to_the_owner_reaches_nobody_else_and_is_not_resent() {
    #[derive(Rpc, Debug, PartialEq)]
    #[rpc(on = Pawn, to = "Owner", unreliable)]
    struct Rumble(u32);

    let mut sim = Simulation::new(builder().register_rpc::<Rumble>().build().unwrap(), 1);
    let [alice, bob] = [(); 2].map(|()| sim.connect(delayed()));
    let pawn = sim.spawn(Pawn::default());
    sim.server_mut().set_owner(pawn, Some(alice)).unwrap();
    sim.sync();
    sim.server_mut().call(pawn, Rumble(1)).unwrap();
    lose_a_tick(&mut sim, alice);
    sim.server_mut().call(pawn, Rumble(2)).unwrap();
    sim.steps(60);
    assert_eq!(received::<Rumble>(&mut sim, alice), [Rumble(2)]);
    assert_eq!(received::<Rumble>(&mut sim, bob), []);
}

#[test]
fn a_call_to_an_owner_waits_for_its_handshake() {
    let mut sim = configured(ServerConfig::default(), 1);
    let (alice, pawn) = (sim.connect(faulty()), sim.spawn(Pawn::default()));
    sim.server_mut().set_owner(pawn, Some(alice)).unwrap();
    sim.server_mut().call(pawn, Tell(1)).unwrap();
    sim.sync();
    assert_eq!(sim.copy(alice, pawn).numbers(), [1]);
}

#[test]
fn a_multicast_sends_no_byte_where_its_object_is_not_relevant() {
    let run = |calls: u32| {
        let Game { mut sim, alice, bob, pawn } = Game::new(delayed(), 1);
        sim.server_mut().subscribe(alice, 9).unwrap();
        hide(&mut sim, pawn, true);
        for number in 0..20 {
            if number < calls {
                sim.server_mut().call(pawn, Shout(number)).unwrap();
                sim.server_mut().call(pawn, Spark(number)).unwrap();
            }
            sim.step();
        }
        sim.steps(10);
        assert_eq!(sim.copy(alice, pawn).heard.len(), 2 * calls as usize);
        assert_eq!(last_words(&mut sim, bob), [[]]);
        sim.bytes_to(bob)
    };
    assert_eq!(run(20), run(0));
}

#[test]
fn a_late_joiner_gets_no_earlier_call() {
    let Game { mut sim, pawn, .. } = Game::new(delayed(), 1);
    sim.server_mut().call(pawn, Shout(1)).unwrap();
    sim.server_mut().send_message(Recipients::All, Notice(1)).unwrap();
    let carol = sim.connect(delayed());
    sim.sync();
    sim.server_mut().call(pawn, Shout(2)).unwrap();
    sim.sync();
    assert_eq!(sim.copy(carol, pawn).numbers(), [2]);
    assert_eq!(received::<Notice>(&mut sim, carol), []);
}

#[test]
fn messages_reach_their_recipients_in_order() {
    let Game { mut sim, alice, bob, .. } = Game::new(faulty(), 1);
    let carol = sim.connect(faulty());
    let server = sim.server_mut();
    server.join_group(bob, 7).unwrap();
    server.join_group(carol, 7).unwrap();
    server.send_message(alice, Notice(0)).unwrap();
    server.send_message(Recipients::All, Notice(1)).unwrap();
    server.send_message(Recipients::AllBut(bob), Notice(2)).unwrap();
    server.send_message(Recipients::Group(7), Notice(3)).unwrap();
    server.leave_group(bob, 7).unwrap();
    server.send_message(Recipients::Group(7), Notice(4)).unwrap();
    server.send_message(Recipients::Group(8), Notice(5)).unwrap();
    sim.sync();
    assert_eq!(received::<Notice>(&mut sim, alice), [0, 1, 2].map(Notice));
    assert_eq!(received::<Notice>(&mut sim, bob), [1, 3].map(Notice));
    assert_eq!(received::<Notice>(&mut sim, carol), [1, 2, 3, 4].map(Notice));

    let server = sim.server_mut();
    server.disconnect(carol, "").unwrap();
    assert_eq!(server.group_members(7).count(), 0);
    assert_eq!(server.send_message(carol, Notice(6)), Err(Error::NoSuchConnection(carol)));
}

#[test]
fn messages_keep_their_order_both_ways_under_heavy_loss() {
    for seed in 0..5 {
        let Game { mut sim, alice, .. } = Game::new(faulty().loss(0.5), seed);
        for number in 0..3000 {
            sim.client_mut(alice).send_message(Vote(number)).unwrap();
            sim.server_mut().send_message(alice, Notice(number)).unwrap();
            sim.steps(usize::from(number % 100 == 0));
        }
        sim.sync();
        assert_eq!(served(&mut sim), Vec::from_iter((0..3000).map(|each| (alice, Vote(each)))));
        assert_eq!(received::<Notice>(&mut sim, alice), Vec::from_iter((0..3000).map(Notice)));
    }
}
