//! An object of any of the game's types, and what a copy of it must hold.

use std::collections::BTreeMap;

use glam::Vec2;
use replicate_runtime::prelude::*;

use crate::objects::{
    ANGLE_STEP, Door, Marker, POSITION_STEP, Pickup, Player, Scoreboard, Shot, Turret,
};

#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "a match has only a few hundred objects")]
pub enum Object {
    Player(Player),
    Shot(Shot),
    Turret(Turret),
    Pickup(Pickup),
    Door(Door),
    Marker(Marker),
    Scoreboard(Scoreboard),
}

pub type Objects = BTreeMap<ObjectId, Object>;

/// `Server` and `Client` both have `iter`, but share no trait.
macro_rules! objects_of {
    ($peer:expr; $($kind:ident),*) => {{
        let mut all = Objects::new();
        $(all.extend($peer.iter::<$kind>().map(|(id, it)| (id.id(), Object::$kind(it.clone()))));)*
        all
    }};
    ($peer:expr) => { objects_of!($peer; Player, Shot, Turret, Pickup, Door, Marker, Scoreboard) };
}

pub fn on_server(server: &Server) -> Objects {
    objects_of!(server)
}

pub fn on_client(client: &Client) -> Objects {
    objects_of!(client)
}

impl Object {
    /// The server's value without what a client must not get.
    pub fn public(&self, is_owner: bool) -> Self {
        let mut public = self.clone();
        match &mut public {
            Self::Player(player) if !is_owner => {
                (player.inventory, player.reload_ticks, player.cloak_ticks) = Default::default();
            }
            Self::Shot(shot) if !is_owner => (shot.velocity, shot.ticks_left) = Default::default(),
            Self::Door(door) => door.open_ticks = 0,
            _ => {}
        }
        public
    }

    /// Whether a copy equals this in every field, but for the rounding of its floats.
    pub fn is_copied_by(&self, copy: &Self) -> bool {
        let (mut truth, mut copy) = (self.clone(), copy.clone());
        let steps = [POSITION_STEP, POSITION_STEP, ANGLE_STEP];
        let mut floats = truth.take_floats().into_iter().zip(copy.take_floats()).zip(steps);
        floats.all(|((a, b), step)| (a - b).abs() <= step * 0.501) && truth == copy
    }

    /// Gives x, y and the angle, and leaves zeros.
    fn take_floats(&mut self) -> [f32; 3] {
        use std::mem::take;
        let (position, angle) = match self {
            Self::Player(player) => (take(&mut player.position), take(&mut player.heading)),
            Self::Turret(turret) => (take(&mut turret.position), take(&mut turret.aim)),
            Self::Shot(Shot { position, .. })
            | Self::Pickup(Pickup { position, .. })
            | Self::Marker(Marker { position }) => (take(position), 0.0),
            Self::Door(_) | Self::Scoreboard(_) => (Vec2::ZERO, 0.0),
        };
        [position.x, position.y, angle]
    }
}
