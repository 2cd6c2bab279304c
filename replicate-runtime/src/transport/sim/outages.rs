//! Faults that start when a test says so, and end by themselves.

use std::time::Duration;

use super::Simulation;
use crate::base::id::ConnectionId;

impl Simulation {
    /// Loses all that the server sends to a connection, from now until this time has passed.
    #[track_caller]
    pub fn black_out_to(&mut self, connection: ConnectionId, milliseconds: u32) {
        self.peer_mut(connection).to_client.dark_until = self.after(milliseconds);
    }

    /// The same, for what its client sends.
    #[track_caller]
    pub fn black_out_from(&mut self, connection: ConnectionId, milliseconds: u32) {
        self.peer_mut(connection).to_server.dark_until = self.after(milliseconds);
    }

    /// Leaves a client out of the steps until this time has passed, as if its game had hung. It
    /// then gets the packets that have come meanwhile, all at once.
    #[track_caller]
    pub fn stall_client(&mut self, connection: ConnectionId, milliseconds: u32) {
        self.peer_mut(connection).stalled_until = self.after(milliseconds);
    }

    /// The same for the server, which does not make up the ticks that it has missed.
    pub fn stall_server(&mut self, milliseconds: u32) {
        self.server_stalled_until = self.after(milliseconds);
    }

    fn after(&self, milliseconds: u32) -> Duration {
        self.now + Duration::from_millis(milliseconds.into())
    }
}
