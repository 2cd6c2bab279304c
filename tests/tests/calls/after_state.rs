//! When a reliable message runs, against spawns and the state of the objects that it names.

use crate::support::*;

#[derive(Rpc)]
#[rpc(to = "Client")]
struct Behold(Vec<Option<Handle<Pawn>>>);

#[derive(Rpc)]
#[rpc(to = "Client", immediate)]
struct Progress(u32);

#[derive(Rpc)]
#[rpc(on = Pawn, to = "Multicast")]
struct Hit([Handle<Pawn>; 2]);

fn game(link: Link, seed: u64) -> (Simulation, ConnectionId) {
    let schema =
        builder().register_rpc::<Behold>().register_rpc::<Progress>().register_rpc::<Hit>();
    let mut sim = Simulation::new(schema.build().unwrap(), seed);
    let client = sim.connect(link);
    sim.sync();
    (sim, client)
}

fn lossy() -> Link {
    Link::default().latency_ms(30).jitter_ms(90).loss(0.25)
}

/// Steps until the client has a call, and returns how many steps that took.
fn until_called(sim: &mut Simulation, client: ConnectionId) -> usize {
    let heard = (1..900).find(|_| {
        sim.step();
        sim.client_mut(client).drain_events().any(|it| matches!(it, ClientEvent::Call { .. }))
    });
    heard.expect("the message arrives")
}

#[test]
fn a_message_comes_after_the_spawn_that_it_names() {
    for seed in 0..50 {
        let (mut sim, client) = game(lossy(), seed);
        let boss = sim.spawn(Pawn::default());
        sim.server_mut().send_message(client, Behold(vec![Some(boss)])).unwrap();
        until_called(&mut sim, client);
        assert!(sim.client(client).contains(boss), "seed {seed}");
    }
}

#[test]
fn it_comes_after_a_whole_join_under_a_budget_and_an_immediate_one_does_not() {
    for seed in 0..3 {
        let (mut sim, client) = game(lossy(), seed);
        sim.server_mut().set_bandwidth(client, 20_000).unwrap();
        (0..5000).for_each(|number| _ = sim.spawn(Statue(number)));
        sim.server_mut().send_message(client, Notice(1)).unwrap();
        sim.server_mut().send_message(client, Progress(1)).unwrap();
        until_called(&mut sim, client);
        assert!(sim.client(client).iter::<Statue>().count() < 5000);
        until_called(&mut sim, client);
        assert_eq!(sim.client(client).iter::<Statue>().count(), 5000);
    }
}

#[test]
fn it_comes_after_the_state_of_what_it_names_whatever_its_rate_or_size() {
    for seed in 0..30 {
        let (mut sim, client) = game(lossy(), seed);
        let [slow, large, root] = [(); 3].map(|()| sim.spawn(Pawn::default()));
        let arm = sim.server_mut().add_subobject(root, Pawn::default()).unwrap();
        sim.server_mut().set_update_hz(slow, Some(0.01)).unwrap();
        sim.sync();
        [slow, large, arm].into_iter().for_each(|pawn| sim.edit(pawn).health = 5);
        sim.edit(large).skin = noise(20_000, seed);
        let named = vec![Some(slow), None, Some(large), Some(root)];
        sim.server_mut().send_message(client, Behold(named)).unwrap();
        until_called(&mut sim, client);
        assert_eq!([slow, large, arm].map(|pawn| sim.copy(client, pawn).health), [5; 3]);
    }
}

#[test]
fn it_costs_no_round_trip_while_objects_keep_spawning() {
    let (mut sim, client) = game(Link::default().latency_ms(100), 1);
    sim.server_mut().send_message(client, Progress(0)).unwrap();
    let one_way = until_called(&mut sim, client);
    for _ in 0..10 {
        let pawn = sim.spawn(Pawn::default());
        sim.step();
        sim.spawn(Statue(1));
        sim.edit(pawn).health = 1;
        sim.server_mut().send_message(client, Behold(vec![Some(pawn)])).unwrap();
        assert_eq!(until_called(&mut sim, client), one_way);
    }
}

#[test]
fn it_does_not_wait_for_what_the_client_is_not_or_no_longer_to_get() {
    for seed in 0..20 {
        let (mut sim, client) = game(lossy(), seed);
        let [secret, leaving, ending] = [(); 3].map(|()| sim.spawn(Pawn::default()));
        hide(&mut sim, secret, true);
        let named = [secret, leaving, ending, Handle::default()].map(Some);
        sim.server_mut().send_message(client, Behold(named.into())).unwrap();
        sim.server_mut().send_message(client, Notice(1)).unwrap();
        sim.step();
        hide(&mut sim, leaving, true);
        sim.server_mut().despawn(ending).unwrap();
        sim.sync();
        let mut story = story(&mut sim, client);
        story.retain(|name| !name.ends_with("spawned"));
        assert_eq!(story, ["Behold", "Notice"]);
    }
}

#[test]
fn an_object_that_lives_for_one_tick_is_sent_if_a_message_names_it() {
    let (mut sim, client) = game(lossy(), 1);
    let flash = sim.spawn(Pawn::default());
    sim.server_mut().send_message(client, Behold(vec![Some(flash)])).unwrap();
    sim.server_mut().despawn(flash).unwrap();
    sim.sync();
    let story = story(&mut sim, client);
    assert!(story.len() == 3 && story[0] == "spawned", "{story:?}");
}

#[test]
fn a_call_on_an_object_also_comes_after_the_others_that_it_names() {
    for seed in 0..30 {
        let (mut sim, client) = game(lossy(), seed);
        let [shooter, old] = [(); 2].map(|()| sim.spawn(Pawn::default()));
        sim.sync();
        let new = sim.spawn(Pawn { skin: noise(5000, seed), ..Pawn::default() });
        sim.edit(old).health = 5;
        sim.step();
        sim.server_mut().call(shooter, Hit([old, new])).unwrap();
        until_called(&mut sim, client);
        assert!(sim.client(client).contains(new) && sim.copy(client, old).health == 5);
    }
}

#[test]
fn a_message_that_names_an_object_whose_removal_is_on_its_way_is_not_stuck() {
    for seed in 0..100 {
        let (mut sim, client) = game(lossy(), seed);
        let pawn = sim.spawn(Pawn::default());
        sim.steps(seed as usize % 3);
        sim.server_mut().despawn(pawn).unwrap();
        for _ in 0..20 {
            sim.server_mut().send_message(client, Behold(vec![Some(pawn)])).unwrap();
            sim.step();
        }
        sim.sync();
        assert_eq!(received::<Behold>(&mut sim, client).len(), 20, "seed {seed}");
    }
}

#[test]
fn an_unreliable_call_waits_for_its_state_when_an_earlier_wait_is_called_off() {
    let mut heard = 0;
    for seed in 0..100 {
        let (mut sim, client) = game(lossy(), seed);
        let pawn = sim.spawn(Pawn::default());
        sim.sync();
        // A long message keeps back the word that this call need not wait for the hidden pawn.
        sim.edit(pawn).health = 1;
        sim.server_mut().call(pawn, Shout(0)).unwrap();
        sim.server_mut().send_message(client, Download(noise(30_000, seed))).unwrap();
        for health in 2..60 {
            hide(&mut sim, pawn, (3..12).contains(&health));
            *sim.edit(pawn) =
                Pawn { skin: noise(1500, health.into()), ..Pawn::with_health(health) };
            sim.server_mut().call(pawn, Spark(health)).unwrap();
            sim.step();
        }
        sim.sync();
        let calls = &sim.copy(client, pawn).heard;
        assert!(calls.iter().all(|(sent, found)| found >= sent), "seed {seed}: {calls:?}");
        heard += calls.len();
    }
    assert!(heard > 1000);
}
