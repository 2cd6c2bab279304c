//! What a client may write. It applies these rules before it sends, and the server does on receipt.

use super::image::Value;
use crate::model::layout::{Layout, Node};
use crate::model::value::Bound;

fn check_words(node: &Node, words: &[u32], limit: usize) -> Result<(), Bound> {
    if node.weight(words) > node.max_words_within(limit) {
        return Err(Bound::Size(limit));
    }
    node.is_finite(words).then_some(()).ok_or(Bound::Finite)
}

/// Checks a client's change to a property. `limit` is the schema's `client_value_limit`.
pub(crate) fn check_client_value(
    layout: &Layout,
    property: usize,
    [old, new]: [&Value; 2],
    limit: usize,
) -> Result<(), Bound> {
    let (old, new) = match (old, new) {
        (_, Value::Words(words)) => {
            return check_words(&layout.properties[property].node, words, limit);
        }
        (Value::Items(old), Value::Items(new)) => (old, new),
        (Value::Words(_), Value::Items(_)) => unreachable!("an array always has items"),
    };
    let (_, array) = layout.array(property).expect("only an array has items");
    let mut weight = 0;
    for (id, words) in new.iter() {
        weight += array.item.weight(words).max(1);
        // An item that the server wrote is not the client's to answer for.
        if old.get(id) != Some(words) {
            check_words(&array.item, words, limit)?;
        }
    }
    let max_weight = array.max_client_weight(limit);
    if weight > max_weight { Err(Bound::Size(max_weight.saturating_mul(4))) } else { Ok(()) }
}
