//! The checks that need a field's real type or a constant's value. The runtime's
//! `declare::check` decides, and the panic is raised here so that it points at the user's token.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::fields::{Property, properties};
use super::{blaming, placement};
use crate::model::Item;

/// Each has a function of its name in `declare::check`.
const CHECKED_KEYS: [&str; 6] =
    ["array_size", "max_len", "precision", "range", "quat_bits", "non_finite"];

/// Free constants, which `cargo check` evaluates even if the type is never used.
pub fn standalone(item: &Item) -> TokenStream {
    if item.is_generic() {
        return TokenStream::new();
    }
    let assertions = all(item, item.input.ident.to_token_stream());
    quote!(#(const _: () = #assertions;)*)
}

/// Statements for a generic type's descriptor, evaluated once its arguments are known.
pub fn inline(item: &Item) -> TokenStream {
    if !item.is_generic() {
        return TokenStream::new();
    }
    let assertions = all(item, quote!(Self));
    quote!(#(const { #assertions };)*)
}

fn all(item: &Item, owner: TokenStream) -> Vec<TokenStream> {
    let mut assertions = Vec::new();
    for property in item.variants.iter().flat_map(properties) {
        let Property { field, constant, .. } = property;
        let constant = quote!(#owner::#constant);
        let mut spans = field.ty.to_token_stream().into_iter().map(|t| t.span());
        let first = spans.next().unwrap_or_else(Span::call_site);
        let last = spans.last().unwrap_or(first);
        let nesting = if item.is_enum() { "variant_nesting" } else { "nesting" };
        assertions.push(assertion(nesting, &constant, first, last));
        assertions.extend(CHECKED_KEYS.iter().filter_map(|key| {
            let span = field.written.span(key)?;
            Some(assertion(key, &constant, span, span))
        }));
    }
    assertions.extend(placement::numbers(item).filter_map(|(key, _)| {
        let span = item.written.span(key)?;
        Some(assertion(key, &quote!(#owner::__REP_PLACEMENT), span, span))
    }));
    assertions.extend(item.written.span("rewind").map(|span| {
        let fields = item.variants.iter().flat_map(properties).map(|property| property.constant);
        assertion("rewind", &quote!((false #(|| #owner::#fields.spec.interpolate)*)), span, span)
    }));
    assertions
}

/// Stable Rust cannot join spans, but an error covers a macro call from its path to its arguments.
pub fn assertion(check: &str, constant: &TokenStream, first: Span, last: Span) -> TokenStream {
    let check = Ident::new(check, Span::call_site());
    let panic = quote_spanned!(blaming(first)=> ::core::panic!);
    let arguments = quote_spanned!(blaming(last)=> ("{}", __fault));
    quote! {
        if let ::core::option::Option::Some(__fault) = __rep::__private::check::#check(&#constant) {
            #panic #arguments
        }
    }
}
