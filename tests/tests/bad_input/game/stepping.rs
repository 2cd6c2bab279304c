//! The part of the game that clients steer and predict.

use std::hint::black_box;
use std::time::Duration;

use fastrand::Rng;
use replicate_runtime::prelude::*;
use replicate_runtime::{Error, Name, SchemaBuilder};

use super::pick;
use super::types::*;

#[derive(Input, Default)]
pub struct Pad {
    #[rep(precision = 0.01, range = -1.0..=1.0)]
    stick: [f32; 2],
    throttle: f32,
    #[rep(pulse)]
    order: Option<Order>,
}

#[derive(Replicated, Clone, Default)]
#[rep(input = Pad, predict, rewind)]
pub struct Racer {
    #[rep(interpolate, precision = 0.01)]
    place: [f32; 2],
    #[rep(interpolate, quat_bits = 9)]
    facing: [f32; 4],
    is_jammed: bool,
    name: Name,
    stats: Stats,
    #[rep(max_len = 12)]
    log: FastArray<Order>,
    #[rep(cond = "Custom")]
    laps: FastMap<u8, Name>,
}

#[derive(Replicated, Clone, Default)]
#[rep(predict = "Everyone")]
pub struct Rocket(#[rep(interpolate)] f32);

#[derive(Rpc)]
#[rpc(on = Racer, to = "Multicast")]
pub struct Whoosh(Order);

pub fn register(schema: SchemaBuilder) -> SchemaBuilder {
    schema.tick_rate(30).register::<Racer>().register::<Rocket>().register_rpc::<Whoosh>()
}

fn simulate(step: &mut Step) -> Result<(), Error> {
    for rocket in step.simulated::<Rocket>() {
        step[rocket].0 += 1.0;
        if step[rocket].0 > 3.0 {
            step.despawn(rocket);
        }
    }
    for racer in step.simulated::<Racer>() {
        let pad = step.input(racer);
        step[racer].place = [0, 1].map(|axis| (step[racer].place[axis] + pad.stick[axis]) % 50.0);
        if let Some(order) = pad.order.filter(|_| !step[racer].is_jammed) {
            black_box(step.seen_by(racer).iter::<Racer>().count());
            step.acquire(racer, Rocket(0.0))?;
            step.emit(racer, Whoosh(order))?;
        }
    }
    Ok(())
}

/// The server's part of a tick. Each of the first three connections has a racer.
pub fn host(server: &mut Server, rng: &mut Rng) -> Option<()> {
    for connection in server.connections().take(3).collect::<Vec<_>>() {
        if !server.iter::<Racer>().any(|(racer, _)| server.owner(racer) == Some(connection)) {
            let racer = server.spawn(Racer { facing: [0.5; 4], ..Racer::default() }).unwrap();
            server.set_owner(racer, Some(connection)).unwrap();
        }
    }
    _ = server.step(simulate);
    let racer = pick(server.iter::<Racer>(), rng)?;
    let Some(owner) = server.owner(racer) else { return server.despawn_any(racer).ok() };
    let value = &mut server[racer];
    match rng.u8(..10) {
        0 => value.is_jammed = rng.u8(..3) == 0,
        1 => value.name = name(rng),
        2 => value.stats.edit(None, rng),
        3 => edit_array(&mut value.log, order(rng), rng),
        4 => _ = value.laps.insert(rng.u8(..4), name(rng)),
        5 => _ = server.set_custom_condition(racer, "laps", rng.bool()),
        6 => _ = server.teleport(racer),
        7 => _ = server.set_predicted(racer, owner, rng.u8(..4) > 0),
        _ => {}
    }
    Some(())
}

/// A client's part of a frame.
pub fn steer(client: &mut Client, now: Duration, rng: &mut Rng) {
    for racer in client.controlled::<Racer>() {
        let order = (rng.u8(..4) == 0).then(|| order(rng));
        _ = client.set_input(racer, Pad { stick: [rng.f32(), -1.0], throttle: rng.f32(), order });
    }
    _ = client.predict(now, simulate);
    client.drawn::<Racer>().for_each(|racer| _ = black_box(client.sample(racer)));
    client.drawn::<Rocket>().for_each(|rocket| _ = black_box(client.sample(rocket)));
}
