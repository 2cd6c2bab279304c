//! The keys for relevancy, dormancy and priority, and the `position` field.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::blaming;
use super::fields::cast;
use crate::model::{Item, Number, PLACEMENT_FLAGS};

/// The numbers given. Each key names a member of `Placement` and a function in `declare::check`.
pub fn numbers<'a>(item: &'a Item) -> impl Iterator<Item = (&'static str, &'a Number)> {
    let keys = &item.keys;
    [
        ("cull_distance", &keys.cull_distance),
        ("priority", &keys.priority),
        ("update_hz", &keys.update_hz),
    ]
    .into_iter()
    .filter_map(|(key, number)| Some((key, number.as_ref()?)))
}

/// A private constant, which the descriptor and the assertions share.
pub fn constant(item: &Item) -> TokenStream {
    let member = |key| Ident::new(key, Span::call_site());
    let flags = PLACEMENT_FLAGS.into_iter().filter(|key| item.written.has(key)).map(member);
    let numbers = numbers(item).map(|(key, number)| {
        let (member, value) = (member(key), cast(number, quote!(f32)));
        match key {
            "update_hz" => quote!(#member: ::core::option::Option::Some(#value)),
            _ => quote!(#member: #value),
        }
    });
    let dormancy = item.keys.dormancy.iter();
    let position = item.positions().filter_map(|field| field.index);
    quote! {
        const __REP_PLACEMENT: __rep::__private::Placement = __rep::__private::Placement {
            #(#flags: true,)*
            #(#numbers,)*
            #(dormancy: __rep::Dormancy::#dormancy,)*
            #(position: ::core::option::Option::Some(#position),)*
            ..__rep::__private::Placement::DEFAULT
        };
    }
}

/// `Replicated::__position`. A type that is no place is reported at the field's type.
pub fn position(item: &Item) -> Option<TokenStream> {
    let field = item.positions().next()?;
    let (member, ty) = (&field.member, field.ty);
    let place = quote_spanned!(blaming(ty.span())=> <#ty as __rep::__private::Place>::place);
    Some(quote! {
        #[inline]
        fn __position(&self) -> ::core::option::Option<[::core::primitive::f64; 3]> {
            ::core::option::Option::Some(#place(&self.#member))
        }
    })
}
