//! Decides which of a connection's waiting messages can go now, and bundles the calls among them.

use foldhash::{HashMap, HashSet};

use super::order::Expectations;
use super::owed::{ByView, OwedTicks};
use super::presence::Presence;
use super::spawns::OwedSpawns;
use super::{Follows, Outgoing};
use crate::base::id::ObjectId;
use crate::protocol::channel::Channel;
use crate::protocol::rpc::Target;
use crate::protocol::wire::{Awaited, Bundle, Label, Message, Topic};
use crate::server::send::Packer;

/// Buffers that serve one connection after another.
#[derive(Default)]
pub(crate) struct ReleaseBuffers {
    /// For each block that has multicasts, the connection's view and its relevant targets.
    pub(super) relevant: Vec<(u32, u64)>,
    /// The connection's multicasts, each as its place and its target's view.
    pub(super) multicasts: Vec<(u32, u32)>,
    pub(super) owed: OwedTicks,
    /// The staying copies that reliable calls have been released for.
    pub(super) called: ByView<u64>,
    pub(super) bundles: Bundles,
}

/// The unreliable bundle and the reliable one. Both are empty between connections.
#[derive(Default)]
pub(super) struct Bundles([Bundle; 2]);

impl Bundles {
    /// Queues a message after all that were given before. It is to wait for `tick`.
    #[inline]
    pub fn push(&mut self, channel: &mut Channel, message: &Message, tick: u64) {
        let bundle = &mut self.0[usize::from(message.reliable)];
        let fits =
            |bundle: &Bundle| message.label.topic == Topic::Call && bundle.has_room(&message.bytes);
        if !fits(bundle) {
            bundle.take(message.reliable).into_iter().for_each(|full| channel.push(full));
            if !fits(bundle) {
                let label = Label { tick, ..message.label };
                return channel.push(Message { label, ..message.clone() });
            }
        }
        bundle.add(tick, &message.bytes);
    }

    pub fn flush(&mut self, channel: &mut Channel) {
        for (bundle, reliable) in self.0.iter_mut().zip([false, true]) {
            bundle.take(reliable).into_iter().for_each(|rest| channel.push(rest));
        }
    }
}

/// One pass over a connection's waiting messages, in the order in which they were made. There is one
/// before a tick's state is packed, and one after. Only reliable messages wait beyond the second.
pub(super) struct Release<'a, 'p> {
    pub packer: &'a mut Packer<'p>,
    pub channel: &'a mut Channel,
    pub expectations: &'a mut Expectations,
    pub owed: &'a mut OwedTicks,
    pub called: &'a mut ByView<u64>,
    pub bundles: &'a mut Bundles,
    /// Counts the unreliable calls that are dropped for lack of a copy.
    pub no_object: &'a mut u64,
    pub is_after_state: bool,
    pub progress: Progress,
}

#[derive(Default)]
pub(super) struct Progress {
    /// By root, the serial of a family's last reliable call on a copy that is ending. That copy's
    /// removal cannot wait for another member to return, so the calls up to that one go at once.
    last_calls: HashMap<ObjectId, u64>,
    /// The roots of the families in which a reliable call has had to wait.
    blocked_roots: HashSet<ObjectId>,
    are_messages_blocked: bool,
    has_taken_spawns: bool,
}

impl Release<'_, '_> {
    /// Must be shown each call whose target may be leaving, before any is offered.
    pub fn foresee(&mut self, Outgoing { serial, message, follows }: &Outgoing) {
        if let Follows::Family(Target { object, root }, _) = *follows
            && message.reliable
            && self.packer.presence(object) == Presence::Ending
            && (object != root || !self.packer.world.family_of(root).is_empty())
        {
            let last = self.progress.last_calls.entry(root).or_default();
            *last = (*last).max(*serial);
        }
    }

    /// Releases or drops a message. Returns true if it must wait instead.
    pub fn offer(&mut self, outgoing: &mut Outgoing) -> bool {
        match &mut outgoing.follows {
            Follows::Nothing => {}
            &mut Follows::Family(target, _) => {
                return self.offer_call(outgoing, self.packer.view_index(target.object));
            }
            Follows::World { named, spawns } => {
                let Progress { has_taken_spawns, are_messages_blocked, .. } = &mut self.progress;
                let spawns =
                    spawns.get_or_insert_with(|| match std::mem::replace(has_taken_spawns, true) {
                        true => OwedSpawns::default(),
                        false => OwedSpawns::take_new(self.packer),
                    });
                *are_messages_blocked = *are_messages_blocked || !spawns.are_sent(self.packer);
                if *are_messages_blocked {
                    return true;
                }
                self.send_awaited(spawns.awaited(self.packer), named);
            }
        }
        self.bundles.push(self.channel, &outgoing.message, 0);
        false
    }

    /// The same for a call, given the view of its target.
    pub fn offer_call(&mut self, call: &Outgoing, view: Option<u32>) -> bool {
        let Follows::Family(target, ref named) = call.follows else { unreachable!("it is a call") };
        let tick = if call.message.reliable {
            let Some(tick) = self.reliable_tick(call.serial, target, named, view) else {
                return true;
            };
            tick
        } else if let Some(index) = view.filter(|&view| self.packer.is_sent(view, target.object)) {
            self.owed.needed(self.packer, target, index)
        } else {
            // An unreliable call goes only if its object's spawn has been sent by the end of its tick.
            let waits = !self.is_after_state && self.packer.wanting_view(target.object).is_some();
            *self.no_object += u64::from(!waits);
            return waits;
        };
        self.bundles.push(self.channel, &call.message, tick);
        false
    }

    /// The tick that a reliable call is released with, or `None` if it must wait.
    fn reliable_tick(
        &mut self,
        serial: u64,
        target: Target,
        named: &[ObjectId],
        view: Option<u32>,
    ) -> Option<u64> {
        if self.is_after_state {
            return None;
        }
        let staying = view.filter(|&index| self.packer.stays(target, index));
        let Progress { blocked_roots, last_calls, .. } = &mut self.progress;
        let must_wait = blocked_roots.contains(&target.root)
            || staying.is_none() && self.packer.presence(target.object) == Presence::Returning;
        if must_wait && last_calls.get(&target.root).is_none_or(|&last| last < serial) {
            blocked_roots.insert(target.root);
            self.expectations.wait(self.packer, target.object, serial);
            return None;
        }
        if !named.is_empty() {
            named.iter().for_each(|&id| self.packer.ensure_announced(id));
            self.send_awaited(Vec::new(), named);
        }
        let Some(index) = staying else {
            return Some(self.expectations.call(self.packer, self.owed, target, serial));
        };
        *self.called.get_or(index, || 0) |= target.object.bit();
        Some(self.owed.needed(self.packer, target, index))
    }

    /// Tells the client that the next call or message waits for `awaited`, and for the state of the
    /// objects that it names.
    fn send_awaited(&mut self, mut awaited: Vec<Awaited>, named: &[ObjectId]) {
        for &object in named {
            // A returning object is skipped: it has no state on its way that could end the wait.
            let view = self.packer.view_index(object);
            let Some(index) = view.filter(|&view| self.packer.is_sent(view, object)) else {
                continue;
            };
            let target = Target { object, root: self.packer.world.root_of(object) };
            let tick = self.owed.needed(self.packer, target, index);
            if tick != 0 {
                awaited.push(Awaited { block: object.block(), objects: object.bit(), tick });
                let is_ending = self.packer.views[index].leaving() & object.bit() != 0;
                self.expectations.name(object, tick, is_ending);
            }
        }
        for part in awaited.chunks(Awaited::MAX_IN_MESSAGE) {
            let message = Message::new(Topic::Await, Awaited::write(part).finish(), true);
            self.bundles.push(self.channel, &message, 0);
        }
    }
}
