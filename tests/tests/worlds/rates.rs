//! Update rates.

use crate::support::*;

#[test]
fn three_clients_all_get_an_objects_low_rate() {
    let mut sim = simulation(ServerConfig::default(), 1);
    let clients = [0, 50, 200].map(|ms| sim.join(Link::default().latency_ms(ms), 0.0));
    let clock = sim.spawn(Clock::at(0.0));
    let run = |sim: &mut Simulation, count| sim.edit(clock).value = count;
    count_updates(&mut sim, [], SECOND, run);
    let copies = clients.map(|client| (client, clock.id()));
    assert_eq!(count_updates(&mut sim, copies, 10 * SECOND, run), [50; 3]);
}

#[test]
fn an_objects_rate_can_be_changed_and_lifted() {
    let (mut sim, client) = world_with(ServerConfig::default(), delayed());
    let copy = [(client, sim.spawn(pawn(0.0)).id())];
    for (hertz, updates) in [(Some(0.5), 5), (Some(7.0), 70), (Some(1000.0), 300), (None, 300)] {
        sim.server_mut().set_update_hz(copy[0].1, hertz).unwrap();
        count_updates(&mut sim, [], SECOND, churn);
        assert_eq!(count_updates(&mut sim, copy, 10 * SECOND, churn), [updates], "{hertz:?}");
    }
}

#[test]
fn the_last_change_always_arrives() {
    let (mut sim, client) = world();
    let clock = sim.spawn(Clock::at(0.0));
    for changes in 1..20 {
        count_updates(&mut sim, [], changes, |sim, _| sim.edit(clock).value += 1);
        sim.sync();
        assert_eq!(sim.copy(client, clock).value, sim.server().get(clock).unwrap().value);
    }
}

#[test]
fn a_forced_update_skips_the_wait_once() {
    let (mut sim, client) = world_with(ServerConfig::default(), delayed());
    let pawn = sim.spawn(pawn(0.0));
    sim.server_mut().set_update_hz(pawn, Some(0.01)).unwrap();
    sim.sync();
    sim.server_mut().force_update(pawn).unwrap();
    assert_eq!(count_updates(&mut sim, [(client, pawn.id())], SECOND, churn), [1]);
    assert_eq!(sim.copy(client, pawn).health, noise(1));
}

#[test]
fn a_despawn_and_its_final_state_do_not_wait_for_a_turn() {
    let (mut sim, client) = world();
    let pawn = sim.spawn(pawn(0.0));
    sim.server_mut().set_update_hz(pawn, Some(0.001)).unwrap();
    sim.sync();
    sim.edit(pawn).health = 1;
    sim.step();
    sim.server_mut().despawn(pawn).unwrap();
    assert_eq!(final_health(&mut sim, client), 1);
}

#[test]
fn one_object_can_leave_its_types_rate() {
    let (mut sim, client) = world_with(ServerConfig::default(), delayed());
    let clocks = [(); 2].map(|()| sim.spawn(Clock::at(0.0)));
    sim.server_mut().set_update_hz(clocks[1], None).unwrap();
    let run = |sim: &mut Simulation, count| {
        clocks.iter().for_each(|&clock| sim.edit(clock).value = count);
    };
    count_updates(&mut sim, [], SECOND, run);
    let copies = clocks.map(|clock| (client, clock.id()));
    assert_eq!(count_updates(&mut sim, copies, 2 * SECOND, run), [10, 60]);
}
