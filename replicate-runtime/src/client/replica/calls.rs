//! Holds the server's calls and messages until the state that they follow has come, and runs them.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::copies::Copies;
use super::decode::Staged;
use super::stand_in::StandIn;
use crate::base::error::PacketError;
use crate::base::id::ObjectId;
use crate::base::mask::ones;
use crate::event::{ClientEvent, EventObject};
use crate::model::rpc::Callee;
use crate::protocol::rpc::Arrival;
use crate::protocol::wire::{Awaited, Coding, Label, Message, read_release};

/// The most weight of calls that wait.
const MAX_WEIGHT: usize = 64 << 20;
/// How many ticks an unreliable call waits.
const UNRELIABLE_TICKS: u64 = 64;

struct HeldCall {
    arrival: Arrival,
    /// Its place among all that the client has held.
    number: u64,
    /// The tick that its copy must have.
    needs: u64,
    /// The state of other objects that it waits for.
    awaited: Vec<Awaited>,
    /// The tick at which an unreliable one is given up.
    expires: Option<u64>,
    weight: usize,
}

impl HeldCall {
    /// The root among whose calls a reliable one keeps its place.
    fn ordering_root(&self) -> Option<ObjectId> {
        self.arrival.root.filter(|_| self.expires.is_none())
    }
}

#[derive(Default)]
pub(crate) struct HeldCalls {
    calls: VecDeque<HeldCall>,
    /// How many have ever been held.
    count: u64,
    weight: usize,
    /// What the next reliable call or message is to wait for.
    awaited: Vec<Awaited>,
    /// Each with its weight, for as long as calls on its object are held.
    stand_ins: HashMap<ObjectId, (StandIn, usize)>,
    /// The objects that the calls up to a number stop waiting for, by id and by block and slot.
    releases: HashMap<ObjectId, u64>,
    released_slots: HashMap<(usize, usize), u64>,
    /// The root objects of which a reliable call has been passed over in this round.
    blocked: HashSet<ObjectId>,
    /// Those that found no copy, since the client last took the count.
    pub dropped: u64,
}

impl HeldCalls {
    /// Whether `run_calls` has nothing to do.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.stand_ins.is_empty() && self.releases.is_empty()
    }

    /// Whether another message can be taken in.
    pub fn has_room(&self) -> bool {
        self.weight + (self.awaited.len() + self.releases.len()) * size_of::<Awaited>() < MAX_WEIGHT
    }

    fn hold(&mut self, arrival: Arrival, needs: u64, expires: Option<u64>, awaited: Vec<Awaited>) {
        let weight = arrival.weight + size_of_val(&awaited[..]);
        (self.weight, self.count) = (self.weight + weight, self.count + 1);
        let number = self.count;
        self.calls.push_back(HeldCall { arrival, number, needs, awaited, expires, weight });
    }

    pub fn take_awaited(&mut self, bytes: &[u8]) -> Result<(), PacketError> {
        Awaited::read(bytes).map(|list| self.awaited.extend(list))
    }

    pub fn take_release(&mut self, bytes: &[u8]) -> Result<(), PacketError> {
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
    fn tidy(&mut self) {
        let oldest = self.calls.front().map_or(u64::MAX, |call| call.number);
        self.releases.retain(|_, last| *last >= oldest);
        self.released_slots.retain(|_, last| *last >= oldest);
        if !self.stand_ins.is_empty() {
            let called: HashSet<_> =
                self.calls.iter().filter_map(|call| call.arrival.object).collect();
            let unneeded = self.stand_ins.extract_if(|id, _| !called.contains(id));
            self.weight -= unneeded.map(|(_, (_, weight))| weight).sum::<usize>();
        }
    }
}

enum Fate {
    Run,
    Wait,
    Drop,
}

impl Copies {
    /// Takes in a call or message, whose label has `needs`, from a packet of `tick`.
    pub fn hold_call(&mut self, arrival: Arrival, needs: u64, tick: u64) {
        let spec = self.schema.rpcs()[arrival.rpc].spec;
        let awaited = if spec.reliable { std::mem::take(&mut self.held.awaited) } else { vec![] };
        self.held.hold(
            arrival,
            needs,
            (!spec.reliable).then_some(tick + UNRELIABLE_TICKS),
            awaited,
        );
    }

    pub fn take_stand_in(&mut self, bytes: &[u8]) -> Result<(), PacketError> {
        let ((id, stand_in), weight) =
            (self.read_stand_in(bytes)?, Message::weight_of(bytes.len()));
        let replaced = self.held.stand_ins.insert(id, (stand_in, weight));
        self.held.weight = self.held.weight + weight - replaced.map_or(0, |(_, weight)| weight);
        Ok(())
    }

    /// Runs the calls that are ready, once `part` of a packet of `tick` has been written. No later
    /// state is coming for the copies that it is about to end or freeze, so their calls run too.
    pub(super) fn run_calls(&mut self, part: &[Staged], tick: u64, newest: u64) {
        // The rest of the packet has the state that follows these starting states.
        let born = part.iter().filter(|staged| matches!(staged.coding, Coding::LateSpawn { .. }));
        let born: HashSet<_> = born.map(|staged| (staged.block, staged.slot)).collect();
        let ending = part.iter().filter(|staged| staged.freezes() || staged.removal.is_some());
        let ending: HashSet<_> = ending.map(|staged| (staged.block, staged.slot)).collect();
        let is_last_chance = |call: &HeldCall| {
            call.arrival.object.is_some_and(|id| {
                ending.contains(&(id.block(), id.slot()))
                    && (tick >= call.needs || self.held.is_released(call))
                    && self.find(id).is_ok()
            })
        };
        // The earlier calls of their families cannot wait either.
        let hurried = self.held.calls.iter().filter(|call| is_last_chance(call));
        let hurried: HashMap<_, _> =
            hurried.filter_map(|call| Some((call.ordering_root()?, call.number))).collect();
        self.held.blocked.clear();
        let mut are_messages_blocked = false;
        for _ in 0..self.held.calls.len() {
            let Some(mut call) = self.held.calls.pop_front() else { break };
            let root = call.ordering_root();
            let last_hurried = root.and_then(|root| hurried.get(&root));
            let object = call.arrival.object;
            let fate = match object {
                _ if last_hurried.is_some_and(|&last| call.number <= last) => Fate::Run,
                _ if root.is_some_and(|root| self.held.blocked.contains(&root)) => Fate::Wait,
                Some(id) if born.contains(&(id.block(), id.slot())) => Fate::Wait,
                Some(_) if !self.has_awaited(&mut call) => Fate::Wait,
                Some(id) => {
                    let ends = tick >= call.needs && ending.contains(&(id.block(), id.slot()));
                    self.fate(&call, id, newest, ends)
                }
                None if self.schema.rpcs()[call.arrival.rpc].spec.waits_for_state() => {
                    are_messages_blocked = are_messages_blocked || !self.has_awaited(&mut call);
                    if are_messages_blocked { Fate::Wait } else { Fate::Run }
                }
                None => Fate::Run,
            };
            self.held.weight -= if matches!(fate, Fate::Wait) { 0 } else { call.weight };
            match fate {
                Fate::Run => self.run_call(call.arrival),
                Fate::Wait => {
                    self.held.blocked.extend(root);
                    self.held.calls.push_back(call);
                }
                Fate::Drop => self.held.dropped += 1,
            }
        }
        self.held.tidy();
    }

    /// Runs what still waits, once the server has sent all that it will. A call is dropped only if
    /// the server ran out of time before it had sent its object.
    pub fn run_last_calls(&mut self) {
        while let Some(call) = self.held.calls.pop_front() {
            let can_run = |id: ObjectId| {
                let is_provided =
                    self.held.stand_ins.contains_key(&id) || self.held.is_released(&call);
                self.target_of(&call.arrival).is_some() || call.expires.is_none() && is_provided
            };
            match call.arrival.object.is_none_or(can_run) {
                true => self.run_call(call.arrival),
                false => self.held.dropped += 1,
            }
        }
    }

    /// Whether a call on a copy that `part` ends must follow one whose target is in `rest`. The
    /// order of calls then outranks the barrier between the two.
    pub(super) fn calls_span(&self, part: &[Staged], rest: &[Staged]) -> bool {
        let place = |id: ObjectId| (id.block(), id.slot());
        let calls = || {
            let reliable = self.held.calls.iter().filter(|call| call.expires.is_none());
            reliable.filter_map(|call| call.arrival.object.zip(call.arrival.root))
        };
        let ending = part.iter().filter(|staged| !self.held.is_empty() && staged.removal.is_some());
        let ending: HashSet<_> = ending.map(|staged| (staged.block, staged.slot)).collect();
        if ending.is_empty() || !calls().any(|(id, _)| ending.contains(&place(id))) {
            return false;
        }
        let rest: HashSet<_> = rest.iter().map(|staged| (staged.block, staged.slot)).collect();
        let mut awaiting = HashSet::default();
        calls().any(|(id, root)| {
            let ends = ending.contains(&place(id));
            if !ends && rest.contains(&place(id)) {
                awaiting.insert(root);
            }
            ends && awaiting.contains(&root)
        })
    }

    /// The newest tick of which the client has heard anything about a slot of the server's.
    fn reached(&self, block: usize, slot: usize) -> u64 {
        self.pages.get(&block).and_then(|page| page.slot(slot)).map_or(0, |index| {
            let slot = &self.slots[index];
            self.tables[slot.object_type].history.row(slot.head).tick().max(slot.frozen_at)
        })
    }

    /// Whether all else that a call waits for has come. It forgets what has.
    fn has_awaited(&self, call: &mut HeldCall) -> bool {
        while let Some(&Awaited { block, objects, tick }) = call.awaited.last() {
            let has_come = |slot| {
                self.reached(block, slot) >= tick
                    || self
                        .held
                        .released_slots
                        .get(&(block, slot))
                        .is_some_and(|&last| call.number <= last)
            };
            // What waits for the close names no real object, so no release ends its wait.
            if tick == Label::NO_STATE || !ones(objects).all(has_come) {
                return false;
            }
            call.awaited.pop();
        }
        true
    }

    /// The copy that a call is on, if the client has it.
    fn target_of(&self, arrival: &Arrival) -> Option<usize> {
        let index = self.find(arrival.object?).ok()?;
        (self.schema.rpcs()[arrival.rpc].target == Some(self.slots[index].object_type))
            .then_some(index)
    }

    fn fate(&self, call: &HeldCall, id: ObjectId, newest: u64, ends: bool) -> Fate {
        let is_due = ends
            || self.reached(id.block(), id.slot()) >= call.needs
            || self.held.is_released(call);
        let is_live =
            || self.target_of(&call.arrival).is_some_and(|at| self.slots[at].frozen_at == 0);
        match call.expires {
            None if is_due => Fate::Run,
            Some(_) if is_due && is_live() => Fate::Run,
            Some(tick) if is_due || tick <= newest => Fate::Drop,
            _ => Fate::Wait,
        }
    }

    fn run_call(&mut self, arrival: Arrival) {
        let schema = self.schema.clone();
        let rpc = &schema.rpcs()[arrival.rpc];
        let unhandled = match (arrival.object.zip(rpc.target), self.target_of(&arrival)) {
            (None, _) => arrival.run(rpc, None),
            (Some((_, object_type)), Some(index)) => {
                self.slots[index].edited = true;
                let place = self.slots[index].place.expect("a copy has a place") as usize;
                let object = self.event_object(index);
                arrival.run(rpc, Some((object, self.callee(object.id, object_type, place))))
            }
            (Some((id, object_type)), None) => {
                let sent = self.held.stand_ins.remove(&id);
                let (mut stand_in, weight) =
                    sent.unwrap_or_else(|| (self.default_stand_in(id, object_type), 0));
                if stand_in.object_type != object_type {
                    stand_in = self.default_stand_in(id, object_type);
                }
                let table = &mut self.tables[object_type];
                let object = EventObject { id, object_type: table.object_type, tag: None };
                std::mem::swap(&mut table.store, &mut stand_in.store);
                let unhandled =
                    arrival.run(rpc, Some((object, self.callee(id, object_type, StandIn::PLACE))));
                std::mem::swap(&mut self.tables[object_type].store, &mut stand_in.store);
                self.held.stand_ins.insert(id, (stand_in, weight));
                unhandled
            }
        };
        if let Some(unhandled) = unhandled {
            unhandled.queue(&mut self.events, |call| ClientEvent::Call { call });
        }
    }

    fn callee(&mut self, object: ObjectId, object_type: usize, place: usize) -> Callee<'_> {
        let value = self.tables[object_type].store.value_mut(place);
        Callee { object, caller: None, value, game: &mut self.game, missing_context: None }
    }
}
