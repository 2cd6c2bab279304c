//! The library's share of a rollback of 100 objects over 10 ticks, beside cloning them for each tick.
//!
//! The game's step does nothing but count, so all the time is the library's. A *frame* is one call of
//! `Client::predict`, which compares a report and predicts a new tick. The rollback's share is what a
//! frame takes beyond that when the report differs.

use std::hint::black_box;
use std::time::{Duration, Instant};

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};

const OBJECTS: usize = 100;
const TICKS: u64 = 10;
const WARM_UP: usize = 300;
const FRAMES: usize = 3_000;

trait Object: Replicated + replicate_runtime::predict::Predicted + Clone + Default {
    fn new() -> Self;

    fn position(&mut self) -> &mut [f32; 3];
}

macro_rules! object {
    ($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty = $value:expr),* }) => {
        $(#[$doc])*
        #[derive(Replicated, Clone, Default)]
        #[rep(predict)]
        struct $name {
            #[rep(interpolate, precision = 0.01)]
            position: [f32; 3],
            #[rep(interpolate, quat_bits = 10)]
            rotation: [f32; 4],
            #[rep(precision = 0.01)]
            velocity: [f32; 3],
            #[rep(precision = 0.01)]
            spin: [f32; 3],
            health: u16,
            $($field: $type,)*
        }

        impl Object for $name {
            fn new() -> Self {
                Self { rotation: [0.5; 4], $($field: $value,)* ..Self::default() }
            }

            fn position(&mut self) -> &mut [f32; 3] {
                &mut self.position
            }
        }
    };
}

object! {
    /// Cloning a hundred is one copy of memory, which is the hardest mark.
    Numbers {}
}

object! {
    WithList { items: Vec<u16> = vec![7; 8] }
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    times[times.len() / 2].as_secs_f64() * 1e6
}

/// Saves the objects for each tick as a game would by hand, into buffers that it reuses.
#[inline(never)]
fn clone_for_each_tick<T: Clone>(ticks: &mut [Vec<T>]) {
    for tick in 1..ticks.len() {
        let (earlier, later) = ticks.split_at_mut(tick);
        later[0].clone_from(black_box(&earlier[tick - 1]));
    }
}

/// A profiler can pick these two by name.
#[inline(never)]
fn frame_with_rollback(frame: &mut dyn FnMut()) {
    frame();
    black_box("with");
}

#[inline(never)]
fn frame_without_rollback(frame: &mut dyn FnMut()) {
    frame();
    black_box("without");
}

/// The median microseconds of the clones, of a frame, and of a frame with a rollback. The server
/// moves the first `wrong` objects in every other tick, which the client cannot foresee.
fn measure<T: Object>(wrong: usize) -> [f64; 3] {
    let schema = Schema::builder().tick_rate(60).register::<T>();
    let mut sim = Simulation::new(schema.build().unwrap(), 1);
    // The client then leads its newest report by `TICKS`, before the frame's new tick.
    let player = sim.connect(Link::default().latency_ms(70));
    let server = sim.server_mut();
    let objects = [(); OBJECTS].map(|()| server.spawn(T::new()).unwrap());
    for object in objects {
        server.set_owner(object, Some(player)).unwrap();
    }

    let mut by_hand = vec![vec![T::new(); OBJECTS]; TICKS as usize + 1];
    let (mut clones, mut frames) = (Vec::new(), [Vec::new(), Vec::new()]);
    let mut expects_rollback = false;
    for tick in 0..WARM_UP + FRAMES {
        for &object in objects[..wrong].iter().filter(|_| tick % 2 == 0) {
            sim.server_mut()[object].position()[0] += 1.0;
        }
        let on_client = |_, client: &mut Client, now| {
            client.drain_events().for_each(drop);
            client.begin_frame(now);
            let (before, mut steps) = (client.prediction_stats(), 0);
            let mut frame = || {
                let count = |_: &mut Step| {
                    steps += 1;
                    Ok(())
                };
                client.predict(now, count).unwrap();
            };
            let start = Instant::now();
            match expects_rollback {
                true => frame_with_rollback(&mut frame),
                false => frame_without_rollback(&mut frame),
            }
            let (time, after) = (start.elapsed(), client.prediction_stats());
            let has_rolled_back = after.rollbacks > before.rollbacks;
            if tick >= WARM_UP {
                let replayed = if expects_rollback { TICKS } else { 0 };
                assert_eq!((has_rolled_back, steps), (expects_rollback, replayed + 1));
                frames[usize::from(has_rolled_back)].push(time);
                let start = Instant::now();
                clone_for_each_tick(&mut by_hand);
                clones.push(start.elapsed());
            }
            expects_rollback = !has_rolled_back;
            Ok::<_, replicate_runtime::Error>(())
        };
        sim.play(|_| Ok(()), on_client).unwrap();
    }
    let client = sim.client(player);
    assert!(objects.iter().all(|&it| client.predicted(it).is_some()));
    let [without, with] = frames;
    [clones, without, with].map(median)
}

fn main() {
    println!(
        "| objects | mispredicted | clones µs | frame µs | with a rollback µs | rollback ÷ clones |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    let rows = [
        ("numbers alone", measure::<Numbers> as fn(usize) -> _),
        ("with a `Vec`", measure::<WithList>),
    ];
    for (name, measure) in rows {
        for wrong in [1, OBJECTS] {
            let [clones, frame, with] = measure(wrong);
            let ratio = (with - frame) / clones;
            println!("| {name} | {wrong} | {clones:.1} | {frame:.1} | {with:.1} | {ratio:.2} |");
        }
    }
}
