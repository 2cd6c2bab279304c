//! Properties that refer to objects.

use crate::support::*;

#[derive(Replicated, Default)]
struct Unit {
    #[rep(notify = "count")]
    target: Handle<Unit>,
    #[rep(notify = "count")]
    squad: Vec<Option<ObjectId>>,
    #[rep(skip)]
    calls: u32,
}

impl Unit {
    fn count(&mut self) {
        self.calls += 1;
    }
}

/// A unit whose copy refers to another, and the held packets with the other's spawn.
fn dangling(refer: fn(&mut Unit, Handle<Unit>)) -> (Rig, Handle<Unit>, Handle<Unit>, Packets) {
    let (mut rig, holder) = Rig::with(Unit::default());
    let target = rig.server.spawn(Unit::default()).unwrap();
    let spawn = rig.tick();
    let reference = rig.change(holder, |unit| refer(unit, target));
    rig.deliver(&reference);
    assert_eq!(rig.copy(holder).calls, 1);
    (rig, holder, target, spawn)
}

#[test]
fn the_handler_of_a_reference_fires_when_its_target_arrives_later() {
    let (mut rig, holder, target, _) = dangling(|unit, target| unit.target = target);
    assert_eq!(rig.copy(holder).target, target);
    assert!(rig.client.get(target).is_none());
    seen(&mut rig.client);

    rig.sync();
    assert_eq!(rig.copy(holder).calls, 2);
    assert_eq!(
        seen(&mut rig.client),
        [Seen::Spawned(target.id()), Seen::Changed(holder.id(), vec!["target"])]
    );
}

#[test]
fn references_inside_a_value_fire_its_handler_once_when_they_resolve() {
    let (mut rig, holder, _, spawn) =
        dangling(|unit, target| unit.squad = vec![None, Some(target.id()), Some(target.id())]);
    rig.deliver(&spawn);
    assert_eq!(rig.copy(holder).calls, 2);
}

#[test]
fn the_handler_fires_when_the_target_goes_and_the_reference_keeps_its_id() {
    let (mut rig, holder, target, _) = dangling(|unit, target| unit.target = target);
    rig.sync();
    rig.server.despawn(target).unwrap();
    rig.sync();
    assert_eq!((rig.copy(holder).calls, rig.copy(holder).target), (3, target));

    for _ in 0..3 * SECOND {
        rig.server.spawn(Unit::default()).unwrap();
        rig.sync();
    }
    assert!(rig.client.get(target).is_none());
    assert_eq!(rig.copy(holder).calls, 3);
}

#[test]
fn a_former_target_fires_nothing() {
    let (mut rig, holder, target, spawn) = dangling(|unit, target| unit.target = target);
    let cleared = rig.change(holder, |unit| unit.target = Handle::default());
    rig.deliver(&cleared);
    rig.deliver(&spawn);
    rig.server.despawn(target).unwrap();
    rig.sync();
    assert_eq!(rig.copy(holder).calls, 2);
}

#[test]
fn objects_that_refer_to_each_other_and_arrive_together_fire_once_each() {
    let (mut sim, _, first) = watch(Unit::default());
    let second = sim.spawn(Unit { target: first, ..Unit::default() });
    sim.edit(first).target = second;
    let client = join(&mut sim);
    let copies = [first, second].map(|unit| sim.copy(client, unit));
    assert_eq!(copies.map(|copy| (copy.target, copy.calls)), [(second, 1), (first, 1)]);
}

#[test]
fn a_target_that_outlives_its_holder_notifies_nobody() {
    let (mut rig, holder, target, _) = dangling(|unit, target| unit.target = target);
    rig.server.despawn(holder).unwrap();
    (0..2 * SECOND).for_each(|_| _ = rig.sync());
    let successor = rig.server.spawn(Unit::default()).unwrap();
    rig.sync();
    rig.server.despawn(target).unwrap();
    rig.sync();
    assert_eq!(rig.copy(successor).calls, 0);
}

#[test]
fn the_handler_fires_when_the_target_turns_irrelevant_and_when_it_returns() {
    let (mut sim, client, target) = watch(Unit::default());
    let holder = sim.spawn(Unit { target, ..Unit::default() });
    sim.set_link(client, faulty());
    for (key, calls) in [(0, 1), (1, 2), (0, 3), (1, 4)] {
        sim.server_mut().set_interest_key(target, key).unwrap();
        sim.sync();
        let copy = sim.copy(client, holder);
        assert_eq!((copy.target, copy.calls), (target, calls));
        assert_eq!(sim.client(client).get(copy.target).is_some(), key == 0);
    }
}
