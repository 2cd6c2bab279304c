//! The keys for relevancy, dormancy and priority, and the `position` field.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::fields::{cast, properties};
use super::{blaming, impl_header};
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
    let is_implied = |key: &str| key == "always_relevant" && item.written.has("singleton");
    let is_set = |&key: &&str| item.written.has(key) || is_implied(key);
    let flags = PLACEMENT_FLAGS.into_iter().filter(is_set).map(member);
    let numbers = numbers(item).map(|(key, number)| {
        let (member, value) = (member(key), cast(number, quote!(f32)));
        match key {
            "update_hz" => quote!(#member: ::core::option::Option::Some(#value)),
            _ => quote!(#member: #value),
        }
    });
    let dormancy = item.keys.dormancy.iter();
    let position: Vec<_> = item.positions().filter_map(|field| field.index).collect();
    let nested = (position.is_empty() && !item.is_enum()).then(|| {
        let constants = item.variants.iter().flat_map(properties).map(|it| it.constant);
        quote!(.nested(&[#(Self::#constants.motion),*]))
    });
    quote! {
        const __REP_PLACEMENT: __rep::__private::Placement = __rep::__private::Placement {
            #(#flags: true,)*
            #(#numbers,)*
            #(dormancy: __rep::Dormancy::#dormancy,)*
            #(position: ::core::option::Option::Some(#position), positions: 1,)*
            ..__rep::__private::Placement::DEFAULT
        } #nested;
    }
}

/// `Replicated::__position`: the field with the key, or else the one whose type holds a position. A
/// type that is no place is reported at the field's type.
pub fn position(item: &Item) -> Option<TokenStream> {
    let all = || item.variants.iter().flat_map(properties);
    let position = match all().find(|property| property.field.is_position()) {
        _ if item.is_enum() => return None,
        Some(property) => {
            let (ty, value) = (property.wire_type(), property.wire_value(quote!(self)));
            let span = blaming(property.field.ty.span());
            let place = quote_spanned!(span=> <#ty as __rep::__private::Place>::place);
            quote!(::core::option::Option::Some(#place(#value)))
        }
        None => {
            let nested = all().map(|property| {
                let (field, value) = (property.wire_field(), property.wire_value(quote!(self)));
                let constant = property.constant;
                quote!(if Self::#constant.motion.positions > 0 { #field.position(#value) } else)
            });
            quote!(#(#nested)* { ::core::option::Option::None })
        }
    };
    Some(quote! {
        #[inline]
        fn __position(&self) -> ::core::option::Option<[::core::primitive::f64; 3]> {
            #position
        }
    })
}

/// The body of `impl Place`, which lets a field of this type take the `position` key too.
pub fn place(item: &Item) -> Option<TokenStream> {
    item.positions().next().map(|_| {
        quote! {
            #[inline]
            fn place(&self) -> [::core::primitive::f64; 3] {
                <Self as __rep::Replicated>::__position(self).unwrap_or_default()
            }
        }
    })
}

/// `impl Singleton`, if the type has that key.
pub fn singleton(item: &Item, bounds: &[TokenStream]) -> Option<TokenStream> {
    let header = impl_header(item, Some(quote!(__rep::Singleton)), bounds);
    item.written.has("singleton").then(|| quote!(#header { const __DERIVED: () = (); }))
}
