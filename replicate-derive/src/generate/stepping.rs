//! `impl Input`, and what the keys `input`, `predict` and `rewind` add to an object.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::bounds::Bounds;
use super::fields::{Property, properties};
use super::{blaming, impl_header, scoped};
use crate::model::Item;

pub fn input(item: &Item) -> TokenStream {
    if item.runtime_is_unknown() {
        return TokenStream::new();
    }
    let pulses = item.fields().filter(|field| field.written.has("pulse"));
    let pulses = pulses.filter_map(|field| field.index);
    let mut bounds = Bounds::of(item).nested;
    bounds.extend(item.is_generic().then(|| quote!(Self: ::core::default::Default)));
    let header = impl_header(item, Some(quote!(__rep::Input)), &bounds);
    let pulses = quote!(const __PULSES: &'static [::core::primitive::usize] = &[#(#pulses),*];);
    scoped(item, quote!(#header { #pulses }))
}

/// The traits that say which of the keys the type has.
pub fn markers(item: &Item) -> TokenStream {
    let derived = quote!(
        const __DERIVED: () = ();
    );
    let markers = [
        item.keys.input.as_ref().map(|ty| (quote!(Controlled), quote!(type Input = #ty; #derived))),
        item.is_predicted().then(|| (quote!(Predicted), derived.clone())),
        item.written.has("rewind").then(|| (quote!(Rewind), derived.clone())),
    ];
    let implement = |(name, body): (TokenStream, TokenStream)| {
        let bounds = Bounds::of(item).object;
        let header = impl_header(item, Some(quote!(__rep::predict::#name)), &bounds);
        scoped(item, quote!(#header { #body }))
    };
    markers.into_iter().flatten().filter(|_| !item.runtime_is_unknown()).map(implement).collect()
}

/// The calls that give a descriptor the keys.
pub fn keys(item: &Item) -> TokenStream {
    let input =
        item.keys.input.as_ref().map(|ty| quote_spanned!(blaming(ty.span())=> .__input::<Self>()));
    let predict = item.written.span("predict").map(|span| {
        let by_everyone = item.keys.predict.as_ref().is_some_and(|who| who == "Everyone");
        quote_spanned!(blaming(span)=> .__predict::<Self>(#by_everyone))
    });
    let rewind = item.written.has("rewind").then(|| quote!(.__rewind()));
    quote!(#input #predict #rewind)
}

/// `Replicated::__restore`, which only a predicted type needs.
pub fn restore(item: &Item) -> Option<TokenStream> {
    let arm = |Property { field, index, constant }| {
        let member = &field.member;
        quote!(#index => Self::#constant.update(&mut self.#member, __input),)
    };
    let arms: TokenStream = match item.is_enum() {
        true => quote!(0 => Self::__REP_VALUE.update(self, __input),),
        false => item.variants.iter().flat_map(properties).map(arm).collect(),
    };
    item.is_predicted().then(|| {
        quote! {
            fn __restore(
                &mut self,
                __index: ::core::primitive::usize,
                __input: &mut __rep::__private::Restore<'_>,
            ) {
                match __index {
                    #arms
                    _ => {}
                }
            }
        }
    })
}
