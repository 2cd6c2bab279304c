//! One connection's views, and the order in which their backlogs are served.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use slab::Slab;

use super::backlog::Backlog;
use super::baselines::Baselines;
use super::in_flight::{Fate, InFlightObjects, SentItem, SentPackets};
use super::view::View;
use crate::base::mask::ones;
use crate::base::prefetch::prefetch;
use crate::server::world::Relations;

/// Backlogs that are kept for reuse. A join has far more for a moment.
const SPARE_BACKLOGS: usize = 32;

/// An object whose update waits for the stream.
#[derive(Clone, Copy)]
pub(crate) struct LargeUpdate {
    pub view: u32,
    pub slot: usize,
    /// The tick since which it has waited.
    pub since: u64,
}

#[derive(Default)]
pub(crate) struct Views {
    views: Slab<View>,
    /// The views that have a backlog, each once.
    pub backlogged: Vec<u32>,
    #[expect(clippy::vec_box, reason = "the boxes are what is reused")]
    spare: Vec<Box<Backlog>>,
    /// The views that this tick's changes concern, each with its block's place among those changes.
    pub inbox: Vec<(u32, u32)>,
    /// The block in which the last tick ran out of room, and its roots that have had their turn.
    pub next_turn: (u32, u64),
    /// Whether the last tick ran out of room.
    pub had_no_room: bool,
    /// The large updates that wait for the stream, in the order of their turns.
    pub large: VecDeque<LargeUpdate>,
    /// How many lives of each type were dropped unseen, until the client is told.
    pub missed_lives: Vec<(usize, u64)>,
    /// The views whose backlogs have just ended, and whose interest may have shrunk.
    pub retired: Vec<u32>,
}

/// A connection's views with its packets in flight, from which a backlog can be made at any time.
pub(crate) struct Tracked<'a> {
    pub views: &'a mut Views,
    pub sent_packets: &'a mut SentPackets,
}

impl Views {
    pub(super) fn add(&mut self, block: usize) -> u32 {
        self.views.insert(View { block, ..View::default() }) as u32
    }

    pub(super) fn remove(&mut self, index: u32) {
        self.views.remove(index as usize);
    }

    /// A view, unless it has been dropped. The record of a packet can outlive its view.
    pub fn get_mut(&mut self, index: u32) -> Option<&mut View> {
        self.views.get_mut(index as usize)
    }

    /// Each view's index.
    pub fn indices(&self) -> Vec<u32> {
        self.views.iter().map(|(index, _)| index as u32).collect()
    }

    /// Leaves the updates of `objects`, which are in a view's backlog, to the stream.
    pub fn queue_large(&mut self, view: u32, objects: u64, tick: u64) {
        let backlog = self.views[view as usize].backlog_mut();
        backlog.large |= objects;
        let large =
            |slot| LargeUpdate { view, slot, since: backlog.longest_waiting(1 << slot, tick).0 };
        self.large.extend(ones(objects).map(large));
    }

    /// Whether an update that was left to the stream still waits for it.
    pub fn is_waiting(&self, LargeUpdate { view, slot, .. }: LargeUpdate) -> bool {
        let backlog = self.views.get(view as usize).and_then(|view| view.backlog.as_ref());
        backlog.is_some_and(|backlog| backlog.large >> slot & 1 == 1)
    }

    /// Whether nothing is waiting to be sent.
    pub fn is_idle(&self) -> bool {
        self.large.is_empty() && self.backlogged.iter().all(|&index| self[index].ready() == 0)
    }

    /// How many objects wait for room, in a packet or in the stream.
    pub fn waiting(&self) -> usize {
        let waiting = |view: &View| view.ready() | view.backlog().large | view.backlog().streaming;
        self.backlogged.iter().map(|&index| waiting(&self[index]).count_ones() as usize).sum()
    }

    /// Whether a tick has nothing to send, and no records to tidy.
    #[inline]
    pub fn is_at_rest(&self) -> bool {
        self.inbox.is_empty() && self.backlogged.is_empty() && self.large.is_empty()
    }

    /// Starts loading the views that this tick reads. In a large world they are many and scattered.
    #[inline]
    pub fn prefetch(&self) {
        self.backlogged.iter().for_each(|&index| prefetch(&self[index]));
        self.inbox.iter().for_each(|&(index, _)| prefetch(&self[index]));
        self.backlogged.iter().for_each(|&index| prefetch(self[index].backlog()));
    }

    /// Tidies each backlog as [`View::tidy`] does, and drops those that are left empty.
    #[inline]
    pub fn tidy(&mut self, tick: u64, baselines: Baselines, answered: u64, horizon: u64) {
        self.backlogged.retain(|&index| {
            let view = &mut self.views[index as usize];
            // During a long join, most backlogs hold only spawns that wait for room.
            if view.tracked() & view.announced != 0 {
                view.tidy(tick, baselines, answered, horizon);
            }
            if view.tracked() != 0 {
                return true;
            }
            if view.interest() == 0 || view.backlog().concerned & !view.interest() != 0 {
                self.retired.push(index);
            }
            self.spare.extend(view.backlog.take().filter(|_| self.spare.len() < SPARE_BACKLOGS));
            false
        });
    }
}

impl Tracked<'_> {
    /// A view with a backlog, which has those of `objects` that were steady or stale.
    pub fn track(&mut self, index: u32, objects: u64) -> &mut View {
        let view = &mut self.views.views[index as usize];
        let interest = view.interest();
        let backlog = view.backlog.get_or_insert_with(|| {
            self.views.backlogged.push(index);
            let mut backlog = self.views.spare.pop().unwrap_or_default();
            backlog.ack_history.clear();
            backlog.concerned = 0;
            backlog
        });
        backlog.concerned |= interest | objects;
        let (steady, stale) = (objects & view.steady, objects & view.stale);
        backlog.created |= steady | stale;
        backlog.pending |= stale;
        view.stale &= !stale;
        if steady != 0 {
            view.steady &= !steady;
            // Steady objects have no records, so theirs are rebuilt: they are held up to the newest
            // answered tick that is no gap, and the unresolved packets tell the rest.
            let (history, resolved) = (&mut backlog.ack_history, self.sent_packets.resolved_tick);
            let held = view.held_ticks.newest(self.sent_packets.answered_tick(resolved + 1));
            let (first, has_gap) = (
                view.held_ticks.stretch_start(held),
                view.held_ticks.has_gap_after(held, resolved),
            );
            match has_gap {
                true => history.adopt_until(first, held, steady),
                false => history.adopt(first, steady),
            }
            let mut resting = steady;
            self.sent_packets.track(index, steady, |tick, objects| {
                history.sent(tick, objects, true);
                resting &= !objects;
            });
            if has_gap && resting != 0 {
                // The last update of each has been acknowledged, or it would not have been steady.
                history.adopt(resolved, resting);
            }
        }
        view
    }

    /// Acts on the oldest packet, of which the client lacks some or all, before it is resolved. A steady
    /// object that was sent again in the next tick only leaves a gap. Any other must be tracked.
    pub fn note_loss(&mut self, fate: Fate, resent: &mut InFlightObjects) {
        let mut places = 0..;
        while let Some(item) = places.next().and_then(|at| self.sent_packets.oldest_item(at)) {
            let SentItem::Objects(sent) = item else { continue };
            let Some(view) = self.views.get_mut(sent.view) else { continue };
            let lost = view.steady & if fate.delivered { sent.dependent } else { sent.objects };
            if lost == 0 {
                continue;
            }
            let repaired = lost & resent.in_tick(fate.tick + 1, sent.view, self.sent_packets);
            let is_gap = repaired != 0 && view.held_ticks.add_gap(fate.tick);
            let lacking = if is_gap { lost & !repaired } else { lost };
            if lacking != 0 {
                self.track(sent.view, lacking);
            }
        }
    }

    /// Has the connection get `objects`, to which it has `relations`, and keep them up to date.
    pub fn want(&mut self, index: u32, objects: u64, relations: Relations) {
        let view = &mut self.views[index];
        let new = objects & !view.wanted;
        view.wanted |= new;
        view.relations.copy_from(relations, new);
        let (unsent, stale) = (new & !view.announced, new & view.stale);
        if new & view.tracked() & view.announced != 0 {
            view.end_hold(new);
        }
        if unsent | stale != 0 {
            self.track(index, stale).backlog_mut().pending |= unsent;
        }
    }
}

impl Index<u32> for Views {
    type Output = View;

    #[inline]
    fn index(&self, index: u32) -> &View {
        &self.views[index as usize]
    }
}

impl IndexMut<u32> for Views {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut View {
        &mut self.views[index as usize]
    }
}
