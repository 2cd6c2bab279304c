//! Objects that change in tick after tick, a few to each block of a large world.

use replicate_tests::simulate;

use crate::support::*;

/// The server keeps objects of a type in blocks of this many.
const BLOCK: usize = 64;

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Drone {
    #[rep(position)]
    at: [f32; 3],
    odometer: i32,
    sensors: [u64; 4],
    #[rep(cond = "OwnerOnly")]
    fuel: u32,
}

/// Two drones from each of some full blocks.
fn scattered(sim: &mut Simulation, blocks: usize) -> Vec<Handle<Drone>> {
    let all = Vec::from_iter((0..blocks * BLOCK).map(|_| sim.spawn(Drone::default())));
    all.chunks(BLOCK)
        .enumerate()
        .flat_map(|(turn, block)| [block[turn], block[BLOCK - 1]])
        .collect()
}

#[test]
fn a_copy_is_exact_in_every_tick_as_changes_start_stop_and_come_into_view() {
    for seed in 0..6 {
        let (mut sim, mut rng) = (simulate!(seed seed; Drone), fastrand::Rng::with_seed(seed));
        let drones = scattered(&mut sim, 12);
        let clients = [Link::default(), faulty()].map(|link| sim.join(link, 0.0));
        let mut are_moving = vec![true; drones.len()];
        for _ in 0..300 {
            let chosen = rng.usize(..drones.len());
            match rng.u8(..4) {
                0 => are_moving[chosen] ^= true,
                1 => sim.edit(drones[chosen]).at[0] = if rng.bool() { FAR } else { 0.0 },
                2 => {
                    let owner = rng.choice([None, None, Some(clients[0]), Some(clients[1])]);
                    sim.server_mut().set_owner(drones[chosen], owner.unwrap()).unwrap();
                }
                _ => sim.edit(drones[chosen]).fuel += 1,
            }
            for (&drone, _) in drones.iter().zip(&are_moving).filter(|(_, moves)| **moves) {
                let drone = sim.edit(drone);
                drone.at[1] = rng.f32();
                drone.odometer = drone.odometer.wrapping_add(rng.i32(..) >> rng.u32(..32));
                drone.sensors[rng.usize(..4)] = rng.u64(..) >> rng.u32(20..64);
            }
            sim.step();
            assert_exact(&sim, clients[0], &drones);
        }
        sim.sync();
        assert_exact(&sim, clients[1], &drones);
    }
}

#[track_caller]
fn assert_exact(sim: &Simulation, client: ConnectionId, drones: &[Handle<Drone>]) {
    for &drone in drones {
        let (live, copy) = (&sim.server()[drone], sim.client(client).get(drone));
        let expected = match sim.server().owner(drone) == Some(client) {
            true => Some(live.clone()),
            // A former owner keeps the last fuel that it saw.
            false => (live.at[0] < FAR)
                .then(|| Drone { fuel: copy.map_or(0, |copy| copy.fuel), ..live.clone() }),
        };
        assert_eq!(copy, expected.as_ref(), "{drone} in tick {}", sim.server().current_tick());
    }
}

#[test]
fn the_last_change_arrives_though_its_packet_is_lost() {
    let mut sim = simulate!(Drone);
    let (drones, client) = (scattered(&mut sim, 8), sim.join(delayed(), 0.0));
    for tick in 0..=SECOND {
        sim.set_link(client, if tick == SECOND { dead() } else { delayed() });
        drones.iter().for_each(|&drone| sim.edit(drone).odometer += 1);
        sim.step();
    }
    sim.set_link(client, delayed());
    sim.sync();
    assert_exact(&sim, client, &drones);
}
