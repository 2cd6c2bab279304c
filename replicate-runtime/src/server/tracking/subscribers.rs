//! The views of each block, so that its changes reach only the connections that they concern.

use super::views::Views;
use crate::base::id::ConnectionId;
use crate::base::mask::ones;
use crate::base::prefetch::prefetch;

/// One block's views, in order of connection. Each list lies apart, so that a search reads little.
#[derive(Default)]
struct Subscribers {
    connections: Vec<u16>,
    /// Each view's interest. It may hold extra objects while the view has a backlog.
    interests: Vec<u64>,
    views: Vec<u32>,
}

const _: () = assert!(ConnectionId::LIMIT <= 1 << u16::BITS);

impl Subscribers {
    fn find(&self, connection: usize) -> Result<usize, usize> {
        self.connections.binary_search(&(connection as u16))
    }

    fn remove(&mut self, place: usize) {
        self.connections.remove(place);
        self.interests.remove(place);
        self.views.remove(place);
    }
}

/// The subscribers of every block. Connections are named by their indices.
#[derive(Default)]
pub(crate) struct Subscriptions {
    blocks: Vec<Subscribers>,
}

impl Subscriptions {
    /// A connection's view of a block.
    pub fn view(&self, block: usize, connection: usize) -> Option<u32> {
        let subscribers = self.blocks.get(block)?;
        Some(subscribers.views[subscribers.find(connection).ok()?])
    }

    /// As `view`, added if it is new, and from now on told of `objects`.
    pub fn watch(
        &mut self,
        block: usize,
        objects: u64,
        connection: usize,
        views: &mut Views,
    ) -> u32 {
        if self.blocks.len() <= block {
            self.blocks.resize_with(block + 1, Subscribers::default);
        }
        let subscribers = &mut self.blocks[block];
        let place = subscribers.find(connection).unwrap_or_else(|place| {
            subscribers.interests.insert(place, 0);
            subscribers.connections.insert(place, connection as u16);
            subscribers.views.insert(place, views.add(block));
            place
        });
        subscribers.interests[place] |= objects;
        subscribers.views[place]
    }

    /// Each connection that any of `objects` may concern, with its view.
    #[inline]
    pub fn of(&self, block: usize, objects: u64) -> impl Iterator<Item = (usize, u32)> {
        self.blocks.get(block).into_iter().flat_map(move |subscribers| {
            // In a large world few are concerned, so they are found 64 at a time, without branches.
            let chunks = subscribers.interests.chunks(64).enumerate();
            chunks.flat_map(move |(number, interests)| {
                let found = interests
                    .iter()
                    .rfold(0, |found, interest| found << 1 | u64::from(interest & objects != 0));
                ones(found).map(move |place| {
                    let place = number * 64 + place;
                    (subscribers.connections[place].into(), subscribers.views[place])
                })
            })
        })
    }

    /// Prefetches a block's subscribers. Stage 1 reads what stage 0 has asked for.
    #[inline]
    pub fn prefetch(&self, stage: usize, block: usize) {
        match self.blocks.get(block) {
            Some(subscribers) if stage == 0 => prefetch(subscribers),
            Some(Subscribers { connections, interests, views }) => {
                prefetch(&interests[..]);
                prefetch(&connections[..]);
                prefetch(&views[..]);
            }
            None => {}
        }
    }

    /// Catches up with a view whose interest may have shrunk, and drops it if it is empty.
    pub fn refresh(&mut self, connection: usize, index: u32, views: &mut Views) {
        let view = &views[index];
        let subscribers = &mut self.blocks[view.block];
        let place = subscribers.find(connection).expect("each view subscribes to its block");
        subscribers.interests[place] = view.interest();
        if view.interest() == 0 && view.backlog.is_none() {
            subscribers.remove(place);
            views.remove(index);
        }
    }

    /// Drops all of a connection's subscriptions.
    pub fn leave(&mut self, connection: usize, views: &Views) {
        for index in views.indices() {
            let subscribers = &mut self.blocks[views[index].block];
            subscribers
                .remove(subscribers.find(connection).expect("each view subscribes to its block"));
        }
    }
}
