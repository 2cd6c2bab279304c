//! Sampling the `interpolate` and `body` fields.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::blaming;
use super::fields::{Property, properties};
use crate::model::{Field, Item};

/// The trait that a smoothed field's type needs.
pub fn bound(field: &Field) -> Option<TokenStream> {
    match role(field) {
        Some(role) => Some(quote!(__rep::__private::BodyPart<#role>)),
        None => blend(field).map(|(bound, _)| bound),
    }
}

fn role(field: &Field) -> Option<TokenStream> {
    let name = field.keys.body.as_ref()?.to_string();
    let (initial, rest) = name.split_at(1);
    let role = Ident::new(&(initial.to_uppercase() + rest), blaming(field.ty.span()));
    Some(quote!(__rep::__private::role::#role))
}

/// The trait and the method that blend an `interpolate` field.
fn blend(field: &Field) -> Option<(TokenStream, Ident)> {
    field.written.span("interpolate")?;
    let usual = if field.written.has("quat_bits") { "slerp" } else { "interpolate" };
    let method = field.keys.interpolate.as_ref().map_or(usual.into(), Ident::to_string);
    let bound = match method.as_str() {
        "interpolate" => quote!(__rep::smooth::Interpolate),
        "slerp" => quote!(__rep::__private::Slerp),
        _ => quote!(__rep::__private::Angles),
    };
    Some((bound, Ident::new(&method, blaming(field.ty.span()))))
}

/// `Replicated::__sample`. A type that cannot be blended is reported at the field's type.
pub fn sample(item: &Item) -> Option<TokenStream> {
    let write = |Property { field, index, constant }| {
        let (member, ty, span) = (&field.member, field.ty, blaming(field.ty.span()));
        let value = if let Some(role) = role(field) {
            quote_spanned!(span=> __sampling.part::<#role, #ty>(#index, &Self::#constant))
        } else {
            let (bound, method) = blend(field)?;
            let blend = quote_spanned!(span=> <#ty as #bound>::#method);
            quote!(__sampling.blend(#index, &Self::#constant, #blend))
        };
        Some(quote!(self.#member = #value;))
    };
    let writes: Vec<_> = item.variants.iter().flat_map(properties).filter_map(write).collect();
    (!writes.is_empty()).then(|| {
        quote! {
            #[inline]
            fn __sample(&mut self, __sampling: &__rep::__private::Sampling<'_>) {
                #(#writes)*
            }
        }
    })
}

/// The call that gives a descriptor its `BodyReader`.
pub fn body_reader(item: &Item) -> Option<TokenStream> {
    let read = |Property { field, index, constant }| {
        let (role, ty) = (role(field)?, field.ty);
        Some(quote_spanned! {blaming(ty.span())=>
            __version.part::<#role, #ty>(#index, &Self::#constant, &mut __body)?;
        })
    };
    let reads: Vec<_> = item.variants.iter().flat_map(properties).filter_map(read).collect();
    (!reads.is_empty()).then(|| {
        quote! {
            .__body(|__version| {
                let mut __body = <__rep::smooth::Body as ::core::default::Default>::default();
                #(#reads)*
                ::core::option::Option::Some(__body)
            })
        }
    })
}
