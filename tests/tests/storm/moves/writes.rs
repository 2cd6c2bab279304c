//! The server's writes, and what holds them back.

use std::sync::atomic::Ordering::Relaxed;

use replicate_runtime::CopyMode;
use replicate_runtime::prelude::*;

use crate::objects::{Gear, Kind, Mote, Pawn, Subject};
use crate::run::Storm;
use crate::values::{Field, Origin, Pen};

moves! {
    write: 30,
    write_family: 6,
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

/// Rewrites one property of the object that has this place in the truth.
pub fn rewrite<T: Subject>(
    value: &mut T,
    object: usize,
    property: usize,
    tick: u64,
    pen: &mut Pen,
) {
    pen.origin = Origin::Property { object, property, tick };
    value.rewrite(property, pen);
}

impl Storm<'_> {
    fn write_to(&mut self, index: usize) {
        let (object, pen) = (&mut self.truth.objects[index], &mut self.pen);
        object.live = with_type!(object.kind, T => {
            let value = self.sim.server_mut().get_mut::<T>(object.id.into()).unwrap();
            for _ in 0..pen.random.u32(1..4) {
                let property = pen.random.usize(..object.kind.properties().len());
                rewrite(value, index, property, self.truth.tick + 1, pen);
            }
            value.state()
        });
    }

    /// Moves the motes and pawns steadily, which is what deltas predict.
    pub fn drift(&mut self) {
        for &index in self.truth.live.iter().filter(|_| self.drifts) {
            let (object, server) = (&mut self.truth.objects[index], self.sim.server_mut());
            let place = match object.kind {
                Kind::Mote => &mut server.get_mut::<Mote>(object.id.into()).unwrap().place,
                Kind::Pawn if index.is_multiple_of(2) => {
                    &mut server.get_mut::<Pawn>(object.id.into()).unwrap().place
                }
                _ => continue,
            };
            place[index / 2 % 2] += [0.25, -0.5, 0.75][index % 3];
            object.live[0] = place.digest();
        }
    }

    /// Lets the held writes of dormant objects go. Pauses and manual copies stay as they are.
    pub fn flush_all(&mut self) {
        for &index in &self.truth.live {
            self.sim.server_mut().flush_dormancy(self.truth.objects[index].id).unwrap();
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
    let (object, pen, server) =
        (&mut storm.truth.objects[index], &mut storm.pen, storm.sim.server_mut());
    object.live = with_type!(object.kind, T => {
        let mut value = server.get::<T>(id.into()).unwrap().clone();
        let property = pen.random.usize(..object.kind.properties().len());
        rewrite(&mut value, index, property, storm.truth.tick + 1, pen);
        server.set(id.into(), &value).unwrap();
        value.state()
    });
    Some(())
}

/// There is so little gear that each tick sweeps all of it.
fn write_through_atomic(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| object.kind == Kind::Gear)?;
    let gear = storm.sim.server().get::<Gear>(id.into()).unwrap();
    gear.heat.0.store(storm.pen.random.u32(..), Relaxed);
    storm.truth.objects[index].live = gear.state();
    Some(())
}

fn write_family(storm: &mut Storm<'_>) -> Option<()> {
    let (member, _) = storm.object(|object| object.parent.is_some())?;
    for index in storm.truth.live.clone() {
        if storm.truth.objects[index].root == storm.truth.objects[member].root {
            storm.write_to(index);
        }
    }
    Some(())
}

fn teleport(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| matches!(object.kind, Kind::Pawn | Kind::Bolt))?;
    storm.write_to(index);
    storm.server().teleport(id).unwrap();
    storm.truth.objects[index].pacing.copy_requested = true;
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
    let pacing = &mut storm.truth.objects[index].pacing;
    (pacing.manual, pacing.copy_requested) = (mode == CopyMode::Manual, true);
    Some(())
}

fn request_copy(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| object.pacing.manual)?;
    storm.server().request_copy(id).unwrap();
    storm.truth.objects[index].pacing.copy_requested = true;
    Some(())
}

fn pause_or_resume(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), paused) = (storm.root()?, storm.flag());
    if paused { storm.server().pause(id) } else { storm.server().resume(id) }.unwrap();
    storm.truth.objects[index].pacing.paused = paused;
    Some(())
}

fn set_rate(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), hertz) =
        (storm.root()?, storm.choose(&[None, Some(2.0), Some(7.0), Some(15.0)]));
    storm.server().set_update_hz(id, hertz).unwrap();
    storm.truth.objects[index].pacing.has_rate = hertz.is_some();
    Some(())
}

fn force_update(storm: &mut Storm<'_>) -> Option<()> {
    let (_, id) = storm.root()?;
    storm.server().force_update(id).unwrap();
    Some(())
}

fn set_priority(storm: &mut Storm<'_>) -> Option<()> {
    let ((_, id), priority) = (storm.root()?, storm.choose(&[0.01, 1.0, 50.0]));
    storm.server().set_priority(id, priority).unwrap();
    Some(())
}

fn set_dormancy(storm: &mut Storm<'_>) -> Option<()> {
    use Dormancy::{Awake, DormantAll, DormantPartial};
    let ((index, id), dormancy) =
        (storm.root()?, storm.choose(&[Awake, DormantAll, DormantAll, DormantPartial]));
    storm.server().set_dormancy(id, dormancy).unwrap();
    let site = &mut storm.truth.objects[index].site;
    site.has_been_dormant |= dormancy != Awake;
    if std::mem::replace(&mut site.dormancy, dormancy) != dormancy {
        storm.truth.outlooks.iter_mut().for_each(|outlook| outlook.ties[index].dormant = false);
    }
    Some(())
}

fn set_dormant_for(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| object.site.dormancy == Dormancy::DormantPartial)?;
    let ((player, connection), dormant) = (storm.player()?, storm.choose(&[false, true, true]));
    storm.server().set_dormant_for(id, connection, dormant).unwrap();
    storm.truth.outlooks[player].ties[index].dormant = dormant;
    Some(())
}

fn flush(storm: &mut Storm<'_>) -> Option<()> {
    let (_, id) = storm.object(|object| object.site.dormancy != Dormancy::Awake)?;
    storm.server().flush_dormancy(id).unwrap();
    Some(())
}
