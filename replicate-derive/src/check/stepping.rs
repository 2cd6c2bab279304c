//! The rules of `#[derive(Input)]`, and of the keys `input`, `predict` and `rewind`.

use syn::Error;

use super::rpc::no_object_keys;
use crate::errors::Errors;
use crate::model::Item;

pub fn input(item: &Item, errors: &mut Errors) {
    let ident = &item.input.ident;
    no_object_keys(item, "an input", errors);
    if item.is_enum() {
        errors.at(ident, "an input is a struct; put the enum in a field of one");
    }
    if item.has_array() {
        errors.at(ident, "an input cannot hold a `FastArray`; use a `Vec` with `array_size`");
    }
    for span in item.fields().filter_map(|field| field.written.span("opaque")) {
        let message = "the server cannot check an `opaque` value in an input; \
                       derive `Replicated` for its type instead";
        errors.push(Error::new(span, message));
    }
}

/// For a type that is not an input.
pub fn no_pulses(item: &Item, errors: &mut Errors) {
    for span in item.fields().filter_map(|field| field.written.span("pulse")) {
        let message =
            "`pulse` is for the fields of an input; remove it, or write `#[derive(Input)]`";
        errors.push(Error::new(span, message));
    }
}

pub fn stepped_object(item: &Item, errors: &mut Errors) {
    let mut refuse = |key, is_wrong: bool, message| {
        if let Some(span) = item.written.span(key).filter(|_| is_wrong) {
            errors.push(Error::new(span, message));
        }
    };
    let is_client_written = item.written.has("authority");
    refuse(
        "predict",
        is_client_written,
        "`predict` is for objects that the server simulates, and `authority` has a client write \
         them; keep one of the two keys",
    );
    refuse(
        "predict",
        item.keys.copy.as_ref().is_some_and(|mode| mode == "Manual"),
        "a client that predicts an object gets its state in every tick; remove `predict` or \
         `copy = \"Manual\"`",
    );
    refuse(
        "rewind",
        is_client_written,
        "an object with `authority` is drawn on its writer's clock, which `rewind` cannot follow; \
         replace `authority` with `input` and `predict`, or remove `rewind`",
    );
}
