//! The five rules, in order.

use crate::support::*;

#[test]
fn an_always_relevant_object_is_relevant_however_far_hidden_or_attached() {
    let (mut sim, client) = world();
    let (beacon, parent) = (sim.spawn(Beacon::at(FAR)), sim.spawn(pawn(FAR)));
    sim.server_mut().set_hidden(beacon, true).unwrap();
    sim.server_mut().set_colliding(beacon, false).unwrap();
    sim.server_mut().set_owner_only(beacon, true).unwrap();
    sim.server_mut().attach(beacon, parent).unwrap();
    assert!(sim.gets(client, beacon));
    sim.server_mut().set_always_relevant(beacon, false).unwrap();
    sim.server_mut().set_always_relevant(parent, true).unwrap();
    assert!(sim.gets(client, parent));
    sim.server_mut().set_always_relevant(parent, false).unwrap();
    assert!(!sim.gets(client, beacon));
}

#[test]
fn an_owner_gets_its_objects_at_any_distance_and_through_a_chain() {
    let (mut sim, alice) = world();
    let bob = sim.join(faulty(), 0.0);
    let chain = [(); 3].map(|()| sim.spawn(pawn(FAR)));
    sim.server_mut().set_owning_object(chain[2], chain[1]).unwrap();
    sim.server_mut().set_owning_object(chain[1], chain[0]).unwrap();
    for (owner, other) in [(alice, bob), (bob, alice)] {
        sim.server_mut().set_owner(chain[0], Some(owner)).unwrap();
        assert_eq!(chain.map(|link| sim.gets(owner, link)), [true; 3]);
        assert_eq!(chain.map(|link| sim.gets(other, link)), [false; 3]);
    }
    sim.server_mut().despawn(chain[1]).unwrap();
    assert!(!sim.gets(bob, chain[2]));
}

#[test]
fn a_view_target_is_relevant_until_it_is_replaced_or_cleared() {
    let (mut sim, client) = world();
    let targets = [(); 2].map(|()| sim.spawn(Wallet::at(FAR)));
    sim.server_mut().set_view_target(client, targets[0]).unwrap();
    assert_eq!(targets.map(|target| sim.gets(client, target)), [true, false]);
    sim.server_mut().set_view_target(client, targets[1]).unwrap();
    assert_eq!(targets.map(|target| sim.gets(client, target)), [false, true]);
    sim.server_mut().clear_view_target(client).unwrap();
    assert!(!sim.gets(client, targets[1]));
}

#[test]
fn an_object_that_uses_its_owners_relevancy_has_that_answer() {
    let (mut sim, client) = world();
    let owner = sim.spawn(pawn(0.0));
    let rifles = [0.0, FAR].map(|x| sim.spawn(Rifle::at(x)));
    assert_eq!(rifles.map(|rifle| sim.gets(client, rifle)), [true, false]);
    rifles.iter().for_each(|&rifle| sim.server_mut().set_owning_object(rifle, owner).unwrap());
    assert_eq!(rifles.map(|rifle| sim.gets(client, rifle)), [true, true]);
    sim.edit(owner).at = at(FAR);
    assert_eq!(rifles.map(|rifle| sim.gets(client, rifle)), [false, false]);
    sim.server_mut().set_use_owner_relevancy(rifles[0], false).unwrap();
    assert!(sim.gets(client, rifles[0]));
}

#[test]
fn an_attached_object_has_its_parents_answer_even_if_owner_only() {
    let (mut sim, client) = world();
    let (root, child) = (sim.spawn(pawn(0.0)), sim.spawn(Wallet::at(FAR)));
    let grandchild = sim.spawn(Score(1));
    sim.server_mut().attach(grandchild, child).unwrap();
    sim.server_mut().attach(child, root).unwrap();
    assert!(sim.gets(client, child) && sim.gets(client, grandchild));
    sim.look_from(client, FAR);
    assert!(!sim.gets(client, child) && !sim.gets(client, grandchild));
    sim.server_mut().detach(grandchild).unwrap();
    assert!(sim.gets(client, grandchild));
}

#[test]
fn a_child_stands_on_its_own_once_its_parent_is_despawned() {
    let (mut sim, client) = world();
    let (parent, child) = (sim.spawn(pawn(FAR)), sim.spawn(pawn(0.0)));
    sim.server_mut().attach(child, parent).unwrap();
    assert!(!sim.gets(client, child));
    sim.server_mut().despawn(parent).unwrap();
    assert!(sim.gets(client, child));
}

#[test]
fn an_owner_only_object_reaches_its_owner_alone() {
    let (mut sim, alice) = world();
    let (bob, wallet) = (sim.join(faulty(), 0.0), sim.spawn(Wallet::at(0.0)));
    assert_eq!([alice, bob].map(|client| sim.gets(client, wallet)), [false, false]);
    sim.server_mut().set_owner(wallet, Some(bob)).unwrap();
    assert_eq!([alice, bob].map(|client| sim.gets(client, wallet)), [false, true]);
    sim.server_mut().set_owner_only(wallet, false).unwrap();
    assert!(sim.gets(alice, wallet));
}

#[test]
fn a_hidden_object_is_irrelevant_only_if_it_does_not_collide() {
    let (mut sim, client) = world();
    for id in [sim.spawn(pawn(0.0)).id(), sim.spawn(Score(0)).id()] {
        for (hidden, colliding) in [(true, true), (true, false), (false, false)] {
            sim.server_mut().set_hidden(id, hidden).unwrap();
            sim.server_mut().set_colliding(id, colliding).unwrap();
            assert_eq!(sim.gets(client, id), colliding || !hidden);
        }
    }
}

#[test]
fn a_connection_without_a_viewer_gets_only_objects_without_a_position() {
    let (mut sim, client) = world();
    let ids = [sim.spawn(pawn(0.0)).id(), sim.spawn(Score(0)).id()];
    let blind = sim.connect(faulty());
    assert_eq!(ids.map(|id| sim.gets(blind, id)), [false, true]);
    assert_eq!(ids.map(|id| sim.gets(client, id)), [true, true]);
    sim.server_mut().set_viewers(client, &[]).unwrap();
    assert_eq!(ids.map(|id| sim.gets(client, id)), [false, true]);
}

#[test]
fn an_object_is_relevant_if_nearer_than_its_cull_distance() {
    let (mut sim, client) = world();
    let pawns = [149.9, 150.0].map(|x| sim.spawn(pawn(x)));
    let coins = [-9.9, -10.0].map(|x| sim.spawn(Coin::at(x)));
    assert_eq!(pawns.map(|pawn| sim.gets(client, pawn)), [true, false]);
    assert_eq!(coins.map(|coin| sim.gets(client, coin)), [true, false]);
    sim.server_mut().set_cull_distance(pawns[0], 100.0).unwrap();
    sim.server_mut().set_cull_distance(pawns[1], 200.0).unwrap();
    assert_eq!(pawns.map(|pawn| sim.gets(client, pawn)), [false, true]);
}

#[test]
fn any_of_several_viewers_is_enough() {
    let (mut sim, client) = world();
    let pawns = [-FAR, 0.0, FAR].map(|x| sim.spawn(pawn(x)));
    sim.server_mut().set_viewers(client, &[-FAR, FAR].map(|x| Viewpoint::at(at(x)))).unwrap();
    assert_eq!(pawns.map(|pawn| sim.gets(client, pawn)), [true, false, true]);
    sim.look_from(client, FAR);
    assert_eq!(pawns.map(|pawn| sim.gets(client, pawn)), [false, false, true]);
}

#[test]
fn an_object_without_a_position_field_can_be_placed() {
    let (mut sim, client) = world();
    let score = sim.spawn(Score(0));
    for x in [FAR, 0.0, FAR] {
        sim.server_mut().set_position(score, at(x)).unwrap();
        assert_eq!(sim.gets(client, score), x == 0.0);
    }
    sim.server_mut().clear_position(score).unwrap();
    assert!(sim.gets(client, score));
}

#[test]
fn a_forced_object_is_relevant_to_that_connection_whatever_else_holds() {
    let (mut sim, alice) = world();
    let (bob, wallet) = (sim.join(faulty(), 0.0), sim.spawn(Wallet::at(FAR)));
    sim.server_mut().set_interest_key(wallet, 7).unwrap();
    sim.server_mut().set_relevancy_rule::<Wallet>(|_, _, _| false).unwrap();
    sim.server_mut().force_relevant(alice, wallet, true).unwrap();
    assert_eq!([alice, bob].map(|client| sim.gets(client, wallet)), [true, false]);
    sim.server_mut().force_relevant(alice, wallet, false).unwrap();
    assert!(!sim.gets(alice, wallet));
}

#[test]
fn the_first_two_rules_come_before_hiding_and_the_first_before_a_parent() {
    let (mut sim, client) = world();
    let [near, far] = [0.0, FAR].map(|x| sim.spawn(pawn(x)));
    let ghosts @ [owned, target, attached] = [(); 3].map(|()| sim.spawn(pawn(0.0)));
    for ghost in ghosts {
        sim.server_mut().set_hidden(ghost, true).unwrap();
        sim.server_mut().set_colliding(ghost, false).unwrap();
    }
    assert_eq!(ghosts.map(|ghost| sim.gets(client, ghost)), [false; 3]);
    let server = sim.server_mut();
    server.set_owner(owned, Some(client)).unwrap();
    server.set_view_target(client, target).unwrap();
    for (child, parent) in [(owned, far), (target, far), (attached, near)] {
        server.attach(child, parent).unwrap();
    }
    assert_eq!(ghosts.map(|ghost| sim.gets(client, ghost)), [true; 3]);
}
