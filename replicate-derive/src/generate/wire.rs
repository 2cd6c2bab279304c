//! The body of `impl Wire`: the type as one value. An enum writes its variant's position first.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

use super::bounds::generic_parts;
use super::fields::{Property, properties};
use super::{blaming, smoothing};
use crate::model::{Item, Variant};

pub fn items(item: &Item) -> TokenStream {
    let (nests, has_array) = (item.nests(), item.has_array());
    let (capture, load, update) = (capture(item), load(item), update(item));
    let generic = item.fields().flat_map(|field| generic_parts(item, field));
    let motion = smoothing::nested(item);
    quote! {
        const SHAPE: __rep::__private::Shape = __rep::__private::Shape::derived::<Self>(
            #nests,
            #has_array,
            &[#(<#generic as __rep::__private::Wire>::SHAPE),*],
        );

        #motion

        #[inline]
        fn capture(&self, __spec: &__rep::__private::Spec, __out: &mut impl __rep::__private::Sink) {
            #capture
        }

        #[inline(always)]
        fn prefetch(&self) {
            <Self as __rep::Replicated>::__prefetch(self);
        }

        #[inline]
        fn load(__spec: &__rep::__private::Spec, __input: &mut __rep::__private::Restore<'_>) -> Self {
            #load
        }

        #[inline]
        fn update(
            &mut self,
            __spec: &__rep::__private::Spec,
            __input: &mut __rep::__private::Restore<'_>,
        ) {
            #update
        }
    }
}

fn capture(item: &Item) -> TokenStream {
    let arms = tagged(item).map(|(tag, variant)| {
        let pattern = pattern(variant);
        let tag = tag.map(|tag| quote!(__rep::__private::Sink::variant(__out, #tag);));
        let fields = each_field(item, variant, quote!(capture), quote!(__out));
        quote!(#pattern => { #tag #fields })
    });
    quote!(match self { #(#arms)* })
}

fn load(item: &Item) -> TokenStream {
    if !item.is_enum() {
        return item.variants.iter().map(|variant| construct(item, variant)).collect();
    }
    let arms = tagged(item).map(|(tag, variant)| {
        let value = construct(item, variant);
        quote!(#tag => #value,)
    });
    quote! {
        match __input.variant() {
            #(#arms)*
            _ => ::core::unreachable!("variants are validated on receipt"),
        }
    }
}

fn update(item: &Item) -> TokenStream {
    let arms = tagged(item).map(|(tag, variant)| {
        let pattern = pattern(variant);
        let fields = each_field(item, variant, quote!(update), quote!(__input));
        match tag {
            Some(tag) => quote! {
                #pattern if __input.peek_variant() == #tag => { __input.variant(); #fields }
            },
            None => quote!(#pattern => { #fields }),
        }
    });
    let other_variant = item
        .is_enum()
        .then(|| quote!(_ => *self = <Self as __rep::__private::Wire>::load(__spec, __input),));
    quote!(match self { #(#arms)* #other_variant })
}

/// Each variant with its position, which a struct does not need.
fn tagged<'a>(item: &'a Item<'a>) -> impl Iterator<Item = (Option<Literal>, &'a Variant<'a>)> {
    (item.variants.iter().enumerate()).map(|(position, variant)| {
        let tag = variant.ident.map(|_| Literal::usize_unsuffixed(position));
        (tag, variant)
    })
}

fn path(variant: &Variant) -> TokenStream {
    match variant.ident {
        Some(ident) => quote!(Self::#ident),
        None => quote!(Self),
    }
}

fn binding(property: &Property) -> Ident {
    format_ident!("__field_{}", property.index)
}

/// Braces serve named, tuple and unit forms alike.
fn pattern(variant: &Variant) -> TokenStream {
    let path = path(variant);
    let bindings = properties(variant).map(|property| {
        let (member, binding) = (&property.field.member, binding(&property));
        quote!(#member: #binding)
    });
    quote!(#path { #(#bindings,)* .. })
}

/// A property's `Field`, with the keys that reach it from the field that holds this value.
fn field_within(item: &Item, property: &Property) -> TokenStream {
    let constant = &property.constant;
    match generic_parts(item, property.field).is_empty() {
        true => quote!(Self::#constant),
        false => quote!(Self::#constant.within(__spec)),
    }
}

fn each_field(
    item: &Item,
    variant: &Variant,
    method: TokenStream,
    stream: TokenStream,
) -> TokenStream {
    properties(variant)
        .map(|property| {
            let (field, binding) = (field_within(item, &property), binding(&property));
            quote!(#field.#method(#binding, #stream);)
        })
        .collect()
}

fn construct(item: &Item, variant: &Variant) -> TokenStream {
    let path = path(variant);
    let fields = variant.fields.iter().map(|field| {
        let (member, ty) = (&field.member, field.ty);
        let value = match Property::of(variant, field) {
            Some(property) => {
                let field = field_within(item, &property);
                quote!(#field.load(__input))
            }
            None => quote_spanned! {blaming(ty.span())=>
                <#ty as ::core::default::Default>::default()
            },
        };
        quote!(#member: #value)
    });
    quote!(#path { #(#fields),* })
}
