//! The server's side of inputs, prediction and lag compensation.
//!
//! | File | Job |
//! |---|---|
//! | `inputs` | Holds one client's inputs until their ticks, and delivers each press once |
//! | `reports` | Tells one client the exact state of what it predicts, and what it has spawned and emitted |
//! | `rewind` | Reads an object from its history, as a client drew it |
//!
//! A connection becomes a [`Player`] with its first message, which its client sends once the game
//! calls `Client::predict`. Reports travel beside the ordinary updates and change nothing about
//! them, so a predicted object waits for no update rate, and other clients notice nothing.

mod inputs;
mod reports;
mod rewind;

use std::collections::BTreeMap;
use std::time::Duration;

pub use inputs::InputStats;
pub(crate) use rewind::rewound;

use self::inputs::Inputs;
use self::reports::{Reporter, Reports};
use super::connection::ConnectionTable;
use super::tracking::Subscriptions;
use super::world::World;
use crate::base::error::PacketError;
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::time::MAX_LEAD;
use crate::event::Warning;
use crate::protocol::wire::{Deed, DeedKind, Misprediction};
use crate::schema::Schema;
use crate::store::Words;

/// A client that has been silent for this long has stopped predicting, and is sent no reports.
const PATIENCE: Duration = MAX_LEAD;
/// How far the measured tick rate may be from the schema's.
const RATE_TOLERANCE: f64 = 0.1;

/// A connection whose client makes inputs and predicts.
#[derive(Default)]
struct Player {
    /// The tick after which its last message came.
    heard_at: u64,
    inputs: Inputs,
    reports: Reports,
    /// By object and property, while the client predicts the object.
    mispredictions: BTreeMap<(ObjectId, usize), u64>,
}

impl Player {
    fn is_active(&self, world: &World) -> bool {
        world.tick() <= self.heard_at + world.schema().ticks(PATIENCE)
    }
}

pub(super) struct Stepping {
    players: BTreeMap<ConnectionId, Player>,
    reporter: Reporter,
    /// The last tick whose inputs have been taken.
    begun: u64,
    max_rewind: Duration,
    has_warned_of_rate: bool,
}

impl Stepping {
    pub fn new(schema: &Schema, max_rewind: Duration) -> Self {
        let (players, begun, has_warned_of_rate) = Default::default();
        Self { players, reporter: Reporter::new(schema), begun, max_rewind, has_warned_of_rate }
    }

    /// The ticks of history that rewinding needs.
    pub fn history_ticks(&self, schema: &Schema) -> u64 {
        if schema.rewinds() { schema.ticks(self.max_rewind) + 1 } else { 0 }
    }

    pub fn remove_connection(&mut self, id: ConnectionId) {
        self.players.remove(&id);
    }

    /// Takes a message of inputs. An empty one only asks for reports.
    pub fn receive(
        &mut self,
        from: ConnectionId,
        bytes: &[u8],
        world: &World,
    ) -> Result<(), PacketError> {
        world.schema().is_stepped().then_some(()).ok_or(PacketError::UnexpectedKind)?;
        let player = self.players.entry(from).or_default();
        if !bytes.is_empty() {
            let next = self.begun.max(world.tick()) + 1;
            match player.inputs.receive(bytes, from, next, world) {
                Ok(acked) => player.reports.acknowledge(acked),
                Err(PacketError::Stale) => {}
                Err(error) => return Err(error),
            }
        }
        player.heard_at = world.tick();
        Ok(())
    }

    pub fn note_mispredictions(&mut self, from: ConnectionId, all: &[Misprediction]) {
        let Some(Player { reports, mispredictions, .. }) = self.players.get_mut(&from) else {
            return;
        };
        for each in all {
            *mispredictions.entry((each.object, each.property)).or_default() +=
                u64::from(each.count);
        }
        mispredictions.retain(|&(object, property), _| reports.has_property(object, property));
    }

    /// Takes each client's inputs for the coming tick, unless that has been done.
    #[inline]
    pub fn begin(&mut self, world: &World, connections: &ConnectionTable) {
        let tick = world.tick() + 1;
        if std::mem::replace(&mut self.begun, tick) != tick {
            for (&id, player) in &mut self.players {
                let limits =
                    rewind::Limits::of(&connections[id.index()], world.schema(), self.max_rewind);
                player.inputs.take(tick, id, limits, world);
            }
        }
    }

    /// Queues each client's report, once the tick has decided which objects it has.
    pub fn report(
        &mut self,
        world: &mut World,
        subscriptions: &Subscriptions,
        connections: &mut ConnectionTable,
    ) {
        self.check_tick_rate(world);
        self.reporter.forget_ended(world, connections);
        for (&id, player) in &mut self.players {
            let connection = &mut connections[id.index()];
            if !player.is_active(world) {
                player.reports.stop(connection);
            } else if connection.joined {
                let heard = player.inputs.report();
                self.reporter.send(&mut player.reports, heard, connection, world, subscriptions);
            }
        }
    }

    fn check_tick_rate(&mut self, world: &mut World) {
        if !self.has_warned_of_rate
            && let Some(length) = world.tick_length()
            && (length.div_duration_f64(world.schema().tick_length()) - 1.0).abs() > RATE_TOLERANCE
        {
            self.has_warned_of_rate = true;
            world.events.warn(Warning::WrongTickRate { measured: length.as_secs_f64().recip() });
        }
    }

    fn owner(&self, id: ObjectId, world: &World) -> Option<&Player> {
        self.players.get(&world.details(id).ok()?.access.owner?)
    }

    /// An object's input for the tick that has begun, and whether its owner made it.
    pub fn input(&self, id: ObjectId, world: &World) -> Option<(Words, bool)> {
        self.owner(id, world)?.inputs.get(id, self.begun, world.schema())
    }

    /// The tick at which the owner of `viewer` drew the other objects, and that owner.
    pub fn view(&self, viewer: ObjectId, world: &World) -> Option<(f64, ConnectionId)> {
        Some((self.owner(viewer, world)?.inputs.view(self.begun)?, world.access(viewer).owner?))
    }

    pub fn input_stats(&self, id: ConnectionId) -> InputStats {
        self.players.get(&id).map(|player| player.inputs.stats).unwrap_or_default()
    }

    pub fn choose(&mut self, connection: ConnectionId, root: ObjectId, is_predicted: bool) {
        self.reporter.choices.insert((connection, root), is_predicted);
    }

    /// Whether a client's last report had an object.
    pub fn predicts(&self, connection: ConnectionId, id: ObjectId, world: &World) -> bool {
        self.players.get(&connection).is_some_and(|it| it.is_active(world) && it.reports.has(id))
    }

    /// How often a client has mispredicted each property of an object.
    pub fn mispredictions(
        &self,
        connection: ConnectionId,
        id: ObjectId,
    ) -> impl Iterator<Item = (usize, u64)> {
        let counts = self.players.get(&connection).map(|player| &player.mispredictions);
        let counts =
            counts.into_iter().flat_map(move |counts| counts.range((id, 0)..=(id, usize::MAX)));
        counts.map(|(&(_, property), &count)| (property, count))
    }

    /// The clients that step a live object too, and so have its spawns and effects before the server.
    pub fn predictors(
        &self,
        id: ObjectId,
        world: &World,
        subscriptions: &Subscriptions,
        connections: &ConnectionTable,
    ) -> Vec<ConnectionId> {
        let holders =
            subscriptions.of(id.block(), id.bit()).map(|(index, _)| connections[index].id);
        // An object that was spawned in this step is in no report yet.
        let is_own_spawn = |owner: &ConnectionId| {
            self.players.get(owner).is_some_and(|it| it.reports.has_spawned(id))
        };
        let spawner = world.access(id).owner.filter(is_own_spawn);
        holders.filter(|&holder| self.predicts(holder, id, world)).chain(spawner).collect()
    }

    /// Has a predictor's reports tell it of a deed in the coming tick, if that tick lets it see the
    /// object which the deed is `about`. Returns false if there is no room.
    pub fn note_deed(&mut self, to: ConnectionId, kind: DeedKind, about: Option<ObjectId>) -> bool {
        let player = self.players.get_mut(&to).expect("a predictor is a player");
        player.reports.add(Deed { tick: self.begun, kind }, about)
    }
}
