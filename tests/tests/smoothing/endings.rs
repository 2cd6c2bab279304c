//! A copy is drawn up to its end.

use replicate_runtime::prelude::*;
use replicate_runtime::smooth::Forecast;
use replicate_tests::{Script, delayed};

use crate::forecast::physical;
use crate::support::*;

/// Runs 40 ticks, and returns the samples of each frame in which the object is drawn. It checks
/// that the object is then reported as vanished, in the next frame and once.
fn last_frames<T: Replicated + Default>(stage: &mut Stage<T>) -> Vec<T> {
    let (mut samples, mut reports) = (Vec::new(), 0);
    for _ in 0..40 {
        stage.frames(|stage, _| {
            let (client, object) = (stage.client(), stage.object);
            reports += client.vanished().filter(|each| each.id() == object.id()).count();
            assert_eq!(client.drawn::<T>().any(|each| each == object), client.is_drawn(object));
            if client.is_drawn(object) {
                assert_eq!(reports, 0);
                samples.push(stage.sample());
            } else {
                assert_eq!(reports, usize::from(!samples.is_empty()));
            }
        });
    }
    assert_eq!(reports, 1);
    samples
}

fn assert_glides_to(places: &[f32], end: f32) {
    assert!(places.is_sorted() && places.last() == Some(&end), "{places:?}");
    assert!(places.windows(2).all(|pair| pair[1] - pair[0] < 0.3), "{places:?}");
}

#[test]
fn a_rocket_is_drawn_all_the_way_to_its_impact() {
    for (seed, is_pooled) in (0..8).map(|seed| (seed, seed % 2 == 0)) {
        let mut stage = Stage::seeded(seed, delayed().jitter_ms(60), Mover::default());
        stage.keep_busy(1);
        stage.rest(100);
        let (server, rocket) = (stage.sim.server_mut(), Mover::default());
        stage.object =
            if is_pooled { server.acquire(rocket) } else { server.spawn(rocket) }.unwrap();
        stage.run(15, |it, _| it.x += 1.0);
        let server = stage.sim.server_mut();
        server[stage.object].x += 1.0;
        if is_pooled {
            server.release(stage.object).unwrap();
            // The next life takes the same copy at once.
            server.acquire(Mover { x: -50.0, lap: 0 }).unwrap();
        } else {
            server.despawn(stage.object).unwrap();
        }
        let places: Vec<_> = last_frames(&mut stage).iter().map(|it| it.x).collect();
        assert_glides_to(&places, 16.0);
        assert!(stage.client().sample(stage.object).is_none());
    }
}

#[test]
fn a_copy_that_stops_being_relevant_is_drawn_to_its_last_update() {
    #[derive(Replicated, Default)]
    struct Lost(#[rep(interpolate)] f32);
    #[derive(Replicated, Default)]
    #[rep(keep_when_irrelevant)]
    struct Kept(#[rep(interpolate)] f32);

    fn check<T: Replicated + Default>(field: fn(&mut T) -> &mut f32) {
        let mut stage = Stage::new(delayed().jitter_ms(60), T::default());
        stage.run(90, |it, _| *field(it) += 1.0);
        // The notice must not overtake the last update.
        stage.sim.set_link(stage.viewer, delayed().latency_ms(80).jitter_ms(30));
        stage.sim.server_mut().set_interest_key(stage.object, 7).unwrap();
        let places: Vec<_> = last_frames(&mut stage).iter_mut().map(|it| *field(it)).collect();
        assert_glides_to(&places, 90.0);
        stage.sim.server_mut().set_interest_key(stage.object, 0).unwrap();
        stage.rest(10);
        assert!(stage.client().is_drawn(stage.object));
    }
    check::<Lost>(|it| &mut it.0);
    check::<Kept>(|it| &mut it.0);
}

#[test]
fn subobjects_are_drawn_for_as_long_as_their_root() {
    let mut stage = Stage::new(delayed().jitter_ms(60), Mover::default());
    let (root, server) = (stage.object, stage.sim.server_mut());
    let arm = server.add_subobject(root, Mover::default()).unwrap();
    let hat = server.add_subobject(arm, Traffic(7)).unwrap();
    stage.run(90, walk);
    stage.client_mut().set_tag(hat, 5).unwrap();
    stage.sim.server_mut().despawn(root).unwrap();
    let (mut after_end, mut tags) = (0, Vec::new());
    for _ in 0..20 {
        stage.frames(|stage, _| {
            let client = stage.client();
            let is_drawn = client.is_drawn(root);
            assert_eq!([client.sample(arm).is_some(), client.sample(hat).is_some()], [is_drawn; 2]);
            assert_eq!(client.drawn_parent(hat), is_drawn.then_some(arm.id()));
            after_end += usize::from(is_drawn && !client.contains(root));
            tags.extend(client.vanished().map(|object| object.tag()));
        });
    }
    tags.sort();
    assert!(after_end > 4);
    assert_eq!(tags, [None, None, Some(5)]);
}

#[test]
fn a_life_that_ends_before_its_first_frame_is_drawn() {
    let mut stage = Stage::new(delayed(), Mover::default());
    stage.run(30, walk);
    stage.object = stage.sim.server_mut().acquire(Mover { x: 3.0, lap: 0 }).unwrap();
    stage.sim.server_mut().release(stage.object).unwrap();
    assert_eq!(last_frames(&mut stage).last().unwrap().x, 3.0);
}

#[test]
fn a_forecast_body_is_past_its_end_already() {
    let mut stage = physical(delayed(), Crate::default(), Forecast::default());
    stage.run(60, |it, tick| (it.position[0], it.velocity.x) = (tick as f32, 30.0));
    let last = stage.sim.server_mut().despawn(stage.object).unwrap().position[0];
    let places: Vec<_> = last_frames(&mut stage).iter().map(|it| it.position[0]).collect();
    assert!(places.is_sorted() && places[places.len() - 1] >= last, "{places:?}");
}

#[test]
fn everything_vanishes_with_the_connection() {
    let mut stage = Stage::new(delayed(), Mover::default());
    stage.sim.spawn(Mover::default());
    stage.run(30, walk);
    stage.sim.server_mut().despawn(stage.object).unwrap();
    while stage.client().contains(stage.object) {
        stage.sim.step();
    }
    let (now, client) = (stage.sim.now(), stage.client_mut());
    assert_eq!(client.drawn::<Mover>().count(), 2);
    client.end_connection(replicate_runtime::DisconnectReason::TimedOut);
    client.begin_frame(now);
    assert_eq!((client.drawn::<Mover>().count(), client.vanished().count()), (0, 2));
}

#[test]
fn ended_copies_do_not_pile_up_without_frames() {
    for (frames, most) in [(0, 0), (5, 34)] {
        let mut stage = Stage::new(delayed(), Mover::default());
        stage.rest(frames);
        for _ in 0..300 {
            let next = stage.sim.spawn(Mover::default());
            stage.sim.server_mut().despawn(std::mem::replace(&mut stage.object, next)).unwrap();
            stage.sim.step();
        }
        let client = stage.client();
        assert!(client.drawn::<Mover>().filter(|&each| !client.contains(each)).count() <= most);
    }
}

#[test]
fn a_life_is_not_drawn_before_its_first_tick() {
    let mut stage = Stage::new(delayed().jitter_ms(60), Mover::default());
    stage.sim.server_mut().despawn(stage.object).unwrap();
    stage.keep_busy(1);
    (0..90).for_each(|_| stage.frames(|_, _| {}));
    let mut waits = 0;
    for _ in 0..10 {
        stage.object = stage.sim.server_mut().acquire(Mover::default()).unwrap();
        let first = stage.sim.server().current_tick() as f64 + 1.0;
        for _ in 0..12 {
            stage.tick(walk, |stage, _| {
                let (client, life) = (stage.client(), stage.object);
                let has_begun = client.render_tick(life).is_some_and(|tick| tick >= first);
                assert!(has_begun || !client.is_drawn(life));
                waits += usize::from(client.contains(life) && !client.is_drawn(life));
            });
        }
        assert!(stage.client().is_drawn(stage.object));
        stage.sim.server_mut().release(stage.object).unwrap();
        stage.frames(|_, _| {});
    }
    assert!(waits > 10);
}
