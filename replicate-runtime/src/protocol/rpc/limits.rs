//! What a call's arguments may hold. A sender applies these rules, and so does the receiver.

use crate::base::error::Error;
use crate::model::layout::Meaning;
use crate::model::rpc::Destination;
use crate::model::value::{Bound, Names, Overflow};
use crate::schema::RegisteredRpc;

/// The error for an overflow that would keep a call from arriving whole. A value that is cut or
/// clamped because its field asks for that has none.
pub(super) fn refusal(rpc: &RegisteredRpc, overflow: Overflow) -> Option<Error> {
    match overflow.bound {
        Bound::OpaqueLen(max_len) | Bound::Size(max_len) => {
            Some(Error::CallTooLarge { rpc: rpc.name, max_len })
        }
        Bound::Finite if rpc.spec.to == Destination::Server => {
            Some(Error::ValueNotFinite { type_name: overflow.owner, field: overflow.field })
        }
        Bound::RegisteredType => Some(Error::Unregistered("a TypeRef's type")),
        _ => None,
    }
}

/// Checks the arguments, whose wire forms follow each other in `words`.
pub(super) fn check(rpc: &RegisteredRpc, mut words: &[u32], names: &Names) -> Result<(), Error> {
    let mut weight = 0;
    for (node, field) in rpc.arguments.iter().zip(rpc.fields) {
        let value = node.take(&mut words);
        weight += node.weight(value);
        if rpc.has_names {
            let mut add_text = |id| weight += names.text_to_send(id as u32).len().div_ceil(4);
            node.find(Meaning::Name, value, &mut add_text);
        }
        if weight > rpc.max_weight {
            return Err(Error::CallTooLarge { rpc: rpc.name, max_len: rpc.limit });
        }
        if rpc.spec.to == Destination::Server && !node.is_finite(value) {
            return Err(Error::ValueNotFinite { type_name: field.spec.owner, field: field.name() });
        }
    }
    Ok(())
}
