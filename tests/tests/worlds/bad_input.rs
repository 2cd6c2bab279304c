//! Numbers, links and handles that make no sense.

use crate::support::*;

const NOT_FINITE: [f32; 3] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY];

#[track_caller]
fn assert_out_of_range<T>(outcome: Result<T, Error>) {
    assert!(matches!(outcome, Err(Error::OutOfRange { .. })), "{:?}", outcome.err());
}

#[test]
fn an_object_whose_position_is_not_finite_is_near_nobody_with_one_warning() {
    let (mut sim, client) = world();
    let pawn = sim.spawn(pawn(f32::NAN));
    sim.server_mut().set_cull_distance(pawn, f32::INFINITY).unwrap();
    for x in NOT_FINITE {
        sim.edit(pawn).at = at(x);
        assert!(!sim.gets(client, pawn));
        sim.edit(pawn).at = at(0.0);
        assert!(sim.gets(client, pawn));
    }
    assert!(matches!(sim.warnings()[..], [Warning::InvalidPosition { type_name: "Pawn", .. }]));
}

#[test]
fn a_viewer_or_place_that_is_not_finite_is_refused() {
    let (mut sim, client) = world();
    let (pawn, score) = (sim.spawn(pawn(0.0)), sim.spawn(Score(0)));
    for x in NOT_FINITE {
        let (server, askew) = (sim.server_mut(), Viewpoint::at(at(FAR)).facing(at(x)));
        assert_eq!(server.set_viewer(client, at(x)), Err(Error::NotFinite));
        assert_eq!(server.set_viewers(client, &[askew]), Err(Error::NotFinite));
        assert_eq!(server.set_position(score, at(x)), Err(Error::NotFinite));
    }
    assert_out_of_range(sim.server_mut().set_viewers(client, &[Viewpoint::at(at(FAR)); 65]));
    assert!(sim.gets(client, pawn) && sim.gets(client, score));
}

#[test]
fn extreme_places_and_cull_distances_give_right_answers_in_little_memory() {
    let places = [0.0, 1e-300, -3e9, 1e19, f32::MAX.into(), f64::MIN, f64::MAX];
    let (mut sim, client) = world();
    sim.server_mut().set_bandwidth(client, 1000).unwrap();
    let mut objects = Vec::new();
    for cull in [0.0, 1e-40, 1.0, 1e12, 1e30] {
        for x in places {
            let score = sim.spawn(Score(0));
            sim.server_mut().set_position(score, [x, x, 0.0]).unwrap();
            sim.server_mut().set_cull_distance(score, cull).unwrap();
            objects.push((score, x, f64::from(cull)));
        }
    }
    let memory = allocation_counter::measure(|| {
        for eye in places.into_iter().chain(places) {
            let viewer = Viewpoint::at([eye, eye, 0.0]).facing([eye, 0.0, 0.0]);
            sim.server_mut().set_viewers(client, &[viewer]).unwrap();
            sim.sync();
            for &(score, x, cull) in &objects {
                let is_near = (x - eye).hypot(x - eye) < cull;
                assert_eq!(sim.client(client).contains(score), is_near, "{x} {eye} {cull}");
            }
        }
    });
    assert!(memory.bytes_max < 1 << 20, "{memory:?}");
}

#[test]
fn an_infinite_cull_distance_reaches_any_viewer() {
    let (mut sim, client) = world();
    let pawn = sim.spawn(pawn(1e38));
    sim.server_mut().set_cull_distance(pawn, f32::INFINITY).unwrap();
    sim.look_from(client, -1e38);
    assert!(sim.gets(client, pawn));
}

#[test]
fn the_spatial_hash_takes_any_place() {
    let (mut sim, client) = world();
    sim.server_mut().set_spatial_hash(SpatialHash::new(f32::MIN_POSITIVE, 8).unwrap());
    let beacons = [f32::MAX, f32::MIN, f32::NAN].map(|x| sim.spawn(Beacon::at(x)));
    beacons.iter().for_each(|&beacon| sim.server_mut().set_spatial_key(beacon, true).unwrap());
    sim.look_from(client, f32::MAX);
    assert_eq!(beacons.map(|beacon| sim.gets(client, beacon)), [true, false, false]);
}

#[test]
fn settings_out_of_range_are_refused() {
    let mut server = Server::new(schema());
    let (client, pawn) = (server.connect().unwrap(), server.spawn(pawn(0.0)).unwrap());
    for bad in [f32::NAN, -1.0, f32::NEG_INFINITY] {
        assert_out_of_range(server.set_cull_distance(pawn, bad));
        assert_out_of_range(Server::with_config(
            schema(),
            ServerConfig::default().cull_margin(bad),
        ));
    }
    for bad in [f32::NAN, -1.0, 0.0, f32::INFINITY] {
        assert_out_of_range(server.set_priority(pawn, bad));
        assert_out_of_range(server.set_update_hz(pawn, Some(bad)));
        assert_out_of_range(SpatialHash::new(bad, 1));
    }
    assert_out_of_range(server.set_bandwidth(client, 299));
    assert_out_of_range(SpatialHash::new(1.0, u32::MAX));
    assert_out_of_range(FrequencyBuckets::new(0));
    assert_out_of_range(FrequencyBuckets::new(u32::MAX));
    assert_out_of_range(Server::with_config(
        schema(),
        ServerConfig::default().linger(Duration::MAX),
    ));
}

#[test]
fn calls_that_do_not_suit_their_object_are_refused() {
    let mut server = Server::new(schema());
    let (client, pawn) = (server.connect().unwrap(), server.spawn(pawn(0.0)).unwrap());
    assert_eq!(server.set_position(pawn, at(0.0)), Err(Error::HasPositionField("Pawn")));
    assert_eq!(server.set_spatial_key(pawn, true), Err(Error::NoSpatialHash));
    assert_eq!(server.set_dormant_for(pawn, client, true), Err(Error::NotPartlyDormant(pawn.id())));
    assert_eq!(KeyedLists::new().insert(1, pawn), Err(Error::NotInNode(pawn.id())));
    let foreign = Server::new(schema()).add_node(KeyedLists::new()).unwrap();
    assert_eq!(server.set_route(pawn, foreign), Err(Error::NoSuchNode(foreign)));
    (0..NodeId::MAX_ADDED).for_each(|_| _ = server.add_node(KeyedLists::new()).unwrap());
    assert_eq!(server.add_node(KeyedLists::new()), Err(Error::TooManyNodes));
}

#[test]
fn cycles_of_owners_parents_and_dependents_are_errors() {
    let (mut sim, client) = world();
    let [a, b, c, d] = [0.0, FAR, FAR, FAR].map(|x| sim.spawn(Rifle::at(x)));
    let (server, cycle) = (sim.server_mut(), Err(Error::RelevancyCycle(a.id())));
    server.attach(b, a).unwrap();
    server.add_dependent(b, c).unwrap();
    server.set_owning_object(d, c).unwrap();
    for last in [a, b, c, d] {
        assert_eq!(server.attach(a, last), cycle);
        assert_eq!(server.add_dependent(last, a), cycle);
    }
    assert_eq!(server.set_owning_object(c, d), Err(Error::OwnershipCycle(c.id())));
    assert_eq!(server.set_owning_object(a, d), cycle);
    assert_eq!(server.owning_object(a), None);
    server.set_use_owner_relevancy(a, false).unwrap();
    server.set_owning_object(a, d).unwrap();
    assert_eq!(server.set_use_owner_relevancy(a, true), cycle);
    assert_eq!([a, b, c, d].map(|rifle| sim.gets(client, rifle)), [true; 4]);
}

#[test]
fn a_long_chain_of_parents_is_followed_to_its_end() {
    let (mut sim, client) = world();
    let chain: Vec<_> = (0..20_000).map(|_| sim.spawn(pawn(FAR))).collect();
    chain.windows(2).for_each(|pair| sim.server_mut().attach(pair[1], pair[0]).unwrap());
    for x in [FAR, 0.0] {
        sim.edit(chain[0]).at = at(x);
        assert_eq!(sim.gets(client, chain[19_999]), x == 0.0);
        assert_eq!(sim.server().explain(client, chain[19_999]).unwrap().relevant, x == 0.0);
    }
}

type Call = fn(&mut Server, ConnectionId, ObjectId) -> Result<(), Error>;

const ABOUT_BOTH: [Call; 5] = [
    |server, client, id| server.set_view_target(client, id),
    |server, client, id| server.force_relevant(client, id, true),
    |server, client, id| server.set_dormant_for(id, client, true),
    |server, client, id| server.explain(client, id).map(drop),
    |server, client, id| server.explain_property(client, id, "0").map(drop),
];

#[test]
fn a_stale_handle_is_an_error_and_leaves_nothing_to_its_slots_next_object() {
    let calls: [Call; 18] = [
        |server, _, id| server.set_always_relevant(id, true),
        |server, _, id| server.set_owner_only(id, true),
        |server, _, id| server.set_use_owner_relevancy(id, true),
        |server, _, id| server.set_cull_distance(id, 1.0),
        |server, _, id| server.set_hidden(id, true),
        |server, _, id| server.set_colliding(id, false),
        |server, _, id| server.set_position(id, at(FAR)),
        |server, _, id| server.clear_position(id),
        |server, _, id| server.detach(id),
        |server, _, id| server.set_interest_key(id, 1),
        |server, _, id| server.set_spatial_key(id, false),
        |server, _, id| server.set_route(id, NodeId::PER_CONNECTION),
        |server, _, id| server.set_dormancy(id, Dormancy::DormantPartial),
        |server, _, id| server.flush_dormancy(id),
        |server, _, id| server.set_priority(id, 2.0),
        |server, _, id| server.set_update_hz(id, Some(0.001)),
        |server, _, id| server.force_update(id),
        |server, _, id| server.remove_dependent(id, id),
    ];
    let (mut sim, client) = world();
    let old = sim.spawn(Score(0));
    calls
        .iter()
        .chain(&ABOUT_BOTH)
        .for_each(|call| call(sim.server_mut(), client, old.id()).unwrap());
    sim.sync();
    sim.server_mut().despawn(old).unwrap();
    sim.steps(3 * SECOND);
    let (new, stale) = (sim.spawn(Score(0)), Err(Error::NoSuchObject(old.id())));
    let server = sim.server_mut();
    for call in calls.iter().chain(&ABOUT_BOTH) {
        assert_eq!(call(server, client, old.id()), stale);
    }
    for (one, other) in [(old, new), (new, old)] {
        assert_eq!(server.attach(one, other), stale);
        assert_eq!(server.add_dependent(one, other), stale);
    }
    sim.sync();
    assert_eq!(sim.server().explain(client, new).unwrap().reason, RelevancyReason::NoPosition);
    sim.edit(new).0 = 1;
    sim.steps(2 * SECOND);
    assert_eq!(sim.copy(client, new).0, 1);
}

#[test]
fn a_closed_connection_is_an_error_and_leaves_nothing_to_the_next() {
    let calls: [Call; 6] = [
        |server, client, _| server.set_viewer(client, at(0.0)),
        |server, client, _| server.clear_view_target(client),
        |server, client, _| server.unsubscribe(client, 1),
        |server, client, _| server.subscribe(client, 1),
        |server, client, _| server.clear_bandwidth(client),
        |server, client, _| server.set_bandwidth(client, 300),
    ];
    let (mut sim, old) = world();
    let score = sim.spawn(Score(0)).id();
    sim.server_mut().set_dormancy(score, Dormancy::DormantPartial).unwrap();
    sim.server_mut().set_interest_key(score, 1).unwrap();
    calls.iter().chain(&ABOUT_BOTH).for_each(|call| call(sim.server_mut(), old, score).unwrap());
    assert!(sim.gets(old, score));
    let new = sim.reconnect(old, faulty());
    for call in calls.iter().chain(&ABOUT_BOTH) {
        assert_eq!(call(sim.server_mut(), old, score), Err(Error::NoSuchConnection(old)));
    }
    assert!(!sim.gets(new, score));
    assert_eq!((sim.server().viewers(new), sim.server().bandwidth(new)), (Some(&[][..]), None));
}
