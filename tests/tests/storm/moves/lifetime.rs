//! Spawns and despawns, subobjects and pools.

use replicate_runtime::{Error, PoolLimit};

use super::writes::rewrite;
use crate::coverage::Outcome;
use crate::game::objects::{Bolt, GameObject, Kind};
use crate::model::Model;
use crate::run::Storm;
use crate::settings::Scene;

moves! {
    spawn: 5,
    despawn: 4,
    tear_off: 1,
    spawn_many: 1,
    despawn_many: 1,
    add_subobject: 5,
    switch_subobject: 2,
    switch_subobject_off_and_on: 1,
    acquire: 5,
    release: 5,
    live_briefly: 2,
    limit_pool: 1,
    trim_pool: 1,
}

const ROOTS: &[Kind] =
    &[Kind::Particle, Kind::Sensor, Kind::Pawn, Kind::Pawn, Kind::Chest, Kind::Cart, Kind::Gear];
const POOLED: &[Kind] = &[Kind::Bolt, Kind::Bolt, Kind::Bolt, Kind::Pawn, Kind::Chest, Kind::Cart];

enum Start {
    Spawn,
    Acquire,
    Under(usize),
}

impl Storm<'_> {
    pub fn populate(&mut self) {
        (0..self.model.settings.players).for_each(|_| self.add_player());
        match self.model.settings.scene {
            Scene::Mixed => self.spawn_group(2, 0),
            Scene::Crowd => self.spawn_group(140, 40),
            Scene::Carts => {
                for _ in 0..3 {
                    let cart = self.begin(Kind::Cart, Start::Spawn).expect("there is room");
                    self.begin(Kind::Wheel, Start::Under(cart));
                }
            }
        }
        let predicts = self.model.settings.predicts;
        for player in (0..self.players.len()).filter(|_| predicts) {
            self.spawn_racer(player);
        }
        let has_rule = self.random.one_in(2);
        self.set_rule(has_rule);
        for _ in 0..self.random.rng.u32(2..8) {
            spawn(self);
        }
        for _ in 0..self.random.rng.u32(..4) {
            add_subobject(self);
        }
    }

    /// Spawns particles, and sensors with up to two more under each. Some get an owner.
    fn spawn_group(&mut self, particles: usize, sensors: usize) {
        (0..particles).for_each(|_| _ = self.begin(Kind::Particle, Start::Spawn));
        for _ in 0..sensors {
            let Some(root) = self.begin(Kind::Sensor, Start::Spawn) else { return };
            (0..self.random.rng.u32(..3))
                .for_each(|_| _ = self.begin(Kind::Sensor, Start::Under(root)));
            if let Some((_, owner)) = self.player().filter(|_| self.random.one_in(2)) {
                self.set_owner(root, Some(owner));
            }
        }
    }

    pub(super) fn spawn_root(&mut self, kind: Kind) -> Option<usize> {
        self.begin(kind, Start::Spawn)
    }

    fn begin(&mut self, kind: Kind, start: Start) -> Option<usize> {
        if self.model.live.len() >= if self.model.settings.scene == Scene::Crowd { 270 } else { 24 }
        {
            return None;
        }
        let (index, tick) = (self.model.objects.len(), self.model.tick + 1);
        let (server, random) = (self.sim.server_mut(), &mut self.random);
        let parent = if let Start::Under(parent) = start { Some(parent) } else { None };
        let outcome = with_type!(kind, T => {
            let mut value = T::default();
            for property in 0..kind.properties().len() {
                if !random.one_in(4) {
                    rewrite(&mut value, index, property, tick, random);
                }
            }
            let state = value.state();
            let handle = match start {
                Start::Spawn => server.spawn(value),
                Start::Acquire if random.one_in(2) => server.acquire(value),
                Start::Acquire => server.acquire_with(|parked| *parked = value),
                Start::Under(parent) => server.add_subobject(self.model.objects[parent].id, value),
            };
            handle.map(|handle| (handle.id(), state))
        });
        if let Err(Error::PoolFull(_)) = outcome {
            return None;
        }
        // A full pool may have released its oldest life.
        self.note_ended_objects(false);
        self.read_carts();
        let (id, state) = outcome.unwrap();
        self.trace(format_args!("  new {kind:?} {id}"));
        self.coverage.note_if(id.to_bits() >> 32 == u32::MAX.into(), Outcome::LastGeneration);
        self.random.targets.push(id);
        self.model.add(id, kind, parent, state);
        self.model.objects[index].pooled = matches!(start, Start::Acquire);
        Some(index)
    }

    /// Tells the model of the objects that the server no longer has.
    pub fn note_ended_objects(&mut self, is_exact: bool) {
        let is_gone = |&index: &usize| !self.sim.server().contains(self.model.objects[index].id);
        let mut ended: Vec<_> = self.model.live.iter().copied().filter(is_gone).collect();
        for &index in ended.iter().filter(|_| !is_exact) {
            let root = &self.model.objects[self.model.objects[index].root];
            assert!(root.kind == Kind::Cart || root.pooled, "lifetime: {} is gone", root.id);
        }
        // A pool recycles its oldest life first, and what that owns then loses its owner.
        let is_bolt = |model: &Model, index: usize| model.objects[index].kind == Kind::Bolt;
        while let Some(&oldest) = ended.first().filter(|&&it| !is_exact && is_bolt(&self.model, it))
        {
            let family = ended.extract_if(.., |index| self.model.objects[*index].root == oldest);
            self.model.end(&family.collect::<Vec<_>>(), false);
        }
        self.model.end(&ended, is_exact);
    }

    pub fn despawn(&mut self, index: usize) {
        let id = self.model.objects[index].id;
        self.server().despawn_any(id).unwrap();
        self.note_ended_objects(true);
        self.read_carts();
    }

    /// Begins a life, which may have a subobject and an owner from its first tick.
    fn acquire(&mut self) -> Option<usize> {
        let kind = self.random.any(POOLED);
        let life = self.begin(kind, Start::Acquire)?;
        if self.random.one_in(4) {
            self.begin(Kind::Gear, Start::Under(life));
        }
        if let Some((_, owner)) =
            self.player().filter(|_| kind != Kind::Cart && self.random.one_in(3))
        {
            self.set_owner(life, Some(owner));
        }
        Some(life)
    }

    pub(super) fn release(&mut self, index: usize) {
        let (kind, id) = (self.model.objects[index].kind, self.model.objects[index].id);
        with_type!(kind, T => self.server().release::<T>(id.into())).unwrap();
        self.note_ended_objects(true);
        self.read_carts();
    }

    fn switch(&mut self, index: usize, on: bool) {
        let id = self.model.objects[index].id;
        self.server().set_subobject_enabled(id, on).unwrap();
        let interest = &mut self.model.objects[index].interest;
        interest.was_switched_off |= !on;
        interest.switched_off = !on;
    }
}

fn spawn(storm: &mut Storm<'_>) -> Option<()> {
    let kind = storm.random.any(ROOTS);
    storm.begin(kind, Start::Spawn).map(drop)
}

fn despawn(storm: &mut Storm<'_>) -> Option<()> {
    let (index, _) = storm.object(|_| true).filter(|_| storm.model.live.len() > 4)?;
    storm.despawn(index);
    Some(())
}

fn tear_off(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|_| true).filter(|_| storm.model.live.len() > 4)?;
    with_type!(storm.model.objects[index].kind, T => _ = storm.server().tear_off::<T>(id.into()).unwrap());
    storm.need(index);
    for &member in &storm.model.live {
        let is_under = storm.model.ancestry(member).any(|it| it == index);
        storm.model.objects[member].is_torn_off = is_under;
    }
    storm.note_ended_objects(true);
    storm.read_carts();
    Some(())
}

fn spawn_many(storm: &mut Storm<'_>) -> Option<()> {
    (storm.model.settings.scene == Scene::Crowd).then(|| storm.spawn_group(20, 5))
}

/// Ends a run of neighbours, whose slots later objects take.
fn despawn_many(storm: &mut Storm<'_>) -> Option<()> {
    let first = storm.random.rng.usize(..=storm.model.live.len().checked_sub(150)?);
    for _ in 0..30 {
        storm.despawn(storm.model.live[first]);
    }
    Some(())
}

fn add_subobject(storm: &mut Storm<'_>) -> Option<()> {
    let (parent, _) = storm.object(|_| true)?;
    let is_on_cart = storm.model.objects[parent].kind == Kind::Cart;
    let other = storm.random.any(&[Kind::Gear, Kind::Gear, Kind::Sensor, Kind::Chest]);
    let kind = if is_on_cart && !storm.random.one_in(3) { Kind::Wheel } else { other };
    storm.begin(kind, Start::Under(parent)).map(drop)
}

fn switch_subobject(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, _), off) = (storm.object(|object| object.parent.is_some())?, storm.rare_flag());
    storm.switch(index, !off);
    Some(())
}

fn switch_subobject_off_and_on(storm: &mut Storm<'_>) -> Option<()> {
    let (index, _) = storm.object(|object| object.parent.is_some())?;
    [false, true].into_iter().for_each(|on| storm.switch(index, on));
    // The first call waits for the new copy, and the second for the first.
    if storm.flag() {
        storm.multicast(index);
        storm.multicast(storm.model.objects[index].root);
    }
    Some(())
}

fn acquire(storm: &mut Storm<'_>) -> Option<()> {
    storm.acquire().map(drop)
}

fn release(storm: &mut Storm<'_>) -> Option<()> {
    let (index, _) = storm.object(|object| object.pooled)?;
    storm.release(index);
    Some(())
}

fn live_briefly(storm: &mut Storm<'_>) -> Option<()> {
    for _ in 0..storm.random.rng.u32(1..4) {
        let life = storm.acquire()?;
        if storm.random.one_in(2) {
            storm.multicast(life);
        }
        storm.release(life);
    }
    Some(())
}

fn limit_pool(storm: &mut Storm<'_>) -> Option<()> {
    let limit = storm.choose(&[PoolLimit::None, PoolLimit::Refuse(3), PoolLimit::RecycleOldest(2)]);
    storm.server().set_pool_limit::<Bolt>(limit).unwrap();
    storm.server().prewarm::<Bolt>(2).unwrap();
    Some(())
}

fn trim_pool(storm: &mut Storm<'_>) -> Option<()> {
    let (kind, keep) = (storm.choose(POOLED), storm.choose(&[0, 1]));
    (with_type!(kind, T => storm.server().trim_pool::<T>(keep)).unwrap() > 0).then_some(())
}
