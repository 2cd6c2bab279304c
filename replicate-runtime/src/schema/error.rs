use super::builder::{MAX_ARRAY_SIZE, MAX_LEN, MIN_CLIENT_LIMIT};
use crate::model::value::MAX_VALUE_BYTES;

/// Why a schema could not be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// Two types have one name.
    #[error("two types are named `{0}`; register one with `register_as`")]
    DuplicateName(String),
    /// One type was registered under two names.
    #[error("one type is registered as both `{0}` and `{1}`")]
    TwoNames(String, String),
    /// `register_as` was given an empty name.
    #[error("a type cannot be registered under an empty name")]
    EmptyName,
    /// A type contains itself, so its size has no bound.
    #[error(
        "`{type_name}.{field}` makes a type contain itself; refer to an object with a `Handle`"
    )]
    #[non_exhaustive]
    Recursive {
        /// The type that declares the field.
        type_name: &'static str,
        /// The field that closes the cycle.
        field: &'static str,
    },
    /// A `FastArray` is inside another value.
    #[error("`{type_name}.{field}` puts a `FastArray` inside another value; move it to the object")]
    #[non_exhaustive]
    NestedFastArray {
        /// The type that declares the field.
        type_name: &'static str,
        /// The field that holds the array.
        field: &'static str,
    },
    /// A type's declared bounds allow an object of more than 256 MiB. A `FastArray`, or a `Vec`
    /// without a bound, counts as one item.
    #[error(
        "the bounds of `{0}` allow more than 256 MiB; lower its `array_size` or `max_len` keys"
    )]
    TooLarge(String),
    /// A type's `Default` holds an opaque value past its bound, or any value past the limit, so it
    /// has no valid value to start from.
    #[error("the default of `{type_name}.{field}` is over its `max_len`, or the limit of 16 MiB")]
    #[non_exhaustive]
    OversizedDefault {
        /// The type that declares the field.
        type_name: &'static str,
        /// The field.
        field: &'static str,
    },
    /// Two RPCs have one name.
    #[error("two RPCs are named `{0}`; give one a `#[rep(name = \"...\")]`")]
    DuplicateRpc(&'static str),
    /// An RPC is called on a type that is not in the schema.
    #[error("`{rpc}` is called on `{type_name}`, which is not in the schema; register it")]
    #[non_exhaustive]
    UnregisteredTarget {
        /// The RPC.
        rpc: &'static str,
        /// The type that its `on` names.
        type_name: &'static str,
    },
    /// An RPC's bounds allow arguments of more than 16 MiB.
    #[error("the bounds of `{0}` allow more than 16 MiB; lower its `array_size` or `max_len` keys")]
    RpcTooLarge(&'static str),
    /// An RPC to the server has an opaque value, and the schema does not allow that.
    #[error("`{0}` takes an opaque value from clients; remove it, or call `opaque_from_clients`")]
    OpaqueFromClient(&'static str),
    /// Clients write an opaque value, and the schema does not allow that.
    #[error(
        "`{type_name}.{field}` takes an opaque value from clients; mark it `server`, or call `opaque_from_clients`"
    )]
    #[non_exhaustive]
    OpaqueWrittenByClient {
        /// The object's type.
        type_name: &'static str,
        /// The property that is or holds the value.
        field: &'static str,
    },
    /// Clients write a `Name`, with which one of them could fill the server's table of names.
    #[error(
        "`{type_name}.{field}` takes a `Name` from clients; mark it `server`, or use a `String`"
    )]
    #[non_exhaustive]
    NameWrittenByClient {
        /// The object's type.
        type_name: &'static str,
        /// The property that is or holds the name.
        field: &'static str,
    },
    /// The default array size is not from 1 to 64.
    #[error("the default array size is {0}, and must be from 1 to {MAX_ARRAY_SIZE}")]
    DefaultArraySize(usize),
    /// The default length is not from 1 byte to 64 MiB.
    #[error("the default `max_len` is {0}, and must be from 1 to {MAX_LEN}")]
    DefaultMaxLen(usize),
    /// The limit on a client's values is not from 64 bytes to 16 MiB.
    #[error(
        "`client_value_limit` is {0}, and must be from {MIN_CLIENT_LIMIT} to {MAX_VALUE_BYTES}"
    )]
    ClientValueLimit(usize),
}
