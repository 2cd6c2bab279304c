//! A game that lives in `hecs` and knows nothing of replication: creatures wander, catch fire,
//! die and are replaced.

use glam::Vec2;
use hecs::{CommandBuffer, Entity, World};

pub const SIZE: f32 = 1000.0;

/// The game's own name for a creature. An `Entity` means nothing in another world.
#[derive(Clone, Copy)]
pub struct Serial(pub u32);
#[derive(Clone, Copy)]
pub struct Position(pub Vec2);
#[derive(Clone, Copy)]
pub struct Health(pub u8);
/// It comes and goes. It holds the damage in a tick.
#[derive(Clone, Copy)]
pub struct Burning(pub u8);
/// Only the server has it, and only on the creatures that move.
pub struct Velocity(pub Vec2);

pub struct Game {
    pub world: World,
    population: u32,
    /// The chance that a new creature is one that moves.
    moving: f32,
    born: u32,
    random: fastrand::Rng,
}

impl Game {
    pub fn new(population: u32, moving: f32) -> Self {
        let random = fastrand::Rng::with_seed(1);
        let mut game = Self { world: World::new(), population, moving, born: 0, random };
        game.breed();
        game
    }

    pub fn step(&mut self) {
        self.wander();
        self.burn();
        self.breed();
    }

    fn wander(&mut self) {
        for (position, velocity) in self.world.query_mut::<(&mut Position, &Velocity)>() {
            position.0 = (position.0 + velocity.0).rem_euclid(Vec2::splat(SIZE));
        }
    }

    fn burn(&mut self) {
        let mut commands = CommandBuffer::new();
        let creatures = self.world.query_mut::<(Entity, &mut Health, Option<&Burning>)>();
        for (entity, health, burning) in creatures {
            match burning {
                Some(&Burning(damage)) if damage >= health.0 => commands.despawn(entity),
                Some(_) if self.random.f32() < 0.1 => commands.remove_one::<Burning>(entity),
                Some(&Burning(damage)) => health.0 -= damage,
                None if self.random.f32() < 0.002 => {
                    commands.insert_one(entity, Burning(self.random.u8(5..=20)));
                }
                None => {}
            }
        }
        commands.run_on(&mut self.world);
    }

    fn breed(&mut self) {
        while self.world.len() < self.population {
            self.born += 1;
            let position = Position(Vec2::new(self.random.f32(), self.random.f32()) * SIZE);
            let body = (Serial(self.born), position, Health(100));
            if self.random.f32() < self.moving {
                let velocity = Vec2::from_angle(self.random.f32() * std::f32::consts::TAU) * 0.2;
                self.world.spawn((body.0, body.1, body.2, Velocity(velocity)));
            } else {
                self.world.spawn(body);
            }
        }
    }
}
