//! The server's check of a writer's values, and its own writes.

use std::sync::{Arc, Mutex};

use crate::support::*;

#[test]
fn a_rejected_write_changes_nothing_and_the_writer_goes_back() {
    for Game { mut sim, alice, bob, cart } in driven_games(Transfer::Request) {
        let check = |write: replicate_runtime::ClientWrite<Cart>| match write.proposed.x {
            ..100 => Verdict::Accept,
            _ => Verdict::Reject,
        };
        sim.server_mut().set_write_check(check).unwrap();
        own(&mut sim, alice, cart).x = 10;
        sim.sync();
        let copy = own(&mut sim, alice, cart);
        copy.x = 500;
        copy.cargo.push(1);
        sim.sync();
        assert_eq!(everywhere(&sim, cart, |cart| (cart.x, cart.cargo.len())), [(10, 0); 3]);
        assert_eq!(sim.copy(bob, cart).moves, [(0, 10, Role::Remote)]);
        assert_eq!(news(&mut sim, alice), [News::Corrected(vec!["x", "cargo"])]);
        assert_eq!(sim.server().refused_writes_of(alice).unwrap().rejected, 1);

        own(&mut sim, alice, cart).cargo.push(2);
        sim.sync();
        assert_eq!(everywhere(&sim, cart, Cart::items), [[2]; 3]);
    }
}

#[test]
fn a_corrected_write_converges_and_nobody_sees_the_original() {
    for Game { mut sim, alice, bob, cart } in driven_games(Transfer::Request) {
        let clamp = sim.server_mut().set_write_check::<Cart>(|write| {
            write.proposed.x = write.proposed.x.min(25);
            write.proposed.price = write.proposed.x as u32 * 2;
            Verdict::Accept
        });
        clamp.unwrap();
        for step in 0..40 {
            let copy = own(&mut sim, alice, cart);
            (copy.x, copy.label) = (copy.x + 3, step.to_string());
            sim.step();
        }
        sim.sync();
        let state = |cart: &Cart| (cart.x, cart.price, cart.label == "39");
        assert_eq!(everywhere(&sim, cart, state), [(25, 50, true); 3]);
        assert!(sim.copy(bob, cart).moves.iter().all(|(_, new, _)| *new <= 25));
    }
}

#[test]
fn the_check_sees_the_writer_both_values_and_the_time() {
    let Game { mut sim, alice, cart, .. } = Game::driven(1, delayed(), Transfer::Request);
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let check = sim.server_mut().set_write_check::<Cart>(move |write| {
        assert_eq!((write.writer, write.object, write.proposed.price), (alice, cart, 8));
        log.lock().unwrap().push((write.current.unwrap().x, write.proposed.x, write.elapsed));
        Verdict::Accept
    });
    check.unwrap();
    sim.edit(cart).price = 8;
    for x in [1, 2] {
        own(&mut sim, alice, cart).x = x;
        sim.steps(30);
    }
    let seen = seen.lock().unwrap();
    assert_eq!(seen.iter().map(|each| (each.0, each.1)).collect::<Vec<_>>(), [(0, 1), (1, 2)]);
    assert_eq!(seen[1].2.as_secs_f32().round(), 1.0);
}

#[test]
fn the_servers_own_write_overrules_those_in_flight() {
    for Game { mut sim, alice, cart, .. } in driven_games(Transfer::Request) {
        for step in 0..60 {
            own(&mut sim, alice, cart).x += 1;
            if step == 10 {
                sim.edit(cart).x = 1000;
            }
            sim.step();
            assert_eq!(sim.server().get(cart).unwrap().x >= 1000, step >= 10);
        }
        sim.sync();
        assert_eq!(everywhere(&sim, cart, |cart| cart.x), [sim.copy(alice, cart).x; 3]);
        assert_eq!(news(&mut sim, alice), [News::Corrected(vec!["x"])]);
    }
}

#[test]
fn rounding_on_the_server_is_no_correction() {
    #[derive(Replicated, Default)]
    #[rep(authority = "Player")]
    struct Top {
        #[rep(quat_bits = 4)]
        spin: [f32; 4],
    }

    let mut sim = simulate!(Top);
    let (alice, top) = (sim.connect(delayed()), sim.spawn(Top::default()));
    sim.server_mut().set_owner(top, Some(alice)).unwrap();
    sim.server_mut().set_write_check::<Top>(|_| Verdict::Accept).unwrap();
    sim.sync();
    for step in 0..200 {
        let spin = glam::Quat::from_axis_angle(glam::Vec3::ONE.normalize(), step as f32 * 0.05);
        own(&mut sim, alice, top).spin = spin.to_array();
        sim.step();
    }
    sim.sync();
    assert_eq!(news(&mut sim, alice), [News::Gained]);
}
