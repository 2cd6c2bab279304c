//! What a client's game does.

use std::hint::black_box;
use std::time::Duration;

use fastrand::Rng;
use replicate_runtime::prelude::*;

use super::pick;
use super::types::*;

/// The game's part of one frame.
pub fn play(client: &mut Client, now: Duration, rng: &mut Rng) {
    draw(client, now);
    while let Some(event) = client.poll_event() {
        super::load(client, &event);
    }
    super::stepping::steer(client, now, rng);
    if client.is_connected() {
        drive(client, rng);
        ask(client, rng);
    }
}

fn draw(client: &mut Client, now: Duration) {
    client.begin_frame(now);
    for (hero, _) in client.iter::<Hero>() {
        black_box((client.sample(hero), client.forecast(hero), client.role(hero)));
    }
    for shot in client.drawn::<Shot>() {
        black_box((client.sample(shot), client.component::<Gear>(shot)));
    }
    for (cart, _) in client.iter::<Cart>() {
        black_box(client.sample(cart));
    }
    black_box((client.vanished().count(), client.server_clock().map(|clock| clock.time())));
    for (gear, _) in client.iter::<Gear>() {
        black_box((client.root_of(gear), client.tick_of(gear)));
    }
}

fn drive(client: &mut Client, rng: &mut Rng) -> Option<()> {
    let cart = pick(client.iter::<Cart>().filter(|&(cart, _)| client.has_authority(cart)), rng)?;
    let wheel = client.component::<Wheel>(cart).filter(|&wheel| client.has_authority(wheel));
    let (master, value) = (client.master(), client.get_mut(cart)?);
    match rng.u8(..21) {
        0..3 => value.speed = rng.choice([1.5, 7.0, 20.0, 99.0])?,
        3..6 => value.stats.edit(master, rng),
        6..10 => edit_array(&mut value.load, (rng.u16(..), order(rng)), rng),
        10 => value.paint = bytes(400, rng),
        11..13 => client.get_mut(wheel?)?.0 = rng.i8(..),
        13 => _ = client.release_authority(cart),
        14 => _ = client.hand_over(cart, master?),
        15 => _ = client.despawn(cart),
        16 => _ = client.teleport(cart),
        17..19 => value.edit_fares(rng),
        _ => _ = client.call(cart, Honk),
    }
    Some(())
}

fn ask(client: &mut Client, rng: &mut Rng) -> Option<()> {
    let hero = pick(client.iter::<Hero>(), rng);
    let mut stats = Stats::default();
    stats.edit(client.connection_id(), rng);
    match rng.u8(..14) {
        12..14 => _ = client.request(hero?, Inspect(order(rng))),
        0..2 => _ = client.call(hero?, Command(stats, name(rng), [0.5; 4])),
        2..4 => _ = client.call(pick(client.iter(), rng)?, Poke(hero?, bytes(400, rng))),
        4 => _ = client.send_message(Chat(text(400, rng))),
        5..7 => _ = client.request_key(rng.u64(1..5)),
        7 => _ = client.release_key(rng.u64(1..5)),
        8..=10 => _ = client.request_authority(pick(client.iter::<Cart>(), rng)?),
        _ => _ = client.spawn(Cart { stats, ..Cart::default() }),
    }
    Some(())
}
