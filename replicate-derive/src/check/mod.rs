//! The rules that involve more than one key, or the form of the type.

mod rpc;
mod stepping;

use syn::ext::IdentExt;
use syn::{Data, Error, Ident};

use crate::errors::Errors;
use crate::model::{Field, ITEM_CALLBACKS, Item};

pub use rpc::rpc;
pub use stepping::{input, no_pulses, stepped_object};

/// The field keys that act on a property as a whole, whatever its type.
const PROPERTY_KEYS: [&str; 4] = ["cond", "notify", "notify_always", "server"];
/// The other keys that an opaque field can have.
const OPAQUE_KEYS: [&str; 3] = ["opaque", "max_len", "non_finite"];

pub fn item(item: &Item, errors: &mut Errors) {
    form(item, errors);
    bare_marks(item, errors);
    one_audience(item, errors);
    singleton(item, errors);
    one_position(item, errors);
    one_body(item, errors);
    for field in item.fields() {
        for key in &field.written.keys {
            if let Some(message) = conflict(item, field, key) {
                errors.at(key, message);
            }
        }
        one_handler(field, errors);
    }
}

fn form(item: &Item, errors: &mut Errors) {
    match &item.input.data {
        Data::Union(data) => errors.at(
            data.union_token,
            "a union cannot replicate, since nothing says which field it holds; use an enum",
        ),
        Data::Enum(data) if data.variants.is_empty() => errors.at(
            &item.input.ident,
            "an enum without variants has no value to replicate; add a variant",
        ),
        _ => {}
    }
    if let Some(parameter) = item.input.generics.lifetimes().next() {
        errors.at(
            &parameter.lifetime,
            "a replicated type cannot borrow; remove the lifetime and own the data, \
             as `String` does for `&str`",
        );
    }
}

fn bare_marks(item: &Item, errors: &mut Errors) {
    if let Some(bare) = item.written.bare {
        errors.at(
            bare,
            "a bare `#[rep]` means nothing on a type; remove it, or give it a key such as `opt_in`",
        );
    }
    let mut first_mark = None;
    for field in item.fields() {
        match field.written.bare {
            Some(bare) if field.written.has("skip") => errors.at(
                bare,
                "`#[rep]` replicates this field and `skip` keeps it local; remove one of them",
            ),
            bare => first_mark = first_mark.or(bare),
        }
    }
    let unmarked = item.fields().find(|field| !field.written.marked);
    if let (Some(bare), Some(unmarked), false) = (first_mark, unmarked, item.written.has("opt_in"))
    {
        errors.at(
            bare,
            format!(
                "field `{}` has no `#[rep]` but replicates too; to send only marked fields write \
                 `#[rep(opt_in)]` on the type, and otherwise remove this `#[rep]`",
                unmarked.name()
            ),
        );
    }
}

fn one_audience(item: &Item, errors: &mut Errors) {
    let keys = item.written.keys.iter();
    if let Some(second) =
        keys.filter(|key| *key == "always_relevant" || *key == "owner_only").nth(1)
    {
        errors.at(
            second,
            "`always_relevant` sends an object to everyone, and `owner_only` to its owner alone; \
             keep one of them",
        );
    }
}

fn singleton(item: &Item, errors: &mut Errors) {
    const NARROWING: [&str; 3] = ["owner_only", "use_owner_relevancy", "cull_distance"];
    for key in &item.written.keys {
        if item.written.has("singleton") && NARROWING.iter().any(|name| key == name) {
            errors.at(
                key,
                format!(
                    "a `singleton` is relevant to every connection; remove `{key}` or `singleton`"
                ),
            );
        }
    }
}

fn one_position(item: &Item, errors: &mut Errors) {
    // On an enum each of them is refused already.
    let mut positions = item.positions().filter(|_| !item.is_enum());
    let Some(first) = positions.next() else {
        return;
    };
    let message = format!(
        "an object has one place, and field `{}` is its `position`; keep the key on one field",
        first.name()
    );
    for span in positions.filter_map(|field| field.written.span("position")) {
        errors.push(Error::new(span, &message));
    }
}

fn one_body(item: &Item, errors: &mut Errors) {
    let fields = item.fields().filter(|field| field.is_replicated() && !item.is_enum());
    let keys: Vec<_> = fields.filter(|field| field.written.has("body")).collect();
    let parts: Vec<_> = keys.iter().filter_map(|field| field.keys.body.as_ref()).collect();
    for (place, part) in parts.iter().enumerate() {
        if parts[..place].contains(part) {
            errors.at(part, format!("a body has one {part}; keep the key on one field"));
        }
    }
    // A part that did not parse may be the position.
    if let (Some(first), true) = (parts.first(), parts.len() == keys.len())
        && !parts.iter().any(|part| *part == "position")
    {
        errors.at(first, "a body needs a position; write `body = \"position\"` on that field");
    }
}

/// Why `key` can have no effect on this field.
fn conflict(item: &Item, field: &Field, key: &Ident) -> Option<String> {
    let is_property_key = PROPERTY_KEYS.iter().any(|name| key == name);
    if field.written.has("skip") {
        (key != "skip").then(|| {
            format!("`{key}` has no effect on a field that is never sent; remove it or `skip`")
        })
    } else if key == "position" && item.is_enum() {
        Some(
            "`position` cannot go on a variant's field, since an enum is one property; \
             put the place in a struct's field, beside the enum"
                .into(),
        )
    } else if item.is_enum() && (key == "interpolate" || key == "body") {
        Some(format!(
            "`{key}` cannot go on a variant's field, since an enum is one property; \
             put the value in a struct's field, beside the enum"
        ))
    } else if key == "interpolate" && field.written.has("body") {
        Some("a `body` field is interpolated already; remove `interpolate`".into())
    } else if item.is_enum() && ITEM_CALLBACKS.iter().any(|name| key == name) {
        Some(format!(
            "`{key}` cannot go on a variant's field, since an enum is one property; \
             put the collection in a struct's field, beside the enum"
        ))
    } else if field.written.has("with") && ITEM_CALLBACKS.iter().any(|name| key == name) {
        Some(format!(
            "`{key}` cannot reach the items of a value that `with` converts; write `notify`"
        ))
    } else if key == "non_finite" && field.written.has("server") {
        Some(
            "`non_finite` lets clients send a NaN or an infinity, and `server` keeps this field \
             from them; remove one of the two keys"
                .into(),
        )
    } else if key == "server" && !item.is_enum() {
        // An RPC has its own message for this.
        let is_rpc = item.input.attrs.iter().any(|attr| attr.path().is_ident("rpc"));
        (!item.written.has("authority") && !is_rpc).then(|| {
            "`server` keeps a field from a client that writes the object, and no client writes \
             this type; remove it, or put `#[rep(authority = \"Request\")]` on the type"
                .into()
        })
    } else if is_property_key {
        item.is_enum().then(|| {
            format!(
                "`{key}` cannot go on a variant's field, since an enum is one property; \
                 put it on a struct's field that holds the enum"
            )
        })
    } else {
        (field.written.has("opaque") && !OPAQUE_KEYS.iter().any(|name| key == name))
            .then(|| format!("`{key}` cannot reach inside an opaque value; remove it or `opaque`"))
    }
}

fn one_handler(field: &Field, errors: &mut Errors) {
    if let (Some(first), Some(second)) = (&field.keys.notify, &field.keys.notify_always)
        && first.unraw() != second.unraw()
    {
        errors.at(
            second,
            format!(
                "a field has one handler, and `notify` names `{}`; keep one of the two names",
                first.unraw()
            ),
        );
    }
}
