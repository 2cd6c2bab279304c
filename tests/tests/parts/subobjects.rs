//! What a subobject is, who gets it, and how it ends.

use DespawnReason::{Destroyed, Disconnected, Irrelevant};

use crate::support::*;

/// A root, its child and its grandchild, which have values 1 to 3.
fn line(sim: &mut Simulation) -> [Handle<Unit>; 3] {
    let root = sim.spawn(Unit::of(1));
    let child = sim.add(root, Unit::of(2));
    [root, child, sim.add(child, Unit::of(3))]
}

/// The same, once the clients have it and have drained their events.
fn settled_line(sim: &mut Simulation, clients: [ConnectionId; 2]) -> [ObjectId; 3] {
    let line = line(sim).map(Handle::id);
    sim.sync();
    for client in clients {
        assert_eq!(sim.told(client), line.map(Told::Spawned));
    }
    line
}

#[test]
fn a_subobject_has_its_own_handle_properties_and_subobjects() {
    let (mut sim, [alice, _]) = game(1);
    let [root, child, grandchild] = line(&mut sim);
    sim.sync();
    sim.edit(grandchild).value = 9;
    sim.sync();
    assert_eq!([root, child, grandchild].map(|unit| sim.copy(alice, unit).value), [1, 2, 9]);
    let (server, client) = (sim.server(), sim.client(alice));
    let ties = (Some(child.id()), Some(root.id()), None);
    assert_eq!(
        (server.parent_of(grandchild), server.root_of(grandchild), server.parent_of(root)),
        ties
    );
    assert_eq!(
        (client.parent_of(grandchild), client.root_of(grandchild), client.parent_of(root)),
        ties
    );
    assert!(server.subobjects(root).eq([child.id()]) && client.subobjects(root).eq([child.id()]));
}

#[test]
fn a_subobject_has_its_own_handlers() {
    #[derive(Replicated, Default)]
    struct Gauge {
        #[rep(notify)]
        level: u8,
        #[rep(skip)]
        earlier: Vec<u8>,
    }
    impl Gauge {
        fn on_rep_level(&mut self, old: u8) {
            self.earlier.push(old);
        }
    }
    let (mut sim, [alice, _]) =
        game_with(builder().register::<Gauge>(), ServerConfig::default(), 1);
    let root = sim.spawn(Gauge::default());
    let part = sim.add(root, Gauge { level: 4, ..Gauge::default() });
    sim.sync();
    sim.edit(part).level = 5;
    sim.sync();
    assert_eq!(sim.copy(alice, part).earlier, [0, 4]);
    assert_eq!(sim.copy(alice, root).earlier, []);
}

#[test]
fn receive_hooks_are_switched_for_each_subobject() {
    let (mut sim, clients @ [alice, _]) = game(1);
    let line @ [root, child, grandchild] = settled_line(&mut sim, clients);
    let hooks = |sim: &mut Simulation| {
        sim.client_mut(alice).set_context(Log::new());
        line.iter().for_each(|&id| sim.edit::<Unit>(id.into()).value += 1);
        sim.sync();
        let log = sim.client(alice).context::<Log>().unwrap();
        line.map(|id| Vec::from_iter(log.iter().filter(|run| run.1 == id).map(|run| run.0)))
    };
    let (both, pre, post) = (vec![Hook::Pre, Hook::Post], vec![Hook::Pre], vec![Hook::Post]);
    sim.client_mut(alice).set_receive_hook(child, ReceiveHook::Pre, false).unwrap();
    sim.client_mut(alice).set_receive_hook(root, ReceiveHook::Post, false).unwrap();
    assert_eq!(hooks(&mut sim), [pre.clone(), post, both.clone()]);
    sim.client_mut(alice).set_receive_hook(child, ReceiveHook::Pre, true).unwrap();
    sim.client_mut(alice).set_receive_hook(grandchild, ReceiveHook::Post, false).unwrap();
    assert_eq!(hooks(&mut sim), [pre.clone(), both, pre]);
}

#[test]
fn a_component_is_found_by_its_type() {
    let (mut sim, [alice, _]) = game(1);
    let root = sim.spawn(Unit::of(1));
    let bag = sim.server_mut().add_component(root, Bag::of(2)).unwrap();
    let again = sim.server_mut().add_component(root, Bag::of(3));
    assert_eq!(again, Err(Error::DuplicateComponent("Bag")));
    sim.sync();
    assert_eq!(sim.server().component::<Bag>(root), Some(bag));
    assert_eq!(sim.client(alice).component::<Bag>(root), Some(bag));
    assert_eq!(sim.client(alice).component::<Unit>(root), None);
}

#[test]
fn relevancy_comes_from_the_root() {
    let (mut sim, clients @ [alice, bob]) = game(1);
    let line = settled_line(&mut sim, clients);
    sim.look_from(bob, FAR);
    assert_eq!((sim.gets(alice, line), sim.gets(bob, line)), ([true; 3], [false; 3]));
    assert_eq!(sim.told(bob), [2, 1, 0].map(|at| Told::Despawned(line[at], Irrelevant)));
    sim.assert_silent(bob, |sim| sim.edit::<Unit>(line[2].into()).value += 1);
    sim.edit::<Unit>(line[0].into()).at[0] = FAR;
    assert_eq!((sim.gets(alice, line), sim.gets(bob, line)), ([false; 3], [true; 3]));
}

#[test]
fn subobjects_follow_a_root_that_starts_and_stops_being_relevant_to_all() {
    let (mut sim, [alice, bob]) = game(1);
    sim.look_from(bob, FAR);
    let line = line(&mut sim);
    sim.server_mut().set_always_relevant(line[0], true).unwrap();
    sim.sync();
    // No viewer of this connection is ever near, so only the root's setting brings it the family.
    let late = sim.join(faulty());
    sim.look_from(late, FAR);
    for on in [true, false, true, false] {
        sim.server_mut().set_always_relevant(line[0], on).unwrap();
        let added = sim.add(line[2], Unit::of(4));
        let family = [line[0], line[1], line[2], added].map(Handle::id);
        let got = [alice, bob, late].map(|client| sim.gets(client, family));
        assert_eq!(got, [[true; 4], [on; 4], [on; 4]]);
    }
}

#[test]
fn a_first_subobject_reaches_those_who_have_its_root_already() {
    let (mut sim, [alice, bob]) = game(1);
    sim.look_from(bob, FAR);
    let root = sim.spawn(Unit::of(1));
    sim.sync();
    let family = [root.id(), sim.add(root, Unit::of(2)).id()];
    assert_eq!((sim.gets(alice, family), sim.gets(bob, family)), ([true; 2], [false; 2]));
    sim.look_from(alice, FAR);
    sim.look_from(bob, 0.0);
    assert_eq!((sim.gets(alice, family), sim.gets(bob, family)), ([false; 2], [true; 2]));
}

#[test]
fn a_root_cannot_follow_or_belong_to_its_own_subobject() {
    let (mut sim, _) = game(1);
    let [root, _, part] = line(&mut sim);
    let server = sim.server_mut();
    assert_eq!(server.attach(root, part), Err(Error::RelevancyCycle(root.id())));
    assert_eq!(server.set_owning_object(root, part), Err(Error::OwnershipCycle(root.id())));
}

#[test]
fn the_position_and_keys_of_a_subobjects_type_do_not_count() {
    for strategy in [Strategy::Graph, Strategy::Scan] {
        let config = ServerConfig::default().strategy(strategy).hold_dormant_writes(true);
        let (mut sim, [alice, bob]) = game_with(builder(), config, 1);
        sim.look_from(bob, FAR);
        let root = sim.spawn(Unit::of(1));
        let wilful = sim.add(root, Wilful { at: [FAR, 0.0, 0.0], ..Wilful::default() });
        let lost = sim.add(root, Statue { at: [f32::NAN; 3], ..Statue::default() });
        let family = [root.id(), wilful.id(), lost.id()];
        assert_eq!((sim.gets(alice, family), sim.gets(bob, family)), ([true; 3], [false; 3]));
        sim.edit(wilful).value = 7;
        sim.steps(60);
        assert_eq!(sim.copy(alice, wilful).value, 7);
        sim.look_from(alice, FAR);
        assert_eq!(sim.gets(alice, family), [false; 3]);
        assert_eq!(sim.warnings(), []);
    }
}

#[test]
fn the_owner_comes_from_the_root() {
    let (mut sim, [alice, bob]) = game(1);
    let [root, _, part] = line(&mut sim);
    for (owner, other, secret) in [(alice, bob, 5), (bob, alice, 6)] {
        sim.server_mut().set_owner(root, Some(owner)).unwrap();
        sim.edit(part).secret = secret;
        sim.sync();
        assert_eq!(sim.server().owner(part), Some(owner));
        assert_eq!(
            (sim.copy(owner, part).secret, sim.client(owner).role(part)),
            (secret, Some(Role::Owner))
        );
        assert_ne!(sim.copy(other, part).secret, secret);
        assert_eq!(sim.client(other).role(part), Some(Role::Remote));
    }
}

#[test]
fn what_comes_from_the_root_cannot_be_set_on_a_subobject() {
    let (mut sim, [alice, _]) = game(1);
    let [root, part, _] = line(&mut sim);
    let (server, refused) = (sim.server_mut(), Err(Error::IsSubobject(part.id())));
    assert_eq!(server.set_owner(part, Some(alice)), refused);
    assert_eq!(server.set_priority(part, 2.0), refused);
    assert_eq!(server.set_dormancy(part, Dormancy::DormantAll), refused);
    assert_eq!(server.set_always_relevant(part, true), refused);
    assert_eq!(server.set_update_hz(part, Some(1.0)), refused);
    assert_eq!(server.pause(part), refused);
    assert_eq!(server.detach(part), refused);
    assert_eq!(server.unregister_subobject(root), Err(Error::NotSubobject(root.id())));
    server.despawn(root).unwrap();
    assert_eq!(server.add_subobject(part, Unit::of(0)), Err(Error::NoSuchObject(part.id())));
}

#[test]
fn depth_and_number_are_bounded() {
    let (mut sim, [alice, _]) = game(1);
    let root = sim.spawn(Unit::of(0));
    let deepest = (0..32).fold(root, |parent, _| sim.add(parent, Unit::of(0)));
    let full = Err(Error::TooManySubobjects(root.id()));
    assert_eq!(sim.server_mut().add_subobject(deepest, Unit::of(0)), full);
    (32..4096).for_each(|_| _ = sim.add(root, Unit::of(0)));
    assert_eq!(sim.server_mut().add_subobject(root, Unit::of(0)), full);
    sim.sync();
    assert_eq!(sim.client(alice).iter::<Unit>().count(), 4097);
}

#[test]
fn switching_off_or_unregistering_removes_the_copies_and_keeps_the_value() {
    type Switch = fn(&mut Server, ObjectId, bool) -> Result<(), Error>;
    let registration: Switch = |server, id, on| match on {
        true => server.register_subobject(id, Condition::None),
        false => server.unregister_subobject(id),
    };
    for switch in [Server::set_subobject_enabled, registration] {
        let (mut sim, clients @ [alice, _]) = game(1);
        let line @ [_, child, grandchild] = settled_line(&mut sim, clients);
        switch(sim.server_mut(), child, false).unwrap();
        assert_eq!(sim.gets(alice, line), [true, false, false]);
        assert_eq!(sim.told(alice), [grandchild, child].map(|id| Told::Despawned(id, Irrelevant)));
        sim.assert_silent(alice, |sim| sim.edit::<Unit>(grandchild.into()).value += 1);
        switch(sim.server_mut(), child, true).unwrap();
        sim.sync();
        assert_eq!(sim.told(alice), [child, grandchild].map(Told::Spawned));
        assert_eq!(sim.copy::<Unit>(alice, grandchild.into()).value, 93);
    }
}

#[test]
fn nested_conditions_must_all_hold() {
    let (mut sim, clients @ [alice, bob]) = game(1);
    let line @ [root, child, grandchild] = settled_line(&mut sim, clients);
    let server = sim.server_mut();
    server.set_owner(root, Some(alice)).unwrap();
    server.register_subobject(child, Condition::OwnerOnly).unwrap();
    server.register_subobject(grandchild, Condition::NetGroup).unwrap();
    [7, 8].into_iter().for_each(|group| server.add_to_net_group(grandchild, group).unwrap());
    server.join_group(bob, 7).unwrap();
    assert_eq!(
        (sim.gets(alice, line), sim.gets(bob, line)),
        ([true, true, false], [true, false, false])
    );
    sim.server_mut().join_group(alice, 8).unwrap();
    assert_eq!(sim.gets(alice, line), [true; 3]);
    sim.server_mut().set_owner(root, Some(bob)).unwrap();
    assert_eq!((sim.gets(alice, line), sim.gets(bob, line)), ([true, false, false], [true; 3]));
    sim.server_mut().remove_from_net_group(grandchild, 7).unwrap();
    assert_eq!(sim.gets(bob, line), [true, true, false]);
}

#[test]
fn conditions_on_role_physics_and_replay_are_followed() {
    let (mut sim, clients @ [alice, _]) = game(1);
    let [root, child, _] = settled_line(&mut sim, clients);
    sim.server_mut().set_owner(root, Some(alice)).unwrap();
    let mut gets_after = |change: &dyn Fn(&mut Server) -> Result<(), Error>| {
        change(sim.server_mut()).unwrap();
        sim.gets(alice, [child])[0]
    };
    assert!(gets_after(
        &|server| server.register_subobject(child, Condition::SimulatedOrPhysicsNoReplay)
    ));
    assert!(!gets_after(&|server| server.set_autonomous(root, true)));
    assert!(gets_after(&|server| server.set_replicates_physics(root, true)));
    assert!(!gets_after(&|server| server.set_replay(alice, true)));
}

#[test]
fn a_subobject_arrives_with_or_after_its_parent() {
    for seed in 0..20 {
        let (mut sim, [alice, _]) = game(seed);
        let mut line = vec![sim.spawn(Unit::of(0)).id()];
        for value in 1..8 {
            sim.step();
            line.push(sim.add(*line.last().unwrap(), Unit::of(value)).id());
        }
        sim.sync();
        assert_eq!(sim.told(alice), Vec::from_iter(line.into_iter().map(Told::Spawned)));
    }
}

#[test]
fn despawning_a_parent_gives_each_child_one_event_children_first() {
    for seed in 0..20 {
        let (mut sim, clients @ [alice, _]) = game(seed);
        let line @ [root, child, grandchild] = settled_line(&mut sim, clients);
        sim.server_mut().drain_events().for_each(drop);
        sim.server_mut().despawn::<Unit>(root.into()).unwrap();
        assert!(line.iter().all(|&id| !sim.server().contains(id)));
        sim.sync();
        assert_eq!(
            sim.told(alice),
            [grandchild, child, root].map(|id| Told::Despawned(id, Destroyed))
        );
        let ended = |event| match event {
            ServerEvent::Despawned { object, .. } => Some(object.id()),
            _ => None,
        };
        assert!(sim.server_mut().drain_events().filter_map(ended).eq([grandchild, child, root]));
    }
}

#[test]
fn a_subobject_ends_with_its_final_state() {
    let (mut sim, clients @ [alice, _]) = game(1);
    let [root, _, grandchild] = settled_line(&mut sim, clients);
    sim.edit::<Unit>(grandchild.into()).value = 77;
    sim.server_mut().despawn::<Unit>(root.into()).unwrap();
    sim.sync();
    let value = |event| match event {
        ClientEvent::Despawned { value, .. } => Some(value.get::<Unit>()?.value),
        _ => None,
    };
    assert!(sim.client_mut(alice).drain_events().filter_map(value).eq([77, 2, 1]));
}

#[test]
fn a_disconnection_ends_children_first() {
    let (mut sim, clients @ [alice, _]) = game(1);
    let line = settled_line(&mut sim, clients);
    sim.client_mut(alice).disconnect();
    assert_eq!(sim.told(alice), [2, 1, 0].map(|at| Told::Despawned(line[at], Disconnected)));
}

#[test]
fn a_component_removed_and_added_in_one_tick_is_a_removal_then_an_addition() {
    for seed in 0..20 {
        let (mut sim, [alice, _]) = game(seed);
        let root = sim.spawn(Unit::of(1));
        let old = sim.server_mut().add_component(root, Bag::of(2)).unwrap();
        sim.sync();
        sim.told(alice);
        let value = sim.server_mut().despawn(old).unwrap();
        let new = sim.server_mut().add_component(root, value).unwrap();
        sim.sync();
        assert_eq!(
            sim.told(alice),
            [Told::Despawned(old.id(), Destroyed), Told::Spawned(new.id())]
        );

        sim.server_mut().unregister_subobject(new).unwrap();
        sim.server_mut().register_subobject(new, Condition::None).unwrap();
        sim.sync();
        assert_eq!(
            sim.told(alice),
            [Told::Despawned(new.id(), Irrelevant), Told::Spawned(new.id())]
        );
    }
}

#[test]
fn a_subobject_of_an_owner_only_type_goes_only_to_its_roots_owner() {
    let (mut sim, [alice, bob]) = game(1);
    let root = sim.spawn(Unit::of(1));
    let wallet = sim.server_mut().add_subobject(root, Private::of(2)).unwrap();
    for (owner, other) in [(alice, bob), (bob, alice)] {
        sim.server_mut().set_owner(root, Some(owner)).unwrap();
        sim.sync();
        assert_eq!(sim.copy(owner, wallet).value, 2);
        assert!(sim.client(other).contains(root) && !sim.client(other).contains(wallet));
    }
}

#[test]
fn custom_and_dynamic_conditions_hold_until_they_are_set() {
    let (mut sim, clients @ [alice, bob]) = game(1);
    let line @ [root, child, grandchild] = settled_line(&mut sim, clients);
    let server = sim.server_mut();
    server.set_owner(root, Some(alice)).unwrap();
    server.register_subobject(child, Condition::Dynamic).unwrap();
    server.register_subobject(grandchild, Condition::Custom).unwrap();
    assert_eq!((sim.gets(alice, line), sim.gets(bob, line)), ([true; 3], [true; 3]));
    sim.server_mut().register_subobject(child, Condition::OwnerOnly).unwrap();
    assert_eq!((sim.gets(alice, line), sim.gets(bob, line)), ([true; 3], [true, false, false]));
    sim.server_mut().set_subobject_enabled(grandchild, false).unwrap();
    assert_eq!(sim.gets(alice, line), [true, true, false]);
}

#[test]
fn removing_a_subobject_ends_those_under_it_first_and_leaves_its_parent() {
    for seed in 0..10 {
        let (mut sim, clients @ [alice, _]) = game(seed);
        let line @ [_, child, grandchild] = settled_line(&mut sim, clients);
        sim.server_mut().despawn::<Unit>(child.into()).unwrap();
        assert_eq!(sim.gets(alice, line), [true, false, false]);
        assert_eq!(sim.told(alice), [grandchild, child].map(|id| Told::Despawned(id, Destroyed)));
    }
}
