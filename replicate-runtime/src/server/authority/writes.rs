//! Clients' writes: checked, and made to the server's live values.
//!
//! A write must have a [`Grant`], decode, keep to the schema's bounds and pass the game's check.
//! One that fails changes nothing, and is counted in [`RefusedWrites`].

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::time::Duration;

use super::grants::Delegation;
use super::writer_clock::WriterClock;
use crate::base::condition::Condition;
use crate::base::error::PacketError;
use crate::base::id::{ConnectionId, Handle, ObjectId};
use crate::base::mask::PropertySet;
use crate::model::declare::Replicated;
use crate::model::row::RowId;
use crate::protocol::authority::{Unreadable, ValueBuffers, read_values, write_values};
use crate::protocol::wire::{Entry, Motion, Order};
use crate::server::connection::Connection;
use crate::server::world::{TimedWrite, World};
use crate::store::{Changes, Delta, Image, Store, Values, changed};

/// A client's write or spawn, for the game to [check](crate::Server::set_write_check).
#[derive(Debug)]
#[non_exhaustive]
pub struct ClientWrite<'a, T> {
    /// The client.
    pub writer: ConnectionId,
    /// The object. It names none in a spawn.
    pub object: Handle<T>,
    /// The server's value, unless this is a spawn.
    pub current: Option<&'a T>,
    /// That value with the client's changes. Edit it to correct them. Its `skip` fields have
    /// their defaults, and are kept only in a spawn.
    pub proposed: &'a mut T,
    /// The time since this client's last accepted write to the object, or since it became the
    /// writer. It is zero in a spawn.
    pub elapsed: Duration,
    /// Whether the client calls it a [teleport](crate::Client::teleport), which others draw as a
    /// jump. Any client can, so it is no reason to allow a longer move.
    pub teleport: bool,
}

/// What a [check](crate::Server::set_write_check) says of a client's write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The object takes the proposed value, with any edits that the check has made.
    Accept,
    /// The object stays as it is, and the writer's copy goes back to that.
    Reject,
}

/// How many writes the server has refused, by cause. None of them changed anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RefusedWrites {
    /// The client was not the writer, or the object was gone. An honest client causes a few,
    /// with the packets that a handover or a despawn overtakes.
    pub not_writer: u64,
    /// The write named a property of the server's.
    pub server_property: u64,
    /// Its values did not decode, were past their bounds, or had a NaN or an infinity.
    pub malformed: u64,
    /// The game's check rejected it.
    pub rejected: u64,
}

impl RefusedWrites {
    /// The sum over all causes.
    pub fn total(&self) -> u64 {
        self.not_writer + self.server_property + self.malformed + self.rejected
    }
}

impl AddAssign for RefusedWrites {
    fn add_assign(&mut self, other: Self) {
        self.not_writer += other.not_writer;
        self.server_property += other.server_property;
        self.malformed += other.malformed;
        self.rejected += other.rejected;
    }
}

/// One object that a client has been told to write.
///
/// An object gets at most one grant or correction in a tick, so the tick serves as that order's
/// *stamp*. Each write carries the stamp of the last order that the client had. That shows which
/// writes were made before a correction arrived, and would undo it.
pub(super) struct Grant {
    pub writer: ConnectionId,
    pub root: ObjectId,
    /// The values that the client is known to have written, or is being told.
    pub image: Image,
    first_stamp: u64,
    last_stamp: u64,
    /// By property, the stamp below which a write is ignored. It is empty until a correction.
    min_stamps: Vec<u64>,
    /// The properties whose correction has not been sent.
    overruled: PropertySet,
    /// The client's count of the newest write that has been read.
    last_turn: u64,
    last_accepted: Duration,
    /// Whether any write under this grant has been given a time.
    is_timed: bool,
}

impl Grant {
    /// A grant of an object's present values, and the order that tells the client.
    pub fn new(
        world: &mut World,
        object: ObjectId,
        to: &Delegation,
        now: Duration,
    ) -> (Self, Order) {
        let Delegation { writer, root, first_tick, .. } = *to;
        let (mut image, stamp) = (world.shadow_image(object), world.tick());
        let object_type = world.type_of(object);
        let layout = &*world.table(object_type).layout.clone();
        let mut changes = world.live(object).changes(&image, &layout.client_written);
        image.apply(layout, &mut changes);
        let values = write_values(layout, &image, &layout.client_written, None);
        let grant = Self {
            writer,
            root,
            image,
            first_stamp: stamp,
            last_stamp: stamp,
            min_stamps: Vec::new(),
            overruled: PropertySet::default(),
            last_turn: 0,
            last_accepted: now,
            is_timed: false,
        };
        let timing = world.timing(object.block(), object.slot());
        let age = (timing.map_or(0.0, |it| it.lag() + it.latency()) * Order::AGE_PER_TICK) as u64;
        let object_type = object_type as u64;
        (grant, Order::Grant { object, root, object_type, first_tick, stamp, age, values })
    }

    /// Ignores the client's writes to a property until it has had a correction.
    fn overrule(&mut self, property: usize) {
        self.overruled.insert(property);
        self.min_stamps.resize(self.min_stamps.len().max(property + 1), 0);
        self.min_stamps[property] = u64::MAX;
    }

    /// Brings the image up to date with some properties of the live value, and returns those that
    /// differed.
    fn catch_up(&mut self, world: &mut World, id: ObjectId, only: &PropertySet) -> PropertySet {
        let mut live = world.live(id);
        let mut changes = live.edits(&self.image, only);
        self.image.apply(&live.table.layout, &mut changes);
        changed(&changes)
    }

    /// Overrules the client in whatever the server's game has written. This must run between any
    /// such write and the next diff, which clears the arrays' records of their edits.
    pub fn notice_edits(&mut self, world: &mut World, id: ObjectId) {
        if world.is_touched(id) {
            let written = world.table(world.type_of(id)).layout.client_written.clone();
            self.catch_up(world, id, &written).iter().for_each(|property| self.overrule(property));
        }
    }

    pub fn needs_correction(&self) -> bool {
        !self.overruled.is_empty()
    }

    /// The order that gives the client the server's values of the overruled properties.
    pub fn correct(&mut self, world: &World, object: ObjectId) -> Order {
        let (overruled, stamp) = (std::mem::take(&mut self.overruled), world.tick());
        debug_assert!(stamp > self.last_stamp, "an object gets one order in a tick");
        overruled.iter().for_each(|property| self.min_stamps[property] = stamp);
        self.last_stamp = stamp;
        let layout = &world.table(world.type_of(object)).layout;
        let values = write_values(layout, &self.image, &overruled, None);
        Order::Correct { object, root: self.root, stamp, values }
    }
}

/// A [`ClientWrite`] without its type.
struct Proposal<'a> {
    writer: ConnectionId,
    object: ObjectId,
    /// The store and place of the server's value.
    current: Option<(&'a dyn Store, usize)>,
    /// A store that has the proposed value at place 0.
    proposed: &'a mut dyn Store,
    elapsed: Duration,
    teleport: bool,
}

type Check = Box<dyn FnMut(Proposal<'_>) -> Verdict + Send + Sync>;

pub(super) enum Fault {
    NotWriter,
    Unreadable(Unreadable),
    Rejected,
}

#[derive(Default)]
struct Writer {
    refused: RefusedWrites,
    clock: WriterClock,
}

#[derive(Default)]
pub(crate) struct WriteChecker {
    /// The game's checks, by type.
    checks: BTreeMap<usize, Check>,
    writers: BTreeMap<ConnectionId, Writer>,
    refused_of_closed: RefusedWrites,
    buffers: ValueBuffers,
}

impl WriteChecker {
    pub fn set_check<T: Replicated>(
        &mut self,
        object_type: usize,
        mut check: impl FnMut(ClientWrite<'_, T>) -> Verdict + Send + Sync + 'static,
    ) {
        let erased: Check = Box::new(move |proposal| {
            let Proposal { writer, object, current, proposed, elapsed, teleport } = proposal;
            let current = current.and_then(|(store, place)| {
                (store as &dyn Any).downcast_ref::<Values<T>>()?.get(place)
            });
            let proposed = (proposed as &mut dyn Any).downcast_mut::<Values<T>>();
            let proposed = proposed.and_then(|values| values.get_mut(0)).expect("it holds a `T`");
            check(ClientWrite {
                writer,
                object: object.into(),
                current,
                proposed,
                elapsed,
                teleport,
            })
        });
        self.checks.insert(object_type, erased);
    }

    /// The refused writes of all connections, open and closed.
    pub fn refused(&self) -> RefusedWrites {
        let mut refused = self.refused_of_closed;
        self.writers.values().for_each(|writer| refused += writer.refused);
        refused
    }

    pub fn refused_of(&self, connection: ConnectionId) -> RefusedWrites {
        self.writers.get(&connection).map(|writer| writer.refused).unwrap_or_default()
    }

    /// A client that resumes may have another clock.
    pub(super) fn forget_clock(&mut self, connection: ConnectionId) {
        self.writers.entry(connection).and_modify(|writer| writer.clock = WriterClock::default());
    }

    pub(super) fn remove_connection(&mut self, connection: ConnectionId) {
        if let Some(writer) = self.writers.remove(&connection) {
            self.refused_of_closed += writer.refused;
        }
    }

    /// Counts a fault. One that every resend would repeat is an error, which ends the connection.
    pub(super) fn count(&mut self, from: ConnectionId, fault: Fault) -> Result<(), PacketError> {
        let refused = &mut self.writers.entry(from).or_default().refused;
        match fault {
            Fault::NotWriter => refused.not_writer += 1,
            Fault::Rejected => refused.rejected += 1,
            Fault::Unreadable(Unreadable::ServerProperty) => refused.server_property += 1,
            Fault::Unreadable(Unreadable::Malformed) => refused.malformed += 1,
            Fault::Unreadable(Unreadable::Opaque(field)) => {
                return Err(PacketError::OpaqueMismatch(field));
            }
        }
        Ok(())
    }

    /// Makes a client's write to one object. `grant` is that client's.
    pub(super) fn write(
        &mut self,
        world: &mut World,
        now: Duration,
        from: &Connection,
        grant: Option<&mut Grant>,
        turn: u64,
        entry: &Entry,
    ) -> Result<(), Fault> {
        let grant = grant.filter(|it| (it.first_stamp..=it.last_stamp).contains(&entry.stamp));
        let grant = grant.ok_or(Fault::NotWriter)?;
        if turn <= grant.last_turn {
            // A later write has overtaken this one, and includes all its changes.
            return Ok(());
        }
        let (id, object_type) = (entry.object, world.type_of(entry.object));
        grant.notice_edits(world, id);
        let counts =
            |property| grant.min_stamps.get(property).is_none_or(|&min| entry.stamp >= min);
        let changes = self.read_changes(world, object_type, &grant.image, &entry.values, counts);
        let changes = changes.map_err(Fault::Unreadable)?;
        let motion = entry.motion.filter(|_| world.table(object_type).layout.is_smoothed);
        let teleport = motion.is_some_and(|motion| motion.teleported > grant.last_turn);
        grant.last_turn = turn;
        let written = changed(&changes);
        if written.is_empty() {
            return Ok(());
        }

        let mut edits = None;
        if let Some(check) = self.checks.get_mut(&object_type) {
            let (writer, elapsed) = (from.id, now.saturating_sub(grant.last_accepted));
            edits = try_out(world, id, &grant.image, changes.clone(), |current, proposed| {
                let current = Some(current);
                check(Proposal { writer, object: id, current, proposed, elapsed, teleport })
            });
            if edits.is_none() {
                written.iter().for_each(|property| grant.overrule(property));
                return Err(Fault::Rejected);
            }
        }

        grant.last_accepted = now;
        world.live(id).apply(&mut grant.image, changes);
        // Reading a value back can give other words than were written. That must not count as an
        // edit by the game, so the image takes the words as they are now.
        grant.catch_up(world, id, &written);
        if let Some((image, edited)) = edits.filter(|(_, edited)| !edited.is_empty()) {
            world.live(id).write(&image, &edited);
            world.mark_touched(id);
        }
        // This has the diff read the value, even in the manual mode, where the client has already
        // chosen when to send. The object is not touched, since that stands for the game's edits.
        world.request_copy(id);
        if teleport {
            world.note_jump(id);
        }
        // The time of a write that others may not see is withheld like its values.
        let layout = &world.table(object_type).layout;
        let is_public = |property: usize| layout.properties[property].condition == Condition::None;
        if let Some(Motion { time, moving_for, .. }) =
            motion.filter(|_| written.iter().any(is_public))
        {
            let is_first = !std::mem::replace(&mut grant.is_timed, true);
            let lag = self.writers.entry(from.id).or_default().clock.lag(time, now);
            let (time, round_trip) =
                (now.saturating_sub(lag), from.round_trip().unwrap_or_default());
            world.note_write(id, TimedWrite { time, moving_for, round_trip, is_first });
        }
        Ok(())
    }

    /// Builds the value that a client wants to spawn, or counts it as refused.
    pub(super) fn build(
        &mut self,
        world: &mut World,
        from: ConnectionId,
        object_type: usize,
        bytes: &[u8],
    ) -> Result<Option<Box<dyn Any + Send + Sync>>, PacketError> {
        let mut image = Image::new(world.table(object_type), RowId::DEFAULTS);
        let changes = match self.read_changes(world, object_type, &image, bytes, |_| true) {
            Ok(changes) => changes,
            Err(cause) => return self.count(from, Fault::Unreadable(cause)).map(|()| None),
        };
        let mut store = (world.schema().types()[object_type].factory.new_store)();
        store.insert_default(0, ObjectId::default());
        world.live_at(object_type, 0).in_store(&mut *store).apply(&mut image, changes);
        let proposal = Proposal {
            writer: from,
            object: ObjectId::default(),
            current: None,
            proposed: &mut *store,
            elapsed: Duration::ZERO,
            teleport: false,
        };
        match self.checks.get_mut(&object_type).map_or(Verdict::Accept, |check| check(proposal)) {
            Verdict::Accept => Ok(store.take(0)),
            Verdict::Reject => self.count(from, Fault::Rejected).map(|()| None),
        }
    }

    /// Decodes a client's changes to `image`, for the properties that `counts` accepts, and checks
    /// them against the schema's bounds. It leaves out the values that the image already has.
    fn read_changes(
        &mut self,
        world: &World,
        object_type: usize,
        image: &Image,
        bytes: &[u8],
        counts: impl Fn(usize) -> bool,
    ) -> Result<Changes, Unreadable> {
        let (layout, limit) =
            (&world.table(object_type).layout, world.schema().client_value_limit());
        let mut changes =
            read_values(layout, image, bytes, counts, Some(limit), &mut self.buffers)?;
        changes.retain(|(property, delta)| !image.has(*property, delta));
        let is_valid = |change: &(usize, Delta)| {
            has_modest_ids(&change.1, world.tick())
                && image.check_client_change(layout, change, limit).is_ok()
        };
        if changes.iter().all(is_valid) { Ok(changes) } else { Err(Unreadable::Malformed) }
    }
}

/// Whether the ids of a client's new items are under a ceiling, which is far below what the wire can
/// carry. The ceiling rises with the tick, so a writer that takes the highest id still leaves ids
/// for the next writer.
fn has_modest_ids(delta: &Delta, tick: u64) -> bool {
    let Delta::Patch(patch) = delta else { return true };
    patch.added().all(|(id, _)| id.0 <= (1 << 48) + (tick.min(1 << 35) << 16))
}

/// Makes a client's changes to `granted` to a copy of a live value, and shows both values to `judge`.
/// Unless that rejects the changes, it returns the copy's values, and which of them `judge` edited.
fn try_out(
    world: &mut World,
    id: ObjectId,
    granted: &Image,
    mut changes: Changes,
    judge: impl FnOnce((&dyn Store, usize), &mut dyn Store) -> Verdict,
) -> Option<(Image, PropertySet)> {
    let (object_type, shadow) = (world.type_of(id), world.block(id.block()).shadow(id.slot()));
    let table = world.table(object_type);
    let layout = &*table.layout.clone();
    let all: PropertySet = (0..layout.properties.len()).collect();
    let mut image =
        Image::with_arrays(table, shadow, |number| match layout.arrays[number].property {
            property if layout.client_written.contains(property) => granted.items(property).clone(),
            _ => table.mirrors.defaults[number].clone(),
        });
    let written = changed(&changes);
    let others = all.iter().filter(|&property| !written.contains(property)).collect();
    let mut unpublished = world.live(id).changes(&image, &others);
    image.apply(layout, &mut unpublished);
    image.apply(layout, &mut changes);

    let mut proposed = (world.schema().types()[object_type].factory.new_store)();
    proposed.insert_default(0, ObjectId::default());
    let mut copy = world.live(id).in_store(&mut *proposed);
    copy.write(&image, &all);
    let mut read_back = copy.changes(&image, &all);
    image.apply(layout, &mut read_back);
    (judge(world.live(id).location(), &mut *proposed) == Verdict::Accept).then(|| {
        let mut edits = world.live(id).in_store(&mut *proposed).changes(&image, &all);
        image.apply(layout, &mut edits);
        (image, changed(&edits))
    })
}
