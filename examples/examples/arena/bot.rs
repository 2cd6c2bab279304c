//! A player that decides from its client's copies alone, so stealth and distance fool it too.

use std::time::Duration;

use glam::Vec2;
use replicate_runtime::prelude::*;

use crate::Result;
use crate::game::random_place;
use crate::objects::{Item, Marker, Pickup, Player, Turret};
use crate::pilot::{self, Command, own_player};
use crate::simulate::{Pad, TICK_RATE};

pub const NAMES: [&str; 12] =
    ["Ada", "Bo", "Cy", "Dee", "Eli", "Fay", "Gus", "Hal", "Ivy", "Jo", "Kit", "Lou"];

const FIRING_RANGE: f32 = 22.0;
const NOVA_RANGE: f32 = 12.0;

pub struct Bot {
    random: fastrand::Rng,
    waypoint: Vec2,
    last_place: Vec2,
    /// Ticks for which it heads for its waypoint alone, to get round a wall.
    detour: u32,
    /// Ticks until it may use an item. The last one takes a round trip to show.
    patience: u32,
}

impl Bot {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let waypoint = random_place(&mut random);
        Self { waypoint, random, last_place: Vec2::ZERO, detour: 0, patience: 0 }
    }

    /// Call this or `decide` once a tick.
    pub fn play(&mut self, client: &mut Client, now: Duration) -> Result {
        let command = self.decide(client);
        pilot::play(client, now, command)
    }

    pub fn decide(&mut self, client: &Client) -> Command {
        let Some((_, me)) = own_player(client) else { return Command::default() };
        let here = me.position;
        // It aims at what it would draw, as a person does.
        let others = client.drawn::<Player>().filter_map(|other| client.sample(other));
        let enemy = nearest(here, others.filter(|it| it.team != me.team).map(|it| it.position));
        let turrets = client.iter::<Turret>().filter(|(_, turret)| turret.alert);
        let threat = nearest(here, turrets.map(|(_, turret)| turret.position).chain(enemy));
        // A shot would give a stealthy player away.
        let target = threat.filter(|at| at.distance(here) < FIRING_RANGE && !me.stealthy);
        let spread = Vec2::from_angle((self.random.f32() - 0.5) * 0.2);
        let pad = Pad {
            direction: (self.choose_goal(client, here) - here).normalize_or_zero(),
            aim: target.map_or(0.0, |at| spread.rotate(at - here).to_angle()),
            fire: target.is_some() && me.reload_ticks <= 1,
        };
        let mark = enemy.filter(|_| self.random.u32(..TICK_RATE) == 0);
        Command { pad, mark, use_item: self.choose_item(me, enemy), open: self.random.u8(..8) == 0 }
    }

    fn choose_goal(&mut self, client: &Client, here: Vec2) -> Vec2 {
        self.detour = self.detour.saturating_sub(1);
        let is_stuck = std::mem::replace(&mut self.last_place, here).distance(here) < 0.1;
        if is_stuck && self.detour < TICK_RATE / 2 {
            (self.waypoint, self.detour) = (random_place(&mut self.random), TICK_RATE);
        } else if here.distance(self.waypoint) < 5.0 {
            let markers: Vec<_> = client.iter::<Marker>().map(|(_, it)| it.position).collect();
            let anywhere = random_place(&mut self.random);
            self.waypoint =
                self.random.choice(markers).filter(|_| self.random.bool()).unwrap_or(anywhere);
        }
        let pickup = nearest(here, client.iter::<Pickup>().map(|(_, pickup)| pickup.position));
        pickup.filter(|_| self.detour == 0).unwrap_or(self.waypoint)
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
