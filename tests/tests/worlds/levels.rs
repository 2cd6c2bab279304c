//! Objects that are placed in a level.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::{Error, Level, LevelDifference, LevelFault, LevelId, ServerConfig};
use replicate_tests::{SECOND, Script, delayed, faulty};

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
pub struct Door {
    pub label: String,
    #[rep(notify)]
    pub is_open: bool,
    #[rep(cond = "OwnerOnly")]
    pub code: u32,
    pub keys: FastArray<u16>,
    #[rep(skip)]
    pub mesh: u32,
    #[rep(skip)]
    pub creaks: u32,
}

impl Door {
    fn on_rep_is_open(&mut self) {
        self.creaks += 1;
    }
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
pub struct Hinge(pub u8);

#[derive(Replicated, Clone, Default)]
#[rep(cull_distance = 10.0)]
pub struct Tree(#[rep(position)] pub [f32; 3]);

#[derive(Replicated, Clone, Default)]
#[rep(singleton)]
pub struct Score(pub u32);

#[derive(Rpc)]
#[rpc(on = Door, to = "Multicast")]
pub struct Slam;

pub fn start(seed: u64) -> Simulation {
    let types = Schema::builder().register::<Door>().register::<Hinge>().register::<Tree>();
    let schema = types.register::<Score>().register_rpc::<Slam>().build().unwrap();
    let config = ServerConfig::default().grace_period(Duration::from_secs(60));
    Simulation::with_server(Server::with_config(schema, config).unwrap(), seed)
}

pub fn door(key: u64) -> Door {
    let (label, keys) = (format!("the door with the number {key}"), [7, 8].into_iter().collect());
    Door { label, keys, mesh: key as u32 + 1, ..Door::default() }
}

/// Doors with the keys from 0 up.
pub fn doors(count: u64) -> Level {
    let mut level = Level::new();
    (0..count).for_each(|key| _ = level.place(key, door(key)));
    level
}

/// Steps until a client is asked to load a level.
pub fn offered(sim: &mut Simulation, player: ConnectionId) -> LevelId {
    for _ in 0..20 * SECOND {
        while let Some(event) = sim.client_mut(player).poll_event() {
            if let ClientEvent::LoadLevel { level, .. } = event {
                return level;
            }
        }
        sim.step();
    }
    panic!("no level is offered");
}

pub fn load(sim: &mut Simulation, player: ConnectionId, own: &Level) -> LevelId {
    let level = offered(sim, player);
    sim.client_mut(player).load_level(level, own).unwrap();
    sim.sync();
    level
}

fn join(sim: &mut Simulation, link: Link, own: &Level) -> ConnectionId {
    let player = sim.connect(link);
    load(sim, player, own);
    player
}

#[test]
fn ten_thousand_untouched_objects_cost_under_a_kilobyte_to_join() {
    let (mut sim, level) = (start(1), doors(10_000));
    let map = sim.server_mut().change_map("hall", &level).unwrap();
    sim.steps(SECOND);
    let player = join(&mut sim, delayed(), &level);

    assert!(sim.bytes_to(player) < 1000, "{} bytes", sim.bytes_to(player));
    let client = sim.client(player);
    assert_eq!(client.iter::<Door>().count(), 10_000);
    for key in [0, 63, 64, 9999] {
        let handle = client.placed::<Door>(map, key).unwrap();
        assert_eq!(sim.server().placed(map, key), Some(handle));
        assert_eq!(client.placed_key(handle), Some((map, key)));
        assert_eq!(client[handle], door(key));
    }
    assert!(
        client.placed::<Hinge>(map, 0).is_none() && client.placed::<Door>(map, 10_000).is_none()
    );
}

#[test]
fn a_late_joiner_gets_only_what_differs_and_learns_what_is_destroyed() {
    for seed in 0..10 {
        let (mut sim, level) = (start(seed), doors(200));
        let map = sim.server_mut().change_map("hall", &level).unwrap();
        let [opened, relabelled, restored, broken] =
            [3, 70, 71, 150].map(|key| sim.server().placed::<Door>(map, key).unwrap());
        sim.server_mut()[restored].is_open = true;
        sim.step();
        let server = sim.server_mut();
        (server[opened].is_open, server[restored].is_open) = (true, false);
        server[relabelled].label.clear();
        server[relabelled].keys.push(9);
        server.despawn(broken).unwrap();
        sim.steps(3 * SECOND);

        let player = join(&mut sim, faulty(), &level);
        let is_news =
            |event| matches!(event, ClientEvent::PlacedDestroyed { keys, .. } if keys == [150]);
        assert_eq!(sim.client_mut(player).drain_events().map(is_news).filter(|&it| it).count(), 1);
        let client = sim.client(player);
        assert!(client.is_destroyed(map, 150) && !client.is_destroyed(map, 149));
        assert_eq!(client.iter::<Door>().count(), 199);
        assert_eq!(client[opened], Door { is_open: true, creaks: 1, ..door(3) });
        assert_eq!(client[restored], door(71));
        assert!(client[relabelled].label.is_empty());
        assert!(client[relabelled].keys.values().eq(&[7, 8, 9]));
    }
}

#[test]
fn a_change_sends_none_of_the_levels_other_values() {
    let (mut sim, level) = (start(1), doors(1));
    let map = sim.server_mut().change_map("hall", &level).unwrap();
    let handle = sim.server().placed::<Door>(map, 0).unwrap();
    sim.server_mut()[handle].is_open = true;
    let player = sim.connect(delayed());
    offered(&mut sim, player);
    sim.sync();
    let before = sim.bytes_to(player);
    sim.client_mut(player).load_level(map, &level).unwrap();
    sim.sync();
    let with_change = sim.bytes_to(player) - before;

    let before = sim.bytes_to(player);
    sim.spawn(Door { label: door(0).label.repeat(3), ..door(0) });
    sim.sync();
    assert!(sim.client(player)[handle].is_open && with_change < sim.bytes_to(player) - before);
}

#[test]
fn a_withheld_value_goes_to_its_owner_alone() {
    let (mut sim, level) = (start(1), doors(2));
    let map = sim.server_mut().change_map("hall", &level).unwrap();
    let handle = sim.server().placed::<Door>(map, 1).unwrap();
    let [owner, other] = [(); 2].map(|()| sim.connect(faulty()));
    sim.server_mut()[handle].code = 1234;
    sim.server_mut().set_owner(handle, Some(owner)).unwrap();
    [owner, other].into_iter().for_each(|player| _ = load(&mut sim, player, &level));
    assert_eq!([owner, other].map(|player| sim.client(player)[handle].code), [1234, 0]);
}

#[test]
fn placed_objects_have_subobjects_and_obey_distance() {
    let mut level = Level::new();
    level.place(1, Tree([0.0; 3])).place(2, Tree([50.0, 0.0, 0.0])).place_under(2, 3, Hinge(5));
    let mut sim = start(1);
    let map = sim.server_mut().change_map("wood", &level).unwrap();
    let player = join(&mut sim, faulty(), &level);
    let [near, far] = [1, 2].map(|key| sim.server().placed::<Tree>(map, key).unwrap());
    let hinge = sim.server().placed::<Hinge>(map, 3).unwrap();

    for (x, has) in [(0.0, [true, false]), (50.0, [false, true]), (0.0, [true, false])] {
        sim.server_mut().set_viewer(player, [x, 0.0, 0.0]).unwrap();
        sim.sync();
        let client = sim.client(player);
        assert_eq!([near, far].map(|tree| client.contains(tree)), has);
        assert_eq!(client.component(far), has[1].then_some(hinge));
    }
    // It is destroyed out of sight.
    sim.server_mut().despawn(far).unwrap();
    sim.sync();
    assert_eq!([1, 2, 3].map(|key| sim.client(player).is_destroyed(map, key)), [false, true, true]);
}

#[test]
fn another_version_of_a_level_is_refused_with_the_cause() {
    let (mut sim, level) = (start(1), doors(3));
    sim.server_mut().change_map("hall", &level).unwrap();
    let player = sim.connect(delayed());
    let map = offered(&mut sim, player);

    let [mut other_key, mut other_value] = [doors(2), doors(2)];
    other_key.place(7, door(2));
    other_value.place(2, Door { is_open: true, ..door(2) });
    let mut refusal = |own: &Level| match sim.client_mut(player).load_level(map, own) {
        Err(Error::LevelMismatch { name, difference, .. }) if name == "hall" => difference,
        outcome => panic!("{outcome:?}"),
    };
    assert!(matches!(refusal(&doors(2)), LevelDifference::Count { server: 3, client: 2, .. }));
    assert_eq!(refusal(&other_key), LevelDifference::Keys);
    assert_eq!(refusal(&other_value), LevelDifference::Values);
    sim.sync();
    assert_eq!(sim.client(player).iter::<Door>().count(), 0);

    // The order of placing does not count.
    let mut reversed = Level::new();
    (0..3).rev().for_each(|key| _ = reversed.place(key, door(key)));
    sim.client_mut(player).load_level(map, &reversed).unwrap();
    sim.sync();
    assert_eq!(sim.client(player).iter::<Door>().count(), 3);
}

#[test]
fn a_level_with_a_mistake_changes_nothing() {
    let mut sim = start(1);
    let map = sim.server_mut().change_map("hall", &doors(1)).unwrap();
    for (level, expected) in [
        (doors(3).place(1, Hinge(0)), LevelFault::DuplicateKey),
        (doors(1).place_under(9, 1, Hinge(0)), LevelFault::NoParent),
        (doors(1).place(1, Score(0)), LevelFault::Singleton),
    ] {
        let outcome = sim.server_mut().change_map("next", level);
        let is_named =
            matches!(outcome, Err(Error::InvalidLevel { key: 1, fault, .. }) if fault == expected);
        assert!(is_named, "{outcome:?}");
    }
    let handle = sim.server().placed::<Door>(map, 0).unwrap();
    assert_eq!(sim.server_mut().set_level(handle, None), Err(Error::IsPlaced(handle.id())));
}
