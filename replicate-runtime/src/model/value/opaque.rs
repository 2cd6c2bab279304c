//! Values that `bitcode` encodes, and that are sent whole.

use super::capture::{Restore, Sink};
use super::{Bound, MAX_VALUE_BYTES};
use crate::model::declare::{OpaqueShape, Shape, Spec};

/// A type that a `#[rep(opaque)]` field can have.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an opaque value",
    label = "not an opaque value",
    note = "write `#[derive(PartialEq, bitcode::Encode, bitcode::Decode)]` above it"
)]
#[doc(hidden)]
pub trait Opaque: bitcode::Encode + bitcode::DecodeOwned + PartialEq + 'static {}

#[diagnostic::do_not_recommend]
impl<T: bitcode::Encode + bitcode::DecodeOwned + PartialEq + 'static> Opaque for T {}

pub(crate) const fn shape<T: Opaque>() -> Shape {
    Shape::Opaque(OpaqueShape {
        decodes: |bytes| bitcode::decode::<T>(bytes).is_ok(),
        // Equal hash maps can encode differently.
        equal: |a, b| bitcode::decode::<T>(a).ok() == bitcode::decode::<T>(b).ok(),
    })
}

/// An oversized value is captured whole. The diff then puts the last valid one in its place.
pub(crate) fn capture<T: Opaque>(value: &T, spec: &Spec, out: &mut impl Sink) {
    let bytes = bitcode::encode(value);
    match out.max_len(spec) {
        Some(max_len) if bytes.len() > max_len => out.overflow(spec, Bound::OpaqueLen(max_len)),
        None if bytes.len() > MAX_VALUE_BYTES => out.overflow(spec, Bound::Size(MAX_VALUE_BYTES)),
        _ => {}
    }
    out.bytes(&bytes);
}

pub(crate) fn load<T: Opaque>(_: &Spec, input: &mut Restore<'_>) -> T {
    bitcode::decode(input.bytes()).expect("opaque bytes are validated on receipt")
}
