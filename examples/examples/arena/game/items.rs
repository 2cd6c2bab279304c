//! Pickups, and the inventories that they go into.

use std::f32::consts::TAU;

use replicate_runtime::prelude::*;

use super::{Game, random_place, seconds};
use crate::Result;
use crate::calls::{Denied, Detonated};
use crate::objects::{FULL_HEALTH, Item, Pickup, Player, Shot, Stack};
use crate::simulate::RADIUS;

const PICKUPS_OF_A_KIND: usize = 4;
const MAX_STACK: u8 = 9;
const HEALING: u8 = 40;
const STEALTH: u8 = seconds(3) as u8;
const NOVA_SHOTS: u8 = 12;

impl Game {
    pub(super) fn scatter_pickups(&mut self, server: &mut Server) -> Result {
        for item in Item::ALL.repeat(PICKUPS_OF_A_KIND) {
            server.spawn(Pickup { position: random_place(&mut self.random), item })?;
        }
        Ok(())
    }

    pub(super) fn collect_pickups(&mut self, server: &mut Server) -> Result {
        for seat in self.seats.values() {
            let here = server[seat.player].position;
            let is_near = |pickup: &Pickup| pickup.position.distance(here) < RADIUS + 1.2;
            let near = server.iter::<Pickup>().find(|(_, pickup)| is_near(pickup));
            let Some((pickup, _)) = near else { continue };
            let item = server.despawn(pickup)?.item;
            server.spawn(Pickup { position: random_place(&mut self.random), item })?;

            let player = &mut server[seat.player];
            match player.stack_of(item).map(|(id, stack)| (id, stack.count)) {
                Some((id, count)) => player.inventory[id].count = MAX_STACK.min(count + 1),
                None => _ = player.inventory.push(Stack { item, count: 1 }),
            }
        }
        Ok(())
    }

    pub(super) fn use_item(
        &mut self,
        server: &mut Server,
        owner: ConnectionId,
        stack: ItemId,
    ) -> Result {
        let seat = self.seat_of(owner)?;
        let player = &mut server[seat.player];
        match take(player, stack) {
            Ok(Item::Medkit) => player.health = FULL_HEALTH.min(player.health + HEALING),
            Ok(Item::Cloak) => player.cloak_ticks = STEALTH,
            Ok(Item::Nova) => {
                player.cloak_ticks = 0;
                for index in 0..NOVA_SHOTS {
                    let aim = TAU * f32::from(index) / f32::from(NOVA_SHOTS);
                    let player = &server[seat.player];
                    server.acquire(Shot::new(player.position, aim, Some((seat.player, player))))?;
                }
                server.call(seat.player, Detonated)?;
            }
            Err(reason) => match server.call(seat.player, Denied(reason.to_owned())) {
                // A client that asks faster than it takes the answers must not stop the game.
                Err(replicate_runtime::Error::QueueFull) => {
                    server.disconnect(owner, "too many calls")?;
                }
                outcome => outcome?,
            },
        }
        Ok(())
    }
}

/// Takes one item off a stack, or says why not.
fn take(player: &mut Player, id: ItemId) -> Result<Item, &'static str> {
    let &Stack { item, count } = player.inventory.get(id).ok_or("that item is used up")?;
    match (item, count) {
        (Item::Medkit, _) if player.health == FULL_HEALTH => return Err("already at full health"),
        (_, 1) => _ = player.inventory.remove(id),
        _ => player.inventory[id].count -= 1,
    }
    Ok(item)
}
