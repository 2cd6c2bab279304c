//! The order of calls within a family, while its members come and go.

use crate::support::*;

/// Has `play` make calls through its second argument, and checks that each client gets them all in
/// order, each on its own target.
#[track_caller]
fn calls_keep_their_order(
    play: impl Fn(&mut Simulation, &mut dyn FnMut(&mut Simulation, Handle<Unit>)),
) {
    for seed in 0..20 {
        let (mut sim, clients) = game(seed);
        let mut made = Vec::new();
        play(&mut sim, &mut |sim, target| {
            sim.server_mut().call(target, Signal(made.len() as u32)).unwrap();
            made.push(Told::Called(target.id(), made.len() as u32));
        });
        sim.sync();
        for client in clients {
            let mut told = sim.told(client);
            told.retain(|told| matches!(told, Told::Called(..)));
            assert_eq!(told, made, "seed {seed}");
        }
    }
}

#[test]
fn a_call_on_a_new_subobject_runs_before_a_later_one_on_a_subobject_that_ends() {
    calls_keep_their_order(|sim, call| {
        let root = sim.spawn(Unit::default());
        let mut old = sim.add(root, Unit::default());
        for round in 0..10 {
            sim.steps(1 + round * round);
            let new = sim.add(root, Unit::default());
            [new, old, root].into_iter().for_each(|target| call(sim, target));
            sim.server_mut().despawn(std::mem::replace(&mut old, new)).unwrap();
        }
    });
}

#[test]
fn calls_on_a_brief_life_and_its_subobjects_run_in_order() {
    calls_keep_their_order(|sim, call| {
        for round in 0..12 {
            let life = sim.acquire(Unit::default());
            let part = sim.add(life, Unit::default());
            [part, life, part].into_iter().for_each(|target| call(sim, target));
            sim.steps(round % 3);
            sim.release(life);
        }
    });
}

#[test]
fn calls_on_many_brief_lives_at_once_all_run() {
    for seed in 0..10 {
        let (mut sim, clients) = game(seed);
        let lives = [(); 8].map(|()| sim.acquire(Unit::default()));
        for life in lives {
            sim.server_mut().call(life, Signal(0)).unwrap();
            sim.release(life);
        }
        sim.sync();
        for client in clients {
            let told = sim.told(client);
            assert!(lives.iter().all(|life| told.contains(&Told::Called(life.id(), 0))));
        }
    }
}

/// Ends a subobject's copies, and has it get new ones.
fn toggle(sim: &mut Simulation, part: Handle<Unit>) {
    for on in [false, true] {
        sim.server_mut().set_subobject_enabled(part, on).unwrap();
    }
}

#[test]
fn a_call_on_a_returning_subobject_runs_before_a_later_one_on_a_subobject_that_ends() {
    for is_on_newcomer in [false, true] {
        calls_keep_their_order(|sim, call| {
            let root = sim.spawn(Unit::default());
            let [returning, ending] = [(); 2].map(|()| sim.add(root, Unit::default()));
            sim.sync();
            toggle(sim, returning);
            let first = if is_on_newcomer { sim.add(returning, Unit::of(1)) } else { returning };
            [first, ending, root].into_iter().for_each(|target| call(sim, target));
            sim.server_mut().despawn(ending).unwrap();
        });
    }
}

#[test]
fn a_call_that_waits_behind_another_still_runs_before_its_subobject_is_switched_off() {
    calls_keep_their_order(|sim, call| {
        let root = sim.spawn(Unit::default());
        let [returning, leaving] = [(); 2].map(|()| sim.add(root, Unit::default()));
        sim.sync();
        toggle(sim, returning);
        [returning, leaving].into_iter().for_each(|target| call(sim, target));
        sim.step();
        sim.server_mut().unregister_subobject(leaving).unwrap();
    });
}

#[test]
fn calls_on_a_subobject_and_its_child_run_in_order_though_one_returns_and_one_ends() {
    calls_keep_their_order(|sim, call| {
        let root = sim.spawn(Unit::default());
        let parent = sim.add(root, Unit::default());
        let child = sim.add(parent, Unit::default());
        sim.sync();
        [parent, child].into_iter().for_each(|target| call(sim, target));
        sim.server_mut().despawn(child).unwrap();
        toggle(sim, parent);
        call(sim, parent);
    });
}

#[test]
fn calls_that_wait_for_a_returning_subobject_keep_their_order_when_its_parent_returns_too() {
    calls_keep_their_order(|sim, call| {
        let root = sim.spawn(Unit::default());
        let parent = sim.add(root, Unit::default());
        let [returning, other] = [(); 2].map(|()| sim.add(parent, Unit::default()));
        sim.sync();
        toggle(sim, returning);
        [returning, other].into_iter().for_each(|target| call(sim, target));
        sim.steps(3);
        toggle(sim, parent);
    });
}

#[test]
fn a_call_that_can_reach_neither_copy_runs_in_its_turn() {
    let (mut sim, [alice, _]) = game(1);
    let root = sim.spawn(Unit::default());
    let parent = sim.add(root, Unit::default());
    let [returning, ending] = [(); 2].map(|()| sim.add(parent, Unit::default()));
    sim.sync();
    sim.set_links(alice, delayed(), dead());
    toggle(&mut sim, returning);
    sim.steps(10);
    sim.told(alice);
    sim.server_mut().call(returning, Signal(0)).unwrap();
    sim.server_mut().call(ending, Signal(1)).unwrap();
    sim.server_mut().despawn(ending).unwrap();
    toggle(&mut sim, parent);
    sim.steps(10);
    sim.server_mut().unregister_subobject(parent).unwrap();
    sim.server_mut().call(root, Signal(2)).unwrap();
    sim.set_link(alice, delayed());
    sim.sync();
    let mut told = sim.told(alice);
    told.retain(|told| matches!(told, Told::Called(..)));
    let targets = [returning, ending, root].into_iter().zip(0..);
    assert_eq!(told, Vec::from_iter(targets.map(|(target, n)| Told::Called(target.id(), n))));
}
