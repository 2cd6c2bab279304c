//! `impl Rpc`, and the impl that gives its direction.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use super::{blamed, impl_header, scoped};
use crate::model::{Item, RpcKeys, Written};

pub fn impls(item: &Item, keys: &RpcKeys, written: &Written) -> TokenStream {
    let (to, on) = (&keys.to, &keys.on);
    let (reliable, any_caller) = (!written.has("unreliable"), written.has("any_caller"));
    let (immediate, target) = (written.has("immediate"), on.iter());
    let validate = keys.validate.as_ref().map(|method| validate(keys, method));
    let handle = keys.handler.as_ref().map(|method| handle(keys, method));
    let (direction, body) = match (on, to.as_ref().is_some_and(|to| to == "Server")) {
        (Some(on), true) => (quote!(__rep::CallToServer), quote!(type Target = #on;)),
        (Some(on), false) => (quote!(__rep::CallToClients), quote!(type Target = #on;)),
        (None, true) => (quote!(__rep::MessageToServer), quote!()),
        (None, false) => (quote!(__rep::MessageToClients), quote!()),
    };
    let rpc_impl = impl_header(item, Some(quote!(__rep::Rpc)), &[]);
    let direction_impl = impl_header(item, Some(direction), &[]);
    let impls = quote! {
        #rpc_impl {
            const __SPEC: __rep::__private::RpcSpec = __rep::__private::RpcSpec::message(
                __rep::__private::Destination::#to,
                #reliable,
                #any_caller,
                #immediate,
            )#(.on::<#target>())*;

            #validate
            #handle
        }

        #direction_impl {
            #body
            const __DERIVED: () = ();
        }
    };
    scoped(item, impls)
}

/// Stands in after an error, so that registering the type adds no more.
pub fn stub(item: &Item) -> TokenStream {
    if item.is_generic() || item.runtime_is_unknown() {
        return TokenStream::new();
    }
    let keys = RpcKeys { to: Some(Ident::new("Server", Span::call_site())), ..RpcKeys::default() };
    impls(item, &keys, &Written::default())
}

fn validate(keys: &RpcKeys, method: &Ident) -> TokenStream {
    let ((method, span), callee) = (blamed(method), quote!(__rep::__private::Callee));
    let body = match &keys.on {
        Some(on) => {
            quote_spanned!(span=> #callee::validate::<#on, _, _>(__callee, self, Self::#method))
        }
        None => quote_spanned!(span=> #callee::validate_message(self, Self::#method)),
    };
    quote! {
        fn __validate(
            &self,
            __callee: ::core::option::Option<&#callee<'_>>,
        ) -> ::core::result::Result<(), ::std::string::String> {
            #body
        }
    }
}

fn handle(keys: &RpcKeys, method: &Ident) -> TokenStream {
    let ((method, span), on) = (blamed(method), &keys.on);
    let body = quote_spanned!(span=> __callee.handle::<#on, _, _>(self, <#on>::#method));
    quote! {
        fn __handle(
            self,
            __callee: &mut __rep::__private::Callee<'_>,
        ) -> ::core::option::Option<Self> {
            #body
        }
    }
}
