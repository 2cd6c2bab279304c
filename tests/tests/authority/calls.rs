//! A client's calls follow its earlier writes.

use replicate_runtime::ServerConfig;

use crate::support::*;

#[derive(Replicated, Default)]
#[rep(authority = "Request")]
struct Hero {
    damage: u32,
    #[rep(max_len = 4000)]
    diary: String,
    wounds: FastArray<u32>,
    /// For each call: the damage that the caller had written, and the damage that it found.
    #[rep(skip)]
    seen: Vec<(u32, u32)>,
}

#[derive(Rpc)]
#[rpc(on = Hero, to = "Server", handler = "died")]
struct Died(u32);

#[derive(Rpc)]
#[rpc(on = Hero, to = "Server", unreliable, any_caller, handler = "groaned")]
struct Groaned(u32);

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Inspect(Option<Handle<Wheel>>, i32);

impl Hero {
    fn died(&mut self, call: Died) {
        self.seen.push((call.0, self.damage));
    }

    fn groaned(&mut self, call: Groaned) {
        self.seen.push((call.0, self.damage));
    }
}

fn game(seed: u64, link: Link, config: ServerConfig) -> (Simulation, ConnectionId, Handle<Hero>) {
    let schema = Schema::builder().register::<Hero>().register::<Wheel>();
    let schema = schema.register_rpc::<Died>().register_rpc::<Groaned>().register_rpc::<Inspect>();
    let server = Server::with_config(schema.build().unwrap(), config).unwrap();
    let mut sim = Simulation::with_server(server, seed);
    let (player, hero) = (sim.connect(link), sim.spawn(Hero::default()));
    sim.server_mut().set_owner(hero, Some(player)).unwrap();
    sim.sync();
    (sim, player, hero)
}

#[test]
fn a_call_finds_what_its_client_wrote_to_the_object_before() {
    let (mut sim, player, hero) = game(1, Link::default(), ServerConfig::default());
    own(&mut sim, player, hero).damage = 100;
    sim.client_mut(player).call(hero, Died(100)).unwrap();
    own(&mut sim, player, hero).damage = 0;
    sim.sync();
    assert_eq!(sim.server()[hero].seen, [(100, 100)]);
}

#[test]
fn no_loss_rate_or_bandwidth_lets_a_call_overtake_a_write() {
    for seed in 0..16 {
        let config = ServerConfig::default().client_call_rate([1000, 70][seed as usize & 1]);
        let (mut sim, player, hero) = game(seed, faulty(), config);
        let client = sim.client_mut(player);
        client.set_update_hz(hero, (seed & 2 != 0).then_some(0.1)).unwrap();
        client.set_write_bandwidth(if seed & 4 != 0 { 300 } else { 64_000 }).unwrap();
        let is_reliable = seed & 8 != 0;
        for damage in 1..=100 {
            let client = sim.client_mut(player);
            client[hero].damage = damage;
            client[hero].wounds.push(damage);
            match is_reliable {
                true => client.call(hero, Died(damage)).unwrap(),
                false => client.call(hero, Groaned(damage)).unwrap(),
            }
            sim.step();
        }
        sim.sync();
        let Hero { seen, wounds, .. } = &sim.server()[hero];
        assert!(seen.iter().all(|(wrote, found)| found >= wrote), "seed {seed}: {seen:?}");
        assert!(wounds.values().copied().eq(1..=100), "seed {seed}");
        match is_reliable {
            true => assert!(seen.iter().map(|each| each.0).eq(1..=100), "seed {seed}"),
            false => assert!(seen.len() > 15, "seed {seed}: {} calls", seen.len()),
        }
    }
}

#[test]
fn an_unreliable_call_waits_for_a_long_write_and_for_the_last_writes() {
    let mut arrived = 0;
    for seed in 0..20 {
        let (mut sim, player, hero) = game(seed, faulty(), ServerConfig::default());
        let client = sim.client_mut(player);
        (client[hero].damage, client[hero].diary) = (7, "x".repeat(1500));
        if seed % 2 == 0 {
            client.release_authority(hero).unwrap();
        }
        client.call(hero, Groaned(7)).unwrap();
        sim.steps(2 * SECOND);
        assert!(sim.server()[hero].seen.iter().all(|&each| each == (7, 7)), "seed {seed}");
        arrived += sim.server()[hero].seen.len();
    }
    assert!(arrived >= 10, "{arrived} calls");
}

#[test]
fn a_message_follows_the_writes_to_the_family_that_it_names() {
    for seed in 0..12 {
        let (mut sim, player, hero) = game(seed, faulty(), ServerConfig::default());
        let wheel = sim.server_mut().add_subobject(hero, Wheel::default()).unwrap();
        sim.sync();
        let client = sim.client_mut(player);
        client.set_update_hz(hero, Some(0.1)).unwrap();
        (client[hero].damage, client[wheel].turns) = (5, 9);
        client.send_message(Inspect(Some(wheel), 9)).unwrap();
        let is_call = |event| matches!(event, ServerEvent::Call { .. });
        let heard = (0..300).any(|_| {
            sim.step();
            sim.server_mut().drain_events().any(is_call)
        });
        assert!(heard);
        assert_eq!((sim.server()[hero].damage, sim.server()[wheel].turns), (5, 9));
    }
}

#[test]
fn a_call_goes_without_what_is_paused_or_has_not_been_copied() {
    let (mut sim, player, hero) = game(1, delayed(), ServerConfig::default());
    let client = sim.client_mut(player);
    client.set_copy_mode(hero, CopyMode::Manual).unwrap();
    client[hero].damage = 1;
    client.call(hero, Died(1)).unwrap();
    client.request_copy(hero).unwrap();
    client.call(hero, Died(1)).unwrap();
    client.set_copy_mode(hero, CopyMode::Auto).unwrap();
    client.pause(hero).unwrap();
    client[hero].damage = 2;
    client.call(hero, Died(2)).unwrap();
    sim.sync();
    assert_eq!(sim.server()[hero].seen, [(1, 0), (1, 1), (2, 1)]);
}

#[test]
fn a_call_in_each_frame_does_not_queue_a_long_write_in_each() {
    let (mut sim, player, hero) = game(1, delayed(), ServerConfig::default());
    sim.set_tick_rate(120);
    let before = sim.bytes_from(player);
    for damage in 1..=1200 {
        let client = sim.client_mut(player);
        (client[hero].damage, client[hero].diary) = (damage, format!("{damage:4}").repeat(1000));
        client.call(hero, Died(damage)).unwrap();
        sim.step();
    }
    assert!(sim.server()[hero].seen.len() > 1150, "calls keep up");
    assert!(sim.bytes_from(player) - before < 800_000, "writes keep to their bandwidth");
}

#[test]
fn waiting_calls_run_before_a_release() {
    let (mut sim, player, hero) = game(1, faulty(), ServerConfig::default());
    let client = sim.client_mut(player);
    client.set_write_bandwidth(300).unwrap();
    for damage in 1..=40 {
        client[hero].damage = damage;
        client.call(hero, Died(damage)).unwrap();
    }
    client.release_authority(hero).unwrap();
    sim.sync();
    assert_eq!(sim.server()[hero].seen.len(), 40);
    assert!(sim.server()[hero].seen.iter().all(|(wrote, found)| found >= wrote));
}
