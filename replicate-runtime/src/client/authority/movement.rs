//! When an object that this client writes has moved, rested and jumped.

use std::time::Duration;

use crate::base::update_rate::UpdateRate;
use crate::protocol::wire::{Motion, WriterTime};

/// A shorter standstill is no rest: many games step their objects less often than they send.
const SHORTEST_REST: Duration = Duration::from_millis(75);
/// A longer gap between changes is a rest even if nobody looked, unless the update rate is so low.
const LONGEST_STEP: Duration = Duration::from_millis(550);

#[derive(Default)]
pub(super) struct Movement {
    /// When it last moved, and the last time at which it was seen to rest.
    moved_at: Option<Duration>,
    rested_at: Option<Duration>,
    /// That of its last change.
    motion: Motion,
}

impl Movement {
    /// Notes that it has not moved.
    pub fn stay(&mut self, now: Duration) {
        if self.moved_at.is_none_or(|moved| now.saturating_sub(moved) >= SHORTEST_REST) {
            self.rested_at = Some(now);
        }
    }

    /// Notes a change, which `moves` it or is to other fields. `teleported` is the turn of a jump.
    pub fn change(
        &mut self,
        now: Duration,
        moves: bool,
        teleported: Option<u64>,
        pace: UpdateRate,
    ) {
        let interval = pace.update_hz.map_or(0.0, |hertz| 1.5 / hertz);
        let longest = LONGEST_STEP.max(Duration::from_secs_f32(interval));
        match self.moved_at.max(self.rested_at) {
            _ if !moves => self.stay(now),
            Some(seen) if now.saturating_sub(seen) <= longest => self.moved_at = Some(now),
            _ => (self.moved_at, self.rested_at) = (Some(now), Some(now)),
        }
        self.motion = Motion {
            time: WriterTime::new(now),
            moving_for: self.rested_at.map(|rested| now.saturating_sub(rested)),
            teleported: teleported.unwrap_or(self.motion.teleported),
        };
    }

    /// What a write says, if the server has all that happened up to the turn `since`.
    pub fn report(&self, since: u64) -> Motion {
        let teleported = if self.motion.teleported > since { self.motion.teleported } else { 0 };
        Motion { teleported, ..self.motion }
    }
}
