//! The limits that a field's value can exceed.

use std::fmt;

/// A limit on a field's values.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Bound {
    /// A `Vec` was cut to this many items.
    ArraySize(usize),
    /// A `FastArray` was cut to this many items.
    Items(usize),
    /// A string or blob was cut to at most this many bytes.
    MaxLen(usize),
    /// An opaque value took more than this many bytes, so copies keep its last valid value.
    OpaqueLen(usize),
    /// A value was past the limit of this many bytes, so copies keep its property's last whole value.
    Size(usize),
    /// A number was clamped to lie between these.
    Range(f64, f64),
    /// A field with a `precision`, `range` or `quat_bits` held a NaN or an infinity. Or a client wrote
    /// one in a field without `non_finite`, and the server keeps the property's last finite value.
    Finite,
    /// A quaternion was normalized, or sent as the identity if it was zero.
    UnitLength,
    /// A `TypeRef` named a type that is not in the schema, and was sent as naming none.
    RegisteredType,
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ArraySize(size) => write!(f, "is cut to its `array_size` of {size}"),
            Self::Items(len) => write!(f, "is cut to its `max_len` of {len} items"),
            Self::MaxLen(len) => write!(f, "is cut to its bound of {len} bytes"),
            Self::OpaqueLen(len) => {
                write!(f, "is over its `max_len` of {len} bytes; copies keep its last valid value")
            }
            Self::Size(limit) => {
                write!(f, "is past the limit of {limit} bytes; copies keep its last whole value")
            }
            Self::Range(min, max) => write!(f, "is clamped to its range of {min}..={max}"),
            Self::Finite => write!(f, "is not finite, and a finite value is sent in its place"),
            Self::UnitLength => write!(f, "is not a unit quaternion, and is sent normalized"),
            Self::RegisteredType => write!(f, "names a type that is not in the schema"),
        }
    }
}
