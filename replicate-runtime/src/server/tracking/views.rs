//! One connection's views, and the order in which their backlogs are served.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use super::ack_history::Baselines;
use super::backlog::Backlog;
use super::in_flight::SentPackets;
use super::inbox::Inbox;
use super::view::View;
use crate::base::mask::ones;
use crate::base::prefetch::{prefetch, prefetch_ends};
use crate::server::world::World;

/// Backlogs that are kept for reuse. A join has far more for a moment.
const SPARE_BACKLOGS: usize = 32;
const PREFETCHED_VIEWS: usize = 64;

/// An object whose update waits for the stream.
#[derive(Clone, Copy)]
pub(crate) struct Bulky {
    pub view: u32,
    pub slot: usize,
    /// The tick since which it has waited.
    pub since: u64,
}

#[derive(Default)]
pub(crate) struct Views {
    views: Vec<View>,
    vacant: Vec<u32>,
    /// The views that have a backlog, each once, in the order of their turns.
    pub queue: VecDeque<u32>,
    #[expect(clippy::vec_box, reason = "the boxes are what is reused")]
    spare: Vec<Box<Backlog>>,
    pub inbox: Inbox,
    /// The bulky updates that wait for the stream, in the order of their turns.
    pub bulky: VecDeque<Bulky>,
    /// How many lives of each type were dropped unseen, until the client is told.
    pub missed_lives: Vec<(usize, u64)>,
    /// The views whose backlogs have just ended, and whose interest may have shrunk.
    pub retired: Vec<u32>,
}

/// A connection's views with its packets in flight, from which a backlog can be made at any time.
pub(crate) struct Tracked<'a> {
    pub views: &'a mut Views,
    pub flight: &'a mut SentPackets,
}

impl Views {
    pub(super) fn add(&mut self, block: usize) -> u32 {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.views.push(View::default());
            self.views.len() as u32 - 1
        });
        self[index] = View { block, ..View::default() };
        index
    }

    pub(super) fn remove(&mut self, index: u32) {
        self.vacant.push(index);
    }

    /// Each view's index, those that are no longer in use included.
    pub fn indices(&self) -> std::ops::Range<u32> {
        0..self.views.len() as u32
    }

    /// Leaves the updates of `objects`, which are in a view's backlog, to the stream.
    pub fn queue_bulky(&mut self, view: u32, objects: u64, tick: u64) {
        let backlog = self.views[view as usize].backlog_mut();
        backlog.bulky |= objects;
        let bulky = |slot| Bulky { view, slot, since: backlog.waiting_since(slot, tick) };
        self.bulky.extend(ones(objects).map(bulky));
    }

    /// Whether an update that was left to the stream still waits for it.
    pub fn is_waiting(&self, Bulky { view, slot, .. }: Bulky) -> bool {
        self[view].backlog.as_ref().is_some_and(|backlog| backlog.bulky >> slot & 1 == 1)
    }

    /// Whether nothing is waiting to be sent.
    pub fn is_idle(&self) -> bool {
        self.bulky.is_empty() && self.queue.iter().all(|&index| self[index].ready() == 0)
    }

    /// How many objects wait for room, in a packet or in the stream.
    pub fn waiting(&self) -> usize {
        let waiting = |view: &View| view.ready() | view.backlog().bulky | view.backlog().streaming;
        self.queue.iter().map(|&index| waiting(&self[index]).count_ones() as usize).sum()
    }

    /// Whether a tick has nothing to send, and no records to tidy.
    #[inline]
    pub fn is_at_rest(&self) -> bool {
        self.inbox.is_empty() && self.queue.is_empty() && self.bulky.is_empty()
    }

    /// Prefetches for a tick's packing, in four stages that each read what the last asked for.
    #[inline]
    pub fn prefetch(&self, stage: usize) {
        match stage {
            0 => {
                self.inbox.prefetch();
                prefetch(self.queue.as_slices().0);
            }
            1 => {
                let fetch = |index: u32| prefetch_ends(&self.views, index as usize, 1);
                self.inbox.arrivals().take(PREFETCHED_VIEWS).for_each(fetch);
                self.queue.iter().take(PREFETCHED_VIEWS).for_each(|&index| fetch(index));
            }
            2 => self.first_queued().filter_map(|view| view.backlog.as_deref()).for_each(prefetch),
            _ => self.first_queued().for_each(|view| view.backlog().ack_history.prefetch()),
        }
    }

    /// Prefetches for starting a view or a backlog, in three stages.
    #[inline]
    pub fn prefetch_spares(&self, stage: usize) {
        match stage {
            0 => prefetch(self),
            1 => {
                self.spare.last().into_iter().for_each(prefetch);
                self.vacant.last().into_iter().for_each(prefetch);
            }
            _ => self.spare.last().into_iter().for_each(|backlog| prefetch(&**backlog)),
        }
    }

    /// Prefetches a view, or the one that would be added.
    #[inline]
    pub fn prefetch_view(&self, view: Option<u32>) {
        let index = view.or_else(|| self.vacant.last().copied());
        prefetch_ends(&self.views, index.map_or(self.views.len(), |index| index as usize), 1);
    }

    /// As many of the views that have a backlog as are worth warming.
    #[inline(always)]
    pub fn first_queued(&self) -> impl Iterator<Item = &View> {
        self.queue.iter().take(PREFETCHED_VIEWS).map(|&index| &self[index])
    }

    /// Tidies each backlog as [`View::tidy`] does, and drops those that are left empty.
    #[inline]
    pub fn tidy(
        &mut self,
        world: &World,
        baselines: Baselines,
        answered: Option<u64>,
        horizon: u64,
    ) {
        self.queue.retain(|&index| {
            let view = &mut self.views[index as usize];
            view.tidy(
                world.tick(),
                baselines,
                answered,
                horizon,
                world.block(view.block).in_family(),
            );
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
        self.views.inbox.edited.insert(index);
        let view = &mut self.views.views[index as usize];
        let interest = view.interest();
        let backlog = view.backlog.get_or_insert_with(|| {
            self.views.queue.push_back(index);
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
            backlog.ack_history.adopt(view.steady_since, steady);
            self.flight.for_each_unanswered(|tick, sent_update| {
                if sent_update.view == index && sent_update.objects & steady != 0 {
                    sent_update.tracked = true;
                    backlog.ack_history.sent(tick, sent_update.objects & steady, true);
                }
            });
        }
        view
    }

    /// Has the connection get `objects`, of which it owns `owned`, and keep them up to date.
    pub fn want(&mut self, index: u32, objects: u64, owned: u64) {
        let view = &mut self.views[index];
        let new = objects & !view.wanted;
        view.wanted |= new;
        view.owned = view.owned & !new | owned & new;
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
        self.inbox.edited.insert(index);
        &mut self.views[index as usize]
    }
}
