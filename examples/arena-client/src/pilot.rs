//! Turns what a person or a bot wants into inputs and calls, and predicts what comes of them.

use std::time::Duration;

use glam::Vec2;
use replicate_runtime::prelude::*;

use crate::Result;
use crate::calls::{DOOR_REACH, Mark, Open, UseItem};
use crate::feed;
use crate::objects::{Door, Item, Player, SIZE};
use crate::simulate::{Pad, simulate};

/// One frame's wishes.
#[derive(Clone, Copy, Default)]
pub struct Command {
    pub pad: Pad,
    pub use_item: Option<Item>,
    pub mark: Option<Vec2>,
    /// Whether to open the doors within reach.
    pub open: bool,
}

/// Call it once a frame. A client without a player only draws.
pub fn play(client: &mut Client, now: Duration, command: Command) -> Result {
    if let Some((me, player)) = own_player(client) {
        let stack = command.use_item.and_then(|item| player.stack_of(item)).map(|(id, _)| id);
        let doors: Vec<_> =
            closed_doors_near(client, player.position).filter(|_| command.open).collect();
        client.set_input(me, command.pad)?;
        if let Some(stack) = stack {
            client.call(me, UseItem(stack))?;
        }
        if let Some(place) = command.mark {
            client.call(me, Mark(place.clamp(Vec2::ZERO, Vec2::splat(SIZE))))?;
        }
        doors.into_iter().try_for_each(|door| client.call(door, Open))?;
    }
    let walls = feed::map(client).map_or(&[][..], |map| map.walls);
    Ok(client.predict(now, |step| simulate(step, walls, drop))?)
}

/// The client's player, as it is predicted.
pub fn own_player(client: &Client) -> Option<(Handle<Player>, &Player)> {
    let me = *client.controlled::<Player>().first()?;
    Some((me, client.predicted(me).or(client.get(me))?))
}

pub fn closed_doors_near(client: &Client, here: Vec2) -> impl Iterator<Item = Handle<Door>> {
    let is_near = move |door: &Door| !door.is_open && door.position.distance(here) < DOOR_REACH;
    client.iter::<Door>().filter(move |(_, door)| is_near(door)).map(|(door, _)| door)
}
