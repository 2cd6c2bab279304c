//! Compares two ECS worlds, without going through the bridge.

use std::collections::BTreeMap;

use glam::Vec2;
use hecs::World;

use crate::Result;
use crate::bridge::PRECISION;
use crate::game::{Burning, Health, Position, Serial};

/// Each creature's position, health and burning, by its serial.
fn creatures(world: &World) -> BTreeMap<u32, (Vec2, u8, Option<u8>)> {
    let mut query = world.query::<(&Serial, &Position, &Health, Option<&Burning>)>();
    let rows = query.iter().map(|(serial, position, health, burning)| {
        (serial.0, (position.0, health.0, burning.map(|burning| burning.0)))
    });
    rows.collect()
}

pub fn same_worlds(server: &World, client: &World) -> Result {
    let copies = creatures(client);
    for (serial, truth) in creatures(server) {
        let copy =
            copies.get(&serial).ok_or_else(|| format!("the client lacks creature {serial}"))?;
        let is_near = copy.0.abs_diff_eq(truth.0, PRECISION * 0.51);
        if !is_near || (copy.1, copy.2) != (truth.1, truth.2) {
            return Err(
                format!("creature {serial} is {copy:?} on the client, not {truth:?}").into()
            );
        }
    }
    if client.len() != server.len() {
        return Err(
            format!("the client has {} entities, not {}", client.len(), server.len()).into()
        );
    }
    Ok(())
}
