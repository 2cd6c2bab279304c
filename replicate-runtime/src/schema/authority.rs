//! What a schema asks of the properties that clients write.

use super::error::SchemaError;
use super::{RegisteredType, Schema};
use crate::base::limits::MAX_BATCH_BYTES;
use crate::model::layout::Meaning;

/// No less than what a message holds besides values.
const PREAMBLE_BYTES: usize = 128;

/// Returns a length that no message about authority from a client passes, or 0
/// if no type has that key.
pub(super) fn check(
    types: &[RegisteredType],
    allow_opaque: bool,
    client_limit: usize,
) -> Result<usize, SchemaError> {
    let mut max_len = 0;
    for registered in types.iter().filter(|each| each.descriptor.transfer().is_some()) {
        let (layout, mut words) = (&registered.layout, 0_usize);
        for index in layout.client_written.iter() {
            let (type_name, property) = (registered.descriptor.name(), &layout.properties[index]);
            let field = registered.descriptor.properties()[index].name();
            let (node, max_words) = match layout.array(index) {
                Some((_, array)) => (&array.item, array.max_client_words(client_limit)),
                None => (&property.node, property.node.max_words_within(client_limit)),
            };
            if node.has(Meaning::Name) {
                return Err(SchemaError::NameWrittenByClient { type_name, field });
            } else if node.has_opaque() && !allow_opaque {
                return Err(SchemaError::OpaqueWrittenByClient { type_name, field });
            }
            words = words.saturating_add(max_words).saturating_add(1);
        }
        // A word takes at most five bytes.
        let len = words.saturating_mul(5).saturating_add(MAX_BATCH_BYTES + PREAMBLE_BYTES);
        max_len = max_len.max(len);
    }
    Ok(max_len)
}

impl Schema {
    /// Whether any type has the `authority` key.
    pub(crate) fn has_authority(&self) -> bool {
        self.0.max_authority_len != 0
    }
}
