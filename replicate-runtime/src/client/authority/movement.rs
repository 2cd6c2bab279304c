//! Tracks when an object that this client writes has moved, rested and jumped.
//!
//! Each write reports this, so that other clients interpolate by the writer's timing.

use std::time::Duration;

use crate::base::update_rate::UpdateRate;
use crate::protocol::wire::{Motion, WriterTime};

/// A shorter standstill is no rest: many games step their objects less often than they send.
const SHORTEST_REST: Duration = Duration::from_millis(75);
/// A longer gap between changes is a rest, even if no turn saw the object stand still. A low update
/// rate raises this limit.
const LONGEST_STEP: Duration = Duration::from_millis(550);

#[derive(Default)]
pub(super) struct Movement {
    /// When the object last moved, and when it was last seen to rest.
    moved_at: Option<Duration>,
    rested_at: Option<Duration>,
    /// The report for the last change.
    motion: Motion,
}

impl Movement {
    /// Notes that the object has not moved.
    pub fn stay(&mut self, now: Duration) {
        if self.moved_at.is_none_or(|moved| now.saturating_sub(moved) >= SHORTEST_REST) {
            self.rested_at = self.rested_at.max(Some(now));
        }
    }

    /// Notes a change. `moves` is false if no timed field changed. `teleported` is the turn of a
    /// jump.
    pub fn change(
        &mut self,
        now: Duration,
        moves: bool,
        teleported: Option<u64>,
        rate: UpdateRate,
    ) {
        let interval = rate.update_hz.map_or(0.0, |hertz| 1.5 / hertz);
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

    /// The report for a write, given that the server knows of everything up to the turn `since`.
    pub fn report(&self, since: u64) -> Motion {
        let teleported = if self.motion.teleported > since { self.motion.teleported } else { 0 };
        Motion { teleported, ..self.motion }
    }
}
