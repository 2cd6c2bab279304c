//! The where clauses that the impls need.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{GenericParam, Generics, Ident, Type};

use super::{blaming, smoothing};
use crate::model::{Field, Item};

pub struct Bounds {
    /// For the field constants and `Replicated`.
    pub object: Vec<TokenStream>,
    /// For `Wire`, which must also make up the values of local fields.
    pub nested: Vec<TokenStream>,
}

impl Bounds {
    pub fn of(item: &Item) -> Self {
        let generics = &item.input.generics;
        let is_generic = |ty: &&Type| mentions_parameter(ty.to_token_stream(), generics);

        let shareable = quote!(::core::marker::Send + ::core::marker::Sync + 'static);
        let mut object: Vec<_> = (generics.type_params())
            .map(|parameter| &parameter.ident)
            .map(|parameter| quote!(#parameter: #shareable))
            .collect();
        if !object.is_empty() {
            // A field can be of an associated type, of which the parameter's bounds say nothing.
            object.push(quote!(Self: #shareable));
        }
        let context = item.keys.context.iter().filter(is_generic);
        object.extend(context.map(|context| quote!(#context: #shareable)));

        let mut contains_itself = false;
        // The bounds of a `with` field are those of its module, which only the type can declare.
        let is_direct = |field: &&Field| field.is_replicated() && field.keys.with.is_none();
        for field in item.fields().filter(is_direct) {
            let mut parts = Parts::of(field.ty, &item.input.ident);
            let bound = if field.written.has("opaque") {
                parts.others = vec![field.ty];
                quote!(__rep::__private::Opaque)
            } else {
                contains_itself |= parts.has_owner;
                quote!(__rep::__private::Wire)
            };
            let generic_parts = parts.others.into_iter().filter(is_generic);
            object.extend(generic_parts.map(|part| quote!(#part: #bound)));
        }

        let places = item.positions().filter(is_direct).map(|field| field.ty).filter(is_generic);
        object.extend(places.map(|place| quote!(#place: __rep::__private::Place)));

        for field in item.fields().filter(is_direct).filter(|field| is_generic(&field.ty)) {
            let ty = field.ty;
            object.extend(smoothing::bound(field).map(|bound| quote!(#ty: #bound)));
        }

        if item.is_generic() {
            object.extend(item.is_predicted().then(|| quote!(Self: ::core::clone::Clone)));
            object.extend(item.keys.input.iter().map(|input| quote!(#input: __rep::Input)));
        }

        let locals = item.fields().filter(|field| !field.is_replicated());
        let mut nested = object.clone();
        if item.is_enum() || contains_itself {
            // These are loaded whole even as objects, so a missing `Default` is an error at once.
            nested.extend(locals.filter(|field| is_generic(&field.ty)).map(has_default));
            object.clone_from(&nested);
        } else {
            nested.extend(locals.map(has_default));
        }
        Self { object, nested }
    }
}

/// The parts of a field's type that have a type parameter, and do not contain the type itself. The
/// keys for numbers on a field that holds this type reach them.
pub fn generic_parts<'a>(item: &'a Item, field: &'a Field) -> Vec<&'a Type> {
    if !field.is_replicated() || field.written.has("opaque") || field.written.has("with") {
        return Vec::new();
    }
    let mut types = item.input.generics.clone();
    types.params = types.type_params().cloned().map(GenericParam::Type).collect();
    let mut parts = Parts::of(field.ty, &item.input.ident).others;
    parts.retain(|part| mentions_parameter(part.to_token_stream(), &types));
    parts
}

/// The binder puts off the check of a concrete type until the impl is used.
fn has_default(field: &Field) -> TokenStream {
    let ty = field.ty;
    quote_spanned!(blaming(ty.span())=> for<'__rep> #ty: ::core::default::Default)
}

fn mentions_parameter(tokens: TokenStream, generics: &Generics) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions_parameter(group.stream(), generics),
        TokenTree::Ident(ident) => {
            let types = generics.type_params().map(|parameter| &parameter.ident);
            let consts = generics.const_params().map(|parameter| &parameter.ident);
            (types.chain(consts)).any(|parameter| *parameter == ident || ident == "Self")
        }
        _ => false,
    })
}

/// A field's type, taken apart around the type that owns the field. A bound that includes the
/// owner would depend on itself, and overflow the trait solver.
struct Parts<'a> {
    owner: &'a Ident,
    has_owner: bool,
    /// The largest parts that do not contain the owner.
    others: Vec<&'a Type>,
}

impl<'a> Parts<'a> {
    fn of(ty: &'a Type, owner: &'a Ident) -> Self {
        let mut parts = Self::new(owner);
        parts.visit_type(ty);
        parts
    }

    fn new(owner: &'a Ident) -> Self {
        Self { owner, has_owner: false, others: Vec::new() }
    }
}

impl<'a> Visit<'a> for Parts<'a> {
    fn visit_type(&mut self, ty: &'a Type) {
        let mut inner = Self::new(self.owner);
        let path = match ty {
            Type::Path(path) if path.qself.is_none() => Some(&path.path.segments),
            _ => None,
        };
        match path.and_then(|path| Some((&path.last()?.ident, path.len()))) {
            Some((name, 1)) if name == "Self" || name == self.owner => inner.has_owner = true,
            // A longer path can lead to the owner or to a namesake. Bounds on its arguments
            // serve both.
            Some((name, _)) if name == self.owner => {
                inner.has_owner = true;
                visit::visit_type(&mut inner, ty);
            }
            // A handle refers to its target, and does not contain it.
            Some((name, _)) if name == "Handle" => {}
            _ => visit::visit_type(&mut inner, ty),
        }
        if inner.has_owner {
            self.has_owner = true;
            self.others.append(&mut inner.others);
        } else {
            self.others.push(ty);
        }
    }
}
