//! Writes through an atomic or a lock, which borrow nothing mutably.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::support::*;

#[derive(Default)]
struct Shared(Arc<AtomicU32>);

impl Value for Shared {
    type Wire = u32;

    fn to_wire(&self) -> u32 {
        self.0.load(Relaxed)
    }

    fn from_wire(number: u32) -> Self {
        Self(Arc::new(number.into()))
    }
}

#[derive(Replicated, Default)]
#[rep(authority = "Request")]
struct Score(Shared);

fn store(score: &Score, number: u32) {
    score.0.0.store(number, Relaxed);
}

#[test]
fn a_write_through_an_atomic_arrives() {
    let (mut sim, client, score) = watch(Score::default());
    store(&sim.server()[score], 5);
    sim.sync();
    assert_eq!(sim.copy(client, score).0.to_wire(), 5);
}

#[test]
fn so_does_one_through_a_lock_a_nested_value_an_item_or_an_opaque_value() {
    #[derive(Default)]
    struct Locked(Mutex<String>);
    impl Value for Locked {
        type Wire = String;

        fn to_wire(&self) -> String {
            self.0.lock().unwrap().clone()
        }

        fn from_wire(text: String) -> Self {
            Self(text.into())
        }
    }
    #[derive(Default, bitcode::Encode, bitcode::Decode)]
    struct Packed(AtomicU32);
    impl PartialEq for Packed {
        fn eq(&self, other: &Self) -> bool {
            self.0.load(Relaxed) == other.0.load(Relaxed)
        }
    }
    #[derive(Replicated, Default)]
    struct Inner(Option<Locked>);
    #[derive(Replicated, Default)]
    struct All(Vec<Inner>, FastArray<Shared>, #[rep(opaque)] Packed);

    let rows = (0..10).map(|_| Shared::default()).collect();
    let (mut sim, client, all) =
        watch(All(vec![Inner(Some(Locked::default()))], rows, Packed::default()));
    sim.server()[all].0[0].0.as_ref().unwrap().0.lock().unwrap().push('a');
    sim.sync();
    assert_eq!(sim.copy(client, all).0[0].0.as_ref().unwrap().to_wire(), "a");
    sim.server()[all].1[7].0.store(2, Relaxed);
    sim.sync();
    assert_eq!(sim.copy(client, all).1[7].to_wire(), 2);
    sim.server()[all].2.0.store(3, Relaxed);
    sim.sync();
    assert_eq!(sim.copy(client, all).2.0.load(Relaxed), 3);
}

#[test]
fn a_sweep_that_finds_nothing_sends_nothing_and_wakes_nothing() {
    let (mut sim, client, score) = watch(Score::default());
    sim.server_mut().set_dormancy(score, Dormancy::DormantAll).unwrap();
    sim.server_mut().set_update_hz(score, Some(1.0)).unwrap();
    sim.sync();
    assert_silent(&mut sim, client, |sim, _| {
        assert_eq!(sim.server().explain(client, score).unwrap().delivery, Delivery::Asleep);
    });
    store(&sim.server()[score], 5);
    sim.sync();
    assert_eq!(sim.copy(client, score).0.to_wire(), 5);
}

thread_local!(static LOOKS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });

/// Counts the times that it is put in wire form.
#[derive(Default)]
struct Counted<const SHARED: bool>(AtomicU32);

impl<const SHARED: bool> Value for Counted<SHARED> {
    type Wire = u32;

    const INTERIOR_MUTABILITY: bool = SHARED;

    fn to_wire(&self) -> u32 {
        LOOKS.set(LOOKS.get() + 1);
        self.0.load(Relaxed)
    }

    fn from_wire(number: u32) -> Self {
        Self(number.into())
    }
}

#[derive(Replicated, Default)]
struct Crowd<const SHARED: bool>(Counted<SHARED>);

fn crowd<const SHARED: bool>() -> (Simulation, ConnectionId, Vec<Handle<Crowd<SHARED>>>) {
    let mut sim = simulate!(Crowd<SHARED>);
    let objects = (0..10_000).map(|_| sim.spawn(Crowd::default())).collect();
    let client = join(&mut sim);
    (sim, client, objects)
}

fn looks_in_a_step(sim: &mut Simulation) -> usize {
    LOOKS.set(0);
    sim.step();
    LOOKS.get()
}

#[test]
fn a_tick_looks_at_a_bounded_number_of_objects_and_reaches_them_all() {
    let (mut sim, client, objects) = crowd::<true>();
    assert!((0..20).all(|_| (1..=1024).contains(&looks_in_a_step(&mut sim))));
    objects.iter().for_each(|&object| sim.server()[object].0.0.store(1, Relaxed));
    sim.steps(SECOND);
    assert!(objects.iter().all(|&object| sim.copy(client, object).0.0.load(Relaxed) == 1));
}

#[test]
fn a_type_that_cannot_have_such_writes_is_not_swept() {
    let (mut sim, ..) = crowd::<false>();
    assert_eq!(looks_in_a_step(&mut sim), 0);
}

#[test]
fn the_final_state_has_writes_that_no_sweep_has_reached() {
    let (mut sim, client, objects) = crowd::<true>();
    for &object in &objects {
        sim.server()[object].0.0.store(1, Relaxed);
        sim.server_mut().despawn(object).unwrap();
    }
    sim.sync();
    let ends = ended::<Crowd<true>>(sim.client_mut(client));
    assert_eq!(ends.iter().filter(|(_, value)| value.0.0.load(Relaxed) == 1).count(), 10_000);
}

#[test]
fn so_has_the_last_state_before_a_disconnect() {
    let (mut sim, client, objects) = crowd::<true>();
    objects.iter().for_each(|&object| sim.server()[object].0.0.store(1, Relaxed));
    sim.server_mut().disconnect(client, "match over").unwrap();
    sim.steps(2 * SECOND);
    let ends = ended::<Crowd<true>>(sim.client_mut(client));
    assert_eq!(ends.iter().filter(|(_, value)| value.0.0.load(Relaxed) == 1).count(), 10_000);
}

#[test]
fn the_last_state_has_it_too_for_an_object_that_has_only_just_become_relevant() {
    let mut sim = simulate!(Score);
    let (client, score) = (sim.connect(delayed()), sim.spawn(Score::default()));
    sim.server_mut().set_interest_key(score, 1).unwrap();
    sim.sync();
    sim.server_mut().force_relevant(client, score, true).unwrap();
    store(&sim.server()[score], 5);
    sim.server_mut().disconnect(client, "match over").unwrap();
    sim.steps(2 * SECOND);
    let ends = ended::<Score>(sim.client_mut(client));
    assert_eq!(Vec::from_iter(ends.iter().map(|(_, score)| score.0.to_wire())), [5]);
}

#[test]
fn a_manual_copy_waits_for_its_request() {
    let (mut sim, client, score) = watch(Score::default());
    sim.server_mut().set_copy_mode(score, CopyMode::Manual).unwrap();
    store(&sim.server()[score], 5);
    sim.sync();
    assert_eq!(sim.copy(client, score).0.to_wire(), 0);
    sim.server_mut().request_copy(score).unwrap();
    sim.sync();
    assert_eq!(sim.copy(client, score).0.to_wire(), 5);
}

#[test]
fn a_writing_clients_atomic_arrives_and_the_servers_corrects_it() {
    let mut sim = simulate!(Score);
    let client = sim.connect(faulty());
    let scores: Vec<_> = (0..1500).map(|_| sim.spawn(Score::default())).collect();
    scores.iter().for_each(|&score| sim.server_mut().set_owner(score, Some(client)).unwrap());
    sim.sync();
    scores.iter().for_each(|&score| store(sim.copy(client, score), 7));
    sim.steps(SECOND);
    sim.sync();
    assert!(scores.iter().all(|&score| sim.server()[score].0.to_wire() == 7));

    store(&sim.server()[scores[0]], 9);
    sim.steps(SECOND);
    sim.sync();
    assert_eq!(sim.copy(client, scores[0]).0.to_wire(), 9);

    store(sim.copy(client, scores[1]), 8);
    sim.client_mut(client).release_authority(scores[1]).unwrap();
    sim.sync();
    assert_eq!(sim.server()[scores[1]].0.to_wire(), 8);
}
