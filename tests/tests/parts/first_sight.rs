//! Subobjects that are registered with a condition about first sight.

use crate::support::*;

/// A root, a part with the condition, and a bag under that part.
fn family(sim: &mut Simulation, condition: Condition) -> (Handle<Unit>, Handle<Unit>, Handle<Bag>) {
    let root = sim.spawn(Unit::of(1));
    let part = sim.add(root, Unit::of(1));
    sim.server_mut().register_subobject(part, condition).unwrap();
    (root, part, sim.add(part, Bag::of(1)))
}

#[test]
fn an_initial_only_subobject_and_those_under_it_keep_the_values_of_their_first_sight() {
    for seed in 0..8 {
        let (mut sim, [alice, _]) = game(seed);
        let (root, part, bag) = family(&mut sim, Condition::InitialOnly);
        sim.server_mut().set_owner(root, Some(alice)).unwrap();
        sim.sync();
        sim.assert_silent(alice, |sim| {
            sim.edit(part).value += 1;
            sim.edit(bag).items.push(0);
        });
        let why = sim.server().explain_property(alice, bag, "value").unwrap();
        assert!(why.condition == Condition::InitialOnly && !why.is_sent());

        // Each of these has the copies sent something.
        sim.edit(root).value = 2;
        sim.server_mut().call(part, Signal(7)).unwrap();
        sim.server_mut().set_autonomous(root, true).unwrap();
        let late = sim.join(faulty());
        sim.sync();
        let values = |client| (sim.copy(client, part).value, sim.copy(client, bag).items.len());
        assert_eq!((values(alice), values(late)), ((1, 0), (91, 90)));
        assert_eq!(sim.copy(alice, root).value, 2);
        assert!(sim.told(alice).contains(&Told::Called(part.id(), 7)));

        sim.edit(part).value = 500;
        sim.server_mut().despawn(root).unwrap();
        sim.sync();
        let last = |event| match event {
            ClientEvent::Despawned { value, .. } => Some(value.get::<Unit>()?.value),
            _ => None,
        };
        assert!(sim.client_mut(alice).drain_events().filter_map(last).eq([1, 2]));
    }
}

#[test]
fn an_initial_or_owner_subobject_follows_its_owner_and_catches_up_when_the_condition_goes() {
    for seed in 0..12 {
        let (mut sim, clients @ [alice, bob]) = game(seed);
        let (root, part, bag) = family(&mut sim, Condition::InitialOrOwner);
        sim.sync();
        let values = |sim: &Simulation| {
            clients.map(|id| (sim.copy(id, part).value, sim.copy(id, bag).state().items))
        };
        (sim.edit(part).value, _) = (2, sim.edit(bag).items.push(2));
        sim.server_mut().set_autonomous(root, true).unwrap();
        sim.server_mut().call(part, Signal(0)).unwrap();
        sim.steps(seed as usize);
        sim.server_mut().set_owner(root, Some(alice)).unwrap();
        sim.sync();
        assert_eq!(values(&sim), [(2, vec![2]), (1, vec![])]);
        (sim.edit(part).value, _) = (3, sim.edit(bag).items.push(3));
        sim.sync();
        assert_eq!(values(&sim), [(3, vec![2, 3]), (1, vec![])]);

        sim.server_mut().set_owner(root, Some(bob)).unwrap();
        sim.edit(part).value = 4;
        sim.steps(seed as usize);
        sim.edit(bag).items.remove_at(0);
        sim.sync();
        assert_eq!(values(&sim), [(3, vec![2, 3]), (4, vec![3])]);
        sim.server_mut().register_subobject(part, Condition::None).unwrap();
        sim.sync();
        assert_eq!(values(&sim), [(4, vec![3]), (4, vec![3])]);
    }
}

#[test]
fn withheld_changes_of_a_subobject_leave_no_trace_in_the_bytes() {
    let run = |step: u32| {
        let (mut sim, [alice, _]) = game(1);
        let (root, part, bag) = family(&mut sim, Condition::InitialOnly);
        sim.sync();
        let mut packets = Vec::new();
        for count in 0..60 {
            sim.edit(part).value += step;
            sim.edit(bag).items.extend((step > 0).then_some(count));
            sim.edit(root).value += u32::from(count % 3 == 0);
            if count % 7 == 0 {
                sim.server_mut().call(part, Signal(count)).unwrap();
            }
            sim.step_with(|to, packet| packets.extend((to == alice).then(|| packet.to_vec())));
        }
        packets
    };
    assert_eq!(run(0), run(1000));
}
