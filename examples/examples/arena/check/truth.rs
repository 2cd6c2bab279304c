//! The server's state in one tick, and who should have what of it.
//!
//! Relevancy is worked out here from the game's rules. Asking `Server::explain` would only
//! compare the library with itself.

use std::collections::BTreeMap;

use glam::Vec2;
use replicate_runtime::prelude::*;

use super::object::{self, Object, Objects};
use crate::game::CULL_MARGIN;
use crate::objects::{PICKUP_CULL, PLAYER_CULL, Player, SHOT_CULL, TURRET_CULL};

/// Within this of a boundary, rounding may put an object on either side.
const SLACK: f32 = 0.001;

/// Where an object stands with one connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Relevant,
    /// Just past its cull distance, where a copy may stay.
    Margin,
    OutOfRange,
    /// In range, and kept from the connection by stealth.
    Stealthy,
}

pub struct Truth {
    pub objects: Objects,
    /// Each connection's player, and where that is.
    players: BTreeMap<ConnectionId, (ObjectId, Vec2)>,
}

impl Truth {
    pub fn of(server: &Server) -> Self {
        let players = server.iter::<Player>().filter_map(|(handle, player)| {
            Some((server.owner(handle)?, (handle.id(), player.position)))
        });
        Self { objects: object::on_server(server), players: players.collect() }
    }

    pub fn is_owner(&self, viewer: ConnectionId, object: ObjectId) -> bool {
        self.players.get(&viewer).is_some_and(|&(player, _)| player == object)
    }

    pub fn standing(&self, viewer: ConnectionId, id: ObjectId, object: &Object) -> Standing {
        let (position, cull) = match object {
            _ if self.is_owner(viewer, id) => return Standing::Relevant,
            Object::Scoreboard(_) => return Standing::Relevant,
            Object::Player(player) => (player.position, PLAYER_CULL),
            Object::Shot(shot) => (shot.position, SHOT_CULL),
            Object::Turret(turret) => (turret.position, TURRET_CULL),
            Object::Pickup(pickup) => (pickup.position, PICKUP_CULL),
        };
        let Some((_, eye)) = self.players.get(&viewer) else { return Standing::OutOfRange };
        match eye.distance(position) {
            distance if distance > cull * (1.0 + CULL_MARGIN) + SLACK => Standing::OutOfRange,
            _ if matches!(object, Object::Player(player) if player.stealthy) => Standing::Stealthy,
            distance if distance > cull - SLACK => Standing::Margin,
            _ => Standing::Relevant,
        }
    }
}
