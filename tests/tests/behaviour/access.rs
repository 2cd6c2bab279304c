//! Reaching objects on the server and on a client.

use crate::support::*;

const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    const fn is_error<T: std::error::Error + Send + Sync + 'static>() {}
    const fn is_key<T: Copy + Ord + std::hash::Hash + std::fmt::Debug>() {}
    is_shareable::<(Server, Client, Schema)>();
    is_shareable::<(ServerEvent, ClientEvent, ServerConfig, SchemaBuilder, FastArray<u8>)>();
    is_shareable::<(LocalPlayer, Simulation, profile::Profile, Name, TypeDescriptor)>();
    is_shareable::<(quic::Listener, quic::Connection, quic::JoinRequest, quic::Identity)>();
    is_shareable::<(quic::ConnectionConfig, quic::ListenerConfig)>();
    is_error::<quic::Error>();
    is_error::<Error>();
    is_error::<SchemaError>();
    is_error::<PacketError>();
    is_error::<SettleError>();
    is_error::<DisconnectReason>();
    is_key::<(Handle<Blob>, ObjectId, ConnectionId, ItemId)>();
};

#[test]
fn both_writes_through_a_pair_replicate() {
    let mut sim = simulate!(Point, Blob);
    let points: Vec<_> = (0..100).map(|x| sim.spawn(point(x, 0))).collect();
    let other = sim.spawn(Blob::default());
    let client = join(&mut sim);
    for (a, b) in [(0, 1), (3, 2), (4, 99), (98, 5)] {
        let (first, second) = sim.server_mut().get_pair_mut(points[a], points[b]).unwrap();
        (first.y, second.y) = (second.x, first.x);
        sim.sync();
        assert_eq!([a, b].map(|index| sim.copy(client, points[index]).y as usize), [b, a]);
    }
    let (first, second) = sim.server_mut().get_pair_mut(points[7], other).unwrap();
    (first.y, second.version) = (1, 2);
    sim.sync();
    assert_eq!((sim.copy(client, points[7]).y, sim.copy(client, other).version), (1, 2));
    assert!(sim.server_mut().get_pair_mut(other, other).is_none());
}

#[test]
fn a_value_that_is_set_replicates() {
    let (mut sim, client, object) = watch(point(1, 1));
    sim.server_mut().set(object, &point(2, 3)).unwrap();
    sim.sync();
    assert_eq!(*sim.copy(client, object), point(2, 3));
}

#[test]
fn iteration_yields_the_live_objects_of_one_type_and_its_writes_replicate() {
    let mut sim = simulate!(Point, Blob);
    let mut expected: Vec<_> = (0..150).map(|x| (sim.spawn(point(x, 0)), point(x, x))).collect();
    sim.spawn(Blob::default());
    let client = join(&mut sim);
    sim.server_mut().despawn(expected.remove(70).0).unwrap();
    sim.server_mut().iter_mut::<Point>().for_each(|(_, point)| point.y = point.x);
    sim.sync();
    let sides: [Vec<_>; 2] =
        [sim.server().iter::<Point>().collect(), sim.client(client).iter().collect()];
    for mut side in sides {
        side.sort_by_key(|(_, point)| point.x);
        assert!(
            side.into_iter().map(|(handle, &point)| (handle, point)).eq(expected.iter().copied())
        );
    }
}

#[test]
fn a_stale_mistyped_or_default_handle_finds_nothing() {
    let mut sim = simulate!(Point, Blob);
    let (stale, other) = (sim.spawn(point(1, 1)), sim.spawn(Blob::default()));
    let client = join(&mut sim);
    sim.server_mut().despawn(stale).unwrap();
    sim.steps(3 * SECOND);
    let live = [(); 100].map(|()| sim.spawn(point(2, 2)));
    sim.sync();
    for handle in
        [stale, other.id().into(), Handle::default(), ObjectId::from_bits(u64::MAX).into()]
    {
        assert!(sim.client(client).get(handle).is_none());
        assert!(sim.client_mut(client).get_mut(handle).is_none());
        let (server, error) = (sim.server_mut(), Error::NoSuchObject(handle.id()));
        assert!(server.get(handle).is_none() && server.get_mut(handle).is_none());
        assert!(server.get_pair_mut(live[1], handle).is_none());
        assert_eq!(server.set(handle, &point(3, 3)), Err(error.clone()));
        assert_eq!(server.despawn(handle), Err(error));
    }
    let server = sim.server_mut();
    let outcomes = [
        server.set_owner(stale, None),
        server.set_owning_object(live[0], stale),
        server.set_tag(stale, 1),
        server.pause(stale),
        server.request_copy(stale),
    ];
    assert_eq!(outcomes.to_vec(), vec![Err(Error::NoSuchObject(stale.id())); 5]);
    assert!(server.contains(other) && !server.contains(stale));
}

#[test]
fn an_unregistered_type_cannot_be_spawned() {
    let mut server = Server::new(schema_of::<Blob>());
    assert!(
        matches!(server.spawn(point(1, 1)), Err(Error::Unregistered(name)) if name.contains("Point"))
    );
    assert_eq!(server.iter::<Point>().count(), 0);
}

#[test]
fn a_write_through_an_index_replicates() {
    let (mut sim, client, object) = watch(point(1, 1));
    sim.server_mut()[object].x = 2;
    sim.sync();
    sim.client_mut(client)[object].y = 3;
    assert_eq!((sim.server()[object], sim.client(client)[object]), (point(2, 1), point(2, 3)));
}

#[test]
#[should_panic(expected = "the client has no object 0v1 of type `behaviour::support::Point`")]
fn an_index_panics_without_the_object() {
    let mut sim = simulate!(Point);
    let (client, object) = (sim.connect(delayed()), sim.spawn(point(1, 1)));
    _ = sim.client(client)[object];
}

#[test]
fn each_side_knows_the_type_of_an_id_while_it_has_the_object() {
    let mut sim = simulate!(Point, Blob);
    let ids = [sim.spawn(point(1, 1)).id(), sim.spawn(Blob::default()).id()];
    let client = join(&mut sim);
    let types = |sim: &Simulation| {
        [ids.map(|id| sim.server().type_of(id)), ids.map(|id| sim.client(client).type_of(id))]
    };
    let (point, blob) = (Some(TypeRef::of::<Point>()), Some(TypeRef::of::<Blob>()));
    assert_eq!(types(&sim), [[point, blob]; 2]);
    sim.server_mut().despawn_any(ids[0]).unwrap();
    assert_eq!(types(&sim), [[None, blob], [point, blob]]);
    sim.sync();
    assert_eq!(types(&sim), [[None, blob]; 2]);
    assert_eq!(sim.server_mut().despawn_any(ids[0]), Err(Error::NoSuchObject(ids[0])));
}

#[test]
fn the_objects_of_a_player_who_left_are_despawned_without_naming_their_types() {
    let mut sim = simulate!(Point, Blob);
    let (leaver, watcher) = (sim.connect(delayed()), sim.connect(faulty()));
    let (pawn, life) = (sim.spawn(point(1, 1)), sim.server_mut().acquire(blob(1, 9)).unwrap());
    let server = sim.server_mut();
    let part = server.add_subobject(pawn, point(2, 2)).unwrap();
    server.set_owner(pawn, Some(leaver)).unwrap();
    server.set_owning_object(life, pawn).unwrap();
    sim.sync();
    assert!(sim.client(watcher).contains(part) && sim.client(watcher).contains(life));

    let server = sim.server_mut();
    server.disconnect(leaver, "").unwrap();
    while let Some(event) = server.poll_event() {
        if let ServerEvent::OwnerLeft { object, .. } = event
            && server.contains(object)
        {
            server.despawn_any(object).unwrap();
        }
    }
    sim.sync();
    let (server, client) = (sim.server(), sim.client(watcher));
    assert_eq!(server.iter::<Point>().count() + server.iter::<Blob>().count(), 0);
    assert_eq!(client.iter::<Point>().count() + client.iter::<Blob>().count(), 0);
    assert_eq!((server.pool_stats::<Blob>().active, client.parked::<Blob>().count()), (0, 0));
}

#[test]
fn a_call_gives_the_handle_of_its_object() {
    #[derive(Rpc)]
    #[rpc(on = Point, to = "Multicast")]
    struct Ping;

    let schema = Schema::builder().register::<Point>().register_rpc::<Ping>();
    let mut sim = Simulation::new(schema.build().unwrap(), 1);
    let (object, client) = (sim.spawn(point(1, 1)), join(&mut sim));
    sim.server_mut().call(object, Ping).unwrap();
    sim.sync();
    let Some(ClientEvent::Call { call, .. }) = sim.client_mut(client).drain_events().last() else {
        panic!("no call came");
    };
    assert_eq!((call.handle::<Point>(), call.handle::<Blob>()), (Some(object), None));
}

/// It names nothing but the prelude.
mod prelude_alone {
    use replicate_runtime::prelude::*;

    #[derive(Replicated, Default)]
    struct Bag(FastArray<u8>, ItemId, ConnectionId, Handle<Bag>);

    #[test]
    fn the_prelude_is_enough_to_declare_and_serve_a_type() {
        let schema = Schema::builder().register::<Bag>().build().unwrap();
        let (mut server, client) = (Server::new(schema.clone()), Client::new(schema));
        let bag = server.spawn(Bag::default()).unwrap();
        server.set_dormancy(bag, Dormancy::DormantAll).unwrap();
        assert!(server.get(bag).is_some() && client.get(bag).is_none());
        assert_eq!(<Bag as Replicated>::descriptor().properties()[0].condition(), Condition::None);
    }
}
