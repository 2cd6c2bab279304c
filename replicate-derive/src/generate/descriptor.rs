//! The value of `Replicated::DESCRIPTOR`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;

use super::fields::{Property, properties};
use super::{assertions, smoothing, spelling, stepping};
use crate::model::{Item, Variant};

pub fn value(item: &Item) -> TokenStream {
    let (name, is_shared) = (item.name(), item.keys.authority.is_some());
    let mut descriptor = match item.variants.as_slice() {
        [only] if !item.is_enum() => {
            let properties = property_list(only, is_shared);
            quote!(__rep::TypeDescriptor::__new(#name, #properties))
        }
        variants => {
            let variants = variants.iter().filter_map(variant);
            let shared = is_shared.then(|| quote!(.__shared()));
            quote! {
                __rep::TypeDescriptor::__new(#name, const {
                    &[__rep::PropertyDescriptor::__new(
                        0,
                        #name,
                        &Self::__REP_VALUE,
                        __rep::Condition::None,
                        __rep::__private::Notify::Never,
                    ) #shared]
                })
                .__variants(const { &[#(#variants),*] })
            }
        }
    };
    if let Some(mode) = &item.keys.copy {
        descriptor.extend(quote!(.__copy(__rep::CopyMode::#mode)));
    }
    if let Some(mode) = &item.keys.authority {
        descriptor.extend(quote!(.__authority(__rep::Transfer::#mode)));
    }
    descriptor.extend(quote!(.__placement(Self::__REP_PLACEMENT)));
    descriptor.extend(smoothing::body_reader(item));
    descriptor.extend(stepping::keys(item));
    let assertions = assertions::inline(item);
    quote!({ #assertions &#descriptor })
}

fn variant(variant: &Variant) -> Option<TokenStream> {
    let (name, fields) = (variant.ident?.unraw().to_string(), property_list(variant, false));
    Some(quote!(__rep::VariantDescriptor::__new(#name, #fields)))
}

fn property_list(variant: &Variant, is_shared: bool) -> TokenStream {
    let properties = properties(variant).map(|each| {
        let shared = (is_shared && !each.field.written.has("server")).then(|| quote!(.__shared()));
        let property = property(each);
        quote!(#property #shared)
    });
    quote!(const { &[#(#properties),*] })
}

fn property(property: Property) -> TokenStream {
    let Property { field, index, constant } = property;
    let type_name = spelling::of(field.ty);
    let condition = match &field.keys.cond {
        Some(condition) => quote!(#condition),
        None => quote!(None),
    };
    let notify = match field.handler() {
        Some(_) if field.written.has("notify_always") => quote!(Always),
        Some(_) => quote!(OnChange),
        None => quote!(Never),
    };
    quote! {
        __rep::PropertyDescriptor::__new(
            #index,
            #type_name,
            &Self::#constant,
            __rep::Condition::#condition,
            __rep::__private::Notify::#notify,
        )
    }
}
