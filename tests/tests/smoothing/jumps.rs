use replicate_runtime::prelude::*;
use replicate_runtime::sim::Link;
use replicate_runtime::{CopyMode, Error};
use replicate_tests::{Script, delayed, faulty};

use crate::support::*;

const FAR: f32 = 10_000.0;

fn is_between(x: &f32) -> bool {
    (1000.0..FAR).contains(x)
}

/// Walks, jumps far, walks on, and returns the places that were drawn.
fn jump(mut stage: Stage<Mover>, announce: impl Fn(&mut Server, Handle<Mover>)) -> Vec<f32> {
    stage.run(61, walk);
    announce(stage.sim.server_mut(), stage.object);
    let places = stage.film(60, |it, tick| it.x = FAR + tick as f32, |it, _| it.sample().x);
    assert!(places[0] < 1000.0 && places[places.len() - 1] > FAR);
    places
}

fn teleport(server: &mut Server, mover: Handle<Mover>) {
    server.teleport(mover).unwrap();
}

#[test]
fn a_teleport_snaps_whatever_is_lost() {
    assert!(jump(Stage::new(delayed(), Mover::default()), |_, _| {}).iter().any(is_between));
    for seed in 0..40 {
        let places = jump(Stage::seeded(seed, faulty(), Mover::default()), teleport);
        assert!(!places.iter().any(is_between), "seed {seed}");
        assert!(places.iter().any(|x| *x > FAR && x.fract() != 0.0), "it is smooth again");
    }
}

#[test]
fn many_teleports_in_a_tick_are_one() {
    for count in [2, 8, 256] {
        let announce = |server: &mut Server, it| (0..count).for_each(|_| teleport(server, it));
        assert!(!jump(Stage::new(delayed(), Mover::default()), announce).iter().any(is_between));
    }
}

#[test]
fn a_teleport_does_not_wait_for_a_turn_or_a_copy() {
    let mut stage = Stage::new(delayed(), Mover::default());
    stage.sim.server_mut().set_update_hz(stage.object, Some(4.0)).unwrap();
    assert!(!jump(stage, teleport).iter().any(is_between));

    let mut stage = Stage::new(delayed(), Mover::default());
    stage.sim.server_mut().set_copy_mode(stage.object, CopyMode::Manual).unwrap();
    assert!(!jump(stage, teleport).iter().any(is_between));
}

#[test]
fn a_teleport_takes_subobjects_along() {
    let mut stage = Stage::new(delayed(), Mover::default());
    let root = stage.object;
    stage.object = stage.sim.server_mut().add_subobject(root, Mover::default()).unwrap();
    let refused = stage.sim.server_mut().teleport(stage.object);
    assert_eq!(refused, Err(Error::IsSubobject(stage.object.into())));
    assert!(!jump(stage, |server, _| teleport(server, root)).iter().any(is_between));
}

#[test]
fn a_new_life_starts_where_it_was_acquired() {
    for seed in 0..10 {
        let mut stage = Stage::seeded(seed, rough(), Mover::default());
        for life in 0..6 {
            let start = (life % 2) as f32 * FAR;
            let first = Mover { x: start, lap: 0 };
            stage.object = stage.sim.server_mut().acquire(first).unwrap();
            let read = |it: &Stage<Mover>, _| it.client().sample(it.object).map(|mover| mover.x);
            let places: Vec<_> =
                stage.film(40, |it, _| it.x += 1.0, read).into_iter().flatten().collect();
            assert!(places.len() > 40 && places.is_sorted());
            assert!(places.iter().all(|x| (start..=start + 40.0).contains(x)), "{places:?}");
            stage.sim.server_mut().release(stage.object).unwrap();
        }
    }
}

#[test]
fn a_copy_that_returns_does_not_come_from_where_it_left() {
    #[derive(Replicated, Default)]
    struct Lost(#[rep(interpolate)] f32);
    #[derive(Replicated, Default)]
    #[rep(keep_when_irrelevant)]
    struct Kept(#[rep(interpolate)] f32);

    fn check<T: Replicated + Default>(field: fn(&mut T) -> &mut f32) {
        let mut stage = Stage::new(Link::default(), T::default());
        stage.run(30, |it, tick| *field(it) = tick as f32);
        stage.sim.server_mut().set_interest_key(stage.object, 7).unwrap();
        stage.rest(3);
        stage.sim.server_mut().set_interest_key(stage.object, 0).unwrap();
        let read = |it: &Stage<T>, _| it.client().sample(it.object).map(|mut it| *field(&mut it));
        let places = stage.film(20, |it, _| *field(it) = FAR, read);
        assert!(!places.iter().flatten().any(is_between), "{places:?}");
        assert_eq!(places.last(), Some(&Some(FAR)));
    }
    check::<Lost>(|it| &mut it.0);
    check::<Kept>(|it| &mut it.0);
}

#[test]
fn an_object_that_rested_does_not_glide_from_its_old_timestamp() {
    for (link, rest) in [(delayed(), 10), (delayed(), 25), (delayed().jitter_ms(100), 300)] {
        let mut stage = Stage::new(link, Mover::default());
        stage.run(90, |it, _| it.x += 1.0);
        for _ in 0..4 {
            stage.rest(rest);
            let (place, tick) = (stage.sim.edit(stage.object).x, stage.sim.server().current_tick());
            let error = |it: &Stage<Mover>, _| {
                let moved = (it.render_tick() - tick as f64).max(0.0);
                f64::from(it.sample().x - place) - moved
            };
            let errors = stage.film(20, |it, _| it.x += 1.0, error);
            // Under jitter a late packet can leave it behind, but nothing puts it ahead.
            assert!(errors.iter().all(|&error| error < 0.01), "{errors:?}");
            assert!(link != delayed() || largest(errors) < 0.01);
        }
    }
}

#[test]
fn a_pause_of_a_few_ticks_is_a_rest_if_no_packet_was_lost() {
    for rest in 1..=6 {
        let mut stage = Stage::new(delayed(), Mover::default());
        stage.run(90, |it, _| it.x += 1.0);
        stage.rest(rest);
        let tick = stage.sim.server().current_tick() as f64;
        let lead = |it: &Stage<Mover>, _| {
            f64::from(it.sample().x) - 90.0 - (it.render_tick() - tick).max(0.0)
        };
        let leads = stage.film(20, |it, _| it.x += 1.0, lead);
        assert!(leads.iter().all(|&lead| lead < 0.01), "{leads:?} after {rest} ticks");
    }
}

#[test]
fn a_field_that_becomes_permitted_snaps() {
    #[derive(Replicated, Default)]
    struct Spy(#[rep(interpolate, cond = "OwnerOnly")] f32, u64);

    let mut stage = Stage::new(delayed(), Spy(FAR, 0));
    stage.run(30, |it, tick| it.1 = tick);
    assert_eq!(stage.sample().0, 0.0);
    stage.sim.server_mut().set_owner(stage.object, Some(stage.viewer)).unwrap();
    let places = stage.film(20, |it, tick| it.1 = tick, |it, _| it.sample().0);
    assert!(!places.iter().any(is_between) && places.contains(&FAR));
}

#[test]
fn a_block_that_always_teleports_is_never_drawn_between_cells() {
    for lost in (1..=17).chain([31, 63, 127, 255]) {
        let mut stage = Stage::new(Link::default(), Mover::default());
        for tick in 0..lost + 120 {
            stage.sim.server_mut().teleport(stage.object).unwrap();
            let loss = if (60..60 + lost).contains(&tick) { 1.0 } else { 0.0 };
            stage.sim.set_links(stage.viewer, Link::default().loss(loss), Link::default());
            let places = stage.film(1, |it, _| it.x += 100.0, |it, _| it.sample().x);
            assert!(places.iter().all(|x| x % 100.0 == 0.0), "{places:?} after {lost} were lost");
        }
    }
}

#[test]
fn a_teleport_in_a_pause_is_a_jump_when_that_ends() {
    let mut stage = Stage::new(delayed(), Mover::default());
    stage.run(60, walk);
    stage.sim.server_mut().pause(stage.object).unwrap();
    stage.sim.server_mut().teleport(stage.object).unwrap();
    stage.run(10, |it, _| it.x = FAR);
    stage.sim.server_mut().resume(stage.object).unwrap();
    let places = stage.film(20, |_, _| {}, |it, _| it.sample().x);
    assert!(!places.iter().any(is_between) && places.contains(&FAR), "{places:?}");
}
