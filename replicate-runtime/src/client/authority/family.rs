//! A root and the subobjects that this client writes with it: their shadows, and what is unsent.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::movement::Movement;
use crate::base::id::ObjectId;
use crate::base::mask::PropertySet;
use crate::base::update_rate::UpdateRate;
use crate::client::replica::Copies;
use crate::event::{ClientEvent, EventObject, OverflowWarnings};
use crate::model::array::Patch;
use crate::model::declare::{CopyMode, Transfer, TypeDescriptor};
use crate::protocol::authority::write_values;
use crate::protocol::wire::Entry;
use crate::store::{Changes, Image, Log, Value};

/// So that a game with a high frame rate does not send at that rate.
pub(super) const DEFAULT_HZ: f32 = 60.0;
/// The most reliable writes of one family that calls can put on their way. Further calls wait.
const MAX_IN_FLIGHT: usize = 16;

/// Warns of what did not fit in the last capture, unless it has before.
pub(super) fn warn_of_overflows(
    copies: &mut Copies,
    warned: &mut OverflowWarnings,
    object_type: usize,
    object: ObjectId,
) {
    for overflow in copies.last_capture().overflows().to_vec() {
        if let Some(warning) = warned.once(object_type, object, overflow) {
            copies.events.warn(warning);
        }
    }
}

/// A chance to copy changes.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub number: u64,
    pub time: Duration,
    /// Whether the update rate lets changes go.
    pub is_due: bool,
}

pub(super) struct Member {
    pub object_type: usize,
    pub shadow: Image,
    /// That of the last grant or correction.
    pub stamp: u64,
    /// The server tick at which the object had the values of that.
    pub as_of: f64,
    /// Set once the copy has been given the grant's values, so that the game writes it.
    pub active: Option<EventObject>,
    pub touched: bool,
    /// Whether it can be written through a shared reference, and the next copy is to look for that.
    pub is_swept: bool,
    pub is_sweep_due: bool,
    /// A copy that was asked for while paused or before its turn, as changes to the shadow.
    held: Changes,
    /// By property, the turn of its last change.
    written_at: Vec<u64>,
    logs: Vec<Log>,
    movement: Movement,
}

impl Member {
    pub fn new(copies: &Copies, object_type: usize) -> Option<Self> {
        let layout = &copies.table(object_type)?.layout;
        Some(Self {
            object_type,
            shadow: copies.default_image(object_type)?,
            stamp: 0,
            as_of: 0.0,
            movement: Movement::default(),
            active: None,
            touched: false,
            is_swept: layout.swept.intersects(&layout.client_written),
            is_sweep_due: false,
            held: Changes::new(),
            written_at: vec![0; layout.properties.len()],
            logs: layout.arrays.iter().map(|_| Log::default()).collect(),
        })
    }

    /// Takes the server's values, and gives up its own changes to those properties.
    pub fn take(&mut self, copies: &Copies, changes: Changes, stamp: u64) -> PropertySet {
        let layout = &copies.table(self.object_type).expect("it was checked").layout;
        let properties: PropertySet = changes.iter().map(|change| change.0).collect();
        for property in properties.iter() {
            self.written_at[property] = 0;
            if let Some((number, _)) = layout.array(property) {
                self.logs[number] = Log::default();
            }
        }
        self.held.retain(|change| !properties.contains(change.0));
        self.shadow.set(changes);
        self.stamp = stamp;
        properties
    }

    fn copy(&mut self, copies: &mut Copies, id: ObjectId, warned: &mut OverflowWarnings) {
        let mut live = copies.live(id);
        self.held = live.client_changes(&self.shadow, &live.layout.client_written);
        (self.touched, self.is_sweep_due) = (false, false);
        warn_of_overflows(copies, warned, self.object_type, id);
    }

    /// Makes the held copy the shadow, in `turn`.
    fn publish(&mut self, copies: &mut Copies, id: ObjectId, turn: u64, confirmed: u64) {
        let layout = &copies.table(self.object_type).expect("it was checked").layout;
        let (old, mut patches) = (self.shadow.set(std::mem::take(&mut self.held)), Vec::new());
        for &(property, ref before) in &old {
            self.written_at[property] = turn;
            if let (Some((number, array)), Value::Items(before), Value::Items(now)) =
                (layout.array(property), before, self.shadow.get(property))
            {
                let mut patch = Patch::default();
                patch.between(array, [before, now], false);
                self.logs[number].record(&patch, turn, now.len(), confirmed);
                patches.push(patch);
            }
        }
        copies.announce_own(id, &self.shadow, &old, &patches);
    }

    pub fn lose(&self, copies: &mut Copies) {
        if let Some(object) = self.active {
            copies.give_up(object.id(), &self.shadow);
            copies.events.push(ClientEvent::AuthorityLost { object });
        }
    }
}

pub(super) struct Family {
    pub tenure: u64,
    pub members: BTreeMap<ObjectId, Member>,
    /// What the server has said of it.
    pub transfer: Option<Transfer>,
    pub may_despawn: bool,
    pub is_claim: bool,
    pub mode: CopyMode,
    pub copy_requested: bool,
    pub paused: bool,
    pub forced: bool,
    /// Whether its next changes are a jump.
    pub teleports: bool,
    pub priority: f32,
    pub pace: UpdateRate,
    // Turns: of the last change, of the last write, and of the last that the server has taken.
    changed_at: u64,
    sent_at: u64,
    confirmed: u64,
    /// The turn of the last change that a reliable call has to follow.
    awaited: u64,
    /// The turn of each reliable write, and how many messages the server has taken once it has that.
    in_flight: VecDeque<(u64, u64)>,
}

impl Family {
    pub fn new(descriptor: &TypeDescriptor, tenure: u64, turn: u64) -> Self {
        let mut pace = UpdateRate::default();
        pace.update_hz = descriptor.update_hz().or(Some(DEFAULT_HZ));
        Self {
            tenure,
            members: BTreeMap::new(),
            transfer: None,
            may_despawn: false,
            is_claim: false,
            mode: descriptor.copy_mode(),
            copy_requested: false,
            paused: false,
            forced: false,
            teleports: false,
            priority: descriptor.priority(),
            pace,
            changed_at: turn,
            sent_at: turn,
            confirmed: turn,
            awaited: turn,
            in_flight: VecDeque::new(),
        }
    }

    /// Has the next copy look for writes through shared references.
    pub fn sweep(&mut self) {
        self.members.values_mut().for_each(|member| member.is_sweep_due = member.is_swept);
    }

    /// Copies what is due. `is_final` makes that everything, whatever the settings.
    pub fn copy(
        &mut self,
        copies: &mut Copies,
        warned: &mut OverflowWarnings,
        Turn { number: turn, time, is_due: has_turn }: Turn,
        is_final: bool,
    ) {
        let goes = is_final || (std::mem::take(&mut self.forced) || has_turn) && !self.paused;
        let is_demanded = std::mem::take(&mut self.copy_requested) || is_final;
        let reads = is_demanded || goes && self.mode == CopyMode::Auto;
        for (&id, member) in self.members.iter_mut().filter(|(_, member)| member.active.is_some()) {
            member.touched |= copies.take_edited(id);
            let may_differ =
                member.touched || member.is_sweep_due || member.is_swept && is_demanded;
            if reads && may_differ {
                member.copy(copies, id, warned);
            }
            let timed = &copies.table(member.object_type).expect("it was checked").timed;
            if goes && !member.held.is_empty() {
                let moves = member.held.iter().any(|change| timed.contains(change.0));
                member.movement.change(time, moves, self.teleports.then_some(turn), self.pace);
                member.publish(copies, id, turn, self.confirmed);
                self.changed_at = turn;
            } else if goes && reads || self.paused {
                member.movement.stay(time);
            }
        }
        self.teleports &= !goes;
    }

    /// Notes that the server has taken this many reliable messages.
    pub fn confirm(&mut self, taken: u64) {
        while let Some((turn, _)) = self.in_flight.pop_front_if(|(_, needed)| *needed <= taken) {
            self.confirmed = turn;
        }
    }

    /// The turn up to which the server is known to have its changes.
    pub fn confirmed(&self) -> u64 {
        self.confirmed
    }

    /// The turn up to which its changes have been sent reliably.
    pub fn reliable_turn(&self) -> u64 {
        self.in_flight.back().map_or(self.confirmed, |write| write.0)
    }

    /// Whether a call can put another reliable write on its way.
    pub fn has_room(&self) -> bool {
        self.in_flight.len() < MAX_IN_FLIGHT
    }

    /// Notes that a call has to follow the changes so far, and returns the turn of the last.
    pub fn await_changes(&mut self, reliable: bool) -> u64 {
        if reliable {
            self.awaited = self.changed_at;
        }
        self.changed_at
    }

    /// Whether its next write is reliable, if one is due.
    pub fn due(&self) -> Option<bool> {
        if self.in_flight.is_empty() {
            (self.changed_at > self.confirmed).then_some(true)
        } else if self.awaited > self.reliable_turn() && self.has_room() {
            Some(true)
        } else {
            (self.changed_at > self.sent_at).then_some(false)
        }
    }

    /// Priority times the turns since its last write.
    pub fn urgency(&self, turn: u64) -> f64 {
        f64::from(self.priority) * (turn - self.sent_at) as f64
    }

    /// Every change that the server may lack when it reads a write of this kind. It reads a
    /// reliable one after all the earlier reliable ones.
    pub fn entries(&self, copies: &Copies, reliable: bool) -> Vec<Entry> {
        let since = if reliable { self.reliable_turn() } else { self.confirmed };
        let entries = self.members.iter().filter_map(|(&object, member)| {
            let written = member.written_at.iter().enumerate();
            let unconfirmed: PropertySet =
                written.filter(|(_, turn)| **turn > since).map(|each| each.0).collect();
            let layout =
                &copies.table(member.object_type).filter(|_| !unconfirmed.is_empty())?.layout;
            let logs = Some((&member.logs[..], since));
            let values = write_values(layout, member.shadow.select(&unconfirmed), logs);
            let motion = layout.is_smoothed.then(|| member.movement.report(since));
            Some(Entry { object, stamp: member.stamp, values, motion })
        });
        entries.collect()
    }

    /// `messages` is set for a reliable write: the server has it once it has taken that many.
    pub fn sent(&mut self, turn: u64, messages: Option<u64>) {
        self.sent_at = turn;
        self.in_flight.extend(messages.map(|messages| (turn, messages)));
    }

    pub fn is_settled(&self, copies: &Copies) -> bool {
        let will_go = |(&id, member): (&ObjectId, &Member)| {
            let is_due = self.mode == CopyMode::Auto && (member.touched || copies.is_edited(id));
            member.active.is_some() && !self.paused && (is_due || !member.held.is_empty())
        };
        self.changed_at <= self.confirmed
            && !self.copy_requested
            && !self.members.iter().any(will_go)
    }
}
