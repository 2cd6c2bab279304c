//! The keys of an `#[rpc]`.

use syn::DeriveInput;

use super::keys::{Key, Place, set};
use super::{TYPE_KEYS, attributes};
use crate::errors::Errors;
use crate::model::{RpcKeys, Written};

const DESTINATIONS: [&str; 4] = ["Server", "Owner", "Multicast", "Client"];

const RPC_KEYS: Place<RpcKeys> = Place {
    attribute: "rpc",
    description: "`#[rpc]`",
    keys: &[
        Key {
            name: "to",
            usage: "a destination, as in `to = \"Server\"`",
            read: |value, keys| set(&mut keys.to, value.choice("destination", &DESTINATIONS)),
        },
        Key {
            name: "on",
            usage: "a type without quotes, as in `on = Player`",
            read: |value, keys| set(&mut keys.on, value.parse()),
        },
        Key { name: "unreliable", usage: "`unreliable` alone", read: |value, _| value.absent() },
        Key { name: "any_caller", usage: "`any_caller` alone", read: |value, _| value.absent() },
        Key { name: "immediate", usage: "`immediate` alone", read: |value, _| value.absent() },
        Key { name: "skip_owner", usage: "`skip_owner` alone", read: |value, _| value.absent() },
        Key {
            name: "run_on_server",
            usage: "`run_on_server` alone",
            read: |value, _| value.absent(),
        },
        Key {
            name: "response",
            usage: "a type without quotes, as in `response = bool`",
            read: |value, keys| set(&mut keys.response, value.parse()),
        },
        Key {
            name: "timeout",
            usage: "seconds as a number or a constant, as in `timeout = 5`",
            read: |value, keys| set(&mut keys.timeout, value.float(timeout)),
        },
        Key {
            name: "validate",
            usage: "`validate` or `validate = \"method\"`",
            read: |value, keys| set(&mut keys.validate, value.hook()),
        },
        Key {
            name: "handler",
            usage: "a method of the object, as in `handler = \"on_fire\"`",
            read: |value, keys| set(&mut keys.handler, value.named_method()),
        },
    ],
};

/// The runtime's `declare::check` holds a constant to the same limits.
fn timeout(seconds: f32) -> Option<&'static str> {
    (!(0.001..=3600.0).contains(&seconds))
        .then_some("`timeout` must be 0.001 to 3600 seconds, as in `timeout = 5`")
}

pub fn rpc<'a>(input: &'a DeriveInput, errors: &mut Errors) -> (RpcKeys, Written<'a>) {
    let elsewhere = Place { description: "the type's `#[rep]`", ..TYPE_KEYS };
    attributes(&input.attrs, &RPC_KEYS, &elsewhere, errors)
}
