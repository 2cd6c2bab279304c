//! A player that decides from its client's copies alone, so stealth and distance fool it too.

use glam::Vec2;
use replicate_runtime::prelude::*;

use crate::Result;
use crate::game::{TICK_RATE, random_place};
use crate::objects::{Item, Pickup, Player, Turret};
use crate::pilot::{Command, Pilot, own_player};

pub const NAMES: [&str; 12] =
    ["Ada", "Bo", "Cy", "Dee", "Eli", "Fay", "Gus", "Hal", "Ivy", "Jo", "Kit", "Lou"];

const FIRING_RANGE: f32 = 22.0;
const NOVA_RANGE: f32 = 12.0;

pub struct Bot {
    pub pilot: Pilot,
    random: fastrand::Rng,
    waypoint: Vec2,
    /// Ticks until it may use an item. The last one takes a round trip to show.
    patience: u32,
}

impl Bot {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self { pilot: Pilot::default(), waypoint: random_place(&mut random), random, patience: 0 }
    }

    /// Call it once a tick.
    pub fn play(&mut self, client: &mut Client) -> Result {
        let command = self.decide(client);
        self.pilot.send(client, command)
    }

    fn decide(&mut self, client: &Client) -> Command {
        let Some((handle, me)) = own_player(client) else { return Command::default() };
        let here = me.position;
        if here.distance(self.waypoint) < 5.0 {
            self.waypoint = random_place(&mut self.random);
        }
        let pickup = nearest(here, client.iter::<Pickup>().map(|(_, pickup)| pickup.position));
        let others = client.iter::<Player>().filter(|&(other, _)| other != handle);
        let enemy = nearest(here, others.map(|(_, other)| other.position));
        let turrets = client.iter::<Turret>().filter(|(_, turret)| turret.alert);
        let threat = nearest(here, turrets.map(|(_, turret)| turret.position).chain(enemy));
        // A shot would give a stealthy player away.
        let target = threat.filter(|at| at.distance(here) < FIRING_RANGE && !me.stealthy);
        Command {
            direction: (pickup.unwrap_or(self.waypoint) - here).normalize_or_zero(),
            fire: target.map(|at| (at - here).to_angle() + (self.random.f32() - 0.5) * 0.2),
            use_item: self.choose_item(me, enemy),
        }
    }

    fn choose_item(&mut self, me: &Player, enemy: Option<Vec2>) -> Option<Item> {
        self.patience = self.patience.saturating_sub(1);
        let is_useful = |item| match item {
            Item::Medkit => me.health <= 60,
            Item::Cloak => enemy.is_some() && !me.stealthy,
            Item::Nova => enemy.is_some_and(|at| at.distance(me.position) < NOVA_RANGE),
        };
        let item = Item::ALL
            .into_iter()
            .find(|&item| self.patience == 0 && is_useful(item) && me.stack_of(item).is_some())?;
        self.patience = TICK_RATE;
        Some(item)
    }
}

fn nearest(here: Vec2, places: impl Iterator<Item = Vec2>) -> Option<Vec2> {
    places.min_by(|a, b| a.distance(here).total_cmp(&b.distance(here)))
}
