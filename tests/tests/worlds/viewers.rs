//! Viewers that follow objects.

use crate::support::*;

fn follow(sim: &mut Simulation, client: ConnectionId, id: ObjectId) -> Result<(), Error> {
    sim.server_mut().set_viewers(client, &[Viewpoint::following(id)])
}

fn viewer_x(sim: &Simulation, client: ConnectionId) -> f64 {
    sim.server().viewers(client).unwrap()[0].position()[0]
}

#[test]
fn a_viewer_moves_with_its_object_in_the_same_tick_and_stays_where_that_ends() {
    for strategy in [Strategy::Graph, Strategy::Scan] {
        let (mut sim, client) = world_with(ServerConfig::default().strategy(strategy), faulty());
        let [hero, here, there] = [0.0, 0.0, FAR].map(|x| sim.spawn(pawn(x)));
        follow(&mut sim, client, hero.id()).unwrap();
        assert_eq!([here, there].map(|it| sim.gets(client, it)), [true, false]);

        sim.edit(hero).at = at(FAR);
        assert_eq!([here, there].map(|it| sim.gets(client, it)), [false, true]);
        assert_eq!(sim.life(client, hero), [Life::Spawned], "it never leaves its own viewer");

        sim.edit(hero).at = at(f32::NAN);
        assert!(sim.gets(client, there));
        sim.server_mut().despawn(hero).unwrap();
        assert!(sim.gets(client, there));
        assert_eq!(sim.server().viewers(client).unwrap(), [Viewpoint::at(at(FAR))]);
    }
}

#[test]
fn it_follows_a_set_position_a_parent_and_a_root_until_it_is_replaced() {
    let (mut sim, client) = world();
    let [ship, seat] = [1, 2].map(|it| sim.spawn(Score(it)));
    let server = sim.server_mut();
    server.set_position(ship, at(5.0)).unwrap();
    server.attach(seat, ship).unwrap();
    let camera = server.add_subobject(seat, pawn(77.0)).unwrap();
    follow(&mut sim, client, camera.id()).unwrap();
    assert_eq!(viewer_x(&sim, client), 5.0);

    sim.server_mut().set_position(ship, at(6.0)).unwrap();
    sim.sync();
    assert_eq!(viewer_x(&sim, client), 6.0);

    sim.look_from(client, 6.0);
    sim.server_mut().set_position(ship, at(7.0)).unwrap();
    sim.sync();
    assert_eq!(viewer_x(&sim, client), 6.0);
}

#[test]
fn an_object_that_is_nowhere_or_gone_cannot_be_followed() {
    let (mut sim, client) = world();
    let (nowhere, gone) = (sim.spawn(Score(1)).id(), sim.spawn(pawn(9.0)).id());
    sim.server_mut().despawn_any(gone).unwrap();
    assert_eq!(follow(&mut sim, client, nowhere), Err(Error::NoPosition(nowhere)));
    assert_eq!(follow(&mut sim, client, gone), Err(Error::NoSuchObject(gone)));
    assert_eq!(sim.server().viewers(client).unwrap(), [Viewpoint::at(at(0.0))]);
}
