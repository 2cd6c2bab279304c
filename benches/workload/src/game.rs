//! Turns a script's bare structs into a game's objects.

use crate::{Appearance, Extras, ObjectId, Op, Rng, Script, Stance};

impl Script {
    /// Gives every object its [`Extras`], and every client an object to own. What moves and changes
    /// stays the same.
    ///
    /// Spatial workloads have no owners and no targets. Either can be out of a client's range, and
    /// the libraries do not agree on what the client then has.
    pub(crate) fn with_game_objects(mut self, seed: u64) -> Self {
        self.setting.game = true;
        let first_tick = self.ticks.first().map_or(&[][..], Vec::as_slice);
        let is_spawn = |op: &&Op| matches!(op, Op::Spawn { .. });
        let objects = self.setup.iter().filter(is_spawn).count();
        let spawns_per_tick = first_tick.iter().filter(is_spawn).count();
        if !self.setting.spatial {
            self.owners = first_owners(first_tick, objects, self.setting.clients);
        }

        let mut rng = Rng::new(!seed);
        for op in self.ticks.iter_mut().flatten().chain(&mut self.setup) {
            let Op::Spawn { id, object, target } = op else {
                continue;
            };
            // A target spawns and despawns in the same ticks as the object that names it.
            let is_first_of_tick = id.is_multiple_of(spawns_per_tick);
            let has_target = *id % 4 == 3 && !is_first_of_tick && !self.setting.spatial;
            *target = has_target.then(|| *id - 1);
            object.extras = Some(Extras {
                stance: Stance::ALL[rng.below(Stance::ALL.len())],
                ammo: 1 + rng.below(200) as u16,
                appearance: Appearance {
                    model: rng.below(1000) as u16,
                    skin: rng.below(16) as u8,
                },
            });
        }

        // Objects despawn in order, so the one that replaces `id` is `id + objects`.
        let mut owned = self.owners.clone();
        for ops in &mut self.ticks {
            for (client, id) in owned.iter_mut().enumerate() {
                if ops.contains(&Op::Despawn { id: *id }) {
                    *id += objects;
                    ops.push(Op::SetOwner { id: *id, client });
                }
            }
        }
        self
    }
}

/// An object for each client, spread evenly over the movers, or over all objects if too few move.
fn first_owners(first_tick: &[Op], objects: usize, clients: usize) -> Vec<ObjectId> {
    let mover = |op: &Op| match *op {
        Op::Move { id, .. } => Some(id),
        _ => None,
    };
    let mut candidates: Vec<_> = first_tick.iter().filter_map(mover).collect();
    if candidates.len() < clients {
        candidates = (0..objects).collect();
    }
    let pick = |client| candidates[client * candidates.len() / clients];
    (0..clients).map(pick).collect()
}

#[cfg(test)]
mod tests {
    use crate::{Model, Script, Workload};

    #[test]
    fn each_client_keeps_one_object_and_targets_stay_alive() {
        for workload in [Workload::Arena, Workload::Churn, Workload::Crowd] {
            let script = Script::generate(workload, 1, 0.15, 70).with_game_objects(1);
            let mut model = Model::default();
            model.apply(&script.setup);
            model.apply(&script.first_owners());
            for ops in &script.ticks {
                model.apply(ops);
                let views = (0..script.setting.clients).map(|client| model.full_view(client));
                for view in views {
                    let ammo = view.iter().map(|seen| seen.object.extras.unwrap().ammo);
                    assert_eq!(ammo.filter(|&ammo| ammo > 0).count(), 1);
                    assert!(view.iter().any(|seen| seen.target.is_some()));
                }
            }
        }
    }
}
