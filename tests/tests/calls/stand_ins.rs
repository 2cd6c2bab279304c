//! Reliable calls on objects whose copies do not arrive.

use replicate_runtime::{CallContext, Name};

use crate::support::*;

#[derive(Replicated, Default, Clone, Debug, PartialEq)]
#[rep(context = Blasts)]
struct Bomb {
    power: u32,
    model: Name,
    wires: FastArray<u8>,
    #[rep(cond = "OwnerOnly")]
    code: u32,
    #[rep(max_len = 30_000)]
    casing: Vec<u8>,
}

/// Each call that has run, with the value that it ran on.
#[derive(Default)]
struct Blasts(Vec<(u32, Bomb)>);

#[derive(Rpc)]
#[rpc(on = Bomb, to = "Multicast", handler = "blast")]
struct Blast(u32);

#[derive(Rpc)]
#[rpc(on = Bomb, to = "Owner", handler = "beep")]
struct Beep(u32);

impl Bomb {
    fn armed() -> Self {
        let wires = [1, 2, 3].into_iter().collect();
        Self { power: 9, model: "mark 4".into(), wires, code: 1234, casing: vec![7] }
    }

    fn blast(&mut self, Blast(number): Blast, context: &mut CallContext<Blasts>) {
        context.game_mut().0.push((number, self.clone()));
    }

    fn beep(&mut self, Beep(number): Beep, context: &mut CallContext<Blasts>) {
        self.blast(Blast(number), context);
    }
}

fn game(link: Link, seed: u64) -> (Simulation, ConnectionId) {
    let schema = builder().register::<Bomb>().register_rpc::<Blast>().register_rpc::<Beep>();
    let mut sim = Simulation::new(schema.build().unwrap(), seed);
    sim.server_mut().set_context(Blasts::default());
    let client = sim.connect(link);
    sim.client_mut(client).set_context(Blasts::default());
    sim.sync();
    (sim, client)
}

fn blasts(sim: &Simulation, client: ConnectionId) -> &[(u32, Bomb)] {
    &sim.client(client).context::<Blasts>().unwrap().0
}

#[test]
fn a_call_whose_spawn_is_lost_for_good_runs_on_the_values_of_its_tick() {
    let (mut sim, client) = game(delayed(), 1);
    let bomb = sim.spawn(Bomb::armed());
    (1..=2).for_each(|number| sim.server_mut().call(bomb, Blast(number)).unwrap());
    lose_a_tick(&mut sim, client);
    hide(&mut sim, bomb, true);
    sim.edit(bomb).power = 10;
    sim.sync();
    let seen = Bomb { code: 0, ..Bomb::armed() };
    assert_eq!(blasts(&sim, client), [(1, seen.clone()), (2, seen)]);
    assert!(story(&mut sim, client).is_empty(), "a stand-in is no copy");
    assert_eq!(sim.client(client).dropped_calls().total(), 0);
}

#[test]
fn so_does_one_whose_large_spawn_is_withdrawn() {
    for seed in 0..10 {
        let (mut sim, client) = game(faulty(), seed);
        let value = Bomb { code: 0, casing: noise(30_000, seed), ..Bomb::armed() };
        sim.server_mut().set_bandwidth(client, 20_000).unwrap();
        let bomb = sim.spawn(value.clone());
        sim.server_mut().call(bomb, Blast(1)).unwrap();
        sim.steps(1 + seed as usize);
        hide(&mut sim, bomb, true);
        sim.sync();
        assert!(blasts(&sim, client) == [(1, value)]);
    }
}

#[test]
fn so_does_one_on_an_object_that_ends_before_it_has_returned() {
    let (mut sim, client) = game(delayed(), 1);
    let bomb = sim.spawn(Bomb::default());
    sim.sync();
    sim.set_links(client, delayed(), dead());
    for hidden in [true, false] {
        hide(&mut sim, bomb, hidden);
        sim.steps(10);
    }
    sim.edit(bomb).power = 5;
    sim.server_mut().call(bomb, Blast(1)).unwrap();
    sim.server_mut().despawn(bomb).unwrap();
    sim.set_link(client, delayed());
    sim.sync();
    assert_eq!(blasts(&sim, client), [(1, Bomb { power: 5, ..Bomb::default() })]);
}

#[test]
fn a_stand_in_has_a_conditional_value_only_while_its_condition_holds() {
    for (stays_owner, code) in [(true, 1234), (false, 0)] {
        let (mut sim, client) = game(delayed(), 1);
        let bomb = sim.spawn(Bomb::armed());
        sim.server_mut().set_owner(bomb, Some(client)).unwrap();
        sim.server_mut().call(bomb, Beep(1)).unwrap();
        lose_a_tick(&mut sim, client);
        hide(&mut sim, bomb, true);
        sim.server_mut().set_owner(bomb, stays_owner.then_some(client)).unwrap();
        sim.sync();
        assert_eq!(blasts(&sim, client), [(1, Bomb { code, ..Bomb::armed() })]);
    }
}

#[test]
fn a_call_to_an_owner_that_may_not_see_the_object_runs_on_defaults() {
    let (mut sim, client) = game(faulty(), 1);
    let bomb = sim.spawn(Bomb::armed());
    hide(&mut sim, bomb, true);
    sim.server_mut().set_owner(bomb, Some(client)).unwrap();
    sim.server_mut().call(bomb, Beep(1)).unwrap();
    sim.sync();
    assert_eq!(blasts(&sim, client), [(1, Bomb::default())]);
}

#[test]
fn no_stand_in_is_sent_for_a_copy_that_arrives() {
    let bytes = |calls: bool| {
        let (mut sim, client) = game(delayed(), 1);
        let bomb = sim.spawn(Bomb { casing: noise(900, 1), ..Bomb::armed() });
        calls.then(|| sim.server_mut().call(bomb, Blast(1)).unwrap());
        sim.sync();
        hide(&mut sim, bomb, true);
        sim.sync();
        sim.bytes_to(client)
    };
    assert!(bytes(true) < bytes(false) + 60, "{} against {}", bytes(true), bytes(false));
}

#[test]
fn the_calls_of_missed_lives_still_run() {
    let (mut sim, client) = game(delayed(), 1);
    for number in 0..400 {
        let life = sim.server_mut().acquire(Bomb { power: number, ..Bomb::default() }).unwrap();
        sim.server_mut().call(life, Blast(number)).unwrap();
        sim.server_mut().release(life).unwrap();
    }
    sim.sync();
    let mut ran: Vec<_> = blasts(&sim, client).iter().map(|(n, bomb)| (*n, bomb.power)).collect();
    ran.sort_unstable();
    assert_eq!(ran, Vec::from_iter((0..400).map(|number| (number, number))));
    let mut events = sim.client_mut(client).drain_events();
    assert!(events.any(|event| matches!(event, ClientEvent::LivesMissed { .. })));
}

#[test]
fn a_call_does_not_wait_for_a_copy_that_sleeps_on_out_of_range() {
    #[derive(Replicated, Default)]
    #[rep(dormancy = "DormantAll", cull_distance = 50)]
    struct Door(#[rep(position)] [f32; 2], bool);
    #[derive(Rpc)]
    #[rpc(on = Door, to = "Multicast")]
    struct Slam;

    let schema = Schema::builder().register::<Door>().register_rpc::<Slam>();
    let mut sim = Simulation::new(schema.build().unwrap(), 1);
    let (client, door) = (sim.connect(delayed()), sim.spawn(Door::default()));
    sim.server_mut().set_viewer(client, [0.0; 3]).unwrap();
    sim.sync();
    sim.edit(door).1 = true;
    sim.server_mut().call(door, Slam).unwrap();
    lose_a_tick(&mut sim, client);
    sim.server_mut().set_viewer(client, [5000.0, 0.0, 0.0]).unwrap();
    sim.sync();
    assert_eq!(story(&mut sim, client), ["spawned", "Slam"]);
}

#[test]
fn a_stand_in_is_no_older_than_its_call() {
    let (mut sim, client) = game(delayed(), 1);
    sim.set_links(client, dead(), delayed());
    let bomb = sim.spawn(Bomb::armed());
    for power in 1..=2 {
        sim.edit(bomb).power = power;
        sim.server_mut().call(bomb, Blast(power)).unwrap();
        sim.step();
    }
    hide(&mut sim, bomb, true);
    sim.edit(bomb).power = 3;
    sim.set_link(client, delayed());
    sim.sync();
    let powers: Vec<_> =
        blasts(&sim, client).iter().map(|(call, bomb)| (*call, bomb.power)).collect();
    assert_eq!(powers, [(1, 2), (2, 2)]);
}

#[test]
fn stand_ins_leave_the_games_queue_its_room() {
    let (mut sim, client) = game(delayed(), 1);
    let value = Bomb { code: 0, casing: noise(30_000, 1), ..Bomb::armed() };
    let bombs: Vec<_> = (0..200).map(|_| sim.spawn(value.clone())).collect();
    bombs.iter().for_each(|&bomb| sim.server_mut().call(bomb, Blast(1)).unwrap());
    sim.step();
    bombs.iter().for_each(|&bomb| hide(&mut sim, bomb, true));
    sim.step();
    sim.server_mut().send_message(Recipients::All, Notice(1)).unwrap();
    sim.step();
    assert!(sim.server().is_connected(client));
    sim.server_mut().send_message(client, Notice(2)).unwrap();
    sim.sync();
    assert_eq!(received::<Notice>(&mut sim, client), [Notice(1), Notice(2)]);
    assert!(blasts(&sim, client) == vec![(1, value); 200]);
}

#[test]
fn a_stand_in_is_not_repeated_for_calls_to_an_owner_that_no_longer_sees_the_object() {
    let (mut sim, client) = game(delayed(), 1);
    let bomb = sim.spawn(Bomb { casing: noise(30_000, 1), ..Bomb::armed() });
    sim.server_mut().set_owner(bomb, Some(client)).unwrap();
    sim.server_mut().call(bomb, Beep(0)).unwrap();
    lose_a_tick(&mut sim, client);
    hide(&mut sim, bomb, true);
    for number in 1..60 {
        sim.server_mut().call(bomb, Beep(number)).unwrap();
        sim.step();
    }
    sim.sync();
    assert!(blasts(&sim, client).iter().map(|blast| blast.0).eq(0..60));
    assert_eq!(blasts(&sim, client)[0].1.power, 9);
    assert!(sim.bytes_to(client) < 150_000, "{}", sim.bytes_to(client));
}

#[test]
fn a_call_runs_if_its_object_ends_just_as_it_would_return() {
    for wait in 1..10 {
        let (mut sim, client) = game(delayed(), 1);
        let bomb = sim.spawn(Bomb::default());
        sim.sync();
        hide(&mut sim, bomb, true);
        sim.step();
        hide(&mut sim, bomb, false);
        sim.steps(wait);
        sim.edit(bomb).power = 5;
        sim.server_mut().call(bomb, Blast(1)).unwrap();
        sim.server_mut().despawn(bomb).unwrap();
        sim.sync();
        assert_eq!(blasts(&sim, client), [(1, Bomb { power: 5, ..Bomb::default() })], "{wait}");
    }
}
