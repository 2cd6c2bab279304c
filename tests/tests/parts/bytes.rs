//! What families cost in bytes, and how they share a tick that has too few.

use crate::support::*;

#[derive(Replicated, Default)]
struct Ship(u32);

#[derive(Replicated, Default)]
struct Cargo([u64; 8]);

struct Fleet {
    sim: Simulation,
    client: ConnectionId,
    cargo: Vec<Handle<Cargo>>,
}

impl Fleet {
    fn new(link: Link) -> Self {
        let mut sim = replicate_tests::simulate!(Ship, Cargo);
        let client = sim.connect(link);
        sim.settle().unwrap();
        Self { sim, client, cargo: Vec::new() }
    }

    fn launch(&mut self, with_cargo: bool) {
        for _ in 0..100 {
            let ship = self.sim.spawn(Ship(0));
            if with_cargo {
                let cargo = self.sim.server_mut().add_component(ship, Cargo([u64::MAX; 8]));
                self.cargo.push(cargo.unwrap());
            }
        }
    }

    /// The bytes that moving every ship for some ticks takes.
    fn sail(&mut self, ticks: usize) -> u64 {
        let before = self.sim.bytes_to(self.client);
        for _ in 0..ticks {
            self.sim.server_mut().iter_mut::<Ship>().for_each(|(_, ship)| ship.0 += 3);
            self.sim.step();
        }
        self.sim.bytes_to(self.client) - before
    }
}

#[test]
fn an_idle_component_adds_nothing_on_a_link_that_loses_and_reorders() {
    let [bare, laden] = [false, true].map(|with_cargo| {
        let mut fleet = Fleet::new(delayed());
        fleet.launch(with_cargo);
        fleet.sail(30);
        fleet.sim.set_link(fleet.client, delayed().jitter_ms(40).loss(0.05));
        fleet.sail(200)
    });
    assert!(laden <= bare + bare / 20, "{laden} bytes against {bare}");
}

#[test]
fn a_spawn_in_flight_is_not_repeated_while_its_root_moves() {
    let mut fleet = Fleet::new(Link::default().latency_ms(150));
    fleet.launch(true);
    let (spawns, flight) = (fleet.sail(1), fleet.sail(8));
    assert!(spawns > 100 * 64 && flight < spawns, "{spawns} bytes, then {flight}");
}

#[test]
fn a_changed_component_is_repeated_only_until_it_is_acknowledged() {
    let mut fleet = Fleet::new(delayed());
    fleet.launch(true);
    fleet.sail(30);
    let usual = fleet.sail(20);
    fleet.cargo.iter().for_each(|&cargo| fleet.sim.server_mut()[cargo].0[0] = 7);
    assert!(fleet.sail(10) > usual / 2 + 100);
    assert_eq!(fleet.sail(20), usual);
    assert!(fleet.cargo.iter().all(|&cargo| fleet.sim.client(fleet.client)[cargo].0[0] == 7));
}

#[test]
fn a_lost_update_of_a_moving_object_is_not_sent_again() {
    let mut fleet = Fleet::new(delayed());
    fleet.launch(false);
    fleet.sail(30);
    let usual = fleet.sail(30);
    fleet.sim.black_out_to(fleet.client, 40);
    let after_loss = fleet.sail(30);
    assert!(after_loss <= usual + 30, "{after_loss} bytes against {usual}");
    let client = fleet.sim.client(fleet.client);
    assert!(client.iter::<Ship>().all(|(_, ship)| ship.0 >= 3 * 85));
}

#[test]
fn families_that_need_new_names_take_turns_when_a_tick_cannot_carry_them_all() {
    #[derive(Replicated, Default)]
    struct Flag(Name);

    let schema = Schema::builder().register::<Ship>().register::<Flag>().build().unwrap();
    let server = Server::with_config(schema, ServerConfig::default().packets_per_tick(1));
    let mut sim = Simulation::with_server(server.unwrap(), 1);
    let client = sim.connect(delayed());
    for _ in 0..100 {
        let ship = sim.spawn(Ship(0));
        sim.server_mut().add_component(ship, Flag::default()).unwrap();
    }
    sim.settle().unwrap();
    for tick in 1..=100 {
        sim.server_mut().iter_mut::<Ship>().for_each(|(_, ship)| ship.0 = tick);
        for (number, (_, flag)) in sim.server_mut().iter_mut::<Flag>().enumerate() {
            flag.0 = format!("{tick:050} {number}").as_str().into();
        }
        sim.step();
    }
    assert!(sim.client(client).iter::<Ship>().all(|(_, ship)| ship.0 > 70));
}
