//! When objects stopped being relevant, for the `any_caller` calls that were on their way then.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use crate::base::id::{ConnectionId, ObjectId};
use crate::schema::Schema;

/// How long a departure is remembered. A call that has arrived can wait for the game meanwhile.
const MEMORY: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub(crate) struct Departure {
    pub time: Duration,
    /// Whether it was only for distance, and not by the game's decision.
    pub is_far: bool,
}

#[derive(Default)]
pub(crate) struct Departures {
    /// By type, whether it has an `any_caller` RPC. Nothing is kept for the others.
    is_callable: Vec<bool>,
    latest: HashMap<(ConnectionId, ObjectId), Departure>,
    order: VecDeque<(Duration, (ConnectionId, ObjectId))>,
    /// The time of the tick that is running, or of the last.
    now: Duration,
}

impl Departures {
    pub fn new(schema: &Schema) -> Self {
        let mut is_callable = vec![false; schema.types().len()];
        for target in
            schema.rpcs().iter().filter(|rpc| rpc.spec.any_caller).flat_map(|rpc| rpc.target)
        {
            is_callable[target] = true;
        }
        Self { is_callable, ..Self::default() }
    }

    pub fn start_tick(&mut self, now: Duration) {
        self.now = now;
        let is_old = |entry: &mut (Duration, _)| now.saturating_sub(entry.0) > MEMORY;
        while let Some((time, pair)) = self.order.pop_front_if(is_old) {
            if self.latest.get(&pair).is_some_and(|latest| latest.time == time) {
                self.latest.remove(&pair);
            }
        }
    }

    #[inline]
    pub fn note(&mut self, pair: (ConnectionId, ObjectId), object_type: usize, is_far: bool) {
        if self.is_callable[object_type] {
            self.latest.insert(pair, Departure { time: self.now, is_far });
            self.order.push_back((self.now, pair));
        }
    }

    pub fn of(&self, connection: ConnectionId, object: ObjectId) -> Option<Departure> {
        self.latest.get(&(connection, object)).copied()
    }
}
