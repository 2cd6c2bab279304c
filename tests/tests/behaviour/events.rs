//! The events that a game drains in place of handlers.

use crate::support::*;

#[test]
fn both_sides_report_a_spawn_each_change_with_its_fields_and_the_despawn() {
    let (mut sim, client, object) = watch(point(1, 1));
    let expect = |sim: &mut Simulation, event: Seen| {
        sim.sync();
        let events = [event];
        assert_eq!(seen(sim.client_mut(client)), events);
        assert_eq!(seen_by_server(sim.server_mut()), events);
    };
    expect(&mut sim, Seen::Spawned(object.id()));
    sim.edit(object).y = 2;
    expect(&mut sim, Seen::Changed(object.id(), vec!["y"]));
    sim.edit(object).x = 2;
    expect(&mut sim, Seen::Changed(object.id(), vec!["x"]));
    sim.server_mut().despawn(object).unwrap();
    expect(&mut sim, Seen::Despawned(object.id()));
}

#[test]
fn changes_merge_into_one_event_until_it_is_drained() {
    let (mut sim, client, object) = watch(point(0, 0));
    for x in 0..100 {
        *sim.edit(object) = point(x, 1);
        sim.step();
    }
    sim.sync();
    let events = [Seen::Spawned(object.id()), Seen::Changed(object.id(), vec!["x", "y"])];
    assert_eq!(seen(sim.client_mut(client)), events);
    assert_eq!(seen_by_server(sim.server_mut()), events);
}

#[test]
fn an_event_gives_a_handle_and_a_value_of_the_right_type_only() {
    let (mut sim, client, handle) = watch(point(1, 2));
    sim.server_mut().despawn(handle).unwrap();
    sim.sync();
    let Some(ClientEvent::Despawned { object, value, .. }) =
        sim.client_mut(client).drain_events().last()
    else {
        panic!("no despawn")
    };
    assert_eq!((object.handle(), object.handle::<Blob>()), (Some(handle), None));
    assert_eq!(value.take::<Blob>().unwrap_err().get(), Some(&point(1, 2)));
}

#[test]
fn events_return_the_tag_that_their_own_side_gave() {
    let (mut sim, client, object) = watch(point(0, 0));
    sim.server_mut().set_tag(object, 7).unwrap();
    sim.sync();
    assert_eq!(sim.client(client).tag(object), None);
    seen(sim.client_mut(client));
    seen_by_server(sim.server_mut());
    sim.client_mut(client).set_tag(object, 8).unwrap();
    sim.edit(object).x = 1;
    sim.sync();
    sim.server_mut().despawn(object).unwrap();
    sim.sync();

    let tags = sim.server_mut().drain_events().map(|event| match event {
        ServerEvent::Changed { object, .. } | ServerEvent::Despawned { object, .. } => object.tag(),
        other => panic!("{other:?}"),
    });
    assert_eq!(tags.collect::<Vec<_>>(), [Some(7); 2]);
    let tags = sim.client_mut(client).drain_events().map(|event| match event {
        ClientEvent::Changed { object, .. } | ClientEvent::Despawned { object, .. } => object.tag(),
        other => panic!("{other:?}"),
    });
    assert_eq!(tags.collect::<Vec<_>>(), [Some(8); 2]);
}

#[test]
fn a_new_object_inherits_no_tag() {
    let (mut sim, client, mut object) = watch(point(0, 0));
    for _ in 0..100 {
        sim.server_mut().set_tag(object, 7).unwrap();
        sim.client_mut(client).set_tag(object, 8).unwrap();
        sim.server_mut().despawn(object).unwrap();
        object = sim.spawn(point(0, 0));
        sim.sync();
        assert_eq!([sim.server().tag(object), sim.client(client).tag(object)], [None; 2]);
    }
}

#[test]
fn an_undrained_queue_is_bounded_and_says_how_many_events_it_dropped() {
    let mut sim = simulate!(Point);
    let client = join(&mut sim);
    for _ in 0..500 {
        let objects = [(); 50].map(|()| sim.spawn(point(1, 1)));
        sim.sync();
        objects.iter().for_each(|&object| _ = sim.server_mut().despawn(object).unwrap());
        sim.sync();
    }
    let Some(ServerEvent::Warning(on_server)) = sim.server_mut().poll_event() else {
        panic!("the server dropped nothing")
    };
    let Some(ClientEvent::Warning(on_client)) = sim.client_mut(client).poll_event() else {
        panic!("the client dropped nothing")
    };
    // Besides the spawns and despawns, each side has the events of the join.
    for (warning, kept, total) in [
        (on_server, seen_by_server(sim.server_mut()), 50_002),
        (on_client, seen(sim.client_mut(client)), 50_003),
    ] {
        assert!(
            matches!(warning, Warning::EventsDropped { count, .. } if count as usize + kept.len() == total)
        );
        assert!(kept.len() < 25_000);
    }
}

#[test]
fn a_join_of_many_objects_drops_no_event() {
    let mut sim = simulate!(Point);
    (0..40_000).for_each(|x| _ = sim.spawn(point(x, 0)));
    let client = join(&mut sim);
    assert_eq!(seen(sim.client_mut(client)).len(), 40_000);
    assert_eq!(seen_by_server(sim.server_mut()).len(), 40_000);
}
