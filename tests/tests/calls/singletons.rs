//! Singletons, which both sides find by their type.

use replicate_runtime::PoolLimit;

use crate::support::*;

#[derive(Replicated, Default)]
#[rep(singleton, authority = "Server")]
struct Match {
    round: u32,
    #[rep(position)]
    centre: [f32; 3],
}

#[derive(Rpc)]
#[rpc(on = Match, to = "Multicast")]
struct Whistle;

fn game(seed: u64) -> Simulation {
    let schema = builder().register::<Match>().register_rpc::<Whistle>();
    Simulation::new(schema.build().unwrap(), seed)
}

fn round(round: u32) -> Match {
    Match { round, centre: [1e6; 3] }
}

#[test]
fn both_sides_find_it_while_it_lives_however_far_away_it_is() {
    let mut sim = game(1);
    let alice = sim.connect(faulty());
    sim.server_mut().set_viewer(alice, [0.0; 3]).unwrap();
    let found = |sim: &Simulation| {
        [sim.server().singleton::<Match>(), sim.client(alice).singleton()]
            .map(|found| found.map(|(handle, state)| (handle, state.round)))
    };
    assert_eq!(found(&sim), [None; 2]);
    let state = sim.spawn(round(3));
    assert_eq!(found(&sim), [Some((state, 3)), None]);
    sim.sync();
    assert_eq!(found(&sim), [Some((state, 3)); 2]);
    sim.server_mut().despawn(state).unwrap();
    sim.sync();
    assert_eq!(found(&sim), [None; 2]);
}

#[test]
fn no_way_of_making_an_object_makes_a_second() {
    let mut sim = game(1);
    let (alice, pawn) = (sim.connect(delayed()), sim.spawn(Pawn::default()));
    let server = sim.server_mut();
    server.set_pool_limit::<Match>(PoolLimit::RecycleOldest(1)).unwrap();
    let first = server.acquire(round(1)).unwrap();
    let refused = Err(Error::DuplicateSingleton("Match"));
    assert_eq!(server.spawn(round(2)), refused);
    assert_eq!(server.acquire(round(2)), refused);
    assert_eq!(server.acquire_with(|_| {}), refused);
    assert_eq!(server.add_subobject(pawn, round(2)), refused);
    server.allow_client_spawns::<Match>(5).unwrap();
    sim.sync();
    sim.client_mut(alice).spawn(round(2)).unwrap();
    sim.sync();
    assert!(sim.server().iter::<Match>().map(|(handle, _)| handle).eq([first]));

    sim.server_mut().release(first).unwrap();
    assert!(sim.server().singleton::<Match>().is_none());
    assert!(sim.server_mut().spawn(round(2)).is_ok());
}

/// A reliable call holds back the end of the old object, so a client often has both.
#[test]
fn a_client_that_has_the_old_one_and_the_new_one_finds_the_new() {
    let mut overlaps = 0;
    for seed in 0..4 {
        let (mut sim, mut rng) = (game(seed), fastrand::Rng::with_seed(seed));
        let (alice, mut state) = (sim.connect(faulty()), sim.spawn(round(0)));
        for number in 1..400 {
            if rng.u8(..12) == 0 {
                sim.server_mut().call(state, Whistle).unwrap();
                sim.server_mut().despawn(state).unwrap();
                state = sim.spawn(round(number));
            }
            sim.step();
            let client = sim.client(alice);
            let newest = client.iter::<Match>().map(|(_, state)| state.round).max();
            assert_eq!(client.singleton::<Match>().map(|(_, state)| state.round), newest);
            overlaps += usize::from(client.iter::<Match>().count() > 1);
        }
    }
    assert!(overlaps > 100, "{overlaps}");
}
