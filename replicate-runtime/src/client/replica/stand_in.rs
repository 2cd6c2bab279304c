//! The value that a reliable call runs on if its object's copy has not come, and will not in time.

use super::copies::Copies;
use crate::base::error::PacketError;
use crate::base::id::ObjectId;
use crate::base::mask::PropertySet;
use crate::model::array::{Items, Patch};
use crate::model::declare::Incoming;
use crate::model::row::RowId;
use crate::protocol::wire::{ArrayBuffers, ArrayReader, BitReader, Decoded};
use crate::store::Store;

/// It is no copy: the game sees it only as the `self` of a call's handler.
pub(super) struct StandIn {
    pub object_type: usize,
    /// The value is at [`StandIn::PLACE`].
    pub store: Box<dyn Store>,
}

impl StandIn {
    pub const PLACE: usize = 0;
}

impl Copies {
    /// A stand-in for an object of which the client may see nothing.
    pub(super) fn default_stand_in(&self, id: ObjectId, object_type: usize) -> StandIn {
        let mut store = (self.schema.types()[object_type].factory.new_store)();
        store.insert_default(StandIn::PLACE, id);
        StandIn { object_type, store }
    }

    /// Reads what `pack::stand_in` wrote. No value is built until all of it has proved valid.
    pub(super) fn read_stand_in(
        &mut self,
        bytes: &[u8],
    ) -> Result<(ObjectId, StandIn), PacketError> {
        let (input, mut decoded) = (&mut BitReader::new(bytes), Decoded::default());
        let id = ObjectId::read(input)?;
        let object_type = input.small(self.tables.len() as u64)? as usize;
        let layout = self.tables.get(object_type).ok_or(PacketError::OutOfBounds)?.layout.clone();
        decoded.names.read_definitions(input)?;
        let update = decoded.read_absolute(&layout, true, input)?;
        let mut received: PropertySet = decoded.values(&update).map(|value| value.0).collect();
        let mut arrays = Vec::new();
        for layout in layout.arrays.iter().filter(|array| received.contains(array.property)) {
            let (mut patch, buffers) = (Patch::default(), &mut ArrayBuffers::default());
            let (items, names) = (Some(&Items::new(layout)), &mut decoded.names);
            ArrayReader { layout, items, input, names, buffers, patch: &mut patch }.all(false)?;
            arrays.push((layout, patch));
        }
        if decoded.names.is_missing {
            return Err(PacketError::Inconsistent);
        }
        let mut vocabulary = self.schema.vocabulary();
        vocabulary.names = std::mem::take(&mut decoded.names.table);
        input.finish()?;

        let mut stand_in = self.default_stand_in(id, object_type);
        for (layout, patch) in &arrays {
            let array = stand_in.store.array(StandIn::PLACE, layout.property);
            drop(array.set_aside());
            array.apply(patch, &layout.spec, &vocabulary);
        }
        received = received.iter().filter(|&index| layout.array(index).is_none()).collect();
        let history = &mut self.tables[object_type].history;
        let row = history.draft(RowId::DEFAULTS, 0);
        decoded.values(&update).for_each(|(property, value)| history.set(row, property, value));
        let incoming =
            Incoming { received: &received, row: history.row(row), vocabulary: &vocabulary };
        stand_in.store.write(StandIn::PLACE, &incoming);
        history.discard(row);
        Ok((id, stand_in))
    }
}
