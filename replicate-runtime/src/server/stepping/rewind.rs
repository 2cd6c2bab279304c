//! Reads an object as a client drew it, and limits how far back a client can claim to have drawn.
//!
//! The versions that the server keeps as baselines are the very ones that its clients blend. So
//! rewinding stores nothing of its own, and gives what was drawn even for a low `update_hz`.

use std::time::Duration;

use crate::base::id::ObjectId;
use crate::model::declare::{Incoming, Replicated};
use crate::model::row::RowId;
use crate::protocol::wire::Rate;
use crate::schema::Schema;
use crate::server::connection::Connection;
use crate::server::world::World;

/// What a client may add to its delay for a slow frame and its smoothing's margin.
const ALLOWANCE: Duration = Duration::from_millis(100);
/// A client draws an object this many updates late, if its link loses all but one of them.
const UPDATES_LATE: f64 = 3.0;

/// The oldest view that one client may claim, in ticks before its input's.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    stated: f64,
    /// What its link and its interpolation explain.
    measured: f64,
}

impl Limits {
    pub fn of(connection: &Connection, schema: &Schema, max_rewind: Duration) -> Self {
        let length = schema.tick_length();
        let jitter = connection.sent_packets().map_or(Duration::ZERO, |sent| sent.jitter());
        let link = connection.round_trip().unwrap_or_default() + 2 * jitter + ALLOWANCE;
        let rewound = schema.types().iter().filter(|each| each.descriptor.rewinds);
        let intervals =
            rewound.map(|each| Rate::declared(each.descriptor).interval(length.as_secs_f64()));
        Self {
            stated: max_rewind.div_duration_f64(length),
            measured: link.div_duration_f64(length) + UPDATES_LATE * intervals.fold(1.0, f64::max),
        }
    }

    /// The age of a view whose input has `waited` so many ticks on the server. No view is newer than
    /// the last tick.
    pub fn clamp(self, claimed: f64, waited: u64) -> f64 {
        claimed.min(self.stated).min(self.measured + waited as f64).max(1.0)
    }
}

/// A live object as it was drawn at the tick `view`, unless it has begun or teleported since.
pub(crate) fn rewound<T: Replicated + Default>(
    world: &World,
    id: ObjectId,
    view: f64,
) -> Option<T> {
    world.get::<T>(id)?;
    let (table, access) = (world.table(world.type_of(id)), world.access(id));
    let (history, tick) = (&table.history, |row| table.history.row(row).tick() as f64);
    let view = view.max(history.horizon() as f64);
    let (mut from, mut to) = (world.block(id.block()).shadow(id.slot()), None);
    while tick(from) > view {
        (from, to) = (history.row(from).previous(), Some(from));
    }
    if from == RowId::DEFAULTS || view < access.teleported_at() as f64 {
        return None;
    }
    let load = |row, received| {
        let mut value = T::default();
        value.__write(&Incoming {
            received,
            row: history.row(row),
            vocabulary: world.vocabulary(),
        });
        value
    };
    let all = (0..table.layout.properties.len()).collect();
    let mut value = load(from, &all);
    if let Some(to) = to {
        let rate = access.rate.unwrap_or_else(|| Rate::declared(table.descriptor));
        let (gap, interval) = (tick(to) - tick(from), rate.interval(world.tick_seconds()));
        // As on a client, a long gap is a rest, and the object moved only at its end.
        let span = if gap > (1.5 * interval).max((interval - 0.1).ceil()) { interval } else { gap };
        let share = (1.0 - (tick(to) - view) / span).max(0.0) as f32;
        value.__blend(&load(to, &table.smoothed), share);
    }
    Some(value)
}
