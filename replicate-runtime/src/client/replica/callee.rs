//! Runs a call from the server, and lends its handler the client's copies.

use std::any::{Any, TypeId};

use super::Game;
use super::slots::{Slot, Slots};
use super::stand_in::{StandIn, StandIns};
use super::storage::Storage;
use crate::base::id::ObjectId;
use crate::event::{ClientEvent, EventObject};
use crate::model::callee::{Callee, Invocation, Peer};
use crate::model::handler::Role;
use crate::model::rpc::Destination;
use crate::protocol::rpc::Arrival;

/// Runs a call on its copy, or else on a stand-in, which has default values unless the server has
/// sent one. A call without a handler becomes an event, and a reply ends its request.
pub(super) fn run(
    arrival: Arrival,
    stand_ins: &mut StandIns,
    slots: &mut Slots,
    storage: &mut Storage,
    game: &mut Game,
) {
    let (schema, origin) = (storage.schema().clone(), game.requests.origin());
    if let Some(request) = schema.request_index(arrival.rpc) {
        return game.requests.take_reply(request, arrival, &mut game.events);
    }
    let rpc = &schema.rpcs()[arrival.rpc];
    let outcome = if let Some((id, object_type)) = arrival.object.zip(rpc.target) {
        let (object, role, called) = if let Some(slot) = target_of(&arrival, slots, storage) {
            let role = Storage::role(storage.version(slot));
            let role = if slot.is_written { Role::Authority } else { role };
            (storage.event_object(slot), role, Called::Copy(slot.index()))
        } else {
            let default = || StandIn::new(id, object_type, &schema);
            let (stand_in, _) = stand_ins.entry(id).or_insert_with(|| (default(), 0));
            if stand_in.object_type != object_type {
                *stand_in = default();
            }
            // An id is provisional only on the client that has spawned its object.
            let is_owned =
                stand_in.is_owned || id.is_provisional() || rpc.spec.to == Destination::Owner;
            let role = if is_owned { Role::Owner } else { Role::Remote };
            let object_type = storage.table(object_type).object_type;
            (EventObject { id, object_type, tag: None }, role, Called::StandIn(stand_in))
        };
        let invocation = Invocation { object: id, caller: None, role };
        let peer = &mut CalledCopies { slots, storage, called };
        let callee = &mut Callee::new(invocation, peer, &mut game.contexts);
        arrival.run(rpc, origin, Some((object, callee)))
    } else {
        arrival.run(rpc, origin, None)
    };
    if let Some(answer) = outcome.finish(&mut game.events, |call| ClientEvent::Call { call }) {
        game.requests.add_answer(answer);
    }
}

/// The slot of the copy that a call is on, if the client has that copy.
pub(super) fn target_of<'a>(
    arrival: &Arrival,
    slots: &'a Slots,
    storage: &Storage,
) -> Option<&'a Slot> {
    let slot = slots.get(arrival.object?).ok()?;
    (storage.schema().rpcs()[arrival.rpc].target == Some(slot.object_type())).then_some(slot)
}

/// The value that a call runs on.
enum Called<'a> {
    /// The copy in the slot of this index.
    Copy(usize),
    StandIn(&'a mut StandIn),
}

struct CalledCopies<'a> {
    slots: &'a mut Slots,
    storage: &'a mut Storage,
    called: Called<'a>,
}

impl Peer for CalledCopies<'_> {
    fn entries(&self, object_type: TypeId) -> Option<&dyn Any> {
        Some(self.storage.table(self.storage.schema().index_of(object_type)?).store.entries())
    }

    fn target(&mut self) -> (&mut dyn Any, usize) {
        match &mut self.called {
            Called::Copy(index) => self.storage.lend(&mut self.slots[*index]),
            Called::StandIn(stand_in) => stand_in.lend(),
        }
    }

    fn place(&self, id: ObjectId) -> Option<usize> {
        self.slots.get(id).ok()?.place()
    }

    fn parent(&self, id: ObjectId) -> Option<ObjectId> {
        self.slots.get(id).ok()?.origin().parent()
    }

    fn children(&self, id: ObjectId) -> Vec<ObjectId> {
        self.slots.children(id).collect()
    }
}
