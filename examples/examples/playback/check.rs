//! Compares clients with the trace. It never reads the server's values, so it checks those too.

use std::collections::{BTreeMap, BTreeSet};

use replicate_runtime::prelude::*;
use replicate_runtime::{ClientEvent, DespawnReason};

use crate::columns::{Deviation, Kind};
use crate::objects::Object;

/// What the trace says of one object.
struct Life<'a> {
    id: u64,
    /// Each update, after the server tick that sends it.
    updates: Vec<(u64, &'a [f64])>,
    despawned: bool,
}

impl<'a> Life<'a> {
    fn values_at(&self, tick: u64) -> Option<&'a [f64]> {
        let count = self.updates.partition_point(|&(from, _)| from <= tick);
        Some(self.updates[..count].last()?.1)
    }
}

/// Stands for the tick of an object's final state.
const END: u64 = u64::MAX;

pub struct Checker<'a, T> {
    kind: Kind,
    clients: Vec<ConnectionId>,
    lives: BTreeMap<Handle<T>, Life<'a>>,
    /// The despawns that each client has yet to be handed.
    owed_despawns: BTreeSet<(ConnectionId, Handle<T>)>,
    /// For each of the kind's groups.
    pub largest_errors: Vec<f64>,
    pub copies_checked: u64,
    pub despawns_checked: u64,
}

impl<'a, T: Object> Checker<'a, T> {
    pub fn new(kind: Kind, clients: Vec<ConnectionId>) -> Self {
        Self {
            kind,
            lives: BTreeMap::new(),
            owed_despawns: BTreeSet::new(),
            clients,
            largest_errors: vec![0.0; kind.groups().len()],
            copies_checked: 0,
            despawns_checked: 0,
        }
    }

    /// Notes a row that the server sends in `tick`.
    pub fn expect(&mut self, handle: Handle<T>, id: u64, tick: u64, values: Option<&'a [f64]>) {
        let life =
            self.lives.entry(handle).or_insert(Life { id, updates: Vec::new(), despawned: false });
        match values {
            Some(values) => life.updates.push((tick, values)),
            None => {
                life.despawned = true;
                // An object that ends in the tick of its spawn is never sent.
                if life.values_at(tick - 1).is_some() {
                    let owed = self.clients.iter().map(|&client| (client, handle));
                    self.owed_despawns.extend(owed);
                }
            }
        }
    }

    /// Each copy must match the trace at its own tick, and each despawn the final state.
    pub fn check_step(&mut self, to: ConnectionId, client: &mut Client) -> Result<(), String> {
        if let Some(reason) = client.disconnect_reason() {
            return Err(format!("the connection ended: {reason}"));
        }
        for event in client.drain_events() {
            self.check_event(to, event)?;
        }
        for (handle, copy) in client.iter::<T>() {
            let tick = client.tick_of(handle).ok_or("a copy has no tick")?;
            self.compare(handle, tick, copy)?;
            self.copies_checked += 1;
        }
        Ok(())
    }

    /// A settled client must hold exactly the live objects, in their final states.
    pub fn check_end(&mut self, to: ConnectionId, client: &Client) -> Result<(), String> {
        for (&handle, Life { id, despawned, .. }) in &self.lives {
            match (despawned, client.contains(handle)) {
                (false, false) => return Err(format!("id {id} is live, but has no copy")),
                (true, true) => return Err(format!("id {id} is despawned, but has a copy")),
                (true, false) if self.owed_despawns.contains(&(to, handle)) => {
                    return Err(format!("id {id} ended without handing over its final state"));
                }
                _ => {}
            }
        }
        client.iter::<T>().try_for_each(|(handle, copy)| self.compare(handle, END, copy))
    }

    fn check_event(&mut self, to: ConnectionId, event: ClientEvent) -> Result<(), String> {
        match event {
            ClientEvent::Despawned { object, reason, value, .. } => {
                let handle = object.id().into();
                let &Life { id, despawned, .. } = self.life(handle)?;
                if !despawned || reason != DespawnReason::Destroyed {
                    return Err(format!("id {id} ended as {reason:?}, unlike in the trace"));
                }
                if !self.owed_despawns.remove(&(to, handle)) {
                    return Err(format!("id {id} ended twice, or was never sent"));
                }
                let last = value.get().ok_or("a despawn has a value of another type")?;
                self.compare(handle, END, last)?;
                self.despawns_checked += 1;
            }
            // Dropped events would leave despawns unchecked.
            ClientEvent::Warning(warning) => return Err(warning.to_string()),
            _ => {}
        }
        Ok(())
    }

    fn life(&self, handle: Handle<T>) -> Result<&Life<'a>, String> {
        let life = self.lives.get(&handle);
        life.ok_or_else(|| format!("{handle:?} is not in the trace"))
    }

    fn compare(&mut self, handle: Handle<T>, tick: u64, copy: &T) -> Result<(), String> {
        let life = self.life(handle)?;
        let (id, copy) = (life.id, copy.values());
        let Some(recorded) = life.values_at(tick) else {
            return Err(format!("id {id} has a copy from before its spawn"));
        };
        let groups = self.kind.split(recorded).zip(self.kind.split(&copy));
        for (((group, recorded), (_, copy)), largest) in groups.zip(&mut self.largest_errors) {
            for Deviation { error, allowed } in group.deviations(recorded, copy) {
                if error.is_nan() || error > allowed {
                    let when = match tick {
                        END => "in its final state".into(),
                        _ => format!("at server tick {tick}"),
                    };
                    return Err(format!(
                        "id {id} has {} {copy:?} {when}, but the trace has {recorded:?}",
                        group.name
                    ));
                }
                *largest = largest.max(error);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use replicate_runtime::sim::{Link, Simulation};

    use super::*;
    use crate::objects::Point;

    const START: &[f64] = &[1.0, 2.0, 3.0];
    const MOVED: &[f64] = &[1.001, 2.0, 3.0];

    /// One point that a client holds, and a checker that has accepted it.
    struct Rig {
        sim: Simulation,
        viewer: ConnectionId,
        point: Handle<Point>,
        checker: Checker<'static, Point>,
    }

    impl Rig {
        fn new() -> Self {
            let mut sim =
                Simulation::new(Schema::builder().register::<Point>().build().unwrap(), 1);
            let viewer = sim.connect(Link::default());
            let mut rig = Self {
                viewer,
                point: sim.server_mut().spawn(Point::from_values(START)).unwrap(),
                checker: Checker::new(Kind::Point, vec![viewer]),
                sim,
            };
            rig.expect(Some(START));
            rig.check().unwrap();
            rig
        }

        fn expect(&mut self, values: Option<&'static [f64]>) {
            let tick = self.sim.server().current_tick() + 1;
            self.checker.expect(self.point, 7, tick, values);
        }

        fn check(&mut self) -> Result<(), String> {
            self.sim.settle().unwrap();
            let client = self.sim.client_mut(self.viewer);
            self.checker.check_step(self.viewer, client)?;
            self.checker.check_end(self.viewer, client)
        }

        #[track_caller]
        fn assert_fails(mut self, part: &str) {
            let failure = self.check().unwrap_err();
            assert!(failure.contains(part), "{failure}");
        }
    }

    #[test]
    fn a_wrong_copy_fails() {
        for wrong in [1.001, f32::NAN] {
            let mut rig = Rig::new();
            let copy = rig.sim.client_mut(rig.viewer).get_mut(rig.point).unwrap();
            copy.position[0] = wrong;
            rig.assert_fails("at server tick");
        }
    }

    #[test]
    fn a_stale_copy_fails() {
        let mut rig = Rig::new();
        rig.expect(Some(MOVED));
        rig.assert_fails("id 7 has position [1.0, 2.0, 3.0]");
    }

    #[test]
    fn a_despawn_without_the_final_state_fails() {
        let mut rig = Rig::new();
        rig.expect(Some(MOVED));
        rig.expect(None);
        rig.sim.server_mut().despawn(rig.point).unwrap();
        rig.assert_fails("in its final state");
    }

    #[test]
    fn a_despawn_without_its_event_fails() {
        let mut rig = Rig::new();
        rig.expect(None);
        rig.sim.server_mut().despawn(rig.point).unwrap();
        rig.sim.settle().unwrap();
        rig.sim.client_mut(rig.viewer).drain_events().for_each(drop);
        rig.assert_fails("without handing over");
    }

    #[test]
    fn an_early_despawn_fails() {
        let mut rig = Rig::new();
        rig.sim.server_mut().despawn(rig.point).unwrap();
        rig.assert_fails("unlike in the trace");
    }

    #[test]
    fn a_leftover_copy_fails() {
        let mut rig = Rig::new();
        rig.expect(None);
        rig.assert_fails("is despawned, but has a copy");
    }

    #[test]
    fn a_missing_copy_fails() {
        let mut rig = Rig::new();
        let unsent = rig.sim.server_mut().spawn(Point::default()).unwrap();
        rig.sim.server_mut().despawn(unsent).unwrap();
        rig.checker.expect(unsent, 8, 1, Some(START));
        rig.assert_fails("id 8 is live, but has no copy");
    }

    #[test]
    fn an_extra_copy_fails() {
        let mut rig = Rig::new();
        rig.sim.server_mut().spawn(Point::default()).unwrap();
        rig.assert_fails("is not in the trace");
    }
}
