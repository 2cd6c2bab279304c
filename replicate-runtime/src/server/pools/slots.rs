//! Tells clients of the seats that have left their pools, and of the lives that they have missed.

use foldhash::HashMap;

use crate::base::id::{ConnectionId, ObjectId};
use crate::base::mask::ones;
use crate::protocol::wire::{Letter, PoolNotice, Topic};
use crate::server::Server;

/// A type, and the number of one of its pooled objects.
pub(crate) type SeatId = (usize, u32);

#[derive(Default)]
pub(crate) struct Seats {
    /// The connections that may have each seat's parked copy, as a bitmap of their indices.
    holders: HashMap<SeatId, Vec<u64>>,
    /// The seats that have left their pools, each with its last life. Each waits only while that
    /// has its slot, and so until every client has heard its end.
    retired: Vec<(SeatId, ObjectId)>,
}

impl Seats {
    pub fn has_work(&self) -> bool {
        !self.retired.is_empty()
    }

    /// Notes the connections whose copies of a seat's life are ending.
    pub fn add_holders(&mut self, seat: SeatId, connections: impl Iterator<Item = usize>) {
        let bitmap = self.holders.entry(seat).or_default();
        for connection in connections {
            if bitmap.len() <= connection / 64 {
                bitmap.resize(connection / 64 + 1, 0);
            }
            bitmap[connection / 64] |= 1 << (connection % 64);
        }
    }

    pub fn retire(&mut self, seat: SeatId, last_life: ObjectId) {
        match self.holders.get(&seat).is_some_and(|bitmap| bitmap.iter().any(|&word| word != 0)) {
            true => self.retired.push((seat, last_life)),
            false => _ = self.holders.remove(&seat),
        }
    }

    pub fn remove_connection(&mut self, connection: usize) {
        let words = self.holders.values_mut().filter_map(|bitmap| bitmap.get_mut(connection / 64));
        words.for_each(|word| *word &= !(1 << (connection % 64)));
    }
}

impl Server {
    pub(crate) fn announce_retired_seats(&mut self) {
        let Seats { holders, retired } = &mut self.spreader.seats;
        let mut notices = Vec::new();
        for (seat, _) in retired.extract_if(.., |(_, last_life)| !self.world.has_slot(*last_life)) {
            for (word, set) in holders.remove(&seat).into_iter().flatten().enumerate() {
                notices.extend(ones(set).map(|bit| (word * 64 + bit, seat)));
            }
        }
        notices.sort_unstable();
        let alike = notices.chunk_by(|a, b| (a.0, a.1.0) == (b.0, b.1.0));
        for batch in alike.flat_map(|alike| alike.chunks(PoolNotice::MAX_SEATS)) {
            let (connection, (object_type, _)) = batch[0];
            let seats = batch.iter().map(|&(_, (_, seat))| seat).collect();
            self.post_notice(self.roster[connection].id, object_type, &PoolNotice::Trimmed(seats));
        }
    }

    pub(crate) fn announce_missed_lives(&mut self, connections: Vec<ConnectionId>) {
        for to in connections {
            while let Some((object_type, count)) = self.roster[to.index()].views.missed_lives.pop()
            {
                self.post_notice(to, object_type, &PoolNotice::Missed(count));
            }
        }
    }

    fn post_notice(&mut self, to: ConnectionId, object_type: usize, notice: &PoolNotice) {
        self.post_own_letter(
            to,
            Letter::new(Topic::Pool, notice.write(object_type).finish(), true),
        );
    }
}
