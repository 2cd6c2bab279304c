//! `impl Rpc`, and the impls that give its direction.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Type;

use super::assertions::assertion;
use super::fields::cast;
use super::{blamed, impl_header, scoped};
use crate::model::{Item, RpcKeys, Written};

/// The keys whose presence sets the member of their name in the runtime's `RpcSpec`.
const FLAGS: [&str; 6] =
    ["unreliable", "any_caller", "immediate", "skip_owner", "run_on_server", "handler"];

pub fn impls(item: &Item, keys: &RpcKeys, written: &Written) -> TokenStream {
    let (to, target) = (&keys.to, keys.on.iter());
    let flags = FLAGS.into_iter().filter(|key| written.has(key));
    let flags = flags.map(|key| Ident::new(key, Span::call_site()));
    let reply = keys.response.as_ref().map(
        |_| quote!(reply: ::core::option::Option::Some(__rep::__private::ReplyType::of::<Self>()),),
    );
    let timeout = keys.timeout.as_ref().map(|seconds| cast(seconds, quote!(f32)));
    let timeout_check = timeout.as_ref().zip(written.span("timeout")).map(|(seconds, span)| {
        let assertion = assertion("timeout", &quote!((#seconds)), span, span);
        quote!(const _: () = #assertion;)
    });
    let timeout = timeout.iter();
    let validate = keys.validate.as_ref().map(|method| validate(keys, method));
    let handle = keys.handler.as_ref().map(|method| handle(keys, method));
    let rpc_impl = impl_header(item, Some(quote!(__rep::Rpc)), &[]);
    let direction = match &keys.response {
        Some(response) => request(item, keys, response),
        None => direction(item, keys),
    };
    let impls = quote! {
        #rpc_impl {
            const __SPEC: __rep::__private::RpcSpec = __rep::__private::RpcSpec {
                to: __rep::__private::Destination::#to,
                #(#flags: true,)*
                #(timeout: #timeout,)*
                #reply
                ..__rep::__private::RpcSpec::DEFAULT
            }#(.on::<#target>())*;

            #validate
            #handle
        }

        #direction
        #timeout_check
    };
    scoped(item, impls)
}

fn is_to_server(keys: &RpcKeys) -> bool {
    keys.to.as_ref().is_some_and(|to| to == "Server")
}

fn direction(item: &Item, keys: &RpcKeys) -> TokenStream {
    let (direction, body) = match (&keys.on, is_to_server(keys)) {
        (Some(on), true) => (quote!(__rep::CallToServer), quote!(type Target = #on;)),
        (Some(on), false) => (quote!(__rep::CallToClients), quote!(type Target = #on;)),
        (None, true) => (quote!(__rep::MessageToServer), quote!()),
        (None, false) => (quote!(__rep::MessageToClients), quote!()),
    };
    let header = impl_header(item, Some(direction), &[]);
    quote!(#header { #body const __DERIVED: () = (); })
}

/// A request has none of the other directions, so it cannot be sent with its response ignored.
fn request(item: &Item, keys: &RpcKeys, response: &Type) -> TokenStream {
    let (direction, peer) = match is_to_server(keys) {
        true => (quote!(__rep::RequestToServer), quote!(())),
        false => (quote!(__rep::RequestToClient), quote!(__rep::ConnectionId)),
    };
    let to = keys.on.as_ref().map_or(peer, |on| quote!(__rep::Handle<#on>));
    let request_impl = impl_header(item, Some(quote!(__rep::Request)), &[]);
    let direction_impl = impl_header(item, Some(direction), &[]);
    quote! {
        #request_impl {
            type Response = #response;
            type To = #to;
            const __DERIVED: () = ();
        }

        #direction_impl {}
    }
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
    let run = Ident::new(if keys.response.is_some() { "answer" } else { "handle" }, span);
    let body = quote_spanned!(span=> __callee.#run::<#on, _, _>(self, <#on>::#method));
    quote! {
        fn __handle(
            self,
            __callee: &mut __rep::__private::Callee<'_>,
        ) -> ::core::option::Option<Self> {
            #body
        }
    }
}
