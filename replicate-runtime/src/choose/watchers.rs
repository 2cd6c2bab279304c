//! The views of each block, so that its news reaches only the connections that it concerns.

use super::Views;
use crate::prefetch::prefetch;

/// One block's views, in order of connection.
#[derive(Default)]
struct Gallery {
    /// No less than each view's interest. They lie together, since most are read only to be
    /// passed over.
    interests: Vec<u64>,
    /// The index of each view's connection, and its own.
    members: Vec<(u32, u32)>,
    /// The objects that last changed. Those that move tend to go on moving.
    last_changed: u64,
    /// Some objects that keep changing, and a copy of the views that they concern.
    restless: u64,
    regulars: Vec<(u64, (u32, u32))>,
}

impl Gallery {
    #[inline]
    fn find(&self, connection: usize) -> Result<usize, usize> {
        self.members.binary_search_by_key(&connection, |member| member.0 as usize)
    }

    #[inline]
    fn set_interest(&mut self, place: usize, interest: u64) {
        if (std::mem::replace(&mut self.interests[place], interest) ^ interest) & self.restless != 0
        {
            self.restless = 0;
        }
    }

    fn remove(&mut self, place: usize) {
        self.set_interest(place, 0);
        self.interests.remove(place);
        self.members.remove(place);
    }
}

/// Connections are named by their indices.
#[derive(Default)]
pub(crate) struct Watchers(Vec<Gallery>);

impl Watchers {
    /// A connection's view of a block.
    pub fn view(&self, block: usize, connection: usize) -> Option<u32> {
        let gallery = self.0.get(block)?;
        Some(gallery.members[gallery.find(connection).ok()?].1)
    }

    /// The same, added if it is new, and from now on told of `objects`.
    #[inline]
    pub fn watch(
        &mut self,
        block: usize,
        objects: u64,
        connection: usize,
        views: &mut Views,
    ) -> u32 {
        if self.0.len() <= block {
            self.0.resize_with(block + 1, Gallery::default);
        }
        let gallery = &mut self.0[block];
        let place = gallery.find(connection).unwrap_or_else(|place| {
            gallery.interests.insert(place, 0);
            gallery.members.insert(place, (connection as u32, views.add(block)));
            place
        });
        gallery.set_interest(place, gallery.interests[place] | objects);
        gallery.members[place].1
    }

    /// Each connection that any of `objects` may concern, with its view.
    #[inline]
    pub fn of(&self, block: usize, objects: u64) -> impl Iterator<Item = (usize, u32)> {
        let (interests, members) = match self.0.get(block) {
            Some(gallery) => (&gallery.interests[..], &gallery.members[..]),
            None => Default::default(),
        };
        let concerned = interests.iter().zip(members).filter(move |(set, _)| *set & objects != 0);
        concerned.map(|(_, &(connection, view))| (connection as usize, view))
    }

    /// Shows `tell` each connection that a tick's `changed` objects may concern, with its view.
    /// Returns those of the objects that concern any.
    #[inline]
    pub fn announce(
        &mut self,
        block: usize,
        changed: u64,
        mut tell: impl FnMut(usize, u32),
    ) -> u64 {
        let Some(gallery) = self.0.get_mut(block).filter(|_| changed != 0) else {
            return 0;
        };
        let all = gallery.interests.iter().copied().zip(gallery.members.iter().copied());
        let recurring = changed & std::mem::replace(&mut gallery.last_changed, changed);
        if recurring & !gallery.restless != 0 {
            gallery.restless = recurring;
            gallery.regulars.clear();
            gallery.regulars.extend(all.clone().filter(|(interest, _)| interest & recurring != 0));
        }
        let mut watched = 0;
        let visit = |(interest, (connection, view)): (u64, (u32, u32))| {
            if interest & changed != 0 {
                watched |= interest;
                tell(connection as usize, view);
            }
        };
        match changed & !gallery.restless {
            0 => gallery.regulars.iter().copied().for_each(visit),
            _ => all.for_each(visit),
        }
        watched & changed
    }

    /// Prefetches for finding views of two blocks: `soon`, which has been `later` before, and `later`.
    #[inline]
    pub fn prefetch_members(&self, later: usize, soon: usize) {
        self.0.get(later).into_iter().for_each(prefetch);
        if let Some(gallery) = self.0.get(soon) {
            prefetch(&gallery.members[..]);
            prefetch(&gallery.interests[..]);
        }
    }

    /// Prefetches for announcing to two blocks: `soon`, which has been `later` before, and `later`.
    #[inline]
    pub fn prefetch(&self, later: usize, soon: usize, changed: u64) {
        self.0.get(later).into_iter().for_each(prefetch);
        match self.0.get(soon) {
            Some(gallery) if changed & !gallery.restless == 0 => prefetch(&gallery.regulars[..]),
            Some(gallery) => {
                prefetch(&gallery.interests[..]);
                prefetch(&gallery.members[..]);
            }
            None => {}
        }
    }

    /// Catches up with the views whose interest may have shrunk, and drops the empty ones.
    #[inline]
    pub fn refresh(&mut self, connection: usize, views: &mut Views) {
        while let Some(index) = views.retired.pop() {
            let view = &views[index];
            let gallery = &mut self.0[view.block];
            let place = gallery.find(connection).expect("each view is in its block's gallery");
            gallery.set_interest(place, view.interest());
            if view.interest() == 0 && view.backlog.is_none() {
                gallery.remove(place);
                views.remove(index);
            }
        }
    }

    pub fn leave(&mut self, connection: usize, views: &Views) {
        for index in views.indices() {
            let gallery = &mut self.0[views[index].block];
            if let Ok(place) = gallery.find(connection) {
                gallery.remove(place);
            }
        }
    }
}
