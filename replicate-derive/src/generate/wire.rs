//! The body of `impl Wire`: the type as one value. An enum writes its variant's position first.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

use super::blaming;
use super::fields::{Property, properties};
use crate::model::{Item, Variant};

pub fn items(item: &Item) -> TokenStream {
    let (nests, has_array) = (item.nests(), item.has_array());
    let (capture, load, update) = (capture(item), load(item), update(item));
    quote! {
        const SHAPE: __rep::__private::Shape =
            __rep::__private::Shape::derived::<Self>(#nests, #has_array);

        #[inline]
        fn capture(&self, _: &__rep::__private::Spec, __out: &mut impl __rep::__private::Sink) {
            #capture
        }

        #[inline(always)]
        fn prefetch(&self) {
            <Self as __rep::Replicated>::__prefetch(self);
        }

        #[inline]
        fn load(_: &__rep::__private::Spec, __input: &mut __rep::__private::Restore<'_>) -> Self {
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
        let fields = each_field(variant, quote!(capture), quote!(__out));
        quote!(#pattern => { #tag #fields })
    });
    quote!(match self { #(#arms)* })
}

fn load(item: &Item) -> TokenStream {
    if !item.is_enum() {
        return item.variants.iter().map(construct).collect();
    }
    let arms = tagged(item).map(|(tag, variant)| {
        let value = construct(variant);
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
        let fields = each_field(variant, quote!(update), quote!(__input));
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

fn each_field(variant: &Variant, method: TokenStream, stream: TokenStream) -> TokenStream {
    properties(variant)
        .map(|property| {
            let (constant, binding) = (&property.constant, binding(&property));
            quote!(Self::#constant.#method(#binding, #stream);)
        })
        .collect()
}

fn construct(variant: &Variant) -> TokenStream {
    let path = path(variant);
    let fields = variant.fields.iter().map(|field| {
        let (member, ty) = (&field.member, field.ty);
        let value = match Property::of(variant, field) {
            Some(Property { constant, .. }) => quote!(Self::#constant.load(__input)),
            None => quote_spanned! {blaming(ty.span())=>
                <#ty as ::core::default::Default>::default()
            },
        };
        quote!(#member: #value)
    });
    quote!(#path { #(#fields),* })
}
