//! Holds the server's calls until their copies are ready for them, and runs them.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::Copies;
use super::decode::Staged;
use crate::calls::{Arrival, Callee};
use crate::deliver::Letter;
use crate::wire::Coding;
use crate::{ClientEvent, ObjectId};

/// The most weight of calls that wait.
const MAX_WEIGHT: usize = 64 << 20;
/// How many ticks an unreliable call waits.
const UNRELIABLE_TICKS: u64 = 64;

struct HeldCall {
    arrival: Arrival,
    /// The tick that its copy must have.
    needs: u64,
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
    weight: usize,
    /// The root objects of which a reliable call has been passed over in this round.
    blocked: HashSet<ObjectId>,
    /// Those that found no copy, since the client last took the count.
    pub dropped: u64,
}

impl HeldCalls {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// Adds a call of `len` bytes that has come in `tick`. Returns false if there is no room.
    pub fn hold(
        &mut self,
        arrival: Arrival,
        needs: u64,
        reliable: bool,
        len: usize,
        tick: u64,
    ) -> bool {
        let has_room = self.weight < MAX_WEIGHT;
        if has_room {
            let expires = (!reliable).then_some(tick + UNRELIABLE_TICKS);
            let weight = Letter::weight_of(len);
            self.weight += weight;
            self.calls.push_back(HeldCall { arrival, needs, expires, weight });
        }
        has_room
    }
}

enum Fate {
    Run,
    Wait,
    Drop,
}

impl Copies {
    /// Runs the calls that are ready, once `part` of a packet of `tick` has been written. No later
    /// state is coming for the copies that it is about to end or freeze, so their calls run too.
    pub(super) fn run_calls(&mut self, part: &[Staged], tick: u64, newest: u64) {
        // The rest of the packet has the state that follows these starting states.
        let born = part.iter().filter(|staged| matches!(staged.coding, Coding::Birth { .. }));
        let born: HashSet<_> = born.map(|staged| (staged.block, staged.slot)).collect();
        let ending = part.iter().filter(|staged| staged.freezes() || staged.removal.is_some());
        let ending: HashSet<_> = ending.map(|staged| (staged.block, staged.slot)).collect();
        let ends = |id: ObjectId| ending.contains(&(id.block(), id.slot()));
        let is_last_chance =
            |call: &HeldCall| tick >= call.needs && call.arrival.object.is_some_and(ends);
        // The earlier calls of their families cannot wait either, as for a copy that sleeps on.
        let has_copy =
            |call: &HeldCall| call.arrival.object.is_some_and(|id| self.find(id).is_ok());
        let hurried = self.held.calls.iter().enumerate();
        let hurried = hurried.filter(|(_, call)| is_last_chance(call) && has_copy(call));
        let hurried: HashMap<_, _> =
            hurried.filter_map(|(place, call)| Some((call.ordering_root()?, place))).collect();
        self.held.blocked.clear();
        for place in 0..self.held.calls.len() {
            let Some(call) = self.held.calls.pop_front() else { break };
            let last_hurried = call.ordering_root().and_then(|root| hurried.get(&root));
            let is_hurried = last_hurried.is_some_and(|&last| place < last);
            let is_ending = is_hurried || is_last_chance(&call);
            let is_born = |id: ObjectId| born.contains(&(id.block(), id.slot()));
            let mut fate = match call.arrival.object.is_some_and(is_born) {
                true => Fate::Wait,
                false => match self.fate(&call, newest, is_ending) {
                    // Its copy has left before it arrived, and a later one would get it out of turn.
                    Fate::Wait if is_hurried => Fate::Drop,
                    fate => fate,
                },
            };
            if let Some(root) = call.ordering_root()
                && (matches!(fate, Fate::Wait) || !is_ending && self.held.blocked.contains(&root))
            {
                self.held.blocked.insert(root);
                fate = Fate::Wait;
            }
            self.held.weight -= if matches!(fate, Fate::Wait) { 0 } else { call.weight };
            match fate {
                Fate::Run => self.run_call(call.arrival),
                Fate::Wait => self.held.calls.push_back(call),
                Fate::Drop => self.held.dropped += 1,
            }
        }
    }

    /// Whether a call on a copy that `part` ends must follow one whose target is in `rest`. The
    /// order of calls then outranks the barrier between the two.
    pub(super) fn calls_span(&self, part: &[Staged], rest: &[Staged]) -> bool {
        let is_of =
            |staged: &Staged, id: ObjectId| (staged.block, staged.slot) == (id.block(), id.slot());
        let mut awaiting = HashSet::default();
        let reliable = self.held.calls.iter().filter(|call| call.expires.is_none());
        reliable.filter_map(|call| call.arrival.object.zip(call.arrival.root)).any(|(id, root)| {
            let ends = part.iter().any(|staged| staged.removal.is_some() && is_of(staged, id));
            if !ends && rest.iter().any(|staged| is_of(staged, id)) {
                awaiting.insert(root);
            }
            ends && awaiting.contains(&root)
        })
    }

    fn fate(&self, call: &HeldCall, newest: u64, is_ending: bool) -> Fate {
        let Some(id) = call.arrival.object else {
            return Fate::Run;
        };
        let mut reached = 0;
        if let Some(index) = self.pages.get(&id.block()).and_then(|page| page.slot(id.slot())) {
            let slot = &self.slots[index];
            reached = self.tables[slot.object_type].history.row(slot.head).tick();
            let is_target = self.schema.rpcs()[call.arrival.rpc].target == Some(slot.object_type);
            let is_live = slot.id == id && slot.place.is_some() && slot.frozen_at == 0;
            if is_target && is_live && (reached >= call.needs || is_ending) {
                return Fate::Run;
            }
            reached = reached.max(slot.frozen_at);
        }
        match reached >= call.needs || call.expires.is_some_and(|tick| tick <= newest) {
            true => Fate::Drop,
            false => Fate::Wait,
        }
    }

    fn run_call(&mut self, arrival: Arrival) {
        let found = arrival.object.and_then(|id| self.find(id).ok());
        let object = found.map(|index| self.event_object(index));
        let target = found.zip(object).and_then(|(index, object)| {
            let slot = &mut self.slots[index];
            slot.edited = true;
            let callee = Callee {
                object: slot.id,
                caller: None,
                table: &mut self.tables[slot.object_type],
                place: slot.place? as usize,
                game: &mut self.game,
                missing_context: None,
            };
            Some((object, callee))
        });
        let rpc = &self.schema.rpcs()[arrival.rpc];
        if let Some(unhandled) = arrival.run(rpc, target) {
            unhandled.queue(&mut self.events, |call| ClientEvent::Call { call });
        }
    }
}
