//! Interest keys, the spatial hash and the game's own rule.

use std::sync::{Arc, Mutex};

use crate::support::*;

#[test]
fn an_object_with_a_key_reaches_only_its_subscribers() {
    let (mut sim, alice) = world();
    let (bob, score) = (sim.join(faulty(), 0.0), sim.spawn(Score(0)));
    sim.server_mut().set_interest_key(score, u64::MAX).unwrap();
    sim.server_mut().subscribe(alice, u64::MAX).unwrap();
    sim.server_mut().subscribe(bob, u32::MAX.into()).unwrap();
    assert_eq!([alice, bob].map(|client| sim.gets(client, score)), [true, false]);
    assert_eq!(sim.server().subscriptions(alice).collect::<Vec<_>>(), [u64::MAX]);
    sim.server_mut().unsubscribe(alice, u64::MAX).unwrap();
    assert!(!sim.gets(alice, score));
    sim.server_mut().set_interest_key(score, 0).unwrap();
    assert_eq!([alice, bob].map(|client| sim.gets(client, score)), [true, true]);
}

#[test]
fn keys_and_rules_never_widen() {
    let (mut sim, client) = world();
    let far = sim.spawn(pawn(FAR));
    sim.server_mut().set_interest_key(far, 1).unwrap();
    sim.server_mut().subscribe(client, 1).unwrap();
    sim.server_mut().set_relevancy_rule::<Pawn>(|_, _, _| true).unwrap();
    assert!(!sim.gets(client, far));
}

#[test]
fn keys_and_rules_narrow_even_the_first_rule() {
    let (mut sim, client) = world();
    let (beacon, wallet) = (sim.spawn(Beacon::at(0.0)), sim.spawn(Wallet::at(0.0)));
    sim.server_mut().set_owner(wallet, Some(client)).unwrap();
    assert!(sim.gets(client, beacon) && sim.gets(client, wallet));
    sim.server_mut().set_interest_key(wallet, 1).unwrap();
    sim.server_mut().set_relevancy_rule::<Beacon>(|_, _, _| false).unwrap();
    assert!(!sim.gets(client, beacon) && !sim.gets(client, wallet));
    sim.server_mut().clear_relevancy_rule::<Beacon>().unwrap();
    assert!(sim.gets(client, beacon));
}

#[test]
fn keys_and_rules_act_at_once_on_lingering_and_sleeping_objects() {
    for (viewer, by_key) in [(0.0, true), (0.0, false), (FAR, true), (FAR, false)] {
        for linger in [Duration::ZERO, Duration::from_secs(60)] {
            let (mut sim, client) = world_with(ServerConfig::default().linger(linger), delayed());
            let door = sim.spawn(Door::at(0.0));
            sim.server_mut().set_context(true);
            let is_lit = |_, _: &Door, viewer: &Viewer<'_>| *viewer.scene().context().unwrap();
            sim.server_mut().set_relevancy_rule(is_lit).unwrap();
            sim.sync();
            sim.look_from(client, viewer);
            sim.steps(SECOND);
            assert!(sim.client(client).contains(door));
            match by_key {
                true => sim.server_mut().set_interest_key(door, 1).unwrap(),
                false => sim.server_mut().set_context(false),
            }
            sim.steps(3);
            assert!(!sim.client(client).contains(door), "{viewer} {by_key} {linger:?}");
        }
    }
}

#[test]
fn a_rule_is_asked_in_each_tick_about_its_own_type_with_the_viewer() {
    let (mut sim, client) = world();
    let (near, target) = (sim.spawn(Pawn { health: 4, ..pawn(1.0) }), sim.spawn(Coin::at(0.0)));
    sim.spawn(pawn(FAR));
    sim.look_from(client, 2.0);
    sim.server_mut().set_view_target(client, target).unwrap();
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&asked);
    let rule = move |object, pawn: &Pawn, viewer: &Viewer<'_>| {
        let viewer = (viewer.connection(), viewer.position(), viewer.view_target());
        log.lock().unwrap().push((object, pawn.health, viewer));
        true
    };
    sim.server_mut().set_relevancy_rule(rule).unwrap();
    sim.steps(10);
    let viewer = (client, Some([2.0, 0.0, 0.0]), Some(target.id()));
    assert_eq!(*asked.lock().unwrap(), [(near, 4, viewer); 10]);
}

#[test]
fn a_stealth_rule_hides_an_object_and_what_is_attached_to_it() {
    let (mut sim, client) = world();
    let (rogue, dagger) = (sim.spawn(pawn(0.0)), sim.spawn(Score(0)));
    sim.server_mut().attach(dagger, rogue).unwrap();
    sim.server_mut().set_relevancy_rule::<Pawn>(|_, pawn, _| !pawn.stealthy).unwrap();
    for stealthy in [false, true, false] {
        sim.edit(rogue).stealthy = stealthy;
        assert_eq!([sim.gets(client, rogue), sim.gets(client, dagger)], [!stealthy; 2]);
    }
}

#[test]
fn the_spatial_hash_keys_objects_by_cell_and_subscribes_viewers_to_nearby_cells() {
    let (mut sim, client) = world();
    let hash = SpatialHash::new(10.0, 1).unwrap();
    sim.server_mut().set_spatial_hash(hash);
    let pawns = [-10.1, -10.0, 19.9, 20.0].map(|x| sim.spawn(pawn(x)));
    pawns.iter().for_each(|&pawn| sim.server_mut().set_spatial_key(pawn, true).unwrap());
    assert_eq!(pawns.map(|pawn| sim.gets(client, pawn)), [false, true, true, false]);
    assert_eq!(sim.server().interest_key(pawns[2]), Some(hash.key(at(10.0))));
    sim.look_from(client, 10.0);
    sim.edit(pawns[0]).at = at(0.0);
    assert_eq!(pawns.map(|pawn| sim.gets(client, pawn)), [true, false, true, true]);
    sim.server_mut().set_spatial_key(pawns[1], false).unwrap();
    assert!(sim.gets(client, pawns[1]));
}

#[test]
fn an_object_without_a_position_takes_its_owners_cell() {
    let (mut sim, alice) = world();
    let bob = sim.join(faulty(), 50.0);
    sim.server_mut().set_spatial_hash(SpatialHash::new(10.0, 1).unwrap());
    let (owner, score) = (sim.spawn(pawn(0.0)), sim.spawn(Score(0)));
    sim.server_mut().set_spatial_key(score, true).unwrap();
    let holders = |sim: &mut Simulation| [alice, bob].map(|client| sim.gets(client, score));
    assert_eq!(holders(&mut sim), [false, false]);
    sim.server_mut().set_owning_object(score, owner).unwrap();
    assert_eq!(holders(&mut sim), [true, false]);
    sim.edit(owner).at = at(50.0);
    assert_eq!(holders(&mut sim), [false, true]);
    sim.server_mut().set_owner(score, Some(alice)).unwrap();
    assert_eq!(holders(&mut sim), [true, false]);
    sim.look_from(alice, 45.0);
    assert_eq!(holders(&mut sim), [true, true]);
}
