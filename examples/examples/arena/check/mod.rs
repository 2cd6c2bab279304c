//! Checks clients' views against the server's truth.
//!
//! In play a copy lags, so it is compared with the tick that it comes from. What a client lacks,
//! or keeps too long, only shows once nothing is on its way, so the game also pauses for that.

mod object;
mod truth;

use std::collections::BTreeMap;
use std::fmt;

use replicate_runtime::prelude::*;

use self::object::Object;
use self::truth::{Standing, Truth};
use crate::Result;

/// It keeps every tick, so it suits only a short game.
#[derive(Default)]
pub struct Referee {
    history: BTreeMap<u64, Truth>,
    pub tally: Tally,
}

/// How much has been checked.
#[derive(Debug, Default)]
pub struct Tally {
    pub copies: u64,
    pub withheld_inventories: u64,
    pub spectated_inventories: u64,
    pub whole_views: u64,
    pub culled: u64,
    pub stealthy: u64,
    pub secret: u64,
    pub asleep: u64,
}

impl Referee {
    /// Call it after each of the server's ticks.
    pub fn record(&mut self, server: &Server) {
        self.history.insert(server.current_tick(), Truth::of(server));
    }

    /// Each copy must hold all that its client was allowed of one tick, and no more.
    pub fn check_copies(&mut self, client: &Client) -> Result {
        let Some(viewer) = client.connection_id() else { return Ok(()) };
        for (id, copy) in object::on_client(client) {
            let tick = client.tick_of(id).ok_or("a copy has no tick")?;
            let wrong = |what: &str| wrong_view(viewer, tick, what, &copy);
            let truth = self.history.get(&tick).ok_or_else(|| wrong("is ahead of the server"))?;
            let object = truth.objects.get(&id).ok_or_else(|| wrong("has an unknown object"))?;
            let is_owner = truth.sees_as_owner(viewer, id);
            match truth.standing(viewer, id, object) {
                Standing::Stealthy => return Err(wrong("was sent a stealthy player")),
                Standing::OutOfRange => return Err(wrong("was sent an object out of range")),
                Standing::Secret => return Err(wrong("was sent the other team's marker")),
                Standing::Unloaded => return Err(wrong("was sent a map that it has not loaded")),
                Standing::Relevant | Standing::Margin => {}
            }
            if !is_owner && has_items(&copy) {
                return Err(wrong("has another player's inventory"));
            }
            compare(viewer, tick, &object.public(is_owner), &copy)?;
            self.tally.copies += 1;
            self.tally.withheld_inventories += u64::from(!is_owner && has_items(object));
            self.tally.spectated_inventories +=
                u64::from(truth.is_spectator(viewer) && has_items(&copy));
        }
        Ok(())
    }

    /// Once the server is settled, a client must have just the relevant objects, as they are now.
    pub fn check_whole_view(&mut self, client: &Client) -> Result {
        let viewer = client.connection_id().ok_or("wrong view: a client is not connected")?;
        let (&tick, truth) = self.history.last_key_value().ok_or("no tick has been recorded")?;
        let mut copies = object::on_client(client);
        for (&id, object) in &truth.objects {
            let wrong = |what| Err(wrong_view(viewer, tick, what, object));
            match (truth.standing(viewer, id, object), copies.remove(&id)) {
                // A sleeping copy that comes from outside is not updated until it is in range.
                (Standing::Margin, Some(_)) if is_dormant(object) => {}
                (Standing::Relevant | Standing::Margin, Some(copy)) => {
                    compare(viewer, tick, &object.public(truth.sees_as_owner(viewer, id)), &copy)?;
                }
                (Standing::Relevant, None) => return wrong("lacks a relevant object"),
                (Standing::Margin, None) => {}
                // Distance does not remove a sleeping copy.
                (Standing::OutOfRange, Some(_)) if is_dormant(object) => self.tally.asleep += 1,
                (Standing::OutOfRange, Some(_)) => return wrong("keeps an object out of range"),
                (Standing::OutOfRange, None) => self.tally.culled += 1,
                (Standing::Stealthy, Some(_)) => return wrong("keeps a stealthy player"),
                (Standing::Stealthy, None) => self.tally.stealthy += 1,
                (Standing::Secret, Some(_)) => return wrong("keeps the other team's marker"),
                (Standing::Secret, None) => self.tally.secret += 1,
                (Standing::Unloaded, _) => return wrong("has not loaded the map"),
            }
        }
        if let Some(copy) = copies.values().next() {
            return Err(wrong_view(viewer, tick, "keeps an object that is gone", copy));
        }
        self.tally.whole_views += 1;
        Ok(())
    }
}

fn has_items(object: &Object) -> bool {
    matches!(object, Object::Player(player) if !player.inventory.is_empty())
}

fn is_dormant(object: &Object) -> bool {
    matches!(object, Object::Turret(turret) if !turret.alert)
}

fn compare(viewer: ConnectionId, tick: u64, truth: &Object, copy: &Object) -> Result {
    if truth.is_copied_by(copy) {
        return Ok(());
    }
    Err(wrong_view(viewer, tick, &format!("has wrong values, in place of {truth:?}"), copy))
}

fn wrong_view(viewer: ConnectionId, tick: u64, what: &str, object: &Object) -> arena_client::Error {
    format!("wrong view: at tick {tick}, client {viewer} {what}: {object:?}").into()
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = [
            (self.copies, "copies matched the server's tick that they came from"),
            (self.withheld_inventories, "  of them rightly lacked another player's items"),
            (self.spectated_inventories, "  of them gave the spectator its player's items"),
            (self.whole_views, "whole views had just the relevant objects, in pauses"),
            (self.culled, "  objects were absent for distance"),
            (self.stealthy, "  players in range were absent for stealth"),
            (self.secret, "  markers were absent for being the other team's"),
            (self.asleep, "  dormant turrets were kept out of range"),
        ];
        rows.iter().try_for_each(|(count, what)| writeln!(f, "{count:>7}  {what}"))
    }
}
