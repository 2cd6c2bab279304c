//! The rules that involve more than one key, or the form of the type.

use syn::ext::IdentExt;
use syn::{Data, Ident};

use crate::errors::Errors;
use crate::model::{Field, Item};

/// The field keys that act on a property as a whole, whatever its type.
const PROPERTY_KEYS: [&str; 3] = ["cond", "notify", "notify_always"];

pub fn item(item: &Item, errors: &mut Errors) {
    form(item, errors);
    bare_marks(item, errors);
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

/// Why `key` can have no effect on this field.
fn conflict(item: &Item, field: &Field, key: &Ident) -> Option<String> {
    let is_property_key = PROPERTY_KEYS.iter().any(|name| key == name);
    if field.written.has("skip") {
        (key != "skip").then(|| {
            format!("`{key}` has no effect on a field that is never sent; remove it or `skip`")
        })
    } else if is_property_key {
        item.is_enum().then(|| {
            format!(
                "`{key}` cannot go on a variant's field, since an enum is one property; \
                 put it on a struct's field that holds the enum"
            )
        })
    } else {
        (field.written.has("opaque") && key != "opaque" && key != "max_len")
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
