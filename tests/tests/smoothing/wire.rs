use replicate_runtime::DisconnectReason;
use replicate_runtime::prelude::*;
use replicate_tests::{Script, delayed, simulate};

use crate::support::*;

#[derive(Replicated, Default)]
#[rep(name = "Mover")]
struct Plain {
    x: f32,
    lap: u32,
}

fn bytes_of<T: Replicated + Default>(edit: fn(&mut T, u64), teleports: bool) -> u64 {
    let mut stage = Stage::new(delayed(), T::default());
    let before = stage.sim.bytes_to(stage.viewer);
    for _ in 0..10 {
        stage.run(10, edit);
        if teleports {
            stage.sim.server_mut().teleport(stage.object).unwrap();
        }
    }
    stage.sim.bytes_to(stage.viewer) - before
}

#[test]
fn deltas_cost_the_same_with_interpolate() {
    let plain = |it: &mut Plain, tick| it.x = tick as f32;
    assert_eq!(bytes_of(walk, false), bytes_of(plain, false));
    assert_eq!(bytes_of(plain, true), bytes_of(plain, false));
    assert!(bytes_of(walk, true) > bytes_of(walk, false));
}

#[test]
fn peers_must_agree_on_what_is_interpolated() {
    assert!(Mover::descriptor().property("x").unwrap().interpolates());
    assert!(!Plain::descriptor().property("x").unwrap().interpolates());
    let mut sim = simulate!(Mover);
    let other = Client::new(Schema::builder().register::<Plain>().build().unwrap());
    let id = sim.connect_client(other, delayed());
    sim.steps(90);
    let Some(DisconnectReason::SchemaMismatch(mismatch)) = sim.client(id).disconnect_reason()
    else {
        panic!("the handshake did not fail");
    };
    assert_eq!(mismatch.field(), Some("x"));
}

#[test]
fn frames_and_samples_do_not_allocate() {
    let mut stage = Stage::new(rough(), Mover::default());
    stage.run(30, walk);
    walk(stage.sim.edit(stage.object), 99);
    stage.sim.steps(4);
    let now = stage.sim.now();
    let used = allocation_counter::measure(|| {
        stage.client_mut().begin_frame(now);
        assert!(stage.sample().x > 20.0);
    });
    assert_eq!(used.count_total, 0);
}
