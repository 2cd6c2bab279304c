//! `explain` and `explain_property`.

use crate::support::*;

/// Checks an answer and its wording, and that the client agrees once all has settled.
#[track_caller]
fn assert_reason(
    (sim, client): (&mut Simulation, ConnectionId),
    object: impl Into<ObjectId> + Copy,
    (relevant, reason): (bool, RelevancyReason),
    words: &str,
) {
    assert_eq!(sim.gets(client, object), relevant);
    let told = sim.server().explain(client, object).unwrap();
    assert_eq!((told.relevant, told.reason), (relevant, reason));
    assert!(told.to_string().contains(words), "{told}");
    assert_eq!(told.to_string().contains("is not relevant"), !relevant, "{told}");
    let property = sim.server().explain_property(client, object, "health").unwrap();
    assert_eq!((property.object, property.is_sent()), (told, relevant));
}

#[track_caller]
fn assert_delivery(
    (sim, client): (&Simulation, ConnectionId),
    object: Handle<Pawn>,
    delivery: Delivery,
    words: &str,
) {
    let told = sim.server().explain(client, object).unwrap();
    assert_eq!(told.delivery, delivery);
    assert!(told.to_string().contains(words), "{told}");
    assert_eq!(sim.server().explain_property(client, object, "health").unwrap().object, told);
}

#[test]
fn each_rule_that_overrides_the_last_is_named() {
    let (mut sim, client) = world();
    let [pawn, parent] = [(); 2].map(|()| sim.spawn(pawn(0.0)));
    sim.server_mut().set_hidden(pawn, true).unwrap();
    sim.server_mut().set_colliding(pawn, false).unwrap();
    assert_reason((&mut sim, client), pawn, (false, RelevancyReason::Hidden), "hidden");
    sim.server_mut().set_owner_only(pawn, true).unwrap();
    assert_reason((&mut sim, client), pawn, (false, RelevancyReason::OwnerOnly), "owner-only");
    sim.server_mut().attach(pawn, parent).unwrap();
    assert_reason(
        (&mut sim, client),
        pawn,
        (true, RelevancyReason::Follows(parent.id())),
        "answer of",
    );
    sim.server_mut().set_view_target(client, pawn).unwrap();
    assert_reason((&mut sim, client), pawn, (true, RelevancyReason::ViewTarget), "view target");
    sim.server_mut().set_owner(pawn, Some(client)).unwrap();
    assert_reason((&mut sim, client), pawn, (true, RelevancyReason::Owned), "owns it");
    sim.server_mut().set_always_relevant(pawn, true).unwrap();
    assert_reason((&mut sim, client), pawn, (true, RelevancyReason::AlwaysRelevant), "always");
    sim.server_mut().set_relevancy_rule::<Pawn>(|_, _, _| false).unwrap();
    assert_reason((&mut sim, client), pawn, (false, RelevancyReason::RefusedByRule), "rule");
    sim.server_mut().set_interest_key(pawn, 42).unwrap();
    assert_reason((&mut sim, client), pawn, (false, RelevancyReason::MissingKey(42)), "key 42");
    sim.server_mut().force_relevant(client, pawn, true).unwrap();
    assert_reason((&mut sim, client), pawn, (true, RelevancyReason::Forced), "forced");
}

#[test]
fn distance_is_explained_with_its_figures() {
    let (mut sim, client) = world();
    let (pawn, score) = (sim.spawn(pawn(0.0)), sim.spawn(Score(0)));
    for (x, is_near, words) in [
        (30.0, true, "30.0 from the nearest viewer, and its cull distance is 150;"),
        (155.0, true, "the margin"),
        (200.0, false, "200.0 from the nearest viewer"),
    ] {
        sim.edit(pawn).at = at(x);
        sim.sync();
        let told = sim.server().explain(client, pawn).unwrap();
        let figures = match told.reason {
            RelevancyReason::Near { distance, cull_distance, .. } => {
                (true, distance, cull_distance)
            }
            RelevancyReason::Far { distance, cull_distance, .. } => {
                (false, distance, cull_distance)
            }
            other => panic!("{other}"),
        };
        assert_eq!(figures, (is_near, x.into(), 150.0));
        assert_reason((&mut sim, client), pawn, (is_near, told.reason), words);
    }
    assert_eq!(sim.server().explain(client, score).unwrap().reason, RelevancyReason::NoPosition);
    sim.server_mut().set_viewers(client, &[]).unwrap();
    assert_reason((&mut sim, client), pawn, (false, RelevancyReason::NoViewer), "no viewer");
    sim.edit(pawn).at = at(f32::NAN);
    assert_reason(
        (&mut sim, client),
        pawn,
        (false, RelevancyReason::InvalidPosition),
        "not finite",
    );
}

#[test]
fn the_graphs_answers_name_their_node_or_principal() {
    let (mut sim, client) = world();
    let [pawn, principal] = [(); 2].map(|()| sim.spawn(pawn(0.0)));
    let node = sim.server_mut().add_node(FrequencyBuckets::new(1).unwrap()).unwrap();
    for (node, words) in [(NodeId::ALWAYS, "always-relevant node"), (node, "node 0")] {
        sim.server_mut().set_route(pawn, node).unwrap();
        assert_reason((&mut sim, client), pawn, (true, RelevancyReason::Gathered(node)), words);
    }
    sim.server_mut().set_route(pawn, NodeId::PER_CONNECTION).unwrap();
    assert_reason((&mut sim, client), pawn, (false, RelevancyReason::NotGathered), "no node");
    sim.server_mut().add_dependent(principal, pawn).unwrap();
    assert_reason(
        (&mut sim, client),
        pawn,
        (true, RelevancyReason::DependsOn(principal.id())),
        "depends",
    );
}

#[test]
fn delivery_is_followed_from_the_handshake_to_the_copys_end() {
    let mut sim = simulation(ServerConfig::default(), 1);
    let (client, pawn) = (sim.connect(delayed()), sim.spawn(pawn(0.0)));
    assert_delivery((&sim, client), pawn, Delivery::NotAdmitted, "handshake");
    sim.sync();
    assert_delivery((&sim, client), pawn, Delivery::NoCopy, "no copy");
    sim.look_from(client, 0.0);
    for health in 0..3 {
        sim.edit(pawn).health = health;
        sim.step();
        assert_delivery((&sim, client), pawn, Delivery::InFlight, "on its way");
        sim.steps(SECOND);
        assert_delivery((&sim, client), pawn, Delivery::UpToDate, "up to date");
    }
    sim.look_from(client, FAR);
    sim.step();
    assert_delivery((&sim, client), pawn, Delivery::Leaving, "being told");
    sim.sync();
    assert_delivery((&sim, client), pawn, Delivery::NoCopy, "no copy");
}

#[test]
fn each_thing_that_holds_a_write_back_is_named() {
    let (mut sim, client) = world_with(ServerConfig::default().hold_dormant_writes(true), faulty());
    let pawns = [(); 4].map(|()| sim.spawn(pawn(0.0)));
    sim.server_mut().pause(pawns[0]).unwrap();
    sim.server_mut().set_copy_mode(pawns[1], CopyMode::Manual).unwrap();
    sim.server_mut().set_update_hz(pawns[2], Some(0.01)).unwrap();
    sim.server_mut().set_dormancy(pawns[3], Dormancy::DormantAll).unwrap();
    sim.sync();
    assert_delivery((&sim, client), pawns[3], Delivery::Asleep, "asleep");
    count_updates(&mut sim, [], 3, churn);
    assert_delivery((&sim, client), pawns[0], Delivery::Paused, "paused");
    assert_delivery((&sim, client), pawns[1], Delivery::AwaitingCopy, "request_copy");
    assert_delivery((&sim, client), pawns[2], Delivery::AwaitingTurn, "update rate");
    assert_delivery((&sim, client), pawns[3], Delivery::AwaitingFlush, "flush_dormancy");
    sim.look_from(client, FAR);
    sim.step();
    assert_delivery((&sim, client), pawns[3], Delivery::Kept, "keeps its copy");
}

#[test]
fn an_update_that_a_budget_passes_over_is_queued() {
    let (mut sim, client) = world();
    sim.server_mut().set_bandwidth(client, 300).unwrap();
    let last = (0..100).map(|_| sim.spawn(pawn(1.0))).last().unwrap();
    sim.step();
    assert_delivery((&sim, client), last, Delivery::Queued, "bandwidth");
}

#[test]
fn a_property_is_explained_by_its_condition() {
    let (mut sim, client) = world();
    let pawn = sim.spawn(pawn(0.0));
    let explain = |sim: &Simulation, name| sim.server().explain_property(client, pawn, name);
    for (name, condition, sent, words) in [
        ("health", Condition::None, (true, true), "`health` is permitted by"),
        ("skin", Condition::InitialOnly, (false, true), "only at first sight"),
        ("gold", Condition::OwnerOnly, (false, false), "withheld by its condition `OwnerOnly`"),
    ] {
        let told = explain(&sim, name).unwrap();
        assert_eq!(told.condition, condition);
        assert_eq!((told.is_sent(), told.permitted_at_first_sight), sent);
        assert!(told.to_string().contains(words), "{told}");
    }
    sim.server_mut().set_owner(pawn, Some(client)).unwrap();
    assert!(explain(&sim, "gold").unwrap().is_sent());
    assert!(matches!(explain(&sim, "stealthy"), Err(Error::NoSuchProperty { .. })));
}

#[test]
fn a_subobject_is_explained_by_its_switch_and_its_condition() {
    let (mut sim, client) = world();
    let root = sim.spawn(Score(0));
    let part = sim.server_mut().add_subobject(root, pawn(0.0)).unwrap();
    sim.server_mut().register_subobject(part, Condition::OwnerOnly).unwrap();
    let fails = RelevancyReason::ConditionFails(Condition::OwnerOnly);
    assert_reason((&mut sim, client), part, (false, fails), "`OwnerOnly` does not hold");
    sim.server_mut().set_subobject_enabled(part, false).unwrap();
    assert_reason((&mut sim, client), part, (false, RelevancyReason::SwitchedOff), "switched off");
}
