//! The server: [`Server`] is a front over parts that each own their state.
//!
//! | Module | Owns |
//! |---|---|
//! | `world` | The objects: live values, shadows and history, owners and families, and the event queue |
//! | `interest` | Which connections should have which objects |
//! | `tracking` | What one connection has of each object, and what is in flight |
//! | `send` | How one connection's updates are chosen and encoded |
//! | `connection` | All that is kept for one client, from its handshake to its close |
//! | `fan_out` | Carrying each tick's changes and decisions to the connections that they concern |
//! | `packing` | The buffers and threads that build every connection's packets |
//! | `rpc` | Calls and messages, to and from all connections |
//! | `authority` | Objects that clients write |
//! | `pools` | Pooled objects |
//! | `levels` | The open levels, and which clients have loaded them |
//! | `stepping` | Clients' inputs, reports to the clients that predict, and rewinding |
//! | `ended` | What has ended before the game could know |
//! | `explain`, `profile` | Why a connection has an object, and where time and bytes go |
//!
//! No part knows of `Server`: each takes the others that it needs as arguments, and a test fixes
//! the order in which they may import each other. Four places put the parts to work:
//! [`Server::tick`] here, `receive` for a client's packet, `teardown` for the end of a connection or
//! an object, and `api` for the game's other calls.

mod api;
mod authority;
mod config;
mod connection;
mod ended;
mod explain;
mod fan_out;
mod interest;
mod levels;
mod packing;
mod pools;
pub mod profile;
mod receive;
mod rpc;
mod send;
mod stepping;
mod teardown;
mod tracking;
mod world;

use std::any::Any;
use std::fmt;
use std::time::Duration;

pub use api::TeamMember;
pub use authority::{ClientWrite, RefusedWrites, Verdict};
pub use config::ServerConfig;
pub use explain::{Delivery, Explanation, PropertyExplanation};
pub use interest::{
    Axes, FrequencyBuckets, KeyedLists, Node, RelevancyReason, Route, Router, Scene, SpatialHash,
    Strategy, Viewer, Viewpoint,
};
pub use pools::{PoolLimit, PoolStats};
pub use rpc::Recipients;
pub use stepping::InputStats;

use self::authority::Authority;
use self::connection::{ClosingConnections, ConnectionTable, ReceiveBuffers};
use self::ended::{RecentlyEnded, is_ownerless};
use self::fan_out::FanOut;
use self::interest::Relevancy;
use self::levels::Levels;
use self::packing::{Packing, Sources};
use self::pools::{Pools, announce_missed_lives, announce_retired_slots};
use self::profile::{Profiler, phase};
use self::rpc::{Calls, Inbound, KeyRequests};
use self::stepping::Stepping;
use self::world::World;
use crate::base::error::{DisconnectReason, Error};
use crate::base::id::ConnectionId;
use crate::base::time::{PauseDetector, TickSchedule};
use crate::event::ServerEvent;
use crate::schema::Schema;

/// How many time-outs a client may take to acknowledge a despawn.
const STALL_TIMEOUTS: u32 = 3;

/// Owns the replicated objects, and turns their changes into packets for each connection.
///
/// It does no I/O, and takes the time from its caller. Give it each packet that arrives with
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
    fan_out: FanOut,
    connections: ConnectionTable,
    closing: ClosingConnections,
    packing: Packing,
    receive_buffers: ReceiveBuffers,
    calls: Calls,
    inbound: Inbound,
    key_requests: KeyRequests,
    authority: Authority,
    pools: Pools,
    levels: Levels,
    stepping: Stepping,
    schedule: TickSchedule,
    ended: RecentlyEnded,
    pauses: PauseDetector,
    profiler: Profiler,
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
            packing: Packing::with_workers(&schema, config)?,
            ..Self::configured(schema, config)
        })
    }

    fn configured(schema: Schema, config: ServerConfig) -> Self {
        Self {
            relevancy: Relevancy::new(config.relevancy),
            fan_out: FanOut::new(&schema, config.hold_dormant_writes),
            connections: ConnectionTable::default(),
            closing: ClosingConnections::default(),
            packing: Packing::default(),
            receive_buffers: ReceiveBuffers::default(),
            calls: Calls::new(&schema, config.call_queue_bytes),
            inbound: Inbound::new(config.client_call_rate),
            key_requests: KeyRequests::new(config.keys_per_client),
            authority: Authority::new(&schema),
            pools: Pools::new(&schema),
            levels: Levels::default(),
            stepping: Stepping::new(&schema, config.max_rewind),
            schedule: TickSchedule::new(schema.tick_length()),
            ended: RecentlyEnded::default(),
            pauses: PauseDetector::default(),
            profiler: Profiler::default(),
            world: World::new(schema),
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

    /// The number of the last tick. The first is 1.
    pub fn current_tick(&self) -> u64 {
        self.world.tick()
    }

    /// Whether every handshake is done, and every admitted client has acknowledged all that it
    /// may see. Only keep-alives are then sent.
    pub fn is_settled(&self) -> bool {
        let has_work = self.world.has_work()
            || self.relevancy.has_work()
            || self.fan_out.has_work()
            || self.calls.has_work()
            || self.levels.has_work(&self.connections)
            || self.authority.writers.has_work();
        !has_work && self.closing.is_empty() && self.connections.iter().all(|it| it.is_settled())
    }

    /// Takes the oldest event. A game need not take any: the queue is bounded, and drops its
    /// oldest with a [`Warning`](crate::Warning). Only reliable calls are never dropped: too many of
    /// those hold their sender back.
    pub fn poll_event(&mut self) -> Option<ServerEvent> {
        self.ended.take_event(&mut self.world)
    }

    /// Takes events, oldest first, as the iterator is advanced.
    pub fn drain_events(&mut self) -> impl Iterator<Item = ServerEvent> {
        std::iter::from_fn(|| self.poll_event())
    }

    /// Stores the game's own value of type `C`, for the handlers of types declared with
    /// `#[rep(context = C)]`. It replaces any earlier one.
    pub fn set_context<C: Any + Send + Sync>(&mut self, value: C) {
        self.world.game.set(value);
    }

    /// The value that [`set_context`](Self::set_context) stored.
    pub fn context<C: Any>(&self) -> Option<&C> {
        self.world.game.get()
    }

    /// The same, mutably.
    pub fn context_mut<C: Any>(&mut self) -> Option<&mut C> {
        self.world.game.get_mut()
    }
}

/// The phases of a tick.
impl Server {
    fn run_tick(&mut self, now: Duration, send: &mut dyn FnMut(ConnectionId, &[u8])) {
        let _span = tracing::trace_span!("tick", tick = self.world.tick() + 1).entered();
        phase!(self.profiler, Upkeep, "upkeep", self.upkeep(now));
        let kept = self.config.ticks_to_keep(self.world.history_ticks(), self.world.tick_seconds());
        let kept = kept.max(self.stepping.history_ticks(self.world.schema()));
        phase!(self.profiler, Diff, "diff", self.world.advance(now, kept));
        phase!(self.profiler, Relevancy, "relevancy", self.update_views(now));
        phase!(self.profiler, Calls, "calls", {
            self.calls.deliver_multicasts(
                &self.world,
                &self.fan_out.subscriptions,
                &mut self.connections,
            );
            if self.world.schema().is_stepped() {
                let subscriptions = &self.fan_out.subscriptions;
                self.stepping.report(&mut self.world, subscriptions, &mut self.connections);
            }
        });
        phase!(self.profiler, Pack, "pack", self.pack(now, send));
        self.profiler.end_tick(|types| self.packing.charge(&self.world, types));
    }

    fn upkeep(&mut self, now: Duration) {
        self.ended.start_tick();
        self.schedule.tick(now);
        // A tick uses up its inputs, whether or not the game has stepped.
        self.stepping.begin(&self.world, &self.connections);
        for id in self.authority.writers.take_doomed() {
            if is_ownerless(&self.world, id) {
                self.despawn_or_release(id);
            }
        }
        // A client is not to blame for the time in which the server stood still.
        if let Some(pause) = self.pauses.frame(now) {
            self.connections.iter_mut().for_each(|connection| connection.exclude_pause(pause));
            self.closing.exclude_pause(pause);
            self.fan_out.exclude_pause(pause);
            self.authority.writers.exclude_pause(pause);
        }
        self.close_unresponsive(now);
        self.read_throttled(now);
        self.calls.requests.expire(now, |connection, response| {
            self.world.events.push(ServerEvent::Response { connection, response });
        });
        let copies = &mut self.fan_out.parked_copies;
        announce_retired_slots(copies, &self.world, &mut self.calls, &mut self.connections);
        // The sweep comes before the review, so that the edits it finds can correct a writer.
        self.world.sweep();
        let (authority, cx) = &mut self.authority();
        authority.writers.review(cx, now);
    }

    /// Closes the connections that have timed out. Then it frees the slots of despawned objects,
    /// and closes any connection that has held one up for too long.
    fn close_unresponsive(&mut self, now: Duration) {
        let (timeout, tick) = (self.config.timeout, self.world.tick());
        let silent = self
            .connections
            .iter_mut()
            .filter_map(|connection| Some((connection.id, connection.expiry(now, tick, timeout)?)));
        for (id, reason) in silent.collect::<Vec<_>>() {
            self.close(id, reason);
        }
        self.close_overstayed(now);
        let (history_ticks, patience) = (self.world.history_ticks(), timeout * STALL_TIMEOUTS);
        while let Some(id) = self.fan_out.free_slots(
            now,
            history_ticks,
            patience,
            &mut self.world,
            &self.connections,
        ) {
            self.close(id, DisconnectReason::Stalled);
        }
    }

    /// Closes the connections whose grace period is over. A handshake that began in time goes on.
    fn close_overstayed(&mut self, now: Duration) {
        let grace = self.config.grace_period;
        if grace.is_zero() {
            return;
        }
        let absent = self.connections.iter_mut().filter_map(|connection| {
            let reason = connection.overstay(now, grace).filter(|_| !connection.has_client())?;
            Some((connection.id, reason))
        });
        for (id, reason) in absent.collect::<Vec<_>>() {
            self.close_for_good(id, reason);
        }
    }

    /// Decides which connections have which objects, and tells their views of this tick's changes.
    fn update_views(&mut self, now: Duration) {
        self.world.publish_motion();
        self.pools.check_owners(&mut self.world, &self.relevancy);
        self.world.withhold_initial_only_changes();
        self.calls.renew_announcements(self.world.tick(), &self.fan_out, &mut self.connections);
        self.fan_out.update_views(now, &mut self.world, &mut self.relevancy, &mut self.connections);
        let (authority, cx) = &mut self.authority();
        authority.writers.send_orders(cx);
        let (levels, connections, cx) = &mut self.levels();
        levels.update(connections, cx);
    }

    fn pack(&mut self, now: Duration, send: &mut dyn FnMut(ConnectionId, &[u8])) {
        let Self { world, relevancy, fan_out, config, connections, .. } = self;
        let sources =
            Sources { world, relevancy, subscriptions: &mut fan_out.subscriptions, config };
        self.packing.pack(now, sources, connections, send);
        for connection in connections.iter_mut() {
            fan_out.refresh_subscriptions(connection);
            announce_missed_lives(connection, &mut self.calls);
        }

        self.closing.send(.., now, (world.tick(), config), send);
    }

    /// The levels, with the other parts that they work with.
    fn levels(&mut self) -> (&mut Levels, &mut ConnectionTable, levels::Context<'_>) {
        let Self { levels, world, relevancy, fan_out, connections, calls, .. } = self;
        (levels, connections, levels::Context { world, relevancy, fan_out, calls })
    }

    /// The authority part, with the other parts that it works with.
    #[inline]
    fn authority(&mut self) -> (&mut Authority, authority::Context<'_>) {
        let Self { authority, world, relevancy, fan_out, connections, calls, ended, .. } = self;
        let (subscriptions, decisions) = (&fan_out.subscriptions, &fan_out.decisions[..]);
        (
            authority,
            authority::Context {
                world,
                relevancy,
                subscriptions,
                decisions,
                connections,
                calls,
                ended,
            },
        )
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
