//! The message that gives a client something to run a reliable call on, in place of a copy.

use super::encode::{EncodeKey, Encoder, Start};
use crate::base::condition::Condition;
use crate::base::id::ObjectId;
use crate::base::mask::PropertySet;
use crate::protocol::wire::{BitWriter, Message, Topic, write_definitions};
use crate::server::world::{Audience, World};

/// The bytes of a stand-in that are written anew for each tick of its age. So calls on a large object
/// that takes long to arrive do not have it encoded in every tick.
const RENEWED_BYTES: u64 = 32 << 10;

/// An object as a connection could see it in one tick.
pub(crate) struct StandIn {
    pub message: Message,
    tick: u64,
    /// Its properties that have conditions, if any, and the same message without them.
    conditional: Option<(PropertySet, Message)>,
}

impl StandIn {
    pub fn new(world: &World, id: ObjectId, audience: Audience) -> Self {
        let block = world.block(id.block());
        let layout = &world.table(block.object_type()).layout;
        let access = &block.details(id.slot()).access;
        let is_carried = |&index: &usize| {
            layout.properties[index].condition != Condition::None
                && access.permits_at_first_sight(layout, index, audience)
        };
        let conditional: PropertySet =
            layout.conditional.iter().copied().filter(is_carried).collect();
        let without = (!conditional.is_empty()).then(|| message(world, id, audience, &conditional));
        Self {
            message: message(world, id, audience, &PropertySet::default()),
            tick: world.tick(),
            conditional: without.map(|without| (conditional, without)),
        }
    }

    /// Whether a call of this tick is to have a new one.
    pub fn is_outdated(&self, tick: u64) -> bool {
        (tick - self.tick) * RENEWED_BYTES >= self.message.bytes.len() as u64
    }

    /// Leaves out the properties that have conditions, once any of those has stopped holding.
    pub fn follow_conditions(&mut self, world: &World, id: ObjectId, audience: Audience) {
        let is_withdrawn = |(carried, _): &mut (PropertySet, Message)| {
            let block = world.block(id.block());
            let layout = &world.table(block.object_type()).layout;
            let access = &block.details(id.slot()).access;
            !world.has_slot(id)
                || !carried
                    .iter()
                    .all(|index| access.permits_at_first_sight(layout, index, audience))
        };
        if let Some((_, without)) = self.conditional.take_if(is_withdrawn) {
            self.message = without;
        }
    }
}

/// The object's id, its type, the text of each name in its spawn, and that spawn.
fn message(world: &World, id: ObjectId, audience: Audience, left_out: &PropertySet) -> Message {
    let (out, names) = (&mut BitWriter::default(), &mut Vec::new());
    let block = world.block(id.block());
    id.write(out);
    out.small(block.object_type() as u64);
    let encoder = Encoder::new(EncodeKey { start: Start::Nothing, audience }, world, id.block());
    let (row, values) = (block.shadow(id.slot()), &mut BitWriter::default());
    encoder.write_standalone(
        id.slot(),
        (row, &[]),
        |index| !left_out.contains(index),
        values,
        names,
    );
    write_definitions(names, world.names(), out);
    out.append(values, 0, values.len());
    Message::new(Topic::StandIn, out.finish(), true)
}
