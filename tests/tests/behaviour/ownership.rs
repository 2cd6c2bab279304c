//! Owners, directly and through other objects.

use crate::support::*;

#[derive(Replicated, Default)]
struct Gear(#[rep(cond = "OwnerOnly")] u8);

/// A pawn that the client owns, its weapon, and the weapon's scope.
fn chain() -> (Simulation, ConnectionId, [Handle<Gear>; 3]) {
    let (mut sim, client, pawn) = watch(Gear(1));
    let [weapon, scope] = [(); 2].map(|()| sim.spawn(Gear(1)));
    let server = sim.server_mut();
    server.set_owning_object(scope, weapon).unwrap();
    server.set_owning_object(weapon, pawn).unwrap();
    server.set_owner(pawn, Some(client)).unwrap();
    sim.sync();
    (sim, client, [pawn, weapon, scope])
}

/// Gives every object a new value, and returns what a client then holds.
fn reveal<const N: usize>(
    sim: &mut Simulation,
    value: u8,
    client: ConnectionId,
    objects: [Handle<Gear>; N],
) -> [u8; N] {
    sim.server_mut().iter_mut::<Gear>().for_each(|(_, gear)| gear.0 = value);
    sim.sync();
    objects.map(|object| sim.copy(client, object).0)
}

#[test]
fn a_whole_chain_follows_the_owner_of_its_head() {
    let (mut sim, old, objects) = chain();
    let new = sim.connect(faulty());
    assert_eq!(reveal(&mut sim, 1, new, objects), [0; 3]);
    sim.server_mut().set_owner(objects[0], Some(new)).unwrap();
    assert_eq!(reveal(&mut sim, 1, new, objects), [1; 3]);
    assert_eq!(reveal(&mut sim, 2, old, objects), [1; 3]);
    assert_eq!(sim.server().owner(objects[2]), Some(new));
    assert_eq!(
        [old, new].map(|id| sim.client(id).role(objects[2])),
        [Some(Role::Remote), Some(Role::Owner)]
    );
}

#[test]
fn setting_an_owner_takes_an_object_and_its_dependants_out_of_a_chain() {
    let (mut sim, client, objects) = chain();
    sim.server_mut().set_owner(objects[1], None).unwrap();
    assert_eq!(reveal(&mut sim, 2, client, objects), [2, 1, 1]);
    assert_eq!(sim.server().owning_object(objects[1]), None);
}

#[test]
fn objects_outlive_their_owning_object_without_an_owner() {
    let (mut sim, client, [pawn, weapon, scope]) = chain();
    sim.server_mut().despawn(weapon).unwrap();
    assert_eq!(reveal(&mut sim, 2, client, [pawn, scope]), [2, 1]);
    assert_eq!((sim.server().owner(scope), sim.server().owning_object(scope)), (None, None));
}

#[test]
fn an_owner_gets_the_final_owner_only_state_of_a_despawned_object() {
    let (mut sim, client, [_, weapon, _]) = chain();
    sim.edit(weapon).0 = 2;
    sim.server_mut().despawn(weapon).unwrap();
    sim.sync();
    assert_eq!(ended::<Gear>(sim.client_mut(client))[0].1.0, 2);
}

#[test]
fn a_cycle_of_owners_is_refused_and_changes_nothing() {
    let (mut sim, client, objects) = chain();
    for owner in objects {
        let outcome = sim.server_mut().set_owning_object(objects[0], owner);
        assert_eq!(outcome, Err(Error::OwnershipCycle(objects[0].id())));
    }
    assert_eq!(reveal(&mut sim, 2, client, objects), [2; 3]);
}

#[test]
fn objects_survive_their_owners_leaving_with_an_event_each() {
    let (mut sim, client, objects) = chain();
    sim.spawn(Gear(1));
    sim.client_mut(client).disconnect();
    sim.sync();
    let orphan = |event| match event {
        ServerEvent::OwnerLeft { object, connection, .. } => Some((object.id(), connection)),
        _ => None,
    };
    let mut orphans: Vec<_> = sim.server_mut().drain_events().filter_map(orphan).collect();
    orphans.sort();
    assert_eq!(orphans, objects.map(|object| (object.id(), client)));
    assert_eq!(objects.map(|object| sim.server().owner(object)), [None; 3]);

    let next = join(&mut sim);
    assert_eq!(reveal(&mut sim, 2, next, objects), [0; 3]);
}

#[test]
fn only_the_owner_of_a_marked_object_is_autonomous() {
    let (mut sim, owner, [pawn, weapon, _]) = chain();
    sim.server_mut().set_autonomous(pawn, true).unwrap();
    let other = join(&mut sim);
    let autonomous = |id| [pawn, weapon].map(|object| sim.client(id).is_autonomous(object));
    assert_eq!([owner, other].map(autonomous), [[true, false], [false, false]]);
}

#[test]
fn a_former_owner_gets_nothing_written_after_a_handover_during_a_pause() {
    let (mut sim, old, objects) = chain();
    sim.server_mut().pause(objects[0]).unwrap();
    sim.server_mut().set_owner(objects[0], None).unwrap();
    assert_eq!(reveal(&mut sim, 2, old, objects), [1; 3]);
    sim.server_mut().resume(objects[0]).unwrap();
    assert_eq!(reveal(&mut sim, 2, old, objects), [1; 3]);
}
