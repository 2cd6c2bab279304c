//! Sampling the `interpolate` and `body` fields, of an object and of the structs inside it.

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

/// The function that blends a field with the `interpolate` key. A type that cannot be blended is
/// reported at the field's type.
fn blend_function(property: &Property) -> Option<TokenStream> {
    let ((bound, method), ty) = (blend(property.field)?, property.wire_type());
    Some(quote_spanned!(blaming(property.field.ty.span())=> <#ty as #bound>::#method))
}

/// Runs `edit` on a field if it is smoothed. Only the compiler knows whether its type makes it so.
fn if_smoothed(property: &Property, edit: TokenStream) -> TokenStream {
    let (constant, edit) = (&property.constant, property.edit_wire_value(edit));
    quote!(if Self::#constant.spec.interpolate #edit)
}

/// `Replicated::__sample`.
pub fn sample(item: &Item) -> Option<TokenStream> {
    let write = |property: Property| {
        let (index, field, ty) = (property.index, property.wire_field(), property.wire_type());
        let edit = match (role(property.field), blend_function(&property)) {
            (Some(role), _) => quote_spanned! {blaming(property.field.ty.span())=>
                *__value = __sampling.part::<#role, #ty>(#index, &#field)
            },
            (_, Some(blend)) => quote!(*__value = __sampling.blend(#index, &#field, #blend)),
            _ => quote!(__sampling.nested(#index, &#field, __value)),
        };
        if_smoothed(&property, edit)
    };
    let writes = item.variants.iter().flat_map(properties).map(write);
    (!item.is_enum()).then(|| {
        quote! {
            #[inline]
            fn __sample(&mut self, __sampling: &__rep::__private::Sampling<'_>) {
                #(#writes)*
            }
        }
    })
}

/// Moves a field of `self` by `__share` towards that of `__to`, if it is smoothed.
fn blend_field(property: Property) -> TokenStream {
    let (field, to) = (property.wire_field(), property.wire_value(quote!(__to)));
    let ty = property.wire_type();
    let edit = match (role(property.field), blend_function(&property)) {
        (Some(role), _) => quote_spanned! {blaming(property.field.ty.span())=>
            *__value = __rep::__private::blend_part::<#role, #ty>(__value, #to, __share)
        },
        (_, Some(blend)) => quote!(*__value = #blend(__value, #to, __share)),
        _ => quote!(#field.blend(__value, #to, __share)),
    };
    if_smoothed(&property, edit)
}

/// `Replicated::__blend` and `__swap_smoothed`, which only a predicted or rewound type needs.
pub fn whole_values(item: &Item) -> Option<TokenStream> {
    let all = || item.variants.iter().flat_map(properties);
    let blends = all().map(blend_field);
    let swaps = all().map(|Property { field, constant, .. }| {
        let member = &field.member;
        quote!(if Self::#constant.spec.interpolate {
            ::core::mem::swap(&mut self.#member, &mut __other.#member);
        })
    });
    (!item.is_enum() && (item.is_predicted() || item.written.has("rewind"))).then(|| {
        quote! {
            fn __blend(&mut self, __to: &Self, __share: ::core::primitive::f32) {
                #(#blends)*
            }

            fn __swap_smoothed(&mut self, __other: &mut Self) {
                #(#swaps)*
            }
        }
    })
}

/// The items of `impl Wire` through which an object reaches the `position` and `interpolate` fields
/// of a struct inside it.
pub fn nested(item: &Item) -> Option<TokenStream> {
    let all = || item.variants.iter().flat_map(properties);
    let constants = all().map(|property| property.constant);
    let blends = all().filter(|property| role(property.field).is_none()).map(blend_field);
    (!item.is_enum()).then(|| {
        quote! {
            const MOTION: __rep::__private::Motion = __rep::__private::Motion {
                positions: Self::__REP_PLACEMENT.positions,
                is_smoothed: false #(|| Self::#constants.spec.interpolate)*,
            };

            #[inline]
            fn nested_position(&self) -> ::core::option::Option<[::core::primitive::f64; 3]> {
                <Self as __rep::Replicated>::__position(self)
            }

            #[inline]
            fn blend_nested(&mut self, __to: &Self, __share: ::core::primitive::f32) {
                #(#blends)*
            }
        }
    })
}

/// The call that gives a descriptor its `BodyReader`.
pub fn body_reader(item: &Item) -> Option<TokenStream> {
    let read = |property: Property| {
        let (role, index) = (role(property.field)?, property.index);
        let (ty, field) = (property.wire_type(), property.wire_field());
        Some(quote_spanned! {blaming(property.field.ty.span())=>
            __version.part::<#role, #ty>(#index, &#field, &mut __body)?;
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
