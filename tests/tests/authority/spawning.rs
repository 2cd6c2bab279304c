//! Objects that clients spawn.

use crate::support::*;

#[test]
fn a_client_spawns_allowed_types_up_to_its_quota() {
    for seed in 0..12 {
        let Game { mut sim, alice, bob, .. } = Game::new(seed, faulty(), Transfer::Request);
        sim.server_mut().allow_client_spawns::<Wheel>(2).unwrap();
        sim.client_mut(alice).spawn(Cart::default()).unwrap();
        (1..=3).for_each(|turns| _ = sim.client_mut(alice).spawn(Wheel { turns }).unwrap());
        sim.client_mut(bob).spawn(Wheel { turns: 9 }).unwrap();
        sim.sync();
        let answers = news(&mut sim, alice).into_iter().filter_map(|news| match news {
            News::Spawned(outcome) => Some(outcome.map(Handle::<Wheel>::from)),
            _ => None,
        });
        let [Err(Refusal::NotAllowed), Ok(first), Ok(second), Err(Refusal::Quota)] =
            answers.collect::<Vec<_>>()[..]
        else {
            panic!("the answers are not as the quota has them");
        };
        assert_eq!(sim.client(bob).iter::<Wheel>().count(), 3);
        own(&mut sim, alice, first).turns += 10;
        sim.client_mut(alice).despawn(second).unwrap();
        sim.client_mut(alice).spawn(Wheel { turns: 4 }).unwrap();
        sim.sync();
        let mut turns: Vec<_> = sim.client(bob).iter::<Wheel>().map(|each| each.1.turns).collect();
        turns.sort();
        assert_eq!(turns, [4, 9, 11]);

        sim.client_mut(alice).release_authority(first).unwrap();
        news(&mut sim, alice);
        sim.client_mut(alice).spawn(Wheel::default()).unwrap();
        sim.sync();
        assert_eq!(news(&mut sim, alice), [News::Spawned(Err(Refusal::Quota))]);
    }
}

#[test]
fn a_spawn_passes_the_check() {
    let Game { mut sim, alice, bob, cart } = Game::new(1, faulty(), Transfer::Request);
    sim.server_mut().despawn(cart).unwrap();
    sim.server_mut().allow_client_spawns::<Cart>(5).unwrap();
    let check = sim.server_mut().set_write_check::<Cart>(|write| {
        write.proposed.price = 3;
        if write.current.is_none() && write.proposed.x > 0 {
            Verdict::Accept
        } else {
            Verdict::Reject
        }
    });
    check.unwrap();
    for x in [-1, 1] {
        let mut cart = Cart { x, ..Cart::default() };
        cart.cargo.push(6);
        sim.client_mut(alice).spawn(cart).unwrap();
    }
    sim.sync();
    let carts = sim.client(bob).iter::<Cart>().map(|(_, cart)| (cart.x, cart.price, cart.items()));
    assert_eq!(carts.collect::<Vec<_>>(), [(1, 3, vec![6])]);
    assert_eq!(news(&mut sim, alice)[0], News::Spawned(Err(Refusal::NotAllowed)));
    let spawners = sim.server_mut().drain_events().filter_map(|event| match event {
        ServerEvent::ClientSpawned { connection, .. } => Some(connection),
        _ => None,
    });
    assert_eq!(spawners.collect::<Vec<_>>(), [alice]);
}

#[test]
fn mistakes_are_errors_at_the_call() {
    let Game { mut sim, alice, cart, .. } = Game::driven(1, delayed(), Transfer::Request);
    assert_eq!(
        sim.server_mut().allow_client_spawns::<Plate>(1),
        Err(Error::NoAuthorityKey("Plate"))
    );
    let client = sim.client_mut(alice);
    assert_eq!(client.spawn(Plate::default()), Err(Error::NoAuthorityKey("Plate")));
    let priced = client.spawn(Cart { price: 1, ..Cart::default() });
    assert!(matches!(priced, Err(Error::ServerProperty { property: "price", .. })));
    assert_eq!(client.despawn(cart), Err(Error::Refused(Refusal::NotAllowed)));
}
