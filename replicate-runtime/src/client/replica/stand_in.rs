//! The value that a reliable call runs on when its object's copy will not arrive in time.

use std::any::Any;

use foldhash::HashMap;

use super::storage::Storage;
use crate::base::error::PacketError;
use crate::base::id::ObjectId;
use crate::model::array::{Items, Patch};
use crate::model::declare::Incoming;
use crate::model::row::RowId;
use crate::model::value::Vocabulary;
use crate::protocol::wire::{ArrayBuffers, ArrayReader, BitReader, Draft, UpdateReader};
use crate::schema::Schema;
use crate::store::Store;

/// By object, each stand-in with its weight.
pub(super) type StandIns = HashMap<ObjectId, (StandIn, usize)>;

/// A stand-in is not a copy: the game sees it only as the `self` of a call's handler.
pub(super) struct StandIn {
    pub object_type: usize,
    /// Whether this client owned the object at the tick of these values.
    pub is_owned: bool,
    /// Holds the one value.
    store: Box<dyn Store>,
}

impl StandIn {
    const PLACE: usize = 0;

    /// A stand-in with default values, for an object of which the client may see nothing.
    pub fn new(id: ObjectId, object_type: usize, schema: &Schema) -> Self {
        let mut store = (schema.types()[object_type].factory.new_store)();
        store.insert_default(Self::PLACE, id);
        Self { object_type, is_owned: false, store }
    }

    /// Lends the value to the handler of a call, as a list of entries and its place there.
    pub fn lend(&mut self) -> (&mut dyn Any, usize) {
        (self.store.entries_mut(), Self::PLACE)
    }

    /// Reads a stand-in that the server sent. No value is built until all of it has proved valid.
    pub fn read(bytes: &[u8], storage: &mut Storage) -> Result<(ObjectId, Self), PacketError> {
        let input = &mut BitReader::new(bytes);
        let id = ObjectId::read(input)?;
        let object_type = input.small(storage.type_count() as u64)? as usize;
        let schema = storage.schema().clone();
        schema.types().get(object_type).ok_or(PacketError::OutOfBounds)?;
        let (history, layout) = storage.versions(object_type);
        let row = history.draft(RowId::DEFAULTS, 0);
        let stand_in =
            Self::read_value(id, object_type, &schema, Draft { history, layout, row }, input);
        history.discard(row);
        Ok((id, stand_in?))
    }

    fn read_value(
        id: ObjectId,
        object_type: usize,
        schema: &Schema,
        Draft { history, layout, row }: Draft<'_>,
        input: &mut BitReader<'_>,
    ) -> Result<Self, PacketError> {
        let mut reader = UpdateReader::default();
        reader.names.read_definitions(input)?;
        let draft = Draft { history, layout, row };
        let (header, received) = reader.absolute(draft, (id.block(), id.slot()), true, input)?;
        let mut arrays = Vec::new();
        for layout in layout.arrays.iter().filter(|array| received.contains(array.property)) {
            let (mut patch, buffers) = (Patch::default(), &mut ArrayBuffers::default());
            let (items, names) = (Some(&Items::new(layout)), &mut reader.names);
            ArrayReader { layout, items, input, names, buffers, patch: &mut patch }.all(false)?;
            arrays.push((layout, patch));
        }
        if reader.names.is_missing {
            return Err(PacketError::Inconsistent);
        }
        input.finish()?;

        let vocabulary = &Vocabulary { names: reader.names.table, ..schema.vocabulary() };
        let mut stand_in = Self { is_owned: header.owned, ..Self::new(id, object_type, schema) };
        for (layout, patch) in &arrays {
            let array = stand_in.store.array(Self::PLACE, layout.property);
            drop(array.set_aside());
            array.apply(patch, &layout.spec, vocabulary);
        }
        let incoming = Incoming { received: &received, row: history.row(row), vocabulary };
        stand_in.store.write(Self::PLACE, &incoming);
        Ok(stand_in)
    }
}
