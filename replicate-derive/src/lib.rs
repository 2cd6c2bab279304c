//! The derive macro of replicate.
#[proc_macro_derive(Replicated, attributes(rep))]
pub fn derive_replicated(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    Default::default()
}
