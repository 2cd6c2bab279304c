//! The entries of fringes that one sweep must check. They are listed for all viewers before any is
//! read, so that they can be prefetched.

use std::ops::Range;

use super::cells::Level;
use super::grid_viewer::{Eye, Lookout};
use super::space::Edges;
use crate::base::id::ObjectId;
use crate::base::prefetch::{Address, BURST};

#[derive(Default)]
pub(super) struct Checks {
    /// Each entry's place in its fringe.
    pub places: Vec<u32>,
    addresses: Vec<[Address; 2]>,
    /// Each lookout that has some, as its eye, its level and its part of `places`.
    lookouts: Vec<(u32, usize, Range<usize>)>,
}

impl Checks {
    /// Notes that the places added since the last call are in the fringe of this lookout.
    #[inline]
    pub fn assign(&mut self, eye: u32, level: usize, lookout: &Lookout) {
        let new = self.addresses.len()..self.places.len();
        if !new.is_empty() {
            self.addresses.extend(lookout.addresses(&self.places[new.clone()]));
            self.lookouts.push((eye, level, new));
        }
    }

    /// Reports each connection and object whose zone has changed, and starts afresh.
    pub fn run(
        &mut self,
        eyes: &mut [Eye],
        levels: &[Level],
        edges: Edges,
        report: &mut impl FnMut(usize, ObjectId),
    ) {
        for (eye, level, turns) in self.lookouts.drain(..) {
            let Eye { connection, step, lookouts } = &mut eyes[eye as usize];
            let places = turns.map(|turn| {
                if turn % BURST == 0 {
                    let later = self.addresses.iter().skip(turn + 2 * BURST).take(BURST);
                    later.flatten().for_each(|address| address.prefetch());
                }
                self.places[turn] as usize
            });
            lookouts[level].check(places, step, levels[level], edges, |id| report(*connection, id));
        }
        let room = self.places.len() * 4 + 4096;
        self.addresses.clear();
        self.addresses.shrink_to(room);
        self.places.clear();
        self.places.shrink_to(room);
    }
}
