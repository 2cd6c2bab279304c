//! Starting a simulation where a server would be after a very long run.

use super::Simulation;
use crate::base::id::ConnectionId;
use crate::protocol::wire::session_of;

/// Packets carry the low 16 bits of a tick, a sequence number or a place in the stream.
const LAP: u64 = 1 << 16;
/// The most ticks, packets or chunks that are left before a wrap.
const MAX_LEAD: u64 = 100;
/// The most objects that a slot can still take, and the most pool slots that a pool can still number.
const MAX_USES: u32 = 3;

impl Simulation {
    /// Starts every counter that can wrap just short of that, so that a brief test covers what a
    /// real server meets after hours or years. The seed decides how far short.
    ///
    /// | Counter | Left before it wraps |
    /// |---|---|
    /// | The tick, with the clock to match | Up to 100, before 2¹⁶ or 2³² |
    /// | Each later connection's packet numbers, and its chunks of large updates | Up to 100 |
    /// | The generations of each type's first 64 ids, and the objects of each pool | Up to 3 |
    ///
    /// # Panics
    ///
    /// If the server has ticked, or has had an object or a connection.
    #[track_caller]
    pub fn start_near_wraps(&mut self) {
        assert!(self.server.is_unused(), "counters can only be moved on a server that is new");
        let wrap = if self.seeds.bool() { LAP } else { LAP * LAP };
        let tick = wrap - self.seeds.u64(1..=MAX_LEAD);
        self.server.skip_to(tick, u32::MAX - self.seeds.u32(1..=MAX_USES));
        self.now = self.tick_length * tick as u32;
        self.near_wraps = true;
    }

    /// Moves the counters of a connection that has yet to send anything.
    pub(super) fn move_near_wraps(&mut self, id: ConnectionId) {
        let is_near = |&nonce: &u64| session_of(nonce, id).first_sequence() % LAP >= LAP - MAX_LEAD;
        let nonce = std::iter::repeat_with(|| self.seeds.u64(..)).find(is_near);
        let first_chunk = LAP - self.seeds.u64(1..=MAX_LEAD);
        self.server.skip_to_chunk(id, first_chunk);
        self.peer_mut(id).client.preset(nonce.expect("the search has no end"), first_chunk);
    }
}
