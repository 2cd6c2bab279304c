//! Copies stay right whatever is lost, doubled or reordered.

use crate::support::*;

#[test]
fn a_value_that_goes_1_2_1_ends_on_1_when_the_acknowledgement_of_2_is_lost() {
    let (mut rig, object) = Rig::with(point(1, 0));
    let two = rig.change(object, |point| point.x = 2);
    rig.deliver(&two);
    rig.replies();
    assert_eq!(rig.copy(object).x, 2);
    rig.server.get_mut(object).unwrap().x = 1;
    rig.sync();
    assert_eq!(rig.copy(object).x, 1);
}

#[test]
fn two_deltas_in_flight_from_one_base_are_each_applied_to_it() {
    let (mut rig, object) = Rig::with(point(1000, 1000));
    rig.tick();
    let third = rig.change(object, |value| *value = point(1003, 1001));
    rig.tick();
    let fifth = rig.change(object, |value| *value = point(1005, 1000));
    rig.deliver(&third);
    assert_eq!(*rig.copy(object), point(1003, 1001));
    rig.deliver(&fifth);
    assert_eq!(*rig.copy(object), point(1005, 1000));
}

#[test]
fn the_client_still_has_the_older_of_two_updates_that_arrived_in_one_frame() {
    for (order, heard) in [([0, 1], 1), ([0, 1], 2), ([1, 0], 1), ([1, 0], 2)] {
        let (mut rig, object) = Rig::with(point(1000, 1000));
        let updates = [1010, 1020].map(|x| rig.change(object, |value| *value = point(x, x)));
        let acknowledgements = order.map(|index| {
            rig.deliver(&updates[index]);
            rig.replies()
        });
        rig.deliver_to_server(&acknowledgements[..heard].concat());
        for x in [1030, 1040, 1050] {
            let next = rig.change(object, |value| *value = point(x, 1010));
            rig.deliver(&next);
            assert_eq!(*rig.copy(object), point(x, 1010));
        }
    }
}

#[test]
fn two_packets_with_different_fields_both_apply_in_one_frame() {
    for order in [[0, 1], [1, 0]] {
        let (mut rig, object) = Rig::with(point(0, 0));
        let updates =
            [rig.change(object, |point| point.x = 1), rig.change(object, |point| point.y = 2)];
        order.iter().for_each(|&index| rig.deliver(&updates[index]));
        assert_eq!(*rig.copy(object), point(1, 2));
    }
}

#[test]
fn an_old_packet_after_a_newer_one_takes_no_value_or_tick_back() {
    let (mut rig, object) = Rig::with(point(0, 0));
    let old = rig.change(object, |value| *value = point(1, 1));
    let new = rig.change(object, |value| *value = point(2, 0));
    let tick = Some(rig.server.current_tick());
    for packets in [&new, &old, &new, &old] {
        rig.deliver(packets);
        assert_eq!(*rig.copy(object), point(2, 0));
        assert_eq!([rig.client.tick_of(object), rig.client.server_tick()], [tick; 2]);
    }
}

#[test]
fn an_object_that_rests_for_more_than_half_the_range_of_any_counter_still_changes() {
    let (mut sim, client, busy) = watch(point(0, 0));
    let rests =
        [33_000, 65_535, 65_536, 65_537, 70_001].map(|ticks| (ticks, sim.spawn(point(5, 5))));
    for tick in 0..70_010 {
        sim.edit(busy).x = tick + 1;
        for (ticks, object) in rests {
            if tick == ticks {
                sim.edit(object).x = 6;
            } else if tick == ticks + 4 {
                assert_eq!(*sim.copy(client, object), point(6, 5), "after {ticks} ticks");
                assert!(sim.client(client).tick_of(object) > Some(ticks.into()));
            }
        }
        sim.step();
    }
    assert!(sim.packets_to(client) > 70_000);
    sim.sync();
    assert_eq!(sim.copy(client, busy).x, 70_010);
}

#[test]
fn a_whole_world_that_rests_for_more_than_the_range_of_the_tick_still_changes() {
    let (mut sim, client, object) = watch(point(5, 5));
    sim.set_link(client, faulty());
    sim.steps(70_001);
    sim.edit(object).x = 6;
    let late = join(&mut sim);
    assert_eq!([client, late].map(|id| *sim.copy(id, object)), [point(6, 5); 2]);
}

/// Has `count` packets sent, delivered and acknowledged, one in each tick.
fn age(rig: &mut Rig, object: Handle<Point>, count: u32) {
    for _ in 0..count {
        let packets = rig.change(object, |point| point.x += 1);
        rig.deliver(&packets);
        rig.acknowledge();
    }
}

#[test]
fn a_packet_held_for_the_whole_range_of_the_counters_is_not_taken_for_a_new_one() {
    let (mut rig, object) = Rig::with(point(0, 0));
    let held = rig.change(object, |point| point.y = 99);
    rig.server.get_mut(object).unwrap().y = 0;
    age(&mut rig, object, 65_500);
    rig.deliver(&held);
    assert_eq!(*rig.copy(object), point(65_500, 0));
}

#[test]
fn an_acknowledgement_held_for_the_whole_range_of_the_counters_confirms_nothing() {
    let (mut rig, object) = Rig::with(point(0, 0));
    let first = rig.change(object, |point| point.y = 1);
    rig.deliver(&first);
    let held = rig.replies();
    age(&mut rig, object, 65_535);
    rig.change(object, |point| point.y = 2);
    rig.deliver_to_server(&held);
    rig.sync();
    assert_eq!(rig.copy(object).y, 2);
}

#[test]
fn an_integer_arrives_beside_a_float_that_moves_less_than_its_precision() {
    #[derive(Replicated, Debug, Default, PartialEq)]
    struct Sample(#[rep(precision = 0.5)] f32, u8);
    #[derive(Replicated, Debug, Default, PartialEq)]
    struct Probe(#[rep(precision = 0.5)] (f32, u8), Sample);
    let (mut sim, client, probe) = watch(Probe((1.0, 1), Sample(1.0, 1)));
    *sim.edit(probe) = Probe((1.1, 2), Sample(1.1, 2));
    sim.sync();
    assert_eq!(*sim.copy(client, probe), Probe((1.0, 2), Sample(1.0, 2)));
}

#[test]
fn a_copy_is_always_the_state_of_its_tick_and_never_goes_back() {
    // The second link's round trip is longer than the history of bases.
    for link in [faulty(), faulty().latency_ms(700).jitter_ms(1500)] {
        let (mut sim, client, object) = watch(point(0, 0));
        sim.set_link(client, link);
        let mut states = vec![point(0, 0); sim.server().current_tick() as usize + 1];
        let mut ticks = Vec::new();
        for step in 0..600 {
            *sim.edit(object) = point(step / 2 % 3, step / 7);
            states.push(*sim.edit(object));
            sim.step();
            let tick = sim.client(client).tick_of(object).unwrap();
            assert_eq!(*sim.copy(client, object), states[tick as usize]);
            ticks.push(tick);
        }
        assert!(ticks.is_sorted() && ticks[599] > 500);
    }
}

#[test]
fn once_changes_stop_every_client_converges_and_state_traffic_stops() {
    let mut sim = simulate!(Point);
    let clients = [(); 3].map(|()| sim.connect(faulty()));
    let objects: Vec<_> = (0..200).map(|x| sim.spawn(point(x, 0))).collect();
    for step in 1..60 {
        objects.iter().step_by(step).for_each(|&object| sim.edit(object).y += 1);
        sim.step();
    }
    sim.sync();
    for client in clients {
        assert!(
            objects
                .iter()
                .all(|&object| sim.client(client).get(object) == sim.server().get(object))
        );
        sim.set_link(client, delayed());
        sim.steps(2 * SECOND);
        assert_silent(&mut sim, client, |_, _| {});
    }
}

#[derive(Replicated, Default)]
struct Sign(String);

#[test]
fn after_a_loss_the_current_value_is_sent_and_not_the_lost_one() {
    let (mut rig, sign) = Rig::with(Sign::default());
    rig.change(sign, |sign| sign.0 = "outdated".into());
    rig.change(sign, |sign| sign.0 = "present".into());
    let resent = rig.sync();
    assert_eq!(["outdated", "present"].map(|text| appearances(&resent, text)), [0, 1]);
    assert_eq!(rig.copy(sign).0, "present");
}

#[test]
fn an_update_in_flight_is_not_sent_again() {
    for latency in [50, 300, 800] {
        let mut sim = simulate!(Sign);
        let client = sim.connect(Link::default().latency_ms(latency));
        let sign = sim.spawn(Sign("spawned".into()));
        let mut packets: Packets = (0..8 * SECOND).flat_map(|_| sent(&mut sim, client)).collect();
        sim.edit(sign).0 = "changed".into();
        packets.extend((0..4 * SECOND).flat_map(|_| sent(&mut sim, client)));
        assert_eq!(
            ["spawned", "changed"].map(|text| appearances(&packets, text)),
            [1, 1],
            "at {latency} ms"
        );
    }
}

#[test]
fn an_update_in_flight_is_not_sent_again_beside_neighbours_that_keep_changing() {
    let (mut sim, client, sign) = watch(Sign::default());
    let busy = sim.spawn(Sign::default());
    sim.set_link(client, Link::default().latency_ms(300));
    let mut packets = Packets::new();
    for step in 0..6 * SECOND {
        sim.edit(busy).0 = step.to_string();
        if step == 3 * SECOND {
            sim.edit(sign).0 = "changed".into();
        }
        packets.extend(sent(&mut sim, client));
    }
    assert_eq!(appearances(&packets, "changed"), 1);
}

#[test]
fn a_lost_update_is_sent_again_only_once_a_later_packet_is_acknowledged() {
    let (mut rig, sign) = Rig::with(Sign::default());
    rig.change(sign, |sign| sign.0 = "changed".into());
    let unanswered: Packets = (0..5 * SECOND).flat_map(|_| rig.tick()).collect();
    assert_eq!(appearances(&unanswered, "changed"), 0);
    assert_eq!(appearances(&rig.sync(), "changed"), 1);
}

#[test]
fn a_lone_change_is_soon_repaired_at_25_percent_loss() {
    for seed in 1..4 {
        let mut sim = simulate!(seed seed; Point);
        let client = sim.connect(Link::default().latency_ms(30).jitter_ms(90).loss(0.25));
        let object = sim.spawn(point(0, 0));
        let wait = |value| {
            sim.sync();
            sim.edit(object).x = value;
            let ticks = (1..).find(|_| {
                sim.step();
                sim.copy(client, object).x == value
            });
            ticks.unwrap()
        };
        let mut waits: Vec<u32> = (1..=1000).map(wait).collect();
        waits.sort();
        assert!(waits[989] <= 30, "one change in a hundred took {} ticks or more", waits[989]);
    }
}
