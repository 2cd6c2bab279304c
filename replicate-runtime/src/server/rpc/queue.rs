//! One connection's calls and messages, from being made until they enter its channel.
//!
//! Most enter it in their own tick. A message waits for the spawns that the client is owed, and a
//! call on a returning object for the end of its last copy. Later messages, or later calls on that
//! family, wait behind it.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::inbound::Allowance;
use super::messages::OwedSpawns;
use super::order::Expectations;
use super::presence::Presence;
use crate::base::error::Error;
use crate::base::id::ObjectId;
use crate::event::DroppedCalls;
use crate::protocol::channel::Channel;
use crate::protocol::rpc::Target;
use crate::protocol::wire::{Label, Message};
use crate::server::send::Packer;

/// Up to this weight of stand-ins is left out of a queue's limit. The game has not sent them, and
/// they do not show that the client is behind.
const FREE_STAND_INS: usize = 64 << 20;

#[derive(Clone)]
pub(super) struct Waiting {
    /// Counts the server's messages, in the order in which the game made them.
    pub serial: u64,
    pub message: Message,
    pub follows: Follows,
}

/// The state that a message comes after.
#[derive(Clone)]
pub(super) enum Follows {
    Nothing,
    /// That of the family of a call's object, and of the objects that a reliable one names.
    Family(Target, Arc<[ObjectId]>),
    /// What a reliable message names, and the spawns, which are known once its tick has run.
    World {
        named: Arc<[ObjectId]>,
        spawns: Option<OwedSpawns>,
    },
}

/// A connection has none until its first message, in either direction.
#[derive(Default)]
pub(crate) struct Post {
    pub channel: Channel,
    pub dropped: DroppedCalls,
    /// The messages that are not in the channel yet, and their weight: unreliable, then reliable.
    pub(super) waiting: Vec<Waiting>,
    pub(super) weight: [usize; 2],
    /// No less than the weight of the largest reliable message that the client has not taken.
    largest: usize,
    pub(super) expectations: Expectations,
    /// By how many bytes calls are ahead of the state in a budget.
    pub(super) lead: usize,
    pub(super) overflowed: bool,
    pub(super) allowance: Allowance,
    /// The interest keys that it has only because it asked for them.
    pub keys: BTreeSet<u64>,
}

/// What becomes of a message now.
enum Step {
    /// It enters the channel, with this tick on its label.
    Send(u64),
    Wait,
    Drop,
}

impl Post {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.expectations.is_empty() && self.channel.is_idle()
    }

    /// Whether it has nothing to do until the connection joins.
    pub fn is_settled(&self, joined: bool) -> bool {
        !joined || self.is_idle()
    }

    /// The weight of the reliable messages that the client has not taken.
    pub fn reliable_weight(&self) -> usize {
        self.weight[1] + self.channel.queued(true)
    }

    pub(super) fn largest_message(&self) -> usize {
        self.largest.min(self.reliable_weight())
    }

    pub(super) fn add(&mut self, waiting: Waiting, limit: usize) -> Result<(), Error> {
        let (reliable, largest) = (waiting.message.reliable, self.largest_message());
        let weight = &mut self.weight[usize::from(reliable)];
        let free = if reliable { self.channel.queued_stand_ins().min(FREE_STAND_INS) } else { 0 };
        if *weight + self.channel.queued(reliable) - free < limit {
            *weight += waiting.message.weight();
            self.largest = largest.max(if reliable { waiting.message.weight() } else { 0 });
            self.waiting.push(waiting);
        } else if reliable {
            return Err(Error::QueueFull);
        } else {
            self.dropped.no_room += 1;
        }
        Ok(())
    }

    /// Moves the messages that can go ahead of this tick's state into the channel, and keeps back
    /// the removals that must follow them.
    pub(super) fn release_before_state(&mut self, packer: &mut Packer<'_>) {
        self.waiting.sort_unstable_by_key(|waiting| waiting.serial);
        self.release(packer, false);
        self.expectations.review(packer, &mut self.channel);
    }

    /// Moves the messages that have waited for this tick's spawns. Only reliable ones wait on.
    pub(super) fn release_after_state(&mut self, packer: &mut Packer<'_>) {
        self.release(packer, true);
    }

    /// For each family, its last reliable call on a copy that is ending. The removal cannot wait
    /// for a member to return, so the calls up to that one go at once.
    fn last_calls_before_removals(&self, packer: &Packer<'_>) -> HashMap<ObjectId, u64> {
        let calls = self.waiting.iter().filter_map(|waiting| match waiting.follows {
            Follows::Family(Target { object, root }, _) if waiting.message.reliable => {
                let is_in_family = object != root || !packer.world.family_of(root).is_empty();
                (is_in_family && packer.presence(object) == Presence::Ending)
                    .then_some((root, waiting.serial))
            }
            _ => None,
        });
        calls.collect()
    }

    fn release(&mut self, packer: &mut Packer<'_>, is_after_state: bool) {
        let last_calls = self.last_calls_before_removals(packer);
        let (mut blocked_roots, mut are_messages_blocked) = (HashSet::default(), false);
        let mut has_taken_spawns = false;
        self.waiting.retain_mut(|Waiting { serial, message, follows }| {
            let step = match follows {
                Follows::Nothing => Step::Send(0),
                Follows::Family(target, _) if !message.reliable => {
                    unreliable_step(packer, *target, is_after_state)
                }
                Follows::Family(..) if is_after_state => Step::Wait,
                Follows::Family(target, named) => {
                    let last = last_calls.get(&target.root);
                    let must_wait = blocked_roots.contains(&target.root)
                        || packer.presence(target.object) == Presence::Returning;
                    if must_wait && last.is_none_or(|last| *last < *serial) {
                        blocked_roots.insert(target.root);
                        self.expectations.wait(packer, target.object, *serial);
                        Step::Wait
                    } else {
                        named.iter().for_each(|&id| packer.promise(id));
                        let (expectations, channel) = (&mut self.expectations, &mut self.channel);
                        OwedSpawns::default().announce(named, packer, expectations, channel);
                        Step::Send(self.expectations.call(packer, *target, *serial))
                    }
                }
                Follows::World { named, spawns } => {
                    let spawns = spawns.get_or_insert_with(|| {
                        match std::mem::replace(&mut has_taken_spawns, true) {
                            true => OwedSpawns::default(),
                            false => OwedSpawns::take_new(packer),
                        }
                    });
                    are_messages_blocked = are_messages_blocked || !spawns.are_sent(packer);
                    if are_messages_blocked {
                        Step::Wait
                    } else {
                        spawns.announce(named, packer, &mut self.expectations, &mut self.channel);
                        Step::Send(0)
                    }
                }
            };
            match step {
                Step::Wait => return true,
                Step::Send(tick) => {
                    let label = Label { tick, ..message.label };
                    self.channel.push(Message { label, ..message.clone() });
                }
                Step::Drop => self.dropped.no_object += 1,
            }
            self.weight[usize::from(message.reliable)] -= message.weight();
            false
        });
    }
}

/// An unreliable call goes only if its object's spawn has been sent by the end of its tick.
fn unreliable_step(packer: &mut Packer<'_>, target: Target, is_after_state: bool) -> Step {
    let id = target.object;
    if packer.is_among(id, |view| view.served() & (view.announced | view.leaving())) {
        Step::Send(packer.needed_tick(target))
    } else if packer.wanting_view(id).is_some() && !is_after_state {
        Step::Wait
    } else {
        Step::Drop
    }
}
