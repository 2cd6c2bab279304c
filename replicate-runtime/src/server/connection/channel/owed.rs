//! Finds the tick that a copy must reach before a call may run on it.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::base::id::ObjectId;
use crate::protocol::rpc::Target;
use crate::server::send::Packer;
use crate::server::tracking::{Tracked, View};

/// Values for a few of a connection's views. Emptying it costs only those.
#[derive(Default)]
pub(super) struct ByView<T> {
    values: Vec<Option<T>>,
    views: Vec<u32>,
}

impl<T> ByView<T> {
    #[inline]
    pub fn get_or(&mut self, view: u32, new: impl FnOnce() -> T) -> &mut T {
        if !matches!(self.values.get(view as usize), Some(Some(_))) {
            self.insert(view, new());
        }
        self.values[view as usize].as_mut().expect("it has been inserted")
    }

    #[cold]
    fn insert(&mut self, view: u32, value: T) {
        self.values.resize_with(self.values.len().max(view as usize + 1), || None);
        self.values[view as usize] = Some(value);
        self.views.push(view);
    }

    /// Takes the values as the iterator is advanced.
    pub fn drain(&mut self) -> impl Iterator<Item = (u32, T)> {
        self.views.drain(..).filter_map(|view| Some((view, self.values[view as usize].take()?)))
    }
}

/// Remembers what it looks up for one call, so that the next costs little.
#[derive(Default)]
pub(super) struct OwedTicks {
    /// The objects with a change in this tick that the client is to be sent.
    changed: ByView<u64>,
    /// The updates that are on their way, each as its tick and its objects.
    sent: ByView<SmallVec<[(u64, u64); 8]>>,
    is_sent_known: bool,
    /// By root, the newest tick that the client is owed of any member.
    families: HashMap<ObjectId, u64>,
}

impl OwedTicks {
    /// Must follow each use, before anything more is sent.
    pub fn forget(&mut self) {
        self.changed.drain().for_each(drop);
        self.sent.drain().for_each(drop);
        self.is_sent_known = false;
        if !self.families.is_empty() {
            self.families = HashMap::default();
        }
    }

    /// The tick that the target's copy must have for a call to run. `index` is the target's view.
    ///
    /// If the client is owed newer state of another member of its family, the target is sent too.
    /// A family arrives whole, so waiting for the target then waits for every member.
    #[inline]
    pub fn needed(&mut self, packer: &mut Packer<'_>, target: Target, index: u32) -> u64 {
        let object = packer.views[index].wanted & target.object.bit();
        match self.owed(packer, index, object) {
            own if own == packer.world.tick() || object == 0 => own,
            own => self.with_family(packer, target, index, own),
        }
    }

    /// The same, for a wanted target that needs only the earlier tick `own` for itself.
    fn with_family(
        &mut self,
        packer: &mut Packer<'_>,
        target: Target,
        index: u32,
        own: u64,
    ) -> u64 {
        let (now, object, view) = (packer.world.tick(), target.object.bit(), &packer.views[index]);
        if left_behind(view) & object != 0 || self.owed_of_family(packer, target.root) <= own {
            return own;
        }
        let mut tracked = Tracked { views: packer.views, sent_packets: packer.outbox.sent_packets };
        tracked.track(index, object).changed(now, object);
        now
    }

    fn owed_of_family(&mut self, packer: &Packer<'_>, root: ObjectId) -> u64 {
        let (world, mut newest) = (packer.world, 0);
        let family = world.family_of(root);
        if family.is_empty() {
            return 0;
        }
        if let Some(&known) = self.families.get(&root) {
            return known;
        }
        for members in family.chunk_by(|a, b| a.block() == b.block()) {
            if let Some(index) = packer.subscriptions.view(members[0].block(), packer.connection) {
                let this_life = members.iter().filter(|&&id| world.root_of(id) == root);
                let objects = this_life.fold(0, |set, id| set | id.bit());
                newest = newest.max(self.owed(packer, index, objects & packer.views[index].wanted));
            }
        }
        self.families.insert(root, newest);
        newest
    }

    /// The tick of the newest update that brings copies of wanted `objects` up to date, or 0 if they
    /// are known to be up to date. Changes that the client may not see do not count.
    #[inline]
    fn owed(&mut self, packer: &Packer<'_>, index: u32, objects: u64) -> u64 {
        match *self.changed.get_or(index, || changed(packer, index)) & objects {
            0 => self.owed_from_earlier(packer, index, objects),
            _ => packer.world.tick(),
        }
    }

    fn owed_from_earlier(&mut self, packer: &Packer<'_>, index: u32, objects: u64) -> u64 {
        let (now, view) = (packer.world.tick(), &packer.views[index]);
        let mut lacking = objects & !view.stale;
        if let Some(backlog) = view.backlog.as_ref().filter(|_| view.tracked() & objects != 0) {
            lacking &= !(view.tracked() & backlog.ack_history.held_at(now));
            if lacking & backlog.pending != 0 {
                return now;
            }
        }
        if !std::mem::replace(&mut self.is_sent_known, true) {
            let updates = packer.outbox.sent_packets.unresolved().chain(packer.stream.unresolved());
            updates.for_each(|(tick, sent)| {
                self.sent.get_or(sent.view, SmallVec::new).push((tick, sent.objects));
            });
        }
        let sent = self.sent.get_or(index, SmallVec::new).iter();
        sent.filter(|(_, sent)| sent & lacking != 0).map(|&(tick, _)| tick).max().unwrap_or(0)
    }
}

/// A view's objects with a change in this tick that the client may see, and that is not held back.
fn changed(packer: &Packer<'_>, index: u32) -> u64 {
    let view = &packer.views[index];
    let Some(changes) = packer.world.changes_of(view.block) else { return 0 };
    packer.changed_for(view, changes) & !left_behind(view)
}

/// The objects whose changes are not being sent.
fn left_behind(view: &View) -> u64 {
    view.stale | view.backlog.as_ref().map_or(0, |backlog| backlog.held)
}
