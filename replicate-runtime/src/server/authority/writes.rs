//! Clients' writes: checked, and made to the server's live values.

use std::time::Duration;

use super::check::{RefusedWrites, Verdict};
use crate::base::condition::Condition;
use crate::base::error::PacketError;
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::mask::PropertySet;
use crate::protocol::authority::{Unreadable, check_client_changes, check_item_ids, read_values};
use crate::protocol::wire::{Entry, Motion};
use crate::server::Server;
use crate::server::world::TimedWrite;
use crate::store::{Changes, Image, Live, Store, Value};

/// The game's check. It takes the time since the last write and whether this is a teleport, the
/// current value's store and place, and a store that has the proposed value at its first.
pub(super) type Check = Box<
    dyn FnMut(
            ConnectionId,
            ObjectId,
            (Duration, bool),
            Option<(&dyn Store, usize)>,
            &mut dyn Store,
        ) -> Verdict
        + Send
        + Sync,
>;

pub(super) enum Fault {
    NotWriter,
    Unreadable(Unreadable),
    Rejected,
}

impl Fault {
    /// Counts it. The error is for one that every resend would repeat, which ends the connection.
    pub fn count(&self, refused: &mut RefusedWrites) -> Result<(), PacketError> {
        *match self {
            Self::NotWriter => &mut refused.not_writer,
            Self::Unreadable(Unreadable::ServerProperty) => &mut refused.server_property,
            Self::Unreadable(Unreadable::Malformed) => &mut refused.malformed,
            Self::Rejected => &mut refused.rejected,
            &Self::Unreadable(Unreadable::Opaque(field)) => {
                return Err(PacketError::OpaqueMismatch(field));
            }
        } += 1;
        Ok(())
    }
}

pub(super) fn values(changes: &Changes) -> impl Iterator<Item = (usize, &Value)> {
    changes.iter().map(|(property, value)| (*property, value))
}

impl Server {
    pub(super) fn take_write(
        &mut self,
        from: ConnectionId,
        turn: u64,
        entry: &Entry,
    ) -> Result<(), PacketError> {
        let outcome = self.try_write(from, turn, entry);
        outcome.or_else(|fault| fault.count(&mut self.authority.account(from).refused))
    }

    fn try_write(&mut self, from: ConnectionId, turn: u64, entry: &Entry) -> Result<(), Fault> {
        let (id, stamp) = (entry.object, entry.stamp);
        let root = self.root(id).or(Err(Fault::NotWriter))?;
        let (authority, world) = (&mut self.authority, &mut self.world);
        let tenure = authority.tenures.get_mut(&root).filter(|tenure| tenure.writer == from);
        let grant = tenure.and_then(|tenure| tenure.grants.get_mut(&id));
        let grant = grant.filter(|grant| (grant.first_stamp..=grant.last_stamp).contains(&stamp));
        let grant = grant.ok_or(Fault::NotWriter)?;
        if turn <= grant.last_turn {
            // A later write has come, and has all that this one does.
            return Ok(());
        }
        grant.notice_edits(world, id);
        let object_type = world.type_of(id);
        let layout = world.table(object_type).layout.clone();
        let counts = |property: usize| stamp >= grant.needs[property];
        let mut changes =
            read_values(&layout, &grant.image, &entry.values, counts).map_err(Fault::Unreadable)?;
        check_item_ids(&changes, world.tick()).map_err(Fault::Unreadable)?;
        check_client_changes(&layout, &grant.image, &changes, world.schema().client_value_limit())
            .map_err(Fault::Unreadable)?;
        let motion = entry.motion.filter(|_| layout.is_smoothed);
        let teleport = motion.is_some_and(|motion| motion.teleported > grant.last_turn);
        grant.last_turn = turn;
        changes.retain(|(property, value)| grant.image.get(*property) != value);
        if changes.is_empty() {
            return Ok(());
        }
        let (written, mut edits): (PropertySet, _) =
            (changes.iter().map(|change| change.0).collect(), Changes::new());
        if let Some(check) = authority.checks.get_mut(&object_type) {
            let elapsed = authority.now.saturating_sub(grant.last_accepted);
            let proposed = (world.schema().types()[object_type].factory.new_store)();
            let image = world.shadow_image(id);
            let judge = |current: (&dyn Store, usize), proposed: &mut dyn Store| {
                check(from, id, (elapsed, teleport), Some(current), proposed)
            };
            let Some(corrections) = try_out(world.live(id), image, proposed, &changes, judge)
            else {
                written.iter().for_each(|property| grant.overrule(property));
                return Err(Fault::Rejected);
            };
            edits = corrections;
        }
        grant.last_accepted = authority.now;
        let mut live = world.live(id);
        live.write(values(&changes));
        // A value need not have the same words once it has been live, and that is no edit.
        grant.image.set(changes);
        grant.image.set(live.changes(&grant.image, &written));
        if !edits.is_empty() {
            live.write(values(&edits));
        }
        world.mark_touched(id);
        // The client has chosen its moment, if the mode is manual.
        world.request_copy(id);
        if teleport {
            world.note_jump(id);
        }
        // The time of a write that others may not see is withheld like its values.
        let is_public = |property: usize| layout.properties[property].condition == Condition::None;
        if let Some(Motion { time, moving_for, .. }) =
            motion.filter(|_| written.iter().any(is_public))
        {
            let (is_first, now) = (!std::mem::replace(&mut grant.is_timed, true), authority.now);
            let time = now.saturating_sub(authority.account(from).clock.lag(time, now));
            let flight = self.connections[from.index()].established.as_ref().map(|each| &each.1);
            let round_trip = flight.and_then(|flight| flight.round_trip()).unwrap_or_default();
            world.note_write(id, TimedWrite { time, moving_for, round_trip, is_first });
        }
        Ok(())
    }
}

/// Makes the changes to a stand-in for a live value, and has them judged. Unless they are
/// rejected, it returns what the judge has edited.
fn try_out(
    mut live: Live<'_>,
    mut image: Image,
    mut proposed: Box<dyn Store>,
    changes: &Changes,
    judge: impl FnOnce((&dyn Store, usize), &mut dyn Store) -> Verdict,
) -> Option<Changes> {
    let all: PropertySet = (0..live.layout.properties.len()).collect();
    image.set(live.changes(&image, &all));
    image.set(changes.clone());
    proposed.insert_default(0, ObjectId::default());
    let mut stand_in = live.with_store(&mut *proposed);
    stand_in.write(image.select(&all));
    image.set(stand_in.changes(&image, &all));
    let verdict = judge((&*live.store, live.place), &mut *proposed);
    (verdict == Verdict::Accept).then(|| live.with_store(&mut *proposed).changes(&image, &all))
}
