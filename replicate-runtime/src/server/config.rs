//! A server's settings, and their ranges.

use std::time::Duration;

use super::interest::{Axes, Settings, Strategy};
use crate::base::error::Error;
use crate::base::limits::{
    DEFAULT_QUEUE_BYTES, MAX_HISTORY_TICKS, check_packet_size, check_queue_bytes,
};
use crate::base::time::{DEFAULT_TIMEOUT, check_timeout};

/// A server's settings. [`Server::with_config`](crate::Server::with_config) checks them.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ServerConfig {
    pub(super) timeout: Duration,
    pub(super) grace_period: Duration,
    /// The least length of the history, which the welcome gives.
    pub(super) history_ticks: u64,
    /// Whether the history grows to span a second.
    is_history_timed: bool,
    pub(super) packet_size: usize,
    pub(super) packets_per_tick: usize,
    pub(super) relevancy: Settings,
    pub(super) hold_dormant_writes: bool,
    pub(super) call_queue_bytes: usize,
    pub(super) client_call_rate: u32,
    pub(super) keys_per_client: usize,
    pub(super) threads: usize,
    pub(super) max_rewind: Duration,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            timeout: DEFAULT_TIMEOUT,
            grace_period: Duration::ZERO,
            history_ticks: 32,
            is_history_timed: true,
            packet_size: 1200,
            packets_per_tick: 128,
            relevancy: Settings {
                strategy: Strategy::Graph,
                axes: Axes::Xyz,
                margin: 0.05,
                linger: Duration::ZERO,
            },
            hold_dormant_writes: false,
            call_queue_bytes: DEFAULT_QUEUE_BYTES,
            client_call_rate: 1000,
            keys_per_client: 64,
            threads: 1,
            max_rewind: Duration::from_millis(500),
        }
    }
}

impl ServerConfig {
    /// How long a connection may go without acknowledging anything new, or take over its
    /// handshake: from 3 to 600 seconds, and 20 unless set.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// How long the connection of a client that has been lost is kept, so that the client can
    /// [resume](crate::Server::resume_connection) as the same player: up to a day, and no time unless set.
    pub fn grace_period(mut self, time: Duration) -> Self {
        self.grace_period = time;
        self
    }

    /// How many ticks of past states the server and its clients keep, as baselines for deltas: from
    /// 2 to 1,024. Unless set, they keep about a second of ticks, and at least 32.
    ///
    /// A client whose round trip is longer gets changed properties whole, which costs more
    /// bytes. A packet that others overtake by more than this, or by 32 ticks unless set, is
    /// refused and resent.
    pub fn history_ticks(mut self, ticks: u32) -> Self {
        (self.history_ticks, self.is_history_timed) = (ticks.into(), false);
        self
    }

    /// How many ticks to keep, if the last tick kept `kept` and ticks take `tick_seconds`.
    pub(super) fn ticks_to_keep(&self, kept: u64, tick_seconds: f64) -> u64 {
        let wanted = if self.is_history_timed { tick_seconds.recip().round() as u64 } else { 0 };
        let wanted = wanted.clamp(self.history_ticks, MAX_HISTORY_TICKS);
        // Every client is told of a change, so a rate that wavers must not make one.
        let kept = kept.max(self.history_ticks);
        if wanted.abs_diff(kept) > kept / 4 { wanted } else { kept }
    }

    /// The largest packet of a new connection: from 256 to 65,507 bytes, and 1,200 unless set.
    pub fn packet_size(mut self, bytes: usize) -> Self {
        self.packet_size = bytes;
        self
    }

    /// The most packets that one connection gets in one tick, which paces a large join: from 1
    /// to 1,024, and 128 unless set.
    pub fn packets_per_tick(mut self, packets: usize) -> Self {
        self.packets_per_tick = packets;
        self
    }

    /// How relevant objects are found: by the graph unless set.
    pub fn strategy(mut self, strategy: Strategy) -> Self {
        self.relevancy.strategy = strategy;
        self
    }

    /// The axes along which distance counts: all three unless set.
    pub fn axes(mut self, axes: Axes) -> Self {
        self.relevancy.axes = axes;
        self
    }

    /// How far past its cull distance a relevant object must go to leave, as a share of that
    /// distance: from 0 to 1, and 0.05 unless set.
    pub fn cull_margin(mut self, share: f32) -> Self {
        self.relevancy.margin = share;
        self
    }

    /// How long an object stays relevant once it is past the margin: up to an hour, and no time
    /// unless set.
    pub fn linger(mut self, time: Duration) -> Self {
        self.relevancy.linger = time;
        self
    }

    /// Whether a write to a dormant object waits for
    /// [`flush_dormancy`](crate::Server::flush_dormancy), with one warning for each type. Unless
    /// this is set, the write flushes it.
    pub fn hold_dormant_writes(mut self, hold: bool) -> Self {
        self.hold_dormant_writes = hold;
        self
    }

    /// The bytes of calls and messages at which a queue is full: from 1 KiB to 256 MiB, and 1 MiB
    /// unless set. Each counts as 64 bytes more than its size.
    ///
    /// There is a queue for each connection, and one for what goes to many in one tick. A reliable
    /// call that finds its queue full is an error. Calls to many connections can fill one
    /// connection's queue further. At four times this, that connection is closed.
    pub fn call_queue_bytes(mut self, bytes: usize) -> Self {
        self.call_queue_bytes = bytes;
        self
    }

    /// How many calls, messages and requests a second the server takes from one client, and how
    /// many at once: from 1 to 100,000, and 1,000 unless set. A long one counts once for each 192
    /// bytes. Past that, reliable ones wait and unreliable ones are dropped.
    pub fn client_call_rate(mut self, per_second: u32) -> Self {
        self.client_call_rate = per_second;
        self
    }

    /// How many interest keys a client can hold by [asking](crate::Client::request_key): up to
    /// 65,536, and 64 unless set.
    pub fn keys_per_client(mut self, keys: usize) -> Self {
        self.keys_per_client = keys;
        self
    }

    /// The furthest that [`Step::seen_by`](crate::Step::seen_by) goes back, whatever a client claims:
    /// up to 2 seconds, and half a second unless set.
    pub fn max_rewind(mut self, time: Duration) -> Self {
        self.max_rewind = time;
        self
    }

    /// How many threads build packets, the caller of [`tick`](crate::Server::tick) among them:
    /// from 1 to 64, and 1 unless set. It needs the feature `parallel`.
    ///
    /// The packets, and their order, are the same for any number. Handlers, rules and `send` are
    /// only called on the caller's thread. The others sleep between ticks, and end with the server.
    #[cfg(feature = "parallel")]
    pub fn threads(mut self, count: usize) -> Self {
        self.threads = count;
        self
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        Error::check_range("`threads`", self.threads as f64, 1.0, 64.0)?;
        check_queue_bytes(self.call_queue_bytes)?;
        Error::check_range("`client_call_rate`", self.client_call_rate.into(), 1.0, 100_000.0)?;
        Error::check_range("`keys_per_client`", self.keys_per_client as f64, 0.0, 65_536.0)?;
        let Settings { margin, linger, .. } = self.relevancy;
        Error::check_range("`cull_margin`", margin.into(), 0.0, 1.0)?;
        Error::check_range("`linger` in seconds", linger.as_secs_f64(), 0.0, 3600.0)?;
        Error::check_range("`max_rewind` in seconds", self.max_rewind.as_secs_f64(), 0.0, 2.0)?;
        check_timeout(self.timeout)?;
        let grace = self.grace_period.as_secs_f64();
        Error::check_range("`grace_period` in seconds", grace, 0.0, 86_400.0)?;
        check_packet_size(self.packet_size)?;
        Error::check_range(
            "`history_ticks`",
            self.history_ticks as f64,
            2.0,
            MAX_HISTORY_TICKS as f64,
        )?;
        Error::check_range("`packets_per_tick`", self.packets_per_tick as f64, 1.0, 1024.0)
    }
}
