//! What the seeds have found, each cut down to its cause.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::{ClientEvent, CopyMode, DespawnReason, ServerConfig, Transfer};
use replicate_tests::{Script, delayed, simulate};

#[derive(Replicated, Default)]
struct Part(u32);

#[derive(Replicated, Default)]
struct Badge(#[rep(cond = "Dynamic")] u32);

#[derive(Replicated, Default)]
#[rep(authority = "Request")]
struct Tool(u32);

#[derive(Replicated, Default)]
struct Dot(#[rep(interpolate)] f32);

#[derive(Rpc)]
#[rpc(on = Part, to = "Multicast")]
struct Ring(u32);

#[derive(Replicated, Default)]
struct Sack(#[rep(max_len = 200)] Vec<u8>);

#[derive(Replicated, Default)]
struct Counter {
    ticks: u32,
    count: u32,
}

fn schema() -> Schema {
    let schema = Schema::builder().register::<Part>().register::<Badge>().register::<Tool>();
    schema.register::<Dot>().register::<Sack>().register_rpc::<Ring>().build().unwrap()
}

fn simulation(seed: u64) -> Simulation {
    Simulation::new(schema(), seed)
}

/// The values and reasons with which a client's copies have ended, in order.
fn ends(sim: &mut Simulation, client: ConnectionId) -> Vec<(u32, DespawnReason)> {
    let end = |event| match event {
        ClientEvent::Despawned { value, reason, .. } => Some((value.get::<Part>()?.0, reason)),
        _ => None,
    };
    sim.client_mut(client).drain_events().filter_map(end).collect()
}

fn rings(sim: &mut Simulation, client: ConnectionId) -> Vec<u32> {
    let ring = |event| match event {
        ClientEvent::Call { call, .. } => Some(call.get::<Ring>()?.0),
        _ => None,
    };
    sim.client_mut(client).drain_events().filter_map(ring).collect()
}

/// Ends a subobject's copies, and has them come back.
fn blink(sim: &mut Simulation, member: Handle<Part>) {
    sim.server_mut().set_subobject_enabled(member, false).unwrap();
    sim.server_mut().set_subobject_enabled(member, true).unwrap();
    sim.step();
}

#[test]
fn a_life_that_had_the_last_generation_of_its_slot_can_be_trimmed() {
    let mut sim = simulation(1);
    sim.start_near_wraps();
    let client = sim.connect(delayed());
    for round in 0..4 {
        let life = sim.server_mut().acquire(Part(round)).unwrap();
        sim.settle().unwrap();
        sim.server_mut().release(life).unwrap();
        sim.server_mut().trim_pool::<Part>(0).unwrap();
        sim.settle().unwrap();
        assert_eq!(ends(&mut sim, client), [(round, DespawnReason::Trimmed)]);
    }
}

#[test]
fn an_unacknowledged_subobject_gets_its_final_state_when_its_parent_is_replaced() {
    let mut sim = simulation(1);
    let client = sim.connect(delayed());
    let root = sim.server_mut().spawn(Part(1)).unwrap();
    let parent = sim.server_mut().add_subobject(root, Part(2)).unwrap();
    sim.settle().unwrap();
    let child = sim.server_mut().add_subobject(parent, Part(3)).unwrap();
    sim.step();

    sim.server_mut().get_mut(child).unwrap().0 = 4;
    sim.server_mut().despawn(parent).unwrap();
    sim.server_mut().add_subobject(root, Part(5)).unwrap();
    sim.settle().unwrap();
    assert_eq!(ends(&mut sim, client), [4, 2].map(|value| (value, DespawnReason::Destroyed)));
}

#[test]
fn a_call_that_waits_on_a_sleeping_copy_runs_before_a_later_one_on_a_member_that_ends() {
    let mut sim = simulation(1);
    let client = sim.connect(delayed());
    let server = sim.server_mut();
    let root = server.spawn(Part(1)).unwrap();
    let member = server.add_subobject(root, Part(2)).unwrap();
    server.set_position(root, [0.0; 3]).unwrap();
    server.set_dormancy(root, Dormancy::DormantAll).unwrap();
    server.set_viewer(client, [0.0; 3]).unwrap();
    sim.settle().unwrap();

    // The state of the calls' tick is lost, and is not resent out of range.
    sim.black_out_to(client, 50);
    sim.server_mut().get_mut(root).unwrap().0 = 3;
    sim.server_mut().call(root, Ring(1)).unwrap();
    sim.server_mut().call(member, Ring(2)).unwrap();
    sim.step();
    sim.server_mut().set_viewer(client, [1000.0; 3]).unwrap();
    sim.settle().unwrap();
    sim.server_mut().despawn(member).unwrap();
    sim.settle().unwrap();

    assert_eq!(rings(&mut sim, client), [1, 2]);
    assert_eq!(sim.client(client).get(root).unwrap().0, 1);
}

#[test]
fn a_condition_that_turns_true_leaves_an_initial_only_subobject_as_it_is() {
    let mut sim = simulation(1);
    let client = sim.connect(delayed());
    sim.settle().unwrap();
    let root = sim.server_mut().spawn(Part(1)).unwrap();
    let badge = sim.server_mut().add_subobject(root, Badge(7)).unwrap();
    sim.server_mut().register_subobject(badge, Condition::InitialOnly).unwrap();
    sim.step();
    // The unacknowledged spawn goes again with the root's change, now without its value.
    sim.server_mut().get_mut(root).unwrap().0 = 2;
    sim.server_mut().get_mut(badge).unwrap().0 = 10;
    for condition in [Condition::Never, Condition::None] {
        sim.server_mut().set_dynamic_condition(badge, "0", condition).unwrap();
        sim.settle().unwrap();
        assert_eq!(sim.client(client).get(badge).unwrap().0, 7);
    }
    let explanation = sim.server().explain_property(client, badge, "0").unwrap();
    assert_eq!((explanation.condition, explanation.permitted), (Condition::InitialOnly, false));
    sim.server_mut().register_subobject(badge, Condition::None).unwrap();
    sim.settle().unwrap();
    assert_eq!(sim.client(client).get(badge).unwrap().0, 10);
}

#[test]
fn the_transfer_mode_can_change_during_a_handover_to_an_object_that_has_ended() {
    let mut sim = simulation(1);
    let client = sim.connect(delayed());
    let tool = sim.server_mut().spawn(Tool(1)).unwrap();
    let holder = sim.server_mut().spawn(Part(2)).unwrap();
    sim.server_mut().set_owner(tool, Some(client)).unwrap();
    sim.settle().unwrap();

    sim.server_mut().set_owning_object(tool, holder).unwrap();
    sim.server_mut().despawn(holder).unwrap();
    assert_eq!(sim.server_mut().set_transfer(tool, Transfer::Take), Ok(()));
    sim.settle().unwrap();
    assert_eq!(
        (sim.server().owner(tool), sim.server().transfer(tool)),
        (None, Some(Transfer::Take))
    );
}

#[test]
fn a_first_teleport_snaps_in_a_tick_whose_low_32_bits_are_zero() {
    const WRAP: u64 = 1 << 32;
    let near_wraps = |seed| {
        let mut sim = simulation(seed);
        sim.start_near_wraps();
        sim
    };
    let is_early =
        |sim: &Simulation| (WRAP - 100..WRAP - 30).contains(&sim.server().current_tick());
    let mut sim = (0..).map(near_wraps).find(is_early).unwrap();
    let (client, dot) = (sim.connect(delayed()), sim.server_mut().spawn(Dot(0.0)).unwrap());
    let mut drawn = Vec::new();
    while sim.server().current_tick() < WRAP + 30 {
        if sim.server().current_tick() + 1 == WRAP {
            sim.server_mut().get_mut(dot).unwrap().0 = 100.0;
            sim.server_mut().teleport(dot).unwrap();
        }
        sim.step();
        for quarter in 0..4 {
            let now = sim.now() + Duration::from_millis(8 * quarter);
            sim.client_mut(client).begin_frame(now);
            drawn.extend(sim.client(client).sample(dot).map(|dot| dot.0));
        }
    }
    drawn.dedup();
    assert_eq!(drawn, [0.0, 100.0]);
}

#[test]
fn a_call_on_a_member_that_never_returns_does_not_hold_up_its_family() {
    let mut sim = simulation(1);
    let client = sim.connect(delayed());
    let root = sim.server_mut().spawn(Part(1)).unwrap();
    let parent = sim.server_mut().add_subobject(root, Part(2)).unwrap();
    let child = sim.server_mut().add_subobject(parent, Part(3)).unwrap();
    sim.settle().unwrap();

    // The first call waits for the child's new copy, and the second for the first.
    blink(&mut sim, child);
    sim.server_mut().call(child, Ring(1)).unwrap();
    sim.server_mut().call(parent, Ring(2)).unwrap();
    sim.step();
    sim.server_mut().get_mut(root).unwrap().0 = 4;
    blink(&mut sim, parent);
    sim.server_mut().set_subobject_enabled(child, false).unwrap();
    sim.server_mut().call(root, Ring(3)).unwrap();
    sim.settle().unwrap();
    assert_eq!(rings(&mut sim, client), [1, 2, 3]);
}

#[test]
fn a_held_write_goes_with_an_update_that_was_waiting_for_the_budget() {
    let server = Server::with_config(schema(), ServerConfig::default().hold_dormant_writes(true));
    let mut sim = Simulation::with_server(server.unwrap(), 1);
    let client = sim.connect(delayed());
    let clock = sim.server_mut().spawn(Part(0)).unwrap();
    sim.settle().unwrap();
    let steps = |sim: &mut Simulation, count| {
        for _ in 0..count {
            sim.server_mut().get_mut(clock).unwrap().0 += 1;
            sim.step();
        }
    };

    // The spawn arrives, but passes for lost. A write follows it just before the server hears that.
    sim.black_out_from(client, 490);
    let door = sim.server_mut().spawn(Part(1)).unwrap();
    steps(&mut sim, 15);
    sim.server_mut().get_mut(door).unwrap().0 = 2;
    sim.server_mut().set_dormancy(door, Dormancy::DormantAll).unwrap();
    steps(&mut sim, 1);
    // The resend waits behind these, until a tick after the next write has been acknowledged.
    for _ in 0..2 {
        let sack = sim.server_mut().spawn(Sack(vec![7; 200])).unwrap();
        sim.server_mut().set_priority(sack, 1000.0).unwrap();
    }
    sim.server_mut().set_bandwidth(client, 300).unwrap();
    steps(&mut sim, 8);

    sim.server_mut().get_mut(door).unwrap().0 = 3;
    let written = sim.server().current_tick() + 1;
    sim.settle().unwrap();
    assert!(sim.client(client).tick_of(door).unwrap() >= written);
    assert_eq!(sim.client(client).get(door).unwrap().0, 3);
}

#[test]
fn an_earlier_connections_packet_cannot_stand_in_for_a_lost_one() {
    let mut alike = 0;
    for seed in 0..400 {
        // Both connections then number their packets from about the same place.
        let mut sim = simulation(seed);
        sim.start_near_wraps();
        let (client, counter) =
            (sim.connect(Link::default()), sim.server_mut().spawn(Part(0)).unwrap());
        let run = |sim: &mut Simulation, steps| {
            let mut packets = Vec::new();
            for _ in 0..steps {
                sim.server_mut().get_mut(counter).unwrap().0 += 1;
                sim.step_with(|_, packet| packets.push(packet.to_vec()));
            }
            packets
        };
        let old = run(&mut sim, 40);
        let client = sim.reconnect(client, Link::default());
        run(&mut sim, 3);
        sim.black_out_to(client, 500);
        let new = run(&mut sim, 17);
        alike += usize::from(old[old.len() - 1][0] == new[new.len() - 1][0]);
        let now = sim.now();
        for packet in old {
            let outcome = sim.client_mut(client).receive(now, &packet);
            assert!(outcome.is_err_and(|error| error.is_routine()), "seed {seed}: {outcome:?}");
        }
    }
    assert!(alike > 0);
}

#[test]
fn a_call_that_is_held_up_runs_before_its_copy_ends_even_if_another_is_to_come() {
    let mut sim = simulation(1);
    let client = sim.connect(delayed());
    let root = sim.server_mut().spawn(Part(1)).unwrap();
    let [first, second] =
        [2, 3].map(|value| sim.server_mut().add_subobject(root, Part(value)).unwrap());
    sim.settle().unwrap();

    sim.black_out_from(client, 400);
    blink(&mut sim, first);
    sim.server_mut().call(first, Ring(1)).unwrap();
    sim.server_mut().call(second, Ring(2)).unwrap();
    sim.step();
    blink(&mut sim, second);
    sim.step();
    sim.server_mut().despawn(second).unwrap();
    sim.settle().unwrap();
    assert_eq!(rings(&mut sim, client), [1, 2]);
}

#[test]
fn a_lost_call_is_resent_within_a_second_after_a_stall() {
    let mut sim = simulation(1);
    let (client, bell) = (sim.connect(delayed()), sim.server_mut().spawn(Part(1)).unwrap());
    sim.settle().unwrap();
    // The round trips of resent calls count only once there have been several in a row.
    for _ in 0..8 {
        sim.stall_client(client, 2000);
        sim.server_mut().call(bell, Ring(1)).unwrap();
        sim.settle().unwrap();
    }
    assert_eq!(rings(&mut sim, client).len(), 8);

    sim.black_out_to(client, 50);
    sim.server_mut().call(bell, Ring(2)).unwrap();
    (0..36).for_each(|_| sim.step());
    assert_eq!(rings(&mut sim, client), [2]);
}

#[test]
fn a_call_that_has_no_copy_to_run_on_does_not_hurry_an_earlier_one() {
    let mut sim = simulation(1);
    let client = sim.connect(delayed());
    let root = sim.server_mut().spawn(Part(1)).unwrap();
    let other = sim.server_mut().add_subobject(root, Part(2)).unwrap();
    sim.settle().unwrap();

    // The root's state and the newcomer's spawn are lost, so both calls wait on the client.
    sim.black_out_to(client, 50);
    sim.server_mut().get_mut(root).unwrap().0 = 3;
    let newcomer = sim.server_mut().add_subobject(root, Part(4)).unwrap();
    sim.server_mut().call(root, Ring(1)).unwrap();
    sim.server_mut().call(newcomer, Ring(2)).unwrap();
    sim.step();
    // The newcomer's removal goes alone, while the family waits for the last call.
    blink(&mut sim, newcomer);
    sim.server_mut().call(newcomer, Ring(3)).unwrap();
    sim.server_mut().call(other, Ring(4)).unwrap();
    sim.server_mut().despawn(other).unwrap();

    let mut heard = Vec::new();
    for _ in 0..60 {
        sim.step();
        heard.extend(rings(&mut sim, client));
        assert!(heard.is_empty() || sim.client(client).get(root).unwrap().0 == 3);
    }
    assert_eq!(heard, [1, 2, 3, 4]);
}

#[test]
fn a_packet_in_transit_can_outlast_several_reconnects() {
    let mut sim = Simulation::new(schema(), 1);
    let mut connection = sim.connect(Link::default().latency_ms(500));
    sim.step();
    for _ in 0..3 {
        connection = sim.reconnect(connection, Link::default());
    }
    sim.sync();
    assert!(sim.client(connection).is_connected());
}

#[test]
fn a_late_hello_of_an_earlier_attempt_does_not_stall_the_handshake() {
    for latency in (0..400).step_by(30) {
        let mut sim = Simulation::new(schema(), 1);
        let earlier = sim.connect(Link::default().latency_ms(latency));
        sim.step();
        let connection = sim.reconnect(earlier, delayed());
        sim.sync();
        assert!(sim.server().is_connected(connection), "{latency} ms");
    }
}

#[test]
fn a_write_during_a_pause_survives_a_switch_to_manual_copies() {
    let mut sim = simulate!(Counter);
    let (connection, counter) = (sim.connect(delayed()), sim.spawn(Counter::default()));
    sim.sync();
    sim.server_mut().pause(counter).unwrap();
    sim.edit(counter).count = 1;
    sim.sync();
    assert_eq!(sim.copy(connection, counter).count, 0);
    sim.server_mut().set_copy_mode(counter, CopyMode::Manual).unwrap();
    sim.edit(counter).count = 2;
    sim.server_mut().resume(counter).unwrap();
    sim.sync();
    assert_eq!(sim.copy(connection, counter).count, 1);
}

#[test]
fn a_late_joiners_bytes_do_not_tell_what_was_written_before_it_came() {
    let [written, untouched] = [1, 0].map(|count| {
        let mut sim = simulate!(Counter);
        let counter = sim.spawn(Counter { ticks: 0, count });
        sim.step();
        sim.edit(counter).count = 0;
        sim.step();
        sim.connect(delayed());
        let mut packets = Vec::new();
        for _ in 0..20 {
            sim.edit(counter).ticks += 1;
            sim.step_with(|_, packet| packets.push(packet.to_vec()));
        }
        packets
    });
    assert_eq!(written, untouched);
}

#[test]
fn a_writer_stops_when_the_state_shows_a_forced_handover_before_the_revocation_does() {
    let mut sim = simulate!(Tool);
    let (client, tool) = (sim.connect(delayed()), sim.spawn(Tool(0)));
    sim.server_mut().set_handover_timeout(Duration::from_millis(30)).unwrap();
    sim.server_mut().set_owner(tool, Some(client)).unwrap();
    sim.steps(30);
    assert!(sim.client(client).has_authority(tool));

    // The recall and the revocation are lost, and the next write is sent before they are resent.
    sim.black_out_to(client, 80);
    sim.server_mut().set_owner(tool, None).unwrap();
    sim.steps(2);
    assert_eq!(sim.server().writer(tool), None);
    let handed_over = sim.server().current_tick();
    for _ in 0..30 {
        sim.edit(tool).0 += 1;
        sim.step();
        let client = sim.client(client);
        assert_eq!(client.has_authority(tool), client.tick_of(tool).unwrap() < handed_over);
    }
    assert!(!sim.client(client).has_authority(tool));
}

#[test]
fn a_lone_write_to_a_steady_mover_survives_an_outage_that_outlasts_the_history() {
    for (length, written_in) in (1000..1500).step_by(33).flat_map(|ms| [0, 1, 2].map(|at| (ms, at)))
    {
        let mut sim = simulate!(Counter);
        let (client, counter) = (sim.connect(delayed()), sim.spawn(Counter::default()));
        sim.sync();
        for step in 0..110 {
            if step == 40 {
                sim.black_out_to(client, length);
            }
            sim.edit(counter).ticks = step + 1;
            sim.edit(counter).count = u32::from(step >= 39 + written_in);
            sim.step();
            let Counter { ticks, count } = *sim.copy(client, counter);
            assert_eq!(count, u32::from(ticks > 39 + written_in), "{length} ms");
        }
    }
}
