//! Lives that end before their first tick, in each kind of node.

use std::collections::BTreeSet;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::Simulation;
use replicate_runtime::{FrequencyBuckets, KeyedLists, Node, NodeId, Scene, SpatialHash, Viewer};
use replicate_tests::{Script, faulty, simulate};

#[derive(Replicated, Default)]
struct Flash {
    audience: Option<ConnectionId>,
    number: u8,
}

/// Like many a game's node, it reads its objects in `prepare`, and says when nothing has changed.
#[derive(Default)]
struct Addressed {
    objects: BTreeSet<ObjectId>,
    index: Vec<(Option<ConnectionId>, ObjectId)>,
    has_news: bool,
}

impl Node for Addressed {
    fn add(&mut self, object: ObjectId, _: Scene<'_>) {
        self.objects.insert(object);
    }

    fn remove(&mut self, object: ObjectId) {
        self.objects.remove(&object);
    }

    fn prepare(&mut self, scene: Scene<'_>) {
        let entry = |&id: &ObjectId| (scene.get::<Flash>(id.into()).unwrap().audience, id);
        let index = self.objects.iter().map(entry).collect();
        self.has_news = std::mem::replace(&mut self.index, index) != self.index;
    }

    fn has_changed(&self, _: &Viewer<'_>) -> bool {
        self.has_news
    }

    fn gather(&self, viewer: &Viewer<'_>, found: &mut Vec<ObjectId>) {
        let mine = self.index.iter().filter(|entry| entry.0 == Some(viewer.connection()));
        found.extend(mine.map(|entry| entry.1));
    }
}

fn game(seed: u64, node: impl Node) -> (Simulation, [ConnectionId; 2], NodeId) {
    let mut sim = simulate!(seed seed; Flash);
    let players = [(); 2].map(|()| sim.connect(faulty()));
    sim.sync();
    let node = sim.server_mut().add_node(node).unwrap();
    sim.server_mut().set_router::<Flash>(node).unwrap();
    // The node may be as new as the life.
    sim.steps(seed as usize % 2);
    (sim, players, node)
}

/// Settles, and counts the lives that each player has seen begin.
fn lives_seen(sim: &mut Simulation, players: [ConnectionId; 2]) -> [usize; 2] {
    sim.sync();
    players.map(|player| {
        let events = sim.client_mut(player).drain_events();
        events.filter(|event| matches!(event, ClientEvent::Acquired { .. })).count()
    })
}

fn lists(server: &mut Server, node: NodeId) -> &mut KeyedLists {
    server.node_mut(node).unwrap()
}

#[test]
fn a_one_tick_life_reaches_its_keyed_list() {
    for seed in 0..6 {
        let (mut sim, players, node) = game(seed, KeyedLists::new());
        let server = sim.server_mut();
        lists(server, node).join(1, players[0]);
        lists(server, node).join(2, players[1]);
        for key in [1, 2, 1, 3] {
            let flash = server.acquire(Flash::default()).unwrap();
            lists(server, node).insert(key, flash).unwrap();
            server.release(flash).unwrap();
        }
        assert_eq!(lives_seen(&mut sim, players), [2, 1], "seed {seed}");
    }
}

#[test]
fn a_one_tick_life_in_a_frequency_bucket_reaches_everyone() {
    for seed in 0..6 {
        let (mut sim, players, _) = game(seed, FrequencyBuckets::new(7).unwrap());
        for _ in 0..3 {
            let flash = sim.server_mut().acquire(Flash::default()).unwrap();
            sim.server_mut().release(flash).unwrap();
        }
        assert_eq!(lives_seen(&mut sim, players), [3, 3], "seed {seed}");
    }
}

#[test]
fn a_games_own_node_gets_a_one_tick_life_to_its_audience_and_loses_no_other_news() {
    for seed in 0..6 {
        let (mut sim, players @ [alice, bob], _) = game(seed, Addressed::default());
        let to = |player| Flash { audience: Some(player), number: 0 };
        let lasting = sim.spawn(to(bob));
        for player in [alice, alice, bob] {
            let flash = sim.server_mut().acquire(to(player)).unwrap();
            sim.server_mut().release(flash).unwrap();
        }
        assert_eq!(lives_seen(&mut sim, players), [2, 1], "seed {seed}");
        assert_eq!(players.map(|player| sim.client(player).contains(lasting)), [false, true]);
    }
}

#[test]
fn a_one_tick_life_follows_a_new_object_of_a_node() {
    let (mut sim, players @ [alice, _], _) = game(1, Addressed::default());
    let gun = sim.spawn(Flash { audience: Some(alice), number: 0 });
    let server = sim.server_mut();
    let [attached, dependent] = [(); 2].map(|()| server.acquire(Flash::default()).unwrap());
    server.attach(attached, gun).unwrap();
    server.add_dependent(gun, dependent).unwrap();
    [attached, dependent].into_iter().for_each(|life| server.release(life).unwrap());
    assert_eq!(lives_seen(&mut sim, players), [2, 0]);
    assert!(sim.client(alice).contains(gun));
}

#[test]
fn a_one_tick_life_has_the_spatial_key_of_its_place() {
    let mut sim = simulate!(Flash);
    let players = [(); 2].map(|()| sim.connect(faulty()));
    sim.server_mut().set_spatial_hash(SpatialHash::new(10.0, 1).unwrap());
    sim.server_mut().set_viewer(players[1], [0.0; 3]).unwrap();
    sim.sync();
    let server = sim.server_mut();
    for x in [0.0, 100.0, 0.0] {
        server.set_viewer(players[0], [x, 0.0, 0.0]).unwrap();
        let flash = server.acquire(Flash::default()).unwrap();
        server.set_position(flash, [x, 0.0, 0.0]).unwrap();
        server.set_spatial_key(flash, true).unwrap();
        server.release(flash).unwrap();
    }
    assert_eq!(lives_seen(&mut sim, players), [3, 2]);
}

#[test]
fn an_object_that_leaves_a_list_as_it_ends_keeps_its_final_state_from_that_list() {
    let (mut sim, [alice, _], node) = game(1, KeyedLists::new());
    let flash = sim.spawn(Flash::default());
    lists(sim.server_mut(), node).join(1, alice);
    lists(sim.server_mut(), node).insert(1, flash).unwrap();
    sim.sync();
    lists(sim.server_mut(), node).remove(1, flash);
    sim.edit(flash).number = 7;
    sim.server_mut().despawn(flash).unwrap();
    sim.sync();
    let Some(ClientEvent::Despawned { value, .. }) = sim.client_mut(alice).drain_events().last()
    else {
        panic!("the copy did not end");
    };
    assert_eq!(value.get::<Flash>().unwrap().number, 0);
}
