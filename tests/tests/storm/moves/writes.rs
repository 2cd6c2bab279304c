//! The server's writes, and what holds them back.

use std::sync::atomic::Ordering::Relaxed;

use replicate_runtime::prelude::*;
use replicate_runtime::{CopyMode, Error};

use crate::game::objects::{Chest, GameObject, Gear, Kind, Particle, Pawn, Racer, Sensor};
use crate::game::values::{Field, mix};
use crate::generator::{Generator, Origin};
use crate::model::Object;
use crate::run::Storm;

moves! {
    write: 30,
    write_family: 6,
    write_to_dormant_family: 4,
    set: 4,
    write_through_atomic: 3,
    teleport: 2,
    switch_copy_mode: 1,
    request_copy: 2,
    pause_or_resume: 2,
    set_rate: 2,
    force_update: 1,
    set_priority: 1,
    set_dormancy: 3,
    set_dormant_for: 2,
    flush: 2,
}

/// Rewrites one property of the object that has this index in the model.
pub fn rewrite<T: GameObject>(
    value: &mut T,
    object: usize,
    property: usize,
    tick: u64,
    random: &mut Generator,
) {
    random.origin = Origin::Property { object, property, tick };
    value.field(property).rewrite(random);
}

impl Storm<'_> {
    fn write_to(&mut self, index: usize) {
        let (object, random) = (&mut self.model.objects[index], &mut self.random);
        let state = with_type!(object.kind, T => {
            let value = self.sim.server_mut().get_mut::<T>(object.id.into()).unwrap();
            for _ in 0..random.rng.u32(1..4) {
                let property = random.rng.usize(..object.kind.properties().len());
                rewrite(value, index, property, self.model.tick + 1, random);
            }
            value.state()
        });
        object.write(state);
    }

    /// Changes some objects steadily, which is what deltas predict. The others stay idle.
    pub fn drift(&mut self) {
        let Some(stride) = self.model.settings.mover_stride else { return };
        // Each mover rests now and then.
        let moves = |&&index: &&usize| {
            index.is_multiple_of(stride)
                && !(self.model.tick as usize / 12 + index / 8).is_multiple_of(5)
        };
        for &index in self.model.live.iter().filter(moves) {
            let (object, server) = (&mut self.model.objects[index], self.sim.server_mut());
            let place = match object.kind {
                Kind::Particle => &mut server.get_mut::<Particle>(object.id.into()).unwrap().place,
                Kind::Pawn => &mut server.get_mut::<Pawn>(object.id.into()).unwrap().place,
                Kind::Racer => &mut server.get_mut::<Racer>(object.id.into()).unwrap().place,
                Kind::Sensor => {
                    let sensor = server.get_mut::<Sensor>(object.id.into()).unwrap();
                    match index / stride % 3 {
                        0 => sensor.clock = sensor.clock.wrapping_add(1000),
                        1 => sensor.owner_only = sensor.owner_only.wrapping_add(7),
                        _ => sensor.wave = [sensor.wave[0] + 0.1, sensor.wave[1] * 0.97 - 0.3],
                    }
                    object.live = sensor.state();
                    continue;
                }
                // This soon overflows the server's log of an array's changes.
                Kind::Chest => {
                    let chest = server.get_mut::<Chest>(object.id.into()).unwrap();
                    chest
                        .items
                        .iter_mut()
                        .skip(1)
                        .for_each(|(_, item)| item.count = item.count.wrapping_add(1));
                    object.live = chest.state();
                    continue;
                }
                _ => continue,
            };
            place[index / 2 % 2] += [0.25, -0.5, 0.75][index % 3];
            object.live[0] = place.digest();
        }
    }

    /// Puts decoys in properties that nobody may see in the next tick, or takes them out.
    pub fn toggle_decoys(&mut self) {
        let (model, server) = (&self.model, self.sim.server_mut());
        // The server can give a cart, and all that it owns, to another connection within a tick.
        for &index in model.live.iter().filter(|&&index| !model.belongs_to_cart(index)) {
            let object = &model.objects[index];
            // Taking a decoy out is a write. It would be held if the property is permitted by then.
            if model.settings.holds_writes && model.objects[object.root].interest.has_been_dormant {
                continue;
            }
            let facts: Vec<_> = model.peers.iter().map(|peer| model.facts(peer, index)).collect();
            for property in object.kind.properties() {
                let salt = mix(model.tick, index as u64) as u32 >> 8;
                if salt.is_multiple_of(3) && !facts.iter().any(|facts| facts.permit(property, true))
                {
                    with_type!(object.kind, T => {
                        let value = server.get_mut::<T>(object.id.into()).unwrap();
                        value.field(property.index()).toggle_decoy(salt);
                    });
                }
            }
        }
    }

    fn set_dormancy(&mut self, index: usize, dormancy: Dormancy) {
        let Object { id, interest, .. } = &mut self.model.objects[index];
        self.sim.server_mut().set_dormancy(*id, dormancy).unwrap();
        interest.has_been_dormant |=
            matches!(dormancy, Dormancy::DormantAll | Dormancy::DormantPartial);
        if std::mem::replace(&mut interest.dormancy, dormancy) != dormancy {
            self.model.skip_wait(index);
            (0..self.players.len()).for_each(|player| self.model.wake(player, index));
        }
    }

    fn flush(&mut self, index: usize) {
        let object = &mut self.model.objects[index];
        self.sim.server_mut().flush_dormancy(object.id).unwrap();
        object.interest.flushed = true;
        object.pacing.skips_wait |=
            matches!(object.interest.dormancy, Dormancy::DormantAll | Dormancy::DormantPartial);
    }

    pub fn write_to_subobjects(&mut self, count: usize) {
        for _ in 0..count {
            if let Some((index, _)) = self.object(|object| object.parent.is_some()) {
                self.write_to(index);
            }
        }
    }

    /// Lets the held writes of dormant objects go. Pauses and manual copies stay as they are.
    pub fn flush_all(&mut self) {
        for index in self.model.live.clone() {
            self.flush(self.model.objects[index].root);
        }
    }
}

fn write(storm: &mut Storm<'_>) -> Option<()> {
    let (index, _) = storm.object(|_| true)?;
    storm.write_to(index);
    Some(())
}

fn set(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|_| true)?;
    let (object, random, server) =
        (&mut storm.model.objects[index], &mut storm.random, storm.sim.server_mut());
    let state = with_type!(object.kind, T => {
        let mut value = server.get::<T>(id.into()).unwrap().clone();
        let property = random.rng.usize(..object.kind.properties().len());
        rewrite(&mut value, index, property, storm.model.tick + 1, random);
        server.set(id.into(), &value).unwrap();
        value.state()
    });
    object.write(state);
    Some(())
}

/// There is so little gear that each tick sweeps all of it.
fn write_through_atomic(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| object.kind == Kind::Gear)?;
    let gear = storm.sim.server().get::<Gear>(id.into()).unwrap();
    gear.heat.0.store(storm.random.rng.u32(..), Relaxed);
    storm.model.objects[index].live = gear.state();
    Some(())
}

fn write_family(storm: &mut Storm<'_>) -> Option<()> {
    let (member, _) = storm.object(|object| object.parent.is_some())?;
    for index in storm.model.live.clone() {
        if storm.model.objects[index].root == storm.model.objects[member].root {
            storm.write_to(index);
        }
    }
    Some(())
}

/// Puts a family to sleep if it is awake. Otherwise writes to one subobject.
fn write_to_dormant_family(storm: &mut Storm<'_>) -> Option<()> {
    let holds_writes = storm.model.settings.holds_writes;
    let (index, _) = storm.object(|object| holds_writes && object.parent.is_some())?;
    let root = storm.model.objects[index].root;
    if storm.model.objects[root].interest.dormancy == Dormancy::DormantAll {
        storm.write_to(index);
    } else {
        storm.set_dormancy(root, Dormancy::DormantAll);
    }
    Some(())
}

fn teleport(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) =
        storm.object(|object| matches!(object.kind, Kind::Pawn | Kind::Bolt | Kind::Racer))?;
    storm.write_to(index);
    storm.server().teleport(id).unwrap();
    storm.model.skip_wait(index);
    storm.model.objects[index].pacing.copy_requested = true;
    Some(())
}

/// A cart is left out, since each write of a client's asks for a copy.
fn switch_copy_mode(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) =
        storm.object(|object| object.parent.is_none() && object.kind != Kind::Cart)?;
    let mode = storm.choose(&[CopyMode::Auto, CopyMode::Manual]);
    storm.server().set_copy_mode(id, mode).unwrap();
    // Under an update rate, what the last automatic copy had depends on the clock.
    storm.server().request_copy(id).unwrap();
    let pacing = &mut storm.model.objects[index].pacing;
    (pacing.manual, pacing.copy_requested) = (mode == CopyMode::Manual, true);
    Some(())
}

fn request_copy(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| object.pacing.manual)?;
    storm.server().request_copy(id).unwrap();
    storm.model.objects[index].pacing.copy_requested = true;
    Some(())
}

fn pause_or_resume(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), paused) = (storm.root()?, storm.flag());
    if paused { storm.server().pause(id) } else { storm.server().resume(id) }.unwrap();
    storm.model.objects[index].pacing.paused = paused;
    Some(())
}

fn set_rate(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), hertz) =
        (storm.root()?, storm.choose(&[None, Some(2.0), Some(7.0), Some(15.0)]));
    storm.server().set_update_hz(id, hertz).unwrap();
    let rate = &mut storm.model.objects[index].pacing.rate;
    if rate.map(|(old, _)| old) != hertz {
        *rate = hertz.map(|hertz| (hertz, storm.model.now));
    }
    Some(())
}

fn force_update(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.root()?;
    storm.server().force_update(id).unwrap();
    storm.model.objects[index].interest.flushed = true;
    storm.model.skip_wait(index);
    Some(())
}

fn set_priority(storm: &mut Storm<'_>) -> Option<()> {
    let ((_, id), priority) = (storm.root()?, storm.choose(&[0.01, 1.0, 50.0]));
    storm.server().set_priority(id, priority).unwrap();
    Some(())
}

fn set_dormancy(storm: &mut Storm<'_>) -> Option<()> {
    use Dormancy::{Awake, DormantAll, DormantPartial, Never};
    let (index, _) = storm.root()?;
    let dormancy =
        storm.choose(&[Awake, Never, DormantAll, DormantAll, DormantAll, DormantPartial]);
    storm.set_dormancy(index, dormancy);
    Some(())
}

fn set_dormant_for(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| object.interest.has_been_dormant)?;
    let ((player, connection), dormant) = (storm.player()?, storm.choose(&[false, true, true]));
    let outcome = storm.server().set_dormant_for(id, connection, dormant);
    if storm.model.objects[index].interest.dormancy != Dormancy::DormantPartial {
        assert!(outcome == Err(Error::NotPartlyDormant(id)), "dormancy: it gives {outcome:?}");
        return None;
    }
    outcome.unwrap();
    if !dormant {
        storm.model.wake(player, index);
    } else if !std::mem::replace(&mut storm.model.peers[player].pairs[index].dormant, true) {
        storm.model.skip_wait(index);
    }
    Some(())
}

fn flush(storm: &mut Storm<'_>) -> Option<()> {
    let (index, _) = storm.object(|object| object.interest.dormancy != Dormancy::Awake)?;
    storm.flush(index);
    Some(())
}
