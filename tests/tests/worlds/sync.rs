//! Admission and the first sync.

use replicate_runtime::SyncProgress;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_tests::{SECOND, Script, delayed, faulty, simulate};

#[derive(Replicated, Default)]
struct Rock(u32);

#[derive(Replicated, Default)]
struct Mural(Vec<u8>);

#[derive(Replicated, Default)]
#[rep(cull_distance = 10.0)]
struct Tree {
    #[rep(position)]
    place: [f32; 3],
}

fn rocks(sim: &mut Simulation, count: u32) -> Vec<Handle<Rock>> {
    (0..count).map(|number| sim.spawn(Rock(number))).collect()
}

/// Calls `play` and steps until the client has its `Synced` event. Returns each step's progress.
fn until_synced(
    sim: &mut Simulation,
    player: ConnectionId,
    seconds: usize,
    mut play: impl FnMut(&mut Simulation),
) -> Vec<SyncProgress> {
    let mut seen = Vec::new();
    for _ in 0..seconds * SECOND {
        play(sim);
        sim.step();
        let client = sim.client_mut(player);
        seen.extend(client.sync_progress());
        let is_synced = client.drain_events().any(|event| matches!(event, ClientEvent::Synced));
        assert_eq!(is_synced, client.sync_progress().is_some_and(SyncProgress::is_complete));
        if is_synced {
            return seen;
        }
    }
    panic!("the sync has only come to {:?}", seen.last());
}

#[test]
fn a_large_world_is_whole_when_its_sync_completes_under_loss_and_a_budget() {
    let mut sim = simulate!(Rock, Mural);
    rocks(&mut sim, 5000);
    let mural = sim.spawn(Mural(replicate_tests::noise(9000, 1)));
    let player = sim.connect(faulty());
    sim.server_mut().set_bandwidth(player, 8000).unwrap();
    let seen = until_synced(&mut sim, player, 30, |_| {});

    assert_eq!(sim.client(player).iter::<Rock>().count(), 5000);
    assert!(sim.client(player).contains(mural));
    assert!(seen.is_sorted_by_key(|progress| progress.done()));
    let (last, earlier) = seen.split_last().unwrap();
    assert_eq!((last.done(), last.total(), last.fraction()), (5001, 5001, 1.0));
    assert!(earlier.iter().all(|progress| progress.fraction() < 1.0));
    assert!(earlier.iter().any(|progress| (0.3..0.7).contains(&progress.fraction())));
}

#[test]
fn a_world_that_outruns_the_budget_still_completes() {
    let mut sim = simulate!(Rock);
    let (lasting, mut passing) = (rocks(&mut sim, 300), rocks(&mut sim, 300));
    let player = sim.connect(faulty());
    sim.server_mut().set_bandwidth(player, 2000).unwrap();
    until_synced(&mut sim, player, 60, |sim| {
        lasting.iter().for_each(|&rock| sim.edit(rock).0 += 1000);
        passing.extend(rocks(sim, 3));
        sim.server_mut().despawn(passing.remove(0)).unwrap();
    });
    assert!(lasting.iter().all(|&rock| sim.client(player).contains(rock)));
    assert!(!passing.iter().all(|&rock| sim.client(player).contains(rock)));
}

#[test]
fn a_viewer_that_is_placed_in_the_frame_after_connected_counts() {
    let mut sim = simulate!(Tree);
    (0..2000).for_each(|_| _ = sim.spawn(Tree::default()));
    let player = sim.connect(Link::default());
    sim.server_mut().set_bandwidth(player, 5000).unwrap();
    until_synced(&mut sim, player, 30, |sim| {
        let server = sim.server_mut();
        if server.drain_events().any(|event| matches!(event, ServerEvent::Connected { .. })) {
            server.set_viewer(player, [0.0; 3]).unwrap();
        }
    });
    assert_eq!(sim.client(player).iter::<Tree>().count(), 2000);
}

#[test]
fn admission_is_heard_only_once_it_happens_and_before_any_copy() {
    for (seed, count) in (0..20).zip([0, 600].into_iter().cycle()) {
        let mut sim = simulate!(seed seed; Rock);
        rocks(&mut sim, count);
        let player = sim.connect_client(Client::new(sim.server().schema().clone()), faulty());
        sim.sync();
        assert_eq!(sim.client_mut(player).drain_events().count(), 1);
        assert_eq!(sim.client(player).sync_progress(), None);
        assert_eq!(sim.server().sync_progress(player), None);

        sim.server_mut().admit(player).unwrap();
        sim.sync();
        let events: Vec<_> = sim.client_mut(player).drain_events().collect();
        assert!(matches!(events[..], [ClientEvent::Admitted, .., ClientEvent::Synced]));
        assert_eq!(events.len(), count as usize + 2);
    }
}

#[test]
fn the_server_hears_once_that_the_client_has_everything() {
    let mut sim = simulate!(Rock);
    rocks(&mut sim, 3000);
    let (player, mut counts) = (sim.connect(faulty()), Vec::new());
    for _ in 0..5 * SECOND {
        sim.step();
        while let Some(event) = sim.server_mut().poll_event() {
            if let ServerEvent::Synced { connection, .. } = event {
                counts.push(sim.client(connection).iter::<Rock>().count());
            }
        }
    }
    assert_eq!(counts, [3000]);
    assert_eq!(sim.server().sync_progress(player), sim.client(player).sync_progress());
}

#[test]
fn each_connection_has_a_sync_of_its_own() {
    let mut sim = simulate!(Rock);
    rocks(&mut sim, 10);
    let player = sim.connect(delayed());
    sim.sync();
    rocks(&mut sim, 5);
    sim.sync();
    assert_eq!(sim.client(player).sync_progress().unwrap().total(), 10);
    let player = sim.reconnect(player, delayed());
    assert_eq!(sim.client(player).sync_progress(), None);
    sim.sync();
    assert_eq!(sim.client(player).sync_progress().unwrap().total(), 15);
}
