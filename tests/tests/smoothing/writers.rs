//! Smoothing of objects that a client writes.

use replicate_runtime::prelude::*;
use replicate_tests::{Script, delayed};

use crate::support::*;

#[derive(Replicated, Default)]
#[rep(authority = "Request")]
struct Kart {
    #[rep(interpolate)]
    x: f32,
    lap: u32,
}

/// A kart whose writer is another client than the viewer.
fn driven(stage: &mut Stage<Kart>) -> ConnectionId {
    let driver = stage.sim.connect(delayed());
    stage.sim.server_mut().set_owner(stage.object, Some(driver)).unwrap();
    stage.sim.sync();
    driver
}

/// Has the driver move the kart on while it writes it, and returns the places that the viewer draws.
fn drive(stage: &mut Stage<Kart>, driver: ConnectionId, ticks: usize) -> Vec<f64> {
    let mut places = Vec::new();
    for _ in 0..ticks {
        let (kart, client) = (stage.object, stage.sim.client_mut(driver));
        if client.has_authority(kart) {
            client.get_mut(kart).unwrap().x += 1.0;
        }
        places.extend(stage.film(1, |_, _| {}, |stage, _| f64::from(stage.sample().x)));
    }
    places
}

#[test]
fn others_see_a_clients_writes_as_even_motion() {
    let mut stage = Stage::new(rough(), Kart::default());
    let driver = driven(&mut stage);
    drive(&mut stage, driver, 90);
    let places = drive(&mut stage, driver, 300);
    assert!(places.is_sorted() && uneven_share(&places) < 0.03, "{}", uneven_share(&places));
}

#[test]
fn the_writer_samples_its_own_values_without_delay() {
    let mut stage = Stage::new(rough(), Kart::default());
    let (kart, driver) = (stage.object, driven(&mut stage));
    stage.viewer = driver;
    stage.client_mut().get_mut(kart).unwrap().lap = 3;
    let places = drive(&mut stage, driver, 20);
    assert!(places.into_iter().step_by(FRAMES_PER_TICK as usize).eq((1..=20).map(f64::from)));
    assert_eq!(stage.sample().lap, 3);
}

#[test]
fn a_writers_samples_do_not_go_back_when_it_hands_the_object_over() {
    for seed in 0..8 {
        let mut stage = Stage::seeded(seed, rough(), Kart::default());
        let (kart, first) = (stage.object, driven(&mut stage));
        let next = std::mem::replace(&mut stage.viewer, first);
        let mut places = drive(&mut stage, first, 60);
        stage.sim.server_mut().set_owner(kart, Some(next)).unwrap();
        places.extend(drive(&mut stage, next, 120));
        assert!(places.is_sorted() && places[240] >= 60.0, "{places:?}");
        assert!(places[places.len() - 1] > 100.0);
        assert!(places.iter().any(|x| x.fract() != 0.0), "it is interpolated again");
    }
}

#[test]
fn a_body_is_forecast_for_others_and_not_for_its_writer() {
    #[derive(Replicated, Default)]
    #[rep(authority = "Player")]
    struct Puck(#[rep(body = "position")] [f32; 3], #[rep(body = "velocity")] [f32; 3]);

    let mut stage = Stage::new(delayed(), Puck::default());
    let (puck, writer) = (stage.object, stage.sim.connect(delayed()));
    stage.sim.server_mut().set_owner(puck, Some(writer)).unwrap();
    stage.sim.server_mut().set_replicates_physics(puck, true).unwrap();
    stage.sim.sync();
    *stage.sim.client_mut(writer).get_mut(puck).unwrap() = Puck([1.0; 3], [2.0, 0.0, 0.0]);
    stage.rest(60);
    assert_eq!(stage.client().forecast(puck).unwrap().position, [2.0, 1.0, 1.0]);
    stage.viewer = writer;
    stage.rest(1);
    assert_eq!((stage.client().forecast(puck), stage.sample().0), (None, [1.0; 3]));
}
