//! Writes the impls. Generated code reaches the runtime as `__rep`, and all else by full path.

mod assertions;
mod bounds;
mod descriptor;
mod fields;
mod object;
mod placement;
pub mod rpc;
mod smoothing;
mod spelling;
pub mod stepping;
mod stub;
mod wire;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

use crate::model::Item;
use bounds::Bounds;

pub fn impls(item: &Item) -> TokenStream {
    let bounds = Bounds::of(item);
    let constants = fields::constants(item);
    let placement = placement::constant(item);
    let assertions = assertions::standalone(item);
    let object = object::items(item);
    let wire = wire::items(item);
    let inherent_impl = impl_header(item, None, &bounds.object);
    let object_impl = impl_header(item, Some(quote!(__rep::Replicated)), &bounds.object);
    let wire_impl = impl_header(item, Some(quote!(__rep::__private::Wire)), &bounds.nested);
    let place_impl = placement::place(item).map(|place| {
        let header = impl_header(item, Some(quote!(__rep::__private::Place)), &bounds.object);
        quote!(#[diagnostic::do_not_recommend] #header { #place })
    });
    let singleton_impl = placement::singleton(item, &bounds.object);
    scoped(
        item,
        quote! {
            #inherent_impl { #constants #placement }
            #assertions
            #object_impl { #object }
            #wire_impl { #wire }
            #place_impl
            #singleton_impl
        },
    )
}

/// Impls that stand in after an error, so that uses of the type add no more errors.
pub fn stubs(item: &Item) -> TokenStream {
    match item.runtime_is_unknown() {
        true => TokenStream::new(),
        false => scoped(item, stub::impls(item)),
    }
}

fn scoped(item: &Item, impls: TokenStream) -> TokenStream {
    let runtime = match &item.keys.runtime {
        Some(path) => quote!(#path),
        None => quote!(::replicate_runtime),
    };
    quote! {
        #[allow(deprecated)]
        const _: () = {
            use #runtime as __rep;
            #impls
        };
    }
}

fn impl_header(item: &Item, of_trait: Option<TokenStream>, bounds: &[TokenStream]) -> TokenStream {
    let ident = &item.input.ident;
    let (parameters, arguments, clause) = item.input.generics.split_for_impl();
    let declared = clause.into_iter().flat_map(|clause| &clause.predicates);
    let prefix = match of_trait {
        Some(name) => quote!(#[automatically_derived] impl #parameters #name for),
        None => quote!(impl #parameters),
    };
    quote!(#prefix #ident #arguments where #(#declared,)* #(#bounds,)*)
}

/// A span for generated tokens whose errors belong at `source`. Lints still see them as
/// generated, and names resolve as in the rest of the output.
fn blaming(source: Span) -> Span {
    Span::call_site().located_at(source)
}

/// A missing or ill-typed method is reported where the attribute asks for it.
fn blamed(method: &Ident) -> (Ident, Span) {
    let (mut method, span) = (method.clone(), blaming(method.span()));
    method.set_span(span);
    (method, span)
}
