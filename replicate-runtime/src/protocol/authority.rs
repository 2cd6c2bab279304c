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
use crate::model::array::Patch;
use crate::model::layout::Layout;
use crate::model::value::Names;
use crate::protocol::wire::{
    ArrayBuffers, ArrayReader, ArrayWriter, BitReader, BitWriter, Lead, Listing, NameReader,
    ValueReader, ValueWriter,
};
use crate::store::{Changes, Image, Log, Value, check_client_value};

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

/// Writes some properties, by index. Without `logs`, an array is written whole. With a change log
/// for each array and a turn, only the items that changed after that turn are written.
pub(crate) fn write_values<'a>(
    layout: &Layout,
    values: impl IntoIterator<Item = (usize, &'a Value)>,
    logs: Option<(&[Log], u64)>,
) -> Vec<u8> {
    let (out, names) = (&mut BitWriter::default(), &mut Vec::new());
    // The schema refuses a name that clients write.
    let (texts, mut listing) = (&Names::default(), Listing::default());
    for (index, value) in values {
        listing.write(Some(index), out);
        match value {
            Value::Words(words) => {
                let mut writer = ValueWriter { out, names, texts, lead: Lead::default() };
                writer.whole(&layout.properties[index].node, words);
            }
            Value::Items(items) => {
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
    out.finish().to_vec()
}

/// Refuses a client's item ids above a ceiling, which is far below what the wire can carry. The
/// ceiling rises with the tick, so a writer that takes the highest id still leaves ids for the next
/// writer.
pub(crate) fn check_item_ids(changes: &Changes, tick: u64) -> Result<(), Unreadable> {
    let ceiling = (1 << 48) + (tick.min(1 << 35) << 16);
    let is_over = |(_, value): &(usize, Value)| match value {
        Value::Items(items) => items.iter().any(|(id, _)| id.0 > ceiling),
        Value::Words(_) => false,
    };
    if changes.iter().any(is_over) { Err(Unreadable::Malformed) } else { Ok(()) }
}

/// Reads what [`write_values`] wrote, and returns the properties that are `wanted`. The changes
/// to an array apply to the items that `image` has.
pub(crate) fn read_values(
    layout: &Layout,
    image: &Image,
    bytes: &[u8],
    wanted: impl Fn(usize) -> bool,
) -> Result<Changes, Unreadable> {
    let (input, names) = (&mut BitReader::new(bytes), &mut NameReader::default());
    let (mut changes, mut listing) = (Changes::new(), Listing::default());
    while let Some(index) = listing.read(layout.properties.len(), input)? {
        if !layout.client_written.contains(index) {
            return Err(Unreadable::ServerProperty);
        }
        let (Some((_, layout)), Value::Items(old)) = (layout.array(index), image.get(index)) else {
            let mut words = Vec::new();
            let mut reader = ValueReader { input, words: &mut words, names, lead: Lead::default() };
            let node = &layout.properties[index].node;
            reader.within_limit(node, |reader| reader.whole(node))?;
            changes.extend(wanted(index).then_some((index, Value::Words(words))));
            continue;
        };
        let (buffers, patch) = (&mut ArrayBuffers::default(), &mut Patch::default());
        let items = wanted(index).then_some(&**old);
        ArrayReader { layout, items, input, names, buffers, patch }.update(0)?;
        if wanted(index) {
            let mut new = old.clone();
            new.apply(patch);
            changes.push((index, Value::Items(new)));
        }
    }
    input.finish()?;
    Ok(changes)
}

/// Checks all of a client's changes to `image`.
pub(crate) fn check_client_changes(
    layout: &Layout,
    image: &Image,
    changes: &Changes,
    limit: usize,
) -> Result<(), Unreadable> {
    let check = |(index, new): &(usize, Value)| match image.get(*index) {
        old if old == new => Ok(()),
        old => check_client_value(layout, *index, [old, new], limit),
    };
    changes.iter().try_for_each(check).or(Err(Unreadable::Malformed))
}
