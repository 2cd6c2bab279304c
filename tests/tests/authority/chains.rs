//! Objects that a client owns through other objects.

use crate::support::*;

/// Alice's cart, which owns a plate, which owns a wheel.
fn with_wheel(seed: u64, transfer: Transfer) -> (Game, Handle<Plate>, Handle<Wheel>) {
    let mut game = Game::driven(seed, faulty(), transfer);
    let (plate, wheel) = (game.sim.spawn(Plate::default()), game.sim.spawn(Wheel::default()));
    let server = game.sim.server_mut();
    server.set_transfer(wheel, transfer).unwrap();
    server.set_owning_object(wheel, plate).unwrap();
    server.set_owning_object(plate, game.cart).unwrap();
    game.sim.sync();
    (game, plate, wheel)
}

/// Has whoever writes a wheel turn it in each of some steps, and returns how often that was.
fn turn(sim: &mut Simulation, wheel: Handle<Wheel>, steps: usize) -> i32 {
    let mut turns = 0;
    for _ in 0..steps {
        let mut writers =
            sim.server().connections().filter(|&id| sim.client(id).has_authority(wheel));
        let (writer, second) = (writers.next(), writers.next());
        drop(writers);
        assert_eq!(second, None);
        if let Some(writer) = writer {
            own(sim, writer, wheel).turns += 1;
            turns += 1;
        }
        sim.step();
    }
    sim.sync();
    turns
}

#[test]
fn the_owner_of_an_owning_object_writes_and_hands_over_with_no_write_lost() {
    for seed in 0..12 {
        let (Game { mut sim, alice, bob, cart }, plate, wheel) = with_wheel(seed, Transfer::Take);
        assert_eq!(sim.server().writer(wheel), Some(alice));
        sim.server_mut().set_owner(cart, Some(bob)).unwrap();
        let mut turns = turn(&mut sim, wheel, 90);
        assert!(sim.client(bob).has_authority(wheel) && turns > 30);
        assert_eq!(sim.server().owning_object(wheel), Some(plate.id()));
        assert_eq!(everywhere(&sim, wheel, |wheel| wheel.turns), [turns; 3]);

        sim.server_mut().despawn(plate).unwrap();
        turns += turn(&mut sim, wheel, 60);
        assert_eq!((sim.server().owner(wheel), sim.server().writer(wheel)), (None, None));
        assert_eq!(everywhere(&sim, wheel, |wheel| wheel.turns), [turns; 3]);
    }
}

#[test]
fn clients_cannot_part_an_object_from_the_one_that_owns_it() {
    let (Game { mut sim, alice, bob, .. }, _, wheel) = with_wheel(1, Transfer::Take);
    sim.steps(30);
    let refused = Err(Error::Refused(Refusal::NotTransferable));
    assert_eq!(sim.client_mut(alice).release_authority(wheel), refused);
    sim.client_mut(bob).request_authority(wheel).unwrap();
    sim.sync();
    assert_eq!(news(&mut sim, bob), [News::Refused(Refusal::Held)]);
    assert!(sim.client(alice).has_authority(wheel));
}

#[test]
fn when_the_player_leaves_only_a_players_object_ends() {
    for transfer in [Transfer::Request, Transfer::Player] {
        let (Game { mut sim, alice, bob, .. }, plate, wheel) = with_wheel(1, transfer);
        sim.server_mut().disconnect(alice, "goodbye").unwrap();
        assert_eq!((sim.server().owner(wheel), sim.server().writer(wheel)), (None, None));
        sim.server_mut().set_owner(plate, Some(bob)).unwrap();
        sim.sync();
        let stays = transfer == Transfer::Request;
        assert_eq!(
            (sim.server().contains(wheel), sim.client(bob).has_authority(wheel)),
            (stays, stays)
        );
    }
}
