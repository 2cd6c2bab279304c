//! Holds the server's calls and messages until the state that they follow has come, and runs them.
//!
//! Reliable calls on one family run in the order in which they were made. If the state that a
//! reliable call waits for will never come, the server sends a *release*, which ends the wait, and
//! perhaps a [`StandIn`] to run on. An unreliable call expires instead.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::Game;
use super::decode::Staged;
use super::slots::{Slot, Slots};
use super::stand_in::StandIn;
use super::storage::Storage;
use crate::base::error::PacketError;
use crate::base::id::ObjectId;
use crate::base::mask::ones;
use crate::event::{ClientEvent, EventObject};
use crate::protocol::rpc::Arrival;
use crate::protocol::wire::{Awaited, Coding, Label, Message, read_release};

/// The limit on the weight of the calls that wait. Weight estimates memory, in bytes.
const MAX_WEIGHT: usize = 64 << 20;
/// How many ticks an unreliable call waits.
const UNRELIABLE_TICKS: u64 = 64;

struct HeldCall {
    arrival: Arrival,
    /// Calls are numbered from 1 as they arrive.
    number: u64,
    /// The tick that the call's object must have reached.
    needs_tick: u64,
    /// The state of other objects that the call waits for.
    awaited: Vec<Awaited>,
    /// The tick at which an unreliable call is dropped. `None` for a reliable call.
    expires: Option<u64>,
    weight: usize,
}

impl HeldCall {
    /// For a reliable call, the root of the family within which it keeps its order.
    fn ordering_root(&self) -> Option<ObjectId> {
        self.arrival.root.filter(|_| self.expires.is_none())
    }
}

enum Action {
    Run,
    Wait,
    Drop,
}

#[derive(Default)]
pub(crate) struct HeldCalls {
    calls: VecDeque<HeldCall>,
    /// The number of the newest call.
    count: u64,
    /// The weight of `calls` and `stand_ins`.
    weight: usize,
    /// What the next reliable call or message is to wait for.
    awaited: Vec<Awaited>,
    /// Each stand-in with its weight. It is kept while calls on its object are held.
    stand_ins: HashMap<ObjectId, (StandIn, usize)>,
    /// For each released object, the number of the last call that need not wait for it.
    releases: HashMap<ObjectId, u64>,
    /// The same, by block and slot.
    released_slots: HashMap<(usize, usize), u64>,
    /// During `run_ready`: the roots of the families in which a reliable call has had to wait.
    blocked: HashSet<ObjectId>,
    dropped: u64,
}

impl HeldCalls {
    /// Whether [`run_ready`](Self::run_ready) has nothing to do.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.stand_ins.is_empty() && self.releases.is_empty()
    }

    /// Whether another message can be taken in.
    pub fn has_room(&self) -> bool {
        self.weight + (self.awaited.len() + self.releases.len()) * size_of::<Awaited>() < MAX_WEIGHT
    }

    /// How many calls have been dropped for lack of a copy, on all connections.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    pub(super) fn clear(&mut self) {
        *self = Self { dropped: self.dropped, ..Self::default() };
    }

    /// Takes in a call or message from a packet of `tick`.
    pub(super) fn hold(&mut self, arrival: Arrival, reliable: bool, needs_tick: u64, tick: u64) {
        let awaited = if reliable { std::mem::take(&mut self.awaited) } else { Vec::new() };
        let expires = (!reliable).then_some(tick + UNRELIABLE_TICKS);
        let weight = arrival.weight + size_of_val(&awaited[..]);
        (self.weight, self.count) = (self.weight + weight, self.count + 1);
        let number = self.count;
        self.calls.push_back(HeldCall { arrival, number, needs_tick, awaited, expires, weight });
    }

    pub(super) fn take_stand_in(
        &mut self,
        bytes: &[u8],
        storage: &mut Storage,
    ) -> Result<(), PacketError> {
        let (id, stand_in) = StandIn::read(bytes, storage)?;
        let weight = Message::weight_of(bytes.len());
        let replaced = self.stand_ins.insert(id, (stand_in, weight));
        self.weight = self.weight + weight - replaced.map_or(0, |(_, weight)| weight);
        Ok(())
    }

    pub(super) fn take_awaited(&mut self, bytes: &[u8]) -> Result<(), PacketError> {
        Awaited::read(bytes).map(|list| self.awaited.extend(list))
    }

    pub(super) fn take_release(&mut self, bytes: &[u8]) -> Result<(), PacketError> {
        let id = read_release(bytes)?;
        self.releases.insert(id, self.count);
        self.released_slots.insert((id.block(), id.slot()), self.count);
        Ok(())
    }

    /// Whether no more state is coming for a call's own object.
    fn is_released(&self, call: &HeldCall) -> bool {
        let last = call.arrival.object.and_then(|id| self.releases.get(&id));
        last.is_some_and(|&last| call.number <= last)
    }

    /// Drops the stand-ins and releases that no call needs any more.
    fn drop_unneeded(&mut self) {
        let oldest = self.calls.front().map_or(u64::MAX, |call| call.number);
        self.releases.retain(|_, last| *last >= oldest);
        self.released_slots.retain(|_, last| *last >= oldest);
        if !self.stand_ins.is_empty() {
            let called: HashSet<_> =
                self.calls.iter().filter_map(|call| call.arrival.object).collect();
            let unneeded = self.stand_ins.extract_if(|id, _| !called.contains(id));
            self.weight -= unneeded.map(|(_, (_, weight))| weight).sum::<usize>();
        }
        debug_assert!(!self.calls.is_empty() || self.weight == 0, "every weight is given back");
    }

    /// Runs the calls that are ready, after `part` of a packet of `tick` has been written. No more
    /// state will come for the copies that `part` ends or freezes, so their calls run too.
    pub(super) fn run_ready(
        &mut self,
        part: &[Staged],
        (tick, newest): (u64, u64),
        slots: &mut Slots,
        storage: &mut Storage,
        game: &mut Game,
    ) {
        // A call does not run on an initial state, since the rest of the packet has newer state.
        let starting =
            part.iter().filter(|staged| matches!(staged.coding, Coding::LateSpawn { .. }));
        let starting: HashSet<_> = starting.map(|staged| (staged.block, staged.slot)).collect();
        let ending = part.iter().filter(|staged| staged.freezes() || staged.removal.is_some());
        let ending: HashSet<_> = ending.map(|staged| (staged.block, staged.slot)).collect();
        let is_last_chance = |call: &HeldCall| {
            call.arrival.object.is_some_and(|id| {
                ending.contains(&(id.block(), id.slot()))
                    && (tick >= call.needs_tick || self.is_released(call))
                    && slots.get(id).is_ok()
            })
        };
        // Reliable calls keep their order, so the earlier calls of the same family must run too.
        let forced = self.calls.iter().filter(|call| is_last_chance(call));
        let forced: HashMap<_, _> =
            forced.filter_map(|call| Some((call.ordering_root()?, call.number))).collect();
        self.blocked.clear();
        let mut are_messages_blocked = false;
        for _ in 0..self.calls.len() {
            let Some(mut call) = self.calls.pop_front() else { break };
            let root = call.ordering_root();
            let last_forced = root.and_then(|root| forced.get(&root));
            let object = call.arrival.object;
            let action = match object {
                _ if last_forced.is_some_and(|&last| call.number <= last) => Action::Run,
                _ if root.is_some_and(|root| self.blocked.contains(&root)) => Action::Wait,
                Some(id) if starting.contains(&(id.block(), id.slot())) => Action::Wait,
                Some(_) if !self.has_awaited(&mut call, slots, storage) => Action::Wait,
                Some(id) => {
                    let ends = tick >= call.needs_tick && ending.contains(&(id.block(), id.slot()));
                    self.decide(&call, id, newest, ends, slots, storage)
                }
                None if storage.schema().rpcs()[call.arrival.rpc].spec.waits_for_state() => {
                    are_messages_blocked =
                        are_messages_blocked || !self.has_awaited(&mut call, slots, storage);
                    if are_messages_blocked { Action::Wait } else { Action::Run }
                }
                None => Action::Run,
            };
            self.weight -= if matches!(action, Action::Wait) { 0 } else { call.weight };
            match action {
                Action::Run => self.run(call.arrival, slots, storage, game),
                Action::Wait => {
                    self.blocked.extend(root);
                    self.calls.push_back(call);
                }
                Action::Drop => self.dropped += 1,
            }
        }
        self.drop_unneeded();
    }

    /// Runs the calls that still wait, once the server has sent all that it will. A reliable call
    /// is dropped only if the server ran out of time before it had sent the call's object.
    pub(super) fn run_last(&mut self, slots: &mut Slots, storage: &mut Storage, game: &mut Game) {
        while let Some(call) = self.calls.pop_front() {
            let can_run = |id: ObjectId| {
                let is_provided = self.stand_ins.contains_key(&id) || self.is_released(&call);
                target_of(&call.arrival, slots, storage).is_some()
                    || call.expires.is_none() && is_provided
            };
            match call.arrival.object.is_none_or(can_run) {
                true => self.run(call.arrival, slots, storage, game),
                false => self.dropped += 1,
            }
        }
    }

    /// Whether a call on a copy that `part` ends must follow a call whose target is in `rest`. If
    /// so, the barrier between the two is ignored, to keep the order of the calls.
    pub(super) fn must_cross_barrier(&self, part: &[Staged], rest: &[Staged]) -> bool {
        let slot_of = |id: ObjectId| (id.block(), id.slot());
        let calls = || {
            let reliable = self.calls.iter().filter(|call| call.expires.is_none());
            reliable.filter_map(|call| call.arrival.object.zip(call.arrival.root))
        };
        let ending = part.iter().filter(|staged| !self.is_empty() && staged.removal.is_some());
        let ending: HashSet<_> = ending.map(|staged| (staged.block, staged.slot)).collect();
        if ending.is_empty() || !calls().any(|(id, _)| ending.contains(&slot_of(id))) {
            return false;
        }
        let rest: HashSet<_> = rest.iter().map(|staged| (staged.block, staged.slot)).collect();
        let mut awaiting = HashSet::default();
        calls().any(|(id, root)| {
            let ends = ending.contains(&slot_of(id));
            if !ends && rest.contains(&slot_of(id)) {
                awaiting.insert(root);
            }
            ends && awaiting.contains(&root)
        })
    }

    /// Whether the state of the other objects that a call waits for has come. What has come is
    /// removed from the call's list.
    fn has_awaited(&self, call: &mut HeldCall, slots: &Slots, storage: &Storage) -> bool {
        while let Some(&Awaited { block, objects, tick }) = call.awaited.last() {
            let has_come = |slot| {
                let released = || self.released_slots.get(&(block, slot));
                reached_tick(slots.at(block, slot), storage) >= tick
                    || released().is_some_and(|&last| call.number <= last)
            };
            // `NO_STATE` waits for the connection to close. It names no object that a release could.
            if tick == Label::NO_STATE || !ones(objects).all(has_come) {
                return false;
            }
            call.awaited.pop();
        }
        true
    }

    /// Decides on a call that waits for nothing but its own object. `ends` is true if that object's
    /// copy is about to end or freeze.
    fn decide(
        &self,
        call: &HeldCall,
        id: ObjectId,
        newest: u64,
        ends: bool,
        slots: &Slots,
        storage: &Storage,
    ) -> Action {
        let is_due = ends
            || reached_tick(slots.at(id.block(), id.slot()), storage) >= call.needs_tick
            || self.is_released(call);
        let is_live = || target_of(&call.arrival, slots, storage).is_some_and(|it| !it.is_frozen());
        match call.expires {
            None if is_due => Action::Run,
            Some(_) if is_due && is_live() => Action::Run,
            Some(tick) if is_due || tick <= newest => Action::Drop,
            _ => Action::Wait,
        }
    }

    /// Runs a call on its copy, or else on a stand-in. A call without a handler becomes an event.
    fn run(&mut self, arrival: Arrival, slots: &mut Slots, storage: &mut Storage, game: &mut Game) {
        let schema = storage.schema().clone();
        let rpc = &schema.rpcs()[arrival.rpc];
        let copy = target_of(&arrival, slots, storage).map(Slot::index);
        let unhandled = match (arrival.object.zip(rpc.target), copy) {
            (None, _) => arrival.run(rpc, None),
            (Some(_), Some(index)) => {
                let slot = &mut slots[index];
                let object = storage.event_object(slot);
                arrival.run(rpc, Some((object, storage.callee(slot, &mut game.contexts))))
            }
            (Some((id, object_type)), None) => {
                let default = || StandIn::new(id, object_type, &schema);
                let (stand_in, _) = self.stand_ins.entry(id).or_insert_with(|| (default(), 0));
                if stand_in.object_type() != object_type {
                    *stand_in = default();
                }
                let object_type = storage.table(object_type).object_type;
                let object = EventObject { id, object_type, tag: None };
                arrival.run(rpc, Some((object, stand_in.callee(id, &mut game.contexts))))
            }
        };
        if let Some(unhandled) = unhandled {
            unhandled.queue(&mut game.events, |call| ClientEvent::Call { call });
        }
    }
}

/// The newest tick at which the client has heard anything about a slot.
fn reached_tick(slot: Option<&Slot>, storage: &Storage) -> u64 {
    slot.map_or(0, |slot| storage.version(slot).tick().max(slot.frozen_at()))
}

/// The slot of the copy that a call is on, if the client has that copy.
fn target_of<'a>(arrival: &Arrival, slots: &'a Slots, storage: &Storage) -> Option<&'a Slot> {
    let slot = slots.get(arrival.object?).ok()?;
    (storage.schema().rpcs()[arrival.rpc].target == Some(slot.object_type())).then_some(slot)
}
