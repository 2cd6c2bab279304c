//! The objects of one view that are not steady, and what each is waiting for.

use super::ack_history::AckHistory;
use super::baselines::{Baselines, HeldTicks};
use super::in_flight::{Fate, SentUpdate};
use super::view::View;
use crate::base::mask::assign;
use crate::server::world::Relation;

/// What an update does to a copy, besides giving it values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Destroyed,
    TornOff,
    Irrelevant,
    Frozen,
}

/// Each `u64` is a set of the block's objects.
#[derive(Default)]
pub(crate) struct Backlog {
    /// Something must be sent.
    pub pending: u64,
    /// A spawn is in flight.
    pub spawning: u64,
    /// The client is known to hold a copy.
    pub created: u64,
    /// The client must be told that its copy ends or freezes. Nothing else is sent until it knows.
    pub leaving: u64,
    /// Those of them that were despawned, and those that freeze.
    pub destroyed: u64,
    pub freezing: u64,
    /// Those of the despawned that were torn off.
    pub torn_off: u64,
    /// Those whose notice waits until the client has their reliable calls.
    pub called: u64,
    /// Those that were relevant again when they were despawned, too soon to get a new copy.
    pub unreturned: u64,
    /// A message waits for the spawn already, so later ones need not.
    pub awaited: u64,
    /// The update is larger than a packet, and waits for the stream or for its spawn to resolve.
    pub large: u64,
    /// A snapshot is in the stream, and nothing else is sent until it arrives.
    pub streaming: u64,
    /// Lives that began while relevant, whose starting state the client is to see however soon
    /// they end.
    pub owed_starts: u64,
    /// Written while dormant. What is on its way is seen through, and then the copy goes stale.
    pub held: u64,
    /// These were left over when the connection last ran out of room.
    pub overdue: u64,
    /// No less than all that the view has had an interest in while it has had this backlog.
    pub(super) concerned: u64,
    /// The overdue objects by the tick since which they have waited, oldest first.
    waiting: Vec<(u64, u64)>,
    /// Roots, and the subobjects whose first spawn went with their root's first. Every later spawn has
    /// both too, so the client has a copy of both or of neither.
    spawned_together: u64,
    /// Those that have been sent again since their first spawn.
    resent: u64,
    pub ack_history: AckHistory,
}

impl Backlog {
    /// Those of `objects` that have waited longest for room, and the tick since which they have.
    pub fn longest_waiting(&self, objects: u64, tick: u64) -> (u64, u64) {
        let mut groups =
            self.waiting.iter().map(|&(since, group)| (since, group & self.overdue & objects));
        groups.find(|&(_, group)| group != 0).unwrap_or((tick, objects))
    }

    fn wait_since(&mut self, since: u64, objects: u64) {
        self.waiting.retain_mut(|(_, group)| {
            *group &= self.overdue & !objects;
            *group != 0
        });
        let place = self.waiting.partition_point(|&(other, _)| other <= since);
        self.waiting.insert(place, (since, objects));
        self.overdue |= objects;
    }

    /// Has objects whose update of `tick` was lost go on waiting from their first change that the client
    /// lacks. Otherwise one loss would double the wait of an object with a low priority.
    fn resume_wait(&mut self, tick: u64, mut lost: u64) {
        if lost != 0 {
            // One that has been sent again has had its turn, unless that update is lost too.
            lost &= !self.ack_history.in_flight();
        }
        while lost != 0 {
            let (held, objects, _) = self.ack_history.newest_held(tick, lost);
            let since = if held == 0 { tick } else { held + 1 };
            self.wait_since(since, objects);
            lost &= !objects;
        }
    }

    /// The objects that wait for the stream, or to learn whether there is a copy to freeze.
    #[inline]
    pub fn blocked(&self) -> u64 {
        self.large | self.streaming | self.freezing & !self.created
    }

    /// Ends the copies that were to freeze, if no spawn is known to have arrived and none still can.
    #[inline]
    fn end_unconfirmed(&mut self) {
        if self.freezing & !self.created != 0 {
            self.freezing &= self.created | self.streaming | self.ack_history.in_flight();
        }
    }

    /// Stops tracking `objects`.
    fn drop_objects(&mut self, objects: u64) {
        if objects == 0 {
            return;
        }
        let Self { pending, spawning, created, leaving, destroyed, freezing, .. } = self;
        for set in [pending, spawning, created, leaving, destroyed, freezing] {
            *set &= !objects;
        }
        let Self { large, streaming, owed_starts, held, overdue, called, awaited, .. } = self;
        for set in [large, streaming, owed_starts, held, overdue, called, awaited] {
            *set &= !objects;
        }
        let Self { torn_off, unreturned, spawned_together, resent, .. } = self;
        for set in [torn_off, unreturned, spawned_together, resent] {
            *set &= !objects;
        }
        self.ack_history.forget(objects);
    }
}

/// The objects of a view that a section can carry, by how far their copies have got. A family whose
/// members are all at one stage needs no barrier.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stages {
    /// No spawn has been sent.
    pub unsent: u64,
    /// A spawn is in flight, with their root's.
    pub spawning: u64,
    /// That spawn counts as lost.
    pub lost: u64,
    /// The client has a copy that stays.
    pub created: u64,
    /// The client has a copy that is to end or freeze.
    pub leaving: u64,
}

impl Stages {
    pub fn all(self) -> [u64; 5] {
        [self.created, self.unsent, self.spawning, self.lost, self.leaving]
    }
}

/// What packing asks of any view.
impl View {
    pub fn stages(&self) -> Stages {
        let Some(backlog) = self.backlog.as_deref() else {
            return Stages { created: self.steady, ..Stages::default() };
        };
        let free = self.tracked() & !(backlog.blocked() | backlog.called | backlog.held);
        let coming = free & !(backlog.created | backlog.leaving);
        Stages {
            unsent: coming & !self.announced,
            spawning: coming & backlog.spawned_together & backlog.spawning,
            lost: coming & backlog.spawned_together & !backlog.spawning,
            created: self.steady | free & backlog.created & !backlog.leaving,
            leaving: free & backlog.created & backlog.leaving,
        }
    }

    /// The objects in the backlog that are not ready, and of which a client that has their root may
    /// still lack something in `tick`.
    pub fn unsettled(&self, tick: u64) -> u64 {
        let Some(backlog) = self.backlog.as_deref() else { return 0 };
        let with_root = backlog.spawned_together & backlog.spawning & !backlog.resent;
        let unconfirmed = !(backlog.ack_history.held_at(tick) | with_root);
        let lacking = unconfirmed | backlog.pending | backlog.held;
        (self.tracked() & self.wanted & lacking | backlog.leaving) & !self.ready()
    }

    /// As [`Backlog::longest_waiting`]. Steady objects have not waited.
    pub fn longest_waiting(&self, objects: u64, tick: u64) -> (u64, u64) {
        self.backlog
            .as_ref()
            .map_or((tick, objects), |backlog| backlog.longest_waiting(objects, tick))
    }

    /// Notes that `tick` has had no room for the objects that are still ready.
    pub fn pass_over(&mut self, tick: u64) {
        let ready = self.ready();
        if let Some(backlog) = self.backlog.as_mut().filter(|backlog| ready & !backlog.overdue != 0)
        {
            backlog.wait_since(tick, ready & !backlog.overdue);
        }
    }
}

/// The steps in the life of a tracked object. Each is for a view that has a backlog.
impl View {
    #[inline]
    pub fn backlog(&self) -> &Backlog {
        self.backlog.as_ref().expect("the view has a backlog")
    }

    #[inline]
    pub fn backlog_mut(&mut self) -> &mut Backlog {
        self.backlog.as_mut().expect("the view has a backlog")
    }

    #[inline]
    pub fn changed(&mut self, tick: u64, objects: u64) {
        let backlog = self.backlog_mut();
        // A held write goes with an update that is owed already, whose baseline must be from before it.
        let skipped = backlog.held & !backlog.pending;
        let objects = objects & (backlog.destroyed | !backlog.leaving) & !skipped;
        backlog.pending |= objects;
        backlog.ack_history.changed(tick, objects);
    }

    /// The properties that the connection may see of an object, or its role, change at `tick`.
    pub fn access_changed(&mut self, tick: u64, object: u64) {
        self.end_hold(object);
        let backlog = self.backlog_mut();
        if object & (backlog.destroyed | !backlog.leaving) != 0 {
            backlog.pending |= object;
            backlog.ack_history.restart(tick, object);
        }
    }

    /// Those of `objects` that are wanted get their final state, and the others only a notice.
    pub fn despawned(&mut self, objects: u64, torn_off: u64) {
        self.end_hold(objects);
        let announced = self.forget_unheard_of(objects);
        let unreturned = objects & self.wanted & self.leaving();
        self.wanted &= !unreturned;
        let backlog = self.backlog_mut();
        backlog.unreturned |= unreturned;
        let untold = announced & (backlog.freezing | !backlog.leaving);
        backlog.freezing &= !untold;
        backlog.destroyed |= untold;
        backlog.torn_off |= untold & torn_off;
        backlog.leaving |= untold;
        backlog.pending |= untold;
    }

    /// Ends or freezes the copies of objects that are not wanted. One freezes only once its spawn
    /// is known to have arrived.
    pub fn dismiss(&mut self, objects: u64, freeze: bool) {
        let announced = self.forget_unheard_of(objects);
        let backlog = self.backlog_mut();
        let untold = announced & (!backlog.leaving | if freeze { 0 } else { backlog.freezing });
        assign(&mut backlog.freezing, untold, freeze);
        backlog.end_unconfirmed();
        backlog.leaving |= untold;
        backlog.pending |= untold;
        backlog.large &= !untold;
        backlog.awaited &= !objects;
    }

    /// Has wanted objects whose spawns go in `tick` or later count as announced, so that the client
    /// is sure to hear what becomes of them. A life is owed its starting state anyway.
    pub fn ensure_announced(&mut self, tick: u64, objects: u64) {
        let new = objects & self.wanted & !(self.announced | self.backlog().owed_starts);
        self.announced |= new;
        self.backlog_mut().ack_history.set_lagging(new, tick);
    }

    /// Sends nothing for the changes of `objects`, from this tick's on.
    pub fn hold(&mut self, objects: u64) {
        let backlog = self.backlog_mut();
        backlog.held |= objects & backlog.created & !backlog.leaving;
    }

    /// The ack history has missed changes, so everything is sent.
    pub fn end_hold(&mut self, objects: u64) {
        let backlog = self.backlog_mut();
        let held = objects & backlog.held & !backlog.leaving;
        backlog.held &= !objects;
        if held != 0 {
            backlog.pending |= held;
            backlog.ack_history.forget(held);
            // A second spawn may be in flight, and nothing will now hear what becomes of it.
            backlog.spawning &= !held;
        }
    }

    /// Leaves copies behind, and sends nothing of them until they are tracked again.
    fn make_stale(&mut self, objects: u64) {
        let backlog = self.backlog_mut();
        let objects = objects & backlog.created & !(backlog.leaving | backlog.streaming);
        backlog.drop_objects(objects);
        self.stale |= objects;
    }

    /// Forgets those of `objects` of which the client need never hear, and returns the others.
    fn forget_unheard_of(&mut self, objects: u64) -> u64 {
        let owed = objects & (self.announced | self.backlog().owed_starts);
        self.forget(objects & !owed);
        owed
    }

    pub fn forget(&mut self, objects: u64) {
        for set in [&mut self.wanted, &mut self.borrowed, &mut self.announced] {
            *set &= !objects;
        }
        self.relations.set(objects, Relation::Stranger);
        self.backlog_mut().drop_objects(objects);
    }

    /// Comes before [`sent`](Self::sent), for objects that go with all of their family.
    pub fn note_first_spawn(&mut self, objects: u64) {
        let new = objects & !self.announced;
        self.backlog_mut().spawned_together |= new;
    }

    pub fn sent(&mut self, tick: u64, sent_update: &SentUpdate, in_packet: bool) {
        let objects = sent_update.objects;
        let new = objects & !self.announced;
        self.announced |= objects;
        let backlog = self.backlog_mut();
        if new != 0 {
            // Whichever spawn arrives, it is no older than the first.
            backlog.ack_history.set_lagging(new, tick);
        }
        backlog.resent |= objects & !new;
        backlog.pending &= !objects;
        backlog.overdue &= !objects;
        if !in_packet {
            backlog.streaming |= objects;
        } else if sent_update.spawn {
            backlog.spawning |= objects;
        }
        backlog.ack_history.sent(tick, objects, in_packet);
    }

    #[inline]
    pub fn resolve(&mut self, sent_update: &SentUpdate, fate: Fate) {
        let backlog = self.backlog_mut();
        let skipped = if fate.skipped { sent_update.dependent } else { 0 };
        let delivered = if fate.delivered { !skipped } else { 0 };
        let (objects, resend) =
            backlog.ack_history.resolve(fate.tick, sent_update.objects, delivered);
        backlog.pending |= resend;
        backlog.created |= objects & delivered;
        if sent_update.spawn {
            // The updates that followed a lost spawn cannot stand in for it.
            backlog.pending |= objects & !backlog.created;
            backlog.large &= !(objects & backlog.spawning);
            backlog.spawning &= !objects;
        }
        if !backlog.waiting.is_empty() {
            backlog
                .resume_wait(fate.tick, objects & !delivered & backlog.pending & backlog.created);
        }
        backlog.end_unconfirmed();
        if let Some(ending) = sent_update.ending {
            self.ended(objects & delivered, ending);
        }
    }

    pub fn snapshot_delivered(&mut self, tick: u64, sent_update: &SentUpdate) {
        let backlog = self.backlog_mut();
        backlog.streaming &= !sent_update.objects;
        backlog.created |= sent_update.objects;
        backlog.ack_history.snapshot_delivered(tick, sent_update.objects);
        if let Some(ending) = sent_update.ending {
            self.ended(sent_update.objects, ending);
        }
    }

    /// The client may have applied the snapshot or not, as with a packet that counts as lost.
    pub fn snapshot_withdrawn(&mut self, sent_update: &SentUpdate) {
        let backlog = self.backlog_mut();
        backlog.streaming &= !sent_update.objects;
        backlog.pending |= sent_update.objects;
        backlog.end_unconfirmed();
    }

    /// The client has been told. Objects that have become relevant again meanwhile start over.
    fn ended(&mut self, mut objects: u64, ending: Ending) {
        if matches!(ending, Ending::Destroyed | Ending::TornOff) {
            return self.forget(objects);
        }
        if ending == Ending::Frozen {
            objects &= self.backlog().freezing;
        }
        let returned = objects & self.wanted;
        let backlog = self.backlog_mut();
        backlog.drop_objects(objects);
        backlog.pending |= returned;
        if ending == Ending::Frozen {
            backlog.created |= returned;
            self.stale |= objects & !returned;
        } else {
            self.announced &= !objects;
        }
    }

    /// Drops old records, and stops tracking the objects that are steady again or need no update
    /// until they return. The packets of every tick up to `answered` have been resolved.
    pub(super) fn tidy(&mut self, tick: u64, baselines: Baselines, answered: u64, horizon: u64) {
        let Backlog { pending, held, ref ack_history, .. } = *self.backlog();
        let seen_through = if held == 0 { 0 } else { held & !pending & ack_history.held_at(tick) };
        self.make_stale(pending & !self.wanted | seen_through);
        let has_steady = self.steady != 0;
        if !has_steady {
            self.held_ticks = HeldTicks::default();
        }
        let held_ticks = self.held_ticks;
        let backlog = self.backlog_mut();
        backlog.ack_history.trim(baselines, horizon);

        let Backlog { pending, spawning, leaving, large, streaming, created, .. } = *backlog;
        let calm = created & !(pending | spawning | leaving | large | streaming | held);

        // Waiting for an older baseline spares the objects that are steady already a worse prediction.
        let from = if has_steady { Baselines::new(tick, answered).older } else { answered };
        let from = from.max(backlog.ack_history.since);
        let steady = if calm == 0 || held_ticks.is_gap(from) {
            0
        } else {
            calm & backlog.ack_history.steady(from, answered)
        };
        if steady != 0 {
            backlog.drop_objects(steady);
            self.steady |= steady;
            self.held_ticks.start_at(from);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATCH: SentUpdate = SentUpdate {
        view: 0,
        objects: 1,
        dependent: 0,
        spawn: false,
        ending: None,
        tracked: true,
        is_subobject: false,
    };

    #[test]
    fn an_object_whose_update_is_lost_has_waited_since_its_first_change() {
        let mut view = View { wanted: 1, announced: 1, ..View::default() };
        let backlog = view.backlog.insert(Box::new(Backlog { created: 1, ..Backlog::default() }));
        backlog.ack_history.adopt(1, 1);
        view.changed(5, 1);
        view.pass_over(5);
        view.sent(20, &PATCH, true);
        assert_eq!(view.longest_waiting(1, 21), (21, 1));
        view.resolve(&PATCH, Fate { tick: 20, delivered: false, skipped: false });
        assert_eq!(view.longest_waiting(1, 25), (5, 1));
        assert_eq!(view.backlog().waiting.len(), 1, "a loss leaves no empty group behind");
    }

    #[test]
    fn a_hold_that_ends_leaves_no_spawn_waiting_for_ever() {
        let mut view = View { wanted: 1, backlog: Some(Box::default()), ..View::default() };
        let (spawn, patch) = (SentUpdate { spawn: true, ..PATCH }, PATCH);
        let fate = |tick, delivered| Fate { tick, delivered, skipped: false };
        view.sent(1, &spawn, true);
        view.sent(2, &patch, true);
        // The first spawn only seems lost, as the patch then shows.
        view.resolve(&spawn, fate(1, false));
        view.sent(3, &spawn, true);
        view.resolve(&patch, fate(2, true));

        view.hold(1);
        view.end_hold(1);
        view.resolve(&spawn, fate(3, true));
        assert_eq!([view.backlog().spawning, view.ready()], [0, 1]);
    }
}
