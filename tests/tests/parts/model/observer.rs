//! Checks one client.

use std::collections::{BTreeMap, BTreeSet};

use super::Verdict;
use super::script::Kind;
use super::truth::{Audience, Truth};
use crate::support::*;

pub struct Observer {
    pub audience: Audience,
    pub link: Link,
    pub outage_until: u64,
    /// Whether the server has finished the handshake.
    pub has_joined: bool,
    /// The lives that began while relevant, and the subobjects that they began with.
    pub owed: BTreeSet<ObjectId>,
    /// The objects that have been relevant, and those that have then stopped being so.
    pub shown: BTreeSet<ObjectId>,
    pub withdrawn: BTreeSet<ObjectId>,
    /// The calls that have not run yet, by number.
    pub calls: BTreeMap<u32, ObjectId>,
    /// By root, the last call that has run.
    last_calls: BTreeMap<ObjectId, u32>,
    /// The copies that the events announce.
    copies: BTreeSet<ObjectId>,
    ever: BTreeSet<ObjectId>,
    ticks: BTreeMap<ObjectId, u64>,
    /// The last life of each seat, and whether the client has that seat's copy.
    seats: BTreeMap<usize, (ObjectId, bool)>,
}

/// The properties that have no condition.
fn public(state: &State) -> State {
    State { skin: 0, secret: 0, ..state.clone() }
}

impl Observer {
    pub fn new(connection: ConnectionId, link: Link) -> Self {
        let (owed, shown, withdrawn, copies, ever, ticks, seats) = Default::default();
        let audience = Audience { connection, x: 0.0, grouped: false };
        let (outage_until, has_joined) = (0, false);
        Self {
            audience,
            link,
            outage_until,
            has_joined,
            owed,
            shown,
            withdrawn,
            calls: BTreeMap::new(),
            last_calls: BTreeMap::new(),
            copies,
            ever,
            ticks,
            seats,
        }
    }

    pub fn check_step(&mut self, sim: &mut Simulation, truth: &Truth) -> Verdict {
        let connection = self.audience.connection;
        let log = std::mem::take(sim.client_mut(connection).context_mut::<Log>().unwrap());
        for (hook, id, state) in log {
            self.check_hook(hook, id, &state, truth)?;
        }
        let told = sim.told(connection);
        for (place, &event) in told.iter().enumerate() {
            self.check_event(event, told[..place].last().copied(), truth)
                .map_err(|error| format!("{event:?}: {error}, in {told:?}"))?;
        }
        let client = sim.client(connection);
        ensure!(BTreeSet::from_iter(copies(client)) == self.copies, "events and copies disagree");
        for &id in &self.copies {
            let (object, tick) = (&truth.objects[&id], client.tick_of(id).unwrap());
            ensure!(client.parent_of(id) == object.parent, "{id:?} has another parent");
            let last = self.ticks.insert(id, tick).unwrap_or(0);
            ensure!(last <= tick, "{id:?} went back from tick {last} to {tick}");
            let (copy, shadow) = (public(&seen(client, id).unwrap()), object.shadow_at(tick));
            let may_lag = truth.lineage(id).any(|id| truth.objects[&id].settings.was_initial);
            let mut earlier = object.shadows.range(..=tick).map(|shadow| public(shadow.1));
            ensure!(
                Some(&copy) == shadow.map(public).as_ref()
                    || may_lag && earlier.any(|it| it == copy),
                "{id:?} is not of its family's tick {tick}: {} against {:?}",
                copy.value,
                shadow.map(|shadow| shadow.value)
            );
        }
        for &id in self.shown.difference(&self.withdrawn).filter(|id| !self.copies.contains(id)) {
            let object = &truth.objects[&id];
            let parent = object.parent.filter(|_| object.is_live);
            let tick = parent.and_then(|parent| client.tick_of(parent));
            let is_due = tick.is_some_and(|tick| Some(tick) >= object.first_tick());
            let was_late = self.withdrawn.contains(&object.root) || !self.has_joined;
            ensure!(!is_due || was_late, "{id:?} is missing from its family at tick {tick:?}");
        }
        Ok(())
    }

    fn check_hook(&mut self, hook: Hook, id: ObjectId, state: &State, truth: &Truth) -> Verdict {
        let object = &truth.objects[&id];
        let had = |is_it: &dyn Fn(&State) -> bool| object.shadows.values().any(is_it);
        let may_know = object.owners.contains(&self.audience.connection);
        let is_own_secret = may_know && had(&|shadow| shadow.secret == state.secret);
        ensure!(state.secret == 0 || is_own_secret, "{id:?} shows a secret at {hook:?}");
        if hook != Hook::FirstSight {
            return Ok(());
        }
        ensure!(had(&|shadow| shadow.skin == state.skin), "{id:?} has another's skin");
        ensure!(self.shown.contains(&id), "{id:?} was never relevant");
        if self.ever.insert(id) && self.owed.contains(&id) {
            let start = object.shadows.values().next().unwrap();
            ensure!(
                public(state) == public(start) && state.skin == start.skin,
                "{id:?} starts with {} and not {}",
                state.value,
                start.value
            );
        }
        Ok(())
    }

    /// An object that ends before it is ever sent takes its calls with it.
    fn is_owed_calls(&self, id: ObjectId, truth: &Truth) -> bool {
        let arrives =
            truth.objects[&id].is_live || self.ever.contains(&id) || self.owed.contains(&id);
        arrives && self.shown.contains(&id) && !self.withdrawn.contains(&id)
    }

    fn check_event(&mut self, event: Told, before: Option<Told>, truth: &Truth) -> Verdict {
        let seat = |id| truth.objects[&id].seat;
        match event {
            Told::Spawned(id) if seat(id).is_some() => {}
            Told::Despawned(id, _) if seat(id).is_some() => {
                let last = self.seats.insert(seat(id).unwrap(), (id, false));
                ensure!(last == Some((id, true)) && !self.copies.contains(&id), "it is not parked");
            }
            Told::Spawned(id) | Told::Acquired(id) => {
                let object = &truth.objects[&id];
                ensure!(self.copies.insert(id), "it has a copy");
                ensure!(object.parent.is_none_or(|id| self.copies.contains(&id)), "no parent");
                if let Some(seat) = object.seat {
                    let last = self.seats.insert(seat, (id, true));
                    let is_new = before == Some(Told::Spawned(id));
                    ensure!(is_new != last.is_some_and(|last| last.1), "the copy is not reused");
                    if let Some((last, _)) = last.filter(|last| last.0 != id) {
                        ensure!(!self.copies.contains(&last), "the last life goes on");
                        ensure!(truth.objects[&last].serial < object.serial, "it is out of order");
                    }
                }
            }
            Told::Released(id, reason) | Told::Despawned(id, reason) => {
                ensure!(self.copies.remove(&id), "it has no copy");
                let is_child = |child| truth.objects[child].parent == Some(id);
                ensure!(!self.copies.iter().any(is_child), "a child is left");
                let is_gone = !truth.objects[&id].is_live;
                let left = reason == DespawnReason::Irrelevant && self.withdrawn.contains(&id);
                ensure!(left || reason == DespawnReason::Destroyed && is_gone, "it has not ended");
                self.ticks.remove(&id);
            }
            Told::Frozen(id) | Told::Thawed(id) => {
                ensure!(self.copies.contains(&id), "it has no copy");
            }
            Told::Called(id, number) => {
                ensure!(self.copies.contains(&id), "it has no copy");
                self.calls.remove(&number);
                let last = self.last_calls.insert(truth.objects[&id].root, number);
                ensure!(last < Some(number), "it runs after the later call {last:?}");
                let is_of_family =
                    |other: ObjectId| truth.objects[&other].root == truth.objects[&id].root;
                let mut earlier = self.calls.range(..number).map(|call| *call.1);
                ensure!(
                    !earlier.any(|other| is_of_family(other) && self.is_owed_calls(other, truth)),
                    "it overtakes a call"
                );
            }
            Told::Missed(_) => return Err("no script has that many lives".into()),
        }
        Ok(())
    }

    /// `retired` are the seats that have left their pools.
    pub fn check_settled(
        &self,
        client: &Client,
        truth: &Truth,
        hold: bool,
        retired: &[usize],
    ) -> Verdict {
        for (&id, object) in &truth.objects {
            let (root, copy) = (&truth.objects[&object.root], seen(client, id));
            ensure!(!self.owed.contains(&id) || self.ever.contains(&id), "{id:?} was never seen");
            if !object.is_live || !truth.is_included(id, self.audience) {
                ensure!(copy.is_none(), "{id:?} is left over");
            } else if !truth.is_relevant(id, self.audience) {
                let sleeps = root.settings.dormant && !root.settings.veiled;
                let is_kept = root.kind == Kind::Statue;
                ensure!(copy.is_none() || sleeps || is_kept, "{id:?} is not relevant");
                ensure!(copy.is_none() || !is_kept || client.is_frozen(id), "{id:?} is not frozen");
            } else {
                let copy = copy.ok_or(format!("{id:?} is missing"))?;
                let shadow = object.shadow_at(u64::MAX).unwrap();
                let owns = root.settings.owner == Some(self.audience.connection);
                let is_current =
                    public(&copy) == public(shadow) && (!owns || copy.secret == shadow.secret);
                let may_lag = hold && root.settings.dormant || truth.is_sealed(id, owns);
                ensure!(is_current || may_lag, "{id:?} is out of date");
                ensure!(!client.is_frozen(id), "{id:?} is frozen");
                ensure!(
                    client.role(id) == Some(if owns { Role::Owner } else { Role::Remote }),
                    "{id:?} has another role"
                );
            }
        }
        let lost = self.calls.iter().find(|call| self.is_owed_calls(*call.1, truth));
        ensure!(lost.is_none(), "the call {lost:?} is lost: {:?}", client.dropped_calls());
        let is_kept = |seat: &&usize| self.seats.get(seat).is_some_and(|seat| seat.1);
        ensure!(!retired.iter().any(|seat| is_kept(&seat)), "a trimmed copy is still parked");
        Ok(())
    }
}
