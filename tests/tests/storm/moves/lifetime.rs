//! Spawns and despawns, subobjects and pools.

use replicate_runtime::{Error, PoolLimit};

use super::writes::rewrite;
use crate::objects::{Bolt, Kind, Subject};
use crate::run::Storm;
use crate::tally::Outcome;

moves! {
    spawn: 5,
    despawn: 4,
    add_subobject: 5,
    switch_subobject: 2,
    blink_subobject: 1,
    acquire: 5,
    release: 5,
    live_briefly: 2,
    limit_pool: 1,
    trim_pool: 1,
}

const ROOTS: &[Kind] = &[Kind::Mote, Kind::Pawn, Kind::Pawn, Kind::Chest, Kind::Cart, Kind::Gear];
const POOLED: &[Kind] = &[Kind::Bolt, Kind::Bolt, Kind::Bolt, Kind::Pawn, Kind::Chest, Kind::Cart];

enum Start {
    Spawn,
    Acquire,
    Under(usize),
}

impl Storm<'_> {
    pub fn populate(&mut self) {
        (0..self.truth.settings.players).for_each(|_| self.add_player());
        for _ in 0..if self.truth.settings.crowd { 70 } else { 2 } {
            self.begin(Kind::Mote, Start::Spawn);
        }
        for _ in 0..self.pen.random.u32(2..8) {
            spawn(self);
        }
        for _ in 0..self.pen.random.u32(..4) {
            add_subobject(self);
        }
    }

    fn begin(&mut self, kind: Kind, start: Start) -> Option<usize> {
        if self.truth.live.len() >= if self.truth.settings.crowd { 90 } else { 24 } {
            return None;
        }
        let (index, tick) = (self.truth.objects.len(), self.truth.tick + 1);
        let (server, pen) = (self.sim.server_mut(), &mut self.pen);
        let parent = if let Start::Under(parent) = start { Some(parent) } else { None };
        let outcome = with_type!(kind, T => {
            let mut value = T::default();
            for property in 0..kind.properties().len() {
                if !pen.one_in(4) {
                    rewrite(&mut value, index, property, tick, pen);
                }
            }
            let state = value.state();
            let handle = match start {
                Start::Spawn => server.spawn(value),
                Start::Acquire => server.acquire(value),
                Start::Under(parent) => server.add_subobject(self.truth.objects[parent].id, value),
            };
            handle.map(|handle| (handle.id(), state))
        });
        if let Err(Error::PoolFull(_)) = outcome {
            return None;
        }
        // A full pool may have released its oldest life.
        self.reap(false);
        self.read_carts();
        let (id, state) = outcome.unwrap();
        self.trace(format_args!("  new {kind:?} {id}"));
        self.tally.note_if(id.to_bits() >> 32 == u32::MAX.into(), Outcome::LastGeneration);
        self.pen.targets.push(id);
        self.truth.add(id, kind, parent, state);
        self.truth.objects[index].pooled = matches!(start, Start::Acquire);
        Some(index)
    }

    /// Tells the truth of the objects that the server no longer has.
    pub fn reap(&mut self, is_exact: bool) {
        let is_gone = |&index: &usize| !self.sim.server().contains(self.truth.objects[index].id);
        let ended: Vec<_> = self.truth.live.iter().copied().filter(is_gone).collect();
        for &index in ended.iter().filter(|_| !is_exact) {
            let root = &self.truth.objects[self.truth.objects[index].root];
            check!("lifetime", root.kind == Kind::Cart || root.pooled, "{} is gone", root.id);
        }
        self.truth.end(&ended, is_exact);
    }

    pub fn despawn(&mut self, index: usize) {
        let id = self.truth.objects[index].id;
        self.server().despawn_any(id).unwrap();
        self.reap(true);
        self.read_carts();
    }

    fn release(&mut self, index: usize) {
        let (kind, id) = (self.truth.objects[index].kind, self.truth.objects[index].id);
        with_type!(kind, T => self.server().release::<T>(id.into())).unwrap();
        self.reap(true);
        self.read_carts();
    }

    fn switch(&mut self, index: usize, on: bool) {
        let id = self.truth.objects[index].id;
        self.server().set_subobject_enabled(id, on).unwrap();
        let site = &mut self.truth.objects[index].site;
        site.blinked |= !on;
        site.switched_off = !on;
    }
}

fn spawn(storm: &mut Storm<'_>) -> Option<()> {
    let kind = storm.pen.any(ROOTS);
    storm.begin(kind, Start::Spawn).map(drop)
}

fn despawn(storm: &mut Storm<'_>) -> Option<()> {
    let (index, _) = storm.object(|_| true).filter(|_| storm.truth.live.len() > 4)?;
    storm.despawn(index);
    Some(())
}

fn add_subobject(storm: &mut Storm<'_>) -> Option<()> {
    let (parent, _) = storm.object(|_| true)?;
    let is_on_cart = storm.truth.objects[parent].kind == Kind::Cart;
    let kind = if is_on_cart && !storm.pen.one_in(3) { Kind::Wheel } else { Kind::Gear };
    storm.begin(kind, Start::Under(parent)).map(drop)
}

fn switch_subobject(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, _), off) = (storm.object(|object| object.parent.is_some())?, storm.rare_flag());
    storm.switch(index, !off);
    Some(())
}

fn blink_subobject(storm: &mut Storm<'_>) -> Option<()> {
    let (index, _) = storm.object(|object| object.parent.is_some())?;
    [false, true].into_iter().for_each(|on| storm.switch(index, on));
    Some(())
}

fn acquire(storm: &mut Storm<'_>) -> Option<()> {
    let kind = storm.pen.any(POOLED);
    let life = storm.begin(kind, Start::Acquire)?;
    if storm.pen.one_in(4) {
        storm.begin(Kind::Gear, Start::Under(life));
    }
    Some(())
}

fn release(storm: &mut Storm<'_>) -> Option<()> {
    let (index, _) = storm.object(|object| object.pooled)?;
    storm.release(index);
    Some(())
}

fn live_briefly(storm: &mut Storm<'_>) -> Option<()> {
    for _ in 0..storm.pen.random.u32(1..4) {
        let kind = storm.pen.any(POOLED);
        let life = storm.begin(kind, Start::Acquire)?;
        if storm.pen.one_in(4) {
            storm.begin(Kind::Gear, Start::Under(life));
        }
        if storm.pen.one_in(2) {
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
