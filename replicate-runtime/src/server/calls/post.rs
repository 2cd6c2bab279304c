//! One connection's calls, from being made until the client has them.
//!
//! Three rules order a call against its object. It enters the channel only once the object's spawn
//! has been sent. It names the tick of the newest update that the client is owed, and the client
//! holds it until its copy has that tick. And the copy's removal is not sent until the client has
//! the call, which it runs at the removal if no sooner.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::call_root;
use super::inbound::Allowance;
use crate::choose::{Views, Watchers};
use crate::deliver::{Channel, Letter};
use crate::diff::Audience;
use crate::pack::Packer;
use crate::{DroppedCalls, Error, ObjectId};

#[derive(Clone)]
pub(super) struct Waiting {
    /// Counts the server's letters, in the order in which the game made them.
    pub serial: u64,
    pub object: Option<ObjectId>,
    pub letter: Letter,
}

/// A connection has none until its first letter, in either direction.
#[derive(Default)]
pub(crate) struct Post {
    pub channel: Channel,
    pub dropped: DroppedCalls,
    /// The letters that are not in the channel yet, and their weight: unreliable, then reliable.
    waiting: Vec<Waiting>,
    weight: [usize; 2],
    /// The objects with reliable calls in the channel, each with its view and with how many
    /// letters the client has taken once it has them all.
    called: BTreeMap<ObjectId, (u32, u64)>,
    /// By how many bytes calls are ahead of the state in a budget.
    pub(super) lead: usize,
    pub(super) overflowed: bool,
    pub(super) allowance: Allowance,
    /// The interest keys that it has only because it asked for them.
    pub keys: BTreeSet<u64>,
}

/// What can be done with a call now.
enum Step {
    Send { view: u32 },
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
    pub(super) fn release(
        &mut self,
        packer: &Packer<'_>,
        (watchers, connection): (&Watchers, usize),
        replay: bool,
        last_chance: bool,
    ) {
        self.waiting.sort_unstable_by_key(|waiting| waiting.serial);
        let mut blocked = HashSet::new();
        self.waiting.retain(|Waiting { object, letter, .. }| {
            let (mut letter, weight) =
                (letter.clone(), &mut self.weight[usize::from(letter.reliable)]);
            if let Some(id) = *object {
                let root = call_root(packer.world, id);
                let is_blocked = letter.reliable && blocked.contains(&root);
                match step(packer, watchers.view(id.block(), connection), id) {
                    Step::Send { view } if !is_blocked => {
                        letter.label.tick = owed_tick(packer, view, id, replay);
                        if letter.reliable {
                            self.called.insert(id, (view, self.channel.progress().0 + 1));
                        }
                    }
                    Step::Send { .. } | Step::Wait if letter.reliable || !last_chance => {
                        blocked.extend(letter.reliable.then_some(root));
                        return true;
                    }
                    _ => {
                        *weight -= letter.weight();
                        self.dropped.no_object += 1;
                        return false;
                    }
                }
            }
            *weight -= letter.weight();
            self.channel.push(letter);
            false
        });
    }

    /// Keeps back the removals of the objects whose calls the client lacks, and lets the rest go.
    pub(super) fn guard_removals(&mut self, views: &mut Views) {
        let taken = self.channel.progress().1;
        self.called.retain(|id, &mut (view, needed)| {
            let is_lacking = taken < needed;
            if let Some(backlog) = &mut views[view].backlog {
                let is_kept_back = is_lacking && backlog.leaving & id.bit() != 0;
                crate::mask::assign(&mut backlog.called, id.bit(), is_kept_back);
            }
            is_lacking
        });
    }
}

fn step(packer: &Packer<'_>, index: Option<u32>, id: ObjectId) -> Step {
    let is_current = packer.world.blocks[id.block()].id(id.block(), id.slot()) == id;
    let Some(index) =
        index.filter(|&index| is_current && packer.views[index].wanted & id.bit() != 0)
    else {
        return Step::Drop;
    };
    // An object that is wanted while its copy is leaving has come back, and gets a new one.
    let view = &packer.views[index];
    let returning = view.backlog.as_ref().map_or(0, |backlog| backlog.leaving & !backlog.destroyed);
    match view.announced & !returning & id.bit() {
        0 => Step::Wait,
        _ => Step::Send { view: index },
    }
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
        _ if view.stale & object != 0 => 0,
        _ => packer.outbox.flight.last_tick(index, object),
    }
}
