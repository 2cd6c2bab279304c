//! Manual copying and pausing.

use crate::support::*;

#[derive(Replicated, Default)]
#[rep(copy = "Manual")]
struct Score(u32);

#[test]
fn a_manual_object_is_copied_at_spawn_and_then_only_when_asked() {
    let (mut sim, client, score) = watch(Score(500));
    assert_silent(&mut sim, client, |sim, count| sim.edit(score).0 = count);
    assert_eq!(sim.copy(client, score).0, 500);

    sim.server_mut().request_copy(score).unwrap();
    sim.edit(score).0 += 1;
    sim.step();
    sim.edit(score).0 += 1;
    sim.sync();
    assert_eq!(sim.copy(client, score).0, 91);
}

#[test]
fn late_joiners_and_resends_get_the_last_copied_state() {
    let (mut sim, client, score) = watch(Score(1));
    sim.set_link(client, dead());
    sim.edit(score).0 = 2;
    sim.server_mut().request_copy(score).unwrap();
    sim.step();
    sim.edit(score).0 = 3;
    sim.set_link(client, delayed());
    let late = join(&mut sim);
    assert_eq!([client, late].map(|id| sim.copy(id, score).0), [2, 2]);
}

#[test]
fn a_change_of_owner_does_not_copy_a_manual_object() {
    let (mut sim, client, score) = watch(Score(1));
    sim.edit(score).0 = 2;
    sim.server_mut().set_owner(score, Some(client)).unwrap();
    sim.sync();
    assert_eq!((sim.copy(client, score).0, sim.client(client).role(score)), (1, Some(Role::Owner)));
}

#[test]
fn the_mode_can_change_per_object_and_no_write_is_lost() {
    let (mut sim, client, manual) = watch(point(0, 0));
    let auto = sim.spawn(point(0, 0));
    sim.server_mut().set_copy_mode(manual, CopyMode::Manual).unwrap();
    sim.sync();
    sim.server_mut().iter_mut::<Point>().for_each(|(_, point)| point.x = 1);
    sim.sync();
    assert_eq!([manual, auto].map(|object| sim.copy(client, object).x), [0, 1]);

    sim.server_mut().set_copy_mode(manual, CopyMode::Auto).unwrap();
    sim.sync();
    assert_eq!(sim.copy(client, manual).x, 1);
}

#[test]
fn a_pause_holds_back_one_objects_properties_and_loses_nothing() {
    let (mut sim, client, object) = watch(point(0, 0));
    sim.server_mut().pause(object).unwrap();
    assert_silent(&mut sim, client, |sim, count| sim.edit(object).x = count);
    let other = sim.spawn(point(1, 1));
    let late = join(&mut sim);
    assert_eq!([client, late].map(|id| *sim.copy(id, object)), [point(0, 0); 2]);
    assert_eq!(*sim.copy(client, other), point(1, 1));

    sim.server_mut().resume(object).unwrap();
    sim.sync();
    assert_eq!([client, late].map(|id| *sim.copy(id, object)), [point(90, 0); 2]);
}

#[test]
fn a_pause_holds_back_neither_a_spawn_nor_a_despawn_with_its_final_state() {
    let mut sim = simulate!(Point);
    let (client, object) = (sim.connect(faulty()), sim.spawn(point(1, 1)));
    sim.server_mut().pause(object).unwrap();
    sim.sync();
    assert_eq!(*sim.copy(client, object), point(1, 1));
    sim.edit(object).x = 2;
    sim.sync();
    sim.server_mut().despawn(object).unwrap();
    sim.sync();
    assert_eq!(ended(sim.client_mut(client)), [(DespawnReason::Destroyed, point(2, 1))]);
}

#[test]
fn a_copy_requested_during_a_pause_arrives_after_it() {
    let (mut sim, client, score) = watch(Score(1));
    sim.server_mut().pause(score).unwrap();
    sim.edit(score).0 = 2;
    sim.server_mut().request_copy(score).unwrap();
    sim.sync();
    assert_eq!(sim.copy(client, score).0, 1);
    sim.server_mut().resume(score).unwrap();
    sim.sync();
    assert_eq!(sim.copy(client, score).0, 2);
}

#[test]
fn a_manual_object_is_copied_only_in_the_tick_after_the_request_even_while_paused() {
    let (mut sim, client, score) = watch(Score(1));
    sim.server_mut().pause(score).unwrap();
    sim.edit(score).0 = 2;
    sim.server_mut().request_copy(score).unwrap();
    sim.step();
    sim.edit(score).0 = 3;
    sim.server_mut().resume(score).unwrap();
    sim.sync();
    assert_eq!(sim.copy(client, score).0, 2);
}

#[test]
fn one_object_of_a_manual_type_can_be_automatic() {
    let (mut sim, client, auto) = watch(Score(1));
    let manual = sim.spawn(Score(1));
    sim.server_mut().set_copy_mode(auto, CopyMode::Auto).unwrap();
    sim.sync();
    (sim.edit(auto).0, sim.edit(manual).0) = (2, 2);
    sim.sync();
    assert_eq!([auto, manual].map(|score| sim.copy(client, score).0), [2, 1]);
}
