//! One connection's calls and messages, in both directions.
//!
//! A [`ServerChannel`] is the protocol's [`Channel`] with a queue in front. A message stays in the
//! queue until the state that it [follows](Follows) has been sent, and is then *released* to the
//! channel. Most are released in their own tick, but two kinds wait:
//!
//! - A reliable message waits for the spawns that the client is owed (`spawns`). Later messages
//!   wait behind it.
//! - A reliable call on an object that is returning waits for the end of the object's last copy
//!   (`presence`). Later calls on that family wait behind it.
//!
//! A multicast enters the queue only if it must wait. Otherwise `release` reads it from the tick's
//! [`Multicasts`]. It adds the tick that each call is to wait for (`owed`), and bundles the calls.
//!
//! After the release, `order` makes sure that each reliable call has a copy to run on.

mod multicasts;
mod order;
mod owed;
mod presence;
mod release;
mod spawns;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use multicasts::{Multicast, Multicasts};
pub(crate) use release::ReleaseBuffers;

use self::order::Expectations;
use self::release::{Bundles, Progress, Release};
use self::spawns::OwedSpawns;
use super::last_state::LastState;
use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId};
use crate::event::DroppedCalls;
use crate::protocol::channel::Channel;
use crate::protocol::rpc::Target;
use crate::protocol::wire::{Awaited, Label, Message, Numbering, Topic};
use crate::server::send::{Outbox, Packer};

/// Up to this weight of stand-ins is left out of a queue's limit. The game has not sent them, and
/// they do not show that the client is behind.
const FREE_STAND_INS: usize = 64 << 20;
/// A queue overflows when messages that cannot be refused fill it this many times over.
const OVERFLOW_FACTOR: usize = 4;

/// A call or message that has not been released.
#[derive(Clone)]
pub(crate) struct Outgoing {
    /// Counts the server's messages, in the order in which the game made them.
    pub serial: u64,
    pub message: Message,
    pub follows: Follows,
}

/// The state that the client must have before it runs a message.
#[derive(Clone)]
pub(crate) enum Follows {
    Nothing,
    /// A call follows its target's family. A reliable one also follows the objects that its
    /// arguments name.
    Family(Target, Arc<[ObjectId]>),
    /// A reliable message follows the objects that it names, and the spawns that the client is owed.
    World {
        named: Arc<[ObjectId]>,
        /// Unknown until the message's tick has decided relevancy.
        spawns: Option<OwedSpawns>,
    },
}

#[derive(Default)]
pub(crate) struct ServerChannel {
    pub dropped: DroppedCalls,
    /// Other parts receive through it, but send only through the queue.
    pub inner: Channel,
    waiting: Vec<Outgoing>,
    /// This tick's multicasts, if any is for this client, and the client's id.
    multicasts: Option<(Arc<Multicasts>, ConnectionId)>,
    /// For some of their blocks: its place, the client's view of it, and the relevant targets.
    relevant: Vec<(usize, u32, u64)>,
    /// The weight of the waiting messages: unreliable, then reliable.
    weight: [usize; 2],
    /// An upper bound on the weight of the largest reliable message that the client has not taken.
    largest: usize,
    /// Set while a reply has left the queue at this limit or past it.
    reply_limit: Option<usize>,
    expectations: Expectations,
    /// Under a budget, how many more bytes messages have had than state.
    lead: usize,
    /// Whether a reliable message has been lost for lack of room. The connection must then close.
    pub(super) has_overflowed: bool,
    /// Whether the client is away. Nothing is queued then.
    pub(super) is_away: bool,
}

/// Queueing.
impl ServerChannel {
    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        let has_waiting = !self.waiting.is_empty() || self.multicasts.is_some();
        !has_waiting && self.expectations.is_empty() && self.inner.is_idle()
    }

    /// The weight of the reliable messages that the client has not taken.
    pub(super) fn reliable_weight(&self) -> usize {
        self.weight[1] + self.inner.queued(true)
    }

    pub(super) fn has_waiting_up_to(&self, serial: u64) -> bool {
        self.waiting.iter().any(|waiting| waiting.serial <= serial)
    }

    fn largest_message(&self) -> usize {
        self.largest.min(self.reliable_weight())
    }

    /// The weight that a queue has left before it reaches `limit`. While any is left, it takes a
    /// message of any size.
    fn room(&self, reliable: bool, limit: usize) -> usize {
        let free = if reliable { self.inner.queued_stand_ins().min(FREE_STAND_INS) } else { 0 };
        (limit + free)
            .saturating_sub(self.weight[usize::from(reliable)] + self.inner.queued(reliable))
    }

    /// The same for both queues, for messages whose sender cannot be refused: those to many
    /// connections, and the library's own. Reliable ones may go well past `limit`.
    fn room_before_overflow(&self, limit: usize) -> [usize; 2] {
        // One message that is larger than the queue does not show that the client is behind.
        let oversized = Some(self.largest_message()).filter(|&weight| weight > limit);
        let reliable_limit = limit * OVERFLOW_FACTOR + oversized.unwrap_or(0);
        match self.has_overflowed {
            true => [0; 2],
            false => [self.room(false, limit), self.room(true, reliable_limit)],
        }
    }

    /// Counts a message towards its queue.
    fn count(&mut self, message: &Message) {
        if message.reliable {
            self.largest = self.largest.max(message.weight());
        }
        self.weight[usize::from(message.reliable)] += message.weight();
    }

    /// Gives up on a message that has found no room.
    pub fn lose(&mut self, message: &Message) {
        self.has_overflowed |= message.reliable;
        self.dropped.no_room += u64::from(!self.has_overflowed);
    }

    fn push(&mut self, outgoing: Outgoing) {
        self.largest = self.largest_message();
        self.count(&outgoing.message);
        self.waiting.push(outgoing);
    }

    /// Queues a message. If there is no room, a reliable one is an error.
    pub fn add(&mut self, outgoing: Outgoing, limit: usize) -> Result<(), Error> {
        match self.room(outgoing.message.reliable, limit) {
            _ if self.is_away => self.miss(&outgoing.message),
            0 if outgoing.message.reliable => return Err(Error::QueueFull),
            0 => self.dropped.no_room += 1,
            _ => self.push(outgoing),
        }
        Ok(())
    }

    /// Queues a message whose sender cannot be refused.
    pub fn add_or_overflow(&mut self, outgoing: Outgoing, limit: usize) {
        match self.room_before_overflow(limit)[usize::from(outgoing.message.reliable)] {
            _ if self.is_away => self.miss(&outgoing.message),
            0 => self.lose(&outgoing.message),
            _ => self.push(outgoing),
        }
    }

    /// The same for a reply that the client has asked for.
    pub fn add_reply(&mut self, outgoing: Outgoing, limit: usize) {
        self.add_or_overflow(outgoing, limit);
        self.reply_limit = (self.room(true, limit) == 0).then_some(limit);
    }

    /// False from a reply that fills the queue until the queue has room again.
    pub fn has_room_for_replies(&mut self) -> bool {
        self.reply_limit = self.reply_limit.filter(|&limit| self.room(true, limit) == 0);
        self.reply_limit.is_none()
    }

    /// Queues this tick's multicasts on some `objects` of the block at `place` among theirs.
    pub fn add_multicasts(
        &mut self,
        (all, to): (&Arc<Multicasts>, ConnectionId),
        place: usize,
        view: u32,
        objects: u64,
    ) {
        self.multicasts.get_or_insert_with(|| (all.clone(), to));
        self.relevant.push((place, view, objects));
    }

    /// Lists the multicasts that are for this client, and that its queue has room for.
    fn select(&mut self, all: &Multicasts, to: ConnectionId, buffers: &mut ReleaseBuffers) {
        let ReleaseBuffers { relevant, multicasts, .. } = buffers;
        relevant.clear();
        relevant.resize(all.blocks.len(), (0, 0));
        self.relevant
            .drain(..)
            .for_each(|(place, view, objects)| relevant[place] = (view, objects));
        self.largest = self.largest_message();
        let mut room = [0; 2];
        for (place, (&(block, object), each)) in all.targets.iter().zip(&all.calls).enumerate() {
            let call = &each.call;
            let ((view, objects), queue) = (relevant[block], usize::from(call.message.reliable));
            if objects & object == 0 || each.skips(to) {
                continue;
            }
            // Room that has run out is measured again, since an oversized message adds to it.
            if room[queue] == 0 {
                room = self.room_before_overflow(all.queue_limit);
            }
            if room[queue] == 0 {
                self.lose(&call.message);
            } else {
                room[queue] = room[queue].saturating_sub(call.message.weight());
                self.count(&call.message);
                multicasts.push((place as u32, view));
            }
        }
    }
}

/// Sending.
impl ServerChannel {
    /// Shares this tick's packets and budget between messages and state, so that neither starves.
    /// `pack_state` packs as if there were no messages.
    ///
    /// Messages go first and take up to half. The state then fills their last packet, and goes on.
    /// Messages get a second turn with what is left, which also serves those that have waited for
    /// this tick's spawns.
    pub(super) fn pack_with_state<'p>(
        &mut self,
        packer: &mut Packer<'p>,
        buffers: &mut ReleaseBuffers,
        has_budget: bool,
        pack_state: impl FnOnce(&mut Packer<'p>),
    ) {
        self.expectations.check_called(packer, &self.inner);
        self.release(packer, buffers, false);
        self.expectations.review(packer, &mut buffers.called, &mut self.inner);
        let outbox = &mut packer.outbox;
        self.dropped.no_room += self.inner.expire(outbox.now);
        // An odd packet changes sides every second tick, since the stream has every other tick.
        let half = (outbox.packets_left + (outbox.tick / 2 % 2) as usize) / 2;
        let share = outbox.bytes_left / 2;
        let reserved = outbox.packets_left - half;
        outbox.packets_left = half;
        let is_short = self.send(outbox, has_budget, share) && outbox.packets_left > 0;
        outbox.packets_left += reserved;

        // If it is the messages' turn and the next does not fit, the budget is saved up for it.
        let mut saved = 0;
        if has_budget && is_short && self.lead == 0 {
            saved = std::mem::take(&mut outbox.bytes_left);
        }
        let before = outbox.unspent();
        pack_state(packer);
        packer.outbox.flush();
        self.lead = self.lead.saturating_sub(before - packer.outbox.unspent());
        packer.outbox.bytes_left += saved;

        self.release(packer, buffers, true);
        self.dropped.no_room += self.inner.expire(packer.outbox.now);
        let state_waits = !packer.views.is_idle() || packer.stream.has_next();
        // If a whole packet's bytes are left, it is not the budget that the state waits for.
        if !(state_waits && packer.outbox.bytes_left < packer.outbox.packet_size) {
            self.send(&mut packer.outbox, has_budget, usize::MAX);
            packer.outbox.flush();
            self.lead = 0;
        }
    }

    /// Sends until the lead passes `max_lead`. Returns whether a fragment found no room.
    fn send(&mut self, outbox: &mut Outbox<'_>, has_budget: bool, max_lead: usize) -> bool {
        let (now, mut numbering) = (outbox.now, Numbering::default());
        while self.lead <= max_lead {
            let before = outbox.unspent();
            let mut carry = |fragment, bytes: &[u8]| {
                outbox.send_fragment(fragment, bytes, &mut numbering).is_ok()
            };
            match self.inner.send_one(now, &mut carry) {
                Some(true) if has_budget => self.lead += before - outbox.unspent(),
                Some(true) => {}
                Some(false) => return true,
                None => break,
            }
        }
        false
    }

    /// Releases the messages that can go now, from the queue and from this tick's multicasts.
    fn release(
        &mut self,
        packer: &mut Packer<'_>,
        buffers: &mut ReleaseBuffers,
        is_after_state: bool,
    ) {
        let shared = self.multicasts.take();
        match &shared {
            Some((shared, to)) => self.select(shared, *to, buffers),
            None if self.waiting.is_empty() => return,
            None => {}
        }
        self.waiting.sort_unstable_by_key(|waiting| waiting.serial);
        let ReleaseBuffers { multicasts, owed, called, bundles, .. } = buffers;
        let mut release = Release {
            packer,
            channel: &mut self.inner,
            expectations: &mut self.expectations,
            owed,
            called,
            bundles,
            no_object: &mut self.dropped.no_object,
            is_after_state,
            progress: Progress::default(),
        };
        let (calls, mut left) =
            (shared.as_ref().map_or(&[][..], |it| &it.0.calls), &multicasts[..]);
        self.waiting.iter().for_each(|waiting| release.foresee(waiting));
        for &(place, view) in left {
            if release.packer.views[view].leaving() != 0 {
                release.foresee(&calls[place as usize].call);
            }
        }

        let mut late = Vec::new();
        let mut offer_multicasts_before = |serial: u64, release: &mut Release<'_, '_>| {
            let count =
                left.partition_point(|&(place, _)| calls[place as usize].call.serial < serial);
            for &(place, view) in left.split_off(..count).unwrap_or_default() {
                let call = &calls[place as usize].call;
                if release.offer_call(call, Some(view)) {
                    late.push(call.clone());
                }
            }
        };
        self.waiting.retain_mut(|waiting| {
            offer_multicasts_before(waiting.serial, &mut release);
            release.offer(waiting)
        });
        offer_multicasts_before(u64::MAX, &mut release);
        self.waiting.append(&mut late);

        bundles.flush(&mut self.inner);
        owed.forget();
        multicasts.clear();
        self.weight = [0; 2];
        for Outgoing { message, .. } in &self.waiting {
            self.weight[usize::from(message.reliable)] += message.weight();
        }
    }
}

/// Absence.
impl ServerChannel {
    /// The channel that follows `last` when its client goes away.
    pub(super) fn for_absence(last: Option<&Self>) -> Self {
        let mut channel = Self { is_away: true, ..Self::default() };
        if let Some(last) = last {
            channel.dropped = last.dropped;
            channel.dropped.away += last.inner.untaken_calls();
            last.waiting.iter().for_each(|waiting| channel.miss(&waiting.message));
        }
        channel
    }

    fn miss(&mut self, message: &Message) {
        self.dropped.away += u64::from(message.label.topic == Topic::Call);
    }
}

/// Closing.
impl ServerChannel {
    /// Counts the waiting reliable calls as dropped, for a client that will not be sent them.
    pub fn refuse_waiting(&mut self) {
        let is_call = |message: &Message| message.reliable && message.label.topic == Topic::Call;
        let calls = self.waiting.iter().filter(|waiting| is_call(&waiting.message));
        self.dropped.not_permitted += calls.count() as u64;
    }

    /// Queues those of this tick's multicasts whose targets are relevant. Returns the objects that
    /// the last state must include, because a call or message that has not run needs them.
    pub(super) fn add_last_multicasts(
        &mut self,
        multicasts: &[Multicast],
        last: &mut LastState<'_>,
    ) -> BTreeSet<ObjectId> {
        let to = last.connection.id;
        let multicasts = multicasts.iter().filter(|each| !each.skips(to)).map(|each| &each.call);
        let is_addressed = |waiting: &&Outgoing| {
            let Follows::Family(target, _) = waiting.follows else { return false };
            last.catch_up(target.object);
            last.is_relevant(target.object)
        };
        self.waiting.extend(multicasts.filter(is_addressed).cloned());
        self.waiting.sort_unstable_by_key(|waiting| waiting.serial);
        let mut needed =
            BTreeSet::from_iter(self.expectations.objects(last.world, &last.connection.views));
        for waiting in &self.waiting {
            match &waiting.follows {
                Follows::Nothing => {}
                Follows::Family(target, named) => {
                    needed.extend(named.iter().chain([&target.object]))
                }
                Follows::World { named, .. } => needed.extend(named.iter()),
            }
        }
        needed
    }

    /// Releases every message. The client holds those that follow state until it has the last
    /// state, or until the close that comes after it.
    pub(super) fn release_all(&mut self, last: &LastState<'_>) {
        let (mut is_first_message, mut bundles) = (true, Bundles::default());
        for Outgoing { message, follows, .. } in self.waiting.drain(..) {
            let mut tick = 0;
            match follows {
                Follows::Nothing => {}
                Follows::Family(target, named)
                    if message.reliable || last.is_relevant(target.object) =>
                {
                    if !named.is_empty() {
                        bundles.push(&mut self.inner, &await_close(), 0);
                    }
                    self.expectations.last_call(target.object);
                    tick = last.world.tick() + 1;
                }
                Follows::Family(..) => continue,
                Follows::World { .. } if std::mem::take(&mut is_first_message) => {
                    bundles.push(&mut self.inner, &await_close(), 0);
                }
                Follows::World { .. } => {}
            }
            bundles.push(&mut self.inner, &message, tick);
        }
        bundles.flush(&mut self.inner);
        self.weight = [0; 2];
        self.expectations.finish(last, &mut self.inner);
    }

    /// Sends released messages, with no state to share the packets with.
    pub(super) fn pack_alone(&mut self, outbox: &mut Outbox<'_>) {
        debug_assert!(self.waiting.is_empty(), "a closing connection has released everything");
        self.inner.expire(outbox.now);
        self.send(outbox, false, usize::MAX);
    }

    /// Whether any released message has yet to be sent, or acknowledged if it is reliable.
    pub(super) fn has_undelivered(&self) -> bool {
        self.inner.queued(true) + self.inner.queued(false) > 0
    }
}

/// Has the client hold the next reliable call or message until the close, or its own copy's end.
fn await_close() -> Message {
    let never = Awaited { block: 0, objects: 1, tick: Label::NO_STATE };
    Message::new(Topic::Await, Awaited::write(&[never]).finish(), true)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 1024;

    fn message(weight: usize, reliable: bool) -> Outgoing {
        let message = Message::new(Topic::Call, &vec![0; weight - Message::OVERHEAD], reliable);
        Outgoing { serial: 0, message, follows: Follows::Nothing }
    }

    #[test]
    fn a_full_queue_refuses_reliable_messages_and_drops_unreliable_ones() {
        let mut channel = ServerChannel::default();
        assert!(channel.add(message(LIMIT, true), LIMIT).is_ok());
        assert!(matches!(channel.add(message(100, true), LIMIT), Err(Error::QueueFull)));
        for dropped in [0, 1] {
            assert!(channel.add(message(LIMIT, false), LIMIT).is_ok());
            assert_eq!(channel.dropped.no_room, dropped);
        }
    }

    /// Adds a reliable message, and returns whether the queue has overflowed.
    fn overflows(channel: &mut ServerChannel, weight: usize) -> bool {
        channel.add_or_overflow(message(weight, true), LIMIT);
        channel.has_overflowed
    }

    #[test]
    fn a_queue_overflows_at_four_times_its_limit() {
        let channel = &mut ServerChannel::default();
        assert_eq!(
            [LIMIT; 5].map(|each| overflows(channel, each)),
            [false, false, false, false, true]
        );
    }

    #[test]
    fn one_message_larger_than_the_queue_is_no_overflow() {
        let channel = &mut ServerChannel::default();
        assert_eq!([10 * LIMIT, 100].map(|each| overflows(channel, each)), [false; 2]);
    }
}
