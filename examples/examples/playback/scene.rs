//! The trace that is played when there is no file.

use crate::columns::Kind;
use crate::trace::{Row, Trace};

const BODIES: u64 = 24;
const TICKS: u64 = 600;
const TICKS_BETWEEN_SPAWNS: u64 = 15;
const LIFETIME: u64 = 400;

/// Bodies that join one by one and drive in circles over hills. The first to join also leave.
pub fn generate() -> Trace {
    let kind = Kind::Body;
    let row = |tick: u64, id: u64| {
        let age = tick.checked_sub(id * TICKS_BETWEEN_SPAWNS)?;
        let seconds = age as f64 / f64::from(kind.default_hz());
        let values = (age < LIFETIME).then(|| circling(id, seconds));
        (age <= LIFETIME).then_some(Row { tick, id, values })
    };
    let rows = (0..TICKS).flat_map(|tick| (0..BODIES).filter_map(move |id| row(tick, id)));
    Trace { kind, rows: rows.collect() }
}

fn circling(id: u64, seconds: f64) -> Vec<f64> {
    let radius = 10.0 + 2.0 * id as f64;
    let speed = 8.0 + (id % 5) as f64;
    let turn_rate = speed / radius;
    let angle = id as f64 + turn_rate * seconds;
    let (sin, cos) = angle.sin_cos();
    let position = [radius * cos, radius * sin, seconds.sin()];
    let rotation = [0.0, 0.0, (angle / 2.0).sin(), (angle / 2.0).cos()];
    let velocity = [-speed * sin, speed * cos, seconds.cos()];
    [&position[..], &rotation, &velocity, &[0.0, 0.0, turn_rate]].concat()
}
