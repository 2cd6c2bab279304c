//! One connection's calls, from being made until the client has them.
//!
//! Three rules order a call against its object. It enters the channel only once the object's spawn
//! has been sent. It names the tick of the newest update that the client is owed, and the client
//! holds it until its copy has that tick. And the copy's removal is not sent until the client has
//! the call, which it runs at the removal if no sooner.
//!
//! A call on a subobject that is returning waits for the new copy, and so do the later calls of its
//! family. If one of those keeps a removal back, the returning member's own removal goes ahead of it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::inbound::Allowance;
use crate::calls::Target;
use crate::choose::Tracked;
use crate::deliver::{Channel, Letter};
use crate::diff::Audience;
use crate::mask::assign;
use crate::pack::Packer;
use crate::wire::Label;
use crate::{DroppedCalls, Error, ObjectId};

#[derive(Clone)]
pub(super) struct Waiting {
    /// Counts the server's letters, in the order in which the game made them.
    pub serial: u64,
    pub target: Option<Target>,
    pub letter: Letter,
    pub due: Due,
}

/// Whether a waiting call is owed to a copy that is ending.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Due {
    No,
    /// It is, unless a new copy is coming: an earlier call waits for one under the same parent.
    Later,
    /// Only an earlier call has held it up, so it is.
    Yes,
    /// It cannot wait for the new copy, since that waits for a later call. The client runs it on the
    /// old one, or drops it if that has gone.
    Now,
}

/// Stands for the number of a call that has yet to enter the channel.
const NOT_NUMBERED: u64 = u64::MAX;

/// A connection has none until its first letter, in either direction.
#[derive(Default)]
pub(crate) struct Post {
    pub channel: Channel,
    pub dropped: DroppedCalls,
    /// The letters that are not in the channel yet, and their weight: unreliable, then reliable.
    waiting: Vec<Waiting>,
    weight: [usize; 2],
    /// The objects with reliable calls that must precede their removals, each with how many
    /// letters the client has taken once it has them all.
    called: BTreeMap<ObjectId, u64>,
    /// The returning members for which such calls wait.
    awaited: BTreeSet<ObjectId>,
    /// By how many bytes calls are ahead of the state in a budget.
    pub(super) lead: usize,
    pub(super) overflowed: bool,
    pub(super) allowance: Allowance,
    /// The interest keys that it has only because it asked for them.
    pub keys: BTreeSet<u64>,
}

/// What can be done with a call now.
enum Step {
    Send,
    /// Its copy is ending, and that waits for it.
    SendBeforeRemoval,
    Wait,
    Drop,
}

impl Post {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.called.is_empty() && self.channel.is_idle()
    }

    /// Whether it has nothing to do until the connection joins.
    pub fn is_settled(&self, joined: bool) -> bool {
        !joined || self.is_idle()
    }

    /// The weight of the reliable letters that the client has not taken.
    pub fn reliable_weight(&self) -> usize {
        self.weight[1] + self.channel.queued(true)
    }

    pub(super) fn add(&mut self, waiting: Waiting, limit: usize) -> Result<(), Error> {
        let reliable = waiting.letter.reliable;
        let weight = &mut self.weight[usize::from(reliable)];
        if *weight + self.channel.queued(reliable) < limit {
            *weight += waiting.letter.weight();
            self.waiting.push(waiting);
        } else if reliable {
            return Err(Error::QueueFull);
        } else {
            self.dropped.no_room += 1;
        }
        Ok(())
    }

    /// Moves the letters that can go into the channel. After the last chance of a tick, only
    /// reliable ones wait on.
    pub(super) fn release(&mut self, packer: &mut Packer<'_>, replay: bool, last_chance: bool) {
        self.waiting.sort_unstable_by_key(|waiting| waiting.serial);
        // Those that still wait are marked again.
        let pushed = self.channel.pushed();
        self.called
            .values_mut()
            .filter(|each| **each == NOT_NUMBERED)
            .for_each(|each| *each = pushed);
        self.follow_returning_parents(packer);
        self.clear_way_for_removals(packer);
        let mut blocked = HashSet::default();
        self.waiting.retain_mut(|Waiting { target, letter, due, .. }| {
            let (reliable, mut tick) = (letter.reliable, Some(0));
            if let Some(target) = *target {
                let is_blocked = reliable && blocked.contains(&target.root);
                tick = match step(packer, target.object, *due) {
                    step @ (Step::Send | Step::SendBeforeRemoval) if is_blocked => {
                        if matches!(step, Step::SendBeforeRemoval) {
                            self.called.insert(target.object, NOT_NUMBERED);
                        }
                        *due = Due::Yes.max(*due);
                        return true;
                    }
                    Step::Send | Step::SendBeforeRemoval if *due == Due::Now => Some(0),
                    Step::Send | Step::SendBeforeRemoval => {
                        Some(needed_tick(packer, target, replay))
                    }
                    Step::Wait if reliable || !last_chance => {
                        blocked.extend(reliable.then_some(target.root));
                        return true;
                    }
                    Step::Wait | Step::Drop => None,
                };
                if reliable && tick.is_some() {
                    self.called.insert(target.object, self.channel.pushed() + 1);
                }
            }
            self.weight[usize::from(reliable)] -= letter.weight();
            match tick {
                Some(tick) => {
                    let label = Label { tick, ..letter.label };
                    self.channel.push(Letter { label, ..letter.clone() });
                }
                None => self.dropped.no_object += 1,
            }
            false
        });
    }

    /// A call that waits for a member to return takes with it the later calls under a parent that
    /// returns too. They could otherwise keep their order only by dropping it.
    fn follow_returning_parents(&mut self, packer: &Packer<'_>) {
        let mut awaited = HashSet::default();
        for waiting in self.waiting.iter_mut().filter(|waiting| waiting.letter.reliable) {
            let Some(Target { object, .. }) = waiting.target else {
                continue;
            };
            let top = top_returning(packer, object);
            if waiting.due == Due::Now || top.is_some_and(|top| awaited.contains(&top)) {
                waiting.due = waiting.due.min(Due::Later);
            }
            awaited.extend(top.filter(|_| matches!(step(packer, object, waiting.due), Step::Wait)));
        }
    }

    /// A family waits while a removal does, so the earlier calls must not wait for the family.
    fn clear_way_for_removals(&mut self, packer: &mut Packer<'_>) {
        let world = packer.world;
        self.awaited.clear();
        // The members that a later call keeps back, with their parents.
        let mut kept = HashSet::default();
        for waiting in self.waiting.iter_mut().rev().filter(|waiting| waiting.letter.reliable) {
            let Some(Target { object, root }) = waiting.target else {
                continue;
            };
            if let (Step::Wait, Some(view)) =
                (step(packer, object, waiting.due), wanting_view(packer, object))
                && kept.contains(&root)
            {
                match top_returning(packer, object) {
                    Some(id) if kept.contains(&id) => waiting.due = Due::Now,
                    Some(id) => _ = self.awaited.insert(id),
                    // It counts as announced, so the client is sure to hear what becomes of it.
                    None => packer.views[view].announced |= object.bit(),
                }
            }
            if matches!(step(packer, object, waiting.due), Step::SendBeforeRemoval) {
                kept.extend(world.lineage(object));
            }
        }
    }

    /// Keeps back the removals of the objects whose calls the client lacks, and lets the rest go.
    pub(super) fn guard_removals(&mut self, packer: &mut Packer<'_>) {
        let taken = self.channel.taken();
        self.called.retain(|&id, &mut needed| {
            let is_lacking = taken < needed;
            if let Some(backlog) =
                view_of(packer, id).and_then(|view| packer.views[view].backlog.as_mut())
            {
                let is_kept_back = is_lacking && backlog.leaving & id.bit() != 0;
                assign(&mut backlog.called, id.bit(), is_kept_back);
            }
            is_lacking
        });
        let world = packer.world;
        for &top in &self.awaited {
            let is_under = |&id: &ObjectId| world.lineage(id).any(|id| id == top);
            let members = world.clan_of(top).iter().copied().filter(is_under);
            if !members.clone().any(|id| self.called.contains_key(&id)) {
                packer.exempt_removals().extend(members);
            }
        }
    }
}

/// The connection's view of an object's block, unless another object has taken its slot.
fn view_of(packer: &Packer<'_>, id: ObjectId) -> Option<u32> {
    let is_current = packer.world.blocks[id.block()].id(id.block(), id.slot()) == id;
    packer.watchers.view(id.block(), packer.connection).filter(|_| is_current)
}

/// The same, if the connection may have the object's values.
fn wanting_view(packer: &Packer<'_>, id: ObjectId) -> Option<u32> {
    view_of(packer, id).filter(|&view| packer.views[view].wanted & id.bit() != 0)
}

/// Whether an object is wanted while its copy is leaving, and so gets a new one.
fn is_returning(packer: &Packer<'_>, id: ObjectId) -> bool {
    let backlog = wanting_view(packer, id).and_then(|view| packer.views[view].backlog.as_ref());
    backlog.is_some_and(|backlog| backlog.leaving & !backlog.destroyed & id.bit() != 0)
}

/// The highest of an object and its parents that is returning.
fn top_returning(packer: &Packer<'_>, id: ObjectId) -> Option<ObjectId> {
    packer.world.lineage(id).filter(|&id| is_returning(packer, id)).last()
}

fn step(packer: &Packer<'_>, id: ObjectId, due: Due) -> Step {
    let Some(view) = view_of(packer, id).map(|index| &packer.views[index]) else {
        return Step::Drop;
    };
    let among = |set: u64| set & id.bit() != 0;
    let is_owed = match is_returning(packer, id) {
        true => due >= Due::Yes,
        // One that is still wanted has been despawned.
        false => due != Due::No || among(view.wanted),
    };
    if among(view.leaving()) && is_owed {
        Step::SendBeforeRemoval
    } else if !among(view.wanted) {
        Step::Drop
    } else if among(view.announced & !view.leaving()) || due == Due::Now {
        Step::Send
    } else {
        Step::Wait
    }
}

/// The tick that the target's copy must have for a call to run.
///
/// If the client is owed newer state of another member of its family, the target is sent too. A
/// family arrives whole, so the target's tick then answers for all of it.
fn needed_tick(packer: &mut Packer<'_>, Target { object, root }: Target, replay: bool) -> u64 {
    let world = packer.world;
    let owed = |id| wanting_view(packer, id).map_or(0, |view| owed_tick(packer, view, id, replay));
    let own = owed(object);
    let mut family = world.clan_of(root).iter().filter(|&&id| world.root_of(id) == root);
    let lags = own < world.tick && family.any(|&id| id != object && owed(id) > own);
    let Some(index) = wanting_view(packer, object).filter(|_| lags) else {
        return own;
    };
    let view = &packer.views[index];
    if (view.stale | view.backlog.as_ref().map_or(0, |backlog| backlog.held())) & object.bit() != 0
    {
        return own;
    }
    let mut tracked = Tracked { views: packer.views, flight: packer.outbox.flight };
    tracked.track(index, object.bit()).changed(world.tick, object.bit());
    world.tick
}

/// A tick that the client's copy reaches with the newest state that it is owed, and no sooner.
/// It is 0 if the client is known to have that. Withheld values have no part in it.
fn owed_tick(packer: &Packer<'_>, index: u32, id: ObjectId, replay: bool) -> u64 {
    let (world, view, object) = (packer.world, &packer.views[index], id.bit());
    let audience = Audience { owner: view.owned & object != 0, replay };
    let news = world.news.binary_search_by_key(&id.block(), |news| news.0);
    let changed = news.map_or(0, |place| world.news[place].1.changed[audience.index()]);
    let backlog = view.backlog.as_ref().filter(|_| view.tracked() & object != 0);
    if changed & object & !view.stale & !backlog.map_or(0, |backlog| backlog.held()) != 0 {
        return world.tick;
    }
    match backlog {
        Some(backlog) if backlog.ledger.held_at(world.tick) & object != 0 => 0,
        Some(backlog) if backlog.pending & object != 0 => world.tick,
        Some(backlog) if backlog.streaming & object != 0 => packer.stream.last_tick(index, object),
        // A member of a clan is steady only while nothing of it is in flight.
        _ if (view.stale | view.steady & world.blocks[id.block()].kin) & object != 0 => 0,
        _ => packer.outbox.flight.last_tick(index, object),
    }
}
