//! The object of the workloads in which a client sees only what is near.

use replicate_runtime::prelude::*;
use workload::Object;

#[derive(Replicated, Default)]
pub struct Located {
    #[rep(position)]
    pub pos: [f32; 3],
    pub yaw: f32,
    pub health: u16,
    shield: u16,
    team: u8,
    flags: u8,
    name: String,
}

impl Located {
    pub fn new(object: &Object) -> Self {
        Self {
            pos: object.pos,
            yaw: object.yaw,
            health: object.health,
            shield: object.shield,
            team: object.team,
            flags: object.flags,
            name: object.name.clone(),
        }
    }

    pub fn view(&self) -> Object {
        Object {
            pos: self.pos,
            yaw: self.yaw,
            health: self.health,
            shield: self.shield,
            team: self.team,
            flags: self.flags,
            name: self.name.clone(),
            items: Vec::new(),
        }
    }
}
