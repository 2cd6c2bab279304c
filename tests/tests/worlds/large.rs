//! Updates that are larger than a packet, as their objects leave and under a budget.

use replicate_tests::simulate;

use crate::support::*;

/// No packet this short has a piece of a large update.
const NOTICE_BYTES: usize = 32;

#[derive(Replicated, Default)]
struct Chart {
    #[rep(max_len = 2_000_000)]
    bytes: Vec<u8>,
    title: Name,
    version: u64,
    #[rep(cond = "OwnerOnly")]
    route: u64,
}

#[derive(Replicated, Default)]
#[rep(keep_when_irrelevant)]
struct Mural(#[rep(max_len = 200_000)] Vec<u8>);

/// Its version decides its bytes and its title.
fn chart(version: u64, len: usize) -> Chart {
    let title = format!("title {}", version / 8).into();
    Chart { bytes: blob(version, len).0, title, version, route: 0 }
}

/// A settled client whose budget takes seconds to carry 50,000 bytes.
fn narrow(seed: u64, link: Link) -> (Simulation, ConnectionId) {
    let mut sim = simulate!(seed seed; Chart, Mural, Score);
    let client = sim.join(link, 0.0);
    sim.server_mut().set_bandwidth(client, 20_000).unwrap();
    (sim, client)
}

fn hide(sim: &mut Simulation, object: impl Into<ObjectId>, hidden: bool) {
    sim.server_mut().set_interest_key(object, hidden.into()).unwrap();
}

#[track_caller]
fn assert_only_notices(sim: &mut Simulation) {
    for _ in 0..4 * SECOND {
        sim.step_with(|_, packet| assert!(packet.len() <= NOTICE_BYTES, "{} bytes", packet.len()));
    }
    sim.sync();
}

#[test]
fn no_further_piece_is_sent_once_the_object_has_left() {
    for seed in 0..12 {
        let (mut sim, client) = narrow(seed, faulty());
        let (held, kept) = (sim.spawn(Chart::default()), sim.spawn(Mural::default()));
        let root = sim.spawn(Score(0));
        let part = sim.server_mut().add_subobject(root, Chart::default()).unwrap();
        sim.sync();
        let new = sim.spawn(chart(1, 50_000));
        hide(&mut sim, new, true);
        let leaver = [held.id(), kept.id(), root.id(), new.id()][seed as usize % 4];
        match seed % 4 {
            0 => *sim.edit(held) = chart(1, 50_000),
            1 => sim.edit(kept).0 = blob(1, 50_000).0,
            2 => *sim.edit(part) = chart(1, 50_000),
            _ => hide(&mut sim, new, false),
        }
        let before = sim.bytes_to(client);
        sim.steps(SECOND);
        assert!(sim.bytes_to(client) > before + 10_000, "the update has not begun");

        hide(&mut sim, leaver, true);
        assert_only_notices(&mut sim);
        let copies = sim.client(client);
        assert_eq!(copies.contains(leaver), leaver == kept.id());
        assert_eq!(copies.is_frozen(kept), leaver == kept.id());
        assert!(sim.copy(client, kept).0.is_empty());

        [leaver, new.id()].into_iter().for_each(|object| hide(&mut sim, object, false));
        sim.sync();
        for object in [held, part, new] {
            let (copy, live) = (sim.copy(client, object), sim.server().get(object).unwrap());
            assert!(copy.bytes == live.bytes && copy.title == live.title, "seed {seed}");
        }
        assert!(sim.copy(client, kept).0 == sim.server().get(kept).unwrap().0);
    }
}

#[test]
fn lost_pieces_are_not_resent_once_the_object_has_left() {
    // The longer one reaches past the stream's window.
    for len in [5000, 1_500_000] {
        let mut sim = simulate!(Chart);
        let client = sim.join(delayed(), 0.0);
        sim.set_link(client, dead());
        let object = sim.spawn(chart(1, len));
        sim.steps(SECOND);
        hide(&mut sim, object, true);
        sim.set_link(client, faulty());
        assert_only_notices(&mut sim);
        assert_eq!(sim.life(client, object), []);

        let next = sim.spawn(chart(2, 5000));
        sim.sync();
        assert_eq!(sim.copy(client, next).title, chart(1, 0).title);
    }
}

#[test]
fn a_sleeping_copy_out_of_range_and_a_secret_despawn_get_no_further_piece() {
    for despawns in [false, true] {
        let (mut sim, client) = narrow(1, faulty());
        let object = sim.spawn(Chart::default());
        sim.server_mut().set_position(object, at(0.0)).unwrap();
        sim.server_mut().set_dormancy(object, Dormancy::DormantAll).unwrap();
        sim.sync();
        *sim.edit(object) = chart(1, 50_000);
        sim.steps(SECOND);
        sim.look_from(client, FAR);
        if despawns {
            sim.server_mut().despawn(object).unwrap();
        }
        assert_only_notices(&mut sim);
        let version = |sim: &Simulation| sim.client(client).get(object).map(|copy| copy.version);
        assert_eq!(version(&sim), (!despawns).then_some(0));
        sim.look_from(client, 0.0);
        sim.sync();
        assert_eq!(version(&sim), (!despawns).then_some(1));
    }
}

#[test]
fn withdrawn_updates_harm_none_of_those_around_them() {
    let state = |version| chart(version, [10, 1300, 4000, 9000][version as usize % 4]);
    for seed in 0..30 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut sim, client) = narrow(seed, faulty().jitter_ms(300).loss(0.3));
        if seed % 2 == 0 {
            sim.server_mut().clear_bandwidth(client).unwrap();
        }
        let roots = [(); 5].map(|()| sim.spawn(state(0)));
        let part = sim.server_mut().add_subobject(roots[0], state(0)).unwrap();
        let objects = [&roots[..], &[part]].concat();
        for version in 1..200 {
            *sim.edit(objects[rng.usize(..6)]) = state(version);
            hide(&mut sim, roots[rng.usize(..5)], rng.u8(..4) == 0);
            sim.step();
            for (_, copy) in sim.client(client).iter::<Chart>() {
                let whole = state(copy.version);
                assert!(copy.bytes == whole.bytes && copy.title == whole.title, "seed {seed}");
            }
        }
        roots.into_iter().for_each(|root| hide(&mut sim, root, false));
        sim.sync();
        for object in objects {
            let live = sim.server().get(object).unwrap();
            assert_eq!(sim.copy(client, object).version, live.version, "seed {seed}");
        }
    }
}

#[test]
fn a_condition_that_turns_false_has_the_update_start_again_without_its_value() {
    let [one, other] = [2, u64::MAX].map(|later| {
        let (mut sim, client) = narrow(1, faulty());
        let object = sim.spawn(Chart { route: 1, ..chart(1, 50_000) });
        sim.server_mut().set_owner(object, Some(client)).unwrap();
        sim.steps(SECOND);
        assert!(!sim.client(client).contains(object));
        sim.server_mut().set_owner(object, None).unwrap();
        sim.edit(object).route = later;
        let mut packets = Vec::new();
        (0..8 * SECOND).for_each(|_| sim.step_with(|_, packet| packets.push(packet.to_vec())));
        assert_eq!(sim.copy(client, object).route, 0);
        packets
    });
    assert!(one == other);
}

#[test]
fn a_large_update_stops_when_its_permission_is_withdrawn() {
    #[derive(Replicated, Default)]
    struct Safe {
        #[rep(cond = "OwnerOnly", max_len = 100_000)]
        owners: Vec<u8>,
        #[rep(cond = "Custom", max_len = 100_000)]
        custom: Vec<u8>,
        #[rep(cond = "ReplayOnly")]
        replays: FastArray<u64>,
        #[rep(max_len = 100_000)]
        open: Vec<u8>,
    }
    type Fill = fn(&mut Safe, Vec<u8>);
    type Withdraw = fn(&mut Server, ConnectionId, [Handle<Safe>; 2]) -> Result<(), Error>;
    let cases: [(Fill, Withdraw); 5] = [
        (|safe, bytes| safe.owners = bytes, |server, _, [root, _]| server.set_owner(root, None)),
        (
            |safe, bytes| safe.custom = bytes,
            |server, _, [_, part]| server.set_custom_condition(part, "custom", false),
        ),
        (
            |safe, bytes| {
                safe.replays =
                    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
            },
            |server, client, _| server.set_replay(client, false),
        ),
        (|safe, bytes| safe.open = bytes, |server, _, [_, part]| server.unregister_subobject(part)),
        (
            |safe, bytes| safe.open = bytes,
            |server, _, [_, part]| server.register_subobject(part, Condition::InitialOnly),
        ),
    ];
    for (case, (fill, withdraw)) in cases.into_iter().enumerate() {
        let mut sim = simulate!(Safe, Score);
        let (client, root) = (sim.join(faulty(), 0.0), sim.spawn(Safe::default()));
        let part = sim.server_mut().add_subobject(root, Safe::default()).unwrap();
        let score = sim.server_mut().add_subobject(root, Score::default()).unwrap();
        sim.server_mut().set_owner(root, Some(client)).unwrap();
        sim.server_mut().set_replay(client, true).unwrap();
        sim.server_mut().set_bandwidth(client, 10_000).unwrap();
        sim.sync();
        fill(sim.edit(part), blob(1, 100_000).0);
        sim.edit(score).0 = 1;
        sim.steps(SECOND);
        withdraw(sim.server_mut(), client, [root, part]).unwrap();
        assert_only_notices(&mut sim);
        let is_empty = |safe: &Safe| {
            safe.owners.len() + safe.custom.len() + safe.replays.len() + safe.open.len() == 0
        };
        assert!(sim.client(client).get(part).is_none_or(is_empty), "case {case}");
        assert_eq!(sim.copy(client, score).0, 1, "what it may still have arrives");
    }
}

#[test]
fn large_updates_go_in_order_of_priority() {
    let (mut sim, client) = narrow(1, delayed());
    let spawn = |sim: &mut Simulation, priority| {
        let object = sim.spawn(chart(1, 20_000));
        sim.server_mut().set_priority(object, priority).unwrap();
        object.id()
    };
    let [lowest, usual, low] = [0.1, 1.0, 0.3].map(|priority| spawn(&mut sim, priority));
    sim.steps(5);
    let latecomer = spawn(&mut sim, 5.0);
    sim.sync();
    let spawned = sim.client_mut(client).drain_events().filter_map(|event| match event {
        ClientEvent::Spawned { object, .. } => Some(object.id()),
        _ => None,
    });
    assert_eq!(spawned.collect::<Vec<_>>(), [usual, latecomer, low, lowest]);
}

#[test]
fn large_updates_are_shared_by_priority_and_none_starves() {
    let (mut sim, client) = narrow(1, delayed());
    let objects = [(); 20].map(|()| sim.spawn(Chart::default()));
    sim.server_mut().set_priority(objects[0], 10.0).unwrap();
    sim.server_mut().set_priority(objects[2], f32::MIN_POSITIVE).unwrap();
    let copies = [0, 1, 2].map(|index| (client, objects[index].id()));
    let [high, usual, meek] = count_updates(&mut sim, copies, 20 * SECOND, |sim, count| {
        let bytes = blob(count.into(), 1500).0;
        objects.iter().for_each(|&object| sim.edit(object).bytes.clone_from(&bytes));
    });
    assert!(high > 3 * usual && usual > meek && meek >= 2, "{high}, {usual} and {meek}");
}

#[test]
fn a_reliable_call_outlasts_the_withdrawn_update_that_it_waited_for() {
    #[derive(Rpc)]
    #[rpc(on = Chart, to = "Multicast")]
    struct Unroll;

    for dormancy in [Dormancy::Awake, Dormancy::DormantAll] {
        let schema = Schema::builder().register::<Chart>().register_rpc::<Unroll>();
        let mut sim = Simulation::new(schema.build().unwrap(), 1);
        let (client, object) = (sim.join(faulty(), 0.0), sim.spawn(Chart::default()));
        sim.server_mut().set_bandwidth(client, 20_000).unwrap();
        sim.server_mut().set_position(object, at(0.0)).unwrap();
        sim.server_mut().set_dormancy(object, dormancy).unwrap();
        sim.sync();
        *sim.edit(object) = chart(1, 50_000);
        sim.server_mut().call(object, Unroll).unwrap();
        sim.steps(SECOND);
        let calls = [FAR, 0.0].map(|x| {
            sim.look_from(client, x);
            sim.sync();
            let events = sim.client_mut(client).drain_events();
            events.filter(|event| matches!(event, ClientEvent::Call { .. })).count()
        });
        assert_eq!(calls, [1, 0]);
    }
}
