//! The views of each block, so that its news reaches only the connections that it concerns.

use super::Views;

/// One block's views, in order of connection.
#[derive(Default)]
struct Gallery {
    /// No less than each view's interest. They lie together, since most are read only to be
    /// passed over.
    interests: Vec<u64>,
    /// The index of each view's connection, and its own.
    seats: Vec<(u32, u32)>,
}

impl Gallery {
    #[inline]
    fn find(&self, connection: usize) -> Result<usize, usize> {
        self.seats.binary_search_by_key(&connection, |seat| seat.0 as usize)
    }

    fn remove(&mut self, place: usize) {
        self.interests.remove(place);
        self.seats.remove(place);
    }
}

/// Connections are named by their indices.
#[derive(Default)]
pub(crate) struct Watchers(Vec<Gallery>);

impl Watchers {
    /// A connection's view of a block.
    pub fn view(&self, block: usize, connection: usize) -> Option<u32> {
        let gallery = self.0.get(block)?;
        Some(gallery.seats[gallery.find(connection).ok()?].1)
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
            gallery.seats.insert(place, (connection as u32, views.add(block)));
            place
        });
        gallery.interests[place] |= objects;
        gallery.seats[place].1
    }

    /// Each connection that any of `objects` may concern, with its view.
    #[inline]
    pub fn of(&self, block: usize, objects: u64) -> impl Iterator<Item = (usize, u32)> {
        let (interests, seats) = match self.0.get(block) {
            Some(gallery) => (&gallery.interests[..], &gallery.seats[..]),
            None => Default::default(),
        };
        let concerned = interests.iter().zip(seats).filter(move |(set, _)| *set & objects != 0);
        concerned.map(|(_, &(connection, view))| (connection as usize, view))
    }

    /// Catches up with the views whose interest may have shrunk, and drops the empty ones.
    #[inline]
    pub fn refresh(&mut self, connection: usize, views: &mut Views) {
        while let Some(index) = views.retired.pop() {
            let view = &views[index];
            let gallery = &mut self.0[view.block];
            let place = gallery.find(connection).expect("each view is in its block's gallery");
            gallery.interests[place] = view.interest();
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
