//! The property values in the messages about objects that clients write.
//!
//! While a client writes an object, the server withholds the written properties from that client,
//! as a condition would. So the client gets no echo, still gets the server's own properties, and
//! gets the present values when it stops writing.
//!
//! The written properties travel as messages instead: grants, corrections, writes and spawns. Each
//! end keeps an [`Image`] of them, and sends those that come to differ from the image. A property
//! is its index and then its whole value, or for a fast array the items that have changed.

use crate::base::error::{FieldName, PacketError};
use crate::base::mask::PropertySet;
use crate::model::array::Patch;
use crate::model::layout::Layout;
use crate::model::value::Names;
use crate::protocol::wire::{
    ArrayBuffers, ArrayReader, ArrayWriter, BitReader, BitWriter, Lead, Listing, NameReader,
    ValueBytes, ValueReader, ValueWriter,
};
use crate::store::{Changes, Delta, Image, Log, Value, Words};

/// Why a message's values were refused.
pub(crate) enum Unreadable {
    /// One of the properties is not one that clients write.
    ServerProperty,
    Malformed,
    /// The peers have different types in an opaque field.
    Opaque(FieldName),
}

impl From<PacketError> for Unreadable {
    fn from(error: PacketError) -> Self {
        match error {
            PacketError::OpaqueMismatch(field) => Self::Opaque(field),
            _ => Self::Malformed,
        }
    }
}

/// Writes some properties of an image. Without `logs`, an array is written whole. With a change log
/// for each array and a turn, only the items that changed after that turn are written.
pub(crate) fn write_values(
    layout: &Layout,
    image: &Image,
    properties: &PropertySet,
    logs: Option<(&[Log], u64)>,
) -> ValueBytes {
    let (out, names) = (&mut BitWriter::default(), &mut Vec::new());
    // The schema refuses a name that clients write.
    let (texts, mut listing) = (&Names::default(), Listing::default());
    for (index, value) in image.select(properties) {
        listing.write(Some(index), out);
        match value {
            Value::Words(words) => {
                let mut writer = ValueWriter { out, names, texts, lead: Lead::default() };
                writer.whole(&layout.properties[index].node, words);
            }
            Value::Items(items, _) => {
                let (number, layout) = layout.array(index).expect("only an array has items");
                let mut writer = ArrayWriter { layout, items, out, names, texts };
                match logs {
                    Some((logs, since)) => writer.since(&logs[number], since, since),
                    None => writer.replace_all(None),
                }
            }
        }
    }
    listing.write(None, out);
    ValueBytes::from_slice(out.finish())
}

/// What [`read_values`] reuses from one write to the next.
#[derive(Default)]
pub(crate) struct ValueBuffers {
    words: Vec<u32>,
    /// It stays empty, since the schema refuses a name that clients write.
    names: NameReader,
}

/// Reads what [`write_values`] wrote, as changes to `image`. It passes over the properties that are
/// not `wanted`. With a `client_limit`, it stops as soon as a wanted one is past that.
pub(crate) fn read_values(
    layout: &Layout,
    image: &Image,
    bytes: &[u8],
    wanted: impl Fn(usize) -> bool,
    client_limit: Option<usize>,
    ValueBuffers { words, names }: &mut ValueBuffers,
) -> Result<Changes, Unreadable> {
    let input = &mut BitReader::new(bytes);
    let (mut changes, mut listing) = (Changes::new(), Listing::default());
    while let Some(index) = listing.read(layout.properties.len(), input)? {
        if !layout.client_written.contains(index) {
            return Err(Unreadable::ServerProperty);
        }
        let room = client_limit.filter(|_| wanted(index)).map(|it| image.room(layout, index, it));
        let delta = if let Some((_, layout)) = layout.array(index) {
            let (buffers, mut patch) =
                (&mut ArrayBuffers::with_room(room), Box::<Patch>::default());
            let items = wanted(index).then(|| image.items(index));
            ArrayReader { layout, items, input, names, buffers, patch: &mut patch }.update(0)?;
            Delta::Patch(patch)
        } else {
            let node = &layout.properties[index].node;
            words.clear();
            let max_words = room.unwrap_or(usize::MAX);
            ValueReader { input, words, names, lead: Lead::default(), max_words }
                .within_limit(node, |reader| reader.whole(node))?;
            Delta::Words(Words::from_slice(words))
        };
        if wanted(index) {
            changes.push((index, delta));
        }
    }
    input.finish()?;
    Ok(changes)
}
