//! The objects that this client writes, and how their changes reach the server.
//!
//! [`Writer`] owns the granted [`Families`], the [`Bandwidth`] for writes, and the [`CallQueue`].
//! `api` calls it for the game, and `session` calls it after each packet and in each `send`.
//!
//! Time is counted in *turns*. Each `send` is a turn, and so is each write between two sends.
//!
//! It makes two promises:
//!
//! - **The last change arrives.** A write holds the present value of everything that the server is
//!   not known to have. Each family has one reliable write in flight, whose receipt confirms those
//!   changes. Until then newer changes go unreliably, so that a loss does not hold them up and no
//!   queue grows. Only a reliable call adds further reliable writes.
//! - **A call follows the earlier writes to the families that it names.** A reliable call follows a
//!   reliable write in the channel. An unreliable call shares one message with its writes. While the
//!   bandwidth or the channel has no room for the writes, the call waits in the queue. One write
//!   then serves all the calls that have waited, so writes never pile up in the channel.

mod calls;
mod families;
mod family;
mod movement;
mod send;

use std::time::Duration;

use self::calls::{CallQueue, Waiting};
use self::families::Families;
pub(super) use self::family::{DEFAULT_HZ, WriteSettings};
use self::family::{Turn, warn_of_overflows};
use self::send::{Bandwidth, Batcher, MAX_UNRELIABLE_BYTES, size};
use super::channel::ClientChannel;
use super::replica::Copies;
use crate::base::error::{DisconnectReason, Error};
use crate::base::id::{ConnectionId, ObjectId, SpawnTicket};
use crate::base::limits::MAX_BATCH_BYTES;
use crate::base::sort::sort_by;
use crate::event::{ClientEvent, OverflowWarnings};
use crate::protocol::wire::{AuthorityRequest, Handover, Message, Order};

/// A longer frame is a hitch, and says nothing about the length of the next.
const LONGEST_FRAME: Duration = Duration::from_millis(50);
/// How long an unreliable call waits for its writes before it is dropped.
const MAX_CALL_WAIT: Duration = Duration::from_secs(1);

/// It stays empty in a game whose types have no `authority`.
#[derive(Default)]
pub(super) struct Writer {
    pub families: Families,
    queue: CallQueue,
    pub bandwidth: Bandwidth,
    pub master: Option<ConnectionId>,
    turn: u64,
    /// The time of the last `send`, and the time between the last two.
    now: Duration,
    frame: Duration,
    /// The number of the last spawn ticket.
    tickets: u64,
    warned: OverflowWarnings,
}

/// What the game asks.
impl Writer {
    pub fn writes(&self, root: ObjectId, id: ObjectId) -> bool {
        self.families.get(root).is_some_and(|family| family.writes(id))
    }

    /// Whether no call waits here, and the server has every change.
    pub fn is_settled(&self, copies: &Copies) -> bool {
        !self.queue.has_calls() && self.families.are_settled(copies)
    }

    /// Gives up a family, unless the server would refuse.
    pub fn give_up(
        &mut self,
        root: ObjectId,
        handover: Handover,
        copies: &mut Copies,
        channel: &mut ClientChannel,
    ) -> Result<(), Error> {
        self.families.written(root)?.check_handover(handover).map_err(Error::Refused)?;
        self.surrender(root, handover, copies, channel);
        Ok(())
    }

    pub fn next_ticket(&mut self) -> SpawnTicket {
        self.tickets += 1;
        SpawnTicket(self.tickets)
    }

    /// Warns of the values that did not fit in an object that the game asks to spawn.
    pub fn warn_of_overflows(&mut self, copies: &mut Copies, object_type: usize) {
        warn_of_overflows(copies, &mut self.warned, object_type, ObjectId::default());
    }
}

/// What the server orders.
impl Writer {
    /// Runs after each packet's state has been written.
    #[inline]
    pub fn follow_orders(
        &mut self,
        copies: &mut Copies,
        channel: &mut ClientChannel,
    ) -> Result<(), DisconnectReason> {
        let orders = std::mem::take(&mut channel.orders);
        if orders.is_empty() && self.families.is_empty() {
            return Ok(());
        }
        self.families.drop_lost(copies);
        for order in orders {
            self.follow(order, copies, channel)?;
        }
        self.families.awake(copies).for_each(|family| family.activate(copies));
        Ok(())
    }

    fn follow(
        &mut self,
        order: Order,
        copies: &mut Copies,
        channel: &mut ClientChannel,
    ) -> Result<(), DisconnectReason> {
        let events = &mut copies.game.events;
        match order {
            Order::Grant { object, root, object_type, first_tick, stamp, age, values } => {
                self.families.grant([object, root], object_type, first_tick, self.turn, copies)?;
                if let Some(family) = self.families.get_mut(root) {
                    family.take_values(object, (stamp, age), &values, copies)?;
                }
            }
            Order::Terms { root, transfer, may_despawn, is_claim } => {
                if let Some(family) = self.families.get_mut(root) {
                    family.set_terms(transfer, may_despawn, is_claim);
                }
            }
            Order::Correct { object, root, stamp, values } => {
                if let Some(family) = self.families.get_mut(root) {
                    family.take_values(object, (stamp, 0), &values, copies)?;
                }
            }
            Order::Recall { root, first_tick } => {
                let handover = Handover::Release;
                if self.families.get(root).is_some_and(|it| it.first_tick == first_tick) {
                    self.surrender(root, handover, copies, channel);
                } else {
                    // If the queue is full, the server's time-out ends the recall instead.
                    let answer = AuthorityRequest::Surrender { root, first_tick, handover };
                    _ = self.post(answer.message(true), &[], copies, channel);
                }
            }
            Order::Revoke { object, root } if object == root => self.families.remove(root, copies),
            Order::Revoke { object, root } => {
                if let Some(family) = self.families.get_mut(root) {
                    family.remove_member(object, copies);
                }
            }
            Order::Refuse { object, reason } => {
                events.push(ClientEvent::AuthorityRefused { object, reason });
            }
            Order::Asked { root, by } => {
                events.push(ClientEvent::AuthorityRequested { object: root, by });
            }
            Order::Spawned { ticket, outcome } => {
                events.push(ClientEvent::SpawnAnswered { ticket, outcome });
            }
            Order::Master { master } => {
                self.master = master;
                events.push(ClientEvent::MasterChanged { master });
            }
        }
        Ok(())
    }

    /// Forgets a connection that has ended.
    pub fn clear(&mut self, copies: &mut Copies) {
        self.families.clear(copies);
        (self.queue, self.master) = Default::default();
    }
}

/// Writes.
impl Writer {
    /// Takes the turn of one `send`, and releases the calls that were waiting for it.
    #[inline]
    pub fn send(&mut self, now: Duration, copies: &mut Copies, channel: &mut ClientChannel) {
        let before = std::mem::replace(&mut self.now, now);
        if now > before {
            self.frame = (now - before).min(LONGEST_FRAME);
        }
        if !self.families.is_empty() || !self.queue.is_empty() {
            self.take_turn([before, now], copies, channel);
            self.release_reliable(false, copies, channel);
            self.release_unreliable(copies, channel);
        }
    }

    fn take_turn(
        &mut self,
        [before, now]: [Duration; 2],
        copies: &mut Copies,
        channel: &mut ClientChannel,
    ) {
        self.families.sweep();
        self.bandwidth.earn(now.saturating_sub(before));
        self.turn += 1;
        let (turn, mut due) = (self.turn, Vec::new());
        for family in self.families.awake(copies) {
            family.progress.confirm(channel.state().taken());
            let is_due = family.settings.rate.is_due(turn, [before, now]);
            family.copy(copies, &mut self.warned, Turn { number: turn, time: now, is_due }, false);
            due.extend(family.progress.due().map(|reliable| (family, reliable)));
        }
        sort_by(&mut due, |a, b| b.0.urgency(turn).total_cmp(&a.0.urgency(turn)));
        // If unreliable writes are stuck in the channel, more would only queue up behind them.
        let has_room = channel.state().queued(false) < MAX_BATCH_BYTES;
        let mut batchers = [false, true].map(|reliable| Batcher::new(turn, reliable));
        for (family, reliable) in due.into_iter().filter(|&(_, reliable)| reliable || has_room) {
            if !self.bandwidth.has_credit() {
                break;
            }
            let (entries, batcher) =
                (family.entries(copies, reliable), &mut batchers[usize::from(reliable)]);
            if reliable || size(&entries) <= MAX_UNRELIABLE_BYTES {
                self.bandwidth.spend(size(&entries));
                batcher.add(entries, channel);
            }
            family.progress.sent(turn, reliable.then(|| batcher.messages_after_flush(channel)));
        }
        batchers.iter_mut().for_each(|batcher| batcher.flush(channel));
        self.families.end_turn(now, self.frame, copies);
    }

    /// Starts a turn between two sends. Its time is an estimate of the present frame's.
    fn extra_turn(&mut self) -> Turn {
        self.turn += 1;
        Turn { number: self.turn, time: self.now.saturating_add(self.frame), is_due: true }
    }

    /// Queues every call that waits, and all that the game has written, whatever its settings.
    pub fn queue_last_writes(&mut self, copies: &mut Copies, channel: &mut ClientChannel) {
        self.release_reliable(true, copies, channel);
        let turn = self.extra_turn();
        let mut batcher = Batcher::new(turn.number, true);
        for family in self.families.awake(copies) {
            family.copy(copies, &mut self.warned, turn, true);
            batcher.add(family.entries(copies, true), channel);
        }
        batcher.flush(channel);
    }

    /// Sends the changes that have been copied from a family, at once and reliably. Returns their
    /// size.
    fn write_reliably(
        &mut self,
        root: ObjectId,
        copies: &Copies,
        channel: &mut ClientChannel,
    ) -> usize {
        let family = self.families.get_mut(root).expect("this client writes the family");
        self.turn += 1;
        let (entries, mut batcher) = (family.entries(copies, true), Batcher::new(self.turn, true));
        let bytes = size(&entries);
        batcher.add(entries, channel);
        batcher.flush(channel);
        family.progress.sent(self.turn, Some(channel.state().pushed()));
        bytes
    }

    /// Sends all that the game has written to a family, whatever its settings, and gives it up.
    fn surrender(
        &mut self,
        root: ObjectId,
        handover: Handover,
        copies: &mut Copies,
        channel: &mut ClientChannel,
    ) {
        // Calls that were made as the owner must reach the server while this client still is.
        self.release_reliable(true, copies, channel);
        let turn = self.extra_turn();
        let Some(family) = self.families.get_mut(root) else {
            return;
        };
        family.copy(copies, &mut self.warned, turn, true);
        let first_tick = family.first_tick;
        // The last writes spend no bandwidth, so that a handover holds up no other object.
        self.write_reliably(root, copies, channel);
        self.queue.note_surrender(root, channel.state().pushed());
        channel.push(AuthorityRequest::Surrender { root, first_tick, handover }.message(true));
        self.families.remove(root, copies);
    }
}

/// Calls.
impl Writer {
    /// Whether the queue can take a reliable message.
    pub fn has_room(&self, channel: &ClientChannel) -> bool {
        !channel.is_full(true, self.queue.weight(true))
    }

    /// Sends a message after what the game has written so far to the families of `objects`. A
    /// reliable message also follows all earlier reliable ones. If the queue is full, a reliable
    /// message is an error, and an unreliable one is dropped and counted.
    pub fn post(
        &mut self,
        message: Message,
        objects: &[ObjectId],
        copies: &mut Copies,
        channel: &mut ClientChannel,
    ) -> Result<(), Error> {
        let reliable = message.reliable;
        if channel.is_full(reliable, self.queue.weight(reliable)) {
            if reliable {
                return Err(Error::QueueFull);
            }
            channel.dropped.no_room += 1;
            return Ok(());
        }
        let mut roots: Vec<_> =
            objects.iter().filter_map(|&id| copies.slots().root_of(id)).collect();
        sort_by(&mut roots, Ord::cmp);
        roots.dedup();
        let mut after = Vec::new();
        for root in roots {
            let turn = self.extra_turn();
            if let Some(family) = self.families.get_mut(root) {
                family.sweep();
                family.copy(copies, &mut self.warned, turn, false);
                after.push((root, family.progress.await_changes(reliable)));
            } else if self.queue.is_surrendering(root) {
                after.push((root, 0));
            }
        }
        let waiting = Waiting { message, after, since: self.now };
        if reliable {
            self.queue.push(waiting);
            self.release_reliable(false, copies, channel);
        } else if !self.send_unreliable(&waiting, copies, channel) {
            self.queue.push(waiting);
        }
        Ok(())
    }

    /// Moves the waiting reliable messages to the channel, each after its writes. With `force` all
    /// of them go, whatever the bandwidth.
    fn release_reliable(&mut self, force: bool, copies: &Copies, channel: &mut ClientChannel) {
        while let Some(mut waiting) = self.queue.pop(true) {
            while let Some(&(root, turn)) = waiting.after.last() {
                let progress = self.families.get(root).map(|family| &family.progress);
                match progress.filter(|progress| progress.sent_reliably() < turn) {
                    None => _ = waiting.after.pop(),
                    Some(progress)
                        if force || self.bandwidth.has_credit() && progress.has_room() =>
                    {
                        let bytes = self.write_reliably(root, copies, channel);
                        self.bandwidth.spend(bytes);
                    }
                    Some(_) => return self.queue.put_back(waiting),
                }
            }
            channel.push(waiting.message);
        }
    }

    /// Sends the waiting unreliable calls that can go, and drops those that are too old.
    fn release_unreliable(&mut self, copies: &Copies, channel: &mut ClientChannel) {
        self.queue.confirm_surrenders(channel.state().taken());
        for _ in 0..self.queue.len(false) {
            let waiting = self.queue.pop(false).expect("the calls have been counted");
            if self.now.saturating_sub(waiting.since) > MAX_CALL_WAIT {
                channel.dropped.no_room += 1;
            } else if !self.send_unreliable(&waiting, copies, channel) {
                self.queue.push(waiting);
            }
        }
    }

    /// Returns false, and sends nothing, if the server may lack writes that cannot go with the call.
    fn send_unreliable(
        &mut self,
        waiting: &Waiting,
        copies: &Copies,
        channel: &mut ClientChannel,
    ) -> bool {
        let Waiting { message, after, .. } = waiting;
        let (mut entries, mut roots) = (Vec::new(), Vec::new());
        for &(root, turn) in after {
            if self.queue.is_surrendering(root) {
                return false;
            }
            if let Some(family) = self.families.get(root).filter(|it| it.progress.confirmed < turn)
            {
                if !self.bandwidth.has_credit() {
                    return false;
                }
                entries.extend(family.entries(copies, false));
                roots.push(root);
            }
        }
        if entries.is_empty() {
            channel.push(message.clone());
            return true;
        }
        if size(&entries) + message.bytes.len() > MAX_UNRELIABLE_BYTES {
            return false;
        }
        self.turn += 1;
        self.bandwidth.spend(size(&entries));
        for root in roots {
            self.families.get_mut(root).expect("it was found above").progress.sent(self.turn, None);
        }
        let (turn, call) = (self.turn, message.bytes[..].into());
        channel.push(AuthorityRequest::Call { turn, entries, call }.message(false));
        true
    }
}
