//! What each side still delivers when its game disconnects.

use replicate_runtime::{CopyMode, KeyedLists, Name, SpatialHash};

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
    let schema = builder().register::<Results>().register::<Crate>().register_rpc::<Point>();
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

/// Disconnects a client, and returns the health and secret with which each of its pawns ends.
fn last_pawns(sim: &mut Simulation, client: ConnectionId) -> Vec<(u32, u32)> {
    sim.server_mut().disconnect(client, "match over").unwrap();
    finish(sim, client);
    last_values::<Pawn>(sim, client).iter().map(|pawn| (pawn.health, pawn.secret)).collect()
}

#[test]
fn the_final_state_of_an_object_is_for_its_last_owner() {
    for (is_given, secret) in [(false, 0), (true, 7)] {
        let Game { mut sim, alice, bob, pawn } = Game::new(delayed(), 1);
        sim.server_mut().set_owner(pawn, Some(bob)).unwrap();
        sim.edit(pawn).secret = 7;
        sim.server_mut().despawn(pawn).unwrap();
        assert_eq!(last_pawns(&mut sim, if is_given { bob } else { alice }), [(100, secret)]);
    }
}

#[test]
fn the_last_state_follows_a_node_as_it_is_at_the_call() {
    let (mut sim, client) = game(delayed(), 1);
    let node = sim.server_mut().add_node(KeyedLists::new()).unwrap();
    sim.server_mut().set_router::<Pawn>(node).unwrap();
    let list = |sim: &mut Simulation, key, pawn| {
        sim.server_mut().node_mut::<KeyedLists>(node).unwrap().insert(key, pawn).unwrap()
    };
    sim.server_mut().node_mut::<KeyedLists>(node).unwrap().join(1, client);
    let plan = sim.spawn(Pawn::with_health(1));
    list(&mut sim, 1, plan);
    sim.sync();

    let lists = sim.server_mut().node_mut::<KeyedLists>(node).unwrap();
    lists.leave(1, client);
    lists.join(2, client);
    sim.edit(plan).health = 2;
    sim.server_mut().call(plan, Shout(1)).unwrap();
    let new = sim.spawn(Pawn::with_health(3));
    list(&mut sim, 2, new);
    sim.server_mut().disconnect(client, "match over").unwrap();
    finish(&mut sim, client);
    let seen = last_values::<Pawn>(&mut sim, client);
    let seen: Vec<_> = seen.iter().map(|pawn| (pawn.health, pawn.heard.len())).collect();
    assert_eq!(seen, [(1, 0), (3, 0)]);
}

#[test]
fn and_a_spatial_key_too() {
    let (mut sim, client) = game(delayed(), 1);
    let pawn = sim.spawn(Pawn::with_health(1));
    let server = sim.server_mut();
    server.set_spatial_hash(SpatialHash::new(10.0, 0).unwrap());
    server.set_position(pawn, [1.0; 3]).unwrap();
    server.set_spatial_key(pawn, true).unwrap();
    server.set_viewer(client, [1.0; 3]).unwrap();
    sim.sync();
    sim.server_mut().set_viewer(client, [15.0; 3]).unwrap();
    sim.edit(pawn).health = 2;
    assert_eq!(last_pawns(&mut sim, client), [(1, 0)]);
}

#[test]
fn the_last_state_has_what_the_game_has_just_revealed() {
    for way in 0..4 {
        let (mut sim, client) = game(delayed(), 1);
        let prize = sim.spawn(Pawn::with_health(1));
        sim.server_mut().add_subobject(prize, Pawn::with_health(1)).unwrap();
        match way {
            0 | 1 => hide(&mut sim, prize, true),
            _ => sim.server_mut().set_owner_only(prize, true).unwrap(),
        }
        sim.sync();
        match way {
            0 => hide(&mut sim, prize, false),
            1 => sim.server_mut().subscribe(client, 9).unwrap(),
            2 => sim.server_mut().set_owner(prize, Some(client)).unwrap(),
            _ => sim.server_mut().force_relevant(client, prize, true).unwrap(),
        }
        assert_eq!(last_pawns(&mut sim, client), [(1, 0); 2], "way {way}");
    }
}

#[derive(Rpc)]
#[rpc(on = Pawn, to = "Multicast")]
struct Point(Handle<Pawn>);

/// Disconnects a client, and names its events about objects and calls.
fn last_story(sim: &mut Simulation, client: ConnectionId) -> Vec<&'static str> {
    sim.server_mut().disconnect(client, "match over").unwrap();
    finish(sim, client);
    story(sim, client)
}

#[test]
fn a_last_call_follows_the_objects_that_it_names() {
    let (mut sim, client) = game(delayed(), 1);
    let [caller, named] = [(); 2].map(|()| sim.spawn(Pawn::default()));
    sim.server_mut().add_subobject(named, Statue(0)).unwrap();
    sim.server_mut().call(caller, Point(named)).unwrap();
    assert_eq!(last_story(&mut sim, client)[..4], ["spawned", "spawned", "spawned", "Point"]);
}

#[test]
fn a_last_message_follows_the_last_state_whatever_becomes_of_other_calls() {
    let (mut sim, client) = game(delayed(), 1);
    let first = sim.spawn(Pawn::default());
    hide(&mut sim, first, true);
    sim.server_mut().set_owner(first, Some(client)).unwrap();
    sim.sync();
    sim.server_mut().call(first, Tell(1)).unwrap();
    sim.spawn(Results::default());
    sim.server_mut().send_message(client, Notice(1)).unwrap();
    assert_eq!(last_story(&mut sim, client)[..2], ["spawned", "Notice"]);
}

#[test]
fn a_last_state_can_begin_and_end_pooled_lives() {
    for seed in 0..20 {
        let (mut sim, client) = game(faulty(), seed);
        let old = sim.server_mut().acquire(Pawn::with_health(1)).unwrap();
        sim.steps(seed as usize);
        sim.server_mut().call(old, Wave(1)).unwrap();
        sim.server_mut().release(old).unwrap();
        let brief = sim.server_mut().acquire(Pawn::with_health(2)).unwrap();
        sim.server_mut().call(brief, Wave(2)).unwrap();
        sim.server_mut().release(brief).unwrap();
        let new = sim.server_mut().acquire(Pawn::with_health(3)).unwrap();
        sim.server_mut().call(new, Wave(3)).unwrap();
        sim.server_mut().disconnect(client, "match over").unwrap();
        finish(&mut sim, client);
        let name = |event| match event {
            ClientEvent::Acquired { .. } => Some("acquired"),
            ClientEvent::Released { .. } => Some("released"),
            ClientEvent::Call { .. } => Some("called"),
            _ => None,
        };
        let story: Vec<_> = sim.client_mut(client).drain_events().filter_map(name).collect();
        assert_eq!(story, ["acquired", "called", "released"].repeat(3), "seed {seed}");
    }
}

#[test]
fn thousands_of_families_get_their_last_calls_and_lose_members_before_they_gain_any() {
    let (mut sim, client) = game(delayed(), 1);
    let roots: Vec<_> = (0..3000).map(|_| sim.spawn(Pawn::default())).collect();
    let add = |sim: &mut Simulation, root| sim.server_mut().add_subobject(root, Statue(0)).unwrap();
    let old: Vec<_> = roots.iter().map(|&root| add(&mut sim, root)).collect();
    sim.sync();
    story(&mut sim, client);
    for (&root, old) in roots.iter().zip(old) {
        sim.server_mut().despawn(old).unwrap();
        add(&mut sim, root);
        sim.edit(root).health = 1;
        sim.server_mut().call(root, Wave(1)).unwrap();
    }
    let mut story = last_story(&mut sim, client);
    assert_eq!(story.iter().filter(|&&event| event == "Wave").count(), 3000);
    story.retain(|&event| event != "changed");
    story.dedup();
    assert_eq!(story, ["despawned", "spawned", "Wave", "despawned"]);
}

#[test]
fn the_last_state_has_a_manual_copy_as_it_was_made() {
    let (mut sim, client) = game(delayed(), 1);
    let results = sim.spawn(Results::default());
    sim.server_mut().set_copy_mode(results, CopyMode::Manual).unwrap();
    sim.server_mut().set_update_hz(results, Some(0.01)).unwrap();
    sim.sync();
    let copied =
        Results { winner: "red".into(), rows: [1].into_iter().collect(), ..Results::default() };
    *sim.edit(results) = copied.clone();
    sim.server_mut().request_copy(results).unwrap();
    sim.steps(10);
    assert_eq!(sim.copy(client, results), &Results::default());
    sim.edit(results).winner = "draft".into();
    sim.edit(results).rows.push(2);
    sim.server_mut().disconnect(client, "match over").unwrap();
    finish(&mut sim, client);
    assert_eq!(last_values::<Results>(&mut sim, client), [copied]);
}

#[test]
fn a_subobject_that_has_ended_gets_its_final_state_though_its_root_is_then_hidden() {
    let (mut sim, client) = game(delayed(), 1);
    let root = sim.spawn(Statue(0));
    let member = sim.server_mut().add_subobject(root, Pawn::with_health(1)).unwrap();
    sim.sync();
    sim.edit(member).health = 2;
    sim.server_mut().despawn(member).unwrap();
    lose_a_tick(&mut sim, client);
    hide(&mut sim, root, true);
    sim.server_mut().disconnect(client, "match over").unwrap();
    finish(&mut sim, client);
    assert_eq!(
        Vec::from_iter(last_values::<Pawn>(&mut sim, client).iter().map(|it| it.health)),
        [2]
    );
}
