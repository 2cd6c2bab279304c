//! Impls that mention no field. They only ever go with a compile error, so they never run.

use proc_macro2::TokenStream;
use quote::quote;

use super::{impl_header, object, placement};
use crate::model::Item;

pub fn impls(item: &Item) -> TokenStream {
    let (name, context) = (item.name(), object::context(item));
    let shareable = quote!(::core::marker::Send + ::core::marker::Sync + 'static);
    let bounds = [quote!(for<'__rep> Self: #shareable), quote!(for<'__rep> #context: #shareable)];
    let object_impl = impl_header(item, Some(quote!(__rep::Replicated)), &bounds);
    let wire_impl = impl_header(item, Some(quote!(__rep::__private::Wire)), &bounds);
    let singleton_impl = placement::singleton(item, &bounds);
    quote! {
        #singleton_impl

        #object_impl {
            type Context = #context;

            const DESCRIPTOR: &'static __rep::TypeDescriptor =
                &__rep::TypeDescriptor::__new(#name, &[]);

            fn __capture(&self, _: &mut impl __rep::__private::Sink) {}

            fn __write(&mut self, _: &__rep::__private::Incoming<'_>) {}
        }

        #wire_impl {
            const SHAPE: __rep::__private::Shape =
                __rep::__private::Shape::derived::<Self>(true, false, &[]);

            fn capture(&self, _: &__rep::__private::Spec, _: &mut impl __rep::__private::Sink) {}

            fn load(_: &__rep::__private::Spec, _: &mut __rep::__private::Restore<'_>) -> Self {
                ::core::unreachable!()
            }
        }
    }
}
