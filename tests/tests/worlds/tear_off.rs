//! Objects that the server leaves to its clients.

use replicate_runtime::DespawnReason::{self, Destroyed, TornOff};
use replicate_runtime::prelude::*;
use replicate_runtime::sim::Simulation;
use replicate_tests::{Script, delayed, faulty, simulate};

#[derive(Replicated, Default)]
#[rep(cull_distance = 10.0, keep_when_irrelevant, update_hz = 1)]
struct Body {
    #[rep(position)]
    place: [f32; 3],
    pose: u8,
}

#[derive(Replicated, Default)]
struct Limb(u8);

fn watch(sim: &mut Simulation, link: replicate_runtime::sim::Link) -> ConnectionId {
    let player = sim.connect(link);
    sim.server_mut().set_viewer(player, [0.0; 3]).unwrap();
    sim.sync();
    player
}

/// The number that each value had when it was handed to the game, and why it was.
fn handed_over(sim: &mut Simulation, player: ConnectionId) -> Vec<(u8, DespawnReason)> {
    sim.sync();
    let take = |event| {
        let ClientEvent::Despawned { value, reason, .. } = event else { return None };
        let pose = value.get::<Body>().map(|body| body.pose);
        Some((pose.or(value.get::<Limb>().map(|limb| limb.0))?, reason))
    };
    sim.client_mut(player).drain_events().filter_map(take).collect()
}

#[test]
fn each_client_is_handed_the_last_state_of_the_whole_family() {
    for seed in 0..20 {
        let schema = Schema::builder().register::<Body>().register::<Limb>().build().unwrap();
        let mut sim = Simulation::new(schema, seed);
        let body = sim.spawn(Body::default());
        let limb = sim.server_mut().add_subobject(body, Limb(0)).unwrap();
        let player = watch(&mut sim, faulty());
        (sim.server_mut()[body].pose, sim.server_mut()[limb].0) = (1, 2);
        assert_eq!(sim.server_mut().tear_off(body).unwrap().pose, 1);
        assert_eq!(handed_over(&mut sim, player), [(2, TornOff), (1, TornOff)]);
        assert!(!sim.server().contains(body) && !sim.client(player).contains(body));
    }
}

#[test]
fn one_that_is_torn_off_at_once_still_arrives_and_so_does_a_pooled_one() {
    let mut sim = simulate!(Body, Limb);
    let player = watch(&mut sim, faulty());
    let server = sim.server_mut();
    for body in [server.spawn(Body { pose: 4, ..Body::default() }), server.acquire(Body::default())]
    {
        server.tear_off(body.unwrap()).unwrap();
    }
    let mut values = handed_over(&mut sim, player);
    values.sort_by_key(|&(pose, _)| pose);
    assert_eq!(values, [(0, TornOff), (4, TornOff)]);
    assert_eq!(sim.client(player).parked::<Body>().count(), 0);
}

#[test]
fn a_copy_that_may_not_have_the_last_state_is_destroyed() {
    let mut sim = simulate!(Body, Limb);
    let (body, player) = (sim.spawn(Body::default()), watch(&mut sim, delayed()));
    sim.server_mut().set_viewer(player, [99.0; 3]).unwrap();
    sim.sync();
    sim.server_mut()[body].pose = 9;
    sim.server_mut().tear_off(body).unwrap();
    assert_eq!(handed_over(&mut sim, player), [(0, Destroyed)]);
}

#[test]
fn the_next_object_in_its_slot_ends_as_usual() {
    let mut sim = simulate!(Body, Limb);
    let (first, player) = (sim.spawn(Limb(1)), watch(&mut sim, delayed()));
    sim.server_mut().tear_off(first).unwrap();
    sim.steps(90);
    let second = sim.spawn(Limb(2));
    assert_eq!(second.id().to_bits() as u32, first.id().to_bits() as u32);
    sim.sync();
    sim.server_mut().despawn(second).unwrap();
    assert_eq!(handed_over(&mut sim, player), [(1, TornOff), (2, Destroyed)]);
}
