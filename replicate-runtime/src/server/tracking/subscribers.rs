//! The views of each block, so that its news reaches only the connections that it concerns.

use super::views::Views;
use crate::base::id::ConnectionId;
use crate::base::prefetch::{in_stages, prefetch};
use crate::server::world::{BlockChanges, World};

/// One block's views, in order of connection.
#[derive(Default)]
struct Subscribers {
    /// Each list lies apart, so that a search reads little.
    connections: Vec<u16>,
    /// No less than each view's interest, and no more unless it has a backlog.
    interests: Vec<u64>,
    views: Vec<u32>,
}

const _: () = assert!(ConnectionId::LIMIT <= 1 << u16::BITS);

impl Subscribers {
    #[inline]
    fn find(&self, connection: usize) -> Result<usize, usize> {
        self.connections.binary_search(&(connection as u16))
    }

    /// The connections and views that any of `objects` may concern, and none of `others`.
    #[inline]
    fn concerned(&self, objects: u64, others: u64) -> impl Iterator<Item = (usize, u32)> {
        let all = self.interests.iter().zip(self.connections.iter().zip(&self.views));
        let concerned =
            all.filter(move |(interest, _)| *interest & objects != 0 && *interest & others == 0);
        concerned.map(|(_, (&connection, &view))| (connection.into(), view))
    }

    fn remove(&mut self, place: usize) {
        self.connections.remove(place);
        self.interests.remove(place);
        self.views.remove(place);
    }

    /// Prefetches for finding, adding or removing a connection's view.
    #[inline]
    fn prefetch(&self, stage: usize, connection: usize) {
        match stage {
            0 => prefetch(self),
            1 => prefetch(&self.connections[..]),
            _ => {
                let (place, len) = match self.find(connection) {
                    Ok(place) => (place, 1),
                    Err(place) => (place, self.views.len() - place),
                };
                prefetch(&self.interests[place..][..len]);
                prefetch(&self.views[place..][..len]);
            }
        }
    }
}

/// What has changed in a block in the last tick that was announced.
#[derive(Clone, Copy, Default)]
pub(crate) struct DirtyMask {
    /// The objects that have changed for any audience.
    pub changed: u64,
    /// Those that have changed for all, and are in no family.
    pub routine: u64,
    /// The block's place in the world's news.
    pub place: u32,
    /// Whether a view has lost interest in one of the `changed` since `watched` was counted.
    is_overcounted: bool,
    /// No less than the objects that any view has an interest in.
    watched: u64,
}

/// A block whose list of subscribers a tick must read.
struct Starting {
    block: usize,
    /// The objects that have just started to change, and those that changed in the last tick.
    objects: u64,
    before: u64,
}

/// Connections are named by their indices.
#[derive(Default)]
pub(crate) struct Subscriptions {
    /// Both are by block.
    subscribers: Vec<Subscribers>,
    dirty_masks: Vec<DirtyMask>,
    /// The blocks whose dirty masks have changes.
    posted: Vec<usize>,
    starting: Vec<Starting>,
}

impl Subscriptions {
    /// A connection's view of a block.
    pub fn view(&self, block: usize, connection: usize) -> Option<u32> {
        let subscribers = self.subscribers.get(block)?;
        Some(subscribers.views[subscribers.find(connection).ok()?])
    }

    fn fit(&mut self, blocks: usize) {
        if self.subscribers.len() < blocks {
            self.subscribers.resize_with(blocks, Subscribers::default);
            self.dirty_masks.resize(blocks, DirtyMask::default());
        }
    }

    /// As `view`, added if it is new, and from now on told of `objects`.
    #[inline]
    pub fn watch(
        &mut self,
        block: usize,
        objects: u64,
        connection: usize,
        views: &mut Views,
    ) -> u32 {
        self.fit(block + 1);
        let (subscribers, dirty_mask) =
            (&mut self.subscribers[block], &mut self.dirty_masks[block]);
        let place = subscribers.find(connection).unwrap_or_else(|place| {
            subscribers.interests.insert(place, 0);
            subscribers.connections.insert(place, connection as u16);
            subscribers.views.insert(place, views.add(block));
            place
        });
        subscribers.interests[place] |= objects;
        dirty_mask.watched |= objects;
        let view = subscribers.views[place];
        if objects & dirty_mask.changed != 0 {
            views.inbox.add(block, view);
        }
        view
    }

    /// Each connection that any of `objects` may concern, with its view.
    #[inline]
    pub fn of(&self, block: usize, objects: u64) -> impl Iterator<Item = (usize, u32)> {
        self.subscribers
            .get(block)
            .into_iter()
            .flat_map(move |subscribers| subscribers.concerned(objects, 0))
    }

    /// By block.
    #[inline]
    pub fn dirty_masks(&self) -> &[DirtyMask] {
        &self.dirty_masks
    }

    /// Posts a tick's changes. Shows `tell` the block, connection and view for those that concern
    /// a view, unless some of the last tick's did too: it has then stayed in its inbox.
    #[inline]
    pub fn announce(&mut self, world: &World, mut tell: impl FnMut(usize, usize, u32)) {
        self.fit(world.blocks().len());
        self.post(world.changes());
        let Self { subscribers, dirty_masks, starting, .. } = self;
        in_stages(starting, 3, |stage, &Starting { block, objects, before }| {
            let subscribers = &subscribers[block];
            match stage {
                0 => prefetch(subscribers),
                1 => {
                    prefetch(&subscribers.interests[..]);
                    prefetch(&subscribers.connections[..]);
                    prefetch(&subscribers.views[..]);
                }
                _ => {
                    let watched =
                        subscribers.interests.iter().fold(0, |all, interest| all | interest);
                    (dirty_masks[block].watched, dirty_masks[block].is_overcounted) =
                        (watched, false);
                    for (connection, view) in subscribers.concerned(objects, before) {
                        tell(block, connection, view);
                    }
                }
            }
        });
        starting.clear();
    }

    fn post(&mut self, news: &[(usize, BlockChanges)]) {
        let mut old = self.posted.iter().copied().peekable();
        for (place, &(block, ref news)) in (0..).zip(news) {
            while let Some(quiet) = old.next_if(|&earlier| earlier < block) {
                self.dirty_masks[quiet].changed = 0;
            }
            old.next_if_eq(&block);
            let (dirty_mask, changed) = (&mut self.dirty_masks[block], news.changed_for_any());
            let (objects, before) = (changed & !dirty_mask.changed, dirty_mask.changed);
            if objects != 0 || dirty_mask.is_overcounted {
                self.starting.push(Starting { block, objects, before });
            }
            let routine = news.changed.iter().fold(!news.in_family, |all, changed| all & changed);
            *dirty_mask = DirtyMask { changed, routine, place, ..*dirty_mask };
        }
        old.for_each(|block| self.dirty_masks[block].changed = 0);
        self.posted.clear();
        self.posted.extend(news.iter().map(|news| news.0));
    }

    /// No less than the objects of a block that concern any view. It is exact for those that
    /// have changed.
    #[inline]
    pub fn watched(&self, block: usize) -> u64 {
        self.dirty_masks[block].watched
    }

    pub const PREFETCH_STAGES: usize = 3;

    /// Prefetches for a connection's view of a block. Each stage reads what the last asked for.
    #[inline]
    pub fn prefetch(&self, stage: usize, block: usize, connection: usize) {
        self.subscribers.get(block).into_iter().for_each(|each| each.prefetch(stage, connection));
    }

    /// Catches up with a view whose interest may have shrunk, and drops it if it is empty.
    #[inline]
    pub fn refresh(&mut self, connection: usize, index: u32, views: &mut Views) {
        let view = &views[index];
        let (subscribers, dirty_mask) =
            (&mut self.subscribers[view.block], &mut self.dirty_masks[view.block]);
        let place =
            subscribers.find(connection).expect("each view is in its block's list of subscribers");
        let before = std::mem::replace(&mut subscribers.interests[place], view.interest());
        dirty_mask.is_overcounted |= before & !view.interest() & dirty_mask.changed != 0;
        if view.interest() == 0 && view.backlog.is_none() {
            subscribers.remove(place);
            views.remove(index);
        }
    }

    pub fn leave(&mut self, connection: usize, views: &Views) {
        for block in views.indices().map(|index| views[index].block) {
            if let Ok(place) = self.subscribers[block].find(connection) {
                self.subscribers[block].remove(place);
                self.dirty_masks[block].is_overcounted = true;
            }
        }
    }
}
