//! Ends the connections of silent clients, with allowance for either side's pauses.

use std::time::Duration;

use crate::base::error::{DisconnectReason, Error};
use crate::base::id::ConnectionId;
use crate::base::time::{MAX_PAUSE, check_pause};
use crate::server::Server;

/// How many time-outs a client may take to acknowledge a despawn.
const STALL_TIMEOUTS: u32 = 3;

impl Server {
    /// For a transport that notices a lost peer by itself: lets a connection's game stop for this
    /// long, up to 30 minutes, as it does to load a level. It replaces a shorter time-out, and
    /// adds to the time that the client has to acknowledge a despawn.
    pub fn allow_pause(&mut self, connection: ConnectionId, pause: Duration) -> Result<(), Error> {
        if self.has_just_closed(connection) {
            return Ok(());
        }
        check_pause(pause)?;
        self.connections.get_mut(connection)?.allowed_pause = pause;
        Ok(())
    }

    /// For a transport that cannot lose its peer: keeps a connection open however much time
    /// passes between ticks. It can still end if the server ticks on for over 30 minutes without
    /// an acknowledgement.
    pub fn waive_timeout(&mut self, connection: ConnectionId) -> Result<(), Error> {
        if self.has_just_closed(connection) {
            return Ok(());
        }
        let connection = self.connections.get_mut(connection)?;
        (connection.timeout_waived, connection.allowed_pause) = (true, MAX_PAUSE);
        Ok(())
    }

    /// Takes the time since the last tick out of every wait for a client, if it was a pause.
    pub(crate) fn excuse_own_pause(&mut self, now: Duration) {
        if let Some(pause) = self.pauses.frame(now) {
            self.connections.iter_mut().for_each(|connection| connection.excuse(pause));
            self.farewells.values_mut().for_each(|farewell| farewell.excuse(pause));
            self.fan_out.excuse(pause);
            self.authority.excuse(pause);
        }
    }

    pub(crate) fn close_silent(&mut self, now: Duration) {
        let (timeout, tick) = (self.config.timeout, self.world.tick());
        let silent = self
            .connections
            .iter_mut()
            .filter_map(|connection| Some((connection.id, connection.expiry(now, tick, timeout)?)));
        for (id, reason) in silent.collect::<Vec<_>>() {
            self.close(id, reason);
        }
        let (history_ticks, patience) = (self.config.history_ticks, timeout * STALL_TIMEOUTS);
        while let Some(id) =
            self.fan_out.bury(now, history_ticks, patience, &mut self.world, &self.connections)
        {
            self.close(id, DisconnectReason::Stalled);
        }
    }
}
