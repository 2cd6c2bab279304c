//! Reads a type and its attributes into the model, and carries on past mistakes.

mod entry;
mod keys;
mod rpc;
mod value;

use syn::{Attribute, Data, DeriveInput, Fields};

use crate::errors::{Errors, nearest, one_of};
use crate::model::{Field, Item, Variant, Written};
use entry::Entry;
use keys::{FIELD_KEYS, Place, TYPE_KEYS};
pub use rpc::rpc;

pub fn item<'a>(input: &'a DeriveInput, errors: &mut Errors) -> Item<'a> {
    let (keys, written) = attributes(&input.attrs, &TYPE_KEYS, &FIELD_KEYS, errors);
    let opt_in = written.has("opt_in");
    let variants = match &input.data {
        Data::Struct(data) => {
            vec![Variant { ident: None, fields: fields(&data.fields, opt_in, errors) }]
        }
        Data::Enum(data) => (data.variants.iter())
            .map(|variant| {
                for attr in named("rep", &variant.attrs) {
                    let message =
                        "`#[rep]` cannot go on a variant; put it on a field or on the type";
                    errors.at(attr, message);
                }
                Variant {
                    ident: Some(&variant.ident),
                    fields: fields(&variant.fields, opt_in, errors),
                }
            })
            .collect(),
        Data::Union(_) => Vec::new(),
    };
    Item { input, keys, written, variants }
}

fn fields<'a>(fields: &'a Fields, opt_in: bool, errors: &mut Errors) -> Vec<Field<'a>> {
    let mut indices = 0..;
    (fields.iter().zip(fields.members()))
        .map(|(field, member)| {
            let (keys, written) = attributes(&field.attrs, &FIELD_KEYS, &TYPE_KEYS, errors);
            let replicated = !written.has("skip") && (written.marked || !opt_in);
            Field {
                member,
                ty: &field.ty,
                keys,
                written,
                index: if replicated { indices.next() } else { None },
            }
        })
        .collect()
}

fn named<'a>(name: &str, attrs: &'a [Attribute]) -> impl Iterator<Item = &'a Attribute> {
    attrs.iter().filter(move |attr| attr.path().is_ident(name))
}

fn attributes<'a, Keys: Default, Other>(
    attrs: &'a [Attribute],
    here: &Place<Keys>,
    elsewhere: &Place<Other>,
    errors: &mut Errors,
) -> (Keys, Written<'a>) {
    let (mut keys, mut written) = (Keys::default(), Written::default());
    for attr in named(here.attribute, attrs) {
        written.marked = true;
        let entries = entry::split(attr, here.attribute);
        if entries.is_empty() {
            written.bare = Some(attr);
        }
        for entry in entries {
            let read = entry.and_then(|entry| {
                let name = entry.key.to_string();
                let key = here.find(&name);
                let key = key.ok_or_else(|| unknown(&entry, here, elsewhere))?;
                if written.has(&name) {
                    return Err(entry.key_error(format!("`{name}` is given twice; keep one")));
                }
                written.keys.push(entry.key.clone());
                key.read(&entry, &mut keys)
            });
            if let Err(error) = read {
                errors.push(error);
            }
        }
    }
    (keys, written)
}

fn unknown<Keys, Other>(entry: &Entry, here: &Place<Keys>, elsewhere: &Place<Other>) -> syn::Error {
    let name = entry.key.to_string();
    let (this_place, other_place) = (here.description, elsewhere.description);
    entry.key_error(match nearest(&name, here.names().chain(elsewhere.names())) {
        Some(key) if key == name => {
            format!("`{name}` belongs on {other_place}, not on {this_place}; move it there")
        }
        Some("unreliable") if name == "reliable" => {
            "a call is reliable unless it is marked `unreliable`; remove this key".to_owned()
        }
        Some(key) if here.find(key).is_some() => {
            format!("unknown key `{name}`; did you mean `{key}`?")
        }
        Some(key) => {
            format!("unknown key `{name}`; did you mean `{key}`, which belongs on {other_place}?")
        }
        None => {
            let known = one_of(here.names());
            format!("unknown key `{name}`; {this_place} takes {known}")
        }
    })
}
