//! At which ticks a client is known to hold the state of each object of a block.
//!
//! An object is *held* at a tick if the client's newest version up to that tick has the values
//! that it was permitted then. Any such tick can be a baseline. Only what the connection may see is
//! written here, so withheld values cannot steer the choice of baselines.

use smallvec::SmallVec;

use super::baselines::Baselines;

/// What happened in one tick.
#[derive(Clone, Copy, Default)]
struct Entry {
    tick: u64,
    /// Objects that changed or were sent, and so are not held unless they are confirmed.
    outdated: u64,
    in_flight: u64,
    confirmed: u64,
}

impl Entry {
    #[inline]
    fn held_after(&self, held_before: u64) -> u64 {
        held_before & !self.outdated | self.confirmed
    }
}

/// Entries last while they are in flight or could give a baseline, so the time-out bounds them.
#[derive(Default)]
pub(crate) struct AckHistory {
    /// The objects that are held from tick `since` until the first entry.
    settled: u64,
    /// The first tick on record.
    pub since: u64,
    entries: SmallVec<[Entry; 4]>,
    /// The objects that have not changed since they were last sent.
    unchanged: u64,
    /// Disjoint sets of objects that are not held at any tick on record, each with a tick at
    /// which they were.
    lagging: SmallVec<[(u64, u64); 1]>,
}

impl AckHistory {
    #[inline]
    fn entry_at(&mut self, tick: u64) -> &mut Entry {
        let place = self.entries.iter().rposition(|entry| entry.tick < tick).map_or(0, |at| at + 1);
        if self.entries.get(place).is_none_or(|entry| entry.tick != tick) {
            self.entries.insert(place, Entry { tick, ..Entry::default() });
        }
        &mut self.entries[place]
    }

    /// Empties it, and keeps its buffers.
    pub fn clear(&mut self) {
        (self.settled, self.since, self.unchanged) = (0, 0, 0);
        self.entries.clear();
        self.lagging.clear();
    }

    /// The objects of which a packet is unresolved.
    pub fn in_flight(&self) -> u64 {
        self.entries.iter().fold(0, |set, entry| set | entry.in_flight)
    }

    /// Takes over objects that are held from `tick` on, until they are next changed or sent.
    pub fn adopt(&mut self, tick: u64, objects: u64) {
        self.unchanged |= objects;
        if tick <= self.since {
            self.settled |= objects;
        } else {
            let entry = self.entry_at(tick);
            entry.outdated |= objects;
            entry.confirmed |= objects;
        }
    }

    /// Takes over objects that are held from tick `first` to `last`, and perhaps not afterwards.
    pub fn adopt_until(&mut self, first: u64, last: u64, objects: u64) {
        if last < self.since {
            self.unchanged |= objects;
            self.set_lagging(objects, last);
        } else {
            self.adopt(first, objects);
            self.entry_at(last + 1).outdated |= objects;
        }
    }

    /// The objects that are held at every tick from `from` to `through`, and whose every later
    /// change is in flight.
    pub fn steady(&self, from: u64, through: u64) -> u64 {
        let later = self.entries.iter().filter(|entry| entry.tick > from);
        later.fold(self.held_at(from) & self.unchanged, |steady, entry| {
            let covered = if entry.tick <= through { entry.confirmed } else { entry.in_flight };
            steady & (covered | !entry.outdated)
        })
    }

    #[inline]
    pub fn changed(&mut self, tick: u64, objects: u64) {
        if objects & self.unchanged != 0 {
            self.entry_at(tick).outdated |= objects;
            self.unchanged &= !objects;
        }
    }

    /// Updates in the stream take too long to be tracked here: see `snapshot_delivered`.
    #[inline]
    pub fn sent(&mut self, tick: u64, objects: u64, in_packet: bool) {
        self.unchanged |= objects;
        let entry = self.entry_at(tick);
        entry.outdated |= objects;
        entry.in_flight |= if in_packet { objects } else { 0 };
    }

    /// Resolves what was sent in `tick`. Returns the objects that it still concerns, which
    /// leaves out those forgotten since, and those of them that must be sent again.
    #[inline]
    pub fn resolve(&mut self, tick: u64, objects: u64, delivered: u64) -> (u64, u64) {
        let Some(place) = self.entries.iter().rposition(|entry| entry.tick == tick) else {
            return (0, 0);
        };
        let entry = &mut self.entries[place];
        let concerned = objects & entry.in_flight;
        entry.in_flight &= !concerned;
        entry.confirmed |= concerned & delivered & entry.outdated;
        let later = &self.entries[place + 1..];
        match concerned & !delivered {
            0 => (concerned, 0),
            lost => (concerned, later.iter().fold(lost, |lost, entry| lost & !entry.outdated)),
        }
    }

    /// Nothing else was sent of the object after its snapshot of `tick`.
    pub fn snapshot_delivered(&mut self, tick: u64, object: u64) {
        self.set_lagging(object, tick);
        match self.entries.iter_mut().find(|entry| entry.tick == tick) {
            Some(entry) => entry.confirmed |= object & entry.outdated,
            None => self.settled |= object & self.unchanged,
        }
    }

    #[inline]
    pub fn held_at(&self, tick: u64) -> u64 {
        let entries = self.entries.iter().take_while(|entry| entry.tick <= tick);
        entries.fold(self.settled, |held, entry| entry.held_after(held))
    }

    /// Drops the entries that are no longer needed, now that no baseline is before `baselines` or
    /// `horizon`.
    pub fn trim(&mut self, Baselines { baseline, older }: Baselines, horizon: u64) {
        let held_at_baseline = self.held_at(baseline);
        let mut spent = 0;
        while let Some(&entry) = self.entries.get(spent) {
            let dropped = self.settled & !entry.held_after(self.settled);
            let last_baseline = dropped & !held_at_baseline != 0 && entry.tick > horizon;
            if entry.in_flight != 0 || entry.tick > older || last_baseline {
                break;
            }
            if dropped != 0 {
                self.set_lagging(dropped, entry.tick - 1);
            }
            (self.settled, self.since) = (entry.held_after(self.settled), entry.tick);
            spent += 1;
        }
        self.entries.drain(..spent);
    }

    /// The newest tick before `tick` at which any of `objects` was held, with those that were,
    /// and whether it is on record and so can be a baseline. It is 0 if none is known.
    pub fn newest_held(&self, tick: u64, objects: u64) -> (u64, u64, bool) {
        let (mut held, mut newest) = (self.settled, None);
        for entry in self.entries.iter().take_while(|entry| entry.tick < tick) {
            if held & objects != 0 {
                newest = Some((entry.tick - 1, held & objects, true));
            }
            held = entry.held_after(held);
        }
        if held & objects != 0 {
            return (tick - 1, held & objects, true);
        }
        newest.unwrap_or_else(|| {
            let (tick, objects) = self.lagging(objects);
            (tick, objects, false)
        })
    }

    /// A tick that the client's copies of some of `objects` are no older than, or 0, with those.
    pub fn lagging(&self, objects: u64) -> (u64, u64) {
        let lagging = self.lagging.iter().find(|(set, _)| set & objects != 0);
        lagging.map_or((0, objects), |&(set, tick)| (tick, set & objects))
    }

    pub fn set_lagging(&mut self, objects: u64, tick: u64) {
        self.lagging.retain_mut(|(set, _)| {
            *set &= !objects;
            *set != 0
        });
        self.lagging.extend((tick != 0 && objects != 0).then_some((objects, tick)));
    }

    /// Rules out every baseline before `tick`, for an object whose permitted properties change then.
    pub fn restart(&mut self, tick: u64, object: u64) {
        self.set_lagging(object, self.newest_held(tick, object).0);
        self.settled &= !object;
        self.unchanged &= !object;
        for entry in &mut self.entries {
            entry.outdated &= !object;
            entry.confirmed &= !object;
        }
    }

    /// Drops all that is known of objects, so that packets which are still in flight say nothing
    /// about them, or about the next objects in their slots.
    pub fn forget(&mut self, objects: u64) {
        self.set_lagging(objects, 0);
        self.settled &= !objects;
        self.unchanged &= !objects;
        for entry in &mut self.entries {
            entry.outdated &= !objects;
            entry.in_flight &= !objects;
            entry.confirmed &= !objects;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: u64 = 0b01;
    const B: u64 = 0b10;

    /// Both objects are held from tick 1, and are sent in each of `ticks`.
    fn sent_in(ticks: &[u64]) -> AckHistory {
        let mut history = AckHistory::default();
        history.adopt(1, A | B);
        ticks.iter().for_each(|&tick| history.sent(tick, A | B, true));
        history
    }

    #[test]
    fn a_tick_is_held_only_once_its_update_is_acknowledged() {
        let mut history = sent_in(&[5]);
        assert_eq!([4, 5, 9].map(|tick| history.held_at(tick)), [A | B, 0, 0]);
        assert_eq!(history.resolve(5, A, A), (A, 0));
        assert_eq!([history.held_at(9), history.in_flight()], [A, B]);
    }

    #[test]
    fn a_lost_update_is_sent_again_unless_a_newer_one_has_been() {
        let mut history = sent_in(&[5]);
        history.sent(6, A, true);
        assert_eq!(history.resolve(5, A | B, 0), (A | B, B));
        assert_eq!(history.newest_held(7, A | B), (4, A | B, true));
    }

    #[test]
    fn an_acknowledgement_says_nothing_of_a_forgotten_object() {
        let mut history = sent_in(&[5]);
        history.forget(A);
        assert_eq!(history.resolve(5, A | B, A | B), (B, 0));
        assert_eq!(history.held_at(5), B);
    }

    #[test]
    fn a_change_of_permissions_rules_out_every_earlier_baseline() {
        let mut history = sent_in(&[5]);
        history.restart(6, A);
        history.resolve(5, A | B, A | B);
        assert!((1..9).all(|tick| history.held_at(tick) & A == 0));
        assert_eq!(history.newest_held(7, A), (4, A, false));
    }

    #[test]
    fn an_object_is_steady_once_no_loss_lies_in_the_stretch() {
        let mut history = sent_in(&[5, 6, 7]);
        history.resolve(5, A | B, A);
        history.resolve(6, A | B, A | B);
        assert_eq!([history.steady(4, 6), history.steady(6, 6)], [A, A | B]);
    }

    #[test]
    fn a_gap_stays_unheld_even_before_the_records_begin() {
        let mut history = sent_in(&[5]);
        history.resolve(5, A | B, A | B);
        history.trim(Baselines { baseline: 9, older: 8 }, 0);
        history.adopt_until(1, 3, 0b100);
        history.adopt_until(1, 6, 0b1000);
        assert_eq!([6, 7].map(|tick| history.held_at(tick) & 0b1100), [0b1000, 0]);
        assert_eq!(history.newest_held(9, 0b100), (3, 0b100, false));
    }
}
