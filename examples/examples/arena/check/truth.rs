//! The server's state in one tick, and who should have what of it.
//!
//! Relevancy is worked out here from the game's rules. Asking `Server::explain` would only
//! compare the library with itself.

use std::collections::BTreeMap;

use glam::Vec2;
use replicate_runtime::prelude::*;

use super::object::{self, Object, Objects};
use crate::game::CULL_MARGIN;
use crate::objects::{PICKUP_CULL, PLAYER_CULL, Player, SHOT_CULL, TURRET_CULL, Team};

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
    /// The other team's marker.
    Secret,
    /// It is in a map that the client has not loaded.
    Unloaded,
}

/// What decides what a connection gets.
#[derive(Clone, Copy)]
struct Viewer {
    /// The connection itself, or the one that it watches.
    player: ConnectionId,
    /// That player's place and team.
    seat: Option<(Vec2, Team)>,
    has_map: bool,
}

pub struct Truth {
    pub objects: Objects,
    owners: BTreeMap<ObjectId, ConnectionId>,
    viewers: BTreeMap<ConnectionId, Viewer>,
}

impl Truth {
    pub fn of(server: &Server) -> Self {
        let objects = object::on_server(server);
        let owners = objects.keys().filter_map(|&id| Some((id, server.owner(id)?))).collect();
        let map = objects.keys().find_map(|&id| server.level_of(id));
        let viewers = server.connections().map(|id| {
            let player = server.spectated_by(id).unwrap_or(id);
            let own = server.iter::<Player>().find(|&(it, _)| server.owner(it) == Some(player));
            let seat = own.map(|(_, own)| (own.position, own.team));
            let has_map = map.is_some_and(|map| server.has_loaded(id, map));
            (id, Viewer { player, seat, has_map })
        });
        Self { objects, owners, viewers: viewers.collect() }
    }

    /// Whether a connection owns an object, or watches its owner.
    pub fn sees_as_owner(&self, viewer: ConnectionId, object: ObjectId) -> bool {
        self.viewers.get(&viewer).is_some_and(|it| self.owners.get(&object) == Some(&it.player))
    }

    pub fn is_spectator(&self, viewer: ConnectionId) -> bool {
        self.viewers.get(&viewer).is_some_and(|it| it.player != viewer)
    }

    pub fn standing(&self, viewer: ConnectionId, id: ObjectId, object: &Object) -> Standing {
        let Some(&Viewer { seat, has_map, .. }) = self.viewers.get(&viewer) else {
            return Standing::OutOfRange;
        };
        let team = |seat: Option<(Vec2, Team)>| seat.map(|(_, team)| team);
        let owners_team = self.owners.get(&id).and_then(|owner| team(self.viewers[owner].seat));
        let is_teammate = owners_team.is_some() && owners_team == team(seat);
        let (position, cull) = match object {
            Object::Scoreboard(_) => return Standing::Relevant,
            _ if !has_map && !matches!(object, Object::Player(_)) => return Standing::Unloaded,
            _ if self.sees_as_owner(viewer, id) => return Standing::Relevant,
            Object::Marker(_) if !is_teammate => return Standing::Secret,
            Object::Door(_) | Object::Marker(_) => return Standing::Relevant,
            Object::Player(player) => (player.position, PLAYER_CULL),
            Object::Shot(shot) => (shot.position, SHOT_CULL),
            Object::Turret(turret) => (turret.position, TURRET_CULL),
            Object::Pickup(pickup) => (pickup.position, PICKUP_CULL),
        };
        let Some((eye, _)) = seat else { return Standing::OutOfRange };
        let is_cloaked = matches!(object, Object::Player(player) if player.stealthy);
        match eye.distance(position) {
            distance if distance > cull * (1.0 + CULL_MARGIN) + SLACK => Standing::OutOfRange,
            _ if is_cloaked && !is_teammate => Standing::Stealthy,
            distance if distance > cull - SLACK => Standing::Margin,
            _ => Standing::Relevant,
        }
    }
}
