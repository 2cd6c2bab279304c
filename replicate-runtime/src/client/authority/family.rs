//! A root and the subobjects that this client writes with it.
//!
//! Each member has a *shadow*: its values as they were last published for sending. To *copy* a
//! member is to compare the game's value with the shadow, and to hold the differences. To *publish*
//! is to move those differences into the shadow, from which every write is encoded.

use std::collections::BTreeMap;
use std::mem::take;
use std::time::Duration;

use super::movement::Movement;
use super::send::Progress;
use crate::base::error::{DisconnectReason, Refusal};
use crate::base::id::ObjectId;
use crate::base::limits::MAX_SUBOBJECTS;
use crate::base::mask::PropertySet;
use crate::base::update_rate::UpdateRate;
use crate::client::replica::Copies;
use crate::event::{ClientEvent, EventObject, Fields, OverflowWarnings};
use crate::model::declare::{CopyMode, Transfer, TypeDescriptor};
use crate::protocol::authority::{Unreadable, ValueBuffers, read_values, write_values};
use crate::protocol::wire::{Entry, Handover, Order};
use crate::store::{Changes, Delta, Image, Log, changed};

/// The update rate of writes, unless one is set. A game with a high frame rate sends no faster.
pub(crate) const DEFAULT_HZ: f32 = 60.0;
/// How many frames back a waking family looks for the last turn that was due.
const FRAMES_BACK: u32 = 64;
const HAS_COPY: &str = "an active member has a copy";

/// Warns of the values that did not fit in the last comparison, once for each field.
pub(super) fn warn_of_overflows(
    copies: &mut Copies,
    warned: &mut OverflowWarnings,
    object_type: usize,
    object: ObjectId,
) {
    for overflow in copies.storage().overflows().to_vec() {
        if let Some(warning) = warned.once(object_type, object, overflow) {
            copies.game.events.warn(warning);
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

/// The game's choices for one family.
pub(crate) struct WriteSettings {
    pub mode: CopyMode,
    pub paused: bool,
    pub priority: f32,
    pub rate: UpdateRate,
    /// Whether the next turn copies the family, whatever its mode.
    pub copy_requested: bool,
    /// Whether the next turn publishes changes, whatever the rate.
    pub forced: bool,
}

struct Member {
    object_type: usize,
    shadow: Image,
    /// The stamp of the last grant or correction. Writes carry it back to the server.
    stamp: u64,
    /// The server tick at which the object had the values of that grant or correction.
    as_of: f64,
    /// Set once the copy has been given the grant's values, so that the game writes it.
    active: Option<EventObject>,
    /// Whether the game may have changed the value since the last copy.
    touched: bool,
    /// Whether the value can be written through a shared reference, and so needs sweeps.
    is_swept: bool,
    is_sweep_due: bool,
    /// The changes that have been copied and not published, because of a pause or the update rate.
    held: Changes,
    /// By property, the turn of its last change.
    written_at: Vec<u64>,
    /// By fast array, its recent changes.
    logs: Vec<Log>,
    movement: Movement,
}

impl Member {
    fn new(copies: &Copies, object_type: usize) -> Self {
        let layout = &copies.storage().table(object_type).layout;
        Self {
            object_type,
            shadow: copies.storage().default_image(object_type),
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
        }
    }

    /// Takes the server's values, and drops this client's changes to those properties.
    fn take(&mut self, copies: &Copies, mut changes: Changes, stamp: u64) -> PropertySet {
        let layout = &copies.storage().table(self.object_type).layout;
        let properties = changed(&changes);
        for property in properties.iter() {
            self.written_at[property] = 0;
            if let Some((number, _)) = layout.array(property) {
                self.logs[number] = Log::default();
            }
        }
        self.held.retain(|change| !properties.contains(change.0));
        self.shadow.apply(layout, &mut changes);
        self.stamp = stamp;
        properties
    }

    fn copy(&mut self, copies: &mut Copies, id: ObjectId, warned: &mut OverflowWarnings) {
        let mut copy = copies.written(id).expect(HAS_COPY);
        let mut live = copy.live();
        let written = live.table.layout.client_written.clone();
        self.held = live.client_edits(&self.shadow, &written);
        (self.touched, self.is_sweep_due) = (false, false);
        warn_of_overflows(copies, warned, self.object_type, id);
    }

    /// Moves the held changes into the shadow, and tells the game of them.
    fn publish(&mut self, copies: &mut Copies, id: ObjectId, turn: u64, confirmed: u64) {
        let layout = &copies.storage().table(self.object_type).layout;
        let mut changes = take(&mut self.held);
        self.shadow.apply(layout, &mut changes);
        for &(property, ref delta) in &changes {
            self.written_at[property] = turn;
            if let (Some((number, _)), Delta::Patch(patch)) = (layout.array(property), delta) {
                self.logs[number].record(patch, turn, self.shadow.items(property).len(), confirmed);
            }
        }
        copies.written(id).expect(HAS_COPY).announce_own(&self.shadow, &changes);
    }

    fn lose(&self, copies: &mut Copies) {
        if let Some(object) = self.active {
            copies.stop_writing(object.id(), &self.shadow);
            copies.game.events.push(ClientEvent::AuthorityLost { object });
        }
    }
}

pub(crate) struct Family {
    pub settings: WriteSettings,
    pub(super) progress: Progress,
    root: ObjectId,
    /// The server tick at which this client's authority began. It tells one grant from the next.
    pub first_tick: u64,
    /// The root is among them.
    members: BTreeMap<ObjectId, Member>,
    /// How authority can move. `None` until the server's terms have come.
    transfer: Option<Transfer>,
    may_despawn: bool,
    /// Whether the grant answers a request of this client's, so that the game expects an event.
    is_claim: bool,
    /// Whether the next changes are a jump.
    teleports: bool,
}

/// The server's orders.
impl Family {
    pub fn new(root: ObjectId, descriptor: &TypeDescriptor, first_tick: u64, turn: u64) -> Self {
        let mut rate = UpdateRate::default();
        rate.update_hz = descriptor.update_hz().or(Some(DEFAULT_HZ));
        let (mode, priority) = (descriptor.copy_mode(), descriptor.priority());
        Self {
            settings: WriteSettings {
                mode,
                paused: false,
                priority,
                rate,
                copy_requested: false,
                forced: false,
            },
            progress: Progress::new(turn),
            root,
            first_tick,
            members: BTreeMap::new(),
            transfer: None,
            may_despawn: false,
            is_claim: false,
            teleports: false,
        }
    }

    pub fn set_terms(&mut self, transfer: Transfer, may_despawn: bool, is_claim: bool) {
        (self.transfer, self.may_despawn) = (Some(transfer), may_despawn);
        self.is_claim |= is_claim;
    }

    /// Returns false if the family now has more members than any can have.
    pub fn add_member(&mut self, id: ObjectId, object_type: usize, copies: &mut Copies) -> bool {
        self.remove_member(id, copies);
        self.members.insert(id, Member::new(copies, object_type));
        self.members.len() <= MAX_SUBOBJECTS + 1
    }

    pub fn remove_member(&mut self, id: ObjectId, copies: &mut Copies) {
        if let Some(member) = self.members.remove(&id) {
            member.lose(copies);
        }
    }

    /// Takes the values of a grant or a correction. They are `age` older than the tick `stamp`.
    pub fn take_values(
        &mut self,
        id: ObjectId,
        (stamp, age): (u64, u64),
        values: &[u8],
        copies: &mut Copies,
    ) -> Result<(), DisconnectReason> {
        let Some(member) = self.members.get_mut(&id) else {
            return Ok(());
        };
        let registered = &copies.schema().types()[member.object_type];
        let (layout, buffers) = (&registered.layout, &mut ValueBuffers::default());
        let changes = read_values(layout, &member.shadow, values, |_| true, None, buffers);
        let changes = changes.map_err(|unreadable| match unreadable {
            Unreadable::Opaque(field) => DisconnectReason::opaque_mismatch(field),
            _ => DisconnectReason::CorruptCall,
        })?;
        let descriptor = registered.descriptor;
        let set = member.take(copies, changes, stamp);
        member.as_of = stamp as f64 - age as f64 / Order::AGE_PER_TICK;
        if let Some(object) = member.active {
            copies.written(id).expect(HAS_COPY).overwrite(&member.shadow, &set);
            copies
                .game
                .events
                .push(ClientEvent::Corrected { object, fields: Fields { descriptor, set } });
        }
        Ok(())
    }

    /// Starts writing the members whose copies have caught up with the grant. None starts before
    /// the root's copy has, or before the server's terms have come.
    pub fn activate(&mut self, copies: &mut Copies) {
        if self.members.values().all(|member| member.active.is_some())
            || self.transfer.is_none()
            || !copies.is_writable(self.root, self.members[&self.root].object_type, self.first_tick)
        {
            return;
        }
        for (&id, member) in self.members.iter_mut().filter(|(_, member)| member.active.is_none()) {
            if copies.is_writable(id, member.object_type, self.first_tick) {
                let mut copy = copies.written(id).expect("the object has a writable copy");
                member.touched |= copy.start_writing(&member.shadow, member.as_of);
                let object = *member.active.insert(copy.event_object());
                copies.game.events.push(ClientEvent::AuthorityGained { object });
            }
        }
    }

    /// Drops the members whose copies have ended, frozen or got another writer. If the root is one
    /// of those, it drops every member and returns the root.
    pub fn drop_lost(&mut self, copies: &mut Copies) -> Option<ObjectId> {
        let is_lost = |copies: &Copies, id, member: &Member| {
            member.active.is_some() && !copies.is_writable(id, member.object_type, self.first_tick)
        };
        let is_over = self.members.get(&self.root).is_none_or(|it| is_lost(copies, self.root, it));
        self.members.retain(|&id, member| {
            let goes = is_over || is_lost(copies, id, member);
            if goes {
                member.lose(copies);
            }
            !goes
        });
        is_over.then_some(self.root)
    }

    /// Tells the game that this client no longer writes the family.
    pub fn end(self, copies: &mut Copies) {
        self.members.values().for_each(|member| member.lose(copies));
        if self.is_claim && !self.writes(self.root) {
            // Authority was taken away again before the copy had caught up.
            let (object, reason) = (self.root, Refusal::Held);
            copies.game.events.push(ClientEvent::AuthorityRefused { object, reason });
        }
    }
}

/// The game's changes.
impl Family {
    pub fn writes(&self, id: ObjectId) -> bool {
        self.members.get(&id).is_some_and(|member| member.active.is_some())
    }

    /// Refuses a handover that the server would refuse.
    pub fn check_handover(&self, handover: Handover) -> Result<(), Refusal> {
        let is_open = self.transfer.is_some_and(|transfer| transfer.is_open());
        match handover {
            Handover::Despawn if !self.may_despawn => Err(Refusal::NotAllowed),
            Handover::Release | Handover::To(_) if !is_open => Err(Refusal::NotTransferable),
            _ => Ok(()),
        }
    }

    pub fn teleport(&mut self, copies: &mut Copies) {
        (self.teleports, self.settings.forced, self.settings.copy_requested) = (true, true, true);
        for &id in self.members.keys() {
            if let Some(mut copy) = copies.written(id) {
                copy.snap_sample();
            }
        }
    }

    pub fn update_samples(&self, copies: &mut Copies) {
        for (&id, member) in self.members.iter().filter(|(_, member)| member.active.is_some()) {
            copies.written(id).expect(HAS_COPY).update_sample(&member.shadow);
        }
    }

    pub fn has_type(&self, object_type: usize) -> bool {
        self.members.values().any(|member| member.object_type == object_type)
    }

    pub fn touch_all(&mut self, object_type: usize) {
        self.members.values_mut().for_each(|it| it.touched |= it.object_type == object_type);
    }

    /// Makes the next copy look for writes through shared references.
    pub fn sweep(&mut self) {
        self.members.values_mut().for_each(|member| member.is_sweep_due = member.is_swept);
    }

    /// The size of each member that a sweep compares.
    pub fn swept_words(&self) -> impl Iterator<Item = usize> {
        self.members.values().filter(|member| member.is_swept).map(|member| member.shadow.words())
    }

    /// Copies and publishes what the settings allow in this turn, or everything if `is_final`.
    pub(super) fn copy(
        &mut self,
        copies: &mut Copies,
        warned: &mut OverflowWarnings,
        turn: Turn,
        is_final: bool,
    ) {
        let settings = &mut self.settings;
        let publishes = is_final || (take(&mut settings.forced) || turn.is_due) && !settings.paused;
        let is_demanded = take(&mut settings.copy_requested) || is_final;
        let compares = is_demanded || publishes && settings.mode == CopyMode::Auto;
        for (&id, member) in self.members.iter_mut().filter(|(_, member)| member.active.is_some()) {
            member.touched |= copies.written(id).is_some_and(|mut copy| copy.take_edited());
            let may_differ =
                member.touched || member.is_sweep_due || member.is_swept && is_demanded;
            if compares && may_differ {
                member.copy(copies, id, warned);
            }
            if publishes && !member.held.is_empty() {
                let timed = &copies.storage().table(member.object_type).timed;
                let moves = member.held.iter().any(|change| timed.contains(change.0));
                let teleported = self.teleports.then_some(turn.number);
                member.movement.change(turn.time, moves, teleported, settings.rate);
                member.publish(copies, id, turn.number, self.progress.confirmed);
                self.progress.changed_at = turn.number;
            } else if publishes && compares || settings.paused {
                member.movement.stay(turn.time);
            }
        }
        self.teleports &= !publishes;
    }

    /// The priority times the turns since the last write.
    pub fn urgency(&self, turn: u64) -> f64 {
        f64::from(self.settings.priority) * (turn - self.progress.sent_at) as f64
    }

    /// Every change that the server may lack when it reads a write of this kind. A reliable write
    /// is read after all earlier reliable ones, so it need not repeat them.
    pub fn entries(&self, copies: &Copies, reliable: bool) -> Vec<Entry> {
        let since = if reliable { self.progress.sent_reliably() } else { self.progress.confirmed };
        let entries = self.members.iter().filter_map(|(&object, member)| {
            let written = member.written_at.iter().enumerate();
            let unconfirmed: PropertySet =
                written.filter(|(_, turn)| **turn > since).map(|each| each.0).collect();
            if unconfirmed.is_empty() {
                return None;
            }
            let layout = &copies.storage().table(member.object_type).layout;
            let logs = Some((&member.logs[..], since));
            let values = write_values(layout, &member.shadow, &unconfirmed, logs);
            let motion = layout.is_smoothed.then(|| member.movement.report(since));
            Some(Entry { object, stamp: member.stamp, values, motion })
        });
        entries.collect()
    }

    /// Returns true, and has the copies watched, if no turn would do anything until one of them is
    /// disturbed or a setting changes.
    pub fn try_to_sleep(&self, copies: &mut Copies) -> bool {
        let can_sleep = |member: &Member| member.active.is_some() && !member.is_swept;
        let sleeps = self.progress.is_idle()
            && !(self.settings.paused || self.teleports)
            && self.members.values().all(can_sleep)
            && self.is_settled(copies);
        if sleeps {
            self.members.keys().for_each(|&id| copies.watch(id, self.root));
        }
        sleeps
    }

    /// Notes that the members have rested up to the last turn that would have compared them. The
    /// turns that the family has slept through ended at `time`, and are taken to be `frame` apart.
    pub fn wake(&mut self, (time, frame): (Duration, Duration)) {
        if self.settings.mode == CopyMode::Auto {
            let is_due =
                |&time: &Duration| self.settings.rate.is_due(0, [time.saturating_sub(frame), time]);
            let mut turns = (0..FRAMES_BACK).map(|back| time.saturating_sub(frame * back));
            let rested = turns.find(is_due).unwrap_or(time);
            self.members.values_mut().for_each(|member| member.movement.stay(rested));
        }
    }

    /// Whether the server has every change, and the next turn would find no more.
    pub fn is_settled(&self, copies: &Copies) -> bool {
        let will_go = |(&id, member): (&ObjectId, &Member)| {
            let is_edited = || copies.slots().get(id).is_ok_and(|slot| slot.edited);
            let is_due = self.settings.mode == CopyMode::Auto && (member.touched || is_edited());
            member.active.is_some() && !self.settings.paused && (is_due || !member.held.is_empty())
        };
        self.progress.is_confirmed()
            && !self.settings.copy_requested
            && !self.members.iter().any(will_go)
    }
}
