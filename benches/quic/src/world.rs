//! A world whose state follows from the tick alone, so that another process can check a view.

use replicate_runtime::prelude::*;

/// How many of the oldest objects give way to new ones in each tick.
const REPLACED: u64 = 2;

#[derive(Replicated, Default, PartialEq, Debug)]
pub struct Unit {
    serial: u64,
    position: [f32; 3],
    health: u16,
}

impl Unit {
    /// Each moves, and changes its health every 50 ticks.
    pub fn at(serial: u64, step: u64) -> Self {
        let travel = step as f32 * 0.2;
        let (sin, cos) = (serial as f32).sin_cos();
        let position = [
            250.0 + sin * (100.0 + travel),
            250.0 + cos * (100.0 + travel),
            1.0,
        ];
        Self {
            serial,
            position,
            health: ((serial + step) / 50 % 1000) as u16,
        }
    }
}

/// The tick at which the world stops, so that every view can come to match it exactly.
#[derive(Replicated, Default)]
pub struct LastStep(pub u64);

pub fn schema() -> Schema {
    Schema::builder()
        .register::<Unit>()
        .register::<LastStep>()
        .build()
        .unwrap()
}

fn serials(objects: u64, step: u64) -> std::ops::Range<u64> {
    step * REPLACED..step * REPLACED + objects
}

pub fn advance(server: &mut Server, objects: u64, step: u64) {
    let (live, mut next, mut old) = (
        serials(objects, step),
        serials(objects, step).start,
        Vec::new(),
    );
    for (handle, unit) in server.iter_mut::<Unit>() {
        next = next.max(unit.serial + 1);
        match live.contains(&unit.serial) {
            true => *unit = Unit::at(unit.serial, step),
            false => old.push(handle),
        }
    }
    old.into_iter()
        .for_each(|handle| _ = server.despawn(handle).unwrap());
    (next..live.end).for_each(|serial| _ = server.spawn(Unit::at(serial, step)).unwrap());
}

/// Checks that each copy is as its object was at the copy's tick.
pub fn check_copies(client: &Client, last_step: u64) -> Result<(), String> {
    client.iter::<Unit>().try_for_each(|(handle, unit)| {
        let expected = Unit::at(unit.serial, client.tick_of(handle).unwrap().min(last_step));
        (*unit == expected)
            .then_some(())
            .ok_or_else(|| format!("{unit:?} is not {expected:?}"))
    })
}

/// Whether a view is exactly the world at a step.
pub fn is_view_of(client: &Client, objects: u64, step: u64) -> bool {
    let mut units: Vec<_> = client.iter::<Unit>().map(|(_, unit)| unit).collect();
    units.sort_by_key(|unit| unit.serial);
    units.len() as u64 == objects
        && units
            .into_iter()
            .zip(serials(objects, step))
            .all(|(unit, serial)| *unit == Unit::at(serial, step))
}
