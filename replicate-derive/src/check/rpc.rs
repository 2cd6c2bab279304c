//! The rules of `#[derive(Rpc)]`.

use syn::{Attribute, Data, Ident};

use crate::errors::Errors;
use crate::model::{Item, RpcKeys, Written};

/// The keys of `#[rep]` that mean something on an RPC's type, and those that do not on its fields.
const TYPE_KEYS: [&str; 3] = ["name", "crate", "opt_in"];
const OBJECT_FIELD_KEYS: [&str; 10] = [
    "server",
    "cond",
    "notify",
    "notify_always",
    "position",
    "interpolate",
    "body",
    "pre_remove",
    "post_add",
    "post_change",
];

pub fn rpc(item: &Item, keys: &RpcKeys, written: &Written, errors: &mut Errors) {
    direction(item, keys, written, errors);
    for key in &written.keys {
        if let Some(message) = conflict(key, keys, written) {
            errors.at(key, message);
        }
    }
    if let Some(parameter) = item.input.generics.params.first() {
        errors.at(
            parameter,
            "an RPC cannot be generic, since it has one name; declare one for each use",
        );
    }
    if item.has_array() {
        errors.at(
            &item.input.ident,
            "an argument cannot be a `FastArray`, which is sent as changes; use a `Vec`",
        );
    }
    no_object_keys(item, "an RPC", errors);
    for attr in inner_attributes(&item.input.data).filter(|attr| attr.path().is_ident("rpc")) {
        errors.at(attr, "`#[rpc]` goes on the type; a field's keys go in `#[rep]`");
    }
}

/// `what` is the kind of type that the item is instead.
pub(super) fn no_object_keys(item: &Item, what: &str, errors: &mut Errors) {
    let on_type = item.written.keys.iter().filter(|key| !TYPE_KEYS.iter().any(|name| *key == name));
    let on_fields = item.fields().flat_map(|field| &field.written.keys);
    for key in
        on_type.chain(on_fields.filter(|key| OBJECT_FIELD_KEYS.iter().any(|name| *key == name)))
    {
        errors.at(key, format!("`{key}` is for objects, and has no effect on {what}; remove it"));
    }
}

fn inner_attributes(data: &Data) -> impl Iterator<Item = &Attribute> {
    let (variants, fields): (Vec<_>, Vec<_>) = match data {
        Data::Struct(data) => (Vec::new(), data.fields.iter().collect()),
        Data::Enum(data) => {
            let fields = data.variants.iter().flat_map(|variant| &variant.fields);
            (data.variants.iter().collect(), fields.collect())
        }
        Data::Union(_) => Default::default(),
    };
    let on_variants = variants.into_iter().flat_map(|variant| &variant.attrs);
    on_variants.chain(fields.into_iter().flat_map(|field| &field.attrs))
}

fn direction(item: &Item, keys: &RpcKeys, written: &Written, errors: &mut Errors) {
    if !written.has("to") {
        errors.at(
            &item.input.ident,
            "an RPC needs a destination; write `#[rpc(to = \"Server\")]`, or `\"Owner\"`, \
             `\"Multicast\"` or `\"Client\"`",
        );
    }
    let has_object = written.has("on");
    match &keys.to {
        Some(to) if to == "Client" && has_object => errors.at(
            to,
            "`Client` is for messages without an object; write `\"Owner\"` or `\"Multicast\"`, \
             or remove `on`",
        ),
        Some(to) if (to == "Owner" || to == "Multicast") && !has_object => errors.at(
            to,
            format!("`{to}` needs an object; add `on = Type`, or for a message write `\"Client\"`"),
        ),
        _ => {}
    }
}

/// Why `key` cannot go with the RPC's other keys. A `to` that did not parse conflicts with none.
fn conflict(key: &Ident, keys: &RpcKeys, written: &Written) -> Option<String> {
    let is_to = |name| keys.to.as_ref().is_some_and(|to| to == name);
    let is_not_to = |name| keys.to.as_ref().is_some_and(|to| to != name);
    let delays_response = written.has("response") && is_to("Server");
    Some(match key.to_string().as_str() {
        "any_caller" | "validate" if is_not_to("Server") => {
            format!("`{key}` is for calls to the server; remove it")
        }
        "any_caller" | "handler" if !written.has("on") => {
            format!("`{key}` needs an object; add `on = Type`, or remove it")
        }
        "immediate" if is_not_to("Client") && !delays_response => {
            "`immediate` is for messages with `to = \"Client\"`, and for the server's responses; \
             remove it"
                .into()
        }
        "immediate" if written.has("unreliable") => {
            "an `unreliable` message never waits; remove `immediate`".into()
        }
        "skip_owner" | "run_on_server" if is_not_to("Multicast") => {
            format!("`{key}` is for multicasts; write `to = \"Multicast\"`, or remove it")
        }
        "run_on_server" if !written.has("handler") => {
            "`run_on_server` runs the RPC's handler; add `handler = \"method\"`, or remove it"
                .into()
        }
        "response" if is_to("Multicast") => {
            "a multicast has many receivers, and a request has one response; write \
             `to = \"Owner\"`, or remove `response`"
                .into()
        }
        "unreliable" if written.has("response") => {
            "a request is always reliable; remove `unreliable` or `response`".into()
        }
        "timeout" if !written.has("response") => {
            "`timeout` is the wait for a response; add `response = Type`, or remove it".into()
        }
        _ => return None,
    })
}
