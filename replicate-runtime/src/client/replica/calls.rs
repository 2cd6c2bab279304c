//! Holds the server's calls and messages until the state that they follow has come, and runs them.
//!
//! Reliable calls on one family run in the order in which they were made. If the state that a
//! reliable call waits for will never come, the server sends a *release*, which ends the wait, and
//! perhaps a [`StandIn`] to run on. An unreliable call expires instead.
//!
//! The first packet of a tick has every held call looked at. Any other packet costs only the calls
//! that it brings or concerns, since a tick with thousands of calls also has many packets.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::Game;
use super::callee::{run, target_of};
use super::decode::Staged;
use super::slots::{Slot, Slots};
use super::stand_in::{StandIn, StandIns};
use super::storage::Storage;
use crate::base::error::PacketError;
use crate::base::id::ObjectId;
use crate::base::mask::ones;
use crate::model::rpc::RpcSpec;
use crate::protocol::rpc::Arrival;
use crate::protocol::wire::{Awaited, Coding, Label, Message, read_release};

/// The limit on the weight of the calls that wait. Weight estimates memory, in bytes.
const MAX_WEIGHT: usize = 64 << 20;
/// How many ticks an unreliable call waits.
const UNRELIABLE_TICKS: u64 = 64;

/// An object's block, and its slot there.
type Place = (usize, usize);

/// Calls that keep their order among themselves.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Lane {
    /// The reliable calls on the family with this root.
    Family(ObjectId),
    /// The messages that wait for state.
    Messages,
}

struct HeldCall {
    arrival: Arrival,
    lane: Option<Lane>,
    /// Calls are numbered from 1 as they arrive.
    number: u64,
    /// The tick that the call's object must have reached.
    needs_tick: u64,
    /// The state of other objects that the call waits for.
    awaited: Vec<Awaited>,
    /// The one of those that it was last found to wait for.
    lacking: Option<Place>,
    /// The tick at which an unreliable call is dropped. `None` for a reliable call.
    expires: Option<u64>,
    weight: usize,
}

impl HeldCall {
    fn target(&self) -> Option<Place> {
        self.arrival.object.map(|id| (id.block(), id.slot()))
    }
}

/// The calls that have had to wait, by number, and the ways to find them.
#[derive(Default)]
struct Waiting {
    calls: HashMap<u64, HeldCall>,
    by_lane: BTreeSet<(Lane, u64)>,
    /// Each call under its target, and under the object that it lacks.
    by_place: BTreeSet<(Place, u64)>,
}

impl Waiting {
    fn insert(&mut self, call: HeldCall) {
        self.by_lane.extend(call.lane.map(|lane| (lane, call.number)));
        self.by_place.extend(
            call.target().into_iter().chain(call.lacking).map(|place| (place, call.number)),
        );
        self.calls.insert(call.number, call);
    }

    fn remove(&mut self, number: u64) -> Option<HeldCall> {
        let call = self.calls.remove(&number)?;
        call.lane.inspect(|&lane| _ = self.by_lane.remove(&(lane, number)));
        for place in call.target().into_iter().chain(call.lacking) {
            self.by_place.remove(&(place, number));
        }
        Some(call)
    }

    /// The numbers of a lane's calls, in order.
    fn in_lane(&self, lane: Lane) -> impl Iterator<Item = u64> {
        self.by_lane.range((lane, 0)..=(lane, u64::MAX)).map(|&(_, number)| number)
    }

    /// The numbers of the calls that any of some objects of a block concern.
    fn at(&self, block: usize, objects: u64) -> impl Iterator<Item = u64> {
        let (first, last) = (objects.trailing_zeros() as usize, objects.ilog2() as usize);
        let near = self.by_place.range(((block, first), 0)..=((block, last), u64::MAX));
        near.filter(move |((_, slot), _)| objects >> slot & 1 == 1).map(|&(_, number)| number)
    }
}

/// What a part of a packet does to copies, as far as it matters to their calls.
struct Part {
    tick: u64,
    /// The newest tick of any packet.
    newest: u64,
    /// A call does not run on an initial state, since the rest of the packet has newer state.
    starting: HashSet<Place>,
    /// The copies that are about to end or freeze.
    ending: HashSet<Place>,
}

fn places(part: &[Staged], is_included: impl Fn(&Staged) -> bool) -> HashSet<Place> {
    part.iter().filter(|staged| is_included(staged)).map(|it| (it.block, it.slot)).collect()
}

enum Action {
    Run,
    Wait,
    Drop,
}

#[derive(Default)]
pub(crate) struct HeldCalls {
    /// The calls that have arrived since the last run.
    new: Vec<HeldCall>,
    waiting: Waiting,
    /// The waiting calls that the next run is to look at.
    due: BTreeSet<u64>,
    /// The last tick in which all were due.
    reviewed_tick: u64,
    /// The number of the newest call.
    count: u64,
    /// The weight of the calls and stand-ins.
    weight: usize,
    /// What the next reliable call or message is to wait for.
    awaited: Vec<Awaited>,
    /// Each is kept while calls on its object are held.
    stand_ins: StandIns,
    /// The objects whose stand-ins may have no calls left.
    maybe_unneeded: Vec<ObjectId>,
    /// For each released object, the number of the last call that need not wait for it.
    releases: HashMap<ObjectId, u64>,
    /// The same, by block and slot.
    released_slots: HashMap<Place, u64>,
    dropped: u64,
}

impl HeldCalls {
    /// Whether [`run_ready`](Self::run_ready) has nothing to do.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.weight == 0 && self.stand_ins.is_empty() && self.releases.is_empty()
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
    pub(super) fn hold(&mut self, arrival: Arrival, spec: &RpcSpec, needs_tick: u64, tick: u64) {
        let reliable = !spec.unreliable;
        let lane = match arrival.root {
            Some(root) => reliable.then_some(Lane::Family(root)),
            None => spec.waits_for_state().then_some(Lane::Messages),
        };
        let awaited = if reliable { std::mem::take(&mut self.awaited) } else { Vec::new() };
        let expires = (!reliable).then_some(tick + UNRELIABLE_TICKS);
        let weight = arrival.weight + size_of_val(&awaited[..]);
        (self.weight, self.count) = (self.weight + weight, self.count + 1);
        let (number, lacking) = (self.count, None);
        self.new.push(HeldCall {
            arrival,
            lane,
            number,
            needs_tick,
            awaited,
            lacking,
            expires,
            weight,
        });
    }

    pub(super) fn take_stand_in(
        &mut self,
        bytes: &[u8],
        storage: &mut Storage,
    ) -> Result<(), PacketError> {
        let (id, stand_in) = StandIn::read(bytes, storage)?;
        let weight = Message::weight_of(bytes.len());
        let replaced = self.stand_ins.insert(id, (stand_in, weight));
        self.maybe_unneeded.push(id);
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
        self.due.extend(self.waiting.at(id.block(), id.bit()));
        Ok(())
    }

    /// Whether no more state is coming for a call's own object. Only reliable calls keep their order
    /// with releases: an unreliable one that came before a release may have been made long after it.
    fn is_released(&self, call: &HeldCall) -> bool {
        let last = call.arrival.object.and_then(|id| self.releases.get(&id));
        call.expires.is_none() && last.is_some_and(|&last| call.number <= last)
    }

    /// Drops the stand-ins that no call needs any more.
    fn drop_stand_ins(&mut self) {
        for id in self.maybe_unneeded.drain(..) {
            let is_on_it = |number| self.waiting.calls[&number].arrival.object == Some(id);
            if !self.waiting.at(id.block(), id.bit()).any(is_on_it) {
                self.weight -= self.stand_ins.remove(&id).map_or(0, |(_, weight)| weight);
            }
        }
    }

    /// Drops the releases that are older than every call.
    fn drop_releases(&mut self) {
        if !self.releases.is_empty() {
            let oldest = self.waiting.calls.keys().min().copied().unwrap_or(u64::MAX);
            self.releases.retain(|_, last| *last >= oldest);
            self.released_slots.retain(|_, last| *last >= oldest);
        }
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
        let is_new_tick = std::mem::replace(&mut self.reviewed_tick, newest) != newest;
        if is_new_tick {
            self.due.extend(self.waiting.calls.keys());
        } else if !self.waiting.calls.is_empty() {
            for updates in part.chunk_by(|a, b| a.block == b.block) {
                let objects = updates.iter().fold(0, |set, staged| set | 1 << staged.slot);
                self.due.extend(self.waiting.at(updates[0].block, objects));
            }
        }
        let starting = places(part, |staged| matches!(staged.coding, Coding::LateSpawn { .. }));
        let ending = places(part, |staged| staged.freezes() || staged.removal.is_some());
        let part = &Part { tick, newest, starting, ending };
        let forced = self.force_lanes(part, slots);

        let mut new = std::mem::take(&mut self.new);
        let mut arrivals = new.drain(..);
        while let Some(mut call) = self.next_due().or_else(|| arrivals.next()) {
            let last_forced = call.lane.and_then(|lane| forced.get(&lane));
            let ahead = call.lane.and_then(|lane| self.waiting.in_lane(lane).next());
            let action = match ahead {
                _ if last_forced.is_some_and(|&last| call.number <= last) => Action::Run,
                Some(ahead) if ahead < call.number => Action::Wait,
                _ => self.decide(&mut call, part, slots, storage),
            };
            if matches!(action, Action::Wait) {
                self.waiting.insert(call);
                continue;
            }
            // The next of its lane may have waited only for this one.
            self.due.extend(ahead);
            self.weight -= call.weight;
            let object = call.arrival.object;
            match action {
                Action::Run => run(call.arrival, &mut self.stand_ins, slots, storage, game),
                _ => self.dropped += 1,
            }
            self.maybe_unneeded.extend(object.filter(|id| self.stand_ins.contains_key(id)));
        }
        drop(arrivals);
        self.new = new;

        self.drop_stand_ins();
        if is_new_tick || self.waiting.calls.is_empty() {
            self.drop_releases();
        }
        debug_assert_eq!(self.waiting.calls.is_empty(), self.weight == 0, "weights add up");
    }

    fn next_due(&mut self) -> Option<HeldCall> {
        self.waiting.remove(self.due.pop_first()?)
    }

    /// By lane, the last call whose copy ends in `part`. It must run now, and so must the calls before
    /// it, to keep their order.
    fn force_lanes(&mut self, part: &Part, slots: &Slots) -> HashMap<Lane, u64> {
        let is_last_chance = |call: &&HeldCall| {
            call.target().is_some_and(|place| part.ending.contains(&place))
                && (part.tick >= call.needs_tick || self.is_released(call))
                && call.arrival.object.is_some_and(|id| slots.get(id).is_ok())
        };
        let calls = self.due.iter().map(|number| &self.waiting.calls[number]).chain(&self.new);
        let forced: HashMap<_, _> = calls
            .filter(is_last_chance)
            .filter_map(|call| Some((call.lane?, call.number)))
            .collect();
        self.due.extend(forced.keys().filter_map(|&lane| self.waiting.in_lane(lane).next()));
        forced
    }

    /// Runs the calls that still wait, once the server has sent all that it will. A reliable call
    /// is dropped only if the server ran out of time before it had sent the call's object.
    pub(super) fn run_last(&mut self, slots: &mut Slots, storage: &mut Storage, game: &mut Game) {
        self.due.extend(self.waiting.calls.keys());
        let mut arrivals = std::mem::take(&mut self.new).into_iter();
        while let Some(call) = self.next_due().or_else(|| arrivals.next()) {
            self.weight -= call.weight;
            let can_run = |id: ObjectId| {
                let is_provided = self.stand_ins.contains_key(&id) || self.is_released(&call);
                target_of(&call.arrival, slots, storage).is_some()
                    || call.expires.is_none() && is_provided
            };
            match call.arrival.object.is_none_or(can_run) {
                true => run(call.arrival, &mut self.stand_ins, slots, storage, game),
                false => self.dropped += 1,
            }
        }
        self.maybe_unneeded.extend(self.stand_ins.keys());
    }

    /// Whether a call on a copy that `part` ends must follow a call whose target is in `rest`. If
    /// so, the barrier between the two is ignored, to keep the order of the calls.
    pub(super) fn must_cross_barrier(&self, part: &[Staged], rest: &[Staged]) -> bool {
        let ending = places(part, |staged| !self.is_empty() && staged.removal.is_some());
        let ends = |call: &HeldCall| call.target().is_some_and(|place| ending.contains(&place));
        let call = |number| &self.waiting.calls[&number];
        let near = ending.iter().flat_map(|&(block, slot)| self.waiting.at(block, 1 << slot));
        let last_calls = near.map(call).chain(&self.new).filter(|call| ends(call));
        let lanes: HashSet<_> = last_calls.filter_map(|call| call.lane).collect();
        if lanes.is_empty() {
            return false;
        }
        let (rest, mut awaiting) = (places(rest, |_| true), HashSet::default());
        let waiting = lanes.iter().flat_map(|&lane| self.waiting.in_lane(lane)).map(call);
        waiting.chain(&self.new).filter(|call| call.lane.is_some()).any(|call| {
            if !ends(call) && call.target().is_some_and(|place| rest.contains(&place)) {
                awaiting.insert(call.lane);
            }
            ends(call) && awaiting.contains(&call.lane)
        })
    }

    /// Whether the state of the other objects that a call waits for has come. What has come is
    /// removed from the call's list.
    fn has_awaited(&self, call: &mut HeldCall, slots: &Slots, storage: &Storage) -> bool {
        while let Some(&Awaited { block, objects, tick }) = call.awaited.last() {
            let has_come = |&(block, slot): &Place| {
                let released = || self.released_slots.get(&(block, slot));
                reached_tick(slots.at(block, slot), storage) >= tick
                    || released().is_some_and(|&last| call.number <= last)
            };
            call.lacking = ones(objects).map(|slot| (block, slot)).find(|place| !has_come(place));
            // `NO_STATE` waits for the connection to close. It names no object that a release could.
            if tick == Label::NO_STATE || call.lacking.is_some() {
                return false;
            }
            call.awaited.pop();
        }
        true
    }

    /// Decides on a call that no other is ahead of.
    fn decide(&self, call: &mut HeldCall, part: &Part, slots: &Slots, storage: &Storage) -> Action {
        if call.target().is_some_and(|place| part.starting.contains(&place))
            || (call.lane.is_some() && !self.has_awaited(call, slots, storage))
        {
            return Action::Wait;
        }
        let Some(place) = call.target() else { return Action::Run };
        let is_due = part.tick >= call.needs_tick && part.ending.contains(&place)
            || reached_tick(slots.at(place.0, place.1), storage) >= call.needs_tick
            || self.is_released(call);
        let is_live = || target_of(&call.arrival, slots, storage).is_some_and(|it| !it.is_frozen());
        match call.expires {
            None if is_due => Action::Run,
            Some(_) if is_due && is_live() => Action::Run,
            Some(tick) if is_due || tick <= part.newest => Action::Drop,
            _ => Action::Wait,
        }
    }
}

/// The newest tick at which the client has heard anything about a slot.
fn reached_tick(slot: Option<&Slot>, storage: &Storage) -> u64 {
    slot.map_or(0, |slot| storage.version(slot).tick().max(slot.frozen_at()))
}
