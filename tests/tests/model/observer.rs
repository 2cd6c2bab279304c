//! Watches one client through its public interface, and holds it to the model.

use std::collections::{BTreeMap, BTreeSet};

use replicate_runtime::{Client, ClientEvent, ConnectionId, DespawnReason, ObjectId, Role};

use crate::Verdict;
use crate::calls::Heard;
use crate::model::{Model, Sight};
use crate::objects::{self, Kind};
use crate::values::Value;

/// A copy as it was last seen.
struct Seen {
    tick: u64,
    values: Vec<Value>,
    /// For each property, the earliest sight that its value can be from.
    origins: Vec<usize>,
}

pub struct Observer {
    connection: ConnectionId,
    /// The copies that have had their spawned event, and not their despawned one.
    announced: BTreeSet<ObjectId>,
    ended: BTreeSet<ObjectId>,
    /// The copies that have had an interest-exit event, and no interest-enter one since.
    frozen: BTreeSet<ObjectId>,
    seen: BTreeMap<ObjectId, Seen>,
    pub heard: Heard,
}

impl Observer {
    pub fn new(connection: ConnectionId) -> Self {
        let (announced, ended, frozen, seen, heard) = Default::default();
        Self { connection, announced, ended, frozen, seen, heard }
    }

    /// What must hold after every step.
    pub fn check(&mut self, client: &mut Client, model: &Model) -> Verdict {
        let reported = self.check_events(client, model)?;
        let copies = objects::copies(client);
        let held: BTreeSet<_> = copies.iter().map(|copy| copy.0).collect();
        ensure!(
            held == self.announced && held.len() == copies.len(),
            "the client holds {held:?}, and its events announce {:?}",
            self.announced
        );
        for (id, kind, values) in copies {
            let (object, sights) = (&model.objects[&id], self.sights(model, id)?);
            let tick = client.tick_of(id).ok_or("a copy has no tick")?;
            ensure!(kind == object.kind, "{id} is a {kind:?}");
            ensure!(
                sights[0].since <= tick && tick < object.despawned.unwrap_or(model.tick + 1),
                "{id} is from tick {tick}, when it did not exist"
            );
            let (sights, before) =
                (until(sights, tick.max(self.heard.tick_of(id))), self.seen.remove(&id));
            let access = &sights[sights.len() - 1].access;
            ensure!(access.relevant, "{id} is from tick {tick}, when it was not relevant");
            ensure!(
                client.is_frozen(id) == self.frozen.contains(&id),
                "{id} has frozen or thawed without an event"
            );
            let role = if access.owner { Role::Owner } else { Role::Remote };
            ensure!(
                (client.role(id), client.is_autonomous(id)) == (Some(role), access.autonomous),
                "{id} has the wrong role for tick {tick}"
            );
            let origins = explain(kind, &values, sights, before.as_ref())
                .map_err(|error| format!("{id} at its tick {tick}: {error}"))?;
            if let Some(before) = before {
                ensure!(tick >= before.tick, "{id} went from tick {} to {tick}", before.tick);
                for (index, &(name, _)) in kind.properties().iter().enumerate() {
                    ensure!(
                        values[index] == before.values[index] || reported.contains(&(id, name)),
                        "{id}.{name} changed without an event"
                    );
                }
            }
            self.seen.insert(id, Seen { tick, values, origins });
        }
        Ok(())
    }

    /// What must also hold once all has settled.
    pub fn check_settled(&self, client: &Client, model: &Model) -> Verdict {
        self.heard.check_settled(self.connection, model)?;
        for (&id, object) in &model.objects {
            let held = client.contains(id);
            let wanted = model.is_wanted(self.connection, id).unwrap_or(held);
            ensure!(held == wanted, "{id} is wanted: {wanted}, but held: {held}");
            if let Some(seen) = self.seen.get(&id) {
                let sights = self.sights(model, id)?;
                let relevant = sights[sights.len() - 1].access.relevant;
                ensure!(
                    client.is_frozen(id) == (object.kind.is_kept() && !relevant),
                    "{id} is relevant: {relevant}, but frozen: {}",
                    client.is_frozen(id)
                );
                if !relevant {
                    continue;
                }
                let owed = model.space.tie(self.connection, id).owed;
                let sights = until(sights, owed.max(seen.tick));
                explain(object.kind, &seen.values, sights, Some(seen))
                    .map_err(|error| format!("{id} has settled, but {error}"))?;
                let access = &sights[sights.len() - 1].access;
                let role = (client.role(id) == Some(Role::Owner), client.is_autonomous(id));
                ensure!(
                    role == (access.owner, access.autonomous),
                    "{id} has settled in the wrong role"
                );
            }
        }
        Ok(())
    }

    /// Returns the properties that the events report as changed.
    fn check_events(
        &mut self,
        client: &mut Client,
        model: &Model,
    ) -> Verdict<BTreeSet<(ObjectId, &'static str)>> {
        let (mut reported, closed) = (BTreeSet::new(), client.disconnect_reason().is_some());
        for event in client.drain_events() {
            match event {
                ClientEvent::Spawned { object, .. } => {
                    let id = object.id();
                    self.sights(model, id)?;
                    ensure!(!self.ended.contains(&id), "{id} came back after its despawn");
                    ensure!(self.announced.insert(id), "{id} spawned twice");
                }
                ClientEvent::Changed { object, fields, .. } => {
                    let id = object.id();
                    ensure!(self.announced.contains(&id), "{id} changed without a copy");
                    reported.extend(fields.iter().map(|field| (id, field.name())));
                }
                ClientEvent::Despawned { object, reason, value, .. } => {
                    let id = object.id();
                    ensure!(self.announced.remove(&id), "{id} despawned without a copy");
                    self.ended.extend((reason != DespawnReason::Irrelevant).then_some(id));
                    self.frozen.remove(&id);
                    let before = self.seen.remove(&id);
                    let values = model.objects[&id].kind.despawned_values(&value);
                    let values = values.ok_or("a despawned value is of another type")?;
                    match reason {
                        DespawnReason::Destroyed => {
                            self.check_final_state(model, id, &values, before.as_ref())?
                        }
                        DespawnReason::Irrelevant => {
                            self.check_left(model, id, &values, before.as_ref())?
                        }
                        DespawnReason::Disconnected if closed => {}
                        _ => return Err(format!("{id} ended as {reason:?}")),
                    }
                }
                ClientEvent::Call { call, .. } => {
                    let has_copy =
                        call.object().is_none_or(|each| self.announced.contains(&each.id()));
                    ensure!(
                        has_copy || Heard::may_lack_copy(&call, self.connection, model),
                        "{call:?} ran without a copy"
                    );
                    self.heard.check(&call, self.connection, model)?;
                }
                ClientEvent::InterestExit { object, .. } => {
                    let id = object.id();
                    ensure!(self.announced.contains(&id), "{id} froze without a copy");
                    ensure!(model.objects[&id].kind.is_kept(), "{id} froze, and is not kept");
                    let left = self.sights(model, id)?.iter().any(|sight| !sight.access.relevant);
                    ensure!(left, "{id} froze, and has always been relevant");
                    ensure!(self.frozen.insert(id), "{id} froze twice");
                }
                ClientEvent::InterestEnter { object, .. } => {
                    ensure!(self.frozen.remove(&object.id()), "{} was not frozen", object.id());
                }
                ClientEvent::Connected { connection, .. } => {
                    ensure!(connection == self.connection, "connected as {connection}");
                }
                ClientEvent::Disconnected { .. } => {
                    ensure!(self.announced.is_empty(), "copies outlive the connection");
                }
                other => return Err(format!("unexpected {other:?}")),
            }
        }
        Ok(reported)
    }

    /// The removal can be from any tick since the despawn, and a replay mark can change meanwhile.
    fn check_final_state(
        &self,
        model: &Model,
        id: ObjectId,
        values: &[Value],
        before: Option<&Seen>,
    ) -> Verdict {
        let (object, sights) = (&model.objects[&id], self.sights(model, id)?);
        let despawned = object.despawned.ok_or(format!("{id} ended while it is live"))?;
        (until(sights, despawned).len()..=sights.len())
            .map(|len| explain(object.kind, values, &sights[..len], before))
            .reduce(Result::or)
            .expect("the range is not empty")
            .map(drop)
            .or_else(|error| self.check_left(model, id, values, before).or(Err(error)))
            .map_err(|error| format!("{id} ended without its final state: {error}"))
    }

    /// Checks that an object has been irrelevant since its copy's tick, with these values.
    fn check_left(
        &self,
        model: &Model,
        id: ObjectId,
        values: &[Value],
        before: Option<&Seen>,
    ) -> Verdict {
        let (kind, sights) = (model.objects[&id].kind, self.sights(model, id)?);
        let first = before.map_or(0, |before| until(sights, before.tick).len());
        let left = (first..sights.len()).rfind(|&at| !sights[at].access.relevant);
        let left = left.ok_or(format!("{id} ended as irrelevant, and has not been"))?;
        explain(kind, values, &sights[..=left], before).map(drop)
    }

    fn sights<'a>(&self, model: &'a Model, id: ObjectId) -> Verdict<&'a [Sight]> {
        let sights = model.connections[&self.connection].sights.get(&id);
        Ok(sights.ok_or_else(|| format!("{id} was never there for this connection to see"))?)
    }
}

fn until(sights: &[Sight], tick: u64) -> &[Sight] {
    &sights[..sights.partition_point(|sight| sight.since <= tick)]
}

/// Finds the sight that each of a copy's values is from. A permitted one must be from the last.
/// A withheld one is as it was, or from a later sight that permitted it.
fn explain(
    kind: Kind,
    values: &[Value],
    sights: &[Sight],
    before: Option<&Seen>,
) -> Verdict<Vec<usize>> {
    let last = sights.len() - 1;
    let Some(before) = before else {
        // The first sight can have been at any tick so far.
        let explain_from = |first: usize| {
            let (sight, mut initial) = (&sights[first], kind.defaults());
            for (index, value) in initial.iter_mut().enumerate() {
                if sight.access.permitted_at_first_sight[index] {
                    value.clone_from(&sight.state[index].value);
                }
            }
            let seen =
                Seen { tick: sight.since, values: initial, origins: vec![first; values.len()] };
            explain(kind, values, sights, Some(&seen))
        };
        return (0..=last)
            .find_map(|first| explain_from(first).ok())
            .map_or_else(|| explain_from(last), Ok);
    };
    let origin = |(index, value): (usize, &Value)| {
        let shows = |&at: &usize| {
            sights[at].access.permitted[index] && sights[at].state[index].value == *value
        };
        let name = kind.properties()[index].0;
        if sights[last].access.permitted[index] {
            let expected = &sights[last].state[index].value;
            ensure!(shows(&last), "`{name}` is {value:?} and should be {expected:?}");
            return Ok(last);
        }
        let kept = (*value == before.values[index]).then_some(before.origins[index]);
        kept.or_else(|| (before.origins[index]..last).find(shows)).ok_or_else(|| {
            format!("the withheld `{name}` went from {:?} to {value:?}", before.values[index])
        })
    };
    values.iter().enumerate().map(origin).collect()
}
