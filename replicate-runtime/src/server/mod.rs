//! The server's public front. Its calls are grouped by topic in the modules below.

mod api;
mod authority;
mod config;
mod connection;
mod fan_out;
mod interest;
mod pools;
pub mod profile;
mod rpc;
mod send;
mod tracking;
mod world;

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

pub use api::{Delivery, Explanation, PropertyExplanation};
pub use authority::{ClientWrite, RefusedWrites, Verdict};
pub use config::ServerConfig;
pub use interest::{
    Axes, FrequencyBuckets, KeyedLists, Node, RelevancyReason, Route, Router, Scene, SpatialHash,
    Strategy, Viewer, Viewpoint,
};
pub use pools::{PoolLimit, PoolStats};
pub use rpc::Recipients;

use self::api::Ended;
use self::authority::Authority;
#[cfg(feature = "parallel")]
use self::connection::WorkerPool;
use self::connection::{ConnectionTable, Farewell, Scratch};
use self::fan_out::FanOut;
use self::interest::Relevancy;
use self::pools::Pools;
use self::profile::{Profiler, phase};
use self::rpc::Exchange;
use self::world::World;
use crate::base::error::Error;
use crate::base::id::ConnectionId;
use crate::base::time::PauseDetector;
use crate::event::ServerEvent;
use crate::schema::Schema;

/// Owns the replicated objects, and turns their changes into packets for each connection.
///
/// It does no I/O and reads no clock. Give it each packet that arrives with
/// [`receive`](Self::receive), and call [`tick`](Self::tick) at a steady rate. Times are from any
/// start that the game likes.
///
/// `server[handle]` is [`get`](Self::get) or [`get_mut`](Self::get_mut) for an object that must be
/// there: it panics without one.
///
/// # Acting on what has just ended
///
/// A connection or an object can end while an event about it waits. In a game that takes events,
/// a call that returns nothing then succeeds and does nothing:
///
/// - for a closed connection and what it owned, until the first tick after its
///   [`Disconnected`](ServerEvent::Disconnected) event is taken. An object that is given to it
///   gets [`OwnerLeft`](ServerEvent::OwnerLeft). A connection that the game has
///   [disconnected](Self::disconnect) itself is an error until the game asks for that frame's events;
/// - for the object of any event but `Despawned` and `Released`, until the first tick after that
///   event is taken.
///
/// # Errors
///
/// A refused call changes nothing. Each method lists its own errors, and these are common to all:
///
/// | Error | When |
/// |---|---|
/// | [`Error::NoSuchObject`] | An object has been despawned or released, or a handle is of another type. |
/// | [`Error::NoSuchConnection`] | A connection has closed. |
/// | [`Error::Unregistered`] | A type or RPC is not in the schema. |
/// | [`Error::IsSubobject`] | A subobject is given a setting that it takes from its root. |
/// | [`Error::OutOfRange`] | A number is outside the range that the method states. |
pub struct Server {
    world: World,
    relevancy: Relevancy,
    connections: ConnectionTable,
    exchange: Exchange,
    authority: Authority,
    pools: Pools,
    fan_out: FanOut,
    farewells: BTreeMap<ConnectionId, Farewell>,
    ended: Ended,
    pauses: PauseDetector,
    scratch: Scratch,
    #[cfg(feature = "parallel")]
    workers: Option<Box<WorkerPool>>,
    profiler: Option<Box<Profiler>>,
    config: ServerConfig,
}

impl Server {
    /// A server with no objects or connections, and the default settings.
    pub fn new(schema: Schema) -> Self {
        Self::configured(schema, ServerConfig::default())
    }

    /// As [`new`](Self::new), with other settings.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`], which names the setting, or [`Error::NoThread`].
    pub fn with_config(schema: Schema, config: ServerConfig) -> Result<Self, Error> {
        config.check()?;
        Ok(Self {
            #[cfg(feature = "parallel")]
            workers: WorkerPool::hire(&schema, config)?,
            ..Self::configured(schema, config)
        })
    }

    fn configured(schema: Schema, config: ServerConfig) -> Self {
        Self {
            exchange: Exchange::new(&schema),
            authority: Authority::new(&schema),
            fan_out: FanOut::new(&schema, config.hold_dormant_writes),
            world: World::new(schema),
            relevancy: Relevancy::new(config.relevancy),
            connections: ConnectionTable::default(),
            pools: Pools::default(),
            farewells: BTreeMap::new(),
            ended: Ended::default(),
            pauses: PauseDetector::default(),
            scratch: Scratch::default(),
            #[cfg(feature = "parallel")]
            workers: None,
            profiler: None,
            config,
        }
    }

    /// The schema that it was made with.
    pub fn schema(&self) -> &Schema {
        self.world.schema()
    }

    /// Runs one tick: compares the touched objects with their shadow, runs handlers, and passes
    /// each connection's packets to `send`. They may be lost, doubled or reordered on their way.
    pub fn tick(&mut self, now: Duration, mut send: impl FnMut(ConnectionId, &[u8])) {
        self.run_tick(now, &mut send);
    }

    fn run_tick(&mut self, now: Duration, send: &mut dyn FnMut(ConnectionId, &[u8])) {
        let _span = tracing::trace_span!("tick", tick = self.world.tick() + 1).entered();
        phase!(self.profiler, Upkeep, "upkeep", self.keep_up(now));
        phase!(self.profiler, Diff, "diff", self.world.advance(now, self.config.history_ticks));
        phase!(self.profiler, Relevancy, "relevancy", self.spread(now));
        phase!(self.profiler, Calls, "calls", self.spread_calls());
        let behind = phase!(self.profiler, Pack, "pack", self.pack(now, send));
        self.end_profiled_tick();
        self.announce_missed_lives(behind);
    }

    fn keep_up(&mut self, now: Duration) {
        self.forget_ended();
        self.excuse_own_pause(now);
        self.close_silent(now);
        self.read_throttled(now);
        self.announce_retired_pool_slots();
        self.close_overflowed();
        // It comes first, so that what it finds can correct a client that writes the object.
        self.world.sweep();
        self.review_tenures(now);
    }

    fn spread(&mut self, now: Duration) {
        self.world.publish_motion();
        self.pools.check_owners(&mut self.world, &self.relevancy);
        self.world.withhold_initial_only_changes();
        self.renew_promises();
        self.fan_out.spread(now, &mut self.world, &mut self.relevancy, &mut self.connections);
        self.brief_writers();
    }

    /// The number of the last tick. The first is 1.
    pub fn current_tick(&self) -> u64 {
        self.world.tick()
    }

    /// Whether every handshake is done, and every admitted client has acknowledged all that it
    /// may see. Only keep-alives are then sent.
    pub fn is_settled(&self) -> bool {
        let connections_settled = self.connections.iter().all(|connection| connection.is_settled());
        let has_work =
            self.world.has_work() || self.relevancy.has_work() || self.fan_out.has_work();
        let has_work = has_work || self.authority.has_work();
        connections_settled && !has_work && !self.exchange.has_work() && self.farewells.is_empty()
    }

    /// Takes the oldest event. A game need not take any: the queue is bounded, and drops its
    /// oldest with a [`Warning`](crate::Warning). Only reliable calls are never dropped: too many of
    /// those hold their sender back.
    pub fn poll_event(&mut self) -> Option<ServerEvent> {
        self.take_event()
    }

    /// Takes events, oldest first, as the iterator is advanced.
    pub fn drain_events(&mut self) -> impl Iterator<Item = ServerEvent> {
        std::iter::from_fn(|| self.poll_event())
    }

    /// Stores the game's own value of type `C`, for the handlers of types declared with
    /// `#[rep(context = C)]`. It replaces any earlier one.
    pub fn set_context<C: Any + Send + Sync>(&mut self, value: C) {
        self.world.set_context(value);
    }

    /// The value that [`set_context`](Self::set_context) stored.
    pub fn context<C: Any>(&self) -> Option<&C> {
        self.world.context()
    }

    /// The same, mutably.
    pub fn context_mut<C: Any>(&mut self) -> Option<&mut C> {
        self.world.context_mut()
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Server");
        fields
            .field("tick", &self.world.tick())
            .field("connections", &self.connections.iter().count());
        fields.finish_non_exhaustive()
    }
}
