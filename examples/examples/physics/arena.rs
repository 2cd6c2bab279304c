//! A floor, two walls and some balls, in `rapier2d`.

use std::collections::HashMap;

use rapier2d::prelude::{ColliderBuilder, PhysicsWorld, RigidBodyBuilder, RigidBodyHandle, Vector};
use replicate_runtime::prelude::*;
use replicate_runtime::smooth::Body;

pub const HZ: u32 = 60;
pub const RADIUS: f32 = 0.5;
pub const GRAVITY: f32 = -9.81;

/// One peer's physics engine.
pub struct Arena {
    pub world: PhysicsWorld,
    pub balls: HashMap<ObjectId, RigidBodyHandle>,
}

impl Arena {
    pub fn new() -> Self {
        let mut world = PhysicsWorld::new();
        world.gravity = Vector::new(0.0, GRAVITY);
        world.integration_parameters.dt = 1.0 / HZ as f32;
        for (x, y) in [(0.0, -20.0), (-30.0, 15.0), (30.0, 15.0)] {
            let wall = RigidBodyBuilder::fixed().translation(Vector::new(x, y));
            world.insert(wall, ColliderBuilder::cuboid(20.0, 20.0));
        }
        Self { world, balls: HashMap::new() }
    }

    pub fn get(&self, ball: impl Into<ObjectId> + Copy) -> Option<Body> {
        let body = &self.world.bodies[*self.balls.get(&ball.into())?];
        let (position, velocity) = (body.translation().into(), body.linvel().into());
        Some(Body::planar(position, body.rotation().angle(), velocity, body.angvel()))
    }

    /// Adds the ball if it is new.
    pub fn set(&mut self, ball: impl Into<ObjectId> + Copy, state: &Body) {
        let handle = *self.balls.entry(ball.into()).or_insert_with(|| {
            let shape = ColliderBuilder::ball(RADIUS).restitution(0.8);
            self.world.insert(RigidBodyBuilder::dynamic(), shape).0
        });
        let body = &mut self.world.bodies[handle];
        body.set_translation(Vector::new(state.position[0], state.position[1]), true);
        body.set_rotation(rapier2d::math::Rotation::new(state.angle()), true);
        body.set_linvel(Vector::new(state.velocity[0], state.velocity[1]), true);
        body.set_angvel(state.spin[2], true);
    }

    pub fn kick(&mut self, ball: impl Into<ObjectId> + Copy, [x, y]: [f32; 2]) {
        if let Some(mut body) = self.get(ball) {
            body.velocity = [body.velocity[0] + x, body.velocity[1] + y, 0.0];
            self.set(ball, &body);
        }
    }
}

/// A rollback must restore the contacts and the islands as well as the bodies. The pipelines are only
/// buffers.
impl Clone for Arena {
    fn clone(&self) -> Self {
        let world = PhysicsWorld {
            islands: self.world.islands.clone(),
            broad_phase: self.world.broad_phase.clone(),
            narrow_phase: self.world.narrow_phase.clone(),
            bodies: self.world.bodies.clone(),
            colliders: self.world.colliders.clone(),
            gravity: self.world.gravity,
            integration_parameters: self.world.integration_parameters,
            ..PhysicsWorld::new()
        };
        Self { world, balls: self.balls.clone() }
    }
}
