//! The derive macro of replicate. Use it through `replicate-runtime`.
//!
//! `parse` reads a type into a `model`, `check` applies the rules that span several keys, and
//! `generate` writes constants and thin calls into the runtime.

mod check;
mod errors;
mod generate;
mod model;
mod parse;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

use crate::errors::Errors;

/// Makes a struct or enum replicate, as an object or as a value inside one.
#[proc_macro_derive(Replicated, attributes(rep))]
pub fn derive_replicated(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    let mut errors = Errors::default();
    let item = parse::item(&input, &mut errors);
    check::item(&item, &mut errors);
    match errors.into_compile_errors() {
        None => generate::impls(&item),
        Some(errors) => errors.into_iter().chain(generate::stubs(&item)).collect(),
    }
    .into()
}
