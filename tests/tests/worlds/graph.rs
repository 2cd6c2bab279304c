//! Nodes and routes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::support::*;

/// Gathers the pawns that are hurt.
#[derive(Default)]
struct Wounded(Vec<ObjectId>);

impl Node for Wounded {
    fn add(&mut self, object: ObjectId, _: Scene<'_>) {
        self.0.push(object);
    }

    fn remove(&mut self, object: ObjectId) {
        self.0.retain(|&id| id != object);
    }

    fn gather(&self, viewer: &Viewer<'_>, found: &mut Vec<ObjectId>) {
        let is_hurt = |&&id: &&ObjectId| viewer.scene().get::<Pawn>(id.into()).unwrap().health < 50;
        found.extend(self.0.iter().filter(is_hurt));
    }
}

fn rooms(sim: &mut Simulation, node: NodeId) -> &mut KeyedLists {
    sim.server_mut().node_mut(node).unwrap()
}

#[test]
fn the_graph_is_the_default() {
    assert_eq!(Strategy::default(), Strategy::Graph);
    let graph = ServerConfig::default().strategy(Strategy::Graph);
    assert_eq!(format!("{:?}", ServerConfig::default()), format!("{graph:?}"));
}

#[test]
fn the_always_node_gathers_for_all_and_the_per_connection_node_for_an_owner() {
    let (mut sim, alice) = world();
    let (bob, pawn) = (sim.join(faulty(), FAR), sim.spawn(pawn(0.0)));
    sim.server_mut().set_route(pawn, NodeId::ALWAYS).unwrap();
    assert_eq!([alice, bob].map(|client| sim.gets(client, pawn)), [true, true]);
    sim.server_mut().set_route(pawn, NodeId::PER_CONNECTION).unwrap();
    sim.server_mut().set_owner(pawn, Some(bob)).unwrap();
    assert_eq!([alice, bob].map(|client| sim.gets(client, pawn)), [false, true]);
}

#[test]
fn the_grid_measures_along_any_two_axes_or_all_three() {
    for (axes, expected) in [
        (Axes::Xyz, [false, false, false]),
        (Axes::Yz, [true, false, false]),
        (Axes::Xz, [false, true, false]),
        (Axes::Xy, [false, false, true]),
    ] {
        let (mut sim, client) = world_with(ServerConfig::default().axes(axes), faulty());
        let pawns = [[FAR, 1.0, 1.0], [1.0, FAR, 1.0], [1.0, 1.0, FAR]]
            .map(|at| sim.spawn(Pawn { at, ..Pawn::default() }));
        assert_eq!(pawns.map(|pawn| sim.gets(client, pawn)), expected, "{axes:?}");
    }
}

#[test]
fn the_grid_finds_static_moving_and_dormant_objects_at_any_coordinates() {
    for origin in [0.0, -1e7, 1e15] {
        let (mut sim, client) = world();
        let scores = [(); 3].map(|()| sim.spawn(Score(0)));
        for score in scores {
            sim.server_mut().set_position(score, [origin, origin, 400.0]).unwrap();
        }
        sim.server_mut().set_dormancy(scores[2], Dormancy::DormantAll).unwrap();
        for z in (0..300).map(f64::from) {
            sim.server_mut().set_position(scores[1], [origin + z % 2.0, origin, 400.0]).unwrap();
            sim.server_mut().set_viewers(client, &[Viewpoint::at([origin, origin, z])]).unwrap();
            sim.step();
            assert!(z > 250.0 || sim.client(client).iter::<Score>().next().is_none());
        }
        assert_eq!(scores.map(|score| sim.gets(client, score)), [true; 3], "{origin}");
    }
}

#[test]
fn an_object_in_two_of_a_clients_rooms_stays_without_flicker_when_it_leaves_one() {
    let (mut sim, client) = world();
    let (stranger, node) = (sim.join(faulty(), 0.0), sim.server_mut().add_node(KeyedLists::new()));
    let node = node.unwrap();
    sim.server_mut().set_router::<Pawn>(node).unwrap();
    let pawn = sim.spawn(pawn(0.0));
    for room in [1, 2] {
        rooms(&mut sim, node).insert(room, pawn).unwrap();
        rooms(&mut sim, node).join(room, client);
    }
    assert!(sim.gets(client, pawn) && !sim.gets(stranger, pawn));
    assert!(rooms(&mut sim, node).leave(1, client));
    sim.sync();
    assert_eq!(sim.life(client, pawn), [Life::Spawned]);
    assert!(rooms(&mut sim, node).remove(2, pawn));
    assert!(!sim.gets(client, pawn));
}

#[test]
fn frequency_buckets_take_turns_and_the_last_change_arrives() {
    let (mut sim, client) = world_with(ServerConfig::default(), delayed());
    let node = sim.server_mut().add_node(FrequencyBuckets::new(3).unwrap()).unwrap();
    sim.server_mut().set_router::<Pawn>(node).unwrap();
    let pawns = [(); 3].map(|()| sim.spawn(pawn(FAR)));
    sim.sync();
    count_updates(&mut sim, [], 10, churn);
    assert_eq!(count_updates(&mut sim, pawns.map(|pawn| (client, pawn.id())), 30, churn), [10; 3]);
    let mut turns = pawns.map(|pawn| sim.client(client).tick_of(pawn).unwrap() % 3);
    turns.sort_unstable();
    assert_eq!(turns, [0, 1, 2]);
    sim.sync();
    assert_eq!(pawns.map(|pawn| sim.copy(client, pawn).health), [noise(30); 3]);
}

#[test]
fn a_dependent_is_relevant_with_any_of_its_principals_and_on_its_own() {
    let (mut sim, client) = world();
    let [left, right, dependent] = [-FAR, FAR, 2.0 * FAR].map(|x| sim.spawn(pawn(x)));
    sim.server_mut().add_dependent(left, dependent).unwrap();
    sim.server_mut().add_dependent(right, dependent).unwrap();
    let held = [0.0, -FAR, 2.0 * FAR, FAR].map(|x| {
        sim.look_from(client, x);
        sim.gets(client, dependent)
    });
    assert_eq!(held, [false, true, true, true]);
    sim.server_mut().remove_dependent(right, dependent).unwrap();
    assert!(!sim.gets(client, dependent));
}

#[test]
fn a_game_adds_its_own_node_and_routes_by_value() {
    let (mut sim, client) = world();
    let node = sim.server_mut().add_node(Wounded::default()).unwrap();
    let router = move |pawn: &Pawn| if pawn.skin == 1 { node.into() } else { Route::default() };
    sim.server_mut().set_router(router).unwrap();
    let pawns = [1, 2].map(|skin| sim.spawn(Pawn { skin, health: 100, ..pawn(FAR) }));
    assert_eq!(pawns.map(|pawn| sim.gets(client, pawn)), [false, false]);
    pawns.iter().for_each(|&pawn| sim.edit(pawn).health = 10);
    assert_eq!(pawns.map(|pawn| sim.gets(client, pawn)), [true, false]);
    sim.server_mut().despawn(pawns[0]).unwrap();
    assert_eq!(sim.server().node::<Wounded>(node).unwrap().0, []);
}

#[test]
fn an_object_that_no_node_takes_is_an_error() {
    let mut server = Server::new(schema());
    let score = server.spawn(Score(0)).unwrap();
    assert!(matches!(server.set_route(score, Route::NONE), Err(Error::Unrouted(_))));
    assert_eq!(server.route(score), Some(Route::default()));
    server.set_router::<Score>(Route::NONE).unwrap();
    assert!(matches!(server.spawn(Score(1)), Err(Error::Unrouted(_))));
    assert_eq!(server.iter::<Score>().count(), 1);
}

#[test]
fn an_object_reached_by_two_nodes_is_sent_once_and_stays_while_either_holds_it() {
    let [once, twice] = [false, true].map(|both| {
        let (mut sim, client) = world();
        let node = sim.server_mut().add_node(Wounded::default()).unwrap();
        let route = if both { Route::default().and(node) } else { Route::default() };
        sim.server_mut().set_router::<Pawn>(route).unwrap();
        let pawn = sim.spawn(pawn(0.0));
        sim.sync();
        (sim, client, pawn)
    });
    let (mut sim, client, pawn) = twice;
    assert_eq!(sim.bytes_to(client), once.0.bytes_to(once.1));
    for (x, health) in [(FAR, 0), (0.0, 100)] {
        (sim.edit(pawn).at, sim.edit(pawn).health) = (at(x), health);
        sim.sync();
    }
    assert_eq!(sim.life(client, pawn), [Life::Spawned]);
    sim.edit(pawn).at = at(FAR);
    assert!(!sim.gets(client, pawn));
}

#[test]
fn an_object_is_routed_once_however_it_changes_and_whoever_joins() {
    let (mut sim, client) = world();
    let routings = Arc::new(AtomicU32::new(0));
    let counter = Arc::clone(&routings);
    let router = move |_: &Pawn| {
        counter.fetch_add(1, Ordering::Relaxed);
        Route::default()
    };
    sim.server_mut().set_router(router).unwrap();
    let pawn = sim.spawn(pawn(0.0));
    for x in [FAR, 0.0] {
        sim.edit(pawn).at = at(x);
        sim.join(delayed(), x);
        assert_eq!(sim.client(client).contains(pawn), x == 0.0);
    }
    assert_eq!(routings.load(Ordering::Relaxed), 1);
}

#[test]
fn a_late_joiner_gets_the_far_dependent_of_an_object_that_all_have() {
    let (mut sim, _) = world();
    let (principal, dependent) = (sim.spawn(Beacon::at(0.0)), sim.spawn(pawn(FAR)));
    sim.server_mut().add_dependent(principal, dependent).unwrap();
    sim.sync();
    let late = sim.connect(delayed());
    sim.look_from(late, 0.0);
    assert!(sim.gets(late, dependent));
}
