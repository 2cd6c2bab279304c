//! The body of `impl Replicated`: the type as an object, property by property.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};

use super::fields::{Property, properties};
use super::{blamed, descriptor, placement, smoothing, stepping};
use crate::model::Item;

pub fn items(item: &Item) -> TokenStream {
    let context = context(item);
    let descriptor = descriptor::value(item);
    let position = placement::position(item);
    let (sample, blend) = (smoothing::sample(item), smoothing::whole_values(item));
    let restore = stepping::restore(item);
    let (mut capture, mut write) = (TokenStream::new(), TokenStream::new());
    let (mut arrays, mut notify) = (TokenStream::new(), hooks(item));
    let (mut prefetch, mut array_refs) = (TokenStream::new(), TokenStream::new());
    if item.is_enum() {
        capture = quote!(Self::__REP_VALUE.capture_property(0, self, __out););
        write = quote!(Self::__REP_VALUE.write_property(0, self, __incoming););
    } else {
        for property in item.variants.iter().flat_map(properties) {
            let Property { field, index, constant } = property;
            let member = &field.member;
            capture.extend(quote!(Self::#constant.capture_property(#index, &self.#member, __out);));
            write.extend(quote! {
                Self::#constant.write_property(#index, &mut self.#member, __incoming);
            });
            prefetch.extend(quote!(Self::#constant.prefetch(&self.#member);));
            arrays.extend(quote!(#index => Self::#constant.as_array(&mut self.#member),));
            array_refs.extend(quote!(#index => Self::#constant.as_array_ref(&self.#member),));
            let place = quote_spanned! {constant.span()=>
                (#index, &Self::#constant, |__object: &mut Self| &mut __object.#member),
            };
            notify.extend(
                field.item_callbacks().map(|(key, method)| offer(key, place.clone(), &method)),
            );
            notify.extend(
                field
                    .handler()
                    .map(|handler| offer("property", quote!(#index, &Self::#constant,), &handler)),
            );
        }
    }
    quote! {
        type Context = #context;

        const DESCRIPTOR: &'static __rep::TypeDescriptor = #descriptor;

        #[inline(always)]
        fn __capture(&self, __out: &mut impl __rep::__private::Sink) {
            #capture
        }

        #[inline]
        fn __write(&mut self, __incoming: &__rep::__private::Incoming<'_>) {
            #write
        }

        #[inline]
        fn __array(
            &mut self,
            __index: ::core::primitive::usize,
        ) -> ::core::option::Option<__rep::__private::ArrayField<'_>> {
            match __index {
                #arrays
                _ => ::core::option::Option::None,
            }
        }

        fn __array_ref(
            &self,
            __index: ::core::primitive::usize,
        ) -> ::core::option::Option<__rep::__private::ArrayRef<'_>> {
            match __index {
                #array_refs
                _ => ::core::option::Option::None,
            }
        }

        #[inline(always)]
        fn __prefetch(&self) {
            #prefetch
        }

        #position

        #sample

        #blend

        #restore

        #[inline]
        fn __notify(&mut self, __dispatch: &mut __rep::__private::Dispatch<'_, #context>) {
            #notify
        }
    }
}

pub fn context(item: &Item) -> TokenStream {
    match &item.keys.context {
        Some(context) => quote!(#context),
        None => quote!(()),
    }
}

fn hooks(item: &Item) -> TokenStream {
    let keys = &item.keys;
    [
        ("pre_receive", &keys.pre_receive),
        ("post_receive", &keys.post_receive),
        ("acquired", &keys.acquired),
        ("released", &keys.released),
    ]
    .into_iter()
    .filter_map(|(stage, hook)| Some(offer(stage, TokenStream::new(), hook.as_ref()?)))
    .collect()
}

fn offer(stage: &str, leading_arguments: TokenStream, method: &Ident) -> TokenStream {
    let (method, span) = blamed(method);
    let stage = Ident::new(stage, span);
    quote_spanned!(span=> __dispatch.#stage(#leading_arguments self, Self::#method);)
}
